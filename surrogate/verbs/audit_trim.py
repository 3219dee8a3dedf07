"""`audit trim`."""

from contextlib import suppress

from surrogate import hosts
from surrogate.audit import entry as audit
from surrogate.audit import integrity
from surrogate.identity import rights
from surrogate.model import durations
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import Error, command
from surrogate.model.results.audit_log import Trimmed
from surrogate.model.session import Session
from surrogate.verbs import person


def audit_trim(context: Context, older_than: float | str) -> Trimmed:
    """The record comes first, so that a log which has lost an archive always says why."""
    seconds = durations.seconds_of(older_than)
    sessions: list[Session] = []
    with suppress(Error):  # The log needs no host.
        sessions = hosts.sessions(context.settings)
    actor = rights.actor(context, sessions)
    entry = person.entry(context, Action.TRIM, None, actor, f"older than {older_than}")
    if actor.agent:
        call = command("audit", "trim", "--older-than", str(older_than))
        person.require(entry, actor, call, command("audit", "verify"), "a person or a script")
    archives = integrity.older_than(context.settings, seconds)
    size = sum(archive.stat().st_size for archive in archives)
    if archives:
        entry.write(audit.ALLOW, trimmed=[integrity.end_of(archive) for archive in archives])
    for archive in archives:
        archive.unlink(missing_ok=True)
    names = [str(archive) for archive in archives]
    return Trimmed(id=entry.id if archives else None, count=len(names), bytes=size, files=names)
