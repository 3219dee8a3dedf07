"""The user's own install of DCG, the destructive command guard, if there is one."""

from typing import NamedTuple

from surrogate.gateway.guards import keyboard
from surrogate.gateway.guards.call import Call
from surrogate.model import keys
from surrogate.model.actions import Trait
from surrogate.model.errors import Error, Refused, Undecided
from surrogate.model.settings import Settings
from surrogate.system import programs

TIMEOUT = 5.0
_ITS_OWN_FLAGS = ("-h", "--help", "-V", "--version")  # DCG obeys these even after `--`.


class Objection(NamedTuple):
    cause: str
    is_denial: bool = False  # Otherwise DCG gave no verdict.


def dcg(call: Call) -> None:
    if not (
        call.action.adds_to_line or call.action.has(Trait.RUNS_COMMAND)
    ) or not call.settings.which("dcg"):
        return
    keyboard.adds_to_unseen_line(call, "dcg")
    # A command can be spelled over several calls, so it is also judged with what came before.
    earlier = "" if call.action.has(Trait.RUNS_COMMAND) else call.memory.get("line", "")
    if call.action.sends_raw_keys:
        readings = [keys.line_after(line, call.data) for line in ("", earlier)]
    else:
        readings = [line + call.request.text for line in ("", earlier)]
    for reading in dict.fromkeys(reading.strip("\n") for reading in readings):
        if reading.strip() and (found := objection(call.settings, reading)):
            kind = Refused if found.is_denial else Undecided
            raise kind("dcg", found.cause, call.ask_a_person())


def objection(settings: Settings, text: str) -> Objection | None:
    """Why this text may not run. Only DCG's JSON is a verdict: its status means many things."""
    if not (program := settings.which("dcg")):
        return None
    from surrogate.system import json_io  # Most machines have no DCG, and need not import it.

    # Variables, and files at the folder's git root, change its answers; an agent can write both.
    env = {key: value for key, value in settings.environment.items() if not key.startswith("DCG_")}
    argv = [
        settings.absolute(program),
        "--robot",
        "test",
        "--",
        text + " " * (text in _ITS_OWN_FLAGS),
    ]
    try:
        done = programs.run(argv, env=env, cwd="/", timeout=TIMEOUT, label="test")
    except (Error, OSError, ValueError) as error:
        return Objection(f"DCG could not judge the text: {error}")
    verdict = json_io.object_in(done.out.encode()) or {}
    if verdict.get("decision") == "deny":
        cause = f"DCG denies this ({verdict.get('rule_id')}): {verdict.get('reason')}"
        return Objection(cause, is_denial=True)
    if verdict.get("decision") == "allow" and done.status == 0:
        return None
    return Objection(f"DCG gave no verdict (exit status {done.status})")
