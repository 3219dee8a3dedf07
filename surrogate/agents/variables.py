"""The variables that an agent sets for its commands, and those that place its settings.

Its folder lists them in variables.toml, which tests/agents/test_real_variables.py checks.
"""

import tomllib
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from surrogate.agents import folders, profile

FILE = "variables.toml"


class AgentVariables(NamedTuple):
    """The keys of variables.toml. A `*` in `overrides` or `on_path` stands for any text."""

    own: Sequence[str]  # Only the agent sets these, so each shows that it ran the command.
    overrides: Mapping[str, str]  # It gives these values to variables that a user may set too.
    on_path: Sequence[str] = ()  # It adds these folders to PATH.
    settings: Sequence[str] = ()  # These place its settings, beside its profile's `home_variables`.

    def sets(self, name: str, value: str) -> bool:
        return name in self.own or any(
            fnmatchcase(name, names) and fnmatchcase(value, values)
            for names, values in self.overrides.items()
        )

    def adds_to_path(self, folder: str) -> bool:
        return any(fnmatchcase(folder, pattern) for pattern in self.on_path)


@cache
def of_all() -> list[AgentVariables]:
    def read(agent: str) -> AgentVariables:
        with open(folders.path(agent, FILE), "rb") as file:
            return AgentVariables(**tomllib.load(file))

    return [*map(read, folders.having(FILE))]


def own() -> set[str]:
    return {name for agent in of_all() for name in agent.own}


def placing() -> set[str]:
    """The variables that tell any agent where its settings, login and transcripts are."""
    homes = (name for each in profile.profiles().values() for name in each.home_variables)
    return {*homes, *(name for agent in of_all() for name in agent.settings)}
