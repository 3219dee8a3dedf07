"""The person's own brakes: a pause, the rules and rate in policy.toml, and DCG.

They can add to the refusals of other guards, but lift none. DCG, the destructive command guard, is
asked only if the user has installed it. What is not understood in a policy is an error, never a
rule that does nothing.
"""

import re
import time
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from surrogate.audit import entry
from surrogate.gateway.guards import target
from surrogate.gateway.guards.call import Call
from surrogate.identity.rights import PERSON, Actor
from surrogate.model import keys
from surrogate.model.actions import ALSO_RULED_AS, TRAITS, Action, Trait
from surrogate.model.caller import RemotePolicy, Via
from surrogate.model.durations import HOUR
from surrogate.model.errors import BadInput, Error, Refused, Undecided, command
from surrogate.model.settings import Settings
from surrogate.model.states import Kind
from surrogate.model.verbs import action_name
from surrogate.store import config_files, session_state, xdg_folders
from surrogate.system import json_io, paths, processes, programs

DCG_TIMEOUT = 5.0
_ITS_OWN_FLAGS = ("-h", "--help", "-V", "--version")  # DCG obeys these even after `--`.

ACTIONS = tuple(TRAITS)
KINDS = (Kind.AGENT, Kind.SHELL, Kind.UNKNOWN)
_CONDITIONS = ("target", "actor", "project", "kind", "action", "text")
SYSTEM_POLICY = Path("/etc/surrogate/policy.toml")
_POLICY = "policy.toml"


def paused(call: Call) -> None:
    everything = session_state.pause_file(call.settings).exists()
    is_paused = everything or call.state.get("paused")
    if not (is_paused and minds_pause(call.action, call.actor, call.request.unattended)):
        return
    what = "all input" if everything else f"input to {call.alias}"
    if call.state.get("lost") and not everything:
        what = f"the state of {call.alias} was damaged, so {what}"
    raise pause_refusal(what)


def lost_state(call: Call) -> None:
    """Refuse while the session's state is lost.

    It is asked early, since later guards would take surrogate's forgotten text for a person's.
    """
    if call.state.get("lost"):
        session_state.check_format(call.seen.session, call.state)
        paused(call)


def minds_pause(action: Action, actor: Actor, unattended: bool = False) -> bool:
    """Whether a pause stops this action of this caller."""
    if action.has(Trait.RENAMES, Trait.KEEPS_OUTPUT) or actor.at_page:
        return False
    # A person who has paused a runaway agent may still end it, and clear up.
    return not action.has(Trait.KILLS, Trait.DROPS_OUTPUT) or unattended or bool(actor.agent)


def pause_refusal(what: str) -> Refused:
    message = f"{what} is paused; a person can lift that with `surrogate resume`"
    return Refused("paused", message, command("audit", "--action", "pause"))


def policy(call: Call) -> None:
    """Refuse a call that a rule denies, of this machine's policy or of the caller's."""
    files, remote = policy_files(call.settings), call.context.caller.policy
    if not (files or remote):
        return

    # A script or an agent may have been given a policy that is meant for it alone.
    is_persons = call.actor.kind == PERSON and not call.request.dry_run
    if is_persons and call.settings.config_dir / _POLICY in files:
        xdg_folders.announce_config(call.settings)
    rules = [rule for file in files for rule in load_policy(call.settings, file).rules]
    rules += remote_rules(call.settings, remote) if remote else []
    if rule := next((rule for rule in rules if rule.matches(call)), None):
        raise Refused("policy", f"{rule.place} denies this: {rule.reason}", call.ask_a_person())


def rate(call: Call) -> None:
    """Refuse a message between two agents that is over the hourly limit."""
    files, remote = policy_files(call.settings), call.context.caller.policy
    policies = [load_policy(call.settings, file) for file in files]
    limits = [(p.per_hour, str(p.path)) for p in policies if p.per_hour is not None]
    limits += [(each["per_hour"], each["place"]) for each in remote["limits"]] if remote else []
    if not limits:
        return
    from surrogate.audit import log

    limit, path = min(limits)
    records = [
        record
        for record in log.since(call.settings, time.time() - HOUR)
        if record.get("from_agent") in call.actor.owners
        and record.get("target_key") == call.seen.session.key
    ]
    # A message that waits counts against new ones, but not against those ahead of it.
    counted = (entry.ATTEMPT,) if call.actor.via == Via.QUEUE else (entry.ATTEMPT, entry.QUEUED)
    refused = {r.get("id") for r in records if r.get("decision") == entry.DENY}
    tried = {r.get("id") for r in records if r.get("decision") in counted}
    if (sent := len(tried - refused - {call.id})) >= limit:
        message = (
            f"you have sent {call.alias} {sent} messages in the last hour, the limit of "
            f"[rate] in {path}; stop, and tell a person"
        )
        raise Refused("rate", message, call.command("handoff"))


def is_agent_to_agent(call: Call) -> bool:
    return (
        call.action.has(Trait.TYPES_TEXT)
        and call.seen.kind == Kind.AGENT
        and bool(call.actor.agent)
    )


class Objection(NamedTuple):
    cause: str
    is_denial: bool = False  # Otherwise DCG gave no verdict.


def dcg(call: Call) -> None:
    if not call.settings.which("dcg"):
        return
    target.adds_to_unseen_line(call, "dcg")
    # A command can be spelled over several calls, so it is also judged with what came before.
    earlier = "" if call.action.has(Trait.RUNS_COMMAND) else call.state.get("line", "")
    if call.action.sends_raw_keys:
        readings = [keys.line_after(line, call.data) for line in ("", earlier)]
    else:
        readings = [line + call.request.text for line in ("", earlier)]
    for reading in dict.fromkeys(reading.strip("\n") for reading in readings):
        if reading.strip() and (found := dcg_objection(call.settings, reading)):
            kind = Refused if found.is_denial else Undecided
            raise kind("dcg", found.cause, call.ask_a_person())


def dcg_objection(settings: Settings, text: str) -> Objection | None:
    """Why this text may not run. Only DCG's JSON is a verdict: its status means many things."""
    if not (program := settings.which("dcg")):
        return None
    # Variables, and files at the folder's git root, change its answers; an agent can write both.
    env = {key: value for key, value in settings.environment.items() if not key.startswith("DCG_")}
    if text in _ITS_OWN_FLAGS:
        text += " "
    argv = [settings.absolute(program), "--robot", "test", "--", text]
    try:
        done = programs.run(argv, env=env, cwd="/", timeout=DCG_TIMEOUT, label="test")
    except (Error, OSError, ValueError) as error:
        return Objection(f"DCG could not judge the text: {error}")
    verdict = json_io.object_in(done.out.encode()) or {}
    if verdict.get("decision") == "deny":
        cause = f"DCG denies this ({verdict.get('rule_id')}): {verdict.get('reason')}"
        return Objection(cause, is_denial=True)
    if verdict.get("decision") == "allow" and done.status == 0:
        return None
    return Objection(f"DCG gave no verdict (exit status {done.status})")


def policy_files(settings: Settings) -> list[Path]:
    """The files that exist, or may. A dead link or a closed folder is an unreadable policy."""
    found = []
    of_user = (folder / _POLICY for folder in xdg_folders.config_folders(settings))
    for path in (SYSTEM_POLICY, *of_user):
        try:
            path.lstat()
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            pass
        found.append(path)
    return found


class Rule(NamedTuple):
    place: str
    reason: str
    conditions: dict[str, list[str]]  # A condition holds if any of its values fits.
    calls_us: str = ""  # The rule is another machine's, which knows this one by this name.

    def is_about(self, actor: Actor) -> bool:
        wanted = self.conditions.get("actor")
        return wanted is None or _holds("actor", wanted, actor.names)

    def matches(self, call: Call) -> bool:
        from surrogate.system import patterns  # Most calls meet no rule.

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


def load_policy(settings: Settings, path: Path) -> Policy:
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
        from surrogate.system import patterns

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
        from surrogate.system import patterns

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
    if key == "text":  # What earlier calls left on the line counts too, and what `send` spells.
        target.adds_to_unseen_line(call, "policy")
        earlier = call.state.get("line", "")
        spelled = [keys.line_after(line, call.data) for line in ("", earlier)]
        return [call.request.text, *(spelled if call.action.adds_to_line else ())]
    return [seen.kind] if key == "kind" else [call.action, ALSO_RULED_AS.get(call.action, "")]
