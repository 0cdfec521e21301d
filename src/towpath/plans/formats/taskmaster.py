"""Taskmaster's tasks.json, with or without tags."""

from textwrap import indent

from towpath.core.errors import PlanError, UsageError
from towpath.core.plan import TaskSpec
from towpath.plans.draft import Draft, Reading
from towpath.plans.formats.tracker import (
    Record,
    body_of,
    hold_back_dependents,
    id_of,
    ids_in,
    record_of,
    state_of,
    text_in,
    title_in,
)
from towpath.plans.names import one_line, safe_name
from towpath.text import Node, did_you_mean, listing, parse_json, quote, read_source

_DONE = ("done", "completed")
_OPEN = ("pending", "in-progress", "in_progress", "todo")
_PRIORITIES = {"critical": 2, "high": 1, "low": -1}
_MAIN_TAG = "master"
_MAX_STATE_BYTES = 1024 * 1024


def read(reading: Reading) -> list[Draft]:
    nodes = _chosen_tasks(reading).items()
    reading.check_size(len(nodes))
    drafts = [_draft(node) for node in nodes]
    ids = {draft.spec.id for draft in drafts}
    cancelled = {draft.spec.id for draft in drafts if draft.spec.left_out == "cancelled"}
    for draft in drafts:
        # "3.2" is a sub-task, and sub-tasks are steps of their parent.
        owners = (name if name in ids else name.partition(".")[0] for name in draft.spec.after)
        draft.update(after=tuple(name for name in dict.fromkeys(owners) if name != draft.spec.id))
    hold_back_dependents(drafts, reading, harmless=["cancelled"])
    for spec in (draft.spec for draft in drafts if draft.spec.runs):
        if gone := [name for name in spec.after if name in cancelled]:
            reading.warn(spec.line, f"{spec.id} runs although it depends on the cancelled {listing(gone)}")
    return drafts


def tags_in(top: Node) -> dict[str, Node]:
    """The list of tasks of each tag. A file from before tags has only the main one."""
    entries = top.table()
    if "tasks" in entries and isinstance(entries["tasks"].value, list):
        return {_MAIN_TAG: entries["tasks"]}
    tables = {tag: node.table() for tag, node in entries.items() if isinstance(node.value, dict)}
    return {tag: table["tasks"] for tag, table in tables.items() if "tasks" in table}


def _chosen_tasks(reading: Reading) -> Node:
    tags = tags_in(reading.json)
    if not tags:
        raise reading.error(1, "there is no list of tasks", "Name Taskmaster's tasks.json.")
    names = listing([quote(tag) for tag in tags])
    if reading.tag is not None and reading.tag not in tags:
        problem = f"{reading.source.name} has no tag {quote(reading.tag)}."
        raise UsageError(f"{problem} {did_you_mean(reading.tag, tags)}It has {names}.")
    tag = reading.tag or _current_tag(reading) or _MAIN_TAG
    if tag not in tags:
        if len(tags) > 1:
            raise reading.error(1, f"there is no tag {quote(tag)}", f"Choose one of {names} with --tag.")
        (tag,) = tags
    if len(tags) > 1 and reading.tag is None:
        reading.warn(None, f"the tag {quote(tag)} is read, out of {names}; --tag chooses another")
    # Each tag numbers its tasks from 1, so two tags must not share a plan.
    if tag != _MAIN_TAG:
        reading.name = safe_name(f"{reading.name}-{tag}")
    return tags[tag]


def _current_tag(reading: Reading) -> str:
    state = reading.path.absolute().parent.parent / "state.json"
    if not state.is_file():
        return ""
    return text_in(record_of(parse_json(read_source(state, PlanError, _MAX_STATE_BYTES))), "currentTag")


def _draft(node: Node) -> Draft:
    record = record_of(node)
    after = ids_in(record, "dependencies")
    subtasks = record["subtasks"].each(_step) if "subtasks" in record else ()
    spec = TaskSpec(
        id=id_of(record["id"]) if "id" in record else "",
        title=title_in(node, record),
        body=_body(record, "\n".join(filter(None, subtasks))),
        line=node.line,
        after=after,
        priority=_PRIORITIES.get(text_in(record, "priority").lower()),
        **state_of(_status(record), done=_DONE, runs=_OPEN, waits=bool(after)),
    )
    return Draft(spec, written=node)


def _status(record: Record) -> str:
    return one_line(text_in(record, "status")).lower().replace("canceled", "cancelled") or "pending"


def _body(record: Record, steps: str = "") -> str:
    parts = {
        "Details": text_in(record, "details"),
        "Steps": steps,
        "How to test it": text_in(record, "testStrategy"),
    }
    return body_of(text_in(record, "description"), parts)


def _step(node: Node) -> str:
    if isinstance(node.value, str):
        return f"- [ ] {node.string()}"
    record = record_of(node)
    if _status(record) in _DONE:
        return f"- [x] {title_in(node, record)}"
    if _status(record) in ("cancelled", "deferred"):
        return ""
    return f"- [ ] {title_in(node, record)}\n{indent(_body(record), '  ')}".rstrip()
