"""What the log is told about a case. Text that may be a secret is kept out of it."""

from typing import Any

from surrogate import keys
from surrogate.audit import entry as audit
from surrogate.guards import oversight
from surrogate.guards.case import Case
from surrogate.observe import state

WITHHELD = "…"  # in place of a word of `send`


def write(case: Case, decision: str, reason: str = "", echoed: bool = False, **more: Any) -> None:
    """`echoed` says that the screen has shown the text."""
    caller, detail = case.caller, _detail(case, echoed)
    if decision in (audit.ATTEMPT, audit.DENY):
        more |= _particulars(case)
    if is_withheld(case) and not echoed and case.seen.status != state.AWAITING_SECRET:
        more["detail_length"] = len(typed_text(case))
    entry = audit.Entry(case.id, case.action, case.seen.session, caller.session, detail)
    entry._replace(caller=caller.fields()).write(decision, reason, **more)


def is_withheld(case: Case) -> bool:
    """Whether the call has text that may be stored only once the screen has echoed it."""
    return case.action in ("type", "send") and not case.seen.shows_input and bool(typed_text(case))


def typed_text(case: Case) -> str:
    if case.action != "send":
        return case.request.text
    return "".join(map(_spelled, case.request.words))


def _detail(case: Case, echoed: bool) -> str:
    withheld = is_withheld(case) and not echoed
    if case.seen.status == state.AWAITING_SECRET or (withheld and case.action == "type"):
        return ""
    if case.action != "send":
        return case.request.logged or case.request.text
    if withheld:
        return " ".join(WITHHELD if _spelled(word) else word for word in case.request.words)
    data = b"".join(keys.parse(word).data for word in case.request.words)
    return audit.keys_as_logged(case.request.words, data)


def _spelled(word: str) -> str:
    """The text that a word of `send` types, however it is named; "" for any other key."""
    presses = keys.presses(keys.parse(word).data)
    return "".join(filter(keys.is_text, presses))


def _particulars(case: Case) -> dict[str, Any]:
    more: dict[str, Any] = {"ui_hint": case.seen.kind}
    if case.seen.profile:
        more["agent_pid"] = case.seen.program.pid
    if case.action == "answer" and case.seen.dialog:
        more["dialog"] = case.seen.dialog.shown()
    if oversight.is_agent_to_agent(case):
        more["from_agent"] = case.caller.owner
    return more
