"""`run` types a command into a shell at its prompt, and `interrupt` stops the caller's job."""

import time
from contextlib import ExitStack

from surrogate import hosts, queue
from surrogate.detect import foreground, shell_jobs
from surrogate.detect.observation import Observation
from surrogate.gateway import journaling, last_input
from surrogate.gateway.channel import Channel
from surrogate.gateway.delivery import Step
from surrogate.gateway.gate import Gate, listing
from surrogate.gateway.guards.call import Call, Request
from surrogate.gateway.guards.shell import why_not_at_prompt
from surrogate.gateway.idempotency import Key, in_doubt_if_used
from surrogate.identity import rights
from surrogate.journal import redaction_backlog
from surrogate.model import durations, keys, text
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import Ended, Failed
from surrogate.model.results.session import Ran, Receipt
from surrogate.model.session import Stroke
from surrogate.model.states import Status
from surrogate.store.session_state import Job
from surrogate.waiting.waiter import Waiter

PROMPT_TIMEOUT = 1.0  # A shell that has just ended a command is still drawing its prompt.
SLOW_PROMPT_TIMEOUT = 15.0  # This applies while nothing but the prompt is still to come.
START_TIMEOUT = 10.0
STOP_TIMEOUT = 2.0


def run(context: Context, session: str, command: str, key: str | None, timeout: float | str) -> Ran:
    seconds = durations.seconds_of(timeout)
    command = text.with_breaks(text.checked(command), keep=True)
    context.settings.keeps_journals  # noqa: B018 (A bad variable must stop the call here.)
    with in_doubt_if_used(context.settings, key):
        request, sessions = Request(Action.RUN, session, command), listing(context)
        actor = rights.actor(context, sessions)
    with Key(context, key, actor, request, command, seconds) as keyed:
        if keyed.is_used(sessions, queue.find):
            from surrogate.verbs import replay

            waiter = Waiter(context, sessions, seconds, actor=actor)
            return Ran._of(replay.of_run(waiter, keyed.call))
        with Gate(context, request, sessions, actor=actor) as gate, ExitStack() as held:
            gate.wait_until_ready(_timeout)
            keyed.use(gate.call)
            channel = gate.authorize([_stroke(gate.call)])
            _start(channel, held)
            receipt = keyed.settle(gate.finish(), {})
            from surrogate.waiting import completion  # It loads while the command runs.

            waiter = Waiter(context, sessions, seconds, actor=actor)
            ended = completion.command_end(waiter, channel.seen, channel.state)
            return Ran._of(completion.with_receipt(ended, receipt))


def _timeout(call: Call) -> float:
    if call.seen.profile or not why_not_at_prompt(call):
        return 0.0
    job = call.state.get("job")
    awaits_prompt = job and shell_jobs.awaits_prompt(call.seen, job)
    return SLOW_PROMPT_TIMEOUT if awaits_prompt else PROMPT_TIMEOUT


def _stroke(call: Call) -> Stroke:
    line = shell_jobs.command_line(call.request.text, call.id, shell_jobs.shell_of(call.seen))
    lead = b"" if call.seen.terminal.line_mode else keys.INSERT_MODE
    return Stroke(lead + line.encode() + keys.ENTER)


def _start(channel: Channel, held: ExitStack) -> None:
    """Type the command, and see it begin. `held` is for what must last until it has ended."""
    call, before = channel.call, channel.seen
    job = Job(
        id=call.id,
        owner=call.actor.owner,
        shell=before.program.pid,
        prompt=text.digest(before.screen.before_cursor),
        sign=shell_jobs.sign(before),
        journaled=journaling.keep_command(channel),
        started=time.time(),
    )
    # The command may end the session.
    held.enter_context(redaction_backlog.kept_exact([before.session]))
    last_input.remember(channel, call.data.removeprefix(keys.INSERT_MODE).decode(), {"job": job})
    channel.write(call.strokes[0])

    def has_begun(seen: Observation) -> bool:
        return (
            shell_jobs.has_marker(shell_jobs.shown(seen), call.id)
            or seen.program.pid != before.program.pid
        )

    def is_other_shell(seen: Observation) -> bool:
        is_back = seen.program.is_remote and (seen.at_prompt or seen.half_typed)
        has_complained = is_back and shell_jobs.last_complaint(shell_jobs.shown(seen))
        return bool(has_complained) and shell_jobs.shell_of(seen) != shell_jobs.shell_of(before)

    # The lock is held until then, or the next `run` would find the prompt still free.
    channel.until(lambda seen: has_begun(seen) or is_other_shell(seen), START_TIMEOUT)
    has_started = has_begun(channel.seen)
    if not has_started and is_other_shell(channel.seen):
        # fish draws a line that it rejects again, just after its prompt. `send C-u` may delete it.
        if shell_jobs.shell_of(channel.seen) == "fish":
            channel.until(lambda seen: seen.half_typed, START_TIMEOUT)
        channel.remember({"job": None, "unsubmitted": before.program.pid})
        message = "it is another kind of shell than it looked, and ran nothing; clear it, run again"
        raise Failed("unconfirmed", message, [call.command("send", "C-u")])
    if not has_started and (channel.seen.at_prompt or channel.seen.half_typed):
        channel.remember({"job": None})
        raise Failed("unconfirmed", "the shell did not start the command")
    channel.progress.step(Step.CONFIRM)


def interrupt(context: Context, session: str) -> Receipt:
    with Gate(context, Request(Action.INTERRUPT, session)) as gate:
        channel = gate.authorize()
        if job := channel.call.state.get("job"):
            channel.remember({"job": {**job, "interrupted": True}})
        permit = channel.permit()
        if not (group := foreground.group_of(channel.seen.program)):
            raise Ended(channel.call.title)
        hosts.interrupt(permit, group)
        channel.until(lambda seen: seen.status in (Status.IDLE, Status.ENDED), STOP_TIMEOUT)
        return gate.finish()._replace(next=[channel.call.command("wait")])
