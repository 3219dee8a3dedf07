"""What the log is told about a call. Text that may be a secret is kept out of it."""

from typing import Any

from surrogate.audit import entry as audit
from surrogate.audit import redact
from surrogate.gateway.channel import Channel
from surrogate.gateway.guards import answer, oversight
from surrogate.gateway.guards.call import Call
from surrogate.model import keys
from surrogate.model.actions import Trait
from surrogate.model.errors import Error
from surrogate.model.states import Status

WITHHELD = "…"  # The log has this in place of a word of `send`.


def write(call: Call, decision: str, reason: str = "", echoed: bool = False, **more: Any) -> None:
    """`echoed` says that the screen has shown the text."""
    actor, detail = call.actor, _detail(call, echoed)
    if decision in (audit.ATTEMPT, audit.DENY, audit.QUEUED):
        more |= _particulars(call)
    if is_withheld(call) and not echoed and call.seen.status != Status.AWAITING_SECRET:
        more["detail_length"] = len(typed_text(call))
    if call.action.has(Trait.BY_HAND):
        more["detail_length"] = call.request.key_count
    entry = audit.Entry(
        call.context, call.id, call.action, call.seen.session, actor.session, detail
    )
    entry._replace(rights=actor.fields()).write(decision, reason, **more)


def write_success(channel: Channel) -> None:
    """The action is done, and must not be done again for a lost record. So that is a warning."""
    call = channel.call
    done = call._replace(seen=call.seen._replace(session=channel.seen.session))
    try:
        write(done, audit.ALLOW, echoed=channel.echoed, delivery=channel.delivery)
    except Error as failure:
        channel.warnings.append(failure.message)


def is_withheld(call: Call) -> bool:
    """Whether the call has text that may be stored only once the screen has echoed it."""
    may_be_secret = call.nobody_reads or not call.seen.shows_input
    return call.action.adds_to_line and may_be_secret and bool(typed_text(call))


def typed_text(call: Call) -> str:
    if not call.action.sends_raw_keys:
        return call.request.text
    return "".join(map(_spelled, call.request.words))


def _detail(call: Call, echoed: bool) -> str:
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
    earlier = "" if call.seen.at_prompt else call.memory.get("line", "")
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
    if call.action.has(Trait.BY_HAND) and call.seen.dialog:
        more |= _under_the_keys(call)
    if call.actor.at_page and call.action.has(Trait.TYPES_TEXT):
        more["by_hand"] = True  # It has no bookends, also if a courier types it.
    if oversight.is_agent_to_agent(call):
        more["from_agent"] = call.actor.owner
    return more


def _under_the_keys(call: Call) -> dict[str, str]:
    """Any dialog but a request for a permission may show the very keys in a field of its own."""
    dialog, profile = call.seen.dialog, call.seen.profile
    assert dialog
    is_permission = dialog.asks_permission(profile)
    return {"dialog_id": dialog.id, **({"asked": _asked(call)} if is_permission else {})}


def _answered(call: Call) -> dict[str, str]:
    dialog, number = call.seen.masked_dialog(), answer.chosen_number(call)
    label = dialog.choices[number - 1].label if number else call.request.text
    return {"choice": label, "asked": _asked(call)}


def _asked(call: Call) -> str:
    """The command that the dialog is about, or else its question."""
    dialog, profile = call.seen.masked_dialog(), call.seen.profile
    asked = dialog.command(profile) or dialog.question(profile) if profile else dialog.text
    return " ".join(asked.split())
