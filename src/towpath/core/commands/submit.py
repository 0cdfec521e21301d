"""Submitting a plan, for the first time or again."""

from collections.abc import Iterator

from msgspec import structs

from towpath.core.commands import configure, renaming, resolve, units
from towpath.core.commands.matching import has_moved
from towpath.core.forge import polling
from towpath.core.landing import batch as batches
from towpath.core.landing import queue, rewinds
from towpath.core.model import journal, targets, wording
from towpath.core.model.errors import UsageError
from towpath.core.model.events import Receipt, Submission
from towpath.core.model.plan import TaskSpec
from towpath.core.model.status import Reason, Status
from towpath.core.queries import rest
from towpath.core.rules import failures, gates, issues, steps, transitions, worktrees
from towpath.core.rules.steps import Outcome
from towpath.core.scheduling import rebuild
from towpath.core.state import State
from towpath.core.state.tasks import Acceptance, OperationKind, PlanRecord, Step, Task

_FIXED_BY_EDITS = (Reason.MISSING_INPUT, Reason.GATE_INCONCLUSIVE, Reason.PROTECTED_PATH, Reason.BASE_RED)


def submit(state: State, submission: Submission) -> Receipt:
    """Store a plan's tasks. `scheduling.placement.place` then gives each its status."""
    _check_target(state, submission)
    name, notes = submission.plan.name, [] if submission.append else renaming.follow_edits(state, submission)
    landed = {id: commit for id, commit in submission.landed.items() if f"{name}/{id}" not in state.tasks}
    plan = submission.plan if submission.append else units.carry_over(state, submission.plan)
    specs = tuple(_without_stale_tick(state, f"{name}/{spec.id}", spec, notes) for spec in plan.tasks)
    submission = structs.replace(submission, plan=structs.replace(plan, tasks=specs), landed=landed)
    old = resolve.affected_tasks(state, submission)
    resolved = resolve.resolve(state, submission, old)
    regrouped = [
        task for key, task in old.items() if key not in resolved or resolved[key].batch != task.batch
    ]
    queue.wait_for_landing(state, regrouped)

    _store_plan(state, submission)
    for task in regrouped:
        queue.dequeue(state, task)
        if batch := state.batches.get(task.batch):
            batches.remove(state, batch, [task])
    dropped = [task for key, task in old.items() if key not in resolved]
    notes += _what_stays_as_it_is(state, submission, old, resolved)
    for task in dropped:
        _drop(state, task)
    joining: dict[str, list[Task]] = {}
    for key, new in resolved.items():
        batch_name, new.batch = new.batch, None
        if old and key not in old:
            new.identity = state.new_id()  # Its key may have been another task's.
        task = _take_edits(state, old[key], new) if key in old else state.tasks.put(key, new)
        issues.register(state, task)
        if batch_name and task.batch is None:
            joining.setdefault(batch_name, []).append(task)

    others = _reindex(state) if old else rebuild.new_tasks(state, resolved.values())
    for batch_name, tasks in joining.items():
        _join_batch(state, submission, batch_name, tasks)
    for key, new in resolved.items():
        if key not in old or not resolve.is_left_alone(state, state.tasks[key]):
            _take_stated_status(state, state.tasks[key], submission.landed.get(new.spec.id))
    for issue in submission.issues:
        if not state.tasks[f"{name}/{issue.number}"].pull:
            polling.on_issue(state, issue)
    state.agenda.tasks.add_all((*resolved, *others))
    if old or any(state.tasks[key].batch for key in others):
        batches.recheck_predecessors(state)
    state.agenda.plans.add(name)
    return _receipt(state, submission, old, dropped, notes)


def _without_stale_tick(state: State, key: str, spec: TaskSpec, notes: list[str]) -> TaskSpec:
    """Keep a ticked task as it was if its work has been taken back, since `merge --tick` may have ticked it before."""
    task = state.tasks.get(key) if spec.done else None
    if task is None or not task.traces or task.status.satisfies or not task.spec.runs:
        return spec
    problem = f"{spec.id} is ticked, but its work was taken back. To edit it, untick it"
    notes.append(f"{problem}. If it is done: towpath skip {key}")
    ties = ("group", "line", "after", "after_groups", "batch", "lands_with", "different_from")
    return structs.replace(task.spec, **{field: getattr(spec, field) for field in ties})


def _what_stays_as_it_is(
    state: State, submission: Submission, old: dict[str, Task], resolved: dict[str, Task]
) -> Iterator[str]:
    """Name the tasks, and the work, that the edits to a plan leave behind."""
    specs = {spec.id: spec for spec in submission.plan.tasks}
    gone = [
        task for task in old.values() if task.spec.id not in specs and not (submission.append or task.is_gap)
    ]
    if kept := [f"{task.spec.id} ({task.status})" for task in gone if task.key in resolved]:
        yield f"no longer in the file, but kept: {wording.some(kept, 20)}"
    for task in gone:
        if task.key not in resolved and (layers := state.changes[task.key].layers):
            yield f"{task.spec.id} is dropped; its work stays in git as {layers[-1].snapshot[:10]}"
    for task in old.values():
        spec = specs.get(task.spec.id)
        is_edited = (
            spec
            and spec.runs
            and not (spec.steps or spec.issue)
            and (spec.title, spec.body) != (task.spec.title, task.spec.body)
        )
        if is_edited and resolve.is_out_of_reach(state, task):
            yield f"{task.spec.id} is already {task.status}, so no agent sees its new text"
        is_under_way = spec and spec.runs and task.key in resolved and task.status is not Status.DONE
        if spec and is_under_way and not set(spec.after) <= set(resolved[task.key].spec.after):
            yield f"{task.spec.id} is already {task.status}, so it does not wait for its new dependencies"


def _reindex(state: State) -> list[str]:
    """Rebuild the graph after edits. Return the tasks, in any plan, that the edits may have freed or held up."""
    rebuild.all_tasks(state)
    unfinished = state.index.with_status(Status.WAITING, Status.READY, Status.BLOCKED, Status.LANDING)
    return [task.key for task in unfinished if task.after or task.operation]


def _check_target(state: State, submission: Submission) -> None:
    stored = state.plans.get(submission.plan.name)
    if stored is None or stored.target == submission.target or rest.is_finished(state, stored.name):
        return
    for task in state.index.with_status(*Status, plan=stored.name):
        if task.commit or task.batch or state.changes[task.key].has_work or task.key in state.slot_of:
            raise UsageError(
                f"The plan {stored.name} has work that is based on {stored.target}, "
                f"so it cannot move to {submission.target}.",
                fix="leave out --onto and --pr, or submit it under another --name",
            )


def _store_plan(state: State, submission: Submission) -> None:
    plan, stored, target = submission.plan, state.plans.get(submission.plan.name), submission.target
    record = PlanRecord(
        name=plan.name,
        kind=plan.kind,
        target=target,
        fork=submission.fork,
        options=submission.options,
        source=submission.source,
        held=submission.hold or (stored is not None and stored.held),
        pull_target=submission.pull_target,
        proposed=stored.proposed if stored and not submission.reforked else None,
        synced=stored.synced if stored and not submission.reforked else None,
        pushed=stored.pushed if stored and not submission.reforked else None,
        context=plan.context,
        group_context=plan.group_context,
        config_file=stored.config_file if stored else submission.config_file,
        identity=submission.identity,
        hooks=submission.hooks,
        acceptance=stored.acceptance if stored else Acceptance(),
    )
    gate = gates.gate_of(state, plan.name) if stored else None
    state.plans.put(plan.name, record)
    configure.move(state, plan.name, submission.config_file)
    has_landed = state.queues[target].landed is not None
    if submission.rewound:
        rewinds.suspect(state, target)
    if (submission.reforked if has_landed else submission.landed) and not targets.is_remote(target):
        state.queues.edit(target).landed = submission.tip
    if submission.reforked:
        state.queues.edit(target).preflights = []
    if submission.reforked or submission.rewound or gate not in (None, gates.gate_of(state, plan.name)):
        _test_afresh(state, target)
        _pass_on_gate(state, record)


def _pass_on_gate(state: State, plan: PlanRecord) -> None:
    """Have a plan's waiting merge and reverts pass the suite that the plan has now."""
    for name in (kind.plan_for(plan.name) for kind in OperationKind if kind is not OperationKind.DRAFT):
        if name in state.plans:
            record, options = state.plans.edit(name), plan.options
            record.options = structs.replace(
                record.options,
                suite=options.suite,
                allow_red_base=options.allow_red_base,
                sandbox=options.sandbox,
            )
            _test_afresh(state, record.target)


def _test_afresh(state: State, target: str) -> None:
    queue.drop_train(state, target)
    queue.forget_failures(state, target)


def _drop(state: State, task: Task) -> None:
    layer = state.changes[task.key].layer
    state.log(journal.Dropped(layer.snapshot if layer else None, task=task.key))
    state.waitlists.discard(task.key)
    worktrees.disown(state, task.key)
    state.drop_task(task.key)


def _take_edits(state: State, task: Task, new: Task) -> Task:
    was, now, progress = task.spec, new.spec, state.progress[task.key]
    is_open = task.status is not Status.DONE
    is_edited = is_open and structs.replace(was, line=None) != structs.replace(now, line=None)
    is_reworded = is_open and (was.title, was.body) != (now.title, now.body)
    if is_edited or task.after != new.after:
        if batch := state.batches.get(task.batch):
            batches.withdraw(state, batch, [task])
            batch.tip = None
        if state.changes[task.key].has_work:
            state.changes.edit(task.key).rebase = True
        if state.progress[task.key].next in (Step.REVIEW, Step.LAND) and task.key not in state.slot_of:
            steps.send_back(state, task, Outcome.OUTDATED)
    if is_reworded and not progress.by_hand:
        state.progress.edit(task.key).reworded = True
    if task.approved and (is_reworded or was.checks != now.checks or has_moved(was, now)):
        state.tasks.edit(task.key).approved = False
    if resolve.is_revived(task, now):
        transitions.reopen(state, task)
    reason = progress.blocker.reason if progress.blocker else None
    if reason in _FIXED_BY_EDITS and (is_edited or reason is Reason.MISSING_INPUT):
        failures.unblock(state, task)
    for name in ("spec", "position", "after", "apart", "partner_set"):
        if getattr(task, name) != getattr(new, name):
            setattr(state.tasks.edit(task.key), name, getattr(new, name))
    return task


def _join_batch(state: State, submission: Submission, name: str, tasks: list[Task]) -> None:
    if batch := state.batches.get(name):
        batches.add(state, batch, tasks)
    else:
        chosen = resolve.batch_priority(submission, tasks[0])
        batches.create(state, name, tasks, state.config.batch.priority if chosen is None else chosen)


def _take_stated_status(state: State, task: Task, landed: str | None) -> None:
    """End a task that the plan has ticked off or left out, or that the target's history shows as landed."""
    if landed:
        state.tasks.edit(task.key).commit = landed
        transitions.move(state, task, Status.DONE, detail=f"{state.target_of(task)} already has it")
    elif task.spec.done:
        transitions.move(state, task, Status.DONE, detail="the plan marks it as done")
    elif task.spec.left_out:
        transitions.move(state, task, Status.SKIPPED, detail=f"the plan marks it as {task.spec.left_out}")


def _receipt(
    state: State, submission: Submission, old: dict[str, Task], dropped: list[Task], notes: list[str]
) -> Receipt:
    name, ids = submission.plan.name, [spec.id for spec in submission.plan.tasks]
    receipt = Receipt(
        plan=name,
        target=submission.target,
        added=tuple(id for id in ids if f"{name}/{id}" not in old),
        kept=tuple(id for id in ids if f"{name}/{id}" in old),
        dropped=tuple(task.spec.id for task in dropped),
        already_landed=tuple(submission.landed),
        saved_files=submission.source.saved,
        notes=tuple(notes),
        warnings=submission.plan.warnings,
    )
    state.log(journal.Submitted(name, submission.target, len(receipt.added), len(receipt.kept), len(dropped)))
    return receipt
