"""Guards on the bytes themselves."""

import re

from surrogate.detect import command_line
from surrogate.gateway.guards.call import Call
from surrogate.model import keys
from surrogate.model.errors import Refused
from surrogate.system.terminal import LONGEST_LINE

LONGEST_WORD = 40


def reserved_key(call: Call) -> None:
    # An earlier call may have left the first half of an encoded key.
    readings = {call.data, call.memory.get("escape", "").encode() + call.data}
    pressed = "".join(press for data in readings for press in keys.presses(data))
    remapped = call.seen.terminal.signal_keys.decode("ascii", "ignore")
    for key in keys.RESERVED + remapped:
        if key in pressed or (call.action.types_command and key in call.request.text):
            name = f"Ctrl-{chr(ord(key) ^ 0x40)}" if key < " " else repr(key)
            message = (
                f"{name} can stop or end what runs in {call.alias}, so only a person may press it"
            )
            job = call.memory.get("job")
            stop = "interrupt" if job and not job.get("finished") else "handoff"
            raise Refused("reserved-key", message, call.command(stop), call.command("read"))


def control_bytes(call: Call) -> None:
    typed = call.request.text
    if call.action.sends_raw_keys:
        typed = "".join(
            key.data.decode() for key in map(keys.parse, call.request.words) if key.is_text
        )
    if (call.action.adds_to_line or call.action.types_command) and (
        found := re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]", typed)
    ):
        message = (
            f"the text holds the control character U+{ord(found[0]):04X}; name keys with `send`"
        )
        raise Refused("control-bytes", message, "surrogate help send")


def long_word(call: Call) -> None:
    if any(len(word) > LONGEST_WORD or re.search(r"\s", word) for word in call.request.words):
        message = "`send` takes keys and short words; text goes through `type`"
        raise Refused("prose", message, "surrogate help type")


def line_too_long(call: Call) -> None:
    if not call.seen.terminal.line_mode or not call.strokes:
        return
    earlier = command_line.own_text(call.seen.screen, call.memory)
    lines = re.split(rb"[\r\n]", earlier.encode() + call.data)
    if (longest := max(map(len, lines))) > LONGEST_LINE:
        message = (
            f"{call.alias} reads by the line, and would cut this one of {longest} bytes at "
            f"{LONGEST_LINE}; put the text in a file"
        )
        raise Refused("line-too-long", message, call.command("read"))


def adds_to_unseen_line(call: Call, code: str) -> None:
    """For guards that judge a whole line. Staged text that never showed is stored nowhere."""
    adds_text = call.action.adds_to_line and keys.line_after("", call.data).strip()
    if adds_text and call.memory.get("unseen_line") == call.seen.program.pid:
        message = f"text staged in {call.alias} never showed, so this cannot be judged with it"
        raise Refused(code, message, call.command("submit"), call.command("send", "C-u"))


def no_bracketed_paste(call: Call) -> None:
    if not call.request.keep_newlines:
        return
    seen = call.seen
    asked = seen.screen.modes.bracketed_paste
    if asked is None and not seen.terminal.line_mode:  # This tmux cannot tell.
        # A shell is tried before the paste, since it may be old or have that switched off.
        can_be_tried = seen.program.edits_lines and (seen.takes_commands or seen.at_prompt)
        if seen.box or (can_be_tried and not seen.screen.modes.copy_mode):
            return
        when = "in copy mode" if seen.screen.modes.copy_mode else "before 3.7"
        cause = f"tmux {when} cannot tell whether {call.alias} has asked for bracketed paste"
    elif asked and not seen.terminal.line_mode:
        return
    else:
        cause = f"{call.alias} has not asked for bracketed paste"
    raise unbracketed(cause)


def unbracketed(cause: str) -> Refused:
    message = f"{cause}, so each line break would act as Enter; type one line a call, or use `run`"
    return Refused("no-bracketed-paste", message, "surrogate help type", "surrogate help run")
