"""`tell`, at each point of a task's life."""

import pytest

from tests.core.driver import BROKEN, HANGS, Core, agent, checked, saying, task
from tests.core.forge_driver import Issues, issue
from tests.simulation.world import FOR_EVER, Act
from towpath.core.model import effects as fx
from towpath.core.model import events as e
from towpath.core.model.config import Limits, Review
from towpath.core.model.errors import UsageError
from towpath.core.model.options import Options
from towpath.core.model.wording import NO_SUPERVISOR

TELL = e.Tell(task="a", note="use port 81")
ONE_TRY = Limits(attempts=1)


def notes(core, id="a"):
    return [attempt.brief.notes for attempt in core.attempts(id)]


def test_a_running_attempt_starts_again_on_its_slot_from_its_work_at_no_charge():
    core = Core(task("a"), task("b"), script={"a": [HANGS]}, limits=ONE_TRY, slots=1).run_for(5)
    core.command(e.Prioritize(name="b", priority=9))
    core.then(TELL)
    assert notes(core) == [(), ("use port 81",)] and core.attempts("a")[1].brief.resumed
    assert (core.landed, core.progress("a").attempts) == ("a b", 1)


@pytest.mark.parametrize("effect", [fx.Save, fx.RunCheck, fx.Stack], ids=lambda kind: kind.__name__)
def test_work_that_was_finished_without_the_note_goes_back_at_no_charge(effect):
    core = Core(checked("a"), limits=ONE_TRY)
    core.start(preflight=False)
    core.run_until_issued(effect)
    core.then(TELL)
    assert notes(core) == [(), ("use port 81",)]
    assert core.standing("a") == "done"


@pytest.mark.parametrize(
    ("script", "roles"),
    [([BROKEN, HANGS], "implement fix fix review"), ([Act(), HANGS], "implement review review")],
)
def test_a_fix_or_a_review_starts_again_in_its_role(script, roles):
    core = Core(checked("a"), script={"a": script}, review=Review(enabled=True)).run_for(100)
    core.then(TELL)
    assert (core.roles("a"), notes(core)[2], core.standing("a")) == (roles, ("use port 81",), "done")


def test_in_a_fan_out_only_the_told_task_gets_the_note_and_none_is_charged():
    specs = task("b", group="g"), task("a", group="g")
    core = Core(
        *specs, script={"b": [HANGS]}, agents={"claude": agent(fan_out=True)}, limits=ONE_TRY
    ).run_for(5)
    core.then(TELL)
    assert (notes(core, "a"), notes(core, "b")) == ([(), ("use port 81",)], [(), ()])
    assert sorted(core.landed.split()) == ["a", "b"]


def test_it_answers_an_agent_that_asked():
    core = Core(task("a"), script={"a": [saying(blocked="which port?")]}).run()
    core.then(TELL)
    assert (notes(core)[-1], core.standing("a")) == (("use port 81",), "done")


def test_with_no_supervisor_the_note_waits_and_the_reply_says_so():
    core = Core(task("a"), task("gated", approval=True))
    assert core.command(TELL).message.endswith(NO_SUPERVISOR)
    assert core.command(e.Approve(name="gated")).message.endswith(NO_SUPERVISOR)
    core.run()
    assert notes(core) == [("use port 81",)]
    assert NO_SUPERVISOR not in core.command(e.Resume()).message


def test_a_note_that_nobody_would_read_is_refused():
    core = Core(task("a"), task("b"), task("c", approval=True))
    core.command(e.Cancel(name="b"))
    core.run()
    for name, note, why in (
        ("a", "x", "done"),
        ("b", "x", "retry"),
        ("c", " ", "empty"),
        ("c", "x" * 20000, "16"),
    ):
        with pytest.raises(UsageError, match=why):
            core.command(e.Tell(task=name, note=note))


def test_an_open_pull_request_gets_more_work():
    core = Issues(issue(1)).run_for(100)
    head = core.pull("1").head
    core.command(e.Tell(task="1", note="use port 81"))
    core.wait(100)
    assert notes(core, "1") == [(), ("use port 81",)]
    assert core.standing("1").startswith("parked") and core.pull("1").head != head


def test_the_report_on_merged_work_starts_again_too():
    script = {"1": [Act(), HANGS, saying(Act(says=""), last_message="In short")]}
    core = Issues(issue(1), merge="green", report="agent", script=script).run_for(400)
    core.then(e.Tell(task="1", note="be brief"))
    assert (core.roles("1"), notes(core, "1")[-1]) == ("implement report report", ("be brief",))
    assert core.task("1").summary == "In short"


def test_a_note_says_that_it_does_not_open_a_gate():
    core = Core(task("a", approval=True)).run_for(5)
    assert "still blocked" in core.command(TELL).message


def test_a_note_does_not_use_up_a_budget_when_the_stopped_attempt_reports_no_cost():
    unpriced = saying(Act(seconds=FOR_EVER, usd=None))
    core = Core(task("a"), script={"a": [unpriced]}, options=Options(budget=20)).run_for(5)
    core.then(e.Tell(task="a", note="Use the cache."))
    assert core.standing("a") == "done"


def test_a_note_is_read_once_a_pull_request_that_was_only_watched_is_handed_back():
    core = Issues(issue(1)).run()
    core.command(e.Pause())
    core.command(e.Tell(task="1", note="do not use eval"))
    core.forge.push_as_teammate(core.pull("1"), {"theirs": "work"})
    core.run().then(e.Resume())
    assert len(core.attempts("1")) == 1

    core.then(e.Retry(task="1"))

    assert core.attempts("1")[-1].brief.notes == ("do not use eval",)
