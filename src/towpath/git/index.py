"""Index entries that tell git not to look at a file. A snapshot would miss an edit behind one, and a reset keep it."""

import os
import struct
from pathlib import Path

from towpath.git.command import Git, join_fields

_HEADER, _STAT = 12, 40
_ASSUMED_UNCHANGED, _EXTENDED = 0x8000, 0x4000


def may_hide_files(index: Path, commit: str) -> bool:
    """Read here, so that the usual "no" costs no process. Any commit's id gives the length of the index's own."""
    data = index.read_bytes()
    at = _HEADER
    try:
        version, count = struct.unpack_from(">4xII", data)
        for _ in range(count):
            name = at + _STAT + len(commit) // 2 + 2
            if int.from_bytes(data[name - 2 : name]) & (_ASSUMED_UNCHANGED | _EXTENDED):
                return True
            if version == 4:  # A name begins with a number, which may be zero, and has no padding.
                at = data.index(0, name + 1) + 1
            else:
                at += (data.index(0, name) - at + 8) & ~7
    except (struct.error, ValueError):  # It is damaged, and git will say so.
        return True
    return False


def reveal_files(git: Git) -> None:
    """Have git look at every file that is there. One that a sparse checkout left out is not thereby deleted."""
    tagged = [(entry[0], entry[2:]) for entry in git.fields("ls-files", "-v", "-z")]
    hidden = {
        "--no-assume-unchanged": [path for tag, path in tagged if tag.islower()],
        "--no-skip-worktree": [
            path for tag, path in tagged if tag in "Ss" and os.path.lexists(git.cwd / path)
        ],
    }
    for option, paths in hidden.items():
        if paths:
            git.run("update-index", option, "-z", "--stdin", input=join_fields(paths))
