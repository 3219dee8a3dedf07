"""Reads what an agent's hook has recorded, and tells how far that can be relied on.

A record counts only for the process that it names. A hook can also fall silent, as when its user
switches it off, so the transcript must tell of no turn or call that the hook has missed.
"""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from surrogate.agents import profiles
from surrogate.agents.profiles import Profile
from surrogate.detect.observation import Observation
from surrogate.hook import records
from surrogate.hook.records import HookRecord, Mark
from surrogate.model.states import Status
from surrogate.store import session_state
from surrogate.store.session_state import SessionState
from surrogate.system import processes

if TYPE_CHECKING:
    from surrogate.agents.interface import Daemon
    from surrogate.detect.transcript import Transcript

RECORDS_WITHIN = 5.0  # An agent records a message within this many seconds of telling its hook.
MENU_OPENS_WITHIN = 2.0
ASKS_WITHIN = 120.0  # A call that asks has shown its dialog within this time, slow hooks and all.


def record_of(seen: Observation, profile: Profile) -> HookRecord | None:
    """The record of the agent that has the keyboard. None if no hook has spoken for it."""
    if profile.is_generic:
        return None
    pid = seen.program.pid
    process = processes.identity(pid)
    root = _root(pid, process)
    if profile.name in profiles.having("daemon.py"):
        found = _record_of_thread(seen._replace(profile=profile), root)
    else:
        state = records.state(folder := os.path.join(root, records.folder_name(profile.name, pid)))
        found = HookRecord(folder, state) if state and state.process == process else None
    return found if found and all(map(os.path.exists, found.state.files)) else None


def _record_of_thread(seen: Observation, root: str) -> HookRecord | None:
    """The record of the thread on show, where a daemon calls the hook for many sessions."""
    assert seen.profile
    folders = records.folders(root, records.folder_name(seen.profile.name, ""))
    if not (folders and (daemon := profiles.daemon(seen.profile.name))):
        return None
    if not (thread := _thread_on_show(seen, daemon)):
        return None
    states = {folder: records.state(folder) for folder in folders if folder.endswith(f"-{thread}")}
    live = [
        HookRecord(folder, state)
        for folder, state in states.items()
        if state and processes.still_runs(state.pid, state.at, state.process)
    ]
    return live[0] if len(live) == 1 and daemon.runs_hook(seen.program.pid) else None


def _thread_on_show(seen: Observation, daemon: "Daemon") -> str | None:
    """The id of the thread that the agent shows, unless that is in doubt."""
    footer = "\n".join(seen.screen.rows[seen.box.bottom + 1 :]) if seen.box else ""
    threads = daemon.threads_shown(seen.program.pid, seen.screen.title, footer)
    if threads is not None or seen.box:
        return threads.pop() if threads and len(threads) == 1 else None
    # A dialog hides the footer, and zmx gives no title. With no box no sender is freed, so the
    # words on the screen are evidence enough.
    from surrogate.detect import conversation

    with suppress(OSError):
        shown = conversation.on_show(seen, session_state.load(seen.session).get("message"))
        return shown.reader.id(shown.path) if shown else None
    return None


@lru_cache(maxsize=256)
def _root(pid: int, process: str) -> str:
    """Where this agent's hook writes. That goes by the agent's variables, not by the caller's."""
    return records.root(processes.environment(pid))


def is_hooked(seen: Observation) -> bool | None:
    """Whether its agent's hook speaks. None for what is no agent, or is out of sight behind ssh."""
    if not seen.profile or seen.program.is_remote:
        return None
    if not seen.hook:
        return False
    from surrogate.detect import conversation

    try:
        found = conversation.named_by_hook(seen)
        return not (found and _is_behind(seen, found))
    except OSError:
        return None


def is_clear(seen: Observation) -> bool:
    """Whether the hook has seen this turn begin, and no call that may ask is pending."""
    hook = seen.hook
    if not (hook and hook.state.in_turn and seen.status in (Status.RUNNING, Status.IDLE)):
        return False
    # Text in the box keeps back more than a hook does, such as Claude Code's menu about limits.
    if seen.profile and (seen.profile.defers_messages or seen.profile.holds_dialogs):
        return False
    if not records.is_unbroken(hook.state):
        return False
    with suppress(OSError):  # Records that cannot be read may tell of a call.
        is_barred = pending(seen) or records.is_locked(hook.folder)
        return not (is_barred or _has_missed_something(seen) or _may_ask_unheld(seen))
    return False


def _may_ask_unheld(seen: Observation) -> bool:
    """Whether an agent with a daemon may ask, or stop, in a way that its hook cannot hold back."""
    assert seen.hook
    if not (daemon := seen.profile and profiles.daemon(seen.profile.name)):
        return False
    # A decline ends the turn only after the call's result is on record. A message that comes
    # between the two is put back in the box, so only the hook's word ends a call that has asked.
    marks = records.marks(seen.hook.folder).values()
    may_be_ending = any(mark.asked and not mark.subagent for mark in marks)
    return not seen.box or may_be_ending or daemon.nears_limit(Path(seen.hook.state.transcript))


def may_open_field(seen: Observation) -> bool:
    """Whether a pending call may be about to open a dialog that would take a paste.

    One that asked long ago has had its dialog. A decline leaves such a mark behind.
    """
    assert seen.profile
    tools, since = ("", *seen.profile.tools_with_field), time.time() - ASKS_WITHIN
    try:
        marks = pending(seen).values()
    except OSError:
        return True
    return any(mark.tool in tools and (not mark.asked or mark.at > since) for mark in marks)


def is_yet_to_tell(seen: Observation, stored: SessionState) -> bool:
    """Whether a message was just submitted, and the hook may be about to tell of its turn."""
    hook, profile, message = seen.hook, seen.profile, stored.get("message")
    if not (hook and profile and message) or hook.state.in_turn or profile.defers_messages:
        return False
    return time.time() - message["sent"] < RECORDS_WITHIN


def may_open_menu(stored: SessionState) -> bool:
    """Whether a slash command was just submitted. No hook holds back the menu that it may open."""
    is_recent = time.time() - stored.get("entered", 0.0) < MENU_OPENS_WITHIN
    return is_recent and not stored.get("staged")  # A message stays on record as staged.


def pending(seen: Observation) -> dict[str, Mark]:
    """The marks of the calls that have not ended, by their paths. It may raise OSError.

    Some agents tell their hook nothing of a call that was declined, but record its result.
    """
    marks = records.marks(seen.hook.folder) if seen.hook else {}
    # A hook that has missed a turn still has the marks of an earlier one's declined calls.
    if marks and seen.profile and seen.profile.defers_messages and is_hooked(seen) is False:
        return {}
    finished = (
        _finished_calls(seen, marks.values()) if any(mark.id for mark in marks.values()) else ()
    )
    return {path: mark for path, mark in marks.items() if mark.id not in finished}


def _finished_calls(seen: Observation, marks: Iterable[Mark]) -> set[str]:
    from surrogate.detect import conversation, tool_calls

    if not (found := conversation.named_by_hook(seen)):
        return set()
    paths = {Path(mark.transcript) if mark.transcript else found.path for mark in marks}
    return {call for path in paths for call in tool_calls.with_result(found._replace(path=path))}


def _has_missed_something(seen: Observation) -> bool:
    """Whether the transcript has a pending call, or a later turn than the hook knows of."""
    from surrogate.detect import conversation, tool_calls

    assert seen.hook
    if not (found := conversation.named_by_hook(seen)):
        return False
    return bool(tool_calls.in_transcript(found).pending) or _is_behind(seen, found)


def _is_behind(seen: Observation, found: "Transcript") -> bool:
    """Whether a turn has begun of which the hook was not told."""
    from surrogate.agents.transcript_events import USER

    assert seen.hook and seen.profile
    state = seen.hook.state
    if not seen.profile.defers_messages:
        return found.has_new_turn(state.at + RECORDS_WITHIN)
    # Each message begins a turn, and is recorded just after the hook has heard of it.
    messages = sum(event.kind == USER for event in found.newest_first(since=state.at))
    return messages > (1 if state.in_turn else 0)
