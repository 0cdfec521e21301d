from pathlib import Path

import pytest

import towpath

NO_HOLD = 'limits.suspect_window = "0s"\n'


@pytest.fixture
def project(repo, monkeypatch):
    repo.agent()
    return repo.enter(monkeypatch).project


def tip(repo, branch="main"):
    return repo.git("rev-parse", branch)


def test_it_fast_forwards_then_takes_only_what_is_new_and_starts_no_other_task(repo, project):
    project.add(repo.plan("a", {"id": "b", "approval": True}), suite="echo ran >> $OUT/suite")
    assert "nothing has landed" in project.merge("p").notes[0]
    project.run()
    project.approve("b")
    repo.write({"README": "an edit that is in nobody's way\n"})

    assert "when it began: p/b" in repo.towpath("merge", "p").stdout
    assert tip(repo) == tip(repo, "towpath/p")
    assert (repo.root / "a.txt").exists()
    assert repo.git("diff", "--name-only") == "README"
    assert repo.states() == {"a": "done", "b": "ready no-supervisor"}
    assert "has reached main" in repo.towpath("merge", "p").stdout

    project.run()
    moved = repo.commit({"a.txt": "improved\n"})
    (repo.out / "suite").unlink()
    assert project.merge("p").exit_code == 0
    assert repo.git("log", "-1", "--format=%P").split() == [moved, tip(repo, "towpath/p")]
    assert (repo.landed("main"), repo.show("a.txt", "main")) == (["a", "b"], "improved")
    assert (repo.out / "suite").read_text() == "ran\n"

    project.revert("b")
    assert project.merge("p").exit_code == 0
    assert repo.files("main") == {"README", "a.txt"}


def test_an_edit_in_the_way_is_kept_and_the_merge_waits_for_it(repo, project):
    project.run(repo.plan("a"))
    repo.write({"a.txt": "mine\n"})
    mine = repo.fingerprint()

    assert "target-dirty" in repo.towpath("merge", "p", code=4).stdout

    assert repo.fingerprint() == mine
    (repo.root / "a.txt").unlink()
    assert project.merge("p").exit_code == 0
    assert repo.landed("main") == ["a"]


def test_a_conflict_is_fixed_by_an_agent_and_each_task_keeps_its_commit(repo, project):
    project.run(repo.plan("a", "b"), suite="true")
    repo.commit({"a.txt": "mine\n"})
    repo.agent("grep -q '^<<<<<<<' a.txt && echo both > a.txt")
    branch = tip(repo, "towpath/p")

    assert project.merge("p").exit_code == 0

    assert (repo.root / "a.txt").read_text() == "both\n"
    assert sorted(repo.landed("main")) == ["a", "b"]
    assert tip(repo, "main^2") == tip(repo, "towpath/p") == branch
    assert repo.states() == {"a": "done", "b": "done"}


def test_nothing_of_a_merge_lands_while_the_suite_is_red_and_it_can_be_mended_by_hand(repo, project):
    project.run(repo.plan("a", "b"), suite="test ! -e mine -o ! -e b.txt -o -e glue")
    moved = repo.commit({"mine": ""})
    repo.agent("true", NO_HOLD + "limits.attempts = 1")

    assert "towpath open p+merge/merge" in repo.towpath("merge", "p", code=1).stdout
    assert tip(repo) == moved

    Path(project.open("p+merge/merge").path, "glue").touch()
    assert project.finish("p+merge/merge").exit_code == 0
    assert sorted(repo.landed("main")) == ["a", "b"]
    assert repo.states() == {"a": "done", "b": "done"}


def test_a_red_main_is_not_blamed_on_the_plan(repo, project):
    project.run(repo.plan("a"), suite="test ! -e broken")
    moved = repo.commit({"broken": ""})

    assert project.merge("p").exit_code == 4
    assert (repo.states()["merge"], tip(repo), len(repo.starts())) == ("blocked base-red", moved, 1)

    repo.git("merge", "towpath/p")
    assert project.merge("p").exit_code == 0
    assert repo.states() == {"a": "done"}


def test_an_agent_cannot_settle_a_merge_by_dropping_the_work(repo, project):
    project.run(repo.plan("a"))
    repo.commit({"a.txt": "mine\n"})
    repo.agent("echo mine > a.txt; echo '::towpath no-change main is fine'", NO_HOLD + "limits.attempts = 1")

    assert project.merge("p").exit_code == 4
    assert not repo.events("merged")


def test_a_plan_goes_to_the_branch_it_forked_from_wherever_the_checkout_is_now(repo, project):
    project.run(repo.plan("a"), onto="feature")
    repo.git("switch", "-qc", "other")
    mine = repo.fingerprint()

    assert project.merge("p").exit_code == 0

    assert repo.landed("main") == ["a"]
    assert repo.fingerprint() == mine


def test_a_plan_with_nowhere_to_go_says_so(repo, project):
    project.run(repo.plan("a"), onto="main")
    assert project.merge("p").notes == ("There is nothing to merge: p lands on main itself.",)

    repo.git("switch", "-q", "--detach")
    project.run(repo.plan("b", name="q"))
    with pytest.raises(towpath.UsageError, match="git merge towpath/q"):
        project.merge("q")
