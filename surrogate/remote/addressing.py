"""Addresses such as `S@MACHINE`: which machine a name means, and adding that to a remote result."""

import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar, cast

from surrogate import hosts
from surrogate.hosts import naming
from surrogate.model.errors import BadInput, Error, Failed, command
from surrogate.model.results import Frozen, Result, audit_log
from surrogate.model.results.audit_log import LoggedAction
from surrogate.model.results.session import JournalRow
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.remote import ssh
from surrogate.store import machines_file
from surrogate.store.machines_file import ALL, Machine, Machines

T = TypeVar("T")

Groups = dict[Machine | None, list[str]]  # Here and in all of remote/, None is this machine.

# The attributes of a result that name a session, and the verbs that can be aimed at a machine.
_NAMES = (
    *("session", "alias", "previous_alias", "title", "key", "_key", "_origin"),
    *("owner", "_owner_title"),
)
_TAKE_SESSION = (
    *("type", "submit", "clear", "send", "answer", "cancel", "run", "interrupt", "restart"),
    *("read", "wait", "explain", "log", "queue", "pause", "resume", "handoff", "attach"),
)
_TAKE_MACHINE = (
    *("list", "who", "active", "stale", "log", "queue", "audit"),
    *("pause", "resume", "restart", "grant"),
)


def sessions_here(settings: Settings) -> list[Session]:
    """List this machine's sessions. One that only calls others needs no host, and then has none."""
    try:
        return hosts.sessions(settings)
    except Error as failure:
        if failure.code != "no-host":
            raise
        return []


def locate(settings: Settings, name: str, here: Sequence[Session]) -> tuple[Machine | None, str]:
    """Split a name into its machine and the name there. A session here with that name wins."""
    own, _, suffix = name.rpartition("@")
    if not own or naming.fitting(name, here):
        return None, name
    machines = machines_file.load(settings)
    if suffix not in (machines.own, *machines.others):
        return None, name
    if silence := naming.why_silent(name, here):
        message = f"{silence}, so {name!r} may be a session on this machine"
        raise Failed("unresponsive", message, [command("doctor")])
    return machines.others.get(suffix), own


def group_by_machine(settings: Settings, names: Sequence[str], here: Sequence[Session]) -> Groups:
    groups: Groups = {}
    for machine, name in (locate(settings, name, here) for name in names):
        groups.setdefault(machine, []).append(name)
    return groups


def chosen_machines(
    settings: Settings, names: Sequence[str]
) -> tuple[Machines, list[Machine | None]]:
    """The config, and the machines that `--machine` names. This one comes first."""
    machines = machines_file.load(settings)
    if unknown := [name for name in names if name not in (ALL, machines.own, *machines.others)]:
        known = ", ".join([machines.own, *machines.others])
        message = f"{machines_file.path(settings)} has no machine {unknown[0][:60]!r}, only {known}"
        raise Failed("no-machine", message, [command("machines")])
    wanted = [machines.own, *machines.others] if ALL in names else dict.fromkeys(names)
    found = [machines.others.get(name) for name in wanted]
    return machines, sorted(found, key=lambda machine: machine is not None)


def one_machine(settings: Settings, name: str) -> Machine | None:
    """The machine that `--machine` names, for a verb that takes just one."""
    if name == ALL:
        raise BadInput("name one machine for this")
    return chosen_machines(settings, [name])[1][0]


class Renamer(NamedTuple):
    """Rewrites a remote result, so that its names and commands work from this machine."""

    machine: Machine
    program: str  # This is surrogate's path there.

    def renamed(self, value: T) -> T:
        if isinstance(value, tuple):
            return cast(T, tuple(map(self.renamed, value)))
        if not isinstance(value, Frozen):
            return value
        changes = {key: self.renamed(item) for key, item in vars(value).items()}
        if isinstance(value, LoggedAction):
            changes |= self._of_action(value)
        elif "machine" in value._attributes:
            changes |= self._of_session(value)
        if isinstance(value, Result):
            changes |= self._of_result(value)
        return cast(T, type(value)(**changes))

    def name(self, name: str) -> str:
        return f"{name}@{self.machine.name}"

    def _of_session(self, value: Frozen) -> dict[str, Any]:
        keys = (*_NAMES, "id") if isinstance(value, JournalRow) else _NAMES
        changes = {key: self.name(vars(value)[key]) for key in keys if vars(value).get(key)}
        for key in ("sender", "_sender_title"):
            if (sender := vars(value).get(key)) and "@" not in sender:
                changes[key] = self.name(sender)
        return {**changes, "machine": self.machine.name}

    def _of_action(self, action: LoggedAction) -> dict[str, Any]:
        """Rename both parties. One on a third machine has that in its name already."""
        facts, changes = action.to_dict(), {"machine": self.machine.name}
        if not action.target_machine:
            changes["target_alias"] = self.name(audit_log.target(facts, with_name=False))
            if action.session:
                changes["session"] = self.name(action.session)
        if not action.actor_machine:
            changes["actor_alias"] = self.name(audit_log.actor(facts))
            if action.actor_session:
                changes["actor_session"] = self.name(action.actor_session)
        return changes

    def _of_result(self, result: Result) -> dict[str, Any]:
        changes: dict[str, Any] = {"next": [*map(self._command, result.next)]}
        if result.warnings:
            changes["warnings"] = [*map(self._sentence, result.warnings)]
        if result.error:
            changes["error"] = result.error._replace(message=self._sentence(result.error.message))
        return changes

    def _sentence(self, sentence: str) -> str:
        sentence = re.sub(
            r"(?<=`)surrogate [^`]*(?=`)", lambda found: self._command(found[0]), sentence
        )
        return f"on {self.machine.name}: {sentence}"

    def _command(self, line: str) -> str:
        """Rewrite a suggested command. Whatever the far end sent, only surrogate is run by it."""
        with suppress(ValueError):
            _, verb, *words = shlex.split(line)
            return self._with_machine(verb, words)
        return command("help")

    def _with_machine(self, verb: str, words: Sequence[str]) -> str:
        places = [index for index, word in enumerate(words) if not word.startswith("-")]
        if verb in _TAKE_SESSION and places:
            places = places if "--any" in words or verb == "restart" else places[:1]
            return command(verb, *(self.name(w) if n in places else w for n, w in enumerate(words)))
        if verb in _TAKE_MACHINE:
            return command(verb, *words, "--machine", self.machine.name)
        if verb == "help":
            return command(verb, *words)
        return ssh.for_person(self.machine, [self.program, verb, *words])
