"""Types a person's keys and passwords from the page. The log gets only their number."""

from collections.abc import Sequence

from surrogate.gateway.box_keys import ENTER
from surrogate.gateway.channel import Channel
from surrogate.gateway.gate import Gate
from surrogate.gateway.guards.call import Call, Request
from surrogate.model import keys, text
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput
from surrogate.model.results.session import Receipt
from surrogate.model.session import Stroke
from surrogate.model.views import Press
from surrogate.verbs.send import ESCAPE_INTERVAL, MAX_KEYS

LONGEST_SECRET = 1000  # This many bytes fit a terminal's line on every system.
# A slow link bunches keys up. Codex takes them for a paste, and an Enter soon after for a new line.
BURST_ENDS_WITHIN = 0.25


def press(
    context: Context, session: str, presses: Sequence[Press], dialog_id: str, question: str
) -> Receipt:
    """Press keys. `dialog_id` and `question` are what the page showed at the time."""
    if not 0 < len(presses) <= MAX_KEYS:
        raise BadInput(f"a call takes 1 to {MAX_KEYS} keys")
    text.checked("".join(f"+{each.text}" for each in presses))
    count = sum(1 if each.kind == "key" else len(each.text) for each in presses)
    request = Request(Action.KEYS, session, key_count=count, dialog_id=dialog_id, question=question)
    with Gate(context, request) as gate:
        channel = gate.authorize(_strokes(gate.call, presses))
        _write(channel)
        return gate.finish()


def give_secret(context: Context, session: str, secret: str, question: str) -> Receipt:
    """Answer a prompt for a secret. It may be empty, as for a key with no passphrase."""
    if not secret.isprintable() or len(secret.encode()) > LONGEST_SECRET:
        raise BadInput(f"a secret is one line of at most {LONGEST_SECRET} bytes")
    request = Request(Action.SECRET, session, key_count=len(secret), question=question)
    with Gate(context, request) as gate:
        line = Stroke(secret.encode())
        # A program that draws masks may take an Enter in the same burst for part of a paste.
        is_whole = gate.call.seen.terminal.line_mode or not secret
        channel = gate.authorize([Stroke(line.data + keys.ENTER)] if is_whole else [line, ENTER])
        _write(channel)
        return gate.finish()


def _write(channel: Channel) -> None:
    for number, stroke in enumerate(channel.call.strokes):
        submits = stroke == ENTER and channel.seen.box
        channel.clock.sleep(BURST_ENDS_WITHIN if submits else ESCAPE_INTERVAL if number else 0)
        channel.write(stroke)


def _strokes(call: Call, presses: Sequence[Press]) -> list[Stroke]:
    """Join the keys into writes. Escape, Enter and a paste go alone, or they are misread."""
    strokes: list[Stroke] = []
    may_join = False
    for each in presses:
        stroke = _stroke(call, each)
        is_plain = not (stroke.paste or stroke.data in (keys.ESCAPE, keys.ENTER))
        if may_join and is_plain:
            stroke = Stroke(strokes.pop().data + stroke.data)
        strokes.append(stroke)
        may_join = is_plain
    return strokes


def _stroke(call: Call, pressed: Press) -> Stroke:
    if pressed.kind == "key":
        key = keys.parse(pressed.text, call.seen.screen.modes.application_cursor)
        if key.is_text:
            raise BadInput("one of the keys has no name that surrogate knows")
        return Stroke(key.data)
    # A paste must not be able to end itself, or what follows would count as keys.
    typed = text.plain(text.with_breaks(pressed.text, keep=True))
    return Stroke(typed.replace("\n", "\r").encode(), paste=pressed.kind == "paste")
