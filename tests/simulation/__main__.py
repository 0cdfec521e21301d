"""`python -m tests.simulation FIRST LAST` runs a range of seeds. One seed alone is traced, step by step."""

import sys

from tests.simulation.simulator import simulate
from tests.simulation.world import Violation


def main(first, last=None):
    if last is None:
        simulate(first, trace=print)
        return 0
    failures = 0
    for seed in range(first, last + 1):
        try:
            simulate(seed)
        except Violation as violation:
            failures += 1
            print(violation, flush=True)
    print(f"{failures} of {last + 1 - first} seeds failed")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
