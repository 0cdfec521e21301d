"""Formatting an attempt's output for a person to read."""

from collections.abc import Iterable, Iterator

from towpath.agents.adapters import adapter_for
from towpath.agents.output.lines import Lines
from towpath.agents.output.stream import LINE_CHARS, LogEntry, LogKind
from towpath.core.model.config import Agent, Kind
from towpath.core.model.wording import one_line, shorten

_SHOWN_LINES = 12
_SHOWN_CHARS = 400


def readable(kind: Kind, lines: Iterable[bytes]) -> Iterator[str]:
    """Yield the lines to print, without their ends, each as soon as it is complete."""
    stream = adapter_for(kind).stream(Agent(kind=kind), {})
    message = Lines(LINE_CHARS)
    for line in lines:
        for entry in stream.read(line.decode(errors="replace").removesuffix("\n") + "\n"):
            if entry.kind is LogKind.DELTA:
                yield from message.feed(entry.text).splitlines()
            else:
                yield from message.flush().splitlines()
                yield from _show(entry)
    yield from message.flush().splitlines()


def _show(entry: LogEntry) -> list[str]:
    match entry.kind:
        case LogKind.MESSAGE | LogKind.DELTA:
            return entry.text.splitlines()
        case LogKind.CALL:
            first, *rest = _abridge(entry.text) or ["tool"]
            return [f"> {first}", *(f"  {line}" for line in rest)]
        case LogKind.OUTPUT:
            return [f"  | {line}" for line in _abridge(entry.text)]
        case LogKind.NOTE:
            return [f"[{one_line(entry.text, 1000)}]"]
        case LogKind.NOISE:
            return _abridge(entry.text)


def _abridge(text: str) -> list[str]:
    """Keep the start and the end of a long text: commands say what they do first, and what went wrong last."""
    lines = text.rstrip().splitlines()
    if len(lines) > _SHOWN_LINES + 1:
        half = _SHOWN_LINES // 2
        lines = [*lines[:half], f"… {len(lines) - _SHOWN_LINES} more lines", *lines[-half:]]
    return [shorten(line, _SHOWN_CHARS) for line in lines]
