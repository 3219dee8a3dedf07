"""Edits a JSON document that a person keeps, and leaves the rest of its text as it is.

`remove` takes out exactly the characters that `append` has put in, unless the list or table was
bare before. `source` and `rewrite` can bring that back.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from surrogate.system import json_io

Place = Sequence[str | int]  # These keys and indexes lead from the top to a value.

_BOM, _BLANKS = "\ufeff", " \t\r\n"
_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT = rf"({_STRING})|//[^\n]*|/\*[\s\S]*?\*/"
_LAST_COMMA = rf"({_STRING}|[\[{{]\s*,)|,(?=\s*[\]}}])"
_TOKEN = re.compile(rf'{_STRING}|[][{{}},:]|[^][{{}},:"\s]+')


class _Member(NamedTuple):
    """Where an item of a list, or a key with its value, stands in the text."""

    name: str | int
    start: int
    value_start: int
    end: int
    comma: int | None  # This comma follows it.


def strict_form(text: str) -> str:
    """The document without its comments and trailing commas."""
    return re.sub(_LAST_COMMA, r"\1", _blanked(text))


def _blanked(text: str) -> str:
    """The text with spaces for its comments, so that all else keeps its position."""
    return re.sub(_COMMENT, lambda found: found[1] or " " * len(found[0]), text)


class Document:
    """A JSON text. Unless it `is_strict`, it may have comments and trailing commas.

    Making one raises ValueError if the text is neither valid nor blank.
    """

    def __init__(self, text: str, is_strict: bool) -> None:
        self._bom = _BOM if text.startswith(_BOM) else ""
        self._text, self._is_strict = text.removeprefix(_BOM), is_strict
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._read()

    @property
    def text(self) -> str:
        return self._bom + self._text

    def begin(self) -> None:
        """Give a blank document a table."""
        self._splice(0, 0, "{}" + self._newline)

    def clear(self) -> None:
        """Undo `begin`."""
        top = self._find(())
        end = top.end + len(self._newline) * self._text.startswith(self._newline, top.end)
        self._splice(top.start, end, "")

    def source(self, place: Place) -> str:
        """The text of a value."""
        member = self._find(place)
        return self._text[member.value_start : member.end]

    def is_bare(self, place: Place) -> bool:
        """Whether a list or table has neither a member nor a comment."""
        return not self.source(place)[1:-1].strip(_BLANKS)

    def rewrite(self, place: Place, source: str) -> None:
        member = self._find(place)
        self._splice(member.value_start, member.end, source)

    def replace(self, place: Place, value: object) -> None:
        indent = self._indent_at(self._find(place).start) if "\n" in self.source(place) else None
        self.rewrite(place, self._written(value, indent))

    def append(self, place: Place, value: object, key: str | None = None) -> None:
        """Add a value at the end of a list, or with a key at the end of a table."""
        holder = self._find(place)
        members, closer = self._members(holder), holder.end - 1
        outer = self._indent_at(holder.start)
        is_bare = self.is_bare(place)
        indent = None
        if "\n" in (self._text if is_bare else self.source(place)) or (is_bare and not place):
            indent = max(outer + self._unit(), *(self._indent_at(m.start) for m in members), "")
        new = " " if indent is None else self._newline + indent
        new += "" if key is None else f"{self._written(key, None)}: "
        new += self._written(value, indent)
        if is_bare:
            inside = new.lstrip() if indent is None else new + self._newline + outer
            return self._splice(holder.value_start + 1, closer, inside)
        # It goes after any comments, since one at the end of a line is about that line.
        tail = len(self._text[:closer].rstrip(_BLANKS))
        if not members:
            self._splice(tail, tail, new)
        elif members[-1].comma is not None:
            self._splice(tail, tail, f"{new},")
        else:
            self._splice(members[-1].end, tail, f",{self._text[members[-1].end : tail]}{new}")

    def remove(self, place: Place) -> None:
        """Take a member out, with the blanks before it and one comma."""
        member, members = self._find(place), self._members(self._find(place[:-1]))
        text, start = self._text, len(self._text[: member.start].rstrip(_BLANKS))
        before, after = text[:start], text[member.end :]
        if member.comma is not None:
            after = text[member.end : member.comma] + text[member.comma + 1 :]
        elif len(members) > 1 and (comma := members[-2].comma) is not None:
            before = text[:comma] + text[comma + 1 : start]
        ends_in_comment = _blanked(f"{before}.").endswith(" ")
        if ends_in_comment and not re.match(r"[ \t\r]*\n", after):  # It would swallow what follows.
            before += text[start : member.start]
        self._splice(0, len(text), before + after)

    def _read(self) -> None:
        self._plain = self._text if self._is_strict else _blanked(self._text)
        self.is_blank = not self._plain.strip(_BLANKS)
        strict = self._text if self._is_strict else strict_form(self._text)
        self.value: Any = {} if self.is_blank else json_io.loads(strict)

    def _splice(self, start: int, end: int, new: str) -> None:
        self._text = self._text[:start] + new + self._text[end:]
        self._read()

    def _find(self, place: Place) -> _Member:
        start = len(self._plain) - len(self._plain.lstrip(_BLANKS))
        found = _Member("", start, start, len(self._plain.rstrip(_BLANKS)), None)
        for name in place:  # Of two equal keys, the later counts.
            found = {member.name: member for member in self._members(found)}[name]
        return found

    def _members(self, holder: _Member) -> list[_Member]:
        members: list[_Member] = []
        tokens: list[re.Match[str]] = []

        def finish(comma: int | None) -> None:
            has_key = self._plain[holder.value_start] == "{"
            name = json_io.loads(tokens[0][0]) if has_key else len(members)
            value = tokens[2 if has_key else 0]
            members.append(_Member(name, tokens[0].start(), value.start(), tokens[-1].end(), comma))
            tokens.clear()

        depth = 0
        for token in _TOKEN.finditer(self._plain, holder.value_start + 1, holder.end - 1):
            depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
            if token[0] == "," and not depth:
                finish(token.start())
            else:
                tokens.append(token)
        if tokens:
            finish(None)
        return members

    def _written(self, value: object, indent: str | None) -> str:
        """A value's text for a line with this indent. With None, it stays on one line."""
        if indent is None:
            return json_io.indented(value, None)
        return json_io.indented(value, self._unit()).replace("\n", self._newline + indent)

    def _indent_at(self, position: int) -> str:
        line = self._text[:position].rpartition("\n")[2]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _unit(self) -> str:
        """One step of the document's indent."""
        found = re.search(r'(?m)^[ \t]+(?=")', self._text)
        return found[0] if found else "  "
