"""What the core asks the world to do, and the results that come back.

An effect is stored with the state until its result arrives, and is issued again after a restart, so each is
idempotent. Each ends in one result; `Broke` can end any of them.
"""

from enum import StrEnum
from typing import Any

from msgspec import Struct, field

from towpath.core.model.changes import Car, Identity, Layer, UnmarkedConflict
from towpath.core.model.config import Agent, RunnerKind, Worktree
from towpath.core.model.forge import Fetched, FixRequest, Issue, PullRequest, QueueState
from towpath.core.model.plan import Input, TaskSpec, Tier
from towpath.core.model.status import Reason, Refusal
from towpath.core.model.suite_files import SuiteFiles
from towpath.core.model.test_report import NoReport, Report
from towpath.core.model.transcript import Brief, Transcript, Usage


class Message(Struct, frozen=True, kw_only=True, tag=True, omit_defaults=True):
    """An effect or a result. Those that are stored state their tag, so that renaming a class is harmless."""


class Broke(Message, frozen=True, kw_only=True):
    """The effect could not be carried out, so nothing is known."""

    error: str
    git: bool = False
    no_sandbox: bool = False
    """The sandbox could not start, so the job has not run."""
    git_unusable: bool = False
    """A filter or the signing program fails, whatever the task."""

    @property
    def refusal(self) -> Refusal:
        if self.git_unusable:
            return Refusal(Reason.GIT_UNUSABLE, self.error)
        return Refusal(Reason.NO_SANDBOX if self.no_sandbox else Reason.INTERNAL_ERROR, self.error)


class Prepare(Message, frozen=True, kw_only=True, tag="Prepare"):
    """Make a worktree hold `layers` on top of `onto`, or of the target's tip, and set it up."""

    worktree: str
    target: str
    onto: str | None = None
    layers: tuple[Layer, ...] = ()
    saved_files: tuple[Layer, ...] = ()
    inputs: tuple[Input, ...] = ()
    bare: bool = False
    """No job will run in it on this machine, so it needs no set-up."""
    settings: Worktree | None = None
    """None stands for those of the config as it is now."""
    clean: bool = False
    """It is for checks, so nothing that an earlier job left may stay, except the caches in `settings.keep`."""
    only_saved: tuple[str, ...] | None = None
    """If given, the worktree gets only those saved files that these paths name."""
    setup_may_fail: bool = False
    """The job may be what mends set-up, so a failure is reported in `Prepared`."""


class Prepared(Message, frozen=True, kw_only=True):
    base: str
    start: str
    conflicts: tuple[str, ...] = ()
    unmarked: tuple[UnmarkedConflict, ...] = ()
    missing_inputs: tuple[str, ...] = ()
    setup_failure: str | None = None
    teardown_error: str | None = None


class SetupFailed(Message, frozen=True, kw_only=True):
    output: str
    stopped: bool = False


class RunAttempt(Message, frozen=True, kw_only=True, tag="RunAttempt"):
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
    pid: int | None
    argv: tuple[str, ...]
    model: str | None
    host: str | None = None
    """None means the supervisor's own machine."""


class Contact(Message, frozen=True, kw_only=True):
    """A job on another host has gone out of reach, or with no `problem`, has come back."""

    problem: str | None = None
    no_worker: bool = False
    warning: str | None = None


class Observed(Message, frozen=True, kw_only=True):
    transcript: Transcript


class Exited(Message, frozen=True, kw_only=True, tag="Exited"):
    """The agent, and all that it started, is gone."""

    code: int | None
    """None if it was lost, killed or never started."""
    transcript: Transcript
    usage: Usage
    seconds: float
    stopped: bool = False
    complaint: str = ""
    """The last line of its standard error."""
    flooded: bool = False
    """It was stopped for writing more output than a job may."""
    ignored: tuple[str, ...] = ()
    """Some of the ignored files that it wrote, if a check or a suite could miss them."""


class Look(Message, frozen=True, kw_only=True, tag="Look"):
    """Read a running attempt's progress, without changing anything."""

    attempt: str
    worktree: str
    start: str
    runner: RunnerKind = RunnerKind.LOCAL


class Seen(Message, frozen=True, kw_only=True):
    work: str
    """A digest of the attempt's commits and changed files. Empty if there are none."""
    output: int


class Save(Message, frozen=True, kw_only=True, tag="Save"):
    """Snapshot a worktree, and measure the snapshot against its base."""

    worktree: str
    base: str
    start: str
    outputs: tuple[str, ...] = ()
    split: tuple[str, ...] = ()
    """The tasks of a fan-out, whose commits are to be told apart."""
    target: str | None = None
    """What the agent has brought in from this branch is not its work."""
    named: tuple[str, ...] = ()
    """Paths that the task names. They are work even if they look like a CLI's state or renormalised lines."""
    conflicts: tuple[str, ...] = ()
    unmarked: tuple[UnmarkedConflict, ...] = ()
    by_hand: bool = False
    """A person has worked here, and what they have put on a branch or in a stash stays there."""
    ignored: tuple[str, ...] = ()
    """The ignored files that the task's attempts wrote. They are its work once git no longer ignores them."""


class Part(Struct, frozen=True):
    """The commits of a fan-out that name one task, alone on the base."""

    snapshot: str
    messages: tuple[str, ...]
    applies: bool = True
    """If not, the snapshot holds the conflicts that come of leaving the others out."""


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
    local_links: tuple[str, ...] = ()
    """The symbolic links that it points at a worktree or at the checkout, which a clone does not have."""
    parts: dict[str, Part] = field(default_factory=dict)
    unclaimed: str | None = None
    """The work of a fan-out that names no task, alone on the base."""
    base: str | None = None
    """The new base, if the agent has merged or rebased onto a newer commit of the target."""
    conflicts: tuple[str, ...] = ()
    """Where the agent's edits, made on another commit, conflict with the start. The snapshot has the markers."""
    unmarked: tuple[UnmarkedConflict, ...] = ()
    left_out: dict[str, str] = field(default_factory=dict)
    """The ref of each branch, stash or edited copy that is not in the snapshot, and which of these it is."""
    checkout_changed: tuple[str, ...] = ()
    """If the attempt changed nothing, the files that changed meanwhile in the user's own checkout."""


class SaveDraft(Message, frozen=True, kw_only=True, tag="SaveDraft"):
    """Snapshot the draft in a worktree, and nothing else, and read it as a plan."""

    worktree: str
    base: str


class DraftSaved(Message, frozen=True, kw_only=True):
    snapshot: str | None
    """None if there is no draft."""
    ref: str
    tasks: tuple[TaskSpec, ...] = ()
    error: str | None = None


class WriteDraft(Message, frozen=True, kw_only=True, tag="WriteDraft"):
    """Write a draft for the user. If another file has taken its name, it gets the next free one."""

    snapshot: str
    out: str
    replaces: bool


class DraftWritten(Message, frozen=True, kw_only=True):
    path: str


class WorktreeLost(Message, frozen=True, kw_only=True):
    """There is nothing left to snapshot."""


class Hook(StrEnum):
    """What runs on a change before its checks, and may edit it."""

    FORMAT = "format"
    PRE_COMMIT = "pre-commit"
    COMMIT_MSG = "commit-msg"


class RunCheck(Message, frozen=True, kw_only=True, tag="RunCheck"):
    """Run a check or the suite in a worktree. What earlier checks did to tracked files is undone first."""

    worktree: str
    command: str
    """It is empty if a worker is only to set the worktree up."""
    plan: str
    task: str | None = None
    runner: RunnerKind = RunnerKind.LOCAL
    label: str = "default"
    after: tuple[str, ...] = ()
    """The checks that have run since the worktree was prepared. This one may need what they built."""
    hook: Hook | None = None
    """If given, its edits stay in the worktree, wherever it runs. One of git's hooks runs in place of `command`."""
    base: str = ""
    message: str = ""
    """Git's hooks see the worktree's commit as staged on `base`, about to be committed with this message."""
    hook_must_exist: bool = False
    identity: Identity | None = None


class Verdict(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    NONE = "none"
    """It could not run, so it says nothing about the code."""
    LOST = "lost"
    """It was stopped or it vanished. Running it again is in order."""


class Checked(Message, frozen=True, kw_only=True, tag="Checked"):
    verdict: Verdict
    ending: str
    """How it ended, such as "exited 1"."""
    output: str = ""
    seconds: float = 0.0
    stopped: bool = False
    report: Report | NoReport | None = None
    """None if the command asks for no report."""
    setup_changed: tuple[str, ...] = ()
    """The tracked files that set-up changed. If there are any, the commit is not quite what was tested."""
    restored: tuple[str, ...] = ()
    """The tracked files that the check before this one changed. They were put back first."""
    denied: str | None = None
    """What the sandbox seems to have denied it, if it failed. `ending` says that too."""
    message: str | None = None
    """The commit message, if a hook has edited it."""


class Stack(Message, frozen=True, kw_only=True, tag="Stack"):
    """Make a commit of each car in turn, on `onto` or the target's tip. The same input gives the same commits."""

    target: str
    onto: str | None = None
    cars: tuple[Car, ...] = ()
    landed: str | None = None
    """The last commit that towpath landed, to check that the target still has it."""
    lost: tuple[str, ...] = ()
    """The commits that the target has lost, to check that none is back."""
    worktree: str | None = None
    """Where to regenerate files."""
    settings: Worktree | None = None


class Conflict(Struct, frozen=True):
    paths: tuple[str, ...]
    with_base: bool
    """False if it conflicts only with a car ahead of it."""


class Stacked(Message, frozen=True, kw_only=True):
    base: str
    commits: tuple[str | Conflict, ...] = ()
    rewound: bool = False
    warnings: tuple[str, ...] = ()
    branches: dict[str, tuple[Layer, ...]] = {}
    """For a task that merges a branch, the layers that this took: from the merge base, on any hidden reverts."""


class RestoreTests(Message, frozen=True, kw_only=True, tag="RestoreTests"):
    """Make a commit that has the code of `commit`, and the tests of `base`."""

    base: str
    commit: str
    files: SuiteFiles
    settings: Worktree
    accepted: tuple[Layer, ...] = ()
    """Work that needs no judging. The old tests are those of `base` with these layers on it."""


class TestsRestored(Message, frozen=True, kw_only=True, tag="TestsRestored"):
    before: str
    """The base, with the accepted layers."""
    commit: str | None = None
    """None if the change leaves the old tests and their runner as they were."""
    new_dependencies: str | None = None
    """If the change drops or replaces a dependency, a commit with that alone on top of `before`."""


class CopyFiles(Message, frozen=True, kw_only=True, tag="CopyFiles"):
    """Make a commit like `onto`, but with some paths as other commits have them."""

    onto: str
    paths: dict[str, tuple[str, ...]]
    """The paths to take from each commit."""


class FilesCopied(Message, frozen=True, kw_only=True):
    commit: str


class FindWork(Message, frozen=True, kw_only=True, tag="FindWork"):
    """Find out what has become of these commits, now that `landed` has left the target's history."""

    target: str
    landed: str
    commits: tuple[str, ...]
    tip: str | None = None
    """Where to look, if not at the target's tip."""
    lost: tuple[str, ...] = ()
    """Commits that were gone before, and may be back."""


class WorkFound(Message, frozen=True, kw_only=True):
    """Each map is by the old commit. One that is still in the history is in none."""

    tip: str
    copied: dict[str, str] = field(default_factory=dict)
    """The commit that has taken its place."""
    squashed: dict[str, str] = field(default_factory=dict)
    """The commit that has its work among other work."""
    gone: dict[str, str] = field(default_factory=dict)
    """Its parent."""
    back: tuple[str, ...] = ()
    """The lost commits that are in the history again."""


class Land(Message, frozen=True, kw_only=True, tag="Land"):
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


class Remove(Message, frozen=True, kw_only=True, tag="Remove"):
    """Tear down and delete a worktree whose work is saved."""

    worktree: str


class Removed(Message, frozen=True, kw_only=True):
    teardown_error: str | None = None


class NoAnswer(Message, frozen=True, kw_only=True):
    """The forge, its remote or the inbox could not be reached. It can end any effect on one of them."""

    detail: str
    retry_after: float | None = None
    refused: bool = False
    """Retrying will not help: a person must fix the token or its rights."""


class Publish(Message, frozen=True, kw_only=True, tag="Publish"):
    """Push a verified commit and open its pull request. Only towpath's own commits are overwritten."""

    target: str
    branch: str
    commit: str
    lease: str | None
    number: int | None
    replaces: int | None = None
    """A pull request from this branch that was closed, and that the task was retried after."""
    title: str
    body: str


class Published(Message, frozen=True, kw_only=True):
    pull: PullRequest
    pushed: bool
    """False if the pull request is no longer open, or its branch holds somebody else's commit."""
    found: Layer | None = None
    """What towpath had already proposed there, before its state was deleted."""
    warnings: tuple[str, ...] = ()


class Watched(Struct, frozen=True):
    number: int
    target: str
    branch: str
    head: str | None
    base: str
    acts: bool
    """Whether towpath would act on red CI or a conflict, and so needs to know more of them."""
    unfixable: tuple[str, ...] = ()
    """The red checks whose logs are not needed."""
    answered: tuple[str, ...] = ()
    """The keys of the requests for a fix that need not be read again."""


class Poll(Message, frozen=True, kw_only=True, tag="Poll"):
    """Read the issues and then the pull requests, so that a merge is seen no later than the issue it closed."""

    issues: tuple[int, ...] = ()
    pulls: tuple[Watched, ...] = ()


class PullNews(Struct, frozen=True, omit_defaults=True):
    pull: PullRequest
    ci_log: str = ""
    conflicts: bool = False
    fork: str | None = None
    """Where a head that towpath did not push leaves the base."""
    fix_requests: tuple[FixRequest, ...] = ()
    queue: QueueState | None = None
    """None if its base has no merge queue, or if towpath is not the one to merge."""


class Polled(Message, frozen=True, kw_only=True):
    issues: tuple[Issue, ...] = ()
    pulls: tuple[PullNews, ...] = ()
    refusals: dict[int, str] = field(default_factory=dict)
    """The issues and pull requests that the forge refused to show, with its reasons."""


class MergeWay(StrEnum):
    NOW = "now"
    AUTO = "auto"
    QUEUE = "queue"
    AUTO_OFF = "auto-off"
    """Turn auto-merge off, and take it out of the merge queue."""


class Merge(Message, frozen=True, kw_only=True, tag="Merge"):
    number: int
    target: str
    head: str
    way: MergeWay
    base: str | None = None
    """If given, merge only while the target still stands there. Otherwise the result is `TargetMoved`."""
    ci_passed: bool = False
    """For `AUTO`: where the forge has no auto-merge to offer, it may be merged at once."""


class MergeAnswered(Message, frozen=True, kw_only=True):
    accepted: bool
    refusal: str | None = None
    """None, when it was not accepted, means "ask again"."""
    is_behind: bool = False


class Conclude(Message, frozen=True, kw_only=True, tag="Conclude"):
    """Confirm the merge with a fetch, close the issues, and delete the branch."""

    target: str
    branch: str
    head: str
    merge_commit: str | None
    issues: tuple[int, ...]
    is_overdue: bool = False
    """A fetch has had time enough to show the merge."""


class Concluded(Message, frozen=True, kw_only=True):
    commit: str
    teardown_error: str | None = None


class Comment(Message, frozen=True, kw_only=True, tag="Comment"):
    """Make this the text of an issue's one status comment."""

    issue: int
    text: str


class Commented(Message, frozen=True, kw_only=True):
    pass


class ScanInbox(Message, frozen=True, kw_only=True, tag="ScanInbox"):
    """Find the inbox files whose digests are not the known ones. With `wait`, do not end until there are some."""

    folder: str
    known: dict[str, str]
    wait: bool


class InboxScanned(Message, frozen=True, kw_only=True):
    changed: dict[str, str] = field(default_factory=dict)


class TakeFile(Message, frozen=True, kw_only=True, tag="TakeFile"):
    """Submit this version of an inbox file."""

    folder: str
    name: str
    digest: str
    flags: dict[str, Any]


class Taken(Message, frozen=True, kw_only=True):
    """The file, or the issues, have been submitted."""


class NotTaken(Message, frozen=True, kw_only=True):
    error: str
    for_good: bool
    """The fault is in the file itself."""


class FileChanged(Message, frozen=True, kw_only=True):
    """The file has changed since the scan, and may be half written."""


class ListIssues(Message, frozen=True, kw_only=True, tag="ListIssues"):
    label: str


class IssuesListed(Message, frozen=True, kw_only=True):
    issues: tuple[Issue, ...]


class NoForge(Message, frozen=True, kw_only=True):
    """The repository has no remote on a forge, or there is no token for it."""

    detail: str


class ReadIssues(Message, frozen=True, kw_only=True, tag="ReadIssues"):
    """Read the dependencies and the comments of these issues."""

    issues: tuple[Issue, ...]


class IssuesRead(Message, frozen=True, kw_only=True):
    issues: tuple[Fetched, ...]
    refusals: dict[int, str] = field(default_factory=dict)


class TakeIssues(Message, frozen=True, kw_only=True, tag="TakeIssues"):
    issues: tuple[Fetched, ...]
    flags: dict[str, Any]


IntakeEffect = TakeFile | ListIssues | ReadIssues | TakeIssues
ForgeEffect = Publish | Poll | Merge | Conclude | Comment
Effect = (
    Prepare
    | RunAttempt
    | Look
    | Save
    | SaveDraft
    | WriteDraft
    | RunCheck
    | Stack
    | RestoreTests
    | CopyFiles
    | FindWork
    | Land
    | Remove
    | ScanInbox
    | IntakeEffect
    | ForgeEffect
)
Progress = Spawned | Observed | Contact
Result = (
    Broke
    | Prepared
    | SetupFailed
    | Exited
    | Seen
    | Saved
    | DraftSaved
    | DraftWritten
    | WorktreeLost
    | Checked
    | Stacked
    | TestsRestored
    | FilesCopied
    | WorkFound
    | Landed
    | TargetMoved
    | TargetDirty
    | Removed
    | NoAnswer
    | Published
    | Polled
    | MergeAnswered
    | Concluded
    | Commented
    | InboxScanned
    | Taken
    | NotTaken
    | FileChanged
    | IssuesListed
    | NoForge
    | IssuesRead
)


class Owner(StrEnum):
    """The kind of record that receives an effect's result."""

    SLOT = "slot"
    QUEUE = "lane"
    PROOF = "proof"
    POOL = "pool"
    PULL = "pull"
    FORGE = "forge"
    INTAKE = "intake"


class Pending(Struct, omit_defaults=True):
    id: str
    """Unique in the repository. It also names the effect's job and its saved ref."""
    owner: Owner
    name: str
    effect: Effect
    stop: bool = False
    """Its job is to be stopped, or never started. The result still arrives."""
    out_of_reach: str | None = None
    """Why its job, on another host, cannot be reached."""
    no_worker: bool = False
    """Its job is out of reach because no worker has its label."""
