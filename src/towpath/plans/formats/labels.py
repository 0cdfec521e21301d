"""The signs of the Markdown formats, which tell a plan's kind before its reader is loaded."""

import re

from towpath.plans.formats.checklist import NUMBER
from towpath.plans.page import BOX, Block, Shape

T_ID = r"T\d{1,6}[a-z]?(?:\.\d{1,3})?"
BOXED_HEADING = re.compile(rf"(?:[-*] )?{BOX}\s*")
SECTION_ID = rf"(?:(?-i:[A-Z]{{1,4}})[-.]?)?{NUMBER}"
"""Such as 2, 4a, A1 or UI-2.1."""

_TAGS = r"(?:[\s*]{0,4}\\?\[(?:P|US\d+)\\?\])*+"
_T_LABEL = re.compile(
    rf"(?:~~)?{_TAGS}\s*[*`[]{{0,3}}(?P<id>{T_ID})(?:(?:\.\.|\+){T_ID})?(?![^\W_]|[-–]T\d)"
    rf"[]:.`]*{_TAGS}(?:\*\*)?(?:~~(?=[:\s]|$))?[:\s]*"
)
_SECTION_LABEL = re.compile(
    rf"[^\w\s]{{0,4}}\s?(?:Task|Iteration|任务|タスク)(?![a-z])\s*(?P<id>{SECTION_ID}|(?-i:[A-Z]))(?:\*\*|~~)?"
    r"\s*(?:[:：.)]|[-–—]\s|$|(?=[(\[]))\s*",
    re.IGNORECASE,
)
_WAVES = re.compile(r'"waves"\s*:')
_ONLY_WAVES = re.compile(r'\s*\{\s*"waves"')


def speckit_label(block: Block) -> re.Match[str] | None:
    """The id and tags of a block that is a task."""
    if block.shape is Shape.HEADING and (box := BOXED_HEADING.match(block.text)):
        return _T_LABEL.match(block.text[box.end() :])
    return _T_LABEL.match(block.text) if block.mark is not None else None


def section_label(block: Block) -> re.Match[str] | None:
    return _SECTION_LABEL.match(block.text) if block.shape is Shape.HEADING else None


def holds_waves(block: Block) -> bool:
    if block.shape is not Shape.FENCE or block.depth or not block.text.lstrip().startswith("{"):
        return False
    return bool(_ONLY_WAVES.match(block.text) or (_WAVES.search(block.text) and '"tasks"' in block.text))
