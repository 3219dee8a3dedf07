"""Reading machines.toml, which names this machine and says how to reach others over ssh."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from surrogate.model.caller import MACHINE
from surrogate.model.errors import Failed
from surrogate.model.settings import Settings
from surrogate.store import config_files

ALL = "all"
MOST = 100
USUAL_COMMAND = ("~/.local/bin/surrogate",)


class Machine(NamedTuple):
    name: str
    destination: str  # The argument for ssh.
    command: tuple[str, ...] = USUAL_COMMAND
    forward_agent: bool = False


class Machines(NamedTuple):
    own: str  # This machine's name.
    others: Mapping[str, Machine]


def path(settings: Settings) -> Path:
    return settings.config_dir / "machines.toml"


def load(settings: Settings) -> Machines:
    """Read the file. A missing one names no other machine."""
    return config_files.read_optional_toml(path(settings), _machines)


def own_name(settings: Settings) -> str:
    """This machine's name. A bad file gives the default, so that it keeps no remote caller out."""
    with suppress(Failed):
        return load(settings).own
    return _machines({}).own


def _machines(document: dict[str, Any]) -> Machines:
    config_files.check_keys(document, ("name", "machines"), "the file")
    host_name = re.sub(r"[^A-Za-z0-9_]+", "-", os.uname().nodename.partition(".")[0]).strip("-")
    own = _name(document["name"], "name") if "name" in document else host_name[:48] or "localhost"
    if not isinstance(tables := document.get("machines", {}), dict):
        raise ValueError("each machine starts with [machines.NAME], in single brackets")
    if len(tables) > MOST:
        raise ValueError(f"it has more than {MOST} machines")
    found = [_machine(_name(name, "a machine's name"), table) for name, table in tables.items()]
    # One file may serve all machines, and then each has an entry for itself.
    return Machines(own, {machine.name: machine for machine in found if machine.name != own})


def _machine(name: str, table: Any) -> Machine:
    place = f"[machines.{name}]"
    if isinstance(table, dict) and any(isinstance(value, dict) for value in table.values()):
        raise ValueError(f'a name with a dot needs quotes, as in [machines."{name}.example"]')
    config_files.check_keys(table, ("ssh", "command", "forward_agent"), place)
    destination = _word(table.get("ssh", name), f"ssh in {place}")
    if destination.startswith("-") or " " in destination:
        raise ValueError(f"ssh in {place} is one destination; its options go into ~/.ssh/config")
    given = table.get("command", [*USUAL_COMMAND])
    words = given if isinstance(given, list) and given else [given]
    command = tuple(_word(word, f"command in {place}") for word in words)
    if not isinstance(forward_agent := table.get("forward_agent", False), bool):
        raise ValueError(f"forward_agent in {place} is true or false, with no quotes")
    return Machine(name, destination, command, forward_agent)


def _name(value: object, what: str) -> str:
    if not re.fullmatch(MACHINE, name := _word(value, what)) or name == ALL:
        rule = f"up to 48 of A-Z, a-z, 0-9, _, . and -, and not {ALL!r}"
        raise ValueError(f"{name[:60]!r} cannot be {what}: use {rule}")
    return name


def _word(value: object, what: str) -> str:
    if not (isinstance(value, str) and value.strip()):
        raise ValueError(f"{what} must be a text in quotes, and not empty")
    if odd := [character for character in value.strip() if not character.isprintable()]:
        raise ValueError(f"{what} holds the invisible character {odd[0]!a}")
    return value.strip()
