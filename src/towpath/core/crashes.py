"""Containing a bug: what it concerns is blocked with its work kept, so that it cannot strike again and again."""

from __future__ import annotations

from typing import TYPE_CHECKING

from towpath.core import (
    attempts,
    comments,
    failure,
    gathering,
    outcomes,
    polling,
    proposing,
    slots,
    train,
    worktrees,
)
from towpath.core.effects import Broke, Comment, Owner, Pending, RunAttempt, Save, Stack
from towpath.core.events import Crashed
from towpath.core.failure import Step
from towpath.core.slots import Slot
from towpath.core.status import Reason

if TYPE_CHECKING:
    from towpath.core.state import State


def contain(state: State, crash: Crashed) -> None:
    detail = f"a bug in towpath: {crash.error}"
    state.journal("internal-error", crash.task, detail=crash.error)
    concerned = state.tasks.get(crash.task)
    if concerned and not concerned.status.ended:
        failure.block(state, concerned, Reason.INTERNAL_ERROR, detail)
    pending = state.pending.get(crash.effect)
    if pending is None:
        return
    # It may have been news of progress that raised, and then its job still runs.
    state.output.stops.append(pending.id)
    state.pending.drop(pending.id)
    match pending.owner, pending.effect:
        case Owner.SLOT, _ if slot := state.slots.get(pending.name):
            _on_slot(state, slot, pending, detail)
        case Owner.LANE, _:
            train.on_result(state, pending.name, pending.id, Broke(error=detail))
        case Owner.BATCH, Stack() as effect:
            gathering.on_result(state, pending, effect, Broke(error=detail))
        case Owner.PULL, _:
            proposing.on_result(state, pending.name, pending.id, pending.effect, Broke(error=detail))
        case Owner.FORGE, Comment() as comment:
            comments.on_result(state, comment, Broke(error=detail))
        case Owner.FORGE, _:
            polling.on_result(state, Broke(error=detail))
        case Owner.POOL, _:
            worktrees.on_result(state, pending.name, Broke(error=detail))
        case _:
            pass


def _on_slot(state: State, slot: Slot, pending: Pending, detail: str) -> None:
    for task in slots.tasks_of(state, slot):
        if not task.status.ended:
            failure.block(state, task, Reason.INTERNAL_ERROR, detail)
    if slot.effect != pending.id:
        # It was a look. With nobody watching it, the attempt could hang for ever.
        slots.interrupt(state, slot, Reason.INTERNAL_ERROR.value)
        return
    state.slots.edit(slot.id)
    slot.effect, slot.tainted = None, True
    if (attempt := attempts.close(state, slot)) and attempt.watch:
        attempts.refund(state, slot)
    if isinstance(pending.effect, RunAttempt | Save) and slot.step not in (Step.REVIEW, Step.REPORT):
        outcomes.keep_worktree(state, slot)
    slots.release(state, slot, Reason.INTERNAL_ERROR.value)
