"""Merging a plan, syncing its branch, ticking its file, and reverting a task.

Each is a task of its own, in a plan such as `NAME+merge`, so it is stacked, tested, fixed and explained like any
other. Once it has landed, or was skipped or cancelled, only the journal has it.
"""

from msgspec.structs import replace

from towpath.core.commands import acceptance, operations, tasks
from towpath.core.landing import batch as batches
from towpath.core.landing import handover, queue, rewinds
from towpath.core.model import journal, targets
from towpath.core.model.changes import Layer
from towpath.core.model.errors import UsageError
from towpath.core.model.events import MergePlan, NotYet, Reply, Revert, SyncPlan, TickPlan
from towpath.core.model.plan import TaskSpec
from towpath.core.model.status import UNSATISFIED, Reason, Status
from towpath.core.queries import lookup
from towpath.core.rules import failures, readiness, steps, transitions, worktrees
from towpath.core.rules.steps import Outcome
from towpath.core.state import State
from towpath.core.state.forge import Stage
from towpath.core.state.tasks import Change, Operation, OperationKind, PlanRecord, Task

_REVERTED = "some of its work was reverted"
_CARRYING = (OperationKind.MERGE, OperationKind.SYNC, OperationKind.TICK, OperationKind.REVERT)


def merge(state: State, command: MergePlan) -> Reply:
    plan = _find_plan(state, command.plan, OperationKind.MERGE)
    if acceptance.verdict(state, plan) == "not accepted":
        state.log(journal.Warned(f"{plan.name} is not accepted, and is merged all the same"))
    task = _queue_merge(state, plan, command.into, command.work)
    if command.pinned and task.operation:
        state.tasks.edit(task.key).operation = replace(task.operation, pinned=True)
    return _run_merge(state, task, asks=command.asks)


def sync(state: State, command: SyncPlan) -> Reply:
    plan, layers = _find_plan(state, command.plan, OperationKind.SYNC), (command.work, *command.reverts)
    task = state.tasks.get(f"{OperationKind.SYNC.plan_for(plan.name)}/sync")
    if not (task and task.operation and task.operation.merged == layers and not task.status.ended):
        source = targets.split(str(plan.fork.branch))[1]
        body = f"This change is all that is new on {source}. Keep both that and the work of the plan."
        spec = TaskSpec(id="sync", title=f"Merge {source} into {plan.target}", body=body)
        change = Change(
            under=layers[:-1], layer=layers[-1], follows=command.work.snapshot, paths=command.paths
        )
        operation = Operation(OperationKind.SYNC, plan.name, "", merged=layers)
        task = _queue(state, plan, plan.target, spec, operation, change)
    return _run_merge(state, task, asks=command.asks)


def _find_plan(state: State, name: str, kind: OperationKind) -> PlanRecord:
    """Find the plan for a command, unless the last such command has landed and is not forgotten yet."""
    plan = lookup.find_plan(state, name)
    if state.index.in_plan(kind.plan_for(plan.name), Status.DONE):
        raise UsageError(
            f"The last {kind} of {name} has landed, and is still being recorded.", fix="towpath run"
        )
    return plan


def _run_merge(state: State, task: Task, *, asks: bool | None) -> Reply:
    if asks is not None and task.operation:
        state.tasks.edit(task.key).operation = replace(task.operation, asks=asks)
    if asks is False and task.reason is Reason.APPROVAL:
        failures.unblock(state, task)
    return tasks.run_now(state, task)


def tick(state: State, command: TickPlan) -> Reply:
    plan = _find_plan(state, command.plan, OperationKind.TICK)
    path = str(plan.source.path)
    state.plans.edit(plan.name).source = replace(plan.source, ticked=command.digest or plan.source.ticked)
    spec = TaskSpec(id="tick", title=f"Tick the finished tasks in {path}")
    operation, change = (
        Operation(OperationKind.TICK, plan.name, ""),
        Change(layer=command.work, paths=(path,)),
    )
    return tasks.run_now(state, _queue(state, plan, command.into, spec, operation, change))


def revert(state: State, command: Revert) -> Reply:
    task = lookup.find_task(state, command.task)
    if task.status is not Status.DONE:
        raise UsageError(f"{task.key} is {task.status}, so there is nothing to revert.")
    if task.operation:
        raise UsageError(
            f"{task.key} is itself a {task.operation.kind}.", fix="revert or retry one of the plan's tasks"
        )
    _wait_for_slot(state, task)
    plan, body = (
        state.plans[task.plan],
        f"This change takes back the task {task.key}. What has landed since then stays.",
    )
    spec = TaskSpec(id=f"revert-{task.spec.id}", title=f'Revert "{task.spec.title}"', body=body)
    earlier = state.tasks.get(f"{OperationKind.REVERT.plan_for(plan.name)}/{spec.id}")
    if earlier and earlier.status is Status.DONE:
        problem = f"The merge of {plan.name} has yet to take in the last revert of {task.key}."
        raise UsageError(problem, fix=f"wait for it, or first: towpath cancel {plan.name}+merge")
    if earlier and (pull := state.pulls.get(earlier.pull)) and pull.stage is not Stage.ABANDONED:
        return tasks.run_now(state, earlier)  # Others may have pushed to its pull request.
    change = Change(under=command.layers[:-1], layer=command.layers[-1], paths=state.changes[task.key].paths)
    operation = Operation(OperationKind.REVERT, task.key, f"revert-{plan.name}-{task.position}")
    _reconsider_merges(state, plan.target)
    return tasks.run_now(state, _queue(state, plan, plan.target, spec, operation, change))


def catch_up(state: State, name: str) -> None:
    """Deal with a waiting merge that lacks a revert on its plan's branch, which an older towpath may have left."""
    waiting = lookup.merge_of(state, name)
    if waiting and not readiness.reverts_ahead(state, waiting) and not _update_waiting_merge(state, name):
        rewinds.cancel_merge(state, name, _REVERTED)


def _reconsider_merges(state: State, target: str) -> None:
    """Have the merges of a branch placed again, since they wait while it has a revert."""
    for plan in readiness.plans_on(state, target):
        if waiting := lookup.merge_of(state, plan):
            state.agenda.tasks.add(waiting.key)


def advance(state: State, name: str) -> None:
    """Conclude the tasks of a plan such as `NAME+merge` that have ended. For a `--pr` plan, open its pull request."""
    plan = state.plans.get(name)
    if plan is None:
        return
    if plan.kind in _CARRYING:
        # No agent may fix a tick, so one that has failed has nothing to wait for.
        failed = (Status.FAILED,) if plan.kind == OperationKind.TICK else ()
        for task in state.index.with_status(
            Status.DONE, Status.SKIPPED, Status.CANCELLED, *failed, plan=name
        ):
            _conclude(state, task)
    elif plan.pull_target and not any(state.index.in_plan(name, s) for s in UNSATISFIED):
        if acceptance.is_awaited(state, name):
            return
        tip = state.queues[plan.target].landed
        if (
            tip
            and tip not in (plan.base, plan.proposed)
            and not _is_busy(state, lookup.merge_of(state, name))
        ):
            _queue_merge(state, plan, plan.pull_target, Layer(plan.fork.commit, tip))


def _is_busy(state: State, task: Task | None) -> bool:
    """Whether a job or a landing must end before this merge or revert can be replaced."""
    if task is None:
        return False
    is_pushing = queue.push_or_merge_in_flight(state, state.pulls.get(task.pull))
    return bool(is_pushing) or task.key in state.slot_of or queue.is_being_landed(state, task)


def _queue_merge(state: State, plan: PlanRecord, into: str, work: Layer) -> Task:
    earlier = lookup.merge_of(state, plan.name)
    if (
        earlier
        and plan.proposed == work.snapshot
        and state.target_of(earlier) == into
        and not earlier.status.ended
    ):
        return earlier
    done = state.index.with_status(Status.DONE, plan=plan.name)
    paths = tuple(dict.fromkeys(path for task in done for path in state.changes[task.key].paths))
    change = Change(layer=work, follows=work.snapshot, paths=paths)
    pull = state.pulls.get(earlier.pull) if earlier else None
    proposed = (pull and pull.proposed) or plan.proposed
    if pull and pull.head and proposed and pull.commit != proposed and pull.stage is not Stage.ABANDONED:
        # The pull request has more than the plan's branch did, so only what is new goes on top of it.
        change.under, change.follows = (Layer(pull.base, pull.commit),), pull.commit
        change.layer = Layer(proposed, work.snapshot)
    titles = "\n".join(f"- {task.spec.title}" for task in done[:200])
    body = f"This change is all that the plan has landed:\n\n{titles}"
    spec = TaskSpec(id="merge", title=f"Merge {plan.target} into {targets.split(into)[1]}", body=body)
    operation = Operation(OperationKind.MERGE, plan.name, plan.name, work.base, (work,))
    task = _queue(state, plan, into, spec, operation, change)
    state.plans.edit(plan.name).proposed = work.snapshot
    return task


def _queue(
    state: State, plan: PlanRecord, target: str, spec: TaskSpec, operation: Operation, change: Change
) -> Task:
    """Make the task for a merge or a revert, replacing the change of an earlier one that has not landed."""
    if earlier := state.tasks.get(f"{operation.kind.plan_for(plan.name)}/{spec.id}"):
        _call_off(state, earlier, target)
        operation = replace(operation, asks=_asks(earlier))
    task = operations.put(state, plan, target, spec, operation)
    steps.replace_change(state, task, change, Outcome.MADE_BY_GIT)
    return task


def _asks(task: Task) -> bool:
    return task.operation is not None and task.operation.asks


def _wait_for_slot(state: State, task: Task) -> None:
    """Raise if a task holds a slot. A command waits for a job that is being stopped, and for no other."""
    slot = state.slot_of.get(task.key)
    if slot and slot.interrupted:
        raise NotYet(slot.effect)
    if slot:
        or_cancel = "" if task.status.ended else f", or first: towpath cancel {task.key}"
        raise UsageError(f"{task.key} is being worked on.", fix=f"wait for it{or_cancel}")


def _call_off(state: State, task: Task, new_target: str) -> None:
    _wait_for_slot(state, task)
    queue.wait_for_landing(state, [task])
    queue.dequeue(state, task)
    worktrees.disown(state, task.key)
    pull = state.pulls.get(task.pull)
    if pull and pull.target == new_target and pull.stage is not Stage.ABANDONED:
        handover.edit(state, pull).stage = Stage.REWORKING
    elif pull:
        handover.drop(state, pull)
    transitions.move(state, task, Status.WAITING, Reason.DEPENDENCY)


def _conclude(state: State, task: Task) -> None:
    pull, target = state.pulls.get(task.pull), state.target_of(task)
    if task.operation is None or task.key in state.slot_of or (pull and (pull.effect or pull.armed)):
        return
    if task.status is Status.DONE and task.is_merge:
        _on_merged(state, task, task.operation)
    elif task.status is Status.DONE and task.is_a(OperationKind.REVERT):
        reverted = state.tasks.get(task.operation.subject)
        if reverted and reverted.status is Status.DONE and not _is_recorded(reverted, task):
            state.log(journal.TaskReverted(target, task.commit, task=reverted.key))
            rewinds.on_reverted(state, reverted, task.commit)
            rewinds.cancel_all(state, target, _REVERTED, OperationKind.SYNC, OperationKind.TICK)
            batches.recheck_predecessors(state)
            state.agenda.queues.add(target)
        updated = [_update_waiting_merge(state, plan) for plan in readiness.plans_on(state, target)]
        if not all(updated):
            return
    if pull:
        handover.drop(state, pull)
    queue.dequeue(state, task)
    operations.forget(state, task)
    _reconsider_merges(state, target)


def _on_merged(state: State, task: Task, operation: Operation) -> None:
    plan, progress, change = state.plans[task.users_plan], state.progress[task.key], state.changes[task.key]
    if (progress.authors or progress.by_hand) and change.layer:
        merged = operation.merged_by_git(change.follows)
        state.log(journal.MergeFixed(merged, change.layer, progress.by_hand, task=task.key))
    if operation.kind is OperationKind.MERGE:
        state.log(journal.PlanMerged(plan.name, state.target_of(task), task.commit))
        return
    state.plans.edit(plan.name).synced = operation.merged[0].snapshot
    state.log(journal.PlanSynced(plan.name, str(plan.fork.branch), task.commit))
    rewinds.cancel_merge(state, plan.name, f"{plan.target} has been synced since")


def _is_recorded(task: Task, revert: Task) -> bool:
    """Whether a task has had this revert. It may land again while the revert waits to update the plan's merge."""
    return any(trace.commit == revert.commit and not trace.is_lost for trace in task.traces)


def _update_waiting_merge(state: State, name: str) -> bool:
    """Keep a merge that was asked for earlier from landing the reverted work. Return False to be asked again."""
    plan, waiting = state.plans[name], lookup.merge_of(state, name)
    if waiting is None or waiting.operation is None or waiting.status.is_final:
        return True
    if _is_busy(state, waiting):
        return False
    # Made again from the branch's tip, it could hold work that the person was not asked about.
    was_seen = waiting.operation.asks or waiting.operation.pinned
    if waiting.status is Status.FAILED or (was_seen and not waiting.pull):
        transitions.move(state, waiting, Status.CANCELLED, detail=_REVERTED)
    elif tip := state.queues[plan.target].landed:
        _queue_merge(
            state, plan, state.target_of(waiting), Layer(waiting.operation.base or plan.fork.commit, tip)
        )
    return True
