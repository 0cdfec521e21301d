"""`gc`. It deletes no unlanded work, and nothing that towpath did not make."""

import shutil
import time

from msgspec import Struct

from towpath.api.access import Access
from towpath.api.afterwards import opened_worktree
from towpath.core import targets
from towpath.core.events import Collect
from towpath.core.state import State
from towpath.core.status import Status
from towpath.core.tasks import Task
from towpath.git import furnishing, trees
from towpath.git.worktree import Worktree
from towpath.runners.host import find_job
from towpath.store.store import Event

_SAVED = "refs/towpath/saved/"
_REMOVAL_GAP = 0.05


class Collected(Struct, frozen=True, kw_only=True):
    dry_run: bool
    worktrees: list[str]
    logs: list[str]
    refs: list[str]


def collect(access: Access, *, older_than: float, dry_run: bool) -> Collected:
    state, repository = access.state(), access.repository
    landed = _landed(access, state)
    pooled = {
        tree.name: Worktree(repository, tree.name).path for tree in state.worktrees.values() if tree.idle
    }
    opened = [
        tree
        for task in landed.values()
        if _is_spent(access, tree := opened_worktree(access, state, task), task)
    ]
    refs, jobs = _traces(access, landed, time.time() - older_than)
    existing = set(repository.git.text("for-each-ref", "--format=%(refname)", _SAVED).split())
    folders = [folder for id in jobs if (folder := find_job(repository, id).folder).is_dir()]
    found = Collected(
        dry_run=dry_run,
        worktrees=[str(path) for path in (*pooled.values(), *(tree.path for tree in opened))],
        logs=[str(folder) for folder in folders],
        refs=sorted(refs & existing),
    )
    if dry_run:
        return found
    if pooled:
        removals = access.command(Collect()).effects
        while access.is_supervised() and any(id in access.state().pending for id in removals):
            time.sleep(_REMOVAL_GAP)
    for tree in opened:
        tree.remove()
    for folder in folders:
        shutil.rmtree(folder)
    if found.refs:
        repository.git.run(
            "update-ref", "--stdin", input="".join(f"delete {ref}\n" for ref in found.refs).encode()
        )
    return found


def _landed(access: Access, state: State) -> dict[str, Task]:
    """The done tasks whose commit some branch still holds."""
    done = [
        task
        for task in state.census.with_status(Status.DONE)
        if task.commit and task.key not in state.slot_of
    ]
    remotes = [targets.ref_of(plan.target) for plan in state.plans.values() if targets.is_remote(plan.target)]
    listing = ("rev-list", "--ignore-missing", "--branches", *dict.fromkeys(remotes), "--")
    held = set(access.repository.git.text(*listing).split()) if done else set()
    return {task.key: task for task in done if task.commit in held}


def _traces(access: Access, landed: dict[str, Task], before: float) -> tuple[set[str], list[str]]:
    """The refs, and the old jobs, that concern only landed work. What `retry --fresh` set aside never landed."""
    refs: dict[str, set[str]] = {}
    kept: set[str] = set()
    jobs: dict[str, bool] = {}
    for event in access.events():
        if event.type == "saved":
            refs.setdefault(str(event.task), set()).add(event.data["ref"])
        elif event.type in ("reverted", "dropped") or (event.type == "retried" and event.data["fresh"]):
            kept |= refs.get(str(event.task), set())
        if job := event.data.get("job") or event.data.get("attempt"):
            jobs[job] = (
                jobs.get(job, True) and event.at < before and all(key in landed for key in _tasks(event))
            )
    kept.update(*(some for key, some in refs.items() if key not in landed))
    return set().union(*refs.values()) - kept, [job for job, is_spent in jobs.items() if is_spent]


def _tasks(event: Event) -> list[str]:
    return [*event.data.get("tasks", ()), *filter(None, [event.task])]


def _is_spent(access: Access, worktree: Worktree, task: Task) -> bool:
    """Whether a worktree from `open` holds nothing but what was landed from it, or what it was opened with."""
    notes = furnishing.read(worktree)
    if notes.prepared is None or not worktree.path.is_dir():
        return False
    saves = [
        event.data
        for event in access.events(task=task.key, type="saved")
        if worktree.name in event.data["ref"]
    ]
    with worktree.locked() as git:
        now = furnishing.working_tree(worktree, git, notes.prepared.start)
        edits = trees.differences(git, saves[-1]["snapshot"] if saves else notes.prepared.start, now)
    return all(map(notes.covers, edits))
