"""`send`: keys and short words."""

import re
from collections.abc import Sequence

from surrogate.detect import staged
from surrogate.detect.agent import TurnState
from surrogate.detect.input_box import has_current_popup
from surrogate.detect.observation import Observation
from surrogate.gateway import agent_input, audit_records, box_keys, last_input, text_input
from surrogate.gateway.channel import Channel
from surrogate.gateway.gate import TURN_TIMEOUT, Gate, typing_timeout
from surrogate.gateway.guards import shell
from surrogate.gateway.guards.call import Call, Request
from surrogate.model import keys, text
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput
from surrogate.model.results.session import Receipt
from surrogate.model.session import Stroke
from surrogate.model.states import Kind, Status
from surrogate.system import polling

MAX_KEYS = 256
POPUP_TIMEOUT = 3.0  # A command that the agent does not know gets no popup that completes it.
ESCAPE_INTERVAL = 0.06  # Any sooner, a program would read Escape and the next key as Alt with it.
REDRAW_TIMEOUT = 0.3  # A key gets this long to change an agent's box.


def send(context: Context, session: str, words: Sequence[str], dry_run: bool) -> Receipt:
    if len(words) > MAX_KEYS:
        raise BadInput(f"`send` takes at most {MAX_KEYS} keys a call", "too-long")
    if not words or not all(words):
        raise BadInput("a key is empty; the space bar is `Space`", "empty-text")
    named = text.checked(" ".join(repr(word) if word.isspace() else word for word in words))
    request = Request(Action.SEND, session, named, words=tuple(words), dry_run=dry_run)
    with Gate(context, request) as gate:
        gate.wait_until_ready(typing_timeout())
        if dry_run:
            return gate.dry_run(_strokes(gate.call))
        channel = gate.authorize(_strokes(gate.call))
        _deliver(channel)
        return gate.finish()


def _strokes(call: Call) -> list[Stroke]:
    """Plan the writes. Text goes to an agent as a paste, since it would take a burst for one."""
    to_agent, strokes = call.seen.profile is not None, list[Stroke]()
    submitting = box_keys.bound(call.seen).submitting if to_agent else ()
    for word in call.request.words:
        key = keys.parse(word, call.seen.screen.modes.application_cursor)
        if not key.is_text and "".join(keys.presses(key.data)) in submitting:
            key = keys.parse("Enter")  # The guards then judge the user's own key as they do Enter.
        stroke = Stroke(key.data, paste=to_agent and keys.is_text(key.data.decode()))
        last = strokes[-1] if strokes else None
        if last and last.paste == stroke.paste and not (_stands_alone(last) or _submits(stroke)):
            strokes[-1] = last._replace(data=last.data + stroke.data)
        else:
            strokes.append(stroke)
    return strokes


def _submits(stroke: Stroke) -> bool:
    return any(map(keys.submits, keys.presses(stroke.data)))


def _stands_alone(stroke: Stroke) -> bool:
    return _submits(stroke) or stroke.data.endswith(keys.ESCAPE)


def _deliver(channel: Channel) -> None:
    call = channel.call
    if call.seen.profile:
        agent_input.rule_out_draft(channel)
    first_line = keys.line_after("", call.data).partition("\n")[0]
    last_input.remember(channel, first_line)
    previous, before, echoes = Stroke(b""), channel.seen, list[bool]()
    for stroke in call.strokes:
        if previous.data.endswith(keys.ESCAPE):
            channel.clock.sleep(ESCAPE_INTERVAL)
        if call.seen.profile:
            if previous.data == keys.ENTER:
                _await_turn(channel)
            _to_agent(channel, stroke)
        else:
            if _submits(stroke) and (typed := keys.line_after("", previous.data).strip()):
                echoes.append(text_input.pause_before_enter(channel, before, typed))
            if len(call.strokes) == 2 and stroke.data == keys.ENTER and previous.data:
                text_input.press_enter(channel, stroke, previous.data.decode())
            else:
                channel.write(stroke)
        previous, before = stroke, channel.seen
    if audit_records.is_withheld(call) and _was_echoed(channel, before, echoes):
        last_input.add_text(channel, first_line)
    if not call.seen.profile and not call.data.endswith(keys.ENTER):
        _note_line(channel, before)


def _await_turn(channel: Channel) -> None:
    """Wait until it is clear whether a slash command has begun a turn."""
    polling.until(
        lambda: channel.now().turn != TurnState.UNCLEAR or None, TURN_TIMEOUT, clock=channel.clock
    )


def _was_echoed(channel: Channel, before: Observation, echoes: list[bool]) -> bool:
    """Whether every text of the call showed. `echoes` is for those that an Enter followed."""
    texts = [keys.line_after("", stroke.data).strip() for stroke in channel.call.strokes]
    if texts[-1]:
        echoes = [*echoes, text_input.await_echo(channel, before, texts[-1])]
    # Text that the keys deleted again was never there to be seen.
    typed = audit_records.typed_text(channel.call)
    is_whole = text.squeezed("".join(texts)) == text.squeezed(typed)
    return is_whole and sum(echoes) == sum(map(bool, texts))


def _note_line(channel: Channel, before: Observation) -> None:
    """Note what history or completion put on the line, so that it is not taken for a person's."""
    call = channel.call
    seen = call.seen
    at_odd_prompt = seen.kind == Kind.SHELL and seen.terminal.edits_line and not seen.has_answer
    is_prompt = seen.status == Status.IDLE or seen.half_typed or at_odd_prompt
    is_plain = all(map(keys.is_text, keys.presses(call.data)))
    if is_prompt and not is_plain and not shell.holds_anothers_typing(call):
        channel.until(
            lambda now: now.screen.line != before.screen.line and not now.program.busy,
            REDRAW_TIMEOUT,
        )
        channel.remember({"edited": text.digest_of_words(channel.seen.screen.line)})


def _to_agent(channel: Channel, stroke: Stroke) -> None:
    before = channel.seen.box.text if channel.seen.box else ""
    ours = channel.state.get("staged")
    completes = stroke.data == b"\t" and not (ours and ours["is_message"])
    if stroke.paste and not before and stroke.data.strip() not in (b"", b"?"):  # ? opens the help.
        agent_input.paste(channel, stroke, stroke.data.decode(), is_message=False)
    elif _submits(stroke) and not completes and stroke.data != b"\n":
        if re.fullmatch(r"/\S+", before):
            channel.until(_shows_popup, POPUP_TIMEOUT)
        agent_input.submit(channel, stroke)
    else:
        channel.write(stroke)
        channel.until(lambda seen: not seen.box or seen.box.text != before, REDRAW_TIMEOUT)
        _claim(channel, before, stroke)


def _shows_popup(seen: Observation) -> bool:
    """Whether the popup of commands is drawn. Enter runs its marked row, and it can lag."""
    if not (seen.box and seen.profile) or seen.profile.is_generic:
        return True
    return has_current_popup(seen.screen, seen.box)


def _claim(channel: Channel, before: str, stroke: Stroke) -> None:
    """Note what the keys made of the box, so that `clear` can take it out again."""
    now = channel.seen.box.text if channel.seen.box else before
    if now == before:
        return
    expected = keys.line_after(before, stroke.data)
    is_edit = stroke.paste or stroke.data.startswith(b"\x7f")
    if is_edit and before.startswith("/") and staged.digest(now) != staged.digest(expected):
        now = expected  # The box is half drawn, or a person typed too. Ours is what was sent.
    ours = staged.describe(channel.call.id, now, False)
    ours["shown"], ours["shown_at"] = ours["digest"], staged.size(channel.seen)
    if before and (earlier := channel.state.get("staged")):  # The box may show only the end.
        ours["chars"] += earlier["chars"]
        ours["lines"] = max(ours["lines"], earlier["lines"])
    channel.remember({"staged": ours if now else None})
