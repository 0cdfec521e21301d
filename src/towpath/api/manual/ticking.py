"""`merge --tick`: the commit that ticks the checkboxes of a plan's finished tasks in its file."""

import hashlib
from pathlib import Path

from msgspec.structs import replace

from towpath.api.access import Access
from towpath.api.manual.operations import Operations, with_notes
from towpath.api.run.running import Outcome
from towpath.core.model import wording
from towpath.core.model.changes import Layer
from towpath.core.model.errors import InputError
from towpath.core.model.events import Cancel, TickPlan
from towpath.core.model.status import Evidence, Status
from towpath.core.queries.explain import Explainer
from towpath.core.state import State
from towpath.core.state.tasks import OperationKind, PlanRecord, Task
from towpath.files import digest_of
from towpath.git import held, trees, undone
from towpath.plans import ticks
from towpath.plans.read import MARKDOWN_KINDS


def after(
    merge: Outcome, access: Access, operations: Operations, before: State, plan: PlanRecord, branch: str
) -> Outcome:
    if merge.exit_code:
        again = f"towpath merge {plan.name} --tick"
        return with_notes(merge, f"No box is ticked. Once the merge has landed: {again}")
    outcome = run(access, operations, before, plan, branch)
    return replace(outcome, notes=(*merge.notes, *outcome.notes))


def run(access: Access, operations: Operations, before: State, plan: PlanRecord, branch: str) -> Outcome:
    """Land the ticks on a branch. Only tasks that were done `before` the merge count, since it has no others."""
    git, path, tip = access.repository.git, plan.source.path, access.repository.tip(branch)
    if path is None or tip is None or plan.kind not in MARKDOWN_KINDS:
        return operations.not_needed(f"No box is ticked: {plan.name} is not a Markdown file.")
    if (entry := trees.entries(git, tip, [path]).get(path)) is None:
        moved = "If it has moved, run it from its new place first."
        return operations.not_needed(f"No box is ticked: {path} is not committed on {branch}. {moved}")
    state, old = access.state(), git.run("cat-file", "blob", entry.id).out
    done = [
        task for task in state.index.with_status(Status.DONE, plan=plan.name) if task.evidence or task.commit
    ]
    gone = undone.find(git, [task.commit for task in done if task.commit], tip)
    keys = {task.key for task in done if task.commit not in gone and _is_verified(before.tasks.get(task.key))}
    try:
        new, found = ticks.tick(state, plan, keys, old)
    except InputError as error:
        return operations.not_needed(f"No box is ticked: {path} on {branch} cannot be read: {error.problem}.")
    reasons = {
        "since nothing of theirs is verified on that branch": [
            task.key for task in done if task.key not in keys
        ],
        "since the file no longer has them by that title, or gives them other steps": sorted(keys - found),
    }
    notes = [f"Not ticked, {why}: {wording.some(left)}" for why, left in reasons.items() if left]
    if new == old:
        return with_notes(
            operations.not_needed(f"No box is ticked: no landed task has an empty one in {path}."), *notes
        )
    blob = git.text("hash-object", "-w", "--stdin", input=new)
    commit = trees.carrier(git, trees.edited(git, tip, [(path, replace(entry, id=blob))]), tip)
    held.hold(git, commit)
    digest = _ticked_digest(state, plan, keys)
    outcome = operations.run(TickPlan(plan=plan.name, into=branch, work=Layer(tip, commit), digest=digest))
    if outcome.exit_code:
        again = f"The boxes in {path} are not ticked. To try again: towpath merge {plan.name} --tick"
        return with_notes(_called_off(outcome, access, operations, plan), again)
    return replace(outcome, notes=(f"Ticked the boxes in {path}, in one more commit.", *notes))


def _called_off(outcome: Outcome, access: Access, operations: Operations, plan: PlanRecord) -> Outcome:
    """Cancel a tick that has to wait, and say what for. The file will most likely have changed by then."""
    state = access.state()
    task = state.tasks.get(f"{OperationKind.TICK.plan_for(plan.name)}/tick")
    if task is None or task.status.ended:
        return outcome
    why = f"{task.key} could not land: {Explainer(state).explain(task).detail}"
    access.command(Cancel(name=task.key))
    return replace(operations.not_needed(why), exit_code=outcome.exit_code)


def _is_verified(task: Task | None) -> bool:
    """Whether a task has landed, or its checks passed with no change. An agent's word ticks nothing."""
    return (
        task is not None
        and task.status is Status.DONE
        and bool(task.commit or task.evidence is Evidence.CHECK)
    )


def _ticked_digest(state: State, plan: PlanRecord, keys: set[str]) -> str | None:
    """Return the digest that the user's file will have, unless they have edited it since it was submitted."""
    file = Path(str(plan.source.origin))
    if digest_of(file) not in {plan.source.digest, plan.source.ticked} - {None}:
        return None
    return hashlib.sha256(ticks.tick(state, plan, keys, file.read_bytes())[0]).hexdigest()
