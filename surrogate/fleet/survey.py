"""One look at all sessions, as a row for each. Every listing is made from these rows."""

import os
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

from surrogate import history
from surrogate.detect import agent, conversation, hooked, state, watermarks
from surrogate.detect.observation import Observation
from surrogate.model import durations
from surrogate.model.results.fleet import SessionRow
from surrogate.model.screen import Screen, unwrapped, without_blank_end
from surrogate.model.session import Session
from surrogate.model.states import Kind, Status
from surrogate.model.text import plain
from surrogate.store import session_state
from surrogate.store.session_state import SessionState
from surrogate.system import git_head, paths, processes, terminal
from surrogate.verbs.names import folder_of, lead_of

T = TypeVar("T")

SNIPPET_CHARS = 160
HINT_LINES = 10

_PROMPT_FOLDER = re.compile(r"[\w.-]@[\w.-]+[: ]([~/][^\s$#%>\]]*)")  # As in me@box:~/api$


class Row(NamedTuple):
    """One session: what was seen of it, and what a listing adds to that."""

    seen: Observation
    cwd: str
    project: str  # This names the git checkout that it works in, if any.
    tags: dict[str, str]
    paused: bool
    age: float
    quiet: float  # Its terminal last showed or took anything so many seconds ago.
    state: SessionState  # What surrogate has stored about the session.
    hint_lines: int = HINT_LINES  # Its snippet comes from so many last lines.

    @property
    def session(self) -> Session:
        return self.seen.session

    @property
    def answered(self) -> bool:
        """Whether its host gave its screen, and that could be read."""
        return bool(self.seen.program.pid) or self.seen.status != Status.UNKNOWN

    @property
    def checkout(self) -> str | None:
        """The top of the git checkout that it works in on this machine."""
        return paths.git_root(self.cwd) if self.cwd and not self.seen.program.is_remote else None

    @property
    def main_checkout(self) -> str | None:
        """Its checkout or, for a worktree, the one that this belongs to."""
        return paths.main_checkout(root) if (root := self.checkout) else None

    @property
    def branch(self) -> str | None:
        return git_head.branch(root) if (root := self.checkout) else None

    def owner_among(self, listed: Sequence[Session]) -> tuple[str | None, str]:
        """Its owner's alias and title. If none of these is that, both are its last known name."""
        if owner := lead_of(self.state, listed):
            return owner.alias, owner.title
        lead = session_state.lead(self.state)
        return (lead["name"], lead["name"]) if lead else (None, "")

    @property
    def agent(self) -> str | None:
        """The name of the agent in it, if any. Behind ssh that is `unknown`."""
        program = self.seen.program
        name = program.agent or ("unknown" if program.is_remote else program.name)
        return name if self.seen.profile else None

    @property
    def is_in_turn(self) -> bool:
        seen = self.seen
        return bool(seen.profile) and seen.status in (Status.RUNNING, Status.AWAITING_APPROVAL)

    @property
    def has_draft(self) -> bool:
        """Whether its agent's box holds text that surrogate did not put there."""
        if not (self.seen.box and self.seen.box.text):
            return False
        from surrogate.detect import staged

        return not staged.may_clear(self.seen, self.state.get("staged"))

    def or_unknown(self, read: Callable[["Row"], T]) -> T:
        """What `read` makes of this row. If that fails, what it makes of the row as `unknown`."""
        try:
            return read(self)
        except Exception as error:
            return read(self._replace(seen=state.unreadable(self.session, error)))

    def lines(self) -> list[str]:
        """As much scrollback as the survey asked for, and the screen."""
        return lines_of(self.seen.screen)

    def cut_off(self) -> str:
        """What to say of its turn that was cut off, or "" if it has none."""
        settings, origin = self.session.settings, session_state.origin(self.session, self.state)
        if not history.is_indexed(settings, history.CUT_OFF, origin):
            return ""
        from surrogate.verbs import cut_offs

        turn = cut_offs.standing(settings, origin, self.seen)
        return cut_offs.described(turn) if turn else ""

    def snippet(self) -> str:
        """The last thing that it said. For a shell, that is the line before its prompt."""
        seen = self.seen
        if not self.answered:
            return seen.status_rule
        is_at_rest = seen.status == Status.ENDED or (seen.box and not seen.dialog)
        if is_at_rest and (cut_off := self.cut_off()):  # Its last reply was to an earlier task.
            return cut_off[:SNIPPET_CHARS]
        if seen.dialog or seen.box:
            words = seen.masked(plain(_agent_snippet(seen, self.state)))
            return " ".join(words.split())[:SNIPPET_CHARS]
        if seen.kind == Kind.SHELL and seen.half_typed and any(seen.screen.below_cursor):
            return seen.status_rule  # The last row may be left from an agent that was killed.
        said = [row for row in self.lines()[-self.hint_lines :] if row.strip()]
        if seen.at_prompt:
            said = [row for row in said if row != said[-1]] or said
        return " ".join(seen.masked(said[-1]).split())[:SNIPPET_CHARS] if said else ""

    def public(self) -> SessionRow:
        return self.or_unknown(Row._public)

    def with_work(self, listed: Sequence[Session]) -> SessionRow:
        """Its public row, with its branch, its owner among these sessions, and its turn."""
        return self.or_unknown(lambda row: row._with_work(listed))

    def _with_work(self, listed: Sequence[Session]) -> SessionRow:
        (owner, title), (seconds, doing) = self.owner_among(listed), self._turn()
        return self._public()._replace(
            branch=self.branch, owner=owner, turn_seconds=seconds, doing=doing, _owner_title=title
        )

    def _turn(self) -> tuple[int | None, str | None]:
        """How long its agent's turn has lasted, and its present tool call."""
        seen = self.seen
        if not self.is_in_turn:
            return None, None
        from surrogate.detect import present_turn

        with suppress(OSError):
            found = present_turn.transcript_of(seen, self.state)
            began = present_turn.began(seen, found)
            return int(time.time() - began) if began else None, present_turn.doing(seen, found)
        return None, None

    def _public(self) -> SessionRow:
        return SessionRow(
            **self.seen.fields(brief=True),
            project_hint=self.project,
            cwd_hint=self.cwd,
            clients=self.session.clients,
            attached=self.session.clients > 0,
            age=durations.show(self.age),
            age_seconds=int(self.age),
            last_active=durations.show(self.quiet),
            last_active_seconds=int(self.quiet),
            snippet=self.snippet(),
            agent=self.agent,
            hooked=hooked.is_hooked(self.seen),
            draft=self.has_draft,
            tags=self.tags,
            window=self.session.window,
            server=self.session.server or None,
            _answered=self.answered,
            _paused=self.paused,
        )


def survey(
    sessions: Sequence[Session], scrollback: int = 0, hint_lines: int = HINT_LINES
) -> list[Row]:
    """A row for each session, in the order given."""
    return [row_of(seen, hint_lines) for seen in state.observe_all(sessions, scrollback)]


def row_of(seen: Observation, hint_lines: int = HINT_LINES) -> Row:
    """The row for one observation. If that fails, the session is `unknown`."""
    try:
        return _row_of(seen, hint_lines)
    except Exception as error:
        unknown = state.unreadable(seen.session, error)
        age = max(0.0, time.time() - (seen.session.created or time.time()))
        return Row(unknown, "", "", {}, paused=False, age=age, quiet=0.0, state=SessionState())


def row_of_lost(session: Session) -> Row:
    """The row for a session that its host no longer has."""
    return row_of(Observation(session, Screen(), status=Status.ENDED))


def lines_of(screen: Screen) -> list[str]:
    above = [] if screen.modes.alternate else screen.scrollback
    return unwrapped(without_blank_end([*above, *screen.rows]), screen.width)


def _row_of(seen: Observation, hint_lines: int) -> Row:
    session, now = seen.session, time.time()
    stored = session_state.load(session)
    cwd = processes.cwd(seen.program.pid) if seen.program.relay else folder_of(session)
    root = processes.get(session.pid)
    created = session.created or now
    active = terminal.last_active(root.terminal) if root else None
    row = Row(
        seen=seen,
        cwd=cwd,
        project=os.path.basename((cwd and paths.git_root(cwd)) or ""),
        tags=session_state.tags(stored),
        paused=stored.get("paused", False),
        age=max(0.0, now - created),
        quiet=max(0.0, now - (active or session.died or created)),
        state=stored,
        hint_lines=hint_lines,
    )
    return _with_folder_from_prompt(row) if seen.program.is_remote else row


def _with_folder_from_prompt(row: Row) -> Row:
    """Take the folder from the prompt. Behind ssh or a container, nothing else tells it."""
    folders = _PROMPT_FOLDER.findall("\n".join(row.lines()[-row.hint_lines :]))
    if not folders:
        return row
    return row._replace(cwd=folders[-1], project=os.path.basename(folders[-1].lstrip("~")))


def _agent_snippet(seen: Observation, stored: SessionState) -> str:
    """The question that an agent asks, or else its last reply."""
    if seen.dialog:
        from surrogate.detect import dialog_request

        return dialog_request.summary(seen)
    assert seen.profile
    if shown := conversation.on_show(seen, stored.get("message")):
        return shown.last_words() or ""
    if seen.profile.transcript and not stored.get("message"):
        return ""  # Before its first turn, an agent shows only a banner and tips.
    return _reply_on_screen(seen, stored)


def _reply_on_screen(seen: Observation, stored: SessionState) -> str:
    """What follows the last message, or else the last row above the box."""
    assert seen.box
    screen = seen.screen
    working = {screen.rows[y] for y in agent.working_rows(seen)}

    def is_said(row: str) -> bool:
        # Agents put hints flush right.
        return row not in working and bool(re.search(r"\w", row[: screen.width // 3]))

    if stored.get("message") and "mark" in stored:
        return watermarks.as_reply([*filter(is_said, watermarks.new_lines(seen, stored["mark"]))])
    return next(filter(is_said, reversed(screen.rows[: seen.box.top])), "")
