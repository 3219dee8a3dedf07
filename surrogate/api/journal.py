"""The Client's verbs for journals."""

from collections.abc import Iterator

from surrogate.api import arguments, transport
from surrogate.api.calling import Calling, each_of, failing_as_error
from surrogate.api.looking import WAIT_TIMEOUT
from surrogate.api.transport import gathers, reaches, served
from surrogate.model import durations
from surrogate.model.actions import Action
from surrogate.model.results.session import Journals, Log, Receipt


class JournalVerbs(Calling):
    @reaches()
    def log(
        self,
        session: str,
        *,
        last: int | None = None,
        cmd: str | None = None,
        grep: str | None = None,
        context: int = 0,
        lines: str | None = None,
        since: str | None = None,
        follow: bool = False,
        all: bool = False,
        timeout: float | str = WAIT_TIMEOUT,
    ) -> Log:
        """Read or search all that a session has printed, also after its end.

        Use it instead of running a command again.

        Args:
            session: A session's exact name or its alias.
            last: Only so many last lines or matches. Default: 100 lines, with no range or search.
            cmd: The output of the `run` with this `id`, or `last`.
            grep: Only lines that match this regular expression, each with its number.
            context: So many lines around each match.
            lines: A range of line numbers, as `A:B`.
            since: What came after this `cursor` of an earlier result.
            follow: If there is nothing to give, wait for a new line or for the session's end.
            all: Leave nothing out. Otherwise long output keeps 200 lines at each end.
            timeout: How long `follow` waits, in seconds.
        """
        from surrogate.verbs import log

        last, context = arguments.count(last, "-n"), arguments.count(context, "-C", least=0)
        asked = log.parsed(last, cmd, lines, since, grep, context, all)
        seconds = durations.seconds_of(timeout)
        if follow:
            return self._call(lambda call: next(log.follow(call, session, asked, seconds)))
        return self._call(log.read, session, asked)

    @served()
    def log_follow(
        self,
        session: str,
        *,
        last: int | None = None,
        grep: str | None = None,
        context: int = 0,
        since: str | None = None,
    ) -> Iterator[Log]:
        """Like `log`, but it goes on to give new lines, with none left out, until the end."""
        from surrogate.verbs import log

        last, context = arguments.count(last, "-n"), arguments.count(context, "-C", least=0)
        if transport.may_be_far(self, [session]):
            from surrogate.remote import addressing, streams

            with failing_as_error(call := self._context()):
                here = addressing.sessions_here(call.settings)
                machine, session = addressing.placed(call.settings, session, here)
            if machine:
                given = {"last": last, "grep": grep, "context": context, "since": since}
                yield from each_of(
                    call, streams.journal(call, machine, {"session": session, **given})
                )
                return
        last = last or (None if since or grep else log.LAST)
        asked, call = log.parsed(last, None, None, since, grep, context, True), self._context()
        batches = log.follow(call, session, asked)
        told: list[str] = []
        while True:
            with failing_as_error(call) as warnings:
                batch = next(batches, None)
            if batch is None:
                return
            yield batch._warned([warning for warning in warnings if warning not in told])
            told = warnings

    @gathers
    def logs(self, *, machine: arguments.Machines = None) -> Journals:
        """List the journals with their sizes, newest first."""
        from surrogate.verbs.log import listing

        return self._call(listing)

    @reaches(Action.LOG_START)
    def log_start(self, session: str) -> Receipt:
        """Keep all of a session's output from now on."""
        from surrogate.verbs.log import start

        return self._call(start, session)

    @reaches(Action.LOG_STOP)
    def log_stop(self, session: str) -> Receipt:
        """Keep no more of a session's output. What its journal has stays."""
        from surrogate.verbs.log import stop

        return self._call(stop, session)

    @reaches(Action.LOG_DELETE)
    def log_delete(self, session: str) -> Receipt:
        """Remove a session's journal. An agent may only where it started the session."""
        from surrogate.verbs.log import delete

        return self._call(delete, session)
