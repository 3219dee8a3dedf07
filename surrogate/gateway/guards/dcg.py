"""The user's own install of DCG, the destructive command guard, if there is one."""

import os
from shutil import which

from surrogate.gateway.guards import keyboard
from surrogate.gateway.guards.call import Call
from surrogate.model import keys
from surrogate.model.errors import Error, Refused
from surrogate.system import programs
from surrogate.system.jsonl import parsed

TIMEOUT = 5.0
_ITS_OWN_FLAGS = ("-h", "--help", "-V", "--version")  # it obeys these even after `--`


def dcg(call: Call) -> None:
    if call.action not in ("type", "send", "run", "new") or not which("dcg"):
        return
    keyboard.adds_to_unseen_line(call, "dcg")
    # A command can be spelled over several calls, so it is also judged with what came before.
    earlier = "" if call.action in ("run", "new") else call.memory.get("line", "")
    if call.action == "send":
        readings = [keys.line_after(line, call.data) for line in ("", earlier)]
    else:
        readings = [line + call.request.text for line in ("", earlier)]
    for reading in dict.fromkeys(reading.strip("\n") for reading in readings):
        if reading.strip() and (cause := objection(reading)):
            way = "surrogate help new" if call.action == "new" else call.command("handoff")
            raise Refused("dcg", cause, way)


def objection(text: str) -> str | None:
    """Why this text may not run. Only DCG's JSON is a verdict: its status means many things."""
    if not (program := which("dcg")):
        return None
    # Variables, and files at the folder's git root, change its answers; an agent can write both.
    env = {key: value for key, value in os.environ.items() if not key.startswith("DCG_")}
    argv = [
        os.path.abspath(program),
        "--robot",
        "test",
        "--",
        text + " " * (text in _ITS_OWN_FLAGS),
    ]
    try:
        done = programs.run(argv, env=env, cwd="/", timeout=TIMEOUT)
    except (Error, OSError, ValueError) as error:
        return f"DCG could not judge the text: {error}"
    verdict = parsed(done.out.encode()) or {}
    if verdict.get("decision") == "deny":
        return f"DCG denies this ({verdict.get('rule_id')}): {verdict.get('reason')}"
    if verdict.get("decision") == "allow" and done.status == 0:
        return None
    return f"DCG gave no verdict (exit status {done.status})"
