"""Reading policy.toml. What is not understood is an error, never a rule that does nothing."""

import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from surrogate.audit.entry import ACTION_OF_VERB
from surrogate.gateway.guards import keyboard
from surrogate.gateway.guards.call import Call
from surrogate.model import keys
from surrogate.model.actions import ALSO_RULED_AS, TRAITS, Trait
from surrogate.model.errors import BadInput, Refused, Undecided
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import Kind
from surrogate.model.struct import Struct
from surrogate.store import toml_files
from surrogate.system import paths, patterns, processes

ACTIONS = tuple(TRAITS)
KINDS = (Kind.AGENT, Kind.SHELL, Kind.UNKNOWN)

_CONDITIONS = ("target", "actor", "project", "kind", "action", "text")


class Rule(Struct):
    place: str
    reason: str
    conditions: dict[str, list[str]]  # A condition holds if any of its values fits.

    def matches(self, call: Call) -> bool:
        # The text comes last, so that a slow pattern refuses only calls that its rule is about.
        asked = [key for key in _CONDITIONS if key in self.conditions]
        try:
            return all(_holds(key, self.conditions[key], _facts(key, call)) for key in asked)
        except patterns.TooSlow as slow:
            message = f"{self.place} cannot be judged, so this is refused: {slow.message}"
            raise Refused("policy", message, call.ask_a_person()) from None


class Policy(Struct):
    path: Path
    rules: list[Rule]
    per_hour: int | None


def load(settings: Settings, path: Path) -> Policy:
    try:
        return toml_files.read(path, lambda document: _policy(settings, document, path))
    except toml_files.Unusable as cause:
        message = f"all input is refused until {path} is mended: {cause}"
        raise Undecided("policy", message, "surrogate doctor") from None


def _policy(settings: Settings, document: dict[str, Any], path: Path) -> Policy:
    _only(document, ("deny", "rate"), "the file")
    denials, rate = document.get("deny", []), document.get("rate", {})
    if not isinstance(denials, list):
        raise ValueError("each rule starts with [[deny]], in double brackets")
    rules = [_rule(settings, table, number, path) for number, table in enumerate(denials, 1)]
    _only(rate, ("per_hour",), "[rate]")
    per_hour = rate.get("per_hour")
    if per_hour is not None and (type(per_hour) is not int or per_hour < 0):
        raise ValueError("per_hour must be a whole number, 0 or more")
    return Policy(path, rules, per_hour)


def _rule(settings: Settings, table: Any, number: int, path: Path) -> Rule:
    name = f"deny rule {number}"
    _only(table, (*_CONDITIONS, "reason"), name)
    conditions = {}
    for key, value in table.items():
        values = value if isinstance(value, list) and key != "reason" else [value]
        if not values or not all(isinstance(item, str) and item.strip() for item in values):
            raise ValueError(f"{key} in {name} must be text, or a list of texts")
        conditions[key] = [_checked(settings, key, item, name) for item in values]
    reason = conditions.pop("reason", ["no reason is given"])[0]
    return Rule(f"{name} of {path}", reason, conditions)


def _checked(settings: Settings, key: str, value: str, name: str) -> str:
    if key != "reason" and "\xa0" in value:  # It looks like a space, and comes from web pages.
        raise ValueError(f"{key} in {name} holds a no-break space; type a plain one")
    if key != "text":
        value = value.strip()
    if key == "action":
        value = ACTION_OF_VERB.get(value, value)
    if key == "project":
        value = settings.expanded(value).rstrip("/") or "/"
    if (known := {"action": ACTIONS, "kind": KINDS}.get(key)) and value not in known:
        raise ValueError(f"{key} {value!r} in {name} is none of {', '.join(known)}")
    if key == "text":
        if "\b" in value:
            raise ValueError(
                f"text in {name} needs single quotes: in double ones \\b is a backspace"
            )
        try:
            patterns.compiled(value, re.MULTILINE)
        except BadInput as error:
            cause = error.message.removeprefix(f"{value!r} ")
            raise ValueError(f"text in {name} {cause}") from None
    return value


def _only(table: Any, known: tuple[str, ...], where: str) -> None:
    if not isinstance(table, dict):
        raise ValueError(f"{where} must be a table")
    if unknown := [key for key in table if key not in known]:
        raise ValueError(f"unknown key {unknown[0]!r} in {where}; the keys are {', '.join(known)}")


def _holds(key: str, values: list[str], facts: list[str]) -> bool:
    if key == "text":
        texts = list(dict.fromkeys(facts))
        return any(patterns.compiled(v, re.MULTILINE).first(texts) is not None for v in values)
    return any(wanted == fact or fnmatchcase(fact, wanted) for wanted in values for fact in facts)


def _facts(key: str, call: Call) -> list[str]:
    """What a condition is compared with."""
    seen = call.seen
    if key == "target":
        return _names(seen.session)
    if key == "actor":
        actor = call.actor
        # The agent behind a shell still counts once its own session has gone.
        behind = [actor.agent["name"]] if actor.agent and actor.in_agents_shell else []
        return [*(name for own in actor.own for name in _names(own)), *behind] or [actor.alias]
    if key == "project":
        folder = call.request.cwd or processes.cwd(seen.program.pid or seen.session.pid)
        root = (paths.git_root(folder) or folder) if folder else ""
        roots = {root, root and paths.main_checkout(root)}
        return [*roots, *(Path(each).name for each in roots)]
    if key == "text" and call.action.has(Trait.BY_HAND):
        return []
    if key == "text":  # What earlier calls left on the line counts too, and what `send` spells.
        keyboard.adds_to_unseen_line(call, "policy")
        earlier = call.memory.get("line", "")
        spelled = [keys.line_after(line, call.data) for line in ("", earlier)]
        return [call.request.text, *(spelled if call.action.adds_to_line else ())]
    return [seen.kind] if key == "kind" else [call.action, ALSO_RULED_AS.get(call.action, "")]


def _names(session: Session) -> list[str]:
    names = [session.name, session.alias, *session.other_names]
    hosts = [session.host, *[f"tmux/{session.server}"] * bool(session.socket)]
    names += [session.wide_alias] * bool(session.socket)
    return [*names, *(f"{host}:{name}" for host in hosts for name in names)]
