"""Finds landed work under other commits: after a rebase, an amend, a squash or a cherry-pick."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from msgspec import Struct

from towpath.core.model.changes import REVERTS_TRAILER, TASK_TRAILER, Layer
from towpath.core.model.config import Land
from towpath.core.model.effects import WorkFound
from towpath.git import trees
from towpath.git.command import Git
from towpath.git.repository import Repository
from towpath.git.stacking import replay

_MOST_REPLAYED = 10
_MOST_TRIED = 3
_MOST_PATHS = 50


class _Commit(Struct):
    id: str
    parent: str
    message: str
    blobs: dict[str, str]
    """What each path that it changes has afterwards."""

    def named(self, trailer: str) -> list[str]:
        """Return the tasks in a trailer. `git merge --squash` keeps the trailers of all commits, indented."""
        return re.findall(rf"^ *{trailer}: (\S+)$", self.message, re.MULTILINE)


def find_work(
    git: Git, landed: str, tip: str, commits: Collection[str], lost: Collection[str] = ()
) -> WorkFound:
    """Say what has become of those of `commits` that `landed` has in its history, and `tip` has not."""
    old, wanted = _log(git, landed, tip), set(commits)
    missing = [index for index, commit in enumerate(old) if commit.id in wanted]
    new = _History(git, _log(git, tip, landed) if missing else [])
    holders = {index: new.find(old, index) for index in missing}
    # A squash keeps no trace of a file that one task added and another removed.
    last = next(filter(None, reversed(holders.values())), None)
    if last and not all(holders.values()) and has_all(git, last.id, [Layer(old[0].parent, landed)]):
        holders = {index: holder or last for index, holder in holders.items()}
    # Reverted work and its revert may be found in the commit that redid it, which is no less that task's own.
    undone = _undone(old)
    shares = Counter(holder.id for index, holder in holders.items() if holder and index not in undone)
    found = WorkFound(tip=tip, back=in_history(git, tip, lost))
    for index, holder in holders.items():
        commit = old[index]
        if holder is None:
            found.gone[commit.id] = commit.parent
            continue
        is_copy = f"\n{TASK_TRAILER}: " in holder.message or holder.blobs.keys() == commit.blobs.keys()
        is_alone = shares[holder.id] == (0 if index in undone else 1)
        (found.copied if is_copy and is_alone else found.squashed)[commit.id] = holder.id
    return found


def in_history(git: Git, tip: str, commits: Collection[str]) -> tuple[str, ...]:
    if not commits:
        return ()
    asked = "".join(f"{line}\n" for line in (*commits, f"^{tip}")).encode()
    others = set(git.text("rev-list", "--ignore-missing", "--stdin", input=asked).split())
    # A commit that git has pruned is not listed either.
    rest = [commit for commit in commits if commit not in others]
    known = (
        git.text("rev-list", "--ignore-missing", "--no-walk", "--stdin", input="\n".join(rest).encode())
        if rest
        else ""
    )
    return tuple(known.split())


def _undone(commits: list[_Commit]) -> set[int]:
    """Return the places of the reverts, and of the commits that they take back."""
    reverted, found = set[str](), set[int]()
    for index, commit in reversed(list(enumerate(commits))):
        reverted.update(commit.named(REVERTS_TRAILER))
        if commit.named(REVERTS_TRAILER) or reverted.intersection(commit.named(TASK_TRAILER)):
            found.add(index)
    return found


def cancelled_out(repository: Repository, work: Layer, tip: str) -> list[Layer]:
    """Return what cancels out within `work` and must not on `tip`. It goes under `work` when that is merged there.

    A task and its revert cancel out, which would leave a copy of the task that `tip` has. A revert and the task's
    redo cancel out too, which would lose the redo if `tip` has taken the task back by itself.
    """
    git, old, found = repository.git, _log(repository.git, work.snapshot, work.base), list[Layer]()
    latest: dict[str, int] = {}
    for index, commit in enumerate(old):
        latest |= dict.fromkeys(commit.named(TASK_TRAILER), index)
        keys = commit.named(REVERTS_TRAILER)
        at = next((latest.pop(key) for key in keys if key in latest), None)
        if not keys or repository.holds(tip, commit.id):
            continue
        revert = Layer(commit.parent, commit.id)
        if at is None:  # The task itself is in the base.
            if _is_redone(commit, old[index + 1 :]) and has_all(git, tip, [revert]):
                found.append(Layer(commit.id, trees.carrier(git, commit.parent, commit.id)))
        elif _has_reverted_work(repository, work.snapshot, old, at, index, tip):
            found.append(revert)
    return found


def _has_reverted_work(
    repository: Repository, own: str, old: list[_Commit], task: int, revert: int, tip: str
) -> bool:
    """Whether `tip` has the work of the commit at `task`, and not the later one at `revert`."""
    git, new = repository.git, _log(repository.git, tip, own)
    holder = _History(git, new).find(old[:revert], task)
    if not (holder or repository.holds(tip, old[task].id)):
        return has_edited_copy(git, Layer(old[revert].parent, old[revert].id), own, tip)
    since = new[new.index(holder) :] if holder else new
    return not _History(git, since).find_content(old[revert:], len(old[revert].blobs))


def _is_redone(revert: _Commit, later: Sequence[_Commit]) -> bool:
    keys = set(revert.named(REVERTS_TRAILER))
    return any(
        keys.intersection(one.named(TASK_TRAILER)) and one.blobs.keys() & revert.blobs for one in later
    )


def has_edited_copy(git: Git, revert: Layer, own: str, other: str) -> bool:
    """Whether `other` has gained at least half of the lines that a revert has taken from `own`.

    That is a guess, so it counts only if the revert conflicts there, and so cannot be applied unseen.
    """
    paths, base = _some_paths(git, revert), git.maybe("merge-base", own, other)
    if not (paths and base):
        return False
    taken = _added_lines(git, revert.snapshot, revert.base, paths)
    taken -= _added_lines(git, revert.snapshot, own, paths)
    is_alike = taken and 2 * len(taken & _added_lines(git, base, other, paths)) >= len(taken)
    return bool(is_alike and replay(git, [revert], other, Land()).conflicts)


def _some_paths(git: Git, work: Layer) -> list[str]:
    return [one.path for one in trees.differences(git, work.base, work.snapshot)][:_MOST_PATHS]


def _only(paths: Sequence[str]) -> tuple[str, ...]:
    return "--", *(f":(literal){path}" for path in paths)


def _added_lines(git: Git, before: str, after: str, paths: Sequence[str]) -> set[tuple[bytes, bytes]]:
    """Return the added lines that have a word in them, each with the header of its file."""
    found, header = set[tuple[bytes, bytes]](), b""
    patch = git.run("diff-tree", "-r", "-p", "-U0", "--no-renames", before, after, *_only(paths)).out
    for line in patch.split(b"\n"):
        if line.startswith(b"diff --git "):
            header = line
        elif line.startswith(b"+") and not line.startswith(b"+++ ") and re.search(rb"\w", line):
            found.add((header, line[1:].strip()))
    return found


def has_had(git: Git, tip: str, work: Layer) -> bool:
    """Whether a commit between the work's base and `tip` has all of that work. Only the likeliest are tried."""
    paths = _some_paths(git, work)
    untouched, candidates = set(paths), list[_Commit]()
    for commit in _log(git, tip, work.snapshot, paths) if paths else ():
        untouched -= commit.blobs.keys()
        candidates += [] if untouched else [commit]
    # A copy that is older than a revert looks the same as one that has the task's redo.
    if not candidates or any(one.named(REVERTS_TRAILER) for one in _log(git, work.snapshot, work.base)):
        return False
    # A branch that forked before the base never had what the work removes.
    later = set(git.text("rev-list", "--ancestry-path", f"{work.base}..{tip}").split())
    candidates = [commit for commit in candidates if commit.id in later]
    candidates.sort(key=lambda commit: -len(commit.blobs))
    return any(has_all(git, commit.id, [work]) for commit in candidates[:_MOST_TRIED])


def has_all(git: Git, commit: str, layers: Sequence[Layer]) -> bool:
    """Whether these layers apply cleanly to a commit, and change nothing."""
    merge = replay(git, layers, commit, Land())
    return not merge.conflicts and not trees.differences(git, commit, merge.tree)


class _History:
    """The commits in which to look for some work, oldest first."""

    def __init__(self, git: Git, commits: list[_Commit]) -> None:
        self._git, self._by_task, self._by_path = (
            git,
            dict[str, _Commit](),
            defaultdict[str, list[_Commit]](list),
        )
        for commit in commits:
            self._by_task |= dict.fromkeys(commit.named(TASK_TRAILER), commit)
            for key in commit.named(REVERTS_TRAILER):
                self._by_task.pop(key, None)
            for path in commit.blobs:
                self._by_path[path].append(commit)

    def find(self, old: list[_Commit], index: int) -> _Commit | None:
        """Find the work of one old commit. Under its task's name, it may have been edited in any way."""
        commit = old[index]
        named = next(filter(None, map(self._by_task.get, commit.named(TASK_TRAILER))), None)
        if named and not (commit.blobs and named.blobs.keys().isdisjoint(commit.blobs)):
            return named
        is_touched = any(path in self._by_path for path in commit.blobs)
        return self.find_content(old[index:], len(commit.blobs) // 2 + 1) if is_touched else None

    def find_content(self, old: list[_Commit], least: int) -> _Commit | None:
        """Find the first old commit's changes, alone or as the others left them.

        It is enough that `least` of its files are the same. Otherwise replaying it must change nothing.
        """
        first = old[0]
        edits = [commit for commit in old if not commit.blobs.keys().isdisjoint(first.blobs)]
        versions = {version for commit in edits for version in commit.blobs.items()}
        near = {commit.id: commit for path in first.blobs for commit in self._by_path.get(path, ())}
        for commit in near.values():
            if sum((path, commit.blobs.get(path)) in versions for path in first.blobs) >= least:
                return commit
        likeliest = sorted(near.values(), key=lambda commit: -len(commit.blobs.keys() & first.blobs.keys()))
        layers = [Layer(first.parent, id) for id in dict.fromkeys(c.id for c in (*edits[:3], *edits[-1:]))]
        tries = ((commit, layer) for commit in likeliest[:_MOST_REPLAYED] for layer in layers)
        return next((commit for commit, layer in tries if has_all(self._git, commit.id, [layer])), None)


def _log(git: Git, tip: str, without: str, paths: Sequence[str] = ()) -> list[_Commit]:
    """List the commits that only `tip` has, oldest first. Nothing is known of one that git has pruned."""
    changes = ("--raw", "--no-abbrev", "--no-renames", "--diff-merges=first-parent", "--format=%H %P%n%B")
    order = ("--reverse", "--topo-order", "--ignore-missing", tip, f"^{without}", *_only(paths))
    fields, commits = iter(git.fields("log", "-z", *changes, *order)), list[_Commit]()
    for field in fields:
        if field.lstrip("\n").startswith(":"):
            commits[-1].blobs[next(fields)] = field.split()[3]
        else:
            ids, _, message = field.partition("\n")
            commits.append(_Commit(ids.split()[0], ids.split()[:2][-1], message, {}))
    return commits
