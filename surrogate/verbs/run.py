"""`run` and `interrupt`: a command in a shell at its prompt."""

import os
import signal
import time

from surrogate.gateway import gate, last_input
from surrogate.gateway.channel import Channel
from surrogate.gateway.guards.call import Call, Request
from surrogate.gateway.guards.shell import not_yours, why_not_at_prompt
from surrogate.model import keys, text
from surrogate.model.errors import Ended, Error, Failed
from surrogate.model.result import Exit, Result
from surrogate.model.session import Stroke
from surrogate.model.states import Delivery, Status
from surrogate.observe import foreground, jobs
from surrogate.observe.observation import Observation
from surrogate.store.memory import Job

TIMEOUT = 60.0
PROMPT_PATIENCE = 1.0  # a shell that has just ended a command is still drawing its prompt
START_PATIENCE = 10.0
STOP_PATIENCE = 2.0


def run(target: str, command: str, timeout: float = TIMEOUT) -> Result:
    """Its exit status is the command's, so every failure of surrogate's own is 125."""
    try:
        return _run(target, command, timeout)
    except Error as failure:
        failure.status = Exit.RUN_FAILED
        raise


def _run(target: str, command: str, timeout: float) -> Result:
    command = text.with_breaks(text.checked(command), keep=True)
    started = []

    def plan(call: Call) -> list[Stroke]:
        line = jobs.command_line(command, call.id, call.seen.program.name)
        lead = b"" if call.seen.terminal.line_mode else keys.INSERT_MODE
        return [Stroke(lead + line.encode() + keys.ENTER)]

    def patience(call: Call) -> float:
        return PROMPT_PATIENCE if not call.seen.profile and why_not_at_prompt(call) else 0.0

    def deliver(channel: Channel) -> Result:
        _start(channel)
        started.append(channel)
        return Result()

    typed = gate.act(Request("run", target, command), deliver, plan, patience)
    from surrogate.verbs.waiting import ending

    with gate.keeping_receipt(typed.fields):
        result = ending.of_command(started[0].seen, started[0].memory, timeout)
    return result._replace(warnings=typed.warnings).adding(
        id=typed.fields["id"], delivery=Delivery.CONFIRMED
    )


def _start(channel: Channel) -> None:
    call, before = channel.call, channel.seen
    job = Job(
        id=call.id,
        owner=call.caller.owner,
        shell=before.program.pid,
        prompt=text.digest(before.screen.before_cursor),
        sign=jobs.sign(before),
        started=time.time(),
    )
    last_input.leave(channel, call.data.removeprefix(keys.INSERT_MODE).decode(), {"job": job})
    channel.write(call.strokes[0])

    def has_begun(seen: Observation) -> bool:
        return jobs.has_mark(jobs.shown(seen), call.id) or seen.program.pid != before.program.pid

    # The lock is held until then, or the next `run` would find the prompt still free.
    has_started = channel.until(has_begun, START_PATIENCE)
    if not has_started and (channel.seen.at_prompt or channel.seen.half_typed):
        channel.remember({"job": None})
        raise Failed("unconfirmed", "the shell did not start the command")
    channel.delivery = Delivery.CONFIRMED


def interrupt(target: str) -> Result:
    def deliver(channel: Channel) -> Result:
        call = channel.call
        if job := call.memory.get("job"):
            channel.remember({"job": {**job, "interrupted": True}})
        not_yours(now := channel.now()._replace(memory=call.memory))
        if not (group := foreground.group_of(now.seen.program)):
            raise Ended(call.alias)
        os.killpg(group, signal.SIGINT)
        stopped = channel.until(
            lambda seen: seen.status in (Status.IDLE, Status.ENDED), STOP_PATIENCE
        )
        outcome = "it has stopped" if stopped else "it is still running"
        return Result(f"interrupted {call.alias}; {outcome}", next=[call.command("wait")])

    return gate.act(Request("interrupt", target), deliver)
