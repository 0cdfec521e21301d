"""`merge` and `sync`: what git must merge, in either direction, between a plan's branch and the one it forked from."""

from towpath.api.access import Access
from towpath.api.manual import ticking
from towpath.api.manual.operations import Confirm, OnEvent, Operations, Question, with_notes
from towpath.api.query import report
from towpath.api.run.running import Outcome
from towpath.api.submit import issues
from towpath.core.model import targets, wording
from towpath.core.model.changes import Layer
from towpath.core.model.errors import UsageError
from towpath.core.model.events import MergePlan, Skip, SyncPlan
from towpath.core.model.status import UNSATISFIED, Status
from towpath.core.queries import lookup, rest
from towpath.core.state import State
from towpath.core.state.tasks import OperationKind, PlanRecord, split_plan
from towpath.git import held, plan_branch, rewrites, trees
from towpath.git.command import printable
from towpath.supervisor.connection import Connection


def merge(
    access: Access,
    name: str,
    on_event: OnEvent,
    confirm: Confirm,
    *,
    pr: bool,
    tick: bool,
    seen: str | None,
    asks: bool | None,
) -> Outcome:
    operations = Operations(access, on_event, confirm)
    state, repository = access.state(), access.repository
    plan = _find(state, name)
    tip, (into, base) = _own_tip(access, plan), _pull_target(access, plan) if pr else _home(access, plan)
    if seen is not None and not (len(seen) >= 7 and tip.startswith(seen.lower())):
        problem = f"{plan.target} is at {tip[:10]}, and not at {seen[:10]}. Nothing was merged."
        raise UsageError(problem, fix=f"read it again: towpath report {plan.name}")
    if plan_branch.is_merged(repository, tip, base):
        _drop_waiting(access, state, OperationKind.MERGE, plan)
        outcome = operations.not_needed(f"There is nothing to merge: {_why_not(state, plan, into)}.")
        return ticking.after(outcome, access, operations, state, plan, into) if tick and not pr else outcome
    began = _merge_base(access, plan, tip, into, base)
    reasons = [one.text for one in report.gather(access, plan.name, base).to_look_at] if confirm else []
    if confirm and reasons and not confirm(Question(into=into, reasons=reasons)):
        raise UsageError(f"Nothing was merged. To read more: towpath report {plan.name}")
    notes: tuple[str, ...] = ()
    if tick and pr:  # A pull request carries only the plan's branch, so the ticks go there first.
        ticked = ticking.run(access, operations, state, plan, plan.target)
        if ticked.exit_code:
            return with_notes(ticked, "The pull request is left as it was.")
        notes, tip = ticked.notes, _own_tip(access, plan)
    held.hold(repository.git, tip)
    work, asks = Layer(began, tip), True if confirm else asks
    command = MergePlan(plan=plan.name, into=into, work=work, asks=asks, pinned=seen is not None)
    outcome = with_notes(operations.run(command), *notes)
    unlanded = state.index.with_status(*UNSATISFIED, plan=plan.name)
    left_out = [task.key for task in unlanded if not task.is_reverted]
    if left_out and not outcome.exit_code:
        outcome = with_notes(
            outcome, f"Not part of it, since they had not landed when it began: {wording.some(left_out)}"
        )
    return ticking.after(outcome, access, operations, state, plan, into) if tick and not pr else outcome


def sync(access: Access, name: str, on_event: OnEvent, confirm: Confirm, *, asks: bool | None) -> Outcome:
    operations = Operations(access, on_event, confirm)
    state, repository = access.state(), access.repository
    plan = _find(state, name)
    tip, (source, new) = _own_tip(access, plan), _source(access, plan)
    is_over = rest.is_finished(state, plan.name) and plan.pull_target and plan.pushed
    if repository.holds(tip, new) or (is_over and plan_branch.is_merged(repository, tip, new)):
        _drop_waiting(access, state, OperationKind.SYNC, plan)
        why = f"{plan.name} is merged" if is_over else f"{plan.target} has all that is on {source}"
        return operations.not_needed(f"There is nothing to sync: {why}.")
    began = _merge_base(access, plan, tip, source, new)
    reverts = tuple(rewrites.cancelled_out(repository, Layer(began, tip), new))
    held.hold(repository.git, new, *(layer.snapshot for layer in reverts))
    command = SyncPlan(
        plan=plan.name,
        work=Layer(began, new),
        reverts=reverts,
        paths=tuple(printable(one.path) for one in trees.differences(repository.git, began, new)),
        asks=True if confirm else asks,
    )
    outcome = operations.run(command)
    if lookup.merge_of(state, plan.name) and not lookup.merge_of(access.state(), plan.name):
        return with_notes(
            outcome, f"The merge that was waiting is over. To ask again: towpath merge {plan.name}"
        )
    return outcome


def _find(state: State, name: str) -> PlanRecord:
    plan = lookup.find_plan(state, name)
    if split_plan(plan.name)[1]:
        raise UsageError(f"{plan.name} is towpath's own plan.", fix=f"name {split_plan(plan.name)[0]}")
    if targets.is_remote(plan.target):
        raise UsageError(
            f"The tasks of {plan.name} each have a pull request.", fix="merge those on the forge"
        )
    return plan


def _own_tip(access: Access, plan: PlanRecord) -> str:
    if (tip := access.repository.tip(plan.target)) is None:
        raise UsageError(f"The branch {plan.target} is gone, so there is nothing to merge.")
    return tip


def _home(access: Access, plan: PlanRecord) -> tuple[str, str]:
    """Return the local branch that a plan forked from, and its tip."""
    branch = plan.fork.branch
    if branch is None or targets.is_remote(branch):
        began = "a detached HEAD" if branch is None else f"the remote's branch {branch}"
        fix = f"towpath merge {plan.name} --pr, or: git merge {plan.target}"
        raise UsageError(f"{plan.name} was forked from {began}.", fix=fix)
    if (tip := access.repository.tip(branch)) is None:
        raise UsageError(
            f"{plan.name} was forked from {branch}, which is gone.", fix=f"git merge {plan.target}"
        )
    return branch, tip


def _source(access: Access, plan: PlanRecord) -> tuple[str, str]:
    """Return the branch that a plan forked from, and its tip. A remote's branch is fetched."""
    branch = plan.fork.branch
    if branch and targets.is_remote(branch):
        return _pull_target(access, plan)
    if branch is None or (tip := access.repository.tip(branch)) is None:
        began = f"{branch}, which is gone" if branch else "a detached HEAD"
        raise UsageError(f"{plan.name} was forked from {began}.", fix=f"merge into {plan.target} with git")
    return branch, tip


def _pull_target(access: Access, plan: PlanRecord) -> tuple[str, str]:
    forge, branch = access.load_config().forge, plan.fork.branch
    connection = Connection(access.repository, lambda: forge)
    if plan.pull_target:
        return issues.pull_target(connection, targets.split(plan.pull_target)[1])
    is_there = branch and branch != plan.target and connection.remote(forge.remote).tip(branch)
    return issues.pull_target(connection, branch if is_there else None)


def _merge_base(access: Access, plan: PlanRecord, tip: str, other: str, other_tip: str) -> str:
    if (began := access.repository.git.maybe("merge-base", tip, other_tip)) is None:
        raise UsageError(f"{plan.target} and {other} have no history in common.")
    return began


def _drop_waiting(access: Access, state: State, kind: OperationKind, plan: PlanRecord) -> None:
    """Drop a merge or a sync whose work the person has since done by hand."""
    earlier = state.tasks.get(f"{kind.plan_for(plan.name)}/{kind}")
    if earlier and not earlier.pull:
        access.command(Skip(task=earlier.key))


def _why_not(state: State, plan: PlanRecord, into: str) -> str:
    if into == plan.target:
        return f"{plan.name} lands on {into} itself"
    if any(task.commit or task.traces for task in state.index.with_status(*Status, plan=plan.name)):
        return f"all that is on {plan.target} has reached {into}"
    return f"nothing has landed on {plan.target}"
