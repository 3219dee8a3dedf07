"""The panel of `watch` in which a person answers one dialog.

Only Enter answers, and no choice is marked at first. So neither a click nor a second Enter can
answer a dialog that has only just come.
"""

import asyncio
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Footer, Input, OptionList, Static

from surrogate.api.client import Client
from surrogate.model.errors import Error
from surrogate.model.results.session import Answered, Choice, Dialog, Names
from surrogate.model.text import legible, spelled_out

_CANCEL = Choice(number=None, label="Close it with no answer")


class AnswerPanel(ModalScreen[Answered | None]):
    """Shows one dialog, and answers no other. It closes with the receipt, or with None."""

    AUTO_FOCUS = "OptionList"
    # A key with priority overtakes one without, so all have it: Enter must not pass an arrow.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(key, action, description, show=bool(description), priority=True)
        for key, action, description in [
            ("enter", "answer", "answer"),
            ("space", "tick", "tick"),
            ("t", "write", "own words"),
            ("tab", "write", ""),
            ("up,shift+tab", "move(-1)", ""),
            ("down", "move(1)", ""),
            ("pageup", "page(-1)", ""),
            ("pagedown", "page(1)", "read on"),
            ("escape", "dismiss", "back"),
            ("ctrl+c", "dismiss", ""),
            *((str(number), f"mark({number})", "") for number in range(1, 10)),
        ]
    ]
    DEFAULT_CSS = """
    AnswerPanel { background: $background; }
    AnswerPanel > Vertical { padding: 0 1; border: round $warning; border-title-color: $text; }
    AnswerPanel VerticalScroll { height: 1fr; align-vertical: bottom; scrollbar-size-vertical: 1; }
    AnswerPanel OptionList { height: auto; max-height: 50%; }
    """

    def __init__(self, client: Client, names: Names, dialog: Dialog) -> None:
        super().__init__()
        self._client, self._names, self._dialog = client, names, dialog
        self._choices = [*dialog.choices, _CANCEL]
        self._ticked = {choice for choice in dialog.choices if choice.checked}
        self._about = VerticalScroll(Static(Text(spelled_out(dialog._about))), can_focus=False)
        self._list = OptionList(*map(self._row, self._choices))
        self._words = Input(placeholder="Your own words", select_on_focus=False)
        self._list.highlighted, self._words.display = None, dialog.takes_text
        self._is_sending = False

    def compose(self) -> ComposeResult:
        frame = Vertical(self._about, self._list, self._words)
        frame.border_title = Text(legible(f" {self._names._title} "))
        yield from (frame, Footer())

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        applies = {"tick": self._dialog.multiple, "write": self._dialog.takes_text}
        applies["answer"] = not self._is_writing  # The field takes its Enter after its last letter.
        return applies.get(action, True) and not self._is_sending

    @property
    def _is_writing(self) -> bool:
        return self.focused is self._words

    def on_input_submitted(self) -> None:
        if not self._is_sending:
            self.action_answer()

    def action_move(self, rows: int) -> None:
        self.set_focus(self._list)
        (self._list.action_cursor_down if rows > 0 else self._list.action_cursor_up)()

    def action_page(self, pages: int) -> None:
        rows = pages * max(1, self._about.size.height - 1)
        self._about.scroll_relative(y=rows, animate=False, immediate=True)

    def action_write(self) -> None:
        self.set_focus(self._words)

    def action_mark(self, number: int) -> None:
        numbers = [choice.number for choice in self._choices]
        if number in numbers:
            self._list.highlighted = numbers.index(number)
            self.action_tick()

    def action_tick(self) -> None:
        index = self._list.highlighted
        if self._dialog.multiple and index is not None and self._choices[index] != _CANCEL:
            self._ticked ^= {self._choices[index]}
            self._list.replace_option_prompt_at_index(index, self._row(self._choices[index]))

    def action_answer(self) -> None:
        choice, text = self._wanted()
        if not (choice or text):
            self.notify("Choose first, with a digit or the arrows.")
        elif choice != "cancel" and self._about.scroll_target_y < self._about.max_scroll_y:
            self.notify("It goes on below. Read to its end first, with Page Down.")
        else:
            self._is_sending = True
            self.run_worker(self._send(choice, text))

    async def _send(self, choice: str | None, text: str | None) -> None:
        """Answer. Keys that come meanwhile end at this panel, and never reach the next."""
        try:
            given = self._names.alias, choice, self._dialog.id, text
            self.dismiss(await asyncio.to_thread(self._client.answer, *given))
        except Error as error:  # The panel stays, so that the person's words are not lost.
            self.notify(legible(error.message), severity="error", markup=False)
            self._is_sending = False

    def _wanted(self) -> tuple[str | None, str | None]:
        """The choice and the free answer. Where only one may be given, the focus tells which."""
        index, words = self._list.highlighted, self._words.value.strip() or None
        marked = None if index is None or self._is_writing else self._choices[index]
        if marked == _CANCEL:
            return "cancel", None
        if self._dialog.multiple:
            numbers = (str(choice.number) for choice in self._choices if choice in self._ticked)
            return ",".join(numbers) or None, words
        return (str(marked.number), None) if marked else (None, words)

    def _row(self, choice: Choice) -> Text:
        if choice == _CANCEL:
            return Text(choice.label, "italic")
        shown = self._dialog._row(choice._replace(checked=choice in self._ticked))
        label, _, description = spelled_out(shown).partition("\n")
        return Text.assemble(label, (description and f"\n{description}", "dim"))
