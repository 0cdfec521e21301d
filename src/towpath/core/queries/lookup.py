"""Finding tasks, plans and batches: by what a person typed, or by how they are related."""

import heapq
from collections.abc import Collection, Iterable

from towpath.core.model import wording
from towpath.core.model.errors import UsageError
from towpath.core.state import State
from towpath.core.state.landing import Batch
from towpath.core.state.tasks import OperationKind, PlanRecord, Task

_MOST_LISTED = 10
_MOST_COMPARED = 500


def expand(name: str, plans: Collection[str], keys: Collection[str], *, or_plan: bool) -> str:
    """Expand a prefix that a person typed to its task's key. An exact or unknown name is returned as it is.

    Only front doors call this. Commands, plans and pages name tasks exactly, so that a task which is gone
    cannot turn into another one.
    """
    by_key = [key for key in keys if key.startswith(name)]
    by_id = [] if "/" in name else [key for key in keys if key.startswith(name, key.index("/") + 1)]
    if not name or name in plans or name in by_key or any(key.partition("/")[2] == name for key in by_id):
        return name
    if name in list(
        OperationKind
    ):  # Once a merge is over, `merge` must not come to mean `merge-the-configs`.
        return name
    # Ids come first, since the start of a plan's name is a prefix of all its keys.
    found = by_id or by_key
    if or_plan and (also := [plan for plan in plans if plan.startswith(name)]):
        if not by_id:  # A plan is never named by a prefix. The command will suggest it.
            return name
        found = [*also, *by_id]
    if len(found) > 1:
        raise UsageError(f"{name} is ambiguous. Name one of: {wording.some(sorted(found), _MOST_LISTED)}")
    return found[0] if found else name


def find_task(state: State, name: str) -> Task:
    """Find a task by `plan/id`, or by its bare id where that is unique."""
    found = tasks_named(state, name)
    if len(found) > 1:
        keys = wording.some([task.key for task in found])
        raise UsageError(f"{name} is a task in several plans. Name one of them: {keys}")
    if not found and name in state.plans:
        raise UsageError(f"{name} is a plan, not a task. `towpath status {name} --all` lists its tasks.")
    if not found:
        known = (task.key if "/" in name else task.spec.id for task in state.tasks.values())
        raise _unknown("task", name, known, "`towpath status --all` lists them")
    return found[0]


def find_plan(state: State, name: str) -> PlanRecord:
    if name not in state.plans:
        if owners := [
            plan.name
            for plan in state.plans.values()
            if plan.target == name and plan.target.endswith(plan.name)
        ]:
            raise UsageError(f"{name} is a branch. Its plan is {owners[0]}.")
        raise _unknown("plan", name, state.plans.rows, "`towpath status` lists them")
    return state.plans[name]


def find_task_or_plan(state: State, name: str) -> Task | PlanRecord:
    """Find a plan or else a task. The plan wins a tie, since the task can always be named in full."""
    if name in state.plans:
        return state.plans[name]
    if tasks_named(state, name):
        return find_task(state, name)
    known = (*state.plans.rows, *(task.key if "/" in name else task.spec.id for task in state.tasks.values()))
    raise _unknown("task or plan", name, known, "`towpath status --all` lists them")


def find_batch(state: State, name: str) -> Batch:
    if name not in state.batches:
        raise _unknown("open batch", name, state.batches.rows, "`towpath status` lists them")
    return state.batches[name]


def short_name(state: State, task: Task) -> str:
    """Return the least that a person need type for a task."""
    name = task.spec.id
    is_clear = name not in state.plans and not name.startswith("-") and len(tasks_named(state, name)) == 1
    return name if is_clear else task.key


def merge_of(state: State, plan: str) -> Task | None:
    """Return the task that is merging a plan, if there is one."""
    return state.tasks.get(f"{OperationKind.MERGE.plan_for(plan)}/merge")


def landed_dependents(state: State, task: Task) -> list[str]:
    return [key for key, follower in state.graph.downstream([task.key]).items() if follower.commit]


def tasks_named(state: State, name: str) -> list[Task]:
    keys = [name] if "/" in name else [f"{plan}/{name}" for plan in state.plans.rows]
    return [state.tasks[key] for key in keys if key in state.tasks]


def _unknown(what: str, name: str, known: Iterable[str], where: str) -> UsageError:
    alike = heapq.nlargest(_MOST_COMPARED, known, key=lambda other: _common_ends(name, other))
    longer = min((other for other in alike if name and other.startswith(name)), key=len, default=None)
    hint = wording.did_you_mean(longer or name, alike).strip()
    return UsageError(f"There is no {what} {name}. " + (hint or f"{where}."))


def _common_ends(one: str, other: str) -> int:
    """Count the characters that two names share at their start and end: a cheap way to rank many names."""
    start, end, most = 0, 0, min(len(one), len(other))
    while start < most and one[start] == other[start]:
        start += 1
    while start + end < most and one[-1 - end] == other[-1 - end]:
        end += 1
    return start + end
