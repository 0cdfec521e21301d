"""Noticing that a newer towpath has been installed under a running supervisor."""

import re
import time
from importlib import invalidate_caches

from towpath.core.version import VERSION

_GAP = 5.0


class Upgrades:
    def __init__(self) -> None:
        self._next_look = time.monotonic() + _GAP
        self._seen = VERSION

    def news(self) -> str | None:
        """A newer version, the first time that it is found."""
        if time.monotonic() < self._next_look:
            return None
        from importlib import metadata

        self._next_look = time.monotonic() + _GAP
        invalidate_caches()
        versions = (
            found.version for found in metadata.distributions(name="towpath") if found.metadata["Version"]
        )
        newest = max((self._seen, *versions), key=_order)
        if newest == self._seen:
            return None
        self._seen = newest
        return newest


def _order(version: str) -> list[int]:
    release = re.match(r"[\d.]*", version)
    return [int(part) for part in (release[0] if release else "").split(".") if part]
