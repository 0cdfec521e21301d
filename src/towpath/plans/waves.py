"""Rearranges tasks by the waves that their plan puts them in."""

from itertools import groupby, pairwise

from towpath.plans.draft import Draft, Pace, Reading, Section


def arrange_in_waves(drafts: list[Draft], reading: Reading) -> list[Draft]:
    """The drafts in the order that they run in, with each wave as a section.

    A task that spans waves runs alone, after its first. One that is in no wave, such as a
    checkpoint, runs alone after everything that the document has before it. Where whole tasks cannot
    keep the waves, the order of the document is the one that is known to work.
    """
    if not any(draft.waves for draft in drafts):
        return drafts
    places: dict[Draft, tuple[int, bool]] = {}
    latest = -1
    for draft in drafts:
        places[draft] = min(draft.waves, default=latest), len(draft.waves) != 1
        latest = max((latest, *draft.waves))
    arranged = sorted(drafts, key=places.__getitem__)
    for first, second in pairwise(draft for draft in arranged if draft.waves and draft.spec.runs):
        if max(first.waves) > min(second.waves):
            problem = f"the waves mix the steps of {first.spec.id} and {second.spec.id}"
            reading.warn(
                None, f"{problem}, so the file's order is used instead; --unit task follows the waves"
            )
            return drafts
    for (wave, alone), members in groupby(arranged, places.__getitem__):
        shared = Section(f"Wave {wave + 1}")
        for draft in members:
            if draft.pace is not Pace.STATED:
                draft.pace = Pace.ALONE if alone else Pace.BESIDE
            if not alone:
                draft.update(body=f"{draft.spec.body}\n\n{draft.section.prose}".strip())
                draft.section = shared
    return arranged
