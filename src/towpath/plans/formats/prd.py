"""Ralph's prd.json: user stories, in order of priority or with `dependsOn`."""

import math
from itertools import pairwise

from towpath.core.plan import TaskSpec
from towpath.plans.draft import Draft, Reading
from towpath.plans.formats.tracker import Record, body_of, id_of, ids_in, record_of, text_in, title_in
from towpath.plans.ids import assign_ids
from towpath.text import Node

_WORDS = {"critical": 0, "high": 1, "medium": 2, "low": 3, "p0": 0, "p1": 1, "p2": 2, "p3": 3}


def read(reading: Reading) -> list[Draft]:
    nodes = _stories(reading)
    reading.check_size(len(nodes))
    records = [record_of(node) for node in nodes]
    drafts = [_draft(node, record) for node, record in zip(nodes, records, strict=True)]
    assign_ids(drafts, reading)
    ranks = {draft: _rank(record) for draft, record in zip(drafts, records, strict=True)}
    if any(draft.spec.after for draft in drafts):
        priorities = {rank: index for index, rank in enumerate(sorted(set(ranks.values()), reverse=True))}
        for draft in drafts:
            draft.update(priority=priorities[ranks[draft]] or None)
    else:
        for first, second in pairwise(sorted(drafts, key=ranks.__getitem__)):
            second.follow([first.spec.id])
    return drafts


def _stories(reading: Reading) -> list[Node]:
    if isinstance(reading.json.value, list):
        return reading.json.items()
    top = record_of(reading.json)
    if "userStories" not in top:
        raise reading.error(1, "there are no userStories", "Name a prd.json that lists its stories.")
    reading.context = "\n\n".join(
        filter(None, (text_in(top, "project", "name"), text_in(top, "description")))
    )
    return top["userStories"].items()


def _draft(node: Node, record: Record) -> Draft:
    title, description = title_in(node, record), text_in(record, "description")
    parts = {
        "Steps": text_in(record, "steps"),
        "Acceptance criteria": text_in(record, "acceptanceCriteria", "acceptance_criteria"),
        "Notes": text_in(record, "notes"),
    }
    spec = TaskSpec(
        id=id_of(record["id"]) if "id" in record else "",
        title=title,
        body=body_of("" if description == title else description, parts),
        line=node.line,
        done=any(record[key].boolean() for key in ("passes", "complete") if key in record),
        after=ids_in(record, "dependsOn"),
    )
    return Draft(spec, written=node)


def _rank(record: Record) -> float:
    """Lower goes first, and a story with no priority last."""
    if "priority" not in record:
        return math.inf
    written = text_in(record, "priority").lower()
    if written.isdecimal() and len(written) < 10:
        return int(written)
    return _WORDS[written] if written in _WORDS else record["priority"].number(low=-(10**9))
