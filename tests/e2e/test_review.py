"""A second agent reads each change before it lands."""

from tests.support.replay import twin
from tests.support.suites import acting, adds_test, roles, shop

FINDING = "test_cake.py:4 the test asserts nothing of use"


def test_findings_start_a_fix_and_the_reviewers_own_edits_never_land(repo):
    verdict = f'grep -q "price()" test_cake.py || echo "::towpath changes {FINDING}"'
    acting(
        repo,
        {
            "cake implement": adds_test("cake", "True"),
            "cake review": f'{verdict}; echo "::towpath approve"; echo meddled | tee stray > prices.py',
            "cake fix": adds_test("cake", "prices.price() > 0"),
        },
        'tiers.strong.agent = "critic"\n' + twin(repo, "critic"),
    )
    plan = repo.plan({"id": "cake", "check": "test -e test_cake.py"})

    repo.towpath("run", plan, "--review", "--suite", shop(repo))

    steps = [event.get("role", "check") for event in repo.events() if event["type"] in ("spawned", "check")]
    assert steps == ["implement", "check", "review", "fix", "check", "review"]
    assert [event["agent"] for event in repo.events("spawned")] == ["script", "critic"] * 2
    assert len(repo.events("slot-released")) == 1
    assert FINDING in repo.prompts("cake")[2]
    assert repo.git("diff", "--name-only", "main", "towpath/p") == "test_cake.py"
    assert repo.task("cake").attempts == 2
    story = repo.towpath("why", "cake").stdout
    assert story.index(FINDING) < story.index("the review approves") < story.index("landed as")


def test_nothing_lands_without_an_approval(repo):
    acting(
        repo,
        {
            "mute review": "echo Looks good to me.",
            "rejected review": 'echo "::towpath changes it is all wrong"',
            "rejected *": "echo more >> rejected.txt",
        },
        'review.enabled = true\nlimits = { fixes = 1, attempts = 5, suspect_window = "0s" }',
    )

    mute, rejected = repo.json("run", repo.plan("mute", "rejected"), code=1)["tasks"]

    assert repo.landed() == []
    assert (mute["reason"], roles(repo, "mute")) == ("attempts-exhausted", ["implement", *["review"] * 4])
    assert (rejected["reason"], rejected["tier"]) == ("review-rejected", "strong")
    assert roles(repo, "rejected") == ["implement", "review", "fix", "review"] * 2


def test_a_batch_is_reviewed_as_one_and_a_finding_reaches_the_member_that_it_names(repo):
    verdict = 'grep -q mended a.txt && echo "::towpath approve" || echo "::towpath changes a: say more"'
    acting(repo, {"* review": verdict, "a fix": "cat b.txt > /dev/null && echo mended >> a.txt"})

    repo.towpath("run", repo.plan("a", "b"), "--batch", "all", "--review", "--slots", 1)

    assert [start[:2] for start in repo.starts()[2:]] == [("a b", "review"), ("a", "fix"), ("a b", "review")]
    assert repo.landed() == ["a", "b", "a"]
