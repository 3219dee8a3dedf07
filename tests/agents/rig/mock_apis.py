"""A reply in the wire format of each API. Each function yields the lines of an event stream."""

import json
import math
import time
from collections import namedtuple

# No token is in two of the first four. `reasoning` is a part of `output`.
Tokens = namedtuple("Tokens", "input output cache_read cache_write reasoning")


def tokens_of(n, path):
    """The counts of request `n`. They differ from its neighbours', and fill no context."""
    written = 0 if "/models/" in path else 50 + n % 43  # Gemini's API counts no cache writes.
    return Tokens(300 + n * 7 % 211, 20 + n % 17, 500 + n * 11 % 307, written, 3 + n % 7)


def at_start(tokens):
    """The counts when a reply has only begun."""
    return tokens._replace(output=1, reasoning=0)


def anthropic_usage(tokens):
    return {
        "input_tokens": tokens.input,
        "output_tokens": tokens.output,
        "cache_read_input_tokens": tokens.cache_read,
        "cache_creation_input_tokens": tokens.cache_write,
    }


def openai_usage(tokens, given, made):
    """OpenAI's two APIs have their own words for what the model was given and what it made."""
    prompt = tokens.input + tokens.cache_read + tokens.cache_write
    cache = {"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write}
    return {
        f"{given}_tokens": prompt,
        f"{given}_tokens_details": cache,
        f"{made}_tokens": tokens.output,
        f"{made}_tokens_details": {"reasoning_tokens": tokens.reasoning},
        "total_tokens": prompt + tokens.output,
    }


def gemini_usage(tokens):
    prompt = tokens.input + tokens.cache_read
    return {
        "promptTokenCount": prompt,
        "cachedContentTokenCount": tokens.cache_read,
        "candidatesTokenCount": tokens.output - tokens.reasoning,
        "thoughtsTokenCount": tokens.reasoning,
        "totalTokenCount": prompt + tokens.output,
    }


def event(kind, **data):
    return f"event: {kind}\n{data_line({'type': kind, **data})}"


def data_line(data):
    return f"data: {json.dumps(data)}\n\n"


def error(status, words):
    """One body that all four APIs' clients can read."""
    kinds = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}
    details = {"type": kinds.get(status, "overloaded_error"), "code": status, "message": words}
    return {"type": "error", "error": details}


def usage_limit(path, reset):
    """The body and the headers of the 429 for a used-up allowance that is reset at this time."""
    left = math.ceil(reset - time.time())
    if "/messages" in path:  # This is the five-hour window of a Claude plan.
        facts = {"status": "rejected", "reset": reset, "representative-claim": "five_hour"}
        facts |= {"5h-status": "rejected", "5h-reset": reset, "5h-utilization": 1.0}
        facts |= {"overage-status": "rejected", "overage-disabled-reason": "org_level_disabled"}
        headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in facts.items()}
        words = "This request would exceed your account's rate limit. Please try again later."
        body = {"type": "error", "error": {"type": "rate_limit_error", "message": words}}
        return body, {**headers, "retry-after": left}
    if "/responses" in path:  # This is the five-hour window of a ChatGPT plan.
        facts = {"used-percent": 100, "window-minutes": 300, "reset-at": reset}
        details = {"type": "usage_limit_reached", "message": "The usage limit has been reached"}
        details |= {"plan_type": "plus", "resets_at": reset, "resets_in_seconds": left}
        return {"error": details}, {f"x-codex-primary-{k}": value for k, value in facts.items()}
    if "/chat/" in path:
        words = f"Rate limit reached on requests per day (RPD). Please try again in {left}s."
        details = {"message": words, "type": "requests", "code": "rate_limit_exceeded"}
        return {"error": details}, {"retry-after": left}
    rpc = "type.googleapis.com/google.rpc."  # This is the daily quota of a key for Gemini's API.
    quota = {"quotaId": "GenerateRequestsPerDayPerProjectPerModel", "quotaValue": "1000"}
    more = [{"@type": f"{rpc}QuotaFailure", "violations": [quota]}]
    more.append({"@type": f"{rpc}RetryInfo", "retryDelay": f"{left}s"})
    words = "You exceeded your current quota, please check your plan and billing details."
    words += f"\nPlease retry in {left}s."
    details = {"code": 429, "message": words, "status": "RESOURCE_EXHAUSTED", "details": more}
    return {"error": details}, {}


def shell_tool(tools):
    return next(name for name in tools if name.lower() in ("bash", "run_shell_command"))


def anthropic(n, body, chunks, calls, tokens):
    usage = anthropic_usage(at_start(tokens))
    message = {"id": f"msg_{n}", "type": "message", "role": "assistant", "content": []}
    yield event("message_start", message={**message, "model": body.get("model"), "usage": usage})
    yield event("content_block_start", index=0, content_block={"type": "text", "text": ""})
    for c in chunks:
        yield event("content_block_delta", index=0, delta={"type": "text_delta", "text": c})
    yield event("content_block_stop", index=0)
    for i, call in enumerate(calls, 1):
        name = shell_tool(tool["name"] for tool in body["tools"])
        args = {"command": call.command, "description": "Create a marker file"}
        if call.write and name == "Bash":
            name, args = "Write", {"file_path": call.write, "content": "marker\n"}
        name, args = call.tool or (name, args)
        block = {"type": "tool_use", "id": f"toolu_{n}_{i}", "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(args)}
        yield event("content_block_start", index=i, content_block=block)
        yield event("content_block_delta", index=i, delta=delta)
        yield event("content_block_stop", index=i)
    stop = {"stop_reason": "tool_use" if calls else "end_turn"}
    yield event("message_delta", delta=stop, usage={"output_tokens": tokens.output})
    yield event("message_stop")


def responses(n, body, chunks, calls, tokens):
    item, text = {"type": "message", "role": "assistant", "id": f"msg_{n}", "content": []}, ""
    yield event("response.created", response={"id": f"resp_{n}"})
    yield event("response.output_item.added", output_index=0, item=item)
    for c in chunks:
        text += c
        place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
        yield event("response.output_text.delta", **place, delta=c)
    whole = {**item, "content": [{"type": "output_text", "text": text}]}
    yield event("response.output_item.done", output_index=0, item=whole)
    for i, call in enumerate(calls, 1):
        ask = {"sandbox_permissions": "require_escalated", "justification": "Create a marker file?"}
        args = {"cmd": call.command, **(ask if call.escalate else {})}
        name, args = call.tool or ("exec_command", args)
        namespace, _, name = name.rpartition(".")
        made = {"type": "function_call", "call_id": f"call_{n}_{i}", "name": name}
        made |= {"arguments": json.dumps(args)} | ({"namespace": namespace} if namespace else {})
        if set(args) == {"freeform"}:  # Such a tool, as `apply_patch`, takes text and no JSON.
            del made["arguments"]
            made |= {"type": "custom_tool_call", "input": args["freeform"]}
        yield event("response.output_item.done", output_index=i, item=made)
    usage = openai_usage(tokens, "input", "output")
    yield event("response.completed", response={"id": f"resp_{n}", "usage": usage})


def chat_completions(n, body, chunks, calls, tokens):
    def chunk(delta, finish=None, **more):
        head = {"id": f"chat_{n}", "object": "chat.completion.chunk", "model": body.get("model")}
        choice = {"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": finish}
        return data_line({**head, "created": 0, "choices": [choice], **more})

    for c in chunks:
        yield chunk({"content": c})
    for i, call in enumerate(calls, 1):
        name = shell_tool(tool["function"]["name"] for tool in body["tools"])
        name, args = call.tool or (name, {"command": call.command})
        function = {"name": name, "arguments": json.dumps(args)}
        made = {"index": i - 1, "id": f"call_{n}_{i}", "type": "function", "function": function}
        yield chunk({"tool_calls": [made]})
    usage = openai_usage(tokens, "prompt", "completion")
    yield chunk({}, "tool_calls" if calls else "stop", usage=usage)
    yield "data: [DONE]\n\n"


def gemini(n, body, chunks, calls, tokens):
    for c in chunks:
        yield data_line(gemini_reply(at_start(tokens), {"text": c}))
    parts = []
    for call in calls:
        name, args = call.tool or ("run_shell_command", {"command": call.command})
        parts.append({"functionCall": {"name": name, "args": args}})
    yield data_line(gemini_reply(tokens, *parts or [{"text": " "}], finishReason="STOP"))


def gemini_reply(tokens, *parts, **more):
    candidate = {"content": {"role": "model", "parts": parts}, **more}
    return {"candidates": [candidate], "usageMetadata": gemini_usage(tokens)}


def streamed(path):
    by_path = {"/messages": anthropic, "/responses": responses, "/chat/": chat_completions}
    return next((api for part, api in by_path.items() if part in path), gemini)


def whole(path, n, body, tokens):
    """The reply to a side request that does not stream, or None if this one streams."""
    if ":generateContent" in path:
        return gemini_reply(tokens, {"text": "{}"}, finishReason="STOP")
    if body.get("stream") or ":stream" in path:
        return None
    said = {"id": f"msg_{n}", "role": "assistant", "model": body.get("model")}
    if "/chat/" in path:
        message = {"role": "assistant", "content": "ok"}
        usage = openai_usage(tokens, "prompt", "completion")
        return {**said, "choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}
    said |= {"type": "message", "content": [{"type": "text", "text": "ok"}]}
    return {**said, "stop_reason": "end_turn", "usage": anthropic_usage(tokens)}
