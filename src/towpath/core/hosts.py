"""Where jobs run, and what is said of a task while its job is out of reach. Nothing is decided meanwhile."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import structs

from towpath.core.config import RunnerKind
from towpath.core.effects import Contact, Owner, Pending, RunCheck
from towpath.core.status import Reason, Status

if TYPE_CHECKING:
    from towpath.core.attempts import Attempt
    from towpath.core.slots import Slot
    from towpath.core.state import State
    from towpath.core.tasks import Task


def verifies_here(state: State) -> bool:
    return state.config.verify.runner is RunnerKind.LOCAL


def placed(state: State, check: RunCheck) -> RunCheck:
    return structs.replace(check, runner=state.config.verify.runner, label=state.config.verify.label)


def is_bare(state: State, slot: Slot) -> bool:
    """Whether neither the attempt that a worktree is prepared for, nor a check after it, runs on this machine."""
    attempt = state.attempts.get(slot.id)
    if attempt is None:
        return not verifies_here(state)
    if attempt.settings.runs_on is RunnerKind.LOCAL:
        return False
    has_checks = state.config.verify.check or any(state.tasks[key].checks for key in slot.tasks)
    return not (has_checks and verifies_here(state))


def whereabouts(attempt: Attempt) -> str:
    if attempt.host:
        return f"is running on {attempt.host}"
    return "is running" if attempt.settings.runs_on is RunnerKind.LOCAL else "waits for a host"


def on_contact(state: State, pending: Pending, contact: Contact) -> None:
    task = state.slots[pending.name].tasks[0] if pending.owner is Owner.SLOT else None
    if contact.warning:
        state.journal("warning", task, detail=contact.warning)
    if contact.problem != pending.out_of_reach:
        state.pending.edit(pending.id).out_of_reach = contact.problem
        state.journal("out-of-reach" if contact.problem else "in-reach", task, detail=contact.problem)


def out_of_reach(state: State, task: Task) -> str | None:
    """Why the job that this task waits for cannot be heard, if it cannot."""
    if task.status in (Status.RUNNING, Status.VERIFYING) and (slot := state.slot_of.get(task.key)):
        return _problem(state, slot.effect)
    return lane_out_of_reach(state, task) if task.reason is Reason.IN_QUEUE else None


def lane_out_of_reach(state: State, task: Task) -> str | None:
    return _problem(state, state.lanes[state.target_of(task)].effect)


def _problem(state: State, effect: str | None) -> str | None:
    pending = state.pending.get(effect)
    return pending.out_of_reach if pending else None
