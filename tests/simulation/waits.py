"""Nothing waits without a cause, or for longer than the config says."""

from tests.simulation import order
from tests.simulation.facts import require
from towpath.core.landing.queue import RETRY_AFTER
from towpath.core.model import effects as fx
from towpath.core.model import events as e
from towpath.core.model.status import Status
from towpath.core.rules import issues
from towpath.core.rules.failures import MAX_BACKOFF
from towpath.core.state.timers import Alarm

_SLOWEST_POLL = 4
_SHORT_WAIT = 3.0
"""No timer that the config has no say in is longer."""
_DAY = 86_400
_TIME_TO_NOTICE = 10.0
"""A timeout is acted on once the attempt's progress has been read."""


class Waits:
    def __init__(self, shell):
        self.shell = shell
        self.longest = dict.fromkeys(Alarm, _SHORT_WAIT)
        """The longest wait that any config, agent or forge has asked for so far."""
        self.longest_attempt = 0.0
        self.watched_since = shell.now

    def check(self, state, event, output):
        self._remember(state, event)
        self.waiting_tasks_have_a_predecessor(state)
        self.timers_are_due_in_time(state)
        self.hung_attempts_are_stopped(state)

    def _remember(self, state, event):
        config = state.config
        match event:
            case e.Start():
                self.watched_since = self.shell.now
            case e.EffectUpdate(news=fx.Observed(transcript=said) | fx.Exited(transcript=said)):
                for limit in (said.failure, said.quota):
                    if limit and limit.resets_at:
                        self._allow(Alarm.ADMISSION, limit.resets_at - state.now.wall)
            case e.EffectUpdate(news=fx.NoAnswer(retry_after=seconds)) if seconds:
                self._allow(Alarm.FORGE, seconds)
                self._allow(Alarm.INTAKE, seconds)
        if isinstance(event, e.Start | e.Configure):
            self.longest_attempt = max(self.longest_attempt, config.timeouts.attempt)
            self._allow(Alarm.BACKOFF, config.limits.backoff * 2 ** (config.limits.retries - 1))
            self._allow(Alarm.ADMISSION, max(MAX_BACKOFF, config.limits.backoff))
            self._allow(Alarm.PROGRESS, config.timeouts.attempt)
            self._allow(Alarm.TARGET, max(RETRY_AFTER, config.forge.poll))
            self._allow(Alarm.FORGE, _SLOWEST_POLL * config.forge.poll)
            self._allow(Alarm.INTAKE, _SLOWEST_POLL * config.forge.poll)

    def _allow(self, alarm, seconds):
        self.longest[alarm] = max(self.longest[alarm], seconds)

    def waiting_tasks_have_a_predecessor(self, state):
        for task in state.index.with_status(Status.WAITING):
            batch = state.batches.get(task.batch)
            members, joined = (batch.members, batch.joined) if batch else ((), ())
            own = (
                before for before in order.unfinished_predecessors(state, task) if before.key not in joined
            )
            of_its_batch = (
                before
                for key in members
                for before in order.unfinished_predecessors(state, state.tasks[key])
                if before.key not in members
            )
            has_cause = any(own) or any(of_its_batch) or any(issues.awaited(state, task))
            beneath = filter(None, map(state.tasks.get, state.changes[task.key].built_on))
            has_cause = has_cause or any(not other.status.ended for other in beneath)
            reverting = {plan.target for plan in state.plans.values() if plan.name.endswith("+revert")}
            has_cause = has_cause or (task.is_merge and state.plans[task.users_plan].target in reverting)
            require(has_cause, f"{task.key} waits, though all that it follows is done")

    def timers_are_due_in_time(self, state):
        for (alarm, name), at in state.timers._due.items():
            if (alarm, name) != (Alarm.ADMISSION, "until"):
                longest = _DAY if (alarm, name) == (Alarm.ADMISSION, "day") else self.longest[alarm]
                wait = at - state.now.wall
                longest = 60 if (alarm, name) in state.timers.put_off else longest
                require(wait <= longest + 1, f"the timer `{alarm} {name}` is not due for {wait:.0f} s")

    def hung_attempts_are_stopped(self, state):
        for id, job in self.shell.jobs.items() if state.control.mode.goes_on else ():
            pending = state.pending.get(id)
            if pending and isinstance(pending.effect, fx.RunAttempt) and not pending.stop:
                watched = self.shell.now - max(job.started, self.watched_since)
                is_in_time = watched <= self.longest_attempt + _TIME_TO_NOTICE
                require(is_in_time, f"the attempt {id} still runs after {watched:.0f} s")
