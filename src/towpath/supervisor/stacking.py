"""Carrying out `Stack`."""

import asyncio

from msgspec.structs import replace

from towpath.core.changes import Car
from towpath.core.effects import Conflict, Prepare, Prepared, Stack, Stacked, TargetDirty
from towpath.git import furnishing, stacking, target, trees
from towpath.git.command import printable
from towpath.git.stacking import Merge
from towpath.git.worktree import Worktree
from towpath.runners import workspace
from towpath.runners.host import Host


async def stack(host: Host, id: str, effect: Stack, stop: asyncio.Event) -> Stacked | TargetDirty:
    repository, git, rules = host.repository, host.repository.git, host.config.land
    found, sign = await asyncio.gather(
        asyncio.to_thread(stacking.dated_tip, git, effect.onto or f"refs/heads/{effect.target}"),
        asyncio.to_thread(stacking.signs_commits, git),
    )
    if found is None:
        return target.missing(effect.target, effect.landed)
    base, at = found
    rewound = effect.landed not in (None, base) and not await asyncio.to_thread(
        repository.holds, base, str(effect.landed)
    )

    tip = base
    commits: list[str | Conflict] = []
    for number, car in enumerate(effect.cars):
        merge = await asyncio.to_thread(stacking.replay, git, car.layers, tip, rules)
        if merge.stale and not merge.conflicts:
            merge = await _regenerate(host, f"{id}-{number}", effect, merge, tip, stop)
        if merge.conflicts:
            commits.append(await asyncio.to_thread(_conflict, host, car, merge, base, tip))
            continue
        at = max(at, int(car.made_at))
        tip = await asyncio.to_thread(stacking.commit, git, merge.tree, tip, car.message, at, sign=sign)
        commits.append(tip)
    return Stacked(base=base, commits=tuple(commits), rewound=rewound)


def _conflict(host: Host, car: Car, merge: Merge, base: str, tip: str) -> Conflict:
    alone = merge if tip == base else stacking.replay(host.repository.git, car.layers, base, host.config.land)
    return Conflict(
        tuple(map(printable, alone.conflicts or merge.conflicts)), with_base=bool(alone.conflicts)
    )


async def _regenerate(
    host: Host, id: str, effect: Stack, merge: Merge, parent: str, stop: asyncio.Event
) -> Merge:
    """Have the user's commands write the generated files afresh. If they cannot, it is a conflict after all."""
    failed = replace(merge, conflicts=merge.stale)
    if effect.worktree is None:
        return failed
    commit = await asyncio.to_thread(trees.carrier, host.repository.git, merge.tree, parent)
    worktree = host.worktree(effect.worktree)
    id = await _fresh_id(host, id)
    ready = await workspace.prepare(
        host, id, Prepare(worktree=effect.worktree, target=effect.target, onto=commit), stop
    )
    if not isinstance(ready, Prepared) or await workspace.regenerate(host, id, merge.stale, worktree, stop):
        return failed
    return Merge(await asyncio.to_thread(_with_regenerated, worktree, merge))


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


def _with_regenerated(worktree: Worktree, merge: Merge) -> str:
    with worktree.locked() as git:
        written = trees.differences(git, merge.tree, furnishing.working_tree(worktree, git, merge.tree))
        entries = [
            (difference.path, difference.after) for difference in written if difference.path in merge.stale
        ]
        return trees.edited(git, merge.tree, entries) if entries else merge.tree
