"""The log as a list of actions. It is read from its end, so its size does not matter."""

import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import orjson

from surrogate.api import this_process
from surrogate.audit import log
from surrogate.audit.action import Action, actor
from surrogate.audit.entry import ACTION_OF_VERB, ATTEMPT, DENY
from surrogate.model.result import Result
from surrogate.system.jsonl import Record

NEWEST = 200  # actions, when no time is given


class Query(NamedTuple):
    since: float | None = None  # seconds ago
    actor: str | None = None
    target: str | None = None
    action: str | None = None
    denied: bool = False

    def records(self) -> Iterator[Record]:
        """Those of its time, newest first."""
        return (
            log.newest_first(this_process.settings())
            if self.since is None
            else log.since(this_process.settings(), time.time() - self.since)
        )

    def admits(self, record: Record) -> bool:
        if self.denied and record.get("decision") != DENY:
            return False
        if self.action and record.get("action") != ACTION_OF_VERB.get(self.action, self.action):
            return False
        if self.actor and self.actor not in _actor_names(record):
            return False
        return not self.target or self.target in _target_names(record)


def recent(count: int) -> list[str]:
    """One plain line for each of the last actions, oldest first."""
    actions, _ = select(Query(), log.newest_first(this_process.settings()), count)
    return [action.line(brief=True) for action in actions]


def timeline(query: Query) -> Result:
    limit = NEWEST if query.since is None else None
    actions, more = select(query, query.records(), limit)
    fields = {"count": len(actions), "more": more, "actions": [a.fields() for a in actions]}
    notes = [f"these are the newest {NEWEST}; for older ones add --since, such as --since 7d"]
    if not actions:
        return Result("", fields, notes=["no logged action matches"])
    text = "\n".join(action.line() for action in actions)
    return Result(text, fields, notes=notes if more else ())


def select(query: Query, records: Iterable[Record], limit: int | None) -> tuple[list[Action], bool]:
    """From records that come newest first: the actions as they began, and if there are more."""
    found: dict[object, list[Record]] = {}
    more = False
    for record in filter(query.admits, records):
        key = key_of(record)
        if more := key not in found and len(found) == limit:
            break
        found[key] = [record, *found.pop(key, ())]
    return [Action(folded) for folded in reversed(found.values())], more


def key_of(record: Record) -> object:
    """What an action's records have in common. Each line of the original tool stands alone."""
    record_id = record.get("id")
    return record_id if record_id and isinstance(record_id, str) else object()


def find(record_id: str) -> Action | None:
    found: list[Record] = []
    for record in log.newest_first(this_process.settings(), b'"id":' + orjson.dumps(record_id)):
        if record.get("id") == record_id:
            found.insert(0, record)
            # A refusal at the last look follows an attempt, and says how far delivery got.
            is_lone_refusal = record.get("decision") == DENY and "delivery" not in record
            if record.get("decision") == ATTEMPT or is_lone_refusal:
                break
    return Action(found) if found else None


def _actor_names(record: Record) -> list[object]:
    host = str(record.get("actor_key")).partition("-")[0]
    return _with_host(host, actor(record), record.get("actor_session"))


def _target_names(record: Record) -> list[object]:
    return _with_host(record.get("host"), record.get("target_alias"), record.get("session"))


def _with_host(host: object, alias: object, name: object) -> list[object]:
    return [alias, name, f"{host}:{alias}", f"{host}:{name}"]
