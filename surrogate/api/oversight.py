"""The Client's verbs that keep a person in charge, and those that read the audit log."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, cast

from surrogate.api import arguments, transport
from surrogate.api.arguments import Machines
from surrogate.api.calling import Calling, each_of
from surrogate.api.transport import gathers, reaches, served
from surrogate.model import durations
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput
from surrogate.model.results.session import HandedOff, Named, Paused

if TYPE_CHECKING:
    from surrogate.audit.timeline import Query
    from surrogate.fleet.dashboard import Monitor
    from surrogate.model.results.audit_log import (
        LoggedAction,
        ShownAction,
        Timeline,
        Trimmed,
        Verified,
    )

HANDOFF_TIMEOUT = 600.0


class OversightVerbs(Calling):
    @reaches(Action.PAUSE)
    def pause(self, session: str | None = None, *, machine: Machines = None) -> Paused:
        """Stop all input from surrogate to one session or, with none, to all and `new` too.

        Args:
            session: A session's exact name or its alias. Only a person can lift the pause.
            machine: Stop all input on these machines, or on `all`.
        """
        from surrogate.oversight.pause import pause

        return self._switch(pause, Action.PAUSE, session, machine)

    @reaches(Action.RESUME)
    def resume(self, session: str | None = None, *, machine: Machines = None) -> Paused:
        """Lift one session's pause or, with none, every pause. Only for a person at a terminal."""
        from surrogate.oversight.pause import resume

        return self._switch(resume, Action.RESUME, session, machine)

    def _switch(
        self,
        verb: Callable[[Context, str | None], Paused],
        action: Action,
        session: str | None,
        machine: Machines,
    ) -> Paused:
        transport.check_one_place(session, machine)
        if not (names := arguments.machines(machine)):
            return self._call(verb, session)
        from surrogate.remote.verbs import switch_pause

        return cast(
            Paused, self._call(switch_pause, names, action, lambda context: verb(context, None))
        )

    def handoff(
        self,
        session: str,
        *,
        reason: str = "",
        notify: bool = False,
        cancel: bool = False,
        timeout: float | str = HANDOFF_TIMEOUT,
        announce: Callable[[str], None] | None = None,
    ) -> HandedOff:
        """Ask a person to take over a session, and wait until they have.

        Args:
            session: A session's exact name or its alias, from `who`.
            reason: What the person should do.
            notify: Tell the addresses in notify.toml, and show a desktop notice or ring the bell.
            cancel: Withdraw the open handoff instead. One stays open after a timeout.
            timeout: How long to wait, in seconds.
            announce: It is given the request in words before the wait begins. `print` will do.
        """
        if cancel and (reason or notify):
            raise BadInput("--cancel goes with neither --reason nor --notify")
        if cancel:
            return self._withdraw_handoff(session)
        return self._handoff(session, reason, notify, timeout, announce)

    @reaches(Action.WITHDRAW)
    def _withdraw_handoff(self, session: str) -> HandedOff:
        from surrogate.oversight.handoff import withdraw

        return self._call(withdraw, session)

    @reaches(Action.HANDOFF)
    def _handoff(
        self,
        session: str,
        reason: str = "",
        notify: bool = False,
        timeout: float | str = HANDOFF_TIMEOUT,
        announce: Callable[[str], None] | None = None,
    ) -> HandedOff:
        from surrogate.oversight.handoff import handoff

        return self._call(handoff, session, reason, notify, timeout, announce)

    def attach(self, session: str) -> Named:
        """Put the person at this terminal into a session, until they detach."""
        if transport.may_be_far(self, [session]):
            from surrogate.remote.verbs import attach
        else:
            from surrogate.oversight.attach import attach
        return self._call(attach, session)

    def _monitor(self) -> "Monitor":
        """What feeds the dashboard of `watch`."""
        from surrogate.fleet.dashboard import Monitor

        return Monitor(self._context())

    @gathers
    def audit(
        self,
        *,
        since: float | str | None = None,
        actor: str | None = None,
        target: str | None = None,
        action: str | None = None,
        denied: bool = False,
        id: str | None = None,
        machine: Machines = None,
    ) -> "Timeline":
        """Give who told whom what, oldest first.

        Args:
            since: Go back this far. Default: the newest 200 actions.
            actor: Only from this session, or from `outside`.
            target: Only to this session.
            action: Only this verb.
            denied: Only refusals.
            id: Only the action with this id, from a bookend or a receipt. An unknown id fails.
            machine: Read the logs of these machines, or of `all`.
        """
        from surrogate.audit.timeline import timeline

        if id is not None:
            from surrogate.oversight.audit import alone

            return self._call(alone, id)
        query = _query(since, actor, target, action, denied)
        return self._call(lambda context: timeline(context.settings, query))

    @served()
    def audit_follow(
        self,
        *,
        since: float | str | None = None,
        actor: str | None = None,
        target: str | None = None,
        action: str | None = None,
        denied: bool = False,
        machine: Machines = None,
        announce: Callable[[str], None] | None = None,
    ) -> Iterator["LoggedAction"]:
        """Like `audit`, but it goes on to give each action as it is logged, and never ends.

        `announce` is told in words when a machine is lost, and when it is back.
        """
        from surrogate.audit.follow import follow

        def here(context: Context) -> Iterator["LoggedAction"]:
            return each_of(context, follow(context.settings, query))

        context, query = self._context(), _query(since, actor, target, action, denied)
        if not (names := arguments.machines(machine)):
            return here(context)
        from surrogate.remote import streams

        given = query._asdict()
        return each_of(context, streams.actions(context, names, given, here, announce))

    @reaches()
    def audit_show(self, id: str, *, machine: str | None = None) -> "ShownAction":
        """Give one action, and whether the target's transcript has it. An unknown id fails."""
        from surrogate.oversight.audit import show

        if not (shown := self._call(show, id)).target_machine or transport.is_far_end(self):
            return shown
        from surrogate.remote.verbs import as_shown_there

        return cast("ShownAction", self._call(as_shown_there, shown))

    def audit_verify(
        self, head: str | None = None, *, progress: Callable[[int, int], None] | None = None
    ) -> "Verified":
        """Check that no record was edited, removed or reordered.

        Args:
            head: The `head` of an earlier check. With it, a cut tail is found too.
            progress: It is given the bytes read so far, and the bytes in all.
        """
        from surrogate.audit.integrity import verify

        return self._call(lambda context: verify(context.settings, head, progress))

    def audit_trim(self, older_than: float | str) -> "Trimmed":
        """Remove the rotated logs that hold only older records. Not for an agent."""
        from surrogate.oversight.audit import audit_trim

        return self._call(audit_trim, older_than)


def _query(
    since: float | str | None,
    actor: str | None,
    target: str | None,
    action: str | None,
    denied: bool,
) -> "Query":
    from surrogate.audit.timeline import Query

    return Query(
        None if since is None else durations.seconds_of(since), actor, target, action, denied
    )
