"""The Client's verbs that set up, check and tidy this machine."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from surrogate.api.calling import Calling
from surrogate.api.transport import reaches
from surrogate.model.results.session import Bridges, Named

if TYPE_CHECKING:
    from surrogate.model.results.machine import (
        AgentSetup,
        Diagnosis,
        MachineList,
        Schedule,
        Scheduled,
        ShellSetup,
        Unscheduled,
    )


class MachineVerbs(Calling):
    def doctor(self) -> "Diagnosis":
        """Check the hosts, a real round trip, the log and the setup. A failed check raises."""
        from surrogate.setup import doctor

        return self._call(doctor.examine)

    def machines(self) -> "MachineList":
        """Give each other machine's version and round trip, or why it cannot be reached."""
        from surrogate.remote import verbs

        return self._call(verbs.machines)

    def setup(self, agent: str, *, remove: bool = False) -> "AgentSetup":
        """Install surrogate's skill for an agent, such as "claude", or `remove` it again."""
        from surrogate.setup import agents

        return self._call(agents.remove if remove else agents.install, agent)

    def shell_setup(
        self, action: Literal["install", "uninstall", "show", "check"], *, mode: str | None = None
    ) -> "ShellSetup":
        """Make bash, zsh and fish start agents in sessions, through one block in each rc file.

        Args:
            action: What to do with the block.
            mode: "commands" (the default) wraps the programs in shell.conf, and "all" every shell.
        """
        from surrogate.setup.shell import shell_setup

        return self._call(shell_setup, action, mode)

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

        return self._call(auto_prune.install, older_than, str(every), scheduler)

    def auto_prune_status(self) -> "Schedule":
        """Give the schedule and the last result."""
        from surrogate.setup import auto_prune

        return self._call(auto_prune.status)

    def auto_prune_disable(self) -> "Unscheduled":
        """Stop the job, and remove all that `auto_prune_install` wrote."""
        from surrogate.setup import auto_prune

        return self._call(auto_prune.disable)

    @reaches()
    def bridge(self, session: str) -> Named:
        """Open a bridge to a zmx session ahead of use."""
        from surrogate.verbs import bridge

        return self._call(bridge.open_bridge, session)

    def status(self) -> Bridges:
        """Give each bridge's health."""
        from surrogate.verbs import bridge

        return self._call(bridge.status)

    def prune_bridges(self, *, all: bool = False) -> Bridges:
        """Close the dead bridges, or `all`. No session ends."""
        from surrogate.verbs import bridge

        return self._call(bridge.prune, all)


def agents_with_setup() -> Sequence[str]:
    """For the help of `setup`."""
    from surrogate.agents import folders

    return folders.with_setup()
