"""`handoff`: ask a person to take over, and wait until they have. It sees none of their keys."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from surrogate import hosts
from surrogate.audit import entry as audit
from surrogate.audit.redact import redact
from surrogate.detect import state
from surrogate.detect.observation import Observation
from surrogate.hosts import naming
from surrogate.identity import rights
from surrogate.model import durations, text
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import Error, Failed, Refused, command
from surrogate.model.results import Exit
from surrogate.model.results.session import HandedOff, Outcome
from surrogate.model.session import Session
from surrogate.model.states import ASKING, Status
from surrogate.oversight import notices, open_handoffs, permissions
from surrogate.oversight.open_handoffs import Asked, Handoff
from surrogate.system import polling, processes
from surrogate.waiting import completion

GONE_FOR = 0.5  # Attaching resizes a session, and its prompt is gone while it redraws.
STEADY_FOR = 0.4  # zmx counts another caller's passing `list` or `history` as a client.
NOTICE_CHARS = 300
WITHDRAWN = "withdrawn"


def handoff(
    context: Context,
    name: str,
    reason: str,
    notify: bool,
    timeout: float | str,
    announce: Callable[[str], None] | None,
) -> HandedOff:
    """Open a handoff and wait for its end. `announce` gets the request in words first."""
    seconds = durations.seconds_of(timeout)
    reason = " ".join(text.plain(text.checked(reason)).split()) if reason.strip() else ""
    sessions = hosts.sessions(context.settings)
    session, actor = naming.resolve(name, sessions), rights.actor(context, sessions)
    seen = state.observe(session)
    if seen.status == Status.ENDED:
        return HandedOff._of(completion.ended(seen))
    entry = permissions.entry(context, Action.HANDOFF, session, actor, reason)
    entry.write(audit.ATTEMPT, status=seen.status)
    shown = redact(reason)[:NOTICE_CHARS]
    note = Handoff(
        key=session.key,
        pid=os.getpid(),
        process=processes.identity(os.getpid()),
        reason=shown,
        asked=open_handoffs.asked(seen),
        owners=[*actor.owners],
        people=session.clients,
    )
    if earlier := open_handoffs.load(context.settings, entry.id):  # Its caller had lost its link.
        note = {**earlier, "pid": note["pid"], "process": note["process"]}
    try:
        open_handoffs.save(context.settings, entry.id, note)
        with asking(session, entry.id, shown, actor.session, notify, announce):
            result = _wait(session, note["asked"], entry.id, seconds)
        if result._exit != Exit.TIMEOUT:
            open_handoffs.close(context.settings, entry.id)
        if isinstance(result, HandedOff) and result.outcome == "left":
            close_after_detach(session)
    except BaseException as error:
        with suppress(Error):
            entry.write(audit.FAIL, getattr(error, "code", type(error).__name__))
        raise
    finally:
        with suppress(OSError, Error):
            open_handoffs.amend(context.settings, entry.id, {**note, "pid": 0})
    with suppress(Error):  # The person's part is done, and must not be asked for again.
        if result.error:
            entry.write(audit.FAIL, result.error.code, message=result.error.message)
        else:
            entry.write(audit.ALLOW)
    return HandedOff._of(result, id=entry.id)


def withdraw(context: Context, name: str) -> HandedOff:
    """Close the caller's own handoffs of this session or, if it has none, all of them."""
    sessions = hosts.sessions(context.settings)
    session, actor = naming.resolve(name, sessions), rights.actor(context, sessions)
    notes = open_handoffs.by_id(context.settings).items()
    found = {id: note.get("owners", []) for id, note in notes if note["key"] == session.key}
    if not found:
        message = f"no handoff is open for {session.title}"
        raise Failed("not-found", message, [command("who", "--needs-person")])
    own = {id: owners for id, owners in found.items() if any(map(actor.is_agent, owners))}
    for record_id, owners in (own or found).items():
        with permissions.withdrawing(context, session, actor, record_id, owners):
            open_handoffs.close(context.settings, record_id)
    return HandedOff(**state.observe(session).fields(), id=record_id, outcome=WITHDRAWN)


def finish(context: Context, name: str, shown_id: str) -> HandedOff:
    """Mark a handoff as done, on the word of a person at the page."""
    sessions = hosts.sessions(context.settings)
    session, actor = naming.resolve(name, sessions), rights.actor(context, sessions)
    if not actor.at_page:
        raise Refused("needs-person", "only a person at the page may say so", command("who"))
    notes = open_handoffs.by_id(context.settings)
    if shown_id not in notes or notes[shown_id]["key"] != session.key:
        raise Failed("not-found", f"that handoff of {session.title} is no longer open")
    reason = notes[shown_id]["reason"]
    entry = permissions.entry(
        context, Action.FINISH, session, actor, f"id={shown_id} {reason}".strip()
    )
    entry.write(audit.ALLOW)
    for record_id, note in notes.items():
        if (note["key"], note["reason"]) == (session.key, reason):  # A repeated one shows once.
            open_handoffs.finish(context.settings, record_id)
    return HandedOff(**state.observe(session).fields(), id=entry.id)


def close_after_detach(session: Session) -> None:
    """Close each handoff that a person's coming and leaving settles: those about no prompt."""
    for record_id, note in open_handoffs.by_id(session.settings).items():
        first = note.get("asked") if note["key"] == session.key else None
        if first and not (open_handoffs.is_awaited(note) or open_handoffs.had_prompt(first)):
            open_handoffs.close(session.settings, record_id)


@contextmanager
def asking(
    session: Session,
    record_id: str,
    reason: str,
    own: Session | None,
    notify: bool,
    announce: Callable[[str], None] | None,
) -> Iterator[None]:
    """Notify the person while the block waits for them. `own` is the caller's session."""
    reason, title = reason[:NOTICE_CHARS], f"{session.title} needs a person"
    advice = f"run `{command('attach', session.alias)}`"
    body = f"{reason}; {advice}" if reason else advice
    with ExitStack() as sending:
        if notify:
            notice = notices.notifying_of_handoff(session, record_id, reason)
            has_address = sending.enter_context(notice)
            is_shown = notices.on_desktop(session.settings, title, body) or notices.ring_bell(own)
            if not (is_shown or has_address):
                body += " (there is no desktop or terminal to notify)"
        if announce:
            announce(f"{title}: {body}")
        yield


def _wait(session: Session, first: Asked, record_id: str, timeout: float) -> Outcome:
    attendance, gone = _Attendance(session), polling.Steady()

    def quick_reading() -> object:
        return state.quick_reading(session), open_handoffs.version(session.settings)

    def look() -> Outcome | None:
        seen = state.observe(session)
        if seen.status == Status.ENDED:
            ran_on = first["status"] in ASKING and seen.exit_code is not None
            return _done(seen, "answered") if ran_on else completion.ended(seen)
        if not open_handoffs.is_open(session.settings, record_id):
            message = f"the handoff of {session.title} was withdrawn"
            next_commands = [command("audit", "--action", "withdraw")]
            return _done(seen, WITHDRAWN)._failed(Exit.ERROR, WITHDRAWN, message, *next_commands)
        answered = open_handoffs.is_answered(first, seen)
        if gone.seconds(answered) >= GONE_FOR and answered:
            return _done(seen, "answered")
        if (note := open_handoffs.load(session.settings, record_id)) and note.get("finished"):
            return _done(seen, "answered" if answered else "left")
        has_left = not open_handoffs.had_prompt(first) and attendance.someone_left()
        return _done(seen, "left") if has_left else None

    def look_despite_hang() -> Outcome | None:
        try:
            return look()
        except Error as failure:
            if failure.code != "unresponsive":
                raise
            return None  # The host may answer again.

    if result := polling.until(look_despite_hang, timeout, quick_reading):
        return result
    message = f"nobody finished with {session.title} in {timeout:g} s; the handoff stays open"
    next_commands = [command("handoff", session.alias, "--notify"), command("read", session.alias)]
    late = Outcome(**state.observe(session).fields())
    return late._failed(Exit.TIMEOUT, "timeout", message, *next_commands)


def _done(seen: Observation, how: str) -> Outcome:
    next_commands = [command(verb, seen.session.alias) for verb in ("wait", "read")]
    return HandedOff(**seen.fields(), outcome=how, next=next_commands)


class _Attendance:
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
        listed = hosts.listed_with(self._session)
        return next((s.clients for s in listed if s.key == self._session.key), self._people)
