"""A caller's rights and settings, stored for what another process does on its behalf later.

A queued message has its sender's, and a grant its giver's.
"""

from pathlib import Path
from typing import NotRequired, TypedDict

from surrogate.audit.redact import is_secret_variable
from surrogate.identity.caller import ITSELF, OUTSIDE, Place
from surrogate.identity.rights import Actor
from surrogate.model.caller import Caller, Context, RemoteCaller, RemotePolicy, Via
from surrogate.model.settings import Settings
from surrogate.store import escaped, session_state, unescaped
from surrogate.store.session_state import Agent, KnownSession


class Sender(TypedDict):
    """A caller's rights and settings, as they were at its call."""

    kind: str
    owners: list[str]
    session: KnownSession | None
    own: list[KnownSession]
    agent: Agent | None
    in_agents_shell: bool
    at_page: NotRequired[bool]
    # A sender on another machine has these.
    visitor: NotRequired[RemoteCaller | None]
    policy: NotRequired[RemotePolicy | None]
    folder: str | None
    home: str
    variables: dict[str, str]


def stored_sender(context: Context, actor: Actor) -> Sender:
    """The caller's rights and settings, as they are stored."""
    settings, folder = context.settings, context.caller.folder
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
        visitor=actor.remote_caller,
        policy=context.caller.policy,
        folder=folder and escaped(folder),
        home=escaped(str(settings.home)),
        variables={escaped(name): escaped(value) for name, value in variables.items()},
    )


def restored_sender(sender: Sender, own: Context, via: Via) -> tuple[Context, Actor]:
    """The sender's context and rights. Whoever started this process has no say in them."""
    environment = {k: v for k, v in own.settings.environment.items() if not _counts(k)}
    environment |= {unescaped(k): unescaped(v) for k, v in sender["variables"].items()}
    folder = sender["folder"] and unescaped(sender["folder"])
    settings = Settings(environment, Path(unescaped(sender["home"])), folder)
    session = sender["session"] and session_state.as_session(settings, sender["session"])
    sessions = tuple(session_state.as_session(settings, known) for known in sender["own"])
    owner, *formerly = sender["owners"]
    actor = Actor(
        place=Place(session, own=sessions, name=ITSELF if owner == ITSELF else OUTSIDE),
        kind=sender["kind"],
        via=via,
        owner=owner,
        own=sessions,
        agent=sender["agent"],
        in_agents_shell=sender["in_agents_shell"],
        formerly=tuple(formerly),
        at_page=sender.get("at_page", False),
        remote_caller=sender.get("visitor"),
    )
    caller = Caller(via, own.caller.pid, folder, policy=sender.get("policy"))
    return Context(caller, settings), actor


def _counts(name: str) -> bool:
    """Whether a variable bears on the policy, DCG, the hosts or the log. Others can hold keys."""
    is_ours = name.startswith(("SURROGATE_", "XDG_", "ZMX_", "TMUX")) and "KEY" not in name
    return is_ours or name in ("HOME", "PATH", "TMPDIR")


def _is_secret(name: str, value: str) -> bool:
    """Whether a variable that counts is a secret all the same, as XDG_ACTIVATION_TOKEN is."""
    return name not in ("HOME", "PATH") and is_secret_variable(name, value)
