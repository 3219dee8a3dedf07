"""All that a guard may look at."""

from typing import NamedTuple

from surrogate.model.errors import command
from surrogate.model.session import Stroke
from surrogate.model.settings import Typing
from surrogate.observe.observation import Observation
from surrogate.observe.rights import Actor
from surrogate.store.memory import Memory

TYPING = ("type", "send", "submit", "clear", "run", "answer")  # the actions that press keys


class Request(NamedTuple):
    action: str
    target: str
    text: str = ""  # what the log keeps, and what DCG and the policy judge
    logged: str = ""  # what the log keeps instead, where `text` is quoted
    words: tuple[str, ...] = ()  # the arguments of `send`
    agents_only: bool = False
    keep_newlines: bool = False
    dry_run: bool = False
    dialog_id: str = ""
    cwd: str = ""  # where `new` starts
    unattended: bool = False  # part of a sweep


class Call(NamedTuple):
    id: str
    request: Request
    caller: Actor
    seen: Observation
    memory: Memory
    settings: Typing
    strokes: tuple[Stroke, ...] = ()  # the bytes that would go out
    lock: tuple[int, ...] = ()
    written: bytes = b""  # what this call has sent so far

    @property
    def action(self) -> str:
        return self.request.action

    @property
    def alias(self) -> str:
        return self.seen.session.alias

    @property
    def data(self) -> bytes:
        return b"".join(stroke.data for stroke in self.strokes)

    def command(self, verb: str, *words: str) -> str:
        """A command on this call's target, for `next`."""
        return command(verb, self.alias, *words)
