"""`restart --continue`: the one message that tells an agent that its turn was cut off.

It always goes by the queue, at its head, and is stored before the agent starts. So a pause holds it
and loses nothing, and it goes even if the restart's caller is killed. Its courier asks once more
whether the turn is still cut off, since Codex's daemon or a person may have gone on with it.
"""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from surrogate import history, queue
from surrogate.audit.redact import MASK
from surrogate.detect import state
from surrogate.detect.observation import Observation
from surrogate.gateway import delivery, text_input
from surrogate.gateway.gate import Gate
from surrogate.gateway.guards.call import Call, Request
from surrogate.gateway.idempotency import Key
from surrogate.history import CutOff, History, conversations, turns
from surrogate.identity import rights
from surrogate.model import text
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.durations import HOUR
from surrogate.model.errors import Failed, TimedOut, command
from surrogate.model.screen import Screen
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import Status
from surrogate.oversight import permissions
from surrogate.queue import blockers, enqueue
from surrogate.queue.blockers import Obstacle
from surrogate.queue.message import PendingMessage
from surrogate.store import launch_specs
from surrogate.verbs import cut_offs

LIFETIME = 7 * 24 * HOUR  # It waits out a pause for as long as any message may.

_NOTICE = "Your last turn was cut off: your program ended in the middle of it, and was restarted."
_GO_ON = (
    f"{_NOTICE} Some of the work may be done, and a command may have run though you have no result"
    " of it. Check what is already done, do none of that again, and finish the task."
)
_TASK = (
    f"{_NOTICE} This conversation may lack that turn, so its task is quoted below. Some of the work"
    " may be done. Check what is already done, do none of that again, and finish the task. If it is"
    " unclear without what came before it, ask its sender. The task:"
)


def cut_turn(session: Session, is_up: bool) -> CutOff | None:
    """The session's turn that is cut off. One that `is_up` gets a look, if it may have such."""
    settings, origin = session.settings, history.origin_of(session)
    needs_look = is_up and history.is_indexed(settings, history.CUT_OFF, origin)
    return cut_offs.standing(settings, origin, state.observe(session) if needs_look else None)


def waiting(settings: Settings, origin: str) -> Path | None:
    """The file of the message that waits to continue the session's turn, if there is one."""
    first = queue.files(queue.folder(settings, origin))[:1]
    return next((file for file in first if queue.facts_of(queue.read(file), queue.CONTINUE)), None)


def send(
    context: Context,
    session: Session,
    listed: Sequence[Session],
    conversation: str | None,
    is_up: bool,
) -> str | None:
    """Queue the message unless that was done, and give its id. None if no turn is cut off.

    The caller holds `launch_specs.restarting`. The agent has the conversation with this id, or is
    about to be started with it unless it `is_up`.
    """
    settings, origin = context.settings, history.origin_of(session)
    if not ((cut := cut_turn(session, is_up)) and (past := history.load(settings, origin))):
        return None
    said = _text(session, past, cut, conversation)
    request = Request(Action.TYPE, session.key, said, agents_only=True, may_queue=True)
    request = request._replace(follow_up=True, keep_newlines="\n" in said)
    actor = rights.actor(context, listed)
    planned = None if is_up else Observation(session, Screen(), status=Status.STARTING)
    if (file := waiting(settings, origin)) and (earlier := queue.read(file)):
        if earlier["text"] == said:
            return earlier["id"]
        with Gate(context, request, listed, planned, actor) as gate:  # It must be replaceable.
            gate.obstacle(text_input.strokes(gate.call), _is_starting(gate.call))
        pending = PendingMessage(context, file, earlier)
        with permissions.withdrawing(context, session, actor, pending.id, pending.actor.owners):
            if not enqueue.withdraw(pending, "the agent was given another conversation"):
                return earlier["id"]
    # The key is the session's own, so that it holds for every caller. An agent that has died with
    # this message unread needs another.
    deaths = [agent["ended"] for agent in past["agents"] if "ended" in agent]
    name, keeper = f"continue {max(deaths, default=0)}", actor._replace(owner=origin, formerly=())
    with Key(context, name, keeper, request._replace(target=origin), None, 0) as key:
        if key.is_used((), queue.find):
            return key.call["id"]
        with Gate(context, request, listed, planned, actor) as gate:
            found_in_way = gate.obstacle(text_input.strokes(gate.call), _is_starting(gate.call))
            key.use(gate.call._replace(request=request._replace(target=origin)))
            obstacle = blockers.of_refusal(gate.call, found_in_way)
            message = enqueue.queued_message(gate.call, LIFETIME)
            message["recheck"] = {"kind": queue.CONTINUE, "facts": {"began": cut["began"]}}
            receipt = enqueue.store(gate, message, obstacle.code if obstacle else "restart")
            return key.settle(receipt, {}).id


def _is_starting(call: Call) -> bool:
    return call.seen.status == Status.STARTING or enqueue.is_starting(call)


def recheck(pending: PendingMessage, call: Call) -> Obstacle | None:
    """What a courier must wait for before it types the message. Raises Needless."""
    try:
        # A lead that goes on too soon would find its workers missing.
        with launch_specs.restarting(pending.settings, 0):
            cut = cut_offs.standing(pending.settings, pending.origin, call.seen)
    except TimedOut:
        return Obstacle("restart", "a restart is still starting sessions")
    if cut and cut["began"] == pending.message["recheck"]["facts"].get("began"):
        return None
    raise blockers.Needless("the turn has gone on without it")


def _text(session: Session, past: History, cut: CutOff, conversation: str | None) -> str:
    """What the agent is told. If its conversation lacks the task, that is quoted."""
    for span in conversations.spans(past):
        earlier = turns.of_span(span, span.records())
        if not ((last := next(earlier, None)) and last.began == cut["began"]):
            continue
        if conversation and span.transcript.reader.id(span.transcript.path) == conversation:
            return _GO_ON
        # A turn that only went on with an earlier one has its task there.
        if task := next((t for t in chain([last], earlier) if _GO_ON not in t.messages[0]), None):
            return _quoting(task.messages)
    logged = delivery.logged_action(session.settings, cut["id"]) if cut["id"] else None
    if logged and logged.detail and not any(part in logged.detail for part in (MASK, _GO_ON)):
        return _quoting([logged.detail])
    message = "its task is whole neither in a transcript nor in the log; send that again"
    raise Failed("no-task", message, [command("audit", "--target", session.alias)])


def _quoting(messages: Sequence[str]) -> str:
    quoted = text.with_breaks("\n".join(messages), keep=True)
    return text.checked(f"{_TASK} {text.plain(quoted).strip()}")
