"""Running a merge queue's trains: form one, stack it, test it, land it.

The target only ever moves to a commit that has passed. A queue has one effect in flight at a time: `advance`
starts it, `on_result` records what came of it, and then `advance` runs again.
"""

from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from towpath.core.landing import (
    arrivals,
    batch_train,
    blame,
    changed_tests,
    handover,
    old_tests,
    preflight,
    proof,
    queue,
    reports,
    rewinds,
    turns,
)
from towpath.core.landing.blame import BaseFails, Culprit, Passes
from towpath.core.model import effects as fx
from towpath.core.model import journal, targets, wording
from towpath.core.model.effects import Checked, Verdict
from towpath.core.model.paths import named_paths
from towpath.core.model.status import Evidence, Reason, Refusal
from towpath.core.rules import failures, gates, hosts, protection, unlanded, worktrees
from towpath.core.state import State
from towpath.core.state.landing import MergeQueue, SuiteRun, TestAt, Train
from towpath.core.state.tasks import OperationKind, Task
from towpath.core.state.work import Use

_MOST_LOSSES = 2
_RUNS_REMEMBERED = 8
_MOST_PASSED_OVER = 32


def advance(state: State, target: str) -> None:
    """Start the next effect of a target's queue, if it has none in flight."""
    if state.queues[target].effect:
        return
    if not _move_on(state, target):
        turns.give_up(state, target)


def _move_on(state: State, target: str) -> bool:
    """Return whether the queue uses, or waits for, a turn to test."""
    record = state.queues.edit(target)
    hinders_a_preflight = _is_held(record) and target in state.wanted_preflights
    if record.train and not record.train.landing and (record.train.dropped or hinders_a_preflight):
        _end(state, target)
    if search := record.search:
        record.search = None
        _start(state, target, search)
    if search or not state.control.mode.goes_on:
        return False
    retry, record.retry = record.retry, False
    if retry:
        record.trying = record.blocker is not None and record.blocker.reason in queue.TEMPORARY
        preflight.retry_temporary_failures(state, target)
        queue.set_timer(state, target)
    if record.train and _is_held(record):
        return False
    train = record.train or preflight.next_train(state, target) or _form(state, target)
    if train and train.is_tested and not train.landing and not turns.take(state, target):
        record.retry = retry
        return True

    record.train = train
    if train is None:
        if retry:  # Stacking nothing shows whether the target has moved.
            _start(state, target, fx.Stack(target=target, landed=record.landed, lost=record.lost))
    elif train.landing:
        _land(state, target, train)
    elif not train.commits:
        worktree = _worktree(state, record) if state.config.land.regenerate and train.cars else None
        stack = fx.Stack(
            target=target, cars=train.cars, landed=record.landed, lost=record.lost, worktree=worktree
        )
        _start(state, target, replace(stack, settings=worktrees.settings(state, train.plan)))
    else:
        _make_move(state, target, train)
    return record.train is not None


def on_result(state: State, pending: fx.Pending, result: fx.Result) -> None:
    target, id = pending.name, pending.id
    record = state.queues.edit(target)
    record.effect, train = None, record.train
    state.agenda.queues.add(target)
    record.tainted = record.tainted or worktrees.is_tainted_by(result)
    worktrees.warn_of_teardown(state, record.worktree, result)
    match result:
        case fx.Stacked():
            arrivals.on_tip_seen(state, target, result.base)
            if result.rewound:  # The train is stacked again after the search.
                rewinds.suspect(state, target)
                return
        case fx.WorkFound():
            rewinds.on_work_found(state, target, result)
            return
        case _:
            pass
    if train is None or (train.dropped and not train.landing):
        return
    match result:
        case fx.Stacked():
            _on_stacked(state, target, train, result)
        case fx.TestsRestored() if isinstance(asked := pending.effect, fx.RestoreTests):
            train.restored[old_tests.key_of(asked)] = result
        case fx.Prepared():
            _on_prepared(state, target, train, id)
        case fx.SetupFailed():
            failed = Checked(verdict=Verdict.FAILED, ending="could not be set up", output=result.output)
            _on_run(state, target, train, id, failed, setup_failed=True)
        case Checked():
            _on_run(state, target, train, id, result)
        case fx.Landed():
            arrivals.on_landed(state, target, train)
            if not train.cars:
                _end(state, target)
        case fx.TargetMoved():
            state.log(journal.BaseMoved(target, train.tasks))
            _end(state, target)
        case fx.TargetDirty():
            _block(state, target, train, Refusal(Reason.TARGET_DIRTY, result.why))
        case fx.Broke():
            _block(state, target, train, result.refusal)
        case _:
            raise TypeError(f"a merge queue has no use for {type(result).__name__}")


def _is_held(record: MergeQueue) -> bool:
    """Whether a tested train waits for a temporary blocker to go."""
    waits = record.blocker is not None and record.blocker.reason in queue.TEMPORARY and not record.trying
    return waits and record.train is not None and bool(record.train.cars)


def _form(state: State, target: str) -> Train | None:
    record, taken = state.queues[target], list[Task]()
    is_blocked = record.blocker and not record.untried and not record.trying
    is_blocked = is_blocked or _has_unrecorded_revert(state, target)
    head = None if is_blocked else next(_free_to_land(state, target, taken), None)
    if head is None:
        return None
    gate = gates.gate_of(state, head.plan)
    if batch := state.batches.get(head.batch):
        return Train(plan=head.plan, gate=gate, cars=batch_train.cars_to_land(state, batch), batch=batch.name)

    def can_share(task: Task) -> bool:
        # A revert goes alone, so that no dependent of the reverted task lands right behind it.
        # So does a change with a reason for altering old tests, which must not cover for the others.
        change = state.changes[task.key]
        is_plain = not (task.batch or task.operation or change.follows or change.accepted)
        is_plain = is_plain and not (gate.runs_old_tests and (change.test_reason or change.approved_tests))
        return is_plain and not targets.is_remote(target) and gates.gate_of(state, task.plan) == gate

    sharing = filter(can_share, _free_to_land(state, target, taken)) if can_share(head) else iter([head])
    for task in islice(sharing, state.config.land.train):
        taken.append(task)
    cars = tuple(unlanded.car_of(state, task, state.changes[task.key].layers) for task in taken)
    return Train(plan=head.plan, gate=gate, cars=cars)


def _has_unrecorded_revert(state: State, target: str) -> bool:
    """Whether a revert has landed here and a bug has put off cancelling its task."""
    plans = (state.plans.get(name) for _, name in state.timers.put_off)
    return any(plan and plan.kind == OperationKind.REVERT and plan.target == target for plan in plans)


def _free_to_land(state: State, target: str, ahead: list[Task]) -> Iterator[Task]:
    """Yield the queued changes that need nothing unlanded but those `ahead`, and that would overtake no fix."""
    for task in islice(queue.in_order(state, target), state.config.land.train + _MOST_PASSED_OVER):
        needed = (other for other in unlanded.under(state, task) if state.changes[other.key].layers)
        if (
            task.batch
            or task.pull
            or (all(o in ahead for o in needed) and not unlanded.fix_ahead(state, task))
        ):
            yield task


def _on_stacked(state: State, target: str, train: Train, stacked: fx.Stacked) -> None:
    """Keep the cars that fit. One that conflicts only with another car waits for the next train."""
    for warning in stacked.warnings:
        state.log(journal.Warned(warning, target, tasks=train.tasks))
    for key, layers in stacked.branches.items():  # A fix must start from what was tested.
        change = state.changes.edit(key)
        change.accepted = layers if change.accepted == change.layers else change.accepted
        change.under, change.layer = layers[:-1], layers[-1]
    outcomes = list(zip(train.cars, stacked.commits, strict=True))
    conflicts = [(car, conflict) for car, conflict in outcomes if isinstance(conflict, fx.Conflict)]
    if conflicts and train.batch:
        _end(state, target)
        batch_train.on_conflict(
            state, state.batches[train.batch], train, conflicts[0][0], conflicts[0][1].paths
        )
        return
    misfits = {car.task for car, _ in conflicts}
    lacking = {key for key in train.tasks if misfits and _stands_on(state, key, misfits)}
    train.cars = tuple(car for car in train.cars if car.task not in misfits | lacking)
    if lacking <= misfits:  # Otherwise the rest is stacked again.
        train.commits = (stacked.base, *(commit for commit in stacked.commits if isinstance(commit, str)))
        known = _known_runs(state, target, train)
        train.runs = tuple(run for run in known if run.green or (run.commit == stacked.base and outcomes))
    for car, conflict in conflicts:
        if conflict.with_base and car.task not in lacking:
            failures.conflict(state, state.tasks[car.task], conflict.paths)
    if conflicts and not train.cars:
        _end(state, target)


def _stands_on(state: State, key: str, others: set[str]) -> bool:
    return any(other.key in others for other in unlanded.under(state, state.tasks[key]))


def _known_runs(state: State, target: str, train: Train) -> Iterator[SuiteRun]:
    """Yield the results that the train's commits already have. A merge may just be the tip of its plan's branch."""
    tasks = (state.tasks[key] for key in train.tasks)
    branches = (target, *(state.plans[task.users_plan].target for task in tasks if task.is_merge))
    runs = {(run.commit, run.command): run for branch in branches for run in state.queues[branch].known}
    for run in runs.values():
        if run.commit in train.commits and (run.command, run.worktree) == (
            train.gate.suite,
            train.gate.worktree,
        ):
            yield run


def _make_move(state: State, target: str, train: Train) -> None:
    lenient = train.gate.allow_red_base and train.gate.suite not in state.queues[target].proven
    move, batch = blame.next_move(state, train, lenient=lenient), state.batches.get(train.batch)
    if isinstance(move, Passes) and move.cars and not _passes_old_tests(state, target, train, move):
        return
    if batch and not train.doubted and batch_train.intervene(state, batch, train, move):
        _end(state, target)
        return
    match move:
        case TestAt():
            _prepare_test(state, target, train, move)
        case Passes(cars=0):
            preflight.finish(state, target, train.gate, None)
            _end(state, target)
        case Passes():
            _on_passed(state, target, train, move)
        case BaseFails():
            _block(state, target, train, _base_failure(target, move.run))
        case Culprit():
            _end(state, target)
            queue.set_blocker(state, target, None)
            arrivals.on_culprit(state, train, move)


def _passes_old_tests(state: State, target: str, train: Train, passes: Passes) -> bool:
    """Return whether the old tests let these cars land. If that is not yet known, start what will tell."""
    match move := old_tests.next_move(state, train, passes):
        case TestAt():
            _prepare_test(state, target, train, move)
        case fx.RestoreTests():
            _start(state, target, move)
        case old_tests.Shorten(cars):
            train.cars, train.commits = train.cars[:cars], train.commits[: cars + 1]
            state.agenda.queues.add(target)
        case list():
            tasks = (state.tasks[key] for key in dict.fromkeys(train.tasks[: passes.cars]))
            if changed_tests.settle(state, tasks, move):
                return True
            _end(state, target)
    return False


def _on_passed(state: State, target: str, train: Train, passes: Passes) -> None:
    if protection.is_unread_fix(state, head := state.tasks[train.tasks[0]]):  # A merge travels alone.
        _end(state, target)
        detail = f"an agent has written a fix for it, which `towpath diff {head.key}` shows"
        failures.block(state, head, Reason.APPROVAL, detail)
    elif targets.is_remote(target):
        _end(state, target)
        queue.set_blocker(state, target, None)
        handover.to_pull(state, target, train, Evidence.SUITE if passes.run and passes.run.green else None)
    else:
        train.landing = passes.cars
        _land(state, target, train)


def _land(state: State, target: str, train: Train) -> None:
    _start(state, target, fx.Land(target=target, base=train.commits[0], commit=train.commits[train.landing]))


def _prepare_test(state: State, target: str, train: Train, test: TestAt) -> None:
    record = state.queues[target]
    proof.stop(state)
    if record.tainted:
        _give_back_worktree(state, record)
    train.testing = test = replace(test, without_caches=blame.forbids_caches(state, record, train, test))
    plans = dict.fromkeys((train.plan, *(state.tasks[key].plan for key in train.tasks)))
    effect = fx.Prepare(
        worktree=_worktree(state, record),
        target=target,
        onto=test.instead or train.commits[test.index],
        saved_files=tuple(files for plan in plans if (files := state.plans[plan].source.files)),
        only_saved=named_paths(filter(None, (train.gate.suite, test.focused))),
        bare=not hosts.verifies_here(state),
        settings=worktrees.settings(state, train.plan, without_caches=test.without_caches),
        clean=True,
    )
    _start(state, target, effect)


def _on_prepared(state: State, target: str, train: Train, id: str) -> None:
    command = (train.testing and train.testing.focused) or train.gate.suite
    if command is None:
        _on_run(state, target, train, id, Checked(verdict=Verdict.PASSED, ending="was set up"))
    elif state.control.mode.goes_on:
        worktree = _worktree(state, state.queues[target])
        check = fx.RunCheck(worktree=worktree, command=command, plan=train.plan)
        _start(state, target, hosts.with_runner(state, check))


def _on_run(
    state: State, target: str, train: Train, job: str, result: Checked, setup_failed: bool = False
) -> None:
    test = train.testing or TestAt(0)
    if result.verdict is Verdict.LOST:
        train.losses += 1
        if train.losses <= _MOST_LOSSES:
            return
        if test.instead:
            _block(
                state,
                target,
                train,
                Refusal(Reason.GATE_INCONCLUSIVE, f"the run of the old tests {result.ending}"),
            )
            return
        result = Checked(verdict=Verdict.NONE, ending=result.ending, output=result.output)
    commit, tasks = test.instead or train.commits[test.index], train.tasks[: test.index]
    run = SuiteRun(commit, test.focused or train.gate.suite, job, result, setup_failed, train.gate.worktree)
    if test.focused:
        state.log(reports.entry(journal.FocusedEnded, target, run, tasks))
        train.focused_runs += (run,)
    elif test.instead:
        state.log(reports.entry(journal.OldTestsEnded, target, run, tasks))
        train.old_runs += (run,)
    elif test.index and reports.is_doubtful(run):
        train.doubted = run
    else:
        _record(state, target, train, run, test)
    if train.doubted and (bases := train.runs_at(0)):
        run, train.doubted = reports.believe(train.doubted, bases[-1]), None
        _record(state, target, train, run, TestAt(train.commits.index(run.commit)))


def _record(state: State, target: str, train: Train, run: SuiteRun, test: TestAt) -> None:
    record, tasks, earlier = state.queues[target], train.tasks[: test.index], train.runs_at(test.index)
    state.log(reports.entry(journal.SuiteEnded if run.command else journal.SetupEnded, target, run, tasks))
    if run.green and earlier and not earlier[-1].green:
        names = tuple(failed.name for failed in earlier[-1].failed[:20])
        state.log(journal.Flaky(target, run.commit, names, task=tasks[-1] if tasks else None))
    train.runs += (run,)
    train.confirmed = test.confirms or train.confirmed
    if not run.green:
        record.failed = (*(old for old in record.failed[-_RUNS_REMEMBERED:] if old != run.commit), run.commit)
    if run.command and (run.green or (train.gate.allow_red_base if test.index else test.without_caches)):
        others = [old for old in record.known if (old.commit, old.command) != (run.commit, run.command)]
        record.known = (*others[-_RUNS_REMEMBERED:], run)


def _base_failure(target: str, run: SuiteRun) -> Refusal:
    where, last = f"{target} at {run.commit[:10]}", wording.last_line(run.result.output)
    if run.setup_failed:
        return Refusal(Reason.SETUP_FAILED, f"set-up fails on {where}: {last}")
    if run.result.verdict is Verdict.NONE:
        detail = f"the suite `{run.command}` {run.result.ending} on {where}: {last}"
        return Refusal(Reason.GATE_INCONCLUSIVE, detail)
    gist = wording.some([test.name for test in run.failed]) or last
    gist = "; ".join(filter(None, (gist, run.result.denied)))
    return Refusal(Reason.BASE_RED, f"the suite already fails on {where}" + (f": {gist}" if gist else ""))


def _block(state: State, target: str, train: Train, blocker: Refusal) -> None:
    """Stop the queue for a reason that is no change's fault."""
    record = state.queues[target]
    if train.cars:
        # A change that joined the queue while this train was tested may fix the base, like any that comes later.
        fresh, tried = record.untried if record.blocker else state.queued.get(target, ()), set(train.tasks)
        record.untried = tuple(key for key in fresh if key not in tried)
        queue.set_blocker(state, target, blocker)
    else:
        preflight.finish(state, target, train.gate, blocker)
    # A tested train is kept, so that the suite need not run again. After an error the target may even have it
    # already, and only landing the same commit again can tell.
    if not train.landing:
        _end(state, target)
    elif blocker.reason is Reason.TARGET_DIRTY:
        train.landing = 0
        _reconsider(state, train)


def _end(state: State, target: str) -> None:
    record = state.queues.edit(target)
    if record.train:
        _reconsider(state, record.train)
    record.train = None
    turns.give_up(state, target)
    _give_back_worktree(state, record)
    state.agenda.queues.add(target)


def _reconsider(state: State, train: Train) -> None:
    """Catch up on the train's tasks and batch, which are left alone while it is being landed."""
    state.agenda.tasks.add_all(train.tasks)
    state.agenda.batches.add(train.batch)


def _start(state: State, target: str, effect: fx.Effect) -> None:
    state.queues.edit(target).effect = state.start(fx.Owner.QUEUE, target, effect)


def _worktree(state: State, record: MergeQueue) -> str:
    record.worktree = record.worktree or worktrees.take(state, Use.CHECK)
    return record.worktree


def _give_back_worktree(state: State, record: MergeQueue) -> None:
    if record.worktree:
        worktrees.give_back(state, record.worktree, reusable=not record.tainted)
    record.worktree, record.tainted = None, False
