"""`surrogate-hook AGENT PID EVENT FILE…`: what an agent's launcher runs, with JSON on its input.

It starts for every tool call, so it does without typer and the rest of surrogate. Its launcher
hides any failure from the agent, and then runs it again with `lost` for the files. Those are
the files that each call of the hook depends on.
"""

import json
import os
import sys
from contextlib import suppress
from importlib import import_module
from types import ModuleType

from surrogate.hook import detached, notices, recording, records, watcher_check

USAGE = "surrogate-hook is for agents to call; `surrogate setup AGENT` installs it"


def main() -> None:
    try:
        agent, pid, event, *files = sys.argv[1:]
        caller = int(pid)
    except ValueError:
        sys.exit(USAGE)
    root = records.root(os.environ)
    if files == ["lost"]:
        # Of a daemon's conversations, the notice may have been about any.
        served = records.folders(
            root, records.folder_name(agent, records.conversation_key(caller, ""))
        )
        for folder in served or [os.path.join(root, records.folder_name(agent, caller))]:
            with suppress(FileNotFoundError):
                recording.record_loss(folder, event)
        return
    if watcher_check.is_missing(root):
        detached.start(*detached.front_end("watcher_starter"))
    dialect = _dialect(agent)
    notice = dialect.parsed(event, caller, json.load(sys.stdin.buffer))
    if notice.event == notices.CALL and (reason := _objection(notice.command)):
        print(json.dumps(dialect.denial(reason)))
        return
    folder = os.path.join(root, records.folder_name(agent, notice.key))
    if recording.record(folder, notice, files):
        detached.start(*detached.front_end("history_feeder"), folder)


def _dialect(agent: str) -> ModuleType:
    """The module with `parsed` and `denial` for this agent."""
    try:
        return import_module(f"surrogate.agents.{agent}.payloads")
    except ModuleNotFoundError:
        return notices


def _objection(command: str) -> str | None:
    if "tmux" not in command and "zmx" not in command:
        return None
    from surrogate.hook import raw_typing

    return raw_typing.objection(command)
