"""spec-kit's tasks.md: `- [ ] T012 [P] [US1] text`, in phases."""

import re
from itertools import groupby

from towpath.plans.draft import Draft, Reading, Unit
from towpath.plans.files import files_written, names_only_tests
from towpath.plans.formats.checklist import BOXED_LINE, check_numbers, follow_remarks, leave_out_optional
from towpath.plans.names import slug
from towpath.plans.page import BOX, Block, Entry, Heading, Shape, draft_of, find_entries
from towpath.plans.tests_first import is_about_tests, is_meant_to_fail

DOCUMENTS = ("spec.md", "plan.md", "research.md", "data-model.md", "quickstart.md", "contracts/**/*")

_ID = r"T\d{1,6}[a-z]?(?:\.\d{1,3})?"
_TAGS = r"(?:[\s*]{0,4}\\?\[(?:P|US\d+)\\?\])*+"
_LABEL = re.compile(rf"{_TAGS}\s*[*`[]{{0,3}}(?P<id>{_ID})(?![^\W_]|[-–]T\d)[]:.`]*{_TAGS}(?:\*\*)?[:\s]*")
_BOXED_HEADING = re.compile(rf"(?:[-*] )?{BOX}\s*")
_LOOKALIKE = re.compile(rf"{BOXED_LINE.pattern}|#+ (?:[-*] )?{BOX}")
_PARALLEL = re.compile(r"\[P\\?\]")
_PHASE = re.compile(r"\W*(?:Phase|阶段|フェーズ)\s*(\d{1,4}(?:\.\d{1,4})?[a-z]?|N)\b", re.IGNORECASE)
_STATES_ORDER = re.compile(
    rf"{_ID}.{{0,60}}?(?:\b(?:blocks?|before|after|needs?|requires?|depends?)\b|→|->).{{0,60}}?{_ID}"
)
_TEST_TITLE = re.compile(
    r"(?:(?:write|add|create) )?(?:an? )?(?:contract|integration|unit|e2e) tests?\b", re.IGNORECASE
)


def label(block: Block) -> re.Match[str] | None:
    """The id and tags of a block that is a task."""
    if block.shape is Shape.HEADING and (box := _BOXED_HEADING.match(block.text)):
        return _LABEL.match(block.text[box.end() :])
    return _LABEL.match(block.text) if block.mark is not None else None


def read(blocks: list[Block], reading: Reading) -> list[Draft]:
    for block in blocks:
        if block.shape is Shape.HEADING and label(block) and (box := _BOXED_HEADING.match(block.text)):
            block.mark, block.text = box[1] or " ", block.text[box.end() :]
    entries = _without_summaries(find_entries(blocks, reading, label, _LOOKALIKE), reading)
    units: dict[Heading, Unit] = {}
    drafts: list[Draft] = []
    for entry in entries:
        parallel = bool(_PARALLEL.search(entry.head.text))
        draft = draft_of(entry, reading, parallel=parallel, label=label(entry.head))
        if parallel:
            draft.update(touches=files_written(f"{draft.spec.title}\n{draft.spec.body}"))
        phase = _phase_of(entry.heading)
        if phase not in units:
            number = _PHASE.match(phase.title)
            units[phase] = Unit(
                phase.title or "Tasks", f"phase-{number[1].lower()}" if number else "", phase.line
            )
        draft.unit = units[phase]
        drafts.append(draft)
    check_numbers(drafts, reading)
    follow_remarks(drafts, reading, _ID)
    leave_out_optional(drafts, reading)
    _mark_tests(drafts)
    _warn_of_order_in_prose(blocks, entries, reading)
    return drafts


def _without_summaries(entries: list[Entry], reading: Reading) -> list[Entry]:
    """Drop the lists that only repeat ids from earlier ones."""
    seen: set[str] = set()
    kept: list[Entry] = []
    for _, run in groupby(entries, lambda entry: entry.heading):
        members = list(run)
        ids = {found["id"] for entry in members if (found := label(entry.head))}
        if ids <= seen:
            message = "repeats earlier ids, so it is read as a summary; the first mention of each task counts"
            reading.warn_about([entry.head.line for entry in members], message)
        else:
            kept += members
        seen |= ids
    return kept


def _phase_of(heading: Heading) -> Heading:
    """The nearest heading that is a numbered phase, or else the outermost that divides the tasks."""
    everything = heading.lineage[0].entries
    numbered = (above for above in reversed(heading.lineage) if _PHASE.match(above.title))
    dividing = (above for above in heading.lineage if above.entries < everything)
    return next(numbered, None) or next(dividing, heading)


def _mark_tests(drafts: list[Draft]) -> None:
    """In this format a test comes before its implementation, unless it is part of the closing polish."""
    for unit, run in groupby(drafts, lambda draft: draft.unit):
        members = list(run)
        closes = unit is not None and "polish" in slug(unit.title)
        for draft in members:
            title, heading = draft.spec.title, draft.section.title
            # A story's own heading can hold the word, as in "Run the tests from the editor".
            under_tests = is_about_tests(heading) and not re.search(
                "(?i)implement(?!.*fail)|story \\d+ ?[-:–—]", heading
            )
            is_test = under_tests or bool(_TEST_TITLE.match(title)) or names_only_tests(title)
            draft.fails_first = is_meant_to_fail(title) or (is_test and not closes)


def _warn_of_order_in_prose(blocks: list[Block], entries: list[Entry], reading: Reading) -> None:
    in_tasks = {block for entry in entries for block in (entry.head, *entry.inner)}
    lines = [block.line for block in blocks if block not in in_tasks and _STATES_ORDER.search(block.text)]
    message = 'order that is stated in prose is not read; phases, [P] and "(depends on T001)" on a task are'
    reading.warn_about(lines, message)
