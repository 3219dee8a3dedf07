"""`handoff`: ask a person to take over, and wait until they have. It sees none of their keys."""

from collections.abc import Callable
from contextlib import suppress

from surrogate import hosts
from surrogate.api import this_process
from surrogate.audit import entry as audit
from surrogate.audit.redact import redact
from surrogate.hosts import naming
from surrogate.model import text
from surrogate.model.errors import Error, command
from surrogate.model.result import Exit, Problem, Result
from surrogate.model.session import Session
from surrogate.model.states import ASKING, Status
from surrogate.observe import rights, state
from surrogate.observe.observation import Observation
from surrogate.system import polling
from surrogate.verbs import notice
from surrogate.verbs.waiting import outcome

GONE_FOR = 0.5  # attaching resizes a session, and its prompt is gone while it redraws
STEADY_FOR = 0.4  # zmx counts another caller's passing `list` or `history` as a client
NOTICE_CHARS = 300


def handoff(
    name: str, reason: str, notify: bool, timeout: float, announce: Callable[[str], None]
) -> Result:
    """`announce` gets the request to the person, before the wait begins."""
    reason = " ".join(text.plain(text.checked(reason)).split()) if reason.strip() else ""
    sessions = hosts.sessions(this_process.settings())
    session, caller = naming.resolve(name, sessions), rights.actor(this_process.context(), sessions)
    seen = state.observe(session)
    if seen.status == Status.ENDED:
        return outcome.ended(seen)
    entry = audit.Entry(
        this_process.context(), audit.new_id(), "handoff", session, caller.session, reason
    )
    entry = entry._replace(rights=caller.fields())
    entry.write(audit.ATTEMPT, status=seen.status)
    shown = redact(reason)[:NOTICE_CHARS]
    try:
        with notice.posted(session, shown, entry.id):
            _ask(session, shown, notify, caller.session, announce)
            result = _wait(seen, timeout)
    except BaseException as error:
        with suppress(Error):
            entry.write(audit.FAIL, getattr(error, "code", type(error).__name__))
        raise
    with suppress(Error):  # the person's part is done, and must not be asked for again
        if result.error:
            entry.write(audit.FAIL, result.error.code, message=result.error.message)
        else:
            entry.write(audit.ALLOW)
    return result.adding(id=entry.id)


def _ask(
    session: Session, reason: str, notify: bool, own: Session | None, say: Callable[[str], None]
) -> None:
    title = f"{session.alias} needs a person"
    way = f"run `{command('attach', session.alias)}`"
    body = f"{reason}; {way}" if reason else way
    if notify and not (notice.on_desktop(title, body) or notice.ring_bell(own)):
        body += " (there is no desktop or terminal to notify)"
    say(f"{title}: {body}")


def _wait(first: Observation, timeout: float) -> Result:
    session, visits, gone = first.session, _Visits(first.session), polling.Steady()
    asked = first.status in ASKING
    had_draft = not asked and bool(first.box and first.box.text)
    # A program that just reads its terminal shows no prompt that could go.
    shows_prompt = asked and bool(
        first.status != Status.AWAITING_INPUT or first.screen.before_cursor.strip()
    )

    def look() -> Result | None:
        seen = state.observe(session)
        if seen.status == Status.ENDED:
            ran_on = asked and seen.exit_code is not None
            return _done(seen, "answered") if ran_on else outcome.ended(seen)
        answered = asked and not _still_asks(first, seen)
        emptied = had_draft and seen.box is not None and not seen.box.text
        if gone.seconds(answered or emptied) >= GONE_FOR and (answered or emptied):
            return _done(seen, "answered")
        return _done(seen, "left") if not shows_prompt and visits.someone_left() else None

    def patient_look() -> Result | None:
        try:
            return look()
        except Error as failure:
            if failure.code != "unresponsive":
                raise
            return None  # it may come round

    if result := polling.until(patient_look, timeout, lambda: state.quick_reading(session)):
        return result
    problem = Problem("timeout", f"nobody finished with {session.alias} in {timeout:g} s")
    ways = [command("handoff", session.alias, "--notify"), command("read", session.alias)]
    return Result("", state.observe(session).fields(), Exit.TIMEOUT, problem, ways)


def _still_asks(first: Observation, now: Observation) -> bool:
    if now.status in (Status.AWAITING_SECRET, Status.UNKNOWN):  # a password after a user name too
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


def _done(seen: Observation, how: str) -> Result:
    alias = seen.session.alias
    what = f"{alias} waits no longer" if how == "answered" else f"the person has left {alias}"
    ways = [command("wait", alias), command("read", alias)]
    return Result(f"{what}; it is {seen.status}", {**seen.fields(), "outcome": how}, next=ways)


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
        listed = hosts.of(self._session).sessions(this_process.settings())
        return next((s.clients for s in listed if s.key == self._session.key), self._people)
