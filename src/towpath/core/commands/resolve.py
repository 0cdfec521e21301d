"""Resolving a submitted plan into tasks, with their predecessors, partners and batches, or refusing it.

Nothing is changed here.
"""

import re
from collections.abc import Iterable

from msgspec import structs

from towpath.core.landing import queue
from towpath.core.model import cycles, wording
from towpath.core.model.config import BUILT_IN_AGENTS, Config
from towpath.core.model.errors import PlanError, UsageError
from towpath.core.model.events import Submission
from towpath.core.model.options import BatchBy, Options
from towpath.core.model.plan import TaskSpec, Tier
from towpath.core.model.status import Status
from towpath.core.queries import lookup
from towpath.core.rules import gates, issues, routing
from towpath.core.state import State, graph
from towpath.core.state.graph import group_node
from towpath.core.state.tasks import OperationKind, Task, split_plan


def is_left_alone(state: State, task: Task) -> bool:
    """Whether a task is too far along to be moved in the graph, dropped or ticked off."""
    if task.key not in state.tasks:
        return False
    at_work = task.status.is_at_work or task.key in state.slot_of or queue.is_being_landed(state, task)
    return at_work or bool(task.pull) or task.status is Status.DONE or state.changes[task.key].stacked


def is_out_of_reach(state: State, task: Task) -> bool:
    """Whether it is too late even to change what a task asks for."""
    return task.status is Status.DONE or bool(task.pull) or queue.is_being_landed(state, task)


def batch_priority(submission: Submission, task: Task) -> int | None:
    stated = task.spec.batch_priority
    return submission.options.priority if stated is None else stated


def is_revived(task: Task, spec: TaskSpec) -> bool:
    """Whether the plan had left it out, and now wants it run."""
    return task.status is Status.SKIPPED and task.spec.left_out is not None and spec.left_out is None


def affected_tasks(state: State, submission: Submission) -> dict[str, Task]:
    """Return the stored tasks that a submission may change: its whole plan, unless it only adds separate tasks."""
    name, stored = submission.plan.name, state.plans.get(submission.plan.name)
    is_same_plan = stored and (stored.options, stored.target) == (submission.options, submission.target)
    is_tied_in = (
        f"{name}/{spec.id}" in state.tasks or spec.group or spec.lands_with or spec.different_from
        for spec in submission.plan.tasks
    )
    if submission.append and is_same_plan and not submission.hold and not any(is_tied_in):
        return {}
    return {task.key: task for task in state.index.with_status(*Status, plan=name)}


def resolve(state: State, submission: Submission, old: dict[str, Task]) -> dict[str, Task]:
    """Return the new and the affected tasks as they would be, each with the batch that it is to be in."""
    check_agents(state.config, submission.options)
    plan = submission.plan.name
    tasks = {
        key: structs.replace(task)
        for key, task in old.items()
        if submission.append or task.is_gap or is_left_alone(state, task)
    }
    over = _operations_that_are_over(state, plan, old)
    names = (name for name in submission.options.after or () if name not in over)
    outside = tuple(_follow(state, submission, name, None) for name in names)

    def after(spec: TaskSpec) -> tuple[str, ...]:
        own = _predecessors(state, submission, spec, over) or outside
        return own + (outside if any("/" in name for name in spec.after) else ())

    first = sum(len(state.index.in_plan(plan, status)) for status in Status) if submission.append else 0
    for position, spec in enumerate(submission.plan.tasks, first):
        key = f"{plan}/{spec.id}"
        task = structs.replace(old[key]) if key in old else Task(key=key, plan=plan, spec=spec, position=0)
        if not is_left_alone(state, task):
            if is_revived(task, spec):
                task.status = Status.WAITING
            task.spec, task.position = spec, position
            task.after = after(spec)
        elif not is_out_of_reach(state, task):
            task.spec = structs.replace(task.spec, title=spec.title, body=spec.body, checks=spec.checks)
            if task.status is Status.LANDING and not task.batch and spec.runs:
                task.spec, task.after = structs.replace(task.spec, after=spec.after), after(spec)
        elif task.status is Status.DONE and spec.runs:
            task.spec = structs.replace(task.spec, title=spec.title, line=spec.line)
        tasks[key] = task
    _check_dropped(state, submission, old.keys() - tasks.keys())
    _keep_apart(plan, tasks)

    _choose_batches(state, submission, tasks)
    world = _with_all_behind(state, tasks, old)
    follows = graph.edges(world.values())
    if cycle := cycles.find_cycle(follows):
        raise _refusal(submission, None, f"these wait for each other: {_arrows(cycle)}", "remove one `after`")
    _find_partners(submission, tasks, world, follows)
    _check_batches(state, submission, tasks, world, follows)
    return tasks


def _with_all_behind(state: State, tasks: dict[str, Task], old: dict[str, Task]) -> dict[str, Task]:
    """Add the stored tasks that cannot land before these do. Any new cycle lies among them."""
    world, new, batches = dict(tasks), list(tasks.values()), set[str]()
    while new:
        found = state.graph.downstream(graph.edges(new))
        for name in {task.batch for task in (*new, *found.values()) if task.batch} - batches:
            batches.add(name)
            found |= {
                key: state.tasks[key]
                for key in (state.batches[name].members if name in state.batches else ())
            }
        new = [task for key, task in sorted(found.items()) if key not in world and key not in old]
        world |= {task.key: task for task in new}
    return world


def _refusal(submission: Submission, spec: TaskSpec | None, problem: str, fix: str) -> PlanError:
    return PlanError(
        submission.source.path or submission.plan.name, spec.line if spec else None, problem, fix
    )


def _arrows(cycle: list[str]) -> str:
    return " -> ".join(cycle if len(cycle) <= 20 else [*cycle[:10], "...", *cycle[-10:]])


def check_agents(config: Config, options: Options) -> None:
    if not routing.pool(config, options, options.tier or Tier.MID):
        first, *others = dict.fromkeys((*config.agents, *BUILT_IN_AGENTS))
        raise UsageError(
            "No agent is named, and towpath never picks one for you.",
            fix=f'pass --agent {first} (or {", ".join(others)}), or put agent = "{first}" in towpath.toml',
        )
    under_budget = options.budget is not None or config.limits.task_budget is not None
    for name in (*(options.agent or ()), *routing.pooled(config, options)):
        agent = config.find_agent(name)
        if agent is None:
            fix = f"name one of {', '.join(BUILT_IN_AGENTS)}, or define [agents.{name}] in towpath.toml"
            raise UsageError(f"There is no agent {name}.", fix=fix)
        if under_budget and not agent.has_cost:
            fix = f"give [agents.{name}] `prices`" if agent.kind.reports_tokens else "use another agent"
            raise UsageError(
                f"{name} reports no cost, so a budget cannot be enforced.", fix=f"{fix}, or drop the budget"
            )


def _predecessors(state: State, submission: Submission, spec: TaskSpec, over: set[str]) -> tuple[str, ...]:
    plan = submission.plan.name
    keys = (name if "/" in name else f"{plan}/{name}" for name in spec.after if name not in over)
    named = (key if key.startswith(f"{plan}/") else _follow(state, submission, key, spec) for key in keys)
    return (*named, *(group_node(plan, group) for group in spec.after_groups))


def _operations_that_are_over(state: State, plan: str, old: dict[str, Task]) -> set[str]:
    """Return the stored plan's names for merges and reverts that it followed, and that are now forgotten."""
    options = (state.plans[plan].options.after or ()) if plan in state.plans else ()
    keys = (name for task in old.values() for name in task.spec.after if "/" in name)
    return {
        name
        for name in (*options, *keys)
        if (split_plan(name)[1] or name.partition("-")[0] in list(OperationKind))
        and not lookup.tasks_named(state, name)
    }


def _follow(state: State, submission: Submission, name: str, spec: TaskSpec | None) -> str:
    """Return the key of a task in another plan, if this plan may follow it."""
    try:
        task = lookup.find_task(state, name)
    except UsageError as error:
        raise _refusal(
            submission, spec, str(error), "submit the plan that it is in first, or correct the name"
        ) from None
    target = state.target_of(task)
    if target != submission.target:
        problem = (
            f"{task.key} lands on {target}, so a task that lands on {submission.target} cannot depend on it"
        )
        raise _refusal(submission, spec, problem, f"submit this plan with --onto {target}")
    return task.key


def _check_dropped(state: State, submission: Submission, dropped: set[str]) -> None:
    for key in sorted(dropped):
        for follower in state.graph.followers(key):
            if follower.plan != submission.plan.name and not follower.status.ended:
                problem = f"{key} is no longer in the plan, but {follower.key} depends on it"
                raise _refusal(submission, None, problem, f"put it back, or cancel {follower.key}")


def _keep_apart(plan: str, tasks: dict[str, Task]) -> None:
    apart: dict[str, dict[str, None]] = {}
    for task in tasks.values():
        for other in task.spec.different_from:
            apart.setdefault(task.key, {})[f"{plan}/{other}"] = None
            apart.setdefault(f"{plan}/{other}", {})[task.key] = None
    for task in tasks.values():
        task.apart = tuple(key for key in apart.get(task.key, ()) if key in tasks)


def _is_open(submission: Submission, task: Task) -> bool:
    return task.spec.runs and not task.status.satisfies and task.spec.id not in submission.landed


def _choose_batches(state: State, submission: Submission, tasks: dict[str, Task]) -> None:
    options = submission.options
    for task in tasks.values():
        if task.left_batch or task.status.ended or is_left_alone(state, task):
            continue
        if _keeps_its_batch(state, submission, task):
            continue
        by_group = options.batch_by is BatchBy.GROUP and task.spec.group is not None
        group = re.sub(r"\W+", "-", task.spec.group or "").strip("-").lower()
        automatic = f"{task.plan}-{group}" if by_group else task.plan if options.batch_by else None
        task.batch = (task.spec.batch or options.batch or automatic) if _is_open(submission, task) else None


def _keeps_its_batch(state: State, submission: Submission, task: Task) -> bool:
    """Whether nothing that chooses its batch has changed. If so it stays where it is, even after a split."""
    stored = state.tasks.get(task.key)
    if stored is None or not stored.spec.runs or not _is_open(submission, task):
        return False
    old, new = state.plans[task.plan].options, submission.options
    before = stored.spec.batch, stored.spec.group, stored.spec.lands_with, old.batch, old.batch_by
    return before == (task.spec.batch, task.spec.group, task.spec.lands_with, new.batch, new.batch_by)


def _find_partners(
    submission: Submission, tasks: dict[str, Task], world: dict[str, Task], follows: dict[str, list[str]]
) -> None:
    """Name each set of tasks that `lands_with` ties together, which takes in every task on a path between them."""
    ties = [
        (task.key, partner.key)
        for task in tasks.values()
        for name in task.spec.lands_with
        if (partner := tasks.get(f"{task.plan}/{name}"))
        and _is_open(submission, task)
        and _is_open(submission, partner)
    ]
    tied = {node: list(before) for node, before in follows.items()} if ties else {}
    for one, other in ties:
        tied[one].append(other)
        tied[other].append(one)
    sets: dict[str, str] = {}
    for nodes in cycles.components(tied):
        members = sorted(
            (world[n] for n in nodes if n in world and _is_open(submission, world[n])),
            key=lambda t: t.position,
        )
        if stranger := next((task for task in members if task.key not in tasks), None):
            problem = f"`lands_with` would include {stranger.key}, which is in another plan"
            raise _refusal(submission, None, problem, "move that task into this plan, or remove `lands_with`")
        _share_batch(submission, members)
        sets |= {task.key: members[0].key for task in members}
    for task in tasks.values():
        if task.batch is not None and task.batch == task.partner_set and task.key not in sets:
            task.batch = None
        task.partner_set = sets.get(task.key)


def _share_batch(submission: Submission, members: list[Task]) -> None:
    named = list(
        dict.fromkeys(task.batch for task in members if task.batch and task.batch != task.partner_set)
    )
    stated = {task.spec.batch for task in members if task.spec.batch}
    if len(stated) > 1:
        problem = (
            f"{wording.some([task.spec.id for task in members])} land together, but are in different batches"
        )
        raise _refusal(submission, members[0].spec, problem, "give them one `batch`")
    current = next((task.batch for task in members if task.batch), members[0].key)
    for task in members:
        task.batch = named[0] if named else current


def _check_batches(
    state: State,
    submission: Submission,
    tasks: dict[str, Task],
    world: dict[str, Task],
    follows: dict[str, list[str]],
) -> None:
    for task in tasks.values():
        batch = state.batches.get(task.batch)
        if batch is None or task.key in batch.members:
            continue
        wanted, first = batch_priority(submission, task), state.tasks[next(iter(batch.members))]
        anchor = task.spec.anchor or submission.options.anchor
        if batch.size:
            problem = f"the suite of the batch {batch.name} has started, so {task.spec.id} cannot join it"
        elif batch.target != submission.target:
            problem = f"the batch {batch.name} lands on {batch.target}, not on {submission.target}"
        elif wanted not in (None, batch.priority):
            problem = f"the batch {batch.name} has the priority {batch.priority}, not {wanted}"
        elif anchor not in (None, issues.anchor_of(state, first)):
            problem = f"the batch {batch.name} does not have the anchor {anchor}"
        else:
            continue
        raise _refusal(submission, task.spec, problem, "make them agree, or name another batch")
    _check_one_gate(state, submission, tasks)
    if cycle := _cycle_of_batches(world.values(), follows):
        problem = f"a batch lands as one, and so these wait for each other: {_arrows(cycle)}"
        raise _refusal(submission, None, problem, "put the tasks in between into the batch too")


def _check_one_gate(state: State, submission: Submission, tasks: dict[str, Task]) -> None:
    """A batch gets one run of one suite, so that must be the suite of every member."""
    gate = gates.gate_for(state.config_under(submission.config_file), submission.options)
    for batch in filter(None, map(state.batches.get, dict.fromkeys(task.batch for task in tasks.values()))):
        for plan in {state.tasks[key].plan for key in batch.members} - {submission.plan.name}:
            if gates.gate_of(state, plan) != gate:
                problem = f"the batch {batch.name} also has tasks of {plan}, which has another suite, set-up or sandbox"
                raise _refusal(submission, None, problem, "give both the same --suite, or name another batch")


def _cycle_of_batches(tasks: Iterable[Task], follows: dict[str, list[str]]) -> list[str] | None:
    """Find a cycle with each batch as one node. A barrier that only leads back to the batch is no cycle."""
    tasks = list(tasks)
    node_of = {task.key: f"the batch {task.batch}" for task in tasks if task.batch}
    if not node_of:
        return None
    is_work = {
        node_of.get(task.key, task.key) for task in tasks if task.spec.runs and not task.status.satisfies
    }
    merged: dict[str, list[str]] = {}
    for node, before in follows.items():
        merged.setdefault(node_of.get(node, node), []).extend(node_of.get(other, other) for other in before)
    for nodes in cycles.components(merged):
        if len(work := sorted(is_work.intersection(nodes))) > 1:
            return [*work, work[0]]
    return None
