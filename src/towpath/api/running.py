"""`run`: supervise, or follow the supervisor that there is, until nothing more can happen without a person."""

import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime, timedelta

from msgspec import Struct

from towpath.api.access import RETRY_GAP, Access
from towpath.api.couriers import Couriers
from towpath.api.notifying import notifying
from towpath.api.views import EventView, StatusView, event_view, status_view
from towpath.core import explain, submit
from towpath.core.config import MAX_SLOTS
from towpath.core.errors import UsageError
from towpath.core.events import Run
from towpath.git import reflog
from towpath.runners.python_path import Editable
from towpath.settings import config_files
from towpath.supervisor import channel, loop
from towpath.supervisor.channel import AtRest, NobodyThere

ALL_DONE, FAILED, NEEDS_A_PERSON, STOPPED = 0, 1, 4, 130
_FOLLOW_GAP = 0.2


class Outcome(Struct, frozen=True, kw_only=True):
    exit_code: int
    status: StatusView
    seconds: float
    usd: float | None
    """What this run's attempts are known to have cost."""


def run_command(slots: int | None, until: str | datetime | None, preflight: bool) -> Run:
    if slots is not None and not 1 <= slots <= MAX_SLOTS:
        raise UsageError(
            f"--slots {slots} is out of range.\n  Fix: give from 1 to the limit of {MAX_SLOTS} slots"
        )
    return Run(
        slots=slots, until=None if until is None else _deadline(until).timestamp(), preflight=preflight
    )


def see_through(
    access: Access,
    command: Run,
    plans: Sequence[str] | None,
    editable: Editable,
    since: int,
    on_event: Callable[[EventView], None] | None,
) -> Outcome:
    """`plans` are those that decide the outcome: with None, all that are open. `since` is where the journal stood."""
    began = time.monotonic()
    watched = _open_plans(access) if plans is None else plans
    with _telling(access, since, on_event), closing(Couriers(access.repository.root)) as couriers:
        stopped = _supervise_or_follow(access, command, plans, editable, since, couriers)
    if plans is None:
        later = (event.data["plan"] for event in access.events(after=since, type="submitted"))
        watched = list(dict.fromkeys((*watched, *later, *_open_plans(access))))
    status = status_view(access.state(), watched, supervised=access.is_supervised())
    exits = [
        event.data
        for event in access.events(after=since, type="exited")
        if str(event.task).split("/")[0] in watched
    ]
    costs = [exited["usd"] for exited in exits if exited["usd"] is not None]
    return Outcome(
        exit_code=STOPPED if stopped else _exit_code(status),
        status=status,
        seconds=time.monotonic() - began,
        usd=sum(costs) if costs else None,
    )


def _open_plans(access: Access) -> list[str]:
    state = access.state()
    return sorted(plan for plan in state.plans.rows if not submit.is_finished(state, plan))


def _exit_code(status: StatusView) -> int:
    if any(task.status.gave_up for task in status.tasks):
        return FAILED
    return ALL_DONE if all(task.status.satisfies for task in status.tasks) else NEEDS_A_PERSON


def _supervise_or_follow(
    access: Access,
    command: Run,
    plans: Sequence[str] | None,
    editable: Editable,
    since: int,
    couriers: Couriers,
) -> bool:
    """Say whether it was stopped. If the supervisor that it follows dies, it takes over."""
    repository, is_following = access.repository, False
    source = loop.ConfigSource(config_files(repository.root, access.config_file), access.load_config)
    while True:
        try:
            if not is_following:
                channel.send(repository, command)
                is_following = True
            if channel.send(repository, AtRest(tuple(plans or ()))).at_rest:
                return False
            time.sleep(_FOLLOW_GAP)
        except NobodyThere:
            if is_following and any(access.events(after=since, type="stopped")):
                return True
            with channel.try_lock(repository) as is_held:
                if is_held and is_following and explain.is_at_rest(access.state()):
                    return False
                if is_held:
                    with reflog.watching(repository), notifying(access, couriers):
                        return loop.supervise(repository, source, command, editable)
            time.sleep(RETRY_GAP)


@contextmanager
def _telling(access: Access, since: int, on_event: Callable[[EventView], None] | None) -> Iterator[None]:
    """Pass the journal on from another thread, so that a slow terminal or callback holds nothing up."""
    if on_event is None:
        yield
        return
    over = threading.Event()
    failures: list[Exception] = []

    def tell(last: int) -> None:
        try:
            while not access.last_seq() and not over.wait(RETRY_GAP):
                pass
            with access.store() as store:
                is_last = False
                while store and not is_last:
                    is_last = over.wait(_FOLLOW_GAP / 2)
                    for event in store.events(after=last):
                        last = event.seq
                        on_event(event_view(event))
        except Exception as error:  # noqa: BLE001 - raised in the caller's thread, once the run is over
            failures.append(error)

    teller = threading.Thread(target=tell, args=(since,), daemon=True)
    teller.start()
    try:
        yield
    finally:
        over.set()
        teller.join()
    if failures:
        raise failures[0]


def _deadline(until: str | datetime) -> datetime:
    """A time of day means its next coming."""
    if isinstance(until, datetime):
        return until
    try:
        if not (match := re.fullmatch(r"(\d\d?):(\d\d)(?::(\d\d))?", until)):
            return datetime.fromisoformat(until)
        hour, minute, second = (int(part or 0) for part in match.groups())
        today = datetime.now().replace(hour=hour, minute=minute, second=second, microsecond=0)
    except ValueError:
        raise UsageError(
            f"--until {until!r} is no time.\n  Fix: write it as 07:00, or as 2030-01-31T07:00"
        ) from None
    return today if today > datetime.now() else today + timedelta(days=1)
