"""From files or a line of text to a submission. All is checked before anything is changed."""

import math
import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypedDict

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from towpath import plans
from towpath.api.access import Access
from towpath.core import lanes, lookup, routing, submit, wording
from towpath.core.changes import title_hash
from towpath.core.config import Config
from towpath.core.errors import UsageError
from towpath.core.events import Configure, NotYet, Receipt, Start, Submission, Submit
from towpath.core.mode import Mode
from towpath.core.paths import programs
from towpath.core.plan import Plan, TaskSpec
from towpath.core.state import State
from towpath.core.step import step
from towpath.core.tasks import Options, Source
from towpath.git import forking
from towpath.git.command import printable
from towpath.git.forking import Footing
from towpath.store.store import now

ADHOC = "adhoc"
_READING = ("format", "unit", "in_order", "tag")
_LONGEST_TITLE = 100


class Flags(TypedDict, total=False):
    """The flags of `run` and `add`. One that is left out, or None, keeps the value stored with the plan."""

    name: str | None
    onto: str | None
    agent: str | Sequence[str] | None
    model: str | None
    tier: str | None
    priority: int | None
    after: str | Sequence[str] | None
    suite: str | None
    allow_red_base: bool | None
    review: bool | None
    budget: float | None
    hold: bool | None
    batch: str | None
    batch_by: str | None
    format: str | None
    unit: str | None
    in_order: bool | None
    tag: str | None


class Text(Struct, frozen=True):
    text: str
    id: str | None
    checks: tuple[str, ...]


class Preview(Struct, frozen=True, kw_only=True):
    """A new plan, as a person should see it before its first run."""

    plan: str
    target: str
    tasks: list[str]
    agents: dict[str, str]
    """Each agent's permissions."""
    suite: str | None


class _Draft(Struct):
    submission: Submission
    footing: Footing
    file: Path | None
    is_new: bool


def add(
    access: Access,
    config: Config,
    sources: Sequence[Path | Text],
    flags: Flags,
    confirm: Callable[[Preview], bool] | None = None,
    last_check: Callable[[], None] = lambda: None,
) -> list[Receipt]:
    """`confirm` and `last_check` can still refuse, before anything is changed."""
    repository, options = access.repository, _options(flags)
    if flags.get("name") and len(sources) > 1:
        raise UsageError("--name can name only one plan.\n  Fix: submit the files one at a time")
    repository.head()
    repository.check_usable()

    # The rehearsal takes the same steps on a copy of the state that is never stored.
    rehearsal = access.state()
    notes = _notes(access, config, rehearsal)
    step(rehearsal, Start(mode=Mode.OFF, pid=0), now())
    step(rehearsal, Configure(config=config), now())
    drafts: dict[str, _Draft] = {}
    for source in sources:
        draft = _draft(access, rehearsal, source, options, flags)
        if drafts.setdefault(name := draft.submission.plan.name, draft) is not draft:
            raise UsageError(f"Two of these files would be the plan {name}.\n  Fix: submit one with --name")
        try:
            step(rehearsal, Submit(submissions=(draft.submission,)), now())
        except NotYet:  # It has passed every check. The real submission waits for the landing.
            continue
        if confirm and draft.is_new and not confirm(_preview(rehearsal, draft.submission)):
            raise UsageError("Nothing was submitted.")

    last_check()
    for footing in {draft.footing.target: draft.footing for draft in drafts.values()}.values():
        forking.take_footing(repository, footing)
    submissions = tuple(_save_files(access, draft) for draft in drafts.values())
    receipts = access.command(Submit(submissions=submissions), config).receipts
    return [replace(receipt, warnings=(*receipt.warnings, *notes)) for receipt in receipts]


def _options(flags: Flags) -> Options:
    given = {key: value for key, value in flags.items() if key not in ("name", "hold") and value is not None}
    if unknown := given.keys() - set(Options.__struct_fields__):
        raise UsageError(f"There is no option {min(unknown)}.")
    given |= {
        key: [value] for key, value in given.items() if key in ("agent", "after") and isinstance(value, str)
    }
    try:
        options = msgspec.convert(msgspec.json.decode(msgspec.json.encode(given)), Options)
    except (msgspec.ValidationError, TypeError, UnicodeEncodeError) as error:
        raise UsageError(f"A flag has a value that it cannot take: {error}") from None
    budget = flags.get("budget")
    if budget is not None and not (math.isfinite(budget) and budget > 0):
        raise UsageError(
            f"--budget {budget} is no amount to spend.\n  Fix: give dollars, such as --budget 20"
        )
    for flag, name in (("--name", flags.get("name")), ("--batch", options.batch)):
        if name is not None and name != plans.safe_name(name):
            raise UsageError(
                f"{flag} {name!r} cannot be part of a branch's name.\n  Fix: use {plans.safe_name(name)}"
            )
    if options.batch and options.batch_by:
        raise UsageError("--batch and --batch-by each choose the batches.\n  Fix: give only one of them")
    return replace(options, agent=options.agent or None, after=options.after or None)


def _notes(access: Access, config: Config, state: State) -> list[str]:
    root, notes = access.repository.root, []
    if edited := [printable(path) for path in access.repository.uncommitted()]:
        notes.append(
            f"agents start from commits, and do not see your uncommitted edits to {wording.some(edited)}"
        )
    if absent := [pattern for pattern in config.worktree.copy if not any(root.glob(pattern))]:
        notes.append(f"worktree.copy names {wording.some(absent)}, which the checkout does not have")
    if access.config_file and state.config != config and access.is_supervised():
        notes.append(
            f"the supervisor that is running keeps its own config, and does not read {access.config_file}"
        )
    return notes


def _draft(access: Access, state: State, source: Path | Text, options: Options, flags: Flags) -> _Draft:
    repository, file = access.repository, source if isinstance(source, Path) else None
    if isinstance(source, Text):
        plan, options = _adhoc(state, source, options, flags)
    else:
        plan = _read(state, source, options, flags.get("name"))
    stored = state.plans.get(plan.name)
    options = _merged(options, stored.options) if stored else options
    target = options.onto or f"towpath/{plan.name}"
    fork = stored.fork if stored and stored.target == target else None
    footing = forking.find_footing(repository, target, is_own=options.onto is None, stored=fork)

    unknown = [spec for spec in plan.tasks if f"{plan.name}/{spec.id}" not in state.tasks]
    history = repository.landed_tasks(footing.new, plan.name) if unknown else {}
    landed = {
        spec.id: commit for spec in unknown if (commit := history.get((spec.id, title_hash(spec.title))))
    }
    lost = _lost_work(access, state, plan.name, footing)
    submission = Submission(
        plan=replace(plan, warnings=(*plan.warnings, *lost), mentions=()),
        options=options,
        target=target,
        fork=footing.fork,
        source=_source(access, plan, file, stored.source.saved if stored and not file else ()),
        hold=bool(flags.get("hold")) and file is not None,
        reforked=footing.new != footing.old,
        append=file is None,
        landed=landed,
    )
    return _Draft(submission, footing, file, stored is None)


def _merged(given: Options, stored: Options) -> Options:
    if given.batch or given.batch_by:
        stored = replace(stored, batch=None, batch_by=None)
    return given.over(stored)


def _read(state: State, file: Path, options: Options, name: str | None) -> Plan:
    def read(how: Options) -> Plan:
        plan = plans.read_plan(
            file, format=how.format, unit=how.unit, in_order=bool(how.in_order), tag=how.tag
        )
        return replace(plan, name=name or plan.name)

    # How a file is read is stored with its plan, and so its earlier submission is found by its path.
    resolved = file.resolve()
    earlier = [
        plan
        for plan in state.plans.values()
        if name in (None, plan.name) and plan.source.origin == str(resolved)
    ]
    latest = max(earlier, key=lambda plan: not submit.is_finished(state, plan.name), default=None)
    plan = read(options.over(latest.options) if latest else options)
    return replace(plan, name=submit.name_for(state, plan))


def _adhoc(state: State, text: Text, options: Options, flags: Flags) -> tuple[Plan, Options]:
    """What was said about this one task goes into the task, and is not stored for the others."""
    first, _, rest = printable(text.text).strip().partition("\n")
    title = " ".join(first.split())
    if not title:
        raise UsageError("--text is empty.\n  Fix: say what is to be done")
    if any(getattr(options, key) is not None for key in _READING):
        raise UsageError(
            "--format, --unit, --in-order and --tag say how to read a file, and --text has none."
        )
    if text.id is not None and not plans.is_task_id(text.id):
        raise UsageError(
            f"--id {text.id!r} has a slash, a space or a control character.\n  Fix: use {plans.slug(text.id)}"
        )
    name = flags.get("name") or ADHOC
    id, number = text.id or plans.slug(title), 1
    while text.id is None and f"{name}/{id}" in state.tasks:
        number += 1
        id = f"{plans.slug(title)}-{number}"
    if (old := state.tasks.get(f"{name}/{id}")) and old.status.ended:
        raise UsageError(f"{old.key} is already {old.status}.\n  Fix: choose another --id")
    is_long = len(title) > _LONGEST_TITLE
    spec = TaskSpec(
        id=id,
        title=title[: _LONGEST_TITLE - 1] + "…" if is_long else title,
        body=f"{first}\n{rest}".strip() if is_long else rest.strip(),
        checks=text.checks,
        after=tuple(lookup.find_task(state, other).key for other in options.after or ()),
        approval=bool(flags.get("hold")),
        priority=options.priority,
        tier=options.tier,
        batch=options.batch,
    )
    shared = replace(options, after=None, priority=None, tier=None, batch=None)
    return Plan(name=name, kind="text", tasks=(spec,)), shared


def _lost_work(access: Access, state: State, plan: str, footing: Footing) -> list[str]:
    landed = state.lanes[footing.target].landed
    if landed is None or plan not in state.plans or (footing.old and footing.old != footing.new):
        return []
    if access.repository.holds(footing.new, landed):
        return []
    return [
        f"{footing.target} no longer holds {landed[:10]}, which towpath landed there; done tasks stay done"
    ]


def _source(access: Access, plan: Plan, file: Path | None, kept: Iterable[str]) -> Source:
    repository = access.repository
    root, folder = repository.root, file.resolve().parent if file else repository.root

    def inside(path: Path) -> str | None:
        relative = os.path.relpath(path, root)
        return None if relative.partition("/")[0] in ("..", ".git") else relative

    documents = [folder / name for name in plan.documents]
    run = (path for spec in plan.tasks for check in spec.checks for path in programs(check))
    named = [base / name for name in dict.fromkeys((*plan.mentions, *run, *kept)) for base in {root, folder}]
    inputs = {root / needed.path for spec in plan.tasks for needed in spec.inputs}
    wanted = [*filter(os.path.isfile, (*documents, *named)), *filter(os.path.exists, inputs)]
    saved = forking.untracked(repository, dict.fromkeys(filter(None, map(inside, wanted))))
    own = inside(file.resolve()) if file and file.is_file() else None
    return Source(
        path=own or (str(file.resolve()) if file else None),
        origin=str(file.resolve()) if file else None,
        documents=tuple(inside(path) or str(path) for path in documents),
        saved=tuple(
            dict.fromkeys(([own] if own else []) + [path for path in saved if path == printable(path)])
        ),
    )


def _save_files(access: Access, draft: _Draft) -> Submission:
    submission, repository = draft.submission, access.repository
    name, source = submission.plan.name, submission.source
    if draft.file and draft.file.is_file() and source.path == source.origin:
        copy = repository.saved_plan(name, draft.file.resolve().name)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(draft.file, copy)
    files = forking.save_files(repository, name, list(source.saved))
    return replace(submission, source=replace(source, files=files))


def _preview(state: State, submission: Submission) -> Preview:
    agents = {
        name: state.config.find_agent(name) for name in routing.pooled(state.config, submission.options)
    }
    return Preview(
        plan=submission.plan.name,
        target=submission.target,
        tasks=[
            spec.title for spec in submission.plan.tasks if spec.runs and spec.id not in submission.landed
        ],
        agents={name: agent.permissions.value for name, agent in agents.items() if agent},
        suite=lanes.gate_of(state, submission.plan.name).suite,
    )
