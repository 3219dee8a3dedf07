"""The command `report`, and its text: what needs a person, then each session, then the totals.

The text is made of Markdown's lists and code spans, which also read well as they stand. No column
is aligned. Whatever an agent may have written is in a code span, which it cannot close.
"""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated

import typer
from typer import Argument, Option

from surrogate.api.fleet import REPORT_SINCE
from surrogate.frontends.cli import tables
from surrogate.frontends.cli.output import Shown
from surrogate.frontends.cli.shared import Machines, Tags, client, complete_session, parse_tags
from surrogate.model.errors import command
from surrogate.model.results.audit_log import local_time, visible
from surrogate.model.results.fleet import Need
from surrogate.model.results.report import (
    Checkout,
    Command,
    Report,
    SessionReport,
    Tokens,
    TurnCounts,
)
from surrogate.model.states import Ending, Kind, NeedKind, Status
from surrogate.model.text import legible
from surrogate.model.widths import cells

app = typer.Typer()

USUAL_WIDTH, WIDTHS = 80, range(40, 101)
SHORTEST_QUOTE = 44  # With less room than this, a quote that does not fit takes the next line.

_NEEDS: dict[str, str] = {
    NeedKind.HANDOFF: "is handed to you",
    NeedKind.SECRET: "asks for a secret",
    NeedKind.DIALOG: "waits at a dialog",
    NeedKind.QUESTION: "asks",
    NeedKind.DRAFT: "has a draft",
    NeedKind.LOST: "was lost",
    NeedKind.CUT_OFF: "had its turn cut off",
    NeedKind.TURN_FAILED: "failed its last turn",
    NeedKind.STALLED: "has stalled",
    NeedKind.UNDELIVERED: "missed a message",
}
_STATES: dict[str, str] = {
    Status.AWAITING_APPROVAL: "blocked",
    Status.AWAITING_INPUT: "blocked",
    Status.AWAITING_SECRET: "blocked",
    Status.UNKNOWN: "state unknown",
}
_KEYS = {"working_seconds": "time", "blocked_seconds": "time blocked", "cost_usd": "cost"}


@app.command("report")
def report(
    sessions: Annotated[
        list[str] | None, Argument(metavar="[S]…", autocompletion=complete_session)
    ] = None,
    tags: Tags = None,
    since: Annotated[
        str, Option(metavar="DURATION", help="Go back this far, such as 2d.")
    ] = REPORT_SINCE,
    machine: Machines = None,
    detail: Annotated[
        bool, Option("--detail", help="Add each approval, failure and commit, and whole replies.")
    ] = False,
) -> Shown:
    """Tell what needs you, and what each session did.

    It covers sessions that have gone too, and calls no model.
    """
    found = client().report(sessions or (), tags=parse_tags(tags), since=since, machine=machine)
    width = min(max(tables.width() or USUAL_WIDTH, WIDTHS[0]), WIDTHS[-1])
    return Shown(found, as_text(found, width, detail, is_of_all=not (sessions or tags)))


def as_text(
    found: Report, width: int = USUAL_WIDTH, detail: bool = False, is_of_all: bool = True
) -> str:
    page, parts = _Page(width, detail), found.sessions
    since, until = (local_time(ts, "%a %d %b %H:%M") for ts in (found.since, found.until))
    page.lines.append(f"Report from {since} to {until}")
    _needs(page, found, is_of_all)
    shown = [part for part in parts if detail or len(parts) == 1 or _has_news(part)]
    page.heading("Sessions:" if parts else "No session has a history in this time.")
    for part in shown:
        _session(page, part)
    _shared_checkouts(page, parts)
    if quiet := [f"{part.title}," for part in parts if part not in shown]:
        page.item(["No turn, command or commit:", *quiet[:-1], f"{quiet[-1][:-1]}."])
    if count := found.without_history:
        page.item([f"Left out: {_count(count, 'session')} that surrogate has no history of."])
    if shown:
        _totals(page, found)
    return "\n".join(page.lines)


class _Page:
    """Lines of text, broken only between phrases, so that a command or a quote stays whole."""

    def __init__(self, width: int, detail: bool) -> None:
        self.lines: list[str] = []
        self.detail, self._width, self._indent = detail, width, ""

    def heading(self, text: str) -> None:
        self.lines += ["", text]

    def item(self, phrases: Sequence[str], quote: str | None = None, level: int = 0) -> None:
        self._indent = "  " * level
        self.lines.append(f"{self._indent}-")
        self.add(phrases)
        if quote is not None:
            self.quote(quote, is_whole=self.detail)

    def add(self, phrases: Iterable[str]) -> None:
        for phrase in phrases:
            is_too_long = len(self._indent) + 2 + cells(phrase) > self._width
            for piece in re.findall(r"(?:`.*?`|\d |\S)+", phrase) if is_too_long else [phrase]:
                if cells(piece) > self._room():
                    self.new_line()
                self.lines[-1] += f" {piece}"

    def new_line(self) -> None:
        if self.lines[-1].strip(" -"):
            self.lines.append(f"{self._indent} ")

    def quote(self, text: str, is_whole: bool = False) -> None:
        """Add somebody's words: all of them, or as many as one line takes."""
        lines = [" ".join(line.split()) for line in legible(text).replace("`", "'").split("\n")]
        for number, line in enumerate(filter(None, lines if is_whole else [" ".join(lines)])):
            fits = cells(line) + 2 <= self._room()
            if number or (not fits and (is_whole or self._room() < SHORTEST_QUOTE)):
                self.new_line()
            room = self._room() - 2
            wrapped = textwrap.wrap(line, room, break_on_hyphens=False) if is_whole else []
            pieces = wrapped or [tables.cut(" ".join(line.split()), room)]
            self.add(f"`{piece}`" for piece in pieces if piece)

    def way(self, *phrases: str) -> None:
        """Add what to do, on a line of its own."""
        self.new_line()
        self.add(phrases)

    def _room(self) -> int:
        return self._width - cells(self.lines[-1]) - 1


def _needs(page: _Page, found: Report, is_of_all: bool) -> None:
    parts = found.sessions
    unseen = [*found.unanswered, *(part.title for part in parts if "needs" in part.unknown)]
    lost = [part for part in parts if part.lost and part.restartable]
    team = [part for part in lost if not part._is_job]  # `restart --lost` starts no job.
    is_needed = unseen or lost or any(part.needs for part in parts)
    page.heading("Needs you:" if is_needed else "Nothing needs you.")
    for part in parts:
        for need, count in _distinct(part.needs, page.detail):
            what = _NEEDS.get(need.kind) or f"needs you ({_code(need.kind)})"
            more = f" (and {count - 1} more)" if count > 1 else ""
            page.item([f"{part.title} {what}{more}:"], _literal(need.detail))
            if need.kind != NeedKind.LOST or len(team) == 1 or part not in team:
                page.way(*_ways(part, need))
    if len(team) > 1:
        for machine in dict.fromkeys(part.machine for part in team):
            names = [part.title for part in team if part.machine == machine]
            page.item(["Lost with their host:", *_listed(names)])
            every_lost = _run("restart", "--lost", "--continue", machine=machine)
            page.way("Run", every_lost if is_of_all else _run("restart", *names, "--continue"))
    for part in lost:
        is_told = any(need.kind == NeedKind.LOST for need in part.needs)
        if not (is_told or (part in team and len(team) > 1)):
            page.item([f"{part.title} was lost with its host."])
            page.way("Run", _restart(part))
    if unseen:
        page.item(
            ["No answer came from", *_listed([*map(visible, unseen)]), "More may wait there."]
        )
        page.way("Run", _run("doctor"))


def _distinct(needs: Sequence[Need], detail: bool) -> list[tuple[Need, int]]:
    """Each need, or without `detail` the first of each kind, with the number that it stands for."""
    if detail:
        return [(need, 1) for need in needs]
    counts = Counter(need.kind for need in needs)
    return [(next(n for n in needs if n.kind == kind), count) for kind, count in counts.items()]


def _ways(part: SessionReport, need: Need) -> list[str]:
    """How to deal with a need."""
    dismiss = _run("queue", "--cancel", need.id or "", machine=part.machine)
    match need.kind:
        case NeedKind.DIALOG if need.id:
            return ["Run", _run("answer", part.title)]
        case NeedKind.STALLED:
            look, stop = _run("read", part.title), _run("cancel", part.title)
            return [f"Look at it with {look},", f"and stop its turn with {stop}"]
        case NeedKind.UNDELIVERED if need.id:
            show = _run("audit", "show", need.id, machine=part.machine)
            return [f"Read it with {show},", f"and dismiss it with {dismiss}"]
        case NeedKind.LOST | NeedKind.CUT_OFF if part.restartable:
            return ["Run", _restart(part)]
        case NeedKind.CUT_OFF if _has_agent(part):
            return ["Run", _restart(part)]
        case NeedKind.TURN_FAILED if _has_agent(part):
            return ["Run", _run("type", part.title, "Please go on.")]
        case NeedKind.LOST | NeedKind.CUT_OFF if need.id:
            show = _run("read", part.title, "--conversation")
            return [f"Read it with {show},", f"and dismiss it with {dismiss}"]
    return ["Run", _run("queue" if part.status == Status.ENDED else "attach", part.title)]


def _restart(part: SessionReport) -> str:
    """The command that brings a session back. With `--continue`, a paused one comes back too."""
    return _run("restart", part.title, *([] if part._is_job else ["--continue"]))


def _has_agent(part: SessionReport) -> bool:
    return part.ui_hint == Kind.AGENT and part.status != Status.ENDED


def _run(*words: str, machine: str | None = None) -> str:
    return _code(command(*words, *(["--machine", machine] if machine else [])))


def _has_news(part: SessionReport) -> bool:
    turns = part.turns and any(vars(part.turns).values())
    is_unseen = part.agent and "turns" in part.unknown
    commits = part.git and not part.git.shared_with and part.git.commits
    acts = part.approvals or part.commands or part.undelivered or part.restarts or part.models
    return bool(turns or is_unseen or commits or acts or part.needs or part.ended)


def _session(page: _Page, part: SessionReport) -> None:
    about = ", ".join(filter(None, [part.agent and visible(part.agent), _state(part)]))
    own = part.git if part.git and not part.git.shared_with else None
    changes = _changes(own) if own else ["git unknown"] if "git" in part.unknown else []
    facts = [*_figures(part), *changes] or ["no turn or command"]
    page.item([f"{part.title} ({about}):", *_listed(facts)])
    if page.detail:
        _detail(page, part)
    elif part.last_reply:
        page.quote(part.last_reply)
    elif failed := [each for each in part.commands or () if each.exit_code]:
        page.quote(f"exit {failed[-1].exit_code}: {_literal(failed[-1].command)}")


def _state(part: SessionReport) -> str:
    if not (end := part.ended):
        if part.agent and part.ui_hint == Kind.SHELL:
            return "back at its shell"
        return _STATES.get(part.status, visible(part.status))
    how = f"exit {end.exit_code}" if end.exit_code is not None else visible(end.how)
    return f"{how} at {local_time(end.ts, '%H:%M')}" if end.exact and how != Ending.LOST else how


def _figures(part: SessionReport) -> Iterator[str]:
    """A session's numbers. A zero is left out, and so what is unknown must be said."""
    plus = dict.fromkeys(part.unknown, "+")
    if part.turns and any(vars(part.turns).values()):
        yield _turns(part.turns, part.working_seconds, part.blocked_seconds, plus)
    elif "turns" in plus:
        yield "turns unknown"
    if part.cost_usd:
        yield _dollars(part.cost_usd) + plus.get("cost_usd", "")
    elif part.tokens and part.models:
        yield f"{_short(_all(part.tokens))}{plus.get('tokens', '')} tokens"
    elif "tokens" in plus and "turns" not in plus:
        yield "tokens unknown"
    if part.approvals:
        yield _count(len(part.approvals), "approval", plus.get("approvals", ""))
    elif "approvals" in plus:
        yield "approvals unknown"
    yield from _commands(part.commands or (), plus.get("commands", ""))
    if part.undelivered:
        yield f"{_count(len(part.undelivered), 'message')} undelivered"
    if part.restarts:
        yield _count(part.restarts, "restart")


def _turns(
    turns: TurnCounts, seconds: int | None, blocked: int | None, plus: Mapping[str, str]
) -> str:
    counts = {key.replace("_", " "): vars(turns)[key] for key in TurnCounts.__annotations__}
    notes = [f"{count} {key}" for key, count in counts.items() if count and key != "answered"]
    if blocked:
        notes.append(f"{_time(blocked)}{plus.get('blocked_seconds', '')} blocked")
    whole = (
        f"{_count(sum(counts.values()), 'turn', plus.get('turns', ''))} in {_time(seconds or 0)}"
    )
    return f"{whole} ({', '.join(notes)})" if notes else whole


def _commands(commands: Sequence[Command], plus: str) -> list[str]:
    failed = sum(bool(each.exit_code) for each in commands)
    unseen = sum(each.exit_code is None for each in commands)
    counts = {"failed": failed, "with no end seen": unseen}
    others = ", ".join(f"{n} {key}" for key, n in counts.items() if n) or "exit 0"
    return [f"{_count(len(commands), 'command', plus)} ({others})"] if commands else []


def _changes(checkout: Checkout) -> list[str]:
    branch = _code(tables.cut(checkout.branch, 32)) if checkout.branch else "a detached head"
    commits, files = len(checkout.commits), checkout.uncommitted_count
    if not commits:
        return [f"{_count(files, 'file')} uncommitted on {branch}"] if files else []
    rest = f", {_count(files, 'file')} uncommitted" if files else ""
    return [f"{_count(commits, 'commit')} on {branch}{rest}"]


def _shared_checkouts(page: _Page, parts: Sequence[SessionReport]) -> None:
    """Tell once of each checkout in which the work of several sessions cannot be told apart."""
    shared: dict[tuple[str | None, str], list[tuple[str, Checkout]]] = {}
    for part in parts:
        if part.git and part.git.shared_with:
            shared.setdefault((part.machine, part.git.root), []).append((part.title, part.git))
    for users in shared.values():
        commits = {commit.id: commit for _, checkout in users for commit in checkout.commits}
        title, first = users[0]
        whole = first._replace(commits=sorted(commits.values(), key=lambda commit: commit.ts))
        if changes := _changes(whole):
            names = _listed([title, *first.shared_with], ":")
            page.item(["In the checkout shared by", *names, *_listed(changes)])
            if page.detail:
                _git_detail(page, whole)


def _detail(page: _Page, part: SessionReport) -> None:
    def line(*phrases: str, quote: str | None = None) -> None:
        page.item(phrases, quote, level=1)

    if part.folder:
        line("Folder:", quote=_literal(part.folder))
    if end := part.ended:
        line(f"{'Ended' if end.exact else 'Found ended'} {_when(end.ts)}: {visible(end.how)}.")
    if part.tokens and part.models:
        line("Tokens:", *_listed(_tokens(part.tokens)), *map(_code, part.models))
    for failure in part.turns.failures if part.turns else ():
        line(f"{_when(failure.ts)} turn failed:", quote=failure.message)
    for each in part.approvals or ():
        by = visible(" ".join(filter(None, [each.by or "somebody", each._actor_title])))
        by = "in the terminal" if each.by == "terminal" else f"by {by}"
        line(f"{_when(each.ts)} approved {by}:", quote=_literal(each.command))
    for ran in part.commands or ():
        end_of_it = "no end seen" if ran.exit_code is None else f"exit {ran.exit_code}"
        line(f"{_when(ran.ts)} {end_of_it}:", quote=_literal(ran.command))
    for missed in part.undelivered or ():
        line(
            f"{_when(missed.ts)} undelivered,",
            f"id={visible(str(missed.id))}:",
            quote=missed.message,
        )
    if part.git and not part.git.shared_with:
        _git_detail(page, part.git)
    if part.last_reply:
        line("Last reply:", quote=part.last_reply)
    for why in dict.fromkeys(part.unknown.values()):
        keys = (key for key, cause in part.unknown.items() if cause == why)
        names = [_KEYS.get(key, visible(key).replace("_", " ")) for key in keys]
        line("Not fully known:", *_listed(names, ":"), quote=why)


def _git_detail(page: _Page, checkout: Checkout) -> None:
    for commit in checkout.commits:
        page.item([f"{_when(commit.ts)} commit {visible(commit.id[:8])}:"], commit.subject, level=1)
    if checkout.uncommitted:
        files = [_code(entry.strip()) for entry in checkout.uncommitted]
        rest = checkout.uncommitted_count - len(files)
        page.item(["Uncommitted:", *_listed(files + [f"{rest} more"] * bool(rest))], level=1)


def _totals(page: _Page, found: Report) -> None:
    totals, plus = found.totals, dict.fromkeys(found.totals.incomplete, "+")
    work, facts = [_count(found.count, "session")], list[str]()
    if totals.turns and any(vars(totals.turns).values()):
        work.append(_turns(totals.turns, totals.working_seconds, totals.blocked_seconds, plus))
    for count, key in ((totals.approvals, "approvals"), (totals.commits, "commits")):
        facts += [_count(count, key[:-1], plus.get(key, ""))] if count else []
    if totals.tokens and _all(totals.tokens):
        facts.append(f"{_short(_all(totals.tokens))}{plus.get('tokens', '')} tokens")
    if totals.cost_usd:
        facts.append(f"{_dollars(totals.cost_usd)}{plus.get('cost_usd', '')} at list prices")
    page.heading("Totals:")
    for phrases in filter(None, (work, facts)):
        page.item(_listed(phrases))
    unpriced = [part for part in found.sessions if part.models and part.cost_usd is None]
    if unpriced and not page.detail:
        names = _listed([part.title for part in unpriced], ":")
        page.item(["No cost for", *names] if totals.cost_usd else ["No cost:"])
        page.quote(unpriced[0].unknown.get("cost_usd", ""), is_whole=True)
    hints = ["A + means at least."] if plus or any(p.unknown for p in found.sessions) else []
    if not page.detail:
        hints.append("`--detail` adds approvals, commits and what is unknown.")
    if hints:
        page.heading(" ".join(hints))


def _listed(phrases: Sequence[str], end: str = ".") -> list[str]:
    return [*(f"{phrase}," for phrase in phrases[:-1]), f"{phrases[-1]}{end}"]


def _literal(text: str) -> str:
    """The text with all that a quote would drop or change spelled out. A command needs that."""
    return visible(text).replace("`", r"\x60")


def _code(text: str) -> str:
    return f"`{legible(_literal(text))}`"


def _when(ts: str | None) -> str:
    return local_time(ts, "%a %H:%M") if ts else "At some time"


def _count(number: int, noun: str, plus: str = "") -> str:
    return f"{number}{plus} {noun}{'' if number == 1 and not plus else 's'}"


def _time(seconds: int) -> str:
    hours, minutes = divmod(seconds // 60, 60)
    return f"{hours}h{minutes:02}m" if hours else f"{minutes}m" if minutes else f"{seconds}s"


def _dollars(usd: float) -> str:
    return f"${usd:,.2f}" if usd >= 0.01 else f"${usd:.4f}"


def _all(tokens: Tokens) -> int:
    return tokens.input + tokens.output + tokens.cache_read + tokens.cache_write


def _tokens(tokens: Tokens) -> list[str]:
    names = "in", "out", "read from the cache", "written to it"
    counts = tokens.input, tokens.output, tokens.cache_read, tokens.cache_write
    return [f"{_short(count)} {name}" for count, name in zip(counts, names, strict=True)]


def _short(number: int) -> str:
    for unit, size in (("B", 10**9), ("M", 10**6), ("k", 10**3)):
        if number >= size:
            return f"{number / size:.{1 if number < 100 * size else 0}f}{unit}"
    return str(number)
