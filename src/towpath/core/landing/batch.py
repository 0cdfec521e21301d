"""A batch is a train that waits for its members, who build on each other meanwhile.

A member joins once it is verified, and those that start later build on it (`rules/unlanded.py`). Once all have
joined, the batch queues like any train, and `batch_train` handles the ways in which it differs from one.
"""

import math
from collections.abc import Iterable, Iterator

from towpath.core.landing import queue
from towpath.core.model import journal
from towpath.core.model.effects import Conflict, Poll, Prepare, Stack, Stacked
from towpath.core.model.status import Status
from towpath.core.rules import failures, readiness, reservations, slots, steps, unlanded
from towpath.core.rules.steps import Outcome
from towpath.core.state import State
from towpath.core.state.landing import Batch
from towpath.core.state.tasks import Step, Task

REGROUPED = "regrouped"


def members(state: State, batch: Batch, *statuses: Status) -> list[Task]:
    """Return a batch's members, or only those with one of these statuses."""
    if statuses:
        return [task for status in statuses for task in state.index.in_batch(batch.name, status).values()]
    return [state.tasks[key] for key in batch.members]


def create(state: State, name: str, tasks: list[Task], priority: int) -> Batch:
    while name in state.batches:
        name += "+"
    batch = state.batches.put(name, Batch(name=name, target=state.target_of(tasks[0]), priority=priority))
    add(state, batch, tasks)
    return batch


def add(state: State, batch: Batch, tasks: Iterable[Task]) -> None:
    state.batches.edit(batch.name).started = False
    for task in tasks:
        queue.dequeue(state, task)
        _interrupt_stale_job(state, task)
        _call_off_review(state, task)
        _set_batch(state, task, batch.name)
        batch.members[task.key] = None
    set_complete(state, batch, False)
    state.agenda.batches.add(batch.name)


def _set_batch(state: State, task: Task, name: str | None) -> None:
    state.index.remove(task)
    state.tasks.edit(task.key).batch = name
    state.index.add(task)
    state.agenda.tasks.add_all((task.key, *state.graph.update(task.key)))


def await_predecessor(state: State, batch: Batch) -> bool:
    """Have one unfinished outside predecessor wake the batch when it ends. Return whether there is one."""
    before = next(readiness.outside_predecessors(state, batch), None)
    if before:
        state.batches_behind.setdefault(before.key, {})[batch.name] = None
    return before is not None


def recheck_predecessors(state: State) -> None:
    """Bring every batch in line with the graph, after a task has gained a predecessor or one is no longer done."""
    for batch in state.batches.values():
        state.agenda.batches.add(batch.name)
        joined = [state.tasks[key] for key in batch.joined]
        if joined and queue.is_being_landed(state, joined[0]):
            continue
        if early := [task for task in joined if any(readiness.unjoined_predecessors(state, task))]:
            withdraw(state, batch, early)
        if batch.started and await_predecessor(state, batch):
            state.batches.edit(batch.name).started = False
            state.agenda.tasks.add_all(batch.members)


def take_in_tasks_between(state: State, batch: Batch) -> None:
    """Add the tasks that follow one member and come before another. Outside, they and the batch would wait for ever."""
    behind, unit = state.graph.downstream(batch.members), is_one_unit(state, batch)
    while task := next(
        (t for t in readiness.outside_predecessors(state, batch) if t.key in behind and not t.batch), None
    ):
        if unit:
            state.tasks.edit(task.key).partner_set = state.tasks[next(iter(batch.members))].partner_set
        add(state, batch, [task])


def advance(state: State, batch: Batch) -> None:
    """Start a batch once its predecessors are done, and complete it when all its members are aboard."""
    _remove_ended_members(state, batch)
    if batch.name not in state.batches:
        return
    if not batch.started and not await_predecessor(state, batch):
        state.batches.edit(batch.name)
        batch.started, batch.tip = True, None
        state.agenda.tasks.add_all(batch.members)
    all_joined = len(batch.joined) == len(batch.members)
    set_complete(state, batch, all_joined and all(is_aboard(state, key) for key in batch.members))
    if batch.complete and not batch.cars:
        on_landed(state, batch)


def _remove_ended_members(state: State, batch: Batch) -> None:
    if satisfied := members(state, batch, Status.DONE, Status.SKIPPED):
        remove(state, batch, satisfied)
    if is_one_unit(state, batch):
        # Nobody can leave, so the others must learn whether they wait for a partner that has given up.
        state.agenda.tasks.add_all(batch.joined)
    elif ended := members(state, batch, Status.FAILED, Status.CANCELLED):
        leave(state, batch, with_dependents(state, batch, ended), f"{ended[0].key} is {ended[0].status}")


def join(state: State, batch: Batch, task: Task) -> None:
    """Add a member's verified work to the batch's cars: all of it, or the fix that they lack."""
    if state.changes[task.key].stacked:
        return
    change = state.changes.edit(task.key)
    state.batches.edit(batch.name)
    if layers := change.layers[len(change.under) :] if task.key in batch.joined else change.layers:
        batch.cars.append(unlanded.car_of(state, task, layers))
        batch.unstacked, batch.folded = batch.unstacked + 1, False
    batch.joined[task.key], batch.reviewed, change.stacked = None, False, True
    reservations.follow_status(state, task)
    state.agenda.tasks.add_all(state.graph.update(task.key))
    state.agenda.batches.add(batch.name)
    state.log(journal.JoinedBatch(batch.name, task=task.key))


def on_stacked(state: State, batch: Batch, effect: Stack, stacked: Stacked) -> bool:
    """Remember a stack that was made for a member, and return whether it is whole. What conflicts is sent back."""
    outcomes = zip(effect.cars, stacked.commits, strict=True)
    misfits = [(car, commit) for car, commit in outcomes if isinstance(commit, Conflict)]
    for car, conflict in misfits:
        if car in batch.cars:
            send_back_for_conflict(state, batch, state.tasks[car.task], conflict.paths)
    lacking = batch.cars_to_stack
    if not misfits and effect.onto == batch.tip and lacking[: len(effect.cars)] == effect.cars:
        state.batches.edit(batch.name).base = batch.base if batch.tip else stacked.base
        batch.tip, batch.unstacked = str(stacked.commits[-1]), len(lacking) - len(effect.cars)
    return not misfits


def send_back_for_conflict(state: State, batch: Batch, task: Task, paths: tuple[str, ...]) -> None:
    was_aboard = is_aboard(state, task.key)
    withdraw(state, batch, [task])
    if was_aboard:  # A task that is being worked on anyway meets the conflict when its work is rebased.
        failures.conflict(state, task, paths)


def is_aboard(state: State, key: str) -> bool:
    """Whether a member's verified work is all on the stack, and nothing more is being done to it."""
    progress = state.progress[key]
    is_verified = progress.next is Step.LAND and not progress.blocker and key not in state.slot_of
    return is_verified and state.changes[key].stacked and not state.tasks[key].status.ended


def set_complete(state: State, batch: Batch, is_complete: bool) -> None:
    if batch.complete != is_complete:
        state.batches.edit(batch.name).complete = is_complete
        state.agenda.tasks.add_all(batch.members)
        for task in () if is_complete else members(state, batch):
            queue.dequeue(state, task)


def withdraw(state: State, batch: Batch, tasks: list[Task]) -> None:
    """Take these members' work off the stack, with all that was built on it. Each keeps its own snapshot."""
    state.batches.edit(batch.name)
    tasks = with_dependents(state, batch, tasks, partners=False)
    keys = {task.key for task in tasks}
    set_complete(state, batch, False)
    cars = [car for car in batch.cars if car.task not in keys]
    if cars != batch.cars:
        stacked = batch.cars[: len(batch.cars) - len(batch.cars_to_stack)]
        batch.tip = batch.tip if cars[: len(stacked)] == stacked else None
        batch.cars, batch.unstacked, batch.reviewed = (
            cars,
            len(cars) - len(stacked) if batch.tip else 0,
            False,
        )
    for task in tasks:
        batch.joined.pop(task.key, None)
        change = state.changes.edit(task.key)
        change.stacked, change.rebase = False, True
        _interrupt_stale_job(state, task)
        state.agenda.tasks.add_all((task.key, *state.graph.update(task.key)))
    for task in members(state, batch):
        _call_off_review(state, task)
    state.agenda.batches.add(batch.name)


def _call_off_review(state: State, task: Task) -> None:
    if state.progress[task.key].next is Step.REVIEW:
        steps.advance(state, task, Outcome.REVIEW_OVER)
        _interrupt_stale_job(state, task)


def _interrupt_stale_job(state: State, task: Task) -> None:
    """Stop a review or a preparation that was meant for the stack which the task stood on until now."""
    slot = state.slot_of.get(task.key)
    pending = state.pending.get(slot.effect) if slot else None
    if slot and pending and (slot.step is Step.REVIEW or isinstance(pending.effect, Poll | Stack | Prepare)):
        slots.interrupt(state, slot, REGROUPED)
        state.slots.edit(slot.id).interrupted = REGROUPED


def remove(state: State, batch: Batch, tasks: list[Task]) -> None:
    """Take tasks out of the batch, and end it if they were the last."""
    withdraw(state, batch, tasks)
    for task in tasks:
        del batch.members[task.key]
        _set_batch(state, task, None)
        # It is checked again if one that it follows changes from here on.
        if not task.status.satisfies and (state.changes[task.key].has_work or task.key in state.slot_of):
            beneath = state.graph.unmet(task.key)
            unlanded.record(state, task, {t.key: unlanded.snapshot_of(state, t) for t in beneath})
    if not batch.members:
        state.batches.drop(batch.name)


def leave(state: State, batch: Batch, tasks: list[Task], why: str) -> None:
    """Let tasks go on outside the batch. Those that land together become a batch of their own."""
    remove(state, batch, tasks)
    partners: dict[str, list[Task]] = {}
    for task in tasks:
        task.left_batch = True
        state.log(journal.LeftBatch(why, batch.name, task=task.key))
        if task.partner_set and not task.status.satisfies:
            partners.setdefault(task.partner_set, []).append(task)
    for name, some in partners.items():
        create(state, name, some, batch.priority)


def with_dependents(state: State, batch: Batch, tasks: list[Task], *, partners: bool = True) -> list[Task]:
    """Return these members with all that follow them in the batch and, by default, all that land with them."""
    found = {task.key: task for task in tasks}
    unvisited = list(tasks)
    while unvisited:
        task = unvisited.pop()
        candidates = members(state, batch) if task.partner_set and partners else []
        for other in (*state.graph.followers(task.key), *(t for t in candidates if t.unit == task.unit)):
            if other.batch == batch.name and other.key not in found:
                found[other.key] = other
                unvisited.append(other)
    return [found[key] for key in batch.members if key in found]


def lost_partners(state: State, task: Task) -> Iterator[Task]:
    """Yield the failed or cancelled tasks that this one never lands without."""
    batch = state.batches.get(task.batch)
    gave_up = members(state, batch, Status.FAILED, Status.CANCELLED) if batch and task.partner_set else ()
    return (other for other in gave_up if other.unit == task.unit)


def is_one_unit(state: State, batch: Batch) -> bool:
    """Whether all its members must land together, so that none can leave."""
    first = state.tasks.get(next(iter(batch.members), None))
    name = first.partner_set if first else None
    return name is not None and all(state.tasks[key].partner_set == name for key in batch.members)


def threshold(state: State, batch: Batch) -> int:
    """Return how many evictions a batch survives."""
    settings = state.config.batch
    return max(math.ceil(batch.size * settings.dissolve_fraction - 1e-9), settings.min_evictions)


def counts(state: State, batch: Batch) -> tuple[int, int, int]:
    """Return its members, evictions and threshold, for the journal."""
    return batch.size or len(batch.members), batch.evictions, threshold(state, batch)


def dissolve(state: State, batch: Batch, why: str) -> None:
    state.log(journal.BatchDissolved(why, batch.name, tuple(batch.members), *counts(state, batch)))
    leave(state, batch, members(state, batch), "the batch was dissolved")


def on_landed(state: State, batch: Batch) -> None:
    """End the batch. Members that needed no change are done with it."""
    for task in members(state, batch):
        if not task.status.ended:
            steps.finish(state, task)
    close(state, batch)


def close(state: State, batch: Batch) -> None:
    """Forget a batch whose work has landed, or has become one pull request."""
    for task in members(state, batch):
        _set_batch(state, task, None)
        state.changes.edit(task.key).stacked = False
    state.batches.drop(batch.name)
