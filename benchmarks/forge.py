"""What an idle watcher asks of the forge. It runs against the tests' Gitea and their GitHub double."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from benchmarks.bench import Figure
from tests.support.forges import Hosted, HostedGitea, HostedGitHub
from tests.support.scratch import Scratch, until

_POLLS = 4


def figures() -> Iterator[Figure]:
    for name, kind in (("Gitea", HostedGitea), ("GitHub double", HostedGitHub)):
        with tempfile.TemporaryDirectory(prefix="towpath-bench-") as temporary:
            folders = Path(temporary, "forge"), Path(temporary, "scratch")
            for folder in folders:
                folder.mkdir()
            forge = kind(folders[0])
            try:
                with closing(Scratch(folders[1])) as repo:
                    yield from _measure(name, forge, repo)
            finally:
                forge.finish()


def _measure(name: str, forge: Hosted, repo: Scratch) -> Iterator[Figure]:
    forge.attach(repo)
    repo.agent(config=forge.table(poll="100ms"))
    forge.create_issue("Opted in", labels=["towpath"])
    forge.add_backlog(20)
    watcher = repo.start("run", "--watch", "--pr")
    repo.await_status("1", "parked", "pr-review")
    until(lambda: any("waits for a person" in text for _, text in forge.comments(1)), "its comment")
    few, _ = _idle(forge)
    forge.add_backlog(1980)
    many, unconditional = _idle(forge)
    repo.towpath("stop")
    repo.finish(watcher, 130)
    note = f"{few} with 20 issues, {many} with 2,000; one pull request is open"
    yield Figure(f"{name}: requests per poll, 2,000 to 20", many / few, 1, "times", note)
    if isinstance(forge, HostedGitHub):
        yield Figure(
            f"{name}: rate limit spent while idle", unconditional, 0, "requests", f"in {_POLLS} polls"
        )


def _idle(forge: Hosted) -> tuple[int, int]:
    """The distinct requests of some polls, each of which a poll makes once, and how many were not answered 304."""
    for _ in ("settle", "count"):
        forge.proxy.requests.clear()
        until(lambda: min(map(_asked(forge).count, ("issues", "reviews"))) > _POLLS, "some polls")
    seen = list(forge.proxy.requests)
    return len({request.target for request in seen}), sum(request.status != 304 for request in seen)


def _asked(forge: Hosted) -> list[str]:
    """The last part of each request's path."""
    return [request.target.partition("?")[0].rpartition("/")[2] for request in forge.proxy.requests]
