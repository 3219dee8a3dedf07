"""How a logged action reads. What the log holds is only ever shown as text."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

Facts = Mapping[str, Any]

LINE_CHARS = 200  # The timeline shows so much of an action's text.
NO_OUTCOME = "no outcome"

_SOURCES = {"queue": " (from the queue)", "web": " (from the page)", "ssh": " (over ssh)"}
_JOINERS = "\u200c\u200d"  # Emoji and some scripts need them, and they move nothing.


def line(facts: Facts, brief: bool = False) -> str:
    """The text comes last, so that it cannot pose as any other part."""
    said = _cut(text_of(facts) or str(facts.get("intent_reason") or ""))
    if brief:
        start = local_time(facts["ts"], "%H:%M:%S")
    else:
        start = f"{local_time(facts['ts'])}  {facts.get('id') or '-'!s:<12}"
    behind = f" for {facts['for_agent']}" if facts.get("for_agent") else ""
    parties = f"{actor(facts)}{behind} → {target(facts, with_name=not brief)}"
    source = _SOURCES.get(str(facts.get("via")), "")
    what = f"{facts.get('action', '')}{source} [{facts['outcome']}]"
    return visible(f"{start}  {parties}  {what}  {said}".rstrip(" "))


def event_line(facts: Facts, brief: bool = False) -> str:
    """As in `line`, what a session has said comes last."""
    need, code = facts.get("need") or {}, facts.get("exit_code")
    how = need.get("kind") or facts.get("reason") or (None if code is None else f"exit {code}")
    how = "interrupted" if facts.get("interrupted") else how
    how = "guessed" if facts.get("guessed") else how
    said = need.get("detail") or facts.get("reply") or facts.get("message") or facts.get("command")
    start = local_time(facts["ts"], "%H:%M:%S") if brief else local_time(facts["ts"])
    name = target({"target_alias": facts["alias"], "session": facts["session"]}, not brief)
    what = f"{facts['event']} [{how}]" if how else facts["event"]
    return visible(f"{start}  {name}  {what}  {_cut(said or '')}".rstrip(" "))


def _cut(said: str) -> str:
    return said[: LINE_CHARS - 1] + "…" if len(said) > LINE_CHARS else said


def record_id(written: str) -> str:
    """An id as a caller has copied it, perhaps from a bookend."""
    return visible(written).removeprefix("id=").lower()


def is_message(facts: Facts) -> bool:
    return facts.get("action") == "type" and facts.get("ui_hint") == "agent"


def text_of(facts: Facts) -> str:
    if choice := facts.get("choice"):
        return f"{choice}: {facts['asked']}" if facts.get("asked") else str(choice)
    length = facts.get("detail_length")
    if facts.get("action") in ("keys", "secret"):
        count = f"({length} key{'s' * (length != 1)})"
        return f"{count} at: {facts['asked']}" if facts.get("asked") else count
    return str(facts.get("detail") or (f"({length} characters, never echoed)" if length else ""))


def actor(facts: Facts) -> str:
    return str(facts.get("actor_alias") or facts.get("actor_session") or "outside")


def target(facts: Facts, with_name: bool = True) -> str:
    alias, name = facts.get("target_alias"), facts.get("session")
    name = f"tmux/{facts['server']}:{name}" if facts.get("server") else name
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
