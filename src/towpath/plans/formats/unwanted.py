"""Titles and headings which say that their work is not to be done now.

The same words also name features, as in "Hide cancelled orders". So a word counts only where it stands apart
as a mark. Where it may be either, the task runs and the plan gets a warning.
"""

import re
from functools import cache

from towpath.core.model.wording import quote
from towpath.plans.draft import Draft, Reading
from towpath.plans.page import Heading, PageEntry, Shape
from towpath.plans.page.tasks import stated_status

_DEFERRED = (
    r"(?i:optional|deferred|postponed|cancell?ed|descoped|out[ -]of[ -]scope|won['’]?t[ -]?(?:do|fix))"
)
_GONE = r"SKIP(?:PED)?|DROPPED|REMOVED|OBSOLETE|SUPERSEDED|FUTURE"
"""Words that are marks only in upper case. In lower case they mostly describe the code."""
_WORD = rf"(?P<word>{_DEFERRED}|{_GONE})"
_REASON = r"(?:\s?[:,;—–]| -| (?i:to|until|by|for now|post)\b)"
_IN_BRACKETS = rf"[(\[]\W{{0,3}}{_WORD}\**(?:{_REASON}[^()\[\]]*)?\\?[)\]](?!\()"
_TAGS = r"(?:\W{0,3}\[[^]]{1,12}\]){0,4}?\W{0,4}"

_ANY = re.compile(rf"{_DEFERRED}|(?i:{_GONE})")
_LEADING = (
    re.compile(_TAGS + _IN_BRACKETS),
    re.compile(rf"{_TAGS}[(\[][^()\[\],]{{1,30}}, {_WORD}[)\]]"),
    re.compile(rf"{_TAGS}{_WORD}\**(?::|\s?[—–]| - |$)"),
)
_TRAILING = (
    re.compile(rf"{_IN_BRACKETS}(?:\W{{0,4}}$| [-—–] )"),
    re.compile(rf"(?:\s-|[—–])\W{{1,5}}(?=[A-Z]{{3}}){_WORD}(?:\W{{0,4}}$|\**(?:{_REASON}| \())"),
)
_NAMES_A_DETAIL = re.compile(
    r"(?:``|\b(?:field|param|parameter|argument|flag|prop|property|column|key|state|status)s?)\W{0,3}$|\. \w|;",
    re.IGNORECASE,
)
"""Text before a trailing mark which suggests that the mark is about a detail, not the whole task."""
_DOUBTFUL = re.compile(
    rf"(?:[(\[]|\*\*|\s[-—–]\s){_DEFERRED}\b|{_DEFERRED}[)\]]"
    rf"|\b(?=[A-Z]{{3}}){_DEFERRED}\b|[(\[/](?i:{_GONE})[)\]]|\b(?:{_GONE})$"
)
_STATUS = re.compile(rf"{_DEFERRED}\b|(?i:skipped|dropped|obsolete|superseded)\b")
_BY_HAND = re.compile(r"\*\*MANUAL\b|[(\[](?i:manual)[)\]]")
_CODE = re.compile(r"`[^`]*`")

_NUMBER = re.compile(r"\W*(?:(?:phase|part|stage) \w[\w.]*|\d[\w.]*)\W+", re.IGNORECASE)
_NOT_NOW = rf"{_DEFERRED}|someday|icebox|not planned|future|later"
_HEADING = re.compile(
    rf"\W*(?P<word>{_NOT_NOW}|ideas)(?=\W*$|\s?[:(—–]| - |\s?[/&]\s?(?:{_NOT_NOW}|maybe|backlog)"
    r"| (?:to|until|tasks|items|work|ideas|enhancements|improvements|features|plans)\b)",
    re.IGNORECASE,
)
_DOUBTFUL_HEADING = re.compile(rf"\b(?:{_DEFERRED}|future)\b", re.IGNORECASE)
_TESTS = re.compile(r"\btests?\b", re.IGNORECASE)


def leave_out_unwanted(entries: list[PageEntry], drafts: list[Draft], reading: Reading) -> None:
    """Leave out each open task whose title, status or heading marks it as not to be done now."""
    verdict_under = cache(_verdict_under)
    lines: dict[str, list[int]] = {}
    for entry, draft in zip(entries, drafts, strict=True):
        if not draft.spec.runs:
            continue
        if verdicts := list(filter(None, (_verdict_on(entry, draft), verdict_under(entry.heading)))):
            reason, message = max(verdicts, key=lambda verdict: verdict[0] is not None)
            draft.update(left_out=reason)
            lines.setdefault(message, []).append(entry.head.line)
    for message, numbers in lines.items():
        reading.warn_about(numbers, message)


_Verdict = tuple[str | None, str]
"""Why a task is left out, or None if it runs in spite of a doubt, and the warning."""


def _verdict_on(entry: PageEntry, draft: Draft) -> _Verdict | None:
    if status := _STATUS.match(stated_status(entry)):
        return status[0].lower(), f"left out, because its status is {status[0].lower()}"
    if _BY_HAND.search(draft.spec.title) and not draft.spec.approval and not _mark_in(draft.spec.title):
        return None, "is marked as manual, but an agent gets it; [approval] on it makes it wait for you"
    if not _ANY.search(draft.spec.title):
        return None
    title = _CODE.sub("``", draft.spec.title)
    reason = _mark_in(title)
    is_plain_item = entry.head.shape is Shape.ITEM and entry.head.mark is None
    if reason and not (is_plain_item and reason == "optional"):
        return reason, f"left out, because it is marked as {reason}; remove the mark to run it"
    if reason or _DOUBTFUL.search(title):
        doubt = "runs, although its title may mean that it should not"
        return None, f"{doubt}; [DEFERRED] before it leaves it out"
    return None


def _verdict_under(heading: Heading) -> _Verdict | None:
    doubt = None
    for above in heading.lineage:
        number = _NUMBER.match(above.title)
        title = above.title[number.end() :] if number else above.title
        found = _HEADING.match(title)
        reason = found["word"].lower() if found else _mark_in(title)
        names_the_plan = above.level == 1 and above.entries == heading.lineage[0].entries
        # spec-kit's template calls every section of tests optional, and its plans keep those that are wanted.
        is_template = reason == "optional" and _TESTS.search(title)
        if reason and not (names_the_plan or is_template or (number and reason == "ideas")):
            return reason, f"not run, because of the heading {quote(above.title)}"
        if reason or (not names_the_plan and _DOUBTFUL_HEADING.search(title)):
            doubt = f'runs, although it is under {quote(above.title)}; "(deferred)" after that leaves it out'
    return (None, doubt) if doubt else None


def is_marked(text: str) -> bool:
    """Whether a line says, outside any code in it, that it is not to be done now."""
    return _mark_in(_CODE.sub("``", text)) is not None


def _mark_in(title: str) -> str | None:
    leading = (pattern.match(title) for pattern in _LEADING)
    trailing = (
        found
        for pattern in _TRAILING
        if (found := pattern.search(title)) and not _NAMES_A_DETAIL.search(title[: found.start()])
    )
    mark = next(filter(None, (*leading, *trailing)), None)
    return mark["word"].lower() if mark else None
