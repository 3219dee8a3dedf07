"""The guards, in order. Each raises Refused or returns, and none changes anything.

No flag, variable or file turns one off. A host changes a session only with a Permit, and permits
are made here alone.
"""

from collections.abc import Callable

from surrogate.detect import staged
from surrogate.gateway import box_keys
from surrogate.gateway.guards import (
    agent,
    agent_command,
    answer,
    last_look,
    manual_input,
    policy,
    shell,
    target,
)
from surrogate.gateway.guards.call import Call
from surrogate.model import keys
from surrogate.model.actions import Trait
from surrogate.model.errors import Error, Refused
from surrogate.model.session import Permit, Stroke
from surrogate.system import diagnostics

GUARDS: tuple[Callable[[Call], None], ...] = (
    target.declared,
    target.self_target,
    target.ended,
    target.secret,
    manual_input.same_question,
    target.reserved_key,
    target.control_bytes,
    target.long_word,
    policy.lost_state,
    agent.unlabelled,
    target.not_an_agent,
    agent.dialog,
    agent.draft,
    agent.unseen_paste,
    target.broken_off,
    shell.half_typed,
    agent_command.in_keys,
    manual_input.command_in_message,
    agent_command.in_text,
    shell.not_reading,
    agent.no_cancel_key,
    agent.no_submit_key,
    agent.no_deleting_key,
    shell.not_at_prompt,
    shell.first_prompt,
    target.line_too_long,
    target.no_bracketed_paste,
    policy.dcg,
    target.input_off,
    shell.not_yours,
    target.not_yours_to_end,
    target.not_yours_to_restart,
    target.not_your_journal,
    answer.dialog_changed,
    answer.reserved_choice,
    target.attached,
    policy.paused,
    policy.policy,
    policy.rate,
    last_look.in_turn,  # This comes last, since a message that it refuses is queued.
)
# A person's own keys meet only these. No text of theirs may reach DCG or a policy's patterns.
_FOR_KEYS_BY_HAND = (
    target.declared,
    manual_input.at_the_page,
    target.ended,
    manual_input.detach_key,
    manual_input.same_dialog,
    manual_input.same_question,
    target.input_off,
    policy.policy,
)
# These are quick and go by the screen, so the look before a call's first byte repeats them.
_ON_THE_SCREEN = (
    manual_input.same_question,
    target.reserved_key,
    agent.unlabelled,
    agent.dialog,
    agent.draft,
    agent_command.in_keys,
    target.line_too_long,
    target.no_bracketed_paste,
    last_look.in_turn,
)
# What these refuse will pass, so a queued message waits for them.
_PASSING = (
    policy.lost_state,
    agent.dialog,
    agent.draft,
    agent.unseen_paste,
    policy.paused,
    last_look.in_turn,
)
# These can judge a message only once the agent shows its box.
_AT_THE_BOX = (target.line_too_long, target.no_bracketed_paste)
# The look before a signal, a start, a kill or a rename repeats these.
_BEFORE_OTHER_CHANGES = (
    target.attached,
    policy.paused,
    shell.not_yours,
    target.not_yours_to_end,
)


def judge(call: Call) -> None:
    """Judge the whole call. This may take seconds, so it gives no permit yet."""
    for guard in _FOR_KEYS_BY_HAND if call.action.has(Trait.BY_HAND) else GUARDS:
        _ask(guard, call)


def obstacle(call: Call, is_starting: bool) -> Refused | None:
    """Judge a message. What it may wait for is given back, and anything else raises.

    Without --queue it waits only for a turn. `is_starting` says that the session's agent has yet to
    take the terminal.
    """
    found, passing = None, _PASSING if call.request.may_wait else (last_look.in_turn,)
    for guard in GUARDS:
        try:
            _ask(guard, call)
        except Refused as refusal:
            is_early = is_starting and guard is target.not_an_agent
            if not (is_early or guard in passing or (found and guard in _AT_THE_BOX)):
                raise
            found = found or refusal
    return found


def quick_obstacle(call: Call) -> Refused | None:
    """What a queued message still waits for, by the guards that take no time."""
    try:
        for guard in (target.secret, target.not_an_agent, target.input_off, *_PASSING):
            guard(call)
    except Refused as refusal:
        return refusal
    return None


def permit(first: Call, now: Call, stroke: Stroke | None = None) -> Permit:
    """Allow one change of a call that was judged as `first`, on the last look before the change.

    Nothing in here is slow, so what the look saw still holds when the permit is used.
    """
    target.declared(first)
    if stroke:
        _judge_stroke(first, now, stroke)
    elif first.action.has(Trait.PRESSES_KEYS):
        raise _unplanned()
    else:
        for guard in _BEFORE_OTHER_CHANGES:
            _ask(guard, now)
    seen = now.seen
    asked = seen.screen.modes.bracketed_paste
    if asked is None:  # The host cannot tell, but an agent that shows its box has asked.
        asked = seen.box is not None and not seen.terminal.line_mode
    return Permit(first.action, first.id, seen.session, stroke, asked, now.lock)


def _ask(guard: Callable[[Call], None], call: Call) -> None:
    try:
        guard(call)
    except Error as refusal:
        diagnostics.debug("guard %s: refuses with %s", guard.__name__, refusal.code)
        raise
    diagnostics.debug("guard %s: passes", guard.__name__)


def _judge_stroke(first: Call, now: Call, stroke: Stroke) -> None:
    ends_decline = _ends_decline(now, stroke)
    is_planned = stroke in first.strokes or ends_decline or _stands_for_enter(first, now, stroke)
    if not (is_planned or _tries_hint(first, now, stroke) or _is_probe(first, stroke)):
        raise _unplanned()
    target.ended(now)
    if first.action.has(Trait.BY_HAND):
        manual_input.same_dialog(now)
        return manual_input.same_question(now)
    if stroke in first.strokes or not now.written:  # What a masked prompt got may be deleted.
        target.secret(now)
    policy.paused(now)
    last_look.same_program(first, now)
    if ends_decline:
        return
    answer.dialog_changed(now)
    if not now.written:
        for guard in _ON_THE_SCREEN:
            guard(now._replace(memory=first.memory))
    if first.action.has(Trait.ANSWERS):
        answer.marker_is_on_choice(now, stroke)
    elif first.action.has(Trait.DELETES):
        agent.draft(now)
    elif first.action.has(Trait.STOPS_TURN):
        agent.dialog(now)
        last_look.same_turn(now)
    else:
        # A dialog that waits behind this call's text gets no key until that text is submitted.
        if not (now.written and last_look.box_holds_dialogs_back(now)):
            agent.dialog(now)
        if stroke in first.strokes or not now.written or now.seen.profile:
            _as_typed(first, now, stroke)
        last_look.stroke_in_turn(now, stroke)


def _as_typed(first: Call, now: Call, stroke: Stroke) -> None:
    if not now.seen.profile:
        last_look.same_line(first, now)
        last_look.has_read_text(now, stroke)
    elif _tries_hint(first, now, stroke):
        return
    elif stroke not in first.strokes or (
        not stroke.paste and any(map(keys.submits, keys.presses(stroke.data)))
    ):
        if not staged.is_ours(now.seen, now.memory.get("staged")):
            message = f"the box of {now.alias} does not hold just what was typed"
            raise Refused("draft", message, now.command("read"))
        agent_command.at_enter(now)


def _ends_decline(now: Call, stroke: Stroke) -> bool:
    """An answer that declined may confirm that, where the agent goes on to ask for a reason."""
    has_answered = now.action.has(Trait.ANSWERS) and bool(now.written)
    return has_answered and stroke == box_keys.ENTER and agent.asks_for_reason(now.seen)


def _stands_for_enter(first: Call, now: Call, stroke: Stroke) -> bool:
    """An agent's user may have given Enter's job to another key."""
    is_wanted = now.seen.profile and box_keys.ENTER in first.strokes
    return bool(is_wanted) and stroke in box_keys.submitting(now.seen)


def _tries_hint(first: Call, now: Call, stroke: Stroke) -> bool:
    """Before all else, a call may try whether the text in a box is a hint or a draft."""
    was_unsure = first.seen.box and first.seen.box.is_unsure and not now.written
    return bool(was_unsure) and stroke == box_keys.to_end(first.seen)


def _is_probe(call: Call, stroke: Stroke) -> bool:
    """`type` may try how a line editor behaves, and may delete again what it has typed."""
    if not call.action.has(Trait.TYPES_TEXT):
        return False
    if call.seen.profile:
        return keys.only_empty_box(stroke.data)
    return not stroke.data.strip(keys.BACKSPACE) or stroke == Stroke(keys.PASTE_PROBE, paste=True)


def _unplanned() -> Refused:
    return Refused("unplanned", "this input was not part of the call that the guards judged")
