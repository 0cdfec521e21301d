"""Naming a task by a prefix, and near misses."""

import pytest

from tests.core.driver import Core, task
from towpath import UsageError
from towpath.core.queries import lookup

PLANS = ["auth", "docs", "solo"]
KEYS = ["auth/log", "auth/login", "auth/same", "docs/same", "docs/auth-page", "docs/dot", "solo/x1"]


@pytest.mark.parametrize(
    ("typed", "or_plan", "meant"),
    [
        ("logi", False, "auth/login"),
        ("auth/s", False, "auth/same"),
        ("sol", False, "solo/x1"),
        ("do", False, "docs/dot"),
        ("x", True, "solo/x1"),
        *((exact, False, exact) for exact in ("log", "auth/log", "same", "auth", "solo")),
        *((unknown, False, unknown) for unknown in ("", "ogin", "auth/x")),
        ("auth", True, "auth"),
        ("sol", True, "sol"),
    ],
)
def test_only_a_unique_prefix_is_expanded(typed, or_plan, meant):
    assert lookup.expand(typed, PLANS, KEYS, or_plan=or_plan) == meant


@pytest.mark.parametrize(
    ("typed", "or_plan", "listed"),
    [
        ("lo", False, "auth/log, auth/login"),
        ("sa", False, "auth/same, docs/same"),
        ("do", True, "docs, docs/dot"),
    ],
)
def test_an_ambiguous_prefix_lists_the_candidates(typed, or_plan, listed):
    with pytest.raises(UsageError, match=f"Name one of: {listed}$"):
        lookup.expand(typed, PLANS, KEYS, or_plan=or_plan)


def test_a_near_miss_is_found_among_many_names():
    error = lookup._unknown("task", "tsak-73421", (f"task-{number}" for number in range(80_000)), "")
    assert 'Did you mean "task-73421"?' in str(error)


def test_a_plan_is_not_taken_for_a_task():
    with pytest.raises(UsageError, match="p is a plan, not a task"):
        lookup.find_task(Core(task("a")).state, "p")


def test_the_name_of_a_merge_that_is_over_is_no_prefix():
    assert lookup.expand("merge", ["p"], ["p/merge-the-configs"], or_plan=True) == "merge"


def test_a_plans_branch_is_not_taken_for_the_plan():
    core = Core()
    core.git.branches["towpath/p"] = core.git.branches["main"]
    core.submit(task("a"), target="towpath/p")
    with pytest.raises(UsageError, match=r"towpath/p is a branch\. Its plan is p"):
        lookup.find_plan(core.state, "towpath/p")
