"""Tells whether a grant's commands and edits cover what an agent asks. It writes nothing."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from surrogate.agents import profiles
from surrogate.agents.interface import ToolRequest
from surrogate.agents.transcript_events import ToolCall
from surrogate.grants import paths
from surrogate.grants.commands import objection as objection_to_line
from surrogate.hook.records import Mark
from surrogate.model.settings import Settings
from surrogate.model.states import Asks, Source
from surrogate.system import processes


def request_of(agent: str, call: ToolCall) -> ToolRequest | None:
    """What a call that the hook has marked asks, if some grant could cover it."""
    read = profiles.request_reader(agent)
    try:
        (request,) = read(call) if read else ()
    except (AttributeError, LookupError, OSError, TypeError, ValueError):
        return None
    request = request._replace(id=request.id or call.id, is_final=call.asked)
    return request if _is_exact(request) else None


def requests_of(agent: str, marks: Mapping[str, Mark]) -> list[ToolRequest]:
    """The request of each mark. There are none if no grant could cover one of them."""
    calls = (
        ToolCall(
            mark.id or path, mark.tool, mark.input, mark.cwd, mark.details, True, mark.transcript
        )
        for path, mark in marks.items()
    )
    found = [request_of(agent, call) for call in calls]
    return [*filter(None, found)] if all(found) else []


def objection(
    request: ToolRequest,
    *,
    commands: Sequence[str],
    edits: bool,
    folder: str,
    pid: int,
    settings: Settings,
) -> str | None:
    """Why a grant does not cover this request, in words that quote none of it, or None if it does.

    `folder` is the real path of the session's own folder, and `pid` is that of its agent.
    """
    if not _is_exact(request):
        return "the request is not known to be only a command or an edit"
    if not (edits if request.edits else commands):
        return f"the grant covers no {'edits' if request.edits else 'commands'}"
    if not (variables := processes.environment(pid)):
        return "the agent's variables cannot be read"
    agent = Settings(variables, Path(variables.get("HOME") or settings.home), processes.cwd(pid))
    try:
        if request.edits:
            return paths.objection(request.edits, folder, agent, processes.argv(pid), settings)
        has_cdpath = bool(variables.get("CDPATH") or settings.environment.get("CDPATH"))
        return objection_to_line(request.command, commands, request.runs_in, folder, has_cdpath)
    except (ImportError, OSError, ValueError):
        return "what the request would touch cannot be told"


def _is_exact(request: ToolRequest) -> bool:
    is_from_hook = request.source == Source.HOOK and request.is_final
    does_one_thing = bool(request.edits) != os.path.isabs(request.runs_in)
    return request.asks == Asks.PERMISSION and is_from_hook and does_one_thing
