"""Where the agents keep their settings, as each one's protected.toml says.

An edit there could widen an agent's permissions, or have it run any command, for good.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from surrogate.agents import profiles

FILE = "protected.toml"


class Protected(NamedTuple):
    """The keys of protected.toml. All that lies in a protected folder is protected too."""

    names: Sequence[str]  # A file or folder of such a name is protected, wherever it lies.
    # Each of these starts with `/`, `~` or a `$VARIABLE`, and counts only if that is set.
    places: Sequence[str] = ()
    options: Sequence[str] = ()  # The values of these options are paths of settings.


@cache
def _of_all() -> list[Protected]:
    return [Protected(**profiles.toml(agent, FILE)) for agent in profiles.having(FILE)]


def names() -> set[str]:
    return {name for agent in _of_all() for name in agent.names}


def places(variables: Mapping[str, str]) -> Iterator[str]:
    """Where these variables put any agent's settings. A path may be relative, or start with `~`."""
    for place in (place for agent in _of_all() for place in agent.places):
        if not (named := re.fullmatch(r"\$(\w+)(.*)", place)):
            yield place
        elif value := variables.get(named[1]):
            yield value + named[2]


def named_in(argv: Sequence[str]) -> Iterator[str]:
    """The words of an agent's command line that may be paths of its settings."""
    options = {option for agent in _of_all() for option in agent.options}
    for at, word in enumerate(argv):
        option, _, value = word.partition("=")
        if option in options:
            following = takewhile(lambda each: not each.startswith("-"), argv[at + 1 :])
            for each in [value] if value else following:
                yield from filter(None, {each, *each.split(",")})
