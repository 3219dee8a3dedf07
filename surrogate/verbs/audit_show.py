"""`audit show`: one action, and whether the agent that it was meant for has the message."""

from itertools import islice
from pathlib import Path

from surrogate import hosts
from surrogate.api import this_process
from surrogate.audit import action, timeline
from surrogate.audit.entry import ATTEMPT
from surrogate.model.errors import Error, Failed, command
from surrogate.model.result import Result
from surrogate.model.states import Kind
from surrogate.observe import staged, state, transcript
from surrogate.observe.observation import Observation
from surrogate.store import memory
from surrogate.store.memory import Message
from surrogate.system.jsonl import Record, parsed

FIRST_LINES = 50  # of a transcript, searched for the time at which it began

Verdict = tuple[bool | None, str]  # whether the transcript has the message, and how that is known

_WORDS = {True: "yes", False: "no", None: "cannot tell"}
_DETAILS = {
    "caller": "actor_kind",
    "for agent": "for_agent",
    "via": "via",
    "cause": "message",
    "dialog": "dialog",
    "reason": "intent_reason",
    "work id": "work_id",
    "repo": "repo",
}


def show(record_id: str) -> Result:
    wanted = action.visible(record_id).removeprefix("id=").lower()
    found = timeline.find(wanted)
    if found is None:
        message = f"the audit log has no action {wanted[:64]!r}; do not trust a bookend with it"
        raise Failed("not-found", message, next=[command("audit")])
    facts = found.fields()
    has_it, evidence = _in_transcript(facts)
    outcome = facts["outcome"]
    if outcome == action.NO_OUTCOME:
        outcome += ": it is under way, or its sender was killed; some of it may have been typed"
    sender = action.actor(facts)
    if facts.get("actor_session") not in (None, "", sender):
        sender += f" ({facts['actor_session']})"
    rows = {
        "id": wanted,
        "time": action.local_time(facts["ts"], "%Y-%m-%d %H:%M:%S %z"),
        "from": sender,
        "to": action.target(facts),
        "action": facts.get("action"),
        "outcome": outcome,
        "transcript": f"{_WORDS[has_it]}: {evidence}" if _is_message(facts) else "",
        **{label: facts.get(key) for label, key in _DETAILS.items()},
        "text": action.text_of(facts),
    }
    lines = [action.visible(f"{label + ':':<12}{value}") for label, value in rows.items() if value]
    more = {"in_transcript": has_it, "transcript_evidence": evidence, "records": found.records}
    return Result("\n".join(lines), {**facts, **more})


def _is_message(facts: Record) -> bool:
    return facts.get("action") == "type" and facts.get("ui_hint") == Kind.AGENT


def _in_transcript(facts: Record) -> Verdict:
    if not _is_message(facts):
        return None, "it is no message to an agent"
    if facts["decision"] != ATTEMPT and facts.get("delivery", "none") == "none":
        return False, "nothing was typed"
    try:
        session = next(
            (
                s
                for s in hosts.sessions(this_process.settings())
                if s.key == facts.get("target_key")
            ),
            None,
        )
        seen = state.observe(session) if session else None
        if not (seen and seen.profile and seen.program.pid == facts.get("agent_pid")):
            return None, "that agent is no longer running"
        return _look_in(seen, facts)
    except (Error, OSError) as error:  # who sent it is the main answer, and that stands
        return None, str(error)


def _look_in(seen: Observation, facts: Record) -> Verdict:
    assert seen.profile
    format, agent, sent = seen.profile.transcript, seen.program.pid, action.moment(facts["ts"])
    message = Message(id=facts["id"], agent=agent, sent=sent.timestamp() if sent else 0.0)
    found = transcript.holding(format, agent, message)
    if found and found.turn_of(message):
        return True, f"it is in {found.path}"
    remembered = memory.load(seen.session)
    in_box = remembered.get("staged")
    if in_box and in_box["id"] == facts["id"] and staged.is_ours(seen, in_box):
        return False, "it is still in the agent's box"
    found = found or transcript.holding(format, agent, remembered.get("message"))
    if found is None:
        return None, "no transcript can be tied to that agent"
    if not _began_before(found.path, message["sent"]):
        return None, "the agent's present conversation began later"
    return False, f"it is not in {found.path}; a queued message gets there when it is taken up"


def _began_before(path: Path, when: float) -> bool:
    with path.open("rb") as file:
        records = filter(None, map(parsed, islice(file, FIRST_LINES)))
        times = filter(None, (action.moment(record.get("timestamp")) for record in records))
        return any(time.timestamp() < when for time in times)
