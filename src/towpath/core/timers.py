"""Time as the core sees it: handed in with each event, and asked for again through timers."""

import heapq
from collections.abc import Iterator
from enum import StrEnum

from msgspec import Struct


class Moment(Struct, frozen=True):
    wall: float
    """Seconds since the epoch, for the journal and for times that others name."""
    awake: float
    """A clock that stands still while the machine is suspended, for every timeout."""


class Alarm(StrEnum):
    BACKOFF = "backoff"
    """A task's backoff is over."""
    LOOK = "look"
    """An attempt is due a look at its progress."""
    TARGET = "target"
    """A target that cannot be landed on is due another try."""
    FORGE = "forge"
    """The forge is due a poll."""
    ADMISSION = "admission"
    """Something that admission asks has changed with the time: a hold, the day, `--until`."""


class Timers:
    """At most one timer for each alarm and name."""

    def __init__(self) -> None:
        self._due: dict[tuple[Alarm, str], float] = {}
        self._heap: list[tuple[float, Alarm, str]] = []

    def set(self, alarm: Alarm, name: str, at: float) -> None:
        if self._due.get((alarm, name)) != at:
            self._due[alarm, name] = at
            heapq.heappush(self._heap, (at, alarm, name))

    def advance(self, alarm: Alarm, name: str, at: float) -> None:
        """Set a timer, unless it is already due sooner."""
        self.set(alarm, name, min(at, self._due.get((alarm, name), at)))

    def cancel(self, alarm: Alarm, name: str) -> None:
        self._due.pop((alarm, name), None)

    def next(self) -> float | None:
        while self._heap:
            at, alarm, name = self._heap[0]
            if self._due.get((alarm, name)) == at:
                return at
            heapq.heappop(self._heap)
        return None

    def take_due(self, now: float) -> Iterator[tuple[Alarm, str]]:
        while (at := self.next()) is not None and at <= now:
            _, alarm, name = heapq.heappop(self._heap)
            del self._due[alarm, name]
            yield alarm, name
