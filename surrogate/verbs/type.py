"""`type`: text into a session, submitted once."""

import re
import time
from functools import partial

from surrogate.gateway import failing, last_input, line_input, recording
from surrogate.gateway.channel import Channel
from surrogate.gateway.gate import Gate, for_agents_box
from surrogate.gateway.guards import shell
from surrogate.gateway.guards.call import Call, Request
from surrogate.model import durations, keys, text
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput, Error, TimedOut
from surrogate.model.results.session import Outcome
from surrogate.model.session import Stroke
from surrogate.model.states import Delivery, Kind, Status
from surrogate.observe import watermarks
from surrogate.system import polling

ENTER, INSERT_MODE = Stroke(keys.ENTER), Stroke(keys.INSERT_MODE)
LINE_PATIENCE = 0.5  # A line that was just entered looks half typed until the program takes it.

LONGEST_COMMAND = 700  # Agents fold a longer paste into a chip, which is no longer a command.

_SLASH_COMMAND = r"/[a-zA-Z][\w:-]*( |$)"
_REJECTED = r"(?i)(command|:|event) not found|unknown command|(syntax|parse) error|^fish: "


def type_text(
    context: Context,
    session: str,
    said: str,
    *,
    message: bool,
    command: bool,
    wait: bool,
    follow_up: bool,
    keep_newlines: bool,
    stage: bool,
    dry_run: bool,
    timeout: float | str,
) -> Outcome:
    seconds = durations.seconds_of(timeout)
    if stage and (wait or follow_up):
        raise BadInput("--stage submits nothing, so it goes with neither --wait nor --follow-up")
    body = text.with_breaks(text.checked(said), keep_newlines)
    if command:
        _check_command(body, stage or follow_up or keep_newlines)
    request = Request(
        Action.TYPE,
        session,
        body,
        agents_only=message or command,
        is_command=command,
        keep_newlines=keep_newlines,
        dry_run=dry_run,
    )
    deadline, awaits_turn = polling.Deadline(seconds), follow_up and not dry_run

    with Gate(context, request) as gate:
        gate.wait_for_moment(partial(_patience, for_turn=seconds if awaits_turn else None))
        if awaits_turn and _must_await_turn(gate.call):
            late = f"{gate.call.alias} is still in its turn; nothing was typed"
            raise TimedOut("timeout", late, [gate.call.command("wait")])
        strokes = _strokes(gate.call, stage, follow_up)
        if dry_run:
            return Outcome._of(gate.dry_run(strokes))
        channel, began = gate.authorize(strokes), time.time()
        if not keep_newlines and "\n" in text.with_breaks(said.strip(), keep=True):
            channel.warnings.append("its line breaks became spaces; --keep-newlines keeps them")
        if channel.seen.profile:
            channel.warnings += _warning_of_prose(gate.call)
            _to_agent(channel)
        else:
            _to_program(channel, stage)

    receipt = channel.receipt()
    if not wait:
        return Outcome._of(receipt)
    with failing.keeping_receipt(channel):
        from surrogate.verbs.waiting import ending

        target, left = channel.seen.session, deadline.left()
        if command:
            reply = ending.after_slash_command(context, target, channel.memory, began, left)
        else:
            reply = ending.after_input(context, target, channel.memory, left)
    delivery = Delivery.REJECTED if reply._rejected else receipt.delivery
    return reply._replace(id=receipt.id, delivery=delivery, warnings=receipt.warnings)


def _check_command(body: str, has_other_options: bool) -> None:
    if has_other_options:
        raise BadInput("--command goes with none of --stage, --follow-up and --keep-newlines")
    if not re.match(_SLASH_COMMAND, body):
        raise BadInput("--command takes a slash command, such as '/compact keep the plan'")
    if len(body) > LONGEST_COMMAND:
        raise BadInput(f"--command takes at most {LONGEST_COMMAND} characters", "too-long")


def _warning_of_prose(call: Call) -> list[str]:
    if call.request.is_command or not re.match(_SLASH_COMMAND, call.request.text):
        return []
    name, *rest = call.request.text.split()
    ways = f"`{call.command('send', name, 'Enter')}`" + ", or `type --command`" * bool(rest)
    return [f"{name} went to the model as prose; to run it as a command, use {ways}"]


def _patience(call: Call, for_turn: float | None) -> float:
    if for_turn is not None and _must_await_turn(call):
        return for_turn
    # A shell that has not yet taken the last key may be about to enter vi's command mode.
    is_between_prompts = call.seen.kind == Kind.SHELL and call.seen.status == Status.RUNNING
    if is_between_prompts or shell.holds_anothers_typing(call):
        return LINE_PATIENCE
    return for_agents_box(call)


def _must_await_turn(call: Call) -> bool:
    """For a follow-up to an agent that has no key for one."""
    profile = call.seen.profile
    if not profile or profile.follow_up or call.seen.dialog:
        return False
    from surrogate.verbs.waiting import turn

    return call.seen.status == Status.RUNNING or turn.is_under_way(call.seen, call.memory)


def _strokes(call: Call, stage: bool, follow_up: bool) -> list[Stroke]:
    seen, body = call.seen, call.request.text
    if not seen.profile:
        return _for_program(call, stage)
    if call.request.is_command:
        # A last space closes any popup, and keeps a final backslash from eating the Enter.
        return [Stroke(f"{text.without_bookends(body)} ".encode(), paste=True), ENTER]
    work_id = call.settings.work_id if call.settings.typing.work_id_in_label else ""
    pasted = Stroke(text.bookended(body, call.actor.alias, call.id, work_id).encode(), paste=True)
    if stage:
        return [pasted]
    if follow_up and seen.profile.follow_up and seen.status != Status.IDLE:
        return [pasted, Stroke(keys.parse(seen.profile.follow_up).data)]
    return [pasted, ENTER]


def _for_program(call: Call, stage: bool) -> list[Stroke]:
    seen, body = call.seen, call.request.text
    lead = [INSERT_MODE] if seen.at_prompt and not seen.terminal.line_mode else []
    enter = [] if stage else [ENTER]
    if call.request.keep_newlines:
        return [*lead, Stroke(body.encode(), paste=True), *enter]
    if len(body) > 1 and line_input.may_mask(seen):
        return [Stroke(body[0].encode()), Stroke(body[1:].encode()), *enter]
    typed = b"".join(stroke.data for stroke in lead) + body.encode()
    # These read a line whole, so one write is safe, and cannot be cut short between text and Enter.
    if enter and seen.shows_input and call.settings.typing.enter_delay is None:
        return [Stroke(typed + keys.ENTER)]
    return [Stroke(typed), *enter]


def _to_agent(channel: Channel) -> None:
    from surrogate.gateway import delivery

    pasted, *submit = channel.call.strokes
    message = pasted.data.decode()
    last_input.remember(channel, message)
    delivery.paste(channel, pasted, message, is_message=not channel.call.request.is_command)
    if not submit:
        channel.delivery = Delivery.STAGED
        return
    time.sleep(channel.call.settings.typing.enter_delay or 0)
    delivery.submit(channel, submit[0])


def _to_program(channel: Channel, stage: bool) -> None:
    call, typed = channel.call, channel.call.request.text
    has_enter = call.strokes[-1] == ENTER
    *leading, last = call.strokes[:-1] if has_enter else call.strokes
    last_input.remember(
        channel, typed, {"unsubmitted": call.seen.program.pid if has_enter else None}
    )
    for stroke in leading:
        if last.paste:
            channel.write(stroke)
        else:
            line_input.try_first_key(channel, stroke)
    if last.paste and call.seen.screen.modes.bracketed_paste is None:
        line_input.try_paste(channel)
    channel.write(last)
    withheld = recording.is_withheld(call)
    if has_enter:
        echoed = line_input.pause_before_enter(channel, call.seen, typed)
    else:
        echoed = withheld and line_input.await_echo(channel, call.seen, typed)
    if withheld and echoed:
        last_input.add_text(channel, typed)
    elif withheld:
        line_input.refuse_if_masked(channel, call.seen, typed)
    if has_enter:
        line_input.press_enter(channel, ENTER, typed)
        channel.remember({"unsubmitted": None})
    if stage:
        channel.delivery = Delivery.STAGED
    elif call.seen.kind == Kind.SHELL and channel.written.endswith(keys.ENTER):
        _warn_if_rejected(channel)


def _warn_if_rejected(channel: Channel) -> None:
    """A shell rejects prose at once, and the sender should learn that it was no agent."""
    call, watermark = channel.call, channel.memory["mark"]
    patience = call.settings.typing.postcheck
    try:
        channel.until(lambda seen: watermarks.prompts_again(seen, watermark), patience)
    except Error:
        return  # The line is in. Only the look after it failed.
    last_input.note_ends(channel)
    lines = watermarks.new_on_screen(channel.seen.screen, watermark)
    if complaint := next((line for line in lines if re.search(_REJECTED, line)), None):
        channel.warnings.append(f"the shell in {call.alias} rejected the line: {complaint.strip()}")
