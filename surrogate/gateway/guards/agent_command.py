"""Guards on an agent's own commands: its slash commands, its shell escape and its shortcuts.

Nobody may send a forbidden slash command. A caller that is an agent may send only those on the
allow list, and the user's own prompt commands. Each agent's commands.toml has the lists.
"""

import re
from collections.abc import Iterable

from surrogate.agents import commands, profiles
from surrogate.agents.commands import Commands
from surrogate.agents.profiles import GENERIC
from surrogate.detect.input_box import has_current_popup, highlighted_commands
from surrogate.gateway import box_keys
from surrogate.gateway.guards.agent import steps
from surrogate.gateway.guards.call import Call
from surrogate.identity.rights import AGENT
from surrogate.model import keys
from surrogate.model.errors import Refused

# An agent may give a prompt command only a number or a ticket's key. Words would reach the model
# as the user's own.
_REFERENCE = r"#?\d+|[A-Z]{2,10}-\d+"
# opencode puts the arguments into a command's prompt, and then runs each !`COMMAND` in a shell.
_INLINE_SHELL = "!`"


def in_keys(call: Call) -> None:
    """Judge the keys of a `send`, and each slash command that they would submit."""
    profile = call.seen.profile
    assert profile
    always = {keys.parse(name).data.decode(): name for name in profile.forbidden_keys}
    for press, action in box_keys.bound(call.seen).forbidden.items():
        always.setdefault(press, f"the key that its user has bound to {action}")
    at_empty_box = {
        keys.parse(name, mode).data.decode(): name
        for name in profile.forbidden_at_empty_box
        for mode in (False, True)
    }
    for press in keys.presses(call.state.get("escape", "").encode() + call.data):
        if press in always:
            raise _harmful(call, always[press])
    for press, box, _ in steps(call):
        typed = ((box or "") + press).lstrip() if keys.is_text(press) else ""
        if typed.startswith("!"):
            raise _harmful(call, "a leading !")
        if press in at_empty_box and not box:
            raise _harmful(call, at_empty_box[press])
        if typed.startswith("/"):
            _refuse_forbidden(call, [_split(typed)[0].lower()])
        elif keys.submits(press) and box and box.startswith("/"):
            _judge_sent(call, box)


def in_text(call: Call) -> None:
    """Judge `type --command`. It is only for commands that are known to take text."""
    judge_line(call, call.request.text)
    name, with_text = _split(call.request.text)[0], _listed(call).with_text
    if name not in with_text and not call.actor.at_page:
        known = _spelled(with_text) or "none"
        raise refusal(
            call, f"/{name} is not known to take text in {call.title} (these are: {known})"
        )


def at_enter(call: Call) -> None:
    """Judge the box at the last look. Enter runs the popup's marked row, whatever was typed."""
    seen, staged = call.seen, call.state.get("staged")
    assert seen.profile and seen.box
    typed, marked = seen.box.text[1:], highlighted_commands(seen.screen, seen.box)
    is_one_word = not re.search(r"\s", typed)
    _refuse_forbidden(call, marked)
    may_lag = not (seen.profile.is_generic or has_current_popup(seen.screen, seen.box))
    # pi opens no popup for a paste, and opencode leaves the user's skills out of its popup.
    if is_one_word and may_lag and (marked or not _is_users_own(call, typed)):
        _refuse_forbidden(call, _fuzzy_matches(typed, _listed(call).forbidden_names))
    # A long message may scroll so that its first visible row starts with a slash.
    if call.action.sends_raw_keys and not (staged and staged["is_message"]):
        _judge_sent(call, seen.box.text)
        if is_one_word:  # After a space, the popup lists arguments and no commands.
            for name in marked:
                _refuse_unlisted(call, name, "")


def judge_line(call: Call, line: str) -> None:
    """Refuse a line that starts with a slash, if nobody may send that command with that text."""
    name, text = _split(line)
    _refuse_forbidden(call, [name.lower()])
    if not _listed(call).takes(name.lower(), text):
        message = (
            f"with this text, /{name} could make {call.title} change files, run a shell or take "
            "an order with no sender's name"
        )
        raise refusal(call, message)
    if _INLINE_SHELL in text:
        raise refusal(call, f"{_INLINE_SHELL} after /{name} could run a shell in {call.title}")


def refusal(call: Call, message: str) -> Refused:
    """The error for a command, with what this caller can do instead."""
    if call.actor.at_page:
        message += "; take the keyboard for that"
        return Refused("agent-command", message, call.command("attach"))
    if call.actor.kind == AGENT:
        allowed = _spelled(_listed(call).allowed)
        message += f"; an agent may send it {allowed}"
        if profiles.prompt_commands(_agent(call)):
            message += ", and the user's own prompt commands"
    return Refused("agent-command", message, call.command("handoff"), "surrogate help send")


def _judge_sent(call: Call, line: str) -> None:
    """Judge a line from `send`. It ends in no space, so a popup may complete its name."""
    judge_line(call, line)
    listed, (name, text) = _listed(call), _split(line)
    start = name.lower()
    completions = [each for each in listed.forbidden_names if each.startswith(start)]
    if completions and start not in listed.built_in and not _is_users_own(call, name):
        raise _harmful(call, f"/{name} (/{completions[0]})", listed.harm(completions[0]))
    _refuse_unlisted(call, name, text)


def _refuse_forbidden(call: Call, names: Iterable[str]) -> None:
    for name in names:
        if harm := _listed(call).harm(name):
            raise _harmful(call, f"/{name}", harm)


def _refuse_unlisted(call: Call, name: str, text: str) -> None:
    """Hold a caller that is an agent to the allow list and the user's own prompt commands."""
    if call.actor.kind != AGENT:
        return
    listed = _listed(call)
    if name in listed.allowed:
        takes_text = name in (*listed.with_text, *listed.arguments) and name not in listed.to_model
    elif _is_users_own(call, name):
        takes_text = bool(re.fullmatch(_REFERENCE, text))
    else:
        raise refusal(call, f"/{name} is not known to be harmless in {call.title}")
    if text and not takes_text:
        message = (
            f"the text after /{name} could reach the model of {call.title} with no sender's name, "
            f"so use {'`type --command`' if name in listed.to_model else 'a message'}"
        )
        raise refusal(call, message)


def _is_users_own(call: Call, name: str) -> bool:
    """Whether a file of the user's defines this command, and no built-in one has its name."""
    prompts = profiles.prompt_commands(_agent(call))
    if not prompts or name.lower() in _listed(call).built_in:
        return False
    return name in prompts.names(call.seen.program.pid)


def _fuzzy_matches(typed: str, names: Iterable[str]) -> list[str]:
    """The names that a popup yet to be drawn could mark. It matches letters in their order."""
    pattern = ".*".join(map(re.escape, typed.lower()))
    return [name for name in names if re.search(pattern, name)]


def _harmful(call: Call, what: str, harm: str | None = None) -> Refused:
    return refusal(call, f"{what} could {(harm or commands.HARMS['control']).format(call.title)}")


def _agent(call: Call) -> str:
    """The name of the target's profile. A queued message may be for one that has yet to start."""
    return call.seen.profile.name if call.seen.profile else GENERIC


def _listed(call: Call) -> Commands:
    return commands.of(_agent(call))


def _split(line: str) -> tuple[str, str]:
    """A command's name and the text after it. Gemini CLI takes `/ quit` for `/quit`."""
    name, _, text = " ".join(line[1:].split()).partition(" ")
    return name, text


def _spelled(names: Iterable[str]) -> str:
    return ", ".join(f"/{name}" for name in names)
