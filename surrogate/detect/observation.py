"""One look at a session: what was seen, and what it was taken to mean.

What a screen shows, without its secrets. A text from a screen passes here before it is cut.
"""

import re
import time
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from surrogate.agents.profile import Profile
from surrogate.audit import wrapped_secrets
from surrogate.audit.redact import TOKEN_PREFIXES, Span, redact
from surrogate.audit.wrapped_secrets import TELLING, Layout
from surrogate.detect import dialog
from surrogate.detect.foreground import Program
from surrogate.model import text
from surrogate.model.results.session import StateFields
from surrogate.model.screen import Screen, index_at, unwrapped, without_blank_end
from surrogate.model.session import Session
from surrogate.model.states import Kind, Status
from surrogate.model.text import squeezed
from surrogate.store.session_state import Remains
from surrogate.system.terminal import Terminal

if TYPE_CHECKING:
    from surrogate.detect.box import Box
    from surrogate.detect.dialog import Dialog


# In a window wider than the first, opencode keeps so many columns on the right for a panel.
WIDE, SIDE_PANEL = 120, 42


CLEARS_WITHIN = 2.0  # An agent draws its box empty within this many seconds of a submit.
PROMPT_ROWS = 8

_REVERSE = "\x1b[7m"  # An agent that hides the cursor draws one with this.


def masked_text(screen: Screen, said: str) -> str:
    """`said` was taken from the screen, where the start of one of its secrets may stand."""
    return _masked(said, _layout_of_text(screen, said), _on_screen(screen))


def masked_dialog(screen: Screen, shown: "Dialog", profile: Profile | None) -> "Dialog":
    """For results and records. Guards judge the dialog as it is."""
    layout = _layout_of_dialog(screen, shown, profile)
    known = _on_screen(screen) | _in_dialog(screen, shown, layout)
    labels = Layout(screen.width)
    choices = (each._replace(label=_masked(each.label, labels, known)) for each in shown.choices)
    return shown._replace(text=_masked(shown.text, layout, known), choices=tuple(choices))


def masked_lines(screen: Screen, shown: "Dialog | None", profile: Profile | None) -> list[str]:
    """Its scrollback and rows as lines. `shown` is the dialog among them."""
    whole, known = "\n".join(_lines(screen)), _on_screen(screen)
    if shown:
        known |= _in_dialog(screen, shown, _layout_of_dialog(screen, shown, profile))
    return redact(_masked(whole, _layout_of_text(screen, whole), known)).split("\n")


@lru_cache(maxsize=16)  # A result, a need and a record all take the same dialog.
def _masked(said: str, layout: Layout, known: frozenset[str]) -> str:
    return wrapped_secrets.with_masks(
        said, [*wrapped_secrets.spans(said, layout), *_repeated(said, known)]
    )


def _layout_of_text(screen: Screen, said: str) -> Layout:
    has_more = screen.modes.alternate or screen.top > len(screen.scrollback)
    top, own = squeezed(next(filter(None, _lines(screen)), "")), squeezed(said)
    return Layout(screen.width, is_cut_above=has_more and (own.startswith(top) or own in top))


def _layout_of_dialog(screen: Screen, shown: "Dialog", profile: Profile | None) -> Layout:
    is_full = bool(profile and 0 < profile.tallest_dialog <= len(shown.rows))
    has_more = any(re.search(r"↓ \d+ more line", row) for row in screen.rows)
    return Layout(screen.width, shown.starts_unseen or not shown.choices, is_full or has_more)


def _rows(screen: Screen) -> list[str]:
    return screen.rows if screen.modes.alternate else [*screen.scrollback, *screen.rows]


def _lines(screen: Screen) -> list[str]:
    """A row that ends in a frame fills the width too, but the next row does not continue it."""
    lines: list[str] = []
    for is_framed, group in groupby(without_blank_end(_rows(screen)), _ends_in_frame):
        rows = [*group]
        lines += rows if is_framed else unwrapped(rows, screen.width)
    return lines


def _ends_in_frame(row: str) -> bool:
    return bool(re.fullmatch(wrapped_secrets.FRAME, row.rstrip()[-1:]))


@lru_cache(maxsize=1)
def _on_screen(screen: Screen) -> frozenset[str]:
    """The stretches of its secrets. What is only guessed to be one, at a cut, is not among them."""
    columns = [("\n".join(rows), width) for rows, width in _columns(_rows(screen), screen.width)]
    found = (_stretches(whole, wrapped_secrets.by_rules(whole, width)) for whole, width in columns)
    return frozenset().union(*found)


def _in_dialog(screen: Screen, shown: "Dialog", layout: Layout) -> frozenset[str]:
    """The stretches of its secrets, also of those that are guessed."""
    whole = shown.text
    (main, width), *panel = _columns(screen.rows, screen.width)
    if panel and shown.across:  # Its text has the panel's words among its own.
        whole, layout = "\n".join(main[y] for y in shown.rows[:-1]), layout._replace(width=width)
    return _stretches(whole, wrapped_secrets.spans(whole, layout))


def _columns(rows: list[str], width: int) -> list[tuple[list[str], int]]:
    """The rows and their width, or else those of the main part and those of a side panel."""
    edge = width - SIDE_PANEL
    if width > WIDE and any("┃" in row for row in rows):
        parts = [(row[:at], row[at:]) for row in rows for at in [index_at(row, edge - 1)]]
        if not any(side[:3].strip() for _, side in parts):
            return [([main for main, _ in parts], edge), ([side for _, side in parts], SIDE_PANEL)]
    return [(rows, width)]


def _stretches(whole: str, spans: list[Span]) -> frozenset[str]:
    """Each stretch of a telling length in these secrets, also one that a row's end divides.

    A secret that is a plain word is left out, or to name a command as a password would hide it.
    """
    secrets, done = [""], 0
    for start, end in spans:
        if re.search(r"\w", whole[done:start]):
            secrets.append("")
        secrets[-1] += whole[max(start, done) : end]
        done = max(done, end)
    return frozenset(
        secret[n : n + TELLING]
        for secret in secrets
        if wrapped_secrets.is_random(secret) or secret.startswith(TOKEN_PREFIXES)
        for n in range(len(secret) - TELLING + 1)
    )


def _repeated(said: str, stretches: frozenset[str]) -> Iterator[Span]:
    """Where the text repeats a part of a secret, however it is wrapped there."""
    places = [n for n, character in enumerate(said) if not character.isspace()] if stretches else []
    joined = "".join(said[n] for n in places)
    for n in range(len(joined)):
        if joined[n : n + TELLING] in stretches:
            yield from ((place, place + 1) for place in places[n : n + TELLING])


class Observation(NamedTuple):
    session: Session
    screen: Screen
    terminal: Terminal = Terminal()
    program: Program = Program()
    kind: Kind = Kind.UNKNOWN
    status: Status = Status.UNKNOWN
    kind_rule: str = "no program has the keyboard"
    status_rule: str = ""
    profile: Profile | None = None
    box: "Box | None" = None
    dialog: "Dialog | None" = None
    # An agent's state file may give its status, and the time when its box was last submitted.
    reported: Status | None = None
    submitted_at: float = 0.0
    exit_code: int | None = None  # It is set once the program has ended.
    half_typed: bool = False  # Text stands after the prompt of a shell or a REPL.
    has_answer: bool = False  # Text stands after a question: a default, or a person's typing.
    # A shell is reading a command line, and not the answer to a question.
    takes_commands: bool = False
    is_unreadable: bool = False  # Looking at it has failed, and `status_rule` says how.

    @property
    def at_prompt(self) -> bool:
        """Whether this is a shell at its empty prompt."""
        return self.kind == Kind.SHELL and self.status == Status.IDLE

    @property
    def may_show_submitted_text(self) -> bool:
        """A state file can tell of a submit before the agent has drawn its box empty."""
        is_recent = 0 <= time.time() - self.submitted_at < CLEARS_WITHIN
        return is_recent and bool(self.box and self.box.text)

    @property
    def shows_input(self) -> bool:
        """Whether typed text is sure to show. Any other raw-mode program may be masking it."""
        if self.status == Status.AWAITING_SECRET:
            return False
        return self.terminal.line_mode or self.kind == Kind.AGENT or self.takes_commands

    @property
    def prompt(self) -> str:
        """The cursor's line with the rows above it, which say what a "Proceed?" is about."""
        y = self.screen.cursor_y
        above = self.screen.rows[max(0, y - PROMPT_ROWS) : y]
        return "\n".join([*above, self.screen.before_cursor]).strip("\n")

    @property
    def question(self) -> str:
        """A digest of what it asks and of who asks. An answer from the page names this."""
        # Two long lists can end alike, so every row above a prompt counts.
        above = map(dialog.steady, self.screen.rows[: self.screen.cursor_y])
        asked = "\n".join([*above, self.screen.before_cursor])
        said = self._dialog_without_field() if self.dialog else asked
        return f"{self.program.pid}-{text.digest_of_words(said):x}"

    def _dialog_without_field(self) -> str:
        """The row with the cursor changes as a person types, and the question does not."""
        assert self.dialog
        rows = self.dialog.steady_rows(self.profile)
        if self.dialog.asks_permission(self.profile):
            return "".join(rows)  # Any of its rows may be the command.
        screen = self.screen
        drawn = [y for y, row in enumerate(screen.styled_rows) if _REVERSE in row]
        y = drawn[-1] if drawn and not screen.modes.cursor_visible else screen.cursor_y
        field = text.squeezed(dialog.steady(screen.rows[y].strip(" │┃")))
        return "".join(row for row in rows if text.squeezed(row) != field)

    def remains(self) -> Remains:
        """For an agent."""
        from surrogate.agents import homes

        assert self.profile
        return homes.remains(self.program.pid, self.profile.name, self.profile.home_variables)

    def because(self, status: Status, rule: str) -> "Observation":
        return self._replace(status=status, status_rule=rule)

    def fields(self) -> StateFields:
        session = self.session
        fields = StateFields(
            session=session.full_name,
            alias=session.alias,
            host=session.host,
            ui_hint=self.kind,
            status=self.status,
        )
        return {**fields, "dialog": self.masked_dialog().public()} if self.dialog else fields

    def masked(self, said: str) -> str:
        """A text from its screen, without secrets."""

        return masked_text(self.screen, said)

    def masked_dialog(self) -> "Dialog":

        assert self.dialog
        return masked_dialog(self.screen, self.dialog, self.profile)
