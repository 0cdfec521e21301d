"""Makes the disk look full to towpath, git and the jobs, while the real one stays as it is."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.support.scratch import Scratch


class Disk:
    """It covers the repository and the worktrees, and spares `$OUT`. It needs Linux and a C compiler."""

    def __init__(self, repo: Scratch) -> None:
        library, self._flag = repo.out / "full_disk.so", repo.out / "disk-is-full"
        source = Path(__file__).with_suffix(".c")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
        repo.env |= {
            "LD_PRELOAD": str(library),
            "FULL_DISK_WHILE": str(self._flag),
            "FULL_DISK_UNDER": f"{repo.folder}/",
            "FULL_DISK_BUT": f"{repo.out}/",
        }

    @contextmanager
    def full(self) -> Iterator[None]:
        self._flag.touch()
        try:
            yield
        finally:
            self._flag.unlink()
