"""How long this machine has been awake since some time, as far as earlier calls can prove that.

The monotonic clock stands still while a laptop sleeps, so the wall clock's lead over it grows with
each sleep. There is an empty file for each lead, which is dated when that lead was last seen.
"""

import math
import time
from contextlib import suppress

from surrogate import store
from surrogate.model.durations import HOUR
from surrogate.model.settings import Settings
from surrogate.system import paths
from surrogate.system.json_io import Record

SHORTEST_SLEEP = 5.0  # A smaller change of the lead is a correction of the clock.

_LEADS = store.RecordKind("awake", Record, lifetime=7 * 24 * HOUR, suffix="")


def note(settings: Settings) -> None:
    """Note that the machine is awake, so that a later call can tell whether it has slept since."""
    file = _LEADS.file(settings, str(math.ceil(_lead())))
    with suppress(OSError):
        if not file.exists():
            paths.make_folder(file.parent)
            _LEADS.sweep(settings)
        file.touch(0o600)


def seconds_since(settings: Settings, start: float, running_since: float) -> float:
    """The seconds since `start`, without any sleep that is known to have come after it.

    The machine has not been restarted since `running_since`, which would set its clock back.
    """
    longest = 0.0
    for file in _LEADS.files(settings):
        with suppress(OSError, ValueError):
            seen, slept = file.stat().st_mtime, _lead() - int(file.name)
            if seen >= running_since and slept >= SHORTEST_SLEEP:
                # As much of the sleep as would fit there may have come before the start.
                longest = max(longest, slept - max(0.0, start - seen))
    return max(0.0, time.time() - start - longest)


def _lead() -> float:
    return time.time() - time.monotonic()
