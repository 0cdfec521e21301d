"""A bug is told in a line, and its traceback is kept in a file."""

import traceback

from towpath.git.command import printable
from towpath.git.repository import Repository


def record(repository: Repository, error: Exception) -> str:
    """Keep the traceback, and give the line."""
    path = repository.state_dir / "crashes.log"
    try:
        with path.open("a", errors="backslashreplace") as log:
            traceback.print_exception(error, file=log)
        where = f"see {path}"
    except OSError as failure:
        where = f"its details could not be kept: {failure}"
    return printable(f"{type(error).__name__}: {error} ({where})")
