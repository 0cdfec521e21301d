"""The scratch repository of the tests, in a folder that goes away afterwards."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import towpath
from tests.support.scratch import Scratch


@contextmanager
def scratch() -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory(prefix="towpath-soak-") as parent:
        folder = Path(parent).resolve() / "scratch"
        folder.mkdir()
        with closing(Scratch(folder)) as repo:
            # Its commands run the towpath that this process has imported, which may be a copy.
            repo.env["PYTHONPATH"] = str(Path(towpath.__file__).parents[1])
            yield repo
