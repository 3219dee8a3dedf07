"""Streams from other machines. One that is lost is opened again, and its reader is told."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import chain
from typing import Any

from surrogate.audit import log
from surrogate.model.caller import Context
from surrogate.model.errors import Error
from surrogate.model.results.audit_log import LoggedAction
from surrogate.model.results.fleet import Event
from surrogate.model.results.session import Log
from surrogate.model.states import EventKind, Kind, Status
from surrogate.remote import addressing, fan_out
from surrogate.remote.call import LISTING_TIMEOUT, RECOVERS_WITHIN, RemoteCall
from surrogate.remote.ssh_errors import Unreachable
from surrogate.store import machines_file
from surrogate.store.machines_file import Machine
from surrogate.system import polling

FIRST_INTERVAL, LONGEST_INTERVAL = (
    0.25,
    10.0,
)  # A lost machine is tried again after so many seconds.
REMEMBERED = 5000

Asked = Mapping[Machine | None, Mapping[str, Any]]  # These are each machine's arguments.


def lasting(
    context: Context, machine: Machine, verb: str, arguments: Mapping[str, Any]
) -> Iterator[Any]:
    """It gives None each time that the stream begins, and the Error each time that it fails."""
    gap = FIRST_INTERVAL
    while True:
        try:
            for item in RemoteCall(context, machine, verb, arguments, LISTING_TIMEOUT).items():
                gap = FIRST_INTERVAL if item is not None else gap
                yield item
        except Error as trouble:
            polling.check_cancelled()
            yield trouble
        polling.until(polling.check_cancelled, gap)
        gap = min(LONGEST_INTERVAL, 2 * gap)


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
        polling.until(polling.check_cancelled, FIRST_INTERVAL)


def events(
    context: Context,
    names: Sequence[str],
    machine_names: Sequence[str],
    here: Callable[[Context, Sequence[str]], Iterable[Event]],
) -> Iterator[Event]:
    """Every machine that answers has taken its first look when this returns."""
    settings = context.settings
    if names:
        groups = addressing.grouped(settings, names, addressing.sessions_here(settings))
    else:
        groups = {machine: [] for machine in addressing.chosen(settings, machine_names)[1]}
    asked = {machine: {"sessions": group} for machine, group in groups.items()}
    items = _of_all(context, "events", asked, lambda context: here(context, groups[None]))
    return (_as_event(machine, item) for machine, item in items)


def actions(
    context: Context,
    machine_names: Sequence[str],
    arguments: Mapping[str, Any],
    here: Callable[[Context], Iterable[LoggedAction]],
    announce: Callable[[str], None] | None,
) -> Iterator[LoggedAction]:
    """`audit --follow`. An action across a link comes from the log of its session's machine."""
    machines, chosen = addressing.chosen(context.settings, machine_names)
    asked = dict.fromkeys(chosen, arguments)
    names = {machine.name if machine else machines.own for machine in chosen}
    told: deque[int] = deque(maxlen=REMEMBERED)  # A stream that is opened again starts earlier.
    for machine, item in _of_all(context, "audit_follow", asked, here):
        if not isinstance(item, LoggedAction):
            if announce:
                announce(_as_event(machine, item).message or "")
            continue
        is_there = item.target_machine in names and item.host  # With no host, it never got there.
        if not is_there and (identity := hash((item.id, item.ts, item.outcome))) not in told:
            told.append(identity)
            yield item


def _of_all(
    context: Context, verb: str, asked: Asked, here: Callable[[Context], Iterable[Any]]
) -> Iterator[tuple[Machine | None, Any]]:
    """An Error says that a machine is lost, and None that it is back."""
    own = machines_file.own_name(context.settings)

    def on(machine: Machine | None, context: Context) -> Iterator[Any]:
        if machine:
            return lasting(context, machine, verb, fan_out.for_machine(machine, asked[machine]))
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
                if isinstance(item, Error | None) and (machine in lost) == (item is not None):
                    continue
                lost = lost | {machine} if isinstance(item, Error) else lost - {machine}
                yield machine, item

    return news()


def _as_event(machine: Machine | None, item: Event | Error | None) -> Event:
    if isinstance(item, Event):
        return item
    assert machine
    return of_machine(machine, item)


def of_machine(machine: Machine, trouble: Error | None) -> Event:
    """That a machine is lost, or back."""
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
        event=EventKind.MACHINE_LOST if trouble else EventKind.MACHINE_BACK,
        ts=log.timestamp(),
        tags={},
        message=trouble.message if trouble else back,
    )
