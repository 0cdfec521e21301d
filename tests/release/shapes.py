"""All that a store of the current format can hold, as a line for each fact. No fixture holds every kind of record.

To pin the fields that have been added since, run `python -m tests.release.shapes`. It never takes a line away.
"""

from pathlib import Path

import msgspec.inspect as types

from towpath.core.state import State
from towpath.store.schema import current_version
from towpath.store.store import now

PINNED = Path(__file__).with_name(f"store-{current_version()}") / "shapes.txt"


def facts():
    seen = set()
    for kind, table in State("", now()).tables.items():
        yield from facts_of(kind, types.type_info(table.kind), seen)


def facts_of(place, shape, seen):
    """A record's fields are listed once, under its class's name, however many places hold it."""
    match shape:
        case types.UnionType():
            for member in shape.types:
                yield from facts_of(place, member, seen)
        case types.CollectionType():
            yield from facts_of(f"{place}[]", shape.item_type, seen)
        case types.TupleType():
            for position, item in enumerate(shape.item_types):
                yield from facts_of(f"{place}[{position}]", item, seen)
        case types.DictType():
            yield from facts_of(f"{place}{{key}}", shape.key_type, seen)
            yield from facts_of(f"{place}{{}}", shape.value_type, seen)
        case types.StructType() | types.DataclassType() | types.NamedTupleType() | types.EnumType():
            name, tag = shape.cls.__name__, getattr(shape, "tag", None)
            yield f"{place} may be {name}" + (f", tagged {shape.tag_field}={tag}" if tag else "")
            if shape.cls not in seen:
                seen.add(shape.cls)
                yield from _inside(name, shape, seen)
        case _:
            yield f"{place} may be {type(shape).__name__.removesuffix('Type').lower()}"


def _inside(name, shape, seen):
    if isinstance(shape, types.EnumType):
        yield from (f"{name} may be {member.value!r}" for member in shape.cls)
        return
    yield f"{name} requires [{' '.join(sorted(one.encode_name for one in shape.fields if one.required))}]"
    for field in shape.fields:
        yield from facts_of(f"{name}.{field.encode_name}", field.type, seen)


def pinned():
    return set(PINNED.read_text(encoding="utf-8").splitlines())


def pin():
    lines = sorted((pinned() if PINNED.exists() else set()).union(facts()))
    PINNED.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


if __name__ == "__main__":
    pin()
