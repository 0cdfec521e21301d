"""Handing each effect to its executor. An exception there comes back as the result `Broke`."""

import asyncio
import errno
import os
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from towpath import agents
from towpath.core.model import effects as fx
from towpath.core.model import targets
from towpath.core.model.config import Config
from towpath.core.model.effects import Broke, Pending, Progress, Result
from towpath.git import checkout, held, programs, snapshot, target
from towpath.git.command import GitError, printable
from towpath.runners.local import workspace
from towpath.runners.local.host import Host
from towpath.runners.registry import runner_for
from towpath.sandbox.policy import NoSandbox
from towpath.store.store import disk_full
from towpath.supervisor import bugs, forge, inbox
from towpath.supervisor.background import in_background
from towpath.supervisor.connection import Connection
from towpath.supervisor.stacking import stack

_FETCH_WITHIN = 60.0
_USES_PROGRAMS = (fx.Prepare, fx.Save, fx.SaveDraft, fx.Stack)
_DISK_FULL = re.compile(
    "|".join(re.escape(os.strerror(number)) for number in (errno.ENOSPC, errno.EDQUOT))
    # Git gives no cause, or has words of its own, when it has opened a file and then cannot write to it.
    + r"|Out of diskspace|error: unable to write file [^:\n]*$|unable to write new.index file|couldn't write '",
    re.MULTILINE | re.IGNORECASE,
)

IntakeExecutor = Callable[[Config, Connection, fx.IntakeEffect], Result]
"""Carries out an intake effect, on a thread. The API supplies it, since only the API can build a submission."""


async def perform(
    host: Host,
    connection: Connection,
    intake: IntakeExecutor | None,
    pending: Pending,
    stop: asyncio.Event,
    tell: Callable[[Progress], None],
) -> Result:
    """Carry out an effect, and return its result.

    Only a full disk or a moved repository raises. That is no task's fault, so the effect stays pending.
    """
    try:
        result = await _perform(host, connection, intake, pending, stop, tell)
        if commits := _commits_to_hold(result):
            await asyncio.to_thread(held.hold, host.repository.git, *commits)
    except programs.GitUnusable as error:
        return Broke(error=error.detail, git=True, git_unusable=True)
    except NoSandbox as error:
        return Broke(error=printable(error.detail), no_sandbox=True)
    except Exception as error:
        host.repository.check_not_moved()
        text = printable(str(error))
        if _DISK_FULL.search(text):
            raise disk_full(text) from error
        if not isinstance(error, GitError | OSError):
            text = f"a bug in towpath: {bugs.record(host.repository, error)}"
        try:
            # A job that nobody follows any more must not run on beside its replacement.
            await asyncio.to_thread(host.job(pending.id).sweep)
        except OSError as leftover:
            text = "; ".join(dict.fromkeys((text, str(leftover))))
        if isinstance(error, GitError) and isinstance(pending.effect, _USES_PROGRAMS):
            return await asyncio.to_thread(_diagnose, host, text)
        return Broke(error=text, git=isinstance(error, GitError))
    return result


def _diagnose(host: Host, error: str) -> Broke:
    """Find out whether git has failed for a cause that no task could help."""
    try:
        programs.try_all(host.repository, error)
    except programs.GitUnusable as cause:
        return Broke(error=cause.detail, git=True, git_unusable=True)
    except GitError as also:
        error = "; ".join(dict.fromkeys((error, printable(str(also)))))
    return Broke(error=error, git=True)


def _commits_to_hold(result: Result) -> list[str]:
    """List the commits of a result that no ref of towpath's leads to yet. The state is about to name them."""
    match result:
        case fx.Stacked():
            cars = [commit for commit in result.commits if isinstance(commit, str)]
            return [(result.base, *cars)[-1]]
        case fx.Saved():
            return [*(part.snapshot for part in result.parts.values()), *filter(None, [result.unclaimed])]
        case fx.WorkFound():
            return [result.tip]
        case fx.TestsRestored():
            return list(filter(None, (result.before, result.commit, result.new_dependencies)))
        case fx.Concluded() | fx.FilesCopied():
            return [result.commit]
        case _:
            return []


async def _perform(
    host: Host,
    connection: Connection,
    intake: IntakeExecutor | None,
    pending: Pending,
    stop: asyncio.Event,
    tell: Callable[[Progress], None],
) -> Result:
    id, effect = pending.id, pending.effect
    if isinstance(effect, fx.Prepare | fx.Stack) and effect.onto is None and targets.is_remote(effect.target):
        await _refresh(connection, effect.target, stop)
    match effect:
        case fx.Prepare():
            await asyncio.to_thread(programs.try_once, host.repository)
            return await workspace.prepare(host, id, effect, stop)
        case fx.RunAttempt():
            return await runner_for(host, effect.agent.runs_on).run(id, effect, stop, tell)
        case fx.Look():
            return await runner_for(host, effect.runner).look(effect)
        case fx.Save():
            worktree = host.worktree(effect.worktree)
            saved = await asyncio.to_thread(lambda: snapshot.save(worktree, effect, id, agents.state_files()))
            if isinstance(saved, fx.Saved) and not saved.touched and effect.target:
                changed = await asyncio.to_thread(checkout.changed_since_prepared, worktree)
                return replace(saved, checkout_changed=changed)
            return saved
        case fx.RunCheck():
            return await runner_for(host, effect.runner).run(id, effect, stop, tell)
        case fx.Stack():
            return await stack(host, id, effect, stop)
        case fx.RestoreTests() | fx.CopyFiles():
            return await asyncio.to_thread(_mix, host, effect)
        case fx.SaveDraft() | fx.WriteDraft():
            return await asyncio.to_thread(_draft, host, id, effect)
        case fx.FindWork():
            return await asyncio.to_thread(target.find_work, host.repository, effect, id)
        case fx.Land():
            return await asyncio.to_thread(target.land, host.repository, effect)
        case fx.Remove():
            return await workspace.remove(host, id, effect, stop)
        case fx.ScanInbox():
            return await inbox.scan(effect, stop)
        case fx.TakeFile() | fx.ListIssues() | fx.ReadIssues() | fx.TakeIssues():
            if intake is None:
                raise TypeError("only a supervisor takes in work")
            return await in_background(partial(intake, host.config, connection, effect))
        case fx.Publish() | fx.Poll() | fx.Merge() | fx.Conclude() | fx.Comment():
            answer = in_background(lambda: forge.perform(connection, effect))
            return (
                answer.result()
                if await _before_stop(answer, stop, None)
                else fx.NoAnswer(detail="it was stopped")
            )


def _draft(host: Host, id: str, effect: fx.SaveDraft | fx.WriteDraft) -> Result:
    from towpath.supervisor import drafts

    return drafts.save(host, id, effect) if isinstance(effect, fx.SaveDraft) else drafts.write(host, effect)


def _mix(host: Host, effect: fx.RestoreTests | fx.CopyFiles) -> Result:
    from towpath.git import old_tests  # Its parsers would slow the start of every run.

    if isinstance(effect, fx.CopyFiles):
        return old_tests.copy_files(host.repository.git, effect)
    return old_tests.restore(host.repository.git, effect, host.config.land)


async def _refresh(connection: Connection, target: str, stop: asyncio.Event) -> None:
    fetch = in_background(lambda: forge.refresh(connection, target))
    if await _before_stop(fetch, stop, _FETCH_WITHIN):
        fetch.result()


async def _before_stop(work: asyncio.Future[Any], stop: asyncio.Event, seconds: float | None) -> bool:
    """Wait for a network call, and return whether it ended before `stop` was set or the time ran out."""
    stopped = asyncio.ensure_future(stop.wait())
    try:
        await asyncio.wait([work, stopped], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        return work.done()
    finally:
        stopped.cancel()
        work.cancel()
