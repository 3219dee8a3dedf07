"""Messages that did not arrive. Each is noted, without its text, for a week or until dismissed.

Most never left the queue. `report_unread` finds the others: an agent took them in mid-turn, and
had yet to read them when it ended.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NotRequired, TypedDict

from surrogate import store
from surrogate.agents import profiles
from surrogate.audit import entry as audit
from surrogate.audit import timeline
from surrogate.detect import conversation
from surrogate.detect.transcript import Transcript
from surrogate.gateway import delivery
from surrogate.history import Agent, History, Run, noting, turns, tying
from surrogate.history.turns import PastTurn
from surrogate.identity.caller import ITSELF
from surrogate.model.durations import HOUR
from surrogate.model.errors import Error
from surrogate.model.results import audit_log
from surrogate.model.results.audit_log import LoggedAction
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import Delivery, Ending, TurnOutcome
from surrogate.store import launch_specs, unescaped
from surrogate.store.session_state import KnownSession, Message
from surrogate.system import processes

KEPT_FOR = 7 * 24 * HOUR
MOST_UNREAD = 100

_CAUSE = "the agent ended before it took this up"
_LOST = "unread", f"{_CAUSE}; send it again, with another key if it had one"
# A daemon goes on with the turn of an agent that has been killed.
_IN_DAEMON = "uncertain", f"{_CAUSE}, but its daemon still may; read first"
_IN_DOUBT = (
    "uncertain",
    "the agent has ended, and no transcript shows that it read this; read first",
)


class Undelivered(TypedDict):
    id: str
    origin: str
    target: KnownSession
    sender: str  # The sender's alias.
    sender_title: NotRequired[str]
    owners: list[str]
    reason: str
    message: str
    ended: float


_NOTES = store.RecordKind(
    "undelivered",
    Undelivered,
    lifetime=KEPT_FOR,
    is_live=lambda note: time.time() - note["ended"] < KEPT_FOR,
)


def add(settings: Settings, note: Undelivered) -> None:
    _NOTES.write(_NOTES.file(settings, note["id"]), note)


def remove(settings: Settings, message_id: str) -> None:
    _NOTES.file(settings, message_id).unlink(missing_ok=True)


def version(settings: Settings) -> object:
    return store.version(_NOTES.folder(settings))


def oldest_first(settings: Settings) -> list[Undelivered]:
    _NOTES.sweep(settings)
    return sorted(_NOTES.read_all(settings).values(), key=lambda note: note["ended"])


def sender_title(note: Undelivered) -> str:
    return note.get("sender_title", note["sender"])


def described(note: Undelivered) -> str:
    return f"from {sender_title(note)}: {note['message']}"


def is_unread(reason: str, cause: str | None) -> bool:
    """Whether a note or a logged action is from `report_unread`."""
    return (reason, cause) in (_LOST, _IN_DAEMON, _IN_DOUBT)


def warnings_for(ended: Session) -> list[str]:
    """A warning for each message that this session's agents have left unread."""
    return [
        f"the message id={note['id']} {described(note)}"
        for note in oldest_first(ended.settings)
        if note["target"]["key"] == ended.key and is_unread(note["reason"], note["message"])
    ]


def report_unread(settings: Settings, past: History, agent: Agent) -> None:
    """Note and log each message that an ended agent never read. A repeat does neither twice."""
    run = noting.run_of(past, agent["key"])
    spec = launch_specs.load(settings, past["origin"])
    arguments, hints = spec["argv"] if spec else (), agent["hints"]
    if not (run and (unread := _unread(settings, agent, arguments))):
        return
    profile = profiles.named(hints["profile"])
    if not (agent.get("lent") or conversation.has_any_transcript(profile, hints, arguments)):
        # It may keep no transcripts. Or it has died before it wrote its first.
        unread = unread[-1:] if _has_died(run) else []
    last = turns.last({**past, "agents": [agent]})
    for action, sent in unread:
        assert action.id
        reason, cause = verdict = _verdict(agent, last, sent)
        note = Undelivered(
            id=action.id,
            origin=past["origin"],
            target=run["session"],
            sender=audit_log.actor(action.to_dict()),
            sender_title=audit_log.actor_title(action.to_dict()),
            owners=[*filter(None, [action.from_agent])],
            reason=reason,
            message=cause,
            ended=time.time(),
        )
        add(settings, note)  # This comes first, since the log's record is what ends the search.
        with suppress(OSError, Error):
            outcome = delivery.of_unread(may_still_be_read=verdict != _LOST)
            timeline.end_undelivered(settings, action.id, reason, cause, outcome)


def _has_died(run: Run) -> bool:
    """Whether the session's program is known to have gone with its host, or to have failed."""
    return "end" in run and (run["end"]["how"] == Ending.LOST or bool(run["end"]["exit_code"]))


def _verdict(agent: Agent, last: PastTurn | None, sent: float) -> tuple[str, str]:
    """The reason and the cause. Only a message that waited behind the last turn is surely unread.

    Any other may have reached the model before the transcript, or been taken out of that again.
    """
    if agent["hints"]["profile"] in profiles.having("daemon.py"):
        return _IN_DAEMON
    # A power cut can take the end of a transcript with it. The first process starts with a boot.
    if processes.is_of_earlier_boot(agent["process"]) or processes.started(1) > agent["started"]:
        return _IN_DOUBT
    has_waited = last and last.outcome == TurnOutcome.CUT_OFF and last.began < sent
    return _LOST if has_waited else _IN_DOUBT


def _unread(
    settings: Settings, agent: Agent, arguments: Sequence[str]
) -> list[tuple[LoggedAction, float]]:
    """The messages after the last one in a transcript, each with when it was typed, oldest first.

    An agent reads them in order.
    """
    hints = agent["hints"]
    profile = profiles.named(hints["profile"])
    found: dict[str, tuple[LoggedAction, float]] = {}
    attempts = tying.messages_to(settings, agent) if profile.transcript else ()
    for attempt in islice(attempts, MOST_UNREAD):
        message = conversation.logged_message(attempt, hints["pid"])
        if message is None or str(attempt.get("detail")).startswith("/"):
            continue
        if _is_on_record(agent, message, arguments):
            break
        if attempt.get("actor_alias") == ITSELF:  # Nobody could send that again.
            continue
        action = delivery.logged_action(settings, message["id"])
        if action and action.decision == audit.ALLOW and action.delivery != Delivery.STAGED:
            found.setdefault(message["id"], (action, message["sent"]))
    return [*reversed(found.values())]


def _is_on_record(agent: Agent, message: Message, arguments: Sequence[str]) -> bool:
    """Whether a transcript has it. A hook may have named one that no search would find."""
    profile = profiles.named(agent["hints"]["profile"])
    paths = (Path(unescaped(each)) for each in reversed(agent["conversations"]))
    return any(Transcript(profile.transcript, path).turn_of(message) for path in paths) or bool(
        conversation.holding_after_exit(profile, agent["hints"], message, arguments)
    )
