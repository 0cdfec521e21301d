"""The machine that jobs run on: where their folders are, and what environment they get."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from towpath.core.config import Config, Kind, RunnerKind
from towpath.forges import token_variables
from towpath.git.command import unlocated_environ
from towpath.git.repository import REPOSITORY_VARIABLE, Repository
from towpath.git.worktree import Worktree
from towpath.runners.job import Ending, Job
from towpath.runners.ports import Ports
from towpath.runners.python_path import Editable

if TYPE_CHECKING:
    from towpath.runners.runner import Runner

_OF_ONE_JOB = (
    "TOWPATH_PLAN",
    "TOWPATH_TASK",
    "TOWPATH_ROLE",
    "TOWPATH_TIER",
    "TOWPATH_GENERATION",
    "TOWPATH_ATTEMPT",
)
CURSOR_KEY = "CURSOR_API_KEY"
TEMPORAL_KEYS = ("TEMPORAL_API_KEY", "TEMPORAL_TLS_CLIENT_KEY_DATA")
_SHORTEST_TOKEN = 8
_USERS_ENVIRONMENT = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT", "UV_SYSTEM_PYTHON", "PIP_USER")


def find_job(repository: Repository, id: str) -> Job:
    return Job(repository.state_dir / "jobs", id)


class Host:
    def __init__(
        self,
        repository: Repository,
        config: Callable[[], Config],
        editable: Editable,
        is_held_back: Callable[[str], bool] = lambda _: False,
    ) -> None:
        self.is_held_back = is_held_back
        """Whether a job that still waits for a host should leave the queue."""
        self.repository, self.ports = repository, Ports()
        self.strays = repository.state_dir / "strays"
        """Where cloud agents that are still to be cancelled are noted."""
        self.readers: dict[str, Callable[[], Awaitable[None]]] = {}
        """For each running attempt, how to bring what is known of its output up to date."""
        self._config, self._editable = config, editable
        self.runners: dict[RunnerKind, Runner] = {}
        """Those that have been needed so far."""

    @property
    def config(self) -> Config:
        return self._config()

    def job(self, id: str) -> Job:
        return find_job(self.repository, id)

    def is_at_work(self, attempt: str) -> bool:
        return any(runner.is_at_work(attempt) for runner in self.runners.values())

    def worktree(self, name: str) -> Worktree:
        return Worktree(self.repository, name)

    def environment(self, worktree: Worktree, *, installs: bool = False) -> dict[str, str]:
        """With `installs`, the user's own Python environment is out of reach."""
        inherited, secrets = unlocated_environ(), _secret_variables(self.config)
        tokens = {inherited[name] for name in secrets if len(inherited.get(name, "")) >= _SHORTEST_TOKEN}
        withheld = secrets.union(_OF_ONE_JOB)
        env = {
            name: value for name, value in inherited.items() if name not in withheld and value not in tokens
        }
        env[REPOSITORY_VARIABLE] = str(self.repository.common_dir)
        path = env.get("PATH", os.defpath).split(os.pathsep)
        if installs:
            path = [_outside_environment(folder) for folder in path]
            env = {name: value for name, value in env.items() if name not in _USERS_ENVIRONMENT}
            env["PIP_REQUIRE_VIRTUALENV"] = "1"
        path = [twin for folder in path for twin in self._with_twin(folder, worktree)]
        own = worktree.path / ".venv"
        if self.config.worktree.setup and (installs or own.is_dir()):
            path.insert(0, str(own / "bin"))
            env |= {} if installs else {"VIRTUAL_ENV": str(own)}
        env["PATH"] = os.pathsep.join(path)
        if folders := [str(worktree.path / folder) for folder in self._editable.folders]:
            env["PYTHONPATH"] = os.pathsep.join(filter(None, (*folders, env.get("PYTHONPATH"))))
        return env

    def _with_twin(self, folder: str, worktree: Worktree) -> list[str]:
        """Ahead of a folder of the checkout goes the worktree's own, so that a check runs the changed program."""
        root = self.repository.root
        if not Path(folder).is_relative_to(root):
            return [folder]
        return [str(worktree.path / Path(folder).relative_to(root)), folder]

    async def run_command(
        self,
        job: Job,
        command: str,
        worktree: Worktree,
        stop: asyncio.Event,
        *,
        env: Mapping[str, str] | None = None,
        installs: bool = False,
    ) -> Ending:
        """Run a shell command under the deadline for checks, or attach to it if it has been started."""

        def start() -> None:
            environment = self.environment(worktree, installs=installs) | dict(env or {})
            job.start(["/bin/sh", "-c", command], worktree.path, environment, port=self.ports.take(job.id))

        try:
            await self.ensure_started(job, start, stop)
            return await job.follow(stop, grace=self.grace, deadline=self.config.timeouts.check)
        finally:
            self.ports.give_back(job.id)

    async def ensure_started(self, job: Job, start: Callable[[], None], stop: asyncio.Event) -> None:
        if stop.is_set():
            job.forbid()
        if job.pid is None:
            await asyncio.to_thread(start)
        if job.has_started:
            self.ports.note(job.id, job.record().port)

    def grace(self) -> float:
        return self.config.timeouts.grace


def _secret_variables(config: Config) -> frozenset[str]:
    """The keys that are towpath's own. Those of a service that it does not use may well be the project's."""
    temporal = TEMPORAL_KEYS if config.temporal != Config().temporal else ()
    names = (*config.agents, *config.agent, *(name for tier in config.tiers.values() for name in tier.agent))
    uses_cursor = any((agent := config.find_agent(name)) and agent.kind is Kind.CURSOR for name in names)
    return token_variables(config.forge).union(temporal, [CURSOR_KEY] if uses_cursor else [])


def _outside_environment(folder: str) -> str:
    """For the `bin` of a virtual environment, that of the Python which it was made from."""
    settings = Path(folder).parent / "pyvenv.cfg"
    if not settings.is_file():
        return folder
    lines = (line.partition("=") for line in settings.read_text(errors="replace").splitlines())
    return next((value.strip() for key, _, value in lines if key.strip() == "home"), os.defpath)
