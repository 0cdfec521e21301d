"""Handing each effect to whoever carries it out. Whatever goes wrong there comes back as a result."""

import asyncio
import errno
import os
from collections.abc import Callable

from towpath.core import effects as fx
from towpath.core.effects import Broke, Pending, Progress, Result
from towpath.git import snapshot, target
from towpath.git.command import GitError, printable
from towpath.runners import attempt, check, processes, workspace
from towpath.runners.host import Host
from towpath.store.store import disk_full
from towpath.supervisor import bugs
from towpath.supervisor.stacking import stack

_FULL = (errno.ENOSPC, errno.EDQUOT)


async def perform(
    host: Host, pending: Pending, stop: asyncio.Event, tell: Callable[[Progress], None]
) -> Result:
    """Only a full disk raises. That is no task's fault, so its effect stays pending for the next run."""
    try:
        return await _perform(host, pending, stop, tell)
    except Exception as error:
        text = printable(str(error))
        if any(os.strerror(number) in text for number in _FULL):
            raise disk_full(text) from error
        if not isinstance(error, GitError | OSError):
            text = f"a bug in towpath: {bugs.record(host.repository, error)}"
        try:
            # A job that nobody follows any more must not run on beside its replacement.
            await asyncio.to_thread(processes.sweep, host.job(pending.id).marker)
        except OSError as leftover:
            text = "; ".join(dict.fromkeys((text, str(leftover))))
        return Broke(error=text, git=isinstance(error, GitError))


async def _perform(
    host: Host, pending: Pending, stop: asyncio.Event, tell: Callable[[Progress], None]
) -> Result:
    id, effect = pending.id, pending.effect
    match effect:
        case fx.Prepare():
            return await workspace.prepare(host, id, effect, stop)
        case fx.RunAttempt():
            return await attempt.run_attempt(host, effect, stop, tell)
        case fx.Look():
            return await asyncio.to_thread(attempt.look, host, effect)
        case fx.Save():
            return await asyncio.to_thread(snapshot.save, host.worktree(effect.worktree), effect, id)
        case fx.RunCheck():
            return await check.run_check(host, id, effect, stop)
        case fx.Stack():
            return await stack(host, id, effect, stop)
        case fx.Land():
            return await asyncio.to_thread(target.land, host.repository, effect)
        case fx.Remove():
            return await workspace.remove(host, id, effect, stop)
