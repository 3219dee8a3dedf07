"""Makes a grant take effect in an agent: by its hook's reply, or by the key of its dialog.

verbs/approve.py judges and logs. This finds the session and the exact requests for it. Whatever
goes wrong here approves nothing, and so leaves the agent's ordinary dialog.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

from surrogate import hosts
from surrogate.agents.interface import ToolRequest
from surrogate.detect import hooked, state
from surrogate.detect.observation import Observation
from surrogate.grants import coverage
from surrogate.hook import answers, judging, records
from surrogate.hook.notices import Notice
from surrogate.hook.records import Mark
from surrogate.identity import caller
from surrogate.model.caller import Context
from surrogate.model.errors import Cancelled, Changed, Error
from surrogate.model.session import Session
from surrogate.store.session_state import HALF_DRAWN_FOR
from surrogate.system import polling

MATCHED_WITHIN = 3.0  # A dialog that fits no request of the hook's for so long is for a person.
MORE_TRIES = 4  # A key that is refused because its dialog has changed is tried again this often.


def by_reply(
    context: Context, agent: str, path: str, notice: Notice, reply: Callable[[], None]
) -> None:
    """Call `reply` if a grant approves what this notice asks. `path` is its mark."""
    with _in_time(path):
        mark = records.mark(path)
        if not (mark and (first := look_at_asker(context, path, mark, notice.pid))):
            return
        # With no id, the notice may be about any call like it, and each may name its own folder.
        asked = Mark("", notice.tool, notice.input, notice.cwd, details=notice.details)
        meant = {
            other: asked._replace(id=each.id, transcript=notice.transcript)
            for other, each in hooked.pending(first).items()
            if other == path or _is_alike(each, notice)
        }
        if not (requests := coverage.requests_of(agent, meant)):
            return

        def is_its(seen: Observation) -> bool:
            """Whether the same agent is there, and nobody is known to have answered it."""
            pending = hooked.pending(first)
            if seen.program.pid != first.program.pid or meant.keys().isdisjoint(pending):
                return False
            return not _was_answered(first.session, path, is_alone=len(pending) == 1)

        def give() -> None:
            _check_time(path)
            reply()
            judging.note_approval(path)

        from surrogate.verbs import approve

        approve.by_reply(context, first.session, requests, is_its, give)


def by_key(context: Context, agent: str, path: str, pid: int) -> None:
    """Approve the dialog that the call of this mark is about to open, if a grant covers it."""
    with _in_time(path):
        mark = records.mark(path)
        if not (mark and (requests := coverage.requests_of(agent, {path: mark}))):
            return
        from surrogate.verbs import approve

        first = look_at_asker(context, path, mark, pid)
        if first and approve.is_covered(context, first.session, requests):
            on_show(context, first, path, judging.JUDGED_WITHIN)
            if not os.path.exists(path) or _is_pressed(path):
                judging.note_approval(path)


def on_show(context: Context, first: Observation, path: str, opens_within: float = 0.0) -> None:
    """Approve the dialog of this mark, if a grant covers each call that it may be about.

    A refusal because the dialog has changed is not final. Another caller's late look can give it
    another id, and Gemini CLI can put the dialog of a parallel call in front of it.
    """
    from surrogate.verbs import approve

    marked = 0
    with suppress(Error, OSError):
        for timeout in (opens_within, *[max(opens_within, HALF_DRAWN_FOR)] * MORE_TRIES):
            seen = _await_dialog(first.session, path, timeout)
            if not (seen and seen.dialog and seen.program.pid == first.program.pid):
                return
            marked = marked or seen.dialog.marked
            if seen.dialog.marked != marked:
                return  # A person is choosing.
            try:
                if requests := _requests_behind(seen, path):
                    approve.by_key(context, seen.session, seen.dialog.id, requests)
                return
            except Error as error:
                if error.code not in ("dialog-changed", Changed.CODE) or _is_pressed(path):
                    return


def _requests_behind(seen: Observation, path: str) -> list[ToolRequest]:
    """All that the dialog may be about, beginning with the request of this mark."""
    from surrogate.detect import dialog_request

    assert seen.profile
    marks = dialog_request.marks_behind(seen)
    if not (asking := marks.pop(path, None)):
        return []
    # Of two calls that are alike, the hook may have taken the wrong one for the one that asks.
    for other, mark in marks.items():
        if not mark.asked and _subject(mark.input) == _subject(asking.input):
            marks[other] = mark._replace(details=asking.details)
    return coverage.requests_of(seen.profile.name, {path: asking, **marks})


def look_at_asker(context: Context, path: str, mark: Mark, pid: int) -> Observation | None:
    """A look at the one session whose own agent has this mark.

    An agent with no screen has no session, nor has one that runs inside another's command.
    """
    as_agent = context.caller._replace(pid=pid, thread=mark.conversation, claimed_sessions=())
    found = []
    for session in caller.identify(as_agent, hosts.sessions(context.settings)).own:
        seen = state.look(session)
        hook = seen.hook or (seen.profile and hooked.record_of(seen, seen.profile))
        if hook and hook.folder == os.path.dirname(path):
            found.append(seen._replace(hook=hook))
    return found[0] if len(found) == 1 else None


@contextmanager
def _in_time(path: str) -> Iterator[None]:
    """End each wait once the time for judging is up, and then let the dialog show."""
    try:
        with suppress(Error, OSError), polling.cancelled_by(lambda: _check_time(path)):
            yield
    finally:
        judging.end(path)


def _check_time(path: str) -> None:
    if not judging.has_time(path):
        raise Cancelled


def _is_alike(mark: Mark, notice: Notice) -> bool:
    is_same = (mark.tool, mark.subagent) == (notice.tool, notice.subagent)
    return bool(notice.fits) and is_same and _subject(mark.input) == _subject(notice.input)


def _subject(given: Mapping[str, object]) -> object:
    """What a call's input has in common with what its agent says as it asks."""
    return given.get("command", given)


def _was_answered(session: Session, path: str, is_alone: bool) -> bool:
    """Whether a key has met this mark's dialog. No agent tells of that while its call runs.

    Beside other calls, a screen with no dialog may only be between two.
    """
    if _is_pressed(path):
        return True
    was_shown = is_alone and os.path.exists(answers.note_of(path, answers.SHOWN))
    return was_shown and not state.look(session).dialog


def _is_pressed(path: str) -> bool:
    return os.path.exists(answers.note_of(path, answers.PRESSED))


def _await_dialog(session: Session, path: str, timeout: float) -> Observation | None:
    """The first look that shows the dialog of this mark, ready for a key."""
    from surrogate.detect import dialog_request

    seen, unmatched = None, polling.Steady()

    def shows() -> bool | None:
        nonlocal seen
        seen = state.look(session)
        if seen.dialog and seen.dialog.marked and path in dialog_request.marks_behind(seen):
            return True
        is_anothers = unmatched.seconds(seen.dialog and seen.dialog.calls) > MATCHED_WITHIN
        return False if (seen.dialog and is_anothers) or not os.path.exists(path) else None

    return seen if polling.until(shows, timeout) else None
