"""Saves what an attempt left in its worktree, committed or not, and compares it with its base."""

import hashlib
import mmap
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from towpath.core.model.changes import TASK_TRAILER, Layer
from towpath.core.model.config import Land
from towpath.core.model.effects import Part, Save, Saved, WorktreeLost
from towpath.git import extras, history, own_files, sandboxed, sides, stacking, trees, whole_work
from towpath.git.command import TOWPATH_EMAIL, Git, GitError, join_fields, printable
from towpath.git.edits import Commit
from towpath.git.trees import ABSENT, GITLINK, Difference, TreeEntry
from towpath.git.whole_work import Work
from towpath.git.worktree import Worktree, own_submodules

SAVED = "refs/towpath/saved/"
MAX_CHANGE_BYTES = 100 * 1024 * 1024
_MOST_MESSAGES = 100
_STATUS = ("status", "--porcelain", "--ignore-submodules=dirty")
"""It runs no git inside a nested repository, whose config a job may have written."""
_MARKER = re.compile(rb"^(?:<{7}|>{7})(?: |\r?$)", re.MULTILINE)


def save(worktree: Worktree, effect: Save, name: str, state_files: Sequence[str]) -> Saved | WorktreeLost:
    """Save a worktree under a ref. `state_files` has the patterns of the files that CLIs keep for themselves."""
    ref = SAVED + name
    if not worktree.exists and (folder := worktree.stranded):
        raise GitError(f"its work is in {folder}, a worktree of the repository that this one is a copy of")
    sandboxed.take_back(
        worktree, keep=True
    )  # There is something to take only if that failed as the job ended.
    if not worktree.exists:
        _keep_commits(worktree, ref)
        return WorktreeLost()
    with worktree.locked() as git:
        try:
            worktree.relink()
            # A `git gc --prune=now` elsewhere removes the objects that no ref holds yet. Another try writes them again.
            with suppress(GitError):
                return _save(worktree, git, effect, ref, state_files)
            return _save(worktree, git, effect, ref, state_files)
        except (GitError, OSError) as error:
            raise GitError(f"its work is kept in {worktree.path}, but could not be saved: {error}") from error


def digest(worktree: Worktree, start: str, state_files: Sequence[str]) -> str:
    """Hash the commits and files that have changed since the worktree was prepared, or return "" if none has."""
    git, since = worktree.git, worktree.prepared_at
    head, laid = worktree.head(git), extras.read(worktree).laid
    marks = [] if head == start else [str(head)]
    for entry in git.fields(*_STATUS, "-z", "--no-renames", "--untracked-files=all"):
        if entry.startswith("??") and own_files.is_state_file(entry[3:], state_files):
            continue
        try:
            changed = (worktree.path / entry[3:]).lstat()
        except (FileNotFoundError, NotADirectoryError):
            marks += [] if entry[3:] in laid else [entry]
        else:
            if changed.st_ctime_ns > since:
                marks.append(f"{entry} {changed.st_mtime_ns} {changed.st_size}")
    return hashlib.sha256(join_fields(marks)).hexdigest()[:16] if marks else ""


def peek(worktree: Worktree, start: str, state_files: Sequence[str], pushed: str | None) -> str:
    """Return a tree of a running attempt's work: its files here, or what it has `pushed`. No ref or index changes."""

    def new_state_files(touched: list[Difference]) -> set[str]:
        new = (one.path for one in touched if one.before.mode == ABSENT)
        return {path for path in new if own_files.is_state_file(path, state_files)}

    tree = pushed or extras.working_tree(worktree, worktree.git, start)
    return own_files.without_extras(worktree, worktree.git, start, tree, new_state_files).tree


def _keep_commits(worktree: Worktree, ref: str) -> None:
    """Save the commits of a worktree whose folder is gone. Its git directory still has its HEAD."""
    git = Git(worktree.repository.root, {"GIT_DIR": str(worktree.git_dir)})
    if (worktree.git_dir / "HEAD").exists() and (head := worktree.head(git)):
        git.run("update-ref", ref, head)


def _save(worktree: Worktree, git: Git, effect: Save, ref: str, state_files: Sequence[str]) -> Saved:
    start, head = effect.start, history.head_of(worktree, git)
    past = history.read(worktree, git, start, head)
    is_adopted = worktree.adopted_file.exists()
    if effect.by_hand:
        past = replace(past, branches=(), stashes=(), unfinished=None if is_adopted else past.unfinished)
    on_disk = extras.working_tree(worktree, git, start, whole=True)
    if past.unfinished:
        git.run("update-ref", ref, trees.carrier(git, on_disk, start, head, *past.commits))
        raise GitError(f"{past.unfinished}; {_how_to_go_on(worktree, ref)}")

    work = whole_work.gather(worktree, git, effect, past, head, on_disk, state_files)
    tree, base, is_linear = work.merge.tree, work.edits.base, work.edits.is_linear and work.head == head
    line = {commit.id for commit in work.edits.commits} if is_linear else set()
    # The first parent is the start unless HEAD follows it. The other parents only keep commits from `git gc`.
    parents = [*([] if is_linear else [start]), work.head, head, *work.merge.sides]
    parents += [commit for commit in past.commits if commit not in line]
    snapshot = start if not work.touched and parents == [start, start] else trees.carrier(git, tree, *parents)
    refs = {commit: f"{ref}-left-{number}" for number, commit in enumerate(work.left_out, 1)}
    updates = "".join(f"update {name} {commit}\n" for commit, name in [(snapshot, ref), *refs.items()])
    git.run("update-ref", "--stdin", input=updates.encode())
    _detach(worktree, git, head)

    changed = work.touched if base == start else trees.differences(git, base, tree)
    refuse_other_repositories(git, work.touched)
    parts, unclaimed = _split(git, effect, work, snapshot) if effect.split else ({}, None)
    is_as_on_disk = tree == work.files.tree and work.head == head and not past.remaining
    settled = sides.of_marked(git, (one for one in work.touched if printable(one.path) in effect.conflicts))
    unmarked = {one.path: one for one in (*effect.unmarked, *settled, *work.merge.unmarked)}
    return Saved(
        snapshot=snapshot,
        ref=ref,
        paths=_paths(changed),
        added=_paths([difference for difference in changed if difference.before.mode == ABSENT]),
        touched=_paths(work.touched),
        messages=_messages(work.edits.commits) or _reworded(git, head, past),
        missing_outputs=_missing(git, tree, effect.outputs, changed),
        conflict_markers=_added_markers(git, changed, is_as_on_disk=is_as_on_disk),
        oversized=_oversized(git.cwd, changed),
        local_links=_paths([change for change in changed if _is_local_link(worktree, git, change.after)]),
        parts=parts,
        unclaimed=unclaimed,
        base=None if base == effect.base else base,
        conflicts=tuple(map(printable, work.merge.conflicts)),
        unmarked=tuple(sides.of_unmarked(git, list(unmarked.values()), tree)),
        left_out={refs[commit]: kind for commit, kind in work.left_out.items()},
    )


def _how_to_go_on(worktree: Worktree, ref: str) -> str:
    by_hand = f"complete the files by hand from the commits in {ref}"
    if worktree.adopted_file.exists():
        return f"that was on another host, so {by_hand}"
    if command := sandboxed.partial_operation(worktree):
        return f"that was in the sandbox, so run `git {command} --quit` there, and {by_hand}"
    return "finish or abort that there"


def _paths(differences: Sequence[Difference]) -> tuple[str, ...]:
    return tuple(printable(difference.path) for difference in differences)


def _messages(commits: Sequence[Commit]) -> tuple[str, ...]:
    return tuple(commit.message for commit in commits if len(commit.parents) < 2)[:_MOST_MESSAGES]


def _reworded(git: Git, head: str, past: history.History) -> tuple[str, ...]:
    """Return the message that an agent has given an earlier snapshot with `--amend`, which keeps the author."""
    if head not in past.made:
        return ()
    email, _, message = printable(git.text("log", "-1", "--format=%ae%n%B", head, "--")).partition("\n")
    return (message.strip(),) if email == TOWPATH_EMAIL and not message.startswith("towpath: ") else ()


def _detach(worktree: Worktree, git: Git, head: str) -> None:
    """Detach HEAD, so that a branch which an agent checked out does not stay checked out in the pool."""
    if (worktree.git_dir / "HEAD").read_bytes().startswith(b"ref:"):
        git.run("update-ref", "--no-deref", "HEAD", head)


def refuse_other_repositories(git: Git, touched: Sequence[Difference]) -> None:
    """Raise if there is work in a nested repository. A snapshot holds only a pointer to it, so it would be lost."""
    known = set(own_submodules(git).values())
    for path in (difference.path for difference in touched if difference.after.mode == GITLINK):
        if path not in known:
            raise GitError(f"{printable(path)} is a nested repository; remove its .git folder, or ignore it")
        if not Git(git.cwd / path).text("for-each-ref", "--contains=HEAD", "refs/remotes", "refs/tags"):
            raise GitError(
                f"the submodule {printable(path)} is at a commit that only this worktree has; push it"
            )
    for path in known:
        if _is_dirty(git.cwd / path):
            raise GitError(f"the submodule {printable(path)} has uncommitted changes; push or discard them")


def _is_dirty(submodule: Path) -> bool:
    if not (submodule / ".git").exists():
        return False
    git = Git(submodule)
    return bool(git.text(*_STATUS)) or any(
        _is_dirty(submodule / path) for path in own_submodules(git).values()
    )


def _missing(git: Git, tree: str, outputs: Sequence[str], changed: Sequence[Difference]) -> tuple[str, ...]:
    present = {".", *(difference.path for difference in changed if difference.after.mode != ABSENT)}
    return tuple(
        path for path in outputs if path not in present and git.ask("cat-file", "-e", f"{tree}:{path}").code
    )


def _added_markers(git: Git, changed: Sequence[Difference], *, is_as_on_disk: bool) -> tuple[str, ...]:
    def in_blob(entry: TreeEntry) -> int:
        return (
            _count_markers(git.run("cat-file", "blob", entry.id).out) if entry.mode.startswith("100") else 0
        )

    found = []
    for change in changed:
        if change.after.mode.startswith("100"):
            now = _markers_in_file(git.cwd / change.path) if is_as_on_disk else in_blob(change.after)
            if now and now > in_blob(change.before):
                found.append(change)
    return _paths(found)


def _markers_in_file(path: Path) -> int:
    if not 0 < _size(path) <= MAX_CHANGE_BYTES:
        return 0
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        return _count_markers(content)


def _count_markers(content: bytes | mmap.mmap) -> int:
    is_suspect = content.find(b"<<<<<<<") >= 0 or content.find(b">>>>>>>") >= 0
    return len(_MARKER.findall(content)) if is_suspect and b"\0" not in content[:8000] else 0


def _size(path: Path) -> int:
    return path.lstat().st_size if os.path.lexists(path) else 0


def _is_local_link(worktree: Worktree, git: Git, entry: TreeEntry) -> bool:
    if entry.mode != "120000":
        return False
    target = Path(git.text("cat-file", "blob", entry.id))
    places = (worktree.path.parent.resolve(), worktree.repository.root)
    return target.is_absolute() and any(map(Path(os.path.realpath(target)).is_relative_to, places))


def _oversized(root: Path, changed: Sequence[Difference]) -> tuple[str, ...]:
    sizes = sorted(((_size(root / d.path), d.path) for d in changed if d.after.mode != ABSENT), reverse=True)
    if sum(size for size, _ in sizes) <= MAX_CHANGE_BYTES:
        return ()
    return tuple(f"{printable(path)} ({size / 1024**2:.0f} MB)" for size, path in sizes[:5])


def _split(git: Git, effect: Save, work: Work, snapshot: str) -> tuple[dict[str, Part], str | None]:
    """Split a fan-out's work into one part for each task, by the trailers of its commits."""
    if not work.edits.is_linear:
        return {}, snapshot
    names = {name: key for key in effect.split for name in (key, key.partition("/")[2])}
    trailer = re.compile(rf"^{TASK_TRAILER}:[ \t]*(\S+)", re.MULTILINE | re.IGNORECASE)
    claimed: dict[str | None, list[Commit]] = {}
    for commit in work.edits.commits:
        if len(commit.parents) == 1:
            keys: set[str | None] = {names[name] for name in trailer.findall(commit.message) if name in names}
            for key in keys or {None}:
                claimed.setdefault(key, []).append(commit)

    def alone(own: Sequence[Commit], *more: Layer) -> Part:
        merge = stacking.replay(git, [*(Layer(c.parents[0], c.id) for c in own), *more], effect.base, Land())
        left_out = work.files.left_out
        tree = trees.edited(git, merge.tree, left_out.items()) if left_out else merge.tree
        return Part(trees.carrier(git, tree, effect.base), _messages(own), applies=not merge.conflicts)

    rest = alone(claimed.pop(None, []), Layer(work.head, snapshot)).snapshot
    parts = {str(key): alone(own) for key, own in claimed.items()}
    return parts, rest if trees.differences(git, effect.base, rest) else None
