"""One call to one machine. If its link is lost, it asks again under the same id."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

from surrogate.audit import entry as audit
from surrogate.machines import troubles
from surrogate.machines.link import Link
from surrogate.machines.renaming import Renamer
from surrogate.machines.troubles import Unreachable
from surrogate.model import errors, wire
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput
from surrogate.model.results import Result
from surrogate.store.machines_file import Machine
from surrogate.system import polling

# All times are in seconds.
LISTING_TIMEOUT = 4.5
RECOVERS_WITHIN = 15.0  # A call asks again for this long after its link was lost.
SOUND_AFTER = 5.0  # If a link has held for this long, the next loss gets that time anew.
FIRST_INTERVAL, LONGEST_INTERVAL = 0.05, 1.0
MOST_LOGINS = 5  # So many logins are tried, if each is dropped.


class Trip:
    """By itself it is for a verb that only reads."""

    hello: wire.Hello

    def __init__(
        self,
        context: Context,
        machine: Machine,
        verb: str,
        arguments: Mapping[str, object],
        patience: float = wire.TIMEOUT,
    ) -> None:
        self.context, self.machine, self._patience = context, machine, patience
        self.request = wire.Request(
            protocol=wire.PROTOCOL,
            verb=verb,
            arguments=dict(arguments),
            id=audit.new_id(),
            number=0,
            age=0.0,
            visitor=None,
            policy=None,
            waits=[],
            file="",
            work_id=context.settings.work_id,
            reason=context.settings.reason,
        )
        self._left_at = 0.0
        self.limit: float | None = None  # It gives up after so many seconds, whatever it hears.
        self._began = time.monotonic()

    @property
    def has_left(self) -> bool:
        """Whether the far end may have a request."""
        return self.request["number"] > 0

    def result(self) -> Result:
        """The far end's result. It may stand for an error."""
        recovery: polling.Deadline | None = None
        gap, logins, whole = FIRST_INTERVAL, 1, polling.Deadline(self._patience)
        is_listing = self._patience == LISTING_TIMEOUT
        while True:
            began, number = time.monotonic(), self.request["number"]
            patience = round(whole.left(), 1) if is_listing and logins > 1 else self._patience
            try:
                with Link(self.context.settings, self.machine, patience) as link:
                    self._ask(link)
                    return self._await_result(link)
            except Unreachable as trouble:
                has_held = self.request["number"] > number and _since(began) > SOUND_AFTER
                if self.has_left and not is_listing and (recovery is None or has_held):
                    recovery, gap = polling.Deadline(RECOVERS_WITHIN), FIRST_INTERVAL
                # What came after `now` and before the next request would be missed.
                if recovery and self.request["arguments"].get("since") != "now":
                    goes_on = recovery.left() > gap
                else:
                    may_pass = trouble.may_pass and not recovery
                    goes_on = may_pass and logins < MOST_LOGINS and whole.left() > 2 * gap
                if not goes_on:
                    raise
            polling.until(self.tick, gap)
            gap, logins = min(LONGEST_INTERVAL, 2 * gap), logins + 1

    def items(self) -> Iterator[Any]:
        """For a stream. The first item is None, and says that the stream has begun."""
        with Link(self.context.settings, self.machine, self._patience) as link:
            self._ask(link)
            while "result" not in (answer := link.answer(self.tick)):
                if "item" in answer:
                    yield self._decoded(link, answer["item"])
            errors.checked(self._decoded(link, answer["result"]))

    def tick(self) -> None:
        """It is called while the trip waits, and raises to give up."""
        polling.check_cancelled()
        if self.limit and _since(self._began) > self.limit:
            raise troubles.silent(self.machine, self.limit)

    def prepare(self) -> None:
        """It is called while ssh logs in, for as long as no request has left."""

    def depart(self) -> None:
        """It is called once, just before the first request leaves."""

    def note(self, record: Mapping[str, Any]) -> None:
        """It is given each record that the far end logs for the call."""

    def _ask(self, link: Link) -> None:
        if not self.has_left:
            self.prepare()
            self._check_request()
        link.greet(self.tick)
        self.hello = link.hello
        if not self.has_left:
            self.depart()
            self._left_at = time.time()  # Unlike the monotonic clock, this counts a sleep.
        self.request["number"] += 1
        self.request["age"] = max(0.0, time.time() - self._left_at)
        link.send(wire.line(self.request))

    def _await_result(self, link: Link) -> Result:
        while "result" not in (answer := link.answer(self.tick)):
            if isinstance(record := answer.get("record"), dict):
                self.note(record)
        if not isinstance(result := self._decoded(link, answer["result"]), Result):
            raise troubles.too_different(self.machine, "its answer is no result")
        return result

    def _check_request(self) -> None:
        try:
            size = len(wire.line(self.request))
        except (TypeError, ValueError) as error:
            raise BadInput(str(error)) from None
        if size > wire.LONGEST_REQUEST - 100:  # Its number and age are yet to come.
            raise BadInput("the arguments are too long to send to another machine", "too-long")

    def _decoded(self, link: Link, value: object) -> Any:
        try:
            return Renamer(self.machine, link.hello["program"]).of(wire.decoded(value))
        except (ValueError, TypeError, LookupError, AttributeError, ImportError, RecursionError):
            raise troubles.too_different(self.machine, "its answer cannot be read") from None


def _since(moment: float) -> float:
    return time.monotonic() - moment
