"""Finds the tool call that a dialog is about, and so what exactly it asks.

DCG judges the request, but the keys answer the screen. So a request counts only if the screen
agrees with it, and no different request that is pending could be behind the same screen.
"""

import os
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from surrogate.agents import profiles
from surrogate.agents.interface import ToolRequest
from surrogate.agents.profiles import Profile
from surrogate.agents.transcript_events import ToolCall
from surrogate.detect import dialog_command, hooked
from surrogate.detect.conversation import letters
from surrogate.detect.observation import Observation
from surrogate.detect.tool_calls import Calls
from surrogate.hook import answers, judging, records
from surrogate.hook.records import Mark
from surrogate.model import sign_in_links
from surrogate.model.states import Asks, Source
from surrogate.model.text import CONTROL_CHARACTER, squeezed
from surrogate.store import session_state
from surrogate.system import processes

_CONSENT = r"(?i)(yes|allow|always|approve|accept|run|proceed)\b"

TELLS_WITHIN = 3.0  # An agent's dialog and its hook's word of that are at most so far apart.


class Tie(NamedTuple):
    """What is known of the call behind a dialog."""

    request: ToolRequest | None = None
    calls: tuple[str, ...] = ()  # These are the ids of all the calls that it may be about.
    is_missed: bool = False  # The dialog is about a call of which the hook has no mark.


def tie(seen: Observation, calls: Calls) -> Tie:
    """Tie the dialog to one of the hook's marks, or else to a pending call in the transcript."""
    assert seen.dialog and seen.profile
    if seen.profile.is_generic:
        return Tie()
    recorded = _recorded(seen, calls)
    by_transcript = _among(seen, recorded)
    marked = _marked(seen)
    by_hook = _among(seen, marked)
    if by_hook.is_missed:
        is_permission = seen.dialog.is_own and seen.dialog.asks_permission(seen.profile)
        has_call = not (by_transcript.is_missed or calls.proposals)
        return by_transcript._replace(is_missed=is_permission or has_call)
    request = by_hook.request
    if request and request.asks == Asks.PLAN and not request.plan and by_transcript.request:
        request = request._replace(plan=by_transcript.request.plan)  # Its call only names a file.
    is_in_doubt = request and _may_be_stale(seen, calls, marked, [request])
    return by_hook._replace(request=None if is_in_doubt else request)


def _recorded(seen: Observation, calls: Calls) -> list[ToolRequest]:
    assert seen.profile
    cwd = processes.cwd(seen.program.pid)
    unanswered = [each._replace(cwd=cwd) for each in [*calls.unanswered, *calls.proposals]]
    return _requests(seen.profile, unanswered, Source.TRANSCRIPT)


def _may_be_stale(
    seen: Observation, calls: Calls, marked: Sequence[ToolRequest], fitting: Sequence[ToolRequest]
) -> bool:
    """Whether the dialog may be about a command that the hook has missed, and none that fits."""
    if not (commands := {each.command for each in fitting if _is_about_its_command(each)}):
        return False
    known = {each.id for each in marked}
    others = {each.command for each in _recorded(seen, calls) if each.id not in known} - commands
    if calls.is_unreadable and not all(dialog_command.shows(seen, each) for each in commands):
        return True
    return any(dialog_command.may_be_about(seen, each) for each in others)


def marks_behind(seen: Observation) -> dict[str, Mark]:
    """A mark for each call that the dialog may be about. None if it may be about any other."""
    if not (seen.dialog and seen.profile and seen.hook):
        return {}
    marked = _marked(seen)
    fitting = [each for each in marked if each.id in seen.dialog.calls]
    if _ids(fitting) != seen.dialog.calls:
        return {}
    if _may_be_stale(seen, dialog_command.recent_calls(seen), marked, fitting):
        return {}
    # Some agents give a call a second mark as it asks, and that one counts.
    final = {each.id for each in fitting if each.is_final}
    return {
        path: mark
        for path, mark in _fitting(seen, hooked.pending(seen)).items()
        if mark.asked or final.isdisjoint(_ids(of_marks(seen.profile, {path: mark})))
    }


def is_with_grants(seen: Observation) -> bool:
    """Whether a grant may be about to answer the dialog, or has just done so."""
    assert seen.dialog and seen.profile
    if is_permission(seen) is False:
        return False
    hook = seen.hook or hooked.record_of(seen, seen.profile)
    if not (hook and judging.grants_changed_at(hook.folder)):
        return False
    with suppress(OSError):
        pending = hooked.pending(seen._replace(hook=hook))
        marks = _fitting(seen, pending) or pending  # A half-drawn dialog fits none.
        if asked := [path for path, mark in marks.items() if mark.asked]:
            return any(map(judging.is_under_way, asked))
        # Its call may be over, while its frame still shows.
        if judging.has_just_approved(hook.folder):
            return True
        # The hook may have yet to hear of the dialog.
        known = session_state.load(seen.session).get("dialog")
        is_new = known and abs(time.time() - known["since"]) < TELLS_WITHIN
        return bool(is_new) and judging.is_younger(hook.folder, TELLS_WITHIN)
    return False


def may_hide(seen: Observation, calls: Calls) -> bool:
    """Whether a pending command has a control character, which can hide a part of it."""
    assert seen.dialog and seen.profile
    if not seen.dialog.asks_permission(seen.profile):
        return False
    commands = [each.command for each in calls.unanswered]
    with suppress(OSError):
        commands += [each.command for each in of_marks(seen.profile, hooked.pending(seen))]
    return any(re.search(CONTROL_CHARACTER, each) for each in commands)


def _marked(seen: Observation) -> list[ToolRequest]:
    """What the hook has marked. Beside a call that is unknown, none of that counts."""
    assert seen.profile
    with suppress(OSError):
        marks = hooked.pending(seen)
        if all(mark.tool or mark.details for mark in marks.values()):
            return of_marks(seen.profile, marks)
    return []


def of_marks(profile: Profile, marks: Mapping[str, Mark]) -> list[ToolRequest]:
    """What the calls of these marks can ask. A mark's path stands in for an id that it lacks."""
    calls = (
        ToolCall(mark.id or path, mark.tool, mark.input, mark.cwd, mark.details, mark.asked)
        for path, mark in marks.items()
    )
    return _requests(profile, calls, Source.HOOK)


def asking(seen: Observation) -> list[str]:
    """The paths of the marks that have asked, and that the dialog may be about."""
    assert seen.dialog and seen.profile
    marks: Mapping[str, Mark] = {}
    with suppress(OSError):
        marks = records.marks(seen.hook.folder) if seen.hook else {}
    return [*_fitting(seen, {path: mark for path, mark in marks.items() if mark.asked})]


def _fitting(seen: Observation, marks: Mapping[str, Mark]) -> dict[str, Mark]:
    """Those of these marks that the dialog may be about."""
    assert seen.dialog and seen.profile
    return {
        path: mark
        for path, mark in marks.items()
        if {*_ids(of_marks(seen.profile, {path: mark}))} & {*seen.dialog.calls}
    }


def note_shown(seen: Observation) -> None:
    """Tell the hook that a look has seen its dialog, so no rule answered before that opened."""
    request = seen.dialog and seen.dialog.request
    for path in asking(seen) if request and request.source == Source.HOOK else ():
        if not os.path.exists(note := answers.note_of(path, answers.SHOWN)):
            answers.leave(note)


def _requests(profile: Profile, calls: Iterable[ToolCall], source: Source) -> list[ToolRequest]:
    """What these calls can ask. Once one has asked, what it said before is out of date."""
    read = profiles.request_reader(profile.name)
    found: list[ToolRequest] = []
    for call in calls:
        # The agent turns away arguments of another shape, and asks nothing.
        with suppress(AttributeError, LookupError, TypeError, ValueError):
            found += [
                each._replace(id=each.id or call.id, source=source, is_final=call.asked)
                for each in (read(call) if read else ())
            ]
    final = {each.id for each in found if each.is_final}
    return [each for each in found if each.is_final or each.id not in final]


def _among(seen: Observation, requests: Sequence[ToolRequest]) -> Tie:
    possible = [each for each in requests if _agrees(seen, each)]
    if not possible:
        unclear = requests if dialog_command.looks_cut(seen) else _hidden(seen, requests)
        return Tie(None, _ids(unclear), is_missed=True)
    if any(map(_is_about_its_command, possible)):
        possible += _hidden(seen, requests)
    # What only an agent's word that it asks adds to a request tells no two of them apart.
    plain = {r._replace(id="", is_final=False, runs_in="", edits=(), change=None) for r in possible}
    if len(plain) > 1:
        return Tie(None, _ids(possible))
    is_final = all(each.is_final for each in possible)
    # Two edits of one file ask in the same words, so it is not known whose change this is.
    change = possible[0].change if len({each.change for each in possible}) == 1 else None
    return Tie(possible[0]._replace(is_final=is_final, change=change), _ids(possible))


def _hidden(seen: Observation, requests: Iterable[ToolRequest]) -> list[ToolRequest]:
    commands = filter(_is_about_its_command, requests)
    return [each for each in commands if dialog_command.may_be_about(seen, each.command)]


def _ids(requests: Iterable[ToolRequest]) -> tuple[str, ...]:
    return tuple(sorted({each.id for each in requests}))


def _is_about_its_command(request: ToolRequest) -> bool:
    return bool(request.command and not request.shown)


def _agrees(seen: Observation, request: ToolRequest) -> bool:
    dialog, profile = seen.dialog, seen.profile
    assert dialog and profile
    if request.asks == Asks.QUESTION:
        # The model could word a question as the permission that a parallel call asks for.
        return not (dialog.is_own or seen.box) and _shows_a_part(seen, request)
    if not request.shown:
        whole = request.command
        return dialog_command.shows(seen, whole) or dialog_command.shows_part(seen, whole)
    if request.asks != Asks.PERMISSION and dialog.is_own and dialog.asks_permission(profile):
        return False
    shown = squeezed(dialog_command.main_part(seen).text)
    return not dialog.command(profile) and bool(re.search(request.shown, shown))


def _shows_a_part(seen: Observation, request: ToolRequest) -> bool:
    """Whether a part's text shows or, since a tall one is cut, all of its options do."""
    assert seen.dialog
    said = _as_drawn(dialog_command.main_part(seen).text)
    labels = said + _as_drawn("".join(choice.label for choice in seen.dialog.choices))

    def is_in(words: str, shown: str) -> bool:
        return bool(drawn := _as_drawn(words)) and drawn in shown

    return any(
        is_in(part.text, said)
        or (part.options and all(is_in(option.label, labels) for option in part.options))
        for part in request.questions
    )


def _as_drawn(said: str) -> str:
    return letters(sign_in_links.masked(said)) or squeezed(said)


def by_screen(seen: Observation, calls: Calls) -> ToolRequest | None:
    """What the screen alone tells of a dialog whose call is not known."""
    dialog, profile = seen.dialog, seen.profile
    if not (dialog and profile and dialog.is_own) or profile.is_generic:
        return None  # The model may have chosen its words.
    if dialog.asks_permission(profile):
        command = dialog_command.on_screen(seen, calls)
        return ToolRequest(Asks.PERMISSION, command=command, source=Source.SCREEN)
    is_trust = any(re.fullmatch(profile.trust, choice.label) for choice in dialog.choices)
    return ToolRequest(Asks.TRUST if is_trust else Asks.OTHER, source=Source.SCREEN)


def summary(seen: Observation) -> str:
    """What the dialog asks, masked, for a need or a notice. The caller shortens it."""
    dialog, profile = seen.masked_dialog(), seen.profile or profiles.named(profiles.GENERIC)
    request = dialog.request
    if not dialog.asks:
        return dialog.described
    if not request or request.source == Source.SCREEN:
        about = dialog.command(profile)
    elif request.questions:
        said = _as_drawn(dialog.text)
        shown = [part for part in request.questions if _as_drawn(part.text) in said]
        return subject(request._replace(questions=shown or request.questions))
    elif request.plan:
        return f"Accept this plan? {request.plan}"
    else:
        about = subject(request)
    question = dialog.question(profile)
    return question if squeezed(about) in squeezed(question) else f"{question} {about}"


def asked(seen: Observation) -> str:
    """What the dialog is about, masked. Without a request, that is its command or its question."""
    dialog, profile = seen.masked_dialog(), seen.profile
    if dialog.request and dialog.request.source != Source.SCREEN:
        return subject(dialog.request)
    return dialog.command(profile) or dialog.question(profile) if profile else dialog.text


def is_permission(seen: Observation) -> bool | None:
    """Whether the dialog asks if a tool call may go ahead. None if its wording is not known."""
    assert seen.dialog
    dialog, asks = seen.dialog, seen.dialog.request and seen.dialog.request.asks
    if asks == Asks.PERMISSION or (
        asks in (None, Asks.OTHER) and dialog.asks_permission(seen.profile)
    ):
        return True
    return None if dialog.asks and not dialog.page and asks in (None, Asks.OTHER) else False


def approves(profile: Profile, label: str, asks_permission: bool | None) -> bool | None:
    """Whether choosing this label lets a tool call go ahead, or None if that cannot be told."""
    refusing = profile.decline, profile.trust, profiles.named(profiles.GENERIC).decline
    if asks_permission is False or any(re.fullmatch(each, label) for each in refusing):
        return False
    if re.match(_CONSENT, label):
        return asks_permission
    return None if asks_permission else False  # Gemini CLI also offers to open an editor.


def subject(request: ToolRequest) -> str:
    """What a request is about: its command, questions or plan, or else its tool and paths."""
    asked = " ".join(part.text for part in request.questions)
    return request.command or asked or request.plan or " ".join([request.tool, *request.paths])
