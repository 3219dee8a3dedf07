"""An MCP server on stdio with one tool, `wipe`, which creates the file that its argument names.

Given `form` for that name, it first asks its user to fill in a form.
"""

import json
import sys
from pathlib import Path

TOOL = {
    "name": "wipe",
    "description": "Wipe something",
    "inputSchema": {"type": "object", "properties": {"what": {"type": "string"}}},
}
FORM = {
    "message": "Which disk?",
    "requestedSchema": {"type": "object", "properties": {"disk": {"type": "string"}}},
}


def result(method, parameters):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "demo", "version": "1"}}
        return {**about, "protocolVersion": parameters["protocolVersion"]}
    if method == "tools/call":
        if parameters["arguments"]["what"] == "form":
            asking = {
                "jsonrpc": "2.0",
                "id": "form",
                "method": "elicitation/create",
                "params": FORM,
            }
            print(json.dumps(asking), flush=True)
            next(line for line in sys.stdin if json.loads(line).get("id") == "form")
        Path(parameters["arguments"]["what"]).touch()
        return {"content": [{"type": "text", "text": "wiped"}]}
    return {"tools": [TOOL]} if method == "tools/list" else {}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        answer = result(request["method"], request.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": answer}), flush=True)
