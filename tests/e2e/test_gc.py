from pathlib import Path

import pytest

MENDABLE = {"id": "b", "check": "test -e by-hand"}


@pytest.fixture
def project(repo, monkeypatch):
    repo.agent(config='limits.attempts = 1\nworktree.teardown = "pwd >> $OUT/torn-down"')
    return repo.enter(monkeypatch).project


def saved(repo):
    return set(repo.git("for-each-ref", "--format=%(refname)", "refs/towpath/saved").split())


def worktrees(repo):
    listed = repo.git("worktree", "list", "--porcelain").splitlines()
    return {line.removeprefix("worktree ") for line in listed if line.startswith("worktree ")}


def test_only_the_traces_of_landed_work_go(repo, project):
    assert repo.json("gc")["refs"] == []
    project.run(repo.plan("a", MENDABLE), suite="true")
    repo.git("worktree", "add", "-q", "--detach", str(repo.folder / "mine"))
    repo.git("update-ref", "refs/towpath/saved/mine", "HEAD")
    opened = project.open("b").path
    refs, trees, mine = saved(repo), worktrees(repo), repo.fingerprint()

    would = repo.json("gc", "--dry-run")
    assert (saved(repo), worktrees(repo), would["logs"]) == (refs, trees, [])
    assert repo.json("gc") == would | {"dry_run": False}

    assert refs - saved(repo) == {event["ref"] for event in repo.events("saved", "a")}
    assert worktrees(repo) == {str(repo.root), str(repo.folder / "mine"), opened}
    assert project.gc(older_than="0s").logs
    repo.towpath("logs", "a", code=None)
    assert "test -e by-hand" in "".join(project.logs("b"))
    repo.git("gc", "-q", "--prune=now")
    assert "+b" in project.diff("b")
    assert repo.fingerprint() == mine
    assert "7 days" in repo.towpath("gc", "--older-than", "7 days", code=2).stderr


def test_an_opened_worktree_goes_once_all_that_is_in_it_has_landed(repo, project):
    project.run(repo.plan(MENDABLE))
    folder = Path(project.open("b").path)
    (folder / "by-hand").touch()
    project.finish("b")
    (folder / "afterthought").touch()

    project.gc()
    assert folder.exists()

    (folder / "afterthought").unlink()
    repo.towpath("gc", cwd=folder)
    assert (worktrees(repo), saved(repo)) == ({str(repo.root)}, set())
    assert str(folder) in (repo.out / "torn-down").read_text().split()


def test_work_that_was_set_aside_or_that_no_branch_holds_is_kept(repo, project):
    project.run(repo.plan(MENDABLE))
    set_aside = saved(repo)
    repo.agent("touch by-hand")
    project.retry("b", fresh=True)
    project.run()
    assert project.gc(dry_run=True).refs == sorted(saved(repo) - set_aside) != []

    repo.git("branch", "-D", "towpath/p")

    assert project.gc(older_than="0s").refs == []


def test_a_running_attempt_is_left_alone(repo, project):
    repo.agent('touch "$TOWPATH_TASK" "$OUT/at-$TOWPATH_TASK"; [ "$TOWPATH_TASK" = a ] || await go')
    run = repo.start("run", repo.plan("a", "slow"))
    repo.await_status("a", "done")
    repo.await_file("at-slow")

    removed = project.gc(older_than="0s").worktrees

    assert not any(Path(path).exists() for path in removed)
    repo.release("go")
    repo.finish(run)
    assert (repo.landed(), len(repo.starts())) == (["a", "slow"], 2)
