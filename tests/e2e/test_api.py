import asyncio
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import towpath


@pytest.fixture
def project(repo, monkeypatch):
    repo.agent()
    return repo.enter(monkeypatch).project


def test_a_program_reads_runs_and_inspects_a_plan_and_keeps_its_signal_handlers(repo, project):
    plan, heard = repo.plan("a", {"id": "b", "after": ["a"]}), []

    def own(*_):
        heard.append("signal")

    before = signal.signal(signal.SIGTERM, own)
    try:
        outcome = project.run(plan, on_event=heard.append)
    finally:
        after = signal.signal(signal.SIGTERM, before)

    assert after is own
    assert [task.id for task in towpath.read_plan(plan).tasks] == ["a", "b"]
    assert (outcome.exit_code, outcome.status) == (0, project.status())
    assert heard == list(project.events())
    assert project.why("b").commit == repo.git("rev-parse", "towpath/p")
    assert "+b" in project.diff("p")
    assert project.stats().total.attempts == 2


def test_it_works_from_a_coroutine(repo, project):
    async def main():
        project.add(text="Do it", id="a")
        return project.run()

    assert asyncio.run(main()).exit_code == 0


def test_doctor_open_and_gc_work_from_a_coroutine_too(repo, project):
    repo.agent(config='[verify]\nsuite = "true"')
    project.run(repo.plan("a"))

    async def main():
        return project.doctor(), project.open("a"), project.gc()

    checkup, opened, collected = asyncio.run(main())
    assert checkup.ok
    assert opened.path in collected.worktrees


def test_one_thread_supervises_while_another_steers(repo, project):
    repo.agent('touch work "$OUT/up"; await never')

    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(project.run, repo.plan("a"))
        repo.await_file("up")
        project.stop()

    assert run.result().exit_code == 130
    assert "b/work" in project.diff("a")


def test_a_wrong_request_raises_and_changes_nothing(repo, project):
    project.add(repo.plan("a"))
    project.add(repo.plan("a", name="q"))
    before = project.status()

    for wrong in (
        lambda: project.cancel("a"),
        lambda: project.retry("p/a"),
        lambda: project.add(repo.plan("b", name="r"), onto="--force"),
        lambda: project.add(repo.plan("b", name="r"), agent="nobody"),
        lambda: project.add("absent.md"),
        lambda: towpath.Project(repo.home).status(),
    ):
        with pytest.raises(towpath.UsageError):
            wrong()

    assert project.status() == before
    assert repo.git("branch", "--list", "towpath/r") == ""
