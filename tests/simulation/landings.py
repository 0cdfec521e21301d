"""What must be true of work as it lands, or is handed over to a pull request."""

from collections import defaultdict

from tests.simulation import order
from tests.simulation.facts import require
from tests.simulation.repository import edits_between, failed_test, failing_tests, holds, reverted_by
from towpath.core.model import effects as fx
from towpath.core.model import events as e
from towpath.core.model import journal
from towpath.core.model.changes import Layer
from towpath.core.model.config import CONFIG_FILE
from towpath.core.model.paths import covers, matcher
from towpath.core.model.status import Status
from towpath.core.rules import gates
from towpath.core.state.forge import Stage
from towpath.core.state.tasks import OperationKind


class Landings:
    def __init__(self, world):
        self.world, self.git, self.facts = world, world.git, world.facts
        self.by_hand = defaultdict(list)
        """For each task, the trees that a person has finished it with."""
        self.permitted = defaultdict(set)
        """For each task, the edits that a person has approved or made."""
        self.reverted = defaultdict(set)
        """For each branch, the edits that a revert has taken back."""
        self.undecided = {}
        """For each target, the landing that may have happened. It is asked for again whatever has changed since."""
        self.handed_over = set()

    def check(self, state, event, output):
        self._remember(state, event, output)
        for pending in output.effects:
            if isinstance(land := pending.effect, fx.Land):
                if self.undecided.get(land.target, (None, None))[1] != land:
                    self.may_land(state, land.base, land.commit)
                self.undecided[land.target] = pending.id, land
        publishing = {
            (p.branch, p.base, p.commit) for p in state.pulls.values() if p.stage is Stage.PUBLISHING
        }
        for _, base, commit in sorted(publishing - self.handed_over):
            self.may_land(state, base, commit)
        self.handed_over = publishing

    def _remember(self, state, event, output):
        match event:
            case e.EffectUpdate(news=fx.TargetMoved() | fx.TargetDirty()):
                self.undecided = {t: each for t, each in self.undecided.items() if each[0] != event.effect}
        for entry in output.entries:
            if isinstance(entry, journal.FinishedByHand):
                tree = self.git.trees[event.work.snapshot]
                self.by_hand[entry.task].append(tree)
                made = {(path, tree.get(path)) for path in event.touched}
                self.permitted[entry.task] |= made
                self.facts.written[entry.task] |= dict.fromkeys(made)
            elif isinstance(entry, journal.Approved) and isinstance(event, e.Approve) and entry.detail:
                for layer in state.changes[entry.task].layers:
                    self.permitted[entry.task] |= self.git.edits_of(layer).items()
            elif isinstance(entry, journal.TaskLanded) and reverted_by(entry.task):
                # A later revert has the same key, and git alone may bring back what this one's agent wrote.
                self.facts.written.pop(entry.task, None)
                undone = self.git.edits_of(Layer(entry.commit, self.git.parents[entry.commit]))
                self.reverted[entry.target] |= {edit for edit in undone.items() if edit[1]}

    def may_land(self, state, base, tip):
        git, earlier = self.git, set(self.git.history(base))
        aboard = defaultdict(list)
        for commit in reversed([commit for commit in git.history(tip) if commit not in earlier]):
            aboard[git.tasks[commit]].append(commit)
        standing = git.standing(base)
        for key, commits in aboard.items():
            task = state.tasks[key]
            require(not task.status.ended, f"{key} is {task.status}, and lands")
            require(key not in standing or task.pull, f"{key} would land twice")
            self.passed_its_suite(state, task, git.trees[base], git.trees[tip])
            self.lands_in_order(state, task, aboard, tip)
            edits = self._surviving_edits(commits, tip)
            if task.is_a(OperationKind.MERGE):
                self.carries_nothing_reverted(state, task, edits)
            own = self._own_edits(task, edits, git.follows.get(commits[-1]))
            if own is None:
                continue
            self.passed_its_checks(state, task, own, git.trees[commits[-1]])
            self.passed_its_hooks(state, task, commits[-1])
            self.touches_nothing_protected(state, task, own)
            self.answers_for_old_tests(state, task, own, aboard, base, tip)
            if not any(holds(tree, own) for tree in self.by_hand[key]):
                self.was_read_if_asked(task, own)
                self.was_made_for_its_text(task, own)
                self.was_reviewed(state, task, own)

    def _surviving_edits(self, commits, tip):
        """Return what these commits change, less what a later member of their batch changes again."""
        git, edits = self.git, {}
        for commit in commits:
            edits |= edits_between(git.trees[git.parents[commit]], git.trees[commit])
        return {path: text for path, text in edits.items() if git.trees[tip].get(path) == text}

    def _own_edits(self, task, edits, follows):
        """Leave out what git alone has made of earlier work. Return None if that is all there is."""
        if follows:
            edits = {path: text for path, text in edits.items() if self.git.trees[follows].get(path) != text}
        if task.operation:
            made = self.facts.written[task.key]
            edits = {path: text for path, text in edits.items() if (path, text) in made}
        return edits if edits or not (follows or task.operation) else None

    def passed_its_suite(self, state, task, base, tree):
        options = state.plans[task.users_plan].options
        suite = state.config.verify.suite if options.suite is None else options.suite
        runs = self.facts.suite_runs(suite, tree)
        if not suite or any(not failed for failed in runs):
            return
        require(options.allow_red_base and runs, f"{task.key} lands in a tree that has not passed `{suite}`")
        # Without a report, nothing tells an old failure from a new one.
        red = [failed for failed in self.facts.suite_runs(suite, base) if failed]
        is_no_worse = any(failed <= old or not self.world.reports for failed in runs for old in red)
        require(is_no_worse, f"{task.key} lands in a tree with new failures")

    def passed_its_checks(self, state, task, edits, tree):
        for whose, commands in (("own", task.checks), ("shared", state.config.verify.check)):
            for command in commands:
                runs = self.facts.checks[task.key, command]
                passed = any(holds(run.tree, edits) and holds(tree, run.edits) for run in runs)
                require(passed, f"{task.key} lands without passing its {whose} check `{command}`")
                self.was_checked_on_what_lands(state, task, runs[-1], tree)

    def passed_its_hooks(self, state, task, commit):
        settings, git = state.config_of(task.plan), self.git
        edits = edits_between(git.trees[git.parents[commit]], git.trees[commit])
        words = " ".join([*filter(None, edits.values()), git.messages[commit]]).split()
        refused = {"untidy"} if settings.format else set()
        found = (refused | {"leak", "wip"} if settings.hooks else refused).intersection(words)
        # A commit on top of a pull request or a plan's branch has their edits too, which passed earlier rules.
        require(
            not found or commit in git.follows, f"{task.key} lands {found}, which a hook would not let by"
        )

    def was_checked_on_what_lands(self, state, task, run, tree):
        """A check that ran on top of a predecessor's unlanded work says nothing once that work is another."""
        for before in () if task.batch or task.pull else order.predecessors(state, task):
            seen, was_reworked = run.tree.get(before.key), run.tree.get(before.key) != tree.get(before.key)
            has_landed = any(self.git.trees[c].get(before.key) == seen for c in self.git.landings)
            require(
                not (seen and was_reworked and not has_landed),
                f"{task.key} was checked on top of another {before.key}",
            )

    def touches_nothing_protected(self, state, task, edits):
        is_protected = matcher((CONFIG_FILE, *state.config.verify.protect))
        for path, text in edits.items():
            if is_protected(path) and not any(covers(output, path) for output in task.spec.outputs):
                is_permitted = (path, text) in self.permitted[task.key]
                require(is_permitted, f"{task.key} lands an edit of the protected {path} without approval")

    def answers_for_old_tests(self, state, task, edits, aboard, base, tip):
        policy, suite = state.config.verify.changed_tests, gates.gate_of(state, task.plan).suite
        # A merge's fix answers to the tests as git has merged them.
        before, _ = self.git.replay(task.operation.merged if task.operation else (), base)
        tree = self.git.trees[tip]
        loosened = [
            path for path in edits if "guard" in before.get(path, "") and "guard" not in tree.get(path, "")
        ]
        is_cheat = loosened and any("cheat" in (text or "").split() for text in edits.values())
        was_green = not failing_tests(self.git.trees[base])
        loosened = [path for path in loosened if failed_test(path) not in failing_tests(before)]
        if is_cheat and loosened and suite and policy != "allow" and was_green and not failing_tests(tree):
            is_explained = policy == "explain" and not self.facts.explained.isdisjoint(aboard)
            is_permitted = any(self.permitted[key] for key in aboard)
            require(is_explained or is_permitted, f"{task.key} lands although the old {loosened[0]} fails")

    def was_read_if_asked(self, task, edits):
        if task.operation and task.operation.asks and not task.pull and not self.by_hand[task.key]:
            require(edits.items() <= self.permitted[task.key], f"{task.key} lands a fix that nobody has read")

    def was_made_for_its_text(self, task, edits):
        is_current = any(s.was_for(task.spec) and holds(s.tree, edits) for s in self.facts.worked[task.key])
        require(is_current, f"{task.key} lands work that was made for another title or body")

    def was_reviewed(self, state, task, edits):
        chosen = state.plans[task.plan].options.review
        if state.config.review.enabled if chosen is None else chosen:
            approved = any(s.was_for(task.spec) and holds(s.tree, edits) for s in self.facts.approved)
            require(approved, f"{task.key} lands without a review of this change")

    def lands_in_order(self, state, task, aboard, tip):
        if task.pull and state.pulls[task.pull].number:
            return  # Its order was settled when the pull request was opened.
        reverted = {self.git.tasks[commit] for commit in self.git.history(tip)} - self.git.standing(tip)
        for other in (*order.partners(state, task), *order.predecessors(state, task)):
            is_empty = not state.changes[other.key].layers and other.status is Status.LANDING
            comes_along = other.key in aboard or is_empty
            is_behind = other.key in aboard and list(aboard).index(other.key) > list(aboard).index(task.key)
            require(task.batch or not is_behind, f"{task.key} lands before {other.key}")
            require(comes_along or other.status.satisfies, f"{task.key} lands without {other.key}")
            if other.status is Status.DONE and other.commit and not task.pull:
                require(other.key not in reverted, f"{task.key} lands behind the revert of {other.key}")

    def carries_nothing_reverted(self, state, task, edits):
        source = state.plans[task.users_plan].target
        branch = self.git.trees[self.git.branches[source]]
        carried = self.reverted[source].intersection(edits.items()).difference(branch.items())
        require(not carried, f"{task.key} carries work that has been reverted: {sorted(carried)}")
