"""Finding, awaiting and ending the processes of a job. Only one that carries the job's marker is signalled."""

import asyncio
import os
import select
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil

_POLL = 0.05
_SWEEP_LIMIT = 10.0


def marked(pid: int, marker: str) -> psutil.Process | None:
    """The live process with this pid, if it is one of the job's.

    psutil takes a process to be its pid and start time, so a signal sent through the result cannot reach a
    later process with the same pid.
    """
    try:
        process = psutil.Process(pid)
        return process if marker in process.environ() else None
    except (psutil.Error, OSError):  # It is gone, or it is somebody else's.
        return None


def sweep(marker: str) -> None:
    """Kill all that a job left behind. Tools run in sessions of their own, so its group is not enough."""
    give_up = time.monotonic() + _SWEEP_LIMIT
    while found := [process for pid in _suspects(marker) if (process := marked(pid, marker))]:
        for process in found:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        if time.monotonic() > give_up:
            raise TimeoutError(f"process {found[0].pid} of a job does not end when it is killed")
        time.sleep(0.002)


def _suspects(marker: str) -> Iterator[int]:
    """Every pid that may carry the marker. On Linux, a look at the raw bytes rules most out ten times faster."""
    wanted = os.fsencode(marker) + b"="
    for pid in psutil.pids():
        if sys.platform != "linux":
            yield pid
            continue
        with suppress(OSError), open(f"/proc/{pid}/environ", "rb", buffering=0) as file:  # noqa: PTH123
            if wanted in file.read():
                yield pid


@contextmanager
def on_exit(pid: int, is_alive: Callable[[], bool], callback: Callable[[], None]) -> Iterator[None]:
    """Call back when a process ends. It need not be a child: the supervisor that started it may be dead."""
    loop = asyncio.get_running_loop()
    handle = _exit_handle(pid)
    if handle is None:
        poller = loop.create_task(_poll(is_alive, callback))
        try:
            yield
        finally:
            poller.cancel()
        return

    def fire() -> None:
        loop.remove_reader(handle)
        callback()

    loop.add_reader(handle, fire)
    try:
        # Asked after the handle is opened, so that the handle cannot be for a later process with this pid.
        if not is_alive():
            fire()
        yield
    finally:
        loop.remove_reader(handle)
        os.close(handle)


def _exit_handle(pid: int) -> int | None:
    """A descriptor that becomes readable at the exit. None if the process is gone or the kernel offers none."""
    try:
        if sys.platform == "linux":
            return os.pidfd_open(pid)
        queue = select.kqueue()
        queue.control([select.kevent(pid, select.KQ_FILTER_PROC, select.KQ_EV_ADD, select.KQ_NOTE_EXIT)], 0)
        return os.dup(queue.fileno())
    except (OSError, AttributeError):
        return None


async def _poll(is_alive: Callable[[], bool], callback: Callable[[], None]) -> None:
    while is_alive():
        await asyncio.sleep(_POLL)
    callback()
