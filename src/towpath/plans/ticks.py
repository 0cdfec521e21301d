"""Ticks the checkboxes of finished tasks in a plan's file, and changes no other byte."""

import json
import re
import tempfile
from collections.abc import Collection, Iterator
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from towpath.core.commands.matching import Matcher
from towpath.core.model.errors import PlanError
from towpath.core.model.plan import MAX_PLAN_BYTES, Plan
from towpath.core.state import State
from towpath.core.state.tasks import PlanRecord, Task
from towpath.plans.draft import Reading
from towpath.plans.formats.checklist import is_box
from towpath.plans.formats.unwanted import is_marked
from towpath.plans.page import Block, Heading, PageEntry, Shape, read_blocks
from towpath.plans.read import read_file
from towpath.text import read_source

_LINE = re.compile(r"[^\r\n]*(?:\r\r\n|\r\n|\r|\n|\Z)")
_EMPTY_BOX = re.compile(
    r"(?:(?:[^\w`]|\d)*?|.*\|\s*)\[(?P<mark>[^\S\r\n]?|~)[^\S\r\n]?\\?\](?![(:])",
)
"""The box that opens an item or a heading, or a cell of a table."""
_FOR_A_PERSON = re.compile(r"\bmanual", re.IGNORECASE)


def tick(state: State, plan: PlanRecord, keys: Collection[str], content: bytes) -> tuple[bytes, set[str]]:
    """Tick these tasks in a version of the plan's file, which may have been edited. Also return those that it has."""
    with tempfile.TemporaryDirectory(prefix="towpath-") as folder:
        path = Path(folder, Path(str(plan.source.path)).name)
        path.write_bytes(content)
        as_run, items = (
            read_file(path, replace(plan.options, format=plan.kind, unit=unit))
            for unit in (plan.options.unit, "task")
        )
        blocks = read_blocks(Reading(path, read_source(path, PlanError, MAX_PLAN_BYTES), plan.name))
    matcher = Matcher(state, as_run, plan.name)
    matcher.match_by_title()
    tasks = {id: task for id, task in matcher.pairs.items() if task.key in keys}
    # A task that has gained a step is not finished as the file now has it.
    firsts = [spec.line for spec in items.tasks if spec.line]
    new = _new_steps(blocks, as_run, tasks)
    grown = {max((first for first in firsts if first <= line), default=0) for line in new}
    finished = set(_finished_items(as_run, tasks)) - {spec.id for spec in items.tasks if spec.line in grown}
    heads = {spec.line: spec.id in finished for spec in items.tasks if spec.line}
    if plan.kind == "single":
        blocks = [Block(Shape.HEADING, 1, ""), *(block for block in blocks if block.line > 1)]
    is_open = {spec.line for spec in items.tasks if spec.runs and spec.id not in finished}
    own = {line for line, is_finished in heads.items() if is_finished}
    changed = {spec.id for spec in as_run.tasks if spec.line in grown}
    found = {task.key for id, task in tasks.items() if id not in changed}
    return _with_ticks(content, own | set(_related_boxes(blocks, heads, is_open))), found


def _new_steps(blocks: list[Block], plan: Plan, tasks: dict[str, Task]) -> Iterator[int]:
    """Yield the lines of the open steps that these tasks have gained since their agents were given them."""
    specs = {spec.line: spec for spec in plan.tasks if spec.line}
    spec = None
    for block in blocks:
        spec, text = specs.get(block.line, spec), block.text.partition("\n")[0]
        task = tasks.get(spec.id) if spec else None
        if spec and task and block.mark == " " and text in spec.body and text not in task.spec.body:
            yield block.line


def _finished_items(plan: Plan, tasks: dict[str, Task]) -> Iterator[str]:
    """Yield the ids of the items that these tasks have done. A step that a group has gained since is not one."""
    for spec in plan.tasks:
        if (task := tasks.get(spec.id)) and spec.runs:
            titles = {title for _, title in task.spec.items}
            yield from (id for id, title in spec.items if title in titles or not spec.steps)


def _related_boxes(blocks: list[Block], heads: dict[int, bool], is_open: set[int | None]) -> Iterator[int]:
    """Yield the lines of a finished task's own steps, and of an item whose tasks are all finished.

    `heads` maps the first line of each task to whether it is to be ticked.
    """
    for index, block in enumerate(blocks):
        if not (heads.get(block.line) or (is_box(block) and block.line not in heads)):
            continue
        inner = list(takewhile(PageEntry(block, Heading()).holds, _after(blocks, index)))
        if block.line in heads:
            yield from _steps(takewhile(lambda one: one.line not in heads, inner))
        elif any(heads.get(one.line) for one in inner) and is_open.isdisjoint(one.line for one in inner):
            yield block.line


def _after(blocks: list[Block], index: int) -> Iterator[Block]:
    return (blocks[at] for at in range(index + 1, len(blocks)))


def _steps(inner: Iterator[Block]) -> Iterator[int]:
    """Leave out what no agent was to do: what a person is to verify, and what is deferred or struck out."""
    is_manual = False
    for block in inner:
        if block.shape in (Shape.HEADING, Shape.TEXT) and block.depth == 0:
            is_manual = bool(_FOR_A_PERSON.search(block.text[:60]))
        elif block.mark == " " and not is_manual and not _is_for_no_agent(block.text):
            yield block.line


def _is_for_no_agent(step: str) -> bool:
    return bool(_FOR_A_PERSON.match(step) or step.startswith("~~") or is_marked(step))


def _with_ticks(content: bytes, numbers: set[int]) -> bytes:
    # Naming the byte order keeps any byte-order mark in the text, so that it is written back as it was.
    encoding = json.detect_encoding(content).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):
        encoding += "-le" if content.startswith(b"\xff") else "-be"
    lines = _LINE.findall(content.decode(encoding))
    for index in (number - 1 for number in numbers):
        if box := _EMPTY_BOX.match(lines[index]):
            lines[index] = f"{lines[index][: box.start('mark')]}x{lines[index][box.end('mark') :]}"
    return "".join(lines).encode(encoding)
