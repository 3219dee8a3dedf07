"""What the page reads on request: a conversation, a journal, and the record."""

import re
import threading
from collections import Counter
from typing import Any

from starlette.datastructures import QueryParams

from surrogate.api.page import Page, title
from surrogate.frontends.web import markup
from surrogate.model import log_text
from surrogate.model.errors import BadInput, Error
from surrogate.model.results.log import LoggedAction

MOST_MESSAGES, MOST_ACTIONS = 200, 2000
LINES = 400  # `log` gives so many lines with none left out.
TEXT_CHARS = 4000  # The record shows so much of an action's text.

Reading = dict[str, Any]


class Readings:
    def __init__(self, page: Page) -> None:
        self._page = page
        self._verifying = threading.Lock()

    def conversation(self, asked: QueryParams) -> Reading:
        count = _number(asked, "count", MOST_MESSAGES)
        read = self._page.read(asked.get("session", ""), count, conversation=True)
        return {
            "messages": [markup.of_message(message) for message in read.messages],
            "has_transcript": read.source == "transcript",
            "more": len(read.messages) == count < MOST_MESSAGES,
        }

    def journal(self, asked: QueryParams) -> Reading:
        """The last lines or matches, or those up to the line `until`."""
        words, session = asked.get("search", ""), asked.get("session", "")
        span = f":{_number(asked, 'until', 10**11)}" if "until" in asked else None
        pattern = f"(?i){re.escape(words)}" if words else None
        return self._page.log(session, last=LINES, lines=span, grep=pattern).to_dict()

    def record(self, asked: QueryParams) -> Reading:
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


def _row(action: LoggedAction) -> Reading:
    facts = action.to_dict()
    said = log_text.text_of(facts)
    is_delivered = action.delivery in ("sent", "confirmed")
    return {
        **{key: str(facts.get(key) or "") for key in ("id", "ts", "action", "decision", "outcome")},
        **{key: str(facts.get(key) or "") for key in ("via", "for_agent", "message")},
        "from": title(log_text.actor(facts), str(action.actor_session or "")),
        "to": title(log_text.target(facts, with_name=False), str(action.session or "")),
        "at_page": (action.via == "web" and bool(action.actor_kind)) or action.by_hand,
        "text": said[:TEXT_CHARS] + "…" * (len(said) > TEXT_CHARS),
        "keys": action.detail_length if action.action == "keys" and not action.asked else None,
        "spoke": action.action in ("type", "run") and is_delivered,
    }


def _number(asked: QueryParams, name: str, most: int) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,11}", given := asked.get(name, "")):
        raise BadInput(f"`{name}` must be a whole number, 1 or more")
    return min(int(given), most)
