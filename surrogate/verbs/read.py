"""`read` and `explain`: what one session shows, and why it has the kind and state that it has.

`read` must start quickly, so what only transcripts need is imported where it is used.
"""

import re
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from surrogate import hosts
from surrogate.detect import state
from surrogate.detect.observation import Observation
from surrogate.hosts import naming
from surrogate.model import durations
from surrogate.model.caller import Context
from surrogate.model.errors import Ended, Failed, command
from surrogate.model.results.session import Evidence, Explanation, Message, Reading
from surrogate.model.screen import Screen, without_blank_end
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import Status
from surrogate.store import session_state

if TYPE_CHECKING:
    from surrogate.detect.transcript import Transcript, Turn

LINES, MESSAGES = 20, 10
TOOL_LINE_CHARS = 160
RECORDS_WITHIN = 3.0  # An idle agent has recorded a message after this many seconds.


def read(context: Context, name: str, count: int | None, conversation: bool) -> Reading:
    if conversation:
        return _conversation(context.settings, name, count or MESSAGES)
    seen = state.observe(hosts.find(context.settings, name))
    count = count or LINES
    if not seen.box:
        return _shown(seen, "\n".join(last_lines(seen, count)), "screen")
    # An agent may keep its box at the bottom, far below a short conversation.
    lines = _without_blank_runs(last_lines(seen, count + len(seen.screen.rows))).split("\n")
    return _shown(seen, "\n".join(lines[-count:]), "screen")


def _without_blank_runs(lines: Sequence[str]) -> str:
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip("\n")


def last_lines(seen: Observation, count: int) -> list[str]:
    session, screen = seen.session, seen.screen
    if seen.status == Status.ENDED and not any(screen.rows) and seen.exit_code is None:
        raise Ended(session.title)
    # Behind a full-screen program lies the shell's old scrollback, which is not what it shows.
    rows = without_blank_end(
        screen.rows if screen.modes.alternate else screen.scrollback + screen.rows
    )
    complete = len(rows) > count or screen.modes.alternate or screen.top <= len(screen.scrollback)
    if screen.modes.alternate or (complete and all(len(row) * 2 < screen.width for row in rows)):
        return rows[-count:]  # Nothing can have wrapped, so the host need not be asked again.
    lines = without_blank_end(hosts.of(session).lines(session, count))
    if len(lines) <= count < screen.top:
        lines = without_blank_end(hosts.of(session).lines(session))
    return lines[-count:]


def _shown(seen: Observation, text: str, source: str) -> Reading:
    reading = Reading(**seen.fields(), source=source, text=text)
    return reading._replace(exit_code=seen.exit_code) if seen.status == Status.ENDED else reading


def _conversation(settings: Settings, name: str, count: int) -> Reading:
    seen, found, warnings = conversation_of(settings, name)
    reading = _of_transcript(seen, found, count) if found else _of_screen(seen, count)
    return reading._warned(warnings)


def conversation_of(
    settings: Settings, name: str
) -> tuple[Observation, "Transcript | None", list[str]]:
    """A look at the session, its conversation, and warnings.

    That is the conversation on show or, where no agent runs any more, its last one.
    """
    from surrogate.detect import conversation

    listed = hosts.sessions(settings)
    seen = state.observe(naming.resolve(name, listed)) if naming.fitting(name, listed) else None
    if seen and seen.profile:
        return seen, conversation.on_show(seen, session_state.load(seen.session).get("message")), []
    session, found, warnings = _last_conversation(settings, name, listed)
    if session in listed:
        seen = seen or state.observe(session)
    if found:
        ended = seen or Observation(session, Screen(), status=Status.ENDED)
        if ended.status != Status.ENDED:
            warnings.append(f"this is the conversation of an agent that has left {session.title}")
        return ended, found, warnings
    if seen:
        return seen, None, warnings
    cause = warnings[0] if warnings else "no agent's transcript is known to have been its"
    message = f"{session.title} has gone, and {cause}"
    raise Failed("no-transcript", message, next=[command("log", session.alias)])


def _last_conversation(
    settings: Settings, name: str, listed: Sequence[Session]
) -> tuple[Session, "Transcript | None", list[str]]:
    """The session, the last of its transcripts that is left, and a warning if one is not."""
    from surrogate import history
    from surrogate.history import conversations
    from surrogate.verbs import ends

    ends.settle(settings)
    session, origin = ends.recall(settings, name, listed)
    past = history.load(settings, origin)
    warnings: list[str] = []
    # An agent that is only suspended, or has opened an editor, has not left.
    if past and past["agents"] and ("ended" in past["agents"][-1] or session not in listed):
        for span in conversations.spans(past):
            if span.transcript.version()[0]:
                return session, span.transcript, warnings
            warnings = warnings or [
                f"the transcript of its last conversation is not at {span.transcript.path}"
            ]
    return session, None, warnings


def _of_screen(seen: Observation, count: int) -> Reading:
    above_box = seen.screen.rows[: seen.box.top] if seen.box else last_lines(seen, count * 5)
    return _shown(seen, _without_blank_runs(above_box), "screen")


def _of_transcript(seen: Observation, found: "Transcript", count: int) -> Reading:
    from surrogate.agents.transcript_events import ASSISTANT, FAIL, TOOL, USER

    messages: list[Message] = []  # The last comes first.
    for kind, said, _ in found.newest_first():
        role = USER if kind == USER else ASSISTANT
        said = " ".join(said.split())[:TOOL_LINE_CHARS] if kind == TOOL else said
        part = {TOOL: f"- tool {said}", FAIL: f"- error {said}"}.get(kind, said)
        if part and messages and role == messages[-1].role == ASSISTANT:
            messages[-1] = Message(role=role, text=f"{part}\n\n{messages[-1].text}")
        elif part and len(messages) == count:
            break
        elif part:
            messages.append(Message(role=role, text=part))
    messages.reverse()
    markdown = "\n\n".join(f"## {m.role.title()}\n\n{m.text}" for m in messages)
    return _shown(seen, markdown, "transcript")._replace(messages=messages)


def explain(context: Context, name: str) -> Explanation:
    """The session's kind and state, with the evidence and the rule behind each."""
    from surrogate.detect import hooked

    seen = state.observe(hosts.find(context.settings, name))
    is_hooked = hooked.is_hooked(seen)
    records, disagreements = _drift(seen) if seen.profile else (None, [])
    device, screen = seen.terminal, seen.screen
    evidence = Evidence(
        foreground=seen.program.name,
        foreground_pid=seen.program.pid,
        line_mode=device.line_mode,
        echo=device.echo,
        blocked_reading=device.reading,
        unread_input=device.unread,
        alternate_screen=screen.modes.alternate,
        bracketed_paste=screen.modes.bracketed_paste,
        title=screen.title,
        before_cursor=screen.before_cursor,
        profile=seen.profile.name if seen.profile else None,
        box=seen.box.text if seen.box else None,
        records=records,
        hook=_of_hook(seen, is_hooked),
    )
    found = Explanation(
        **seen.fields(), kind_rule=seen.kind_rule, status_rule=seen.status_rule, evidence=evidence
    )
    return found._replace(hooked=is_hooked)._warned(disagreements)


def _of_hook(seen: Observation, is_hooked: bool | None) -> str | None:
    """What the agent's hook has last said, or why it says nothing."""
    from surrogate.detect import hooked

    if is_hooked is None or not seen.profile:
        return None
    if seen.profile.is_generic:
        return "surrogate has no hook for this agent"
    setup = f"`{command('setup', seen.profile.name)}` installs one, for the agent's next start"
    if not seen.hook:
        return f"no hook has spoken for it; {setup}"
    said = "a turn is under way" if seen.hook.state.in_turn else "the agent is between turns"
    said = f"{durations.show(max(0.0, time.time() - seen.hook.state.at))} ago it said that {said}"
    if not is_hooked:
        return f"{said}, but it has missed a turn since; {setup}"
    try:
        calls = [mark.tool or "an unknown call" for mark in hooked.pending(seen).values()]
    except OSError:
        return f"{said}; its marks cannot be read"
    return f"{said}; pending: {', '.join(calls)}" if calls else said


def _drift(seen: Observation) -> tuple[str | None, list[str]]:
    """What the agent's records say, and a sentence for each place where its screen disagrees.

    A new release of the agent may have changed either.
    """
    from surrogate.detect import conversation

    assert seen.profile
    reported, message = seen.reported, session_state.load(seen.session).get("message")
    shown = conversation.on_show(seen, message)
    turn = shown.last_turn() if shown else None
    facts = [f"its state file says {reported}"] if reported else []
    facts += [f"its transcript says that the last turn {_how(turn)}"] if turn else []

    screen, found = _screen_says(seen), []
    # A panel counts as waiting in a state file, and a draft hides the words for working.
    is_plain = not (seen.dialog and not seen.dialog.asks) and not (seen.box and seen.box.text)
    if reported and reported != screen and is_plain:
        found.append(f"its state file says {reported}, but its screen says {screen}")
    contrary = Status.RUNNING if turn and turn.finished else Status.IDLE
    if turn and not turn.may_resume and screen == contrary:
        found.append(f"{facts[-1]}, but its screen says {screen}")
    if message and message["agent"] == seen.program.pid and seen.profile.transcript:
        is_due = seen.status == Status.IDLE and time.time() - message["sent"] > RECORDS_WITHIN
        if is_due and not conversation.holding(seen, message):
            found.append("no transcript has the last message, though it left the box")
    return "; ".join(facts) or None, [f"records and screen disagree: {each}" for each in found]


def _screen_says(seen: Observation) -> Status:
    from surrogate.detect import agent

    assert seen.profile
    if seen.dialog and (seen.dialog.choices or not seen.box):
        return Status.AWAITING_APPROVAL
    if agent.working_rows(seen) or re.search(seen.profile.working_title, seen.screen.title):
        return Status.RUNNING
    return Status.IDLE if seen.box else Status.UNKNOWN


def _how(turn: "Turn") -> str:
    if not turn.finished:
        return "has not ended"
    return "failed" if turn.failure else "was interrupted" if turn.aborted else "was answered"
