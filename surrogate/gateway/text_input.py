"""Turns a text into strokes, and types them into an agent or another program.

A program that is no agent has no box to read. So this waits for its echo, and tries how it treats
the first key and a paste.
"""

import re
from collections.abc import Callable

from surrogate.agents import commands
from surrogate.detect import foreground, prompts, watermarks
from surrogate.detect.observation import Observation
from surrogate.gateway import audit_records, last_input
from surrogate.gateway.channel import Channel
from surrogate.gateway.delivery import Step
from surrogate.gateway.guards import last_look, target
from surrogate.gateway.guards.call import Call
from surrogate.model import keys, text
from surrogate.model.errors import Changed, Error, Failed, Refused
from surrogate.model.session import Stroke
from surrogate.model.states import Kind, Status
from surrogate.model.widths import cells

# Where typed text cannot be seen, Enter follows after this much time, and this much a character.
BLIND_DELAY, BLIND_DELAY_PER_CHARACTER, LONGEST_BLIND_DELAY = 0.1, 0.001, 2.0
READ_TIMEOUT = 5.0  # A program gets this long to take its input from the terminal.
BUSY_TIMEOUT = 0.5  # It gets this long to act on that input, which may be to exit.
ANSWER_TIMEOUT = 1.0  # A line editor gets this long to show a key.
ECHO_END = 200  # Only this many last characters count, since the start may have scrolled away.
ENTER, INSERT_MODE = Stroke(keys.ENTER), Stroke(keys.INSERT_MODE)
BOX_MARGIN = 6  # A box keeps at most so many columns for its prompt, its cursor and its padding.

_REJECTED = r"(?i)(command|:|event) not found|unknown command|(syntax|parse) error|^fish: "


def strokes(call: Call) -> list[Stroke]:
    """Plan the writes of a `type`: for an agent a labelled paste, and Enter."""
    seen, body = call.seen, call.request.text
    if not (seen.profile or call.request.may_queue):  # An agent may be yet to show itself.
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
    is_bare = call.actor.at_page and not text.looks_like_command(body)
    pasted = bare if is_bare else Stroke(labelled.encode(), paste=True)
    if _would_be_cut_off(call, pasted):
        pasted = pasted._replace(data=pasted.data + b"\n")
    return [pasted] if call.request.stage else [pasted, ENTER]


def _would_be_cut_off(call: Call, pasted: Stroke) -> bool:
    """Whether the pane is too low for the box to show this text whole."""
    seen = call.seen
    is_cramped = seen.profile and 0 < seen.terminal.height <= seen.profile.cramped_in
    return bool(is_cramped) and cells(pasted.data.decode()) > seen.screen.width - BOX_MARGIN


def _is_agents_order(call: Call, command: str) -> bool:
    """Whether an agent gives this slash command a text that reaches the model."""
    profile = call.seen.profile
    return bool(call.actor.agent and profile and command in commands.of(profile.name).to_model)


def _for_program(call: Call) -> list[Stroke]:
    seen, body = call.seen, call.request.text
    lead = [INSERT_MODE] if _may_be_in_command_mode(seen) else []
    enter = [] if call.request.stage else [ENTER]
    if call.request.keep_newlines:
        return [*lead, Stroke(body.encode(), paste=True), *enter]
    if len(body) > 1 and _may_mask(seen):
        return [Stroke(body[0].encode()), Stroke(body[1:].encode()), *enter]
    typed = b"".join(stroke.data for stroke in lead) + body.encode()
    # These read a line whole, so one write is safe, and cannot be cut short between text and Enter.
    if enter and seen.shows_input and call.settings.typing.enter_delay is None:
        return [Stroke(typed + keys.ENTER)]
    return [Stroke(typed), *enter]


def deliver(channel: Channel) -> None:
    """Write the strokes that the guards have allowed, and see them arrive."""
    if channel.seen.profile:
        _to_agent(channel)
    else:
        _to_program(channel)


def _to_agent(channel: Channel) -> None:
    from surrogate.gateway import agent_input

    pasted, *submit = channel.call.strokes
    message = pasted.data.decode()
    agent_input.rule_out_draft(channel)
    last_input.remember(channel, message)
    agent_input.paste(channel, pasted, message, is_message=not channel.call.request.is_command)
    if not submit:
        channel.progress.step(Step.STAGE)
        return
    channel.clock.sleep(channel.call.settings.typing.enter_delay or 0)
    try:
        agent_input.submit(channel, submit[0])
    except Refused as refusal:
        # A turn can begin by itself, as with a first prompt. The text must not block the box.
        if refusal.code == last_look.IN_TURN and channel.written == pasted.data:
            agent_input.take_back(channel)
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
            _try_first_key(channel, stroke)
    if last.paste and call.seen.screen.modes.bracketed_paste is None:
        _try_paste(channel)
    channel.write(last)
    withheld = audit_records.is_withheld(call)
    if has_enter:
        echoed = pause_before_enter(channel, call.seen, typed)
    else:
        echoed = withheld and await_echo(channel, call.seen, typed)
    if withheld and echoed:
        last_input.add_text(channel, typed)
    elif withheld:
        _refuse_if_masked(channel, call.seen, typed)
    if has_enter:
        press_enter(channel, ENTER, typed)
        channel.remember({"unsubmitted": None})
    if call.request.stage:
        channel.progress.step(Step.STAGE)
    elif call.seen.kind == Kind.SHELL and channel.written.endswith(keys.ENTER):
        _warn_if_rejected(channel)


def _warn_if_rejected(channel: Channel) -> None:
    """Warn if the shell rejects the line at once, as it does prose meant for an agent."""
    call, watermark = channel.call, channel.state["mark"]
    timeout = call.settings.typing.postcheck
    try:
        channel.until(lambda seen: watermarks.prompts_again(seen, watermark), timeout)
    except Error:
        return  # The line is in. Only the look after it failed.
    last_input.note_ends(channel)
    lines = watermarks.new_on_screen(channel.seen.screen, watermark)
    if complaint := next((line for line in lines if re.search(_REJECTED, line)), None):
        channel.warnings.append(f"the shell in {call.title} rejected the line: {complaint.strip()}")


def _is_echoed(before: Observation, now: Observation, typed: str) -> bool:
    end = text.squeezed(typed)[-ECHO_END:]
    was, shown = (text.squeezed("".join(seen.screen.rows)) for seen in (before, now))
    at_cursor = text.squeezed(now.screen.line).endswith(end) and was != shown
    return bool(end) and (at_cursor or shown.count(end) > was.count(end))


def await_echo(channel: Channel, before: Observation, typed: str) -> bool:
    blind = min(LONGEST_BLIND_DELAY, BLIND_DELAY + BLIND_DELAY_PER_CHARACTER * len(typed))
    echoes = before.status == Status.IDLE or before.half_typed
    timeout = max(blind, ANSWER_TIMEOUT) if echoes else blind
    return channel.until(lambda seen: _is_echoed(before, seen, typed), timeout)


def pause_before_enter(channel: Channel, before: Observation, typed: str) -> bool:
    """Wait for the text to be read, and say whether it showed.

    Some programs take an Enter in the same burst as text for a line break.
    """
    if (fixed := channel.call.settings.typing.enter_delay) is not None:
        channel.clock.sleep(fixed)
        channel.look()
    else:
        await_echo(channel, before, typed)
    _until(channel, lambda seen: seen.terminal.line_mode or not seen.terminal.unread, READ_TIMEOUT)
    if not _is_echoed(before, channel.seen, typed):
        _until(channel, lambda seen: not seen.program.busy, BUSY_TIMEOUT)
    return _is_echoed(before, channel.seen, typed)


def press_enter(channel: Channel, enter: Stroke, typed: str) -> None:
    """Press Enter. If the text was one key that the program has acted on, only warn."""
    try:
        channel.write(enter)
    except Refused as refusal:
        if refusal.code != Changed.CODE or len(typed) != 1 or channel.seen.terminal.unread:
            raise
        channel.warnings.append(f"no Enter was pressed, since {refusal.message}")


def _may_be_in_command_mode(seen: Observation) -> bool:
    """Whether this is the empty line of an editor that may have vi's keys. No look tells its mode.

    Any program can prompt with `>`, and may take a single key for its answer. So a REPL counts only
    if its prompt or its program is known.
    """
    if seen.status != Status.IDLE or seen.profile or seen.terminal.line_mode:
        return False
    is_known = prompts.is_known_repl(seen.screen.before_cursor)
    return seen.kind == Kind.SHELL or is_known or seen.program.name in foreground.REPLS


def _may_mask(seen: Observation) -> bool:
    """Whether a raw-mode program asks something, so that its first key tells what it is."""
    screen = seen.screen
    if seen.shows_input or seen.status != Status.AWAITING_INPUT or seen.half_typed:
        return False
    is_viewer = seen.program.name in foreground.VIEWERS or prompts.is_pager(screen)
    return not is_viewer and (seen.kind == Kind.SHELL or prompts.invites_an_answer(screen.line))


def _try_first_key(channel: Channel, first: Stroke) -> None:
    """Type one character. If a mask shows in its place, delete it and refuse."""
    before = channel.seen
    channel.write(first)
    channel.until(lambda seen: _has_reacted(before, seen), ANSWER_TIMEOUT)
    _refuse_if_masked(channel, before, first.data.decode())


def _refuse_if_masked(channel: Channel, before: Observation, typed: str) -> None:
    """Delete the typed characters and refuse, if the screen shows a mask for each."""
    line = before.screen.line
    added = channel.seen.screen.line.removeprefix(line)
    if len(added) == len(typed) and added != typed and not added.strip(prompts.MASKS):
        _delete(channel, len(typed), line)
        raise target.asks_for_secret(channel.call)


def _try_paste(channel: Channel) -> None:
    """Try whether the shell has asked for bracketed paste, since tmux before 3.7 does not say."""
    line = channel.call.seen.screen.line
    channel.write(Stroke(keys.PASTE_PROBE, paste=True))

    def added(seen: Observation) -> str:
        now = seen.screen.line
        # A prompt with a clock in it may have been drawn anew, but it still ends in a space.
        return now.removeprefix(line) if now.startswith(line) else now.rpartition(" ")[2]

    if not channel.until(lambda seen: added(seen).endswith("2"), READ_TIMEOUT):
        raise Failed("unconfirmed", "the keys that tried its line editor did not show")
    shown = added(channel.seen)
    _delete(channel, len(shown.replace("^?", "?")), line)
    if not shown.startswith("1"):
        raise target.unbracketed(f"{channel.call.title} has not asked for bracketed paste")


def _delete(channel: Channel, count: int, line: str) -> None:
    def is_as_before(seen: Observation) -> bool:
        is_empty = seen.at_prompt and channel.call.seen.at_prompt
        return not seen.terminal.unread and (is_empty or seen.screen.line == line)

    channel.write(Stroke(keys.BACKSPACE * count))
    if not channel.until(is_as_before, READ_TIMEOUT):
        raise Failed("unconfirmed", "a key that tried its line editor could not be deleted again")
    channel.took_back()


def _has_reacted(before: Observation, now: Observation) -> bool:
    return (now.screen.line, now.program.pid) != (before.screen.line, before.program.pid)


def _until(channel: Channel, holds: Callable[[Observation], bool], timeout: float) -> None:
    """Wait until this holds. The latest look is fresh, so it may spare another."""
    if not holds(channel.seen):
        channel.until(holds, timeout)
