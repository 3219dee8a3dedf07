"""`type`: text into a session, submitted once."""

import os
import re
import time
from typing import NamedTuple

from surrogate import gateway, keys, recording, text
from surrogate.actions import line_input, trail
from surrogate.channel import STAGED, Channel
from surrogate.guards import shell
from surrogate.guards.case import Case, Request
from surrogate.observe import marks, state
from surrogate.result import BadInput, Exit, Failure, Result
from surrogate.session import Stroke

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

    def plan(case: Case) -> list[Stroke]:
        if queued and _must_await_turn(case):
            late = f"{case.alias} is still in its turn; nothing was typed"
            raise Failure("timeout", late, Exit.TIMEOUT, [case.command("wait")])
        return _strokes(case, options)

    def deliver(channel: Channel) -> Result:
        delivered.append(channel)
        return (_to_agent if channel.seen.profile else _to_program)(channel, options)

    def patience(case: Case) -> float:
        if queued and _must_await_turn(case):
            return options.timeout
        return LINE_PATIENCE if shell.holds_anothers_typing(case) else gateway.for_agents_box(case)

    result = gateway.act(request, deliver, plan, patience)
    if not (options.wait and delivered):
        return result
    from surrogate.waiting import ending

    left = max(0.0, options.timeout - (time.monotonic() - started))
    with gateway.keeping_receipt(result.fields):
        answer = ending.after_input(delivered[0].seen.session, delivered[0].memory, left)
    kept = {key: result.fields[key] for key in ("id", "delivery")}
    return answer._replace(warnings=result.warnings).adding(**kept)


def _must_await_turn(case: Case) -> bool:
    """For a follow-up to an agent that has no key for one."""
    profile = case.seen.profile
    if not profile or profile.follow_up or case.seen.dialog:
        return False
    from surrogate.waiting import turn

    return case.seen.status == state.RUNNING or turn.is_under_way(case.seen, case.memory)


def _strokes(case: Case, options: Options) -> list[Stroke]:
    seen, body = case.seen, case.request.text
    if not seen.profile:
        return _for_program(case, options)
    work_id = os.environ.get("SURROGATE_WORK_ID", "") if case.settings.work_id_in_label else ""
    pasted = Stroke(text.bookended(body, case.caller.alias, case.id, work_id).encode(), paste=True)
    if options.stage:
        return [pasted]
    if options.follow_up and seen.profile.follow_up and seen.status != state.IDLE:
        return [pasted, Stroke(keys.parse(seen.profile.follow_up).data)]
    return [pasted, ENTER]


def _for_program(case: Case, options: Options) -> list[Stroke]:
    seen, body = case.seen, case.request.text
    lead = [INSERT_MODE] if seen.at_prompt and not seen.terminal.line_mode else []
    enter = [] if options.stage else [ENTER]
    if options.keep_newlines:
        return [*lead, Stroke(body.encode(), paste=True), *enter]
    if len(body) > 1 and line_input.may_mask(seen):
        return [Stroke(body[0].encode()), Stroke(body[1:].encode()), *enter]
    typed = b"".join(stroke.data for stroke in lead) + body.encode()
    # These read a line whole, so one write is safe, and cannot be cut short between text and Enter.
    if enter and seen.shows_input and case.settings.enter_delay is None:
        return [Stroke(typed + keys.ENTER)]
    return [Stroke(typed), *enter]


def _to_agent(channel: Channel, options: Options) -> Result:
    from surrogate import delivery

    pasted, *submit = channel.case.strokes
    message = pasted.data.decode()
    trail.leave(channel, message)
    delivery.paste(channel, pasted, message, is_message=True)
    if not submit:
        channel.delivery = STAGED
        return _done(channel)
    time.sleep(channel.case.settings.enter_delay or 0)
    delivery.submit(channel, submit[0])
    return _done(channel)


def _to_program(channel: Channel, options: Options) -> Result:
    case, typed = channel.case, channel.case.request.text
    has_enter = case.strokes[-1] == ENTER
    *leading, last = case.strokes[:-1] if has_enter else case.strokes
    trail.leave(channel, typed, {"unsubmitted": case.seen.program.pid if has_enter else None})
    for stroke in leading:
        if last.paste:
            channel.write(stroke)
        else:
            line_input.try_first_key(channel, stroke)
    if last.paste and case.seen.screen.modes.bracketed_paste is None:
        line_input.try_paste(channel)
    channel.write(last)
    withheld, warning = recording.is_withheld(case), None
    if has_enter:
        echoed = line_input.pause_before_enter(channel, case.seen, typed)
    else:
        echoed = withheld and line_input.await_echo(channel, case.seen, typed)
    if withheld and echoed:
        trail.add_text(channel, typed)
    elif withheld:
        line_input.refuse_if_masked(channel, case.seen, typed)
    if has_enter:
        warning = line_input.press_enter(channel, ENTER, typed)
        channel.remember({"unsubmitted": None})
    if options.stage:
        channel.delivery = STAGED
    elif case.seen.kind == state.SHELL:
        warning = warning or _postcheck(channel)
    return _done(channel)._replace(warnings=[warning] if warning else [])


def _postcheck(channel: Channel) -> str | None:
    """A warning, if the shell rejects the line at once. That is what prose gets."""
    mark = channel.memory["mark"]
    try:
        channel.until(lambda seen: marks.prompts_again(seen, mark), channel.case.settings.postcheck)
    except Failure:
        return None  # the line is in; only the look after it failed
    trail.note_ends(channel)
    lines = marks.new_on_screen(channel.seen.screen, mark)
    complaint = next((line for line in lines if re.search(_REJECTED, line)), None)
    return complaint and f"the shell in {channel.case.alias} rejected the line: {complaint.strip()}"


def _done(channel: Channel) -> Result:
    return Result(f"{channel.delivery} {channel.case.alias} id={channel.case.id}")
