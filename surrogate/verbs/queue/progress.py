"""How far an action has got, and which session stands in its target's place by now."""

from collections.abc import Sequence

from surrogate.audit import entry as audit
from surrogate.audit import timeline
from surrogate.audit.timeline import folded
from surrogate.model.results.audit_log import LoggedAction
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import Delivery
from surrogate.store import launch_specs, queue


def logged(settings: Settings, record_id: str) -> LoggedAction | None:
    records = timeline.find(settings, record_id)
    return folded(records) if records else None


def delivery(settings: Settings, record_id: str) -> Delivery | None:
    """None if nothing is known. A courier logs before it removes, so the queue is asked first."""
    if queue.find(settings, record_id):
        return Delivery.QUEUED
    if not (action := logged(settings, record_id)):
        return None
    if action.decision in (audit.ATTEMPT, audit.QUEUED):
        return Delivery.UNCONFIRMED
    found = Delivery(action.delivery or Delivery.NONE)
    # An action that presses no keys has no delivery, and is done all the same.
    return Delivery.CONFIRMED if (action.decision, found) == (audit.ALLOW, "none") else found


def successor(origin: str, key: str, sessions: Sequence[Session]) -> Session | None:
    """The session with this key, or its restart. One that has only taken its name is neither."""
    recipe = launch_specs.load(sessions[0].settings, origin) if sessions else None
    latest = recipe["session"]["key"] if recipe else key
    return next((session for session in sessions if session.key == latest), None)
