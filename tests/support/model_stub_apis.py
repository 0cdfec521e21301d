"""The three wire formats that the model stub speaks. The error bodies imitate the providers'."""

import json
import time
from dataclasses import dataclass
from enum import StrEnum


class Mode(StrEnum):
    SUCCESS = "success"
    """One shell call, then a final message."""
    LOOP = "loop"
    """Shell calls without end."""
    SUBAGENT = "subagent"
    """The first call hands the work to a sub-agent (Claude Code and OpenCode)."""
    RATE_LIMIT = "rate-limit"
    """429, to be retried in two seconds."""
    USAGE_LIMIT = "usage-limit"
    """429, until the stub's `limit_seconds` have passed."""
    BAD_KEY = "bad-key"
    NO_CREDIT = "no-credit"
    """An empty account; for Gemini, a spent daily quota."""
    SERVER_ERROR = "server-error"
    OVERLOADED = "overloaded"
    HANG = "hang"
    """A reply that starts and never ends."""
    SILENT = "silent"
    """No reply at all."""
    DROP = "drop"
    """A reply that starts, and then the connection closes."""


@dataclass(frozen=True)
class Tokens:
    """In towpath's terms: `input` leaves out cached tokens, and `output` includes `reasoning`."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    reasoning: int = 0

    def __add__(self, other):
        return Tokens(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def counts(self):
        """The four counts of a usage record, in its order."""
        return self.input, self.cache_read, self.cache_write, self.output


@dataclass(frozen=True)
class Reply:
    id: str
    model: str
    text: str
    tokens: Tokens
    tool: str | None = None
    arguments: dict | None = None


def _texts(content):
    return [content] if isinstance(content, str) else [part["text"] for part in content if "text" in part]


class Anthropic:
    history, content, result_marker, default_shell = "messages", "content", '"tool_result"', "Bash"
    writes_cache = True

    def error(self, mode, wait):
        status, kind, message = {
            Mode.RATE_LIMIT: (429, "rate_limit_error", "This request would exceed 30,000 tokens per minute."),
            Mode.USAGE_LIMIT: (
                429,
                "rate_limit_error",
                "This request would exceed your account's rate limit.",
            ),
            Mode.BAD_KEY: (401, "authentication_error", "invalid x-api-key"),
            Mode.NO_CREDIT: (
                400,
                "invalid_request_error",
                "Your credit balance is too low to access the API.",
            ),
            Mode.SERVER_ERROR: (500, "api_error", "Internal server error"),
            Mode.OVERLOADED: (529, "overloaded_error", "Overloaded"),
        }[mode]
        headers = {"retry-after": wait} if status == 429 else {}
        if mode is Mode.USAGE_LIMIT:
            limit = {
                "status": "rejected",
                "reset": int(time.time()) + wait,
                "representative-claim": "five_hour",
            }
            headers |= {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
        return status, headers, {"type": "error", "error": {"type": kind, "message": message}}

    def whole(self, reply):
        content = [{"type": "text", "text": reply.text}]
        if reply.tool:
            call = {"id": f"toolu_{reply.id}", "name": reply.tool, "input": reply.arguments}
            content.append({"type": "tool_use", **call})
        return {
            "id": f"msg_{reply.id}",
            "type": "message",
            "role": "assistant",
            "model": reply.model,
            "content": content,
            "stop_reason": "tool_use" if reply.tool else "end_turn",
            "stop_sequence": None,
            "usage": {
                "input_tokens": reply.tokens.input,
                "cache_read_input_tokens": reply.tokens.cache_read,
                "cache_creation_input_tokens": reply.tokens.cache_write,
                "output_tokens": reply.tokens.output,
            },
        }

    def events(self, reply):
        message = self.whole(reply)
        opening = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
        yield {"type": "message_start", "message": message | opening}
        for index, block in enumerate(message["content"]):
            if block["type"] == "text":
                empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
            else:
                empty = {"input": {}}
                delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": reply.tokens.output}}
        yield {"type": "message_stop"}


class OpenAI:
    history, content, result_marker = "input", "content", '"function_call_output"'
    default_shell = "exec_command"
    writes_cache = False

    def error(self, mode, wait):
        status, code, message = {
            Mode.RATE_LIMIT: (429, "rate_limit_exceeded", "Rate limit reached. Please try again in 2s."),
            Mode.USAGE_LIMIT: (429, "usage_limit_reached", "The usage limit has been reached"),
            Mode.BAD_KEY: (401, "invalid_api_key", "Incorrect API key provided."),
            Mode.NO_CREDIT: (429, "insufficient_quota", "You exceeded your current quota."),
            Mode.SERVER_ERROR: (500, "server_error", "The server had an error."),
            Mode.OVERLOADED: (503, "server_is_overloaded", "Our servers are currently overloaded."),
        }[mode]
        error = {"type": code, "code": code, "message": message}
        if mode is Mode.USAGE_LIMIT:
            error |= {"plan_type": "plus", "resets_at": int(time.time()) + wait, "resets_in_seconds": wait}
        return status, {"retry-after": wait} if mode is Mode.RATE_LIMIT else {}, {"error": error}

    def whole(self, reply):
        text = {"type": "output_text", "text": reply.text, "annotations": []}
        output = [{"type": "message", "id": f"msg_{reply.id}", "role": "assistant", "content": [text]}]
        if reply.tool:
            ids = {"id": f"fc_{reply.id}", "call_id": f"call_{reply.id}"}
            call = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
            output.append({"type": "function_call", **ids, **call})
        tokens = reply.tokens
        return {
            "id": f"resp_{reply.id}",
            "object": "response",
            "created_at": int(time.time()),
            "model": reply.model,
            "status": "completed",
            "output": [item | {"status": "completed"} for item in output],
            "usage": {
                "input_tokens": tokens.input + tokens.cache_read,
                "input_tokens_details": {"cached_tokens": tokens.cache_read},
                "output_tokens": tokens.output,
                "output_tokens_details": {"reasoning_tokens": tokens.reasoning},
                "total_tokens": sum(tokens.counts),
            },
        }

    def events(self, reply):
        response = self.whole(reply)
        opening = {key: response[key] for key in ("id", "object", "created_at", "model")}
        yield {"type": "response.created", "response": opening}
        for index, item in enumerate(response["output"]):
            yield {"type": "response.output_item.added", "output_index": index, "item": item}
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        yield {"type": "response.completed", "response": response}


class Gemini:
    history, content, result_marker = "contents", "parts", '"functionResponse"'
    default_shell = "run_shell_command"
    writes_cache = False

    def error(self, mode, wait):
        rpc = "type.googleapis.com/google.rpc."
        retry = [{"@type": f"{rpc}RetryInfo", "retryDelay": f"{wait}s"}]
        daily = [{"@type": f"{rpc}QuotaFailure", "violations": [{"quotaId": "RequestsPerDayPerModel"}]}]
        status, kind, message, details = {
            Mode.RATE_LIMIT: (429, "RESOURCE_EXHAUSTED", "Resource has been exhausted.", retry),
            Mode.USAGE_LIMIT: (429, "RESOURCE_EXHAUSTED", "You have exhausted your capacity.", retry),
            Mode.BAD_KEY: (401, "UNAUTHENTICATED", "Request had invalid authentication credentials.", []),
            Mode.NO_CREDIT: (429, "RESOURCE_EXHAUSTED", "You exceeded your current quota.", daily),
            Mode.SERVER_ERROR: (500, "INTERNAL", "An internal error has occurred.", []),
            Mode.OVERLOADED: (503, "UNAVAILABLE", "The model is overloaded.", []),
        }[mode]
        return status, {}, {"error": {"code": status, "message": message, "status": kind, "details": details}}

    def whole(self, reply, text=None):
        parts = [{"text": reply.text if text is None else text}]
        if reply.tool:
            parts.append({"functionCall": {"name": reply.tool, "args": reply.arguments}})
        tokens = reply.tokens
        return self._chunk(reply, parts, finishReason="STOP") | {
            "usageMetadata": {
                "promptTokenCount": tokens.input + tokens.cache_read,
                "cachedContentTokenCount": tokens.cache_read,
                "candidatesTokenCount": tokens.output - tokens.reasoning,
                "thoughtsTokenCount": tokens.reasoning,
                "totalTokenCount": sum(tokens.counts),
            }
        }

    def events(self, reply):
        # Its CLI passes the pieces of a message on as they come, so cut one in the middle.
        middle = len(reply.text) // 2
        yield self._chunk(reply, [{"text": reply.text[:middle]}])
        yield self.whole(reply, reply.text[middle:])

    def _chunk(self, reply, parts, **more):
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0, **more}
        return {"candidates": [candidate], "modelVersion": reply.model, "responseId": f"resp_{reply.id}"}


def api_for(path):
    """The format that a request to this path is in, or None if it does not ask for a reply."""
    if path.endswith("/messages"):
        return Anthropic()
    if path.endswith("/responses"):
        return OpenAI()
    return Gemini() if "generatecontent" in path.lower() else None


def prompt_of(api, body):
    """All that the user's side has said: the prompt, among whatever the CLI adds to it."""
    said = [message[api.content] for message in body[api.history] if message.get("role") == "user"]
    return "\n".join(text for content in said for text in _texts(content))


def has_tool_result(api, body):
    return api.result_marker in json.dumps(body[api.history])


def tools_of(body):
    """The names of the tools on offer, however they are grouped."""

    def walk(tools):
        for tool in tools or []:
            if "name" in tool:
                yield tool["name"]
            yield from walk(tool.get("functionDeclarations") or tool.get("tools"))

    return tuple(walk(body.get("tools")))
