"""Carrying out `Stack`."""

import asyncio
from collections.abc import Callable

from msgspec.structs import replace

from towpath.core.model import targets, wording
from towpath.core.model.changes import Car, Layer
from towpath.core.model.effects import Conflict, Prepare, Prepared, SetupFailed, Stack, Stacked, TargetDirty
from towpath.git import extras, held, merges, rewrites, stacking, target, trees
from towpath.git.command import printable
from towpath.git.stacking import MergedTree
from towpath.git.worktree import Worktree
from towpath.runners.local import workspace
from towpath.runners.local.host import Host


async def stack(host: Host, id: str, effect: Stack, stop: asyncio.Event) -> Stacked | TargetDirty:
    repository, git, rules = host.repository, host.repository.git, host.config.land
    base = effect.onto or await asyncio.to_thread(repository.tip, effect.target)
    if base is None:
        return target.missing(effect.target)
    rewound = effect.landed not in (None, base) and (
        not await asyncio.to_thread(repository.holds, base, str(effect.landed))
        or bool(await asyncio.to_thread(rewrites.in_history, git, base, effect.lost))
    )

    tip = base
    warnings: list[str] = []
    commits: list[str | Conflict] = []
    branches: dict[str, tuple[Layer, ...]] = {}
    for number, given in enumerate(effect.cars):
        car = given
        if len(car.layers) == 1 and car.layers[0].snapshot == car.follows:
            layers = await asyncio.to_thread(merges.layers_of, repository, car.layers[0], tip)
            await asyncio.to_thread(held.hold, git, *(layer.snapshot for layer in layers[:-1]))
            car = replace(car, layers=branches.setdefault(car.task, layers))
        merge = await asyncio.to_thread(stacking.replay, git, car.layers, tip, rules)
        if merge.stale and not merge.conflicts:
            merge = await _regenerate(host, f"{id}-{number}", effect, merge, tip, stop, warnings.append)
        if merge.conflicts:
            commits.append(await asyncio.to_thread(_conflict, host, car, merge, base, tip))
            continue
        tip = await asyncio.to_thread(_commit, host, effect, car, merge.tree, tip)
        commits.append(tip)
    return Stacked(
        base=base, commits=tuple(commits), rewound=rewound, warnings=tuple(warnings), branches=branches
    )


def _commit(host: Host, effect: Stack, car: Car, tree: str, tip: str) -> str:
    """A car that follows a commit keeps that history: by a fast-forward where it can, and else by a merge."""
    repository, parents = host.repository, [tip]
    if car.follows and repository.holds(car.follows, tip):
        if not trees.differences(repository.git, car.follows, tree):
            return car.follows
        parents = [car.follows]
    elif car.follows and not repository.holds(tip, car.follows):
        parents = [car.follows, tip] if targets.is_remote(effect.target) else [tip, car.follows]
    return repository.committer.commit(tree, parents, car.message, car.made_at, car.identity)


def _conflict(host: Host, car: Car, merge: MergedTree, base: str, tip: str) -> Conflict:
    alone = merge if tip == base else stacking.replay(host.repository.git, car.layers, base, host.config.land)
    return Conflict(
        tuple(map(printable, alone.conflicts or merge.conflicts)), with_base=bool(alone.conflicts)
    )


async def _regenerate(
    host: Host,
    id: str,
    effect: Stack,
    merge: MergedTree,
    parent: str,
    stop: asyncio.Event,
    warn: Callable[[str], None],
) -> MergedTree:
    """Have the user's commands write the generated files afresh. If they cannot, it is a conflict after all."""
    failed = replace(merge, conflicts=merge.stale)
    if effect.worktree is None:
        return failed
    commit = await asyncio.to_thread(trees.carrier, host.repository.git, merge.tree, parent)
    worktree = host.worktree(effect.worktree)
    id = await _fresh_id(host, id)
    # A set-up such as `npm ci` refuses the stale lock file that is about to be regenerated.
    request = Prepare(
        worktree=effect.worktree,
        target=effect.target,
        onto=commit,
        settings=effect.settings,
        clean=True,
        setup_may_fail=True,
    )
    ready = await workspace.prepare(host, id, request, stop)
    trouble = (
        await workspace.regenerate(host, id, merge.stale, worktree, stop)
        if isinstance(ready, Prepared)
        else ready
    )
    if trouble:
        why = wording.last_line(trouble.output) if isinstance(trouble, SetupFailed) else trouble.why
        warn(f"{wording.some(merge.stale)} could not be regenerated: {why}")
        return failed
    return MergedTree(await asyncio.to_thread(_with_regenerated, worktree, merge))


async def _fresh_id(host: Host, id: str) -> str:
    """What jobs from before a restart wrote is gone with the next reset, so they are ended and run anew."""
    at_once = asyncio.Event()
    at_once.set()
    jobs = host.job(id).folder.parent
    earlier = [host.job(folder.name) for folder in jobs.glob(f"{id}-*")]
    for job in earlier:
        job.forbid()
        await job.follow(at_once, grace=host.grace)
    return f"{id}-{len(earlier)}"


def _with_regenerated(worktree: Worktree, merge: MergedTree) -> str:
    with worktree.locked() as git:
        written = trees.differences(git, merge.tree, extras.working_tree(worktree, git, merge.tree))
        entries = [
            (difference.path, difference.after) for difference in written if difference.path in merge.stale
        ]
        return trees.edited(git, merge.tree, entries) if entries else merge.tree
