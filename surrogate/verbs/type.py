"""`type`: text into a session, submitted once."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from surrogate.gateway import gate as gates
from surrogate.gateway import idempotency, text_input
from surrogate.gateway.gate import Gate
from surrogate.gateway.guards.call import Call, Request
from surrogate.gateway.idempotency import Key
from surrogate.hosts import naming
from surrogate.identity import rights
from surrogate.model import durations, text
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput, TimedOut, Waiting
from surrogate.model.results.session import Outcome
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import Delivery, Status
from surrogate.system import diagnostics

if TYPE_CHECKING:
    from surrogate.waiting.waiter import Waiter

LONGEST_COMMAND = 700  # Agents fold a longer paste into a chip, which is no longer a command.
LATEST_EXPIRY = LONGEST_DELAY = 7 * 24 * durations.HOUR

SLASH_COMMAND = r"/[a-zA-Z][\w:-]*( |$)"


class Options(NamedTuple):
    """The options of `type`, which `Client.type` explains."""

    file: str | None = None
    message: bool = False
    command: bool = False
    queue: bool = False
    expires: float | str | None = None
    after: float | str | None = None
    key: str | None = None
    wait: bool = False
    or_message: bool = False
    follow_up: bool = False
    keep_newlines: bool = False
    stage: bool = False
    dry_run: bool = False
    ahead: bool = False
    timeout: float | str = 0.0
    reader_timeout: float | str | None = None  # Text waits this long for a program to read.
    question: str = ""  # An answer from the page is for this `Observation.question` alone.


def type_text(context: Context, session: str, said: str | None, options: Options) -> Outcome:
    """Lock the session, type or queue the text, and then wait for the reply if asked to."""
    seconds = durations.seconds_of(options.timeout)
    lifetime, delay = _lifetime(options), _delay(options)
    _check(said, options)
    if options.queue:
        from surrogate.queue import enqueue
    with idempotency.in_doubt_if_used(context.settings, None if options.dry_run else options.key):
        sessions = enqueue.listing(context) if options.queue else gates.listing(context)
        actor, incoming = rights.actor(context, sessions), context.caller.incoming
        path = incoming.file if incoming else ""
        if said is None:
            from surrogate.verbs import text_file

            path = context.caller.absolute(options.file or "")
            unread = Request(Action.TYPE, session, file=path, dry_run=options.dry_run)
            said = text_file.read_for_request(context, unread, sessions, actor)
    request = _request(session, said, path, options)
    waiter = None
    if options.wait or options.follow_up or options.key:
        from surrogate.waiting.waiter import Waiter

        waiter = Waiter(context, sessions, seconds, options.or_message, actor)
    repeated_part = request.text, options.command, options.stage

    with Key(context, options.key, actor, request, repeated_part, seconds) as key:
        if key.is_used(sessions, _find_queued):
            from surrogate.verbs import replay

            assert waiter
            return replay.of_type(waiter, key.call, options.wait, options.queue)
        try:
            with Gate(context, request, sessions, actor=actor) as gate:
                _warn_of_second_name(gate.call, sessions)
                _await_readiness(gate, waiter, options)
                receipt = _type(gate, key, lifetime, delay)
                receipt = key.settle(receipt, gate.channel.state if gate.channel else {})
                if receipt.delivery == Delivery.NONE:
                    return receipt
                receipt = receipt._warned(_warnings(gate.call, said))
                return _reply(gate, waiter, receipt) if waiter and options.wait else receipt
        except Waiting as error:  # A deadlock or a message ended the wait before any typing.
            return key.settle(Outcome._of(error.result), {})


def check_for_broadcast(said: str | None, options: Options) -> None:
    """Refuse what could go to no member, before the first is called."""
    if options.wait or options.or_message:
        raise BadInput("--tag does not go with --wait; `wait --every --tag K=V` gives the replies")
    if options.stage or options.command:
        raise BadInput("--tag is for a message, so it goes with neither --stage nor --command")
    _lifetime(queued := options._replace(queue=True))
    _delay(queued)
    _check(said, queued)


def _type(gate: Gate, key: Key, lifetime: float | None, delay: float) -> Outcome:
    """Type the text or queue it, and finish the gate.

    Any message to an agent may have to wait for its turn, so `enqueue` types those.
    """
    request = gate.call.request
    goes_to_agent = gate.call.seen.profile and not (request.stage or request.is_command)
    if goes_to_agent or request.may_queue:
        from surrogate.queue import enqueue

        return enqueue.type_or_queue(gate, key, lifetime, delay)
    strokes = text_input.strokes(gate.call)
    if request.dry_run:
        return Outcome._of(gate.dry_run(strokes))
    key.use(gate.call)
    text_input.deliver(gate.authorize(strokes))
    return Outcome._of(gate.finish())


def _find_queued(settings: Settings, message_id: str) -> Path | None:
    from surrogate import queue  # Only a repeat gets here.

    return queue.find(settings, message_id)


def _await_readiness(gate: Gate, waiter: "Waiter | None", options: Options) -> None:
    given = options.reader_timeout
    timeout = (
        gates.typing_timeout()
        if given is None
        else gates.typing_timeout(durations.seconds_of(given))
    )
    if options.queue:  # An agent that is starting need not hold its sender up.
        gate.wait_until_ready(lambda c: 0.0 if c.seen.status == Status.STARTING else timeout(c))
    elif waiter and options.follow_up and not options.dry_run:
        _await_turn(gate, waiter, timeout)
    else:
        gate.wait_until_ready(timeout)


def _await_turn(gate: Gate, waiter: "Waiter", timeout: Callable[[Call], float]) -> None:
    """Wait for the turn's end. For agents that take no message in mid-turn, the queue does that."""
    from surrogate.waiting import turn

    def is_in_turn(call: Call) -> bool:
        could_join = call.seen.profile and call.seen.profile.holds_dialogs
        return bool(could_join) and turn.holds_up_follow_up(call.seen, call.state)

    with waiter.waiting_to_type(gate.call.seen.session):
        gate.wait_until_ready(
            lambda call: waiter.timeout if is_in_turn(call) else timeout(call), waiter.between_looks
        )
    if is_in_turn(gate.call):
        late = f"{gate.call.title} is still in its turn; nothing was typed"
        raise TimedOut("timeout", late, [gate.call.command("wait")])


def _reply(gate: Gate, waiter: "Waiter", receipt: Outcome) -> Outcome:
    """Wait for what the text brings."""
    call, channel = gate.call, gate.channel
    if channel is None:  # The message is in the queue.
        from surrogate.verbs import replay

        return replay.reply_to(
            waiter, receipt, call.origin, call.seen.session, call.request.may_queue
        )
    from surrogate.waiting import completion

    target, stored = channel.seen.session, channel.state
    if call.request.is_command:
        result = completion.reply_to_slash_command(waiter, target, stored, channel.opened)
    else:
        result = completion.reply(waiter, target, stored)
    return completion.with_receipt(result, receipt)


def _lifetime(options: Options) -> float | None:
    if options.expires is None:
        return None
    if not options.queue:
        raise BadInput("--expires goes with --queue")
    if not 0 < (seconds := durations.seconds_of(options.expires)) <= LATEST_EXPIRY:
        raise BadInput("--expires is more than 0, and at most 7d")
    return seconds


def _delay(options: Options) -> float:
    if options.after is None:
        return 0.0
    if not options.queue:
        raise BadInput("--after goes with --queue")
    if (seconds := durations.seconds_of(options.after)) > LONGEST_DELAY:
        raise BadInput("--after is at most 7d")
    return seconds


def _check(said: str | None, options: Options) -> None:
    if options.stage and (options.wait or options.follow_up):
        raise BadInput("--stage submits nothing, so it goes with neither --wait nor --follow-up")
    if options.queue and (options.stage or options.command):
        raise BadInput("--queue is for a message, so it goes with neither --stage nor --command")
    if options.or_message and not options.wait:
        raise BadInput("--or-message goes with --wait")
    if options.command and (options.stage or options.follow_up or options.keep_newlines):
        raise BadInput("--command goes with none of --stage, --follow-up and --keep-newlines")
    if options.file is None:
        text.checked(said)
    elif said is not None:
        raise BadInput("give a text or --file, but not both")


def _request(session: str, said: str, path: str, options: Options) -> Request:
    body = text.with_breaks(said, options.keep_newlines)
    if options.command and not re.match(SLASH_COMMAND, body):
        raise BadInput("--command takes a slash command, such as '/compact keep the plan'")
    if options.command and len(body) > LONGEST_COMMAND:
        raise BadInput(f"--command takes at most {LONGEST_COMMAND} characters", "too-long")
    return Request(
        Action.TYPE,
        session,
        body,
        agents_only=options.message or options.command or options.queue,
        is_command=options.command,
        keep_newlines=options.keep_newlines,
        stage=options.stage,
        follow_up=options.follow_up,
        may_queue=options.queue,
        ahead=options.ahead,
        file=path,
        dry_run=options.dry_run,
        question=options.question,
    )


def _warn_of_second_name(call: Call, sessions: Sequence[Session]) -> None:
    """Warn of `type w1 w2 TEXT`. Only a program, such as a broadcast, names a session by key."""
    request, target = call.request, call.seen.session
    first, _, rest = request.text.partition(" ")
    is_written = rest and not request.file and request.target != target.key
    if is_written and naming.another(first, target, sessions):
        diagnostics.warn(
            f"{first} is taken as the first word of the text, which is only for {call.title}; "
            "`type --tag K=V TEXT` reaches several agents"
        )


def _warnings(call: Call, said: str) -> list[str]:
    request, found = call.request, []
    if not request.keep_newlines and "\n" in text.with_breaks(said.strip(), keep=True):
        found.append("its line breaks became spaces; --keep-newlines keeps them")
    if call.seen.profile and not request.is_command and re.match(SLASH_COMMAND, request.text):
        name, *rest = request.text.split()
        advice = f"`{call.command('send', name, 'Enter')}`"
        if rest:
            advice += ", or `type --command`"
        found.append(f"{name} went to the model as prose; to run it as a command, use {advice}")
    return found
