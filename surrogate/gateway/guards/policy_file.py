"""Reads the rules of policy.toml, and matches them against a call.

What is not understood is an error, never a rule that does nothing.
"""

import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from surrogate.gateway.guards import target
from surrogate.gateway.guards.call import Call
from surrogate.identity.rights import Actor
from surrogate.model import keys
from surrogate.model.actions import ALSO_RULED_AS, TRAITS, Action, Trait
from surrogate.model.caller import RemotePolicy
from surrogate.model.errors import BadInput, Refused, Undecided
from surrogate.model.settings import Settings
from surrogate.model.states import Kind
from surrogate.model.verbs import action_name
from surrogate.store import config_files
from surrogate.system import paths, patterns, processes

ACTIONS = tuple(TRAITS)
KINDS = (Kind.AGENT, Kind.SHELL, Kind.UNKNOWN)
_CONDITIONS = ("target", "actor", "project", "kind", "action", "text")


class Rule(NamedTuple):
    place: str
    reason: str
    conditions: dict[str, list[str]]  # A condition holds if any of its values fits.
    calls_us: str = ""  # The rule is another machine's, which knows this one by this name.

    def is_about(self, actor: Actor) -> bool:
        wanted = self.conditions.get("actor")
        return wanted is None or _holds("actor", wanted, actor.names)

    def matches(self, call: Call) -> bool:
        # The text comes last, so that a slow pattern refuses only calls that its rule is about.
        asked = [key for key in _CONDITIONS if key in self.conditions]
        try:
            return all(_holds(key, self.conditions[key], self._facts(key, call)) for key in asked)
        except patterns.TooSlow as slow:
            message = f"{self.place} cannot be judged, so this is refused: {slow.message}"
            raise Refused("policy", message, call.ask_a_person()) from None

    def _facts(self, key: str, call: Call) -> list[str]:
        facts = _facts(key, call)
        is_far = key == "target" and self.calls_us
        return [*facts, *(f"{name}@{self.calls_us}" for name in facts if is_far)]


class Policy(NamedTuple):
    path: Path
    rules: list[Rule]
    per_hour: int | None


def load(settings: Settings, path: Path) -> Policy:
    try:
        return config_files.read_toml(path, lambda document: _policy(settings, document, path))
    except config_files.Unusable as cause:
        message = f"all input is refused until {path} is mended: {cause}"
        raise Undecided("policy", message, "surrogate doctor") from None


def remote_rules(settings: Settings, policy: RemotePolicy) -> list[Rule]:
    """The rules of the caller's machine."""
    try:
        return [
            _rule(settings, rule["conditions"], 0, Path())._replace(
                place=rule["place"], reason=rule["reason"], calls_us=policy["calls_us"]
            )
            for rule in policy["rules"]
        ]
    except ValueError as cause:
        message = f"the policy of the caller's machine cannot be judged here: {cause}"
        raise Undecided("policy", message, "surrogate doctor") from None


def _policy(settings: Settings, document: dict[str, Any], path: Path) -> Policy:
    config_files.check_keys(document, ("deny", "rate"), "the file")
    denials, rate = document.get("deny", []), document.get("rate", {})
    if not isinstance(denials, list):
        raise ValueError("each rule starts with [[deny]], in double brackets")
    rules = [_rule(settings, table, number, path) for number, table in enumerate(denials, 1)]
    config_files.check_keys(rate, ("per_hour",), "[rate]")
    per_hour = rate.get("per_hour")
    if per_hour is not None and (type(per_hour) is not int or per_hour < 0):
        raise ValueError("per_hour must be a whole number, 0 or more")
    return Policy(path, rules, per_hour)


def _rule(settings: Settings, table: Any, number: int, path: Path) -> Rule:
    name = f"deny rule {number}"
    config_files.check_keys(table, (*_CONDITIONS, "reason"), name)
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
        value = action_name(value)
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


def _holds(key: str, values: list[str], facts: list[str]) -> bool:
    if key == "text":
        texts = list(dict.fromkeys(facts))
        return any(patterns.compiled(v, re.MULTILINE).first(texts) is not None for v in values)
    return any(wanted == fact or fnmatchcase(fact, wanted) for wanted in values for fact in facts)


def _facts(key: str, call: Call) -> list[str]:
    """What a condition is compared with."""
    seen = call.seen
    if key == "target":
        return seen.session.all_names
    if key == "actor":
        return call.actor.names
    if key == "project":
        folder = call.request.cwd or processes.cwd(seen.program.pid or seen.session.pid)
        root = (paths.git_root(folder) or folder) if folder else ""
        roots = {root, root and paths.main_checkout(root)}
        return [*roots, *(Path(each).name for each in roots)]
    if key == "text" and call.action.has(Trait.BY_HAND):
        return []
    if key == "text" and call.request.use:  # A rule on `answer` sees the choice.
        return [call.request.text, "yes"]
    if key == "text":  # What earlier calls left on the line counts too, and what `send` spells.
        target.adds_to_unseen_line(call, "policy")
        earlier = call.state.get("line", "")
        spelled = [keys.line_after(line, call.data) for line in ("", earlier)]
        return [call.request.text, *(spelled if call.action.adds_to_line else ())]
    if key == "kind":
        return [seen.kind]
    # A free answer reaches the model as a message does.
    also = Action.TYPE if call.request.free_text else ALSO_RULED_AS.get(call.named_action, "")
    return [call.named_action, also]
