"""A sender's rights and settings: stored with its message, and used again by the courier."""

from pathlib import Path

from surrogate.audit.redact import redact
from surrogate.gateway.guards.call import Call
from surrogate.identity.caller import Place
from surrogate.identity.rights import Actor
from surrogate.model.caller import Caller, Context, Via
from surrogate.model.settings import Settings
from surrogate.store import escaped, session_state, unescaped
from surrogate.store.queue import Sender


def of(call: Call) -> Sender:
    actor, settings, folder = call.actor, call.settings, call.context.caller.folder
    own = ((name, value) for name, value in settings.environment.items() if _counts(name))
    variables = {name: value for name, value in own if not _is_secret(name, value)}
    if settings.has_own_audit_file:
        variables["SURROGATE_AUDIT_FILE"] = str(settings.audit_file)
    return Sender(
        kind=actor.kind,
        owners=[*actor.owners],
        session=actor.session and session_state.reference(actor.session),
        own=[*map(session_state.reference, actor.own)],
        agent=actor.agent,
        in_agents_shell=actor.in_agents_shell,
        at_page=actor.at_page,
        visitor=actor.visitor,
        policy=call.context.caller.policy,
        folder=folder and escaped(folder),
        home=escaped(str(settings.home)),
        variables={escaped(name): escaped(value) for name, value in variables.items()},
    )


def restored(sender: Sender, own: Context) -> tuple[Context, Actor]:
    """Whoever started the courier has no say in the policy, DCG, the hosts or the log."""
    environment = {k: v for k, v in own.settings.environment.items() if not _counts(k)}
    environment |= {unescaped(k): unescaped(v) for k, v in sender["variables"].items()}
    folder = sender["folder"] and unescaped(sender["folder"])
    settings = Settings(environment, Path(unescaped(sender["home"])), folder)
    session = sender["session"] and session_state.as_session(settings, sender["session"])
    sessions = tuple(session_state.as_session(settings, known) for known in sender["own"])
    owner, *formerly = sender["owners"]
    actor = Actor(
        place=Place(session, own=sessions),
        kind=sender["kind"],
        via=Via.QUEUE,
        owner=owner,
        own=sessions,
        agent=sender["agent"],
        in_agents_shell=sender["in_agents_shell"],
        formerly=tuple(formerly),
        at_page=sender.get("at_page", False),
        visitor=sender.get("visitor"),
    )
    caller = Caller(Via.QUEUE, own.caller.pid, folder, policy=sender.get("policy"))
    return Context(caller, settings), actor


def _counts(name: str) -> bool:
    """Only these are stored, since other variables can hold keys."""
    is_ours = name.startswith(("SURROGATE_", "XDG_", "ZMX_", "TMUX")) and "KEY" not in name
    return is_ours or name in ("HOME", "PATH", "TMPDIR")


def _is_secret(name: str, value: str) -> bool:
    """Other programs use our prefixes too, as in XDG_ACTIVATION_TOKEN."""
    return name not in ("HOME", "PATH") and redact(line := f"{name}={value}") != line
