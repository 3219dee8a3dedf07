"""Guards on where input goes."""

from surrogate.guards.case import TYPING, Case
from surrogate.observe import caller as callers
from surrogate.observe import state
from surrogate.result import Ended, Refusal, command


def is_callers_own(case: Case) -> bool:
    key = case.seen.session.key
    if any(session.key == key for session in case.caller.own):
        return True
    return callers.shown_in(case.seen.program, case.caller.own)


def self_target(case: Case) -> None:
    if case.action != "rename" and is_callers_own(case):
        me = case.caller.session.alias if case.caller.session else case.alias
        if (agent := case.caller.agent) and case.caller.in_agents_shell:
            me += f", and call for {agent['name']}"
        raise Refusal("self-target", f"that is your own session: you are {me}", command("who"))


def ended(case: Case) -> None:
    if case.action in (*TYPING, "interrupt") and case.seen.status == state.ENDED:
        raise Ended(case.alias)


def secret(case: Case) -> None:
    if case.action in TYPING and case.seen.status == state.AWAITING_SECRET:
        raise asks_for_secret(case)


def asks_for_secret(case: Case) -> Refusal:
    message = f"{case.alias} is asking for a secret, which only a person may type"
    return Refusal("secret", message, case.command("handoff"), case.command("read"))


def not_an_agent(case: Case) -> None:
    wants_agent = case.request.agents_only or case.action in ("clear", "answer")
    if wants_agent and case.seen.kind != state.AGENT:
        message = f"{case.alias} is not an agent: {case.seen.kind_rule}"
        raise Refusal("not-an-agent", message, case.command("read"), command("who"))


def broken_off(case: Case) -> None:
    """Other programs have no box to look at, so this goes by what surrogate remembers."""
    if case.action == "type" and case.memory.get("unsubmitted") == case.seen.program.pid:
        message = (
            f"an earlier call broke off, and may have left its text on the line in {case.alias}"
        )
        ways = case.command("read"), case.command("submit"), case.command("send", "C-u")
        raise Refusal("draft", message, *ways)


def input_off(case: Case) -> None:
    if case.action in TYPING and case.seen.session.input_off:
        message = f"input to {case.alias} is switched off in tmux"
        raise Refusal("input-off", message, case.command("handoff"))


def attached(case: Case) -> None:
    if case.action == "prune" and case.seen.session.clients:
        message = f"someone is attached to {case.alias}"
        raise Refusal("attached", message, command("active"))


def not_yours_to_end(case: Case) -> None:
    if case.action != "prune" or not case.caller.agent:
        return
    from surrogate.observe import usage

    if not case.caller.owns(case.memory.get("launch")) and (use := usage.why_in_use(case.seen)):
        message = f"{case.alias} is in use ({use}), and an agent may end it only if it started it"
        raise Refusal("not-yours", message, case.command("wait"), case.command("handoff"))
