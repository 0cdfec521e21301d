"""`revert`: what git must undo, and what that means for the plan's merge and for other branches."""

from collections.abc import Iterator

from towpath.api.access import Access
from towpath.api.manual.operations import OnEvent, Operations, with_notes
from towpath.api.run.running import Outcome
from towpath.core.model import journal, targets, wording
from towpath.core.model.changes import Layer
from towpath.core.model.errors import UsageError
from towpath.core.model.events import Revert
from towpath.core.model.status import Status
from towpath.core.queries import lookup
from towpath.core.state import State
from towpath.core.state.tasks import OperationKind, Task
from towpath.git import held, plan_branch, rewrites, trees


def revert(access: Access, name: str, on_event: OnEvent) -> Outcome:
    operations = Operations(access, on_event)
    state, since = access.state(), access.last_seq()
    task = lookup.find_task(state, name)
    command, had_merge = _command(access, state, task), lookup.merge_of(state, task.plan) is not None
    before, outcome = state, operations.run(command)
    if outcome.exit_code:
        return outcome
    state = access.state()
    merge = lookup.merge_of(state, task.plan) if had_merge else None
    # A revert is remembered while the merge is too busy to be made again. Neither that merge nor a pull request
    # may keep the reverted work until some later run. One that has begun to land is seen through.
    is_remembered = OperationKind.REVERT.plan_for(task.plan) in state.plans
    if merge and (merge.pull or merge.status is Status.LANDING or is_remembered):
        operations.follow(merge.key)
        state = access.state()
    stay = lookup.landed_dependents(
        state, state.tasks[task.key]
    )  # Some may have landed while the revert waited.
    return with_notes(
        outcome,
        *([f"These depend on it, and stay: {wording.some(stay, 50)}"] if stay else []),
        *([_waiting_merge(access, state, task.plan, since)] if had_merge else []),
        *_side_effects(before, state, task),
        *_still_merged(access, state, command),
    )


def _command(access: Access, state: State, task: Task) -> Revert:
    repository = access.repository
    if task.status is not Status.DONE or task.commit is None:
        why = "landed no commit" if task.status is Status.DONE else f"is {task.status}"
        raise UsageError(f"{task.key} {why}, so there is nothing to revert.")
    if sharers := [
        other.key for other in state.tasks.values() if other.commit == task.commit and other is not task
    ]:
        raise UsageError(
            f"{task.key} was merged in one commit with {sharers[0]}.", fix="revert it on the forge"
        )
    commits = repository.commits_of(task.commit)
    undo = [Layer(commit, trees.carrier(repository.git, f"{commit}^", commit)) for commit in commits]
    held.hold(repository.git, *(layer.snapshot for layer in undo))
    return Revert(task=task.key, layers=tuple(undo))


def _side_effects(before: State, state: State, task: Task) -> Iterator[str]:
    plan, syncing = state.plans[task.plan], OperationKind.SYNC.plan_for(task.plan)
    if syncing in before.plans and syncing not in state.plans:
        yield f"The sync that was waiting is cancelled. To ask for it again: towpath sync {plan.name}"
    if plan.source.ticked or task.spec.done:
        yield f"Its box in {plan.source.path} may still be ticked. `towpath retry` runs it all the same."


def _waiting_merge(access: Access, state: State, plan: str, since: int) -> str:
    """Say what has become of a merge that was waiting when a revert began."""
    merge = lookup.merge_of(state, plan)
    if merge and merge.status is Status.PARKED:
        return f"Pull request #{merge.pr} now leaves that work out."
    if merge:
        stale = f" Pull request #{merge.pr} has it until then." if merge.pull else ""
        return f"The merge that is waiting will leave that work out when it lands.{stale} See: towpath why {merge.key}"
    if any(entry.plan == plan for entry in access.entries(journal.PlanMerged, after=since)):
        return "The merge that was waiting has landed too."
    return f"The earlier merge is cancelled. To ask for it again: towpath merge {plan}"


def _still_merged(access: Access, state: State, command: Revert) -> Iterator[str]:
    """Name each branch that has a reverted task's work, by whatever kind of merge."""
    repository, plan, undo = access.repository, state.plans[state.tasks[command.task].plan], command.layers[0]
    merged = [entry.target for entry in access.entries(journal.PlanMerged) if entry.plan == plan.name]
    own = repository.tip(plan.target)
    for branch in dict.fromkeys(filter(None, (plan.fork.branch, *merged))):
        tip = repository.tip(branch)
        if not own or not tip or branch == plan.target or plan_branch.is_merged(repository, own, tip):
            continue
        is_gone = rewrites.find_work(repository.git, undo.base, tip, [undo.base]).gone
        if not is_gone or rewrites.has_edited_copy(repository.git, undo, own, tip):
            flag = " --pr" if targets.is_remote(branch) else ""
            yield f"{branch} still has that work. To take the revert there: towpath merge {plan.name}{flag}"
