"""Writing a file that others may be reading."""

import os
import threading
from pathlib import Path


def write_whole(path: Path, content: bytes) -> None:
    """A reader finds the old content or the new, even if the writer is killed or another writes too."""
    draft = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    except OSError:
        draft.unlink(missing_ok=True)
        raise
