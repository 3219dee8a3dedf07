"""One action, folded from its records, and how it reads. Logged text is only ever shown as text."""

from datetime import datetime
from typing import NamedTuple

from surrogate.audit.entry import ALLOW, ATTEMPT, DENY, FAIL, RESULT
from surrogate.system.jsonl import Record

LINE_CHARS = 200  # of the text, in the timeline
NO_OUTCOME = "no outcome"

_CHAIN_KEYS = ("v", "seq", "prev", "hash", "after_torn")
_JOINERS = "\u200c\u200d"  # emoji and some scripts need them, and they move nothing


class Action(NamedTuple):
    records: list[Record]  # oldest first

    def merged(self) -> Record:
        """Its start's time, and the latest word on everything else."""
        merged: Record = {}
        for record in self.records:
            merged |= {key: value for key, value in record.items() if key not in _CHAIN_KEYS}
        decided = [record for record in self.records if record.get("decision") != RESULT]
        # Only an action that was allowed has a result.
        verdict = decided[-1] if decided else {"decision": ALLOW}
        return merged | {
            "ts": self.records[0].get("ts"),
            "decision": verdict.get("decision"),
            "reason": verdict.get("reason", ""),
        }

    def fields(self) -> Record:
        merged = self.merged()
        return {**merged, "outcome": outcome(merged)}

    def line(self, brief: bool = False) -> str:
        """The text comes last, so that it cannot pose as any other part."""
        facts = self.merged()
        said = text_of(facts) or str(facts.get("intent_reason") or "")
        if len(said) > LINE_CHARS:
            said = said[: LINE_CHARS - 1] + "…"
        if brief:
            start = local_time(facts["ts"], "%H:%M:%S")
        else:
            start = f"{local_time(facts['ts'])}  {facts.get('id') or '-'!s:<12}"
        behind = f" for {facts['for_agent']}" if facts.get("for_agent") else ""
        parties = f"{actor(facts)}{behind} → {target(facts, with_name=not brief)}"
        what = f"{facts.get('action', '')} [{outcome(facts)}]"
        return visible(f"{start}  {parties}  {what}  {said}".rstrip(" "))


def text_of(facts: Record) -> str:
    length = facts.get("detail_length")
    return str(facts.get("detail") or (f"({length} characters, never echoed)" if length else ""))


def actor(facts: Record) -> str:
    return str(facts.get("actor_alias") or facts.get("actor_session") or "outside")


def target(facts: Record, with_name: bool = True) -> str:
    alias, name = facts.get("target_alias"), facts.get("session")
    if with_name and alias and name and alias != name:
        return f"{alias} ({name})"
    return str(alias or name or "all")


def outcome(facts: Record) -> str:
    decision, delivery = facts.get("decision"), facts.get("delivery") or "none"
    if "exit_code" in facts:
        return "ended" if facts["exit_code"] is None else f"exit {facts['exit_code']}"
    if decision == ATTEMPT:
        return NO_OUTCOME
    if decision == DENY:
        return f"refused: {facts.get('reason')}"
    if decision == FAIL:
        return f"failed: {facts.get('reason')}"
    if decision == ALLOW:
        return "done" if delivery == "none" else str(delivery)
    return str(decision)


def moment(stamp: object) -> datetime | None:
    try:
        return datetime.fromisoformat(str(stamp)).astimezone()
    except (ValueError, OverflowError):
        return None


def local_time(stamp: object, layout: str = "%Y-%m-%d %H:%M:%S") -> str:
    when = moment(stamp)
    return when.strftime(layout) if when else "?"


def visible(text: str) -> str:
    """With line breaks, control characters and bidi marks spelled out, as in `\\x1b`."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in _JOINERS else ascii(c)[1:-1] for c in text)
