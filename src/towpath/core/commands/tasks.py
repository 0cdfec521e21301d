"""Steering tasks and batches: approve, retry, finish by hand, skip, cancel, dissolve and prioritize."""

from towpath.core.forge import polling, pulls
from towpath.core.landing import batch as batches
from towpath.core.landing import queue
from towpath.core.model import journal, messages, wording
from towpath.core.model.errors import UsageError
from towpath.core.model.events import Approve, Finish, NotYet, Reply, Retry
from towpath.core.model.status import UNSATISFIED, Reason, Status
from towpath.core.queries import lookup, remedies
from towpath.core.queries.explain import Explainer
from towpath.core.rules import failures, slots, steps, transitions, unlanded, worktrees
from towpath.core.rules.steps import Outcome
from towpath.core.scheduling import placement
from towpath.core.state import State
from towpath.core.state.tasks import Change, OperationKind, PlanRecord, Step, Task
from towpath.core.work import verify

NEEDS_AN_ATTEMPT = (Reason.AGENT_BLOCKED, Reason.PROTECTED_PATH, Reason.APPROVAL, Reason.NOT_ACCEPTED)


def approve(state: State, command: Approve) -> Reply:
    found = lookup.find_task_or_plan(state, command.name)
    if command.snapshot is not None:
        _check_snapshot(state, found, command.snapshot)
    if isinstance(found, PlanRecord):
        return _lift_hold(state, found)
    task, blocker = found, state.progress[found.key].blocker
    if blocker and blocker.reason in (Reason.PROTECTED_PATH, Reason.APPROVAL) and not task.status.ended:
        change = state.changes.edit(task.key)
        change.approved_snapshot = unlanded.snapshot_of(state, task)
        if state.progress[task.key].next is Step.LAND:
            change.approved_tests = change.changed_tests
        change.allowed, change.protected = (*change.allowed, *change.protected), ()
        failures.unblock(state, task)
        state.log(journal.Approved(detail=blocker.detail, task=task.key))
        return Reply(message=f"The change of {task.key} is approved.", tasks=(task.key,))
    plan = state.plans[task.plan]
    still_held = f" The plan is still held: towpath approve {plan.name}" if plan.held else ""
    if not task.spec.approval or task.status.ended:
        raise UsageError(f"{task.key} does not need approval; it is {task.status}.{still_held}")
    if not task.approved:
        state.tasks.edit(task.key).approved = True
        state.agenda.tasks.add(task.key)
        state.log(journal.Approved(task=task.key))
    return Reply(message=f"{task.key} is approved.{still_held}", tasks=(task.key,))


def _check_snapshot(state: State, found: Task | PlanRecord, seen: str) -> None:
    """Refuse an approval that was given for another change than the one that it would let through."""
    name, current = (
        (found.key, unlanded.snapshot_of(state, found)) if isinstance(found, Task) else (found.name, "")
    )
    if seen and not current:
        raise UsageError(
            f"{name} has no snapshot, so it is not {seen[:10]}.",
            fix=f"towpath status {name.partition('/')[0]}",
        )
    if current and not (seen and current.startswith(seen)):
        raise UsageError(
            f"That is not the change of {name}: its snapshot is now {current[:10]}. Nothing is approved.",
            fix=f"read it again: towpath diff {name}",
        )


def _lift_hold(state: State, plan: PlanRecord) -> Reply:
    if not plan.held:
        return Reply(
            message=f"The plan {plan.name} is not held. To approve one of its tasks: towpath approve TASK"
        )
    state.plans.edit(plan.name).held = False
    state.log(journal.Approved(plan.name))
    state.agenda.tasks.add_all(state.index.in_plan(plan.name, Status.BLOCKED))
    return Reply(message=f"The plan {plan.name} is no longer held.")


def retry(state: State, command: Retry) -> Reply:
    """Give a task another attempt or, if it is only blocked, let it take its step again."""
    task = lookup.find_task(state, command.task)
    slot = state.slot_of.get(task.key)
    if slot and slot.interrupted:
        raise NotYet(slot.effect)
    blocker = None if task.status.ended or slot else state.progress[task.key].blocker
    wants_attempt = command.note is not None or command.tier is not None or command.fresh
    if (task.operation and command.fresh) or (task.is_a(OperationKind.TICK) and wants_attempt):
        raise UsageError(
            f"{task.key} is made by git, and not by an agent.", fix="cancel it, and run its command again"
        )
    if task.status is Status.PARKED and not wants_attempt:
        return _take_pull_back(state, task)
    if not blocker and task.status is not Status.PARKED:
        _check_retryable(state, task)

    if state.progress[task.key].rewound and task.status.is_final and not wants_attempt:
        _restart(state, task, Outcome.REWOUND)
    elif task.status.gave_up or wants_attempt or (blocker and blocker.reason in NEEDS_AN_ATTEMPT):
        attempt_again(state, task, command)
    elif blocker:
        failures.unblock(state, task)
    else:  # What blocks it is on its target or on the forge.
        queue.forget_failures(state, state.target_of(task))
        placement.reconsider_all(state)
        polling.poll(state, everything=True)
    state.log(journal.Retried(command.note, command.tier, command.fresh, task=task.key))
    return Reply(
        message=f"{task.key} starts again{' from scratch' if command.fresh else ''}.", tasks=(task.key,)
    )


def _check_retryable(state: State, task: Task) -> None:
    if remedies.can_retry(task):
        return
    if task.status is not Status.BLOCKED:
        raise UsageError(
            f"{task.key} is {task.status}. Only a failed, blocked or cancelled task can be retried."
        )
    why = Explainer(state).explain(task)
    raise UsageError(f"Retrying {task.key} would not help: {why.detail}.", fix=str(why.remedy or ""))


def _take_pull_back(state: State, task: Task) -> Reply:
    """Verify a pull request as others have left it, and look after it again."""
    pull = state.pulls.get(task.pull)
    if pull is None or not pull.hands_off:
        raise UsageError(
            f"{task.key} waits on its pull request.", fix="to ask for more work on it, add --note"
        )
    has_unread_note = state.progress[task.key].reworded
    _restart(state, task, Outcome.CHANGED_BY_HAND)
    state.progress.edit(task.key).reworded = has_unread_note
    state.log(journal.Retried(None, None, fresh=False, task=task.key))
    return Reply(message=f"towpath manages #{task.pr} again, from its current commit.", tasks=(task.key,))


def attempt_again(state: State, task: Task, command: Retry) -> None:
    has_had_attempts = bool(state.progress[task.key].authors)
    _restart(state, task, Outcome.STARTED_OVER if command.fresh else Outcome.RETRIED)
    change = state.changes.edit(task.key)
    change.rebase = not task.pull or (task.is_merge and bool(change.under))
    progress = state.progress.edit(task.key)
    progress.tier, progress.alone = command.tier, True
    progress.generation += has_had_attempts
    progress.notes += (command.note,) if command.note else ()


def _restart(state: State, task: Task, outcome: Outcome) -> None:
    """Send a task back on a person's word, with all its attempts to use again."""
    queue.wait_for_landing(state, [task])
    pulls.resume_work(state, task)
    queue.dequeue(state, task)
    if outcome is not Outcome.RETRIED and (batch := state.batches.get(task.batch)):
        batches.withdraw(state, batch, [task])
    if outcome is Outcome.STARTED_OVER:
        worktrees.disown(state, task.key)
    failures.unblock(state, task)
    steps.send_back(state, task, outcome)
    steps.reset_limits(state, task)
    transitions.reopen(state, task)


def finish(state: State, command: Finish) -> Reply:
    """Make a person's work the task's change, to be verified and landed with no attempt."""
    task = lookup.find_task(state, command.task)
    if task.own_role:
        raise UsageError(f"{task.key} has no work to land.", fix="retry or skip it")
    if task.status.satisfies:
        raise UsageError(f"{task.key} is already {task.status}.")
    if task.status.is_at_work:
        raise UsageError(
            f"{task.key} is {task.status}.", fix=f"wait for it, or first: towpath cancel {task.key}"
        )
    if slot := state.slot_of.get(task.key):
        raise NotYet(slot.effect)
    if not command.paths and not task.is_merge:
        raise UsageError(
            f"The worktree of {task.key} does not differ from its base.", fix="edit it, or skip the task"
        )
    if (pull := state.pulls.get(task.pull)) and pull.foreign:
        raise UsageError(f"Somebody else has pushed to #{pull.number}.", fix="push your work there too")
    _restart(state, task, Outcome.CHANGED_BY_HAND)
    old = state.changes[task.key]
    if old.kept:
        state.worktrees.drop(old.kept.worktree)
    change = Change(
        layer=command.work,
        paths=command.paths,
        allowed=command.touched,
        rebase=not state.graph.is_clear(task.key) and not task.pull,
        commits=len(command.messages),
        message=messages.combine(command.messages),
    )
    steps.replace_change(state, task, change, Outcome.CHANGED_BY_HAND)
    verify.inherit_checks(state, task, command.touched)
    state.tasks.edit(task.key).approved = True
    state.log(journal.WorkSaved(command.ref, command.work.base, command.work.snapshot, task=task.key))
    state.log(journal.FinishedByHand(old.kept.worktree if old.kept else None, task=task.key))
    return run_now(state, task)


def run_now(state: State, task: Task) -> Reply:
    """Give a person's own change a fresh try at its target, even under a supervisor that runs only another."""
    queue.forget_failures(state, state.target_of(task))
    if state.control.only:
        state.edit_control().only += (task.key,)
    return Reply(tasks=(task.key,))


def skip(state: State, name: str) -> Reply:
    task = lookup.find_task(state, name)
    if task.status.satisfies:
        return Reply(message=f"{task.key} is already {task.status}.")
    _end(state, [task], Status.SKIPPED)
    earlier = [other.key for other in state.graph.unmet(task.key)]
    when = f" after {wording.some(earlier)}" if earlier else ""
    return Reply(message=f"{task.key} is skipped, and its dependents can run{when}.", tasks=(task.key,))


def cancel(state: State, name: str) -> Reply:
    found = lookup.find_task_or_plan(state, name)
    if isinstance(found, PlanRecord):
        plans = found.name, OperationKind.ACCEPT.plan_for(found.name)
        tasks = [task for plan in plans for task in state.index.with_status(*UNSATISFIED, plan=plan)]
    elif found.status.satisfies:
        raise UsageError(f"{found.key} is already {found.status}, so there is nothing to cancel.")
    else:
        tasks = [found]
    _end(state, tasks, Status.CANCELLED)
    what = tasks[0].key if len(tasks) == 1 else wording.count(len(tasks), "task")
    then = (
        f"To ask again: {found.command}" if isinstance(found, Task) and found.command else "Any work is kept."
    )
    return Reply(message=f"Cancelled {what}. {then}", tasks=tuple(task.key for task in tasks))


def _end(state: State, tasks: list[Task], status: Status) -> None:
    queue.wait_for_landing(state, tasks)
    for task in tasks:
        transitions.move(state, task, status)
        slots.interrupt(state, state.slot_of.get(task.key), status.value)


def dissolve(state: State, name: str) -> Reply:
    batch = lookup.find_batch(state, name)
    keys = tuple(batch.members)
    queue.wait_for_landing(state, batches.members(state, batch))
    if batches.is_one_unit(state, batch):
        raise UsageError(
            f"The tasks of {name} never land without each other. Cancel or skip one of them instead."
        )
    batches.dissolve(state, batch, "it was cancelled")
    return Reply(message=f"The batch {name} is dissolved. Its tasks continue separately.", tasks=keys)


def prioritize(state: State, name: str, priority: int, *, is_batch: bool) -> Reply:
    if is_batch:
        batch = state.batches.edit(lookup.find_batch(state, name).name)
        batch.priority, keys = priority, tuple(batch.members)
        state.log(journal.Prioritized(priority, name))
    else:
        task = lookup.find_task(state, name)
        if task.batch:
            fix = f"towpath prioritize --batch {task.batch} {priority}"
            raise UsageError(f"{task.key} is in the batch {task.batch}, which has one priority.", fix=fix)
        state.tasks.edit(task.key).priority, name, keys = priority, task.key, (task.key,)
        if state.progress[task.key].behind:
            state.progress.edit(task.key).behind = False
        state.log(journal.Prioritized(priority, task=task.key))
    state.agenda.tasks.add_all(keys)
    return Reply(message=f"{name} now has priority {priority}.", tasks=keys)
