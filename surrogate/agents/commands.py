"""An agent's slash commands, as data. Its folder lists them in commands.toml."""

from collections.abc import Sequence
from functools import cache

from surrogate.agents import folders
from surrogate.agents.profile import GENERIC
from surrogate.model.struct import Struct

FILE = "commands.toml"


class Commands(Struct):
    """The keys of a commands.toml."""

    forbidden: Sequence[str] = ()  # These quit it, reach a shell or widen its permissions.
    with_text: Sequence[str] = ()  # `type --command` may run these.


@cache
def of(agent: str) -> Commands:
    """The commands of the agent with this profile name."""
    if agent != GENERIC:
        return _parsed(agent)
    # Behind ssh, an agent of unknown name may be any of the others, so their rules apply too.
    forbidden = {name for each in folders.having(FILE) for name in _parsed(each).forbidden}
    return _parsed(GENERIC)._replace(forbidden=sorted(forbidden))


def _parsed(agent: str) -> Commands:
    if agent not in folders.having(FILE):
        return Commands()
    import tomllib

    with open(folders.path(agent, FILE), "rb") as file:
        return Commands(**tomllib.load(file))
