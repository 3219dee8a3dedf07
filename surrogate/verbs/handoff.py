"""`handoff`: ask a person to take over, and wait until they have. It sees none of their keys."""

from collections.abc import Callable
from contextlib import suppress

from surrogate import hosts
from surrogate.audit import entry as audit
from surrogate.audit.redact import redact
from surrogate.hosts import naming
from surrogate.model import durations, text
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import Error, command
from surrogate.model.results.base import Exit
from surrogate.model.results.session import (
    HandedOff,
    Outcome,
)
from surrogate.model.session import Session
from surrogate.model.states import ASKING, Status
from surrogate.observe import rights, state
from surrogate.observe.observation import Observation
from surrogate.system import polling
from surrogate.verbs import notice, person
from surrogate.verbs.waiting import outcome

GONE_FOR = 0.5  # Attaching resizes a session, and its prompt is gone while it redraws.
STEADY_FOR = 0.4  # zmx counts another caller's passing `list` or `history` as a client.
NOTICE_CHARS = 300


def handoff(
    context: Context,
    name: str,
    reason: str,
    notify: bool,
    timeout: float | str,
    announce: Callable[[str], None] | None,
) -> HandedOff:
    """`announce` gets the request to the person, before the wait begins."""
    seconds = durations.seconds_of(timeout)
    reason = " ".join(text.plain(text.checked(reason)).split()) if reason.strip() else ""
    sessions = hosts.sessions(context.settings)
    session, actor = naming.resolve(name, sessions), rights.actor(context, sessions)
    seen = state.observe(session)
    if seen.status == Status.ENDED:
        return HandedOff._of(outcome.ended(seen))
    entry = person.entry(context, Action.HANDOFF, session, actor, reason)
    entry.write(audit.ATTEMPT, status=seen.status)
    shown = redact(reason)[:NOTICE_CHARS]
    try:
        with notice.posted(session, shown, entry.id):
            request = _ask(session, shown, notify, actor.session)
            if announce:
                announce(request)
            result = _wait(seen, seconds)
    except BaseException as error:
        with suppress(Error):
            entry.write(audit.FAIL, getattr(error, "code", type(error).__name__))
        raise
    with suppress(Error):  # The person's part is done, and must not be asked for again.
        if result.error:
            entry.write(audit.FAIL, result.error.code, message=result.error.message)
        else:
            entry.write(audit.ALLOW)
    return HandedOff._of(result, id=entry.id)


def _ask(session: Session, reason: str, notify: bool, own: Session | None) -> str:
    """Notify the person if that was asked for, and give the request in words."""
    title = f"{session.alias} needs a person"
    way = f"run `{command('attach', session.alias)}`"
    body = f"{reason}; {way}" if reason else way
    if notify and not (notice.on_desktop(session.settings, title, body) or notice.ring_bell(own)):
        body += " (there is no desktop or terminal to notify)"
    return f"{title}: {body}"


def _wait(first: Observation, timeout: float) -> Outcome:
    session, visits, gone = first.session, _Visits(first.session), polling.Steady()
    asked = first.status in ASKING
    had_draft = not asked and bool(first.box and first.box.text)
    # A program that just reads its terminal shows no prompt that could go.
    shows_prompt = asked and bool(
        first.dialog or first.status != Status.AWAITING_INPUT or first.screen.before_cursor.strip()
    )

    def look() -> Outcome | None:
        seen = state.observe(session)
        if seen.status == Status.ENDED:
            ran_on = asked and seen.exit_code is not None
            return _done(seen, "answered") if ran_on else outcome.ended(seen)
        answered = asked and not _still_asks(first, seen)
        emptied = had_draft and seen.box is not None and not seen.box.text
        if gone.seconds(answered or emptied) >= GONE_FOR and (answered or emptied):
            return _done(seen, "answered")
        return _done(seen, "left") if not shows_prompt and visits.someone_left() else None

    def patient_look() -> Outcome | None:
        try:
            return look()
        except Error as failure:
            if failure.code != "unresponsive":
                raise
            return None  # The host may answer again.

    if result := polling.until(patient_look, timeout, lambda: state.quick_reading(session)):
        return result
    message = f"nobody finished with {session.alias} in {timeout:g} s"
    ways = [command("handoff", session.alias, "--notify"), command("read", session.alias)]
    return Outcome(**state.observe(session).fields())._failed(
        Exit.TIMEOUT, "timeout", message, *ways
    )


def _still_asks(first: Observation, now: Observation) -> bool:
    if now.status in (Status.AWAITING_SECRET, Status.UNKNOWN):  # A password may follow a name.
        return True
    if now.status != first.status:
        return False
    if first.dialog and now.dialog:
        # A window of another size wraps the same dialog anew, and shows more or less of it.
        old, new = text.squeezed(first.dialog.text), text.squeezed(now.dialog.text)
        return old in new or new in old
    if first.terminal.line_mode:
        return now.screen.before_cursor.startswith(first.screen.before_cursor.rstrip())
    return now.program.pid == first.program.pid


def _done(seen: Observation, how: str) -> Outcome:
    ways = [command(verb, seen.session.alias) for verb in ("wait", "read")]
    return HandedOff(**seen.fields(), outcome=how, next=ways)


class _Visits:
    """Counts the people in a session. One who stays, in a forgotten window, hides no other."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._people = 0

    def someone_left(self) -> bool:
        count = self._count()
        if count > self._people and self._holds(lambda now: now >= count):
            self._people = count
        return count < self._people and self._holds(lambda now: now < self._people)

    def _holds(self, check: Callable[[int], bool]) -> bool:
        if self._session.host == "tmux":
            return True
        return not polling.until(lambda: None if check(self._count()) else True, STEADY_FOR)

    def _count(self) -> int:
        listed = hosts.of(self._session).sessions(self._session.settings)
        return next((s.clients for s in listed if s.key == self._session.key), self._people)
