"""What the page reads on request: a conversation, a journal, and the audit log."""

import re
import threading
from collections import Counter
from typing import Any

from starlette.datastructures import QueryParams

from surrogate.model.errors import BadInput, Error
from surrogate.model.results import audit_log
from surrogate.model.results.audit_log import LoggedAction
from surrogate.model.results.session import Log
from surrogate.web.client import Page
from surrogate.web.markdown import message_for_page

Reading = dict[str, Any]
Line = tuple[int, str]  # This is its number and its text.

MOST_MESSAGES, MOST_ACTIONS = 200, 2000
# A stretch of a journal has at most so many lines, and stops growing at so many characters.
LINES, CHARS = 400, 200_000
TEXT_CHARS = 4000  # The record shows so much of an action's text.


class Readings:
    """Each public method answers `/api/` and its name."""

    def __init__(self, page: Page) -> None:
        self._page = page
        self._verifying = threading.Lock()

    def conversation(self, asked: QueryParams) -> Reading:
        count = _number(asked, "count", MOST_MESSAGES)
        read = self._page.read(asked.get("session", ""), count, conversation=True)
        return {
            "messages": [message_for_page(message) for message in read.messages],
            "has_transcript": read.source == "transcript",
            "warnings": read.warnings,
            "more": len(read.messages) == count < MOST_MESSAGES,
        }

    def journal(self, asked: QueryParams) -> Reading:
        """A stretch of whole lines or matches up to the line `until`, which holds `line`."""
        words, session = asked.get("search", ""), asked.get("session", "")
        span = f":{_number(asked, 'until', 10**11)}" if "until" in asked else None
        pattern = f"(?i){re.escape(words)}" if words else None
        log = self._page.log(session, last=LINES, lines=span, grep=pattern, all=True)
        chosen = _number(asked, "line", 10**11) if "line" in asked else None
        lines = _stretch(_numbered(log, is_search=bool(pattern)), chosen)
        before = lines[0][0] - 1 if lines else 0
        if pattern:
            has_earlier = log.matches > len(lines)
        else:  # A full journal has dropped its first lines.
            earlier = before and self._page.log(session, last=1, lines=f":{before}")
            has_earlier = bool(earlier and earlier.first_line)
        return {
            "lines": lines,
            "has_earlier": has_earlier,
            "matches": log.matches,
            "ended": log.ended,
            "warnings": log.warnings,
        }

    def record(self, asked: QueryParams) -> Reading:
        """The latest actions in the audit log, and how often each party has written to another."""
        since, actor, target, action = (
            asked.get(name, "").strip() for name in ("since", "from", "to", "action")
        )
        count = _number(asked, "count", MOST_ACTIONS)
        found = self._page.record(count, since, actor, target, action, bool(asked.get("refused")))
        rows = [_row(each) for each in reversed(found.actions)]
        talks = Counter((row["from"], row["to"], row["at_page"]) for row in rows if row["spoke"])
        return {
            "actions": rows,
            "more": found.more,
            "most": MOST_ACTIONS,
            "talks": [
                {"from": sender, "to": target, "at_page": at_page, "count": number}
                for (sender, target, at_page), number in talks.most_common()
            ],
        }

    def verify(self, asked: QueryParams) -> Reading:
        with self._verifying:  # A long log takes seconds, and tabs must not multiply that.
            try:
                return self._page.audit_verify().to_dict()
            except Error as error:
                return error.to_dict()


def _numbered(log: Log, is_search: bool) -> list[Line]:
    if not log.first_line:
        return []
    if not is_search:
        return [*enumerate(log.text.split("\n"), log.first_line)]
    parts = (match.partition(":") for match in log.text.split("\n"))
    return [(int(number), text) for number, _, text in parts]


def _stretch(lines: list[Line], chosen: int | None) -> list[Line]:
    """The lines that are nearest to the chosen one, or else to the end, as far as they fit."""
    kept, size = [], 0
    for line in sorted(lines, key=lambda line: abs(line[0] - (chosen or lines[-1][0]))):
        if size < CHARS:
            kept.append(line)
            size += len(line[1])
    return sorted(kept)


def _row(action: LoggedAction) -> Reading:
    facts = action.to_dict()
    said = audit_log.text_of(facts)
    is_delivered = action.delivery in ("sent", "confirmed")
    return {
        **{key: str(facts.get(key) or "") for key in ("id", "ts", "action", "decision", "outcome")},
        **{key: str(facts.get(key) or "") for key in ("via", "for_agent", "message")},
        **{key: str(facts.get(key) or "") for key in ("queued_at", "delivered_at")},
        "from": audit_log.actor_title(facts),
        "to": audit_log.target_title(facts),
        "at_page": (action.via == "web" and bool(action.actor_kind)) or action.by_hand,
        "text": f"{said[:TEXT_CHARS]}…" if len(said) > TEXT_CHARS else said,
        "keys": action.detail_length if action.action == "keys" and not action.asked else None,
        "spoke": action.action in ("type", "run") and is_delivered,
    }


def _number(asked: QueryParams, name: str, most: int) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,11}", given := asked.get(name, "")):
        raise BadInput(f"`{name}` must be a whole number, 1 or more")
    return min(int(given), most)
