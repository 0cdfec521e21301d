"""What git merges when one branch goes into another, and how a fix differs from that."""

from collections.abc import Sequence

from towpath.core.model.changes import Layer
from towpath.core.model.config import Land
from towpath.git import rewrites, stacking
from towpath.git.repository import Repository


def layers_of(repository: Repository, branch: Layer, onto: str) -> tuple[Layer, ...]:
    """Return the layers that merge a branch. Its base is found anew, since a sync or a reset may have moved it."""
    base = repository.git.maybe("merge-base", branch.snapshot, onto)
    work = Layer(base, branch.snapshot) if base and base != branch.snapshot else branch
    return (*rewrites.cancelled_out(repository, work, onto), work)


def fix_in(repository: Repository, merged: Sequence[Layer], result: Layer, rules: Land) -> Layer:
    """Return the step from git's own merge, with any conflict markers in it, to the result."""
    layers = layers_of(repository, merged[0], result.base) if len(merged) == 1 else merged
    return Layer(stacking.replay(repository.git, layers, result.base, rules).tree, result.snapshot)
