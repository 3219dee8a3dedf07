"""For the verbs that involve a person: their records, and what only a person may do."""

from contextlib import suppress

from surrogate.audit import entry as audit
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import Error, Refused
from surrogate.model.session import Session
from surrogate.observe.rights import PERSON, Actor


def entry(
    context: Context, action: Action, target: Session | None, actor: Actor, detail: str = ""
) -> audit.Entry:
    record_id, rights = audit.new_id(), actor.fields()
    return audit.Entry(context, record_id, action, target, actor.session, detail, rights=rights)


def require(
    entry: audit.Entry,
    actor: Actor,
    call: str,
    way_forward: str,
    who: str = "a person at a terminal",
) -> None:
    """`call` is the refused command, which a person can run in another terminal."""
    if actor.kind == PERSON:
        return
    ways = [way_forward]
    if actor.agent and actor.in_agents_shell:
        cause = (
            f"this shell or command is an agent's ({actor.agent['name']}); if you are a person, "
            f"detach or open another terminal, and run `{call}` there"
        )
        ways.append(call)
    elif actor.agent:
        cause = f"this call comes from an agent ({actor.agent['name']})"
    else:
        cause = "this call has no terminal"
    message = f"only {who} may {entry.action}: {cause}"
    refusal = Refused("needs-person", message, *ways)
    with suppress(Error):
        entry.write(audit.DENY, refusal.code, message=message)
    raise refusal
