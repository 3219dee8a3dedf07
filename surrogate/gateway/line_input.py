"""Typing into a program that is no agent: waiting for its echo, and trying how it behaves."""

import time
from collections.abc import Callable

from surrogate.detect import foreground, prompts
from surrogate.detect.observation import Observation
from surrogate.gateway.channel import Channel
from surrogate.gateway.guards import keyboard, target
from surrogate.model import keys, text
from surrogate.model.errors import Changed, Failed, Refused
from surrogate.model.session import Stroke
from surrogate.model.states import Kind, Status

# Where typed text cannot be seen, Enter follows after this much time, and this much a character.
BLIND_DELAY, BLIND_DELAY_PER_CHARACTER, LONGEST_BLIND_DELAY = 0.1, 0.001, 2.0
READ_TIMEOUT = 5.0  # A program gets this long to take its input from the terminal.
BUSY_TIMEOUT = 0.5  # It gets this long to act on that input, which may be to exit.
ANSWER_TIMEOUT = 1.0  # A line editor gets this long to show a key.
ECHO_END = 200  # Only this many last characters count, since the start may have scrolled away.


def is_echoed(before: Observation, now: Observation, typed: str) -> bool:
    end = text.squeezed(typed)[-ECHO_END:]
    was, shown = (text.squeezed("".join(seen.screen.rows)) for seen in (before, now))
    at_cursor = text.squeezed(now.screen.line).endswith(end) and was != shown
    return bool(end) and (at_cursor or shown.count(end) > was.count(end))


def await_echo(channel: Channel, before: Observation, typed: str) -> bool:
    blind = min(LONGEST_BLIND_DELAY, BLIND_DELAY + BLIND_DELAY_PER_CHARACTER * len(typed))
    echoes = before.status == Status.IDLE or before.half_typed
    patience = max(blind, ANSWER_TIMEOUT) if echoes else blind
    return channel.until(lambda seen: is_echoed(before, seen, typed), patience)


def pause_before_enter(channel: Channel, before: Observation, typed: str) -> bool:
    """Some programs take an Enter in the same burst as text for a line break. True if it showed."""
    if (fixed := channel.call.settings.typing.enter_delay) is not None:
        time.sleep(fixed)
        channel.look()
    else:
        await_echo(channel, before, typed)
    _until(channel, lambda seen: seen.terminal.line_mode or not seen.terminal.unread, READ_TIMEOUT)
    if not is_echoed(before, channel.seen, typed):
        _until(channel, lambda seen: not seen.program.busy, BUSY_TIMEOUT)
    return is_echoed(before, channel.seen, typed)


def press_enter(channel: Channel, enter: Stroke, typed: str) -> None:
    """If the text was a single key that the program has already acted on, this only warns."""
    try:
        channel.write(enter)
    except Refused as refusal:
        if refusal.code != Changed.CODE or len(typed) != 1 or channel.seen.terminal.unread:
            raise
        channel.warnings.append(f"no Enter was pressed, since {refusal.message}")


def may_be_in_command_mode(seen: Observation) -> bool:
    """Whether this is the empty line of an editor that may have vi's keys. No look tells its mode.

    Any program can prompt with `>`, and may take a single key for its answer. So a REPL counts only
    if its prompt or its program is known.
    """
    if seen.status != Status.IDLE or seen.profile or seen.terminal.line_mode:
        return False
    is_known = prompts.is_known_repl(seen.screen.before_cursor)
    return seen.kind == Kind.SHELL or is_known or seen.program.name in foreground.REPLS


def may_mask(seen: Observation) -> bool:
    """Whether a raw-mode program asks something, so that its first key tells what it is."""
    screen = seen.screen
    if seen.shows_input or seen.status != Status.AWAITING_INPUT or seen.half_typed:
        return False
    is_viewer = seen.program.name in foreground.VIEWERS or prompts.is_pager(screen)
    return not is_viewer and (seen.kind == Kind.SHELL or prompts.invites_an_answer(screen.line))


def try_first_key(channel: Channel, first: Stroke) -> None:
    """Type one character. If a mask shows in its place, delete it and refuse."""
    before = channel.seen
    channel.write(first)
    channel.until(lambda seen: _has_reacted(before, seen), ANSWER_TIMEOUT)
    refuse_if_masked(channel, before, first.data.decode())


def refuse_if_masked(channel: Channel, before: Observation, typed: str) -> None:
    """If the screen shows a mask for each typed character, delete them all and refuse."""
    line = before.screen.line
    added = channel.seen.screen.line.removeprefix(line)
    if len(added) == len(typed) and added != typed and not added.strip(prompts.MASKS):
        _delete(channel, len(typed), line)
        raise target.asks_for_secret(channel.call)


def try_paste(channel: Channel) -> None:
    """tmux before 3.7 brackets a paste if the shell has asked, but does not say whether it has."""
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
        raise keyboard.unbracketed(f"{channel.call.alias} has not asked for bracketed paste")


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
    """The latest look is fresh, so it spares another if it is good enough."""
    if not holds(channel.seen):
        channel.until(holds, timeout)
