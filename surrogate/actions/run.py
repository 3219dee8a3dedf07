"""`run` and `interrupt`: a command in a shell at its prompt."""

import os
import signal
import time

from surrogate import gateway, keys, text
from surrogate.actions import trail
from surrogate.channel import CONFIRMED, Channel
from surrogate.guards.case import Case, Request
from surrogate.guards.shell import not_yours, why_not_at_prompt
from surrogate.memory import Job
from surrogate.observe import foreground, jobs, state
from surrogate.observe.state import Observation
from surrogate.result import Ended, Exit, Failure, Result
from surrogate.session import Stroke

TIMEOUT = 60.0
PROMPT_PATIENCE = 1.0  # a shell that has just ended a command is still drawing its prompt
START_PATIENCE = 10.0
STOP_PATIENCE = 2.0


def run(target: str, command: str, timeout: float = TIMEOUT) -> Result:
    """Its exit status is the command's, so every failure of surrogate's own is 125."""
    try:
        return _run(target, command, timeout)
    except Failure as failure:
        failure.exit = Exit.RUN_FAILED
        raise


def _run(target: str, command: str, timeout: float) -> Result:
    command = text.with_breaks(text.checked(command), keep=True)
    started = []

    def plan(case: Case) -> list[Stroke]:
        line = jobs.command_line(command, case.id, case.seen.program.name)
        lead = b"" if case.seen.terminal.line_mode else keys.INSERT_MODE
        return [Stroke(lead + line.encode() + keys.ENTER)]

    def patience(case: Case) -> float:
        return PROMPT_PATIENCE if not case.seen.profile and why_not_at_prompt(case) else 0.0

    def deliver(channel: Channel) -> Result:
        _start(channel)
        started.append(channel)
        return Result()

    typed = gateway.act(Request("run", target, command), deliver, plan, patience)
    from surrogate.waiting import ending

    with gateway.keeping_receipt(typed.fields):
        result = ending.of_command(started[0].seen, started[0].memory, timeout)
    return result._replace(warnings=typed.warnings).adding(
        id=typed.fields["id"], delivery=CONFIRMED
    )


def _start(channel: Channel) -> None:
    case, before = channel.case, channel.seen
    job = Job(
        id=case.id,
        owner=case.caller.owner,
        shell=before.program.pid,
        prompt=text.digest(before.screen.before_cursor),
        sign=jobs.sign(before),
        started=time.time(),
    )
    trail.leave(channel, case.data.removeprefix(keys.INSERT_MODE).decode(), {"job": job})
    channel.write(case.strokes[0])

    def has_begun(seen: Observation) -> bool:
        return jobs.has_mark(jobs.shown(seen), case.id) or seen.program.pid != before.program.pid

    # The lock is held until then, or the next `run` would find the prompt still free.
    has_started = channel.until(has_begun, START_PATIENCE)
    if not has_started and (channel.seen.at_prompt or channel.seen.half_typed):
        channel.remember({"job": None})
        raise Failure("unconfirmed", "the shell did not start the command")
    channel.delivery = CONFIRMED


def interrupt(target: str) -> Result:
    def deliver(channel: Channel) -> Result:
        case = channel.case
        if job := case.memory.get("job"):
            channel.remember({"job": {**job, "interrupted": True}})
        not_yours(now := channel.now()._replace(memory=case.memory))
        if not (group := foreground.group_of(now.seen.program)):
            raise Ended(case.alias)
        os.killpg(group, signal.SIGINT)
        stopped = channel.until(
            lambda seen: seen.status in (state.IDLE, state.ENDED), STOP_PATIENCE
        )
        outcome = "it has stopped" if stopped else "it is still running"
        return Result(f"interrupted {case.alias}; {outcome}", next=[case.command("wait")])

    return gateway.act(Request("interrupt", target), deliver)
