"""What a listing says of an agent: the question that it asks, or the start of its last reply."""

import re

from surrogate.agents import profile as profiles
from surrogate.detect import agent, conversation, watermarks
from surrogate.detect.observation import Observation
from surrogate.store.session_state import Memory


def of(seen: Observation, memory: Memory) -> str:
    if seen.dialog:  # One that shows under a shell's name has no profile.
        return seen.masked_dialog().summary(seen.profile or profiles.named(profiles.GENERIC))
    assert seen.profile
    if shown := conversation.on_show(seen, memory.get("message")):
        return shown.last_words() or ""
    if seen.profile.transcript and not memory.get("message"):
        return ""  # Before its first turn, an agent shows only a banner and tips.
    return _from_screen(seen, memory)


def _from_screen(seen: Observation, memory: Memory) -> str:
    """What follows the last message, or else the last row above the box."""
    assert seen.box
    screen = seen.screen
    working = {screen.rows[y] for y in agent.working_rows(seen)}

    def is_said(row: str) -> bool:
        # Agents put hints flush right.
        return row not in working and bool(re.search(r"\w", row[: screen.width // 3]))

    if memory.get("message") and "mark" in memory:
        return watermarks.as_reply([*filter(is_said, watermarks.new_lines(seen, memory["mark"]))])
    return next(filter(is_said, reversed(screen.rows[: seen.box.top])), "")
