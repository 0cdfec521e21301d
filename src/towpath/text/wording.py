"""Pieces of error messages."""

import json
from collections.abc import Collection, Iterable
from itertools import islice

_LONGEST_QUOTE = 80
_MOST_COMPARED = 5000


def quote(text: str) -> str:
    """Someone's text as part of a message: short, on one line, and harmless to a terminal."""
    if len(text) > _LONGEST_QUOTE:
        text = text[: _LONGEST_QUOTE - 1] + "…"
    return '"' + "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in text) + '"'


def listing(things: Collection[object], most: int = 8) -> str:
    """The first few, and a count of the others."""
    shown = ", ".join(str(thing) for thing in islice(things, most))
    return shown if len(things) <= most else f"{shown} and {len(things) - most:,} more"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, with a space after it, or nothing if none is near."""
    from difflib import get_close_matches  # Only errors need it, and start-up time counts.

    candidates = {name[:_LONGEST_QUOTE].casefold(): name for name in islice(known, _MOST_COMPARED)}
    nearest = get_close_matches(word[:_LONGEST_QUOTE].casefold(), candidates, n=1)
    return f"Did you mean {quote(candidates[nearest[0]])}? " if nearest else ""
