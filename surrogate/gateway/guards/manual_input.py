"""Guards on a person's own keys from the page. They stand for a keyboard, so few others apply."""

import unicodedata

from surrogate.detect import prompts
from surrogate.gateway.guards import agent_command, last_look
from surrogate.gateway.guards.call import Call
from surrogate.model import keys
from surrogate.model.errors import Refused
from surrogate.model.states import Status

_ZMX_DETACH = b"\x1c"
_LEAVES_DIALOG = (keys.ESCAPE, b"\x03")
# Claude Code quits on each of these, and opencode on the first three. They are refused for every
# agent, since any release may add them.
_QUIT_WORDS = ("exit", "quit", ":q", ":q!", ":wq", ":wq!")


def at_the_page(call: Call) -> None:
    if not call.actor.at_page:
        message = f"`{call.action}` is only for a person who has signed in to the page"
        raise Refused("needs-person", message, call.command("handoff"))


def detach_key(call: Call) -> None:
    if call.seen.session.host == "zmx" and _ZMX_DETACH in call.data:
        raise Refused("reserved-key", "zmx keeps Ctrl-\\ for detaching", call.command("read"))


def same_dialog(call: Call) -> None:
    """Refuse a key for a dialog that the person has not seen. A page lags behind its session."""
    dialog, request = call.seen.dialog, call.request
    if not (dialog and dialog.asks) or call.data in _LEAVES_DIALOG:
        return
    if dialog.is_answered:
        raise last_look.answered_already(call)
    if dialog.id and dialog.id == request.dialog_id:  # An id that could not be stored is "".
        return
    # Typing into a dialog's own field gives it a new id with each key, but leaves its question.
    if call.seen.question != request.question or (dialog.choices and keys.ENTER in call.data):
        message = f"{call.title} shows a dialog that your page had not shown yet"
        raise Refused("dialog-changed", message, call.command("read"))


def same_secret_prompt(call: Call) -> None:
    """Refuse a secret unless the session still asks for the one that the page showed."""
    if call.seen.status != Status.AWAITING_SECRET:
        message = f"{call.title} is not asking for a secret now"
        raise Refused("changed", message, call.command("read"))
    if not call.written:
        _check_question(call)


def same_question(call: Call) -> None:
    """Refuse a line from the page that would answer another prompt than the one that it showed."""
    seen = call.seen
    asks = seen.status == Status.AWAITING_INPUT and prompts.invites_an_answer(seen.screen.line)
    if call.request.question or (asks and not seen.profile):
        _check_question(call)


def _check_question(call: Call) -> None:
    if call.seen.question != call.request.question:
        message = f"{call.title} no longer shows the prompt that your page showed"
        raise Refused("changed", message, call.command("read"))


def command_in_message(call: Call) -> None:
    """Refuse a message from the page that an agent would take for a command. It has no bookends."""
    if not (call.seen.profile or call.request.may_queue):
        return
    # An agent may drop invisible characters, such as a byte order mark, before it reads the text.
    text = "".join(c for c in call.request.text if unicodedata.category(c) != "Cf").strip()
    if text.startswith("!"):
        raise agent_command.refusal(call, f"a leading ! would run a shell in {call.title}")
    if text.lower() in _QUIT_WORDS:
        raise agent_command.refusal(call, f"`{text}` by itself could quit {call.title}")
    if text.startswith("/"):
        agent_command.judge_line(call, text)
