"""What a command prints: its result as text or as JSON, with warnings and errors on stderr."""

import os
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple, TextIO, TypeVar

from surrogate.model import names
from surrogate.model.errors import command
from surrogate.model.results import Exit, Result
from surrogate.model.results.session import Answered, Outcome, Paused, Receipt, State
from surrogate.model.states import Delivery, DialogKind
from surrogate.model.text import legible, plain, spelled_out
from surrogate.system import json_io
from surrogate.system.json_io import Record

Row = TypeVar("Row", bound=Outcome | Paused)

RUN_UNFINISHED, RUN_FAILED = 124, 125  # timeout(1) uses the same codes.
_RED, _YELLOW = "31", "33"
_REPEATED = "an earlier call had this key, so nothing was done again"

_json = False  # Whether this command line has `--json`.


class Shown(NamedTuple):
    """A result, with the text that was made from it."""

    result: Result | None = None  # With none, nothing is printed.
    text: str = ""  # This goes to stdout.
    notes: Sequence[str] = ()  # These go to stderr. JSON leaves them out.
    exit: int | None = None  # This outranks the result's own exit code.

    def warned(self, warning: str) -> "Shown":
        return self._replace(result=self.result and self.result._warned([warning]))


def wants_json() -> bool:
    return _json


def choose_json(chosen: bool) -> None:
    global _json
    _json = chosen


def render(shown: Shown) -> None:
    """Print a result. Control characters that a session wrote never reach the terminal."""
    result, as_json = shown.result, wants_json()
    if result is None:
        return
    if as_json:
        print(to_json(result.to_dict()))
    elif shown.text:
        print(plain(shown.text))
    for warning in result.warnings:
        _say(f"{_label('warning', _YELLOW)} {_one_line(warning)}")
    if result.error:
        _say(f"{_label('error', _RED)} {_one_line(result.error.message)}")
    if as_json:
        return
    for note in shown.notes:
        _say(legible(note))
    for next_command in result.next if result.error else ():
        _say(f"  next: {legible(next_command)}")


def print_item(facts: Record, as_text: Callable[[Record], str]) -> None:
    """Print one item of a stream, at once."""
    print(to_json(Result().to_dict() | facts) if wants_json() else as_text(facts), flush=True)


def to_json(value: object) -> str:
    """One line of JSON. The stray bytes of a name that is not UTF-8 come out as escapes."""
    return json_io.dumps(value).decode()


def has_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR")


def _label(word: str, colour: str) -> str:
    label = f"surrogate: {word}:"
    return f"\x1b[{colour}m{label}\x1b[0m" if has_colour(sys.stderr) else label


def _one_line(message: str) -> str:
    return legible(message).replace("\n", " ")


def _say(message: str) -> None:
    sys.stdout.flush()
    print(message, file=sys.stderr)


def of_receipt(receipt: Receipt) -> Shown:
    if receipt.dry_run:
        what = repr(receipt.bytes) if receipt.length is None else f"{receipt.length} characters"
        verb = "queue" if receipt.waits_for else "send"
        return Shown(receipt, f"would {verb} {what} to {receipt._title}")
    notes = [f"it waits for: {receipt.waits_for}"] if receipt.waits_for else []
    text = f"{receipt.delivery} {receipt._title} id={receipt.id}"
    if receipt.repeated:
        notes.append(_REPEATED)
    return Shown(receipt, text, notes)


def of_each(whole: Result, rows: Sequence[Row], show: Callable[[Row], Shown]) -> Shown:
    """Show a result with a row for each session. `show` gives the line of one that has worked."""
    lines, notes = list[str](), list[str]()
    for row in rows:
        title, made = names.title(row.alias or "", row.session or ""), vars(row).get("delivery")
        what = "failed" if made in (None, Delivery.NONE) else made
        shown = Shown(row, f"{what} {title}: {row.error.message}") if row.error else show(row)
        lines.append(_one_line(shown.text))
        notes += [f"{title}: {note}" for note in (*row.warnings, *shown.notes)]
    return Shown(whole, "\n".join(lines), notes)


def of_answer(answered: Answered) -> Shown:
    """Show what was chosen, and the dialog that has followed, such as a question's next part."""
    return Shown(answered, legible(answered._summary), dialog_notes(answered))


def of_wait(result: Outcome) -> Shown:
    """Show how a wait ended: the reply, the matching line or the output, or else the status."""
    notes = dialog_notes(result) if result._exit == Exit.WAITING else []
    if result.repeated:
        notes.append(_REPEATED)
    if result.start_lost:
        notes.append("the start of the output may be lost beyond the scrollback")
    if not result.error:  # An error shows its `next` anyway.
        notes += [f"for the rest: {next_command}" for next_command in result.next]
    if result.interrupted:
        notes.append("the turn was interrupted")
    if result.source and result.reply is None and not result.error:
        notes.append(f"{result._title} is {result.status}, with no reply to show")
    otherwise = "" if result.error or result.source else result.status
    found = (text for text in (result.reply, result.line, result.output) if text is not None)
    return Shown(result, next(found, otherwise), notes)


def of_command(result: Outcome) -> Shown:
    """Show the end of `run` or `new --wait`, which exit with the code of the command itself."""
    if not result.error and result.exit_code is not None:
        return of_wait(result)._replace(exit=result.exit_code)
    is_unfinished = result._exit in (Exit.DONE, Exit.TIMEOUT, Exit.WAITING)
    return of_wait(result)._replace(exit=RUN_UNFINISHED if is_unfinished else RUN_FAILED)


def dialog_notes(result: State) -> list[str]:
    """The dialog that the session shows, if any, and the command that answers it."""
    if not (dialog := result.dialog):
        return []

    def answer(*words: str) -> str:
        return command("answer", result.alias, *words, "--dialog", dialog.id)

    numbers = "NUMBER,NUMBER" if dialog.multiple else "NUMBER"
    how = [f"to answer it: {answer(numbers)}"] if dialog.choices else []
    if dialog.takes_text:
        how.append(f"in your own words: {answer('--text', 'TEXT')}")
    if how and os.isatty(0) and os.isatty(1):
        how.append(f"to be asked here: {command('answer', result.alias)}")
    if dialog.kind == DialogKind.PANEL:
        how = [f"to close it: {command('answer', result.alias, 'cancel')}"]
    noun = "dialog" if dialog.kind == DialogKind.QUESTION else dialog.kind
    return [f"{noun} {dialog.id}:\n{spelled_out(str(dialog))}", *how]
