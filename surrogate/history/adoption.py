"""Gives a history to each session that an earlier release, which kept none, has left behind.

Such a release may still run beside this one, as a server. So this looks again whenever the launch
specs have changed, but then only at their names.
"""

import os
import time
from contextlib import suppress

from surrogate import history, hosts
from surrogate.audit import redact
from surrogate.detect import state
from surrogate.history import Agent, End, Run, noting
from surrogate.model.errors import Error
from surrogate.model.settings import Settings
from surrogate.model.states import Ending
from surrogate.store import launch_specs, session_state
from surrogate.store.launch_specs import LaunchSpec
from surrogate.store.session_state import SessionState, TranscriptHints
from surrogate.system import failures, paths, polling, processes

START_SLACK = 1.0  # The start of a process was noted only to about a second.


def is_due(settings: Settings) -> bool:
    """Whether a session may lack its history. This reads one small file."""
    with suppress(OSError):
        return history.adopted_file(settings).read_bytes() != _version(settings)
    return os.path.exists(session_state.folder(settings))


def _version(settings: Settings) -> bytes:
    return repr(launch_specs.version(settings)).encode()


def adopt(settings: Settings, deadline: polling.Deadline) -> int:
    """Begin the missing histories, and return how many are left at the deadline."""
    if not is_due(settings):
        return 0
    mark, version = history.adopted_file(settings), _version(settings)
    missing, is_done = launch_specs.origins(settings) - history.origins(settings), True
    typed_to = set() if mark.exists() else _typed_to(settings)
    if (missing or typed_to) and failures.in_sandbox(settings):  # All would seem to have ended.
        return 0
    while missing and deadline.left():
        is_done &= _adopt_launched(settings, missing.pop())
    with suppress(OSError, Error):  # The next call tries again.
        for session in hosts.sessions(settings) if typed_to else ():
            if session.key in typed_to:
                noting.note_look(state.observe(session), session_state.load(session))
        if is_done and not missing:
            paths.replace_file(mark, version)
    return len(missing)


def _typed_to(settings: Settings) -> set[str]:
    """The keys of the running sessions that were typed to, and have no launch spec or history."""
    keys = {*session_state.keys(settings)} - history.origins(settings)
    found = set()
    for key in keys:
        if processes.exists(pid := session_state.pid_in(key)):
            stored = session_state.load_by_pid(settings, pid)
            found |= {key} if "mark" in stored and "launch" not in stored else set()
    return found


def _adopt_launched(settings: Settings, origin: str) -> bool:
    """Begin a history from the launch spec. False says that a later call must try again."""
    try:
        if not (spec := launch_specs.load(settings, origin)):
            return True
        stored = session_state.load(session_state.as_session(settings, spec["session"]))
        if (launch := stored.get("launch")) and launch_specs.announced_launch(
            settings, launch["id"]
        ):
            return False  # Its starter is about to note it.
        with history.editing(settings, origin) as past:
            if not past["runs"]:
                past["whole_since"] = time.time()
                past["tags"] = redact.masked_tags(session_state.tags(stored))
                past["runs"].append(_run(spec, stored))
                if hints := stored.get("remains"):
                    past["agents"].append(_agent(spec["session"]["key"], hints))
    except (OSError, Error):
        return False
    return True


def _run(spec: LaunchSpec, stored: SessionState) -> Run:
    known = spec["session"]
    run = Run(session=known, started=known["known_at"], folder=spec["folder"])
    if session_state.is_alive(known):
        run["session"] = {**known, "process": processes.identity(known["pid"])}
        run["namespace"] = processes.namespace()
    elif stored.get("logged_exit") or "gone" in spec:
        # Unless a call saw its program exit, nothing says that it did not run to the last.
        how = Ending.EXITED if stored.get("logged_exit") else Ending.LOST
        run["end"] = End(how=how, at=spec.get("gone", time.time()), is_exact=False, exit_code=None)
    return run


def _agent(key: str, hints: TranscriptHints) -> Agent:
    is_alive = processes.still_runs(hints["pid"], hints["started"])
    return Agent(
        key=key,
        hints=hints,
        process=processes.identity(hints["pid"]) if is_alive else "",
        started=hints["started"] - START_SLACK,
        hooked=False,
        conversations=[],
    )
