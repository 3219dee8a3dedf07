"""`submit` presses Enter on text that is there, and `clear` takes ours out of an agent's box."""

from surrogate.detect import staged
from surrogate.detect.observation import Observation
from surrogate.gateway import agent_input, box_keys, last_input
from surrogate.gateway.box_keys import ENTER
from surrogate.gateway.channel import Channel
from surrogate.gateway.delivery import Step
from surrogate.gateway.gate import Gate, typing_timeout
from surrogate.gateway.guards.call import Call, Request
from surrogate.identity.rights import Actor
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import Failed
from surrogate.model.results.session import Receipt
from surrogate.model.session import PASTE_END, Stroke
from surrogate.store.session_state import SessionState

SHOWS_WITHIN = 2.0  # A paste that has not shown by then never arrived.


def submit(
    context: Context,
    session: str,
    sender: Actor | None = None,
    message_id: str = "",
    question: str = "",
) -> Receipt:
    """Press Enter, or the agent's own key for that.

    A courier names its `sender` and its message, and the page the `question` that it shows.
    """
    with Gate(context, Request(Action.SUBMIT, session, question=question), actor=sender) as gate:
        gate.wait_until_ready(typing_timeout())
        gate.expect_staged(message_id)
        seen = gate.call.seen
        has_empty_box = seen.box is not None and not seen.box.text
        channel = gate.authorize([] if has_empty_box else [ENTER])
        if not seen.profile:
            last_input.remember(channel, "")
            channel.write(ENTER)
        elif has_empty_box:
            agent_input.rule_out_draft(channel)
        else:
            agent_input.submit(channel, ENTER)
        return gate.finish()


def clear(
    context: Context, session: str, sender: Actor | None = None, message_id: str = ""
) -> Receipt:
    """Empty the box of our text. A courier names its `sender`, and the one message it means."""
    with Gate(context, Request(Action.CLEAR, session), actor=sender) as gate:
        gate.wait_until_ready()
        gate.expect_staged(message_id)
        channel = gate.authorize(_clearing_keys(gate.call))
        if channel.call.strokes:
            _clear(channel)
        else:
            agent_input.rule_out_draft(channel)
        return gate.finish()


def _clearing_keys(call: Call) -> list[Stroke]:
    ours = call.state.get("staged")
    if ours and staged.may_hide(call.seen, ours):
        return [Stroke(PASTE_END), box_keys.emptying(call.seen, ours)]
    return [box_keys.emptying(call.seen, ours)] if ours and _holds_text(call.seen) else []


def _clear(channel: Channel) -> None:
    call = channel.call
    if not _holds_text(call.seen):
        _end_paste(channel)
    if _holds_text(channel.seen):
        agent_input.empty_box(channel, call.strokes[-1])
        ours, message = channel.state["staged"], channel.state.get("message")
        changes = SessionState(staged=None)
        if ours and message and ours["id"] == message["id"]:
            changes["message"] = None  # The last message is the text that was cleared.
        channel.remember(changes)
    elif ours := channel.state["staged"]:  # Should the text show after all, it is still ours.
        channel.remember({"staged": {**ours, "awaited_in": None}})
    channel.progress.step(Step.CONFIRM)


def _end_paste(channel: Channel) -> None:
    """End a paste that may lack its end. Afterwards the box holds it, or nothing."""
    channel.write(Stroke(PASTE_END))
    if channel.until(lambda seen: staged.is_ours(seen, channel.state["staged"]), SHOWS_WITHIN):
        return
    if _holds_text(channel.seen):
        raise Failed("unconfirmed", "its box now holds text that may be a person's")
    if channel.seen.terminal.unread:
        raise Failed("unconfirmed", "it is not reading its input")


def _holds_text(seen: Observation) -> bool:
    return bool(seen.box and seen.box.text)
