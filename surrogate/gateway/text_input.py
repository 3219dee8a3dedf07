"""The bytes of a text that `type` sends, and how they go into an agent or another program."""

import re
import time

from surrogate.detect import watermarks
from surrogate.gateway import last_input, line_input, recording
from surrogate.gateway.channel import Channel
from surrogate.gateway.guards import turn
from surrogate.gateway.guards.call import Call
from surrogate.model import keys, text
from surrogate.model.errors import Error, Refused
from surrogate.model.session import Stroke
from surrogate.model.states import Delivery, Kind
from surrogate.model.widths import cells

ENTER, INSERT_MODE = Stroke(keys.ENTER), Stroke(keys.INSERT_MODE)
BOX_MARGIN = 6  # A box keeps at most so many columns for its prompt, its cursor and its padding.

_REJECTED = r"(?i)(command|:|event) not found|unknown command|(syntax|parse) error|^fish: "


def strokes(call: Call) -> list[Stroke]:
    seen, body = call.seen, call.request.text
    if not (seen.profile or call.request.may_wait):  # An agent may be yet to show itself.
        return _for_program(call)
    # A last space closes any popup, and keeps a final backslash from eating the Enter.
    bare = Stroke(f"{text.without_bookends(body)} ".encode(), paste=True)
    sender = call.actor.signature(seen.session.socket)
    if call.request.is_command:
        name, _, words = body.partition(" ")
        if not (words.strip() and _is_agents_order(call, name[1:])):
            return [bare, ENTER]
        labelled = f"{name} {text.bookended(words, sender, call.id, '')} "
        return [Stroke(labelled.encode(), paste=True), ENTER]
    work_id = call.settings.work_id if call.settings.typing.work_id_in_label else ""
    labelled = text.bookended(body, sender, call.id, work_id)
    pasted = bare if call.actor.at_page else Stroke(labelled.encode(), paste=True)
    if _would_be_cut_off(call, pasted):
        pasted = pasted._replace(data=pasted.data + b"\n")
    return [pasted] if call.request.stage else [pasted, ENTER]


def deliver(channel: Channel) -> None:
    if channel.seen.profile:
        _to_agent(channel)
    else:
        _to_program(channel)


def _would_be_cut_off(call: Call, pasted: Stroke) -> bool:
    """Whether the pane is too low for the box to show this text whole."""
    seen = call.seen
    is_cramped = seen.profile and 0 < seen.terminal.height <= seen.profile.cramped_in
    return bool(is_cramped) and cells(pasted.data.decode()) > seen.screen.width - BOX_MARGIN


def _is_agents_order(call: Call, command: str) -> bool:
    """Whether an agent gives this slash command a text that reaches the model."""
    from surrogate.agents import commands

    profile = call.seen.profile
    return bool(call.actor.agent and profile and command in commands.of(profile.name).to_model)


def _for_program(call: Call) -> list[Stroke]:
    seen, body = call.seen, call.request.text
    lead = [INSERT_MODE] if line_input.may_be_in_command_mode(seen) else []
    enter = [] if call.request.stage else [ENTER]
    if call.request.keep_newlines:
        return [*lead, Stroke(body.encode(), paste=True), *enter]
    if len(body) > 1 and line_input.may_mask(seen):
        return [Stroke(body[0].encode()), Stroke(body[1:].encode()), *enter]
    typed = b"".join(stroke.data for stroke in lead) + body.encode()
    # These read a line whole, so one write is safe, and cannot be cut short between text and Enter.
    if enter and seen.shows_input and call.settings.typing.enter_delay is None:
        return [Stroke(typed + keys.ENTER)]
    return [Stroke(typed), *enter]


def _to_agent(channel: Channel) -> None:
    from surrogate.gateway import delivery

    pasted, *submit = channel.call.strokes
    message = pasted.data.decode()
    delivery.rule_out_draft(channel)
    last_input.remember(channel, message)
    delivery.paste(channel, pasted, message, is_message=not channel.call.request.is_command)
    if not submit:
        channel.delivery = Delivery.STAGED
        return
    time.sleep(channel.call.settings.typing.enter_delay or 0)
    try:
        delivery.submit(channel, submit[0])
    except Refused as refusal:
        # A turn can begin by itself, as with a first prompt. The text must not block the box.
        if refusal.code == turn.CODE and channel.written == pasted.data:
            delivery.take_back(channel)
        raise


def _to_program(channel: Channel) -> None:
    call, typed = channel.call, channel.call.request.text
    has_enter = call.strokes[-1] == ENTER
    *leading, last = call.strokes[:-1] if has_enter else call.strokes
    last_input.remember(
        channel, typed, {"unsubmitted": call.seen.program.pid if has_enter else None}
    )
    for stroke in leading:
        if last.paste:
            channel.write(stroke)
        else:
            line_input.try_first_key(channel, stroke)
    if last.paste and call.seen.screen.modes.bracketed_paste is None:
        line_input.try_paste(channel)
    channel.write(last)
    withheld = recording.is_withheld(call)
    if has_enter:
        echoed = line_input.pause_before_enter(channel, call.seen, typed)
    else:
        echoed = withheld and line_input.await_echo(channel, call.seen, typed)
    if withheld and echoed:
        last_input.add_text(channel, typed)
    elif withheld:
        line_input.refuse_if_masked(channel, call.seen, typed)
    if has_enter:
        line_input.press_enter(channel, ENTER, typed)
        channel.remember({"unsubmitted": None})
    if call.request.stage:
        channel.delivery = Delivery.STAGED
    elif call.seen.kind == Kind.SHELL and channel.written.endswith(keys.ENTER):
        _warn_if_rejected(channel)


def _warn_if_rejected(channel: Channel) -> None:
    """A shell rejects prose at once, and the sender should learn that it was no agent."""
    call, watermark = channel.call, channel.memory["mark"]
    patience = call.settings.typing.postcheck
    try:
        channel.until(lambda seen: watermarks.prompts_again(seen, watermark), patience)
    except Error:
        return  # The line is in. Only the look after it failed.
    last_input.note_ends(channel)
    lines = watermarks.new_on_screen(channel.seen.screen, watermark)
    if complaint := next((line for line in lines if re.search(_REJECTED, line)), None):
        channel.warnings.append(f"the shell in {call.alias} rejected the line: {complaint.strip()}")
