"""The guards, in order. Each raises a Refusal or returns; none changes anything.

No flag, variable or file turns one off. A host changes a session only with a Permit, and permits
are made here alone.
"""

from collections.abc import Callable

from surrogate import keys
from surrogate.guards import agent, answer, dcg, keyboard, oversight, shell, target, unchanged
from surrogate.guards.case import Case
from surrogate.observe import staged
from surrogate.result import Refusal
from surrogate.session import Permit, Stroke

GUARDS: tuple[Callable[[Case], None], ...] = (
    target.self_target,
    target.ended,
    target.secret,
    keyboard.reserved_key,
    keyboard.control_bytes,
    keyboard.long_word,
    agent.unlabelled,
    target.not_an_agent,
    agent.dialog,
    agent.draft,
    agent.unseen_paste,
    target.broken_off,
    shell.half_typed,
    agent.agent_command,
    shell.not_at_prompt,
    keyboard.line_too_long,
    keyboard.no_bracketed_paste,
    dcg.dcg,
    target.input_off,
    shell.not_yours,
    target.not_yours_to_end,
    answer.dialog_changed,
    answer.reserved_choice,
    target.attached,
    oversight.paused,
    oversight.policy,
    oversight.rate,
)
# These are quick and go by the screen, so the look before a call's first byte repeats them.
_ON_THE_SCREEN = (
    keyboard.reserved_key,
    agent.unlabelled,
    agent.dialog,
    agent.draft,
    agent.agent_command,
    keyboard.line_too_long,
    keyboard.no_bracketed_paste,
)


def judge(case: Case) -> Permit:
    """Judge the whole call. This may take seconds, so each stroke is then judged again."""
    for guard in GUARDS:
        guard(case)
    return _permit(case, case.strokes[0] if case.strokes else None)


def judge_again(first: Case, now: Case, stroke: Stroke) -> Permit:
    """Judge one stroke of an allowed call on the last look before it. Nothing in here is slow."""
    if stroke not in first.strokes and not _is_probe(first, stroke):
        raise Refusal("unplanned", "this input was not part of the call that the guards judged")
    target.ended(now)
    if stroke in first.strokes or not now.written:  # What a masked prompt got may be deleted.
        target.secret(now)
    oversight.paused(now)
    unchanged.same_program(first, now)
    answer.dialog_changed(now)
    if not now.written:
        for guard in _ON_THE_SCREEN:
            guard(now._replace(memory=first.memory))
    if first.action == "answer":
        answer.marker_is_on_choice(now, stroke)
    elif first.action == "clear":
        agent.draft(now)
    else:
        agent.dialog(now)
        if stroke in first.strokes or not now.written:
            _as_typed(first, now, stroke)
    return _permit(now, stroke)


def _as_typed(first: Case, now: Case, stroke: Stroke) -> None:
    if not now.seen.profile:
        unchanged.same_line(first, now)
        unchanged.has_read_text(now, stroke)
    elif not stroke.paste and any(map(keys.submits, keys.presses(stroke.data))):
        if not staged.is_ours(now.seen, now.memory.get("staged")):
            message = f"the box of {now.alias} does not hold just what was typed"
            raise Refusal("draft", message, now.command("read"))
        agent.highlighted_command(now)


def _is_probe(case: Case, stroke: Stroke) -> bool:
    """`type` may try how a line editor behaves, and then delete what it tried."""
    erases = not stroke.data.strip(keys.BACKSPACE)
    is_try = stroke == Stroke(keys.PASTE_PROBE, paste=True)
    return case.action == "type" and not case.seen.profile and (erases or is_try)


def _permit(case: Case, stroke: Stroke | None) -> Permit:
    seen = case.seen
    asked = seen.screen.modes.bracketed_paste
    if asked is None:  # The host cannot tell, but an agent that shows its box has asked.
        asked = seen.box is not None and not seen.terminal.line_mode
    return Permit(seen.session, stroke, asked, case.lock)
