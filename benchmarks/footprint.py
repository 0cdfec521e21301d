"""The supervisor's memory, and its share of a core while it only waits."""

import re
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.bench import SLOTS, WRITES_ITS_FILE, Bench, Figure, independent, scratch

_MEGABYTE = 1e6
_SETTLE, _SAMPLE = 6, 10
_SLEEPERS = 200


def figures() -> Iterator[Figure]:
    yield Figure("memory with 1,000 tasks", _memory(1000), 70, "MB")
    yield Figure("memory with 100,000 tasks", _memory(100_000), 400, "MB")
    with scratch() as bench:
        bench.configure("sleep 600\n")
        with bench.supervising("--watch", f"--slots={_SLEEPERS}") as supervisor:
            bench.await_events("started", 1)
            yield Figure("an idle supervisor", _share(supervisor), 1, "% of a core")
            idle = _answer(bench)
            bench.towpath("add", bench.plan(independent(_SLEEPERS)))
            bench.await_events("spawned", _SLEEPERS)
            yield Figure(f"{_SLEEPERS} sleeping agents", _share(supervisor), 5, "% of a core")
            busy = _answer(bench)
    yield Figure("a command among them", busy / idle, 2, "× idle", f"{busy:.2f} s against {idle:.2f} s")


def _memory(tasks: int) -> float:
    """The peak of a process that submits the plan, lands a hundred tasks and is stopped."""
    with scratch() as bench:
        bench.configure(WRITES_ITS_FILE)
        with bench.supervising(bench.plan(independent(tasks)), f"--slots={SLOTS}") as supervisor:
            bench.await_events("landed", 100)
            supervisor.terminate()
            return max(_peaks(supervisor.pid)) / _MEGABYTE


def _peaks(pid: int) -> Iterator[int]:
    """Linux's record of a child's largest resident size, until it exits."""
    while found := re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text()):
        yield int(found[1]) * 1024
        time.sleep(0.005)


def _share(supervisor: psutil.Process) -> float:
    time.sleep(_SETTLE)
    return supervisor.cpu_percent(_SAMPLE)


def _answer(bench: Bench) -> float:
    return min(bench.towpath("resume") for _ in range(7))
