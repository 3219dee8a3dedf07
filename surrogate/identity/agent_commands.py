"""Commands that an agent typed into a shell. Each is the agent's until it ends.

Nobody may be watching when it ends. Until surrogate next sees the prompt, a call from that shell
is a person's only if the screen shows the later command line that they typed.
"""

import os
import re
from collections.abc import Sequence

from surrogate.detect import jobs, prompts, state, watermarks
from surrogate.detect.observation import Observation
from surrogate.model import keys, text
from surrogate.model.errors import Error
from surrogate.model.session import Session
from surrogate.model.states import Status
from surrogate.store.session_state import Agent, AgentCommand, SessionState
from surrogate.system import processes
from surrogate.system.processes import Process

KEPT = 20  # This many commands are kept. What an older one left running is no longer the agent's.
ECHO = 20  # The agent's own line is found by this many of its first characters.
# Text, Backspace, Enter and the arrows never make a shell draw its line again.
_DRAWS_NO_LINE = r"[^\x00-\x1f]+|[\r\n]|\x1b[\[O][A-D]"


def with_input(
    stored: SessionState, seen: Observation, agent: Agent | None, data: bytes
) -> list[AgentCommand]:
    """The session's list of agents' commands, once this caller's input has gone in."""
    now = processes.now() - processes.TICK
    commands = with_ends(stored, seen, now)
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


def with_ends(stored: SessionState, seen: Observation, now: float) -> list[AgentCommand]:
    """The session's commands, with an end for those whose program prompts again or is gone."""

    def has_ended(command: AgentCommand) -> bool:
        is_back = command["program"] == seen.program.pid or not processes.get(command["program"])
        return command["until"] is None and seen.status == Status.IDLE and is_back

    return [{**c, "until": now} if has_ended(c) else c for c in stored.get("agent_commands", [])]


def behind(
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
    if job and not job.get("finished") and not jobs.has_ended(lines, job["id"]):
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
