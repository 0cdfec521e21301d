"""What happened, gathered from the state, the journal and git."""

import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from towpath.api.access import Access
from towpath.api.query import accounts, concerns, diffstats, rewound, risks
from towpath.api.query.accounts import History
from towpath.api.query.findings import (
    CheckChange,
    Concern,
    ConfigChange,
    DroppedSide,
    Findings,
    Flake,
    FollowUp,
    LeftOut,
    MovedRef,
    SetupChange,
    TestChange,
    Work,
)
from towpath.api.query.views import PlanSummary, StatusView, TaskView, known_sum, status_view
from towpath.core.model import journal
from towpath.core.model.changes import ChangedTests
from towpath.core.model.effects import Verdict
from towpath.core.model.journal import AttemptEnded
from towpath.core.model.status import Evidence, Status
from towpath.core.model.transcript import Role
from towpath.core.state import State
from towpath.core.state.tasks import split_plan
from towpath.git import config_changes, plan_branch, reflog, rewrites, undone
from towpath.prose import proofs

__all__ = ["Concern", "Findings", "gather", "gather_recent", "is_unmerged", "to_merge"]

_WEAK = (Evidence.NONE, Evidence.AGENT_WORD)
_SPAWN_LAG = 2.0
"""How long a job may have been running before the journal says so."""


def gather(access: Access, plan: str | None, beyond: str | None = None) -> Findings:
    """Gather the findings on one plan, or on all. Work that the commit `beyond` already has raises no concern."""
    return _gather(access, _state(access), None if plan is None else [plan], beyond)


def gather_recent(access: Access) -> tuple[Findings, list[str]]:
    """Gather the findings on all plans but the old ones, and name those.

    A plan is old if it is finished and merged, and another has been submitted since its last work landed.
    """
    state = _state(access)
    entries = list(access.entries(journal.Submitted, journal.TaskLanded))
    submitted = {one.plan: one.seq for one in reversed(entries) if isinstance(one, journal.Submitted)}
    landed = {str(one.task).partition("/")[0]: one.seq for one in entries if one.task}
    newest = max((seq for name, seq in submitted.items() if name in state.plans), default=0)
    earlier = [name for name, seq in landed.items() if seq < newest and name in state.plans]
    status = status_view(state, sorted(earlier), supervised=access.is_supervised())
    needy = {key.partition("/")[0] for need in status.needs for key in need.tasks}
    old = [
        plan.name
        for plan in status.plans
        if plan.finished
        and _has_own_branch(plan)
        and plan.name not in needy
        and not is_unmerged(access, plan)
    ]
    return _gather(access, state, sorted(state.plans.rows.keys() - old)), old


def _state(access: Access) -> State:
    return rewound.with_lost_work_cancelled(access, access.state())


def _gather(access: Access, state: State, names: Sequence[str] | None, beyond: str | None = None) -> Findings:
    status = status_view(state, names, supervised=access.is_supervised())
    tasks = {task.id: task for task in status.tasks}
    plans = {summary.name for summary in status.plans}

    def is_concerned(key: str) -> bool:
        """Include the tasks of a plan's merges and reverts, whose records are dropped once they land."""
        return split_plan(key)[0] in plans or key in tasks

    exits = [ended for ended in access.entries(AttemptEnded) if is_concerned(str(ended.task))]
    histories, operations = accounts.read(access, is_concerned)
    fixed = [history for history in operations if history.authors or history.by_hand]
    landed = [
        histories.get(key) or History(task=key) for key, task in tasks.items() if task.status is Status.DONE
    ]
    own_commits = {history.task: _commits(tasks[history.task], history) for history in landed}
    done = _done(access, state, [(tasks[one.task], one) for one in landed], own_commits, exits)

    # A merge that fast-forwards lands a task's commit again, so the first landing names the commit's task.
    landings = {one.commit: str(one.task) for one in reversed([*access.entries(journal.TaskLanded)])}
    commits = {commit: key for commit, key in reversed(landings.items()) if is_concerned(key)}
    commits |= {work.commit: work.task for work in done if work.commit}
    found = risks.find(access.repository.git, commits)
    changed_tests = [
        one
        for one in access.entries(journal.TestsChanged)
        if is_concerned(str(one.task)) and _still_stands(state, one)
    ]
    sides = [one for one in access.entries(journal.SideDropped) if is_concerned(str(one.task))]
    left_out = [one for one in access.entries(journal.WorkLeftOut) if is_concerned(str(one.task))]
    findings = Findings(
        plans=status.plans,
        needs=status.needs,
        changed_tests=[
            TestChange(task=str(one.task), reason=one.reason, tests=list(one.tests)) for one in changed_tests
        ],
        proofs=proofs.count(work.proof for work in done if work.evidence),
        weak_evidence=[work for work in done if work.evidence in _WEAK],
        setup_changed=_setup_changes(access, tasks),
        check_changed=_check_changes(access, tasks),
        tests=found.tests,
        build_files=found.build_files,
        dropped_sides=list(map(_dropped_side, sides)),
        left_out=list(map(_left_out, left_out)),
        follow_ups=_follow_ups(
            one for one in access.entries(journal.FollowUp) if is_concerned(str(one.task))
        ),
        flakes=list(_flakes(access, tasks, {summary.target for summary in status.plans})),
        moved_refs=list(_moved_refs(access, exits, landings)),
        git_config=[
            ConfigChange(key=one.key, scope=one.scope, change=one.change, before=one.before, after=one.after)
            for one in config_changes.changes(access.repository)
            if any(one.earliest <= ended.at <= one.latest for ended in exits)
        ],
        outside_links=found.links,
        done=done,
        fixed_operations=list(map(_operation, fixed)),
        reverted=[key for key in tasks if state.tasks[key].is_reverted],
        is_running=bool(status.supervisor) and not all(task.status.ended for task in status.tasks),
        to_merge=to_merge(access, status),
        attempts=len(exits),
        seconds=round(sum(ended.seconds for ended in exits), 3),
        usd=known_sum(ended.usd for ended in exits),
        attempts_without_cost=sum(ended.usd is None for ended in exits),
    )

    # Work that was reverted, lost or begun again raises no doubt. Nor does a merge or a revert that git alone made.
    live = {commit for some in own_commits.values() for commit in some}
    live.update(history.landings[-1].commit for history in fixed)
    old = set(rewrites.in_history(access.repository.git, beyond, live)) if beyond else set()
    live -= old
    kept = [one for one in (*landed, *operations) if not (one.landings and one.landings[-1].commit in old)]
    news = {one.task for one in kept}
    # A task that changed nothing has no commit to look for, so it is old once its plan has been merged.
    merges = {one.plan: one.seq for one in access.entries(journal.PlanMerged)} if beyond else {}
    merged = {one.task for one in landed if 0 < one.verified_at < merges.get(split_plan(one.task)[0], 0)}
    standing = replace(
        findings,
        done=[work for work in done if (work.commit not in old if work.commit else work.task not in merged)],
        fixed_operations=[work for work in findings.fixed_operations if work.commit not in old],
        changed_tests=[one for one in findings.changed_tests if not beyond or one.task in news],
        tests=[one for one in found.tests if one.commit in live],
        build_files=[one for one in found.build_files if one.commit in live],
        outside_links=[one for one in found.links if one.commit in live],
        dropped_sides=[_dropped_side(one) for one in sides if _is_part_of(one, kept)],
        left_out=[_left_out(one) for one in left_out if _is_part_of(one, kept)],
    )
    return replace(findings, to_look_at=concerns.worst_first(standing))


def _is_part_of(entry: journal.Entry, histories: Iterable[History]) -> bool:
    return any(
        one.task == entry.task and one.since < entry.seq <= (one.landings[-1] if one.landings else entry).seq
        for one in histories
    )


def _dropped_side(one: journal.SideDropped) -> DroppedSide:
    return DroppedSide(task=str(one.task), path=one.path, kind=one.kind, side=one.side, blob=one.blob)


def _left_out(one: journal.WorkLeftOut) -> LeftOut:
    return LeftOut(task=str(one.task), kind=one.kind, ref=one.ref)


def _follow_ups(entries: Iterable[journal.FollowUp]) -> list[FollowUp]:
    found: dict[str, FollowUp] = {}
    for entry in entries:
        # The backslashes go outside the quotes, since fish, unlike sh, reads them as escapes inside.
        quoted = "\\\\".join(shlex.quote(part) if part else "" for part in entry.text.split("\\"))
        command = f"towpath add --text {quoted}"
        found.setdefault(entry.text, FollowUp(task=str(entry.task), text=entry.text, command=command))
    return list(found.values())


def _still_stands(state: State, entry: journal.TestsChanged) -> bool:
    task = state.tasks.get(entry.task)
    return task is None or ChangedTests(entry.reason, entry.tests) in task.changed_tests


def _commits(task: TaskView, history: History) -> list[str]:
    """List a done task's commits. A batch's member that was fixed lands as several, all at once."""
    if not task.commit:
        return []
    last = history.landings[-1] if history.landings else None
    together = [one for one in history.landings[:-1] if last and last.batch and one.at == last.at]
    return [*(one.commit for one in together), task.commit]


def _done(
    access: Access,
    state: State,
    tasks: Sequence[tuple[TaskView, History]],
    commits: Mapping[str, Sequence[str]],
    exits: Sequence[AttemptEnded],
) -> list[Work]:
    attempts: dict[str, list[AttemptEnded]] = {}
    for ended in exits:
        for key in ended.tasks:
            attempts.setdefault(key, []).append(ended)
    stats = diffstats.of_commits(access.repository.git, {one for some in commits.values() for one in some})
    done, gone = [], _undone(access, state, commits)
    for task, history in tasks:
        closing = state.changes[task.id].memory.closing
        files = (file for commit in commits[task.id] for file in stats.get(commit, ()))
        done.append(
            replace(
                _work(history, attempts.get(task.id, []), closing[0].text if closing else None),
                title=task.title,
                commit=task.commit,
                pr=task.pr,
                evidence=task.evidence,
                proof=task.proof,
                undone=task.commit is not None and gone.issuperset(commits[task.id]),
                no_change=None if task.commit else history.no_change,
                diffstat=diffstats.total(files) if task.commit in stats else None,
            )
        )
    return done


def _undone(access: Access, state: State, commits: Mapping[str, Sequence[str]]) -> set[str]:
    by_target: dict[str, list[str]] = {}
    for key, some in commits.items():
        by_target.setdefault(state.target_of(state.tasks[key]), []).extend(some)
    tips = ((access.repository.tip(target), some) for target, some in by_target.items() if some)
    return {commit for tip, some in tips if tip for commit in undone.find(access.repository.git, some, tip)}


def _operation(history: History) -> Work:
    """Describe a merge or a revert, of which only the journal is left."""
    plan, kind = split_plan(history.task)
    landing, work = history.landings[-1], _work(history, history.attempts, None)
    return replace(
        work, title=f"A {kind} of {plan}, on {landing.target}", commit=landing.commit, pr=landing.pr
    )


def _work(history: History, exits: Sequence[AttemptEnded], closing: str | None) -> Work:
    """Describe who did a piece of work, and what it took."""
    written = [ended for ended in exits if ended.role in (Role.IMPLEMENT, Role.FIX)]
    account, later = history.messages(closing)
    return Work(
        task=history.task,
        title="",
        commit=None,
        pr=None,
        evidence=None,
        agents=list(dict.fromkeys(ended.agent for ended in written)),
        attempts=len(exits),
        seconds=round(sum(ended.seconds for ended in exits), 3),
        # An attempt for several tasks is charged to the one that it was started for, as in `stats`.
        usd=known_sum(ended.usd for ended in exits if ended.task == history.task),
        last_message=written[-1].last_message if written else None,
        account=account,
        later_messages=later,
        authors=history.authors,
        by_hand=history.by_hand,
        tests_fixed=history.tests_fixed,
    )


def _setup_changes(access: Access, tasks: Collection[str]) -> list[SetupChange]:
    found: dict[str, dict[str, None]] = {}
    runs: list[journal.CheckEnded | journal.SuiteEnded] = [*access.entries(journal.CheckEnded)]
    for run in (*runs, *access.entries(journal.SuiteEnded)):
        keys = run.tasks if isinstance(run, journal.SuiteEnded) else (str(run.task),)
        if run.verdict is Verdict.PASSED and (tested := [key for key in keys if key in tasks]):
            for path in run.setup_changed:
                found.setdefault(path, {}).update(dict.fromkeys(tested))
    return [SetupChange(path=path, tasks=list(keys)) for path, keys in found.items()]


def _check_changes(access: Access, tasks: Collection[str]) -> list[CheckChange]:
    found: dict[str, dict[str, None]] = {}
    for run in access.entries(journal.CheckEnded):
        for path in run.restored if run.task in tasks and not run.on_base else ():
            found.setdefault(path, {})[str(run.task)] = None
    return [CheckChange(path=path, tasks=list(keys)) for path, keys in found.items()]


def _flakes(access: Access, tasks: Collection[str], targets: Collection[str]) -> Iterator[Flake]:
    for flaky in access.entries(journal.Flaky):
        if flaky.task in tasks or (flaky.task is None and flaky.target in targets):
            yield Flake(commit=flaky.commit, tests=list(flaky.tests))


def _moved_refs(
    access: Access, exits: Sequence[AttemptEnded], landings: Collection[str]
) -> Iterator[MovedRef]:
    moves = [move for move in reflog.moves(access.repository) if move.commit not in landings]
    starts = {started.attempt: started.at for started in access.entries(journal.AttemptStarted)}
    spans = [(str(ended.task), starts[ended.attempt] - _SPAWN_LAG, ended.at) for ended in exits]
    for move in moves:
        if running := [key for key, start, end in spans if start <= move.latest and move.earliest <= end]:
            yield MovedRef(ref=move.ref, commit=move.commit, how=move.how, tasks=list(dict.fromkeys(running)))


def to_merge(access: Access, status: StatusView) -> list[str]:
    """Return the plans with landed work that is not on the branch that they forked from."""
    keys = {task.id for task in status.tasks if task.commit}
    keys.update(str(landed.task) for landed in access.entries(journal.TaskLanded))
    with_work = {key.partition("/")[0] for key in keys}
    return [plan.name for plan in status.plans if plan.name in with_work and is_unmerged(access, plan)]


def _has_own_branch(plan: PlanSummary) -> bool:
    return plan.forked_from not in (None, plan.target) and not plan.pr


def is_unmerged(access: Access, plan: PlanSummary) -> bool:
    if not _has_own_branch(plan):
        return False
    own, other = access.repository.tip(plan.target), access.repository.tip(str(plan.forked_from))
    return own is not None and other is not None and not plan_branch.is_merged(access.repository, own, other)
