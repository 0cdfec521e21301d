"""Tells whether the fix for a conflict has kept one side and dropped the other."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from msgspec.structs import replace

from towpath.core.model.changes import Side, UnmarkedConflict
from towpath.git import trees
from towpath.git.command import Git, printable
from towpath.git.trees import Difference

_MARKED = re.compile(
    rb"^<{7} [0-9a-f]{40}[^\n]*\n(?P<landed>.*?)(?:^\|{7} .*?)?^={7}\r?\n(?P<own>.*?)^>{7} [^\n]*",
    re.MULTILINE | re.DOTALL,
)
_WORD = re.compile(rb"[\w\x80-\xff]+")


def of_unmarked(git: Git, conflicts: Sequence[UnmarkedConflict], tree: str) -> Iterator[UnmarkedConflict]:
    """Note which side of each conflict this tree has dropped. A file that is like neither side has combined them."""
    found = trees.entries(git, tree, (conflict.path for conflict in conflicts))
    for conflict in conflicts:
        entry = found.get(conflict.path)
        now = Side(entry.mode, entry.id) if entry else None
        lost: Literal["landed", "own"] | None = None
        if now == conflict.own:
            lost = "landed"
        elif now == conflict.landed or now is None:
            lost = "own"
        yield replace(conflict, dropped=lost)


def of_marked(git: Git, edits: Iterable[Difference]) -> Iterator[UnmarkedConflict]:
    """Find the edits that settle a marked conflict for one side. The file with the markers stands for the other."""
    for edit in edits:
        before, after = (Side(entry.mode, entry.id) for entry in (edit.before, edit.after))
        if not (before.mode.startswith("100") and after.mode.startswith("100")):
            continue
        if lost := dropped(*(git.run("cat-file", "blob", side.id).out for side in (before, after))):
            landed, own = (before, after) if lost == "landed" else (after, before)
            yield UnmarkedConflict(printable(edit.path), "contents", landed, own)


def dropped(marked: bytes, fixed: bytes) -> Literal["landed", "own"] | None:
    """Return the side that a fix has dropped from any conflict in a file."""
    lines, around = _lines(fixed), _lines(_MARKED.sub(b"", marked))
    for hunk in _MARKED.finditer(marked):
        if _is_dropped(hunk["landed"], hunk["own"], lines, around):
            return "landed"
        if _is_dropped(hunk["own"], hunk["landed"], lines, around):
            return "own"
    return None


def _is_dropped(side: bytes, other: bytes, lines: set[bytes], around: set[bytes]) -> bool:
    """Whether a file has the other side whole, and none of the words that this one adds."""
    adds = _words(_lines(side) - around) - _words([other])
    return bool(adds) and _lines(other) <= lines and adds.isdisjoint(_words(lines - around))


def _words(lines: Iterable[bytes]) -> set[bytes]:
    return {word for line in lines for word in _WORD.findall(line)}


def _lines(text: bytes) -> set[bytes]:
    return {line.strip() for line in text.splitlines()} - {b""}
