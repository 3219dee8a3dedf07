"""The table of guards, and the permits that a host needs for any change.

A guard raises Refused or returns, and changes nothing. No flag, variable or file turns one off.
Permits are made here alone.

To add a guard, give it a row in `GUARDS`. A row that says nothing more is the strictest: it applies
to every action, is asked at the first judgement and before every change, and its refusal is final.
"""

import threading
from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from surrogate.gateway.guards import (
    agent,
    agent_command,
    answer,
    grant,
    last_look,
    manual_input,
    policy,
    shell,
    target,
)
from surrogate.gateway.guards.call import Call
from surrogate.model.actions import Trait
from surrogate.model.errors import Error, Refused
from surrogate.model.session import Permit, Stroke
from surrogate.system import diagnostics

Applies = Callable[[Call], object]


class Asked(Enum):
    """When a guard is asked. The first judgement is of the whole call, and may take seconds."""

    ALWAYS = auto()  # At the first judgement, and at the last look before each change.
    UNTIL_FIRST_BYTE = auto()  # The same, but not once the call's own text is on the screen.
    FIRST_ONLY = auto()  # It is slow, or what it judges does not change during a call.
    LAST_LOOK_ONLY = auto()  # It judges one stroke, or compares two looks.


class OnRefusal(Enum):
    """What becomes of a message that a guard refuses."""

    FAILS = auto()
    WAITS = auto()  # It is queued, even without --queue.
    WAITS_IF_ASKED = auto()  # With --queue, it is queued.
    WAITS_IF_QUEUED = auto()  # A new one fails, but one that is in the queue goes on waiting.
    WAITS_FOR_START = auto()  # The same, but a new one is queued too while its agent starts.
    FAILS_AT_BOX = auto()  # It fails, but only if nothing else may be hiding the agent's box.


def _any_action(call: Call) -> bool:
    return True


class Guard(NamedTuple):
    check: Callable[[Call], None]
    applies: Applies = _any_action
    asked: Asked = Asked.ALWAYS
    message: OnRefusal = OnRefusal.FAILS


def _has(*traits: Trait) -> Applies:
    return lambda call: call.action.has(*traits)


def _not_by_hand(call: Call) -> bool:
    """All but a person's own keys, which meet few guards since the page is a keyboard."""
    return not call.action.has(Trait.BY_HAND)


def _keys(*but: Trait) -> Applies:
    """Actions that press keys, but not by hand, and have none of these traits."""
    return lambda call: (
        call.action.has(Trait.PRESSES_KEYS) and not call.action.has(Trait.BY_HAND, *but)
    )


def _in_agent(applies: Applies) -> Applies:
    return lambda call: call.seen.profile and applies(call)


def _in_program(applies: Applies) -> Applies:
    """Those of these actions whose session runs no agent."""
    return lambda call: not call.seen.profile and applies(call)


def _raw_keys(call: Call) -> bool:
    return call.action.sends_raw_keys


def _with_text(call: Call) -> bool:
    """Actions whose text DCG may see. A person's own keys are not among them."""
    has_text = call.action.adds_to_line or bool(call.request.free_text)
    return has_text or call.action.has(Trait.RUNS_COMMAND)


def _enters_text(call: Call) -> bool:
    return call.enters_text


def _types_command(call: Call) -> bool:
    return call.action.types_command


def _for_agents_only(call: Call) -> bool:
    return call.request.agents_only or call.action.has(
        Trait.DELETES, Trait.ANSWERS, Trait.STOPS_TURN
    )


def _from_page(*traits: Trait) -> Applies:
    return lambda call: call.actor.at_page and call.action.has(*traits)


def _by_grant(call: Call) -> bool:
    return bool(call.request.use) or call.action.has(Trait.APPROVES)


def _by_caller(applies: Applies) -> Applies:
    """Those of these actions that are no use of a grant, for which nobody's own rights count."""
    return lambda call: not call.request.use and applies(call)


def _by_grants_key(call: Call) -> bool:
    return _by_grant(call) and call.action.has(Trait.PRESSES_KEYS)


def _submits_slash_command(call: Call) -> bool:
    box = call.seen.box
    return bool(_typing(call) and box and box.text.startswith("/") and last_look.may_submit(call))


_typing = _keys(Trait.ANSWERS, Trait.DELETES, Trait.STOPS_TURN)
_ALWAYS, _FIRST_BYTE = Asked.ALWAYS, Asked.UNTIL_FIRST_BYTE
_FIRST, _LAST = Asked.FIRST_ONLY, Asked.LAST_LOOK_ONLY

# In the order in which they are asked, so the first that refuses gives the reason.
GUARDS = (
    # Who calls, and what the session is.
    Guard(target.declared),
    Guard(last_look.planned, asked=_LAST),
    Guard(manual_input.at_the_page, _has(Trait.BY_HAND), _FIRST),
    Guard(target.self_target, _by_caller(_not_by_hand), _FIRST),
    Guard(target.ended, _has(Trait.PRESSES_KEYS, Trait.SIGNALS)),
    Guard(target.secret, _keys(), _ALWAYS, OnRefusal.WAITS_IF_QUEUED),
    Guard(last_look.same_program, _keys(), _LAST),
    # What the page showed.
    Guard(manual_input.detach_key, _has(Trait.BY_HAND), _FIRST),
    Guard(manual_input.same_dialog, _has(Trait.BY_HAND)),
    Guard(manual_input.same_secret_prompt, _has(Trait.GIVES_SECRET)),
    Guard(manual_input.same_question, _from_page(Trait.TYPES_TEXT, Trait.SUBMITS), _FIRST_BYTE),
    # The bytes.
    Guard(target.reserved_key, _keys(), _FIRST_BYTE),
    Guard(target.control_bytes, _keys(), _FIRST),
    Guard(target.long_word, _keys(), _FIRST),
    # What they would meet.
    Guard(policy.lost_state, _not_by_hand, _FIRST, OnRefusal.WAITS_IF_ASKED),
    Guard(agent.unlabelled, _in_agent(_keys()), _FIRST_BYTE),
    Guard(target.not_an_agent, _for_agents_only, _FIRST, OnRefusal.WAITS_FOR_START),
    Guard(agent.dialog, _keys(Trait.ANSWERS, Trait.DELETES), _ALWAYS, OnRefusal.WAITS_IF_ASKED),
    Guard(agent.draft, _keys(Trait.DELETES), _FIRST_BYTE, OnRefusal.WAITS_IF_ASKED),
    Guard(agent.draft, _has(Trait.DELETES)),
    Guard(agent.unseen_paste, _keys(), _FIRST, OnRefusal.WAITS_IF_ASKED),
    Guard(target.broken_off, _has(Trait.TYPES_TEXT), _FIRST),
    Guard(shell.half_typed, _in_program(_enters_text), _FIRST),
    Guard(agent_command.in_keys, _in_agent(_raw_keys), _FIRST_BYTE),
    Guard(manual_input.command_in_message, _from_page(Trait.TYPES_TEXT), _FIRST),
    Guard(agent_command.in_text, _in_agent(lambda call: call.request.is_command), _FIRST),
    Guard(shell.not_reading, _in_program(_keys()), _FIRST),
    Guard(agent.no_cancel_key, _in_agent(_has(Trait.STOPS_TURN)), _FIRST),
    Guard(agent.no_submit_key, _in_agent(_keys(Trait.ANSWERS)), _FIRST),
    Guard(agent.no_deleting_key, _in_agent(_has(Trait.DELETES)), _FIRST),
    Guard(shell.not_at_prompt, _types_command, _FIRST),
    Guard(agent.first_prompt, _in_program(_keys()), _FIRST),
    Guard(target.line_too_long, _keys(), _FIRST_BYTE, OnRefusal.FAILS_AT_BOX),
    Guard(target.no_bracketed_paste, _keys(), _FIRST_BYTE, OnRefusal.FAILS_AT_BOX),
    Guard(policy.dcg, _with_text, _FIRST),
    Guard(target.input_off, _has(Trait.PRESSES_KEYS), _FIRST, OnRefusal.WAITS_IF_QUEUED),
    # The caller's rights.
    Guard(shell.not_yours, _has(Trait.SIGNALS)),
    Guard(target.not_yours_to_end, _has(Trait.KILLS)),
    Guard(target.not_yours_to_restart, _has(Trait.REPLACES), _FIRST),
    Guard(target.not_yours_to_set, _has(Trait.SETS_OPTIONS), _FIRST),
    Guard(target.not_your_journal, _has(Trait.DROPS_OUTPUT), _FIRST),
    Guard(answer.at_persons_prompt, _in_program(_keys())),
    Guard(answer.dialog_changed, _has(Trait.ANSWERS)),
    Guard(answer.reserved_choice, _by_caller(_has(Trait.ANSWERS)), _FIRST),
    Guard(answer.draft, _has(Trait.ANSWERS)),
    Guard(target.attached, _has(Trait.KILLS)),
    # A grant's rights. The policy may have changed since the first judgement.
    Guard(grant.approves_once, _by_grants_key, _FIRST),
    Guard(grant.dcg, _by_grant, _FIRST),
    Guard(policy.policy, lambda call: call.request.use, _LAST),
    Guard(grant.same_dcg, _by_grant, _LAST),
    Guard(grant.covers, _by_grant),
    Guard(grant.same_request, _by_grant),
    # The person's brakes.
    Guard(policy.paused, _not_by_hand, _ALWAYS, OnRefusal.WAITS_IF_ASKED),
    Guard(policy.policy, asked=_FIRST),
    Guard(policy.rate, policy.is_agent_to_agent, _FIRST),
    Guard(grant.in_force, _by_grant),
    # This ends the first judgement, since a message that it refuses is queued.
    Guard(last_look.in_turn, _in_agent(_typing), _FIRST_BYTE, OnRefusal.WAITS),
    # The stroke that is about to be written.
    Guard(answer.is_next_key, _has(Trait.ANSWERS), _LAST),
    Guard(last_look.same_turn, _has(Trait.STOPS_TURN), _LAST),
    Guard(last_look.same_line, _in_program(_typing), _LAST),
    Guard(last_look.has_read_text, _in_program(_typing), _LAST),
    Guard(last_look.box_is_ours, _in_agent(_typing), _LAST),
    Guard(agent_command.at_enter, _in_agent(_submits_slash_command), _LAST),
    Guard(last_look.stroke_in_turn, _in_agent(_typing), _LAST),
)


def judge(call: Call) -> None:
    """Make the first judgement, of the whole call. It may take seconds, so it gives no permit."""
    for guard in _at_first(call):
        _ask(guard, call)


def obstacle(call: Call, is_starting: bool) -> Refused | None:
    """Judge a message, and return the first refusal that it may wait out. Any other raises.

    `is_starting` says that the session's agent has yet to take the terminal.
    """
    found, passing = None, {OnRefusal.WAITS}
    if call.request.may_queue:
        passing.add(OnRefusal.WAITS_IF_ASKED)
    if is_starting:
        passing.add(OnRefusal.WAITS_FOR_START)
    for guard in _at_first(call):
        try:
            _ask(guard, call)
        except Refused as refusal:
            if guard.message not in passing:
                raise
            found = found or refusal
            passing.add(OnRefusal.FAILS_AT_BOX)
    return found


def quick_obstacle(call: Call) -> Refused | None:
    """What a queued message still waits for. Only those guards are asked, and they are quick."""
    try:
        for guard in _at_first(call):
            if guard.message not in (OnRefusal.FAILS, OnRefusal.FAILS_AT_BOX):
                guard.check(call)
    except Refused as refusal:
        return refusal
    return None


def permit(now: Call, stroke: Stroke, confirm: Callable[[], None]) -> Permit:
    """Allow one write, on the last look before it. The permit says what must still hold.

    Nothing in here is slow, so what the look saw is fresh when the permit is used.
    """
    now = now._replace(stroke=stroke)
    for guard in _at_last_look(now):
        guard.check(now)
    seen = now.seen
    asked = seen.screen.modes.bracketed_paste
    if asked is None:  # The host cannot tell, but an agent that shows a field has asked.
        asked = bool(seen.box or (seen.dialog and seen.dialog.page)) and not seen.terminal.line_mode
    expects = last_look.expected(now, confirm)
    return Permit(
        now.action, now.id, seen.session, stroke, expects, asked, now.lock, threading.Lock()
    )


def permit_without_keys(now: Call) -> Permit:
    """Allow one signal, start, kill, rename or change to a journal."""
    for guard in _at_last_look(now):
        _ask(guard, now)
    return Permit(
        now.action, now.id, now.seen.session, None, None, False, now.lock, threading.Lock()
    )


def _at_first(call: Call) -> Iterator[Guard]:
    return (each for each in GUARDS if each.asked != Asked.LAST_LOOK_ONLY and each.applies(call))


def _at_last_look(now: Call) -> Iterator[Guard]:
    skipped = (Asked.FIRST_ONLY, Asked.UNTIL_FIRST_BYTE) if now.written else (Asked.FIRST_ONLY,)
    return (each for each in GUARDS if each.asked not in skipped and each.applies(now))


def _ask(guard: Guard, call: Call) -> None:
    try:
        guard.check(call)
    except Error as refusal:
        diagnostics.debug("guard %s: refuses with %s", guard.check.__name__, refusal.code)
        raise
    diagnostics.debug("guard %s: passes", guard.check.__name__)
