"""A batch is a train that waits for its members, who build on each other meanwhile.

This module gathers the members and edits the list of cars. Once all have joined, the batch queues for its lane
and is tested, blamed and landed like any train.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

from msgspec import Struct, field, structs

from towpath.core import (
    blame,
    failure,
    lanes,
    readiness,
    reservations,
    slots,
    transitions,
    wording,
    worktrees,
)
from towpath.core.blame import Culprit, Move, Passes
from towpath.core.changes import Car
from towpath.core.effects import Conflict, Owner, Prepare, Result, Stack, Stacked, TargetDirty
from towpath.core.failure import Step
from towpath.core.lanes import Probe, Train
from towpath.core.status import Reason, Status
from towpath.core.tasks import Task
from towpath.core.transcript import Setback
from towpath.core.worktrees import Use

if TYPE_CHECKING:
    from towpath.core.state import State

REGROUPED = "left its batch"


class Batch(Struct, kw_only=True, omit_defaults=True):
    name: str
    target: str
    priority: int
    members: dict[str, None] = field(default_factory=dict)
    started: bool = False
    """All its outside predecessors are done."""

    arrived: dict[str, None] = field(default_factory=dict)
    """Members whose verified work waits to be stacked."""
    joined: dict[str, None] = field(default_factory=dict)
    cars: tuple[Car, ...] = ()
    base: str | None = None
    tip: str | None = None
    stale: bool = False
    """`tip` is not the stack of `cars`."""
    effect: str | None = None
    complete: bool = False

    size: int = 0
    """How many members it had when its suite first ran. From then on it takes no more."""
    evictions: int = 0
    folded: bool = False
    """Each fix is stacked as part of its member's commit, so that a bisect can tell the members apart."""
    reviewed: bool = False
    review_fixes: int = 0


def create(state: State, name: str, tasks: list[Task], priority: int) -> Batch:
    batch = state.batches.put(name, Batch(name=name, target=state.target_of(tasks[0]), priority=priority))
    add(state, batch, tasks)
    return batch


def add(state: State, batch: Batch, tasks: Iterable[Task]) -> None:
    state.batches.edit(batch.name).started = False
    state.unstarted_batches[batch.name] = None
    for task in tasks:
        lanes.dequeue(state, task)
        state.tasks.edit(task.key).batch = batch.name
        batch.members[task.key] = None
        state.agenda.tasks[task.key] = None
    _set_complete(state, batch, False)
    state.agenda.batches[batch.name] = None


def arrive(state: State, batch: Batch, task: Task) -> None:
    if not state.changes[task.key].stacked and task.key not in batch.arrived:
        state.batches.edit(batch.name).arrived[task.key] = None
        state.agenda.batches[batch.name] = None


def advance(state: State, name: str) -> None:
    batch = state.batches.get(name)
    if batch is None or any(lanes.is_being_landed(state, state.tasks[car.task]) for car in batch.cars[:1]):
        return
    state.batches.edit(name)
    _part_with_the_ended(state, batch)
    if name not in state.batches:
        return
    if not batch.started and next(readiness.outside_predecessors(state, batch), None) is None:
        batch.started, batch.stale = True, bool(batch.cars)
        del state.unstarted_batches[name]
        state.agenda.tasks.update(batch.members)
        state.agenda.batches[name] = None
        return
    batch.arrived = {key: None for key in batch.arrived if state.tasks[key].status is Status.LANDING}
    _stack(state, batch)
    waiting = [state.tasks[key] for key in batch.members if not _is_aboard(state, key)]
    _set_complete(state, batch, not waiting and not batch.stale and not batch.effect)
    if batch.complete and not batch.cars:
        on_landed(state, batch)
    elif waiting and not batch.effect:
        _part_with_the_stuck(state, batch, waiting)


def _is_aboard(state: State, key: str) -> bool:
    effort = state.efforts[key]
    verified = effort.next is Step.LAND and not effort.obstacle and key not in state.slot_of
    return verified and state.changes[key].stacked and not state.tasks[key].status.ended


def _set_complete(state: State, batch: Batch, complete: bool) -> None:
    if batch.complete != complete:
        batch.complete = complete
        state.agenda.tasks.update(batch.members)
        if not complete:
            for key in batch.members:
                lanes.dequeue(state, state.tasks[key])


def _stack(state: State, batch: Batch) -> None:
    if batch.effect or not state.control.mode.goes_on:
        return
    if batch.stale:
        onto, cars = None, batch.cars
    else:
        arrivals = [state.tasks[key] for key in batch.arrived]
        onto, cars = batch.tip, tuple(car for task in arrivals if (car := _new_car(state, batch, task)))
        for task in arrivals:
            if all(car.task != task.key for car in cars):
                _join(state, batch, task)
    if cars:
        worktree = worktrees.take(state, Use.SUITE) if state.config.land.regenerate else None
        effect = Stack(target=batch.target, onto=onto, cars=cars, worktree=worktree)
        batch.effect = state.issue(Owner.BATCH, batch.name, effect)


def _new_car(state: State, batch: Batch, task: Task) -> Car | None:
    change = state.changes[task.key]
    layers = change.layers[len(change.under) :] if task.key in batch.joined else change.layers
    return lanes.car_of(state, task, layers) if layers else None


def _join(state: State, batch: Batch, task: Task) -> None:
    batch.arrived.pop(task.key, None)
    batch.joined[task.key] = None
    batch.reviewed = False
    state.changes.edit(task.key).stacked = True
    reservations.follow_status(state, task)
    state.agenda.tasks.update({after.key: None for after in state.graph.followers(task.key) if after.batch})
    state.journal("joined", task.key, batch=batch.name)


def on_result(state: State, name: str, id: str, effect: Stack, result: Result) -> None:
    if effect.worktree:
        worktrees.give_back(state, effect.worktree, reusable=isinstance(result, Stacked))
    batch = state.batches.get(name)
    if batch is None or batch.effect != id:
        return
    state.batches.edit(name).effect = None
    state.agenda.batches[name] = None
    if not isinstance(result, Stacked):
        dirty = isinstance(result, TargetDirty)
        why = result.why if isinstance(result, TargetDirty) else getattr(result, "error", "stacking failed")
        tasks = [state.tasks[key] for key in dict.fromkeys(car.task for car in effect.cars)]
        _unjoin(state, batch, tasks if batch.stale else [])
        for task in tasks:
            failure.block(state, task, Reason.TARGET_DIRTY if dirty else Reason.INTERNAL_ERROR, why)
    elif batch.stale:
        _on_restacked(state, batch, result)
    elif all(state.tasks[car.task].status is Status.LANDING for car in effect.cars):
        batch.base = batch.base or result.base
        for car, commit in zip(effect.cars, result.commits, strict=True):
            if isinstance(commit, str):
                batch.cars, batch.tip, batch.folded = (*batch.cars, car), commit, False
                _join(state, batch, state.tasks[car.task])
            elif commit.with_base:
                del batch.arrived[car.task]
                failure.conflict(state, state.tasks[car.task], commit.paths)


def _on_restacked(state: State, batch: Batch, stacked: Stacked) -> None:
    for car, commit in zip(batch.cars, stacked.commits, strict=True):
        if not isinstance(commit, Conflict):
            continue
        if is_one_unit(state, batch):
            task = state.tasks[car.task]
            withdraw(state, batch, task)
            if not task.status.ended:
                failure.conflict(state, task, commit.paths)
        else:
            dissolve(state, batch, f"{car.task} conflicts in {wording.some(commit.paths)} when stacked again")
        return
    batch.base, batch.tip, batch.stale = stacked.base, str(stacked.commits[-1]), False


def _unjoin(state: State, batch: Batch, tasks: list[Task]) -> None:
    """Take these tasks' work off the stack. Each keeps it, to be carried to its next base."""
    keys = {task.key for task in tasks}
    _set_complete(state, batch, False)
    cars = tuple(car for car in batch.cars if car.task not in keys)
    if cars != batch.cars or (batch.effect and not keys.isdisjoint(batch.arrived)):
        # The result of a stacking that is in flight is no longer wanted.
        batch.cars, batch.effect, batch.reviewed = cars, None, False
        batch.stale = bool(cars)
        if not cars:
            batch.base = batch.tip = None
    for task in tasks:
        batch.arrived.pop(task.key, None)
        batch.joined.pop(task.key, None)
        change = state.changes.edit(task.key)
        change.stacked, change.move = False, True
        state.agenda.tasks[task.key] = None
    for key in batch.members:
        _call_off_review(state, state.tasks[key])
    state.agenda.batches[batch.name] = None


def withdraw(state: State, batch: Batch, task: Task) -> None:
    """Take a member's work off the stack, and with it the work that was built on it."""
    _unjoin(state, state.batches.edit(batch.name), _with_dependents(state, batch, [task], partners=False))


def _call_off_review(state: State, task: Task) -> None:
    if state.efforts[task.key].next is Step.REVIEW:
        state.efforts.edit(task.key).next = Step.LAND
        state.agenda.tasks[task.key] = None
        if slot := state.slot_of.get(task.key):
            slots.interrupt(state, slot, REGROUPED)
            state.slots.edit(slot.id).interrupted = REGROUPED


def remove(state: State, batch: Batch, tasks: list[Task]) -> None:
    """Take tasks out of the batch, and end it if they were the last."""
    state.batches.edit(batch.name)
    _unjoin(state, batch, tasks)
    for task in tasks:
        del batch.members[task.key]
        state.tasks.edit(task.key).batch = None
        slot = state.slot_of.get(task.key)
        if slot and slot.effect and isinstance(state.pending[slot.effect].effect, Prepare):
            slots.interrupt(state, slot, REGROUPED)
    if not batch.members:
        state.batches.drop(batch.name)
        state.unstarted_batches.pop(batch.name, None)


def _leave(state: State, batch: Batch, tasks: list[Task], why: str) -> None:
    """Let tasks go on outside the batch. Those that land together become a batch of their own."""
    remove(state, batch, tasks)
    bonds: dict[str, list[Task]] = {}
    for task in tasks:
        task.left_batch = True
        state.journal("left", task.key, batch=batch.name, detail=why)
        if task.bond and not task.status.satisfies:
            bonds.setdefault(task.bond, []).append(task)
    for bond, partners in bonds.items():
        create(state, bond, partners, batch.priority)


def _with_dependents(state: State, batch: Batch, tasks: list[Task], *, partners: bool = True) -> list[Task]:
    found = {task.key: task for task in tasks}
    unvisited = list(tasks)
    while unvisited:
        task = unvisited.pop()
        bonded = [state.tasks[key] for key in batch.members] if task.bond and partners else []
        for other in (*state.graph.followers(task.key), *(t for t in bonded if t.bond == task.bond)):
            if other.batch == batch.name and other.key not in found:
                found[other.key] = other
                unvisited.append(other)
    return [found[key] for key in batch.members if key in found]


def is_one_unit(state: State, batch: Batch) -> bool:
    bonds = {state.tasks[key].bond for key in batch.members}
    return len(bonds) == 1 and None not in bonds


def _part_with_the_ended(state: State, batch: Batch) -> None:
    members = [state.tasks[key] for key in batch.members]
    if satisfied := [task for task in members if task.status.satisfies]:
        remove(state, batch, satisfied)
    if is_one_unit(state, batch):
        # Nobody can leave, so the others learn that they wait for a partner that has given up.
        state.agenda.tasks.update(batch.joined)
    elif ended := [task for task in members if task.status.gave_up]:
        _leave(state, batch, _with_dependents(state, batch, ended), f"{ended[0].key} is {ended[0].status}")


def _part_with_the_stuck(state: State, batch: Batch, waiting: list[Task]) -> None:
    if is_one_unit(state, batch) or any(t.status not in (Status.BLOCKED, Status.WAITING) for t in waiting):
        return
    if state.agenda.tasks:
        state.agenda.batches[batch.name] = None
        return
    stuck = [task for task in waiting if task.status is Status.BLOCKED]
    if not batch.started:
        stuck = [task for task in stuck if task.reason is Reason.DEPENDENCY_FAILED]
    leaving = _with_dependents(state, batch, stuck)
    # If all would go, nobody would gain by it, and the batch waits whole.
    if leaving and len(leaving) < len(batch.members):
        _leave(state, batch, leaving, f"{stuck[0].key} needs a person")


def cars_to_land(state: State, batch: Batch) -> tuple[Car, ...]:
    state.batches.edit(batch.name).size = batch.size or len(batch.members)
    if not batch.folded:
        return batch.cars
    cars: dict[str, Car] = {}
    for car in batch.cars:
        first = cars.get(car.task)
        cars[car.task] = structs.replace(first, layers=first.layers + car.layers) if first else car
    return tuple(cars.values())


def intervenes(state: State, batch: Batch, train: Train, move: Move) -> bool:
    """Act where a batch differs from a plain train, and say whether its train must give up the line."""
    state.batches.edit(batch.name)
    batch.base, batch.tip = train.commits[0], train.commits[-1]
    if isinstance(move, Passes):
        speaker = state.tasks[batch.cars[-1].task]
        if batch.reviewed or not any(
            readiness.wants_review(state, state.tasks[key]) for key in batch.members
        ):
            return False
        state.efforts.edit(speaker.key).next = Step.REVIEW
        _set_complete(state, batch, False)
        return True
    seeks_culprit = isinstance(move, Culprit) or (
        isinstance(move, Probe) and bool(train.runs_at(0) and train.runs_at(len(train.cars)))
    )
    if not seeks_culprit or is_one_unit(state, batch):
        return False
    if batch.evictions > _threshold(state, batch):
        dissolve(state, batch, "too many members were evicted, and the suite is still red")
    elif not batch.folded and len({car.task for car in batch.cars}) < len(batch.cars):
        batch.folded = True
    elif isinstance(move, Culprit) and _is_ambiguous(state, train, move):
        dissolve(state, batch, "the suite is red, and no one member is to blame")
    else:
        return False
    return True


def _is_ambiguous(state: State, train: Train, culprit: Culprit) -> bool:
    return (
        len({state.tasks[car.task].bond or car.task for car in train.cars[culprit.first : culprit.end]}) > 1
    )


def _threshold(state: State, batch: Batch) -> int:
    settings = state.config.batch
    return max(math.ceil(batch.size * settings.dissolve_fraction - 1e-9), settings.min_evictions)


def _counts(state: State, batch: Batch) -> dict[str, int]:
    size = batch.size or len(batch.members)
    return {"members": size, "evictions": batch.evictions, "threshold": _threshold(state, batch)}


def reopen(state: State, task: Task) -> None:
    """Ready a task's change for a fix on the newest base. In a batch, that is the whole stack."""
    change = state.changes.edit(task.key)
    change.move = True
    if batch := state.batches.get(task.batch):
        change.under, change.layer, change.stacked = change.layers, None, False
        change.commits, change.message = 0, None
        _set_complete(state, state.batches.edit(batch.name), False)


def evict(state: State, batch: Batch, task: Task) -> dict[str, int]:
    state.batches.edit(batch.name).evictions += 1
    counts = _counts(state, batch)
    for dependent in _with_dependents(state, batch, [task], partners=False):
        # It was verified on work that is about to be done again.
        if state.efforts[dependent.key].next is Step.LAND:
            state.efforts.edit(dependent.key).next = Step.VERIFY
    _leave(state, batch, _with_dependents(state, batch, [task]), f"{task.key} was evicted")
    return counts


def dissolve(state: State, batch: Batch, why: str) -> None:
    state.journal(
        "dissolved", batch=batch.name, tasks=list(batch.members), detail=why, **_counts(state, batch)
    )
    _leave(state, batch, [state.tasks[key] for key in batch.members], "the batch dissolved")


def on_conflict(state: State, batch: Batch, train: Train, paths: tuple[str, ...]) -> None:
    """Stacking the batch on its target again has failed."""
    state.batches.edit(batch.name)
    cuts = blame.cut_points(state, train)[:-1]
    if batch.folded and not is_one_unit(state, batch):
        dissolve(state, batch, "the suite is red, and the members cannot be told apart from their fixes")
    elif cuts:
        _halve(state, batch, train, min(cuts, key=lambda cut: abs(2 * cut - len(train.cars))), paths)
    else:
        batch.stale = True
        _set_complete(state, batch, False)
        state.agenda.batches[batch.name] = None


def _halve(state: State, batch: Batch, train: Train, cut: int, paths: tuple[str, ...]) -> None:
    late = [state.tasks[key] for key in dict.fromkeys(car.task for car in train.cars[cut:])]
    second = _with_dependents(state, batch, late)
    first = [state.tasks[key] for key in batch.members if state.tasks[key] not in second]
    if not first:
        dissolve(state, batch, f"it conflicts with its target in {wording.some(paths)}")
        return
    remove(state, batch, [*first, *second])
    names = []
    for number, half in enumerate((first, second), 1):
        name = f"{batch.name}.{number}"
        while name in state.batches:
            name += f".{number}"
        names.append(create(state, name, half, batch.priority).name)
    detail = f"it conflicts with its target in {wording.some(paths)}"
    state.journal(
        "split", batch=batch.name, halves=names, tasks=[t.key for t in (*first, *second)], detail=detail
    )


def on_approved(state: State, batch: Batch) -> None:
    state.batches.edit(batch.name).reviewed = True


def on_rejected(state: State, batch: Batch, task: Task, setback: Setback) -> None:
    state.batches.edit(batch.name).review_fixes += 1
    if is_one_unit(state, batch):
        reopen(state, task)
        failure.fix(state, task, setback)
    elif batch.review_fixes <= state.config.limits.fixes:
        reopen(state, task)
        failure.send_back(state, task, Step.FIX, setback)
    else:
        dissolve(state, batch, "its review is out of fixes")


def on_landed(state: State, batch: Batch) -> None:
    """End the batch. Members that needed no change are done with it."""
    for key in batch.members:
        task = state.tasks.edit(key)
        task.batch = None
        if not task.status.ended:
            task.evidence = state.changes[key].evidence
            transitions.move(state, task, Status.DONE)
    state.batches.drop(batch.name)
    state.unstarted_batches.pop(batch.name, None)
