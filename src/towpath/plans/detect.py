"""Tells the kind of a plan from its content, and from its path where the content could be either."""

import re

from towpath.plans.draft import Reading
from towpath.plans.formats import kiro, sections, speckit
from towpath.plans.formats.checklist import NUMBERED_HEADING, box_label, is_box
from towpath.plans.formats.taskmaster import tags_in
from towpath.plans.page import Block, Shape
from towpath.plans.page.annotations import holds_keys

_MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdx")
_FOREIGN_SUFFIXES = (".yaml", ".yml", ".csv", ".xml", ".html", ".py", ".js", ".sh")
_JSON_START = re.compile(r'\s*(?:\{\s*["}]|\[\s*\{)')
_ISSUE_LINE = re.compile(r'\s*\{(?=.*"id")(?:.*\}[ \t]*\n\s*\{|(?!.*"(?:tasks|userStories)")(?=.*"title"))')
_TOML_TASKS = re.compile(r"^\[\[tasks\]\]", re.MULTILINE)
_KIRO_REMARK = re.compile(r"[_*](?:Requirements|Depends|Boundary):|\(P\)")

_ONLY_OURS = {"after", "body", "check", "outputs", "inputs", "approval", "tier", "agents", "lands_with"}
_ONLY_TASKMASTER = {"status", "details", "testStrategy", "subtasks"}


def data_kind(reading: Reading) -> str | None:
    """The kind of a plan that is not Markdown."""
    suffix, text = reading.path.suffix.lower(), reading.source.text
    if suffix in _MARKDOWN_SUFFIXES:
        return None
    if suffix in _FOREIGN_SUFFIXES:
        fix = "Name a Markdown, JSON or TOML plan, or say how to read this one with --format."
        raise reading.error(None, f"a {suffix} file is not a plan", fix)
    if suffix in (".jsonl", ".ndjson") or _ISSUE_LINE.match(text):
        return "beads"
    if suffix == ".json" or _JSON_START.match(text):
        return _json_kind(reading)
    return "toml" if suffix == ".toml" or _TOML_TASKS.search(text) else None


def _json_kind(reading: Reading) -> str:
    top = reading.json.value
    if isinstance(top, list):
        keys = _keys_in(top)
        if "issue" in keys:
            return "manifest"
        if "issue_type" in keys:
            return "beads"
        return "prd" if keys & {"passes", "complete", "acceptanceCriteria"} else "json"
    if not isinstance(top, dict):
        return "json"
    if "entries" in top:
        return "manifest"
    if "userStories" in top:
        return "prd"
    if isinstance(top.get("tasks"), list):
        keys = _keys_in(top["tasks"])
        is_theirs = keys & _ONLY_TASKMASTER or {"description", "dependencies"} <= keys
        return "taskmaster" if is_theirs and not keys & _ONLY_OURS else "json"
    if tags_in(reading.json):
        return "taskmaster"
    fix = 'A JSON plan has "tasks", as towpath and Taskmaster write them, or "userStories".'
    raise reading.error(1, "this is not a plan: it has no tasks", fix)


def _keys_in(records: list[object]) -> set[str]:
    return {key for record in records if isinstance(record, dict) for key in record}


def markdown_kind(blocks: list[Block], reading: Reading) -> str:
    folders = reading.path.absolute().parts[:-1]
    outer = [block for block in blocks if block.shape is Shape.ITEM and block.depth == 0]
    boxes = sum(map(is_box, outer))
    numbered = [label["id"] for block in blocks if (label := box_label(block))]
    with_ids = sum(1 for block in blocks if speckit.label(block))
    headings = sum(1 for block in blocks if sections.label(block))

    if with_ids and 3 * with_ids >= boxes and with_ids >= headings:
        return "speckit"
    if numbered and ".kiro" in folders:
        return "kiro"
    if boxes and "openspec" in folders and reading.path.stem == "tasks":
        return "openspec"
    # Keys on items mean that the items are the tasks, whatever the headings say.
    if any(holds_keys(block) and block.depth for block in blocks) and not numbered:
        return "markdown"
    if headings:
        return "sections"
    if 2 * len(numbered) > boxes:
        return _numbered_kind(blocks, numbered)
    return "markdown"


def _numbered_kind(blocks: list[Block], numbers: list[str]) -> str:
    """Kiro and OpenSpec can look the same, and then they read the same too."""
    if any(kiro.holds_waves(block) or _KIRO_REMARK.search(block.text) for block in blocks):
        return "kiro"
    children = sum("." in number for number in numbers)
    under_headings = any(block.level and NUMBERED_HEADING.match(block.text) for block in blocks)
    return "openspec" if under_headings and children == len(numbers) else "kiro"
