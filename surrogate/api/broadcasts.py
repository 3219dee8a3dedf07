"""The Client's verbs with `tags`. Each finds the members, and calls the same verb for each."""

from collections.abc import Mapping
from functools import partial
from typing import Any, cast

from surrogate.api import arguments
from surrogate.api.arguments import Machines
from surrogate.api.invoke import BaseClient, invoke, is_far_end
from surrogate.model import durations
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput
from surrogate.model.results import Result
from surrogate.model.results.session import Member, Members, Outcome, Outcomes, Paused
from surrogate.model.states import Status
from surrogate.remote import addressing, verbs
from surrogate.verbs import broadcast
from surrogate.verbs.type import Options, check_for_broadcast
from surrogate.waiting.wait import check_kind

SHORTEST_PATIENCE = 2.0  # Even with `-t 0`, a member that is ready gets its message.
_PASSED_ON = ("file", "expires", "after", "follow_up", "keep_newlines", "dry_run")


class Broadcast:
    """One call for the sessions with these tags, on this machine or on those that are named."""

    def __init__(self, client: BaseClient, tags: Mapping[str, str], machine: Machines) -> None:
        if is_far_end(client):  # Each member's call needs an id of its own, in both logs.
            raise BadInput("a call from another machine names one session")
        self._client, self._context = client, client._context()
        self._tags, self._machines = {**tags}, arguments.machines(machine)

    def type(self, text: str | None, options: Options) -> Outcomes:
        check_for_broadcast(text, options)
        given = options.reader_timeout
        patience = max(durations.seconds_of(given or broadcast.PATIENCE), SHORTEST_PATIENCE)
        passed = {name: getattr(options, name) for name in _PASSED_ON}
        # With no timeout, a call that finds its key in use says so before its patience is over.
        passed |= {"text": text, "queue": True} | ({"timeout": 0} if options.key else {})

        def call(context: Context, member: Member, key: str | None) -> Result:
            return self._call("type", context, member, key=key, **passed)

        def find() -> Members:
            return broadcast.chosen(self._members(), self._tags, "agent", lambda m: m._is_agent)

        key, said = None if options.dry_run else options.key, (text, options.file)
        listed = partial(addressing.sessions_here, self._context.settings)
        return broadcast.message(self._context, find, listed, call, key, said, patience)

    def cancel(self) -> Outcomes:
        def runs_agent(member: Member) -> bool:
            return member._is_agent and member.status != Status.ENDED

        found = broadcast.chosen(self._members(), self._tags, "running agent", runs_agent)
        return broadcast.keys(self._context, found, partial(self._call, "cancel"))

    def switch_pause(self, verb: str) -> Paused:
        found = broadcast.chosen(self._members(look=False), self._tags, "session")
        call = partial(self._call, verb)
        return broadcast.switch_pause(self._context, found, call, paused=verb == "pause")

    def wait(self, options: Mapping[str, Any]) -> Outcome | Outcomes:
        """Wait for the members. A shell that was given no command would end a wait at once."""
        check_kind(options["pattern"], options["idle"], is_for_several=True)
        what = "agent or command"
        found = broadcast.chosen(self._members(), self._tags, what, lambda m: m._has_work)
        names = [member._key for member in found.sessions]
        broadcast.warn_of_doubt(found)  # A timeout must tell of it too.
        done = cast(Outcome | Outcomes, cast(Any, self._client).wait(names, **options))
        return broadcast.with_doubt(done, found) if options["every"] else done

    def _members(self, look: bool = True) -> Members:
        if not self._machines:
            return broadcast.members(self._context, self._tags, look)

        def here(context: Context) -> Members:
            return invoke(context, partial(broadcast.members, context, self._tags, look))

        return verbs.members(self._context, self._machines, self._tags, look, here)

    def _call(self, verb: str, context: Context, member: Member, **options: Any) -> Result:
        """Call the verb for one member. Unlike a name, its key cannot have become another's."""
        return cast(Result, getattr(self._client._for(context), verb)(member._key, **options))
