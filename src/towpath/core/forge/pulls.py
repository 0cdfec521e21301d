"""The life of a pull request: push, open, fix, merge, and confirm the merge.

It has one effect in flight at a time: `advance` starts it, and `on_result` records what came of it. `on_news`
acts on what a poll has shown.
"""

from towpath.core.forge import ci, comments, feedback, merge_policy, pacing
from towpath.core.landing import arrivals, handover
from towpath.core.landing import batch as batches
from towpath.core.model import effects as fx
from towpath.core.model import journal, targets, wording
from towpath.core.model.changes import Layer
from towpath.core.model.config import ReportMode
from towpath.core.model.errors import UsageError
from towpath.core.model.forge import PullRequest
from towpath.core.model.status import UNENDED, Reason, Refusal, Status
from towpath.core.rules import commits, failures, steps, transitions, worktrees
from towpath.core.rules.steps import Outcome
from towpath.core.state import State
from towpath.core.state.forge import Pull, Stage
from towpath.core.state.tasks import Step, Task

BLOCKED_LABEL = "auto-merge-blocked"
WATCH_AFTERWARDS = 7 * 86_400.0
_POLLS_OF_LAG = 5
_PUSHED_TO = "somebody else has pushed to it, so towpath only watches"


def advance(state: State, branch: str) -> None:
    pull = state.pulls.get(branch)
    if pull is None or pull.effect or not _follow_ended_tasks(state, pull):
        return
    if not state.control.mode.goes_on or state.now.wall < max(pull.not_before, state.forge.retry_at):
        return
    if effect := _next_effect(state, pull):
        state.pulls.edit(branch).effect = state.start(fx.Owner.PULL, branch, effect)


def _follow_ended_tasks(state: State, pull: Pull) -> bool:
    """Drop, abandon or stop touching a pull request whose tasks have ended. Return whether it is still there."""
    tasks = state.tasks_in(pull)
    ended = [task for task in tasks if task.status.ended]
    if pull.number is None and (ended or len(tasks) < len(pull.tasks)):
        handover.drop(state, pull)
    elif pull.stage is Stage.ABANDONED:
        is_over = pull.seen and not pull.seen.is_open and all(task.status.satisfies for task in tasks)
        is_hopeless = is_over or state.now.wall > (pull.watch_until or 0)
        if is_hopeless and not pull.armed:
            handover.drop(state, pull)
    elif pull.stage is not Stage.MERGED and len(ended) == len(tasks):
        handover.edit(state, pull)
        pull.stage, pull.watch_until, pull.merging = Stage.ABANDONED, state.now.wall + WATCH_AFTERWARDS, False
    elif pull.stage is not Stage.MERGED and ended and not pull.hands_off:
        _only_watch(state, pull, f"it contains the work of {ended[0].key}, which is {ended[0].status}")
    return pull.branch in state.pulls


def _next_effect(state: State, pull: Pull) -> fx.Effect | None:
    if pull.stage is Stage.MERGED and (seen := pull.seen):
        closes = tuple(task.spec.issue for task in state.tasks_in(pull) if task.spec.issue)
        state.pulls.edit(pull.branch).merge_tries += 1
        return fx.Conclude(
            target=pull.target,
            branch=pull.branch,
            head=seen.head,
            merge_commit=seen.merge_commit,
            issues=closes,
            is_overdue=pull.merge_tries > merge_policy.MOST_TRIES,
        )
    if request := merge_policy.next_request(state, pull):
        return request
    return _publish(state, pull) if pull.stage is Stage.PUBLISHING else None


def _publish(state: State, pull: Pull) -> fx.Publish:
    tasks = state.tasks_in(pull)
    lead = state.tasks[pull.lead]
    title = lead.spec.title if len(tasks) == 1 else f"{tasks[0].spec.title} (and {len(tasks) - 1} more)"
    return fx.Publish(
        target=pull.target,
        branch=pull.branch,
        commit=pull.commit,
        lease=pull.head,
        number=pull.number,
        replaces=None if pull.number else lead.pr,
        title=wording.closing_nothing(title[:200]),
        body=comments.pull_body(state, _described_tasks(state, pull), pull.evidence),
    )


def _described_tasks(state: State, pull: Pull) -> list[Task]:
    """Return the tasks that a pull request's text lists: its own, or those of the plan that it merges."""
    operation = state.tasks[pull.lead].operation
    of_plan = state.index.with_status(Status.DONE, plan=operation.subject) if operation else []
    return sorted(of_plan, key=lambda task: task.position) or state.tasks_in(pull)


def on_result(state: State, branch: str, id: str, effect: fx.Effect, result: fx.Result) -> None:
    pull = state.pulls.get(branch)
    if pull is None or pull.effect != id:
        return
    handover.edit(state, pull)
    pull.effect = pull.no_answer = None
    if isinstance(result, fx.NoAnswer | fx.Broke):
        _on_no_answer(state, pull, pacing.as_no_answer(result))
        return
    pacing.on_answer(state)
    pacing.on_activity(state)
    match effect, result:
        case fx.Publish(), fx.Published():
            _on_published(state, pull, effect, result)
        case fx.Merge(), fx.TargetMoved():
            if pull.stage is Stage.OPEN and not pull.hands_off:
                _test_again(state, pull)
        case fx.Merge(), fx.MergeAnswered():
            merge_policy.on_answer(state, pull, effect.way, result)
        case fx.Conclude(), fx.Concluded():
            _on_concluded(state, pull, result)
        case _:
            raise TypeError(f"{type(result).__name__} does not answer {type(effect).__name__}")


def _on_no_answer(state: State, pull: Pull, failed: fx.NoAnswer) -> None:
    pull.not_before = pacing.on_no_answer(state, failed)
    if not failed.refused:
        pull.no_answer = failed.detail
        return
    if pull.refusal != failed.detail:
        state.log(journal.Refused(failed.detail, Reason.TARGET_DIRTY, task=pull.lead))
    pull.refusal = pull.waits_for = failed.detail


def _on_published(state: State, pull: Pull, effect: fx.Publish, published: fx.Published) -> None:
    if pull.stage is Stage.MERGED:  # A poll got there first.
        return
    is_new, pull.number = pull.number is None, published.pull.number
    pull.refusal = pull.waits_for = pull.seen = pull.passing_since = pull.ci = None
    pull.enqueued = pull.is_behind = False
    pull.polls, pull.merge_tries, pull.polled_since_push = 0, 0, False
    if pull.stage is Stage.PUBLISHING:
        pull.stage = Stage.OPEN
    if published.pushed:
        feedback.on_pushed(state, pull, effect)
        pull.former_head = pull.head or published.pull.head
        pull.head, pull.pushed_at = effect.commit, state.now.wall
        if pull.proposed:
            state.plans.edit(state.tasks[pull.lead].users_plan).pushed = pull.proposed
    for task in state.tasks_in(pull):
        if batch := state.batches.get(task.batch):
            batches.close(state, batch)
    for task in (*state.tasks_in(pull), *_described_tasks(state, pull)):
        state.tasks.edit(task.key).pr = pull.number
    for warning in published.warnings:
        state.log(journal.Warned(warning, task=pull.lead))
    if is_new or (published.pushed and effect.commit != effect.lease):
        entry = journal.PullOpened if is_new else journal.PullUpdated
        state.log(entry(pull.number, published.pull.url, pull.head, pull.tasks, task=pull.lead))
    found = published.found if pull.stage is Stage.OPEN and not ended_member(state, pull) else None
    if found and state.tasks[pull.lead].is_merge:
        # An earlier merge of the plan may lack what has landed since, and hold what has been reverted.
        pull.head, pull.stage = found.snapshot, Stage.PUBLISHING
    elif found:
        pull.foreign = found
        resume_work(state, state.tasks[pull.lead])
        steps.send_back(state, state.tasks[pull.lead], Outcome.CHANGED_BY_HAND)
    elif not published.pushed:
        pull.former_head = None
        on_news(state, pull, fx.PullNews(published.pull))
        if pull.stage is Stage.OPEN:
            _only_watch(state, pull, _PUSHED_TO)


def _on_concluded(state: State, pull: Pull, concluded: fx.Concluded) -> None:
    tasks = [task for task in state.tasks_in(pull) if not task.status.satisfies]
    is_as_verified = pull.seen is not None and pull.seen.head == pull.commit
    _warn_of_work_left_out(state, pull, is_as_verified)
    handover.drop(state, pull)
    for task in tasks:
        task.teardown = f"failed: {concluded.teardown_error}" if concluded.teardown_error else "done"
        state.log(journal.TaskLanded(pull.target, concluded.commit, None, pull.number, task=task.key))
        steps.finish(state, task, pull.evidence if is_as_verified else None, concluded.commit)
        # A task that keeps an unsaved worktree would get a slot to save it first, which a done one may not have.
        if (
            state.config.forge.report is ReportMode.AGENT
            and task.spec.issue
            and not state.changes[task.key].kept
        ):
            steps.advance(state, task, Outcome.REPORT_DUE)
    if concluded.teardown_error:
        warning = f"{pull.branch} was not deleted: {concluded.teardown_error}"
        state.log(journal.Warned(warning, task=pull.lead))
    state.edit_control().rechecked = False
    arrivals.on_tip_seen(state, pull.target, concluded.commit)
    if not state.index.has_any(*UNENDED):
        worktrees.remove_idle(state)


def _warn_of_work_left_out(state: State, pull: Pull, is_as_verified: bool) -> None:
    """Say so if a plan's pull request was merged without a later landing or revert on the plan's branch."""
    for merge in (task for task in state.tasks_in(pull) if task.is_merge):
        plan = state.plans[merge.users_plan]
        if plan.proposed not in (None, pull.proposed if is_as_verified else plan.pushed):
            problem = f"#{pull.number} was merged without the latest changes on {plan.target}"
            fix = f"towpath merge {plan.name} --pr"
            state.log(journal.Warned(f"{problem}. To propose them: {fix}", task=merge.key))


def on_news(state: State, pull: Pull, news: fx.PullNews) -> None:
    seen = news.pull
    if pull.stage is Stage.MERGED:
        return
    if seen != pull.seen:
        pacing.on_activity(state)
    if news.fork and pull.polled_since_push and seen.head not in (pull.head, pull.former_head, pull.commit):
        handover.edit(state, pull).foreign = Layer(news.fork, seen.head)
    if seen.merged_at:
        handover.edit(state, pull)
        pull.stage, pull.seen, pull.not_before, pull.refusal = Stage.MERGED, seen, 0.0, None
        pull.merge_tries = 0
        handover.park(state, pull, "its pull request was merged")
        state.log(journal.PullMerged(seen.number, seen.merged_at, pull.tasks, task=pull.lead))
    elif not seen.is_open:
        _give_up(state, pull, seen, Reason.PR_CLOSED, f"#{seen.number} was closed without a merge")
    elif BLOCKED_LABEL in seen.labels:
        _give_up(state, pull, seen, Reason.MERGE_BLOCKED, f"#{seen.number} has the label {BLOCKED_LABEL}")
    elif pull.stage is Stage.ABANDONED:
        handover.edit(state, pull).seen = seen
    elif pull.stage is not Stage.PUBLISHING and pull.polled_since_push:
        _on_open(state, handover.edit(state, pull), news)


def _give_up(state: State, pull: Pull, seen: PullRequest, reason: Reason, detail: str) -> None:
    handover.edit(state, pull).seen = seen
    pull.armed = pull.armed and seen.is_open
    handover.park(state, pull, reason.value)
    for task in state.tasks_in(pull):
        if not task.status.ended:
            failures.fail(state, task, reason, detail)


def _on_open(state: State, pull: Pull, news: fx.PullNews) -> None:
    seen = news.pull
    pull.polls += 1
    if seen.head == pull.former_head != pull.head and pull.polls <= _POLLS_OF_LAG:
        return
    pull.seen, pull.seen_at, pull.former_head = seen, state.now.wall, None
    if seen.head != pull.head:
        _only_watch(state, pull, _PUSHED_TO)
    if pull.hands_off or pull.stage is not Stage.OPEN:
        return

    ci.record(state, pull, seen)
    merge_policy.on_news(pull, news)
    if feedback.start_fix(state, pull, news):
        return
    if news.conflicts:
        _test_again(state, pull)
    else:
        merge_policy.assess(state, pull, news)


def _test_again(state: State, pull: Pull) -> None:
    """Send a pull request through the merge queue again, to be merged with its newer base and tested."""
    lead = handover.to_lead(state, pull)
    change = state.changes.edit(lead.key)
    title = f"Bring in {targets.split(pull.target)[1]}"
    change.commits, change.message = 1, commits.worded(state, lead, title)
    change.reviewed = True  # Git's merge adds nothing to review. A conflict goes to a fix, which clears this.
    steps.advance(state, lead, Outcome.PULL_HANDED_BACK)
    state.log(journal.BaseMoved(pull.target, task=lead.key))


def _only_watch(state: State, pull: Pull, why: str) -> None:
    if pull.hands_off != why:
        handover.edit(state, pull)
        pull.hands_off, pull.merging, pull.stage, pull.not_before = why, False, Stage.OPEN, 0.0
        # A note that no agent has read still needs an attempt, if the pull request is handed back.
        for task in state.tasks_in(pull):
            if state.progress[task.key].notes and state.progress[task.key].next.role:
                state.progress.edit(task.key).reworded = True
        handover.park(state, pull, "towpath no longer manages its pull request")
        state.log(journal.PullOnlyWatched(why, pull.number, task=pull.lead))


def _reopen_other_tasks(state: State, pull: Pull, task: Task) -> None:
    """Reopen the tasks that failed with this pull request. One that a person ended stays for them to retry."""
    for other in state.tasks_in(pull):
        if other is not task and other.status is Status.FAILED:
            transitions.reopen(state, other)
    if not task.status.ended and (ended := ended_member(state, pull)):
        fix = f"retry {ended.key}" if ended.status.gave_up else f"merge or close #{pull.number} on the forge"
        raise UsageError(
            f"#{pull.number} contains the work of {ended.key}, which is {ended.status}.", fix=fix
        )


def resume_work(state: State, task: Task) -> None:
    """Ready a task for more work on top of its pull request, if that is still open. The caller gives it its step."""
    pull = state.pulls.get(task.pull)
    if pull is None:
        return
    if pull.stage is Stage.MERGED:
        raise UsageError(f"#{pull.number} is merged, so {task.key} is about to be done.")
    handover.edit(state, pull)
    if pull.number is None:
        handover.drop(state, pull)
    elif pull.seen and not pull.seen.is_open:
        pull.tasks = tuple(key for key in pull.tasks if key != task.key)
        handover.release(state, task)
        if pull.tasks:
            pull.lead = pull.tasks[-1]
        else:
            state.pulls.drop(pull.branch)
    else:
        _reopen_other_tasks(state, pull, task)
        feedback.forget(pull)
        if pull.foreign:
            pull.base, pull.commit, pull.evidence = pull.foreign.base, pull.foreign.snapshot, None
            pull.head, pull.former_head, pull.proposed = pull.commit, pull.head, _pushed_tip(state, task)
        if pull.foreign or pull.lead != task.key or state.progress[task.key].next is Step.PULL:
            handover.park(state, pull, "another of its tasks was retried")
            pull.lead = task.key
            handover.to_lead(state, pull)
        pull.stage, pull.hands_off, pull.foreign, pull.waits_for = Stage.REWORKING, None, None, None


def _pushed_tip(state: State, task: Task) -> str | None:
    """For a merge, return the tip of the plan's branch that others have built on, or else where the plan began."""
    if not (task.is_merge and task.operation):
        return None
    plan = state.plans[task.users_plan]
    return plan.pushed or task.operation.base or plan.fork.commit


def reworker(state: State, task: Task) -> Task | None:
    """Return the task that is fixing this one's pull request, if that is another task."""
    pull = state.pulls.get(task.pull)
    if pull is None or task.status is not Status.PARKED or pull.stage is not Stage.REWORKING:
        return None
    return state.tasks[pull.lead] if pull.lead != task.key else None


def ended_member(state: State, pull: Pull) -> Task | None:
    """Return a task of the pull request that has ended, preferring one that cannot be retried."""
    ended = (task for task in state.tasks_in(pull) if task.status.ended)
    return min(ended, key=lambda task: task.status.gave_up, default=None)


def status_of(state: State, pull: Pull) -> tuple[Status, Refusal]:
    """Return the status and the reason that the tasks of a pull request show."""
    name = f"#{pull.number}"
    if pull.stage is Stage.PUBLISHING:
        if pull.refusal:
            return Status.BLOCKED, Refusal(Reason.TARGET_DIRTY, pull.refusal)
        if why := pull.no_answer or state.forge.down:
            return Status.LANDING, Refusal(Reason.UNREACHABLE, why)
        return Status.LANDING, Refusal(Reason.IN_QUEUE, f"it is being pushed to {pull.branch}")
    if pull.stage is Stage.MERGED and pull.refusal:
        return Status.PARKED, Refusal(Reason.PR_REVIEW, f"{name} is merged, but {pull.refusal}")
    if pull.stage is Stage.MERGED:
        return Status.PARKED, Refusal(Reason.PR_OPEN, f"{name} is merged, and that is being confirmed")
    if pull.stage is Stage.REWORKING and not pull.hands_off:
        return Status.PARKED, Refusal(Reason.PR_OPEN, f"{name} waits for {pull.lead}")
    if why := pull.hands_off or pull.waits_for:
        return Status.PARKED, Refusal(Reason.PR_REVIEW, f"{name}: {why}")
    outage = f", and the forge is unreachable: {state.forge.down}" if state.forge.down else ""
    where = "in the forge's merge queue" if pull.enqueued else "open"
    return Status.PARKED, Refusal(Reason.PR_OPEN, f"{name} is {where}{outage}")
