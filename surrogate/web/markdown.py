"""Turns a message's Markdown into a tree of elements, so the browser is never given HTML."""

import re
from functools import lru_cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from surrogate.model import text
from surrogate.model.views import Said

Node = str | dict[str, Any]  # A text, or an element with its tag and children.
LONGEST = 64 * 1024  # A longer message shows only so many last characters.
DEEPEST = 16  # Markdown may be nested this deeply.

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_PARSER.disable(["escape", "entity"])  # A backslash or `&amp;` is mostly part of some code.
_BOOKENDED = (
    rf"(?s){re.escape(text.OPENING)}({text.SENDER}) id=(\w+)[^\]]*\] "
    rf"(.*) {re.escape(text.CLOSING)}"
)


def step_for_page(message: Said) -> dict[str, Any]:
    labelled = re.fullmatch(_BOOKENDED, message.text) if message.role == "user" else None
    sender, record_id, said = labelled.groups() if labelled else (None, None, message.text)
    shown = said[-LONGEST:]
    return {
        "role": message.role,
        "at": message.at,
        "sender": sender,
        "id": record_id,
        "omitted": max(0, len(said) - LONGEST),
        # A model writes Markdown. All else is shown as it is.
        "body": _tree(shown) if message.role == "assistant" else [{"tag": "p", "in": [shown]}],
    }


def plan_for_page(plan: str) -> list[Node]:
    """A plan is approved as a whole, so one that is too long to parse is shown as it is."""
    return _tree(plan) if len(plan) <= LONGEST else [{"tag": "pre", "in": [plan]}]


@lru_cache(256)  # An open conversation is asked for every two seconds.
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
