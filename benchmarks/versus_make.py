"""towpath against `make -j8`, on the same graph and the same sleeping commands. make has no git to run."""

import random
from collections.abc import Iterator

from benchmarks.bench import SLOTS, Figure, scratch

BAR = 1.15


def figures() -> Iterator[Figure]:
    chance = random.Random(1)
    ids = [f"t{number}" for number in range(64)]
    yield _race("48 independent tasks of 1 to 5 s", {id: [] for id in ids[:48]}, (1, 5), chance)
    yield _race(
        "a chain of twelve 1 s tasks", {id: ids[:n][-1:] for n, id in enumerate(ids[:12])}, (1, 1), chance
    )
    graph = {id: chance.sample(ids[:n], min(n, chance.randint(0, 2))) for n, id in enumerate(ids)}
    yield _race("a random graph of 64 tasks of 1 to 3 s", graph, (1, 3), chance)


def _race(name: str, graph: dict[str, list[str]], span: tuple[int, int], chance: random.Random) -> Figure:
    commands = {id: f"sleep {chance.uniform(*span):.2f}; echo {id} > {id}.txt" for id in graph}
    with scratch() as bench:
        rules = [f"{id}: {' '.join(graph[id])}\n\t@{command}\n" for id, command in commands.items()]
        (bench.folder / "Makefile").write_text(f"all: {' '.join(graph)}\n" + "".join(rules))
        make = bench.time("make", f"-j{SLOTS}", "-C", str(bench.folder))
        cases = "".join(f"{id}) {command};;\n" for id, command in commands.items())
        own = bench.run(graph, f"case $TOWPATH_TASK in\n{cases}esac\n")
    return Figure(name, own / make, BAR, "× make", f"{own:.1f} s against {make:.1f} s")
