"""`read` and `explain`: one session's screen, conversation and state."""

import re
from collections.abc import Sequence

from surrogate import hosts
from surrogate.api import this_process
from surrogate.model.errors import BadInput, Ended
from surrogate.model.result import Result
from surrogate.model.screen import without_blank_end
from surrogate.model.states import Status
from surrogate.observe import state
from surrogate.observe.observation import Observation
from surrogate.store import memory
from surrogate.verbs.waiting import outcome

LINES, MESSAGES = 20, 10


def read(name: str, count: int | None = None, conversation: bool = False) -> Result:
    if count is not None and count < 1:
        raise BadInput("-n must be 1 or more")
    seen = state.observe(hosts.find(this_process.settings(), name))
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
        return rows[-count:]  # nothing can have wrapped, so the host need not be asked again
    lines = without_blank_end(hosts.of(session).lines(session, count))
    if len(lines) <= count < screen.top:
        lines = without_blank_end(hosts.of(session).lines(session))
    return lines[-count:]


def _shown(seen: Observation, text: str, source: str) -> Result:
    fields = {**seen.fields(), "source": source, "text": text}
    notes = outcome.notes(seen)
    if seen.status == Status.ENDED:
        fields["exit_code"] = seen.exit_code
        notes.append(f"its program has ended; status {seen.exit_code}")
    return Result(text, fields, notes=notes)


def _conversation(seen: Observation, count: int) -> Result:
    from surrogate.agents import records
    from surrogate.observe import transcript

    found = transcript.on_show(seen, memory.load(seen.session).get("message"))
    if found is None:
        above_box = seen.screen.rows[: seen.box.top] if seen.box else last_lines(seen, count * 5)
        result = _shown(seen, _without_gaps(above_box), "screen")
        note = "no transcript is tied to this session for certain, so this is its screen"
        return result._replace(notes=[*result.notes, note])
    messages: list[dict[str, str]] = []  # last first
    for kind, said in found.newest_first():
        role = records.USER if kind == records.USER else records.ASSISTANT
        part = f"- tool {said}" if kind == records.TOOL else said
        if part and messages and role == messages[-1]["role"] == records.ASSISTANT:
            messages[-1]["text"] = f"{part}\n\n{messages[-1]['text']}"
        elif part and len(messages) == count:
            break
        elif part:
            messages.append({"role": role, "text": part})
    messages.reverse()
    markdown = "\n\n".join(f"## {m['role'].title()}\n\n{m['text']}" for m in messages)
    return _shown(seen, markdown, "transcript").adding(messages=messages)


def explain(name: str) -> Result:
    seen = state.observe(hosts.find(this_process.settings(), name))
    device, screen = seen.terminal, seen.screen
    evidence = {
        "foreground": seen.program.name,
        "foreground_pid": seen.program.pid,
        "line_mode": device.line_mode,
        "echo": device.echo,
        "blocked_reading": device.reading,
        "unread_input": device.unread,
        "alternate_screen": screen.modes.alternate,
        "bracketed_paste": screen.modes.bracketed_paste,
        "title": screen.title,
        "before_cursor": screen.before_cursor,
        "profile": seen.profile.name if seen.profile else None,
        "box": seen.box.text if seen.box else None,
    }
    lines = [f"kind:   {seen.kind}, because {seen.kind_rule}"]
    lines.append(f"status: {seen.status}, because {seen.status_rule}")
    lines += [f"  {key.replace('_', ' ')}: {value!r}" for key, value in evidence.items()]
    rules = {"kind_rule": seen.kind_rule, "status_rule": seen.status_rule}
    fields = {**seen.fields(), **rules, "evidence": evidence}
    return Result("\n".join(lines), fields, notes=outcome.notes(seen))
