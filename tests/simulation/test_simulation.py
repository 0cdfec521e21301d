"""A fixed set of seeds. `python -m tests.simulation FIRST LAST` runs more."""

from collections import Counter

from tests.simulation.simulator import simulate

RARE = ("blamed", "flaky", "evicted", "dissolved", "split", "conflict", "held", "suspect", "internal-error")


def test_the_invariants_hold_under_faults_and_every_task_ends():
    seen = sum(map(simulate, range(200)), Counter())
    assert [type for type in RARE if not seen[type]] == []


def test_a_seed_gives_the_same_run_each_time():
    first, second = [], []
    simulate(7, first.append)
    simulate(7, second.append)
    assert first == second
