"""Rearranges tasks by the waves that their plan puts them in."""

from itertools import groupby

from towpath.plans.draft import Draft, Pace, Section


def arrange_in_waves(drafts: list[Draft]) -> list[Draft]:
    """The drafts in the order that they run in, with each wave as a section.

    A task that spans waves runs alone, after its first. One that is in no wave, such as a
    checkpoint, runs alone after everything that the document has before it.
    """
    if not any(draft.waves for draft in drafts):
        return drafts
    places: dict[Draft, tuple[int, bool]] = {}
    latest = -1
    for draft in drafts:
        places[draft] = min(draft.waves, default=latest), len(draft.waves) != 1
        latest = max((latest, *draft.waves))
    arranged = sorted(drafts, key=places.__getitem__)
    for (wave, alone), members in groupby(arranged, places.__getitem__):
        shared = Section(f"Wave {wave + 1}")
        for draft in members:
            if draft.pace is not Pace.STATED:
                draft.pace = Pace.ALONE if alone else Pace.BESIDE
            if not alone:
                draft.update(body=f"{draft.spec.body}\n\n{draft.section.prose}".strip())
                draft.section = shared
    return arranged
