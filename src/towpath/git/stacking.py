"""Stacks changes on top of each other with no checkout."""

import os
import re
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, takewhile
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict

from towpath.core.model.changes import Identity, Layer, Side, UnmarkedConflict
from towpath.core.model.config import Land
from towpath.core.model.paths import matcher
from towpath.git import trees
from towpath.git.command import Git, GitError, printable, split_fields
from towpath.git.trees import ABSENT, TreeEntry

_MOST_DATES = 1000
_CONFIG_HOLDS = 5.0
_BASE, _OURS, _THEIRS = "1", "2", "3"
_MARKER_SIZE = 41
_CHANGES_BASE = re.compile(rb"^\|{%d} [^\n]*\n(?!={%d}\r?$)" % (_MARKER_SIZE, _MARKER_SIZE), re.MULTILINE)
"""Matches a conflict, in the diff3 style, that has lines of the base in it."""


class MergedTree(Struct, frozen=True):
    tree: str
    """A tree, or a commit that has it. Where there are conflicts, it holds their markers."""
    conflicts: tuple[str, ...] = ()
    stale: tuple[str, ...] = ()
    """Paths that conflicted, and are to be regenerated."""
    unmarked: tuple[UnmarkedConflict, ...] = ()
    sides: tuple[str, ...] = ()
    """Commits that hold both sides of the conflicts that have no markers."""

    def then(self, later: "MergedTree") -> "MergedTree":
        return MergedTree(
            later.tree,
            _both(self.conflicts, later.conflicts),
            _both(self.stale, later.stale),
            tuple({one.path: one for one in (*self.unmarked, *later.unmarked)}.values()),
            _both(self.sides, later.sides),
        )


def replay(git: Git, layers: Iterable[Layer], onto: str, rules: Land) -> MergedTree:
    merge = MergedTree(onto)
    for layer in layers:
        merge = merge.then(_replay_one(git, layer, merge.tree, rules))
    return merge


def regenerators(paths: Sequence[str], rules: Land) -> list[str]:
    matching = (command for glob, command in rules.regenerate.items() if any(map(matcher((glob,)), paths)))
    return list(dict.fromkeys(matching))


class Committer:
    """Makes the commits that may land. It caches dates and the signing setting, to save git processes."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._dates: dict[str, int] = {}
        self._signs: tuple[float, bool] | None = None

    def commit(
        self,
        tree: str,
        parents: Sequence[str],
        message: str,
        made_at: float,
        identity: Identity | None = None,
    ) -> str:
        """Make a commit that is dated by its change and its parents, so that stacking again gives the same commit."""
        at = max(int(made_at), *map(self._date, parents))
        dated = self._git.with_env(GIT_AUTHOR_DATE=f"@{at}", GIT_COMMITTER_DATE=f"@{at}")
        for who, (name, email) in asdict(identity).items() if identity else ():
            dated = dated.with_env(**{f"GIT_{who.upper()}_NAME": name, f"GIT_{who.upper()}_EMAIL": email})
        options = ("-S" if self._is_signing() else "--no-gpg-sign", *(f"-p{parent}" for parent in parents))
        try:
            made = dated.text("commit-tree", *options, f"{tree}^{{tree}}", input=message.encode())
        except GitError:
            self._signs = None
            raise
        if len(self._dates) > _MOST_DATES:
            self._dates = {}
        self._dates[made] = at
        return made

    def _date(self, commit: str) -> int:
        return self._dates.get(commit) or int(self._git.text("log", "-1", "--format=%ct", commit, "--"))

    def _is_signing(self) -> bool:
        signs = self._signs
        if signs is None or time.monotonic() > signs[0]:
            wanted = self._git.maybe("config", "--type=bool", "commit.gpgSign") == "true"
            signs = self._signs = time.monotonic() + _CONFIG_HOLDS, wanted
        return signs[1]


def _both(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*first, *second)))


def _replay_one(git: Git, layer: Layer, onto: str, rules: Land) -> MergedTree:
    if layer.base == onto:
        return MergedTree(layer.snapshot)
    # The merge base that git would find may hold work that was evicted since. Giving the tree of `onto` the
    # layer's base as its parent makes that the merge base, on every git that has `merge-tree --write-tree`.
    ours = trees.carrier(git, onto, layer.base)
    merger = git.with_config("merge.directoryRenames=false")
    answer = merger.run("merge-tree", "--write-tree", "-z", ours, layer.snapshot, ok=(0, 1))
    fields = iter(split_fields(answer.out))
    tree = next(fields)
    if not answer.code:
        return MergedTree(tree)
    # Git moves a file that is in the way of a folder or a link to `PATH~COMMIT`, a name that must never land.
    moved_aside = re.compile(rf"~(?:{ours}|{layer.snapshot})(?:_\d+)?$")
    stages: dict[str, dict[str, TreeEntry]] = {}
    removed: dict[str, TreeEntry] = {}
    for line in takewhile(bool, fields):
        summary, path = line.split("\t", 1)
        mode, id, stage = summary.split()
        stages.setdefault(moved_aside.sub("", path), {})[stage] = TreeEntry(mode, id)
        if moved_aside.search(path):
            removed[path] = TreeEntry(ABSENT, "0" * len(id))
    if not stages:
        return MergedTree(tree, conflicts=(".",))

    is_generated = matcher(tuple(rules.regenerate))
    resolved = {path: entry for path, sides in stages.items() if (entry := _resolve(git, path, sides, rules))}
    if resolved or removed:
        tree = trees.edited(git, tree, (removed | resolved).items())
    left = {path: sides for path, sides in stages.items() if path not in resolved}
    stale = tuple(filter(is_generated, resolved))
    # A generated file has only the landed side, and is a conflict after all if its command fails.
    undecided = left | {path: stages[path] for path in stale}
    unmarked = tuple(_unmarked(undecided, trees.entries(git, tree, undecided), _kinds(fields)))
    return MergedTree(tree, tuple(left), stale, unmarked, (ours, layer.snapshot) if unmarked else ())


def _kinds(messages: Iterator[str]) -> dict[str, str]:
    """Read git's name for each path's conflict. A message is a count, that many paths, a type, and a sentence."""
    kinds: dict[str, str] = {}
    # Git may follow the messages with advice on submodules.
    for count in takewhile(str.isdigit, messages):
        *paths, kind, _ = islice(messages, int(count) + 2)
        if named := re.fullmatch(r"CONFLICT ?\((?!contents)(.*)\)", kind):
            kinds = dict.fromkeys(paths, named[1]) | kinds
    return kinds


def _unmarked(
    stages: dict[str, dict[str, TreeEntry]], merged: dict[str, TreeEntry], kinds: dict[str, str]
) -> Iterator[UnmarkedConflict]:
    """Select the conflicts that the merged file does not show, or does not show all of."""
    for path, sides in stages.items():
        landed, own = (Side(sides[n].mode, sides[n].id) if n in sides else None for n in (_OURS, _THEIRS))
        if landed and own:
            modes_clash = landed.mode != own.mode and _BASE not in sides
            is_one_side = path not in merged or merged[path].id in (landed.id, own.id)
            if is_one_side or modes_clash:
                kind = kinds.get(path, "mode" if modes_clash else "contents")
                yield UnmarkedConflict(printable(path), kind, landed, own)
        elif landed or own:
            yield UnmarkedConflict(printable(path), kinds.get(path, "rename"), landed, own)


def _resolve(git: Git, path: str, sides: dict[str, TreeEntry], rules: Land) -> TreeEntry | None:
    if _OURS not in sides or _THEIRS not in sides:
        return None
    if matcher(tuple(rules.regenerate))(path):
        return sides[_OURS]
    return _union(git, sides) if matcher(rules.union)(path) else None


def _union(git: Git, sides: dict[str, TreeEntry]) -> TreeEntry | None:
    """Merge a text file by keeping both sides' lines, or return None unless each conflict is between added lines."""
    if any(not entry.mode.startswith("100") for entry in sides.values()):
        return None
    with tempfile.TemporaryDirectory(prefix="towpath-") as folder:
        for stage in (_OURS, _BASE, _THEIRS):
            content = git.run("cat-file", "blob", sides[stage].id).out if stage in sides else b""
            # Adding a line after one with no newline would otherwise count as changing that one.
            ending = b"\r\n" if b"\r\n" in content else b"\n"
            Path(folder, stage).write_bytes(content + (b"" if content[-1:] in (b"", b"\n") else ending))
        files = [os.fspath(Path(folder, stage)) for stage in (_OURS, _BASE, _THEIRS)]
        marked = git.ask("merge-file", "--diff3", f"--marker-size={_MARKER_SIZE}", "--stdout", *files)
        merged = git.ask("merge-file", "--union", "--stdout", *files)
    if merged.code or _CHANGES_BASE.search(marked.out):
        return None
    return TreeEntry(sides[_THEIRS].mode, git.text("hash-object", "-w", "--stdin", input=merged.out))
