"""Amounts as words, and other people's text made safe to show."""

import re
from collections import deque
from collections.abc import Iterable

_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    """Text from a plan or an agent, with nothing left in it that a terminal would act on."""
    return CONTROLS.sub("\ufffd", _ESCAPES.sub("", text.replace("\r\n", "\n")))


def one_line(text: str | None, width: int = 200) -> str:
    line = " ".join(plain(text or "").split())
    return line if len(line) <= width else line[: width - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def last_part(pieces: Iterable[str], size: int) -> str:
    """The end of a text that may be too long to hold, under a line that says how much is left out."""
    kept: deque[str] = deque()
    total = held = 0
    for piece in pieces:
        kept.append(piece)
        total, held = total + len(piece), held + len(piece)
        while held - len(kept[0]) >= size:
            held -= len(kept.popleft())
    text = "".join(kept)[-size:]
    return text if total <= size else f"[{counted(total - size, 'earlier character')} left out]\n{text}"
