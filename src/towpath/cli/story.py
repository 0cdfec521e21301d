"""Journal entries as sentences."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING

from towpath.cli.common import counted, duration, one_line

if TYPE_CHECKING:
    from towpath.api.views import EventView

_STANDARD = ("seq", "at", "type", "task")
_NEWS = {
    *("spawned", "check", "review", "superseded", "transient", "stopping", "held", "released"),
    *(
        "suite",
        "focused",
        "blamed",
        "flaky",
        "evicted",
        "dissolved",
        "split",
        "conflict",
        "target-moved",
        "landed",
    ),
    *("paused", "resumed", "stopped", "warning", "git-failed", "internal-error"),
}


def line(event: EventView, *, with_task: bool = True) -> str:
    at = datetime.fromisoformat(event["at"]).astimezone().strftime("%H:%M:%S")
    subject = (event["task"] or event.get("target") or event.get("batch")) if with_task else None
    sentence = _SENTENCES.get(event["type"], _fields)(event)
    return f"{at}  " + one_line(f"{subject}: {sentence}" if subject else sentence, 400)


def is_news(event: EventView) -> bool:
    """Whether someone who watches a run wants a line for it."""
    if event["type"] == "status":
        return (
            event["status"] in ("blocked", "failed", "cancelled") and event["reason"] != "dependency-failed"
        )
    if event["type"] == "verified":
        return event["no_change"] is not None
    return event["type"] in _NEWS


def _fields(event: EventView) -> str:
    detail = event.get("detail")
    rest = {
        key: value for key, value in event.items() if key not in _STANDARD and value not in (None, [], False)
    }
    said = detail or ", ".join(f"{key} {value}" for key, value in rest.items())
    return f"{event['type']}: {said}" if said else str(event["type"])


def _because(head: str, event: EventView) -> str:
    return f"{head}: {event['detail']}" if event.get("detail") else head


def _status(event: EventView) -> str:
    reason = event["reason"] if event["reason"] != "working" else None
    return _because(f"{event['status']} ({reason})" if reason else event["status"], event)


def _spawned(event: EventView) -> str:
    model = f", {event['model']}" if event["model"] else ""
    return f"{event['role']} by {event['agent']} ({event['tier']}{model})"


def _exited(event: EventView) -> str:
    how = (
        "was stopped"
        if event["stopped"]
        else "was lost"
        if event["code"] is None
        else f"exited {event['code']}"
    )
    cost = f", ${event['usd']:.2f}" if event["usd"] is not None else ""
    return f"{event['agent']} {how} after {duration(event['seconds'])}{cost}"


def _verdict(event: EventView) -> str:
    return {"passed": "passed", "failed": "failed"}.get(event["verdict"], "gave no verdict") + (
        "" if event["verdict"] == "passed" else f" ({event['ending']})"
    )


def _check(event: EventView) -> str:
    return f"check {_verdict(event)}{' on the base' if event['on_base'] else ''}: {event['command']}"


def _suite(event: EventView) -> str:
    what = f"with {counted(len(event['tasks']), 'change')}" if event["tasks"] else "on the base"
    failed = f": {', '.join(event['failed'][:5])}" if event["failed"] else ""
    missing = f"; no report: {event['report_missing']}" if event["report_missing"] else ""
    return f"{'focused run' if event['type'] == 'focused' else 'suite'} {_verdict(event)} {what}{failed}{missing}"


def _review(event: EventView) -> str:
    if event["verdict"] == "changes":
        return "the review asks for changes: " + "; ".join(event["findings"])
    return "the review approves" if event["verdict"] else str(event["detail"])


def _verified(event: EventView) -> str:
    return (
        f"needs no change, says the agent: {event['no_change']}"
        if event["no_change"] is not None
        else "verified"
    )


_SENTENCES: dict[str, Callable[[EventView], str]] = {
    "status": _status,
    "spawned": _spawned,
    "exited": _exited,
    "check": _check,
    "suite": _suite,
    "focused": _suite,
    "review": _review,
    "verified": _verified,
    "saved": lambda event: f"work saved as {event['ref']}",
    "slot-released": lambda event: f"gave up its slot ({event['reason']})",
    "refused": lambda event: _because(f"refused ({event['reason']})", event),
    "landed": lambda event: f"landed as {event['commit'][:10]}",
    "conflict": lambda event: f"conflicts in {', '.join(event['paths'][:5])}",
    "superseded": lambda event: _because(f"escalated to the tier {event['tier']}", event),
    "held": lambda event: _because(f"{event['agent']} is held ({event['reason']})", event),
    "released": lambda event: f"{event['agent']} is no longer held",
    "flaky": lambda event: f"the suite is flaky: it failed, then passed, at {event['commit'][:10]}",
    "target-moved": lambda _: "it moved meanwhile, so the train is stacked and tested again",
    "stopped": lambda event: "finishing what is running" if event["drain"] else "stopping",
}
