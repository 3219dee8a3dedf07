"""Guards on an agent's own commands: its slash commands, its shell escape and its shortcuts."""

import re
from collections.abc import Sequence

from surrogate.agents import commands
from surrogate.agents.profile import Profile
from surrogate.gateway.guards.agent import steps
from surrogate.gateway.guards.call import Call
from surrogate.model import keys
from surrogate.model.errors import Refused


def in_keys(call: Call) -> None:
    profile = call.seen.profile
    if not profile or not call.action.sends_raw_keys:
        return
    listed = commands.of(profile.name)
    always = {keys.parse(name).data.decode(): name for name in profile.forbidden_keys}
    at_empty_box = {
        keys.parse(name, mode).data.decode(): name
        for name in profile.forbidden_at_empty_box
        for mode in (False, True)
    }
    whole = keys.presses(call.memory.get("escape", "").encode() + call.data)
    found = next((always[press] for press in whole if press in always), None)
    for press, box, _ in steps(call):
        typed = ((box or "") + press).lstrip() if keys.is_text(press) else ""
        if typed.startswith("!"):
            found = "a leading !"
        elif press in at_empty_box and not box:
            found = at_empty_box[press]
        elif _command_name(typed) in listed.forbidden:
            found = typed.split()[0]
        elif keys.submits(press) and box:
            found = found or _completion(_command_name(box), listed.forbidden)
    if found:
        raise _forbidden(call, found)


def in_text(call: Call) -> None:
    """`type --command` has no bookends, so it is only for commands that are known to take text."""
    profile, typed = call.seen.profile, call.request.text
    if not (profile and call.request.is_command):
        return
    name, listed = typed[1:].partition(" ")[0], commands.of(profile.name)
    if name in listed.forbidden:
        raise _forbidden(call, f"/{name}")
    if name not in listed.with_text and not call.actor.at_page:
        known = ", ".join(f"/{each}" for each in listed.with_text) or "none"
        message = f"/{name} is not known to take text in {call.alias} (these are: {known})"
        raise Refused("agent-command", message, "surrogate help send", call.command("handoff"))


def at_enter(call: Call) -> None:
    """Enter runs the popup's marked row, which need not be what was typed."""
    from surrogate.observe.box import has_current_popup, highlighted_commands

    seen = call.seen
    if seen.profile and seen.box and seen.box.text.startswith("/"):
        marked = highlighted_commands(seen.screen, seen.box)
        if not has_current_popup(seen.screen, seen.box):
            marked += _fuzzy_matches(seen.box.text[1:], seen.profile)
        for name in marked:
            if name in commands.of(seen.profile.name).forbidden:
                raise _forbidden(call, f"/{name}")


def _fuzzy_matches(typed: str, profile: Profile) -> list[str]:
    """What a popup that has yet to be drawn could mark, since it matches letters in their order."""
    pattern = ".*".join(map(re.escape, typed.lower()))
    is_open = not profile.is_generic and not re.search(r"\s", typed)
    forbidden = commands.of(profile.name).forbidden
    return [name for name in forbidden if is_open and re.search(pattern, name)]


def _forbidden(call: Call, what: str) -> Refused:
    message = f"{what} could quit {call.alias}, run a shell or widen its permissions"
    return Refused("agent-command", message, call.command("handoff"))


def _command_name(typed: str) -> str:
    return typed[1:].partition(" ")[0].lower() if typed.startswith("/") else ""


def _completion(name: str, forbidden: Sequence[str]) -> str | None:
    """The forbidden command that a popup could complete this to."""
    return next((f"/{name} (/{c})" for c in forbidden if name and c.startswith(name)), None)
