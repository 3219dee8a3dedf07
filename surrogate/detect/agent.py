"""Tells an agent's status from one look, and from several whether its turn is over.

The status comes from its own state file and title where it has them, else from its screen.

Only between turns can an agent open no dialog, and an idle screen does not prove that. It looks
idle just after Enter, before a retry, and while a subagent works. So its records must agree, or
its screen must stand still.
"""

import math
import re
import time
from contextlib import suppress
from enum import Enum, auto

from surrogate.agents import profiles
from surrogate.agents.profiles import GENERIC, NEVER, Profile
from surrogate.detect import dialog as dialogs
from surrogate.detect import hooked, input_box, prompts, question_page
from surrogate.detect.dialog import Dialog
from surrogate.detect.observation import Observation
from surrogate.model import text
from surrogate.model.screen import Screen
from surrogate.model.states import Asks, DialogKind, Source, Status
from surrogate.store import session_state
from surrogate.store.session_state import Message, SessionState
from surrogate.system import polling, processes, terminal

# These are the status rules of an agent that only looks idle.
SUBAGENT = "its records say that a subagent is at work"
UNBEGUN = "its records have a message that it has yet to begin on"
UNREADABLE = "it looks idle, but its records may tell of work and cannot be read"

STARTS_WITHIN = 60.0  # After this many seconds, an agent with no box is showing something else.
STATUS_ROWS = 4  # Agents say that they are working within this many rows above the box.

STATUS_LAG = 2.0  # A state file or a spinner may be this far behind a key, or the transcript.
QUIET_AFTER_TEXT = 3.0  # A turn with no record of its end is over after this long with no change.
QUIET_AFTER_NOTHING = 15.0  # A message gets this long to show in the records.
RESUMES_WITHIN = 0.3  # An agent can look idle this long between a failure and its retry.
# Gemini CLI looks idle while it parses a message, and a long one takes it most of a minute.
BEGINS_WITHIN = 120.0
SLOWEST_SPINNER = 1.5  # Even a sign of work that only counts seconds changes within this time.


def with_status(seen: Observation, profile: Profile) -> Observation:
    """Add the agent's box, its dialog and its status to a look, and store the dialog's id."""
    screen = seen.screen
    if re.search(profile.restarting, "".join(screen.last_rows(1))):
        return seen.because(Status.STARTING, "it says that it is restarting or reconnecting")
    # A full-screen agent that has not taken the keyboard yet can only show an old screen.
    takes_keys = not seen.terminal.line_mode or profile.is_generic
    page = question_page.find(screen, profile) if takes_keys else None
    box = input_box.find(screen, profile) if takes_keys and not page else None
    state_file = profiles.state_file(profile.name)
    report = state_file.read(seen.program.pid) if state_file else None
    status = report.status if report else None
    submitted_at = report.submitted_at if report else 0.0
    seen = seen._replace(box=box, reported=status, submitted_at=submitted_at)
    seen = seen._replace(hook=hooked.record_of(seen, profile))

    dialog = page or (dialogs.find(screen, profile, box) if takes_keys else None)
    rule = "the screen shows a dialog"
    titled = re.search(profile.dialog_title, screen.title)
    if dialog and not dialog.asks and not titled:
        rule = f"it {dialog.described}"
    elif status == Status.AWAITING_APPROVAL:
        rule = "its state file says waiting"
    elif titled:
        rule = "its title asks for action"
        dialog = dialog and dialog._replace(kind=DialogKind.QUESTION)
    elif dialog is None:
        if box:
            session_state.note_dialog_closed(seen.session)
        return _without_dialog(seen, profile)
    dialog = dialog or dialogs.whatever_shows(screen)
    if dialog.asks:
        dialog, is_missed = _with_origin(seen._replace(profile=profile, dialog=dialog))
        seen = seen._replace(hook=None) if is_missed else seen
    # A dialog can be answered and come again between two looks. A state file then has a later
    # time. Without a state file, only the text above the dialog tells the two apart.
    digest = _digest(dialog, profile, seen.program.pid, with_context=dialog.asks and not report)
    dialog = question_page.with_request(screen, profile, dialog)
    if not dialog.calls and (old_id := session_state.answered_dialog_id(seen.session, digest)):
        dialog = dialog._replace(id=old_id, is_answered=True)
    else:
        exact = _exact_digest(dialog, profile, seen.program.pid, digest)
        after = report.changed_after if report else 0.0
        dialog = dialog._replace(id=session_state.dialog_id(seen.session, digest, exact, after))
    waiting = Status.AWAITING_APPROVAL if dialog.asks else Status.AWAITING_INPUT
    return seen._replace(dialog=dialog).because(waiting, rule)


def _with_origin(seen: Observation) -> tuple[Dialog, bool]:
    """The dialog, with who wrote its labels and its request, and whether the hook has missed it."""
    from surrogate.detect import dialog_command, dialog_request

    dialog, profile = seen.dialog, seen.profile
    assert dialog and profile
    calls = dialog_command.recent_calls(seen)
    has_keys = not seen.box and sum(choice.selected for choice in dialog.choices) == 1
    ending = dialog.ending(seen.screen) if has_keys else ""
    if re.fullmatch(profile.shared_ending, ending) and calls.pending:
        is_own = all(call.tool in profile.own_tools for call in calls.pending)
    else:
        is_own = any(re.fullmatch(each.own_ending, ending) for each in _possible_agents(seen))
    dialog = dialog._replace(is_own=is_own, may_hide=dialog_request.may_hide(seen, calls))
    seen = seen._replace(dialog=dialog)
    tie = dialog_request.tie(seen, calls)
    request = tie.request or dialog_request.by_screen(seen, calls)
    dialog = dialog._replace(request=request, calls=tie.calls)
    dialog_request.note_shown(seen._replace(dialog=dialog))
    return dialog, tie.is_missed


def _possible_agents(seen: Observation) -> list[Profile]:
    """The session's profile or, behind ssh, those of the agents whose wording the dialog has."""
    assert seen.profile and seen.dialog
    if not (seen.profile.is_generic and seen.program.is_remote):
        return [seen.profile]
    shown = "\n".join(seen.screen.rows)
    return [each for each in profiles.all_profiles().values() if re.search(each.signature, shown)]


def _digest(dialog: Dialog, profile: Profile, pid: int, with_context: bool) -> int:
    """Identify a dialog by its words, without white space, so that a resize keeps its id."""
    # A panel's figures may keep changing.
    said = "\n".join(dialog.steady_rows(profile)) if dialog.asks else dialog.kind
    words = text.squeezed(repr((pid, said, dialog.steady_labels)).replace("\\n", ""))
    return text.digest(words + dialog.context if with_context else words)


def _exact_digest(dialog: Dialog, profile: Profile, pid: int, by_screen: int) -> int:
    """Identify a dialog by its calls too. Where the hook names just one, the screen counts less."""
    request = dialog.request
    if not dialog.calls:
        return by_screen
    command = request.command if request and request.source != Source.SCREEN else ""
    is_hooks = request and request.source == Source.HOOK and len(dialog.calls) == 1
    if request and (is_hooks or dialog.page):
        # What shows of a command or an edit changes with each scroll and redraw. One call can ask
        # for several permissions, which the patterns of their wordings tell apart.
        is_permission = request.asks == Asks.PERMISSION and dialog.asks_permission(profile)
        steady = dialog._replace(text=request.shown) if is_permission else dialog
        by_screen = _digest(steady, profile, pid, with_context=False)
    return text.digest(repr((by_screen, dialog.calls, command)))


def _without_dialog(seen: Observation, profile: Profile) -> Observation:
    screen, box, reported = seen.screen, seen.box, seen.reported
    footer = "\n".join(screen.rows[box.bottom + 1 :]).strip() if box else ""
    if re.fullmatch(profile.starting_footer, footer) and _is_new(seen):
        return seen._replace(box=None).because(Status.STARTING, "its box is not ready for input")
    if _has_yet_to_resume(seen, profile):
        return seen._replace(box=None).because(Status.STARTING, "its conversation has yet to show")
    if reported == Status.RUNNING:
        return seen.because(Status.RUNNING, "its state file says busy")
    if re.search(profile.working_title, screen.title):
        return seen.because(Status.RUNNING, "its title has a spinner")
    if box is None:
        if seen.terminal.line_mode and _has_taken_a_message(seen):
            return seen.because(Status.RUNNING, "it has taken a message and left its line editor")
        if _is_new(seen):
            return seen.because(Status.STARTING, "it is new and shows no input box yet")
        return seen.because(Status.UNKNOWN, "it shows neither an input box nor a dialog")
    if reported == Status.IDLE:
        return seen.because(Status.IDLE, "its state file says idle")
    if (rows := working_rows(seen)) and not _are_quoted(seen, rows):
        return seen.because(Status.RUNNING, "the screen says that it is working")
    if profile.transcript and (not_idle := _with_hidden_work(seen)):
        return not_idle
    return seen.because(Status.IDLE, "it shows its input box and no sign of work")


def _has_yet_to_resume(seen: Observation, profile: Profile) -> bool:
    """Whether an agent that was told to resume shows its box, but not yet its conversation."""
    if not (seen.box and profile.no_history != NEVER):
        return False
    above, pid = "\n".join(seen.screen.rows[: seen.box.top]), seen.program.pid
    if not (re.search(profile.no_history, above) and _is_new(seen)):
        return False
    is_told_to = any(re.fullmatch(profile.resuming, word) for word in processes.argv(pid))
    return is_told_to and not _has_taken_a_message(seen)


def _has_taken_a_message(seen: Observation) -> bool:
    return session_state.load(seen.session).get("agent") == seen.program.pid


def _is_new(seen: Observation) -> bool:
    return _age(seen) < STARTS_WITHIN


def _age(seen: Observation) -> float:
    return processes.now() - processes.birth(seen.program.pid)


def working_rows(seen: Observation) -> list[int]:
    """The rows beside the box that say that the agent is working."""
    box, rows = seen.box, seen.screen.rows
    if not (box and seen.profile):
        return []
    above = [y for y in range(box.top + box.framed) if rows[y]][-STATUS_ROWS:]
    beside = (*above, *range(box.bottom + 1, len(rows)))
    return [y for y in beside if re.search(seen.profile.working, rows[y])]


def _are_quoted(seen: Observation, rows: list[int]) -> bool:
    """Whether these rows are only part of the reply that ended the last turn."""
    assert seen.box and seen.profile
    if not seen.profile.transcript or max(rows) >= seen.box.top:
        return False
    from surrogate.detect import conversation

    reply = conversation.letters(_last_reply(seen) or "")
    return all(conversation.letters(seen.screen.rows[y]) in reply for y in rows)


def _with_hidden_work(seen: Observation) -> Observation | None:
    """The status of an agent that looks idle, unless its records agree that it is.

    A record that does not exist tells of no work. One that cannot be read might, so the status is
    then unknown, and no guard or sweep takes the agent for idle.
    """
    try:
        if _subagent_is_on_record(seen):
            return seen.because(Status.RUNNING, SUBAGENT)
        if has_yet_to_begin(seen, session_state.load(seen.session).get("message")):
            return seen.because(Status.RUNNING, UNBEGUN)
    except OSError as error:
        return seen.because(Status.UNKNOWN, f"{UNREADABLE}: {error}")
    return None


def has_subagent_at_work(seen: Observation) -> bool | None:
    """Whether the agent has a subagent at work, or None if its records cannot be read."""
    try:
        return _subagent_is_on_record(seen)
    except OSError:
        return None


def _subagent_is_on_record(seen: Observation) -> bool:
    """Whether one works for the conversation on show, or for that of the last message."""
    if not (seen.profile and seen.profile.transcript):
        return False
    from surrogate.detect import conversation, transcript

    # Few conversations have one, and to tell which is the session's takes much longer.
    served = {*transcript.format_named(seen.profile.transcript).delegating(seen.program.pid)}
    if not served:
        return False
    message = session_state.load(seen.session).get("message")
    shown, ours = conversation.on_show(seen, message), conversation.holding(seen, message)
    if any(each.path in served for each in (shown, ours) if each):
        return True
    if not (shown or conversation.looks_new(seen)):
        raise FileNotFoundError(f"it may be in {min(served)}, for which a subagent is at work")
    return False


def subagents_work_alone(seen: Observation) -> bool:
    """Whether the agent's own model has stopped, so that its key to cancel stops nothing."""
    is_delegating = seen.status == Status.RUNNING and has_subagent_at_work(seen)
    return bool(is_delegating) and _last_reply(seen) is not None


def _last_reply(seen: Observation) -> str | None:
    """The reply that ended the last turn on show. None if that turn is not known to have ended."""
    from surrogate.detect import conversation

    with suppress(OSError):
        shown = conversation.on_show(seen, session_state.load(seen.session).get("message"))
        if shown and (turn := shown.last_turn()) and turn.finished:
            return turn.reply or ""
    return None


def looks_idle(seen: Observation) -> bool:
    """Whether the screen shows an idle agent, whatever its records say."""
    by_records = SUBAGENT, UNBEGUN, UNREADABLE
    return seen.status == Status.IDLE or seen.status_rule.startswith(by_records)


def recognised(seen: Observation, at_prompt: bool) -> Profile | None:
    """The generic profile, if a program of unknown name shows what only an agent would."""
    generic, screen = profiles.named(GENERIC), seen.screen
    if not seen.program.is_remote and _has_taken_a_message(seen):
        return generic
    box = input_box.find(screen, generic)
    is_in_box = box and box.top <= screen.cursor_y <= box.bottom
    if prompts.starts_with_login(screen.before_cursor) and not is_in_box:
        return None  # An agent that was killed has left its frame around its shell's prompt.
    if box and box.footed:
        return generic
    if box and box.framed:
        drawn_cursor = not screen.modes.cursor_visible
        holds_message = text.squeezed(box.text).endswith(text.CLOSING)
        return generic if box.prompted or drawn_cursor or holds_message else None
    dialog = None if at_prompt else dialogs.find(screen, generic, None)
    if dialog is None:
        return None
    # Colour alone may mark the selected row. The menu is then left in the dialog's text.
    unmarked = dialogs.lowest_menu(dialog.text.split("\n"))
    asks = (dialog.choices and "?" in dialog.text) or (unmarked and unmarked.offers_yes_and_no)
    is_worded = re.search(generic.signature, "\n".join(screen.rows))
    return generic if (screen.modes.alternate and asks) or is_worded else None


def dialog_of_any(screen: Screen) -> Dialog | None:
    """The dialog on a screen that is not known to be an agent's. A plain question is no dialog."""
    generic = profiles.named(GENERIC)
    dialog = dialogs.find(screen, generic, input_box.find(screen, generic))
    is_worded = re.search(generic.signature, "\n".join(screen.rows))
    is_drawn = dialog and (dialog.choices or is_worded or not screen.modes.cursor_visible)
    return dialog if is_drawn else None


def shows_menu(screen: Screen) -> bool:
    dialog = dialogs.find(screen, profiles.named(GENERIC), None)
    return dialog is not None and bool(dialog.choices)


class TurnState(Enum):
    UNDER_WAY = auto()
    UNCLEAR = auto()  # The agent looks idle, and more looks may tell.
    HELD = auto()  # A turn may be under way, but the agent's hook will hold any dialog back.
    OVER = auto()

    @property
    def is_safe(self) -> bool:
        """Whether no dialog can open under a key."""
        return self in (TurnState.HELD, TurnState.OVER)


class TurnObserver:
    """Tells the state of one agent's turn, from a series of looks."""

    def __init__(self) -> None:
        self._still = polling.Steady()

    def state(self, seen: Observation, stored: SessionState) -> TurnState:
        """The state by this look. HELD is only a forecast, until a sender has claimed the turn."""
        state = self.without_hook(seen, stored)
        if state == TurnState.UNDER_WAY and hooked.is_yet_to_tell(seen, stored):
            return TurnState.UNCLEAR
        if state == TurnState.OVER or not hooked.is_clear(seen):
            return state
        # Until the screen shows the turn, its box may yet be replaced, and lose a paste.
        is_unsettled = looks_idle(seen) or hooked.may_open_menu(stored)
        return TurnState.UNCLEAR if is_unsettled else TurnState.HELD

    def without_hook(self, seen: Observation, stored: SessionState) -> TurnState:
        above_box = seen.screen.rows[: seen.box and seen.box.top]
        still = self._still.seconds((seen.status, above_box))
        if seen.status_rule.startswith(UNREADABLE):
            return TurnState.UNCLEAR
        if not seen.profile or seen.status != Status.IDLE:
            return TurnState.UNDER_WAY
        needed = _by_records(seen, stored) if seen.profile.transcript else _by_screen(seen, stored)
        if needed is None:
            return TurnState.UNDER_WAY
        return TurnState.OVER if still >= needed else TurnState.UNCLEAR


def has_yet_to_begin(seen: Observation, message: Message | None) -> bool:
    """Whether the agent has recorded this message lately, and nothing since."""
    if not message or seen.reported or time.time() - message["sent"] >= BEGINS_WITHIN:
        return False
    from surrogate.detect import conversation

    ours = conversation.holding(seen, message)
    turn = ours and ours.turn_of(message)
    return bool(turn and not (turn.began or turn.finished))


def _by_screen(seen: Observation, stored: SessionState) -> float:
    """The seconds of stillness after which a turn is over, if the agent keeps no transcript."""
    if time.time() - stored.get("entered", 0.0) < QUIET_AFTER_TEXT:
        return math.inf
    silent = time.time() - (terminal.last_active(seen.program.terminal) or time.time())
    return 0.0 if silent > terminal.STAMP_STEP + SLOWEST_SPINNER else SLOWEST_SPINNER


def _by_records(seen: Observation, stored: SessionState) -> float | None:
    """The seconds of stillness after which a turn is over, by the transcript. None if at work."""
    entered, message = stored.get("entered", 0.0), stored.get("message")
    is_early = time.time() - entered < STATUS_LAG
    if seen.reported and not is_early:
        return 0.0
    from surrogate.detect import conversation

    shown, ours = conversation.on_show(seen, message), conversation.holding(seen, message)
    if is_early and not (shown and shown.last_turn(since=entered)):
        return math.inf
    if ours and has_yet_to_begin(seen, message):
        return None
    if message and message["agent"] == seen.program.pid and not (seen.reported or ours):
        is_recent = time.time() - message["sent"] < QUIET_AFTER_NOTHING
        if is_recent and not (seen.box and seen.box.text):
            return QUIET_AFTER_TEXT
    if not (shown and (last := shown.last_turn())):
        return 0.0
    if not last.finished:  # Some agents record no end after a tool call that was declined.
        # A turn of an earlier process is over, though opencode shows its spinner for ever.
        started = time.time() - _age(seen)
        return QUIET_AFTER_TEXT if next(shown.newest_first(started), None) else 0.0
    if last.awaits_report:
        return STATUS_LAG
    may_resume = last.may_resume and time.time() - shown.version()[0] < RESUMES_WITHIN
    return RESUMES_WITHIN if may_resume else 0.0
