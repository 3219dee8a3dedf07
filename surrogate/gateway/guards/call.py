"""A call as the guards see it: the request, who makes it, and a look at its session."""

from collections.abc import Callable
from typing import NamedTuple

from surrogate.agents.interface import ToolRequest
from surrogate.detect.agent import TurnState
from surrogate.detect.observation import Observation
from surrogate.identity.rights import Actor
from surrogate.model.actions import Action, Trait
from surrogate.model.caller import Context
from surrogate.model.errors import command
from surrogate.model.session import Stroke
from surrogate.model.settings import Settings
from surrogate.store.session_state import SessionState, origin


class Use(NamedTuple):
    """What a grant is to approve."""

    grant_id: str
    requests: tuple[ToolRequest, ...]  # The agent may be asking about any of these.
    is_pending: Callable[[Observation], bool]  # The agent of this look still waits for that.
    dcg: object  # This is the `dcg_version` from before DCG was asked.


class Request(NamedTuple):
    """What the caller asks for."""

    action: Action
    target: str
    text: str = ""  # DCG and the policy judge this, and the log keeps it.
    logged: str = ""  # The log keeps this instead, if `text` is quoted for a shell.
    words: tuple[str, ...] = ()  # These are the keys as the caller named them.
    agents_only: bool = False
    is_command: bool = False  # The text is an agent's slash command.
    keep_newlines: bool = False
    stage: bool = False
    follow_up: bool = False
    may_queue: bool = False  # It is queued if something that will pass stands in its way.
    ahead: bool = False  # It is typed even if nothing reads the terminal yet.
    file: str = ""  # The text came from this file.
    dry_run: bool = False
    dialog_id: str = ""
    # An answer has one of these or both. Its `text` has each on a line.
    choice: str = ""
    free_text: str = ""
    question: str = ""  # The page showed this `Observation.question`.
    key_count: int = 0  # A person has pressed so many keys. The log keeps this, and no text.
    cwd: str = ""  # A new session starts here.
    keeps_pause: bool = False  # It gives no input, and its session's pause goes on after it.
    unattended: bool = False  # It is part of a sweep, so nobody chose this session by name.
    use: Use | None = None  # A grant approves, by the hook's reply or with the keys of an answer.


class Call(NamedTuple):
    """A request, with who makes it and one look at its session."""

    id: str
    context: Context
    request: Request
    actor: Actor
    seen: Observation
    state: SessionState
    strokes: tuple[Stroke, ...] = ()  # These bytes would go out.
    lock: tuple[int, ...] = ()
    turn: TurnState = TurnState.UNDER_WAY  # This is worked out only for the guard that needs it.
    nobody_reads: bool = False  # The text would wait in the terminal, which it has not asked for.
    # A last look adds these.
    judged: Observation | None = None  # The first judgement went by this look.
    stroke: Stroke | None = None  # This is about to be written.
    written: bytes = b""  # This call has sent these bytes so far.

    @property
    def action(self) -> Action:
        return self.request.action

    @property
    def named_action(self) -> Action:
        """The action in the log and in a policy. A use of a grant is one, in either form."""
        return Action.APPROVE if self.request.use else self.action

    @property
    def settings(self) -> Settings:
        return self.context.settings

    @property
    def alias(self) -> str:
        return self.seen.session.alias

    @property
    def title(self) -> str:
        return self.seen.session.title

    @property
    def data(self) -> bytes:
        return b"".join(stroke.data for stroke in self.strokes)

    @property
    def first_seen(self) -> Observation:
        return self.judged or self.seen

    @property
    def enters_text(self) -> bool:
        return self.action.adds_to_line or self.action.has(Trait.SUBMITS)

    @property
    def is_extra_stroke(self) -> bool:
        """Whether the stroke deals with what was written, as by deleting it, and is no input."""
        return bool(self.written and self.stroke and self.stroke not in self.strokes)

    @property
    def origin(self) -> str:
        """The key that the target had before any restart."""
        return origin(self.seen.session, self.state)

    def command(self, verb: str, *words: str) -> str:
        """A command on this call's target, for `next`."""
        return command(verb, self.alias, *words)

    def ask_a_person(self) -> str:
        """The command to suggest after a refusal. A session yet to start has no handoff."""
        if self.action.has(Trait.STARTS):
            return command("help", self.action)
        return self.command("handoff")
