"""`merge --tick` ticks the boxes of finished tasks, and changes no other byte. `[!]` marks a box that it must tick."""

from textwrap import dedent

import pytest
from msgspec.structs import replace

from tests.core.driver import Core
from towpath.core.model.options import Options, Source
from towpath.plans.ticks import tick

PAGES = {
    "a list": """
        # Work

        - [!] One, which mentions [ ] in its text
          - [!] A step of it
          - [!] Support `[optional]`
          - [ ] [DEFERRED] A step for later
          - [ ] ~~A step that was given up~~

          ```
          - [ ] An example
          ```
        - [x] Done before
        - [ ] Two fails
          - [ ] A step of that
        * [!] Café\u00a0três
        - Without a box, [ ] or not
        """,
    "sections": """
        ### Task 1: One

        - [!] **Step 1: Write it**

        #### Manual verification

        - [ ] It looks right

        ### Task 2: Two fails

        - [ ] **Step 1: Write it**
        """,
    "numbered parents": """
        # Implementation Plan

        - [!] 1. Storage
          - [!] 1.1 Add the table
            - _Requirements: 1.1_
          - [ ]* 1.2 Test the table
        - [ ] 2. Login fails
          - [ ] 2.1 Add the form, which fails
        """,
    "spec-kit": """
        ## Phase 1: Setup

        - [!] T001 Create the project
        - [!] T002 [P] Add linting

        ## Phase 2: This fails

        - [ ] T003 Add the model
        """,
    "a table": """
        # Plan

        ## Tasks

        | ID | Task | Status |
        | --- | --- | --- |
        | T1 | Add the table | [!] |
        | T2 | Add what fails | [ ] |
        """,
}
SAVED_AS = {
    "UTF-8": lambda text: text.encode(),
    "Windows": lambda text: text.replace("\n", "\r\n").rstrip().encode("utf-8-sig"),
    "UTF-16": lambda text: ("\ufeff" + text).encode("utf-16-be"),
}


def ticked(read, submitted, now=None):
    plan = read(submitted, "tasks.md")
    state = Core(*plan.tasks).state
    record = replace(state.plans["p"], kind=plan.kind, source=Source(path="tasks.md"), options=Options())
    keys = [task.key for task in state.tasks.values() if task.spec.runs and "fails" not in task.spec.title]
    return tick(state, record, keys, now or submitted)[0]


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_only_the_boxes_of_finished_tasks_change(read, page, save):
    page = dedent(page).lstrip()
    assert ticked(read, save(page.replace("[!]", "[ ]"))) == save(page.replace("[!]", "[x]"))


def test_tasks_are_found_in_a_file_that_has_been_edited_since(read):
    now = b"- [ ] A new first task\n- [ ] Add what fails\n- [] Add the table\n"
    assert ticked(read, b"- [ ] Add the table\n- [ ] Add what fails\n", now) == now.replace(b"[]", b"[x]")


def test_a_step_that_a_group_has_gained_since_is_not_ticked(read):
    before = b"## Phase 1: Setup\n\n- [ ] T001 Create the project\n"
    later = b"- [ ] T002 Add linting\n"
    assert ticked(read, before, before + later) == before.replace(b"[ ]", b"[x]") + later


@pytest.mark.parametrize(
    "page",
    [
        "- [ ] One\n  - [ ] Old step\n{}- [!] Two\n",
        "### Task 1: One\n\n- [ ] Old step\n{}\n### Task 2: Two\n\n- [!] Its step\n",
        "## Phase 1: Setup\n\n- [ ] T001 One\n{}- [!] T002 Two\n",
    ],
)
def test_a_task_that_has_gained_a_step_since_is_not_ticked(read, page):
    before, now = (page.replace("[!]", "[ ]").format(step).encode() for step in ("", "  - [ ] New step\n"))
    assert ticked(read, before, now) == page.replace("[!]", "[x]").format("  - [ ] New step\n").encode()
