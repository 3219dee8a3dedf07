"""One look at a session: what was seen, and what it was taken to mean."""

import time
from typing import TYPE_CHECKING, NamedTuple

from surrogate.agents.profiles import Profile
from surrogate.detect.foreground import Program
from surrogate.model import text
from surrogate.model.results import session as results
from surrogate.model.results.session import StateFields
from surrogate.model.screen import Screen
from surrogate.model.session import Session
from surrogate.model.states import Kind, Status
from surrogate.store.session_state import TranscriptHints
from surrogate.system.terminal import Terminal

if TYPE_CHECKING:  # A look at a shell does without these modules.
    from surrogate.detect.dialog import Dialog
    from surrogate.detect.input_box import Box
    from surrogate.hook.records import HookRecord

CLEARS_WITHIN = 2.0  # An agent draws its box empty within this many seconds of a submit.
PROMPT_ROWS = 8
BRIEF_CHARS = 2000

_REQUEST_KEYS = ("asks", "tool", "command", "paths", "plan", "source")
_REVERSE = "\x1b[7m"  # An agent that hides the cursor draws one with this.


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
    hook: "HookRecord | None" = None  # What the agent's hook has said, if it has one that speaks.
    # An agent's state file may give its status, and the time when its box was last submitted.
    reported: Status | None = None
    submitted_at: float = 0.0
    exit_code: int | None = None  # Set once the program has ended.
    half_typed: bool = False  # Text stands after the prompt of a shell or a REPL.
    has_answer: bool = False  # Text stands after a question: a default, or a person's typing.
    # A shell is reading a command line, and not the answer to a question.
    takes_commands: bool = False
    is_unreadable: bool = False  # Looking at it has failed, and `status_rule` says how.
    is_with_grants: bool = False  # A grant may be about to answer its dialog, or just has.

    def veiled(self) -> "Observation":
        """The look as it is told to callers. A dialog that is with the grants needs nobody yet."""
        if not self.is_with_grants:
            return self
        at_work = self._replace(dialog=None, box=None)
        return at_work.because(Status.RUNNING, "a grant may be about to answer its dialog")

    @property
    def at_prompt(self) -> bool:
        """Whether this is a shell at its empty prompt."""
        return self.kind == Kind.SHELL and self.status == Status.IDLE

    @property
    def may_show_submitted_text(self) -> bool:
        """Whether the box may still show a text that the agent's state file says was submitted."""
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
        """A digest of the question and of who asks it. An answer from the web page names this."""
        from surrogate.detect.dialog import steady

        # Two long lists can end alike, so every row above a prompt counts.
        above = map(steady, self.screen.rows[: self.screen.cursor_y])
        asked = "\n".join([*above, self.screen.before_cursor])
        # Two dialogs can differ only out of sight, so their calls count too.
        said = "".join([self._dialog_without_field(), *self.dialog.calls]) if self.dialog else asked
        return f"{self.program.pid}-{text.digest_of_words(said):x}"

    def _dialog_without_field(self) -> str:
        """The dialog's text without the cursor's row, which changes as a person types."""
        from surrogate.detect.dialog import steady

        assert self.dialog
        rows = self.dialog.steady_rows(self.profile)
        if self.dialog.asks_permission(self.profile):
            return "".join(rows)  # Any of its rows may be the command.
        screen = self.screen
        drawn = [y for y, row in enumerate(screen.styled_rows) if _REVERSE in row]
        y = drawn[-1] if drawn and not screen.modes.cursor_visible else screen.cursor_y
        field = text.squeezed(steady(screen.rows[y].strip(" │┃")))
        return "".join(row for row in rows if text.squeezed(row) != field)

    def transcript_hints(self) -> TranscriptHints:
        """What is needed to find this agent's transcripts after it has exited."""
        from surrogate.agents import homes

        assert self.profile
        return homes.transcript_hints(
            self.program.pid, self.profile.name, self.profile.home_variables
        )

    def because(self, status: Status, rule: str) -> "Observation":
        """The same look with this status. `rule` gives the reason, for `explain`."""
        return self._replace(status=status, status_rule=rule)

    def fields(self, brief: bool = False) -> StateFields:
        """The fields that every result about a session has. Listings and events are `brief`."""
        session, told = self.session, self.veiled()
        fields = StateFields(
            session=session.full_name,
            alias=session.alias,
            host=session.host,
            ui_hint=self.kind,
            status=told.status,
        )
        return {**fields, "dialog": self.public_dialog(brief)} if told.dialog else fields

    def public_dialog(self, brief: bool = False) -> results.Dialog:
        """The dialog as results give it: masked, and with what is known of its request."""
        masked = self.masked_dialog()
        known = {key: value for key in _REQUEST_KEYS if (value := getattr(masked.request, key, ""))}
        # A part of a command could pass for all of it, so a long one is left out.
        kept = {k: value for k, value in known.items() if not brief or len(value) <= BRIEF_CHARS}
        return masked.public()._replace(**kept)

    def masked(self, said: str) -> str:
        """A text from this screen, without secrets."""
        from surrogate.detect import screen_redaction

        return screen_redaction.masked_text(self.screen, said)

    def masked_lines(self) -> list[str]:
        from surrogate.detect import screen_redaction

        return screen_redaction.masked_lines(self.screen, self.dialog, self.profile)

    def masked_dialog(self) -> "Dialog":
        from surrogate.detect import screen_redaction

        assert self.dialog
        return screen_redaction.masked_dialog(self.screen, self.dialog, self.profile)
