"""What must hold after every step, whatever has happened.

This module checks the core's own records. `landings`, `attempts` and `waits` check what the product promises.
"""

from collections import Counter

import msgspec

from tests.simulation.attempts import Attempts
from tests.simulation.facts import require
from tests.simulation.landings import Landings
from tests.simulation.repository import breaks_setup, failing_tests
from tests.simulation.waits import Waits
from tests.simulation.world import WRITERS
from towpath.core.model import effects as fx
from towpath.core.model import events as e
from towpath.core.model import journal
from towpath.core.model.mode import Mode
from towpath.core.model.paths import covers
from towpath.core.model.status import REASONS, Refusal, Status
from towpath.core.queries.explain import Explainer
from towpath.core.rules import unlanded
from towpath.core.scheduling import admission, rebuild
from towpath.core.state import State


class Invariants:
    def __init__(self, shell):
        self.shell = shell
        self.world = shell.world
        self.suite_is_flaky = False
        self.busy = set()
        self.promises = Landings(self.world), Attempts(self.world), Waits(shell)
        self.verified = {}
        """The files of each change that stands verified."""
        self.pool_limit = self.most_suites = 0

    def check(self, event, output):
        state = self.shell.state
        self.stored_rows_are_live(state)
        # This is the dearest check. A wrong index stays wrong, so it can wait while a job only reports.
        if output.entries or not isinstance(event, e.EffectUpdate | e.Tick):
            self.indexes_survive_a_restart(state)
        self.slots_are_kept_and_filled(state)
        self.paths_have_one_holder(state)
        self.pool_is_bounded(state)
        self.verified_work_is_kept(state, event, output)
        self.proofs_make_way(state)
        self.suites_are_bounded(state)
        self.every_task_has_a_reason(state)
        self.only_done_tasks_are_finished(state)
        for promises in self.promises:
            promises.check(state, event, output)
        for entry in output.entries:
            if isinstance(entry, journal.Blamed):
                self.blame_is_just(state, entry)
            elif isinstance(entry, journal.TaskLanded):
                history = self.world.git.history(self.world.git.branches[entry.target])
                require(entry.commit in history, f"{entry.task} is done, but not on its target")

    def stored_rows_are_live(self, state):
        for name, table in state.tables.items():
            stored = self.shell.store[name]
            require(stored.keys() == table.rows.keys(), f"a row of {name} came or went unnoticed")
            for key, row in table.rows.items():
                same = msgspec.json.encode(row) == stored[key] or row == msgspec.json.decode(
                    stored[key], type=table.kind
                )
                require(same, f"the row {key} of {name} was changed without `edit`")

    def indexes_survive_a_restart(self, state):
        twin = State(state.store_id, state.now)
        for name, table in twin.tables.items():
            table.rows = dict(reversed(state.tables[name].rows.items()))
        rebuild.everything(twin)
        live, rebuilt = _indexes(state), _indexes(twin)
        for name in live:
            require(live[name] == rebuilt[name], f"{name}: {live[name]} is rebuilt as {rebuilt[name]}")

    def slots_are_kept_and_filled(self, state):
        taken, self.busy = state.slots.rows.keys() - self.busy, set(state.slots.rows)
        require(not taken or len(state.slots) <= state.total_slots, "more slots are taken than there are")
        for slot in state.slots.values():
            require(slot.effect in state.pending, f"the slot of {slot.tasks} waits for nothing")
        for task in state.index.with_status(Status.RUNNING, Status.VERIFYING):
            require(task.key in state.slot_of, f"{task.key} is {task.status} without a slot")
        for task in state.index.with_status(Status.PARKED):
            require(task.key not in state.slot_of, f"{task.key} holds a slot while it is parked")
        if state.control.mode is Mode.RUNNING and state.free_slots:
            for task in state.index.with_status(Status.READY):
                require(isinstance(admission.admit(state, task), Refusal), f"{task.key} could have a slot")

    def paths_have_one_holder(self, state):
        working = state.index.with_status(Status.RUNNING, Status.VERIFYING)
        for task in working:
            require(
                set(task.spec.outputs) <= set(task.reserved) or state.config.land.union,
                f"{task.key} holds nothing",
            )
        held = [(t.key, state.target_of(t), path) for t in state.tasks.values() for path in t.reserved]
        for key, target, path in held:
            for other, its_target, its_path in held:
                clash = key != other and target == its_target and covers(path, its_path)
                require(not clash, f"{key} and {other} both hold {its_path}")

    def pool_is_bounded(self, state):
        self.pool_limit = max(self.pool_limit, state.total_slots)
        idle = Counter(tree.use for tree in state.worktrees.values() if tree.idle)
        require(max(idle.values(), default=0) <= self.pool_limit, "too many worktrees are idle")
        owners = (
            *state.slots.values(),
            *state.queues.values(),
            *state.proof_runs.values(),
            *(pending.effect for pending in state.pending.values()),
            *(change.kept for change in state.changes.values()),
        )
        used = {getattr(owner, "worktree", None) for owner in owners}
        used |= {slot.check_worktree for slot in state.slots.values()}
        for tree in state.worktrees.values():
            require(tree.idle or tree.name in used, f"the worktree {tree.name} has leaked")

    def verified_work_is_kept(self, state, event, output):
        """A verified change stays whole, and gets no new attempt, until something is found wrong with it."""
        if isinstance(event, e.Retry | e.Tell | e.Submit | e.Finish | e.Revert):
            self.verified.clear()
        elif kind := {e.MergePlan: "merge", e.SyncPlan: "sync", e.TickPlan: "tick"}.get(type(event)):
            self.verified.pop(f"{event.plan}+{kind}/{kind}", None)
        for entry in output.entries:
            if isinstance(entry, journal.TaskReverted):
                self.verified.pop(entry.task, None)
            elif isinstance(entry, journal.Verified):
                self.verified[entry.task] = {entry.task} & self.world.files_of(
                    state.changes[entry.task].layers
                )
        for key, files in list(self.verified.items()):
            change = state.changes[key]
            # A merge is made afresh, from its plan's branch, when some of that is reverted.
            task = state.tasks.get(key)
            proposed = state.plans[task.users_plan].proposed if task and task.is_merge else None
            is_replaced = task is None or (change.layer and change.layer.snapshot == proposed)
            if state.progress[key].setback or is_replaced:
                del self.verified[key]
            elif not change.rebase and state.progress[key].next == "land":
                require(files <= self.world.files_of(change.layers), f"the verified work of {key} is gone")
            else:
                require(
                    change.layers or not files or state.progress[key].next != "implement",
                    f"{key} lost its work",
                )
        for pending in output.effects:
            if isinstance(run := pending.effect, fx.RunAttempt) and run.brief.role in WRITERS:
                for key in state.slots[pending.name].tasks:
                    require(key not in self.verified, f"{key} stands verified, and is implemented again")

    def suites_are_bounded(self, state):
        self.most_suites = max(self.most_suites, state.config.verify.slots)
        runs = [
            p
            for p in state.pending.values()
            if p.owner is fx.Owner.QUEUE and isinstance(p.effect, fx.RunCheck)
        ]
        require(len(runs) <= self.most_suites, "more suites run than `verify.slots` allows")

    def proofs_make_way(self, state):
        running = {
            each.owner
            for each in state.pending.values()
            if isinstance(each.effect, fx.RunCheck) and not each.stop
        }
        require(not {fx.Owner.PROOF, fx.Owner.QUEUE} <= running, "a proof runs beside the suite of a train")

    def every_task_has_a_reason(self, state):
        explainer = Explainer(state)
        for task in state.tasks.values():
            if not task.status.satisfies and task.status is not Status.CANCELLED:
                why = explainer.explain(task)
                require(
                    why.reason in REASONS[task.status] and why.detail, f"{task.key} is {task.status}: {why}"
                )

    def only_done_tasks_are_finished(self, state):
        for task in state.tasks.values():
            is_finished = state.progress[task.key].next == "finished"
            require(
                task.status is Status.DONE or not is_finished, f"{task.key} is {task.status}, with no step"
            )

    def blame_is_just(self, state, entry):
        if self.suite_is_flaky:
            return
        git, commit = self.world.git, entry.commit
        blamed = state.tasks.get(entry.task)  # A tick that fails is forgotten at once.
        bond = blamed and blamed.partner_set
        unit = {entry.task} | {task.key for task in state.tasks.values() if bond and task.partner_set == bond}
        # What lands together is tested together, so the failing commit may be a partner's.
        require(git.tasks[commit] in unit, f"{entry.task} is blamed for another's commit")
        parents = []
        for ancestor in git.history(commit):
            if git.tasks[ancestor] not in unit:
                break
            parents.append(git.parents[ancestor])
        guilty = any(
            set(faults(git.trees[commit])) - set(faults(git.trees[parent]))
            for parent in parents
            for faults in (failing_tests, breaks_setup)
        )
        require(guilty, f"{entry.task} is innocent, and is blamed")


def _is_held_back(state, task):
    could_go = state.graph.is_clear_or_verified(task.key) and unlanded.ahead_of(state, task)
    return could_go and task.key in state.held_back.get(state.target_of(task), ())


def _indexes(state):
    graph = state.graph
    return {
        "slots": {key: slot.id for key, slot in state.slot_of.items()},
        "queues": {target: list(queue) for target, queue in state.queued.items() if queue},
        "reservations": state.reservations.held,
        "ready": len(state.waitlists),
        "graph": {
            key: (graph.is_clear(key), graph.is_clear_or_verified(key), graph.is_doomed(key))
            for key in state.tasks.rows
        },
        "chains": graph.chain,
        "held back": {t.key for t in state.index.with_status(Status.WAITING) if _is_held_back(state, t)},
        "census": {task.key: task.status for task in state.index.with_status(*Status)},
    }
