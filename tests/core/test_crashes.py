"""A bug in work that belongs to no task costs no task anything."""

import pytest

from tests.core.driver import Core, task
from tests.core.test_merge_revert import forked, queued_behind_a_revert, revert
from tests.simulation import bugs
from tests.simulation.world import Act
from towpath.core.commands import merge_revert
from towpath.core.forge import comments
from towpath.core.model import effects as fx
from towpath.core.model import events as e
from towpath.core.model.errors import UsageError
from towpath.core.work import stalls


def test_a_bug_in_a_chore_does_not_discard_the_result_that_had_just_arrived():
    core = Core(task("a"))
    core.start(preflight=False)
    core.run_until_issued(fx.Save)
    with bugs.planted(comments, "post_next"):
        core.rest()
    assert (core.landed, core.roles("a"), len(core.entries("internal-error"))) == ("a", "implement", 1)


def test_an_alarm_with_a_bug_is_tried_once_a_minute_while_the_work_goes_on():
    core = Core(task("a"), script={"a": [Act(seconds=600)]})
    with bugs.planted(stalls, "read_progress", times=1000):
        core.run()
    assert core.landed == "a"
    assert 1 <= len(core.entries("internal-error")) <= 10


def reverting():
    core = Core(task("a")).run()
    core.command(revert(core, "a"))
    core.run_until_issued(fx.Land)
    return core


def test_a_plan_that_met_a_bug_is_concluded_before_the_run_ends():
    core = reverting()
    with bugs.planted(merge_revert, "advance"):
        core.rest()
    assert (core.standing("a"), core.landings, len(core.entries("internal-error"))) == ("cancelled", 2, 1)


def test_a_bug_that_lasts_ends_the_run_with_the_landing_recorded():
    core = reverting()
    with bugs.planted(merge_revert, "advance", times=1000):
        core.run_until(lambda: core.entries("internal-error"))
        with pytest.raises(bugs.GaveUp):
            core.notify(e.Recheck())
    assert core.standing("p+revert/revert-a") == "done"


def test_a_merge_is_refused_until_the_last_one_has_been_recorded():
    core, merge = forked(task("a"))
    core.command(merge)
    with bugs.planted(merge_revert, "advance", times=1000):
        core.run_until(lambda: core.task("p+merge/merge").status == "done")
    with pytest.raises(UsageError, match="still being recorded"):
        core.command(merge)
    core.rest()
    assert len(core.entries("merged")) == 1


def test_nothing_lands_behind_a_revert_until_that_has_been_recorded():
    core = queued_behind_a_revert()
    with bugs.planted(merge_revert, "advance", times=1000):
        core.run_until(lambda: core.task("p+revert/revert-a").status == "done")
    core.rest()
    assert core.landed == "a x revert-a"
