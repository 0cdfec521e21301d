import pytest

from tests.agents.harness import jsonl, recorded
from towpath.agents import readable
from towpath.core.model.config import Kind


def shown(kind, output):
    return list(readable(Kind(kind), output.splitlines(keepends=True)))


@pytest.mark.parametrize(
    "name", ["claude-partial_messages", "codex-success", "opencode-success", "gemini-success"]
)
def test_messages_calls_and_their_output_appear_once_and_in_order(name):
    lines = shown(name.partition("-")[0], recorded(name))
    call, *output, last_message, end = lines[lines.index("I will create the file.") + 1 :]
    assert call.startswith("> ") and "git commit" in call
    assert len(output) == 3 and all(line.startswith("  | ") for line in output)
    assert (last_message, end) == ("Created hello.txt and committed it.", "[finished]")


def test_retries_and_errors_are_shown():
    lines = shown("claude", recorded("claude-401"))
    assert "[retry 1: authentication_failed (HTTP 401)]" in lines
    assert lines[-1] == "[error: Invalid API key · Fix external API key]"


def test_a_commands_output_is_left_as_it_is():
    assert shown("command", b'one\n\n{"two": 2}\n\xff') == ["one", "", '{"two": 2}', "\ufffd"]


def test_pieces_of_a_message_are_joined():
    pieces = ({"type": "message", "role": "assistant", "delta": True, "content": c} for c in "one\ntwo")
    assert shown("gemini", jsonl(*pieces)) == ["one", "two"]


def test_long_output_keeps_its_start_and_its_end():
    output = "\n".join(map(str, range(1000)))
    lines = shown("gemini", jsonl({"type": "tool_result", "output": output}) + b"not JSON\n")
    assert (lines[0], lines[6], *lines[-2:]) == ("  | 0", "  | … 988 more lines", "  | 999", "not JSON")


def test_a_line_is_shown_before_the_next_is_read():
    lines = iter([jsonl({"type": "text", "part": {"text": "first"}}), b"second\n"])
    assert next(readable(Kind.OPENCODE, lines)) == "first"
    assert list(lines) == [b"second\n"]


def test_a_call_with_a_blank_name_is_still_shown():
    assert shown("gemini", jsonl({"type": "tool_use", "tool_name": " "})) == ["> tool"]
