"""Putting changes on top of each other with no checkout."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from towpath.core.changes import Layer
from towpath.core.config import Land
from towpath.core.paths import matcher
from towpath.git import trees
from towpath.git.command import Git, split_fields
from towpath.git.trees import Entry

_BASE, _OURS, _THEIRS = "1", "2", "3"


class Merge(Struct, frozen=True):
    tree: str
    """A tree, or a commit that has it. Where there are conflicts, it holds their markers."""
    conflicts: tuple[str, ...] = ()
    stale: tuple[str, ...] = ()
    """Paths that conflicted, and are to be regenerated."""


def replay(git: Git, layers: Iterable[Layer], onto: str, rules: Land) -> Merge:
    merge = Merge(onto)
    for layer in layers:
        one = _replay_one(git, layer, merge.tree, rules)
        merge = Merge(one.tree, _both(merge.conflicts, one.conflicts), _both(merge.stale, one.stale))
    return merge


def regenerators(paths: Iterable[str], rules: Land) -> list[str]:
    wanted = list(paths)
    commands = (
        command for pattern, command in rules.regenerate.items() if any(map(matcher((pattern,)), wanted))
    )
    return list(dict.fromkeys(commands))


def signs_commits(git: Git) -> bool:
    return git.maybe("config", "--type=bool", "commit.gpgSign") == "true"


def commit(git: Git, tree: str, parents: Sequence[str], message: str, at: int, *, sign: bool) -> str:
    """A commit that may land. Its date is given, so stacking again gives the same commit and needs no new test."""
    dated = git.with_env(GIT_AUTHOR_DATE=f"@{at}", GIT_COMMITTER_DATE=f"@{at}")
    signing = "-S" if sign else "--no-gpg-sign"
    return dated.text(
        "commit-tree",
        signing,
        *(word for parent in parents for word in ("-p", parent)),
        f"{tree}^{{tree}}",
        input=message.encode(),
    )


def dated_tip(git: Git, revision: str) -> tuple[str, int] | None:
    """A commit and its date, or None if there is no such revision."""
    line = git.text("log", "-1", "--ignore-missing", "--format=%H %ct", revision, "--")
    return (line.split()[0], int(line.split()[1])) if line else None


def _both(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*first, *second)))


def _replay_one(git: Git, layer: Layer, onto: str, rules: Land) -> Merge:
    if layer.base == onto:
        return Merge(layer.snapshot)
    # The merge base that git would find may hold work that was evicted since. Giving the tree of `onto` the
    # layer's base as its parent makes that the merge base, on every git that has `merge-tree --write-tree`.
    ours = trees.carrier(git, onto, layer.base)
    merging = ("-c", "merge.directoryRenames=false", "merge-tree", "--write-tree", "-z", "--no-messages")
    answer = git.run(*merging, ours, layer.snapshot, ok=(0, 1))
    tree, *entries = split_fields(answer.out)
    stages: dict[str, dict[str, Entry]] = {}
    for line in filter(None, entries):
        summary, path = line.split("\t", 1)
        mode, id, stage = summary.split()
        stages.setdefault(path, {})[stage] = Entry(mode, id)
    if answer.code and not stages:
        return Merge(tree, conflicts=(".",))
    return _resolve(git, tree, stages, rules)


def _resolve(git: Git, tree: str, stages: dict[str, dict[str, Entry]], rules: Land) -> Merge:
    is_union, is_generated = matcher(rules.union), matcher(tuple(rules.regenerate))
    resolved: dict[str, Entry] = {}
    for path, sides in stages.items():
        if _OURS not in sides or _THEIRS not in sides:
            continue
        if is_generated(path):
            resolved[path] = sides[_OURS]
        elif is_union(path) and (entry := _union(git, sides)):
            resolved[path] = entry
    return Merge(
        trees.edited(git, tree, resolved.items()) if resolved else tree,
        conflicts=tuple(path for path in stages if path not in resolved),
        stale=tuple(filter(is_generated, resolved)),
    )


def _union(git: Git, sides: dict[str, Entry]) -> Entry | None:
    """Both sides' lines. None for what has no lines, such as a binary file or a link."""
    if any(not entry.mode.startswith("100") for entry in sides.values()):
        return None
    with tempfile.TemporaryDirectory(prefix="towpath-") as folder:
        for stage in (_OURS, _BASE, _THEIRS):
            content = git.run("cat-file", "blob", sides[stage].id).out if stage in sides else b""
            Path(folder, stage).write_bytes(content)
        files = (os.fspath(Path(folder, stage)) for stage in (_OURS, _BASE, _THEIRS))
        merged = git.ask("merge-file", "--union", "--stdout", *files)
    if merged.code:
        return None
    return Entry(sides[_THEIRS].mode, git.text("hash-object", "-w", "--stdin", input=merged.out))
