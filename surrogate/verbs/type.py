"""`type`: text into a session, submitted once."""

import os
import re
import time
from typing import NamedTuple

from surrogate.gateway import gate, last_input, line_input, recording
from surrogate.gateway.channel import Channel
from surrogate.gateway.guards import shell
from surrogate.gateway.guards.call import Call, Request
from surrogate.model import keys, text
from surrogate.model.errors import BadInput, Error, TimedOut
from surrogate.model.result import Result
from surrogate.model.session import Stroke
from surrogate.model.states import Delivery, Kind, Status
from surrogate.observe import watermarks

ENTER, INSERT_MODE = Stroke(keys.ENTER), Stroke(keys.INSERT_MODE)
TURN_PATIENCE = 600.0
LINE_PATIENCE = 0.5  # a line that was just entered looks half typed until the program takes it

_REJECTED = r"(?i)(command|:|event) not found|unknown command|(syntax|parse) error|^fish: "


class Options(NamedTuple):
    agents_only: bool = False
    keep_newlines: bool = False
    stage: bool = False
    dry_run: bool = False
    wait: bool = False
    follow_up: bool = False
    timeout: float = TURN_PATIENCE


def type_text(target: str, said: str, options: Options = Options()) -> Result:  # noqa: B008
    if options.stage and (options.wait or options.follow_up):
        raise BadInput("--stage submits nothing, so it goes with neither --wait nor --follow-up")
    body = text.with_breaks(text.checked(said), options.keep_newlines)
    request = Request(
        "type",
        target,
        body,
        agents_only=options.agents_only,
        keep_newlines=options.keep_newlines,
        dry_run=options.dry_run,
    )
    queued = options.follow_up and not options.dry_run
    started, delivered = time.monotonic(), []

    def plan(call: Call) -> list[Stroke]:
        if queued and _must_await_turn(call):
            late = f"{call.alias} is still in its turn; nothing was typed"
            raise TimedOut("timeout", late, [call.command("wait")])
        return _strokes(call, options)

    def deliver(channel: Channel) -> Result:
        delivered.append(channel)
        return (_to_agent if channel.seen.profile else _to_program)(channel, options)

    def patience(call: Call) -> float:
        if queued and _must_await_turn(call):
            return options.timeout
        return LINE_PATIENCE if shell.holds_anothers_typing(call) else gate.for_agents_box(call)

    result = gate.act(request, deliver, plan, patience)
    if not (options.wait and delivered):
        return result
    from surrogate.verbs.waiting import ending

    left = max(0.0, options.timeout - (time.monotonic() - started))
    with gate.keeping_receipt(result.fields):
        answer = ending.after_input(delivered[0].seen.session, delivered[0].memory, left)
    kept = {key: result.fields[key] for key in ("id", "delivery")}
    return answer._replace(warnings=result.warnings).adding(**kept)


def _must_await_turn(call: Call) -> bool:
    """For a follow-up to an agent that has no key for one."""
    profile = call.seen.profile
    if not profile or profile.follow_up or call.seen.dialog:
        return False
    from surrogate.verbs.waiting import turn

    return call.seen.status == Status.RUNNING or turn.is_under_way(call.seen, call.memory)


def _strokes(call: Call, options: Options) -> list[Stroke]:
    seen, body = call.seen, call.request.text
    if not seen.profile:
        return _for_program(call, options)
    work_id = os.environ.get("SURROGATE_WORK_ID", "") if call.settings.work_id_in_label else ""
    pasted = Stroke(text.bookended(body, call.caller.alias, call.id, work_id).encode(), paste=True)
    if options.stage:
        return [pasted]
    if options.follow_up and seen.profile.follow_up and seen.status != Status.IDLE:
        return [pasted, Stroke(keys.parse(seen.profile.follow_up).data)]
    return [pasted, ENTER]


def _for_program(call: Call, options: Options) -> list[Stroke]:
    seen, body = call.seen, call.request.text
    lead = [INSERT_MODE] if seen.at_prompt and not seen.terminal.line_mode else []
    enter = [] if options.stage else [ENTER]
    if options.keep_newlines:
        return [*lead, Stroke(body.encode(), paste=True), *enter]
    if len(body) > 1 and line_input.may_mask(seen):
        return [Stroke(body[0].encode()), Stroke(body[1:].encode()), *enter]
    typed = b"".join(stroke.data for stroke in lead) + body.encode()
    # These read a line whole, so one write is safe, and cannot be cut short between text and Enter.
    if enter and seen.shows_input and call.settings.enter_delay is None:
        return [Stroke(typed + keys.ENTER)]
    return [Stroke(typed), *enter]


def _to_agent(channel: Channel, options: Options) -> Result:
    from surrogate.gateway import delivery

    pasted, *submit = channel.call.strokes
    message = pasted.data.decode()
    last_input.leave(channel, message)
    delivery.paste(channel, pasted, message, is_message=True)
    if not submit:
        channel.delivery = Delivery.STAGED
        return _done(channel)
    time.sleep(channel.call.settings.enter_delay or 0)
    delivery.submit(channel, submit[0])
    return _done(channel)


def _to_program(channel: Channel, options: Options) -> Result:
    call, typed = channel.call, channel.call.request.text
    has_enter = call.strokes[-1] == ENTER
    *leading, last = call.strokes[:-1] if has_enter else call.strokes
    last_input.leave(channel, typed, {"unsubmitted": call.seen.program.pid if has_enter else None})
    for stroke in leading:
        if last.paste:
            channel.write(stroke)
        else:
            line_input.try_first_key(channel, stroke)
    if last.paste and call.seen.screen.modes.bracketed_paste is None:
        line_input.try_paste(channel)
    channel.write(last)
    withheld, warning = recording.is_withheld(call), None
    if has_enter:
        echoed = line_input.pause_before_enter(channel, call.seen, typed)
    else:
        echoed = withheld and line_input.await_echo(channel, call.seen, typed)
    if withheld and echoed:
        last_input.add_text(channel, typed)
    elif withheld:
        line_input.refuse_if_masked(channel, call.seen, typed)
    if has_enter:
        warning = line_input.press_enter(channel, ENTER, typed)
        channel.remember({"unsubmitted": None})
    if options.stage:
        channel.delivery = Delivery.STAGED
    elif call.seen.kind == Kind.SHELL:
        warning = warning or _postcheck(channel)
    return _done(channel)._replace(warnings=[warning] if warning else [])


def _postcheck(channel: Channel) -> str | None:
    """A warning, if the shell rejects the line at once. That is what prose gets."""
    mark = channel.memory["mark"]
    try:
        channel.until(
            lambda seen: watermarks.prompts_again(seen, mark), channel.call.settings.postcheck
        )
    except Error:
        return None  # the line is in; only the look after it failed
    last_input.note_ends(channel)
    lines = watermarks.new_on_screen(channel.seen.screen, mark)
    complaint = next((line for line in lines if re.search(_REJECTED, line)), None)
    return complaint and f"the shell in {channel.call.alias} rejected the line: {complaint.strip()}"


def _done(channel: Channel) -> Result:
    return Result(f"{channel.delivery} {channel.call.alias} id={channel.call.id}")
