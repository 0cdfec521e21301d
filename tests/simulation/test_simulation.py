"""A fixed set of seeds. `python -m tests.simulation FIRST LAST` runs more."""

from collections import Counter

from tests.simulation.forge_simulator import ForgeSimulation
from tests.simulation.simulator import simulate

RARE = ("blamed", "flaky", "evicted", "dissolved", "split", "conflict", "held", "suspect", "internal-error")


def test_the_invariants_hold_under_faults_and_every_task_ends():
    seen = sum(map(simulate, range(200)), Counter())
    assert [type for type in RARE if not seen[type]] == []


def test_the_invariants_hold_on_an_unruly_forge_and_every_issue_ends():
    seen = sum((simulate(seed, kind=ForgeSimulation) for seed in range(40)), Counter())
    rare = ("unreachable", "unposted", "pr-rejected", "pr-watched", "pr-merged", "target-moved", "conflict")
    assert [type for type in rare if not seen[type]] == []


def test_a_red_base_is_not_tested_for_ever_when_a_new_change_conflicts_with_the_one_that_goes_first():
    assert simulate(101_574)["conflict"]


def test_a_seed_gives_the_same_run_each_time():
    first, second = [], []
    simulate(7, first.append)
    simulate(7, second.append)
    assert first == second
