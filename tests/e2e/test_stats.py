"""Looking back: `stats` and `logs`."""

import csv
import io

import pytest

from tests.support.replay import STREAMS, replaying, twin
from tests.support.scratch import until


def rows(done):
    return list(csv.DictReader(io.StringIO(done.stdout)))


def test_stats_sum_by_every_key_and_leave_the_unknown_unknown(repo):
    replaying(
        repo,
        'work; [ "$TOWPATH_ROLE" = fix ] && touch mended; [ "$AGENT" = plain ] || succeed 0.25',
        'tiers.mechanical.agent = "plain"\n' + twin(repo, "plain"),
    )
    first = repo.plan({"id": "a", "check": "test -e mended"}, {"id": "b", "batch": "night"})
    second = repo.plan({"id": "c", "tier": "mechanical"}, name="q")
    repo.towpath("run", first, second, "--suite", "true")
    expected = {
        "task": {"p/a": (2, 0.5), "p/b": (1, 0.25), "q/c": (1, None)},
        "plan": {"p": (3, 0.75), "q": (1, None)},
        "batch": {None: (3, 0.5), "night": (1, 0.25)},
        "agent": {"script": (3, 0.75), "plain": (1, None)},
        "tier": {"mid": (3, 0.75), "mechanical": (1, None)},
        "role": {"implement": (3, 0.5), "fix": (1, 0.25)},
    }

    for by, sums in expected.items():
        stats = repo.json("stats", "--by", by)
        assert {group["name"]: (group["attempts"], group["usd"]) for group in stats["groups"]} == sums

    total = stats["total"]
    assert (total["input_tokens"], total["output_tokens"], total["usd"]) == (3300, 210, 0.75)
    assert total["attempts_without_usage"] == 1
    assert total["suite_runs"] == len(repo.events("suite"))
    assert 0 < total["slot_use"] <= 1
    attempts = {row["task"]: row for row in rows(repo.towpath("stats", "--csv"))}
    assert (attempts["p/b"]["model"], attempts["p/b"]["cache_read_tokens"]) == ("sonnet", "1700")
    assert (attempts["q/c"]["usd"], attempts["q/c"]["input_tokens"]) == ("", "")
    assert attempts["q/c"]["usage_missing"]
    by_agent = rows(repo.towpath("stats", "--by", "agent", "--csv"))
    assert {row["agent"]: row["usd"] for row in by_agent} == {"script": "0.75", "plain": ""}
    page = repo.towpath("stats", "--by", "role").stdout
    assert "$0.75" in page
    assert "The cost of 1 attempt is unknown" in page


@pytest.fixture
def checked_twice(repo):
    """A task whose first attempt fails its check, and whose fix waits for `go` in the middle of a tool call."""
    replaying(
        repo,
        """
        work; play claude-success 1,3
        [ "$TOWPATH_ROLE" = fix ] && { await go; touch mended; }
        play claude-success '4,$'
        """,
    )
    run = repo.start("run", repo.plan({"id": "a", "check": "ls mended"}))
    until(lambda: len(repo.events("spawned")) == 2, "the fix")
    return run


def test_logs_show_any_attempt_with_its_checks_readably_or_raw_and_can_follow(repo, checked_twice):
    follower = repo.start("logs", "a", "-f")
    assert follower.stdout.readline().startswith("== attempt 2: fix")
    assert any(line.startswith("> Bash") for line in follower.stdout)
    repo.release("go")
    rest = follower.stdout.read()
    repo.finish(follower)
    repo.finish(checked_twice)

    assert "Created hello.txt and committed it.\n" in rest
    assert rest.endswith("== check: `ls mended` exited 0\nmended\n")
    first = repo.towpath("logs", "a", "--attempt", 1).stdout
    assert first.startswith("== attempt 1: implement")
    assert "No such file" in first
    assert "attempt 2" not in first
    assert '"type"' not in first
    assert repo.towpath("logs", "a", "--raw").stdout == (STREAMS / "claude-success.jsonl").read_text()
    assert "no attempt 3" in repo.towpath("logs", "a", "--attempt", 3, code=2).stderr
