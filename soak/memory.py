"""A real supervisor's memory over many real attempts.

A task's records stay by design, so the plan is small and its attempts fail, to be tried again: whatever grows is
kept for each attempt.
"""

import subprocess
import time
from collections.abc import Iterator

import psutil

from soak.findings import Finding
from soak.place import scratch

_TASKS = 100
_SAMPLES = 10
_FLAT = 2 * 2**20
"""Over the second half. In the first, SQLite's page caches and the pool of threads fill."""
_AGENT = """
echo "$TOWPATH_ATTEMPT" > "$TOWPATH_TASK.txt"
echo >> "$OUT/count"
[ $(($(wc -c < "$OUT/count") % 2)) = 0 ] || exit 75
"""
"""Each attempt saves new work. It ends in a transient failure or, every other time, in a failed check."""


def run(size: int) -> Iterator[Finding]:
    with scratch() as repo:
        limits = "".join(f"{name} = {size}\n" for name in ("retries", "attempts", "fixes"))
        repo.agent(_AGENT, f'slots = 8\n[limits]\nbackoff = "0s"\n{limits}')
        count = repo.out / "count"
        count.touch()
        plan = repo.plan(
            *({"id": f"t{number}", "check": "test ! -e $TOWPATH_TASK.txt"} for number in range(_TASKS))
        )
        supervisor = repo.start("run", plan, stdout=subprocess.DEVNULL)
        sizes = []
        for sample in range(1, _SAMPLES + 1):
            while count.stat().st_size < size * sample // _SAMPLES:
                if supervisor.poll() is not None:
                    raise RuntimeError(f"the run has ended too soon:\n{repo.towpath('status').stdout}")
                time.sleep(0.2)
            sizes.append(psutil.Process(supervisor.pid).memory_info().rss)
        repo.towpath("stop")
        supervisor.wait()
    evidence = " ".join(f"{one / 2**20:.1f}" for one in sizes) + " MB, at each tenth"
    yield Finding(
        f"memory is flat over {size:,} attempts", sizes[-1] - sizes[_SAMPLES // 2 - 1] <= _FLAT, evidence
    )
