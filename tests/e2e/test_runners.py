"""One suite for every runner: a task goes the same way wherever its attempts run."""

import signal
from contextlib import closing

import pytest

from tests.support import temporal
from tests.support.cursor import Cursor
from tests.support.scratch import until


class Local:
    def __init__(self, repo):
        self.agent = repo.agent

    def refs(self):
        return []


@pytest.fixture(params=["local", "temporal", "cursor"])
def runner(request, repo):
    if request.param == "temporal":
        with closing(temporal.Fleet(repo, request.getfixturevalue("temporal_server"))) as fleet:
            fleet.worker()
            yield fleet
    elif request.param == "cursor":
        with closing(Cursor(repo)) as cursor:
            yield cursor
    else:
        yield Local(repo)


def test_work_is_checked_fixed_and_landed_with_the_agents_message(repo, runner):
    repo.commit({"old": "x\n", ".gitignore": ".env\n"})
    repo.write({".env": "secret\n", "notes.md": "untracked\n"})
    repo.write({"p.md": "1. a `accept: grep -q right a.txt`\n2. b, as `notes.md` says\n"})
    runner.agent(
        """case "$TOWPATH_TASK $TOWPATH_ROLE" in
        "a implement") echo wrong > a.txt; git rm -q old; git add a.txt; git commit -qm 'Replace the old file';;
        "a fix") test ! -e old && sed s/wrong/right/ a.txt > "$OUT/a" && cp "$OUT/a" a.txt;;
        *) cat a.txt notes.md > b.txt; chmod +x b.txt; git add b.txt; git commit -qm 'Add b';;
        esac""",
        '[worktree]\ncopy = [".env"]',
    )
    before = repo.fingerprint()
    repo.towpath("run", "p.md")

    assert [role for _, role, _ in repo.starts()] == ["implement", "fix", "implement"]
    assert len(repo.landed()) == 2
    assert repo.files() == {"README", ".gitignore", "a.txt", "b.txt"}
    assert repo.show("b.txt") == "right\nuntracked"
    assert repo.git("ls-tree", "towpath/p", "b.txt").startswith("100755")
    assert repo.git("log", "-1", "--format=%s by %an", "towpath/p") == "Add b by Test"
    assert len(repo.events("exited")) == 3
    assert repo.fingerprint() == before
    assert runner.refs() == []


def test_an_attempt_is_followed_live_survives_its_supervisor_and_runs_once(repo, runner):
    runner.agent("echo ::towpath phase test; await on; echo second; await end; echo a > a.txt; echo third")
    supervisor = repo.start("run", repo.plan("a"))
    repo.await_status("a", "running")
    until(lambda: repo.task("a").phase == "test", "the phase")
    task = repo.task("a")
    assert (task.host is None) == isinstance(runner, Local)
    assert (task.host or "") in task.detail

    repo.kill(supervisor)
    supervisor = repo.start("run")
    until(lambda: len(repo.events("started")) == 2, "the next supervisor")
    logs = repo.start("logs", "a", "-f")
    repo.release("on")
    assert "second\n" in iter(logs.stdout.readline, "")
    repo.release("end")
    repo.finish(supervisor)

    assert logs.stdout.read().split() == ["third"]
    assert repo.towpath("logs", "a").stdout.count("second") == 1
    assert repo.landed() == ["a"]
    assert len(repo.starts()) == len(repo.events("spawned")) == 1


def test_cancel_and_ctrl_c_stop_attempts_keep_their_work_and_cost_nothing(repo, runner):
    runner.agent('echo half > "$TOWPATH_TASK.txt"; touch "$OUT/$TOWPATH_TASK"; await never')
    supervisor = repo.start("run", repo.plan("a", "b"))
    repo.await_file("a")
    repo.await_file("b")
    repo.towpath("cancel", "a")
    until(lambda: repo.events("saved", "a"), "the cancelled work")
    supervisor.send_signal(signal.SIGINT)
    repo.finish(supervisor, 130)

    assert repo.states() == {"a": "cancelled", "b": "ready no-supervisor"}
    assert repo.task("b").attempts == 0
    saved = {event["task"]: event["snapshot"] for event in repo.events("saved")}
    assert [repo.show(f"{task}.txt", saved[f"p/{task}"]) for task in "ab"] == ["half", "half"]
    assert repo.job_processes() == runner.refs() == []


def test_a_stall_escalates_from_its_work_and_a_transient_failure_does_not(repo, runner):
    runner.agent(
        """case "$TOWPATH_TASK $TOWPATH_TIER" in
        "a mid") echo half > a.txt; echo ::towpath phase test; await never;;
        "a strong") echo whole >> a.txt;;
        *) test -e b.txt || { echo half > b.txt; exit 75; }; echo whole >> b.txt;;
        esac""",
        '[timeouts]\nphases = { test = "1s" }\n[limits]\nbackoff = "10ms"',
    )
    repo.towpath("run", repo.plan("a", "b"))

    assert [tier for _, _, tier in repo.starts("a")] == ["mid", "strong"]
    assert [tier for _, _, tier in repo.starts("b")] == ["mid", "mid"]
    assert repo.show("a.txt") == repo.show("b.txt") == "half\nwhole"


def test_what_an_agent_says_is_heard_and_a_reviews_edits_are_dropped(repo, runner):
    runner.agent(
        """case "$TOWPATH_TASK $TOWPATH_ROLE" in
        "a implement") echo a > a.txt;;
        "a review") touch stray; test -e a.txt && echo ::towpath approve;;
        *) echo ::towpath blocked Which port?;;
        esac"""
    )
    repo.towpath("run", repo.plan("a", "b"), "--review", code=4)

    assert repo.states() == {"a": "done", "b": "blocked agent-blocked"}
    assert repo.task("b").detail == "Which port?"
    assert repo.files() == {"README", "a.txt"}
    assert runner.refs() == []
