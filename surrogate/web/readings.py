"""What the page reads on request: a conversation, a journal, and the audit log."""

import re
import threading
from collections import Counter
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from starlette.datastructures import QueryParams

from surrogate.hosts.naming import title
from surrogate.model import text
from surrogate.model.errors import BadInput, Error
from surrogate.model.results import audit_log
from surrogate.model.results.audit_log import LoggedAction
from surrogate.model.results.session import Log, Message
from surrogate.web.client import Page

Node = str | dict[str, Any]  # A text, or an element with its tag and children.
Reading = dict[str, Any]
Line = tuple[int, str]  # This is its number and its text.

MOST_MESSAGES, MOST_ACTIONS = 200, 2000
LONGEST = 64 * 1024  # A longer message shows only so many last characters.
DEEPEST = 16  # Markdown may be nested this deeply.
# A stretch of a journal has at most so many lines, and stops growing at so many characters.
LINES, CHARS = 400, 200_000
TEXT_CHARS = 4000  # The record shows so much of an action's text.

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_PARSER.disable(["escape", "entity"])  # A backslash or `&amp;` is mostly part of some code.
_BOOKENDED = (
    rf"(?s){re.escape(text.OPENING)}({text.SENDER}) id=(\w+)[^\]]*\] "
    rf"(.*) {re.escape(text.CLOSING)}"
)


class Readings:
    """Each public method answers `/api/` and its name."""

    def __init__(self, page: Page) -> None:
        self._page = page
        self._verifying = threading.Lock()

    def conversation(self, asked: QueryParams) -> Reading:
        count = _number(asked, "count", MOST_MESSAGES)
        read = self._page.read(asked.get("session", ""), count, conversation=True)
        return {
            "messages": [_message_for_page(message) for message in read.messages],
            "has_transcript": read.source == "transcript",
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
        "from": title(audit_log.actor(facts), str(action.actor_session or "")),
        "to": title(audit_log.target(facts, with_name=False), str(action.session or "")),
        "at_page": (action.via == "web" and bool(action.actor_kind)) or action.by_hand,
        "text": f"{said[:TEXT_CHARS]}…" if len(said) > TEXT_CHARS else said,
        "keys": action.detail_length if action.action == "keys" and not action.asked else None,
        "spoke": action.action in ("type", "run") and is_delivered,
    }


def _number(asked: QueryParams, name: str, most: int) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,11}", given := asked.get(name, "")):
        raise BadInput(f"`{name}` must be a whole number, 1 or more")
    return min(int(given), most)


def _message_for_page(message: Message) -> dict[str, Any]:
    labelled = re.fullmatch(_BOOKENDED, message.text) if message.role == "user" else None
    sender, record_id, said = labelled.groups() if labelled else (None, None, message.text)
    shown = said[-LONGEST:]
    return {
        "role": message.role,
        "sender": sender,
        "id": record_id,
        "omitted": max(0, len(said) - LONGEST),
        # A model writes Markdown. What it was sent is shown as it was sent.
        "body": [{"tag": "p", "in": [shown]}] if message.role == "user" else _tree(shown),
    }


def _tree(said: str) -> list[Node]:
    """Markdown as elements, so that the browser parses no HTML. Absurd nesting stays as it is."""
    tokens = _PARSER.parse(said)
    levels = (each.level for token in tokens for each in (token, *(token.children or ())))
    if max(levels, default=0) >= DEEPEST:
        return [{"tag": "pre", "in": [said]}]
    return _children(SyntaxTreeNode(tokens))


def _children(parent: SyntaxTreeNode) -> list[Node]:
    return [node for child in parent.children for node in _nodes(child)]


def _nodes(node: SyntaxTreeNode) -> list[Node]:
    if node.type in ("softbreak", "hardbreak"):
        return [{"tag": "br"}]
    if node.type in ("fence", "code_block", "code_inline"):
        return [{"tag": "code" if node.type == "code_inline" else "pre", "in": [node.content]}]
    if node.type == "text":
        return [node.content]
    if node.type == "inline" or node.hidden:
        return _children(node)
    if node.type in ("em", "strong") and not _is_meant_as_emphasis(node):
        return [node.markup, *_children(node), node.markup]
    if node.type in ("link", "image"):  # An image is never loaded, since that would tell its host.
        address = str(node.attrs.get("href") or node.attrs.get("src"))
        words = _children(node) or [address]
        is_web = re.match(r"(?i)https?://", address)
        return [{"tag": "a", "href": address, "in": words}] if is_web else [*words, f" ({address})"]
    return [{"tag": node.tag, "start": node.attrs.get("start"), "in": _children(node)}]


def _is_meant_as_emphasis(node: SyntaxTreeNode) -> bool:
    """Whether its marks are more than part of a name, a glob or a sum, as in `2*3*4`."""
    before, after = (
        each.content if each and each.type == "text" else ""
        for each in (node.previous_sibling, node.next_sibling)
    )
    inside = "".join(each.content for each in node.walk())
    return not (
        "_" in node.markup
        or re.search(r"(?a)[\w/.*)]\Z", before)
        or re.match(r"(?a)[\w/*]", after)
        or re.search(r"\A[./]|/\Z", inside)
    )
