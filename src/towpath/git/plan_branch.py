"""Prepares git for a submitted plan: chooses where its target branch starts, and saves the files it needs."""

from collections.abc import Iterable

from msgspec import Struct

from towpath.core.model.changes import Layer
from towpath.core.model.errors import UsageError
from towpath.core.model.options import Fork
from towpath.git import held, index, rewrites, trees
from towpath.git.command import join_fields
from towpath.git.repository import Repository


class BranchStart(Struct, frozen=True):
    """A target branch's tip now (`old`), and its tip once the plan is accepted (`new`)."""

    target: str
    old: str | None
    new: str
    fork: Fork


def find_start(
    repository: Repository, target: str, *, is_own: bool, stored: Fork | None, start: Fork | None = None
) -> BranchStart:
    """Decide where the target starts: at its present tip, or else at `start` or HEAD.

    A plan's own branch starts afresh if it has been merged, or if nothing has landed on it.
    """
    here = start or Fork(repository.head(), repository.current_branch())
    head = here.commit
    branches = repository.branches()
    tip, checkout = branches.get(target, (None, None))
    if tip is None:
        _check_name(repository, target, branches)
        return BranchStart(target, None, head, here)
    is_empty = stored is not None and stored.commit == tip
    if is_own and checkout is None and (is_empty or is_merged(repository, tip, head)):
        return BranchStart(target, tip, head, here)
    if stored:
        return BranchStart(target, tip, tip, stored)
    began = repository.git.maybe("merge-base", tip, head) if is_own else None
    return BranchStart(target, tip, tip, Fork(began or tip, here.branch))


def move_to_start(repository: Repository, branch_start: BranchStart) -> None:
    held.hold(repository.git, branch_start.new)
    if branch_start.new != branch_start.old:
        repository.move_branch(branch_start.target, branch_start.new, branch_start.old, "fork")


def untracked(repository: Repository, paths: Iterable[str]) -> list[str]:
    """List the files at or under these paths that are neither tracked nor ignored."""
    listed = index.list_files(repository.git, paths, "--others", "--exclude-standard")
    return [path for path in listed if not path.endswith("/")]


def save_files(repository: Repository, paths: list[str]) -> Layer | None:
    """Save the present content of these files of the checkout, as a layer over HEAD."""
    return _with_files(repository, repository.head(), paths) if paths else None


def late_inputs(repository: Repository, base: str, paths: Iterable[str]) -> list[Layer]:
    """Save the inputs that only the checkout has. A path that the base has, or has deleted, is left out."""
    git = repository.git
    new = [
        path for path in paths if not git.text("log", "-1", "--format=%H", base, "--", f":(literal){path}")
    ]
    found = index.list_files(git, new, "--cached", "--others", "--exclude-standard")
    files = [path for path in found if (repository.root / path).is_file()]
    layer = _with_files(repository, base, files) if files else None
    return [layer] if layer else []


def _with_files(repository: Repository, base: str, paths: list[str]) -> Layer | None:
    with trees.private_index(repository.git) as (git, _):
        git.run("read-tree", base)
        git.run("update-index", "--add", "--replace", "-z", "--stdin", input=join_fields(paths))
        tree = git.text("write-tree")
    if not trees.differences(repository.git, base, tree):
        return None
    files = trees.carrier(repository.git, tree, base, message="towpath: files from the checkout")
    held.hold(repository.git, files)
    return Layer(base, files)


def is_merged(repository: Repository, tip: str, head: str) -> bool:
    """Whether a branch's work has reached `head`. As after a merge, it does not matter what became of it there."""
    if repository.holds(head, tip):
        return True
    base = repository.git.maybe("merge-base", tip, head)
    if base is None:
        return False
    # After a squash or a rebase, merging the branch again changes nothing.
    git, work = repository.git, Layer(base, tip)
    hidden = rewrites.cancelled_out(repository, work, head)
    return rewrites.has_all(git, head, [*hidden, work]) or rewrites.has_had(git, head, work)


def _check_name(repository: Repository, target: str, branches: Iterable[str]) -> None:
    is_reserved = target.startswith("-") or target == "HEAD"
    if is_reserved or repository.git.ask("check-ref-format", f"refs/heads/{target}").code:
        raise UsageError(
            f"{target!r} cannot be a branch's name.", fix="give --onto a name such as towpath/work"
        )
    for other in branches:
        if other.startswith(f"{target}/") or target.startswith(f"{other}/"):
            raise UsageError(
                f"Git cannot have a branch {target} beside the branch {other}.",
                fix=f"rename {other}, or choose another target with --onto",
            )
