"""Ids that this machine's log has, of actions on another. That one's log knows what came later."""

from surrogate.audit import entry as audit
from surrogate.audit import timeline
from surrogate.machines.trip import LISTING_TIMEOUT, Trip
from surrogate.model.caller import Context
from surrogate.model.errors import Error, checked
from surrogate.model.results import Result, audit_log
from surrogate.model.results.audit_log import ShownAction
from surrogate.model.settings import Settings
from surrogate.store import machines_file


def as_shown_there(context: Context, shown: ShownAction) -> Result:
    """If that machine does not answer, or never got the request, this one's records stand."""
    if not (shown.host or shown.records[0].get("decision") == audit.ATTEMPT):
        return shown
    try:
        if machine := machines_file.load(context.settings).others.get(str(shown.target_machine)):
            trip = Trip(context, machine, "audit_show", {"id": shown.id}, LISTING_TIMEOUT)
            return checked(trip.result())
    except Error as failure:
        # With a `host`, that machine has once told of the action, and has only lost its record.
        if failure.code == "not-found" and not shown.host:
            return shown._warned([f"{shown.target_machine} has not done it: it has no such record"])
        return shown._warned([f"{failure.message}; these are only this machine's records"])
    return shown


def machine_of_message(settings: Settings, message_id: str) -> str | None:
    """The machine on which a caller from here has queued it."""
    if not machines_file.path(settings).exists():
        return None
    records = timeline.find(settings, audit_log.record_id(message_id))
    return records[-1].get("target_machine") if records else None
