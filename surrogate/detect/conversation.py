"""Finds which transcript is a session's, while its agent runs and after it has exited.

Two agents can share a folder, so the newest transcript proves nothing. One counts only if the agent
or its hook names it, or if it holds surrogate's message or the words on the screen.
"""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from surrogate import hosts
from surrogate.agents import homes
from surrogate.agents.interface import TranscriptFormat
from surrogate.agents.profiles import Profile
from surrogate.agents.transcript_events import DROP, TOOL, USER
from surrogate.audit.redact import MASK
from surrogate.detect.observation import Observation
from surrogate.detect.transcript import CLOCK_SLACK, Transcript, format_named
from surrogate.model import text
from surrogate.model.errors import Error
from surrogate.model.results import audit_log
from surrogate.model.screen import Screen
from surrogate.model.session import Session
from surrogate.model.states import Status
from surrogate.store import launch_specs, session_state
from surrogate.store.session_state import Message, SessionState, TranscriptHints
from surrogate.system import diagnostics, processes
from surrogate.system.json_io import Record

CANDIDATES = 20  # So many recent conversations are compared with the screen.
# A text is looked for by its last pieces, since markup can be drawn in another way than written.
PIECE_CHARS, PIECES = 48, 4
RECENT_EVENTS = 12
PARTING_ROWS = 8  # An agent that quits says within so many last rows how to resume.

_COMMAND_LINES: dict[tuple[int, float], list[str]] = {}  # A cache, by pid and time of birth.

Dated = list[tuple[float, Transcript]]  # Each has its time of last change. The newest is first.
ChangedSince = Callable[[float], Iterator[Transcript]]


def holding(seen: Observation, message: Message | None) -> Transcript | None:
    """The transcript that has this message, which must be one to the session's present agent."""
    if not (message and seen.profile and seen.profile.transcript):
        return None
    if message["agent"] != seen.program.pid:
        return None
    for named in dict.fromkeys([_current(seen), named_by_hook(seen)]):
        if named and named.turn_of(message):
            return named
    recent = _newest_first(seen, since=message["sent"] - 1)
    return next((found for found in recent if found.turn_of(message)), None)


def on_show(seen: Observation, message: Message | None) -> Transcript | None:
    """The transcript of the conversation that the session shows now.

    A person may have begun or resumed another since the last message.
    """
    if not (seen.profile and seen.profile.transcript):
        return None
    if format_named(seen.profile.transcript).current:
        return _current(seen) or named_by_hook(seen) or holding(seen, message)
    ours, named = holding(seen, message), named_by_hook(seen)
    if named and seen.hook and not _went_elsewhere(message, ours, named, seen.hook.state.at):
        return _unless_replaced(seen, named, seen.hook.state.at)
    if found := by_screen(ours, partial(_newest_first, seen), _rows(seen)):
        return found
    return None if ours is None or looks_new(seen) or _has_empty_successor(seen, ours) else ours


def looks_new(seen: Observation) -> bool:
    """Whether the screen is that of a conversation which has just begun."""
    assert seen.profile
    shown = "\n".join([seen.screen.title, *_rows(seen)])
    return bool(re.search(seen.profile.new_conversation, shown, re.M))


def _rows(seen: Observation) -> Sequence[str]:
    return seen.screen.rows[: seen.box and seen.box.top]


def _went_elsewhere(
    message: Message | None, holder: Transcript | None, named: Transcript, named_at: float
) -> bool:
    """Whether a later message is in another transcript, which shows that the hook is silent."""
    return bool(message and holder and holder != named and message["sent"] > named_at)


def _unless_replaced(seen: Observation, named: Transcript, named_at: float) -> Transcript | None:
    """The transcript that the hook has named, unless the screen shows another conversation.

    A hook can fall silent, and Codex tells of a conversation only with its first message.
    """
    if (
        last := named.last_turn()
    ) is None:  # The words of the conversation before may still be on show.
        later = _changed_after(named_at, partial(_newest_first, seen))
        return by_screen(None, later, _rows(seen)) or named
    is_at_work = seen.hook and seen.hook.state.in_turn and seen.status == Status.RUNNING
    if is_at_work and not last.finished:
        return named
    found = by_screen(named, partial(_newest_first, seen), _rows(seen))
    return found or (None if looks_new(seen) else named)


def _changed_after(earliest: float, changed_since: ChangedSince) -> ChangedSince:
    return lambda when: changed_since(max(when, earliest))


def named_by_hook(seen: Observation) -> Transcript | None:
    """The transcript that the agent's hook has named. The agent may be yet to write to it."""
    if not (seen.hook and seen.hook.state.transcript and seen.profile):
        return None
    return _at_path(seen.profile, seen.program.pid, seen.hook.state.transcript)


def _at_path(profile: Profile, agent: homes.AgentProcess, path: str) -> Transcript:
    """The transcript at a path that the agent gave. pi's is relative if its option was."""
    whole = Path(path) if os.path.isabs(path) else homes.resolved(agent, path)
    return Transcript(profile.transcript, whole)


def logged_message(facts: Record, agent: int) -> Message | None:
    """How to find a logged message. One with no bookends cannot be found if it was redacted."""
    message = Message(id=facts["id"], agent=agent, sent=audit_log.seconds(facts["ts"]))
    if not facts.get("by_hand") or text.looks_like_command(str(facts.get("detail"))):
        return message
    said = text.without_bookends(str(facts.get("detail")))
    return None if MASK in said else {**message, "digest": text.digest_of_words(said)}


def by_screen(
    ours: Transcript | None, changed_since: ChangedSince, rows: Sequence[str]
) -> Transcript | None:
    """The transcript whose last words stand lowest on the screen.

    `ours` is known to be the agent's, and so needs less evidence than the others.
    """
    shown = letters("".join(rows))
    place = _place(ours, shown, is_known=True) if ours else 0
    # While ours is still to be seen, only a conversation that went on later can have replaced it.
    others = changed_since(ours.version()[0] if ours and place else 0.0)
    places = {other: _place(other, shown) for other in islice(others, CANDIDATES) if other != ours}
    if max(places.values(), default=0) > place:
        return max(places, key=places.__getitem__)
    return ours if place else None


def files_of(
    format: TranscriptFormat, agent: homes.AgentProcess, lines: Sequence[str]
) -> set[Path]:
    """The agent's transcripts, also those in a folder that one of these command lines names."""
    paths = {*format.files(agent)}
    for option, files_in in format.folder_options.items():
        for folder in _values_of(option, lines):
            with suppress(OSError):  # Words that only look like a path can be too long for one.
                paths.update(files_in(agent, homes.resolved(agent, folder)))
    return paths


def _values_of(option: str, lines: Iterable[str]) -> set[str]:
    """What follows this option in command lines, whose words null characters or spaces part."""
    value = r"""(?:\0([^\0]+)|[= ]+(?:\\?"([^"\\]+)|'([^']+)|([^\s\0"']+)))"""
    return {"".join(groups) for line in lines for groups in re.findall(option + value, line)}


def any_dropped(seen: Observation, since: float) -> bool:
    """Whether any of the agent's transcripts says that a message was turned away since then."""
    recent = _newest_first(seen, since - 1)
    return any(e.kind == DROP for each in recent for e in each.newest_first(since))


def _has_empty_successor(seen: Observation, ours: Transcript) -> bool:
    """Whether a later transcript is empty. Some agents make one as they begin a conversation."""
    later = islice(_newest_first(seen, since=ours.version()[0]), CANDIDATES)
    return any(other != ours and other.last_turn() is None for other in later)


def _current(seen: Observation) -> Transcript | None:
    """The transcript that the agent itself names as the one in use."""
    assert seen.profile
    name = seen.profile.transcript
    current = format_named(name).current
    path = current(seen.program.pid) if current else None
    return Transcript(name, path) if path else None


def _newest_first(seen: Observation, since: float) -> Iterator[Transcript]:
    """The agent's transcripts that have changed since this time."""
    assert seen.profile
    name = seen.profile.transcript
    format = format_named(name)
    lines = _command_lines(seen, [*format.folder_options]) if format.folder_options else []
    dated = _dated(name, seen.program.pid, lines, named_by_hook(seen))
    return (each for changed, each in dated if changed >= since)


def _dated(
    name: str, agent: homes.AgentProcess, lines: Sequence[str], named: Transcript | None = None
) -> Dated:
    format = format_named(name)
    paths = files_of(format, agent, lines)
    if named and format.folder_options:  # Its folder may be one that no command line shows.
        paths.update(named.path.parent.glob(f"*{named.path.suffix}"))
    dated = sorted(((format.version(path)[0], path) for path in paths), reverse=True)
    return [(changed, Transcript(name, path)) for changed, path in dated]


def _command_lines(seen: Observation, options: Sequence[str]) -> list[str]:
    """The lines in which the agent may have been given one of these options.

    An agent may write a title over its arguments, so every trace of its command is searched. A
    wrong guess does no harm, since a transcript counts only by what it holds.
    """
    pid = seen.program.pid
    key = pid, processes.birth(pid)
    if key not in _COMMAND_LINES:
        lines = ["\0".join(processes.argv(each.pid)) for each in processes.lineage(pid)]
        with suppress(Error):
            lines += hosts.of(seen.session).commands(seen.session)
        with suppress(Error, OSError):
            lines += _journaled(seen, options)
        _COMMAND_LINES[key] = [line for line in lines if any(each in line for each in options)]
    return _COMMAND_LINES[key]


def _journaled(seen: Observation, words: Sequence[str]) -> Iterator[str]:
    """The journal's lines around these words. zmx does not give those behind a full screen."""
    from surrogate.journal.reading import Journal

    with Journal(seen.session.journal_folder) as journal:
        for _, block in journal.blocks(journal.kept):
            if any(word.encode() in block for word in words):
                yield from block.decode(errors="replace").split("\n")


def _place(transcript: Transcript, shown: str, is_known: bool = False) -> int:
    """How far down the screen's letters the conversation's last words end, or 0.

    Unless the transcript is known to be the agent's, short words need the message before them
    too, because any agent may say "Done".
    """
    recent = islice(transcript.newest_first(), RECENT_EVENTS)
    said = [(kind, letters(words)) for kind, words, _ in recent if kind != TOOL and words]
    ends = [_end_of(words, shown) for _, words in said]
    if not said or is_known:
        return max(ends, default=0)
    asked = next((n for n, (kind, _) in enumerate(said) if kind == USER), None)
    has_its_message = asked is not None and 0 < ends[asked] <= ends[0]
    return ends[0] if has_its_message or len(said[0][1]) >= PIECE_CHARS * PIECES else 0


def _end_of(words: str, shown: str) -> int:
    for end in range(len(words), 0, -PIECE_CHARS)[:PIECES]:
        piece = words[max(0, end - PIECE_CHARS) :][:PIECE_CHARS]
        if (start := shown.rfind(piece)) >= 0:
            return start + len(piece)
    return 0


def letters(said: str) -> str:
    """The text without what a screen may draw in another way: spaces, marks and markup."""
    return re.sub(r"[\W_]", "", said)


class Clues(NamedTuple):
    """What is left of an agent that has exited."""

    hints: TranscriptHints
    screen: Screen  # Empty if the session has gone.
    arguments: Sequence[str]
    prompts: Sequence[str]  # These words of its command gave a prompt, or chose a conversation.
    message: Message | None
    resumed: str  # The id of the conversation that it was started with, or "".
    named: tuple[str, float] = ("", 0.0)  # The transcript that its hook named last, and when.
    of_others: Callable[[], Collection[Path]] = tuple  # These transcripts are other sessions'.


def id_at_exit(profile: Profile, clues: Clues) -> str | None:
    """The id of the conversation that an agent had when it exited.

    It is "" if nothing says that the agent had one, and None if that one cannot be found.
    """
    format = format_named(profile.transcript)
    if format.current and (path := format.current(clues.hints)):
        return format.id(path) if path.exists() else ""
    named_path, named_at = clues.named
    named = Transcript(profile.transcript, Path(named_path)) if named_path else None
    known = _dated(profile.transcript, clues.hints, ["\0".join(clues.arguments)], named)
    started = clues.hints["started"] - CLOCK_SLACK

    def changed_since(when: float) -> Iterator[Transcript]:
        return (each for changed, each in known if changed >= max(when, started))

    recent = [*islice(changed_since(0), CANDIDATES)]
    if parted := named_at_parting(recent, clues.screen):
        return format.id(parted.path)
    ours = _holding(known, clues.message)
    if named and not _went_elsewhere(clues.message, ours, named, named_at):
        later = _changed_after(named_at, changed_since)
        if named.last_turn():
            return format.id((by_screen(named, later, clues.screen.rows) or named).path) or None
        if ours and not by_screen(None, later, clues.screen.rows):
            return ""  # It had left that conversation for one in which nothing was said.
    prompted = [each for each in recent if each.has_message(clues.prompts, started)]
    ours = ours or (prompted[0] if len(prompted) == 1 and not clues.resumed else None)
    if shown := by_screen(ours, changed_since, clues.screen.rows):
        return format.id(shown.path) or None
    others = [each for each in recent if each != ours and each.last_turn(started)]
    foreign = clues.of_others() if others else ()
    others = [each for each in others if each.path not in foreign]
    if ours and any(not each.began_before(ours.version()[0]) for each in others):
        diagnostics.warn("a later conversation may be its own too, but none can be tied to it")
    if found := (ours and format.id(ours.path)) or clues.resumed or _named_in(clues, known):
        return found
    # With no screen left, a conversation that a person typed could be any of these.
    is_in_doubt = others and not any(clues.screen.rows)
    return None if clues.message or clues.prompts or is_in_doubt else ""


def named_at_parting(recent: Iterable[Transcript], screen: Screen) -> Transcript | None:
    """The one of these that an agent's last words say how to resume."""
    parting = text.squeezed("".join(screen.last_rows(PARTING_ROWS)))
    for each in islice(recent, CANDIDATES):
        name = each.reader.id(each.path)
        if name and re.search(rf"(resume|session|-s)['\"]?{re.escape(name)}", parting):
            return each
    return None


def has_any_transcript(profile: Profile, hints: TranscriptHints, arguments: Sequence[str]) -> bool:
    """Whether any transcript that could be this agent's has changed since it started."""
    known = transcripts_of(profile, hints, arguments)
    return any(changed >= hints["started"] for changed, _ in known)


def _named_in(clues: Clues, known: Dated) -> str:
    """The conversation that its first command chose. A fork goes on under another id."""
    words = {word.rpartition("=")[2] for word in clues.arguments}
    if not clues.prompts or any("fork" in word for word in words):
        return ""
    ids = (each.reader.id(each.path) for _, each in known)
    return next((name for name in ids if name and name in words), "")


def holding_after_exit(
    profile: Profile, hints: TranscriptHints, message: Message | None, arguments: Sequence[str]
) -> Transcript | None:
    """Like `holding`, for an agent that has exited."""
    return _holding(transcripts_of(profile, hints, arguments), message)


def arguments_of(session: Session, stored: SessionState) -> Sequence[str]:
    """The command of a session from `new`. It may name the folder of its agent's transcripts."""
    spec = launch_specs.load(session.settings, session_state.origin(session, stored))
    return spec["argv"] if spec else ()


def _holding(known: Dated, message: Message | None) -> Transcript | None:
    recent = (each for changed, each in known if message and changed >= message["sent"] - 1)
    return next((each for each in recent if message and each.turn_of(message)), None)


def transcripts_of(profile: Profile, hints: TranscriptHints, arguments: Sequence[str]) -> Dated:
    """All that may be this agent's transcripts, whether or not it still runs."""
    return _dated(profile.transcript, hints, ["\0".join(arguments)])
