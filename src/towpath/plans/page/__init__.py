"""The Markdown work that all Markdown formats share."""

from towpath.plans.page.blocks import BOX, Block, Shape, read_blocks
from towpath.plans.page.entries import Entry, Heading, find_entries
from towpath.plans.page.tasks import draft_of

__all__ = ["BOX", "Block", "Entry", "Heading", "Shape", "draft_of", "find_entries", "read_blocks"]
