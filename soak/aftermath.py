"""The proof, after a storm, that nothing is lost, run twice or left behind.

It believes git, the kernel and the agents' own ledger, and asks towpath's journal only about towpath's opinion.
"""

import fcntl
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from soak.findings import Finding, unless
from tests.support.scratch import Scratch

TARGET = "towpath/p"
_IDLE_DESCRIPTORS = 16
"""Standard streams, the lock, the socket, the event loop, and the store for a writer and a reader."""
_NO_FAULT_EXCUSES = ("internal-error", "snapshot-failed")


class _Line(NamedTuple):
    what: str
    task: str
    attempt: str


def descriptors(supervisor: psutil.Process) -> Finding:
    deadline = time.monotonic() + 10
    while (count := supervisor.num_fds()) > _IDLE_DESCRIPTORS and time.monotonic() < deadline:
        time.sleep(0.1)
    evidence = f"{count} open, {supervisor.num_threads()} threads, {supervisor.memory_info().rss >> 20} MB"
    return Finding("the idle supervisor has no descriptor left over", count <= _IDLE_DESCRIPTORS, evidence)


def work(repo: Scratch, ids: Sequence[str], pushed: Sequence[str]) -> Iterator[Finding]:
    ledger = [_Line(*line.split()) for line in (repo.out / "ledger").read_text().splitlines()]
    landed, starts = Counter(repo.landed()), Counter(line.attempt for line in ledger if line.what == "began")
    signed = set(repo.git("grep", "-h", "", TARGET, "--", "t*.txt").split())
    expected = {"README", "towpath.toml", *pushed, *(f"{id}.txt" for id in ids)}

    yield unless("each task is one commit on the target", [id for id in ids if landed[id] != 1])
    yield unless("each task is done", [item for item in repo.states().items() if item[1] != "done"])
    yield unless("the target has all pushes, all work and nothing else", repo.files() ^ expected)
    yield unless(
        "what any attempt wrote has landed, killed or not",
        [line for line in ledger if line.what == "wrote" and line.attempt not in signed],
    )
    yield unless(f"none of {len(starts):,} attempts starts twice", [id for id in starts if starts[id] > 1])
    yield unless(
        "no attempt runs beside its successor", [line for line in ledger if line.what == "overlapped"]
    )
    yield unless("no finished attempt is repeated without a cause", list(_needless(ledger)))
    events = repo.events()
    yield unless("no fault passes for a bug", [event for event in events if _tells_of_bug(str(event))])
    stalls = [event for event in events if event["type"] == "superseded"]
    floods = sum("limit of 1 GB" in str(event) for event in stalls)
    never_ending = [line for line in ledger if line.what == "survived"]
    evidence = f"towpath stopped {len(stalls) - floods} that hung and {floods} that flooded"
    yield Finding("no hanging or flooding agent is waited out", not never_ending, evidence)


def _tells_of_bug(event: str) -> bool:
    return any(words in event for words in (*_NO_FAULT_EXCUSES, "a bug in towpath"))


def _needless(ledger: Sequence[_Line]) -> Iterator[_Line]:
    """A kill or a full disk can take an attempt's exit code. The death of a supervisor excuses nothing."""
    finished: set[str] = set()
    unharmed: set[str] = set()
    killed = {line.attempt for line in ledger if line.what == "killed"}
    for line in ledger:
        match line.what:
            case "began":
                if line.task in finished & unharmed:
                    yield line
                finished.discard(line.task)
                if line.attempt not in killed:  # Its wrapper may be killed before the agent has begun.
                    unharmed.add(line.task)
            case "finished":
                finished.add(line.task)
            case "killed":
                unharmed.discard(line.task)
            case "full" | "room":
                unharmed.clear()


def leftovers(repo: Scratch) -> Iterator[Finding]:
    """With no supervisor. The pool of worktrees is kept on purpose, until `gc`."""
    git_dir = repo.root / ".git"
    yield unless("no process is left", list(_processes(repo)))
    yield unless("no lock is held", [path for path in _lock_files(git_dir / "towpath") if _is_held(path)])
    pooled = len(repo.git("worktree", "list").splitlines()) - 1
    repo.towpath("gc", "--older-than", "1ms")
    worktrees = [*git_dir.glob("worktrees/*"), *Path(repo.env["TOWPATH_HOME"]).glob("worktrees/*/*")]
    yield unless(f"gc leaves none of the pool's {pooled} worktrees", worktrees)
    lasting = git_dir / "towpath/locks/landing"
    stale = [path for path in _lock_files(git_dir) if path != lasting and path.parent != git_dir / "towpath"]
    yield unless("no lock file of git's or of a worktree is left", stale)
    jobs = [path.name for path in git_dir.glob("towpath/jobs/*") if path.name != ".swept"]
    yield unless("gc leaves no job folder", jobs)
    yield unless(
        "gc leaves no saved ref",
        repo.git("for-each-ref", "--format=%(refname)", "refs/towpath/saved").split(),
    )
    yield unless("the checkout is untouched", repo.git("status", "--porcelain").splitlines())
    yield unless("git finds nothing broken", repo.git("fsck", "--no-dangling").splitlines())


def _processes(repo: Scratch) -> Iterator[list[str]]:
    """Not only jobs: git and the supervisors have this environment too."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):  # It is gone, or it is somebody else's.
            if process.environ().get("OUT") == str(repo.out):
                yield process.cmdline()


def _lock_files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.name.endswith("lock") or path.parent.name == "locks"]


def _is_held(path: Path) -> bool:
    with path.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
