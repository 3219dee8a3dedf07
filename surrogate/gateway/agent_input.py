"""Gets text into an agent once: paste it, see it, press Enter, and see the box clear."""

import time
from contextlib import suppress

from surrogate.detect import staged
from surrogate.detect.observation import Observation
from surrogate.gateway import box_keys, hook_verdict, interlock
from surrogate.gateway.channel import Channel
from surrogate.gateway.delivery import Step
from surrogate.gateway.guards import agent as agent_guards
from surrogate.gateway.guards import last_look
from surrogate.model import text
from surrogate.model.errors import Ended, Error, Failed, NotSent, Refused
from surrogate.model.session import Stroke
from surrogate.model.states import Kind, Status
from surrogate.store.session_state import Message
from surrogate.system import polling

DRAW_TIMEOUT = 30.0  # A paste gets this long to show in the box.
OTHER_TEXT_TIMEOUT = 2.0  # A box that shows other text for this long will not show ours.
SUBMITS_WITHIN = 0.1  # A prompt that comes later than this after Enter may have another source.
CLEAR_TIMEOUT = 5.0
ENTER_INTERVALS = (0.7, 1.5, 3.0, 5.0)  # Each Enter gets this long to take effect.
MOVES_WITHIN = 0.5  # An agent that has read a key moves its cursor within this time.
CLOSES_WITHIN = 5.0  # The field for the reason of a decline gets this long to close.


def rule_out_draft(channel: Channel) -> None:
    """Tell the box's placeholder text from a draft that looks the same, and refuse a draft.

    The key for the line's end moves the cursor only through a draft. The cursor is left there, so
    that every later look sees the draft for what it is.
    """
    if not _is_unsure(channel.seen):
        return
    channel.write(box_keys.to_end(channel.seen))
    channel.took_back()  # It has changed no text.
    if not channel.until(lambda seen: not seen.terminal.unread, DRAW_TIMEOUT):
        raise last_look.changed(channel.call, "is not reading its input")
    channel.until(lambda seen: not _is_unsure(seen), MOVES_WITHIN)
    if channel.seen.box and channel.seen.box.text:
        agent_guards.draft(channel.call._replace(seen=channel.seen))
        raise last_look.changed(channel.call, "shows surrogate's text now, so repeat the call")


def paste(channel: Channel, stroke: Stroke, whole: str, is_message: bool) -> None:
    """Paste, and wait until the box holds `whole` and nothing else."""
    ours = staged.describe(channel.call.id, whole, is_message)
    ours["awaited_in"] = channel.seen.program.pid if is_message else None
    if is_message and not text.carries(whole, channel.call.id):
        ours["words"] = text.digest_of_words(whole)
    channel.remember({"staged": ours})
    try:
        channel.write(stroke)
    except (NotSent, Ended, Refused):
        channel.remember({"staged": None})
        raise
    except Error:  # Only a part may have arrived, and `submit` must not take it for a message.
        channel.remember({"staged": {**ours, "is_message": False}})
        raise
    ours["pasted"] = time.time()  # An agent's `enter_after` counts from the end of the write.
    steady = polling.Steady(channel.clock)

    def settled(seen: Observation) -> bool:
        if staged.shows(seen, whole) or channel.has_lost_agent():
            return True
        other = seen.box.text if seen.box else seen.dialog
        partly_drawn = isinstance(other, str) and text.squeezed(other) in text.squeezed(whole)
        return steady.seconds(other) > OTHER_TEXT_TIMEOUT and bool(other) and not partly_drawn

    channel.until(settled, DRAW_TIMEOUT)
    seen = channel.seen
    if not (seen.box and staged.shows(seen, whole)):
        raise _failure(channel, "its box never showed just this text")
    shown, size = staged.digest(seen.box.text), staged.size(seen)
    channel.remember({"staged": {**ours, "shown": shown, "shown_at": size, "awaited_in": None}})


def submit(channel: Channel, key: Stroke) -> None:
    """Press the key until the staged text leaves the box. The guards look before each press.

    Enter stands for the key that the agent's user has bound to submitting.
    """
    ours, agent = channel.state["staged"], channel.seen.program.pid
    assert ours and channel.seen.profile
    too_soon = channel.seen.profile.enter_after - max(0.0, time.time() - ours["pasted"])
    channel.clock.sleep(max(0.0, too_soon))
    message = Message(id=ours["id"], agent=agent, sent=time.time())
    if "words" in ours:
        message["digest"] = ours["words"]
    was_idle = channel.seen.status == Status.IDLE
    if ours["is_message"]:
        channel.remember({"message": message})
    elif not channel.seen.profile.transcript:  # The screen would give the command's output.
        channel.remember({"message": None})

    def has_left(seen: Observation) -> bool:
        if ours["is_message"] and not has_hooks and _reports_submit(at_key, seen, message):
            return True
        if seen.kind != Kind.AGENT or staged.is_ours(seen, ours):
            return False
        if seen.box and not seen.box.text:
            return True
        if staged.has_traces(seen):
            return False
        if ours["is_message"]:
            return _shows_elsewhere(channel, message, was_idle)
        return channel.call.settings.typing.probe

    first, *others = (box_keys.submitting(channel.seen) if key == box_keys.ENTER else []) or [key]
    _enter(channel, first)
    at_key, keys_pressed = channel.seen, 1
    # This is read now, since the agent needs some milliseconds to draw anyway.
    has_hooks = ours["is_message"] and hook_verdict.may_reject(channel.seen)
    # A command may be slow to open its picker, and a second Enter would choose in it.
    intervals = ENTER_INTERVALS if ours["is_message"] else ENTER_INTERVALS[2:]
    for presses, interval in enumerate(intervals, 1):
        if channel.until(has_left, interval):
            if keys_pressed > 1:
                _await_spare_key(channel)
            _end_claim(channel)
            channel.progress.step(Step.CONFIRM)
            channel.remember({"staged": staged.after_submit(ours) if ours["is_message"] else None})
            if has_hooks:
                hook_verdict.await_for_message(channel, message, ours, was_idle)
            elif not ours["is_message"]:
                hook_verdict.await_for_command(channel)
            return
        seen = channel.seen
        if channel.has_lost_agent() or (seen.box and not staged.is_ours(seen, ours)):
            break
        # An Enter that it has not read yet will still come; a second one could hit a dialog.
        is_redrawing = not (seen.box or seen.dialog)
        if presses < len(intervals) and not seen.terminal.unread and not is_redrawing:
            try:
                _enter(channel, others[-1] if others else first)
                keys_pressed += 1
            except Refused as refusal:
                # The earlier key may have begun a turn just now, or the agent is redrawing for it.
                may_yet_clear = refusal.code == last_look.IN_TURN or channel.seen.box is None
                if (channel.seen.dialog or not may_yet_clear) and not has_left(channel.seen):
                    raise
    raise _failure(channel, "its box did not clear")


def take_back(channel: Channel) -> None:
    """Delete this call's text, which the box shows and no key has submitted."""
    ours = channel.state["staged"]
    assert ours
    empty_box(channel, box_keys.emptying(channel.seen, ours))
    # A frame that is half drawn shows no box. If a dialog has covered it, the text may be in it.
    channel.until(lambda seen: not seen.box.text if seen.box else seen.dialog, CLEAR_TIMEOUT)
    if channel.seen.box and not channel.seen.box.text:
        channel.interlock.release()
        channel.took_back()


def empty_box(channel: Channel, stroke: Stroke) -> None:
    channel.write(stroke)
    if not channel.until(lambda seen: not (seen.box and seen.box.text), CLEAR_TIMEOUT):
        raise Failed("unconfirmed", "its box did not clear")


def leave_reason_empty(channel: Channel) -> None:
    """Finish a decline with no reason, if one is asked for. Escape would bring the dialog back."""
    if not last_look.asks_for_reason(channel.seen):
        return
    channel.write(box_keys.ENTER)
    if not channel.until(lambda seen: not last_look.asks_for_reason(seen), CLOSES_WITHIN):
        raise Failed("unconfirmed", "it still asks for a reason")


def _is_unsure(seen: Observation) -> bool:
    return bool(seen.box and seen.box.is_unsure)


def _enter(channel: Channel, key: Stroke) -> None:
    """Press the key that submits. Its time is stored first, since this sender may be killed."""
    earlier = channel.state.get("entered", 0.0)
    channel.remember({"entered": (now := time.time())})
    channel.state["entered"] = earlier  # The last look must not take this key for an earlier one.
    try:
        channel.write(key)
    except (NotSent, Refused):
        channel.remember({"entered": earlier})
        raise
    channel.state["entered"] = now


def _await_spare_key(channel: Channel) -> None:
    """Keep the session until the agent has acted on a later Enter, though the first has sufficed.

    opencode acts on a key a moment after it has read it, and would submit the next sender's paste.
    """
    with suppress(Error):  # The message is in. Only a look after it has failed.
        channel.until(lambda seen: not seen.terminal.unread, CLEAR_TIMEOUT)
    channel.clock.sleep(interlock.ACTS_WITHIN)


def _end_claim(channel: Channel) -> None:
    """Let the hook go on: at once if the agent has surely acted on every key, or else soon."""
    if channel.seen.box and not channel.seen.terminal.unread:
        channel.interlock.release()
    else:
        channel.interlock.close()


def _reports_submit(at_key: Observation, seen: Observation, message: Message) -> bool:
    """Whether the agent's state file says that this key submitted the box. Drawing takes longer."""
    is_new = seen.submitted_at != at_key.submitted_at
    return is_new and 0 <= seen.submitted_at - message["sent"] < SUBMITS_WITHIN


def _shows_elsewhere(channel: Channel, message: Message, was_idle: bool) -> bool:
    """Whether the message shows as submitted, when a dialog hides the empty box."""
    from surrogate.detect import conversation

    seen = channel.seen
    has_keys = seen.dialog and not seen.box and any(c.selected for c in seen.dialog.choices)
    if has_keys and seen.profile and seen.profile.holds_dialogs:
        return True  # Such an agent gives a dialog the keys only once its box is empty.
    # With neither a box nor a dialog, the text on the screen may be a box that was not recognised.
    has_moved_on = seen.box or seen.dialog or (was_idle and seen.status == Status.RUNNING)
    may_probe = has_moved_on and channel.call.settings.typing.probe
    if may_probe and text.carries("".join(seen.screen.rows), message["id"]):
        return True
    return conversation.holding(seen, message) is not None


def _failure(channel: Channel, otherwise: str) -> Error:
    """The error for text that was not seen to arrive."""
    if channel.has_lost_agent():
        return Ended(f"the agent in {channel.call.title}")
    return Failed("unconfirmed", "a dialog opened" if channel.seen.dialog else otherwise)
