"""The verbs that take one session, on another machine. Most need nothing done here."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from surrogate.machines.errand import Errand
from surrogate.machines.trip import Trip
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import Error, Waiting, checked, command
from surrogate.model.results import Exit, Result
from surrogate.model.results.session import Outcome, State
from surrogate.model.session import Session
from surrogate.model.states import Kind, Status
from surrogate.store.machines_file import Machine
from surrogate.system import polling


def call(
    context: Context,
    machine: Machine,
    verb: str,
    arguments: Mapping[str, Any],
    action: Action | None,
    here: Sequence[Session],
) -> Result:
    if action is None and verb != "wait":
        return Trip(context, machine, verb, arguments).result()
    if action == Action.HANDOFF:
        return _handoff(context, machine, arguments, here)
    errand = Errand(context, machine, verb, arguments, action, here)
    return _or_message(errand, arguments) if arguments.get("or_message") else errand.result()


def _or_message(errand: Errand, arguments: Mapping[str, Any]) -> Result:
    """The caller's own session is on this machine, so it listens here."""
    from surrogate.waiting import inbox

    listener, arrivals = inbox.Listener(errand.actor), []
    is_typing = errand.request["verb"] == "type"

    def listen() -> None:
        may_end = not is_typing or errand.mirror.delivery or arguments.get("follow_up")
        with polling.cancelled_by(None):
            if may_end and (arrival := listener.arrival()):
                arrivals.append(arrival.id)
                raise Waiting(
                    "message-waiting", arrival.advice, [command("audit", "show", arrival.id)]
                )

    errand.listen = listen
    try:
        return errand.result()
    except Waiting as woken:
        names = [arguments["session"]] if is_typing else arguments["session"]
        receipt = {k: v for k, v in vars(woken._known).items() if k in ("id", "delivery")}
        trip = Trip(errand.context, errand.machine, "read", {"session": names[0], "lines": 1})
        far = (f"{name}@{errand.machine.name}" for name in names)
        again = command("wait", *["--any"] * (len(names) > 1), *far, "--or-message")
        result = Outcome(**_state(trip), **receipt, message_id=arrivals[0])
        return result._failed(Exit.WAITING, woken.code, woken.message, *woken.next, again)


def _state(trip: Trip) -> Mapping[str, Any]:
    """Neither the message nor a receipt may be lost to a failed look."""
    try:
        return State._shared_by(checked(trip.result()))
    except Error:
        name = f"{trip.request['arguments']['session']}@{trip.machine.name}"
        unknown = {"host": "", "ui_hint": Kind.UNKNOWN, "status": Status.UNKNOWN}
        return {"session": name, "alias": name, **unknown}


def _handoff(
    context: Context, machine: Machine, arguments: Mapping[str, Any], here: Sequence[Session]
) -> Result:
    """The person is called from this machine, with the names that work here."""
    from surrogate.oversight import handoff

    sent = {key: value for key, value in arguments.items() if key not in ("notify", "announce")}
    errand = Errand(context, machine, "_handoff", sent, Action.HANDOFF, here)
    with ExitStack() as asking:

        def ask() -> None:
            facts = errand.mirror.facts
            how = bool(arguments.get("notify")), arguments.get("announce")
            session = Session(context.settings, "", facts["session"], "", "")
            session = session._replace(alias=facts["target_alias"])
            about = errand.request["id"], str(facts.get("detail", ""))
            asking.enter_context(handoff.asking(session, *about, errand.actor.session, *how))

        errand.on_attempt = ask
        return errand.result()
