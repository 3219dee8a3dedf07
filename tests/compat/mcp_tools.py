"""An MCP client that speaks plain JSON-RPC, as an installed one does, and the tools' schemas."""

import json
import subprocess
from contextlib import contextmanager

PROTOCOL = "2025-06-18"
REGISTERED = ("surrogate", "mcp")  # This is what `claude mcp add` was told to start.


@contextmanager
def connected(world):
    """Gives a function that sends one request and returns its result."""

    def send(method, params, **head):
        message = {"jsonrpc": "2.0", "method": method, "params": params, **head}
        print(json.dumps(message), file=server.stdin, flush=True)

    def request(method, **params):
        send(method, params, id=1)
        return next(reply for reply in map(json.loads, server.stdout) if "id" in reply)["result"]

    with world.spawn(*REGISTERED, stdin=subprocess.PIPE) as server:
        client = {"name": "compat", "version": "1"}
        hello = request("initialize", protocolVersion=PROTOCOL, capabilities={}, clientInfo=client)
        assert (hello["protocolVersion"], hello["serverInfo"]["name"]) == (PROTOCOL, "surrogate")
        send("notifications/initialized", {})
        yield request


def of_all(world):
    with connected(world) as request:
        return {tool["name"]: _tool(tool) for tool in request("tools/list")["tools"]}


def breaks(pinned, now):
    if now["read_only"] != pinned["read_only"]:
        yield f"read-only is now {now['read_only']}"
    yield from (f"{name} is required" for name in now["required"] if name not in pinned["required"])
    for name, argument in pinned["arguments"].items():
        found = now["arguments"].get(name)
        if found is None:
            yield f"{name} is gone"
        elif lost := [form for form in argument["accepts"] if form not in found["accepts"]]:
            yield f"{name} no longer accepts {lost}"
        elif "default" in argument and found.get("default", "nothing") != argument["default"]:
            yield f"{name} defaults to {found.get('default', 'nothing')}, not {argument['default']}"


def _tool(tool):
    schema = tool["inputSchema"]
    return {
        "read_only": bool(tool["annotations"].get("readOnlyHint")),
        "required": schema.get("required", []),
        "arguments": {name: _argument(one) for name, one in schema["properties"].items()},
    }


def _argument(schema):
    accepts = []
    for form in schema.get("anyOf", [schema]):
        form = {k: v for k, v in form.items() if k not in ("title", "description", "default")}
        # Each choice is a form of its own, so that a new choice is no break.
        accepts += [{"const": choice} for choice in form.get("enum", ())] or [form]
    return {"accepts": accepts} | ({"default": schema["default"]} if "default" in schema else {})
