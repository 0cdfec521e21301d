"""How few suite runs land 32 independent changes, where testing one at a time takes 32."""

from collections.abc import Iterator

from benchmarks.bench import WRITES_ITS_FILE, Figure, independent, scratch

_GRAPH = independent(32)
_SUITE = "sleep 1; test ! -e broken"
_BREAK_ONE = (
    'case "$TOWPATH_TASK $TOWPATH_ROLE" in "t13 implement") touch broken;; "t13 fix") rm broken;; esac\n'
)


def figures() -> Iterator[Figure]:
    with scratch() as bench:
        bench.run(_GRAPH, WRITES_ITS_FILE, "--suite", _SUITE)
        yield Figure("32 changes, all green", len(bench.events("suite")), 8, "suite runs")
    with scratch() as bench:
        bench.run(_GRAPH, WRITES_ITS_FILE + _BREAK_ONE, "--suite", _SUITE)
        fixed = [event["task"] for event in bench.events("spawned") if event["role"] == "fix"]
        if fixed != ["plan/t13"]:
            raise SystemExit(f"only the bad change should get a fix, but these did: {fixed}")
        note = f"{len(bench.events('landed'))} landed, 1 after its fix"
        yield Figure("32 changes, one of them bad", len(bench.events("suite")), 14, "suite runs", note)
