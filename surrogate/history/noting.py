"""Feeds a session's history with what a call or a look has seen of it.

What is noted has already happened, so a failure here only warns.
"""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

from surrogate import history
from surrogate.audit import redact
from surrogate.detect.observation import Observation
from surrogate.history import Agent, End, History, NamedLast, Run
from surrogate.hosts import holder
from surrogate.model.errors import Error
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import Ending, Status
from surrogate.store import escaped, launch_specs, session_state, unescaped
from surrogate.store.session_state import SessionState, TranscriptHints
from surrogate.system import diagnostics, processes


@contextmanager
def editing(session: Session, stored: SessionState) -> Iterator[History]:
    """Edit the history of a session that its host lists. This begins one, or a run, if need be."""
    with history.editing(session.settings, session_state.origin(session, stored)) as past:
        known = session_state.reference(session)
        if run := run_of(past, session.key):
            # Only its names can have changed, and its process may be hidden by now.
            run["session"] = {**run["session"], "alias": known["alias"], "names": known["names"]}
        else:
            if not past["runs"] and _has_unkept_past(session.settings, stored):
                past["whole_since"] = time.time()
            folder = escaped(processes.cwd(session.pid))
            run = Run(session=known, started=start_of(session.pid), folder=folder)
            run["namespace"] = processes.namespace()
            past["runs"].append(run)
            past["is_lost"] = False
        if "launch" in stored:
            run["launch"] = stored["launch"]["id"]
        _take_tags(past, session)
        yield past
    history.expire(session.settings)


@contextmanager
def or_warning(session: Session) -> Iterator[None]:
    try:
        yield
    except (OSError, Error) as error:
        diagnostics.warn(f"the history of {session.title} could not be written: {error}")


def note_start(session: Session, stored: SessionState, folder: str) -> None:
    """Note that `new` or `restart` has started the session."""
    with or_warning(session), editing(session, stored) as past:
        past["runs"][-1]["folder"] = escaped(folder)


def note_program(seen: Observation, stored: SessionState) -> None:
    """Give the session and its agent a history. It costs next to nothing if they have one."""
    session, is_agent = seen.session, _has_local_agent(seen)
    pid = seen.program.pid if is_agent else session.pid
    may_be_new = is_agent and stored.get("agent") != pid  # By `exec`, it keeps its shell's pid.
    origin = session_state.origin(session, stored)
    if may_be_new or not history.is_running(session.settings, origin, pid):
        note_look(seen, stored)


def note_names(session: Session) -> None:
    """Note that a session has been renamed, if it has a history."""
    stored = session_state.load(session)
    with or_warning(session):
        if history.load(session.settings, session_state.origin(session, stored)):
            with editing(session, stored):
                pass


def note_options(seen: Observation, stored: SessionState, is_listed: bool) -> None:
    """Note that `set` has changed a session. A pane that a person has opened gets a history."""
    if is_listed:
        return note_look(seen, stored)
    settings, origin = seen.session.settings, session_state.origin(seen.session, stored)
    with or_warning(seen.session):
        if history.load(settings, origin):
            with history.editing(settings, origin) as past:
                _take_tags(past, seen.session)


def _take_tags(past: History, session: Session) -> None:
    """Copy the session's tags. A caller's own copy of its state may be older than a `set`."""
    stored = session_state.load_by_key(session.settings, session.key)
    if stored.keys() & {"launch", "options"}:
        past["tags"] = redact.masked_tags(session_state.tags(stored))  # An old one is not yet.


def note_look(seen: Observation, stored: SessionState, transcript: str = "") -> None:
    """Note the session's names, its agent, and its program's end. `transcript` is the agent's."""
    with or_warning(seen.session), editing(seen.session, stored) as past:
        if _has_local_agent(seen):
            agent = _agent_in(past, seen)
            take_in_named(agent)
            agent["hooked"] = agent["hooked"] or bool(seen.hook)
            if (hook := seen.hook) and hook.state.pid != seen.program.pid:  # A daemon has told it.
                _add_named(agent, hook.state.at, hook.state.transcript)
            add_conversation(agent, transcript or _current(agent))
        if seen.status == Status.ENDED and seen.exit_code is not None:
            end = End(how=Ending.EXITED, at=time.time(), is_exact=False, exit_code=seen.exit_code)
            if run := run_of(past, seen.session.key):
                run.setdefault("end", own_end(seen.session.settings, run) or end)


def own_end(settings: Settings, run: Run) -> End | None:
    """The exit of the run's program, unless that still runs or has died with its host.

    The holder leaves word of it, so nobody need have looked.
    """
    if "launch" not in run:
        return None
    file = launch_specs.launch_file(settings, run["launch"], launch_specs.EXIT)
    if not (left := holder.exit_left(file, session_state.is_alive(run["session"]))):
        return None
    end = End(how=Ending.EXITED, at=left.at, is_exact=True, exit_code=left.code)
    return {**end, "conversation": left.conversation} if left.conversation else end


def was_quit(run: Run) -> bool:
    """Whether the run is of an agent from the shell block, and its person has quit that."""
    is_clean = "end" in run and run["end"]["exit_code"] in (0, 128 + signal.SIGINT)
    return is_clean and run.get("launch", "").startswith(launch_specs.OF_BLOCK)


def take_in_named(agent: Agent) -> None:
    """Add the conversations that the agent has named to its hook. It may have ended since."""
    from surrogate.agents import homes
    from surrogate.hook import records

    hints = agent["hints"]
    root = records.root(homes.variables(hints))
    own = os.path.join(root, name := records.folder_name(hints["profile"], hints["pid"]))
    found = map(records.named, [own, *records.folders(root, f"{name}-")])
    its = [each for each in found if each and each.process == agent["process"]]
    agent["hooked"] = agent["hooked"] or bool(its)
    if os.path.isdir(own) and not os.path.exists(records.named_file(own)):
        agent.pop("named", None)  # The hook has failed to note a conversation.
    for at, transcript, conversation in sorted(c for each in its for c in each.conversations):
        if "named" not in agent or at > agent["named"]["at"]:
            _add_named(agent, at, transcript or _transcript_of(hints, conversation))


def named_last(settings: Settings, origin: str, hints: TranscriptHints) -> tuple[str, float]:
    """The transcript that this agent named last, to its hook or as it quit, and when. Or ""."""
    if not (past := history.load(settings, origin)):
        return "", 0.0
    for agent in reversed(past["agents"]):
        is_as_old = abs(agent["hints"]["started"] - hints["started"]) <= processes.START_SLACK
        if agent["hints"]["pid"] == hints["pid"] and is_as_old:
            take_in_named(agent)
            run = run_of(past, agent["key"])
            if run and (end := run.get("end") or own_end(settings, run)) and "conversation" in end:
                _add_named(agent, end["at"], _transcript_of(hints, end["conversation"]))
            if named := agent.get("named"):
                return unescaped(named["transcript"]), named["at"]
    return "", 0.0


def _add_named(agent: Agent, at: float, transcript: str) -> None:
    from surrogate.agents import homes

    path = str(homes.resolved(agent["hints"], transcript))  # pi's is relative if its option was.
    if transcript and ("named" not in agent or at > agent["named"]["at"]):
        add_conversation(agent, path)
        agent["named"] = NamedLast(transcript=escaped(path), at=at)


def _current(agent: Agent) -> str:
    """The transcript that an agent with no hook names in a file of its own, or ""."""
    from surrogate.agents import profiles
    from surrogate.detect.transcript import format_named

    name = "" if agent["hooked"] else profiles.named(agent["hints"]["profile"]).transcript
    current = format_named(name).current if name else None
    return str(current(agent["hints"]["pid"]) or "") if current else ""


def _transcript_of(hints: TranscriptHints, conversation: str) -> str:
    """The path of the agent's transcript with this id, or "" if there is none."""
    from surrogate.agents import profiles
    from surrogate.detect.transcript import format_named

    format = format_named(profiles.named(hints["profile"]).transcript)
    return next((str(path) for path in format.files(hints) if format.id(path) == conversation), "")


def add_conversation(agent: Agent, transcript: str) -> None:
    """Note that the agent has taken up the conversation with this path, if any."""
    if transcript:
        others = [each for each in agent["conversations"] if each != escaped(transcript)]
        agent["conversations"] = [*others, escaped(transcript)]


def run_of(past: History, key: str) -> Run | None:
    return next((run for run in past["runs"] if run["session"]["key"] == key), None)


def _has_unkept_past(settings: Settings, stored: SessionState) -> bool:
    """Whether a session with no history yet was started or typed to earlier, with none kept."""
    if "mark" in stored or not (launch := stored.get("launch")):
        return "mark" in stored
    is_starting = launch_specs.announced_launch(settings, launch["id"])
    return bool(session_state.formerly(launch)) or not is_starting


def _has_local_agent(seen: Observation) -> bool:
    return bool(seen.profile and not seen.program.is_remote and processes.get(seen.program.pid))


def _agent_in(past: History, seen: Observation) -> Agent:
    """The history's entry for the agent that has the keyboard. It is added if there is none."""
    pid = seen.program.pid
    process = processes.identity(pid)
    for agent in past["agents"]:
        if (agent["hints"]["pid"], agent["process"]) == (pid, process):
            return agent
    # While an agent starts, a look can take its launcher for it.
    hints, above = seen.transcript_hints(), {each.pid for each in processes.lineage(pid)}
    for each in [*past["agents"]]:
        is_above = each["hints"]["pid"] in above and each["hints"]["profile"] == hints["profile"]
        if is_above and not each["conversations"] and "ended" not in each:
            past["agents"].remove(each)
    agent = Agent(
        key=seen.session.key,
        hints=hints,
        process=process,
        started=start_of(pid),
        hooked=False,
        conversations=[],
    )
    past["agents"].append(agent)
    return agent


def start_of(pid: int) -> float:
    """When a process started, to a clock tick. A restart can follow a turn within a second."""
    age = processes.now() - processes.birth(pid) if processes.get(pid) else 0.0
    return time.time() - age
