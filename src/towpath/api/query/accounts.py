"""Who wrote each change and what they said of it, read from the journal."""

from collections.abc import Callable

from msgspec import Struct

from towpath.api.access import Access
from towpath.core.model import journal
from towpath.core.model.journal import AttemptEnded
from towpath.core.model.status import Status
from towpath.core.model.transcript import Role
from towpath.core.state.tasks import split_plan

_KINDS = (
    AttemptEnded,
    journal.WorkSaved,
    journal.FinishedByHand,
    journal.Verified,
    journal.OnlyTestsFixed,
    journal.TaskLanded,
    journal.TaskReverted,
    journal.Retried,
    journal.Dropped,
    journal.StatusChanged,
)


class Message(Struct, frozen=True, kw_only=True):
    """What an agent said at the end of an attempt."""

    role: Role
    agent: str
    text: str


class History(Struct, kw_only=True):
    """How one change came about. A revert or `retry --fresh` throws the change away, and begins another history."""

    task: str
    since: int = 0
    """The journal entries up to this one are about earlier changes."""
    attempts: list[AttemptEnded] = []
    """Those that were to implement or fix."""
    saved: dict[str, int] = {}
    """The attempts that changed something, each with the entry that says so."""
    finished_at: int = 0
    """The entry of the last `towpath finish`, if there was one."""
    verified_at: int = 0
    no_change: str | None = None
    tests_fixed: list[str] = []
    landings: list[journal.TaskLanded] = []

    @property
    def by_hand(self) -> bool:
        return bool(self.finished_at)

    @property
    def authors(self) -> list[str]:
        return list(dict.fromkeys(ended.agent for ended in self.attempts if ended.attempt in self.saved))

    def messages(self, closing: str | None) -> tuple[Message | None, list[Message]]:
        """Return the implementer's account, and the messages of the attempts after it.

        `closing` is the account's end, as the task's record has it. A store from version 0.1 has none.
        """
        attempts = [one for one in self.attempts if one.attempt in self.saved or not self.by_hand]
        whole = [one for one in attempts if not (one.failure or one.stopped)]
        end = (closing or "").removeprefix("…")
        candidates = (
            *(one for one in attempts if end and (one.last_message or "").endswith(end)),
            *(one for one in whole if one.attempt in self.saved),
            *reversed(attempts),
        )
        if not candidates:
            return None, []
        first = candidates[0]
        said = [
            Message(role=one.role, agent=one.agent, text=one.last_message)
            for one in attempts
            if one.last_message and one.seq >= first.seq
            if one is first or one.attempt in self.saved or not (one.failure or one.stopped)
        ]
        return (said[0], said[1:]) if first.last_message and first.role is Role.IMPLEMENT else (None, said)


def read(access: Access, is_wanted: Callable[[str], bool]) -> tuple[dict[str, History], list[History]]:
    """Return the history of each task's present change, and those of the merges and reverts that have landed."""
    current: dict[str, History] = {}
    operations: list[History] = []
    for entry in access.entries(*_KINDS):
        keys = entry.tasks if isinstance(entry, AttemptEnded) else (str(entry.task),)
        for key in filter(is_wanted, keys):
            history = current.get(key) or current.setdefault(key, History(task=key))
            _apply(history, entry)
            if isinstance(entry, journal.TaskLanded) and split_plan(key)[1]:
                operations.append(history)
            if _ends_the_change(key, entry):
                current[key] = History(task=key, since=entry.seq)
    return current, operations


def _apply(history: History, entry: journal.Entry) -> None:
    match entry:
        case AttemptEnded(role=Role.IMPLEMENT | Role.FIX):
            if entry.role is Role.IMPLEMENT:  # So a fan-out before it has not done this task.
                history.attempts = [one for one in history.attempts if len(one.tasks) == 1]
            history.attempts.append(entry)
        case journal.WorkSaved() if history.attempts and history.attempts[-1].seq > history.finished_at:
            history.saved.setdefault(history.attempts[-1].attempt, entry.seq)
        case journal.FinishedByHand():
            # The entry before this one saved the person's work.
            history.saved = {attempt: seq for attempt, seq in history.saved.items() if seq != entry.seq - 1}
            history.finished_at = entry.seq
        case journal.OnlyTestsFixed():
            history.tests_fixed += [path for path in entry.paths if path not in history.tests_fixed]
        case journal.Verified():
            history.verified_at, history.no_change = entry.seq, entry.no_change
        case journal.TaskLanded():
            history.landings.append(entry)
        case _:
            pass


def _ends_the_change(key: str, entry: journal.Entry) -> bool:
    match entry:
        case journal.TaskReverted() | journal.Dropped() | journal.Retried(fresh=True):
            return True
        case journal.TaskLanded() | journal.StatusChanged(status=Status.CANCELLED | Status.SKIPPED):
            return split_plan(key)[1] is not None  # The next merge has the same key.
        case _:
            return False
