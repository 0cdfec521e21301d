"""Ties tests that are meant to fail to the work that makes them pass.

Such tests can never land alone under a green suite. No plan says which task turns which test green,
so the tie errs on the wide side: too wide costs a later landing, and too narrow a red suite.
"""

import re
from itertools import groupby

from towpath.plans.draft import Draft

_MEANT_TO_FAIL = re.compile(
    r"(?i:\b(?:write|add|create)\b.{0,30}\bfailing\b.{0,30}\b(?:tests?|specs?)\b|^\W*failing tests?\b"
    r"|\btests?[ -]first\b|\btests?\b.{0,80}\b(?:must|should|expected to) fail\b(?! (?:when|if|on|for|with))"
    r"|\btests?\b.{0,40}\b(?:write first|before implement))|\bRED\b"
)
_WRAPS_UP = re.compile(
    r"(?:phase [\w.]+)?\W*(?:\w+ )?(?:polish|documentation|docs|clean-?up|release)\b", re.IGNORECASE
)


def is_meant_to_fail(title: str) -> bool:
    """Whether the title of a task or heading says that its tests come before their implementation."""
    return bool(_MEANT_TO_FAIL.search(title))


def tie_tests(drafts: list[Draft]) -> None:
    """Tests land with the rest of their unit or, where only tests follow in it, with later units."""
    units = [list(run) for _, run in groupby(drafts, lambda draft: draft.unit or draft)]
    tied: list[Draft] = []
    reaches_far = False
    for unit in units:
        first_test = next((index for index, draft in enumerate(unit) if draft.fails_first), len(unit))
        only_tests = all(draft.fails_first for draft in unit)
        if tied and not tied[-1].fails_first and (only_tests or not reaches_far or _wraps_up(unit)):
            _tie(tied)
            tied = []
        if not tied:
            # A whole phase of tests can cover every phase up to the next of its kind.
            reaches_far = only_tests and unit[0].unit is not None
        tied += unit if tied else unit[first_test:]
    _tie(tied)


def _wraps_up(unit: list[Draft]) -> bool:
    return unit[0].unit is not None and bool(_WRAPS_UP.match(unit[0].unit.title))


def _tie(drafts: list[Draft]) -> None:
    """Make one set of them, with an edge for each member: a test names the last piece of work."""
    tests = [draft for draft in drafts if draft.fails_first and draft.spec.runs]
    work = [draft.spec.id for draft in drafts if not draft.fails_first and draft.spec.runs]
    for index, test in enumerate(tests):
        partners = work[-1:] if index else work
        test.update(lands_with=tuple(dict.fromkeys((*test.spec.lands_with, *partners))))
