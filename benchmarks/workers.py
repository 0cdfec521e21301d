"""What more workers buy, and where one supervisor's limit lies. The server, the remote and all workers run here."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from benchmarks.bench import WRITES_ITS_FILE, Bench, Figure, independent, scratch
from tests.support import temporal

_SLOTS, _ROUNDS = 4, 8
_FOLLOWED, _WATCHED_FOR = 64, 10


def figures() -> Iterator[Figure]:
    if not temporal.is_installed():
        print(
            "skip  workers: Temporal is not installed; run tools/install-temporal.sh, which needs micromamba"
        )
        return
    (one, _), (four, cpu) = _throughput(1), _throughput(4)
    note = f"{four:.0f} tasks a minute against {one:.0f}"
    yield Figure("4 workers against 1, with 5 s tasks", four / one, 3.2, "×", note, at_least=True)
    yield Figure("a supervisor's CPU for a remote task", cpu, 0.5, "s", "its git included")
    yield Figure(f"following {_FOLLOWED} remote attempts", _following(), 0.5, "cores")


@contextmanager
def _fleet(workers: int, slots: int, agent: str) -> Iterator[Bench]:
    with scratch() as bench, ExitStack() as stack:
        server = stack.enter_context(closing(temporal.TemporalServer(bench.folder / "temporal"))).start()
        remote = stack.enter_context(closing(temporal.GitServer(bench.folder / "remote"))).start()
        bench.configure(agent)
        bench.time("git", "push", "-q", remote.url, "main")
        with (bench.root / "towpath.toml").open("a") as config:
            config.write(
                f'runner = "temporal"\n[temporal]\naddress = "{server.address}"\nremote = "{remote.url}"\n'
            )
        bench.time("git", "commit", "-q", "--all", "-m", "Use workers")
        for number in range(workers):
            worker = temporal.Worker(bench.folder / f"w{number}", bench.env, server.address, "default", slots)
            stack.callback(worker.process.wait)
            stack.callback(worker.process.terminate)
            worker.await_start()
        yield bench


def _throughput(workers: int) -> tuple[float, float]:
    """Tasks landed a minute, over the whole run, and the supervisor's CPU seconds for each."""
    places = workers * _SLOTS
    with _fleet(workers, _SLOTS, f"sleep 5\n{WRITES_ITS_FILE}") as bench:
        before = os.times()
        # With more slots than the workers have, the next job is always in the queue already.
        seconds = bench.towpath(
            "run", bench.plan(independent(places * _ROUNDS)), f"--slots={places * 3 // 2}"
        )
        after, landed = os.times(), len(bench.events("landed"))
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return landed / seconds * 60, cpu / landed


def _following() -> float:
    with (
        _fleet(4, _FOLLOWED // 4, "exec sleep 600") as bench,
        bench.supervising(bench.plan(independent(_FOLLOWED)), f"--slots={_FOLLOWED}") as supervisor,
    ):
        bench.await_events("spawned", _FOLLOWED)
        before = sum(supervisor.cpu_times()[:4])
        time.sleep(_WATCHED_FOR)
        return (sum(supervisor.cpu_times()[:4]) - before) / _WATCHED_FOR
