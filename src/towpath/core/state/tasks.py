"""The records of a submitted plan and its tasks.

A task has three, under one key: `Task` is what it is and its status, `TaskProgress` is its next step and what has
been tried, and `Change` is its saved work and the evidence for it.
"""

from enum import StrEnum

from msgspec import Struct, field

from towpath.core.model.changes import ChangedTests, Identity, Layer, UnmarkedConflict
from towpath.core.model.config import PlanConfig
from towpath.core.model.options import DraftRequest, Fork, Options, Source
from towpath.core.model.plan import TaskSpec, Tier
from towpath.core.model.status import Evidence, Proof, Reason, Refusal, Status
from towpath.core.model.transcript import Closing, Resolution, Role, Setback
from towpath.core.state.proof import Unproven

REVERTED = "it was reverted"
"""The detail of a task that is cancelled because its revert has landed. It is stored, so it cannot be reworded."""


class Acceptance(Struct, frozen=True, omit_defaults=True):
    work: str = ""
    """A digest of the plan's tasks as they were when it was last asked for."""
    rounds: int = 0
    """How many verdicts in a row have found gaps."""
    gaps: tuple[str, ...] | None = None
    """What the verdict on that work has found. None until there is one."""


class PlanRecord(Struct, kw_only=True, omit_defaults=True):
    name: str
    kind: str
    target: str
    fork: Fork
    options: Options
    source: Source
    held: bool = False
    pull_target: str | None = None
    """The remote branch that the plan gets a pull request to when it ends."""
    proposed: str | None = None
    """The tip of the plan's branch when its merge was last asked for."""
    pushed: str | None = None
    """Its tip when its merge was last pushed to a pull request. Others may build on that after a cancel."""
    synced: str | None = None
    """The commit that its last sync brought in."""
    context: str = ""
    group_context: dict[str, str] = field(default_factory=dict)
    config_file: str | None = None
    """The file whose `KeptConfig` verifies its work."""
    identity: Identity | None = None
    """Who submitted it. Its work lands under that name, whatever an agent does to git's config."""
    hooks: tuple[str, ...] = ()
    """The hooks that the checkout had then. If one has gone since, that is no pass."""
    acceptance: Acceptance = Acceptance()
    draft: DraftRequest | None = None

    @property
    def base(self) -> str:
        """The commit beyond which its branch has only its own work, unless a person has rewritten the branch."""
        return self.synced or self.fork.commit


class KeptConfig(Struct, frozen=True, omit_defaults=True):
    """What verifies the plans that were submitted under one config file."""

    in_force: PlanConfig
    waiting: PlanConfig | None = None
    """What the file says now, if that waits for a person's command."""


class OperationKind(StrEnum):
    MERGE = "merge"
    SYNC = "sync"
    TICK = "tick"
    REVERT = "revert"
    DRAFT = "draft"
    ACCEPT = "accept"

    def plan_for(self, plan: str) -> str:
        """Return the name of the plan that holds this operation on another plan."""
        return f"{plan}+{self}"


def split_plan(name: str) -> tuple[str, OperationKind | None]:
    """Take a plan's name or a task's key, and return the user's plan, and the operation on it if it names one."""
    plan, _, kind = name.partition("/")[0].partition("+")
    return plan, OperationKind(kind) if kind in list(OperationKind) else None


_OWN_ROLES = {OperationKind.DRAFT: Role.DRAFT, OperationKind.ACCEPT: Role.ACCEPT}


class Operation(Struct, frozen=True, omit_defaults=True):
    """Marks a task that towpath made itself, to draft, accept, merge, sync or tick a plan, or to revert a task."""

    kind: OperationKind
    subject: str
    """The name of that plan, or the key of that task."""
    branch: str
    """Names the branch of its pull request, if it gets one."""
    base: str | None = None
    """The merge base, for a merge."""
    merged: tuple[Layer, ...] = ()
    """What git was given to merge, by which a fix is told apart."""
    asks: bool = False
    """What an agent writes for it lands only once a person has approved that."""
    pinned: bool = False
    """It is for one commit of the plan's branch. After a revert it is cancelled, unless it has a pull request."""

    def merged_by_git(self, follows: str | None) -> tuple[Layer, ...]:
        """Return `merged`. A merge that version 0.1 began has only the commit that its change follows."""
        return self.merged or ((Layer(self.base, follows),) if self.base and follows else ())


class Trace(Struct, kw_only=True, omit_defaults=True):
    """A commit that landed a task's work, or took it back."""

    commit: str
    squashed_into: str | None = None
    is_revert: bool = False
    is_lost: bool = False
    """The target's history no longer has it."""
    evidence: Evidence | None = None
    layers: tuple[Layer, ...] = ()
    paths: tuple[str, ...] = ()

    @property
    def holder(self) -> str:
        return self.squashed_into or self.commit


class Task(Struct, kw_only=True, omit_defaults=True):
    key: str
    """`plan/id`"""
    plan: str
    spec: TaskSpec
    position: int
    identity: str | None = None
    """A name that stays when the task is renumbered. None means its key."""
    after: tuple[str, ...] = ()
    """The graph's nodes that it follows: tasks and groups."""
    apart: tuple[str, ...] = ()
    """Tasks whose agent it must not share, whichever of the two has `different_from`."""
    partner_set: str | None = field(default=None, name="bond")
    """The name that it shares with the tasks that it never lands without."""
    batch: str | None = None
    left_batch: bool = False
    is_gap: bool = False
    """Acceptance has added it, so no plan file lists it."""

    status: Status = Status.WAITING
    reason: Reason | None = Reason.DEPENDENCY
    """None while it is ready, since admission gives the reason then."""
    detail: str | None = None
    ready_since: float | None = None
    priority: int | None = None
    """Set by `prioritize`, and overrides the plan's."""
    approved: bool = False
    reserved: tuple[str, ...] = ()
    """The paths that it has reserved on its target."""

    commit: str | None = None
    squashed_into: str | None = None
    """The commit that has its work on the target, once a person has squashed `commit` with others."""
    evidence: Evidence | None = None
    changed_tests: tuple[ChangedTests, ...] = ()
    """Those that it has landed, or pushed to its pull request."""
    traces: tuple[Trace, ...] = ()
    """Once its work has left the target, its landings and reverts, oldest first. A reset may undo any of them."""
    usd: float | None = None
    operation: Operation | None = field(default=None, name="errand")

    pull: str | None = None
    """The branch of its pull request, while towpath follows that."""
    pr: int | None = None
    teardown: str | None = None
    summary: str | None = field(default=None, name="report")

    def is_a(self, *kinds: OperationKind) -> bool:
        return self.operation is not None and self.operation.kind in kinds

    @property
    def is_merge(self) -> bool:
        """Whether it merges two branches, in either direction."""
        return self.is_a(OperationKind.MERGE, OperationKind.SYNC)

    @property
    def command(self) -> str | None:
        """The command that asks for this merge, sync, tick or revert. Once that is cancelled, no other helps."""
        if self.operation is None or self.own_role:
            return None
        kind, subject = self.operation.kind, self.operation.subject
        return (
            f"towpath merge {subject} --tick" if kind is OperationKind.TICK else f"towpath {kind} {subject}"
        )

    @property
    def is_reverted(self) -> bool:
        """Whether a person has taken its work back on purpose. Work that a reset has lost is not reverted."""
        return self.status is Status.CANCELLED and self.detail == REVERTED

    @property
    def own_role(self) -> Role | None:
        """The role of all its attempts, if it drafts or accepts a plan. Nothing of such a task ever lands."""
        return _OWN_ROLES.get(self.operation.kind) if self.operation else None

    @property
    def users_plan(self) -> str:
        """The plan that a user submitted: the task's own, or the one that it merges or reverts from."""
        return self.operation.subject.partition("/")[0] if self.operation else self.plan

    @property
    def unit(self) -> str:
        """A name that two tasks share only if they must land together."""
        return self.partner_set or self.key

    @property
    def checks(self) -> tuple[str, ...]:
        return self.spec.all_checks


class Step(StrEnum):
    """What a task does next. `rules/steps.py` explains each."""

    IMPLEMENT = "implement"
    FIX = "fix"
    SAVE = "save"
    VERIFY = "verify"
    REVIEW = "review"
    LAND = "land"
    PULL = "pull"
    REPORT = "report"
    FINISHED = "finished"

    @property
    def role(self) -> Role | None:
        """The role of the attempt that this step takes, if it takes one."""
        return _ROLES.get(self)


_ROLES = {step: Role(step) for step in (Step.IMPLEMENT, Step.FIX, Step.REVIEW, Step.REPORT)}


class TaskProgress(Struct, kw_only=True, omit_defaults=True):
    next: Step = Step.IMPLEMENT
    """Only `rules/steps.py` writes this."""
    tier: Tier | None = None
    """Set once the task no longer runs at the tier that its plan gives it."""
    generation: int = 0
    setback: Setback | None = None
    notes: tuple[str, ...] = ()
    authors: tuple[str, ...] = ()
    """The agents that have worked on it."""

    blocker: Refusal | None = field(default=None, name="obstacle")
    """Why it cannot take its next step, until a person or a later event clears this."""
    not_before: float | None = None
    takeover: bool = False
    alone: bool = False
    """It has had its turn in a fan-out."""
    siblings: tuple[str, ...] = ()
    """The others of that fan-out, until it has started alone."""
    excused: bool = False
    """An attempt that gave up at once was not counted, in case the agent was at fault. See `exits.excuse`."""
    behind: bool = False
    """After that attempt it waits behind all other ready tasks."""
    reworded: bool = False
    """Its title or body has been edited since its last attempt began, or a note has come since that ended."""
    by_hand: bool = False
    """A person made its change, so it gets no review and no fix."""
    rewound: bool = False
    """Its target has lost its work, which a retry verifies and lands again without an attempt."""

    waits_for_landing: bool = False
    """Building on its unlanded predecessors has gone wrong, perhaps by their fault, so it does that no more."""
    moved: bool = False
    """What it was built on has changed, and it has not been verified since. An attempt now is the price of that."""

    attempts: int = 0
    fixes: int = 0
    escalations: int = 0
    retries: int = 0
    conflicts: int = 0
    blames: int = 0
    refunds: int = 0
    """How many of its attempts spent tokens and then met a rate limit or the like."""
    asked_about_tests: bool = False
    """It has had its one fix for old tests that fail or are gone."""


class KeptWorktree(Struct, frozen=True):
    """A worktree whose snapshot failed, and which therefore has the only copy of some work."""

    worktree: str
    base: str
    start: str


class Memory(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What agents have said of a change, and what it has been through. `rules/memory.py` writes it."""

    closing: tuple[Closing, ...] = ()
    """The implementation's closing message, and then those of the latest fixes and takeovers."""
    unfinished: str | None = None
    """The last message of a later attempt, which was cut short or got nowhere."""
    follow_ups: tuple[str, ...] = ()
    failures: tuple[str, ...] = ()
    findings: tuple[str, ...] = ()
    """What the last review asked for."""
    answers: tuple[str, ...] = ()
    resolution: Resolution | None = None

    @property
    def last_message(self) -> str | None:
        return self.unfinished or (self.closing[-1].text if self.closing else None)


class Hooked(Struct, frozen=True, omit_defaults=True):
    """A snapshot as `verify.format` and the repository's hooks have left and accepted it."""

    snapshot: str
    format: str | None = None
    """The command that formatted it."""
    text: str | None = None
    """The message that the hooks were given, if they ran."""
    message: str | None = None
    """What they made of that, if they edited it."""


class Change(Struct, kw_only=True, omit_defaults=True):
    layer: Layer | None = None
    """The latest saved work, if it differs from its base."""
    under: tuple[Layer, ...] = ()
    """Earlier work that `layer` builds on, such as the commit that a batch already has."""
    follows: str | None = None
    """A commit whose history must stay when this lands: a plan's branch, or the head of a pull request."""
    built_on: dict[str, str] = field(default_factory=dict)
    """The tasks whose unlanded changes were stacked beneath it, each with its snapshot."""
    paths: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    """Those of `paths` that are new files."""
    ignored: tuple[str, ...] = ()
    """Some of the ignored files that its attempts wrote, which no snapshot has."""
    saved_at: float = 0.0
    commits: int = 0
    message: str | None = None
    """The messages of the agent's commits, combined."""
    is_message_refused: bool = False
    """A hook has refused the message, so that of the next commit replaces it."""
    hooked: Hooked | None = None
    claim: str | None = None
    """Why the agent says that nothing needed changing."""
    memory: Memory = Memory()
    kept: KeptWorktree | None = None
    fallback: tuple[Layer, ...] | None = None
    """While its part of a fan-out is being verified, the work to go on from if that fails."""

    rebase: bool = field(default=False, name="move")
    """Move the work to the newest base before it is next worked on."""
    conflicts: tuple[str, ...] = ()
    unmarked: tuple[UnmarkedConflict, ...] = ()
    """The conflicts with no markers that it has met since it was last verified."""
    allowed: tuple[str, ...] = ()
    """Protected paths that a person has approved, until an attempt touches them again."""
    protected: tuple[str, ...] = ()
    """Protected paths that wait for that approval."""
    must_pass: tuple[str, ...] = ()
    """Tests that it was blamed for."""
    must_keep: tuple[str, ...] = ()
    """Test files that did not load because of it."""
    last_failure: str | None = None
    """A digest of how the suite failed when it was last blamed."""
    accepted: tuple[Layer, ...] = ()
    """The part that no agent has to answer for again: a merge or a revert as git made it, or a pull request."""
    test_reason: str | None = None
    """Why its agent says that old tests had to change."""
    changed_tests: ChangedTests | None = None
    """What the old tests have found with this snapshot."""
    approved_tests: ChangedTests | None = None
    approved_snapshot: str | None = None

    evidence: Evidence | None = None
    """Set while it is verified."""
    passed: tuple[str, ...] = ()
    """The checks that this snapshot has passed."""
    reviewed: bool = False
    """It is owed no review: one has approved it, or it only brings a newer base into its pull request."""
    stacked: bool = False
    """Its batch's cars have all of it."""
    ticket: int = 0
    """Its place in the merge queue, lowest first. Zero while it is not queued."""
    proof: Proof | None = None
    unproven: Unproven | None = None

    @property
    def layers(self) -> tuple[Layer, ...]:
        return (*self.under, self.layer) if self.layer else self.under

    def take(self, layer: Layer | None, paths: tuple[str, ...], added: tuple[str, ...]) -> None:
        """Replace the latest work. `paths` and `added` are those of that layer alone."""
        earlier_paths, earlier_added = (self.paths, self.added) if self.under else ((), ())
        self.layer = layer
        self.paths = tuple(dict.fromkeys((*earlier_paths, *paths)))
        self.added = tuple(dict.fromkeys((*earlier_added, *added)))

    @property
    def has_work(self) -> bool:
        return bool(self.layers or self.kept)
