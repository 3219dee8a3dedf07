"""Guards on the last look: the same program must have the keyboard, and show the same thing."""

from surrogate.detect import foreground, prompts
from surrogate.detect.dialog import is_restless
from surrogate.detect.observation import Observation
from surrogate.gateway.guards.call import Call
from surrogate.model import keys, text
from surrogate.model.errors import Changed, Refused
from surrogate.model.session import Stroke
from surrogate.model.states import ASKING, Kind, Status

TYPED_END = 20  # So many last characters tell the call's own text from a question.


def same_program(first: Call, now: Call) -> None:
    before, seen = first.seen, now.seen
    is_same = before.program.pid == seen.program.pid
    if before.profile or seen.profile:
        if not is_same or before.kind != seen.kind:
            message = f"{now.alias} runs another program now"
            raise Refused("not-an-agent", message, now.command("read"))
    elif types_ahead(before):
        if not (seen.shows_input or seen.status == Status.IDLE) or seen.half_typed:
            raise changed(now, "has stopped working, and may take the text for something else")
    elif not is_same:
        raise changed(now, "runs another program now")
    elif before.terminal.mode != seen.terminal.mode:
        raise changed(now, "reads its terminal in another way now")


def same_line(first: Call, now: Call) -> None:
    """For programs other than agents. What one asked must be what it still asks."""
    before, seen = first.seen, now.seen
    line = seen.screen.line
    if seen.profile or seen.program.name in foreground.VIEWERS:
        return
    if now.written:
        typed = text.squeezed(keys.line_after("", now.written))[-TYPED_END:]
        is_ours = bool(typed) and text.squeezed(line).endswith(typed)
        is_masked = line.rstrip(prompts.MASKS) == before.screen.line.rstrip(prompts.MASKS)
        moved_on = _asks(seen) and not (is_ours or is_masked)
    elif before.status == Status.IDLE:  # A prompt may be drawn anew, as with a clock in it.
        moved_on = seen.status != Status.IDLE and line != before.screen.line
    else:
        at_a_prompt = _asks(before) or _asks(seen) or before.half_typed or seen.half_typed
        moved_on = at_a_prompt and _place(before) != _place(seen)
    if moved_on:
        raise changed(now, "shows another question or line now")


def same_turn(now: Call) -> None:
    """At an idle box, the key that stops a turn may open a menu or empty the box."""
    if now.seen.status != Status.RUNNING:
        raise changed(now, "is no longer in a turn")


def has_read_text(now: Call, stroke: Stroke) -> None:
    """A program that exits leaves its unread input to the shell, and an Enter would run that."""
    device = now.seen.terminal
    is_enter = stroke.data in (keys.ENTER, b"\n") and not now.seen.profile
    if is_enter and now.written and device.unread and not device.line_mode:
        raise changed(now, "has not read the text")


def types_ahead(seen: Observation) -> bool:
    """Whether input waits in the terminal for whichever program reads next."""
    return seen.status == Status.RUNNING and not seen.profile and seen.shows_input


def rows_relied_on(seen: Observation) -> list[int]:
    """The rows that must stand as they are when the key is written. A spinner's are not."""
    screen, box = seen.screen, seen.box
    rows = [*range(box.top + box.framed, box.bottom + 1)] if box else []
    if dialog := seen.dialog:
        words = [row for row in dialog.text.split("\n") if not is_restless(row)]
        words += [*dialog.steady_rows(seen.profile), *(choice.label for choice in dialog.choices)]
        said = text.squeezed("".join(words))
        rows += [y for y, row in enumerate(screen.rows) if _is_part_of(said, row)]
    is_waiting = seen.kind == Kind.SHELL and seen.status != Status.RUNNING
    is_prompt = _asks(seen) or seen.status == Status.IDLE or seen.half_typed
    if not seen.profile and (is_prompt or is_waiting):
        rows.append(screen.cursor_y)
    return rows


def changed(call: Call, how: str) -> Refused:
    return Refused(Changed.CODE, f"{call.alias} {how}", call.command("read"), call.command("wait"))


def _is_part_of(said: str, row: str) -> bool:
    """A row of a dialog may have a frame, a marker and a number around its words."""
    words = text.squeezed(row.lstrip(" │┃❯›→●◉○◯▶▸>0123456789.)").rstrip(" │┃"))
    return bool(words) and words in said


def _asks(seen: Observation) -> bool:
    return seen.status in ASKING and prompts.invites_an_answer(seen.screen.line)


def _place(seen: Observation) -> tuple[str, int]:
    """With its row, since a program can ask the same question twice."""
    return seen.screen.line, seen.screen.top + seen.screen.cursor_y
