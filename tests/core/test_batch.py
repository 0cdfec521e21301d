"""Batches: trains that wait for their members."""

import pytest

from tests.core.driver import (
    BAD,
    IDLE,
    SLOW,
    Core,
    checked,
    failing,
    saying,
    task,
    tasks,
)
from tests.simulation.world import Act
from towpath.core.model import effects as fx
from towpath.core.model import events as e
from towpath.core.model.config import Batching, Limits, Review
from towpath.core.model.errors import PlanError, UsageError
from towpath.core.model.options import Options
from towpath.core.model.plan import Input, Tier
from towpath.core.model.transcript import FailureKind

ONE = Options(batch="b")
FAILING_TEST = Act(says="needs:p/fix")


def test_members_build_on_each_other_and_land_once_after_one_suite_run():
    core = Core(task("a", batch="b"), task("m", after="a", batch="b"), task("out", after="a")).run_for(15)
    assert [core.standing(id) for id in ("a", "m", "out")] == [
        "landing batch",
        "running working",
        "waiting dependency",
    ]
    core.run_until(lambda: core.task("a").status == "done")
    assert (core.landed, core.landings, len(core.world.suite_runs)) == ("a m", 1, 2)


@pytest.mark.parametrize("status", ["running", "verifying", "landing"])
@pytest.mark.parametrize("is_dissolved", [False, True])
def test_a_member_that_leaves_its_batch_is_checked_again_on_what_lands(status, is_dissolved):
    joined = task("a"), checked("m", after="a")
    last = task("z", approval=True, lands_with="" if is_dissolved else "a m")
    script = {"a": [BAD, SLOW], "m": [Act(seconds=3)]}
    core = Core(*joined, last, options=ONE if is_dissolved else None, script=script)
    core.start()
    core.run_until(lambda: core.attempts("m") and core.task("m").status == status)

    if is_dissolved:
        core.command(e.Dissolve(batch="b"))
    else:
        core.submit(*joined, task("z"))
    core.rest()

    last_check = core.world.facts.checks["p/m", "check p/m"][len(core.entries("check")) - 1]
    assert (core.standing("m"), last_check.tree["p/a"]) == ("done", core.tree["p/a"])


def test_a_member_gives_up_its_outputs_once_it_has_joined():
    assert Core(*tasks(2, outputs="x"), options=ONE).run().landings == 1


def test_a_batch_has_one_priority():
    core = Core(task("alone", priority=5), task("m", batch="b", priority=-9), slots=1)
    with pytest.raises(UsageError, match="one priority"):
        core.command(e.Prioritize(name="m", priority=1))
    assert core.run().named("spawned") == "m alone"


def test_width_bounds_the_members_at_work():
    core = Core(*tasks(2), options=ONE, batch=Batching(width=1)).run()
    assert "p/t0" in core.git.trees[core.attempts("t1")[0].brief.base]


def test_tasks_may_be_added_until_the_suite_starts_if_they_agree():
    core = Core(task("a"), options=ONE).run_for(5)
    with pytest.raises(PlanError, match="priority"):
        core.submit(task("x"), name="q", options=Options(batch="b", priority=1))
    core.submit(task("x"), name="q", options=ONE)
    core.run_until_issued(fx.RunCheck)
    with pytest.raises(PlanError, match="has started"):
        core.submit(task("y"), name="r", options=ONE)
    core.rest()
    assert (core.landed, core.landings) == ("a x", 1)


def test_lands_with_takes_in_every_task_on_a_path_between():
    specs = task("test"), task("mid", after="test"), task("fix", after="mid", lands_with="test")
    core = Core(*specs, script={"test": [FAILING_TEST]}).run()
    assert (core.landed, core.landings, core.entries("blamed")) == ("test mid fix", 1, [])


def test_a_task_never_lands_without_a_partner_that_has_failed():
    core = Core(task("a"), task("z", lands_with="a", tier=Tier.STRONG), script={"z": [IDLE]}).run()
    assert (core.standing("a"), str(core.why("a").remedy)) == ("blocked dependency-failed", "towpath retry z")
    core.then(e.Retry(task="z"))
    assert core.landed == "a z"


def test_the_cycle_check_takes_a_batch_as_one_node():
    with pytest.raises(PlanError, match="wait for each other"):
        Core(task("a", batch="b"), task("out", after="a"), task("c", after="out", batch="b"))


def test_a_batch_starts_when_all_its_outside_predecessors_are_done():
    core = Core(task("out"), task("a", batch="b"), task("c", after="out", batch="b")).run_for(5)
    assert core.why("a").detail == "it waits for p/out"
    core.rest()
    assert core.landed == "out a c"


def test_a_member_that_fails_leaves_with_its_dependents():
    core = Core(
        task("a", tier=Tier.STRONG), task("b", after="a"), task("c"), options=ONE, script={"a": [IDLE]}
    ).run()
    assert (core.landed, core.named("left")) == ("c", "a b")


def test_a_member_that_needs_a_person_leaves_once_nothing_else_can_advance():
    core = Core(task("a", approval=True), task("b"), options=ONE).run_for(5)
    assert core.task("a").batch == "b"
    core.rest()
    assert (core.landed, core.named("left"), core.entries("evicted")) == ("b", "a", [])


def test_a_member_whose_agent_needs_a_person_leaves_too():
    specs = task("a", agents="codex"), task("b", agents="claude")
    core = Core(
        *specs, options=ONE, script={"a": [failing(FailureKind.AUTH)]}, agent=("claude", "codex")
    ).run()
    assert (core.landed, core.standing("a")) == ("b", "ready auth")


def test_skipped_cancelled_and_no_change_members_are_not_waited_for():
    core = Core(*tasks(4), options=ONE, script={"t2": [saying(Act(says=""), no_change="fine")]})
    core.command(e.Skip(task="t0"))
    core.command(e.Cancel(name="t1"))
    assert (core.run().landed, core.standing("t2")) == ("t3", "done")


def test_a_member_that_tries_again_sees_what_has_come_to_the_target():
    core = Core(task("a"), task("z", after="a", lands_with="a", inputs=(Input("data"),))).run()
    core.git.push("main", {"data": "here"})
    assert core.run().landed == "a z"


def test_a_fix_is_a_commit_of_its_own_on_top_of_the_whole_stack():
    core = Core(*tasks(3), options=ONE, script={"t1": [BAD]}).run()
    assert (core.landed, core.landings) == ("t0 t1 t2 t1", 1)
    assert "p/t2" in core.git.trees[core.attempts("t1")[1].brief.base]


def test_an_evicted_member_takes_its_dependents_along_and_the_rest_land():
    core = Core(task("a"), task("b", after="a"), task("c"), options=ONE, script={"a": [BAD, BAD]}).run()
    assert (core.named("evicted"), core.named("left"), core.landed) == ("a", "a b", "c a b")
    assert core.roles("b") == "implement"


def test_too_many_evictions_dissolve_a_batch_whose_suite_is_still_red():
    script = {id: [BAD, BAD] for id in ("t0", "t1", "t2")}
    core = Core(*tasks(4), options=ONE, script=script, batch=Batching(dissolve_fraction=0.25)).run()
    counts = core.entries("dissolved")[0]
    assert (counts.members, counts.evictions, counts.threshold) == (4, 2, 1)
    assert (core.roles("t3"), core.standing("t3")) == ("implement", "done")


def test_survivors_whose_suite_is_green_land_together_however_many_were_evicted():
    script = {id: [BAD, BAD, SLOW] for id in ("t0", "t1")}
    core = Core(*tasks(4), options=ONE, script=script, batch=Batching(dissolve_fraction=0.25)).run()
    assert (core.named("evicted"), core.entries("dissolved")) == ("t0 t1", [])


def test_a_batch_has_one_review():
    core = Core(*tasks(3), options=ONE, review=Review(enabled=True)).run()
    assert [len(attempt.brief.tasks) for attempt in core.attempts()] == [1, 1, 1, 3]
    assert core.landed == "t0 t1 t2"


def test_a_review_out_of_fixes_dissolves_it_and_each_member_is_then_reviewed_alone():
    script = {"t0": [Act(), saying(findings=("t1: no",))]}
    core = Core(
        *tasks(2), options=ONE, script=script, review=Review(enabled=True), limits=Limits(fixes=0)
    ).run()
    assert len(core.entries("dissolved")) == 1
    assert [core.roles(id) for id in ("t0", "t1")] == ["implement review review"] * 2


def test_dissolving_discards_nothing_and_keeps_partners_whole():
    specs = task("a"), task("test"), task("fix", after="test", lands_with="test")
    core = Core(*specs, options=ONE, script={"test": [FAILING_TEST], "fix": [SLOW]}).run_for(30)
    core.command(e.Dissolve(batch="b"))
    core.wait(30)
    assert core.landed == "a"
    core.rest()
    assert (core.landed, len(core.attempts())) == ("a test fix", 3)


def test_a_batch_that_conflicts_with_its_target_splits_into_halves_that_keep_its_priority():
    script = {"t3": [Act(seconds=20, edits={"shared": "ours"})]}
    core = Core(*tasks(4), options=Options(batch="b", priority=7), script=script, slots=4).run_for(15)
    core.git.push("main", {"shared": "theirs"})
    core.run_until(lambda: core.entries("split"))
    halves = {name: (len(batch.members), batch.priority) for name, batch in core.state.batches.rows.items()}
    assert halves == {"b.1": (2, 7), "b.2": (2, 7)}
    core.rest()
    assert (core.landed, core.roles("t3"), len(core.attempts())) == ("t0 t1 t2 t3", "implement fix", 5)
