"""A target that was reset or rewritten: cancelling the tasks that it has lost, and restoring those that it has back."""

from msgspec.structs import replace

from towpath.core.landing import batch as batches
from towpath.core.landing import queue
from towpath.core.model import effects as fx
from towpath.core.model import journal, wording
from towpath.core.model.changes import Layer
from towpath.core.model.status import UNSATISFIED, Status
from towpath.core.rules import failures, readiness, slots, steps, transitions, worktrees
from towpath.core.rules.steps import Outcome
from towpath.core.state import State
from towpath.core.state.tasks import REVERTED, Change, OperationKind, Task, Trace


def suspect(state: State, target: str, instead: str | None = None) -> None:
    """Have the queue search its target before it lands anything more. `instead` stands in for a deleted one."""
    if landed := state.queues[target].landed:
        state.queues.edit(target).search = fx.FindWork(
            target=target,
            landed=landed,
            commits=commits_on(state, target),
            tip=instead,
            lost=state.queues[target].lost,
        )
        state.agenda.queues.add(target)


def is_searching(state: State) -> bool:
    is_due = any(record.search for record in state.queues.values())
    return is_due or any(isinstance(pending.effect, fx.FindWork) for pending in state.pending.values())


def commits_on(state: State, target: str) -> tuple[str, ...]:
    """List the commits on a target that have a task's work, or take it back."""
    traces = (trace for task in _tasks(state, target) for trace in _traces(state, task))
    return tuple(trace.holder for trace in traces if not trace.is_lost)


def _tasks(state: State, target: str) -> list[Task]:
    plans = (plan.name for plan in state.plans.values() if plan.target == target)
    return [
        task for plan in plans for task in state.index.with_status(*Status, plan=plan) if not task.operation
    ]


def _traces(state: State, task: Task) -> tuple[Trace, ...]:
    """Return a task's traces, with that of the commit by which it is done."""
    if not task.commit or any(trace.commit == task.commit and not trace.is_lost for trace in task.traces):
        return task.traces
    change = state.changes[task.key]
    latest = Trace(
        commit=task.commit,
        squashed_into=task.squashed_into,
        evidence=task.evidence,
        layers=change.layers,
        paths=change.paths,
    )
    # Lost work that lands again on the same base gets the same commit.
    return (*(trace for trace in task.traces if trace.commit != task.commit), latest)


def on_work_found(state: State, target: str, found: fx.WorkFound) -> None:
    """Bring each task in line with the newest of its traces that the target has."""
    lost, changed = list[str](), list[Task]()
    for task in _tasks(state, target):
        before, commit = _traces(state, task), task.commit
        traces = tuple(_followed(trace, found) for trace in before)
        if traces == before:
            continue
        state.tasks.edit(task.key)
        own = next((new for old, new in zip(before, traces, strict=True) if old.commit == commit), None)
        newest = next((trace for trace in reversed(traces) if not trace.is_lost), None)
        if own and own is newest:
            task.commit, task.squashed_into = own.commit, own.squashed_into
        elif newest and not newest.is_revert:
            _restore(state, task, newest)
        elif own and own.is_lost:
            lost.append(task.key)
            change = state.changes.edit(task.key)
            if len(change.layers) < 2 and not task.squashed_into:  # `gc` may have removed its snapshot.
                change.under, change.layer = (), Layer(found.gone[own.commit], own.commit)
            change.rebase = True
            detail = f"{target} no longer has its work, which landed as {own.holder[:10]}"
            _cancel_landed(state, task, Outcome.REWOUND, detail)
        elif own:
            on_reverted(state, task, None)
        if own is not newest and task.commit != commit:
            changed.append(task)
        task.traces = traces if len(traces) > 1 or traces[0].is_lost else ()
    if lost:
        state.log(
            journal.Warned(
                f"{target} no longer has the work of {wording.some(lost)}", target, tasks=tuple(lost)
            )
        )
    if changed:
        batches.recheck_predecessors(state)
        kinds = OperationKind.MERGE, OperationKind.SYNC, OperationKind.TICK
        cancel_all(state, target, f"{target} no longer has the same work", *kinds)
    record = state.queues.edit(target)
    record.landed, record.search = found.tip, None
    record.lost = tuple(
        trace.holder for task in _tasks(state, target) for trace in _traces(state, task) if trace.is_lost
    )


def _followed(trace: Trace, found: fx.WorkFound) -> Trace:
    commit = trace.holder
    if trace.is_lost or commit in found.gone:
        return replace(trace, is_lost=commit not in found.back)
    if commit in found.copied and not trace.squashed_into:
        return replace(trace, commit=found.copied[commit])
    return replace(
        trace, squashed_into=found.copied.get(commit) or found.squashed.get(commit) or trace.squashed_into
    )


def _restore(state: State, task: Task, trace: Trace) -> None:
    """Make a task done by an earlier landing, and call off whatever was under way to land it again."""
    if task.pull or queue.is_being_landed(state, task):
        return
    queue.dequeue(state, task)
    if batch := state.batches.get(task.batch):
        batches.remove(state, batch, [task])
    worktrees.disown(state, task.key)
    failures.unblock(state, task)
    layer = trace.layers[-1] if trace.layers else None
    state.changes.put(task.key, Change(under=trace.layers[:-1], layer=layer, paths=trace.paths))
    steps.finish(state, task, trace.evidence, trace.commit)
    task.squashed_into = trace.squashed_into
    slots.interrupt(state, state.slot_of.get(task.key), Status.DONE.value)


def on_reverted(state: State, task: Task, revert: str | None) -> None:
    """Cancel a done task whose revert is on the target. `revert` is its commit, if that is new."""
    state.tasks.edit(task.key).traces = (
        *_traces(state, task),
        *([Trace(commit=revert, is_revert=True)] if revert else []),
    )
    worktrees.disown(state, task.key)
    _cancel_landed(state, task, Outcome.STARTED_OVER, REVERTED)


def cancel_all(state: State, target: str, detail: str, *kinds: OperationKind) -> None:
    """Cancel the waiting operations of these kinds, for every plan that lands on a branch."""
    for plan in readiness.plans_on(state, target):
        for kind in kinds:
            cancel_merge(state, plan, detail, kind)


def cancel_merge(state: State, plan: str, detail: str, kind: OperationKind = OperationKind.MERGE) -> None:
    """Cancel a plan's waiting merge, sync or tick, unless it has a pull request or is being landed."""
    merge = state.tasks.get(f"{kind.plan_for(plan)}/{kind}")
    if merge and not (merge.status.is_final or merge.pull or queue.is_being_landed(state, merge)):
        transitions.move(state, merge, Status.CANCELLED, detail=detail)
        slots.interrupt(state, state.slot_of.get(merge.key), Status.CANCELLED.value)


def _cancel_landed(state: State, task: Task, outcome: Outcome, detail: str) -> None:
    """Cancel a done task whose work has left the target. Its dependents that have not landed wait for a retry."""
    steps.send_back(state, task, outcome)
    state.tasks.edit(task.key)
    task.commit = task.squashed_into = task.evidence = task.pr = task.teardown = task.summary = None
    task.left_batch = True
    transitions.move(state, task, Status.CANCELLED, detail=detail)
    if task.partner_set:
        _rejoin_partners(state, task)
    for batch in state.batches.values():
        batches.take_in_tasks_between(state, batch)


def _rejoin_partners(state: State, task: Task) -> None:
    """Put a task in one batch with the partners whose work left the target before, to land together again."""
    unlanded = state.index.with_status(*UNSATISFIED, plan=task.plan)
    partners = [other for other in unlanded if other.unit == task.unit and not other.pull]
    if batch := next((state.batches[other.batch] for other in partners if other.batch), None):
        batches.add(state, batch, [other for other in partners if not other.batch])
    elif len(partners) > 1:
        batches.create(state, task.unit, partners, state.config.batch.priority)
