"""Messages that an agent's own hook turned away after they had left its box."""

import re
from contextlib import suppress

from surrogate.agents import folders
from surrogate.observe import watermarks
from surrogate.observe.observation import Observation
from surrogate.store.memory import Watermark
from surrogate.system import processes


def are_possible(seen: Observation) -> bool:
    """Whether the agent's arguments or settings mention a hook that judges messages."""
    hooks = folders.prompt_hooks(seen.profile.name) if seen.profile else None
    if hooks is None:
        return False
    for path in hooks.settings(seen.program.pid):
        with suppress(OSError):
            if path.is_file() and hooks.event.encode() in path.read_bytes():
                return True
    return any(hooks.event in word for word in processes.argv(seen.program.pid))


def on_screen(seen: Observation, watermark: Watermark | None) -> str | None:
    """The agent's words for rejecting the last input.

    Some agents record nothing of such a message. A model can write the same words, so ask this
    only about a message that no transcript has.
    """
    if not (seen.profile and seen.box and watermark):
        return None
    new = "\n".join(watermarks.new_lines(seen, watermark))
    found = re.search(seen.profile.rejected, new, re.MULTILINE)
    return " ".join(found[1].replace("└", "").split()) if found else None
