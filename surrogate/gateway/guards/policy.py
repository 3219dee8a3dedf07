"""The person's own brakes: a pause, the rules and rate in policy.toml, and DCG.

They can add to the refusals of other guards, but lift none. DCG, the destructive command guard, is
asked only if the user has installed it.
"""

import time
from pathlib import Path
from typing import NamedTuple

from surrogate import store
from surrogate.audit import entry
from surrogate.gateway.guards import target
from surrogate.gateway.guards.call import Call
from surrogate.identity.rights import PERSON, Actor
from surrogate.model import keys
from surrogate.model.actions import Action, Trait
from surrogate.model.caller import Via
from surrogate.model.durations import HOUR
from surrogate.model.errors import Error, Refused, Undecided, command
from surrogate.model.settings import Settings
from surrogate.model.states import Kind
from surrogate.store import session_state, xdg_folders
from surrogate.system import json_io, programs

DCG_TIMEOUT = 5.0
_ITS_OWN_FLAGS = ("-h", "--help", "-V", "--version")  # DCG obeys these even after `--`.
SYSTEM_POLICY = Path("/etc/surrogate/policy.toml")
_POLICY = "policy.toml"


def paused(call: Call) -> None:
    everything = session_state.pause_file(call.settings).exists()
    # An agent may not bring back what a person has paused and then ended.
    is_spared = call.request.keeps_pause and not (call.actor.agent or call.state.get("lost"))
    is_paused = everything or (call.state.get("paused") and not is_spared)
    if not (is_paused and minds_pause(call.action, call.actor, call.request.unattended)):
        return
    what = "all input" if everything else f"input to {call.title}"
    if call.state.get("lost") and not everything:
        what = f"the state of {call.title} was damaged, so {what}"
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
    is_clearing_up = action.has(Trait.KILLS, Trait.DROPS_OUTPUT, Trait.SETS_OPTIONS)
    return not is_clearing_up or unattended or bool(actor.agent)


def pause_refusal(what: str) -> Refused:
    message = f"{what} is paused; a person can lift that with `surrogate resume`"
    return Refused("paused", message, command("audit", "--action", "pause"))


def policy(call: Call) -> None:
    """Refuse a call that a rule denies, of this machine's policy or of the caller's."""
    files, remote = policy_files(call.settings), call.context.caller.policy
    if not (files or remote):
        return
    from surrogate.gateway.guards import policy_file  # Most callers have no policy.

    # A script or an agent may have been given a policy that is meant for it alone.
    is_persons = call.actor.kind == PERSON and not call.request.dry_run
    if is_persons and call.settings.config_dir / _POLICY in files:
        xdg_folders.announce_config(call.settings)
    rules = [rule for file in files for rule in policy_file.load(call.settings, file).rules]
    rules += policy_file.remote_rules(call.settings, remote) if remote else []
    if rule := next((rule for rule in rules if rule.matches(call)), None):
        raise Refused("policy", f"{rule.place} denies this: {rule.reason}", call.ask_a_person())


def rate(call: Call) -> None:
    """Refuse a message between two agents that is over the hourly limit."""
    files, remote = policy_files(call.settings), call.context.caller.policy
    if not (files or remote):
        return
    from surrogate.audit import log
    from surrogate.gateway.guards import policy_file

    policies = [policy_file.load(call.settings, file) for file in files]
    limits = [(p.per_hour, str(p.path)) for p in policies if p.per_hour is not None]
    limits += [(each["per_hour"], each["place"]) for each in remote["limits"]] if remote else []
    if not limits:
        return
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
            f"you have sent {call.title} {sent} messages in the last hour, the limit of "
            f"[rate] in {path}; stop, and tell a person"
        )
        raise Refused("rate", message, call.command("handoff"))


def is_agent_to_agent(call: Call) -> bool:
    return (
        (call.action.has(Trait.TYPES_TEXT) or bool(call.request.free_text))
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


def dcg_version(settings: Settings) -> object:
    """A cheap reading that changes when DCG is installed, replaced or removed."""
    program = settings.which("dcg")
    return program and (program, store.version(Path(program)))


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
