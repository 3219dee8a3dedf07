"""The Client's verbs for the person in charge: pauses, grants, the audit log and the setup."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, cast

from surrogate.api import arguments
from surrogate.api.arguments import Machines
from surrogate.api.invoke import BaseClient, each_of, invoked, is_far_end, may_be_remote
from surrogate.api.sessions import by_tags
from surrogate.model import durations
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput
from surrogate.model.results.session import Bridges, HandedOff, Named, Paused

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
    from surrogate.model.results.grants import Granted, GrantRevoked, Grants
    from surrogate.model.results.machine import (
        AgentSetup,
        Diagnosis,
        MachineList,
        Schedule,
        Scheduled,
        ShellSetup,
        Unscheduled,
    )

HANDOFF_TIMEOUT = 600.0


class OversightVerbs(BaseClient):
    @invoked
    def pause(
        self,
        session: str | None = None,
        *,
        tags: Mapping[str, str] | None = None,
        machine: Machines = None,
    ) -> Paused:
        """Stop all input from surrogate to one session or, with none, to all and `new` too.

        Args:
            session: A session's exact name or its alias. Only a person can lift the pause.
            tags: Instead of a session, pause each one that has these tags now.
            machine: Stop all input on these machines, or on `all`.
        """
        from surrogate.oversight.pause import pause

        return self._switch_pause(pause, Action.PAUSE, session, tags, machine)

    @invoked
    def resume(
        self,
        session: str | None = None,
        *,
        tags: Mapping[str, str] | None = None,
        machine: Machines = None,
    ) -> Paused:
        """Lift one session's pause or, with none, every pause. Only for a person at a terminal."""
        from surrogate.oversight.pause import resume

        return self._switch_pause(resume, Action.RESUME, session, tags, machine)

    def _switch_pause(
        self,
        verb: Callable[[Context, str | None], Paused],
        action: Action,
        session: str | None,
        tags: Mapping[str, str] | None,
        machine: Machines,
    ) -> Paused:
        if arguments.is_by_tags(session, tags):
            return by_tags(self, tags, machine).switch_pause(action)
        arguments.check_one_place(session, machine)
        if not (names := arguments.machines(machine)):
            return verb(self._context(), session)
        from surrogate.remote.verbs import switch_pause

        return cast(
            Paused,
            switch_pause(self._context(), names, action, lambda context: verb(context, None)),
        )

    @invoked
    def grant(
        self,
        sessions: str | Sequence[str] = (),
        *,
        tags: Mapping[str, str] | None = None,
        duration: float | str | None = None,
        commands: str | Sequence[str] = (),
        edits: bool = False,
        machine: str | None = None,
    ) -> "Granted":
        """Have these agents' routine requests approved for a time. Only for a person at a terminal.

        Args:
            sessions: Sessions in which an agent runs, all on one machine.
            tags: Instead, the agents with all of these tags, and their later workers with them.
            duration: How long it lasts, such as "8h". The most is 24 h.
            commands: A command is covered if it starts with the whole words of one of these.
            edits: Cover edits of files in each session's own folder.
            machine: Give it on this machine.
        """
        from surrogate.oversight import grant

        context, names = self._context(), arguments.words(sessions)
        prefixes, wanted = arguments.words(commands), dict(tags or {})
        arguments.words([*wanted, *wanted.values()])
        if not isinstance(edits, bool):
            raise BadInput("`edits` must be True or False")
        terms = grant.Terms(names, wanted, duration, prefixes, edits)
        if machine is None and not may_be_remote(self, names):
            return grant.give(context, terms)
        from surrogate.remote import grants

        return grants.give(context, machine, terms)

    @invoked
    def grants(self, *, machine: Machines = None) -> "Grants":
        """List the grants in force: what a person lets agents do with no dialog, and how often.

        Args:
            machine: List those on these machines, or on `all`.
        """
        from surrogate.oversight.grant import listing

        return listing(self._context())

    @invoked
    def revoke_grant(self, id: str, *, machine: str | None = None) -> "GrantRevoked":
        """End a grant at once. Anyone may, but only a person can give it again.

        Args:
            id: The grant's id, from `grants`.
            machine: The machine that has the grant.
        """
        if machine is None:
            from surrogate.oversight.grant import revoke

            return revoke(self._context(), id)
        from surrogate.remote import grants

        return grants.revoke(self._context(), machine, id)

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

    @invoked
    def _withdraw_handoff(self, session: str) -> HandedOff:
        from surrogate.oversight.handoff import withdraw

        return withdraw(self._context(), session)

    @invoked
    def _handoff(
        self,
        session: str,
        reason: str = "",
        notify: bool = False,
        timeout: float | str = HANDOFF_TIMEOUT,
        announce: Callable[[str], None] | None = None,
    ) -> HandedOff:
        from surrogate.oversight.handoff import handoff

        return handoff(self._context(), session, reason, notify, timeout, announce)

    @invoked
    def attach(self, session: str) -> Named:
        """Put the person at this terminal into a session, until they detach."""
        if may_be_remote(self, [session]):
            from surrogate.remote.verbs import attach
        else:
            from surrogate.oversight.attach import attach
        return attach(self._context(), session)

    def _monitor(self) -> "Monitor":
        """Give the object that feeds the dashboard of `watch`."""
        from surrogate.fleet.dashboard import Monitor

        return Monitor(self._context())

    @invoked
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
            from surrogate.oversight.audit import timeline_of_one

            return timeline_of_one(self._context(), id)
        query = _query(since, actor, target, action, denied)
        return timeline(self._context().settings, query)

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
        from surrogate.audit.timeline import follow

        def here(context: Context) -> Iterator["LoggedAction"]:
            return each_of(context, follow(context.settings, query))

        context, query = self._context(), _query(since, actor, target, action, denied)
        if not (names := arguments.machines(machine)):
            return here(context)
        from surrogate.remote import streams

        given = query._asdict()
        return each_of(context, streams.actions(context, names, given, here, announce))

    @invoked
    def audit_show(self, id: str, *, machine: str | None = None) -> "ShownAction":
        """Give one action, and whether the target's transcript has it. An unknown id fails."""
        from surrogate.oversight.audit import show

        if not (shown := show(self._context(), id)).target_machine or is_far_end(self):
            return shown
        from surrogate.remote.verbs import as_shown_there

        return cast("ShownAction", as_shown_there(self._context(), shown))

    @invoked
    def audit_verify(
        self, head: str | None = None, *, progress: Callable[[int, int], None] | None = None
    ) -> "Verified":
        """Check that no record was edited, removed or reordered.

        Args:
            head: The `head` of an earlier check. With it, a cut tail is found too.
            progress: It is given the bytes read so far, and the bytes in all.
        """
        from surrogate.audit.integrity import verify

        return verify(self._context().settings, head, progress)

    @invoked
    def audit_trim(self, older_than: float | str) -> "Trimmed":
        """Remove the rotated logs that hold only older records. Not for an agent."""
        from surrogate.oversight.audit import audit_trim

        return audit_trim(self._context(), older_than)

    @invoked
    def doctor(self) -> "Diagnosis":
        """Check the hosts, a real round trip, the log and the setup. A failed check raises."""
        from surrogate.setup import doctor

        return doctor.examine(self._context())

    @invoked
    def machines(self) -> "MachineList":
        """Give each other machine's version and round trip, or why it cannot be reached."""
        from surrogate.remote import verbs

        return verbs.machines(self._context())

    @invoked
    def setup(self, agent: str, *, remove: bool = False) -> "AgentSetup":
        """Install surrogate's skill and hook for an agent, such as "claude", or `remove` them."""
        from surrogate.setup import agents

        verb = agents.remove if remove else agents.install
        return verb(self._context(), agent)

    @invoked
    def shell_setup(
        self, action: Literal["install", "uninstall", "show", "check"], *, mode: str | None = None
    ) -> "ShellSetup":
        """Make bash, zsh and fish start agents in sessions, through one block in each rc file.

        Args:
            action: What to do with the block.
            mode: "commands" (the default) wraps the programs in shell.conf, and "all" every shell.
        """
        from surrogate.setup.shell import shell_setup

        return shell_setup(self._context(), action, mode)

    @invoked
    def auto_prune_install(
        self,
        *,
        older_than: str | None = None,
        every: float | str = "1h",
        scheduler: str | None = None,
    ) -> "Scheduled":
        """Write and start a per-user job that sweeps.

        Args:
            older_than: As for `stale`.
            every: The time between sweeps.
            scheduler: "systemd", "launchd", "cron" or "none". Default: what is here.
        """
        from surrogate.setup import auto_prune

        return auto_prune.install(self._context(), older_than, str(every), scheduler)

    @invoked
    def auto_prune_status(self) -> "Schedule":
        """Give the schedule and the last result."""
        from surrogate.setup import auto_prune

        return auto_prune.status(self._context())

    @invoked
    def auto_prune_disable(self) -> "Unscheduled":
        """Stop the job, and remove all that `auto_prune_install` wrote."""
        from surrogate.setup import auto_prune

        return auto_prune.disable(self._context())

    @invoked
    def bridge(self, session: str) -> Named:
        """Open a bridge to a zmx session ahead of use."""
        from surrogate.verbs import zmx_bridges

        return zmx_bridges.open_bridge(self._context(), session)

    @invoked
    def status(self) -> Bridges:
        """Give each bridge's health."""
        from surrogate.verbs import zmx_bridges

        return zmx_bridges.status(self._context())

    @invoked
    def prune_bridges(self, *, all: bool = False) -> Bridges:
        """Close the dead bridges, or `all`. No session ends."""
        from surrogate.verbs import zmx_bridges

        return zmx_bridges.prune(self._context(), all)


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
