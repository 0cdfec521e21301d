"""Everything that can happen to the core, and what a command gets in reply."""

from typing import Any

from msgspec import Struct, field

from towpath.core.model.changes import Identity, Layer
from towpath.core.model.config import CONFIG_FILE, Config
from towpath.core.model.effects import Progress, Result
from towpath.core.model.forge import Issue
from towpath.core.model.mode import Mode
from towpath.core.model.options import DraftRequest, Fork, Options, Source
from towpath.core.model.plan import Plan, TaskSpec, Tier


class Moment(Struct, frozen=True):
    """The time, which the core is given with each event."""

    wall: float
    """Seconds since the epoch, for the journal and for deadlines."""
    awake: float
    """A clock for timeouts. It stands still while the machine is suspended, and restarts at boot."""


class Event(Struct, frozen=True, kw_only=True, tag=True, omit_defaults=True):
    pass


class Run(Event, frozen=True, kw_only=True):
    """A `run` has begun, in the supervisor's process or in one that follows it."""

    slots: int | None = None
    until: float | None = None
    preflight: bool = True
    watch: bool = False
    once: bool = False
    only: tuple[str, ...] = ()
    """Run until these tasks have ended, and start no other."""


class Watch(Event, frozen=True, kw_only=True):
    """Take in new work with these flags. The reply lists the effects that are doing so."""

    flags: dict[str, Any] = field(default_factory=dict)
    once: bool = False
    follower: str | None = None
    """An id for a `run` that follows the supervisor. It sends this again and again, for as long as it stays."""


class Unwatch(Event, frozen=True, kw_only=True):
    follower: str


class Start(Event, frozen=True, kw_only=True):
    """A process has taken the repository's lock."""

    mode: Mode
    pid: int
    run: Run | None = None
    """Applied in the same step, so that no slot is filled before its flags are known."""


class Configure(Event, frozen=True, kw_only=True):
    """A config has been read."""

    config: Config
    file: str = CONFIG_FILE
    """Its file, from the main checkout if it is in there."""
    is_general: bool = True
    """False for another config than the supervisor's, which counts only for the plans submitted under it."""
    by_person: bool = True
    """It comes with `run`, `add` or `resume`, so it may also weaken what verifies those plans."""
    instead_of: str | None = None
    """The open plans that follow this file are to follow `file` from now on."""


class Warn(Event, frozen=True, kw_only=True):
    detail: str


class Tick(Event, frozen=True, kw_only=True):
    """A timer is due."""


class EffectUpdate(Event, frozen=True, kw_only=True):
    """An effect has ended, or has made progress."""

    effect: str
    news: Result | Progress


class Crashed(Event, frozen=True, kw_only=True):
    """A step raised an exception and was undone. An effect, a task or an alarm is held responsible."""

    error: str
    effect: str | None = None
    task: str | None = None
    alarm: str | None = None
    put_off: tuple[tuple[str, str, float], ...] = ()
    """The kind, name and time of each alarm that is put off. Timers are not stored, so the undoing lost them."""

    @property
    def suspect(self) -> str | None:
        """What was set aside, if the event that raised is worth another try."""
        return self.task or self.alarm


class Recheck(Event, frozen=True, kw_only=True):
    """Nothing more can happen. Check once whether the world has changed before the run ends."""


class Flush(Event, frozen=True, kw_only=True):
    """The run is over. Send the notifications that are waiting for their timer, and do nothing else."""


class Submission(Struct, frozen=True, kw_only=True, omit_defaults=True):
    plan: Plan
    options: Options
    """The flags that were given, over those that are stored."""
    target: str
    fork: Fork
    source: Source
    config_file: str = CONFIG_FILE
    identity: Identity | None = None
    hooks: tuple[str, ...] = ()
    hold: bool = False
    reforked: bool = False
    rewound: bool = False
    """The target no longer has the commit that towpath landed last."""
    append: bool = False
    """Only add: tasks that it does not list stay."""
    tip: str | None = None
    pull_target: str | None = None
    issues: tuple[Issue, ...] = ()
    """The issues of its tasks, as they were just read."""
    landed: dict[str, str] = field(default_factory=dict)
    """The commit of each task that the target's trailers show to have landed."""


class Submit(Event, frozen=True, kw_only=True):
    submissions: tuple[Submission, ...]


class Approve(Event, frozen=True, kw_only=True):
    name: str
    snapshot: str | None = None
    """The snapshot that the person has read, or its first digits. Empty if they saw a task with no change."""


class Retry(Event, frozen=True, kw_only=True):
    task: str
    note: str | None = None
    tier: Tier | None = None
    fresh: bool = False


class Tell(Event, frozen=True, kw_only=True):
    task: str
    note: str


class Skip(Event, frozen=True, kw_only=True):
    task: str


class Cancel(Event, frozen=True, kw_only=True):
    name: str


class Dissolve(Event, frozen=True, kw_only=True):
    batch: str


class Prioritize(Event, frozen=True, kw_only=True):
    name: str
    priority: int
    is_batch: bool = False


class Finish(Event, frozen=True, kw_only=True):
    """Verify and land what a person made of a task."""

    task: str
    work: Layer
    ref: str
    paths: tuple[str, ...]
    touched: tuple[str, ...]
    """The paths that the person changed, as against those that were changed when it was opened."""
    messages: tuple[str, ...]


class Revert(Event, frozen=True, kw_only=True):
    task: str
    layers: tuple[Layer, ...]


class MergePlan(Event, frozen=True, kw_only=True):
    plan: str
    into: str
    work: Layer
    """From the merge base to the tip of the plan's branch."""
    asks: bool | None = None
    """Whether an agent's fix for it waits for approval. None keeps that as it is for a merge that is waiting."""
    pinned: bool = False
    """The person has named the tip, so nothing later may be merged with it."""


class SyncPlan(Event, frozen=True, kw_only=True):
    """Merge the branch that a plan forked from into the plan's branch."""

    plan: str
    work: Layer
    """From the merge base to the tip of that branch."""
    reverts: tuple[Layer, ...] = ()
    """The plan's reverts of work that this would otherwise bring back."""
    paths: tuple[str, ...]
    asks: bool | None = None


class TickPlan(Event, frozen=True, kw_only=True):
    """Land an edit of a plan's file that ticks the checkboxes of its landed tasks."""

    plan: str
    into: str
    work: Layer
    digest: str | None = None
    """The digest that the user's file will then have, if it is otherwise as it was submitted."""


class Draft(Event, frozen=True, kw_only=True):
    """Have an agent draft the plan `name`, from the repository as it is at `fork`."""

    name: str
    brief: TaskSpec
    request: DraftRequest
    options: Options
    fork: Fork
    config_file: str
    hold: bool = False


class DropDraft(Event, frozen=True, kw_only=True):
    """Forget that a finished draft was to be run. Its file stays."""

    name: str


class Rewound(Event, frozen=True, kw_only=True):
    """These targets no longer have the commit that towpath landed last, or have one back that they had lost."""

    targets: dict[str, str | None]
    """For one that was deleted, the commit to search in its place."""
    stale_merges: tuple[str, ...] = ()
    """The plans whose branch has a revert that their waiting merge has not."""


class Collect(Event, frozen=True, kw_only=True):
    """Remove the idle worktrees, and forget the snapshots of these tasks, whose commits are on a branch."""

    landed: tuple[str, ...] = ()


class Pause(Event, frozen=True, kw_only=True):
    pass


class Resume(Event, frozen=True, kw_only=True):
    pass


class Stop(Event, frozen=True, kw_only=True):
    drain: bool = False
    keep_jobs: bool = False


Command = (
    Configure
    | Warn
    | Submit
    | Run
    | Watch
    | Unwatch
    | Approve
    | Retry
    | Tell
    | Skip
    | Cancel
    | Dissolve
    | Prioritize
    | Finish
    | Revert
    | MergePlan
    | SyncPlan
    | TickPlan
    | Draft
    | DropDraft
    | Rewound
    | Collect
    | Pause
    | Resume
    | Stop
)
AnyEvent = Command | Start | Tick | EffectUpdate | Crashed | Recheck | Flush


class Receipt(Struct, frozen=True, kw_only=True):
    """What a submission did to one plan. Tasks are given by their bare ids."""

    plan: str
    target: str
    added: tuple[str, ...]
    kept: tuple[str, ...]
    dropped: tuple[str, ...]
    already_landed: tuple[str, ...]
    saved_files: tuple[str, ...]
    notes: tuple[str, ...] = ()
    """What a person should know of how it was taken, such as which task an edited item was taken for."""
    warnings: tuple[str, ...]


class Reply(Struct, frozen=True, kw_only=True):
    message: str = ""
    tasks: tuple[str, ...] = ()
    receipts: tuple[Receipt, ...] = ()
    effects: tuple[str, ...] = ()
    """The effects that the command started, for a caller that wants to wait for them."""


class NotYet(Exception):
    """The command must wait for these effects to end. Nothing was changed."""

    def __init__(self, *effects: str | None) -> None:
        self.effects = [id for id in effects if id]
