"""Limits on money and on the hour."""

import pytest

from tests.support.replay import replaying
from tests.support.scratch import WRITES_ITS_FILE, until


def test_eight_slots_fill_under_a_budget_and_never_reserve_more_than_it_covers(repo):
    replaying(repo, "await go; work; succeed 0.45", "slots = 8")
    plan = repo.plan(*(f"t{n}" for n in range(20)))

    run = repo.start("run", plan, "--budget", 8)
    until(lambda: len(repo.starts()) == 8, "the slots to fill")
    repo.release("go")
    repo.finish(run, 4)

    claims = {}
    for event in repo.events():
        if event["type"] == "spawned":
            told = event["argv"][event["argv"].index("--max-budget-usd") + 1]
            assert float(told) == pytest.approx(event["allowance"], abs=1e-4)
            claims[event["attempt"]] = event["allowance"]
        elif event["type"] == "exited":
            claims[event["attempt"]] = event["usd"]
        assert sum(claims.values()) <= 8 + 1e-6
    assert len(repo.landed()) == 17
    assert (repo.task("t19").reason, repo.task("t19").attempts) == ("spend-cap", 0)
    assert "--budget" in repo.task("t19").remedy

    repo.towpath("run", plan, "--budget", 10)
    assert repo.project.stats().total.usd == pytest.approx(9)


def test_an_attempt_at_its_allowance_is_saved_and_admitted_again_on_its_tier(repo):
    spent = "play claude-max_turns | sed s/error_max_turns/error_max_budget_usd/; exit 1"
    replaying(repo, f"echo step >> steps.txt; first && {{ {spent}; }}; succeed")

    (task,) = repo.json("run", repo.plan("a"), "--budget", 5)["tasks"]

    assert (task["tier"], task["generation"], task["attempts"]) == ("mid", 0, 1)
    assert repo.git("show", "towpath/p:steps.txt") == "step\nstep"


def test_unknown_usage_counts_against_a_daily_budget_but_is_reported_as_unknown(repo):
    replaying(repo, "work; play claude-success 1,6", "slots = 1", settings="budget = 2")

    a, b = repo.json("run", repo.plan("a", "b"), code=4)["tasks"]

    assert (a["status"], b["reason"]) == ("done", "spend-cap")
    assert repo.project.stats().total.usd is None


def test_a_budget_needs_an_agent_whose_cost_is_known(repo):
    replaying(repo, "work; play codex-success", kind="codex")
    assert "prices" in repo.towpath("run", repo.plan("a"), "--budget", 5, code=2).stderr

    prices = "prices = { input = 100, cache_read = 10, output = 1000 }"
    replaying(repo, "work; play codex-success", kind="codex", settings=prices)
    repo.towpath("run", repo.plan("a"), "--budget", 5)
    assert repo.project.stats().total.usd == pytest.approx((1100 * 100 + 1700 * 10 + 70 * 1000) / 1e6)


def test_past_its_hour_a_run_lands_what_is_under_way_and_starts_nothing(repo):
    repo.agent(f"await go; {WRITES_ITS_FILE}", "slots = 1")
    run = repo.start("run", repo.plan("early", "late"), "--until", "2999-01-01T07:00")
    until(repo.starts, "the first attempt")
    repo.towpath("stop", "--keep-jobs")
    repo.finish(run, 130)
    repo.release("go")

    early, late = repo.json("run", "--until", "2001-01-01T07:00", code=4)["tasks"]

    assert (early["status"], late["reason"], late["remedy"]) == ("done", "until", "towpath run")
    assert len(repo.starts()) == 1
    repo.towpath("run")
    assert repo.landed() == ["early", "late"]
