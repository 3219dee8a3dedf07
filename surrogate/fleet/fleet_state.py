"""All sessions and their needs, kept up to date: items for `watch`, and cards for the page."""

import re
import time
from collections.abc import Callable, Collection, Container, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

from surrogate import history, hosts, queue, store
from surrogate.audit import timeline
from surrogate.audit.redact import redact
from surrogate.detect import conversation, dialog_command
from surrogate.detect.observation import Observation
from surrogate.fleet.events import Stream
from surrogate.fleet.needs import Notes, asked_on_screen, failed_turn, stalled
from surrogate.fleet.survey import SNIPPET_CHARS, Row, row_of_lost
from surrogate.gateway.guards import answer
from surrogate.identity import caller as callers
from surrogate.model import text
from surrogate.model.caller import Context
from surrogate.model.errors import Error
from surrogate.model.results.fleet import Event, Need, QueuedMessage
from surrogate.model.session import Session
from surrogate.model.states import ASKING, Asks, NeedKind, Status
from surrogate.model.views import Button, Card, DashboardRow
from surrogate.oversight import open_handoffs
from surrogate.queue import listing, undelivered
from surrogate.store import launch_specs, session_state
from surrogate.system import processes
from surrogate.verbs import lost_sessions

T = TypeVar("T")

# Each screen that is in use adds so many seconds between two looks at one, up to the longest.
# So a busy fleet costs about as much as a few busy sessions.
INTERVAL_PER_SCREEN, SHORTEST_INTERVAL, LONGEST_INTERVAL = 0.3, 0.6, 8.0


class FleetState:
    def __init__(self, context: Context) -> None:
        """Follow all sessions but the one that the caller occupies, which would show itself."""
        caller = callers.identify(context.caller, hosts.sessions(context.settings))
        own = set() if caller.source == "environment" else {s.key for s in caller.own}

        def is_wanted(session: Session) -> bool:
            # A caller in the background leaves its session to other programs.
            me = processes.get(context.caller.pid) if session.key in own else None
            return not (me and me.terminal and me.group == me.foreground)

        self.stream = Stream(context, is_wanted)
        self._revival = queue.Revival(context.settings)
        self._items: dict[str, tuple[Observation, DashboardRow, list[Need]]] = {}
        self._settings = context.settings
        self._unfinished, self._needy = _Cache[Need | None](), _Cache[list[Row]]()

    def step(self, interval_of: Callable[[str], float]) -> Iterator[Event]:
        """Look once, and restart couriers that have died. `Stream.step` explains the rest."""
        self._revival.tick()
        return self.stream.step(interval_of)

    def step_paced(self, urgent: Collection[str] = ()) -> Iterator[Event]:
        """A step that looks less often the busier the fleet is. `urgent` keys get a look now."""
        busy = self.stream.poller.count_in_use()
        interval = min(LONGEST_INTERVAL, max(SHORTEST_INTERVAL, INTERVAL_PER_SCREEN * busy))
        return self.step(lambda key: 0.0 if key in urgent else interval)

    def due_in(self) -> float:
        """For `polling.doze` between two steps: 0 if an agent's hook calls for one."""
        return self.stream.poller.due_in()

    def items(self, notes: Notes) -> list[DashboardRow]:
        """An item for each session. Those that need a person come first."""
        poller = self.stream.poller
        rows = poller.rows
        self._items = {key: row.or_unknown(self._known) for key, row in rows.items()}
        items = [
            item._replace(
                session=rows[key].session,
                quiet=poller.quiet(key),
                needs=[
                    *rows[key].or_unknown(notes.handed_off),
                    *on_screen,
                    *self._left(rows[key], notes),
                ],
            )
            for key, (_, item, on_screen) in self._items.items()
        ]
        return sorted(items, key=DashboardRow.rank)

    def items_of_gone(self, notes: Notes) -> list[DashboardRow]:
        """An item for each session that no host has, but that needs a person."""
        rows = self.stream.poller.rows
        inputs = notes.version, undelivered.version(self._settings), [*rows]
        gone = self._needy.get(inputs, lambda: notes.rows_of_gone([*rows.values()]))
        return [item for row in gone if (item := self.item_of_gone(row, notes)).needs]

    def item_of_gone(self, row: Row, notes: Notes) -> DashboardRow:
        about = "", row.project, "", False, row.quiet, self._left(row, notes)
        return DashboardRow(row.session, Status.ENDED, row.seen.screen, *about)

    def _left(self, row: Row, notes: Notes) -> list[Need]:
        """The needs that an end has left. A cut-off turn takes a transcript, so it is cached."""
        origin = session_state.origin(row.session, row.state)
        if origin not in notes.unfinished_origins:
            return notes.not_delivered(row)
        self._unfinished.keep_only(notes.unfinished_origins)
        inputs = notes.version, row.seen.screen
        need = self._unfinished.get(inputs, lambda: row.or_unknown(notes.unfinished), origin)
        return [*filter(None, [need]), *notes.not_delivered(row)]

    def row_of(self, item: DashboardRow) -> Row:
        """The row that this item was made from. It is `unknown` if that has failed."""
        key = item.session.key
        seen = self._items[key][0]._replace(session=item.session)
        return self.stream.poller.rows[key]._replace(seen=seen)

    def _known(self, row: Row) -> tuple[Observation, DashboardRow, list[Need]]:
        """A row's item and needs. They read a transcript, so they are made once for each look."""
        seen, known = row.seen, self._items.get(row.session.key)
        if known and known[0].screen is seen.screen:
            return known
        program = (seen.profile or seen.program).name
        item = DashboardRow(
            row.session, seen.status, seen.screen, program, row.project, row.snippet(), row.paused
        )
        return seen, item, [*filter(None, [asked_on_screen(row), failed_turn(row), stalled(row)])]


class Cards:
    """The fleet as the page shows it: one card for each session."""

    def __init__(self, context: Context, fleet: FleetState) -> None:
        self._context, self._settings, self._fleet = context, context.settings, fleet
        self._poller = fleet.stream.poller
        self._all, self._gone = _Cache[list[Card]](), _Cache[list[Row]]()
        self._cards, self._details = _Cache[Card](), _Cache[Mapping[str, str]]()  # By session key.
        self._queues = _Cache[list[QueuedMessage]]()  # By origin.

    def cards(self) -> list[Card]:
        """All cards. The page asks several times a second, so only a change costs work."""
        settings = self._settings
        waiting = {folder.name: queue.files(folder) for folder in queue.folders(settings)}
        for file in queue.held(settings):
            waiting.setdefault(queue.origin_of(file), []).append(file)
        files = launch_specs.version(settings), undelivered.version(settings)
        is_paused = session_state.pause_file(settings).exists()
        noted = open_handoffs.version(settings), history.version(settings)
        inputs = self._poller.version, waiting, files, noted, is_paused
        return self._all.get(inputs, lambda: self._make_all(waiting, is_paused, files))

    def _make_all(
        self, waiting: dict[str, list[Path]], is_paused: bool, files: object
    ) -> list[Card]:
        notes = Notes(self._settings)
        pairs = [(item, self._fleet.row_of(item)) for item in self._fleet.items(notes)]
        known = files, [*self._poller.rows], notes.unfinished_origins
        gone = self._gone.get(known, lambda: self._rows_of_gone(notes))
        pairs += [(self._fleet.item_of_gone(row, notes), row) for row in gone]
        keys = {row.session.key for _, row in pairs}
        self._cards.keep_only(keys)
        self._details.keep_only(keys)
        self._queues.keep_only(waiting)

        def card(item: DashboardRow, row: Row) -> Card:
            seen = row.seen
            if seen.is_unreadable:
                item = item._replace(snippet=row.snippet(), needs=[])
            queued = [] if seen.is_unreadable else self._queue(row, waiting, is_paused)
            inputs = seen.screen, seen.dialog, row.session, item.needs, queued, files
            return self._cards.get(inputs, lambda: self._card(item, row, queued), row.session.key)

        pairs.sort(key=lambda pair: pair[0].rank())
        return [row.or_unknown(partial(card, item)) for item, row in pairs]

    def _rows_of_gone(self, notes: Notes) -> list[Row]:
        """Sessions that no host has, but that can be restarted or need a person."""
        rows = self._poller.rows
        known = lost_sessions.sessions(self._settings, [row.session for row in rows.values()])
        lost = [row_of_lost(session) for session in known if session.key not in rows]
        return [*lost, *notes.rows_of_gone([*rows.values(), *lost])]

    def _queue(
        self, row: Row, waiting: dict[str, list[Path]], is_paused: bool
    ) -> list[QueuedMessage]:
        """The session's queued messages. To tell why one waits takes a look, so they are cached."""
        origin = session_state.origin(row.session, row.state)
        if origin not in waiting:
            return []
        inputs = waiting[origin], row.seen.fields(), row.has_draft, row.paused, is_paused
        context, folder = self._context, queue.folder(self._settings, origin)
        return self._queues.get(inputs, lambda: [*listing.waiting_in(context, folder)], origin)

    def _card(self, item: DashboardRow, row: Row, queued: list[QueuedMessage]) -> Card:
        seen, session = row.seen, row.session
        spec_file = launch_specs.file(self._settings, session_state.origin(session, row.state))
        is_cut = dialog_command.is_cut(seen)
        command = seen.public_dialog().command if is_cut else None
        prompt = seen.prompt if seen.status in ASKING and not seen.dialog else ""
        details = self._details.get(item.needs, lambda: self._whole_details(item, row), session.key)
        return Card(
            **seen.fields(),
            key=session.key,
            title=session.title,
            program=item.program,
            project=row.project,
            folder=row.cwd,
            tags=row.tags,
            snippet=item.snippet,
            needs=item.needs,
            prompt=prompt,
            screen_text=_screen_text(seen, prompt),
            has_scrollback=_has_scrollback(seen),
            whole_details=details,
            question=seen.question if item.needs else "",
            buttons=_buttons(seen) if seen.dialog and seen.profile else [],
            is_cut=is_cut,
            whole=[command] if command else [],
            can_cancel=bool(seen.dialog) and answer.offers_escape(seen),
            paused=row.paused,
            draft=row.has_draft,
            attached=session.clients > 0,
            restartable=store.version(spec_file) is not None,
            listed=session.key in self._poller.rows,
            exit_code=seen.exit_code,
            active_at=round(time.time() - item.quiet) if session.pid else 0,
            queue=queued,
        )

    def _whole_details(self, item: DashboardRow, row: Row) -> Mapping[str, str]:
        """The whole text of each need whose detail is only its start."""
        found = {}
        for need in item.needs:
            if len(need.detail) > SNIPPET_CHARS:  # No shorter one is cut, and looking is slow.
                with suppress(OSError, Error):
                    whole = redact(text.plain(self._source_of(need, row)))
                    if len(text.squeezed(whole)) > len(text.squeezed(need.detail)):
                        found[need.id or need.kind] = whole
        return found

    def _source_of(self, need: Need, row: Row) -> str:
        """The text that a need's detail was taken from. A question's is on the screen."""
        if need.kind == NeedKind.HANDOFF and need.id:
            records = timeline.find(self._settings, need.id)
            return str(records[0].get("detail", "")) if records else ""
        if need.kind == NeedKind.UNDELIVERED:
            notes = (n for n in undelivered.oldest_first(self._settings) if n["id"] == need.id)
            return next(map(undelivered.described, notes), "")
        if need.kind == NeedKind.TURN_FAILED:
            shown = conversation.on_show(row.seen, row.state.get("message"))
            turn = shown.last_turn() if shown else None
            return (turn.failure or "") if turn else ""
        return ""


def _screen_text(seen: Observation, prompt: str) -> str:
    """All the text on a screen that asks something, unless its card shows all of that anyway."""
    if not (seen.dialog or seen.status in ASKING):
        return ""
    whole = "\n".join(seen.screen.rows).strip("\n")
    shown = seen.masked_dialog().text if seen.dialog else prompt
    return "" if text.squeezed(whole) == text.squeezed(shown) else whole


def _has_scrollback(seen: Observation) -> bool:
    """Whether what it asks may have begun above its screen. A script's question has no border."""
    if not seen.screen.top or seen.screen.modes.alternate:
        return False
    if not seen.dialog:
        return seen.status in ASKING
    top_row = next(filter(None, seen.screen.rows), "")
    first = text.squeezed(seen.dialog.text.partition("\n")[0])
    return not seen.dialog.choices or first in text.squeezed(top_row)


def _buttons(seen: Observation) -> Sequence[Button]:
    """A dialog's choices. If one is "approve once", each other approval counts as lasting."""
    dialog, profile = seen.masked_dialog(), seen.profile
    assert profile
    labels = [choice.label for choice in dialog.choices]
    has_once = any(re.fullmatch(profile.approve_once, label) for label in labels)

    def effect(label: str) -> str:
        if page := dialog.page:
            if page.asks != Asks.PLAN:
                return ""  # An answer to the model's own question permits nothing.
            if re.fullmatch(page.layout.decline, label):
                return "decline"
            return "once" if re.fullmatch(page.layout.accept, label) else "lasting"
        if re.fullmatch(profile.decline, label):
            return "decline" if dialog.is_own else ""
        if re.fullmatch(profile.approve_once, label):
            return "once" if dialog.is_own else ""
        return "lasting" if has_once or re.fullmatch(profile.trust, label) else ""

    return [Button(number=c.number, label=c.label, effect=effect(c.label)) for c in dialog.choices]


class _Cache(Generic[T]):
    """Keeps a value, or one for each key, for as long as what it was made from stays equal."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[object, T]] = {}

    def get(self, inputs: object, make: Callable[[], T], key: str = "") -> T:
        if key not in self._known or self._known[key][0] != inputs:
            self._known[key] = inputs, make()
        return self._known[key][1]

    def keep_only(self, keys: Container[str]) -> None:
        self._known = {key: known for key, known in self._known.items() if key in keys}
