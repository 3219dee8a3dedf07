"""`pause` and `resume`: the person's brake. Neither waits for a session's lock."""

from surrogate import hosts
from surrogate.api import this_process
from surrogate.audit import entry as audit
from surrogate.hosts import naming
from surrogate.model.errors import Error, command
from surrogate.model.result import Result
from surrogate.model.session import Session
from surrogate.observe import rights
from surrogate.observe.rights import Actor
from surrogate.store import memory
from surrogate.system import paths
from surrogate.verbs import person


def pause(name: str | None = None) -> Result:
    """The brake comes first, so that neither a hung host nor a broken log can keep it off."""
    if name is None:
        paths.replace_file(memory.pause_file(this_process.settings()), b"")
    sessions, target = _find(name)
    if target:
        memory.update(target, {"paused": True})
    entry = _entry("pause", target, rights.actor(this_process.context(), sessions))
    result = _result(entry, f"paused {_scope(target)}", paused=True)
    try:
        entry.write(audit.ALLOW)
    except Error as failure:
        return result._replace(fields={**result.fields, "id": None}, warnings=[failure.message])
    return result


def resume(name: str | None = None) -> Result:
    """With no name it lifts every pause, those of single sessions too."""
    sessions, target = _find(name)
    caller = rights.actor(this_process.context(), sessions)
    entry, call = _entry("resume", target, caller), command("resume", *([name] if name else []))
    person.require(entry, caller, call, command("audit", "--action", "pause"))
    entry.write(audit.ALLOW)
    for session in [target] if target else sessions:
        if memory.load(session).get("paused"):
            memory.update(session, {"paused": False, "lost": False})
    if target is None:
        memory.pause_file(this_process.settings()).unlink(missing_ok=True)
    still = memory.pause_file(this_process.settings()).exists()
    warnings = ["all input is still paused; `surrogate resume` lifts that"] if still else []
    return _result(entry, f"resumed {_scope(target)}", paused=still)._replace(warnings=warnings)


def _entry(action: str, target: Session | None, caller: Actor) -> audit.Entry:
    return audit.Entry(
        this_process.context(),
        audit.new_id(),
        action,
        target,
        caller.session,
        rights=caller.fields(),
    )


def _find(name: str | None) -> tuple[list[Session], Session | None]:
    if name is not None:
        sessions = hosts.sessions(this_process.settings())
        return sessions, naming.resolve(name, sessions)
    try:
        return hosts.sessions(this_process.settings()), None
    except Error:  # the pause for all needs no host
        return [], None


def _scope(target: Session | None) -> str:
    return f"input to {target.alias}" if target else "all input"


def _result(entry: audit.Entry, text: str, paused: bool) -> Result:
    names = entry.target.fields() if entry.target else {"session": None, "alias": None}
    return Result(text, {**names, "paused": paused, "id": entry.id})
