"""When a limit ends, from the words of a limit message."""

import re
from datetime import datetime, timedelta, tzinfo

_EPOCH = r"limit reached\|(\d{10})\b"
_SPAN = r"(\d{1,9}(?:\.\d{1,9})?) ?(ms|d|h|m|s)(?:ays?|ours?|in(?:ute)?s?|ec(?:ond)?s?)?(?![a-z])"
_WAIT = rf"(?:again|retry|resets?) (?:in|after) ((?:{_SPAN}[ ,]*(?:and )?)+)"
_CLOCK = (
    r"(?:resets?|again) (?:at |after |on )?"
    r"(?:(?P<month>[a-z]{3})[a-z]* (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?:(?P<year>\d{4}),? )?(?:at )?)?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d))?\s?(?P<half>[ap])m(?: \((?P<zone>[\w/+-]+)\))?"
)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_OVERRUN = timedelta(hours=1)
"""Limits can outlast their stated time. A time that has only just passed does not mean tomorrow."""


def reset_time(message: str, now: float, zone: str | None) -> float | None:
    """The time that a message printed at `now` names, if it is still to come.

    `zone` is the CLI's `TZ`, which applies where the message names no zone of its own.
    """
    if found := re.search(_EPOCH, message):
        moment: float | None = float(found[1])
    elif found := re.search(_WAIT, message, re.IGNORECASE):
        spans = re.findall(_SPAN, found[1].lower())
        moment = now + sum(float(amount) * _SECONDS[unit] for amount, unit in spans if unit in _SECONDS)
    elif found := re.search(_CLOCK, message, re.IGNORECASE):
        moment = _on_the_clock(found, now, found["zone"] or zone)
    else:
        return None
    return moment if moment is not None and moment > now else None


def _on_the_clock(found: re.Match[str], now: float, zone: str | None) -> float | None:
    hour = int(found["hour"]) % 12 + (12 if found["half"].lower() == "p" else 0)
    try:
        today = datetime.fromtimestamp(now, _time_zone(zone))
        moment = today.replace(hour=hour, minute=int(found["minute"] or 0), second=0, microsecond=0)
        if found["month"]:
            month = _MONTHS.index(found["month"].lower()) + 1
            year = int(found["year"] or today.year + (month < today.month - 6))
            moment = moment.replace(year=year, month=month, day=int(found["day"]))
        elif moment < today - _OVERRUN:
            moment += timedelta(days=1)
        return moment.timestamp()
    except (ValueError, LookupError, OverflowError, OSError):
        # No such date or zone. Without a reset time the agent is held for a backoff.
        return None


def _time_zone(name: str | None) -> tzinfo | None:
    from zoneinfo import ZoneInfo

    return ZoneInfo(name.removeprefix(":")) if name else None
