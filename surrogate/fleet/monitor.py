"""What the dashboard shows. It reads the same stream as `events`, at a slower pace."""

from collections import deque
from contextlib import suppress

from surrogate import hosts
from surrogate.audit import timeline
from surrogate.fleet.events import Stream
from surrogate.fleet.needs import Notes, asked, failed
from surrogate.fleet.survey import Row
from surrogate.model import log_text
from surrogate.model.caller import Context
from surrogate.model.dashboard import Item, View
from surrogate.model.errors import Error
from surrogate.model.results.fleet import Need
from surrogate.observe import caller as callers
from surrogate.store import memory, state_files
from surrogate.verbs.queue import couriers

BUSY_GAP = 3.0  # A screen that may be changing, and is not selected, gets a look this often.
LOG_LINES = 30


class Monitor:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._stream: Stream | None = None
        self._items: dict[str, tuple[object, Item, list[Need]]] = {}
        self._events: deque[tuple[str, str]] = deque(maxlen=LOG_LINES)  # Each has its time first.
        self._actions: list[tuple[str, str]] = []
        self._log_version: object = None

    def view(self, selected: str | None) -> View:
        """`selected` is a session's key."""
        settings = self._context.settings
        try:
            couriers.revive(settings)
            stream = self._stream = self._stream or self._first_look()
            for event in stream.step(lambda key: 0.0 if key == selected else BUSY_GAP):
                self._events.append((event.ts, log_text.event_line(event.to_dict(), brief=True)))
            return View(self._listed(stream), self._log(), memory.pause_file(settings).exists())
        except (Error, OSError) as error:
            return View(log=[line for _, line in self._actions], trouble=str(error))

    def _first_look(self) -> Stream:
        """The session that shows the dashboard would show it again inside itself."""
        caller = callers.identify(self._context.caller, hosts.sessions(self._context.settings))
        own = set() if caller.source == "environment" else {s.key for s in caller.own}
        return Stream(self._context, lambda session: session.key not in own)

    def _listed(self, stream: Stream) -> list[Item]:
        notes, rows = Notes(self._context.settings), stream.lookout.rows
        self._items = {key: self._known(key, row) for key, row in rows.items()}
        items = [
            item._replace(
                session=rows[key].session,
                quiet=stream.lookout.quiet(key),
                needs=[*notes.handed_off(rows[key]), *on_screen, *notes.lost(rows[key])],
            )
            for key, (_, item, on_screen) in self._items.items()
        ]
        return sorted(items, key=Item.rank)

    def _known(self, key: str, row: Row) -> tuple[object, Item, list[Need]]:
        """A snippet and a failed turn come from a transcript, so each is read once a look."""
        seen, known = row.seen, self._items.get(key)
        if known and known[0] is seen.screen:
            return known
        program = (seen.profile or seen.program).name
        item = Item(
            row.session, seen.status, seen.screen, program, row.project, row.snippet(), row.paused
        )
        return seen.screen, item, [*filter(None, [asked(row), failed(row)])]

    def _log(self) -> list[str]:
        settings = self._context.settings
        with suppress(FileNotFoundError):
            if (version := state_files.version(settings.audit_file)) != self._log_version:
                actions = timeline.recent(settings, LOG_LINES)
                self._actions = [(a.ts, log_text.line(a.to_dict(), brief=True)) for a in actions]
                self._log_version = version
        merged = sorted([*self._actions, *self._events], key=lambda entry: str(entry[0]))
        return [line for _, line in merged[-LOG_LINES:]]
