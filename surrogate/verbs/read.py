"""`read`: one session's screen or conversation."""

import re
from collections.abc import Sequence

from surrogate import hosts
from surrogate.model.caller import Context
from surrogate.model.errors import Ended
from surrogate.model.results.session import Message, Reading
from surrogate.model.screen import without_blank_end
from surrogate.model.states import Status
from surrogate.observe import state
from surrogate.observe.observation import Observation
from surrogate.store import session_state

LINES, MESSAGES = 20, 10
TOOL_LINE_CHARS = 160


def read(context: Context, name: str, count: int | None, conversation: bool) -> Reading:
    seen = state.observe(hosts.find(context.settings, name))
    if conversation:
        return _conversation(seen, count or MESSAGES)
    count = count or LINES
    if not seen.box:
        return _shown(seen, "\n".join(last_lines(seen, count)), "screen")
    # An agent may keep its box at the bottom, far below a short conversation.
    lines = _without_gaps(last_lines(seen, count + len(seen.screen.rows))).split("\n")
    return _shown(seen, "\n".join(lines[-count:]), "screen")


def _without_gaps(lines: Sequence[str]) -> str:
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip("\n")


def last_lines(seen: Observation, count: int) -> list[str]:
    session, screen = seen.session, seen.screen
    if seen.status == Status.ENDED and not any(screen.rows) and seen.exit_code is None:
        raise Ended(session.alias)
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


def _conversation(seen: Observation, count: int) -> Reading:
    from surrogate.agents import transcript_events
    from surrogate.observe import conversation

    found = conversation.on_show(seen, session_state.load(seen.session).get("message"))
    if found is None:
        above_box = seen.screen.rows[: seen.box.top] if seen.box else last_lines(seen, count * 5)
        return _shown(seen, _without_gaps(above_box), "screen")
    messages: list[Message] = []  # The last comes first.
    for kind, said in found.newest_first():
        role = (
            transcript_events.USER
            if kind == transcript_events.USER
            else transcript_events.ASSISTANT
        )
        said = " ".join(said.split())[:TOOL_LINE_CHARS] if kind == transcript_events.TOOL else said
        part = {
            transcript_events.TOOL: f"- tool {said}",
            transcript_events.FAIL: f"- error {said}",
        }.get(kind, said)
        if part and messages and role == messages[-1].role == transcript_events.ASSISTANT:
            messages[-1] = Message(role=role, text=f"{part}\n\n{messages[-1].text}")
        elif part and len(messages) == count:
            break
        elif part:
            messages.append(Message(role=role, text=part))
    messages.reverse()
    markdown = "\n\n".join(f"## {m.role.title()}\n\n{m.text}" for m in messages)
    return _shown(seen, markdown, "transcript")._replace(messages=messages)
