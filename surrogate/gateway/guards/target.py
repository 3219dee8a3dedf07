"""Guards on where input goes."""

from surrogate.gateway.guards.call import Call
from surrogate.identity import caller as callers
from surrogate.model.actions import Trait
from surrogate.model.errors import Ended, Refused, command
from surrogate.model.states import Kind, Status


def declared(call: Call) -> None:
    """The other guards go by traits, so an action with none would pass them all."""
    if call.action.effect is None or (call.strokes and not call.action.has(Trait.PRESSES_KEYS)):
        message = f"the action `{call.action}` has not declared what it does to a session"
        raise Refused("undeclared", message, command("help"))


def is_callers_own(call: Call) -> bool:
    key = call.seen.session.key
    if any(session.key == key for session in call.actor.own):
        return True
    return callers.shown_in(call.seen.program, call.actor.own)


def self_target(call: Call) -> None:
    is_harmless = call.action.has(Trait.RENAMES, Trait.KEEPS_OUTPUT, Trait.DROPS_OUTPUT)
    if not is_harmless and is_callers_own(call):
        me = call.actor.alias if call.actor.session or call.actor.visitor else call.alias
        if (agent := call.actor.agent) and call.actor.in_agents_shell:
            me += f", and call for {agent['name']}"
        raise Refused("self-target", f"that is your own session: you are {me}", command("who"))


def ended(call: Call) -> None:
    if call.action.has(Trait.PRESSES_KEYS, Trait.SIGNALS) and call.seen.status == Status.ENDED:
        raise Ended(call.alias)


def secret(call: Call) -> None:
    if call.action.has(Trait.PRESSES_KEYS) and call.seen.status == Status.AWAITING_SECRET:
        raise asks_for_secret(call)


def asks_for_secret(call: Call) -> Refused:
    message = f"{call.alias} is asking for a secret, which only a person may type"
    return Refused("secret", message, call.command("handoff"), call.command("read"))


def not_an_agent(call: Call) -> None:
    for_agents = call.action.has(Trait.DELETES, Trait.ANSWERS, Trait.STOPS_TURN)
    if (call.request.agents_only or for_agents) and call.seen.kind != Kind.AGENT:
        message = f"{call.alias} is not an agent: {call.seen.kind_rule}"
        raise Refused("not-an-agent", message, call.command("read"), command("who"))


def broken_off(call: Call) -> None:
    """Other programs have no box to look at, so this goes by what surrogate remembers."""
    if (
        call.action.has(Trait.TYPES_TEXT)
        and call.memory.get("unsubmitted") == call.seen.program.pid
    ):
        message = (
            f"an earlier call broke off, and may have left its text on the line in {call.alias}"
        )
        next_commands = call.command("read"), call.command("submit"), call.command("send", "C-u")
        raise Refused("draft", message, *next_commands)


def input_off(call: Call) -> None:
    if call.action.has(Trait.PRESSES_KEYS) and call.seen.session.input_off:
        message = f"input to {call.alias} is switched off in tmux"
        raise Refused("input-off", message, call.command("handoff"))


def attached(call: Call) -> None:
    if call.action.has(Trait.KILLS) and call.seen.session.clients:
        message = f"someone is attached to {call.alias}"
        raise Refused("attached", message, command("active"))


def not_your_journal(call: Call) -> None:
    """An agent may also stop a journal that it has started itself."""
    if not call.action.has(Trait.DROPS_OUTPUT) or not call.actor.agent:
        return
    from surrogate.journal import catalog

    about = catalog.about(call.seen.session.journal_folder)
    launch = call.memory.get("launch") or (about["launch"] if about else None)
    has_started = about and call.actor.is_agent(about["started_by"])
    if not (call.actor.owns(launch) or (has_started and not call.action.has(Trait.ERASES))):
        message = f"an agent may give up the output of {call.alias} only if it started that session"
        raise Refused("not-yours", message, command("log"))


def not_yours_to_restart(call: Call) -> None:
    is_anothers = call.actor.agent and not call.actor.owns(call.memory.get("launch"))
    if call.action.has(Trait.REPLACES) and is_anothers:
        message = f"an agent may restart {call.alias} only if it started it"
        raise Refused("not-yours", message, command("who"))


def not_yours_to_end(call: Call) -> None:
    if not call.action.has(Trait.KILLS) or not call.actor.agent:
        return
    from surrogate.detect import in_use

    if not call.actor.owns(call.memory.get("launch")) and (use := in_use.why_in_use(call.seen)):
        message = f"{call.alias} is in use ({use}), and an agent may end it only if it started it"
        raise Refused("not-yours", message, call.command("wait"), call.command("handoff"))
