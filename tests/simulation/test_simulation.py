"""A fixed set of seeds, one test each. `python -m tests.simulation FIRST LAST` runs more."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import get_args

import pytest

from tests.simulation.forge_simulator import FORGE_SEEDS, ForgeSimulation
from tests.simulation.simulator import SEEDS, Simulation, simulate
from towpath.core.model import effects as fx
from towpath.core.model import events as e

RARE = ("blamed", "flaky", "evicted", "dissolved", "split", "conflict", "held", "suspect", "internal-error")
RARE += ("reverted", "merged", "approved")
FORGE_RARE = ("unreachable", "unposted", "pr-rejected", "pr-watched", "pr-merged", "target-moved", "conflict")
FORGE_RARE += ("reverted", "merged", "report")


@cache
def what_came_up(kind, seed):
    """Runs a seed, at most once in a process, and returns the types of event and of journal entry that came up."""
    return frozenset(simulate(seed, kind=kind))


def never_seen(types, kind, seeds):
    missing = set(types)
    for seed in seeds:
        missing -= what_came_up(kind, seed)
        if not missing:
            break
    return missing


def each_of(seeds, *, quick):
    """Makes a test of each seed, and leaves all but the first few out of `make quick`."""
    cases = [*seeds[:quick], *(pytest.param(seed, marks=pytest.mark.slow) for seed in seeds[quick:])]
    return pytest.mark.parametrize("seed", cases)


@each_of(SEEDS, quick=8)
def test_the_invariants_hold_under_faults_and_every_task_ends(seed):
    assert what_came_up(Simulation, seed)


@pytest.mark.slow
def test_the_seeds_bring_up_every_rare_type_of_entry():
    assert never_seen(RARE, Simulation, SEEDS) == set()


@each_of(FORGE_SEEDS, quick=2)
def test_the_invariants_hold_on_an_unruly_forge_and_every_issue_ends(seed):
    assert what_came_up(ForgeSimulation, seed)


@pytest.mark.slow
def test_the_seeds_with_a_forge_bring_up_every_rare_type_of_entry():
    assert never_seen(FORGE_RARE, ForgeSimulation, FORGE_SEEDS) == set()


@pytest.mark.slow
def test_the_seeds_send_every_command_and_every_other_event():
    events = {*get_args(e.AnyEvent), *get_args(fx.Progress)} - {e.EffectUpdate}
    assert set(get_args(e.Command)) <= events
    assert never_seen(never_seen(events, Simulation, SEEDS), ForgeSimulation, FORGE_SEEDS) == set()


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [["4"], ["--forge", "1"]], ids=" ".join)
def test_a_seed_gives_the_same_run_whatever_the_order_of_hashes(arguments):
    def trace(hash_seed):
        command = [sys.executable, "-m", "tests.simulation", *arguments]
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        root = Path(__file__).parents[2]
        return subprocess.check_output(command, cwd=root, env=environment, text=True).splitlines()

    first = trace("1")
    assert len(first) > 500
    assert first == trace("2")
