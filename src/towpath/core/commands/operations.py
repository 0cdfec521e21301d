"""Tasks that towpath makes itself, each in a plan of its own such as `NAME+merge`, and forgets once they are over."""

from collections.abc import Sequence

from msgspec.structs import replace

from towpath.core.model import journal
from towpath.core.model.plan import TaskSpec
from towpath.core.model.status import Status
from towpath.core.rules import transitions, worktrees
from towpath.core.scheduling import rebuild
from towpath.core.state import State
from towpath.core.state.tasks import Acceptance, Operation, OperationKind, PlanRecord, Task, split_plan


def put(state: State, plan: PlanRecord, target: str, spec: TaskSpec, operation: Operation) -> Task:
    """Store the task of an operation on a plan, under that plan's settings as they are now."""
    name = operation.kind.plan_for(plan.name)
    options = replace(
        plan.options,
        review=False,
        accept=None,
        after=None,
        batch=None,
        batch_by=None,
        anchor=None,
        budget=None,
    )
    record = replace(plan, name=name, kind=operation.kind.value, target=target, options=options, held=False)
    record.pull_target, record.proposed, record.acceptance = None, None, Acceptance()
    state.plans.put(name, record)
    return put_task(state, name, spec, operation)


def put_task(state: State, plan: str, spec: TaskSpec, operation: Operation) -> Task:
    key = f"{plan}/{spec.id}"
    if key not in state.tasks:
        rebuild.new_tasks(state, [state.tasks.put(key, Task(key=key, plan=plan, spec=spec, position=0))])
    state.tasks.edit(key).operation = operation
    state.agenda.tasks.add(key)
    return state.tasks[key]


def recall(state: State, key: str, history: Sequence[journal.Entry]) -> None:
    """Put a forgotten task back as it ended, into a state that is only shown."""
    (subject, kind), id = split_plan(key), key.partition("/")[2]
    ends = [entry for entry in history if isinstance(entry, journal.StatusChanged)]
    if not ends or kind is None or subject not in state.plans or key in state.tasks:
        return
    of = f"{subject}/{id.removeprefix('revert-')}" if kind is OperationKind.REVERT else subject
    landings = [entry for entry in history if isinstance(entry, journal.TaskLanded)]
    landed, plan = landings[-1] if landings else None, state.plans[subject]
    spec, operation = (
        TaskSpec(id=id, title=f"A {kind} of {of}"),
        Operation(kind, of, ""),
    )
    task = put(state, plan, landed.target if landed else plan.target, spec, operation)
    status = ends[-1].status if ends[-1].status.is_final else Status.CANCELLED
    transitions.move(state, task, status, detail=ends[-1].detail)
    task.commit = landed.commit if landed and status is Status.DONE else None


def forget(state: State, task: Task) -> None:
    worktrees.disown(state, task.key)
    state.waitlists.discard(task.key)
    state.agenda.tasks.add_all(state.graph.downstream([task.key]))  # `--after` may name it.
    for follower in list(state.graph.followers(task.key)):
        # A later operation may get the same key, and must not count as its predecessor.
        state.tasks.edit(follower.key).after = tuple(key for key in follower.after if key != task.key)
        if not (task.status.satisfies or follower.status.ended or follower.operation):
            detail = f"it follows {task.key}, which did not land"
            transitions.move(state, follower, Status.CANCELLED, detail=detail)
    state.drop_task(task.key)
    rebuild.all_tasks(state)
    if not state.index.with_status(*Status, plan=task.plan):
        state.plans.drop(task.plan)
