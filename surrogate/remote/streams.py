"""Streams from other machines. One that is lost is opened again, and its reader is told."""

import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import chain
from typing import Any

from surrogate.audit import log
from surrogate.model.caller import Context
from surrogate.model.errors import Error
from surrogate.model.results.audit_log import LoggedAction
from surrogate.model.results.fleet import PRESENT, Event
from surrogate.model.results.session import Log
from surrogate.model.states import EventKind, Kind, Status
from surrogate.remote import addressing, fan_out
from surrogate.remote.call import LISTING_TIMEOUT, RECOVERS_WITHIN, RemoteCall
from surrogate.remote.ssh import Unreachable
from surrogate.store import machines_file
from surrogate.store.machines_file import Machine
from surrogate.system import polling, spool

RETRY = polling.Retry((0.25,), doubles_to=10.0)  # For a lost machine, without end.
REMEMBERED = 5000  # So many actions are kept in mind, so that none is shown twice.


def events(
    context: Context,
    names: Sequence[str],
    machine_names: Sequence[str],
    since: float | None,
    follows: bool,
    here: Callable[[Context, Sequence[str]], Iterable[Event]],
) -> Iterator[Event]:
    """`events` of several machines. Each that answers has taken its first look on return."""
    settings = context.settings
    if names:
        groups = addressing.group_by_machine(settings, names, addressing.sessions_here(settings))
    else:
        groups = {machine: [] for machine in addressing.chosen_machines(settings, machine_names)[1]}

    def there(context: Context, machine: Machine) -> Iterator[Any]:
        has_begun = False

        def arguments() -> dict[str, Any]:
            # An older release can serve what uses nothing new, and a second link repeats nothing.
            given: dict[str, Any] = {"sessions": groups[machine]}
            if since is not None and not has_begun:
                given["since"] = max(0.0, time.time() - since)
            return given if follows else {**given, "follow": False}

        for item in reconnecting(context, machine, "events", arguments):
            has_begun = has_begun or isinstance(item, Event)
            yield item
            if not follows and (_is_present(item) or isinstance(item, Error)):
                return

    items = _from_machines(context, groups, there, lambda context: here(context, groups[None]))
    if since is not None:
        items = _replays_first(items, {*groups})
    return (_as_event(machine, item) for machine, item in items if not _is_present(item))


def _replays_first(
    items: Iterator[tuple[Machine | None, Any]], replaying: set[Machine | None]
) -> Iterator[tuple[Machine | None, Any]]:
    """Put the machines' replays into one order of time, and hold back all else until they end."""
    held = []

    def replayed() -> Iterator[tuple[tuple[str], Event]]:
        for machine, item in items:
            if machine in replaying and isinstance(item, Event) and not _is_present(item):
                yield (item.ts,), item
                continue
            held.append((machine, item))
            replaying.discard(machine)
            if not replaying:
                return

    yield from ((None, event) for event in spool.in_order(replayed()))
    yield from chain(held, items)


def _is_present(item: object) -> bool:
    return isinstance(item, Event) and item.event == PRESENT.event


def actions(
    context: Context,
    machine_names: Sequence[str],
    arguments: Mapping[str, Any],
    here: Callable[[Context], Iterable[LoggedAction]],
    announce: Callable[[str], None] | None,
) -> Iterator[LoggedAction]:
    """`audit --follow`. An action across a link comes from the log of its session's machine."""
    machines, chosen = addressing.chosen_machines(context.settings, machine_names)
    names = {machine.name if machine else machines.own for machine in chosen}
    shown: deque[int] = deque(maxlen=REMEMBERED)  # A stream that is opened again starts earlier.

    def there(context: Context, machine: Machine) -> Iterator[Any]:
        given = fan_out.for_machine(machine, arguments)
        return reconnecting(context, machine, "audit_follow", lambda: given)

    for machine, item in _from_machines(context, chosen, there, here):
        if not isinstance(item, LoggedAction):
            if announce:
                announce(_as_event(machine, item).message or "")
            continue
        is_there = item.target_machine in names and item.host  # With no host, it never got there.
        if not is_there and (identity := hash((item.id, item.ts, item.outcome))) not in shown:
            shown.append(identity)
            yield item


def journal(context: Context, machine: Machine, arguments: Mapping[str, Any]) -> Iterator[Log]:
    """`log --follow`. After a lost link it goes on at its cursor, so no line is lost or doubled."""
    given, recovery = dict(arguments), polling.Deadline(0)
    while True:
        is_resumable = False
        try:
            for batch in RemoteCall(context, machine, "log_follow", given).items():
                is_resumable = batch is not None or given.get("since") != "now"
                if batch is not None:
                    given |= {"since": batch.cursor, "last": None}
                    yield batch
            return
        except Unreachable:
            recovery = polling.Deadline(RECOVERS_WITHIN) if is_resumable else recovery
            if not recovery.left():
                raise
        polling.until(polling.check_cancelled, RETRY.pauses[0])


def reconnecting(
    context: Context, machine: Machine, verb: str, arguments: Callable[[], Mapping[str, Any]]
) -> Iterator[Any]:
    """A stream that never ends: its items, None whenever it begins, and each Error that cuts it."""
    intervals = RETRY.intervals()
    while True:
        try:
            for item in RemoteCall(context, machine, verb, arguments(), LISTING_TIMEOUT).items():
                if item is not None:
                    intervals = RETRY.intervals()
                yield item
        except Error as error:
            polling.check_cancelled()
            yield error
        polling.until(polling.check_cancelled, next(intervals))


def _from_machines(
    context: Context,
    asked: Collection[Machine | None],
    there: Callable[[Context, Machine], Iterator[Any]],
    here: Callable[[Context], Iterable[Any]],
) -> Iterator[tuple[Machine | None, Any]]:
    """Merge the machines' streams. An Error says that one is lost, and None that it is back."""
    own = machines_file.own_name(context.settings)

    def on(machine: Machine | None, context: Context) -> Iterator[Any]:
        if machine:
            return there(context, machine)
        return chain([None], (fan_out.labelled(item, own) for item in here(context)))

    items = fan_out.merged(context, {machine: partial(on, machine) for machine in asked})
    early: list[tuple[Machine | None, Any]] = []
    while len(firsts := dict(reversed(early))) < len(asked):
        early.append(next(items))
    failed = [first for first in firsts.values() if isinstance(first, Error)]
    mistakes = [each for each in failed if not isinstance(each, Unreachable)]
    if mistakes or len(failed) == len(asked):
        items.close()
        raise [*mistakes, *failed][0]

    def news() -> Iterator[tuple[Machine | None, Any]]:
        lost: set[Machine | None] = set()
        with closing(items):
            for machine, item in chain(early, items):
                if isinstance(item, Error) and machine is None:
                    raise item
                if isinstance(item, Error):
                    if machine in lost:
                        continue
                    lost.add(machine)
                elif item is None and machine not in lost:
                    continue
                else:
                    lost.discard(machine)
                yield machine, item

    return news()


def _as_event(machine: Machine | None, item: Event | Error | None) -> Event:
    if isinstance(item, Event):
        return item
    assert machine
    return link_event(machine, item)


def link_event(machine: Machine, error: Error | None) -> Event:
    """The event that a machine is lost or, with no error, back."""
    name = f"@{machine.name}"
    back = f"{machine.name} answers again; what happened there meanwhile is not told"
    return Event(
        session=name,
        alias=name,
        _key=name,
        host="",
        machine=machine.name,
        ui_hint=Kind.UNKNOWN,
        status=Status.UNKNOWN,
        event=EventKind.MACHINE_LOST if error else EventKind.MACHINE_BACK,
        ts=log.timestamp(),
        tags={},
        message=error.message if error else back,
    )
