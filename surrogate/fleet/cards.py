"""The fleet as the page shows it: one card for each session."""

import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from surrogate import queue, store
from surrogate.audit import timeline
from surrogate.audit.redact import redact
from surrogate.detect import conversation, pending_command
from surrogate.detect.observation import Observation
from surrogate.fleet.fleet_state import FleetState
from surrogate.fleet.needs import Notes
from surrogate.fleet.survey import SNIPPET_CHARS, Row, row_of_lost
from surrogate.gateway.guards import answer
from surrogate.hosts import naming
from surrogate.model import text
from surrogate.model.caller import Context
from surrogate.model.errors import Error
from surrogate.model.results.fleet import Need, QueuedMessage
from surrogate.model.states import ASKING, NeedKind, Status
from surrogate.model.views import Button, Card, Item
from surrogate.oversight import open_handoffs
from surrogate.queue import listing, undelivered
from surrogate.store import launch_specs, session_state
from surrogate.verbs import lost_sessions


class Cards:
    def __init__(self, context: Context, roster: FleetState) -> None:
        self._context, self._settings, self._roster = context, context.settings, roster
        self._signs: object = None
        self._cards: list[Card] = []
        self._made: dict[str, tuple[object, Card]] = {}
        self._queues: dict[str, tuple[object, list[QueuedMessage]]] = {}
        self._gone: tuple[object, list[Row]] = None, []

    def cards(self) -> list[Card]:
        """It is asked several times a second, so it does no work while nothing has changed."""
        settings, lookout = self._settings, self._roster.stream.lookout
        waiting = {folder.name: queue.files(folder) for folder in queue.folders(settings)}
        files = launch_specs.version(settings), undelivered.version(settings)
        is_paused = session_state.pause_file(settings).exists()
        signs = lookout.version, waiting, files, open_handoffs.version(settings), is_paused
        if signs != self._signs:
            notes = Notes(settings)
            items = self._roster.items(notes)
            pairs = [(item, self._roster.row_of(item)) for item in items]
            pairs += [(_item_of_gone(row, notes), row) for row in self._rows_of_gone(notes, files)]
            keys = {row.session.key for _, row in pairs}
            self._made = {key: made for key, made in self._made.items() if key in keys}
            self._queues = {key: known for key, known in self._queues.items() if key in waiting}
            self._cards = [
                row.or_unknown(partial(self._card, item, waiting, is_paused, files))
                for item, row in sorted(pairs, key=lambda pair: pair[0].rank())
            ]
            self._signs = signs
        return self._cards

    def _rows_of_gone(self, notes: Notes, files: object) -> list[Row]:
        """Their hosts have lost them, but they can be restarted, or a message failed with them."""
        rows = self._roster.stream.lookout.rows
        if self._gone[0] != (signs := (files, [*rows])):
            known = lost_sessions.sessions(self._settings, [row.session for row in rows.values()])
            lost = (session for session in known if session.key not in rows)
            found = [*map(row_of_lost, lost)]
            self._gone = signs, [*found, *notes.rows_of_gone([*rows.values(), *found])]
        return self._gone[1]

    def _queue(
        self, row: Row, waiting: dict[str, list[Path]], is_paused: bool
    ) -> list[QueuedMessage]:
        """Why a message waits takes a look of its own, so that is asked only after a change."""
        origin = session_state.origin(row.session, row.memory)
        if origin not in waiting:
            return []
        signs = waiting[origin], row.seen.fields(), row.has_draft, row.paused, is_paused
        if origin not in self._queues or self._queues[origin][0] != signs:
            folder = queue.folder(self._settings, origin)
            self._queues[origin] = signs, [*listing.waiting_in(self._context, folder)]
        return self._queues[origin][1]

    def _card(
        self, item: Item, waiting: dict[str, list[Path]], is_paused: bool, files: object, row: Row
    ) -> Card:
        seen, session = row.seen, row.session
        if seen.is_unreadable:
            item = item._replace(snippet=row.snippet(), needs=[])
        queued = [] if seen.is_unreadable else self._queue(row, waiting, is_paused)
        signs = seen.screen, seen.dialog, session, item.needs, queued, files
        if (made := self._made.get(session.key)) and made[0] == signs:
            return made[1]
        recipe = launch_specs.file(self._settings, session_state.origin(session, row.memory))
        whole = pending_command.candidates(seen, row.memory.get("message"))
        prompt = seen.prompt if seen.status in ASKING and not seen.dialog else ""
        has_same_needs = made and [*made[1].needs] == [*item.needs]
        details = made[1].whole_details if made and has_same_needs else self._details(item, row)
        card = Card(
            **seen.fields(),
            key=session.key,
            title=naming.title(session.alias, session.full_name),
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
            is_cut=bool(whole) or pending_command.is_cut(seen),
            whole=whole,
            can_cancel=bool(seen.dialog) and answer.offers_escape(seen),
            paused=row.paused,
            draft=row.has_draft,
            attached=session.clients > 0,
            restartable=store.version(recipe) is not None,
            listed=session.key in self._roster.stream.lookout.rows,
            exit_code=seen.exit_code,
            active_at=round(time.time() - item.quiet) if session.pid else 0,
            queue=queued,
        )
        self._made[session.key] = signs, card
        return card

    def _details(self, item: Item, row: Row) -> Mapping[str, str]:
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
            return next((f"from {note['sender']}: {note['message']}" for note in notes), "")
        if need.kind == NeedKind.TURN_FAILED:
            shown = conversation.on_show(row.seen, row.memory.get("message"))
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


def _item_of_gone(row: Row, notes: Notes) -> Item:
    return Item(row.session, Status.ENDED, row.seen.screen, "", "", "", False, 0, notes.lost(row))


def _buttons(seen: Observation) -> Sequence[Button]:
    """If a dialog offers "approve once", each of its other approvals counts as lasting."""
    dialog, profile = seen.masked_dialog(), seen.profile
    assert profile
    labels = [choice.label for choice in dialog.choices]
    has_once = any(re.fullmatch(profile.approve_once, label) for label in labels)

    def effect(label: str) -> str:
        if re.fullmatch(profile.decline, label):
            return "decline" if dialog.is_own else ""
        if re.fullmatch(profile.approve_once, label):
            return "once" if dialog.is_own else ""
        return "lasting" if has_once or re.fullmatch(profile.trust, label) else ""

    return [Button(number=c.number, label=c.label, effect=effect(c.label)) for c in dialog.choices]
