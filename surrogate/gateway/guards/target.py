"""Guards on the target of an action, on the caller's rights over it, and on the bytes."""

import re

from surrogate.detect import prompts
from surrogate.gateway.guards.call import Call
from surrogate.identity import caller as callers
from surrogate.model import keys
from surrogate.model.actions import Trait
from surrogate.model.errors import Ended, Refused, command
from surrogate.model.states import Kind, Status
from surrogate.system.terminal import LONGEST_LINE

LONGEST_WORD = 40


def declared(call: Call) -> None:
    """Refuse an action with no one effect. Guards go by traits, so it would pass them all."""
    if call.action.effect is None or (call.strokes and not call.action.has(Trait.PRESSES_KEYS)):
        message = f"the action `{call.action}` has not declared what it does to a session"
        raise Refused("undeclared", message, command("help"))


def is_callers_own(call: Call) -> bool:
    key = call.seen.session.key
    if any(session.key == key for session in call.actor.own):
        return True
    return callers.shown_in(call.seen.program, call.actor.own)


def self_target(call: Call) -> None:
    is_harmless = call.action.has(
        Trait.RENAMES, Trait.SETS_OPTIONS, Trait.KEEPS_OUTPUT, Trait.DROPS_OUTPUT
    )
    if not is_harmless and is_callers_own(call):
        me = call.actor.title if call.actor.session or call.actor.remote_caller else call.title
        if (agent := call.actor.agent) and call.actor.in_agents_shell:
            me += f", and call for {agent['name']}"
        raise Refused("self-target", f"that is your own session: you are {me}", command("who"))


def ended(call: Call) -> None:
    if call.seen.status == Status.ENDED:
        raise Ended(call.title)


def secret(call: Call) -> None:
    """Refuse input at a prompt for a secret. What a masked prompt has got may be deleted again."""
    if call.seen.status == Status.AWAITING_SECRET and not call.is_extra_stroke:
        raise asks_for_secret(call)


def asks_for_secret(call: Call) -> Refused:
    message = f"{call.title} is asking for a secret, which only a person may type"
    return Refused("secret", message, call.command("handoff"), call.command("read"))


def not_an_agent(call: Call) -> None:
    if call.seen.kind != Kind.AGENT:
        message = f"{call.title} is not an agent: {call.seen.kind_rule}"
        raise Refused("not-an-agent", message, call.command("read"), command("who"))


def broken_off(call: Call) -> None:
    """Refuse text for a line on which an earlier call may have left its own.

    Only an agent has a box to look at, so this goes by the session's state.
    """
    if call.state.get("unsubmitted") == call.seen.program.pid:
        message = (
            f"an earlier call broke off, and may have left its text on the line in {call.title}"
        )
        next_commands = call.command("read"), call.command("submit"), call.command("send", "C-u")
        raise Refused("draft", message, *next_commands)


def input_off(call: Call) -> None:
    if call.seen.session.input_off:
        message = f"input to {call.title} is switched off in tmux"
        raise Refused("input-off", message, call.command("handoff"))


def attached(call: Call) -> None:
    if call.seen.session.clients:
        message = f"someone is attached to {call.title}"
        raise Refused("attached", message, command("active"))


def not_yours_to_restart(call: Call) -> None:
    if call.actor.agent and not call.actor.owns(call.settings, call.state):
        message = f"an agent may restart {call.title} only if it started it, or was given it"
        raise Refused("not-yours", message, command("who"))


def not_yours_to_set(call: Call) -> None:
    if call.actor.agent and not call.actor.owns(call.settings, call.state):
        message = f"an agent may set {call.title} only if it started it, or was given it"
        raise Refused("not-yours", message, command("who"))


def not_yours_to_end(call: Call) -> None:
    if not call.actor.agent:
        return
    from surrogate.detect import unsaved_work

    if not call.actor.owns(call.settings, call.state) and (
        use := unsaved_work.why_in_use(call.seen)
    ):
        message = f"{call.title} is in use ({use}), and an agent may end it only if it owns it"
        raise Refused("not-yours", message, call.command("wait"), call.command("handoff"))


def not_your_journal(call: Call) -> None:
    """Let an agent drop only the output of its own session, or stop a journal that it started."""
    if not call.actor.agent:
        return
    from surrogate.journal import catalog

    about = catalog.about(call.seen.session.journal_folder)
    stored = call.state.copy()
    if about and about["launch"]:  # A journal outlives its session's state.
        stored.setdefault("launch", about["launch"])
    if about and "owner" in about:
        stored.setdefault("options", {"owner": about["owner"]})
    is_owner = call.actor.owns(call.settings, stored)
    has_started = about and call.actor.is_agent(about["started_by"])
    if not (is_owner or (has_started and not call.action.has(Trait.ERASES))):
        message = f"an agent may give up the output of {call.title} only if it owns that session"
        raise Refused("not-yours", message, command("log"))


def reserved_key(call: Call) -> None:
    """Refuse a key that can stop or end a program, however it is encoded."""
    # An earlier call may have left the first half of an encoded key.
    readings = {call.data, call.state.get("escape", "").encode() + call.data}
    pressed = "".join(press for data in readings for press in keys.presses(data))
    remapped = call.seen.terminal.signal_keys.decode("ascii", "ignore")
    for key in keys.RESERVED + remapped:
        if key in pressed or (call.action.types_command and key in call.request.text):
            name = f"Ctrl-{chr(ord(key) ^ 0x40)}" if key < " " else repr(key)
            message = (
                f"{name} can stop or end what runs in {call.title}, so only a person may press it"
            )
            job = call.state.get("job")
            stop = "interrupt" if job and not job.get("finished") else "handoff"
            raise Refused("reserved-key", message, call.command(stop), call.command("read"))


def control_bytes(call: Call) -> None:
    typed = call.request.text
    if call.action.sends_raw_keys:
        typed = "".join(
            key.data.decode() for key in map(keys.parse, call.request.words) if key.is_text
        )
    has_text = call.action.adds_to_line or call.action.types_command or call.request.free_text
    if has_text and (found := re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]", typed)):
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
    earlier = prompts.own_text(call.seen.screen, call.state)
    lines = re.split(rb"[\r\n]", earlier.encode() + call.data)
    if (longest := max(map(len, lines))) > LONGEST_LINE:
        message = (
            f"{call.title} reads by the line, and would cut this one of {longest} bytes at "
            f"{LONGEST_LINE}; put the text in a file"
        )
        raise Refused("line-too-long", message, call.command("read"))


def adds_to_unseen_line(call: Call, code: str) -> None:
    """Refuse to add to staged text that never showed, since no guard can judge the whole line."""
    adds_text = call.action.adds_to_line and keys.line_after("", call.data).strip()
    if adds_text and call.state.get("unseen_line") == call.seen.program.pid:
        message = f"text staged in {call.title} never showed, so this cannot be judged with it"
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
        cause = f"tmux {when} cannot tell whether {call.title} has asked for bracketed paste"
    elif asked and not seen.terminal.line_mode:
        return
    else:
        cause = f"{call.title} has not asked for bracketed paste"
    raise unbracketed(cause)


def unbracketed(cause: str) -> Refused:
    """The refusal of a text with line breaks where no paste would keep them."""
    message = f"{cause}, so each line break would act as Enter; type one line a call, or use `run`"
    return Refused("no-bracketed-paste", message, "surrogate help type", "surrogate help run")
