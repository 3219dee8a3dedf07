"""`pause` and `resume`: the person's brake. Neither waits for a session's lock."""

from surrogate import hosts
from surrogate.audit import entry as audit
from surrogate.hosts import naming
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import Error, command
from surrogate.model.results.session import Paused
from surrogate.model.session import Session
from surrogate.observe import rights
from surrogate.store import memory
from surrogate.system import paths
from surrogate.verbs import person


def pause(context: Context, name: str | None) -> Paused:
    """The brake comes first, so that neither a hung host nor a broken log can keep it off."""
    if name is None:
        paths.replace_file(memory.pause_file(context.settings), b"")
    sessions, target = _find(context, name)
    if target:
        memory.update(target, {"paused": True})
    entry = person.entry(context, Action.PAUSE, target, rights.actor(context, sessions))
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
    actor, everything = rights.actor(context, sessions), memory.pause_file(context.settings)
    entry = person.entry(context, Action.RESUME, target, actor)
    call = command("resume", *([name] if name else []))
    person.require(entry, actor, call, command("audit", "--action", "pause"))
    entry.write(audit.ALLOW)
    singles = [] if actor.at_page else sessions
    for session in [target] if target else singles:
        if memory.load(session).get("paused"):
            memory.update(session, {"paused": False, "lost": False})
    if target is None:
        everything.unlink(missing_ok=True)
    still = everything.exists()
    warnings = ["all input is still paused; `surrogate resume` lifts that"] if still else []
    return _result(entry, paused=still)._warned(warnings)


def _find(context: Context, name: str | None) -> tuple[list[Session], Session | None]:
    if name is not None:
        sessions = hosts.sessions(context.settings)
        return sessions, naming.resolve(name, sessions)
    try:
        return hosts.sessions(context.settings), None
    except Error:  # The pause for all input needs no host.
        return [], None


def _result(entry: audit.Entry, paused: bool) -> Paused:
    if entry.target:
        return Paused(**entry.target.fields(), paused=paused, id=entry.id)
    return Paused(session=None, alias=None, paused=paused, id=entry.id)
