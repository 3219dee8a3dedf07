"""Whose rights a call has. They follow an agent into the shells that it starts or types into.

What the far end accepts of a caller's account of itself.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from surrogate.detect import foreground
from surrogate.hosts import holder
from surrogate.identity import caller as callers
from surrogate.identity.caller import OUTSIDE, Place
from surrogate.model.caller import MACHINE, Context, Via, Visitor
from surrogate.model.errors import BadInput
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.text import SENDER
from surrogate.store import launch_specs, session_state
from surrogate.store.session_state import Agent, Launch, Memory
from surrogate.system import processes

AGENT, SCRIPT, PERSON = "agent", "script", "person"
UNKNOWN_AGENT = "unknown"  # An agent that cannot be identified gets an id that starts with this.
LONGEST_ALIAS = 100

_NOBODY = Visitor(
    machine="unknown",
    kind=AGENT,
    alias=UNKNOWN_AGENT,
    session="",
    key="",
    own=[],
    names=[],
    owners=[UNKNOWN_AGENT],
    agent=UNKNOWN_AGENT,
    leads=[],
    in_agents_shell=False,
    at_page=False,
    repo="",
)


def admitted(claim: Visitor | None, agent_of: str | None) -> Visitor:
    """With `agent_of` it is an agent on that machine, whatever it says."""
    visitor = claim or _NOBODY
    if agent_of is not None:
        visitor = {**visitor, "machine": agent_of}
    if agent_of is not None or visitor["agent"] or visitor["kind"] not in (SCRIPT, PERSON):
        visitor = {**visitor, "kind": AGENT, "agent": visitor["agent"] or visitor["alias"]}
    alias = visitor["alias"]
    is_plain = re.fullmatch(SENDER, alias, re.ASCII) and "@" not in alias
    if not (is_plain and len(alias) <= LONGEST_ALIAS and re.fullmatch(MACHINE, visitor["machine"])):
        raise BadInput("the caller's alias or its machine's name is not plain")
    at_page = visitor["at_page"] and visitor["kind"] == PERSON
    return {**visitor, "at_page": at_page, "owners": visitor["owners"] or [UNKNOWN_AGENT]}


class Actor(NamedTuple):
    """A caller together with its rights. The log and the policy use the same word."""

    place: Place
    kind: str
    via: Via
    owner: str  # It owns what it starts under this id. Callers outside any session share one id.
    # These are the caller's sessions, and the session of the agent behind it.
    own: tuple[Session, ...]
    agent: Agent | None = None
    # The agent is not an ancestor, but it started this shell or typed this command.
    in_agents_shell: bool = False
    formerly: tuple[str, ...] = ()  # It had these ids before its session was restarted.
    at_page: bool = False  # This person acts through the page, which stands for their keyboard.
    visitor: Visitor | None = None  # It is on another machine, whose account of it is believed.

    @property
    def owners(self) -> tuple[str, ...]:
        """Whatever was started under one of these ids is the caller's."""
        return self.owner, *self.formerly

    @property
    def session(self) -> Session | None:
        return self.place.session

    @property
    def session_key(self) -> str:
        """That of its session, on whichever machine. It is "" for a caller in none."""
        return self.visitor["key"] if self.visitor else self.session.key if self.session else ""

    @property
    def alias(self) -> str:
        return _at(self.visitor, self.visitor["alias"]) if self.visitor else self.place.alias

    @property
    def names(self) -> list[str]:
        """A policy's rules on `actor` are compared with these."""
        if self.visitor:
            return _names_of(self.visitor)
        # The agent behind a shell still counts once its own session has gone.
        agent = self.agent if self.in_agents_shell else None
        behind = [agent["name"], *agent.get("names", ())] if agent else []
        return [*(name for own in self.own for name in own.all_names), *behind] or [self.alias]

    def signature(self, socket: str = "") -> str:
        """Its name in a bookend, by which a reader on that tmux server can write back."""
        return self.session.alias_on(socket) if self.session else self.alias

    def fields(self) -> dict[str, str]:
        """What the audit log records about the caller."""
        behind = {"for_agent": self.agent["name"]} if self.agent and self.in_agents_shell else {}
        fields = {"actor_kind": self.kind, "via": self.via, **behind}
        if visitor := self.visitor:
            fields |= {"actor_alias": self.alias, "actor_machine": visitor["machine"]}
            fields["actor_session"] = visitor["session"] and _at(visitor, visitor["session"])
            fields["actor_key"] = visitor["key"] and _at(visitor, visitor["key"])
            fields["repo"] = visitor["repo"]
        return fields

    def is_agent(self, owner: str) -> bool:
        return bool(self.agent) and owner in self.owners and not owner.startswith(UNKNOWN_AGENT)

    def started(self, launch: Launch | None) -> bool:
        if launch is None or self.owner.startswith(UNKNOWN_AGENT):
            return False
        # An agent inherits nothing from a person who used its session before it.
        is_same_kind = "agent" not in launch or bool(launch["agent"]) == bool(self.agent)
        return launch["owner"] in self.owners and is_same_kind

    def owns(self, launch: Launch | None) -> bool:
        """Whether it started the session, or an agent that it started did."""
        starter = launch.get("agent") if launch else None
        leads = starter["leads"] if starter and not self.owner.startswith(UNKNOWN_AGENT) else []
        return self.started(launch) or any(owner in leads for owner in self.owners)


def actor(context: Context, sessions: Sequence[Session]) -> Actor:
    found, visit = _of_process(context, sessions), context.caller.visit
    return (
        found if not visit or found.agent else _as_visitor(context, found, visit.visitor, sessions)
    )


def _as_visitor(
    context: Context, found: Actor, visitor: Visitor, sessions: Sequence[Session]
) -> Actor:
    """Only sshd vouches for a claim. Anyone may claim to be an agent, which has fewer rights."""
    from surrogate.store import machines_file
    from surrogate.system import processes

    is_believed = processes.is_started_by_sshd(
        found.place.lineage, {session.pid for session in sessions}
    )
    if not (is_believed or visitor["agent"]):
        return found
    # With its machine in each id, it owns nothing that a caller here or on a third one has started.
    owner, *formerly = (_at(visitor, each) for each in visitor["owners"])
    agent = None
    if visitor["agent"]:
        # A lead on this machine also owns what its worker there starts here.
        ours = f"@{machines_file.own_name(context.settings)}"
        leads = [
            lead.removesuffix(ours) if lead.endswith(ours) else _at(visitor, lead)
            for lead in visitor["leads"]
        ]
        name = _at(visitor, visitor["agent"])
        agent = Agent(owner=owner, name=name, session="", leads=leads, formerly=formerly)
        # With these, its own machine still knows it when it calls back from a shell here.
        agent |= {"names": _names_of(visitor), "own": visitor["own"]}
    # The caller's machine may be this very one, under another name.
    own = (*found.own, *(session for session in sessions if session.key in visitor["own"]))
    found = found._replace(kind=visitor["kind"], owner=owner, own=own, agent=agent)
    found = found._replace(formerly=tuple(formerly), in_agents_shell=True)
    if not is_believed:
        return found
    return found._replace(
        place=Place(),
        in_agents_shell=visitor["in_agents_shell"],
        at_page=visitor["at_page"],
        visitor=visitor,
    )


def _names_of(visitor: Visitor) -> list[str]:
    names = [visitor["alias"], *visitor["names"]]
    return [*names, *(_at(visitor, name) for name in names)]


def _at(visitor: Visitor, name: str) -> str:
    return f"{name}@{visitor['machine']}"


def _of_process(context: Context, sessions: Sequence[Session]) -> Actor:
    if (via := context.caller.via) == Via.WEB:
        # Only a person can start the server or get a link, and a browser is in no session.
        return Actor(Place(), PERSON, via, OUTSIDE, (), at_page=True)
    place = callers.identify(context.caller, sessions)
    agent, indirect = _nearest_agent(context, place, sessions)
    if agent is None:
        kind = PERSON if context.caller.at_terminal else SCRIPT
        if place.session is None:
            return Actor(place, kind, via, OUTSIDE, place.own)
        formerly = session_state.formerly(session_state.load(place.session).get("launch"))
        return Actor(place, kind, via, place.session.key, place.own, formerly=tuple(formerly))
    if agent["session"] and all(session.key != agent["session"] for session in sessions):
        agent = _restarted(context.settings, agent, sessions) or agent
    home = [s for s in sessions if s.key == agent["session"] and s not in place.own]
    earlier = tuple(agent.get("formerly", ()))
    return Actor(place, AGENT, via, agent["owner"], (*place.own, *home), agent, indirect, earlier)


def _restarted(settings: Settings, agent: Agent, sessions: Sequence[Session]) -> Agent | None:
    """A shell that an agent has started stays that agent's after the agent's restart."""
    from surrogate.store import launch_specs

    recipe = launch_specs.load(settings, [*agent.get("formerly", ()), agent["session"]][0])
    home = next((s for s in sessions if recipe and s.key == recipe["session"]["key"]), None)
    return _agent(home, agent["name"], home.key) if home else None


def _nearest_agent(
    context: Context, place: Place, sessions: Sequence[Session]
) -> tuple[Agent | None, bool]:
    """The agent, and whether it is behind the call without being an ancestor."""
    if name := place.daemon_of:
        owner = f"{name}-{place.thread}" if place.thread else f"{UNKNOWN_AGENT}-{name}"
        return _agent(place.session, name, owner), False
    roots = {session.pid: session for session in place.own}
    # An agent of unknown name is known by having taken messages.
    messaged = {session_state.load(session).get("agent") for session in place.own}
    for index, process in enumerate(place.lineage[1:], 1):
        program = foreground.identify(process)
        if program.profile or process.pid in messaged:
            homes = (roots[p.pid] for p in place.lineage[index:] if p.pid in roots)
            home = next(homes, None if place.source == "ancestry" else place.session)
            return _agent(home, program.name, home.key if home else f"agent-{process.pid}"), False
        if process.pid in roots or (program.name == "sh" and holder.launch_id(process.pid)):
            found = _in_session(
                context.settings, roots.get(process.pid), process.pid, place, sessions
            )
            if found[0]:
                return found
    if place.session and all(process.pid != place.session.pid for process in place.lineage[1:]):
        return _in_session(context.settings, place.session, place.session.pid, place, sessions)
    return None, False


def _in_session(
    settings: Settings,
    session: Session | None,
    root: int,
    place: Place,
    sessions: Sequence[Session],
) -> tuple[Agent | None, bool]:
    """`session` is None if no host lists it: its socket is in another folder, or its host hangs."""
    if session and (name := _agent_in(session)):
        # A command that has detached no longer has the agent as an ancestor.
        return _agent(session, name, session.key), False
    remembered = (
        session_state.load(session) if session else session_state.of_process(settings, root)
    )
    if remembered.get("agent_commands"):
        from surrogate.identity import agent_commands

        if typist := agent_commands.behind(place.lineage, session, remembered):
            return typist, True
    launch, launch_id = _launch(settings, remembered, root), holder.launch_id(root)
    if remembered.get("lost") or (launch_id and not launch):
        return _unknown(root), True
    return _starter(launch, root, sessions) if launch else None, True


def _launch(settings: Settings, remembered: Memory, root: int) -> Launch | None:
    if launch := remembered.get("launch"):
        return launch
    if not (launch_id := holder.launch_id(root)):
        return None
    # The announcement is withdrawn only after the session's own file has the launch.
    announced = launch_specs.announced_launches(settings, launch_id)
    return announced or session_state.of_process(settings, root).get("launch")


def _starter(launch: Launch, root: int, sessions: Sequence[Session]) -> Agent | None:
    if "agent" in launch or launch["owner"] == OUTSIDE:
        return launch.get("agent")
    # Release 1.0 recorded only the owner, so its kind is read from what runs there now.
    home = next((session for session in sessions if session.key == launch["owner"]), None)
    if home is None:
        return _unknown(root)
    return _agent(home, name, home.key) if (name := _agent_in(home)) else None


def _agent_in(session: Session) -> str | None:
    root = processes.get(session.pid)
    program = foreground.of(root) if root else foreground.Program()
    return program.name if program.profile else None


def _agent(home: Session | None, program: str, owner: str) -> Agent:
    launch = _launch(home.settings, session_state.load(home), home.pid) if home else None
    lead = launch.get("agent") if launch else None
    return Agent(
        owner=owner,
        name=home.alias if home else program,
        session=home.key if home else "",
        leads=[lead["owner"], *lead["leads"]] if lead else [],
        formerly=session_state.formerly(launch),
    )


def _unknown(root: int) -> Agent:
    return Agent(owner=f"{UNKNOWN_AGENT}-{root}", name=UNKNOWN_AGENT, session="", leads=[])
