"""One action, folded from all of its records."""

from collections.abc import Mapping, Sequence
from typing import Any

from surrogate.audit.entry import ALLOW, ATTEMPT, DENY, FAIL, QUEUED, REPEATED, RESULT
from surrogate.model.caller import Via
from surrogate.model.results.audit_log import NO_OUTCOME, LoggedAction
from surrogate.system.json_io import Record

CHAIN_KEYS = ("v", "seq", "prev", "hash", "after_torn")
_ENDS_OF_WAITING = ("expired", "cancelled", "uncertain")


def folded(records: Sequence[Mapping[str, Any]]) -> LoggedAction:
    """It has the time of its first record, and the latest word on everything else."""
    facts: Record = {}
    for record in records:
        facts |= {key: value for key, value in record.items() if key not in CHAIN_KEYS}
    decided = [record for record in records if record.get("decision") != RESULT]
    verdict = decided[-1] if decided else {"decision": ALLOW}  # Only what was allowed has a result.
    facts |= {
        "ts": records[0].get("ts"),
        "decision": verdict.get("decision"),
        "reason": verdict.get("reason", ""),
    }
    if facts["decision"] == ALLOW and "message" not in verdict:
        facts.pop("message", None)  # An earlier request was cut off, and then it was asked again.
    return LoggedAction._from_log({**facts, "outcome": _outcome(facts)})


def _outcome(facts: Record) -> str:
    decision, delivery = facts.get("decision"), facts.get("delivery") or "none"
    if "exit_code" in facts:
        return "ended" if facts["exit_code"] is None else f"exit {facts['exit_code']}"
    if decision == ATTEMPT:
        return NO_OUTCOME
    if decision == QUEUED:
        return f"queued: {facts.get('reason')}"
    if facts.get("reason") in _ENDS_OF_WAITING and facts.get("via") == Via.QUEUE:
        return str(facts["reason"])
    if decision == DENY:
        return f"refused: {facts.get('reason')}"
    if decision == FAIL:
        return f"failed: {facts.get('reason')}"
    if decision == ALLOW and facts.get("reason") == REPEATED:
        return REPEATED
    if decision == ALLOW:
        return "done" if delivery == "none" else str(delivery)
    return str(decision)
