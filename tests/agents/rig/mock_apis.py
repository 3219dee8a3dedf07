"""A reply in the wire format of each API. Each function yields the lines of an event stream."""

import json


def event(kind, **data):
    return f"event: {kind}\n{data_line({'type': kind, **data})}"


def data_line(data):
    return f"data: {json.dumps(data)}\n\n"


def error(status, words):
    """One body that all four APIs' clients can read."""
    kinds = {400: "invalid_request_error", 429: "rate_limit_error"}
    details = {"type": kinds.get(status, "overloaded_error"), "code": status, "message": words}
    return {"type": "error", "error": details}


def shell_tool(tools):
    return next(name for name in tools if name.lower() in ("bash", "run_shell_command"))


def anthropic(n, body, chunks, calls, tokens):
    usage = {"input_tokens": tokens, "output_tokens": 1}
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
    yield event("message_delta", delta=stop, usage={"output_tokens": 5})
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
        yield event("response.output_item.done", output_index=i, item=made)
    usage = {"input_tokens": tokens, "output_tokens": 5, "total_tokens": tokens + 5}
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
    usage = {"prompt_tokens": tokens, "completion_tokens": 5, "total_tokens": tokens + 5}
    yield chunk({}, "tool_calls" if calls else "stop", usage=usage)
    yield "data: [DONE]\n\n"


def gemini(n, body, chunks, calls, tokens):
    for c in chunks:
        yield data_line(gemini_reply({"text": c}))
    parts = []
    for call in calls:
        name, args = call.tool or ("run_shell_command", {"command": call.command})
        parts.append({"functionCall": {"name": name, "args": args}})
    usage = {"promptTokenCount": tokens, "candidatesTokenCount": 5, "totalTokenCount": tokens + 5}
    last = gemini_reply(*parts or [{"text": " "}], finishReason="STOP")
    yield data_line({**last, "usageMetadata": usage})


def gemini_reply(*parts, **more):
    return {"candidates": [{"content": {"role": "model", "parts": parts}, **more}]}


def streamed(path):
    by_path = {"/messages": anthropic, "/responses": responses, "/chat/": chat_completions}
    return next((api for part, api in by_path.items() if part in path), gemini)


def whole(path, n, body):
    """The reply to a side request that does not stream, or None if this one streams."""
    if ":generateContent" in path:
        return gemini_reply({"text": "{}"}, finishReason="STOP")
    if body.get("stream") or ":stream" in path:
        return None
    said = {"id": f"msg_{n}", "role": "assistant", "model": body.get("model")}
    if "/chat/" in path:
        message = {"role": "assistant", "content": "ok"}
        usage = {"prompt_tokens": 10, "completion_tokens": 1}
        return {**said, "choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}
    said |= {"type": "message", "content": [{"type": "text", "text": "ok"}]}
    return {**said, "stop_reason": "end_turn", "usage": {"input_tokens": 10, "output_tokens": 1}}
