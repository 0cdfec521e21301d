"""Flags and config keys, followed from the command line to their effect."""

import json

import pytest
from click.testing import CliRunner

from tests.support.scratch import WRITES_ITS_FILE
from towpath.cli.main import towpath


@pytest.fixture
def call(repo, monkeypatch):
    """Runs a command in this process, and gives the JSON that it prints."""
    repo.enter(monkeypatch)
    monkeypatch.chdir(repo.root)

    def call(*words):
        result = CliRunner().invoke(towpath, [*map(str, words), "--json"], catch_exceptions=False)
        documents = [json.loads(line) for line in result.stdout.splitlines()]
        return documents if words[0] == "events" else documents[0]

    return call


def test_a_plan_is_shown_outside_any_repository_as_the_flags_say(repo, call):
    (repo.out / "steps.txt").write_text("# Group\n\n- one\n- two\n")

    def order(*flags):
        shown = call("-C", repo.out, "plan", "steps.txt", "--format", "markdown", *flags)
        return shown["outline"]["steps"]

    assert order() == [["one", "two"]]
    assert order("--in-order") == [["one"], ["two"]]
    assert order("--unit", "group") == [["group"]]
    assert [path.name for path in repo.out.iterdir()] == ["steps.txt"]


def test_submitting_flags_reach_the_tasks_and_approving_a_plan_lifts_only_its_hold(repo, call):
    repo.agent()
    (repo.root / "towpath.toml").rename(repo.root / "other.toml")
    flags = ("--config", "other.toml", "--onto", "work")
    call("add", repo.plan("first"), "--name", "before", *flags)
    plan = repo.plan("plain", {"id": "gated", "approval": True})
    call("add", plan, *flags, "--after", "first", "--priority", 7, "--tier", "strong", "--hold")

    def standing():
        return [(task["reason"], task["priority"], task["tier"]) for task in call("status", "p")["tasks"]]

    assert standing() == [("dependency", 7, "strong")] * 2
    call("skip", "before/first")
    assert standing() == [("approval", 7, "strong")] * 2
    call("approve", "p")
    call("prioritize", "plain", -2)
    assert standing() == [("no-supervisor", -2, "strong"), ("approval", 7, "strong")]
    story = call("events", "--task", "plain")
    assert {event["task"] for event in story} == {"p/plain"}
    assert [event["priority"] for event in story if event["type"] == "priority"] == [-2]


def test_a_missing_accept_file_fails_and_a_fresh_retry_starts_from_nothing_on_its_tier(repo, call):
    body = 'if [ "$TOWPATH_TIER" = mid ]; then touch wrong.txt; else touch "the file"; fi'
    repo.agent(body, "limits = { fixes = 0, escalations = 0 }")
    (repo.out / "p.md").write_text("- one `accept-file: the file`\n")

    assert call("run", repo.out / "p.md", "--model", "big")["counts"]["failed"] == 1
    call("retry", "one", "--fresh", "--tier", "strong")
    assert call("run")["counts"]["done"] == 1

    assert repo.files() == {"README", "the file"}
    assert [(event["tier"], event["model"]) for event in repo.events("spawned")] == [
        ("mid", "big"),
        ("strong", "big"),
    ]
    assert "wrong.txt" in repo.files(repo.events("saved")[0]["ref"])


def test_work_forks_from_the_branch_that_the_user_was_on_and_worktrees_stay_few(repo, call):
    repo.agent(f"test -e feature.txt && {WRITES_ITS_FILE}")
    main = repo.git("rev-parse", "main")
    repo.git("switch", "-qc", "feature")
    repo.commit({"feature.txt": "x\n"})
    call(
        "add", repo.plan("a", "b", "c", "d", {"id": "e", "inputs": [{"path": "README", "sha256": "0" * 64}]})
    )
    repo.git("switch", "-q", "main")

    status = call("run", "--slots", 1)

    assert status["plans"][0]["forked_from"] == "feature"
    assert repo.landed() == ["a", "b", "c", "d"]
    assert repo.task("e").reason == "missing-input"
    assert repo.git("rev-parse", "main") == main
    assert len(repo.git("worktree", "list").splitlines()) <= 3


def test_a_red_base_is_not_remembered_from_one_run_to_the_next(repo, call):
    repo.agent()
    (task,) = call("run", repo.plan("a"), "--suite", 'test -e "$OUT/mended"')["tasks"]
    assert task["reason"] == "base-red"
    repo.release("mended")
    assert call("run")["counts"]["done"] == 1


def test_a_draft_is_opened_as_one_and_is_left_to_a_person(repo, github):
    github.attach(repo)
    repo.agent(config=github.table(poll="100ms", draft=True, merge="green"))
    (task,) = repo.json("run", "--issues", github.create_issue("Sketch"), "--pr", code=4)["tasks"]
    assert task["reason"] == "pr-review"
    assert [(pull.draft, pull.state) for pull in github.pulls()] == [(True, "open")]
