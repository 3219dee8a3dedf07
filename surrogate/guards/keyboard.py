"""Guards on the bytes themselves."""

import re

from surrogate import keys
from surrogate.guards.case import Case
from surrogate.observe import command_line
from surrogate.result import Refusal
from surrogate.system.terminal import LONGEST_LINE

RESERVED = "\x03\x04\x1a\x1c"
LONGEST_WORD = 40


def reserved_key(case: Case) -> None:
    # An earlier call may have left the first half of an encoded key.
    readings = {case.data, case.memory.get("escape", "").encode() + case.data}
    pressed = "".join(press for data in readings for press in keys.presses(data))
    remapped = case.seen.terminal.signal_keys.decode("ascii", "ignore")
    for key in RESERVED + remapped:
        if key in pressed or (case.action == "run" and key in case.request.text):
            name = f"Ctrl-{chr(ord(key) ^ 0x40)}" if key < " " else repr(key)
            message = (
                f"{name} can stop or end what runs in {case.alias}, so only a person may press it"
            )
            job = case.memory.get("job")
            stop = "interrupt" if job and not job.get("finished") else "handoff"
            raise Refusal("reserved-key", message, case.command(stop), case.command("read"))


def control_bytes(case: Case) -> None:
    typed = case.request.text
    if case.action == "send":
        typed = "".join(
            key.data.decode() for key in map(keys.parse, case.request.words) if key.is_text
        )
    if case.action in ("type", "send", "run") and (
        found := re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]", typed)
    ):
        message = (
            f"the text holds the control character U+{ord(found[0]):04X}; name keys with `send`"
        )
        raise Refusal("control-bytes", message, "surrogate help send")


def long_word(case: Case) -> None:
    if any(len(word) > LONGEST_WORD or re.search(r"\s", word) for word in case.request.words):
        message = "`send` takes keys and short words; text goes through `type`"
        raise Refusal("prose", message, "surrogate help type")


def line_too_long(case: Case) -> None:
    if not case.seen.terminal.line_mode or not case.strokes:
        return
    earlier = command_line.own_text(case.seen.screen, case.memory)
    lines = re.split(rb"[\r\n]", earlier.encode() + case.data)
    if (longest := max(map(len, lines))) > LONGEST_LINE:
        message = (
            f"{case.alias} reads by the line, and would cut this one of {longest} bytes at "
            f"{LONGEST_LINE}; put the text in a file"
        )
        raise Refusal("line-too-long", message, case.command("read"))


def adds_to_unseen_line(case: Case, code: str) -> None:
    """For guards that judge a whole line. Staged text that never showed is stored nowhere."""
    adds_text = case.action in ("type", "send") and keys.line_after("", case.data).strip()
    if adds_text and case.memory.get("unseen_line") == case.seen.program.pid:
        message = f"text staged in {case.alias} never showed, so this cannot be judged with it"
        raise Refusal(code, message, case.command("submit"), case.command("send", "C-u"))


def no_bracketed_paste(case: Case) -> None:
    if not case.request.keep_newlines:
        return
    seen = case.seen
    asked = seen.screen.modes.bracketed_paste
    if asked is None and not seen.terminal.line_mode:  # tmux cannot tell
        # A shell is tried before the paste, since it may be old or have that switched off.
        can_be_tried = seen.program.edits_lines and (seen.takes_commands or seen.at_prompt)
        if seen.box or (can_be_tried and not seen.screen.modes.copy_mode):
            return
        when = "in copy mode" if seen.screen.modes.copy_mode else "before 3.7"
        cause = f"tmux {when} cannot tell whether {case.alias} has asked for bracketed paste"
    elif asked and not seen.terminal.line_mode:
        return
    else:
        cause = f"{case.alias} has not asked for bracketed paste"
    raise unbracketed(cause)


def unbracketed(cause: str) -> Refusal:
    message = f"{cause}, so each line break would act as Enter; type one line a call, or use `run`"
    return Refusal("no-bracketed-paste", message, "surrogate help type", "surrogate help run")
