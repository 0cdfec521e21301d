"""Whether a task's predecessors are far enough along for it to go on."""

from collections.abc import Iterator

from towpath.core.model.status import Status
from towpath.core.rules import issues, unlanded
from towpath.core.state import State
from towpath.core.state.landing import Batch
from towpath.core.state.tasks import OperationKind, Task, split_plan


def is_ready(state: State, task: Task) -> bool:
    """Whether its predecessors have landed, or are verified and may be built on."""
    if task.pull:
        return True
    if reverts_ahead(state, task) or (task.spec.after_issues and any(issues.awaited(state, task))):
        return False
    batch = state.batches.get(task.batch)
    if batch is None:
        is_free = state.graph.is_clear(task.key) or unlanded.may_go_ahead(state, task)
        return is_free and not any(unlanded.being_redone(state, task))
    return task.key in batch.joined or (batch.started and state.graph.is_clear_or_verified(task.key))


def waits_for(state: State, task: Task) -> Iterator[Task]:
    """Yield the tasks that keep this one from being ready."""
    batch = state.batches.get(task.batch)
    if batch and not batch.started:
        yield from outside_predecessors(state, batch)
    yield from unjoined_predecessors(state, task)
    yield from unlanded.being_redone(state, task)
    yield from reverts_ahead(state, task)


def reverts_ahead(state: State, task: Task) -> list[Task]:
    """For a merge, list the reverts on its branch. Each is forgotten once the merge has been made again without it."""
    if not task.is_a(OperationKind.MERGE):
        return []
    target = state.plans[task.users_plan].target
    plans = (OperationKind.REVERT.plan_for(name) for name in plans_on(state, target))
    return [revert for plan in plans for revert in state.index.with_status(*Status, plan=plan)]


def plans_on(state: State, target: str) -> list[str]:
    """List the plans that land on a branch. A merge of any carries the work of all."""
    return [
        plan.name for plan in state.plans.values() if plan.target == target and not split_plan(plan.name)[1]
    ]


def unjoined_predecessors(state: State, task: Task) -> Iterator[Task]:
    """Yield the unfinished tasks that it follows, but for those that have joined its batch."""
    batch = state.batches.get(task.batch)
    return (other for other in state.graph.unmet(task.key) if batch is None or other.key not in batch.joined)


def outside_predecessors(state: State, batch: Batch) -> Iterator[Task]:
    return (other for key in batch.members for other in state.graph.unmet(key) if other.batch != batch.name)
