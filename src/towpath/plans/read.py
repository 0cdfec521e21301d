"""The way from a file to a plan, which is the same for every kind."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from towpath.core.errors import PlanError, UsageError
from towpath.core.plan import MAX_PLAN_BYTES, Plan
from towpath.plans.detect import data_kind, markdown_kind
from towpath.plans.draft import Draft, Pace, Reading
from towpath.plans.files import documents, mentions
from towpath.plans.fold import fold
from towpath.plans.formats import (
    beads,
    kiro,
    manifest,
    markdown,
    native,
    openspec,
    prd,
    sections,
    speckit,
    taskmaster,
)
from towpath.plans.graph import drop_contradictions, refuse_cycles
from towpath.plans.ids import assign_ids, resolve_references
from towpath.plans.names import name_of
from towpath.plans.order import order_by_position
from towpath.plans.page import Block, read_blocks
from towpath.plans.page.prepare import opts_in
from towpath.plans.tests_first import tie_tests
from towpath.plans.waves import arrange_in_waves
from towpath.text import did_you_mean, quote, read_source


@dataclass(frozen=True)
class _Format:
    units: tuple[str, ...] = ("task",)
    """What `--unit` may be, with the default first."""
    ours: bool = False
    """A plan that was written for towpath is refused for a fault that another tool's gets a warning for."""
    documents: tuple[str, ...] = ()


_FORMATS = {
    "markdown": _Format(("task", "group"), ours=True),
    "json": _Format(("task", "group"), ours=True),
    "toml": _Format(("task", "group"), ours=True),
    "speckit": _Format(("group", "task"), documents=speckit.DOCUMENTS),
    "kiro": _Format(("group", "task"), documents=kiro.DOCUMENTS),
    "openspec": _Format(("group", "task"), documents=openspec.DOCUMENTS),
    "sections": _Format(),
    "taskmaster": _Format(),
    "beads": _Format(),
    "prd": _Format(),
    "manifest": _Format(ours=True),
}
_PAGE_READERS: dict[str, Callable[[list[Block], Reading], list[Draft]]] = {
    "markdown": markdown.read,
    "speckit": speckit.read,
    "kiro": kiro.read,
    "openspec": openspec.read,
    "sections": sections.read,
}
_DATA_READERS: dict[str, Callable[[Reading], list[Draft]]] = {
    "json": native.read_json,
    "toml": native.read_toml,
    "taskmaster": taskmaster.read,
    "beads": beads.read,
    "prd": prd.read,
    "manifest": manifest.read,
}

KINDS = tuple(_FORMATS)


def read_plan(
    path: Path | str,
    *,
    format: str | None = None,
    unit: str | None = None,
    in_order: bool = False,
    tag: str | None = None,
) -> Plan:
    """Read a plan whole, or raise `PlanError`. The file is never written to.

    `format` overrides the detected kind, `unit` is "task" or "group", `in_order` makes tasks that
    would run side by side take turns, and `tag` chooses among Taskmaster's tags.
    """
    if format is not None and format not in KINDS:
        hint = did_you_mean(format, KINDS)
        raise UsageError(f"There is no format {quote(format)}. {hint}Choose from {', '.join(KINDS)}.")
    path = Path(path)
    reading = Reading(path, read_source(path, PlanError, MAX_PLAN_BYTES), name_of(path), tag)
    if not reading.source.text.strip():
        raise reading.error(
            1, "the file is empty, so there are no tasks", "Write a list, with an item for each."
        )

    kind = format or data_kind(reading)
    blocks = [] if kind in _DATA_READERS else read_blocks(reading)
    reading.auto = bool(blocks) and opts_in(reading.source.text)
    kind = kind or markdown_kind(blocks, reading)
    _check_flags(kind, reading, unit, in_order)
    drafts = _DATA_READERS[kind](reading) if kind in _DATA_READERS else _PAGE_READERS[kind](blocks, reading)
    return _plan(
        kind, drafts, reading, folded=(unit or _FORMATS[kind].units[0]) == "group", in_order=in_order
    )


def _check_flags(kind: str, reading: Reading, unit: str | None, in_order: bool) -> None:
    this = f"{reading.source.name} is a {kind} plan"
    if unit is not None and unit not in _FORMATS[kind].units:
        raise UsageError(f"--unit cannot be {quote(unit)}: {this}. Use {' or '.join(_FORMATS[kind].units)}.")
    if in_order and kind in _DATA_READERS:
        raise UsageError(f"--in-order does not apply: {this}, which states its own order. Leave it out.")
    if reading.tag is not None and kind != "taskmaster":
        raise UsageError(f"--tag applies only to Taskmaster's plans, and {this}. Leave it out.")


def _plan(kind: str, drafts: list[Draft], reading: Reading, *, folded: bool, in_order: bool) -> Plan:
    form = _FORMATS[kind]
    if not drafts:
        fix = "Write a list, with an item for each task. If the kind is wrong, name it with --format."
        seen = "".join(f"\n  Note: {warning}" for warning in reading.warnings[:3])
        raise reading.error(1, f"there are no tasks in this file, read as {kind}{seen}", fix)
    reading.check_size(len(drafts))
    assign_ids(drafts, reading)
    resolve_references(drafts, reading, strict=form.ours)
    tie_tests(drafts)
    if folded:
        drafts = fold(drafts, reading)

    arranged = arrange_in_waves(drafts)
    for draft in arranged:
        if in_order and draft.pace is Pace.BESIDE:
            draft.pace = Pace.ALONE
    group_context = order_by_position(arranged) if kind in _PAGE_READERS else {}
    if not form.ours:
        drop_contradictions(arranged, reading)
    refuse_cycles(drafts, reading, folded=folded)

    inputs = (needed.path for draft in drafts for needed in draft.spec.inputs)
    # In JSON, an escaped line end would stick to the path behind it.
    text = reading.source.text.replace("\\n", " ").replace("\\/", "/")
    return Plan(
        name=reading.name,
        kind=kind,
        tasks=tuple(draft.spec for draft in drafts),
        warnings=reading.warnings,
        auto=reading.auto,
        context=reading.context,
        group_context=group_context,
        documents=documents(reading.path, form.documents),
        mentions=tuple(dict.fromkeys((*mentions(text), *inputs))),
    )
