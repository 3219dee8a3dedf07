"""The audit log as actions, each folded from all of its records: listed, found by id, or followed.

The log is read from its end, so its size does not matter.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice, takewhile
from typing import Any, BinaryIO, NamedTuple

from surrogate.audit import log
from surrogate.audit.entry import ALLOW, ATTEMPT, DENY, FAIL, QUEUED, REPEATED, RESULT
from surrogate.model import verbs
from surrogate.model.caller import Via
from surrogate.model.results import audit_log
from surrogate.model.results.audit_log import NO_OUTCOME, LoggedAction, Timeline
from surrogate.model.settings import DEFAULT_SERVER, Settings
from surrogate.model.states import Delivery
from surrogate.system import json_io, polling
from surrogate.system.json_io import Record, parsed

CHAIN_KEYS = ("v", "seq", "prev", "hash", "after_torn")
_ENDS_OF_WAITING = ("expired", "cancelled", "uncertain")
NEWEST = 200  # So many actions are shown when no time is given.
BACKLOG = 10  # `follow` then begins with so many.
LOOK_INTERVAL = 0.2
OUTCOME_TIMEOUT = 3.0  # An attempt is held back this long, so that most actions take one line.


class Query(NamedTuple):
    """Which actions to show."""

    since: float | None = None  # Seconds ago.
    actor: str | None = None
    target: str | None = None
    action: str | None = None
    denied: bool = False

    def records(self, settings: Settings) -> Iterator[Record]:
        """The records of the query's period, newest first."""
        if self.since is None:
            return log.newest_first(settings)
        return log.since(settings, time.time() - self.since)

    def admits(self, record: Record) -> bool:
        if self.denied and record.get("decision") != DENY:
            return False
        if self.action and record.get("action") != verbs.action_name(self.action):
            return False
        if self.actor and self.actor not in _actor_names(record):
            return False
        return not self.target or self.target in _target_names(record)


def timeline(
    settings: Settings,
    query: Query,
    limit: int | None = None,
    admits: Callable[[Record], bool] | None = None,
) -> Timeline:
    """The last actions of the query, and of those only the ones whose records `admits` takes."""
    limit = limit or (NEWEST if query.since is None else None)
    actions, more = select(query, filter(admits, query.records(settings)), limit)
    whole = [_with_queue_time(settings, action) for action in actions]
    return Timeline(count=len(whole), more=more, actions=whole)


def recent(settings: Settings, count: int) -> list[LoggedAction]:
    """The last actions, oldest first."""
    return [*timeline(settings, Query(), count).actions]


def select(
    query: Query, records: Iterable[Record], limit: int | None
) -> tuple[list[LoggedAction], bool]:
    """The last actions, oldest first, and whether there are more. `records` come newest first."""
    found: dict[object, list[Record]] = {}
    more = False
    for record in filter(query.admits, records):
        key = key_of(record)
        if more := key not in found and len(found) == limit:
            break
        later = found.get(key, [])
        if not _delivered_at(later):  # A message that has waited keeps the place of its delivery.
            found.pop(key, None)
        found[key] = [record, *later]
    return [folded(group) for group in reversed(found.values())], more


def folded(records: Sequence[Mapping[str, Any]]) -> LoggedAction:
    """One action from its records: the first one's time, and the latest value of all else."""
    facts: Record = {}
    for record in records:
        facts |= {key: value for key, value in record.items() if key not in CHAIN_KEYS}
    decided = [record for record in records if record.get("decision") != RESULT]
    verdict = decided[-1] if decided else {"decision": ALLOW}  # Only what was allowed has a result.
    facts |= {
        "ts": records[0].get("ts"),
        "decision": verdict.get("decision"),
        "reason": verdict.get("reason", ""),
    }
    if facts["decision"] == ALLOW and "message" not in verdict:
        facts.pop("message", None)  # An earlier request was cut off, and then it was asked again.
    if delivered_at := _delivered_at(records):
        facts["delivered_at"] = delivered_at
        if queued := [record for record in records if record.get("decision") == QUEUED]:
            facts["queued_at"] = queued[0].get("ts")
    return LoggedAction._from_log({**facts, "outcome": _outcome(facts)})


def _delivered_at(records: Sequence[Mapping[str, Any]]) -> str | None:
    """When a courier typed the message of these records, if one has."""
    if not records or records[-1].get("delivery") in (Delivery.NONE, Delivery.QUEUED):
        return None
    attempts = (r for r in reversed(records) if r.get("decision") == ATTEMPT)
    return next((r.get("ts") for r in attempts if r.get("via") == Via.QUEUE), None)


def _with_queue_time(settings: Settings, action: LoggedAction) -> LoggedAction:
    """Add when a message was queued, if that was before the records that it was folded from."""
    if action.queued_at or not (action.delivered_at and action.id):
        return action
    queued_at = (records := find(settings, action.id)) and folded(records).queued_at
    return action._replace(queued_at=queued_at) if queued_at else action


def _outcome(facts: Record) -> str:
    decision, delivery = facts.get("decision"), facts.get("delivery") or "none"
    if "exit_code" in facts:
        return "ended" if facts["exit_code"] is None else f"exit {facts['exit_code']}"
    if decision == ATTEMPT:
        return NO_OUTCOME
    if decision == QUEUED:
        return f"queued: {facts.get('reason')}"
    if facts.get("reason") in _ENDS_OF_WAITING and facts.get("via") == Via.QUEUE:
        return str(facts["reason"])
    if decision == DENY:
        return f"refused: {facts.get('reason')}"
    if decision == FAIL:
        return f"failed: {facts.get('reason')}"
    if decision == ALLOW and facts.get("reason") == REPEATED:
        return REPEATED
    if decision == ALLOW:
        return "done" if delivery == "none" else str(delivery)
    return str(decision)


def key_of(record: Record) -> object:
    """What an action's records have in common. Each line of the original tool stands alone."""
    record_id = record.get("id")
    return record_id if record_id and isinstance(record_id, str) else object()


def find(settings: Settings, record_id: str) -> list[Record]:
    """The records of one action, oldest first."""
    found: list[Record] = []
    for record in log.newest_first(settings, b'"id":' + json_io.encoded(record_id)):
        if record.get("id") == record_id:
            found.insert(0, record)
            # A refusal at the last look follows an attempt, and says how far delivery got.
            is_lone_refusal = record.get("decision") == DENY and "delivery" not in record
            is_first = record.get("decision") in (ATTEMPT, QUEUED) or is_lone_refusal
            if is_first and record.get("via") != Via.QUEUE:
                break
    return found


def end_undelivered(
    settings: Settings, record_id: str, reason: str, cause: str, delivery: Delivery
) -> None:
    """Log that a message never arrived, if this log has its earlier records."""
    if records := find(settings, record_id):
        about = {key: value for key, value in records[-1].items() if key not in ("ts", *CHAIN_KEYS)}
        about |= {"decision": DENY if delivery == Delivery.NONE else FAIL, "reason": reason}
        log.append(settings, {**about, "message": cause, "delivery": delivery, "undelivered": True})


def _actor_names(record: Record) -> list[object]:
    host = str(record.get("actor_key")).partition("-")[0]
    names = audit_log.actor(record), record.get("actor_session")
    return _with_host(host, record.get("actor_server"), *names)


def _target_names(record: Record) -> list[object]:
    names = record.get("target_alias"), record.get("session")
    return _with_host(record.get("host"), record.get("server"), *names)


def _with_host(host: object, server: object, alias: object, name: object) -> list[object]:
    hosts = host, f"{host}/{server or DEFAULT_SERVER}"
    return [alias, name, *(f"{each}:{word}" for each in hosts for word in (alias, name))]


def follow(settings: Settings, query: Query) -> Iterator[LoggedAction]:
    """Yield the last actions, and then each new one, without end.

    An action comes again when a late outcome or an exit code is logged.
    """
    return (_with_queue_time(settings, action) for action in _follow(settings, query))


def _follow(settings: Settings, query: Query) -> Iterator[LoggedAction]:
    """New records are found from the log's end, so rotation needs no care."""
    version = _version(settings)
    records = log.newest_first(settings)
    newest = list(islice(records, 1))
    if query.since is None:
        yield from select(query, chain(newest, records), BACKLOG)[0]
    else:
        backlog = list(filter(query.admits, query.records(settings)))
        coming = _after(settings, newest[0] if newest else None)  # The loop below gives these.
        yield from select(query, (r for r in backlog if r not in coming), None)[0]
    held: dict[object, tuple[float, Record]] = {}
    while True:
        time.sleep(LOOK_INTERVAL)
        polling.check_cancelled()
        fresh = []
        if (now := _version(settings)) != version:
            version, fresh = now, _after(settings, newest[0] if newest else None)
            newest = fresh[-1:] or newest
        for record in filter(query.admits, fresh):
            key = key_of(record)
            if record.get("decision") == ATTEMPT:
                held[key] = (time.monotonic() + OUTCOME_TIMEOUT, record)
            else:
                yield folded([held.pop(key)[1], record] if key in held else [record])
        for key in [key for key, (due, _) in held.items() if due <= time.monotonic()]:
            yield folded([held.pop(key)[1]])


def _version(settings: Settings) -> tuple[int, int, int] | None:
    with suppress(FileNotFoundError):
        status = settings.audit_file.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


def _after(settings: Settings, seen: Record | None) -> list[Record]:
    """The records after `seen`, oldest first."""
    records = log.newest_first(settings)
    return list(takewhile(lambda record: not (seen and _is_known(record, seen)), records))[::-1]


def _is_known(record: Record, seen: Record) -> bool:
    """Whether the record is `seen` or an older one, which matters if `seen` was removed."""
    seq, seen_seq = record.get("seq"), seen.get("seq")
    if isinstance(seq, int) and isinstance(seen_seq, int) and seq > seen_seq:
        return False  # It is new, even if the clock was set back.
    return record == seen or str(record.get("ts")) < str(seen.get("ts"))


class Tail:
    """Reads forward through the records that are logged from now on, across rotations."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._file = settings, self._opened(settings)
        if self._file:
            self._file.seek(0, os.SEEK_END)

    def records(self) -> Iterator[Record]:
        """The records that have come since the last call."""
        while file := self._file or self._opened(self._settings):
            self._file = file
            # This is asked first. Once a file has been rotated, nothing more is written to it.
            is_rotated = not log.is_current(self._settings, file)
            while (line := file.readline()).endswith(b"\n"):
                yield from filter(None, [parsed(line)])
            if not is_rotated:
                file.seek(-len(line), os.SEEK_CUR)
                return
            self.close()

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    @staticmethod
    def _opened(settings: Settings) -> BinaryIO | None:
        with suppress(FileNotFoundError):
            return settings.audit_file.open("rb") if settings.audit_file.is_file() else None
        return None
