"""Works out whose rights a call has: a person's, a script's or an agent's.

An agent's rights follow it into the shells that it starts or types into. A remote caller gives its
own account of itself, which is believed only as far as sshd vouches for it.

A command that an agent typed into a shell is the agent's until it ends, and nobody may be watching
then. So until surrogate next sees the prompt, a call from that shell is a person's only if the
screen shows the later command line that they typed.
"""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from surrogate.detect import foreground, prompts, shell_jobs, state, watermarks
from surrogate.detect.observation import Observation
from surrogate.hosts import holder
from surrogate.identity import caller as callers
from surrogate.identity.caller import ITSELF, OUTSIDE, Place
from surrogate.model import keys, text
from surrogate.model.caller import MACHINE, Context, RemoteCaller, Via
from surrogate.model.errors import BadInput, Error
from surrogate.model.names import title
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import Status
from surrogate.store import launch_specs, session_state
from surrogate.store.session_state import Agent, AgentCommand, Launch, SessionState
from surrogate.system import processes
from surrogate.system.processes import Process

KEPT = 20  # This many commands are kept. What an older one left running is no longer the agent's.
ECHO = 20  # The agent's own line is found by this many of its first characters.
# Text, Backspace, Enter and the arrows never make a shell draw its line again.
_DRAWS_NO_LINE = r"[^\x00-\x1f]+|[\r\n]|\x1b[\[O][A-D]"

AGENT, SCRIPT, PERSON = "agent", "script", "person"
UNKNOWN_AGENT = "unknown"  # An agent that cannot be identified gets an id that starts with this.
LONGEST_ALIAS = 100

_NOBODY = RemoteCaller(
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


def commands_with_input(
    stored: SessionState, seen: Observation, agent: Agent | None, data: bytes
) -> list[AgentCommand]:
    """The session's list of agents' commands, once this caller's input has gone in."""
    now = processes.now() - processes.TICK
    commands = commands_with_ends(stored, seen, now)
    if agent is None:
        return commands
    entered = keys.line_after("", data).count("\n")
    is_answer = seen.status == Status.AWAITING_INPUT and not seen.half_typed
    lines = max(0, entered - 1) if is_answer else max(1, entered)
    # A key such as Ctrl-L or Tab can draw the same line a second time.
    lines += sum(not re.fullmatch(_DRAWS_NO_LINE, press) for press in keys.presses(data))
    last = commands[-1] if commands else None
    if last and last["until"] is None and last["agent"] == agent and not seen.at_prompt:
        waiting = last["lines"] if seen.status == Status.RUNNING else 0
        return [*commands[:-1], {**last, "lines": waiting + lines}]
    new = AgentCommand(
        agent=agent,
        program=seen.program.pid,
        since=now,
        until=None,
        lines=lines,
        prompt=prompts.prompt_digests(seen.screen) if seen.at_prompt else [],
    )
    return [*commands, new][-KEPT:]


def commands_with_ends(stored: SessionState, seen: Observation, now: float) -> list[AgentCommand]:
    """The session's commands, with an end for those whose program prompts again or is gone."""

    def has_ended(command: AgentCommand) -> bool:
        is_back = command["program"] == seen.program.pid or not processes.get(command["program"])
        return command["until"] is None and seen.status == Status.IDLE and is_back

    return [{**c, "until": now} if has_ended(c) else c for c in stored.get("agent_commands", [])]


def _command_behind(
    lineage: Sequence[Process], session: Session | None, stored: SessionState
) -> Agent | None:
    """The agent whose command the first of these processes is, or descends from."""
    births = {process: processes.birth(process.pid) for process in lineage}
    for command in reversed(stored["agent_commands"]):
        later = [process for process, birth in births.items() if birth >= command["since"]]
        if (until := command["until"]) is not None:
            if any(births[process] < until for process in later):
                return command["agent"]
        elif not (session and _was_typed_afterwards(later, session, stored, command)):
            return command["agent"]
    return None


def _was_typed_afterwards(
    started: list[Process], session: Session, stored: SessionState, command: AgentCommand
) -> bool:
    """Whether the last command line is not the agent's, and names one of the `started` programs."""
    watermark, job = stored.get("mark"), stored.get("job")
    if watermark is None:
        return False
    try:
        lines = watermarks.new_lines(state.observe(session), {**watermark, "echo": ""})
    except Error:
        return False
    if job and not job.get("finished") and not shell_jobs.has_ended(lines, job["id"]):
        return False
    entered = [line for line in lines if prompts.follows_prompt(line, command["prompt"])]
    has_echo = watermark["echo"][:ECHO] in text.squeezed("".join(lines))
    is_in_sight = lines[:1] == entered[:1] or has_echo
    # If the agent's own line is out of sight, its command may have cleared the screen.
    agents_lines = command["lines"] if is_in_sight else command["lines"] - 1
    if len(entered) <= max(0, agents_lines):
        return False
    programs = {os.path.basename(word) for p in started for word in processes.argv(p.pid)[:2]}
    named = set(map(os.path.basename, entered[-1].split()[1:]))
    return any(program[:1].isalnum() for program in programs & named)


class Actor(NamedTuple):
    """A caller together with its rights. The log and the policy use the same word."""

    place: Place
    kind: str
    via: Via
    owner: str  # The id under which it owns what it starts. Callers in no session share one.
    # These are the caller's sessions, and the session of the agent behind it.
    own: tuple[Session, ...]
    agent: Agent | None = None
    # The agent is not an ancestor, but it started this shell or typed this command.
    in_agents_shell: bool = False
    formerly: tuple[str, ...] = ()  # Its ids before its session was restarted.
    at_page: bool = False  # This person acts through the page, which stands for their keyboard.
    remote_caller: RemoteCaller | None = None  # Set for a remote caller that is believed.

    @property
    def owners(self) -> tuple[str, ...]:
        """The ids under which the caller has started sessions, now and before a restart."""
        return self.owner, *self.formerly

    @property
    def session(self) -> Session | None:
        return self.place.session

    @property
    def session_key(self) -> str:
        """The key of the caller's session, on whichever machine, or "" if it is in none."""
        if self.remote_caller:
            return self.remote_caller["key"]
        return self.session.key if self.session else ""

    @property
    def alias(self) -> str:
        remote = self.remote_caller
        return _at(remote, remote["alias"]) if remote else self.place.alias

    @property
    def title(self) -> str:
        """What text for people calls the caller."""
        if remote := self.remote_caller:
            return title(self.alias, _at(remote, remote["session"]))
        return self.session.title if self.session else self.alias

    @property
    def names(self) -> list[str]:
        """The names that a policy's rules on `actor` are compared with."""
        if self.remote_caller:
            return _names_of(self.remote_caller)
        # The agent behind a shell still counts once its own session has gone.
        agent = self.agent if self.in_agents_shell else None
        behind = [agent["name"], *agent.get("names", ())] if agent else []
        return [*(name for own in self.own for name in own.all_names), *behind] or [self.alias]

    def signature(self, socket: str = "") -> str:
        """The caller's name in a bookend, by which a reader on that tmux server can write back."""
        return self.session.alias_on(socket) if self.session else self.alias

    def fields(self) -> dict[str, str]:
        """What the audit log records about the caller."""
        behind = {"for_agent": self.agent["name"]} if self.agent and self.in_agents_shell else {}
        fields = {"actor_kind": self.kind, "via": self.via, **behind}
        if self.owner == ITSELF:
            fields["actor_alias"] = ITSELF
        if remote := self.remote_caller:
            fields |= {"actor_alias": self.alias, "actor_machine": remote["machine"]}
            fields["actor_session"] = remote["session"] and _at(remote, remote["session"])
            fields["actor_key"] = remote["key"] and _at(remote, remote["key"])
            fields["repo"] = remote["repo"]
        return fields

    def is_agent(self, owner: str) -> bool:
        """Whether the caller is the agent with this id. One that is not identified is nobody."""
        return bool(self.agent) and owner in self.owners and not owner.startswith(UNKNOWN_AGENT)

    def started(self, launch: Launch | None) -> bool:
        """Whether the caller itself started the session."""
        if launch is None or self.owner.startswith(UNKNOWN_AGENT):
            return False
        # An agent inherits nothing from a person who used its session before it.
        is_same_kind = "agent" not in launch or bool(launch["agent"]) == bool(self.agent)
        return launch["owner"] in self.owners and is_same_kind

    def is_owner(self, stored: SessionState) -> bool:
        """Whether the session was given to the caller, or else the caller started it."""
        if given := session_state.given_to(stored):
            return given["origin"] in self._as_lead
        return self.started(stored.get("launch"))

    def owns(self, settings: Settings, stored: SessionState) -> bool:
        """Whether the caller is the session's owner, or a lead above that."""
        return self.is_owner(stored) or not self._as_lead.isdisjoint(lead_ids(settings, stored))

    @property
    def _as_lead(self) -> set[str]:
        """The ids under which it can be a lead. An agent with a daemon also has its session's."""
        if not self.agent or self.owner.startswith(UNKNOWN_AGENT):
            return set()
        return {*self.owners, self.agent["session"] or self.owner}


def lead_ids(settings: Settings, stored: SessionState) -> list[str]:
    """The ids of the agent that owns a session, of that agent's owner, and so on.

    A lead can be given to another, so each one's present state counts. Above one that has gone, or
    is on another machine, the leads are those that were recorded with it.
    """
    ids: list[str] = []
    while True:
        launch = stored.get("launch")
        if given := session_state.given_to(stored):
            nearest, recorded = given["origin"], given.get("leads", [])
        elif starter := session_state.starter_of(stored):
            nearest, recorded = starter["owner"], starter["leads"]
        elif launch and "agent" not in launch and launch["owner"] != OUTSIDE:
            nearest, recorded = launch["owner"], []  # Release 1.0 recorded no more than this.
        else:
            return ids
        if nearest in ids:
            return ids
        ids.append(nearest)
        if (lead := session_state.lead(stored)) and lead["origin"] != nearest:
            ids.append(lead["origin"])
        stored = launch_specs.latest_state(settings, lead["origin"]) if lead else {}
        if not stored.keys() & {"launch", "options"}:
            return [*ids, *recorded]


def actor(context: Context, sessions: Sequence[Session]) -> Actor:
    """Who is calling, and with what rights."""
    found, incoming = _of_process(context, sessions), context.caller.incoming
    if not incoming or found.agent:
        return found
    return _as_remote_caller(context, found, incoming.remote_caller, sessions)


def is_by_hand(context: Context, who: Actor) -> bool:
    """Whether a person has made this very call, and has not just started a script that makes it.

    Such a script has their terminal too. But only a command that was typed at a shell's prompt, or
    is the terminal's own program, leads its process group.
    """
    if who.kind != PERSON or who.at_page:
        return who.kind == PERSON
    if who.remote_caller:
        return who.remote_caller.get("by_hand", False)
    process = processes.get(context.caller.pid)
    return context.caller.via == Via.CLI and bool(process and process.group == process.pid)


def admitted(claim: RemoteCaller | None, agent_of: str | None) -> RemoteCaller:
    """Check a remote caller's account of itself. One that gives none counts as an agent.

    With `agent_of` it is an agent on that machine, whatever it says.
    """
    remote = claim or _NOBODY
    if agent_of is not None:
        remote = {**remote, "machine": agent_of}
    if agent_of is not None or remote["agent"] or remote["kind"] not in (SCRIPT, PERSON):
        remote = {**remote, "kind": AGENT, "agent": remote["agent"] or remote["alias"]}
    alias = remote["alias"]
    is_plain = re.fullmatch(text.SENDER, alias, re.ASCII) and "@" not in alias
    if not (is_plain and len(alias) <= LONGEST_ALIAS and re.fullmatch(MACHINE, remote["machine"])):
        raise BadInput("the caller's alias or its machine's name is not plain")
    at_page = remote["at_page"] and remote["kind"] == PERSON
    return {**remote, "at_page": at_page, "owners": remote["owners"] or [UNKNOWN_AGENT]}


def _as_remote_caller(
    context: Context, found: Actor, remote: RemoteCaller, sessions: Sequence[Session]
) -> Actor:
    """The actor for a remote caller. `found` is the one for the process that serves it here.

    Only sshd vouches for a claim. Anyone may claim to be an agent, which has fewer rights.
    """
    from surrogate.store import machines_file

    roots = {session.pid for session in sessions}
    is_believed = processes.is_started_by_sshd(found.place.lineage, roots)
    if not (is_believed or remote["agent"]):
        return found
    # With its machine in each id, it owns nothing that a caller here or on a third one has started.
    owner, *formerly = (_at(remote, each) for each in remote["owners"])
    agent = None
    if remote["agent"]:
        # A lead on this machine also owns what its worker there starts here.
        ours = f"@{machines_file.own_name(context.settings)}"
        leads = [
            lead.removesuffix(ours) if lead.endswith(ours) else _at(remote, lead)
            for lead in remote["leads"]
        ]
        name = _at(remote, remote["agent"])
        agent = Agent(owner=owner, name=name, session="", leads=leads, formerly=formerly)
        # With these, its own machine still knows it when it calls back from a shell here.
        agent |= {"names": _names_of(remote), "own": remote["own"]}
    # The caller's machine may be this very one, under another name.
    own = (*found.own, *(session for session in sessions if session.key in remote["own"]))
    found = found._replace(kind=remote["kind"], owner=owner, own=own, agent=agent)
    found = found._replace(formerly=tuple(formerly), in_agents_shell=True)
    if not is_believed:
        return found
    return found._replace(
        place=Place(),
        in_agents_shell=remote["in_agents_shell"],
        at_page=remote["at_page"],
        remote_caller=remote,
    )


def _names_of(remote: RemoteCaller) -> list[str]:
    names = [remote["alias"], *remote["names"]]
    return [*names, *(_at(remote, name) for name in names)]


def _at(remote: RemoteCaller, name: str) -> str:
    return f"{name}@{remote['machine']}"


def _of_process(context: Context, sessions: Sequence[Session]) -> Actor:
    if (via := context.caller.via) == Via.WEB:
        # Only a person can start the server or get a link, and a browser is in no session.
        return Actor(Place(), PERSON, via, OUTSIDE, (), at_page=True)
    place = callers.identify(context.caller, sessions)
    agent, indirect = _nearest_agent(context.settings, place, sessions)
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
    """The agent after its restart. A shell that it started before then stays its own."""
    spec = launch_specs.load(settings, [*agent.get("formerly", ()), agent["session"]][0])
    home = next((s for s in sessions if spec and s.key == spec["session"]["key"]), None)
    return _agent(home, agent["name"], home.key) if home else None


def _nearest_agent(
    settings: Settings, place: Place, sessions: Sequence[Session]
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
            found = _in_session(settings, roots.get(process.pid), process.pid, place, sessions)
            if found[0]:
                return found
    if place.session and all(process.pid != place.session.pid for process in place.lineage[1:]):
        return _in_session(settings, place.session, place.session.pid, place, sessions)
    return None, False


def _in_session(
    settings: Settings,
    session: Session | None,
    root: int,
    place: Place,
    sessions: Sequence[Session],
) -> tuple[Agent | None, bool]:
    """Like `_nearest_agent`, by what runs in this session, typed into it, or started it.

    `session` is None if no host lists it: its socket is in another folder, or its host hangs.
    """
    if session and (name := _agent_in(session)):
        # A command that has detached no longer has the agent as an ancestor.
        return _agent(session, name, session.key), False
    stored = session_state.load(session) if session else session_state.load_by_pid(settings, root)
    if stored.get("agent_commands") and (typist := _command_behind(place.lineage, session, stored)):
        return typist, True
    launch, launch_id = _launch(settings, stored, root), holder.launch_id(root)
    if stored.get("lost") or (launch_id and not launch):
        return _unknown(root), True
    return _starter(launch, root, sessions) if launch else None, True


def _launch(settings: Settings, stored: SessionState, root: int) -> Launch | None:
    if launch := stored.get("launch"):
        return launch
    if not (launch_id := holder.launch_id(root)):
        return None
    # The announcement is withdrawn only after the session's own file has the launch.
    announced = launch_specs.announced_launch(settings, launch_id)
    return announced or session_state.load_by_pid(settings, root).get("launch")


def _starter(launch: Launch, root: int, sessions: Sequence[Session]) -> Agent | None:
    """The agent that started a session, or None if a person or a script did."""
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
    stored = session_state.load(home) if home else {}
    if launch := _launch(home.settings, stored, home.pid) if home else None:
        stored["launch"] = launch
    return Agent(
        owner=owner,
        name=home.alias if home else program,
        session=home.key if home else "",
        leads=lead_ids(home.settings, stored) if home else [],
        formerly=session_state.formerly(launch),
    )


def _unknown(root: int) -> Agent:
    return Agent(owner=f"{UNKNOWN_AGENT}-{root}", name=UNKNOWN_AGENT, session="", leads=[])
