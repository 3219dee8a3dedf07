"""The result of `queue`."""

from collections.abc import Sequence

from surrogate.model.results.base import Result
from surrogate.model.results.session import Names


class QueuedMessage(Names):
    """The names are its target's."""

    id: str
    sender: str
    text: str  # Secrets are redacted, as in the log.
    waits_for: str
    reason: str
    age_seconds: int
    expires_in_seconds: int


class UndeliveredMessage(Names):
    id: str
    sender: str
    reason: str
    message: str


class Queue(Result):
    count: int
    messages: Sequence[QueuedMessage]
    undelivered: Sequence[UndeliveredMessage]
    cancelled: str | None = None  # This is the id of the message that the call took back.
