"""What a person is asked before a merge lands, syncing a plan's branch, and ticking its file."""

import os
import pty

import pytest

from tests.support.suites import acting
from tests.support.terminal import Terminal

FIX = "echo I kept both; echo both > f; printf 'x\\033[8m\\000\\n' > extra"


def conflicting(repo, fix=FIX, config=""):
    repo.commit({"f": "base\n"})
    acts = {"a implement": "echo mine > f", "merge *": fix, "sync *": fix}
    acting(repo, acts, f"limits.escalations = 0\n{config}")
    repo.towpath("run", repo.plan("a", "b"), "--suite", "! grep -r '^<<<<' f")
    return repo.commit({"f": "theirs\n", "new": "on main\n"})


def test_a_terminal_is_asked_about_what_the_report_flags_and_only_once(repo):
    repo.commit({"tests/test_old.py": "def test_old(): pass\n"})
    acting(repo, {"a implement": "rm tests/test_old.py", "idle *": "echo '::towpath no-change it is there'"})
    repo.towpath("run", repo.plan("a", "idle"), "--suite", "true")
    before = repo.git("rev-parse", "main")

    refusing = Terminal(repo, "merge", "p")
    refusing.answer("Go on?", "")
    assert "test_old" in refusing.finish(2)
    assert (repo.git("rev-parse", "main"), repo.json("status")["plans"][1:]) == (before, [])

    agreeing = Terminal(repo, "merge", "p")
    agreeing.answer("Go on?", "y")
    agreeing.finish()
    repo.towpath("run", repo.plan("a", "idle", "b"))
    assert "Go on?" not in Terminal(repo, "merge", "p").finish()
    assert sorted(repo.landed("main")) == ["a", "b"]


def test_an_agents_fix_is_shown_apart_before_it_lands_and_stays_afterwards(repo):
    main = conflicting(repo)

    refusing = Terminal(repo, "merge", "p")
    refusing.answer("Land it with this fix?", "n")
    shown = refusing.finish(4)
    assert all(
        part in shown
        for part in ("-<<<<<<< main", "->>>>>>> towpath/p", "  > I kept both", "+both", "+x<ESC>[8m<NUL>")
    )
    assert "b.txt" not in shown
    repo.towpath("run", code=4)
    repo.towpath("merge", "p", code=4)
    assert repo.git("rev-parse", "main") == main

    agreeing = Terminal(repo, "merge", "p")
    agreeing.answer("Land it with this fix?", "y")
    agreeing.finish()
    assert (repo.show("f", "main"), len(repo.starts("merge"))) == ("both", 1)

    repo.towpath("gc")
    repo.git("gc", "--quiet", "--prune=now")
    patch = repo.towpath("diff", "p+merge/merge").stdout
    assert [line[6:] for line in patch.splitlines() if line.startswith("+++")] == ["extra", "f"]
    why = repo.json("why", "merge")
    assert (why["status"], why["commit"]) == ("done", repo.git("rev-parse", "main"))
    assert {"conflict", "approved", "merge-fixed"} <= {event["type"] for event in why["story"]}
    assert "attempt 1: fix" in repo.towpath("logs", "merge").stdout
    assert [plan["name"] for plan in repo.json("status")["plans"]] == ["p"]


def test_a_second_fix_needs_its_own_approval_and_yes_asks_for_none(repo):
    conflicting(repo, "echo $TOWPATH_ATTEMPT > f")
    repo.towpath("merge", "p", "--ask", code=4)
    repo.towpath("approve", "merge")
    repo.commit({"f": "theirs again\n"})
    repo.towpath("run", code=4)

    Terminal(repo, "merge", "p", "--yes").finish()
    assert (sorted(repo.landed("main")), len(repo.starts("merge"))) == (["a", "b"], 2)


def test_sync_brings_the_branch_in_tested_and_leaves_a_fast_forward(repo):
    main = conflicting(repo, config='[verify]\nprotect = ["new"]')
    assert "main has 1 commit that towpath/p lacks" in repo.towpath("status").stdout
    assert "towpath sync p" in repo.towpath("status").stdout

    repo.towpath("sync", "p")

    assert (repo.git("rev-parse", "main"), repo.git("rev-parse", "towpath/p^2")) == (main, main)
    assert (repo.show("f"), repo.show("new")) == ("both", "on main")
    assert repo.json("status")["plans"][0]["behind"] == 0
    assert "on main" not in repo.towpath("diff", "p").stdout
    assert "+both" in repo.towpath("diff", "sync").stdout
    assert "nothing to sync" in repo.towpath("sync", "p").stdout
    repo.towpath("revert", "b")
    repo.towpath("merge", "p")
    assert repo.git("rev-parse", "main") == repo.git("rev-parse", "towpath/p")

    assert [one["kind"] for one in repo.json("report")["to_look_at"]] == ["agent-merge"]
    repo.towpath("retry", "b")
    repo.towpath("run")
    assert "Go on?" not in Terminal(repo, "merge", "p").finish()


def test_a_sync_that_fails_lands_nothing(repo):
    conflicting(repo, "true")
    tip = repo.git("rev-parse", "towpath/p")

    assert "towpath open p+sync/sync" in repo.towpath("sync", "p", code=1).stdout
    assert repo.git("rev-parse", "towpath/p") == tip

    folder = repo.json("open", "sync")["path"]
    repo.write({f"{folder}/f": "by hand\n", f"{folder}/deep/file": "x\n"})
    assert "name the task" in repo.towpath("finish", code=2).stderr
    repo.towpath("finish", "-C", f"{folder}/deep")
    assert (repo.show("f"), repo.git("rev-parse", "towpath/p^")) == ("by hand", tip)


def test_a_sync_does_not_bring_back_what_the_plan_has_reverted(repo):
    repo.agent()
    repo.towpath("run", repo.plan("a", "b"))
    repo.git("merge", "--squash", "towpath/p")
    repo.git("commit", "-m", "Squashed")
    assert repo.json("status")["plans"][0]["behind"] == 0
    repo.towpath("revert", "a")

    repo.towpath("sync", "p")
    repo.towpath("merge", "p")

    assert repo.files("main") == {"README", "b.txt"}


@pytest.mark.parametrize(("how", "first"), [("--ff", "merge"), ("--ff", "sync"), ("--squash", "merge")])
def test_work_that_is_redone_after_both_branches_reverted_it_is_merged_whole(repo, how, first):
    repo.agent()
    repo.towpath("run", repo.plan("a"))
    repo.git("merge", how, "towpath/p")
    if how == "--squash":
        repo.git("commit", "-m", "Squashed")
    repo.git("revert", "--no-edit", "main")
    repo.towpath("revert", "a")
    repo.towpath("retry", "a")
    repo.towpath("run")

    repo.towpath(first, "p")
    repo.towpath("merge", "p")

    assert repo.files("main") == {"README", "a.txt"}


def test_a_revert_reaches_a_copy_that_was_squashed_and_touched_up(repo):
    acting(repo, {"a implement": "printf 'one\\ntwo\\n' > f", "merge *": "rm f"})
    repo.towpath("run", repo.plan("a", "b"))
    repo.git("merge", "--squash", "towpath/p")
    repo.commit({"f": "one\ntwo, touched up\n"})

    assert "main still has that work" in repo.towpath("revert", "a").stdout
    repo.towpath("merge", "p", "--ask", code=4)


def test_a_revert_leaves_a_line_that_the_user_happens_to_have_added_too(repo):
    repo.commit({"f": "1\n2\n3\n4\n"})
    acting(repo, {"a implement": "printf 'shared\\n1\\n2\\n3\\n4\\nown\\n' > f"})
    repo.towpath("run", repo.plan("a", "b"))
    repo.commit({"f": "shared\n1\n2\n3\n4\n"})

    assert "still has that work" not in repo.towpath("revert", "a").stdout
    repo.towpath("merge", "p")

    assert repo.show("f", "main") == "shared\n1\n2\n3\n4"


def test_a_branch_that_never_had_a_line_is_not_taken_for_its_removal(repo):
    old = repo.commit({"f": "1\n2\n3\n4\n"})
    repo.commit({"f": "1\n2\n3\n4\nunwanted\n"})
    acting(repo, {"a implement": "printf '1\\n2\\n3\\n4\\n' > f"})
    repo.towpath("run", repo.plan("a"))
    repo.git("switch", "-c", "side", old)
    repo.commit({"f": "one\n2\n3\n4\n"})
    repo.git("switch", "main")
    repo.git("merge", "--no-edit", "side")

    repo.towpath("merge", "p")

    assert repo.show("f", "main") == "one\n2\n3\n4"


@pytest.mark.parametrize("how", ["squash", "cherry-pick"])
def test_a_plan_that_was_merged_by_hand_stays_merged_when_its_files_change(repo, how):
    repo.agent()
    repo.towpath("run", repo.plan("a", "b"))
    repo.commit({"other": "x\n"})
    if how == "squash":
        repo.git("merge", "--squash", "towpath/p")
        repo.git("commit", "-m", "Squashed")
    else:
        repo.git("cherry-pick", "main..towpath/p")
    repo.git("rm", "a.txt")
    repo.commit({"b.txt": "edited\n"})
    assert (repo.json("report")["to_merge"], repo.json("status")["plans"][0]["behind"]) == ([], 0)

    repo.towpath("run", repo.plan("a", "b", "c"))
    repo.towpath("merge", "p")

    assert (repo.files("main"), repo.show("b.txt", "main")) == (
        {"README", "other", "b.txt", "c.txt"},
        "edited",
    )


def test_a_merge_that_no_agent_could_fix_is_credited_to_the_person(repo):
    conflicting(repo, "echo '::towpath blocked which one?'")
    repo.towpath("merge", "p", code=4)
    opened = repo.json("open", "merge")
    assert "in each marked conflict, main's side is first" in opened["warnings"]
    repo.write({f"{opened['path']}/f": "by hand\n"})

    assert "with a fix by hand" in repo.towpath("finish", "merge").stdout


def test_a_fix_that_keeps_one_side_of_a_marked_conflict_is_flagged(repo):
    conflicting(repo, "echo mine > f")
    repo.towpath("merge", "p")

    (side,) = repo.json("report")["dropped_sides"]
    assert (side["path"], side["side"], "theirs" in repo.git("show", side["blob"])) == ("f", "landed", True)


def test_a_revert_calls_off_a_waiting_sync_and_a_merge_that_was_asked_about(repo):
    conflicting(repo)
    tip = repo.git("rev-parse", "towpath/p")
    repo.towpath("merge", "p", "--tip", "0" * 40, code=2)
    repo.towpath("merge", "p", "--ask", "--tip", tip[:7], code=4)
    repo.towpath("sync", "p", "--ask", code=4)
    repo.commit({"more": "x\n"})
    repo.towpath("sync", "p", code=4)

    said = repo.towpath("revert", "b").stdout

    assert all(f"again: towpath {command} p" in said for command in ("merge", "sync"))
    assert [plan["name"] for plan in repo.json("status")["plans"]] == ["p"]


def test_a_fix_waits_if_a_person_is_there_and_cannot_be_asked(repo):
    conflicting(repo)
    master, keyboard = pty.openpty()
    with os.fdopen(master), os.fdopen(keyboard) as stdin:
        repo.finish(repo.start("merge", "p", stdin=stdin), 4)

    assert "To ask again: towpath merge p" in repo.towpath("cancel", "merge").stdout
    why = repo.json("why", "merge")
    assert (why["remedy"], "towpath merge p" in why["detail"]) == (None, True)


def test_work_that_git_has_undone_is_flagged_and_not_ticked(repo):
    acting(repo, {"one implement": "echo 1 > f", "two implement": "echo 2 >> f"})
    repo.commit({"p.md": "1. [ ] One\n2. [ ] Two\n3. [ ] Three\n"})
    repo.towpath("run", "p.md", "--suite", "true")
    repo.towpath("merge", "p")
    assert repo.json("report")["to_look_at"] == []
    repo.git("revert", "--no-edit", "main~1", "main~2")
    repo.towpath("sync", "p")

    (concern,) = repo.json("report")["to_look_at"]
    assert (concern["kind"], concern["text"].partition(" landed")[0]) == ("undone", "p/one, p/two")
    assert "verified on that branch: p/one, p/two" in repo.towpath("merge", "p", "--tick").stdout
    assert repo.show("p.md", "main") == "1. [ ] One\n2. [ ] Two\n3. [x] Three"


def test_the_report_flags_what_an_agent_did_to_its_own_test_to_test_data_and_to_the_plan(repo):
    repo.commit({"p.md": "- [ ] One\n- [ ] Two\n", **{f"tests/data/{n}.toml": f"{n}\n" for n in range(20)}})
    acts = {
        "one implement": "echo 1 > f; echo false > tests/test_f.sh",
        "one fix": "echo true > tests/test_f.sh",
        "two implement": "rm -r tests/data; echo '- [x] One' > p.md",
    }
    acting(repo, acts)
    repo.towpath("run", "p.md", "--suite", "! grep -rq false tests")

    found = [(one["kind"], one["task"]) for one in repo.json("report")["to_look_at"]]
    assert found == [("deleted-test", "p/two"), ("tests-fixed", "p/one"), ("edited-plan", "p/two")]


def test_a_dropped_task_is_not_taken_for_a_sync(repo):
    repo.agent()
    repo.towpath("add", repo.plan("a", "sync-users"))
    repo.towpath("cancel", "sync-users")
    repo.towpath("add", repo.plan("a"))

    assert "There is no task" in repo.towpath("why", "p/sync-users", code=2).stderr


def test_a_new_plan_says_that_an_earlier_one_is_unmerged(repo):
    repo.agent()
    repo.towpath("run", repo.plan("a"))

    declining = Terminal(repo, "run", repo.plan("b", name="q"))
    declining.answer("Run it?", "n")
    assert "It starts without the work of p" in declining.finish(2)
    assert "towpath merge p; towpath sync q" in repo.towpath("add", repo.plan("b", name="q")).stderr
    repo.towpath("merge", "p")
    assert "not merged" not in repo.towpath("add", repo.plan("c", name="r")).stderr
    repo.towpath("sync", "q")
    repo.towpath("run")
    assert repo.files("towpath/q") == {"README", "a.txt", "b.txt"}


PLAN = "# Work  \r\n\r\n- [ ] One\r\n- [ ] Two [approval]\r\n- [ ] Three"


def test_tick_makes_one_commit_on_the_file_as_it_is_now(repo):
    repo.agent()
    (repo.root / "p.md").write_bytes(PLAN.encode())
    repo.towpath("run", "p.md", code=4)
    assert "p.md is not committed on main" in repo.towpath("merge", "p", "--tick").stdout
    repo.git("add", "p.md")
    repo.git("commit", "-m", "Add the plan")

    repo.towpath("merge", "p", "--tick")

    ticked = PLAN.replace("[ ] One", "[x] One").replace("[ ] Three", "[x] Three")
    assert (repo.root / "p.md").read_bytes() == ticked.encode()
    assert repo.git("log", "--name-only", "--format=%s", "-2").split("\n")[2:4] == ["p.md", "Add the plan"]
    assert not repo.json("status")["plans"][0]["file_changed"]
    assert "no landed task has an empty one" in repo.towpath("merge", "p", "--tick").stdout

    repo.towpath("approve", "two")
    repo.towpath("run", "p.md")
    repo.towpath("merge", "p", "--tick")
    assert (repo.root / "p.md").read_bytes() == PLAN.replace("[ ]", "[x]").encode()

    assert "may still be ticked" in repo.towpath("revert", "one").stdout
    repo.towpath("retry", "one")
    repo.towpath("run", "p.md")
    assert "one.txt" in repo.files()


def test_a_tick_that_cannot_land_at_once_is_called_off(repo):
    repo.agent()
    repo.commit({"p.md": "- [ ] One\n"})
    repo.towpath("run", "p.md")
    repo.write({"p.md": "- [ ] One\n- [ ] Two\n"})

    assert "again: towpath merge p --tick" in repo.towpath("merge", "p", "--tick", code=4).stdout
    assert repo.json("status")["needs"] == []

    repo.git("commit", "-am", "Add a task")
    repo.towpath("merge", "p", "--tick")
    assert repo.show("p.md", "main") == "- [x] One\n- [ ] Two"


def test_no_agent_fixes_a_tick(repo):
    repo.agent()
    repo.commit({"p.md": "- [ ] One\n"})
    repo.towpath("run", "p.md", "--suite", "! grep -F '[x]' p.md")

    assert "with its change the suite" in repo.towpath("merge", "p", "--tick", code=1).stdout

    assert (repo.landed("main"), repo.show("p.md", "main"), len(repo.starts())) == (["one"], "- [ ] One", 1)
    assert repo.json("status")["needs"] == []
