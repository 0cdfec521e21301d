"""A plan of each kind runs to the end as its own tool wrote it."""

import json

import pytest

from tests.support.suites import PYTEST, acting, adds_test, shop, suite_runs


def issue(id, title, status="open", blocker=None):
    blocks = [{"issue_id": id, "depends_on_id": blocker, "type": "blocks"}] if blocker else []
    record = {"id": id, "title": title, "status": status, "issue_type": "task", "dependencies": blocks}
    return json.dumps(record) + "\n"


def story(id, title, priority, passes=False):
    return {"id": id, "title": title, "priority": priority, "passes": passes, "acceptanceCriteria": ["Works"]}


# In each, "Survey" is done already, and "Dig" comes before "Fill". Kind: path, text, name, ids in order.
PLANS = {
    "markdown": (
        "TODO.md",
        "- [x] Survey\n\n# Now\n\n- [ ] Dig\n\n# Next\n\n- [ ] Fill\n",
        "repo",
        "dig fill",
    ),
    "json": (
        "canal.json",
        '{"tasks": [{"id": "s", "title": "Survey", "done": true},'
        ' {"id": "f", "title": "Fill", "after": ["d"]}, {"id": "d", "title": "Dig"}]}',
        "canal",
        "d f",
    ),
    "toml": (
        "canal.toml",
        '[[tasks]]\nid = "s"\ntitle = "Survey"\ndone = true\n'
        '[[tasks]]\nid = "f"\ntitle = "Fill"\nafter = ["d"]\n[[tasks]]\nid = "d"\ntitle = "Dig"\n',
        "canal",
        "d f",
    ),
    "speckit": (
        "specs/001-canal/tasks.md",
        "# Tasks: Canal\n\n## Phase 1: Setup\n\n- [x] T001 Survey\n\n"
        "## Phase 2: Earth\n\n- [ ] T002 Dig\n\n## Phase 3: Water\n\n- [ ] T003 Fill\n",
        "001-canal",
        "phase-2 phase-3",
    ),
    "kiro": (
        ".kiro/specs/canal/tasks.md",
        "# Implementation Plan\n\n- [x] 1. Survey\n- [ ] 2. Earth\n  - [ ] 2.1 Dig\n"
        "    - _Requirements: 1.1_\n- [ ] 3. Fill\n",
        "canal",
        "2 3",
    ),
    "openspec": (
        "openspec/changes/add-canal/tasks.md",
        "## 1. Setup\n\n- [x] 1.1 Survey\n\n## 2. Earth\n\n- [ ] 2.1 Dig\n\n## 3. Water\n\n- [ ] 3.1 Fill\n",
        "add-canal",
        "2 3",
    ),
    "sections": (
        "docs/plans/canal.md",
        "# Canal\n\n## Validation Commands\n\n- `test -e README`\n\n### Task 1: Survey\n\n- [x] Walk it\n\n"
        "### Task 2: Dig\n\n- [ ] By hand\n\n### Task 3: Fill\n\n- [ ] With water\n",
        "canal",
        "2 3",
    ),
    "taskmaster": (
        "canal/tasks.json",
        json.dumps(
            {
                "master": {
                    "tasks": [
                        {"id": 1, "title": "Survey", "status": "done", "dependencies": []},
                        {"id": 2, "title": "Fill", "status": "pending", "dependencies": [3]},
                        {"id": 3, "title": "Dig", "status": "pending", "dependencies": [1]},
                    ]
                }
            }
        ),
        "canal",
        "3 2",
    ),
    "beads": (
        "canal/issues.jsonl",
        issue("c-1", "Survey", "closed") + issue("c-2", "Fill", blocker="c-3") + issue("c-3", "Dig"),
        "canal",
        "c-3 c-2",
    ),
    "prd": (
        "canal/prd.json",
        json.dumps(
            {
                "userStories": [
                    story("US-1", "Survey", 1, True),
                    story("US-2", "Fill", 3),
                    story("US-3", "Dig", 2),
                ]
            }
        ),
        "canal",
        "US-3 US-2",
    ),
}


@pytest.mark.parametrize("kind", PLANS)
def test_a_plan_runs_in_its_own_order_and_its_file_is_untouched(repo, kind):
    path, text, name, ids = PLANS[kind]
    repo.agent('echo "$TOWPATH_TASK" >> order')
    repo.write({path: text})

    (plan,) = repo.json("run", path)["plans"]

    dig, fill = ids.split()
    assert (plan["kind"], plan["name"]) == (kind, name)
    assert repo.landed(plan["target"]) == [task for task, _, _ in repo.starts()] == [dig, fill]
    assert "Dig" in repo.prompts(dig)[0]
    assert path in repo.prompts(fill)[0]
    assert repo.files(plan["target"]) == {"README", "order"}
    assert (repo.root / path).read_text() == text


TESTS_FIRST = """\
# Tasks: Discounts

## Phase 1: Setup

- [ ] T001 Describe discounts in notes.txt

## Phase 2: Tests First (TDD)

**These tests MUST be written and MUST FAIL before any implementation**

- [ ] T002 [P] Test the discount in test_discount.py
- [ ] T003 [P] Test the total in test_total.py

## Phase 3: Core Implementation

- [ ] T004 Add the discount to prices.py
- [ ] T005 Add the total to prices.py

## Phase 4: Polish

- [ ] T006 Tidy notes.txt
"""
STEPS = {
    "T002": adds_test("discount", "prices.discount() == 1"),
    "T003": adds_test("total", "prices.total() == 2"),
    "T004": "echo 'def discount(): return 1' >> prices.py",
    "T005": "echo 'def total(): return price() - discount()' >> prices.py",
}
PHASES = {"phase-2": f"{STEPS['T002']}; {STEPS['T003']}", "phase-3": f"{STEPS['T004']}; {STEPS['T005']}"}


@pytest.mark.parametrize(("unit", "work"), [("group", PHASES), ("task", STEPS)], ids=["group", "task"])
def test_a_tests_first_plan_lands_under_pytest_with_no_fix(repo, unit, work):
    acting(repo, {f"{id} implement": command for id, command in work.items()})
    suite = shop(repo)
    repo.write({"specs/p/tasks.md": TESTS_FIRST, "specs/p/spec.md": "# Discounts\n"})

    status = repo.json("run", "specs/p/tasks.md", "--unit", unit, "--suite", suite, "--no-preflight")

    assert {task["evidence"] for task in status["tasks"]} == {"suite"}
    assert len(repo.starts()) == len(repo.landed()) == len(work) + 2
    assert [verdict for verdict, _ in suite_runs(repo)] == ["passed"] * 3
    assert sorted(suite_runs(repo)[1][1]) == list(work)
    assert "specs/p/spec.md" in repo.prompts(next(iter(work)))[0]


def test_a_plans_validation_commands_let_its_failing_test_wait_for_the_implementation(repo):
    acting(repo, {"1 implement": STEPS["T002"], "2 implement": STEPS["T004"]})
    shop(repo)
    sections = "### Task 1: Write failing tests\n\n- [ ] Test\n\n### Task 2: Discounts\n\n- [ ] Code\n"
    repo.write({"p.md": f"## Validation Commands\n\n- `{PYTEST}`\n\n{sections}"})

    repo.towpath("run", "p.md")

    assert repo.landed() == [task for task, _, _ in repo.starts()] == ["1", "2"]
    assert [(check["task"], check["verdict"]) for check in repo.events("check")] == [("p/2", "passed")]
    assert "leave them failing" in repo.prompts("1")[0]
    assert repo.prompts("1")[0].count("towpath.toml") == 1


PHASED = "## Phase 1: Earth\n\n- [ ] T001 Dig\n\n## Phase 2: Water\n\n- [ ] T002 Fill\n"


def test_a_step_added_to_a_landed_phase_is_named_and_then_runs_alone(repo):
    repo.agent('echo "$TOWPATH_TASK" >> order')
    repo.write({"p.md": PHASED})
    repo.towpath("run", "p.md")
    repo.write({"p.md": f"{PHASED}- [ ] T003 Float\n"})

    said = repo.towpath("add", "p.md")
    assert "phase-2 is already done, so its new steps will not run: T003." in said.stdout + said.stderr

    repo.towpath("run", "p.md", "--unit", "task")
    assert repo.landed() == [task for task, _, _ in repo.starts()] == ["phase-1", "phase-2", "T003"]


def test_phases_keep_what_landed_as_single_tasks(repo):
    repo.agent('echo "$TOWPATH_TASK" >> order')
    repo.write({"p.md": PHASED})
    repo.towpath("run", "p.md", "--unit", "task")
    repo.write({"p.md": f"{PHASED}- [ ] T003 Float\n"})

    said = repo.towpath("run", "p.md", "--unit", "group")

    assert "phase-2 would do T002 again" in said.stdout + said.stderr
    assert repo.landed() == ["T001", "T002", "phase-2"]
