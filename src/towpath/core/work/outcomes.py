"""What each result on a slot means.

A step on a slot is a chain of effects: stack what it builds on, prepare the worktree, run the attempt, save a
snapshot, run the formatter and the hooks, prepare a clean worktree, run the checks.
Each handler here starts the next effect. When one starts none, the step is over, and
`scheduling.dispatch.continue_slot` starts the task's next step or releases the slot.
"""

import re

from towpath.core.forge import polling
from towpath.core.landing import changed_tests
from towpath.core.model import effects as fx
from towpath.core.model import journal, messages, wording
from towpath.core.model.changes import Layer
from towpath.core.model.plan import TaskSpec
from towpath.core.model.status import Reason, Refusal, Status
from towpath.core.model.transcript import Failure, FailureKind, Role, Transcript, Usage
from towpath.core.rules import (
    failures,
    holds,
    memory,
    readiness,
    slots,
    steps,
    transitions,
    unlanded,
    worktrees,
)
from towpath.core.rules.steps import Outcome
from towpath.core.state import State
from towpath.core.state.tasks import KeptWorktree, Step, Task
from towpath.core.state.work import Attempt, Slot
from towpath.core.work import (
    accept,
    attempts,
    base,
    conflicts,
    draft,
    exits,
    hooks,
    review,
    stalls,
    summary,
    verify,
)

_HIDDEN_FILE = re.compile(r"(?<![\w/.])\.[\w-]+/[\w./-]*[\w-]\.\w+")

_MOST_IGNORED = 50


def on_result(state: State, slot: Slot, id: str, effect: fx.Effect, result: fx.Result) -> None:
    state.slots.edit(slot.id).effect = None
    worktrees.warn_of_teardown(state, slot.check_worktree, result)
    if worktrees.is_tainted_by(result) and slot.check_worktree:
        slots.give_back_check_worktree(state, slot, reusable=False)
    elif worktrees.is_tainted_by(result) and not isinstance(result, fx.Broke):
        slot.tainted = True
    match effect, result:
        case fx.Poll(), _:
            polling.on_read(state, slot, result)
        case fx.Prepare(), fx.Prepared():
            if result.setup_failure:
                output = wording.tail(result.setup_failure, 2000)
                state.log(journal.WorktreeSetupFailed(id, output, task=slot.tasks[0]))
            _on_prepared(state, slot, effect, result)
        case fx.Stack(), fx.Stacked():
            slots.give_back_check_worktree(state, slot, reusable=not slot.interrupted)
            base.on_stacked(state, slot, effect, result)
        case _, fx.TargetDirty():
            for task in slots.wanted_tasks(state, slot):
                failures.block(state, task, Reason.TARGET_DIRTY, result.why)
        case _, fx.SetupFailed():
            _on_setup_failed(state, slot, id, effect, result)
        case fx.Save() | fx.SaveDraft(), fx.Broke() if not slot.hooks:
            _on_snapshot_failed(state, slot, result)
        case _, fx.Broke(no_sandbox=True) | fx.Broke(git_unusable=True):
            _on_machine_fault(state, slot, effect, result.refusal)
        case fx.RunAttempt(), fx.Exited():
            _on_exited(state, slot, result)
        case fx.RunAttempt(), fx.Broke():
            lost, usage = (
                Transcript(failure=Failure(FailureKind.TRANSIENT, result.error)),
                Usage(missing=result.error),
            )
            _on_exited(state, slot, fx.Exited(code=None, transcript=lost, usage=usage, seconds=0))
        case fx.RunCheck(), fx.Checked() if slot.hooks:
            hooks.on_checked(state, slot, slot.hooks, id, effect, result)
        case fx.Save(), fx.Saved() if slot.hooks:
            hooks.on_saved(state, slot, slot.hooks, result)
        case fx.Save(), fx.Saved():
            _on_saved(state, slot, result)
        case _, fx.DraftSaved():
            draft.on_saved(state, slot, result)
        case _, fx.DraftWritten():
            draft.on_written(state, slot, result)
        case _, fx.Checked() if slots.lead(state, slot).own_role:
            draft.on_checked(state, slot, id, result)
        case fx.RunCheck(), fx.Checked() if not slot.checks:
            verify.on_setup_tried(state, slot, result)
        case _, fx.Checked():
            verify.on_checked(state, slot, id, result)
        case _, fx.Broke() | fx.WorktreeLost():
            _on_lost(state, slot, result)
        case _:
            raise TypeError(f"{type(result).__name__} does not answer {type(effect).__name__}")
    if slot.effect is None:
        slots.give_back_check_worktree(state, slot, reusable=True)
        attempts.close(state, slot)
        state.agenda.slots.add(slot.id)


def _on_prepared(state: State, slot: Slot, effect: fx.Prepare, prepared: fx.Prepared) -> None:
    if slot.interrupted:
        return
    lead = slots.lead(state, slot)
    if effect.clean:
        if lead.own_role:
            draft.run_next_check(state, slot)
        elif slot.hooks:
            hooks.on_prepared(state, slot, slot.hooks)
        else:
            verify.on_prepared(state, slot, effect)
        return
    slot.base, slot.start = prepared.base, prepared.start
    if batch := state.batches.get(lead.batch) if slot.step is Step.REVIEW else None:
        slot.base = batch.base or prepared.base
    elif prepared.conflicts and slot.step in (Step.VERIFY, Step.REVIEW):
        failures.conflict(state, lead, prepared.conflicts)
        return
    else:
        _take_new_base(state, slot)
        _take_rebased_work(state, lead, effect, prepared)

    # Inputs are required only at first, since the task's own work may change or remove them.
    if prepared.missing_inputs and slot.step is Step.IMPLEMENT and not effect.layers:
        for task in state.tasks_in(slot):
            if missing := [one.path for one in task.spec.inputs if one.path in prepared.missing_inputs]:
                detail = f"its worktree lacks the input {wording.some(missing)}, or has another version"
                failures.block(state, task, Reason.MISSING_INPUT, detail)
    elif slot.step is Step.VERIFY:
        save(state, slot)
    elif _may_still_launch(state, slot) and _have_attempts_left(state, slot):
        attempts.launch(state, slot)
        stalls.set_timer(state, slot.id)


def _take_new_base(state: State, slot: Slot) -> None:
    built_on, slot.built_on = slot.built_on, None
    for task in state.tasks_in(slot):
        if built_on is not None and built_on != state.changes[task.key].built_on:
            unlanded.record(state, task, dict(built_on))
            if changes := unlanded.built_on(state, task):
                state.log(journal.BuiltOn(tuple(changes), task=task.key))
            state.agenda.queues.add(state.target_of(task))


def _take_rebased_work(state: State, task: Task, effect: fx.Prepare, prepared: fx.Prepared) -> None:
    change, work = state.changes.edit(task.key), Layer(prepared.base, prepared.start)
    change.rebase = False
    if effect.layers and effect.layers != (work,):
        change.under = tuple(layer for layer in change.under if layer not in effect.layers)
        change.layer = work
        conflicts.on_rebased(change, prepared)


def _may_still_launch(state: State, slot: Slot) -> bool:
    """Whether no pause, hold, withdrawn approval or unmet dependency has come while the worktree was prepared."""
    attempt, control = state.attempts[slot.id], state.control
    hold = state.health[attempt.agent].hold
    is_halted = not control.mode.goes_on or control.paused or state.is_past_until
    is_halted = is_halted or state.plans[slots.lead(state, slot).plan].held
    is_halted = is_halted or any(task.spec.approval and not task.approved for task in state.tasks_in(slot))
    if slot.step in (Step.IMPLEMENT, Step.FIX):
        is_halted = is_halted or not all(readiness.is_ready(state, task) for task in state.tasks_in(slot))
    return not is_halted and (hold is None or hold.probe == attempt.id)


def _have_attempts_left(state: State, slot: Slot) -> bool:
    """Enforce `limits.attempts`, however a task came back for another. A review counts only once it fails."""
    tasks = [] if slot.step in (Step.REVIEW, Step.REPORT) else state.tasks_in(slot)
    return all(failures.check_attempts_left(state, task, "its work is unfinished") for task in tasks)


def _on_setup_failed(state: State, slot: Slot, job: str, effect: fx.Effect, result: fx.SetupFailed) -> None:
    if isinstance(effect, fx.RunAttempt):
        attempts.refund(state, slot)
    is_for_checks = isinstance(effect, fx.RunCheck) or (isinstance(effect, fx.Prepare) and effect.clean)
    if is_for_checks and not slots.lead(state, slot).own_role:
        verify.on_setup_failed(state, slot, job, result)
        return
    for task in [] if slot.interrupted else state.tasks_in(slot):
        state.log(journal.WorktreeSetupFailed(job, wording.tail(result.output, 2000), task=task.key))
        if not unlanded.wait_for_landing(state, task):
            failures.block(
                state, task, Reason.SETUP_FAILED, f"set-up failed: {wording.last_line(result.output)}"
            )


def _on_machine_fault(state: State, slot: Slot, effect: fx.Effect, why: Refusal) -> None:
    if isinstance(effect, fx.RunAttempt):
        attempts.refund(state, slot)
    for task in slots.wanted_tasks(state, slot):
        failures.block(state, task, why.reason, why.detail)


def _on_exited(state: State, slot: Slot, exited: fx.Exited) -> None:
    attempts.on_exited(state, slot, exited)
    attempt, lead = state.attempts[slot.id], slots.lead(state, slot)
    if attempt.role is Role.REPORT:
        summary.on_exited(state, slot, exited)
    elif attempt.role not in (Role.REVIEW, Role.ACCEPT):
        for key in slot.tasks:
            change = state.changes.edit(key)
            change.claim = exited.transcript.no_change if len(slot.tasks) == 1 else None
            change.ignored = tuple(dict.fromkeys((*exited.ignored, *change.ignored)))[:_MOST_IGNORED]
        save(state, slot)
    elif not exits.handle_early_end(state, slot, attempt, exited):
        (accept if attempt.role is Role.ACCEPT else review).on_exited(state, lead, attempt, exited)


def save(state: State, slot: Slot) -> None:
    lead, is_alone = slots.lead(state, slot), len(slot.tasks) == 1
    if lead.own_role:
        draft.save(state, slot)
        return
    effect = fx.Save(
        worktree=slots.worktree_of(state, slot),
        base=slot.base,
        start=slot.start,
        outputs=(*lead.spec.outputs, *state.changes[lead.key].must_keep) if is_alone else (),
        split=() if is_alone else slot.tasks,
        target=state.target_of(lead),
        named=tuple(path for task in state.tasks_in(slot) for path in _named_paths(task.spec)),
        conflicts=state.changes[lead.key].conflicts,
        unmarked=state.changes[lead.key].unmarked,
        ignored=tuple(path for key in slot.tasks for path in state.changes[key].ignored),
    )
    slots.start(state, slot, effect)


def _named_paths(spec: TaskSpec) -> tuple[str, ...]:
    """List the paths that a task declares, and the hidden files that its text names."""
    hidden = _HIDDEN_FILE.findall(f"{spec.title} {spec.body}")
    return (*spec.outputs, *spec.accept_files, *spec.touches, *dict.fromkeys(hidden))


def _on_saved(state: State, slot: Slot, saved: fx.Saved) -> None:
    tasks, attempt = state.tasks_in(slot), state.attempts.get(slot.id)
    slot.base = saved.base or slot.base
    for ref, kind in saved.left_out.items():
        state.log(journal.WorkLeftOut(ref, kind, task=slot.tasks[0]))
    for task in tasks:
        if saved.touched:
            state.log(journal.WorkSaved(saved.ref, slot.base, saved.snapshot, task=task.key))
        _take_snapshot(state, slot, task, saved)
    if attempt is None or attempt.exit is None:
        if slot.step is Step.VERIFY and steps.is_wanted(state, tasks[0]):
            hooks.begin(state, slot, saved)
        return

    if saved.checkout_changed:
        state.log(journal.Warned(f"it changed nothing, {exits.hint_at_checkout(saved)}", task=tasks[0].key))
    if saved.touched or not exits.failure_of(attempt, attempt.exit):
        attempts.record_author(state, slot)
    ended_early = (
        attempt.exit.stopped or attempt.exit.code != 0 or bool(exits.failure_of(attempt, attempt.exit))
    )
    for task in tasks:
        memory.on_saved(state, slot, task, saved)
        changed_tests.on_attempt(state, task, attempt.exit.transcript.changed_tests, saved.touched)
        conflicts.on_saved(state.changes.edit(task.key), saved, ended_early=ended_early)
    if exits.handle_early_end(state, slot, attempt, attempt.exit):
        return
    if len(tasks) > 1:
        _split_fan_out(state, slot, attempt, saved)
    else:
        _judge(state, slot, attempt, attempt.exit, saved)


def _take_snapshot(state: State, slot: Slot, task: Task, saved: fx.Saved) -> None:
    change = state.changes.edit(task.key)
    change.kept, change.unmarked = None, saved.unmarked
    is_work = saved.paths or verify.may_equal_its_base(state, task)
    snapshot, written = saved.snapshot if is_work else None, saved.messages
    if len(slot.tasks) > 1 and saved.paths:
        part = saved.parts.get(task.key)
        snapshot, written = (part.snapshot, part.messages) if part else (saved.unclaimed, ())
        state.progress.edit(task.key).alone = True
    change.take(Layer(slot.base, snapshot) if snapshot else None, saved.paths, saved.added)
    change.allowed = tuple(path for path in change.allowed if path not in saved.touched)
    change.ignored = tuple(path for path in change.ignored if path not in saved.paths)
    change.saved_at = state.now.wall
    if written:
        earlier = "" if change.is_message_refused else change.message or ""
        change.message, change.is_message_refused = messages.combine((earlier, *written)), False
        change.commits += len(written)


def _judge(state: State, slot: Slot, attempt: Attempt, exited: fx.Exited, saved: fx.Saved) -> None:
    """Verify what an attempt has left. If it left nothing and gave no reason, escalate."""
    task = slots.lead(state, slot)
    gave_up = not saved.touched and exited.code != 0 and not exited.stopped
    is_empty = not saved.paths and not verify.may_add_nothing(state, task)
    is_unexplained = exited.transcript.no_change is None
    stashed = exits.only_stashed(saved) if is_unexplained else None
    if not saved.conflicts and not stashed and (gave_up or (is_empty and is_unexplained)):
        exits.on_no_work(state, task, attempt, exited, saved)
        return
    steps.advance(state, task, Outcome.WORKED)
    memory.on_worked(state, task, attempt.role, exited.transcript.last_message)
    state.progress.edit(task.key).takeover = False
    slot.author = attempt.agent
    attempts.close(state, slot)
    transitions.move(state, task, Status.VERIFYING, Reason.WORKING)
    if saved.conflicts:
        failures.conflict(state, task, saved.conflicts)
    elif stashed:
        failures.fix(state, task, stashed)
    elif not unlanded.is_stale(state, task):  # Otherwise it is moved first.
        hooks.begin(state, slot, saved)


def _split_fan_out(state: State, slot: Slot, attempt: Attempt, saved: fx.Saved) -> None:
    """Have each task's own commits verified alone. A task with none gets an attempt of its own."""
    for task in slots.wanted_tasks(state, slot):
        part = saved.parts.get(task.key)
        state.progress.edit(task.key).siblings = tuple(key for key in slot.tasks if key != task.key)
        if part and part.applies:
            steps.advance(state, task, Outcome.WORKED)
            memory.on_worked(state, task, attempt.role, attempt.transcript.last_message)
            rest = (Layer(slot.base, saved.unclaimed),) if saved.unclaimed else ()
            state.changes.edit(task.key).fallback = (*rest, Layer(slot.base, part.snapshot))
            holds.on_verified(state, attempt.agent)
        else:
            exits.retry_alone(state, task)


def _on_snapshot_failed(state: State, slot: Slot, broke: fx.Broke) -> None:
    attempt, lead = state.attempts.get(slot.id), slots.lead(state, slot)
    if attempt and attempt.exit and not exits.handle_early_end(state, slot, attempt, attempt.exit):
        for task in slots.wanted_tasks(state, slot):
            if len(slot.tasks) == 1:
                steps.advance(state, task, Outcome.WORKED)
            else:
                exits.retry_alone(state, task)
    attempts.record_author(state, slot)
    keep_worktree(state, slot)
    state.log(journal.SnapshotFailed(broke.error, task=lead.key))
    if not lead.status.ended:
        reason = Reason.GIT_UNUSABLE if broke.git_unusable else Reason.SNAPSHOT_FAILED
        failures.block(state, lead, reason, broke.error)


def keep_worktree(state: State, slot: Slot) -> None:
    """Take a worktree that may have unsaved work out of the pool, until its task is retried."""
    if slot.worktree:
        state.changes.edit(slot.tasks[0]).kept = KeptWorktree(slot.worktree, slot.base, slot.start)
        state.slots.edit(slot.id).worktree = None


def _on_lost(state: State, slot: Slot, result: fx.Broke | fx.WorktreeLost) -> None:
    slot.tainted = True
    if isinstance(result, fx.WorktreeLost) and state.changes[slot.tasks[0]].kept:
        state.changes.edit(slot.tasks[0]).kept = None
    if slot.interrupted is None:
        why = result.error if isinstance(result, fx.Broke) else "its worktree is gone"
        for task in slots.wanted_tasks(state, slot):
            failures.transient(state, task, why)
    elif (attempt := state.attempts.get(slot.id)) and attempt.exit:
        attempts.refund(state, slot)
