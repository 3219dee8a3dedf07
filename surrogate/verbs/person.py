"""What only a person may do."""

from contextlib import suppress

from surrogate.audit import entry as audit
from surrogate.model.errors import Error, Refused
from surrogate.observe.rights import PERSON, Actor


def require(entry: audit.Entry, caller: Actor, call: str, way_forward: str) -> None:
    """`call` is the refused command, which a person can run in another terminal."""
    if caller.kind == PERSON:
        return
    ways = [way_forward]
    if caller.agent and caller.in_agents_shell:
        cause = (
            f"this shell or command is an agent's ({caller.agent['name']}); if you are a person, "
            f"detach or open another terminal, and run `{call}` there"
        )
        ways.append(call)
    elif caller.agent:
        cause = f"this call comes from an agent ({caller.agent['name']})"
    else:
        cause = "this call has no terminal"
    message = f"only a person at a terminal may {entry.action}: {cause}"
    refusal = Refused("needs-person", message, *ways)
    with suppress(Error):
        entry.write(audit.DENY, refusal.code, message=message)
    raise refusal
