"""Faults are planted in this process, and the real supervisor runs over them."""

import errno
import os

import pytest

from towpath import TowpathError
from towpath.core.model.effects import Exited, Landed, Prepared, Saved, Spawned
from towpath.core.model.events import EffectUpdate
from towpath.core.rules import unlanded
from towpath.git import snapshot
from towpath.git.command import GitError
from towpath.runners.local import check, processes
from towpath.supervisor import engine


@pytest.fixture
def project(repo, monkeypatch):
    repo.agent(config='slots = 1\n[limits]\nretries = 1\nbackoff = "1ms"')
    return repo.enter(monkeypatch).project


def failing(error):
    def fail(*_):
        raise error

    return fail


def plant_bug_in_step(monkeypatch, strikes):
    """It strikes after the step has changed the state, so that the change must be undone."""
    step = engine.step

    def buggy(state, event, now):
        is_struck = (
            isinstance(event, EffectUpdate) and event.effect in state.pending and strikes(state, event)
        )
        outcome = step(state, event, now)
        if is_struck:
            raise ZeroDivisionError("planted")
        return outcome

    monkeypatch.setattr(engine, "step", buggy)


@pytest.mark.parametrize("news", [Prepared, Exited, Saved])
def test_a_bug_in_a_step_blocks_its_own_task_and_keeps_its_work(repo, project, monkeypatch, news):
    def strikes(state, event):
        slot = state.slot_of.get("p/a")
        return isinstance(event.news, news) and slot and slot.effect == event.effect

    with monkeypatch.context() as patch:
        plant_bug_in_step(patch, strikes)
        assert project.run(repo.plan("a", "b")).exit_code == 4

    assert repo.states() == {"a": "blocked internal-error", "b": "done"}
    assert "Traceback" in (repo.root / ".git/towpath/crashes.log").read_text()
    repo.agent('echo again >> "$TOWPATH_TASK.txt"')
    project.retry("a")
    assert project.run().exit_code == 0
    assert repo.show("a.txt").split()[0] == ("again" if news is Prepared else "a")


def test_a_bug_in_landing_one_change_blocks_no_task_that_is_only_waiting_for_a_slot(
    repo, project, monkeypatch
):
    car_of = unlanded.car_of

    def buggy(state, task, layers):
        return 1 / 0 if task.key == "p/a" else car_of(state, task, layers)

    with monkeypatch.context() as patch:
        patch.setattr(unlanded, "car_of", buggy)
        assert project.run(repo.plan(*"abc")).exit_code == 4

    assert repo.states() == {"a": "blocked internal-error", "b": "done", "c": "done"}
    project.retry("a")
    assert (project.run().exit_code, len(repo.starts("a"))) == (0, 1)


def test_a_bug_in_hearing_of_progress_does_not_orphan_the_job(repo, project, monkeypatch):
    plant_bug_in_step(monkeypatch, lambda _, event: isinstance(event.news, Spawned))

    assert project.run(repo.plan("a")).exit_code == 0
    assert "planted" in repo.events("internal-error")[0]["detail"]


def test_a_bug_in_recording_a_landing_does_not_land_twice(repo, project, monkeypatch):
    with monkeypatch.context() as patch:
        plant_bug_in_step(patch, lambda _, event: isinstance(event.news, Landed))
        assert project.run(repo.plan("a")).exit_code == 4

    assert project.run().exit_code == 0
    assert repo.landed() == ["a"]


def test_a_bug_in_an_effect_is_an_event_for_its_task_with_its_traceback_kept(repo, project, monkeypatch):
    monkeypatch.setattr(check, "_conclude", failing(KeyError("planted")))

    project.run(repo.plan({"id": "a", "check": "true"}, "b"))

    assert repo.states() == {"a": "failed transient", "b": "done"}
    assert "crashes.log" in repo.task("a").detail
    assert "planted" in (repo.root / ".git/towpath/crashes.log").read_text()


def test_a_process_that_cannot_be_killed_does_not_end_the_run(repo, project, monkeypatch):
    monkeypatch.setattr(processes, "sweep", failing(TimeoutError("process 7 does not end")))

    project.run(repo.plan("a"))

    assert "process 7" in repo.task("a").detail


def test_a_bug_outside_any_effect_ends_the_run_and_does_not_hang_it(repo, project, monkeypatch):
    monkeypatch.setattr(engine, "perform", failing(KeyError("planted")))

    with pytest.raises(TowpathError, match="hit a bug"):
        project.run(repo.plan("a"))


@pytest.mark.parametrize(
    "error",
    [
        OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)),
        GitError("git add failed: fatal: sha1 file 'index.lock' write error. Out of diskspace"),
        GitError("git checkout failed: error: unable to write file a.txt\nerror: unable to write file b.txt"),
        GitError("git update-ref failed: fatal: cannot update ref 'refs/x': couldn't write 'refs/x.lock'"),
    ],
)
def test_a_snapshot_that_meets_a_full_disk_is_taken_by_the_next_run(repo, project, monkeypatch, error):
    with monkeypatch.context() as patch:
        patch.setattr(snapshot, "_save", failing(error))
        with pytest.raises(TowpathError, match="disk is full"):
            project.run(repo.plan("a"))

    assert project.run().exit_code == 0
    assert len(repo.starts()) == 1
