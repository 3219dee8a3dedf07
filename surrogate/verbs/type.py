"""`type`: text into a session, submitted once."""

import re
from functools import partial

from surrogate.gateway import failing, text_input
from surrogate.gateway import gate as gates
from surrogate.gateway.channel import Channel
from surrogate.gateway.gate import Gate
from surrogate.gateway.guards import shell
from surrogate.gateway.guards.call import Call, Request
from surrogate.model import durations, text
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput, TimedOut, Waiting
from surrogate.model.results.session import Outcome
from surrogate.model.states import Delivery, Kind, Status
from surrogate.model.struct import Struct
from surrogate.observe import rights
from surrogate.verbs.repeats import Key
from surrogate.verbs.waiting.waiter import Waiter

LINE_PATIENCE = 0.5  # A line that was just entered looks half typed until the program takes it.
LONGEST_COMMAND = 700  # Agents fold a longer paste into a chip, which is no longer a command.
EXPIRES, LATEST_EXPIRY = durations.HOUR, 7 * 24 * durations.HOUR

SLASH_COMMAND = r"/[a-zA-Z][\w:-]*( |$)"


class Options(Struct):
    """`Client.type` explains them."""

    file: str | None = None
    message: bool = False
    command: bool = False
    queue: bool = False
    expires: float | str | None = None
    key: str | None = None
    wait: bool = False
    or_message: bool = False
    follow_up: bool = False
    keep_newlines: bool = False
    stage: bool = False
    dry_run: bool = False
    timeout: float | str = 0.0
    question: str = ""  # An answer from the page is for this `Observation.question` alone.


def type_text(context: Context, session: str, said: str | None, options: Options) -> Outcome:
    seconds, lifetime = durations.seconds_of(options.timeout), _lifetime(options)
    _check(said, options)
    if options.queue:
        from surrogate.verbs.queue import adding
    sessions = adding.listing(context) if options.queue else gates.listing(context)
    actor, visit = rights.actor(context, sessions), context.caller.visit
    path = visit.file if visit else ""
    if said is None:
        from surrogate.verbs import text_file

        path = context.caller.absolute(options.file or "")
        unread = Request(Action.TYPE, session, file=path, dry_run=options.dry_run)
        said = text_file.read(context, unread, sessions, actor)
    request = _request(session, said, path, options)
    waiter = Waiter(context, sessions, seconds, options.or_message, actor)
    asked = request.text, options.command, options.stage

    with Key(context, options.key, actor, request, asked, seconds) as key:
        if key.is_used(sessions):
            from surrogate.verbs import earlier

            return earlier.of_type(waiter, key.call, options.wait)
        gate = Gate(context, request, sessions, actor=actor)
        if options.queue:
            done = adding.type_or_queue(gate, key, lifetime)
        else:
            done = _type(gate, key, waiter)
        receipt = Outcome._of(done.receipt()) if isinstance(done, Channel) else done
        receipt = key.settle(receipt, done.memory if isinstance(done, Channel) else {})

    if receipt.delivery == Delivery.NONE:
        return receipt
    receipt = receipt._warned(_warnings(gate.call, said))
    if not options.wait:
        return receipt
    with failing.keeping_receipt(context.settings, receipt):
        if isinstance(done, Channel):
            return _reply(waiter, done, receipt)
        from surrogate.verbs import earlier

        return earlier.reply_to(waiter, receipt, gate.call.origin, gate.call.seen.session)


def _type(gate: Gate, key: Key, waiter: Waiter) -> Channel | Outcome:
    """It gives an Outcome if nothing was to be typed."""
    request = gate.call.request
    try:
        with gate:
            if request.follow_up and not request.dry_run:
                _await_turn(gate, waiter)
            else:
                gate.wait_for_moment(_patience)
            strokes = text_input.strokes(gate.call)
            if request.dry_run:
                return Outcome._of(gate.dry_run(strokes))
            key.use(gate.call)
            channel = gate.authorize(strokes)
            text_input.deliver(channel)
    except Waiting as error:
        return Outcome._of(error.result)
    return channel


def _await_turn(gate: Gate, waiter: Waiter) -> None:
    from surrogate.verbs.waiting import turn

    def is_in_turn(call: Call) -> bool:
        has_own_queue = call.seen.profile and call.seen.profile.follow_up
        return not has_own_queue and turn.holds_up_follow_up(call.seen, call.memory)

    with waiter.waiting_to_type(gate.call.seen.session):
        gate.wait_for_moment(lambda call: waiter.timeout if is_in_turn(call) else _patience(call))
    if is_in_turn(gate.call):
        late = f"{gate.call.alias} is still in its turn; nothing was typed"
        raise TimedOut("timeout", late, [gate.call.command("wait")])


def _reply(waiter: Waiter, channel: Channel, receipt: Outcome) -> Outcome:
    from surrogate.verbs.waiting import ending

    context, target, memory = channel.call.context, channel.seen.session, channel.memory
    if channel.call.request.is_command:
        wait = partial(ending.after_slash_command, context, target, memory, channel.opened)
    else:
        wait = partial(ending.after_input, context, target, memory)
    return ending.with_receipt(waiter.wait([target], wait), receipt)


def _lifetime(options: Options) -> float:
    if options.expires is None:
        return EXPIRES
    if not options.queue:
        raise BadInput("--expires goes with --queue")
    if not 0 < (seconds := durations.seconds_of(options.expires)) <= LATEST_EXPIRY:
        raise BadInput("--expires is more than 0, and at most 7d")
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
        may_wait=options.queue,
        file=path,
        dry_run=options.dry_run,
        question=options.question,
    )


def _warnings(call: Call, said: str) -> list[str]:
    request, found = call.request, []
    if not request.keep_newlines and "\n" in text.with_breaks(said.strip(), keep=True):
        found.append("its line breaks became spaces; --keep-newlines keeps them")
    if call.seen.profile and not request.is_command and re.match(SLASH_COMMAND, request.text):
        name, *rest = request.text.split()
        ways = f"`{call.command('send', name, 'Enter')}`" + ", or `type --command`" * bool(rest)
        found.append(f"{name} went to the model as prose; to run it as a command, use {ways}")
    return found


def _patience(call: Call) -> float:
    # A shell that has not yet taken the last key may be about to enter vi's command mode.
    is_between_prompts = call.seen.kind == Kind.SHELL and call.seen.status == Status.RUNNING
    if is_between_prompts or shell.holds_anothers_typing(call):
        return LINE_PATIENCE
    return gates.for_agents_box(call)
