"""spec-kit, Kiro, OpenSpec and plans made of task sections."""

import pytest

from towpath.plans import outline


def order(plan):
    return "|".join(map(" ".join, outline(plan).steps))


def ties(plan):
    return {task.id: task.lands_with for task in plan.tasks if task.lands_with}


SPECKIT = """\
# Tasks: Lending

Amounts are whole cents.

## Phase 1: Groundwork

- [X] T001 Lay out the package
- [ ] T002 [P] Add src/book.py
- [ ] T003 [P] Add src/member.py
- [ ] T004 [P] Give books a shelf in src/book.py

## Phase 2: User Story 1 - Borrow a book

A member takes a book home.

### Tests for User Story 1

- [ ] T005 [P] [US1] Cover borrowing in tests/test_borrow.py
- [ ] T006 [P] [US1] Cover the limit in tests/test_limit.py

### Implementation for User Story 1

- [ ] T007 [P] [US1] Add src/loan.py (depends on T002-T004, T090)
- [ ] T008 [P] [US1] Add src/limit.py

## Phase 3: Polish

- [ ] T009 More cases in tests/test_loan.py
- [ ] T010 Write the guide

## Notes

- [P] marks work on separate files
- [x] Somebody read this plan
"""


def test_speckit_items(read):
    plan = read(SPECKIT, "specs/001-lending/tasks.md", unit="task")
    assert (plan.name, plan.kind) == ("001-lending", "speckit")
    assert order(plan) == "T002 T003|T004|T005 T006|T007 T008|T009|T010"
    assert (plan.tasks[4].title, plan.tasks[1].touches) == (
        "Cover borrowing in tests/test_borrow.py",
        ("src/book.py",),
    )
    assert plan.tasks[6].after == ("T002", "T003", "T004")
    assert ties(plan) == {"T005": ("T007", "T008"), "T006": ("T008",)}
    assert "whole cents" in plan.context
    assert "takes a book home" in plan.group_context["Implementation for User Story 1"]
    assert [warning.partition(":")[0] for warning in plan.warnings] == ["line 23", "line 34"]


def test_speckit_phases_are_the_default_unit(read, tmp_path):
    (tmp_path / "contracts").mkdir()
    for name in ("spec.md", "contracts/loans.yaml", "unrelated.md"):
        (tmp_path / name).touch()
    plan = read(SPECKIT, "tasks.md")
    assert (order(plan), ties(plan)) == ("phase-1|phase-2|phase-3", {})
    assert "- [x] T001 Lay out the package\n- [ ] T002 Add src/book.py" in plan.tasks[0].body
    assert plan.tasks[1].body.count("takes a book home") == 1
    assert plan.documents == ("spec.md", "contracts/loans.yaml")


def test_a_phase_of_tests_lands_with_every_phase_up_to_the_polish(read):
    text = """
        ## Phase 3.1: Setup
        - [ ] T001 Lay out the package
        ## Phase 3.2: Tests First
        - [ ] T002 [P] Borrowing
        ## Phase 3.3: Core (once the tests fail)
        - [ ] T003 Loans
        ## Phase 3.4: Integration
        - [ ] T004 Routes
        ## Phase 3.5: Polish
        - [ ] T005 Guide
    """
    assert ties(read(text)) == {"phase-3.2": ("phase-3.3", "phase-3.4")}
    assert ties(read(text, unit="task")) == {"T002": ("T003", "T004")}
    assert ties(read(text.replace("[ ] T002", "[x] T002"))) == {}


def test_tests_that_close_a_phase_without_its_implementation_land_with_the_next(read):
    plan = read("""
        ## Phase 1: Base
        - [ ] T001 Lay out the package
        - [ ] T002 Write failing tests for loans
        ## Phase 2: Loans
        - [ ] T003 Loans
        ## Phase 3: Fines
        - [ ] T004 Fines
    """)
    assert ties(plan) == {"phase-1": ("phase-2",)}


def test_tests_after_their_implementation_land_alone(read):
    text = """
        ## Phase 1: Loans
        - [ ] T001 Add src/loan.py
        - [ ] T002 Cover it in tests/test_loan.py
        ## Phase 2: Fines
        - [ ] T003 Add src/fine.py
    """
    assert ties(read(text)) == ties(read(text, unit="task")) == {}


def test_speckit_oddities(read):
    plan = read(
        """
        ## Work
        ### - [x] T001 First
        Its details.
        ### - [ ] T002a Second (depends on T005)
        ## More
        - [ ] **T005** Third
        - [ ] T005 Fourth
        ## Summary
        - [x] T005 Third
        """,
        unit="task",
    )
    assert [(task.id, task.done) for task in plan.tasks] == [
        ("T001", True),
        ("T002a", False),
        ("T005", False),
        ("T005-2", False),
    ]
    assert plan.tasks[0].body == "Its details."
    assert order(plan) == "T002a|T005|T005-2"
    for warning, words in zip(plan.warnings, ["gap", "cycle", "repeated", "summary"], strict=True):
        assert words in warning


KIRO = """\
# Plan

- [ ] 1. Books
  - Keep them in memory
  - [x] 1.1 Model
  - [-] 1.2 Shelves
    - By author
    - _Requirements: 2.1_
  - [ ]* 1.3 Property tests
- [x] 2. Members
- [ ] 2.1 (P) Cards
- [ ] 2.2 (P) Letters
- [ ] 2.3 (P) Reminders
  - _Depends: 2.1_
- [ ] 3. Checkpoint
- [ ] 4. Search [approval]
  - [ ] 4.1 Index
"""


def test_kiro_leaves(read):
    plan = read(KIRO, unit="task")
    assert plan.kind == "kiro"
    assert order(plan) == "1.2|2.1 2.2|2.3|3|4.1"
    assert [(task.id, task.left_out) for task in plan.tasks if not task.runs] == [
        ("1.1", None),
        ("1.3", "optional"),
    ]
    assert plan.tasks[1].body == "- By author\n- _Requirements: 2.1_"
    assert "Keep them in memory" in plan.group_context["1. Books"]
    assert plan.tasks[-1].approval
    assert plan.warnings == ("line 10: 2 is ticked, but its open children still run: 2.1, 2.2, 2.3",)


def test_kiro_parents_are_the_default_unit(read):
    plan = read(KIRO)
    assert order(plan) == "1|2|3|4"
    assert plan.tasks[0].body.endswith("Not part of this task:\n- Property tests")
    assert "line 3: 1 leaves out 1.3 (optional)" in plan.warnings


def test_kiro_waves(read):
    waves = """[
        {"id": 0, "tasks": ["1.1", "1.2", "2.1"]},
        {"wave": 2, "tasks": ["1.3", "2.2", "2.3"]},
        {"tasks": ["4.1", "9"]}
    ]"""
    text = f'{KIRO}\n## Graph\n\n```json\n{{"waves": {waves}}}\n```\n'
    plan = read(text, unit="task")
    assert order(plan) == "1.2 2.1|2.2 2.3|3|4.1"
    assert "Keep them in memory" in plan.tasks[1].body
    assert 'a wave names "9"' in plan.warnings[-1]
    assert order(read(text)) == "1|2|3|4"
    assert order(read(text, unit="task", in_order=True)) == "1.2|2.1|2.2|2.3|3|4.1"


def test_kiro_parents_may_be_headings(read):
    plan = read("## 15. Books\n- [ ] 15.9 Model\n- [ ] 15.10* Extras\n", ".kiro/specs/books/tasks.md")
    assert (plan.kind, plan.name) == ("kiro", "books")
    assert [(task.id, task.title) for task in plan.tasks] == [("15", "Books")]


OPENSPEC = """\
## 1. Books
- [x] 1.1 Model <!-- merged -->
- [ ] **1.2 Shelves**
  - [ ] by author
## 1a. Afterthoughts
- [ ] 1a.1 Covers
- [ ] 404 page
"""


def test_openspec(read):
    plan = read(OPENSPEC, unit="task")
    assert plan.kind == "openspec"
    assert order(plan) == "1.2|1a.1|404-page"
    assert [task.title for task in plan.tasks] == ["Model", "Shelves", "Covers", "404 page"]
    assert "nested checkbox" in plan.warnings[0]
    assert order(read(OPENSPEC)) == "1|1a"


def test_openspec_without_ids_is_known_by_its_path(read):
    plan = read("## Books\n- [ ] Model\n", "openspec/changes/archive/old/tasks.md")
    assert (plan.kind, order(plan)) == ("openspec", "books")
    assert "archived" in plan.warnings[0]


SECTIONS = """\
# Lending

## Constraints

- No new dependencies

## Validation Commands

- `make test`
- Look at it in a browser

### Task 1: Books

- [x] Model

### Task 2a: Write failing tests for loans

### Step 1: Think

```markdown
```sh
make
```
### Task 7: Only an example
```

### Task 3: Loans

- [x] Model
- [ ] Routes

## Acceptance

- [ ] It works
"""


def test_failing_tests_that_no_open_work_follows_keep_the_validation_commands(read):
    plan = read(SECTIONS.replace("- [ ] Routes", "- [x] Routes"))
    assert (ties(plan), plan.tasks[1].checks) == ({}, ("make test",))


def test_sections(read):
    plan = read(SECTIONS)
    assert (plan.kind, order(plan), ties(plan)) == ("sections", "2a|3", {"2a": ("3",)})
    assert plan.tasks[0].done
    assert plan.tasks[1].body.startswith("### Step 1: Think\n\n```markdown\n```sh\nmake")
    assert [task.checks for task in plan.tasks] == [("make test",), (), ("make test",)]
    assert {task.group for task in plan.tasks} == {"Lending"}
    assert "No new dependencies" in plan.context
    assert [warning.partition(":")[0] for warning in plan.warnings] == [
        "line 10",
        "line 20",
        "line 24",
        "line 34",
    ]


def test_a_section_that_only_introduces_others_is_no_task(read):
    plan = read(
        "## Task 1: Books\nIn memory.\n### Task 1.1: Model ✅\n### Task 1.2: Shelves\n## Task 2: Loans\n"
    )
    assert order(plan) == "1.2|2"
    assert "In memory." in plan.group_context["Task 1: Books"]


@pytest.mark.parametrize("text", [SPECKIT, KIRO, OPENSPEC, SECTIONS], ids=range(4))
def test_saving_on_windows_changes_nothing(read, text):
    assert read(text.replace(" ", "\u00a0").replace("\n", "\r\n").encode("utf-16")) == read(text)
