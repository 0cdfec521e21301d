"""What a part of the soak has shown."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice


@dataclass(frozen=True)
class Finding:
    claim: str
    holds: bool
    evidence: str = ""

    def __str__(self) -> str:
        return f"{'ok  ' if self.holds else 'FAIL'}  {self.claim:<58} {self.evidence}".rstrip()


def unless(claim: str, exceptions: Collection[object]) -> Finding:
    """A claim that holds if nothing speaks against it."""
    examples = "; ".join(map(str, islice(exceptions, 5)))
    return Finding(claim, not exceptions, f"{len(exceptions)} against: {examples}" if exceptions else "")
