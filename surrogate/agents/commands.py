"""An agent's slash commands, as data. Its folder lists them in commands.toml."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from surrogate.agents import profiles
from surrogate.agents.profiles import GENERIC

FILE = "commands.toml"
# These are the keys of the table `forbidden`, each with what its commands could do to an agent.
HARMS = {
    "control": "quit {}, run a shell or widen its permissions",
    "files": "make {} overwrite or delete files without asking",
    "editor": "make {} open an editor or a browser",
    "upload": "make {} send data away",
    "order": "hand the model of {} an order with no sender's name",
}


class Commands(NamedTuple):
    """The keys of a commands.toml. An alias is listed like any other name."""

    forbidden: Mapping[str, Sequence[str]]  # Nobody may send these. They are grouped by harm.
    # Whoever sends one of these, the text after it must be empty or match this regular expression.
    arguments: Mapping[str, str]
    # A caller that is an agent may send only these, and the user's own prompt commands.
    allowed: Sequence[str] = ()
    with_text: Sequence[str] = ()  # `type --command` may run these.
    # The text after one of these reaches the model, so an agent's gets bookends.
    to_model: Sequence[str] = ()
    # These are all its other commands. A prompt file with such a name does not unlock one.
    others: Sequence[str] = ()

    @property
    def forbidden_names(self) -> list[str]:
        return [name for names in self.forbidden.values() for name in names]

    @property
    def built_in(self) -> set[str]:
        return {*self.forbidden_names, *self.arguments, *self.allowed, *self.others}

    def harm(self, name: str) -> str | None:
        """What this command could do, with `{}` for the session, or None if it is not forbidden."""
        return next((HARMS[harm] for harm, names in self.forbidden.items() if name in names), None)

    def takes(self, name: str, text: str) -> bool:
        """Whether `arguments` lets this text follow the command."""
        pattern = self.arguments.get(name)
        return pattern is None or not text or bool(re.fullmatch(pattern, text))


@cache
def of(agent: str) -> Commands:
    """The commands of the agent with this profile name."""
    if agent == GENERIC or agent not in profiles.having(FILE):
        return _of_any_agent()
    return _parsed(agent)


def _of_any_agent() -> Commands:
    """The generic lists with every other agent's rules, since behind ssh it may be any of them."""
    generic, everyone = _parsed(GENERIC), [_parsed(agent) for agent in profiles.having(FILE)]
    forbidden = {
        harm: sorted({name for each in everyone for name in each.forbidden.get(harm, ())})
        for harm in HARMS
    }
    # Where two agents differ on a command's arguments, the generic file has to choose.
    arguments = {name: pattern for each in everyone for name, pattern in each.arguments.items()}
    return generic._replace(forbidden=forbidden, arguments={**arguments, **generic.arguments})


def _parsed(agent: str) -> Commands:
    return Commands(**{"forbidden": {}, "arguments": {}, **profiles.toml(agent, FILE)})
