"""For tests that call the core in their own process."""

from pathlib import Path

from surrogate.api import this_process
from surrogate.audit import timeline
from surrogate.model.caller import Via
from surrogate.model.results import audit_log
from surrogate.model.settings import Settings

# With these, the core finds no file and no program.
NOWHERE = Settings({"PATH": "/nonexistent"}, Path("/nonexistent"), "/")


def here():
    """The settings in the test's environment as it is now."""
    return this_process.settings()


def context():
    return this_process.context(Via.API, here())


def recent_lines(count):
    """The last actions of this process's log, as the dashboard shows them."""
    return [audit_log.line(each.to_dict(), brief=True) for each in timeline.recent(here(), count)]
