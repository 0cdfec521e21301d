"""The formatter and the repository's hooks, and the message that lands."""

import pytest

from tests.core.driver import Core, checked, task
from tests.simulation.world import NO_VERDICT, Act
from tests.simulation.world import checked as verdict
from towpath.core.model import effects as fx
from towpath.core.model import events as e
from towpath.core.model import messages
from towpath.core.model.config import Config, Land, Verify

ALL = Verify(format="format", hooks=True)
NOTHING = Act(says="")


def commands(core):
    return [effect.command.split()[-1] for effect in core.issued if isinstance(effect, fx.RunCheck)]


def message(core):
    return core.git.messages[core.git.branches["main"]].partition("\n\nTowpath-")[0]


def test_the_checks_see_what_the_formatter_and_the_hooks_have_left():
    core = Core(checked("a"), verify=ALL, script={"a": [Act(says="untidy")]}).run()
    assert commands(core)[:4] == ["format", "pre-commit", "commit-msg", "p/a"]
    assert core.tree["p/a"].startswith("tidy") and core.roles("a") == "implement"


def test_only_a_hook_that_is_known_to_exist_is_logged_as_passed():
    core = Core(verify=Verify(hooks=True))
    core.submit(task("a"), hooks=("pre-commit",))
    core.run()
    assert commands(core) == ["pre-commit", "commit-msg"]
    assert [entry.command for entry in core.entries("check")] == ["git hook run pre-commit"]


def test_a_protected_path_is_judged_as_formatted_and_is_not_formatted_again_once_approved():
    verify = Verify(format="format", protect=("secret",))
    core = Core(task("a"), verify=verify, script={"a": [Act(edits={"secret": "untidy"})]}).run()
    assert (core.standing("a"), commands(core)) == ("blocked protected-path", ["format"])
    core.then(e.Approve(name="a"))
    assert (core.tree["secret"], commands(core)) == ("tidy", ["format"])


def test_a_refused_change_gets_a_fix_which_adds_to_its_message():
    script = {"a": [Act(says="leak", message="Add a"), Act(message="Drop the key")]}
    core = Core(task("a"), verify=ALL, script=script).run()
    assert "the pre-commit hook exited 1" in core.attempts("a")[1].brief.setback.summary
    assert message(core) == "Add a\n\n* Drop the key"


def test_a_refused_message_is_replaced_by_that_of_the_fix():
    script = {"a": [Act(message="wip"), NOTHING, Act(says="", message="Add a")]}
    core = Core(task("a"), verify=ALL, script=script).run()
    assert [(one.brief.message_refused, one.brief.committed) for one in core.attempts("a")[1:]] == [
        (True, False)
    ] * 2
    assert message(core) == "Add a"


def test_a_hook_is_tried_on_the_base_once_a_fix_has_found_nothing_to_change():
    core = Core(task("a"), verify=Verify(hooks=True), script={"a": [Act(), NOTHING]})
    core.world.upsets[fx.RunCheck] = [verdict(passes=False)] * 3
    core.run()
    assert (core.standing("a"), core.roles("a")) == ("blocked base-red", "implement fix")
    core.then(e.Resume())
    assert core.landed == "a"


def test_a_hook_that_cannot_run_costs_no_fix():
    core = Core(task("a"), verify=Verify(hooks=True))
    core.world.upsets[fx.RunCheck] = [NO_VERDICT]
    assert (core.run().standing("a"), core.roles("a")) == ("blocked gate-inconclusive", "implement")


def test_hooks_that_are_turned_on_judge_a_queued_change_and_only_a_person_turns_them_off():
    def configure(**verify):
        config = Config(agent=("claude",), verify=Verify(**verify), land=Land(subject="chore: {lower_title}"))
        core.send(e.Configure(config=config, by_person=False))

    core = Core(task("a", title="Add a thing."), verify=Verify(), script={"a": [Act(says="leak")]})
    core.world.dirty = True
    core.run()
    configure(hooks=True)
    configure(hooks=False)
    core.world.dirty = False
    core.then(e.Resume())
    assert (core.roles("a"), message(core)) == ("implement fix", "chore: add a thing")


@pytest.mark.parametrize(
    ("written", "combined"),
    [
        (["One line\nand the next"], "One line\n\nand the next"),
        (["Towpath-Task: p/b"], None),
        (["Add a\n\nCloses #12\nSigned-off-by: A"], "Add a\n\nCloses #12\n\nSigned-off-by: A"),
        (["Add a\n\ntowpath-worker needs it."], "Add a\n\ntowpath-worker needs it."),
        (["feat: add a", "feat: add a", "fix: typo"], "feat: add a\n\n* fix: typo"),
        (
            [
                "feat!: add a\n\nWhy.\n\nBREAKING CHANGE: b is gone\nSigned-off-by: A <a@example.com>",
                "fixup! feat!: add a",
                "test: cover a\n\nNote: this is prose\nof two lines.\n\nRefs: #1,\n  #2\n"
                "Signed-off-by: A <a@example.com>",
            ],
            "feat!: add a\n\nWhy.\n\n* test: cover a\n\nNote: this is prose\nof two lines.\n\n"
            "BREAKING CHANGE: b is gone\n\nSigned-off-by: A <a@example.com>\nRefs: #1,\n  #2",
        ),
    ],
)
def test_messages_are_combined(written, combined):
    assert messages.combine(written) == combined
    assert messages.combine([combined or ""]) == combined


@pytest.mark.parametrize("title", ["Add the parser. " + "It reads files. " * 9, "word " * 40])
def test_a_paragraph_for_a_title_becomes_a_short_subject_and_the_body(title):
    subject, _, body = messages.from_title("{title}", title, "p", "a").partition("\n\n")
    assert len(subject) <= 72 and title.startswith(subject) and body.split() == title.split()


def test_a_title_is_text_and_keeps_the_case_of_a_name():
    assert messages.from_title("{plan}({task}): {lower_title}", "API {plan}", "p", "a") == "p(a): API {plan}"
