"""What the page reads on request: conversations, journals, the record, the report and grants."""

import re
import threading
from typing import Any

from starlette.datastructures import QueryParams

from surrogate.audit.timeline import Query
from surrogate.model import durations
from surrogate.model.errors import BadInput, Error
from surrogate.model.results.grants import Grant
from surrogate.model.results.session import Log
from surrogate.model.views import Passage
from surrogate.system import json_io
from surrogate.web import record
from surrogate.web.actions import Fields, terms_of_grant
from surrogate.web.client import Page
from surrogate.web.markdown import step_for_page

Reading = dict[str, Any]
Line = tuple[int, str]  # This is its number and its text.

MOST_STEPS, MOST_ACTIONS = 500, 2000
# A stretch of a journal has at most so many lines, and stops growing at so many characters.
LINES, CHARS = 400, 200_000


class Readings:
    """Each public method answers `/api/` and its name."""

    def __init__(self, page: Page) -> None:
        self._page = page
        # Each of these two can take seconds, and tabs must not multiply that.
        self._verifying, self._reporting = threading.Lock(), threading.Lock()

    def conversation(self, asked: QueryParams) -> Reading:
        """So many steps `before` the time `at` and `after` it, or else the last ones."""
        before, after = (_number(asked, name, MOST_STEPS) for name in ("before", "after"))
        if "at" in asked and not re.fullmatch(r"[0-9]{1,11}(\.[0-9]{1,9})?", asked["at"]):
            raise BadInput("this address names no time")
        at = float(asked["at"]) if "at" in asked else None
        found = self._page.passage(asked.get("session", ""), at, before, after)
        flags = {key: getattr(found, key) for key in Passage.__annotations__}
        return {**flags, "steps": [*map(step_for_page, found.steps)], "warnings": found.warnings}

    def journal(self, asked: QueryParams) -> Reading:
        """A stretch of whole lines or matches.

        It starts at the line `from`, or else ends at `until` or at the last one. It holds `line`.
        """
        words, session = asked.get("search", ""), asked.get("session", "")
        start, until, chosen = (
            _number(asked, name, 10**11) if name in asked else None
            for name in ("from", "until", "line")
        )
        pattern = f"(?i){re.escape(words)}" if words else None
        # A reader who has scrolled up keeps a whole stretch, and so there must be room to grow.
        room, span = 1, f":{until}" if until else None
        if start and not pattern:
            room, span = 2, f"{start}:{start + 2 * LINES - 1}"
        log = self._page.log(session, last=room * LINES, lines=span, grep=pattern, all=True)
        lines = _stretch(_numbered(log, is_search=bool(pattern)), start or chosen, room * CHARS)
        first, last = (lines[0][0], lines[-1][0]) if lines else (0, 0)

        def has_line(number: int) -> bool:  # A full journal has dropped its first lines.
            return bool(self._page.log(session, last=1, lines=f"{number}:{number}").first_line)

        has_earlier = log.matches > len(lines) if pattern else first > 1 and has_line(first - 1)
        return {
            "lines": lines,
            "has_earlier": has_earlier,
            "has_later": bool(lines and (start or until) and not pattern and has_line(last + 1)),
            "matches": log.matches,
            "may_keep": not log.ended and any("log --start" in each for each in log.warnings),
            "warnings": log.warnings,
        }

    def record(self, asked: QueryParams) -> Reading:
        since, sent_by, sent_to, action = (
            asked.get(name, "").strip() for name in ("since", "from", "to", "action")
        )
        seconds, is_refused = durations.parse(since) if since else None, bool(asked.get("refused"))
        query = Query(seconds, action=action or None, denied=is_refused)
        found = self._page.record(query, _number(asked, "count", MOST_ACTIONS), sent_by, sent_to)
        return {**record.for_page(found), "most": MOST_ACTIONS}

    def parties(self, asked: QueryParams) -> Reading:
        return self._page.parties()

    def report(self, asked: QueryParams) -> Reading:
        with self._reporting:
            found = self._page.marked_report(durations.parse(asked.get("since", "")))
        parts = [
            {**part.to_dict(), "marks": [mark.to_dict() for mark in part._marks]}
            for part in found.sessions
        ]
        return {**found._replace(sessions=()).to_dict(), "sessions": parts}

    def grants(self, asked: QueryParams) -> Reading:
        found = self._page.grants(machine=self._page.every_machine())
        return {"grants": [*map(_grant_for_page, found.grants)], "warnings": found.warnings}

    def preview(self, asked: QueryParams) -> Reading:
        """What a grant would cover. `terms` has the fields of the action that gives it, as JSON."""
        terms = Fields(json_io.object_in(asked.get("terms", "").encode()) or {})
        found = self._page.preview_grant(**terms_of_grant(terms))
        return {**_grant_for_page(found), "scope": found._scope}

    def verify(self, asked: QueryParams) -> Reading:
        with self._verifying:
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


def _stretch(lines: list[Line], chosen: int | None, most_chars: int) -> list[Line]:
    """The lines that are nearest to the chosen one, or else to the end, as far as they fit."""
    kept, size = [], 0
    for line in sorted(lines, key=lambda line: abs(line[0] - (chosen or lines[-1][0]))):
        if size < most_chars:
            kept.append(line)
            size += len(line[1])
    return sorted(kept)


def _grant_for_page(grant: Grant) -> Reading:
    covered = [{**each.to_dict(), "title": each._title} for each in grant.sessions]
    return {**grant.to_dict(), "sessions": covered}


def _number(asked: QueryParams, name: str, most: int) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,11}", given := asked.get(name, "")):
        raise BadInput(f"`{name}` must be a whole number, 1 or more")
    return min(int(given), most)
