"""The supervisor's memory over many attempts.

The engine, the core and the store are the real ones. Git and the jobs are answered in this process, since real
ones would take an hour. A task's records stay by design, so the plan is small and its attempts fail, to be
tried again: whatever grows is kept for each attempt.
"""

import asyncio
from collections.abc import Callable, Iterator
from unittest.mock import patch

import psutil

from soak.findings import Finding
from soak.place import scratch
from towpath.core import effects as fx
from towpath.core import events, explain
from towpath.core.config import Agent, Config, Kind, Limits
from towpath.core.mode import Mode
from towpath.core.plan import Plan, TaskSpec
from towpath.core.tasks import Fork, Options, Source
from towpath.core.transcript import Failure, FailureKind, Transcript, Usage
from towpath.git.repository import Repository
from towpath.runners.python_path import Editable
from towpath.store.store import Store
from towpath.supervisor.engine import Engine

_TASKS = 100
_SAMPLES = 10
_FLAT = 2 * 2**20
"""SQLite's page cache fills up to this much, and stays there."""


class _World:
    """Each attempt saves new work. It ends in a transient failure or, every other time, in a failed check."""

    def __init__(self) -> None:
        self.attempts = 0

    async def perform(
        self,
        _host: object,
        _link: object,
        pending: fx.Pending,
        _stop: object,
        tell: Callable[[fx.Progress], None],
    ) -> fx.Result:
        await asyncio.sleep(0)
        match pending.effect:
            case fx.Prepare():
                return fx.Prepared(base="base", start="base")
            case fx.RunAttempt():
                return self._attempt(pending.id, tell)
            case fx.Save():
                paths = (f"file-{pending.id}",)
                return fx.Saved(snapshot=pending.id, ref=f"saved/{pending.id}", paths=paths, touched=paths)
            case fx.RunCheck():
                return fx.Checked(verdict=fx.Verdict.FAILED, ending="exited 1", output=f"{pending.id} " * 200)
            case fx.Remove():
                return fx.Removed()
            case other:
                raise TypeError(f"no attempt here should lead to {other}")

    def _attempt(self, id: str, tell: Callable[[fx.Progress], None]) -> fx.Exited:
        self.attempts += 1
        tell(fx.Spawned(pid=self.attempts, argv=("agent", id), model=None))
        failure = Failure(FailureKind.TRANSIENT, "overloaded") if self.attempts % 2 else None
        transcript = Transcript(replied=True, last_message=f"{id} " * 50, failure=failure)
        return fx.Exited(code=1 if failure else 0, transcript=transcript, usage=Usage(usd=0.01), seconds=1)


def run(size: int) -> Iterator[Finding]:
    world = _World()
    with scratch() as repo, patch("towpath.supervisor.engine.perform", world.perform):
        repository = Repository(repo.root)
        repository.state_dir.mkdir()
        with Store(repository.state_dir, writer=True) as store:
            sizes = asyncio.run(_supervise(Engine(repository, store, Editable()), world, size))
    evidence = " ".join(f"{size / 2**20:.1f}" for size in sizes) + " MB, at each tenth"
    yield Finding(f"memory is flat over {world.attempts:,} attempts", sizes[-1] - sizes[0] <= _FLAT, evidence)


async def _supervise(engine: Engine, world: _World, attempts: int) -> list[int]:
    _submit(engine)
    sizes = []
    for sample in range(1, _SAMPLES + 1):
        while world.attempts < attempts * sample // _SAMPLES:
            if engine.failure:
                raise engine.failure
            if explain.is_at_rest(engine.state):
                for key in list(engine.state.tasks.rows):
                    engine.apply(events.Retry(task=key))
            await engine.next_step(0.01)
            engine.notify(events.Tick())
        sizes.append(psutil.Process().memory_info().rss)
    await engine.let_go()
    return sizes


def _submit(engine: Engine) -> None:
    agents = {"a": Agent(kind=Kind.COMMAND, command=("agent",))}
    config = Config(slots=8, agent=("a",), agents=agents, limits=Limits(backoff=0.001))
    tasks = tuple(TaskSpec(id=f"t{number}", title="Try", checks=("false",)) for number in range(_TASKS))
    submission = events.Submission(
        plan=Plan(name="p", kind="json", tasks=tasks),
        options=Options(),
        target="main",
        fork=Fork("base", None),
        source=Source(path="p.json"),
    )
    engine.apply(events.Start(mode=Mode.OFF, pid=1))
    engine.apply(events.Configure(config=config))
    engine.apply(events.Submit(submissions=(submission,)))
    engine.apply(events.Start(mode=Mode.RUNNING, pid=1, run=events.Run()))
