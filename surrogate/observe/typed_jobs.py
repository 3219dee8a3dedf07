"""Whether the job that runs in a shell is still the one that `type` started."""

from surrogate.model import text
from surrogate.observe import command_line, foreground, watermarks
from surrogate.observe.observation import Observation
from surrogate.store.session_state import TypedJob
from surrogate.system import processes

STARTS_WITHIN = 1.0


def is_running(seen: Observation, job: TypedJob) -> bool:
    """No marker tells of its end, so a later command line on the screen has to."""
    if seen.at_prompt or seen.half_typed or not processes.get(job["shell"]):
        return False
    watermark = job["mark"]
    lines = watermarks.new_lines(seen, {**watermark, "echo": ""})
    entered = [line for line in lines if command_line.follows_prompt(line, job["prompt"])]
    if entered:
        is_first = entered == lines[:1] and watermark["echo"] in text.squeezed(entered[0])
        return is_first and bool(watermark["echo"])
    # Its line has scrolled away or been cleared, and so might a later one have.
    born = processes.birth(foreground.group_of(seen.program))
    return 0 <= born - job["since"] <= STARTS_WITHIN
