"""Finds the agents' folders, and imports a module from one only when it is needed.

Only profile.toml is required. parts.py describes the modules that a folder can also have.
"""

import os
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from surrogate.agents.parts import (
        Daemon,
        KeyBindings,
        PromptCommands,
        PromptHooks,
        Setup,
        StateFile,
        TranscriptFormat,
    )

PROFILE = "profile.toml"

_ROOT = os.path.dirname(__file__)


def toml(agent: str, file: str) -> dict[str, Any]:
    """Parse a file in an agent's folder."""
    import tomllib  # It takes milliseconds, and a call that meets no agent does without it.

    return tomllib.loads(source(agent, file))


@cache
def source(agent: str, file: str) -> str:
    with open(os.path.join(_ROOT, agent, file), "rb") as opened:
        return opened.read().decode()


@cache
def having(file: str) -> tuple[str, ...]:
    """The names of the agents whose folder has this file, in alphabetical order."""
    folders = sorted(name for name in os.listdir(_ROOT) if not name.endswith(".py"))
    return tuple(name for name in folders if os.path.isfile(os.path.join(_ROOT, name, file)))


def state_file(agent: str) -> "StateFile | None":
    return cast("StateFile | None", _part(agent, "state", "STATE_FILE"))


def transcript_format(agent: str) -> "TranscriptFormat | None":
    return cast("TranscriptFormat | None", _part(agent, "transcript", "FORMAT"))


def prompt_hooks(agent: str) -> "PromptHooks | None":
    return cast("PromptHooks | None", _part(agent, "config", "PROMPT_HOOKS"))


def prompt_commands(agent: str) -> "PromptCommands | None":
    return cast("PromptCommands | None", _part(agent, "config", "PROMPT_COMMANDS"))


def key_bindings(agent: str) -> "KeyBindings | None":
    return cast("KeyBindings | None", _part(agent, "config", "KEY_BINDINGS"))


def setup(agent: str) -> "Setup | None":
    """What `surrogate setup` installs for the agent, with its hook if it has one."""
    found: Setup | None = _part(agent, "config", "SETUP")
    return found._replace(hook=_part(agent, "hook", "HOOK")) if found else None


def with_setup() -> tuple[str, ...]:
    """The agents that `surrogate setup` can connect. The command's help asks, so none is loaded."""
    return having("config.py")


def daemon_named(process_name: str) -> "tuple[str, Daemon] | None":
    """The agent whose daemon a process of this name could be, and what is known of that daemon.

    Every call asks this about its ancestors. So that the answer needs no import, a daemon's
    process name must start with the name of its agent's folder.
    """
    for agent in having("daemon.py"):
        if process_name.startswith(agent):
            return agent, _part(agent, "daemon", "DAEMON")
    return None


def _part(agent: str, module: str, name: str) -> Any:
    """The value of this name in a module of the agent's folder, or None if either is missing."""
    if agent not in having(f"{module}.py"):
        return None
    return getattr(import_module(f"{__package__}.{agent}.{module}"), name, None)
