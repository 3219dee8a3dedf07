"""The person's own brakes. They can add to the refusals of other guards, but lift none."""

import time
from pathlib import Path

from surrogate.audit import entry
from surrogate.gateway.guards.call import Call
from surrogate.identity.rights import PERSON, Actor
from surrogate.model.actions import Action, Trait
from surrogate.model.caller import Via
from surrogate.model.durations import HOUR
from surrogate.model.errors import Refused, command
from surrogate.model.settings import Settings
from surrogate.model.states import Kind
from surrogate.store import session_state, xdg_folders

SYSTEM_POLICY = Path("/etc/surrogate/policy.toml")
_POLICY = "policy.toml"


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


def paused(call: Call) -> None:
    everything = session_state.pause_file(call.settings).exists()
    is_paused = everything or call.memory.get("paused")
    if not (is_paused and minds_pause(call.action, call.actor, call.request.unattended)):
        return
    what = "all input" if everything else f"input to {call.alias}"
    if call.memory.get("lost") and not everything:
        what = f"the state of {call.alias} was damaged, so {what}"
    raise pause_refusal(what)


def lost_state(call: Call) -> None:
    """This comes early, since later guards would take surrogate's forgotten text for a person's."""
    if call.memory.get("lost"):
        session_state.check_format(call.seen.session, call.memory)
        paused(call)


def minds_pause(action: Action, actor: Actor, unattended: bool = False) -> bool:
    if action.has(Trait.RENAMES, Trait.KEEPS_OUTPUT) or actor.at_page:
        return False
    # A person who has paused a runaway agent may still end it, and clear up.
    return not action.has(Trait.KILLS, Trait.DROPS_OUTPUT) or unattended or bool(actor.agent)


def pause_refusal(what: str) -> Refused:
    message = f"{what} is paused; a person can lift that with `surrogate resume`"
    return Refused("paused", message, command("audit", "--action", "pause"))


def policy(call: Call) -> None:
    files, brought = policy_files(call.settings), call.context.caller.policy
    if not (files or brought):
        return
    from surrogate.gateway.guards import policy_file

    # A script or an agent may have been given a policy that is meant for it alone.
    is_persons = call.actor.kind == PERSON and not call.request.dry_run
    if is_persons and call.settings.config_dir / _POLICY in files:
        xdg_folders.announce_config(call.settings)
    rules = [rule for file in files for rule in policy_file.load(call.settings, file).rules]
    rules += policy_file.brought(call.settings, brought) if brought else []
    if rule := next((rule for rule in rules if rule.matches(call)), None):
        raise Refused("policy", f"{rule.place} denies this: {rule.reason}", call.ask_a_person())


def is_agent_to_agent(call: Call) -> bool:
    return (
        call.action.has(Trait.TYPES_TEXT)
        and call.seen.kind == Kind.AGENT
        and bool(call.actor.agent)
    )


def rate(call: Call) -> None:
    files, brought = policy_files(call.settings), call.context.caller.policy
    if not (files or brought) or not is_agent_to_agent(call):
        return
    from surrogate.audit import log
    from surrogate.gateway.guards import policy_file

    policies = [policy_file.load(call.settings, file) for file in files]
    limits = [(p.per_hour, str(p.path)) for p in policies if p.per_hour is not None]
    limits += [(each["per_hour"], each["place"]) for each in brought["limits"]] if brought else []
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
            f"you have sent {call.alias} {sent} messages in the last hour, the limit of "
            f"[rate] in {path}; stop, and tell a person"
        )
        raise Refused("rate", message, call.command("handoff"))
