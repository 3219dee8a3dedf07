"""`answer S` with no choice: it shows the dialog to a person at a terminal, and asks."""

import os
import select
import signal
import termios
from contextlib import suppress
from importlib import import_module

from surrogate.frontends.cli import output
from surrogate.frontends.cli.output import Shown
from surrogate.frontends.cli.shared import client
from surrogate.model.errors import BadInput, Failed, Refused, command
from surrogate.model.results import Exit
from surrogate.model.results.session import Answered, Dialog, Names
from surrogate.model.text import legible, spelled_out

OWN_WORDS = "t"  # The person types this, alone or among numbers, to give a free answer.


def ask(session: str, dialog_id: str) -> Shown:
    """Answer the dialog on show, and each later part of its question, as the person says."""
    if output.wants_json() or not (os.isatty(0) and os.isatty(1)):
        error = BadInput("give a choice or --text; `answer S` alone asks a person at a terminal")
        error.next = (command("read", session),)
        raise error
    reading = client().read(session, 1)
    alias, dialog = reading.alias, reading.dialog
    if dialog_id and not (dialog and dialog.id == dialog_id):
        message = f"{reading._title} does not show the dialog {dialog_id}"
        raise Refused("dialog-changed", message, command("read", alias))
    if not dialog:
        raise Failed("no-dialog", f"{reading._title} shows no dialog", [command("read", alias)])
    with suppress(ImportError):
        import_module("readline")  # `input` then edits a line, and takes one of any length.
    try:
        while (answered := _answer_part(reading, dialog)).dialog and answered._goes_on_from(dialog):
            output.render(Shown(answered, f"{legible(answered._summary)}\n"))
            dialog = answered.dialog
    except (EOFError, KeyboardInterrupt) as stop:
        if stop.__cause__:  # Keys were on their way, and the cause has their receipt.
            raise
        print("\nleft unanswered")
        return Shown(exit=Exit.ERROR if isinstance(stop, EOFError) else 128 + signal.SIGINT)
    return output.of_answer(answered)


def _answer_part(names: Names, dialog: Dialog) -> Answered:
    """Show one dialog, and ask until the person gives an answer that it takes."""
    print(f"{legible(names._title)} shows this:\n{spelled_out(str(dialog))}")
    while True:
        try:
            choice, text = _asked(dialog)
            return client().answer(names.alias, choice, dialog.id, text=text)
        except BadInput as error:
            print(legible(error.message))


def _asked(dialog: Dialog) -> tuple[str | None, str | None]:
    """The person's choice and free answer."""
    ways = ["numbers, as in 1,3" if dialog.multiple else "a number"] if dialog.choices else []
    ways += [f"{OWN_WORDS} for your own words"] if dialog.takes_text else []
    said = _line(f"Type {'; '.join([*ways, 'cancel to close it'])}. Ctrl-C leaves it open.\n> ")
    words = said.replace(",", " ").split()
    numbers = [word for word in words if word.isdecimal()]
    others = {word.lower() for word in words if not word.isdecimal()}
    if dialog.takes_text and others == {OWN_WORDS}:
        return ",".join(numbers) or None, _line("Your words> ")
    return said if others or not numbers else ",".join(numbers), None


def _line(prompt: str) -> str:
    """A line that was typed after this prompt. Earlier keys were not meant for what it asks."""
    termios.tcflush(0, termios.TCIFLUSH)
    advice, _, last_line = prompt.rpartition("\n")
    if advice:
        print(advice)
    said = input(last_line).strip()
    if select.select([0], [], [], 0)[0]:
        raise BadInput("that was more than one line, so none of it was sent")
    return said
