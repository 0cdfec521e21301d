"""The worktree that `open` gives a person, and what `finish` takes from it."""

import asyncio
import hashlib
import os
import secrets
from collections.abc import Iterable

from msgspec import Struct

from towpath import agents
from towpath.agents.launching import resume_command
from towpath.api.access import Access
from towpath.core.model import journal, wording
from towpath.core.model.changes import Layer, UnmarkedConflict
from towpath.core.model.config import Config
from towpath.core.model.effects import Prepare, Prepared, Remove, Save, Saved, TargetDirty
from towpath.core.model.errors import TowpathError, UsageError
from towpath.core.model.events import Finish
from towpath.core.model.transcript import Role
from towpath.core.queries import lookup
from towpath.core.rules import unlanded
from towpath.core.state import State
from towpath.core.state.tasks import Task
from towpath.git import extras, moves, snapshot, trees
from towpath.git.command import GitError
from towpath.git.repository import OPENED_FROM
from towpath.git.worktree import Worktree
from towpath.runners.local import workspace
from towpath.runners.local.host import Host
from towpath.runners.local.python_path import Editable
from towpath.runners.threads import run_to_end

_OUTDATING = (journal.AttemptEnded, journal.Conflicted, journal.Blamed, journal.TaskReverted)
"""After one of these, the task's work is no longer what its worktree was opened with."""


class Opened(Struct, frozen=True, kw_only=True):
    task: str
    path: str
    resume: str | None
    """The command that resumes the last agent's conversation."""
    warnings: list[str]


def worktrees(access: Access, state: State, keys: Iterable[str]) -> dict[str, Worktree]:
    """Return the worktree that `open` uses for each task: its own, or the one that a failed snapshot left."""
    finished = access.entries(journal.FinishedByHand)
    handed_over = {entry.task: entry.worktree for entry in finished if entry.worktree}

    def name(key: str) -> str:
        if kept := state.changes[key].kept:
            return kept.worktree
        identity = (key in state.tasks and state.tasks[key].identity) or key
        return (
            handed_over.get(key)
            or f"open-{state.store_id}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"
        )

    return {key: Worktree(access.repository, name(key)) for key in keys}


def open_task(access: Access, name: str) -> Opened:
    state, config = access.state(), access.load_config()
    moves.settle(access.repository)
    task = lookup.find_task(state, name)
    if task.status.is_on_slot:
        raise UsageError(
            f"{task.key} is {task.status}, so its work is not saved yet.", fix=f"towpath cancel {task.key}"
        )
    worktree, warnings = worktrees(access, state, [task.key])[task.key], []
    if _prepared(worktree) is None:
        warnings = _prepare(access, config, state, task, worktree)
    elif not state.changes[task.key].kept and _is_outdated(access, task, worktree):
        warnings = (
            _prepare(access, config, state, task, worktree)
            if has_no_edits(access, task.key, worktree)
            else ["the task has moved on since it was opened, and your edits are left as they are"]
        )
    link = worktree.git_dir / OPENED_FROM
    link.unlink(missing_ok=True)
    link.symlink_to(access.repository.root)
    resume = _resume(access, config, task, worktree)
    return Opened(task=task.key, path=str(worktree.path), resume=resume, warnings=warnings)


def _prepared(worktree: Worktree) -> Prepared | None:
    return extras.read(worktree).prepared if worktree.exists else None


def _prepare(access: Access, config: Config, state: State, task: Task, worktree: Worktree) -> list[str]:
    """Set up the worktree, and return any warnings. The work goes on the target's tip, as it would land."""
    change, plan = state.changes[task.key], state.plans[task.plan]
    # The base of a batch's member, a pull request's fix or a task that ran ahead has work that the target lacks.
    stays = bool(task.batch or task.pull) and not change.rebase and not change.under
    stays = stays or (bool(unlanded.built_on(state, task)) and len(change.layers) == 1)
    effect = Prepare(
        worktree=worktree.name,
        target=plan.target,
        onto=task.commit or (change.layer.base if change.layer and stays else None),
        layers=() if task.commit else change.layers,
        saved_files=(plan.source.files,) if plan.source.files else (),
        settings=state.config_of(task.plan).worktree,
    )
    host = Host(access.repository, lambda: config, Editable())
    ready = run_to_end(workspace.prepare(host, f"open-{secrets.token_hex(4)}", effect, asyncio.Event()))
    if isinstance(ready, TargetDirty):
        raise UsageError(f"{task.key} cannot be opened: {ready.why}")
    if not isinstance(ready, Prepared):
        return [f"set-up failed: {wording.last_line(ready.output)}"]
    if conflicts := tuple(dict.fromkeys((*change.conflicts, *ready.conflicts))):
        is_marked = set(conflicts) - {one.path for one in ready.unmarked}
        return [
            f"its work conflicts with {plan.target} in {wording.some(conflicts)}; resolve that first",
            *([f"in each marked conflict, {plan.target}'s side is first"] if is_marked else []),
            *map(_describe, ready.unmarked),
        ]
    return []


def _describe(conflict: UnmarkedConflict) -> str:
    landed, own = (f"`git show {side.id}`" if side else "no file" for side in (conflict.landed, conflict.own))
    return f"{conflict.path} has no markers ({conflict.kind}). What has landed: {landed}. Its work: {own}"


def _is_outdated(access: Access, task: Task, worktree: Worktree) -> bool:
    opened_at = worktree.notes_file.stat().st_mtime
    return any(entry.at > opened_at for entry in access.entries(*_OUTDATING, task=task.key))


def has_no_edits(access: Access, key: str, worktree: Worktree) -> bool:
    """Return whether the worktree is unchanged since it was opened, or since `finish` last saved it."""
    if (prepared := _prepared(worktree)) is None:
        return False
    opened_at = worktree.notes_file.stat().st_mtime
    saves = [
        saved.snapshot
        for saved in access.entries(journal.WorkSaved, task=key)
        if saved.at > opened_at and f"/{worktree.name}-" in saved.ref
    ]
    with worktree.locked() as git:
        now = extras.working_tree(worktree, git, prepared.start)
        edits = trees.differences(git, saves[-1] if saves else prepared.start, now)
    return all(map(extras.read(worktree).covers, edits))


def close(access: Access, worktree: Worktree) -> list[str]:
    """Tear down and remove an opened worktree, and return any warnings."""
    config = access.load_config()
    host, effect = Host(access.repository, lambda: config, Editable()), Remove(worktree=worktree.name)
    removed = run_to_end(workspace.remove(host, f"close-{secrets.token_hex(4)}", effect, asyncio.Event()))
    return [f"teardown failed in {worktree.path}: {removed.teardown_error}"] if removed.teardown_error else []


def _resume(access: Access, config: Config, task: Task, worktree: Worktree) -> str | None:
    attempts = access.entries(journal.AttemptEnded, task=task.key)
    last = next(
        (one for one in reversed([*attempts]) if one.session and one.role in (Role.IMPLEMENT, Role.FIX)), None
    )
    if not last or not last.session or last.host or not (agent := config.find_agent(last.agent)):
        return None
    spare = worktree.git_dir / "conversation.json"
    return resume_command(
        agent, last.session, last.model, folder=worktree.path, spare=spare, environ=os.environ
    )


def _opened_here(access: Access, state: State) -> Task:
    folders = {access.path.resolve(), *access.path.resolve().parents}
    names = {folder.name for folder in folders}
    for key, worktree in worktrees(access, state, state.tasks.rows).items():
        if worktree.path.name in names and worktree.path.resolve() in folders:
            return state.tasks[key]
    raise UsageError(
        "This folder is not the worktree of an opened task.", fix="name the task: towpath finish TASK"
    )


def finish_command(access: Access, name: str | None) -> Finish:
    state = access.state()
    task = _opened_here(access, state) if name is None else lookup.find_task(state, name)
    worktree = worktrees(access, state, [task.key])[task.key]
    if (prepared := _prepared(worktree)) is None:
        raise UsageError(
            f"{task.key} is not open.", fix=f"towpath open {task.key}, make your edits there, then finish it"
        )
    effect = Save(
        worktree=worktree.name,
        base=prepared.base,
        start=prepared.start,
        target=state.target_of(task),
        named=task.spec.outputs,
        by_hand=True,
        ignored=state.changes[task.key].ignored,
    )
    try:
        saved = snapshot.save(
            worktree, effect, f"{worktree.name}-{secrets.token_hex(4)}", agents.state_files()
        )
    except GitError as error:
        raise UsageError(str(error)) from None
    if not isinstance(saved, Saved):
        raise TowpathError(f"{worktree.path} vanished while it was being saved.")
    if saved.conflicts:
        raise UsageError(
            f"Your edits were made on another commit, and conflict in {wording.some(saved.conflicts)}.",
            fix=f"in {worktree.path}, commit them and run: git merge {prepared.start}",
        )
    return Finish(
        task=task.key,
        work=Layer(saved.base or prepared.base, saved.snapshot),
        ref=saved.ref,
        paths=saved.paths,
        touched=saved.touched,
        messages=saved.messages,
    )
