"""What the dashboard shows. It reads the same stream as `events`, at a slower pace."""

from collections import deque
from contextlib import suppress

from surrogate.audit import timeline
from surrogate.fleet.needs import Notes
from surrogate.fleet.roster import Roster
from surrogate.model import log_text
from surrogate.model.caller import Context
from surrogate.model.dashboard import View
from surrogate.model.errors import Error
from surrogate.store import memory, state_files

BUSY_GAP = 3.0  # A screen that may be changing, and is not selected, gets a look this often.
LOG_LINES = 30


class Monitor:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._roster: Roster | None = None
        self._events: deque[tuple[str, str]] = deque(maxlen=LOG_LINES)  # Each has its time first.
        self._actions: list[tuple[str, str]] = []
        self._log_version: object = None

    def view(self, selected: str | None) -> View:
        """`selected` is a session's key."""
        settings = self._context.settings
        try:
            roster = self._roster = self._roster or Roster(self._context)
            for event in roster.step(lambda key: 0.0 if key == selected else BUSY_GAP):
                self._events.append((event.ts, log_text.event_line(event.to_dict(), brief=True)))
            items = roster.items(Notes(settings))
            return View(items, self._log(), memory.pause_file(settings).exists())
        except (Error, OSError) as error:
            return View(log=[line for _, line in self._actions], trouble=str(error))

    def _log(self) -> list[str]:
        settings = self._context.settings
        with suppress(FileNotFoundError):
            if (version := state_files.version(settings.audit_file)) != self._log_version:
                actions = timeline.recent(settings, LOG_LINES)
                self._actions = [(a.ts, log_text.line(a.to_dict(), brief=True)) for a in actions]
                self._log_version = version
        merged = sorted([*self._actions, *self._events], key=lambda entry: str(entry[0]))
        return [line for _, line in merged[-LOG_LINES:]]
