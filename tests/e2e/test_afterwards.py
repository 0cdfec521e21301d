from pathlib import Path


def test_a_plan_is_mended_reverted_retried_and_merged(repo):
    repo.agent()
    repo.towpath("run", repo.plan("a", {"id": "b", "check": "test -e by-hand"}), "--suite", "true", code=1)

    Path(repo.json("open", "b")["path"], "by-hand").touch()
    repo.towpath("finish", "b")
    repo.towpath("revert", "a")
    assert repo.task("a").status == "cancelled"
    assert "a.txt" not in repo.files()

    repo.towpath("retry", "a", "--note", "Try again")
    repo.towpath("run")
    repo.commit({"mine": "moved\n"})
    repo.towpath("merge", "p")
    assert repo.files("main") >= {"a.txt", "b.txt", "by-hand", "mine"}
    assert repo.json("gc")["refs"]
