"""A scratch repository to measure in, and the form of a figure."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SLOTS = 8


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    bar: float
    """The most that it may be."""
    unit: str
    note: str = ""

    def __str__(self) -> str:
        verdict = "ok  " if self.value <= self.bar else "MISS"
        return (
            f"{verdict}  {self.name:<44} {self.value:>5.3g} {self.unit} (at most {self.bar:g})  {self.note}"
        )


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder, self.root = folder, folder / "repo"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), "TOWPATH_HOME": str(folder)}
        self.root.mkdir()
        self.time("git", "init", "-q", "-b", "main")
        self.time("git", "config", "user.name", "Bench")
        self.time("git", "config", "user.email", "bench@example.com")

    def time(self, *argv: str) -> float:
        started = time.perf_counter()
        done = subprocess.run(argv, cwd=self.root, env=self.env, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{' '.join(argv)} exited {done.returncode}:\n{done.stdout}{done.stderr}")
        return time.perf_counter() - started

    def run(self, graph: Mapping[str, Sequence[str]], agent: str, *flags: str) -> float:
        """The wall time of `towpath run`, from the start of its process to its end."""
        script = self.folder / "agent.sh"
        script.write_text(agent)
        (self.root / "towpath.toml").write_text(f'agent = "a"\n[agents.a]\ncommand = ["sh", "{script}"]\n')
        self.time("git", "add", "--all")
        self.time("git", "commit", "-q", "-m", "Start")
        tasks = [{"id": id, "title": f"Task {id}", "after": after} for id, after in graph.items()]
        plan = self.folder / "plan.json"
        plan.write_text(json.dumps({"name": "plan", "tasks": tasks}))
        return self.time(sys.executable, "-m", "towpath", "run", str(plan), f"--slots={SLOTS}", *flags)

    def events(self, type: str) -> list[dict[str, Any]]:
        import towpath

        return [event for event in towpath.Project(self.root).events() if event["type"] == type]


@contextmanager
def scratch() -> Iterator[Bench]:
    with tempfile.TemporaryDirectory(prefix="towpath-bench-") as folder:
        yield Bench(Path(folder))
