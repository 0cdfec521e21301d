"""A real Temporal server and a real git server on loopback, and workers that share no folder with anybody."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

from tests.support.scratch import until

TOOLS = Path(__file__).parents[2] / ".tools" / "temporal"


def is_installed():
    return (TOOLS / "installed").exists()


def require():
    import pytest

    if not is_installed():
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("the pinned Temporal is not installed; run tools/install-temporal.sh, which needs micromamba")


class Service:
    """A process of the test's own that listens on a port, and keeps that port when it is started again."""

    def __init__(self, folder: Path):
        self.folder, self._process = folder, None
        folder.mkdir(parents=True, exist_ok=True)
        # Bound but not listening, this refuses connections, and keeps the port from others while the service is down.
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind(("127.0.0.1", 0))
        self.port = self._reservation.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"

    def _start(self, argv, is_up):
        with (self.folder / "log").open("a") as log:
            env = {"HOME": str(self.folder), "PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
            self._process = subprocess.Popen(argv, env=env, stdout=log, stderr=log, start_new_session=True)
        until(lambda: self._process.poll() is not None or is_up(), f"{argv[0]} to listen")
        assert self._process.poll() is None, (self.folder / "log").read_text()
        return self

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def kill(self):
        if self._process and self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def close(self):
        self.kill()
        self._reservation.close()


class TemporalServer(Service):
    def start(self):
        program, common = TOOLS / "bin" / "temporal", ("--disable-config-file", "--log-level", "error")
        argv = [program, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(self.port)]
        probe = [program, "activity", "list", "--address", self.address, *common]

        def is_up():
            env = {"HOME": str(self.folder)}
            return self._listens() and subprocess.run(probe, env=env, capture_output=True).returncode == 0

        # It has one connection to its file, and every heartbeat is a write. Only the process is ever killed.
        storage = ("--db-filename", self.folder / "temporal.db", "--sqlite-pragma", "synchronous=off")
        return self._start([*argv, *storage, "--sqlite-pragma", "journal_mode=wal", *common], is_up)


class GitServer(Service):
    def __init__(self, folder: Path):
        super().__init__(folder)
        self.path, self.url = folder / "app.git", f"git://{self.address}/app.git"
        subprocess.run(["git", "init", "-q", "--bare", "-b", "main", self.path], check=True)

    def start(self):
        listening = ("--listen=127.0.0.1", f"--port={self.port}", "--reuseaddr", "--max-connections=0")
        serving = (f"--base-path={self.folder}", "--export-all", "--enable=receive-pack")
        return self._start(["git", "daemon", *listening, *serving], self._listens)

    def git(self, *args):
        return subprocess.run(["git", "-C", self.path, *args], capture_output=True, text=True).stdout

    def refs(self):
        """All but the project's own branch."""
        return [
            ref for ref in self.git("for-each-ref", "--format=%(refname)").split() if ref != "refs/heads/main"
        ]


class Worker:
    """`$WORKER` tells a script whose machine it is on. `before` is Python that runs ahead of the command."""

    def __init__(self, folder: Path, env, address, label, slots=2, before=""):
        self.folder, self._log = folder, folder / "log"
        folder.mkdir(exist_ok=True)
        own = {"HOME": str(folder), "TMPDIR": str(folder), "TOWPATH_HOME": str(folder), "WORKER": folder.name}
        program = f"{before}\nfrom towpath.cli import main\nmain()"
        flags = ("--address", address, "--label", label, "--slots", str(slots))
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-c", program, "worker", *flags],
                cwd=folder,
                env=env | own,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def said(self):
        return self._log.read_text()

    @property
    def name(self):
        self.await_start()
        return self.said.split()[0]

    def await_start(self):
        until(lambda: "takes jobs" in self.said or self.process.poll() is not None, "a worker to start")
        assert "takes jobs" in self.said, self.said

    def kill(self):
        self.process.kill()
        self.process.wait()


class Fleet:
    """What a scratch repository needs to run its jobs elsewhere. Its label is its own, so a server can be shared."""

    def __init__(self, repo, server):
        self.repo, self.server, self.label = repo, server, f"label-{os.urandom(4).hex()}"
        self.remote, self._workers = GitServer(repo.folder / "remote").start(), []

    def worker(self, name="one", env=None, **options):
        env = self.repo.env | (env or {})
        self._workers.append(Worker(self.repo.folder / name, env, self.server.address, self.label, **options))
        return self._workers[-1]

    @property
    def runner(self):
        return f'runner = "temporal"\nlabel = "{self.label}"'

    def table(self, **settings):
        settings = {"address": self.server.address, "remote": self.remote.url} | settings
        return "[temporal]\n" + "".join(f'{key} = "{value}"\n' for key, value in settings.items())

    def agent(self, body, config="", **settings):
        self.repo.agent(body, f"{config}\n{self.table(**settings)}", settings=self.runner)

    def refs(self):
        return self.remote.refs()

    def close(self):
        for worker in self._workers:
            worker.kill()
        self.remote.close()
        assert not [worker.said for worker in self._workers if "Traceback" in worker.said]
