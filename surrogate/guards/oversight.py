"""The person's own brakes. They come after the built-in guards, so they can only add refusals."""

import time
from pathlib import Path

from surrogate import memory, paths
from surrogate.audit import entry, log
from surrogate.durations import HOUR
from surrogate.guards.case import Case
from surrogate.observe import state
from surrogate.result import Refusal, command

SYSTEM_POLICY = Path("/etc/surrogate/policy.toml")


def policy_files() -> list[Path]:
    """Those that exist, or may: a dead link or a closed folder is an unreadable policy."""
    found = []
    for path in (SYSTEM_POLICY, paths.config_dir() / "policy.toml"):
        try:
            path.lstat()
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            pass
        found.append(path)
    return found


def paused(case: Case) -> None:
    everything = memory.pause_file().exists()
    if case.action == "rename" or not (everything or case.memory.get("paused")):
        return
    if case.action == "prune" and not case.request.unattended and not case.caller.agent:
        return  # a person who has paused a runaway agent may still end it
    what = "all input" if everything else f"input to {case.alias}"
    message = f"{what} is paused; a person can lift that with `surrogate resume`"
    if case.memory.get("lost") and not everything:
        message = f"the state of {case.alias} was damaged, so {message}"
    raise Refusal("paused", message, command("audit", "--action", "pause"))


def policy(case: Case) -> None:
    if not (files := policy_files()):
        return
    from surrogate.guards import policy_file

    for loaded in map(policy_file.load, files):
        if rule := next((rule for rule in loaded.rules if rule.matches(case)), None):
            way = "surrogate help new" if case.action == "new" else case.command("handoff")
            raise Refusal("policy", f"{rule.place} denies this: {rule.reason}", way)


def is_agent_to_agent(case: Case) -> bool:
    return case.action == "type" and case.seen.kind == state.AGENT and bool(case.caller.agent)


def rate(case: Case) -> None:
    if not (files := policy_files()) or not is_agent_to_agent(case):
        return
    from surrogate.guards import policy_file

    limits = [(p.per_hour, p.path) for p in map(policy_file.load, files) if p.per_hour is not None]
    if not limits:
        return
    limit, path = min(limits)
    same, recent = (case.caller.owner, case.seen.session.key), log.since(time.time() - HOUR)
    records = [r for r in recent if (r.get("from_agent"), r.get("target_key")) == same]
    refused = {r.get("id") for r in records if r.get("decision") == entry.DENY}
    sent = sum(r.get("decision") == entry.ATTEMPT and r.get("id") not in refused for r in records)
    if sent >= limit:
        message = (
            f"you have sent {case.alias} {sent} messages in the last hour, the limit of "
            f"[rate] in {path}; stop, and tell a person"
        )
        raise Refusal("rate", message, case.command("handoff"))
