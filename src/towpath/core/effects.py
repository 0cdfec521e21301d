"""What the core asks the world to do, and what it hears back.

An effect is stored with the state until its result arrives, and is issued again after a restart, so each is
idempotent. Each ends in one result; `Broke` can end any of them.
"""

from enum import StrEnum

from msgspec import Struct, field

from towpath.core.changes import Car, Layer
from towpath.core.config import Agent
from towpath.core.plan import Input, Tier
from towpath.core.report import NoReport, Report
from towpath.core.transcript import Brief, Transcript, Usage


class Message(Struct, frozen=True, kw_only=True, tag=True, omit_defaults=True):
    """An effect or a result."""


class Broke(Message, frozen=True, kw_only=True):
    """The effect could not be carried out, so nothing is known."""

    error: str
    git: bool = False


class Prepare(Message, frozen=True, kw_only=True):
    """Make a worktree hold `layers` on top of `onto`, or of the target's tip, and set it up."""

    worktree: str
    target: str
    onto: str | None = None
    layers: tuple[Layer, ...] = ()
    saved_files: tuple[Layer, ...] = ()
    inputs: tuple[Input, ...] = ()


class Prepared(Message, frozen=True, kw_only=True):
    base: str
    start: str
    conflicts: tuple[str, ...] = ()
    missing_inputs: tuple[str, ...] = ()


class SetupFailed(Message, frozen=True, kw_only=True):
    output: str
    stopped: bool = False


class RunAttempt(Message, frozen=True, kw_only=True):
    """Run an agent. `Spawned` and `Observed` come before its result."""

    attempt: str
    worktree: str
    agent: Agent
    model: str | None
    tier: Tier
    generation: int
    allowance: float | None
    brief: Brief


class Spawned(Message, frozen=True, kw_only=True):
    pid: int
    argv: tuple[str, ...]
    model: str | None


class Observed(Message, frozen=True, kw_only=True):
    transcript: Transcript


class Exited(Message, frozen=True, kw_only=True):
    """The agent, and all that it started, is gone."""

    code: int | None
    """None if it was lost, killed or never started."""
    transcript: Transcript
    usage: Usage
    seconds: float
    stopped: bool = False
    flooded: bool = False
    """It was stopped for writing more output than a job may."""


class Look(Message, frozen=True, kw_only=True):
    """Find out, changing nothing, what a running attempt has done."""

    attempt: str
    worktree: str
    start: str


class Seen(Message, frozen=True, kw_only=True):
    work: str
    """A digest of the attempt's commits and changed files. Empty if there are none."""
    output: int


class Save(Message, frozen=True, kw_only=True):
    """Snapshot a worktree, and measure the snapshot against its base."""

    worktree: str
    base: str
    start: str
    outputs: tuple[str, ...] = ()
    split: tuple[str, ...] = ()
    """The tasks of a fan-out, whose commits are to be told apart."""


class Part(Struct, frozen=True):
    """The commits of a fan-out that name one task, alone on the base. None if they do not apply there."""

    snapshot: str | None
    messages: tuple[str, ...]


class Saved(Message, frozen=True, kw_only=True):
    snapshot: str
    ref: str
    paths: tuple[str, ...]
    """What differs from the base."""
    added: tuple[str, ...] = ()
    touched: tuple[str, ...] = ()
    """What differs from the start of this attempt."""
    messages: tuple[str, ...] = ()
    missing_outputs: tuple[str, ...] = ()
    conflict_markers: tuple[str, ...] = ()
    oversized: tuple[str, ...] = ()
    """The largest paths, if the change is over the limit."""
    parts: dict[str, Part] = field(default_factory=dict)
    unclaimed: str | None = None
    """The work of a fan-out that names no task, alone on the base if it applies there."""


class WorktreeLost(Message, frozen=True, kw_only=True):
    """There is nothing left to snapshot."""


class RunCheck(Message, frozen=True, kw_only=True):
    """Run a check or the suite in a worktree, as it stands."""

    worktree: str
    command: str
    plan: str
    task: str | None = None
    watch: tuple[str, ...] = ()


class Verdict(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    NONE = "none"
    """It could not run, so it says nothing about the code."""
    LOST = "lost"
    """It was stopped or it vanished. Running it again is in order."""


class Checked(Message, frozen=True, kw_only=True):
    verdict: Verdict
    ending: str
    """How it ended, such as "exited 1"."""
    output: str = ""
    seconds: float = 0.0
    stopped: bool = False
    report: Report | NoReport | None = None
    """None if the command asks for no report."""


class Stack(Message, frozen=True, kw_only=True):
    """Make a commit of each car in turn, on `onto` or the target's tip. The same input gives the same commits."""

    target: str
    onto: str | None = None
    cars: tuple[Car, ...] = ()
    landed: str | None = None
    """The last commit that towpath landed, to see that the target still holds it."""
    worktree: str | None = None
    """Where to regenerate files."""


class Conflict(Struct, frozen=True):
    paths: tuple[str, ...]
    with_base: bool
    """False if it conflicts only with a car ahead of it."""


class Stacked(Message, frozen=True, kw_only=True):
    base: str
    commits: tuple[str | Conflict, ...] = ()
    rewound: bool = False


class Land(Message, frozen=True, kw_only=True):
    """Move the target from `base` to `commit`, if it still stands at `base`."""

    target: str
    base: str
    commit: str


class Landed(Message, frozen=True, kw_only=True):
    """The target holds the commit."""


class TargetMoved(Message, frozen=True, kw_only=True):
    """The target was not at the base."""


class TargetDirty(Message, frozen=True, kw_only=True):
    why: str


class Remove(Message, frozen=True, kw_only=True):
    """Tear down and delete a worktree whose work is saved."""

    worktree: str


class Removed(Message, frozen=True, kw_only=True):
    teardown_error: str | None = None


Effect = Prepare | RunAttempt | Look | Save | RunCheck | Stack | Land | Remove
Progress = Spawned | Observed
Result = (
    Broke
    | Prepared
    | SetupFailed
    | Exited
    | Seen
    | Saved
    | WorktreeLost
    | Checked
    | Stacked
    | Landed
    | TargetMoved
    | TargetDirty
    | Removed
)


class Owner(StrEnum):
    """The kind of record that hears an effect's result."""

    SLOT = "slot"
    LANE = "lane"
    BATCH = "batch"
    POOL = "pool"


class Pending(Struct, omit_defaults=True):
    id: str
    """Unique in the repository. It also names the effect's job and its saved ref."""
    owner: Owner
    name: str
    effect: Effect
    stop: bool = False
    """Its job is to be stopped, or never started. The result still arrives."""
