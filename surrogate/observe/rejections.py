"""Messages that an agent's own hook turned away after they had left its box."""

import re
from contextlib import suppress

from surrogate.agents import folders
from surrogate.model import text
from surrogate.model.states import Status
from surrogate.observe import watermarks
from surrogate.observe.observation import Observation
from surrogate.store.session_state import Message, Watermark
from surrogate.system import processes

PUT_BACK = "it put the message back in its box, as after a hook's rejection or a person's Escape"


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


def on_screen(seen: Observation, message: Message, watermark: Watermark | None) -> str | None:
    """How the screen says that the message was rejected, since some agents record nothing of it.

    A model can write the same words, so ask this only about a message that no transcript has.
    """
    if not (seen.profile and seen.box and watermark):
        return None
    if text.carries(seen.box.text, message["id"]):
        return PUT_BACK
    shown = re.findall(seen.profile.rejected, "\n".join(seen.screen.rows), re.MULTILINE)
    if not shown:
        return None
    from surrogate.observe import conversation

    # The same words may stand for an earlier message too, and may have scrolled into their place.
    new = "\n".join(watermarks.redrawn(seen.screen, watermark))
    is_new = re.search(seen.profile.rejected, new, re.MULTILINE) or (
        seen.status == Status.IDLE and conversation.any_dropped(seen, message["sent"])
    )
    return " ".join(shown[-1].replace("└", "").split()) if is_new else None
