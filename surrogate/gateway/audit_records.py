"""Logs a call's attempt and outcome, and words the error of one that broke off.

Text that may be a secret is kept out of the log until the screen has echoed it.
"""

from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn

from surrogate.agents.interface import ToolRequest
from surrogate.audit import entry as audit
from surrogate.audit import redact
from surrogate.gateway import delivery
from surrogate.gateway.channel import Channel
from surrogate.gateway.delivery import Step
from surrogate.gateway.guards import answer, policy
from surrogate.gateway.guards.call import Call
from surrogate.model import keys
from surrogate.model.actions import Trait
from surrogate.model.errors import Ended, Error, Refused, Unconfirmed
from surrogate.model.results.session import Attempt, Receipt
from surrogate.model.states import Delivery, Status
from surrogate.system import failures

if TYPE_CHECKING:
    from surrogate.detect.dialog import Dialog

WITHHELD = "…"  # The log has this in place of a word of `send`.
ASKED_CHARS = 2000
_ENDING_KEYS = ("\r", "\x1b", "\x03")  # Enter, Escape and C-c close a dialog.


def write(call: Call, decision: str, reason: str = "", echoed: bool = False, **more: Any) -> None:
    """Log one record of the call. `echoed` says that the screen has shown the text."""
    actor, detail = call.actor, _detail(call, echoed)
    if decision in (audit.ATTEMPT, audit.DENY, audit.QUEUED):
        more |= _particulars(call)
    if is_withheld(call) and not echoed and call.seen.status != Status.AWAITING_SECRET:
        more["detail_length"] = len(typed_text(call))
    if call.action.has(Trait.BY_HAND):
        more["detail_length"] = call.request.key_count
    entry = audit.Entry(
        call.context, call.id, call.named_action, call.seen.session, actor.session, detail
    )
    entry = entry._replace(rights=actor.fields())
    if use := call.request.use:  # Its giver is in the record of the giving, and has not acted now.
        rights = {"actor_kind": actor.kind, "via": actor.via, "grant": use.grant_id}
        entry = entry._replace(actor=None, rights=rights)
    entry.write(decision, reason, **more)


def write_success(channel: Channel) -> None:
    """Log that the action is done. A lost record only warns, or the action might be repeated."""
    call = channel.call
    done = call._replace(seen=call.seen._replace(session=channel.seen.session))
    try:
        write(done, audit.ALLOW, echoed=channel.echoed, delivery=channel.delivery)
    except Error as failure:
        channel.warnings.append(failure.message)


def log_refusal(call: Call, refusal: Error) -> None:
    """Log a call that got no further than the lock, the first look or the guards."""
    if call.request.dry_run:
        refusal._known = Attempt._of(dry_run_receipt(call, "deny"))
        return
    record_id = None
    try:
        write(call, audit.DENY, refusal.code, message=refusal.message)
        record_id = call.id
    except Error as failure:
        refusal.message += f" (not logged: {failure.message})"
    refusal._known = Attempt(**call.seen.fields(), id=record_id, delivery=delivery.NOTHING)


def log_failure_and_raise(channel: Channel, error: BaseException) -> NoReturn:
    """Log the failure of an attempt, and raise it as an Error that says how far it got."""
    call, failure = channel.call, failures.of(channel.call.settings, error)
    try:
        if channel.delivery == Delivery.NONE:
            channel.forget()
            channel.key_notes.withdraw()
            if failure.code == "unresponsive" and call.action.has(Trait.STARTS, Trait.KILLS):
                failure.message += (
                    "; it may still happen when the host wakes, so look before repeating"
                )
        elif channel.delivery != Delivery.REJECTED:
            channel.progress.step(Step.BREAK_OFF)
            failure = _after_typing(channel, failure)
        channel.progress.close()
        decision = audit.DENY if isinstance(failure, Refused) else audit.FAIL
        outcome = {"message": failure.message, "delivery": channel.delivery}
        with suppress(Error):
            write(call, decision, failure.code, channel.echoed, **outcome)
    except (KeyboardInterrupt, SystemExit) as stop:  # The log may have to wait for its lock.
        failure, error = failures.of(call.settings, stop), stop
    failure._known = Attempt._of(channel.receipt(), warnings=())
    failures.raise_from(failure, error)


def _after_typing(channel: Channel, error: Error) -> Error:
    """Reword an error that came after the first byte, so it cannot mean that nothing was typed."""
    call = channel.call
    next_commands = [call.command("read")]
    if call.seen.profile and not call.action.has(Trait.ANSWERS, Trait.STOPS_TURN, Trait.BY_HAND):
        next_commands += [call.command("submit"), call.command("clear")]
    elif channel.seen.half_typed and not call.seen.profile:
        channel.remember({"unsubmitted": call.seen.program.pid})  # The guards then allow C-u.
        next_commands.append(call.command("send", "C-u"))
    message = f"typed, but not seen to be submitted: {error.message}; do not type it again"
    if call.action.has(Trait.STOPS_TURN):
        message = f"the key was pressed, but the turn was not seen to stop: {error.message}"
    elif call.action.has(Trait.BY_HAND):
        message = f"some of the keys may have been sent: {error.message}"
    if isinstance(error, Ended):
        error.message, error.next = message, tuple(next_commands)
        return error
    if not isinstance(error, Refused):
        return Unconfirmed("unconfirmed", message, next_commands)
    if call.action.sends_raw_keys:
        sent, planned = len(channel.written), len(call.data)
        message = f"only the first {sent} of the keys' {planned} bytes were sent: {error.message}"
    return Unconfirmed(error.code, message, next_commands)


def dry_run_receipt(call: Call, verdict: str) -> Receipt:
    sent = b"".join(stroke.bracketed() for stroke in call.strokes).decode()
    seen = call.seen.fields()
    receipt = Receipt(**seen, id=None, delivery=delivery.NOTHING, dry_run=True, verdict=verdict)
    # The caller may be in a sandbox, and must not read a file through surrogate.
    if call.request.file:
        return receipt._replace(bytes=None, length=len(call.request.text))
    return receipt._replace(bytes=sent)


def is_withheld(call: Call) -> bool:
    """Whether the call has text that may be stored only once the screen has echoed it."""
    may_be_secret = call.nobody_reads or not call.seen.shows_input
    return call.action.adds_to_line and may_be_secret and bool(typed_text(call))


def typed_text(call: Call) -> str:
    """The text that the call types, without the other keys of a `send`."""
    if not call.action.sends_raw_keys:
        return call.request.text
    return "".join(map(_spelled, call.request.words))


def _detail(call: Call, echoed: bool) -> str:
    if call.request.use:
        return ""  # Its request has keys of its own, in the first record.
    withheld = is_withheld(call) and not echoed
    if call.seen.status == Status.AWAITING_SECRET or (
        withheld and call.action.has(Trait.TYPES_TEXT)
    ):
        return ""
    if call.action.adds_to_line and not withheld and (rest := _rest_of_secret(call)):
        return rest
    if not call.action.sends_raw_keys:
        return call.request.logged or call.request.text
    if withheld:
        return " ".join(WITHHELD if _spelled(word) else word for word in call.request.words)
    data = b"".join(keys.parse(word).data for word in call.request.words)
    return audit.keys_as_logged(call.request.words, data)


def _rest_of_secret(call: Call) -> str:
    """The masked text, if only what an earlier call typed on its line shows it to be a secret."""
    earlier = "" if call.seen.at_prompt else call.state.get("line", "")
    typed = typed_text(call)
    safe = redact.after(earlier, typed) if earlier else ""
    return safe if safe and safe != redact.redact(typed) else ""


def _spelled(word: str) -> str:
    """The text that a word of `send` types, however it is named; "" for any other key."""
    presses = keys.presses(keys.parse(word).data)
    return "".join(filter(keys.is_text, presses))


def _particulars(call: Call) -> dict[str, Any]:
    more: dict[str, Any] = {"ui_hint": call.seen.kind}
    if call.request.file:
        more["file"] = call.request.file
    if call.seen.profile:
        more["agent_pid"] = call.seen.program.pid
    if call.action.has(Trait.ANSWERS) and call.seen.dialog:
        more |= {"dialog": str(call.seen.masked_dialog().public()), **_answered(call)}
    if call.request.use:
        more |= _granted(call, call.request.use.requests[0])
    if call.action.has(Trait.BY_HAND) and call.seen.dialog:
        more |= _under_the_keys(call)
    if call.actor.at_page and call.action.has(Trait.TYPES_TEXT):
        more["by_hand"] = True  # It has no bookends, also if a courier types it.
    if policy.is_agent_to_agent(call):
        more["from_agent"] = call.actor.owner
    return more


def _under_the_keys(call: Call) -> dict[str, Any]:
    """What to log of the dialog that a person's keys go to.

    Only a request for a permission is quoted, since any other may show the keys in a field.
    """
    dialog, profile = call.seen.dialog, call.seen.profile
    assert dialog
    is_permission = dialog.asks_permission(profile)
    facts = {**_which_dialog(call), **(_asked(call) if is_permission else {}), "answers": False}
    presses = keys.presses(call.data)
    if label := _chosen_by(presses, dialog):
        return {**facts, "answers": True, "approves": _approves(call, label)}
    if any(press in _ENDING_KEYS for press in presses):  # The keys before it may have moved.
        return {**facts, "answers": True, "approves": None if is_permission else False}
    return facts


def _chosen_by(presses: list[str], dialog: "Dialog") -> str:
    """The label that one key chooses: Enter, or a permission's number or letter. Else ""."""
    if presses in (["\x1b"], ["\x03"]):
        return answer.CANCEL
    if len(presses) != 1 or dialog.page:
        return ""
    (key,) = presses
    for choice in dialog.choices:
        is_named = choice.label.endswith(f"({key})") or (
            dialog.numbered and key == str(choice.number)
        )
        if is_named or (key == "\r" and choice.selected):
            return choice.label
    return ""


def _answered(call: Call) -> dict[str, Any]:
    facts = {"choice": answer.as_logged(call), **_asked(call), **_which_dialog(call)}
    return {**facts, "approves": _approves(call, facts["choice"])}


def _granted(call: Call, request: ToolRequest) -> dict[str, Any]:
    from surrogate.detect import screen_redaction
    from surrogate.hook import answers

    masked = screen_redaction.masked_request(call.seen.screen, request)
    asked = on_one_line(masked.command or " ".join([masked.tool, *masked.paths]))
    facts = {"asked": asked, "call": answers.call_name(request.id), "approves": True}
    return {**facts, **of_request(masked)}


def _approves(call: Call, label: str) -> bool | None:
    from surrogate.detect import dialog_request

    profile, is_permission = call.seen.profile, dialog_request.is_permission(call.seen)
    return dialog_request.approves(profile, label, is_permission) if profile else None


def _which_dialog(call: Call) -> dict[str, Any]:
    """What ties an answer to its dialog in the session's history."""
    from surrogate.audit import log
    from surrogate.history import needs

    assert call.seen.dialog
    opened = log.timestamp(needs.opened_at(call.seen, call.state))
    known = {"dialog_id": call.seen.dialog.id, "call": needs.call_of(call.seen), "asked_at": opened}
    return {key: value for key, value in known.items() if value}


def _asked(call: Call) -> dict[str, Any]:
    from surrogate.detect import dialog_request

    asked, request = dialog_request.asked(call.seen), call.seen.masked_dialog().request
    return {"asked": on_one_line(asked), **(of_request(request) if request else {})}


def on_one_line(asked: str) -> str:
    line = " ".join(asked.split())
    return line if len(line) <= ASKED_CHARS else f"{line[:ASKED_CHARS]}…"


def of_request(request: ToolRequest) -> dict[str, Any]:
    """The keys that a record has of a masked request."""
    known = {"tool": request.tool, "command": request.command, "paths": [*request.paths]}
    return {key: value for key, value in known.items() if value}
