"""The actions, and what each declares about itself. The guards go by these traits alone."""

from enum import Enum, StrEnum, auto


class Trait(Enum):
    # An action has exactly one of these effects. Its permits are good for that effect only.
    PRESSES_KEYS = auto()
    SIGNALS = auto()
    STARTS = auto()
    KILLS = auto()
    RENAMES = auto()
    SETS_OPTIONS = auto()
    KEEPS_OUTPUT = auto()
    DROPS_OUTPUT = auto()  # It stops a journal, or deletes one.
    APPROVES = auto()  # It lets a tool call go ahead with no key, by the reply of the hook.

    # These say what its input is for. Keys with no stated purpose meet the strictest guards.
    TYPES_TEXT = auto()  # It puts a text on an empty line, or with bookends in an empty box.
    RUNS_COMMAND = auto()  # Its text is a whole command.
    SUBMITS = auto()  # It presses Enter on what is already there.
    DELETES = auto()  # It deletes surrogate's own text from a box.
    ANSWERS = auto()  # It picks one of a dialog's choices.
    ERASES = auto()  # It removes output that was kept.
    STOPS_TURN = auto()  # It presses the key with which an agent gives up its turn.
    REPLACES = auto()  # The session that it starts takes an earlier one's place.
    BY_HAND = auto()  # A person presses its keys at the page, as at a keyboard.
    GIVES_SECRET = auto()  # Its keys answer a prompt for a secret.


class Action(StrEnum):
    """Each value is the action's name in the audit log and in a policy."""

    TYPE = "type"
    SEND = "send"
    SUBMIT = "submit"
    CLEAR = "clear"
    RUN = "run"
    ANSWER = "answer"
    APPROVE = "approve"  # It is one use of a grant.
    INTERRUPT = "interrupt"
    CANCEL = "cancel"
    KEYS = "keys"
    SECRET = "secret"
    NEW = "new"
    RESTART = "restart"
    RENAME = "rename"
    SET = "set"
    PRUNE = "prune"
    LOG_START = "log-start"
    LOG_STOP = "log-stop"
    LOG_DELETE = "log-delete"
    # These are logged, but do nothing to a session's terminal or program, so they have no traits.
    PAUSE = "pause"
    RESUME = "resume"
    HANDOFF = "handoff"
    WITHDRAW = "withdraw"  # It takes back a queued message or a handoff.
    FINISH = "finish"  # A person says that a handoff is done.
    ATTACH = "attach"
    SERVE = "serve"
    LINK = "link"
    SIGN_IN = "sign-in"
    REVOKE = "revoke"
    GRANT = "grant"
    REVOKE_GRANT = "revoke-grant"
    TRIM = "trim"

    def has(self, *traits: Trait) -> bool:
        """Whether the action has any of these traits."""
        return not {*traits}.isdisjoint(TRAITS.get(self, ()))

    @property
    def effect(self) -> Trait | None:
        """The one effect. None if it has declared none or several, which the gateway refuses."""
        effects = [effect for effect in _EFFECTS if self.has(effect)]
        return effects[0] if len(effects) == 1 else None

    @property
    def sends_raw_keys(self) -> bool:
        return self.has(Trait.PRESSES_KEYS) and not self.has(*_PURPOSES)

    @property
    def types_command(self) -> bool:
        return self.has(Trait.PRESSES_KEYS) and self.has(Trait.RUNS_COMMAND)

    @property
    def adds_to_line(self) -> bool:
        """Whether its text joins what earlier calls have left on the line."""
        return self.sends_raw_keys or self.has(Trait.TYPES_TEXT)


_EFFECTS = (
    *(Trait.PRESSES_KEYS, Trait.SIGNALS, Trait.STARTS, Trait.KILLS, Trait.RENAMES),
    *(Trait.SETS_OPTIONS, Trait.KEEPS_OUTPUT, Trait.DROPS_OUTPUT, Trait.APPROVES),
)
_PURPOSES = [trait for trait in Trait if trait not in _EFFECTS]

TRAITS = {
    Action.TYPE: {Trait.PRESSES_KEYS, Trait.TYPES_TEXT},
    Action.SEND: {Trait.PRESSES_KEYS},
    Action.SUBMIT: {Trait.PRESSES_KEYS, Trait.SUBMITS},
    Action.CLEAR: {Trait.PRESSES_KEYS, Trait.DELETES},
    Action.RUN: {Trait.PRESSES_KEYS, Trait.RUNS_COMMAND},
    Action.ANSWER: {Trait.PRESSES_KEYS, Trait.ANSWERS},
    Action.APPROVE: {Trait.APPROVES},
    Action.INTERRUPT: {Trait.SIGNALS},
    Action.CANCEL: {Trait.PRESSES_KEYS, Trait.STOPS_TURN},
    Action.KEYS: {Trait.PRESSES_KEYS, Trait.BY_HAND},
    Action.SECRET: {Trait.PRESSES_KEYS, Trait.BY_HAND, Trait.GIVES_SECRET},
    Action.NEW: {Trait.STARTS, Trait.RUNS_COMMAND},
    Action.RESTART: {Trait.STARTS, Trait.RUNS_COMMAND, Trait.REPLACES},
    Action.RENAME: {Trait.RENAMES},
    Action.SET: {Trait.SETS_OPTIONS},
    Action.PRUNE: {Trait.KILLS},
    Action.LOG_START: {Trait.KEEPS_OUTPUT},
    Action.LOG_STOP: {Trait.DROPS_OUTPUT},
    Action.LOG_DELETE: {Trait.DROPS_OUTPUT, Trait.ERASES},
}
# These only stop things, so they work even if nothing can be logged.
BRAKES = (Action.PAUSE, Action.REVOKE_GRANT)
# A policy's rules on the second action also hold for the first.
ALSO_RULED_AS = {
    Action.APPROVE: Action.ANSWER,
    Action.RESTART: Action.NEW,
    Action.CANCEL: Action.INTERRUPT,
    Action.KEYS: Action.SEND,
    Action.SECRET: Action.SEND,
}
