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

from surrogate.hook import answers, detached, judging, notices, recording, records, watcher_check
from surrogate.hook.notices import Notice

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
    may_be_granted = notice.event == notices.ASK and judging.grants_changed_at(folder)
    held = judging.Judging() if may_be_granted else None
    if recording.record(folder, notice, files, held):
        detached.start(*detached.front_end("history_feeder"), folder)
    if held and held.path and notice.takes_reply:
        _approve(agent, held.path, notice)
    elif held and held.path:
        answers.approve_by_key(held.path, notice.pid, agent, held.descriptor)


def _approve(agent: str, path: str, notice: Notice) -> None:
    """Approve the request if a grant covers it. If this fails, the agent asks as it would have."""

    def reply() -> None:
        # A pipe takes so short a write whole or not at all, even from a process that is killed.
        os.write(sys.stdout.fileno(), json.dumps(notices.APPROVAL).encode())

    # The notice is on record, so the launcher must not take a failure here for its loss.
    with suppress(Exception):
        from surrogate.api import this_process
        from surrogate.model.caller import Via
        from surrogate.oversight import approvals

        context = this_process.context(Via.HOOK, this_process.settings())
        approvals.by_reply(context, agent, path, notice, reply)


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
