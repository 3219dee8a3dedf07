"""The fleet as the page shows it: one card for each session."""

import re
import time
from collections.abc import Sequence
from pathlib import Path

from surrogate.agents.profile import Profile
from surrogate.fleet.needs import Notes
from surrogate.fleet.roster import Roster
from surrogate.fleet.survey import Row, row_of_lost
from surrogate.gateway.guards import answer
from surrogate.hosts import naming
from surrogate.model.caller import Context
from surrogate.model.dashboard import Item
from surrogate.model.page import Button, Card
from surrogate.model.results.queue import QueuedMessage
from surrogate.model.states import ASKING, Status
from surrogate.observe import whole_command
from surrogate.observe.dialog import Dialog
from surrogate.store import handoffs, memory, queue, recipes, state_files, undelivered
from surrogate.verbs import gone
from surrogate.verbs.queue import oversight


class Board:
    def __init__(self, context: Context, roster: Roster) -> None:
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
        files = recipes.version(settings), undelivered.version(settings)
        is_paused = memory.pause_file(settings).exists()
        signs = lookout.version, waiting, files, handoffs.version(settings), is_paused
        if signs != self._signs:
            notes = Notes(settings)
            pairs = [(item, lookout.rows[item.session.key]) for item in self._roster.items(notes)]
            pairs += [(_item_of_gone(row, notes), row) for row in self._rows_of_gone(notes, files)]
            keys = {row.session.key for _, row in pairs}
            self._made = {key: made for key, made in self._made.items() if key in keys}
            self._queues = {key: known for key, known in self._queues.items() if key in waiting}
            self._cards = [
                self._card(item, row, self._queue(row, waiting, is_paused), files)
                for item, row in sorted(pairs, key=lambda pair: pair[0].rank())
            ]
            self._signs = signs
        return self._cards

    def _rows_of_gone(self, notes: Notes, files: object) -> list[Row]:
        """Their hosts have lost them, but they can be restarted, or a message failed with them."""
        rows = self._roster.stream.lookout.rows
        if self._gone[0] != (signs := (files, [*rows])):
            lost = (session for session in gone.sessions(self._settings) if session.key not in rows)
            found = [*map(row_of_lost, lost)]
            self._gone = signs, [*found, *notes.rows_of_gone([*rows.values(), *found])]
        return self._gone[1]

    def _queue(
        self, row: Row, waiting: dict[str, list[Path]], is_paused: bool
    ) -> list[QueuedMessage]:
        """Why a message waits takes a look of its own, so that is asked only after a change."""
        origin = memory.origin(row.session, row.memory)
        if origin not in waiting:
            return []
        signs = waiting[origin], row.seen.fields(), row.has_draft, row.paused, is_paused
        if origin not in self._queues or self._queues[origin][0] != signs:
            folder = queue.folder(self._settings, origin)
            self._queues[origin] = signs, [*oversight.waiting_in(self._context, folder)]
        return self._queues[origin][1]

    def _card(self, item: Item, row: Row, queued: list[QueuedMessage], files: object) -> Card:
        seen, session = row.seen, row.session
        signs = seen.screen, session, item.needs, queued, files
        if (made := self._made.get(session.key)) and made[0] == signs:
            return made[1]
        recipe = recipes.file(self._settings, memory.origin(session, row.memory))
        whole = whole_command.candidates(seen, row.memory.get("message"))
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
            prompt=seen.prompt if seen.status in ASKING and not seen.dialog else "",
            question=seen.question if item.needs else "",
            buttons=_buttons(seen.dialog, seen.profile) if seen.dialog and seen.profile else [],
            is_cut=bool(whole) or whole_command.is_cut(seen),
            whole=whole,
            can_cancel=bool(seen.dialog) and answer.offers_escape(seen),
            paused=row.paused,
            draft=row.has_draft,
            attached=session.clients > 0,
            restartable=state_files.version(recipe) is not None,
            listed=session.key in self._roster.stream.lookout.rows,
            exit_code=seen.exit_code,
            active_at=round(time.time() - item.quiet) if session.pid else 0,
            queue=queued,
        )
        self._made[session.key] = signs, card
        return card


def _item_of_gone(row: Row, notes: Notes) -> Item:
    return Item(row.session, Status.ENDED, row.seen.screen, "", "", "", False, 0, notes.lost(row))


def _buttons(dialog: Dialog, profile: Profile) -> Sequence[Button]:
    """If a dialog offers "approve once", each of its other approvals counts as lasting."""
    labels = [choice.label for choice in dialog.choices]
    has_once = any(re.fullmatch(profile.approve_once, label) for label in labels)

    def effect(label: str) -> str:
        if re.fullmatch(profile.decline, label):
            return "decline"
        if re.fullmatch(profile.approve_once, label):
            return "once"
        return "lasting" if has_once or re.fullmatch(profile.trust, label) else ""

    return [Button(number=c.number, label=c.label, effect=effect(c.label)) for c in dialog.choices]
