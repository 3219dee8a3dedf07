"""`audit show` and `audit trim`: the verbs on the audit log that need more than the log."""

import shlex
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from surrogate import history, hosts
from surrogate.audit import entry as audit
from surrogate.audit import integrity, log, timeline
from surrogate.audit.redact import redact
from surrogate.detect import conversation, launched_agent, staged, state
from surrogate.detect.observation import Observation
from surrogate.detect.transcript import CLOCK_SLACK
from surrogate.history import History, conversations, turns, tying
from surrogate.history.conversations import Span
from surrogate.identity import rights
from surrogate.model import durations, text
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import Error, Failed, command
from surrogate.model.results import audit_log
from surrogate.model.results.audit_log import MessageTurn, ShownAction, Timeline, Trimmed
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import Kind, TurnOutcome
from surrogate.oversight import permissions
from surrogate.store import escaped, session_state
from surrogate.store.session_state import Message
from surrogate.system.json_io import Record
from surrogate.verbs import ends


class Verdict(NamedTuple):
    has_it: bool | None  # The agent's transcript has the message.
    evidence: str
    turn: MessageTurn | None = None


_REJECTED = Verdict(False, "the agent rejected it")


def show(context: Context, record_id: str) -> ShownAction:
    """One action, whether the agent that it was meant for has the message, and how that went."""
    records = _records(context.settings, record_id)
    action = timeline.folded(records)
    has_it, evidence, turn = _in_transcript(context.settings, action.to_dict())
    return ShownAction._of(
        action, in_transcript=has_it, transcript_evidence=evidence, turn=turn, records=records
    )


def timeline_of_one(context: Context, record_id: str) -> Timeline:
    """The timeline that holds only this action."""
    action = timeline.folded(_records(context.settings, record_id))
    return Timeline(count=1, more=False, actions=[action])


def _records(settings: Settings, record_id: str) -> list[Record]:
    ends.settle(settings)  # This logs that a message has died unread.
    wanted = audit_log.record_id(record_id)
    if not (records := timeline.find(settings, wanted)):
        message = f"the audit log has no action {wanted[:64]!r}; do not trust a bookend with it"
        raise Failed("not-found", message, next=[command("audit")])
    return records


def _in_transcript(settings: Settings, facts: Record) -> Verdict:
    starts_agent = facts.get("action") == Action.NEW and facts.get("ui_hint") == Kind.AGENT
    if not (starts_agent or audit_log.is_message(facts)):
        return Verdict(None, "it is no message to an agent")
    if machine := facts.get("target_machine"):
        return Verdict(None, f"only {machine} can tell")
    if facts["decision"] == audit.QUEUED:
        return Verdict(False, "it waits in surrogate's queue")
    is_undone = facts["decision"] not in (audit.ATTEMPT, audit.ALLOW)
    if is_undone and facts.get("delivery", "none") == "none":
        return Verdict(False, "nothing was typed")
    if facts.get("delivery") == "rejected":
        return Verdict(False, "the agent ended first") if facts["reason"] == "unread" else _REJECTED
    try:
        key = facts.get("target_key")
        session = next((s for s in hosts.sessions(settings) if s.key == key), None)
        seen = state.observe(session) if session else None
        past = _history(settings, facts, seen)
        return _of_first_prompt(past, facts) if starts_agent else _of_message(past, facts, seen)
    except (Error, OSError) as error:  # Who sent it is the main answer, and that stands.
        return Verdict(None, str(error))


def _history(settings: Settings, facts: Record, seen: Observation | None) -> History | None:
    """The history of the action's session, with all the conversations that can be found."""
    if seen and seen.profile:
        conversations.note_shown(seen, session_state.load(seen.session))
        past = history.load(settings, history.origin_of(seen.session))
    else:
        past = history.with_run(settings, str(facts.get("target_key")), _sent(facts))
    if past:
        tying.complete(settings, past)
    return past


def _sent(facts: Record) -> float:
    return audit_log.seconds(facts.get("delivered_at") or facts["ts"])


def _of_first_prompt(past: History | None, facts: Record) -> Verdict:
    """Only an agent's first prompt has bookends. Any other is known by the words of its command."""
    words: list[str] = []
    with suppress(ValueError):  # A mask may have taken the place of a quote.
        words = shlex.split(str(facts.get("detail")))
    if words and not launched_agent.has_prompt(words):
        return Verdict(None, "it started an agent with no prompt")
    given = text.squeezed("".join(words))

    def is_it(said: str) -> bool:
        return text.carries(said, facts["id"]) or text.squeezed(redact(said)) in given

    agents = [each for each in past["agents"] if each["key"] == facts["target_key"]] if past else []
    first = agents[0]["conversations"][:1] if agents else []
    for span in conversations.spans(past) if past else ():
        if escaped(str(span.transcript.path)) in first and (
            turn := _turn(span, is_it, _sent(facts))
        ):
            return Verdict(True, f"it is in {span.transcript.path}", turn)
    return Verdict(None, "no transcript that can be tied to that agent has its first prompt")


def _of_message(past: History | None, facts: Record, seen: Observation | None) -> Verdict:
    message = conversation.logged_message(facts, facts.get("agent_pid") or 0)
    if message is None:
        return Verdict(None, "it has no bookends, and the log does not hold its exact words")
    message["sent"] = _sent(facts)
    digest = message.get("digest")

    def is_it(said: str) -> bool:
        return text.digest_of_words(said) == digest if digest else text.carries(said, facts["id"])

    for span in conversations.spans(past) if past else ():
        # opencode makes a conversation only once its first message has been sent.
        if span.since - CLOCK_SLACK <= message["sent"] <= span.until and (
            turn := span.transcript.turn_of(message)
        ):
            found = Verdict(True, f"it is in {span.transcript.path}")
            return (
                _REJECTED
                if turn.rejected
                else found._replace(turn=_turn(span, is_it, _sent(facts)))
            )
    if not (seen and seen.profile and seen.program.pid == message["agent"]):
        return Verdict(None, "that agent has ended, and no transcript that is left has it")
    return _why_absent(seen, message)


def _turn(span: Span, is_its_message: Callable[[str], bool], sent: float) -> MessageTurn | None:
    """The first turn from then on that has the message. A later one may repeat its words."""
    found = None
    for turn in turns.of_span(span, span.records(), sent):
        if any(map(is_its_message, turn.messages)):
            is_open = turn.outcome == TurnOutcome.UNDER_WAY
            has_failed = turn.outcome == TurnOutcome.FAILED
            found = MessageTurn(
                outcome=turn.outcome,
                began=log.timestamp(turn.began),
                ended=None if is_open else log.timestamp(turn.ended),
                joined=not is_its_message(turn.messages[0]),
                message=redact(turn.words) if has_failed and turn.words else None,
            )
    return found


def _why_absent(seen: Observation, message: Message) -> Verdict:
    """The verdict on a message that a running agent has not recorded."""
    stored = session_state.load(seen.session)
    in_box = stored.get("staged")
    is_staged = in_box and in_box["id"] == message["id"] and staged.is_ours(seen, in_box)
    # A decline can put several messages back there, and only the last is known as staged.
    if is_staged or (seen.box and text.carries(seen.box.text, message["id"])):
        return Verdict(False, "it is in the agent's box, unsent")
    found = conversation.on_show(seen, stored.get("message"))
    if found is None:
        return Verdict(None, "no transcript can be tied to that agent")
    if not found.began_before(message["sent"]):
        return Verdict(None, "the agent's present conversation began later")
    when = "a message in mid-turn gets there when it is taken up"
    return Verdict(False, f"it is not in {found.path}; {when}")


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
