"""What the verbs of oversight share: their audit entry, and the checks of who may use them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from surrogate.audit import entry as audit
from surrogate.identity.rights import PERSON, Actor
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import Error, Refused, command
from surrogate.model.session import Session


def entry(
    context: Context, action: Action, target: Session | None, actor: Actor, detail: str = ""
) -> audit.Entry:
    """The audit entry for an action that presses no key, and so does not pass the gate."""
    record_id, rights = audit.id_for(context.caller), actor.fields()
    return audit.Entry(context, record_id, action, target, actor.session, detail, rights=rights)


@contextmanager
def withdrawing(
    context: Context, target: Session, actor: Actor, record_id: str, owners: Sequence[str]
) -> Iterator[None]:
    """Log a block that takes back a message or a handoff. Refuse an agent that did not make it."""
    logged = entry(context, Action.WITHDRAW, target, actor, f"id={record_id}")
    try:
        if actor.agent and not any(map(actor.is_agent, owners)):
            message = f"an agent may take back only what it asked for itself, and not {record_id}"
            raise Refused("not-yours", message, command("audit", "show", record_id))
        yield
    except Refused as refusal:
        with suppress(Error):
            logged.write(audit.DENY, refusal.code, message=refusal.message)
        raise
    with suppress(Error):
        logged.write(audit.ALLOW)


def require(
    entry: audit.Entry,
    actor: Actor,
    call: str,
    next_command: str,
    who: str = "a person at a terminal",
    what: str = "",
) -> None:
    """Refuse all but a person, and log that. `call` is the command for them to run elsewhere."""
    if actor.kind == PERSON:
        return
    next_commands = [next_command]
    if actor.agent and actor.in_agents_shell:
        cause = (
            f"this shell or command is an agent's ({actor.agent['name']}); if you are a person, "
            f"detach or open another terminal, and run `{call}` there"
        )
        next_commands.append(call)
    elif actor.agent:
        cause = f"this call comes from an agent ({actor.agent['name']})"
    else:
        cause = "this call has no terminal"
    message = f"only {who} may {what or entry.action}: {cause}"
    refusal = Refused("needs-person", message, *next_commands)
    with suppress(Error):
        entry.write(audit.DENY, refusal.code, message=message)
    raise refusal
