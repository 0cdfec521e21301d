import shutil

import pytest

import towpath


@pytest.fixture
def project(repo, monkeypatch):
    repo.agent()
    return repo.enter(monkeypatch).project


def forget_state(repo):
    shutil.rmtree(repo.root / ".git/towpath")


def test_a_reverted_task_is_cancelled_and_starts_again_without_its_work(repo, project):
    plan = repo.plan("a", {"id": "b", "after": ["a"]}, {"id": "c", "after": ["a"], "approval": True})
    project.run(plan, suite="true")
    project.approve("c")

    assert "depend on it, and stay: p/b" in repo.towpath("revert", "a").stdout

    assert repo.git("log", "-1", "--format=%B", "towpath/p") == 'Revert "Do a"\n\nTowpath-Reverts: p/a'
    assert repo.files() == {"README", "b.txt"}
    assert repo.states() == {"a": "cancelled", "b": "done", "c": "blocked dependency-failed"}
    with pytest.raises(towpath.UsageError, match="is cancelled, so there is nothing to revert"):
        project.revert("a")

    repo.agent('echo again >> "$TOWPATH_TASK.txt"')
    project.retry("a", note="Use the other table")
    assert project.run().exit_code == 0
    assert "Use the other table" in repo.prompts("a")[-1]
    assert repo.show("a.txt") == "again"
    assert project.revert("a").exit_code == 0
    assert repo.files() == {"README", "b.txt", "c.txt"}


def test_with_the_state_deleted_a_reverted_task_is_not_taken_for_landed(repo, project):
    plan = repo.plan("a", "ab")
    project.run(plan)
    project.revert("a")
    forget_state(repo)

    assert project.add(plan)[0].already_landed == ("ab",)


def test_a_batch_member_goes_with_its_fix_even_after_the_state_was_deleted(repo, project):
    repo.agent('echo x > "$TOWPATH_TASK-$TOWPATH_ROLE"')
    plan = repo.plan("a", "b")
    project.run(plan, batch="both", suite="test ! -e a-implement -o -e a-fix")
    assert sorted(repo.landed()) == ["a", "a", "b"]
    forget_state(repo)
    project.add(plan)

    assert project.revert("a").exit_code == 0
    assert repo.files() == {"README", "b-implement"}


def test_a_revert_that_conflicts_is_fixed_by_an_agent(repo, project):
    repo.agent('echo "$TOWPATH_TASK" > shared')
    project.run(repo.plan("a", {"id": "b", "after": ["a"]}))

    assert project.revert("a").exit_code == 0

    assert repo.starts()[-1][:2] == ("revert-a", "fix")
    assert repo.show("shared") == "revert-a"
    assert repo.states() == {"a": "cancelled", "b": "done"}


def test_a_revert_that_breaks_the_suite_does_not_land_and_can_be_called_off(repo, project):
    repo.agent('[ "$TOWPATH_PLAN" != p ] || touch "$TOWPATH_TASK"', 'limits.suspect_window = "0s"')
    project.run(repo.plan("a", {"id": "b", "after": ["a"]}), suite="test ! -e b -o -e a")
    tip = repo.git("rev-parse", "towpath/p")

    assert project.revert("a").exit_code == 1

    assert repo.git("rev-parse", "towpath/p") == tip
    project.cancel("revert-a")
    assert repo.states() == {"a": "done", "b": "done"}
