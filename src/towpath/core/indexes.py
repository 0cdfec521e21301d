"""Deriving the indexes from the tables, so that a state that was just loaded is like one that never stopped."""

from __future__ import annotations

from typing import TYPE_CHECKING

from towpath.core import budget, dispatch, holds, lanes, readiness, reservations, stalls
from towpath.core.failure import Step
from towpath.core.graph import Graph
from towpath.core.paths import programs
from towpath.core.status import Status
from towpath.core.timers import Alarm
from towpath.core.transitions import Census

if TYPE_CHECKING:
    from towpath.core.state import State


def rebuild(state: State) -> None:
    """This changes no record, so readers use it too."""
    state.clear_indexes()
    state.tasks.rows = dict(sorted(state.tasks.rows.items(), key=lambda row: (row[1].plan, row[1].position)))
    state.slot_of = {key: slot for slot in state.slots.values() for key in slot.tasks}
    state.unstarted_batches = {batch.name: None for batch in state.batches.values() if not batch.started}
    rebuild_graph(state)

    for task in state.census.with_status(Status.RUNNING, Status.VERIFYING):
        reservations.follow_status(state, task)
    for key, change in sorted(state.changes.rows.items(), key=lambda row: row[1].ticket):
        task, batch = state.tasks[key], state.batches.get(state.tasks[key].batch)
        if task.status not in (Status.LANDING, Status.BLOCKED):
            continue
        reservations.follow_status(state, task)
        can_land = readiness.next_step(state, task) is Step.LAND and not state.efforts[key].obstacle
        if (
            can_land
            and change.layers
            and readiness.is_ready(state, task)
            and (batch is None or batch.complete)
        ):
            state.queues.setdefault(state.target_of(task), {})[key] = None
    arm_timers(state)


def rebuild_graph(state: State) -> None:
    state.graph = Graph(state.tasks.rows)
    state.census = Census()
    for task in state.tasks.values():
        state.census.add(task)
    state.check_programs = {
        path for task in state.tasks.values() for check in task.spec.checks for path in programs(check)
    }
    for task in state.census.with_status(Status.READY):
        state.waitlists.add(dispatch.rank(state, task))


def arm_timers(state: State) -> None:
    for key, effort in state.efforts.rows.items():
        if effort.not_before and effort.not_before > state.now.wall:
            state.timers.set(Alarm.BACKOFF, key, effort.not_before)
    for slot in state.attempts.rows:
        stalls.arm(state, slot)
    for agent in state.health.rows:
        holds.arm(state, agent)
    for target in state.lanes.rows:
        lanes.arm(state, target)
    if state.control.until is not None and state.control.until > state.now.wall:
        state.timers.set(Alarm.ADMISSION, "until", state.control.until)
    budget.arm(state)
