"""Giving a task that holds no slot its status, and sending it where its next step is taken."""

from towpath.core.forge import pulls
from towpath.core.landing import batch as batches
from towpath.core.landing import preflight, queue
from towpath.core.model import journal
from towpath.core.model.status import Reason, Refusal, Status
from towpath.core.model.transcript import Setback, Trouble
from towpath.core.rules import issues, readiness, steps, transitions, unlanded
from towpath.core.rules.steps import Outcome
from towpath.core.scheduling import admission
from towpath.core.state import State
from towpath.core.state.landing import Batch
from towpath.core.state.tasks import OperationKind, Step, Task
from towpath.core.state.waitlists import Rank
from towpath.core.work import summary

_URGENCY = {Step.SAVE: 0, Step.VERIFY: 0, Step.FIX: 1, Step.REVIEW: 1}
_REWORDED = Setback(
    Trouble.UNVERIFIED, "the task's text or its notes have changed since, and the work must now fit them"
)
_ORDINARY, _BEHIND = 2, 3
_AGENT_NEEDS_A_PERSON = (Reason.UNHEALTHY, Reason.AUTH, Reason.AGENT_MISSING)


def place(state: State, key: str) -> None:
    """Work out where a task stands from its records alone. It is safe to call at any time."""
    task = state.tasks.get(key)
    if task is None:
        return
    if task.is_a(OperationKind.MERGE):
        state.agenda.plans.add_all((task.users_plan, *(t.plan for t in readiness.reverts_ahead(state, task))))
    if task.status.ended:
        _place_ended(state, task)
    elif queue.is_being_landed(state, task):
        _show_place_in_queue(state, task)
    elif key not in state.slot_of:
        apply_current_rules(state, task)
        _place_unfinished(state, task)


def apply_current_rules(state: State, task: Task) -> None:
    """Send a change back if its text, checks or review have changed since it was made."""
    step = state.progress[task.key].next
    if state.progress[task.key].reworded and step in (Step.VERIFY, Step.REVIEW, Step.LAND, Step.FIX):
        if batch := state.batches.get(task.batch):
            batches.withdraw(state, batch, [task])
        steps.send_back(state, task, Outcome.TEXT_EDITED, _REWORDED)
        return
    if step is not Step.PULL and unlanded.is_stale(state, task) and readiness.is_ready(state, task):
        _move_to_new_base(state, task)
        return
    if step is Step.REVIEW and not task.batch and not steps.is_review_due(state, task):
        steps.advance(state, task, Outcome.REVIEW_OVER)
        step = Step.LAND
    if step is Step.LAND and steps.is_outdated(state, task):
        if batch := state.batches.get(task.batch):
            batches.withdraw(state, batch, [task])
        steps.send_back(state, task, Outcome.OUTDATED)
    elif step is Step.LAND and steps.is_review_due(state, task):
        steps.advance(state, task, Outcome.REVIEW_DUE)


def _move_to_new_base(state: State, task: Task) -> None:
    """Have work checked again on what it now follows. A check that failed may have failed for the old base's fault."""
    progress, change = state.progress.edit(task.key), state.changes.edit(task.key)
    change.rebase, change.built_on = True, {}
    if progress.next is Step.FIX and progress.setback and progress.setback.trouble is Trouble.CHECK_FAILED:
        progress.setback = None
        steps.send_back(state, task, Outcome.OUTDATED)
    elif progress.next in (Step.REVIEW, Step.LAND):
        steps.send_back(state, task, Outcome.OUTDATED)
    if progress.next is Step.VERIFY:
        progress.moved, progress.fixes = True, 0
        state.log(journal.BaseChanged(task=task.key))


def _place_unfinished(state: State, task: Task) -> None:
    step, blocker = steps.next_step(state, task), state.progress[task.key].blocker
    if step is Step.PULL and not blocker and (pull := state.pulls.get(task.pull)):
        status, why = pulls.status_of(state, pull)
        transitions.move(state, task, status, why.reason, why.detail)
        return
    is_ready = readiness.is_ready(state, task)
    if is_ready and step is Step.LAND and not blocker:
        _place_to_land(state, task)
        return
    queue.dequeue(state, task)
    if not is_ready and state.changes[task.key].has_work:
        state.changes.edit(task.key).rebase = True
    if not is_ready and state.graph.is_doomed(task.key):
        transitions.move(state, task, Status.BLOCKED, Reason.DEPENDENCY_FAILED)
    elif not is_ready:
        unlanded.note_if_held_back(state, task)
        transitions.move(state, task, Status.WAITING, Reason.DEPENDENCY)
    elif refusal := admission.blocker(state, task):
        transitions.move(state, task, Status.BLOCKED, refusal.reason, refusal.detail)
    else:
        transitions.move(state, task, Status.READY)
        state.waitlists.add(rank(state, task))
        preflight.request(state, task)


def _place_ended(state: State, task: Task) -> None:
    queue.dequeue(state, task)
    plan = state.plans[task.plan]
    if task.operation or plan.pull_target or plan.options.accept:
        state.agenda.plans.add(task.plan)
    if summary.is_due(state, task) and task.key not in state.slot_of:
        if refusal := admission.blocker(state, task):
            summary.give_up(state, task, refusal.detail)
        else:
            state.waitlists.add(rank(state, task))


def _place_to_land(state: State, task: Task) -> None:
    change, batch = state.changes[task.key], state.batches.get(task.batch)
    if batch and not batch.complete:
        queue.dequeue(state, task)
        if change.stacked and (lost := next(batches.lost_partners(state, task), None)):
            detail = f"it lands only with {lost.key}, which is {lost.status}"
            transitions.move(state, task, Status.BLOCKED, Reason.DEPENDENCY_FAILED, detail)
        else:
            transitions.move(state, task, Status.LANDING, Reason.BATCH)
            batches.join(state, batch, task)
    elif change.layers:
        queue.enqueue(state, task)
        _show_place_in_queue(state, task)
    elif batch:
        transitions.move(state, task, Status.LANDING, Reason.BATCH)
    elif any(unlanded.under(state, task)):  # It needs no change, provided that those land.
        transitions.move(state, task, Status.LANDING, Reason.IN_QUEUE)
    else:
        steps.finish(state, task)


def _show_place_in_queue(state: State, task: Task) -> None:
    if not state.changes[task.key].ticket:
        return
    if blocker := queue.blocker_for(state, task):
        transitions.move(state, task, Status.BLOCKED, blocker.reason, blocker.detail)
    else:
        transitions.move(state, task, Status.LANDING, Reason.IN_QUEUE)


def place_batch(state: State, name: str) -> None:
    """Move a batch on. Once it waits only for members that need a person, let those leave."""
    batch = state.batches.get(name)
    if batch is None or queue.is_being_landed(state, state.tasks[next(iter(batch.members))]):
        return
    batches.advance(state, batch)
    if name not in state.batches or batch.complete:
        return
    if batches.is_one_unit(state, batch) or _can_advance(state, batch):
        return
    if state.agenda.tasks:  # Some statuses are not up to date yet.
        state.agenda.batches.add(name)
        return
    missing = (task for task in batches.members(state, batch) if not batches.is_aboard(state, task.key))
    stuck = [
        task for task in missing if task.status is not Status.WAITING or any(issues.awaited(state, task))
    ]
    if not batch.started:
        stuck = [task for task in stuck if task.reason is Reason.DEPENDENCY_FAILED]
    leaving = batches.with_dependents(state, batch, stuck)
    # If all would go, nobody would gain by it, and the batch waits whole.
    if leaving and len(leaving) < len(batch.members):
        batches.leave(state, batch, leaving, f"{stuck[0].key} needs you")


def _can_advance(state: State, batch: Batch) -> bool:
    """Whether some member that is not yet aboard will get there without a person."""
    if batches.members(state, batch, Status.RUNNING, Status.VERIFYING):
        return True
    for task in state.index.in_batch(batch.name, Status.READY).values():
        verdict = admission.admit(state, task)
        if not (isinstance(verdict, Refusal) and verdict.reason in _AGENT_NEEDS_A_PERSON):
            return True
    others = batches.members(state, batch, Status.LANDING, Status.PARKED)
    return any(not batches.is_aboard(state, task.key) for task in others)


def reconsider_all(state: State) -> None:
    """Have every task that could be admitted or land placed afresh, after a change that may affect any of them."""
    tasks = state.index.with_status(Status.READY, Status.BLOCKED, Status.LANDING)
    waiting = state.index.with_status(Status.WAITING)
    tasks += (task for task in waiting if state.graph.is_clear_or_verified(task.key))
    state.agenda.tasks.add_all(task.key for task in tasks)
    state.agenda.tasks.add_all(key for key, row in state.progress.rows.items() if row.next is Step.REPORT)


def priority_of(state: State, task: Task) -> int:
    if batch := state.batches.get(task.batch):
        return batch.priority
    choices = (task.priority, task.spec.priority, state.plans[task.plan].options.priority)
    return next((priority for priority in choices if priority is not None), 0)


def rank(state: State, task: Task) -> Rank:
    """Order the ready tasks: work under way first, then by priority, longest chain, age and position.

    Among equal chains, one that builds on nothing unlanded goes first.
    """
    urgency, age = _URGENCY.get(steps.next_step(state, task), _ORDINARY), task.ready_since or 0.0
    if state.progress[task.key].behind and urgency:
        return _BEHIND, 0, 0, age, task.position, task.key
    is_bet = not task.batch and not state.graph.is_clear(task.key)
    return (
        urgency,
        -priority_of(state, task),
        is_bet - 2 * state.graph.chain[task.key],
        age,
        task.position,
        task.key,
    )
