"""`pause` and `resume`: stop and allow input. Neither waits for a session's lock."""

from surrogate import hosts
from surrogate.audit import entry as audit
from surrogate.identity import rights
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import Error, Failed, command
from surrogate.model.results.session import Paused
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.oversight import permissions
from surrogate.store import session_state, xdg_folders
from surrogate.system import diagnostics, paths
from surrogate.verbs import lost_sessions


def pause(context: Context, name: str | None) -> Paused:
    """Pause a session or all input, and do so first, in case a host hangs or the log is broken."""
    if name is None:
        paths.replace_file(session_state.pause_files(context.settings)[0], b"")
        _announce(context.settings)
    sessions, target = _find(context, name)
    if target:
        session_state.update(target, {"paused": True})
        _announce(context.settings)
    entry = permissions.entry(context, Action.PAUSE, target, rights.actor(context, sessions))
    try:
        entry.write(audit.ALLOW)
    except Error as failure:
        return _result(entry, paused=True)._replace(id=None, warnings=[failure.message])
    return _result(entry, paused=True)


def resume(context: Context, name: str | None) -> Paused:
    """Lift a pause. With no name it lifts every one, those of single sessions too.

    On the page it then lifts only the pause of all, since one button there sets and lifts that.
    """
    sessions, target = _find(context, name)
    settings, actor = context.settings, rights.actor(context, sessions)
    entry = permissions.entry(context, Action.RESUME, target, actor)
    call = command("resume", name) if name else command("resume")
    permissions.require(entry, actor, call, command("audit", "--action", "pause"))
    entry.write(audit.ALLOW)
    if target or not actor.at_page:
        session_state.lift_pauses(settings, target.key if target else None)
    if target is None:
        for file in session_state.pause_files(settings):
            file.unlink(missing_ok=True)
    still = session_state.pause_file(settings).exists()
    warnings = ["all input is still paused; `surrogate resume` lifts that"] if still else []
    return _result(entry, paused=still)._warned(warnings)


def _announce(settings: Settings) -> None:
    """Let callers with another XDG_STATE_HOME find the pause, or warn that they will not."""
    try:
        xdg_folders.announce(settings)
    except OSError as error:
        diagnostics.warn(f"this pause stops only callers with the same XDG_STATE_HOME: {error}")


def _find(context: Context, name: str | None) -> tuple[list[Session], Session | None]:
    """All sessions, and the one that is named, if any."""
    if name is not None:
        sessions = hosts.sessions(context.settings)
        target = lost_sessions.resolve(context.settings, name, sessions)
        if not target.responsive:  # A pause goes by the session's key, which only its host knows.
            message = f"{target.title} does not answer; with no name, this covers every session"
            raise Failed("unresponsive", message, [command("doctor")])
        return sessions, target
    try:
        return hosts.sessions(context.settings), None
    except Error:  # The pause for all input needs no host.
        return [], None


def _result(entry: audit.Entry, paused: bool) -> Paused:
    if entry.target:
        return Paused(**entry.target.fields(), paused=paused, id=entry.id)
    return Paused(session=None, alias=None, paused=paused, id=entry.id)
