"""The Client's verbs for the queue, and for the stream of events."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from surrogate.api import arguments
from surrogate.api.calling import Calling, each_of, failing_as_error
from surrogate.model.errors import BadInput

if TYPE_CHECKING:
    from surrogate.model.results.fleet import Event
    from surrogate.model.results.queue import Queue


class TeamVerbs(Calling):
    def queue(self, session: str | None = None, *, cancel: str | None = None) -> "Queue":
        """List the messages that wait and why, and those that did not arrive.

        Args:
            session: Only those for this session.
            cancel: Take back the message with this id first, or dismiss its failure.
        """
        from surrogate.verbs.queue import oversight

        if cancel is None:
            return self._call(oversight.listing, session)
        if session is not None:
            raise BadInput("--cancel takes a message's id, and no session")
        return self._call(oversight.cancel, cancel)

    def events(self, sessions: str | Sequence[str] = ()) -> Iterator["Event"]:
        """Give what happens in these sessions, or in all, from this call on. It never ends."""
        from surrogate.fleet import events

        context = self._context()
        with failing_as_error(context):
            return each_of(context, events.follow(context, arguments.words(sessions)))
