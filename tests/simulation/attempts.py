"""What must be true whenever an attempt is admitted or starts."""

from collections import Counter

from tests.simulation import order
from tests.simulation.facts import require
from tests.simulation.world import WRITERS
from towpath.core.model import effects as fx
from towpath.core.model import events as e
from towpath.core.model import journal
from towpath.core.model.config import AHEAD
from towpath.core.state.tasks import Step


class Attempts:
    def __init__(self, world):
        self.git, self.facts = world.git, world.facts
        self.held = set()
        self.until = None
        self.most_ahead = 0
        self.agent_of = {}
        self.running = {}
        """The plan that pays for each attempt that is admitted and has not exited."""
        self.spent = Counter()
        self.unread = {}
        """For each task, its latest note, until an attempt starts with it."""

    def check(self, state, event, output):
        self._remember(state, event)
        flagged = AHEAD * any(plan.options.ahead for plan in state.plans.values())
        self.most_ahead = max(self.most_ahead, state.config.land.ahead, flagged)
        self.admissions_are_covered(state)
        self.notes_are_read(state, output)
        for pending in output.effects:
            if isinstance(pending.effect, fx.RunAttempt):
                self.may_start(state, state.slots[pending.name], state.attempts[pending.name])

    def _remember(self, state, event):
        match event:
            case e.Submit():
                self.held |= {each.plan.name for each in event.submissions if each.hold}
            case e.Approve():
                self.held.discard(event.name)
            case e.Start():
                self.until = event.run and event.run.until
            case e.Run() if event.until or (self.until and self.until <= state.now.wall):
                self.until = event.until
            case e.EffectUpdate(news=fx.Exited() as exited) if event.effect in self.running:
                self.spent[self.running[event.effect]] += exited.usage.usd or 0

    def notes_are_read(self, state, output):
        """No agent's work is sent to its target while a note for it is unread. A review may be called off."""
        for entry in output.entries:
            if isinstance(entry, journal.Told) and state.progress[entry.task].next is not Step.REVIEW:
                self.unread[entry.task] = entry.note
        for pending in output.effects:
            if isinstance(pending.effect, fx.RunAttempt):
                read = "".join(pending.effect.brief.notes)
                self.unread = {key: note for key, note in self.unread.items() if note not in read}
        for key, note in list(self.unread.items()):
            if note not in state.progress[key].notes or state.progress[key].by_hand:
                del self.unread[key]
            else:
                require(
                    not state.changes[key].ticket, f"{key} is queued to land, and no agent has read {note}"
                )

    def admissions_are_covered(self, state):
        running = {slot: attempt for slot, attempt in state.attempts.rows.items() if attempt.exit is None}
        admitted = [attempt for attempt in running.values() if attempt.id not in self.running]
        self.running = {a.id: _payer(state.slots[slot].tasks[0]) for slot, a in running.items()}
        for attempt in admitted:
            self.agent_of[attempt.id], plan = attempt.agent, self.running[attempt.id]
            load = sum(other.agent == attempt.agent for other in running.values())
            require(load <= (attempt.settings.slots or load), f"{attempt.agent} runs more than its slots")
            reserved = sum(a.allowance or 0 for a in running.values() if self.running[a.id] == plan)
            _within(state.plans[plan].options.budget, attempt, self.spent[plan] + reserved, f"plan {plan}")
            for account in attempt.accounts:
                reserved = sum((a.allowance or 0) * a.accounts.get(account, 0) for a in running.values())
                _within(_cap_of(state, account), attempt, state.accounts[account].spent + reserved, account)

    def may_start(self, state, slot, attempt):
        require(state.control.mode.goes_on and not state.control.paused, "an attempt starts, though none may")
        require(not self.until or state.now.wall < self.until, "an attempt starts after `until`")
        if hold := state.health[attempt.agent].hold:
            lifted = hold.until is not None and hold.until <= state.now.wall
            require(lifted and hold.probe == attempt.id, f"an attempt starts on the held {attempt.agent}")
        for task in state.tasks_in(slot):
            require(task.plan not in self.held, f"{task.key} starts, though its plan is held")
            if attempt.role in WRITERS:
                is_within = state.progress[task.key].attempts <= state.config.limits.attempts
                require(is_within, f"{task.key} is over `attempts`")
                require(task.approved or not task.spec.approval, f"{task.key} starts without approval")
                self.builds_on_its_predecessors(state, task, slot.base)
                self.has_another_agent(state, task, attempt.agent)

    def builds_on_its_predecessors(self, state, task, base):
        there = {self.git.tasks[commit] for commit in self.git.history(base)}
        if not (
            task.batch or task.pull or task.operation or state.changes[task.key].layers or task.left_batch
        ):
            unlanded = set(self.git.history(base)).difference(self.git.landings)
            bets = [commit for commit in unlanded if state.changes[self.git.tasks[commit]].ticket]
            is_within = len(bets) <= self.most_ahead or state.progress[task.key].conflicts
            require(is_within, f"{task.key} starts on more unlanded changes than `land.ahead` allows")
        for before in order.predecessors(state, task):
            is_aboard = task.pull is not None and before.pull == task.pull
            has_work = state.changes[before.key].layers and (before.commit or not before.status.satisfies)
            if has_work and not is_aboard:
                require(before.key in there, f"{task.key} starts from a base without {before.key}")
            if not (before.status.satisfies or task.batch or task.pull):
                is_allowed = task.spec.ahead and not task.spec.approval and not before.pull
                require(is_allowed, f"{task.key} starts before {before.key} has landed")

    def has_another_agent(self, state, task, agent):
        for other in state.tasks.values():
            is_apart = other.spec.id in task.spec.different_from or task.spec.id in other.spec.different_from
            if is_apart and other.plan == task.plan:
                shared = f"{task.key} gets {agent}, which also works on {other.key}"
                require(agent not in self._authors(state, other), shared)

    def _authors(self, state, task):
        """Yield the agents that wrote some of a task's present work, or are writing."""
        for layer in state.changes[task.key].layers:
            for edit in self.git.edits_of(layer).items():
                yield self.agent_of.get(self.facts.written[task.key].get(edit))
        slot = state.slot_of.get(task.key)
        if slot and (attempt := state.attempts.get(slot.id)) and attempt.role in WRITERS and attempt.watchdog:
            yield attempt.agent


def _payer(key):
    """Return the plan that pays for a task. A plan pays for its acceptance, its merge and its reverts too."""
    plan = key.partition("/")[0]
    return plan if plan.endswith("+draft") else plan.partition("+")[0]


def _within(cap, attempt, total, account):
    is_covered = cap is None or (attempt.allowance and total <= cap + 1e-6)
    require(is_covered, f"more is admitted than the budget of {account} covers")


def _cap_of(state, account):
    kind, name, *_ = account.split()
    if kind == "task":
        return state.config.limits.task_budget
    return state.plans[name].options.budget if kind == "plan" else state.config.find_agent(name).budget
