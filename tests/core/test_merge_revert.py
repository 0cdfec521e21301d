"""Merging a plan, reverting a task, and finishing one by hand."""

import msgspec
import pytest
from msgspec.structs import replace

from tests.core.driver import HANGS, SLOW, Core, task
from tests.core.forge_driver import Issues, issue
from tests.simulation.forge import TARGET
from tests.simulation.world import BROKE, Act
from towpath.core.model import effects as fx
from towpath.core.model import events as e
from towpath.core.model.changes import Layer
from towpath.core.model.errors import UsageError
from towpath.core.model.options import Options
from towpath.core.queries import lookup


def by_hand(core, id, says="mine"):
    base = core.git.branches["main"]
    paths = (f"p/{id}",)
    work = Layer(base, core.git.commit(base, core.tree | {paths[0]: says}))
    return e.Finish(task=id, work=work, ref="saved", paths=paths, touched=paths, messages=())


def revert(core, id):
    commit = core.task(id).commit
    undone = core.git.commit(commit, core.git.trees[core.git.parents[commit]])
    return e.Revert(task=id, layers=(Layer(commit, undone),))


def forked(*specs, **settings):
    """The plan has run on `main`, and `other` is the branch that it forked from."""
    core = Core(*specs, **settings)
    core.git.branches["other"] = fork = core.git.branches["main"]
    core.run()
    return core, e.MergePlan(plan="p", into="other", work=Layer(fork, core.git.branches["main"]))


def test_work_done_by_hand_lands_with_no_attempt_and_frees_its_dependents():
    core = Core(task("a", approval=True), task("b", after="a")).run()

    core.then(by_hand(core, "a"))

    assert (core.landed, core.roles("a")) == ("a b", "")


def test_work_done_by_hand_that_breaks_the_suite_fails_and_no_agent_is_set_on_it():
    core = Core(task("a", approval=True)).run()

    core.then(by_hand(core, "a", "bad"))

    assert (core.standing("a"), core.landed, core.attempts()) == ("failed suite-failed", "", [])


def test_a_task_that_is_running_can_be_neither_finished_nor_reverted():
    core = Core(task("a"), script={"a": [SLOW]}).run_for(10)
    command = by_hand(core, "a")

    with pytest.raises(UsageError, match="towpath cancel p/a"):
        core.command(command)
    with pytest.raises(UsageError, match="is running, so there is nothing to revert"):
        core.command(e.Revert(task="a", layers=(command.work,)))


def test_a_merge_that_is_asked_for_twice_is_carried_once_and_is_forgotten_when_cancelled():
    core = Core(task("a")).run()
    core.git.push("other", {"readme": "hello"})
    merge = e.MergePlan(
        plan="p", into="other", work=Layer(core.git.branches["other"], core.git.branches["main"])
    )
    core.take_lock()

    assert core.command(merge).tasks == core.command(merge).tasks == ("p+merge/merge",)
    core.command(e.Cancel(name="p+merge"))

    assert (list(core.state.plans.rows), list(core.state.tasks.rows)) == (["p"], ["p/a"])


def test_the_fix_of_a_merge_is_paid_for_out_of_its_plans_budget():
    core, merge = forked(task("a"), options=Options(budget=1), script={"a": [Act(usd=0.7)]})
    core.git.push("other", {"p/a": "theirs"})
    core.then(merge)
    assert core.standing("p+merge/merge") == "blocked spend-cap"
    assert str(core.why("p+merge/merge").remedy) == "towpath run plan.json --budget MORE"

    core.submit(task("a"), options=Options(budget=2))
    core.rest()
    assert core.attempts("merge")[0].allowance == pytest.approx(1.3)
    assert (len(core.entries("merged")), core.state.accounts["plan p"].spent) == (1, pytest.approx(0.8))


def test_the_fix_of_a_merge_that_version_0_1_began_is_told_apart_from_the_merge():
    core, merge = forked(task("a"))
    core.git.push("other", {"p/a": "theirs"})
    core.command(merge)
    begun = core.task("p+merge/merge")
    begun.operation = replace(begun.operation, merged=())
    core.store["tasks"][begun.key] = msgspec.json.encode(begun)
    core.rest()
    assert [entry.merged for entry in core.entries("merge-fixed")] == [(merge.work,)]


def test_a_merge_that_waits_takes_in_a_revert_that_lands_meanwhile():
    core, merge = forked(task("a"), task("b"), script={"merge": [SLOW]})
    core.git.push("other", {"p/b": "theirs"})
    core.command(merge)
    core.wait(5)
    core.then(revert(core, "a"))
    assert core.git.trees[core.git.branches["other"]].keys() & {"p/a", "p/b"} == {"p/b"}


@pytest.mark.parametrize(
    ("end", "landed"), [(e.Resume(), "a revert-a merge"), (e.Cancel(name="p+revert"), "a merge")]
)
def test_a_merge_waits_until_a_revert_has_landed_or_is_cancelled(end, landed):
    core, merge = forked(task("a"))
    core.git.push("main", {"p/a": "edited"})
    core.command(e.Pause())
    core.command(revert(core, "a"))
    core.then(merge)
    assert core.why("p+merge/merge").detail == "it waits for p+revert/revert-a"
    core.then(end)
    assert core.named("landed") == landed


def test_a_reset_that_drops_a_revert_stops_the_attempt_that_redoes_the_task():
    core = Core(task("a"), script={"a": [Act(), HANGS]}).run()
    commit = core.task("a").commit
    core.then(revert(core, "a"))
    core.command(e.Retry(task="a"))
    core.wait(5)
    core.git.branches["main"] = commit
    core.then(e.Rewound(targets={"main": None}))
    assert (core.standing("a"), core.task("a").commit, core.landed) == ("done", commit, "a")


def test_work_that_landed_again_can_be_lost_again():
    core = Core(task("a"))
    base = core.git.branches["main"]
    core.run()
    for _ in range(2):
        core.git.branches["main"] = base
        core.then(e.Rewound(targets={"main": None}))
        assert core.standing("a") == "cancelled"
        core.then(e.Retry(task="a"))
        assert (core.landed, core.roles("a")) == ("a", "implement")


def queued_behind_a_revert():
    """`b` waits to land behind the revert of `a`, which it follows."""
    script = {"x": [Act(seconds=20)], "b": [Act(seconds=9)]}
    core = Core(task("a"), task("x"), task("b", after="a"), script=script)
    core.start()
    core.run_until(lambda: core.task("x").status == "landing")
    core.command(revert(core, "a"))
    core.run_until(lambda: core.task("b").status == "landing")
    return core


def test_a_dependent_does_not_land_right_behind_the_revert_of_its_predecessor():
    core = queued_behind_a_revert()
    assert list(core.state.queued["main"]) == ["p/x", "p+revert/revert-a", "p/b"]
    core.rest()
    assert (core.standing("b"), lookup.landed_dependents(core.state, core.task("a"))) == (
        "blocked dependency-failed",
        [],
    )


def test_a_batch_goes_on_once_its_reverted_predecessor_has_landed_again():
    specs = task("a"), task("test", after="a"), task("impl", after="a test", lands_with="test")
    core = Core(*specs, script={"impl": [SLOW]}).run_for(50)
    core.command(revert(core, "a"))
    core.wait(100)
    assert core.landed == "a revert-a"
    core.then(e.Retry(task="a"))
    assert core.landed == "a revert-a a test impl"


def test_a_merge_that_is_asked_for_again_does_not_wait_for_the_agent_that_fixes_the_first():
    core, merge = forked(task("a"), task("b", approval=True), script={"merge": [HANGS]})
    core.git.push("other", {"p/a": "theirs"})
    core.command(merge)
    core.command(e.Approve(name="b"))
    core.wait(50)
    newer = Layer(merge.work.base, core.git.branches["main"])
    with pytest.raises(UsageError, match=r"towpath cancel p\+merge/merge"):
        core.send(e.MergePlan(plan="p", into="other", work=newer))


def test_a_revert_that_has_landed_and_is_not_yet_forgotten_cannot_be_reverted():
    core, merge = forked(task("a"), task("b"), script={"merge": [SLOW]})
    core.git.push("other", {"p/b": "theirs"})
    core.command(merge)
    core.wait(5)
    core.command(revert(core, "a"))
    core.wait(10)
    assert core.standing("p+revert/revert-a") == "done"
    with pytest.raises(UsageError, match="is itself a revert"):
        core.command(revert(core, "p+revert/revert-a"))


def test_a_revert_that_is_not_yet_forgotten_leaves_its_task_alone_once_that_has_landed_again():
    core, merge = forked(task("a"), task("b"), script={"merge": [SLOW]})
    core.git.push("other", {"p/b": "theirs"})
    core.command(merge)
    core.wait(5)
    core.command(revert(core, "a"))
    core.wait(10)
    core.command(by_hand(core, "a"))
    core.wait(10)
    with pytest.raises(UsageError, match="last revert of p/a"):
        core.command(revert(core, "a"))
    core.rest()
    assert (core.standing("a"), core.named("reverted")) == ("done", "a")
    assert core.git.trees[core.git.branches["other"]]["p/a"] == "mine"


def test_a_merge_that_waits_must_pass_the_suite_that_its_plan_has_now():
    core, merge = forked(task("a"))
    core.command(merge)
    core.submit(task("a"), options=Options(suite="stricter"))
    core.rest()
    assert (core.entries("suite")[-1].command, len(core.entries("merged"))) == ("stricter", 1)


def test_partners_that_were_both_reverted_land_together_again():
    core = Core(task("test"), task("impl", lands_with="test")).run()
    core.then(revert(core, "test"))
    core.then(revert(core, "impl"))
    core.then(e.Retry(task="test"))
    assert core.standing("test") == "blocked dependency-failed"
    core.then(e.Retry(task="impl"))
    assert core.landed == "test impl revert-test revert-impl test impl"


def test_a_revert_that_is_asked_for_again_keeps_what_others_pushed_to_its_pull_request():
    core = Issues(issue(1)).run()
    core.forge.press_merge(core.pull("1"))
    core.run().then(revert(core, "1"))
    pull = core.pull("p+revert/revert-1")
    core.forge.push_as_teammate(pull, {"theirs": "work"})
    core.run().then(e.Retry(task="p+revert/revert-1"))
    core.then(revert(core, "1"))
    assert core.git.trees[pull.head].keys() == {"readme", "theirs"}


def proposed(*ids):
    """The plan `q` has run on `main`, and has an open pull request."""
    core = Issues(issue(1))
    core.git.branches["main"] = core.forge.main
    core.submit(*map(task, ids), name="q", pull_target=TARGET)
    return core.run(), core.pull("q+merge/merge")


def test_a_plans_pull_request_takes_in_every_revert_that_lands_before_its_next_push():
    core, pull = proposed("a", "b", "c")
    core.git.push(TARGET, {"q/c": "theirs"})
    core.run().command(e.Pause())
    core.git.push(TARGET, {"q/c": "theirs again"})
    core.then(revert(core, "q/a"))
    core.then(revert(core, "q/b"))
    core.then(e.Resume())
    assert core.git.trees[pull.head].keys() & {"q/a", "q/b", "q/c"} == {"q/c"}


def test_a_plans_pull_request_that_is_handed_back_takes_in_the_revert_that_it_missed():
    core, pull = proposed("a", "b")
    core.forge.push_as_teammate(pull, {"theirs": "work"})
    core.run().then(revert(core, "q/a"))
    core.run().then(e.Retry(task="q+merge/merge"))
    assert core.git.trees[pull.head].keys() & {"q/a", "q/b", "theirs"} == {"q/b", "theirs"}


@pytest.mark.parametrize("is_watched", [False, True])
def test_a_plans_pull_request_that_is_merged_without_a_revert_is_warned_of(is_watched):
    core, pull = proposed("a", "b")
    if is_watched:
        core.forge.push_as_teammate(pull, {"theirs": "work"})
    core.run().then(revert(core, "q/a"))
    core.forge.press_merge(pull)
    warnings = [entry.detail for entry in core.run().entries("warning")]
    assert any("towpath merge q --pr" in warning for warning in warnings) == is_watched


def test_a_new_merge_that_takes_up_a_cancelled_ones_pull_request_brings_it_up_to_date():
    core, pull = proposed("a", "b")
    core.forge.push_as_teammate(pull, {"theirs": "work"})
    core.run().then(e.Cancel(name="q+merge/merge"))
    core.command(revert(core, "q/a"))
    core.submit(*map(task, "abc"), name="q", pull_target=TARGET)
    core.run().then(e.Skip(task="q/a"))
    core.run().then(e.Retry(task="q+merge/merge"))
    assert core.git.trees[pull.head].keys() == {"readme", "q/b", "q/c", "theirs"}


def test_a_reverted_task_hands_a_worktree_with_unsaved_work_to_the_user():
    core = Issues(issue(1)).run()
    core.world.upsets[fx.Save] = [BROKE]
    core.then(e.Retry(task="1", note="more"))
    core.forge.press_merge(core.pull("1"))
    core.run().then(revert(core, "1"))
    core.forge.press_merge(core.pull("p+revert/revert-1"))
    assert "is now yours to remove" in core.run().entries("warning")[-1].detail


@pytest.mark.parametrize(
    ("option", "key"), [("p+revert/revert-a", ""), ("revert-a", ""), ("", "p+revert/revert-a")]
)
def test_a_plan_that_follows_a_revert_can_be_submitted_again_once_that_is_over(option, key):
    core = Core(task("a")).run()
    core.command(revert(core, "a"))
    options = Options(after=tuple(option.split()))
    core.submit(task("b", after=key), name="q", options=options)
    core.run()

    assert core.submit(task("b", after=key), task("c", after=key), name="q", options=options).added == ("c",)
    assert core.run().standing("q/c") == "done"


@pytest.mark.parametrize("name", ["p+merge/merge", "p+revert/revert-typo"])
def test_a_plan_cannot_follow_an_operation_that_there_never_was(name):
    with pytest.raises(UsageError, match="There is no task"):
        Core(task("a")).run().submit(task("b"), name="q", options=Options(after=(name,)))


@pytest.mark.parametrize("batch", [None, "b"])
def test_what_follows_a_cancelled_revert_goes_on_only_when_it_is_retried(batch):
    core = Core(task("a")).run()
    core.command(revert(core, "a"))
    core.submit(task("b"), name="q", options=Options(after=("p+revert/revert-a",), batch=batch))

    core.then(e.Cancel(name="revert-a"))
    assert core.task("q/b").detail == "it follows p+revert/revert-a, which did not land"

    core.then(e.Retry(task="q/b"))
    assert core.standing("q/b") == "done"


def test_what_followed_one_revert_does_not_wait_for_the_next_of_the_same_task():
    core = Core(task("a")).run()
    core.command(revert(core, "a"))
    core.submit(task("b", approval=True), name="q", options=Options(after=("p+revert/revert-a",)))
    core.run().then(e.Retry(task="a"))
    core.git.push("main", {"p/a": "edited"})
    core.world.script["revert-a"] = [HANGS]
    core.command(revert(core, "a"))

    core.command(e.Approve(name="q/b"))
    core.run_for(100)

    assert core.standing("q/b") == "done"


def test_a_merge_takes_in_a_revert_of_another_plan_on_its_branch():
    core = Core(task("a"), script={"merge": [SLOW]})
    core.submit(task("b"), name="q", options=Options(after=("p/a",)))
    core.git.branches["other"] = fork = core.git.branches["main"]
    core.run().git.push("other", {"p/a": "theirs"})
    core.command(e.MergePlan(plan="p", into="other", work=Layer(fork, core.git.branches["main"])))
    core.wait(5)

    core.then(revert(core, "q/b"))

    assert (len(core.entries("merged")), "q/b" in core.git.trees[core.git.branches["other"]]) == (1, False)


def test_a_merge_of_a_named_commit_is_not_made_again_from_a_later_one():
    core, merge = forked(task("a"), task("b"), script={"merge": [SLOW]})
    core.git.push("other", {"p/b": "theirs"})
    core.command(replace(merge, pinned=True))

    core.then(revert(core, "a"))

    assert (core.entries("merged"), lookup.merge_of(core.state, "p")) == ([], None)


def test_a_revert_calls_off_a_tick_that_waits():
    core = Core(task("a")).run()
    core.git.branches["other"] = tip = core.git.branches["main"]
    ticked = core.git.commit(tip, core.tree | {"plan.json": "ticked"})
    core.world.upsets[fx.Stack] = [fx.TargetDirty(why="its checkout has edits in the way")]
    core.command(e.TickPlan(plan="p", into="other", work=Layer(tip, ticked)))

    core.then(revert(core, "a"))

    assert (core.git.branches["other"], list(core.state.plans.rows)) == (tip, ["p"])


def test_a_tick_from_before_a_revert_does_not_finish_the_task_or_free_its_dependents():
    core = Core(task("a"), task("b", after="a", approval=True)).run()
    core.then(revert(core, "a"))

    receipt = core.submit(task("a", done=True), task("b", after="a"))
    core.run()
    assert (core.standing("b"), "towpath skip p/a" in receipt.notes[0]) == ("blocked dependency-failed", True)

    core.then(e.Retry(task="a"))
    assert (core.roles("a"), core.standing("b")) == ("implement implement", "done")


def test_no_attempt_starts_if_what_it_follows_is_reverted_while_its_worktree_is_prepared():
    core = Core(task("a"), task("b", after="a", approval=True)).run()
    core.command(revert(core, "a"))
    core.run_until_issued(fx.Land)

    core.then(e.Approve(name="b"))

    assert (core.standing("b"), core.attempts("b")) == ("blocked dependency-failed", [])
