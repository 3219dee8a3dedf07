"""The Client's verbs for the queue, and for the stream of events."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from surrogate.api import arguments, transport
from surrogate.api.calling import Calling, each_of, failing_as_error
from surrogate.api.transport import gathers, reaches, served
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput

if TYPE_CHECKING:
    from surrogate.model.results.fleet import Event, Queue
    from surrogate.model.views import Picture, Sight


class TeamVerbs(Calling):
    def queue(
        self,
        session: str | None = None,
        *,
        cancel: str | None = None,
        machine: arguments.Machines = None,
    ) -> "Queue":
        """List the messages that wait and why, and those that did not arrive.

        Args:
            session: Only those for this session.
            cancel: Take back the message with this id first, or dismiss its failure.
            machine: Those on these machines, or on `all`.
        """
        transport.check_one_place(session, machine)
        if cancel is None:
            return self._queues(machine=machine) if session is None else self._queue_of(session)
        if session is not None:
            raise BadInput("--cancel takes a message's id, and no session")
        from surrogate.remote import verbs

        if len(names := arguments.machines(machine)) > 1:
            raise BadInput("--cancel takes one --machine")
        with failing_as_error(context := self._context()):
            place = names[0] if names else verbs.machine_of_message(context.settings, cancel)
        return self._withdraw(cancel, machine=place)

    @gathers
    def _queues(self, *, machine: arguments.Machines = None) -> "Queue":
        from surrogate.queue import listing

        return self._call(listing.listing, None)

    @reaches()
    def _queue_of(self, session: str) -> "Queue":
        from surrogate.queue import listing

        return self._call(listing.listing, session)

    @reaches(Action.WITHDRAW)
    def _withdraw(self, id: str, *, machine: str | None = None) -> "Queue":
        from surrogate.queue import listing

        return self._call(listing.cancel, id)

    @served()
    def events(
        self, sessions: str | Sequence[str] = (), *, machine: arguments.Machines = None
    ) -> Iterator["Event"]:
        """Give what happens in these sessions, or in all, from this call on. It never ends.

        With `machine`, it is about all sessions of those machines, or of `all`.
        """
        from surrogate.fleet import events

        def here(context: Context, names: Sequence[str]) -> Iterator["Event"]:
            with failing_as_error(context):
                return each_of(context, events.follow(context, names))

        context, names = self._context(), arguments.words(sessions)
        transport.check_one_place(next(iter(names), None), machine)
        machines = arguments.machines(machine)
        if not (machines or transport.may_be_far(self, names)):
            return here(context, names)
        from surrogate.remote import streams

        with failing_as_error(context):
            return each_of(context, streams.events(context, names, machines, here))

    @served()
    def _sights(self) -> Iterator["Sight"]:
        from surrogate.fleet import remote_feed

        return each_of(context := self._context(), remote_feed.sights(context))

    @served()
    def _pictures(self, session: str) -> Iterator["Picture"]:
        from surrogate.fleet import remote_feed

        return each_of(context := self._context(), remote_feed.pictures(context, session))
