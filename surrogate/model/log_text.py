"""How a logged action reads. What the log holds is only ever shown as text."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

Facts = Mapping[str, Any]

LINE_CHARS = 200  # The timeline shows so much of an action's text.
NO_OUTCOME = "no outcome"

_JOINERS = "\u200c\u200d"  # Emoji and some scripts need them, and they move nothing.


def line(facts: Facts, brief: bool = False) -> str:
    """The text comes last, so that it cannot pose as any other part."""
    said = text_of(facts) or str(facts.get("intent_reason") or "")
    if len(said) > LINE_CHARS:
        said = said[: LINE_CHARS - 1] + "…"
    if brief:
        start = local_time(facts["ts"], "%H:%M:%S")
    else:
        start = f"{local_time(facts['ts'])}  {facts.get('id') or '-'!s:<12}"
    behind = f" for {facts['for_agent']}" if facts.get("for_agent") else ""
    parties = f"{actor(facts)}{behind} → {target(facts, with_name=not brief)}"
    what = f"{facts.get('action', '')} [{facts['outcome']}]"
    return visible(f"{start}  {parties}  {what}  {said}".rstrip(" "))


def is_message(facts: Facts) -> bool:
    return facts.get("action") == "type" and facts.get("ui_hint") == "agent"


def text_of(facts: Facts) -> str:
    length = facts.get("detail_length")
    return str(facts.get("detail") or (f"({length} characters, never echoed)" if length else ""))


def actor(facts: Facts) -> str:
    return str(facts.get("actor_alias") or facts.get("actor_session") or "outside")


def target(facts: Facts, with_name: bool = True) -> str:
    alias, name = facts.get("target_alias"), facts.get("session")
    if with_name and alias and name and alias != name:
        return f"{alias} ({name})"
    return str(alias or name or "all")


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
