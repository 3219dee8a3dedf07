"""`audit show` and `audit trim`: the verbs on the audit log that need more than the log."""

from contextlib import suppress

from surrogate import hosts
from surrogate.audit import entry as audit
from surrogate.audit import integrity, timeline
from surrogate.detect import conversation, staged, state
from surrogate.detect.observation import Observation
from surrogate.identity import rights
from surrogate.model import durations
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import Error, Failed, command
from surrogate.model.results import audit_log
from surrogate.model.results.audit_log import ShownAction, Timeline, Trimmed
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.oversight import permissions
from surrogate.store import session_state
from surrogate.system.json_io import Record

Verdict = tuple[bool | None, str]  # Whether the transcript has the message, and how that is known.

_REJECTED: Verdict = False, "the agent rejected it"


def show(context: Context, record_id: str) -> ShownAction:
    """One action, and whether the agent that it was meant for has the message."""
    wanted = audit_log.record_id(record_id)
    if not (records := timeline.find(context.settings, wanted)):
        message = f"the audit log has no action {wanted[:64]!r}; do not trust a bookend with it"
        raise Failed("not-found", message, next=[command("audit")])
    action = timeline.folded(records)
    has_it, evidence = _in_transcript(context.settings, action.to_dict())
    return ShownAction._of(
        action, in_transcript=has_it, transcript_evidence=evidence, records=records
    )


def timeline_of_one(context: Context, record_id: str) -> Timeline:
    """The timeline that holds only this action."""
    action = timeline.folded(show(context, record_id).records)
    return Timeline(count=1, more=False, actions=[action])


def _in_transcript(settings: Settings, facts: Record) -> Verdict:
    if facts.get("action") == "new" and facts.get("ui_hint") == "agent":
        return None, "it started an agent, and a first prompt is not looked for"
    if not audit_log.is_message(facts):
        return None, "it is no message to an agent"
    if machine := facts.get("target_machine"):
        return None, f"only {machine} can tell"
    if facts["decision"] == audit.QUEUED:
        return False, "it waits in surrogate's queue"
    if facts["decision"] != audit.ATTEMPT and facts.get("delivery", "none") == "none":
        return False, "nothing was typed"
    if facts.get("delivery") == "rejected":
        return (False, "the agent ended first") if facts["reason"] == "unread" else _REJECTED
    try:
        key = facts.get("target_key")
        session = next((s for s in hosts.sessions(settings) if s.key == key), None)
        seen = state.observe(session) if session else None
        if not (seen and seen.profile and seen.program.pid == facts.get("agent_pid")):
            return None, "that agent is no longer running"
        return _look_in(seen, facts)
    except (Error, OSError) as error:  # Who sent it is the main answer, and that stands.
        return None, str(error)


def _look_in(seen: Observation, facts: Record) -> Verdict:
    message = conversation.logged_message(facts, seen.program.pid)
    if message is None:
        return None, "it has no bookends, and the log does not hold its exact words"
    found = conversation.holding(seen, message)
    if found and (turn := found.turn_of(message)):
        return _REJECTED if turn.rejected else (True, f"it is in {found.path}")
    stored = session_state.load(seen.session)
    in_box = stored.get("staged")
    if in_box and in_box["id"] == facts["id"] and staged.is_ours(seen, in_box):
        return False, "it is still in the agent's box"
    found = conversation.on_show(seen, stored.get("message"))
    if found is None:
        return None, "no transcript can be tied to that agent"
    if not found.began_before(message["sent"]):
        return None, "the agent's present conversation began later"
    return False, f"it is not in {found.path}; a message in mid-turn gets there when it is taken up"


def audit_trim(context: Context, older_than: float | str) -> Trimmed:
    """Delete old archives. The record comes first, so a log that lacks one always says why."""
    seconds = durations.seconds_of(older_than)
    sessions: list[Session] = []
    with suppress(Error):  # The log needs no host.
        sessions = hosts.sessions(context.settings)
    actor = rights.actor(context, sessions)
    entry = permissions.entry(context, Action.TRIM, None, actor, f"older than {older_than}")
    if actor.agent:
        call = command("audit", "trim", "--older-than", str(older_than))
        permissions.require(entry, actor, call, command("audit", "verify"), "a person or a script")
    archives = integrity.older_than(context.settings, seconds)
    size = sum(archive.stat().st_size for archive in archives)
    if archives:
        entry.write(audit.ALLOW, trimmed=[integrity.end_of(archive) for archive in archives])
    for archive in archives:
        archive.unlink(missing_ok=True)
    names = [str(archive) for archive in archives]
    return Trimmed(id=entry.id if archives else None, count=len(names), bytes=size, files=names)
