"""This machine's records of an action on another. They follow the far end's, under the same id."""

from collections.abc import Mapping
from typing import Any

from surrogate.audit import entry as audit
from surrogate.identity.rights import Actor
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import Error
from surrogate.model.results import Exit, Result
from surrogate.model.states import Delivery
from surrogate.store.machines_file import Machine
from surrogate.system import diagnostics

_NAMES = ("session", "target_alias", "target_key")
_COPIED = (
    *("host", "server", "detail", "detail_length", "ui_hint", "status", "dialog", "dialog_id"),
    *("choice", "asked", "file", "by_hand", "delivery", "message", "exit_code"),
)


class Mirror:
    def __init__(
        self, context: Context, actor: Actor, machine: Machine, action: Action, name: str, id: str
    ) -> None:
        self._entry = audit.Entry(context, id, action, None, actor.session, rights=actor.fields())
        self._machine, self._seen = machine.name, list[Mapping[str, Any]]()
        # By id. Only the far end knows whether a text may be logged, so none is here at first.
        self._facts: dict[str, dict[str, Any]] = {id: {"session": f"{name}@{machine.name}"}}
        self.decision = ""  # The far end has last logged this for the call's own action.

    @property
    def facts(self) -> Mapping[str, Any]:
        return self._facts[self._entry.id]

    @property
    def delivery(self) -> Delivery | None:
        """None unless the far end has logged that the action is done."""
        is_done = self.decision in (audit.ALLOW, audit.QUEUED)
        return Delivery(self.facts.get("delivery", Delivery.NONE)) if is_done else None

    def begin(self) -> None:
        self._write(self._entry, audit.ATTEMPT, "", self.facts)

    def take(self, record: Mapping[str, Any]) -> None:
        if record in self._seen:  # After a lost link, the far end tells everything again.
            return
        self._seen.append(record)
        record_id, decision = str(record.get("id")), str(record.get("decision"))
        is_own = record_id == self._entry.id
        if decision == audit.RESULT and not is_own:
            return  # The call has only noticed the end of somebody's earlier command.
        told = {key: record[key] for key in _COPIED if key in record}
        told |= {key: f"{record[key]}@{self._machine}" for key in _NAMES if record.get(key)}
        facts = self._facts.setdefault(record_id, {})
        facts.pop("message", None)
        facts |= told
        if is_own and decision != audit.RESULT:
            self.decision = decision
        if decision != audit.ATTEMPT:  # What an attempt says goes into the record that follows it.
            entry = self._entry._replace(id=record_id, action=str(record.get("action")))
            outcome = {"delivery": Delivery.NONE} if decision == audit.DENY else {}
            self._try_to_write(entry, decision, str(record.get("reason")), outcome | facts)

    def end(self, result: Result) -> None:
        """For a call whose outcome the far end has not logged, or could not tell."""
        delivery = getattr(result, "delivery", Delivery.NONE)
        is_in_doubt = result._exit == Exit.UNCONFIRMED and self.decision == audit.DENY
        if self.decision not in ("", audit.ATTEMPT) and not is_in_doubt:
            return
        if getattr(result, "repeated", False):
            decision, reason, delivery = audit.ALLOW, audit.REPEATED, Delivery.NONE
            more = {"message": f"id={getattr(result, 'id', '')} had the same key"}
        elif result.error and delivery not in (Delivery.SENT, Delivery.CONFIRMED):
            decision = audit.DENY if result._exit == Exit.REFUSED else audit.FAIL
            reason, more = result.error.code, {"message": result.error.message}
        else:
            decision, reason, more = audit.ALLOW, "", {}
        self.decision = decision
        self._try_to_write(
            self._entry, decision, reason, {**self.facts, **more, "delivery": delivery}
        )

    def _try_to_write(
        self, entry: audit.Entry, decision: str, reason: str, facts: Mapping[str, Any]
    ) -> None:
        """What is done must not be done again for a lost record, so that is only a warning."""
        try:
            self._write(entry, decision, reason, facts)
        except Error as failure:
            diagnostics.warn(failure.message)

    def _write(
        self, entry: audit.Entry, decision: str, reason: str, facts: Mapping[str, Any]
    ) -> None:
        entry.write(decision, reason, **facts, target_machine=self._machine)
