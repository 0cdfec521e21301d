"""What git must do for `open`, `finish`, `revert` and `merge`. Each ends in a command for the one landing path."""

import asyncio
import hashlib
import secrets
import shlex
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from towpath.api import issues, running
from towpath.api.access import Access
from towpath.api.running import Charge, Outcome
from towpath.api.views import EventView, status_view
from towpath.core import lookup, targets, wording
from towpath.core.changes import Layer
from towpath.core.config import Kind
from towpath.core.effects import Prepare, Prepared, Save, Saved, TargetDirty
from towpath.core.errors import TowpathError, UsageError
from towpath.core.events import Finish, MergePlan, Revert, Run
from towpath.core.state import State
from towpath.core.status import Status
from towpath.core.tasks import Task
from towpath.git import forking, furnishing, snapshot, trees
from towpath.git.command import GitError
from towpath.git.worktree import Worktree
from towpath.runners import workspace
from towpath.runners.host import Host
from towpath.runners.python_path import Editable, Probe
from towpath.supervisor.connection import Connection

_RESUME = {
    Kind.CLAUDE: "claude --resume",
    Kind.CODEX: "codex resume",
    Kind.OPENCODE: "opencode --session",
    Kind.GEMINI: "gemini --resume",
}


class Opened(Struct, frozen=True, kw_only=True):
    task: str
    path: str
    resume: str | None
    """The command that takes up the last agent's conversation."""
    warnings: list[str]


def see_through(
    access: Access,
    make: Callable[[], Finish | Revert | MergePlan | None],
    on_event: Callable[[EventView], None] | None,
) -> Outcome:
    """Give a command, and supervise or follow its task alone until that has landed or cannot."""
    access.refuse_inside_job()
    config, since = access.load_config(), access.last_seq()
    editable = Probe(access.repository.root).result()
    editable.refuse(config.worktree.setup)
    command = make()
    if command is None:
        status = status_view(access.state(), [], supervised=access.is_supervised())
        return Outcome(
            exit_code=running.ALL_DONE, status=status, notes=("There is nothing to merge: it has it all.",)
        )
    access.repository.check_usable()
    reply = access.command(command, config)
    outcome = running.see_through(access, Charge(command=Run(only=reply.tasks)), editable, since, on_event)
    story = list(access.events(after=since, task=reply.tasks[0]))
    statuses = [event.data["status"] for event in story if event.type == "status"]
    if statuses and statuses[-1] == Status.CANCELLED:
        return replace(outcome, exit_code=running.FAILED, notes=("It was cancelled.",))
    if outcome.exit_code:
        return outcome
    state = access.state()
    parked = [
        f"Pull request #{task.pr} is open." for task in outcome.status.tasks if task.status is Status.PARKED
    ]
    landed = [
        f"Landed on {e.data['target']} as {e.data['commit'][:10]}." for e in story if e.type == "landed"
    ]
    notes = [*(parked or landed[-1:]), reply.message, *_left_out(state, command)]
    return replace(outcome, notes=tuple(filter(None, notes)))


def _left_out(state: State, command: Finish | Revert | MergePlan) -> list[str]:
    unfinished = [status for status in Status if not status.satisfies]
    tasks = state.census.with_status(*unfinished, plan=command.plan) if isinstance(command, MergePlan) else []
    return (
        [f"Not part of it, since they have not landed: {wording.some([task.key for task in tasks])}"]
        if tasks
        else []
    )


def opened_worktree(access: Access, state: State, task: Task) -> Worktree:
    """It is in no pool, so nothing ever resets it. Only `gc` removes it, once its work has landed."""
    digest = hashlib.sha256(task.key.encode()).hexdigest()[:8]
    return Worktree(access.repository, f"open-{state.store_id}-{digest}")


def open_task(access: Access, name: str) -> Opened:
    state, config = access.state(), access.load_config()
    task = lookup.find_task(state, name)
    change, plan = state.changes[task.key], state.plans[task.plan]
    if task.status in (Status.RUNNING, Status.VERIFYING):
        raise UsageError(
            f"{task.key} is {task.status}, so its work is not saved yet.\n  Fix: towpath cancel {task.key}"
        )
    worktree = (
        Worktree(access.repository, change.kept.worktree)
        if change.kept
        else opened_worktree(access, state, task)
    )
    notes, warnings = furnishing.read(worktree), []
    if not worktree.path.is_dir() or notes.prepared is None:
        stays = change.layer is not None and not change.move and not change.under
        effect = Prepare(
            worktree=worktree.name,
            target=plan.target,
            onto=task.commit or (change.layer.base if change.layer and stays else None),
            layers=() if task.commit else change.layers,
            saved_files=(plan.source.files,) if plan.source.files else (),
        )
        host = Host(access.repository, lambda: config, Editable())
        ready = asyncio.run(workspace.prepare(host, f"open-{secrets.token_hex(4)}", effect, asyncio.Event()))
        if isinstance(ready, TargetDirty):
            raise UsageError(f"{task.key} cannot be opened: {ready.why}")
        if not isinstance(ready, Prepared):
            warnings.append(f"set-up failed: {wording.last_line(ready.output)}")
        elif ready.conflicts:
            warnings.append(
                f"its work conflicts with {plan.target} in {', '.join(ready.conflicts)}; resolve that first"
            )
    elif not change.kept and _is_outdated(access, task, worktree):
        warnings.append(
            "it was opened before the task's latest attempt, and is left as you had it; delete it to start anew"
        )
    return Opened(task=task.key, path=str(worktree.path), resume=_resume(access, task), warnings=warnings)


def _is_outdated(access: Access, task: Task, worktree: Worktree) -> bool:
    opened_at = worktree.notes_file.stat().st_mtime
    return any(event.at > opened_at for event in access.events(task=task.key, type="exited"))


def _resume(access: Access, task: Task) -> str | None:
    ended = [event.data for event in access.events(task=task.key, type="exited") if event.data["session"]]
    own = [data for data in ended if data["role"] in ("implement", "fix")]
    command = _RESUME.get(Kind(own[-1]["kind"])) if own else None
    return command and f"{command} {shlex.quote(own[-1]['session'])}"


def finish_command(access: Access, name: str) -> Finish:
    state = access.state()
    task = lookup.find_task(state, name)
    kept = state.changes[task.key].kept
    worktree = Worktree(access.repository, kept.worktree) if kept else opened_worktree(access, state, task)
    prepared = furnishing.read(worktree).prepared
    if prepared is None or not worktree.path.is_dir():
        raise UsageError(
            f"{task.key} is not open.\n  Fix: towpath open {name}, make your edits there, then finish it"
        )
    effect = Save(worktree=worktree.name, base=prepared.base, start=prepared.start)
    try:
        saved = snapshot.save(worktree, effect, f"{worktree.name}-{secrets.token_hex(4)}")
    except GitError as error:
        raise UsageError(str(error)) from None
    if not isinstance(saved, Saved):
        raise TowpathError(f"{worktree.path} vanished while it was being saved.")
    work = Layer(prepared.base, saved.snapshot)
    return Finish(task=task.key, work=work, ref=saved.ref, paths=saved.paths, messages=saved.messages)


def revert_command(access: Access, name: str) -> Revert:
    state, repository = access.state(), access.repository
    task = lookup.find_task(state, name)
    if task.status is not Status.DONE or task.commit is None:
        why = "landed no commit" if task.status is Status.DONE else f"is {task.status}"
        raise UsageError(f"{task.key} {why}, so there is nothing to revert.")
    if sharers := [
        other.key for other in state.tasks.values() if other.commit == task.commit and other is not task
    ]:
        raise UsageError(
            f"{task.key} was merged in one commit with {sharers[0]}.\n  Fix: revert it on the forge"
        )
    commits: list[str] = []
    for event in access.events(task=task.key):
        if event.task == task.key and event.type in ("landed", "reverted"):
            commits = [*commits, event.data["commit"]] if event.type == "landed" else []
    undo = [
        Layer(commit, trees.carrier(repository.git, f"{commit}^", commit))
        for commit in reversed(commits or [task.commit])
    ]
    return Revert(task=task.key, layers=tuple(undo))


def merge_command(access: Access, name: str, *, pr: bool) -> MergePlan | None:
    """None if the branch has it all already."""
    state, repository, config = access.state(), access.repository, access.load_config()
    plan = lookup.find_plan(state, name)
    tip = repository.tip(plan.target)
    if targets.is_remote(plan.target):
        raise UsageError(
            f"The tasks of {plan.name} each have a pull request.\n  Fix: merge those on the forge"
        )
    if tip is None:
        raise UsageError(f"The branch {plan.target} is gone, so there is nothing to merge.")
    if pr:
        connection = Connection(repository, lambda: config.forge)
        stored = targets.split(plan.pull_target)[1] if plan.pull_target else None
        is_there = plan.fork.branch and connection.remote(config.forge.remote).tip(plan.fork.branch)
        chosen = stored or (plan.fork.branch if is_there and plan.fork.branch != plan.target else None)
        into, base = issues.pull_target(connection, chosen)
    else:
        into, base = _destination(access, plan.name, plan.target, plan.fork.branch)
    if forking.is_merged(repository, tip, base):
        return None
    began = repository.git.maybe("merge-base", tip, base)
    if began is None:
        raise UsageError(f"{plan.target} and {into} have no history in common.")
    return MergePlan(plan=plan.name, into=into, work=Layer(began, tip))


def _destination(access: Access, plan: str, target: str, branch: str | None) -> tuple[str, str]:
    if branch is None or targets.is_remote(branch):
        began = "a detached HEAD" if branch is None else f"the remote's branch {branch}"
        raise UsageError(
            f"{plan} was forked from {began}.\n  Fix: towpath merge {plan} --pr, or: git merge {target}"
        )
    tip = access.repository.tip(branch)
    if tip is None:
        raise UsageError(f"{plan} was forked from {branch}, which is gone.\n  Fix: git merge {target}")
    return branch, tip
