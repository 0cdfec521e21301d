"""A task's saved work, and the commit that it becomes."""

import hashlib
from typing import Literal

from msgspec import Struct

TRAILER_PREFIX = "Towpath-"
TASK_TRAILER = "Towpath-Task"
TITLE_TRAILER = "Towpath-Title"
REVERTS_TRAILER = "Towpath-Reverts"
MERGES_TRAILER = "Towpath-Merges"
SYNCS_TRAILER = "Towpath-Syncs"
TICKS_TRAILER = "Towpath-Ticks"


class Layer(Struct, frozen=True):
    """The difference between two commits."""

    base: str
    snapshot: str


class Side(Struct, frozen=True):
    """One version of a file in a conflict."""

    mode: str
    id: str


class UnmarkedConflict(Struct, frozen=True, omit_defaults=True):
    """A conflict that git cannot mark, or whose markers a fix has removed. A side is None if it has no file."""

    path: str
    kind: str
    """Git's name for it, such as `binary` or `modify/delete`."""
    landed: Side | None = None
    own: Side | None = None
    dropped: Literal["landed", "own"] | None = None
    """The side that the last snapshot lacks, if it has exactly the other."""


class ChangedTests(Struct, frozen=True, omit_defaults=True):
    """Old tests that fail, or are gone, with a change."""

    reason: str | None
    """None if nobody has given one."""
    tests: tuple[str, ...] = ()
    """Their ids, if the suite writes a report."""


class Identity(Struct, frozen=True):
    """Who git says that a user is. Each is a name and an address."""

    author: tuple[str, str]
    committer: tuple[str, str]


class Car(Struct, frozen=True):
    """One commit of a train, before it is stacked."""

    task: str
    layers: tuple[Layer, ...]
    message: str
    made_at: float
    follows: str | None = None
    identity: Identity | None = None


def title_hash(title: str) -> str:
    return hashlib.sha256(title.encode(errors="replace")).hexdigest()[:8]
