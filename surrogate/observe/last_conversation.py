"""Which conversation an agent had when it ended. The newest transcript may be another agent's."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from surrogate.agents.profile import Profile
from surrogate.model import text
from surrogate.model.screen import Screen
from surrogate.model.session import Session
from surrogate.observe import conversation
from surrogate.observe.transcript import CLOCK_SLACK, Transcript, format_named
from surrogate.store import launch_specs, session_state
from surrogate.store.session_state import Memory, Message, Remains
from surrogate.system import diagnostics

PARTING_ROWS = 8  # An agent that quits says within so many last rows how to resume.

Dated = list[tuple[float, Transcript]]  # Each has its time of last change. The newest is first.


class Clues(NamedTuple):
    remains: Remains
    screen: Screen  # It is empty if the session has gone.
    arguments: Sequence[str]
    prompts: Sequence[str]  # These words of its command gave a prompt, or chose a conversation.
    message: Message | None
    resumed: str  # It was started with the conversation of this id.


def id_of(profile: Profile, clues: Clues) -> str | None:
    """It is "" if nothing says that the agent had one, and None if it cannot be found."""
    format = format_named(profile.transcript)
    if format.current and (path := format.current(clues.remains)):
        return format.id(path) if path.exists() else ""
    known = _transcripts(profile, clues.remains, clues.arguments)
    started = clues.remains["started"] - CLOCK_SLACK

    def changed_since(when: float) -> Iterator[Transcript]:
        return (each for changed, each in known if changed >= max(when, started))

    recent = [*islice(changed_since(0), conversation.CANDIDATES)]
    parting = text.squeezed("".join(clues.screen.last_rows(PARTING_ROWS)))
    for name in filter(None, (format.id(each.path) for each in recent)):
        if re.search(rf"(resume|session|-s)['\"]?{re.escape(name)}", parting):
            return name
    ours = _holding(known, clues.message)
    prompted = [each for each in recent if each.has_message(clues.prompts, started)]
    ours = ours or (prompted[0] if len(prompted) == 1 and not clues.resumed else None)
    if shown := conversation.by_screen(ours, changed_since, clues.screen.rows):
        return format.id(shown.path) or None
    others = [each for each in recent if each != ours and each.last_turn(started)]
    if ours and any(not each.began_before(ours.version()[0]) for each in others):
        diagnostics.warn("a later conversation may be its own too, but none can be tied to it")
    if found := (ours and format.id(ours.path)) or clues.resumed or _named_in(clues, known):
        return found
    # With no screen left, a conversation that a person typed could be any of these.
    is_in_doubt = others and not any(clues.screen.rows)
    return None if clues.message or clues.prompts or is_in_doubt else ""


def has_any(profile: Profile, remains: Remains, arguments: Sequence[str]) -> bool:
    known = _transcripts(profile, remains, arguments)
    return any(changed >= remains["started"] for changed, _ in known)


def _named_in(clues: Clues, known: Dated) -> str:
    """The conversation that its first command chose. A fork goes on under another id."""
    words = {word.rpartition("=")[2] for word in clues.arguments}
    if not clues.prompts or any("fork" in word for word in words):
        return ""
    ids = (format_named(each.format).id(each.path) for _, each in known)
    return next((name for name in ids if name and name in words), "")


def holding(
    profile: Profile, remains: Remains, message: Message | None, arguments: Sequence[str]
) -> Transcript | None:
    return _holding(_transcripts(profile, remains, arguments), message)


def arguments_of(session: Session, remembered: Memory) -> Sequence[str]:
    """The command of a session from `new`. It may name the folder of its agent's transcripts."""
    recipe = launch_specs.load(session.settings, session_state.origin(session, remembered))
    return recipe["argv"] if recipe else ()


def _holding(known: Dated, message: Message | None) -> Transcript | None:
    recent = (each for changed, each in known if message and changed >= message["sent"] - 1)
    return next((each for each in recent if message and each.turn_of(message)), None)


def _transcripts(profile: Profile, remains: Remains, arguments: Sequence[str]) -> Dated:
    format = format_named(profile.transcript)
    paths = conversation.files_of(format, remains, ["\0".join(arguments)])
    dated = sorted(((format.version(path)[0], path) for path in paths), reverse=True)
    return [(changed, Transcript(profile.transcript, path)) for changed, path in dated]
