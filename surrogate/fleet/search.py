"""`find` and `peek`: the text of every session."""

import re
from collections.abc import Sequence
from typing import Any

from surrogate import hosts
from surrogate.api import this_process
from surrogate.fleet import table
from surrogate.fleet.survey import Row, survey
from surrogate.model.errors import BadInput
from surrogate.model.result import Result
from surrogate.model.screen import cells
from surrogate.model.text import legible
from surrogate.system import patterns
from surrogate.verbs.identity import newest_first


def find(query: str, count: int, context: int) -> Result:
    if not query.strip():
        raise BadInput("the query is empty")
    rows = _surveyed(count)
    found, blocks = [], []
    for row in rows:
        lines = row.lines()[-count:]
        if not (hits := _hits(query.casefold(), lines, row.seen.screen.width)):
            continue
        matches = [
            {
                "line": lines[n],
                "before": lines[max(0, n - context) : n],
                "after": lines[n + 1 : n + 1 + context],
            }
            for n in hits
        ]
        found.append({**row.fields(), "matches": matches})
        blocks.append(_block(row, _in_context(lines, set(hits), context)))
    return _result(rows, found, blocks, f"no session shows {query!r} in its last {count} lines")


def peek(count: int, pattern: str | None) -> Result:
    wanted = patterns.compiled(pattern, re.IGNORECASE) if pattern else None
    rows = _surveyed(count)
    found, blocks = [], []
    tails = [row.lines()[-count:] for row in rows]
    matching = wanted.found_in(tails) if wanted else [True] * len(rows)
    for row, lines, matches in zip(rows, tails, matching, strict=True):
        if matches:
            found.append({**row.fields(), "lines": lines})
            blocks.append(_block(row, [f"  {line}".rstrip() for line in lines]))
    return _result(rows, found, blocks, "no session matches" if rows else "no sessions")


def _surveyed(count: int) -> list[Row]:
    return survey(newest_first(hosts.sessions(this_process.settings())), scrollback=count)


def _hits(query: str, lines: list[str], width: int) -> list[int]:
    folded = [line.casefold() for line in lines]
    hits = []
    for n, (line, following) in enumerate(zip(folded, [*folded[1:], ""], strict=False)):
        # A line that the terminal wrapped at a space looks like two, the first one cell short.
        wrapped = " " in query and cells(lines[n]) % width == width - 1
        if query in (f"{line} {following[: max(0, len(query) - 2)]}" if wrapped else line):
            hits.append(n)
    return hits


def _in_context(lines: list[str], hits: set[int], context: int) -> list[str]:
    near = {n for hit in hits for n in range(len(lines))[max(0, hit - context) : hit + context + 1]}
    shown: list[str] = []
    for n in sorted(near):
        if shown and context and n - 1 not in near:
            shown.append("  --")
        shown.append(f"{'>' if n in hits else ' '} {lines[n]}".rstrip())
    return shown


def _block(row: Row, lines: list[str]) -> str:
    session = row.session
    heading = f"{session.alias} ({session.host}:{session.name}) {row.seen.status}"
    return "\n".join([table.cut(legible(heading), table.width()), *map(legible, lines)])


def _result(
    rows: Sequence[Row], found: list[dict[str, Any]], blocks: list[str], if_none: str
) -> Result:
    silent = [row for row in rows if not row.answered]
    return Result(
        "\n\n".join(blocks),
        {"count": len(found), "sessions": found},
        warnings=[f"{row.session.alias} was not read: {row.seen.status_rule}" for row in silent],
        notes=[] if found else [if_none],
    )
