"""Starts a session for `new` and `restart`: its program, its variables, and the wait until ready.

An agent runs each command with variables of its own, such as GIT_EDITOR=true or a token for its
messages. They would break or endanger a new session, so they are put back as the agent found them.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

from surrogate import hosts
from surrogate.agents import profiles
from surrogate.audit.redact import is_secret_variable
from surrogate.detect import state
from surrogate.detect.observation import Observation
from surrogate.gateway import journaling
from surrogate.gateway.channel import Channel
from surrogate.history import noting
from surrogate.hosts import holder, naming
from surrogate.journal.files import NOTHING
from surrogate.model.caller import Context, Via
from surrogate.model.errors import Error, Failed, command
from surrogate.model.results.session import Outcome
from surrogate.model.screen import Screen
from surrogate.model.session import Session, Variables
from surrogate.model.settings import Settings
from surrogate.model.states import ASKING, Kind, Status
from surrogate.store import aliases, escaped, launch_specs, session_state, unescaped, watch_list
from surrogate.store.launch_specs import LaunchSpec
from surrogate.store.session_state import Launch, Options, SessionState
from surrogate.system import paths, polling, processes
from surrogate.waiting import completion
from surrogate.waiting.completion import ASKING_FOR

APPEAR_TIMEOUT = 5.0
# A program that only runs shows no prompt to wait for, and nor does one that is about to ask.
SETTLE_TIME, LONGEST_SETTLE_TIME = 0.25, 3.0
_REASON, _WORK_ID = "SURROGATE_REASON", "SURROGATE_WORK_ID"


class Plan(NamedTuple):
    """What `start` runs, and what it records about the session."""

    spec: LaunchSpec
    launch: Launch
    argv: Sequence[str]
    folder: str
    replaces: Session | None = None  # The new session gets this one's options and pause.
    options: Options | None = None


def start(channel: Channel, plan: Plan, variables: Variables) -> Session:
    settings, launch, kind = channel.call.settings, plan.launch, Kind(plan.spec["kind"])
    keeps_all = plan.spec["journal"] and settings.keeps_journals and kind != Kind.AGENT
    exit_file = launch_specs.launch_file(settings, launch["id"], launch_specs.EXIT)
    launch_specs.announce_launch(settings, launch)
    with _holding(settings, launch["id"]) if keeps_all or plan.replaces else nullcontext() as hold:
        argv = holder.around(plan.argv, launch["id"], hold, exit_file)
        try:
            hosts.start(channel.permit(), argv, plan.folder, variables)
        except Error as failure:
            if failure.code != "unresponsive":  # Then nobody need wait for it to appear.
                launch_specs.withdraw_launch(settings, launch["id"])
            raise
        if not (session := await_listed(channel.seen.session, launch["id"])):
            host, name = channel.seen.session.host, channel.seen.session.name
            message = f"{host} did not start {name}; is the name taken, or its path too long?"
            raise Failed("host", message, next=[command("list")])
        session = session._replace(alias=plan.replaces.alias) if plan.replaces else session
        channel.seen = Observation(session, Screen(), kind=kind)
        channel.state = _first_state(plan)
        channel.warnings += record(session, plan)
        if keeps_all:
            try:
                journaling.keep_all(channel, from_start=True)
            except (OSError, Error) as error:
                channel.warnings.append(str(error))
    return session


def await_listed(planned: Session, launch_id: str) -> Session | None:
    """Wait until the host lists the session that this launch has started."""

    def look() -> Session | None:
        # A user's tmux hook may have split the window, and then each pane has a longer name.
        listed = (s for s in hosts.sessions(planned.settings) if s.host == planned.host)
        named = (s for s in listed if naming.is_called(s, planned.name))
        return next((s for s in named if holder.launch_id(s.pid) == launch_id), None)

    return polling.until(look, APPEAR_TIMEOUT)


def await_launch(settings: Settings, launch_id: str, timeout: float) -> Session | None:
    """The same, for a launch whose session may have any name."""

    def look() -> Session | None:
        listed = hosts.sessions(settings)
        return next((s for s in listed if holder.launch_id(s.pid) == launch_id), None)

    return polling.until(look, timeout)


def _first_state(plan: Plan) -> SessionState:
    stored = SessionState(launch=plan.launch)
    if not plan.spec["journal"]:
        stored["journal"] = NOTHING
    earlier = session_state.load(plan.replaces) if plan.replaces else {}
    if earlier.get("paused"):
        stored["paused"] = True
    if options := plan.options or earlier.get("options"):
        stored["options"] = options
    return stored


def record(session: Session, plan: Plan) -> list[str]:
    """Store the session's launch, options and spec. It already runs, so a failure only warns."""
    stored = _first_state(plan)
    try:
        session_state.update(session, stored)
        if plan.replaces:
            aliases.carry_over(plan.replaces, session)
        spec: LaunchSpec = {**plan.spec, "session": session_state.reference(session)}
        launch_specs.save(session.settings, session_state.origin(session, stored), spec)
        noting.note_start(session, stored, plan.folder or unescaped(spec["folder"]))
        launch_specs.withdraw_launch(session.settings, plan.launch["id"])
        if spec["kind"] == Kind.AGENT:
            watch_list.note(session, stored, _news_since(session, plan))
    except (OSError, Error) as error:
        return [f"its owner, tags and command could not be stored: {error}"]
    return []


def _news_since(session: Session, plan: Plan) -> float | None:
    """From when on the session's owner is told about it, if that is before now.

    A first prompt's turn can be over already, and Codex's daemon can finish a lost session's task.
    """
    if not plan.replaces:
        return noting.start_of(session.pid)
    message = session_state.load(plan.replaces).get("message")
    return message["sent"] if message else None


def when_ready(session: Session, kind: Kind, timeout: float) -> Outcome:
    """Wait until the new session takes input, asks something or ends."""
    start_up = StartUp(session, kind, timeout)
    return start_up.outcome(polling.until(start_up.look, timeout))


class StartUp:
    """Watches one new session get ready. A caller can so wait for many at once."""

    def __init__(self, session: Session, kind: Kind, timeout: float) -> None:
        self._session, self._kind, self._timeout = session, kind, timeout
        self._unchanged, self._unchanged_status = polling.Steady(), polling.Steady()
        self._settling = polling.Deadline(min(timeout, LONGEST_SETTLE_TIME))

    def look(self) -> Observation | None:
        """A look at the session, if it is ready."""
        seen = state.observe(self._session)
        quiet = self._unchanged.seconds((seen.status, seen.screen.rows, seen.program.busy))
        if seen.status == Status.ENDED or (seen.status == Status.IDLE and seen.kind != Kind.AGENT):
            return seen
        if seen.kind == Kind.AGENT:  # Some agents show their box for a moment, and then a dialog.
            steady = self._unchanged_status.seconds(seen.status) >= SETTLE_TIME
            return seen if steady and (seen.box or seen.dialog) else None
        if seen.status in ASKING:
            return seen if quiet >= ASKING_FOR else None
        settled = (quiet >= SETTLE_TIME and not seen.program.busy) or not self._settling.left()
        return seen if self._kind == Kind.UNKNOWN and settled else None

    def outcome(self, ready: Observation | None) -> Outcome:
        """The result of the wait, from its last `look`."""
        seen = ready or state.observe(self._session)
        save_transcript_hints(seen)
        if ready is None:
            return completion.timed_out(seen, self._timeout, "take input")
        if seen.dialog or seen.status == Status.AWAITING_SECRET:
            return completion.asking(seen)
        if seen.status != Status.ENDED:
            return Outcome(**seen.fields())
        if self._kind == Kind.UNKNOWN:
            return Outcome(**seen.fields(), exit_code=seen.exit_code)
        return completion.ended(seen)


def save_transcript_hints(seen: Observation) -> None:
    """Store what `restart` needs to find the agent's conversation."""
    if seen.profile:
        with suppress(OSError, Error):
            session_state.update(seen.session, {"remains": seen.transcript_hints()})
        noting.note_program(seen, session_state.load(seen.session))


@contextmanager
def _holding(settings: Settings, launch_id: str) -> Iterator[Path]:
    """Hold the program back until this block ends, so that its journal and alias come first."""
    hold = launch_specs.launch_file(settings, launch_id, launch_specs.HOLD)
    paths.replace_file(hold, b"")
    try:
        yield hold
    finally:
        hold.unlink(missing_ok=True)


def variables_for_new(context: Context) -> Variables:
    callers = _without_agents_own(context)
    callers.pop(_REASON, None)  # It explains this one call.
    withheld = profiles.own_variables()
    # An MCP server or a far end has few variables, so there a missing one was nobody's choice.
    if context.caller.via != Via.MCP and not context.caller.incoming:
        withheld |= profiles.placing_variables()
    return Variables(callers, given=callers, withheld=sorted(withheld - callers.keys()))


def variables_for_restart(context: Context, spec: LaunchSpec, also: Mapping[str, str]) -> Variables:
    """The caller's variables, but with an agent's settings where they were at the first start."""
    variables = variables_for_new(context)
    given, withheld = {**variables.given}, {*variables.withheld}
    if "variables" in spec:
        withheld |= profiles.placing_variables() - {*spec.get("secrets", ())}
        given = {name: value for name, value in given.items() if name not in withheld}
        given |= {name: unescaped(value) for name, value in spec["variables"].items()}
    given |= also
    return variables._replace(given=given, withheld=sorted(withheld - given.keys()))


def secret_variables(variables: Variables) -> list[str]:
    """The names of the variables that hold a secret, by the rules of the audit log."""
    named = ((name, value) for name, value in variables.given.items() if name.isidentifier())
    return sorted(name for name, value in named if is_secret_variable(name, value))


def variables_to_keep(variables: Variables, secrets: list[str]) -> dict[str, str]:
    """The variables that a launch spec stores: HOME, and those that place an agent's settings."""
    names = {"HOME", *profiles.placing_variables()} - {*secrets}
    return {name: escaped(value) for name, value in variables.given.items() if name in names}


def variable_warnings(spec: LaunchSpec, variables: Variables) -> list[str]:
    """Warn of missing secrets, since an agent without its key may use another account."""
    missing = ", ".join(name for name in spec.get("secrets", ()) if name not in variables.given)
    warning = f"it was first started with {missing}, which this call lacks; secrets are not stored"
    return [warning] if missing else []


def _without_agents_own(context: Context) -> dict[str, str]:
    now = context.settings.environment
    agents = [agent for agent in profiles.all_variables() if now.keys() & {*agent.own}]
    if not agents:
        return {**now}
    before = _before_agents(context.caller.pid)
    kept = {**now}
    for name, value in now.items():
        if name == _WORK_ID or any(agent.sets(name, value) for agent in agents):
            del kept[name]
            if name in before:
                kept[name] = before[name]
    if "PATH" in now:
        had = before.get("PATH", "").split(os.pathsep)
        kept["PATH"] = os.pathsep.join(
            folder
            for folder in now["PATH"].split(os.pathsep)
            if folder in had or not any(agent.adds_to_path(folder) for agent in agents)
        )
    return kept


def _before_agents(pid: int) -> dict[str, str]:
    """The variables of the nearest ancestor that no agent has run. Mostly that is the agent."""
    own, found, name = profiles.own_variables(), dict[str, str](), ""
    for process in processes.lineage(pid):
        variables = processes.environment(process.pid)
        # Gemini CLI works in a second copy of itself, to which the first has added variables.
        if found and process.name != name:
            break
        if variables and own.isdisjoint(variables):
            found, name = variables, process.name
    return found
