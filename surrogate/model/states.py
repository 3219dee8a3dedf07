"""What a session is, what it is doing, and how far a delivery got."""

from enum import StrEnum


class Kind(StrEnum):
    AGENT = "agent"
    SHELL = "shell"
    UNKNOWN = "unknown"


class Status(StrEnum):
    STARTING = "starting"
    IDLE = "idle"
    RUNNING = "running"
    AWAITING_INPUT = "awaiting-input"
    AWAITING_APPROVAL = "awaiting-approval"
    AWAITING_SECRET = "awaiting-secret"
    ENDED = "ended"
    UNKNOWN = "unknown"


ASKING = (Status.AWAITING_INPUT, Status.AWAITING_APPROVAL, Status.AWAITING_SECRET)


class DialogKind(StrEnum):
    QUESTION = "question"
    PANEL = "panel"  # It only shows something.
    VIEW = "view"  # Its box is for something else, such as a subagent.


class Asks(StrEnum):
    """What a dialog asks for."""

    PERMISSION = "permission"
    QUESTION = "question"  # The model's own.
    PLAN = "plan"
    FORM = "form"  # An MCP server wants input.
    TRUST = "trust"
    OTHER = "other"


class Source(StrEnum):
    """Where a dialog's fields come from."""

    HOOK = "hook"
    TRANSCRIPT = "transcript"
    SCREEN = "screen"


class NeedKind(StrEnum):
    """The most urgent comes first."""

    HANDOFF = "handoff"
    SECRET = "secret"
    DIALOG = "dialog"
    QUESTION = "question"
    DRAFT = "draft"
    LOST = "lost"
    CUT_OFF = "cut-off"
    TURN_FAILED = "turn-failed"
    STALLED = "stalled"
    UNDELIVERED = "undelivered"


class EventKind(StrEnum):
    STARTED = "started"
    TURN_STARTED = "turn-started"
    TURN_ENDED = "turn-ended"
    TURN_FAILED = "turn-failed"
    NEEDS_PERSON = "needs-person"
    RESOLVED = "resolved"
    COMMAND_ENDED = "command-ended"
    UNDELIVERED = "undelivered"
    ENDED = "ended"
    UNREADABLE = "unreadable"
    MACHINE_LOST = "machine-lost"
    MACHINE_BACK = "machine-back"


class Ending(StrEnum):
    """How a session's program ended."""

    EXITED = "exited"
    LOST = "lost"  # It went with its host while it still ran.
    CLOSED = "closed"  # The session has gone, and nothing tells how.
    PRUNED = "pruned"
    RESTARTED = "restarted"  # `restart --force` ended it.


class MarkKind(StrEnum):
    """What a mark on a session's timeline stands for."""

    WORK = "work"
    WAITING = "waiting"
    FAILURE = "failure"
    APPROVAL = "approval"
    GAP = "gap"  # The session did not run, or what it did is not known.


class TurnOutcome(StrEnum):
    ANSWERED = "answered"
    FAILED = "failed"
    INTERRUPTED = "interrupted"  # Somebody stopped it, or declined a call that it needed.
    CUT_OFF = "cut_off"  # Its agent ended first.
    UNDER_WAY = "under_way"


class Answerer(StrEnum):
    """Who answered a dialog."""

    AGENT = "agent"
    SCRIPT = "script"
    PERSON = "person"
    GRANT = "grant"
    TERMINAL = "terminal"  # It was answered in the session itself, and not through surrogate.


class Delivery(StrEnum):
    NONE = "none"  # Nothing was typed.
    QUEUED = "queued"  # Nothing was typed yet, and a courier will deliver it.
    STAGED = "staged"  # The text was typed and, as asked, not submitted.
    SENT = "sent"  # The host took the bytes.
    CONFIRMED = "confirmed"  # The session was seen to take them.
    UNCONFIRMED = "unconfirmed"  # Some or all was typed, and then something went wrong.
    REJECTED = "rejected"  # The message was submitted, and the agent turned it away.
