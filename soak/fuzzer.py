"""`python -m soak.fuzzer READER FOLDER [libFuzzer's arguments]`: one reader under atheris, which never returns."""

import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import atheris

_ODD_VALUES = (
    None,
    True,
    -1,
    0,
    1.5,
    1e308,
    10**30,
    float("nan"),
    "",
    " ",
    "\0",
    "\ud800",
    "²",
    "../x",
    [],
    {},
    [[]],
)


def mutate(data: bytes, most: int, seed: int) -> bytes:
    """Changing bytes seldom leaves JSON whole, so half of the mutations change one of its values instead."""
    chance = random.Random(seed)
    if chance.random() < 0.5:
        for parts in ([data[1:]], data[1:].split(b"\n")):
            index = chance.randrange(len(parts))
            if changed := _with_odd_value(parts[index], chance):
                return (data[:1] + b"\n".join([*parts[:index], changed, *parts[index + 1 :]]))[:most]
    return bytes(atheris.Mutate(data, most))


def _with_odd_value(text: bytes, chance: random.Random) -> bytes | None:
    try:
        top = json.loads(text)
    except (ValueError, RecursionError):
        return None
    if not (places := list(_places(top))):
        return None
    (holder, key), (other, other_key) = chance.choice(places), chance.choice(places)
    holder[key] = json.loads(json.dumps(chance.choice((other[other_key], chance.choice(_ODD_VALUES)))))
    return json.dumps(top).encode()


def _places(top: object) -> Iterator[tuple[Any, Any]]:
    holders = [top]
    for holder in holders:
        keys = holder if isinstance(holder, dict) else range(len(holder)) if isinstance(holder, list) else ()
        for key in keys:
            holders.append(holder[key])
            yield holder, key


def main(reader: str, folder: str, *arguments: str) -> None:
    # The readers load their formats when they need them, so the whole run stays inside this.
    with atheris.instrument_imports(include=["towpath"]):
        from soak.readers import TARGETS

        check = TARGETS[reader].check
        atheris.Setup(
            [sys.argv[0], *arguments], lambda data: check(data, Path(folder)), custom_mutator=mutate
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
