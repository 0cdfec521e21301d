"""Are a task's predecessors done, and what is its next step?"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from towpath.core import issues
from towpath.core.failure import Step
from towpath.core.tasks import Task

if TYPE_CHECKING:
    from towpath.core.batch import Batch
    from towpath.core.state import State


def is_ready(state: State, task: Task) -> bool:
    if task.pull:
        return True
    if task.spec.after_issues and any(issues.awaited(state, task)):
        return False
    batch = state.batches.get(task.batch)
    if batch is None:
        return state.graph.is_clear(task.key)
    if task.key in batch.joined:
        return True
    return batch.started and not any(unjoined_predecessors(state, task))


def waits_for(state: State, task: Task) -> Iterator[Task]:
    """The tasks that keep this one from being ready."""
    batch = state.batches.get(task.batch)
    if batch and not batch.started:
        yield from outside_predecessors(state, batch)
    yield from unjoined_predecessors(state, task)


def unjoined_predecessors(state: State, task: Task) -> Iterator[Task]:
    """The unfinished tasks that it follows, but for those whose work its batch's stack holds."""
    batch = state.batches.get(task.batch)
    return (
        before for before in state.graph.unmet(task.key) if batch is None or before.key not in batch.joined
    )


def outside_predecessors(state: State, batch: Batch) -> Iterator[Task]:
    return (
        before for key in batch.members for before in state.graph.unmet(key) if before.batch != batch.name
    )


def wants_review(state: State, task: Task) -> bool:
    chosen = state.plans[task.plan].options.review
    return state.config.review.enabled if chosen is None else chosen


def next_step(state: State, task: Task) -> Step:
    change, step = state.changes[task.key], state.efforts[task.key].next
    if change.parked:
        return Step.PULL
    if change.kept:
        return Step.SAVE
    unreviewed = (
        change.layers and not change.reviewed and not task.batch and not state.efforts[task.key].by_hand
    )
    return Step.REVIEW if step is Step.LAND and unreviewed and wants_review(state, task) else step
