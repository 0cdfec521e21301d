"""Tasks that take no time, against the least that a shell script could do for each."""

from collections.abc import Iterator

from benchmarks.bench import WRITES_ITS_FILE, Figure, independent, scratch

_TASKS = 300
_LOOP = f"""
set -e
for TOWPATH_TASK in $(seq {_TASKS}); do
    export TOWPATH_TASK
    git worktree add -q -b "task$TOWPATH_TASK" ../tree
    (cd ../tree && sh ../agent.sh && git add --all && git commit -q -m "Task $TOWPATH_TASK")
    git merge -q "task$TOWPATH_TASK"
    git worktree remove ../tree
done
"""


def figures() -> Iterator[Figure]:
    with scratch() as bench:
        bench.configure(WRITES_ITS_FILE)
        shell = bench.time("sh", "-c", _LOOP)
    with scratch() as bench:
        own = bench.run(independent(_TASKS), WRITES_ITS_FILE)
    yield Figure(
        f"{_TASKS} tasks that take no time",
        own / shell,
        1,
        "× a shell loop",
        f"{own:.1f} s against {shell:.1f} s",
    )
