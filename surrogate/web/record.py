"""The audit log as the page's record: who really acted, and on which session, by any name."""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from surrogate import history
from surrogate.audit import log
from surrogate.identity.caller import ITSELF, OUTSIDE
from surrogate.model.actions import Action
from surrogate.model.results import audit_log
from surrogate.model.results.audit_log import Facts, LoggedAction
from surrogate.model.settings import Settings
from surrogate.model.states import Answerer
from surrogate.system.json_io import Record

TEXT_CHARS = 4000  # The record shows so much of an action's text.
NAMED_WITHIN = 20_000  # The names in so many last records are offered.
EVERY_SESSION = "all sessions"

_UNLOGGED = {"terminal": "in the terminal", "unknown": "not through surrogate"}
_OUTSIDE: dict[str, str] = {
    Answerer.PERSON: "person at a terminal",
    Answerer.SCRIPT: "a script",
    Answerer.AGENT: "an agent in no session",
}


def sender(facts: Facts) -> str:
    """Who acted. The log calls all who are in no session `outside`, but has what each was."""
    kind, title = str(facts.get("actor_kind") or ""), audit_log.actor_title(facts)
    name, _, machine = title.partition("@")
    where = f" on {machine}" if machine else ""
    if kind == Answerer.GRANT:
        return "a grant"
    if (facts.get("via") == "web" and kind) or facts.get("by_hand"):
        return f"person at the page{where}"
    if name == OUTSIDE:
        return _UNLOGGED.get(str(facts.get("via"))) or _OUTSIDE.get(kind, OUTSIDE) + where
    is_guest = kind in (Answerer.PERSON, Answerer.SCRIPT) and name != ITSELF
    return f"{kind} in session {title}" if is_guest else title


def target(facts: Facts) -> str:
    """What an action was aimed at. One such as signing in has nothing."""
    if facts.get("target_alias") or facts.get("session") or facts.get("covers"):
        return audit_log.target_title(facts)
    return EVERY_SESSION if facts.get("action") in (Action.PAUSE, Action.RESUME) else ""


def _senders_names(facts: Facts) -> list[Any]:
    return [sender(facts), *map(facts.get, ("actor_alias", "actor_session", "for_agent"))]


def _targets_names(facts: Facts) -> list[Any]:
    covered = (str(each).partition(" in ")[0] for each in facts.get("covers") or ())
    return [target(facts), facts.get("target_alias"), facts.get("session"), *covered]


def known_names(settings: Settings) -> dict[str, list[str]]:
    """The senders and the targets in the latest records, for the filters to offer."""
    senders, targets = set[str](), set[str]()
    for record in islice(log.newest_first(settings), NAMED_WITHIN):
        senders.add(sender(record))
        targets.add(target(record))
        if record.get("action") == Action.RENAME and record.get("decision") == "allow":
            targets.add(str(record.get("detail")))
    return {"from": sorted(senders), "to": sorted(targets - {""})}


class Filter:
    """Takes the records from and to the parties that a person has named, in any letter case.

    A whole name means just that party. Anything else is a part of a name.
    """

    def __init__(self, settings: Settings, sent_by: str, sent_to: str) -> None:
        known = known_names(settings).values() if sent_by or sent_to else ()
        self._whole = {name.casefold() for each in known for name in each}
        self._settings = settings
        self._tests = [
            self._test(wanted.casefold(), names_of, key)
            for wanted, names_of, key in (
                (sent_by, _senders_names, "actor_key"),
                (sent_to, _targets_names, "target_key"),
            )
            if wanted
        ]

    def admits(self, record: Record) -> bool:
        return all(test(record) for test in self._tests)

    def _test(
        self, wanted: str, names_of: Callable[[Facts], list[Any]], key: str
    ) -> Callable[[Record], bool]:
        def fits(called: Iterable[Any]) -> bool:
            folded = (str(name).casefold() for name in called if name)
            return wanted in folded if wanted in self._whole else any(wanted in n for n in folded)

        keys = self._keys_of_renamed(fits)
        return lambda record: str(record.get(key)) in keys or fits(names_of(record))

    def _keys_of_renamed(self, fits: Callable[[Iterable[Any]], bool]) -> set[str]:
        """The keys of each renamed session that once had such a name. A restart gives a new key."""
        renames = log.newest_first(self._settings, b'"action":"rename"')
        keys = {
            str(each["target_key"])
            for each in renames
            if (each.get("action"), each.get("decision")) == (Action.RENAME, "allow")
            and each.get("target_key")
            and fits([*_targets_names(each), each.get("detail")])
        }
        for past in history.newest_first(self._settings) if keys else ():
            if keys & (its := {run["session"]["key"] for run in past["runs"]}):
                keys |= its
        return keys


def for_page(found: audit_log.Timeline) -> dict[str, Any]:
    """The actions, the newest first, and how often each party has written to another."""
    rows = [_row(each) for each in reversed(found.actions)]
    talks = Counter((row["from"], row["to"]) for row in rows if row["spoke"]).most_common()
    return {
        "actions": rows,
        "more": found.more,
        "talks": [{"from": one, "to": other, "count": count} for (one, other), count in talks],
    }


def _row(action: LoggedAction) -> dict[str, Any]:
    facts = action.to_dict()
    said = audit_log.text_of(facts)
    is_delivered = action.delivery in ("sent", "confirmed")
    return {
        **{key: str(facts.get(key) or "") for key in ("id", "ts", "action", "decision", "outcome")},
        **{key: str(facts.get(key) or "") for key in ("via", "for_agent", "message")},
        **{key: str(facts.get(key) or "") for key in ("queued_at", "delivered_at")},
        "from": sender(facts),
        "to": target(facts),
        "text": f"{said[:TEXT_CHARS]}…" if len(said) > TEXT_CHARS else said,
        "keys": action.detail_length if action.action == "keys" and not action.asked else None,
        "spoke": action.action in ("type", "run") and is_delivered,
    }
