"""The fleet as the page shows it: one card for each session."""

import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from surrogate import grants, history, queue, store
from surrogate.audit import timeline
from surrogate.audit.redact import redact
from surrogate.detect import conversation, dialog_command, dialog_request, file_diff, present_turn
from surrogate.detect.observation import Observation
from surrogate.fleet.fleet_state import Cache, FleetState
from surrogate.fleet.needs import Notes
from surrogate.fleet.survey import SNIPPET_CHARS, Row, row_of_lost
from surrogate.gateway.guards import answer
from surrogate.grants import Grant, commands, coverage, scope
from surrogate.model import text
from surrogate.model.caller import Context
from surrogate.model.errors import Error
from surrogate.model.results.fleet import Need, QueuedMessage
from surrogate.model.states import ASKING, Asks, NeedKind
from surrogate.model.views import Button, Card, DashboardRow
from surrogate.oversight import open_handoffs
from surrogate.queue import listing, undelivered
from surrogate.store import launch_specs, session_state, unescaped
from surrogate.verbs import lost_sessions, team_restart

# Finding a turn's start reads the whole turn, so it is done only once in so many seconds.
TURN_START_HOLDS_FOR = 30


class Cards:
    def __init__(self, context: Context, fleet: FleetState) -> None:
        self._context, self._settings, self._fleet = context, context.settings, fleet
        self._poller = fleet.stream.poller
        self._all, self._gone = Cache[list[Card]](), Cache[list[Row]]()
        self._grants = Cache[list[Grant]]()
        # These four go by a session's key.
        self._cards, self._turn_starts = Cache[Card](), Cache[float | None]()
        self._of_needs, self._of_dialogs = Cache[dict[str, Any]](), Cache[dict[str, Any]]()
        self._queues = Cache[list[QueuedMessage]]()  # By origin.

    def cards(self) -> list[Card]:
        """All cards. The page asks several times a second, so only a change costs work."""
        settings = self._settings
        waiting = {folder.name: queue.files(folder) for folder in queue.folders(settings)}
        for file in queue.held(settings):
            waiting.setdefault(queue.origin_of(file), []).append(file)
        stores = launch_specs, undelivered, grants
        files = [each.version(settings) for each in stores]
        # A card also tells whether its session is lost, and what its owner is called.
        files += history.version(settings, history.LOST), [s.alias for s in self._poller.sessions]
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
        for cache in (self._cards, self._turn_starts, self._of_needs, self._of_dialogs):
            cache.keep_only(keys)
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
        lost = [_in_its_folder(row_of_lost(each)) for each in known if each.key not in rows]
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
        texts = self._of_needs.get(item.needs, lambda: self._texts_of(item, row), session.key)
        asked = seen.dialog and (seen.dialog.id, seen.dialog.request)
        return Card(
            **seen.fields(),
            key=session.key,
            title=session.title,
            program=item.program,
            folder=row.cwd,
            tags=row.tags,
            snippet=item.snippet,
            needs=item.needs,
            prompt=prompt,
            screen_text=_screen_text(seen, prompt),
            has_scrollback=_has_scrollback(seen),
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
            **texts,
            **self._of_dialogs.get(asked, lambda: _of_dialog(row), session.key),
            **self._place_in_team(row),
            **self._present_turn(row),
        )

    def _place_in_team(self, row: Row) -> dict[str, Any]:
        settings, session, state = self._settings, row.session, row.state
        is_gone, origin = session.key not in self._poller.rows, session_state.origin(session, state)
        is_lost = is_gone and history.is_indexed(settings, history.LOST, origin)
        given = self._grants.get(grants.version(settings), lambda: grants.in_force(settings))
        covering = (
            each for each in given if scope.own_folder(each, session, state, row.seen.program)
        )
        left = max(map(grants.seconds_left, covering), default=0.0)
        return {
            "project": os.path.basename(row.main_checkout or row.project),
            "branch": row.branch,
            "owner": row.owner_among(self._poller.sessions)[0],
            "lost": is_lost,
            "repeatable": is_lost and team_restart.is_repeatable(session),
            "retry": session_state.has_retry(state),
            "granted_until": round(time.time() + left) if left else 0,
        }

    def _present_turn(self, row: Row) -> dict[str, Any]:
        seen, began, doing = row.seen, None, None
        with suppress(OSError):
            found = present_turn.transcript_of(seen, row.state) if row.is_in_turn else None
            period = row.is_in_turn and time.time() // TURN_START_HOLDS_FOR
            began = self._turn_starts.get(
                (period, found, row.state.get("message")),
                lambda: present_turn.began(seen, found) if period else None,
                row.session.key,
            )
            doing = present_turn.doing(seen, found) if period else None
        return {"turn_began": int(began) if began else None, "doing": doing}

    def _texts_of(self, item: DashboardRow, row: Row) -> dict[str, Any]:
        """What a card shows of its needs, beside their details."""
        unsent = (need.id for need in item.needs if need.kind == NeedKind.UNDELIVERED)
        texts = {each: said for each in unsent if each and (said := self._logged_text(each))}
        return {"whole_details": self._whole_details(item, row), "undelivered": texts}

    def _logged_text(self, record_id: str) -> str:
        with suppress(OSError, Error):
            records = timeline.find(self._settings, record_id)
            return str(records[0].get("detail", "")) if records else ""
        return ""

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
            return self._logged_text(need.id)
        if need.kind == NeedKind.UNDELIVERED:
            notes = (n for n in undelivered.oldest_first(self._settings) if n["id"] == need.id)
            return next(map(undelivered.described, notes), "")
        if need.kind == NeedKind.TURN_FAILED:
            shown = conversation.on_show(row.seen, row.state.get("message"))
            turn = shown.last_turn() if shown else None
            return (turn.failure or "") if turn else ""
        return ""


def _in_its_folder(row: Row) -> Row:
    """The row of a session that has gone, with the folder in which it would be restarted."""
    spec = launch_specs.load(row.session.settings, session_state.origin(row.session, row.state))
    return row._replace(cwd=unescaped(spec["folder"])) if spec else row


def _of_dialog(row: Row) -> dict[str, Any]:
    """The change that the session's dialog asks for, and the narrowest grant that covers that."""
    prefixes, edits = _narrowest_grant(row) or ([], False)
    diff = file_diff.of(row.seen)
    return {"diff": diff, "grantable_commands": prefixes, "grantable_edits": edits}


def _narrowest_grant(row: Row) -> tuple[list[str], bool] | None:
    """Its commands, and whether it has edits. None if no grant would cover what is asked."""
    seen = row.seen
    marks = dialog_request.marks_behind(seen)
    if not (seen.profile and len(marks) == 1 and all(mark.asked for mark in marks.values())):
        return None
    for request in coverage.requests_of(seen.profile.name, marks):
        prefixes, edits = commands.narrowest_prefixes(request.command), bool(request.edits)
        objection = coverage.objection(
            request,
            commands=prefixes,
            edits=edits,
            folder=os.path.realpath(row.cwd),
            pid=seen.program.pid,
            settings=row.session.settings,
        )
        if not (objection or any(seen.masked(each) != each for each in prefixes)):
            return prefixes, edits
    return None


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
