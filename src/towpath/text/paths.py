"""Paths that must stay inside the repository."""

import posixpath
import re

_ROOTED = re.compile(r"/|~(?:[\w.-]*/|$)|[A-Za-z]:/")


def repository_path(written: str) -> str | None:
    """The path from the repository's root, normalised, or None if it leads elsewhere. The root is "."."""
    path = posixpath.normpath(written.strip().replace("\\", "/"))
    first = path.partition("/")[0]
    if _ROOTED.match(path) or first == ".." or first.casefold() == ".git":
        return None
    return path
