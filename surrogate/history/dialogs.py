"""A session's dialogs: how long each stood, and who answered it.

Three sources tell of them, and none tells of all:

    the audit log     each answer through surrogate or a grant and, with the hook, in the terminal
    `History.needs`   when a dialog opened and closed, if the hook's watcher or a look saw that
    a transcript      a person's decisions, where the agent records those
"""

import math
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from surrogate.agents import profiles
from surrogate.agents.transcript_events import APPROVED, ToolCall, ToolResult, time_of, tool_call
from surrogate.audit import entry as audit
from surrogate.audit.redact import redact
from surrogate.detect import dialog_request
from surrogate.history import History, SeenNeed
from surrogate.history.conversations import Span
from surrogate.history.needs import ASKED_CHARS
from surrogate.model.actions import Action
from surrogate.model.results import audit_log
from surrogate.model.results.audit_log import LoggedAction
from surrogate.model.states import Answerer, Delivery, NeedKind
from surrogate.system.json_io import Record

BRIEF = 2.0  # A call that ends within so many seconds of asking tells well enough of its answer.
_AWAITING_ANSWER = (NeedKind.DIALOG, NeedKind.SECRET, NeedKind.QUESTION)
_NO_HOOK = "its agent has no hook, so an answer in the terminal may be missing"


class PastDialog(NamedTuple):
    """One dialog. Its texts are masked."""

    opened: float | None  # Each of these two is None if nobody saw that.
    closed: float | None
    asked: str  # This is its command, or else its question.
    # The answer let a tool call go ahead. Trusting a folder or accepting a plan is no approval.
    is_approval: bool | None
    choice: str | None = None
    by: str | None = None  # One of `Answerer`.
    actor: str | None = None  # The alias of the session that answered.
    id: str | None = None  # The answer's id in the audit log.
    stands: bool = False  # It still waits for its answer.
    outlasted_agent: bool = False  # Nobody had answered when its agent ended.
    dialog_id: str | None = None
    call: str | None = None  # The tool call that it was about.
    need: SeenNeed | None = None  # What a look has noted of it, if one has.


class Decision(NamedTuple):
    """A person's answer, as the agent has recorded it."""

    dialog: PastDialog
    called: float  # It was given between these two times.
    ended: float


def oldest_first(
    past: History,
    logged: Sequence[LoggedAction],
    since: float = 0.0,
    decisions: Iterable[Decision] = (),
) -> list[PastDialog]:
    """The session's dialogs from `since` on, each once. `logged` has the log's actions on it."""
    # A dialog can get several keys, or a second answer after one that broke off. The last counts.
    answers = filter(None, (_of_action(past, action) for action in logged))
    found = [*{each.dialog_id or each.id: each for each in answers}.values()]
    # A person can answer before the agent has taken a grant's reply, and then their answer holds.
    answered = {each.call: each.closed or math.inf for each in found if each.by != Answerer.GRANT}
    found = [each for each in found if not _is_outranked(each, answered)]
    for need in past["needs"]:
        until = need.get("until", math.inf)
        may_be_earlier = need["since"] < since and need.get("until_is_exact") is False
        if need["kind"] in _AWAITING_ANSWER and until >= since:
            _add(found, _of_need(past, need), only_to_known=may_be_earlier)
    for decision in decisions:
        if not any(each.call == decision.dialog.call for each in found):
            _tie_by_time(found, decision)
        _add(found, decision.dialog)
    return sorted(found, key=lambda each: each.closed or each.opened or 0.0)


def _is_outranked(dialog: PastDialog, answered: Mapping[str | None, float]) -> bool:
    """Whether this is a grant's reply, and another answer to its call was logged after it."""
    is_reply = dialog.by == Answerer.GRANT and dialog.call and not dialog.dialog_id
    return bool(is_reply) and answered.get(dialog.call, 0.0) > (dialog.closed or 0.0)


def blocked_seconds(dialogs: Sequence[PastDialog], since: float) -> float | None:
    """The time from `since` on for which any of these stood. None if that is known of none."""
    times = [(each.opened, time.time() if each.stands else each.closed) for each in dialogs]
    known = sorted((opened, closed) for opened, closed in times if opened and closed)
    total, counted_to = 0.0, since
    for opened, closed in known:
        total += max(0.0, closed - max(opened, counted_to))
        counted_to = max(counted_to, closed)
    return total if known or not dialogs else None


def unknown(past: History, dialogs: Sequence[PastDialog], since: float) -> dict[str, str]:
    """Why `approvals` or `blocked_seconds` may be too low, by that key."""
    found = {}
    if count := sum(each.is_approval is None for each in dialogs):
        found["approvals"] = f"what was chosen is not known for {count} of its dialogs"
    if count := sum(not (each.opened and (each.closed or each.stands)) for each in dialogs):
        found["blocked_seconds"] = f"how long it waited is not known for {count} of its dialogs"
    if _had_no_hook(past, since):
        found = {"approvals": _NO_HOOK, "blocked_seconds": _NO_HOOK}
    return found


def _had_no_hook(past: History, since: float) -> bool:
    return any(not each["hooked"] and each.get("ended", since) >= since for each in past["agents"])


def _add(found: list[PastDialog], new: PastDialog, only_to_known: bool = False) -> None:
    """Add a dialog, or merge it with what an earlier source has told of it."""
    by_id = [old for old in found if new.dialog_id and old.dialog_id == new.dialog_id]
    if same := by_id or [old for old in found if new.call and old.call == new.call]:
        # One call can ask more than once.
        old = min(same, key=lambda each: abs((each.opened or 0.0) - (new.opened or 0.0)))
        found[found.index(old)] = _merged(old, new)
    elif not only_to_known:
        found.append(new)


def _merged(old: PastDialog, new: PastDialog) -> PastDialog:
    """The log has the last word on a dialog, and else the source that came later."""
    first, second = (old, new) if old.id else (new, old)
    is_undecided = first.is_approval is None and not second.stands
    return first._replace(
        opened=new.opened if old.by == Answerer.GRANT and new.need else old.opened or new.opened,
        closed=first.closed or (None if first.stands else second.closed),
        is_approval=second.is_approval if is_undecided else first.is_approval,
        by=first.by or (second.by if first.id else None),
        outlasted_agent=not first.by and new.outlasted_agent,
        dialog_id=first.dialog_id or second.dialog_id,
        need=old.need or new.need,
    )


def _of_action(past: History, action: LoggedAction) -> PastDialog | None:
    """The dialog that an action has answered, if it has."""
    if action.action == Action.APPROVE:
        return _of_use(action)
    is_done = action.decision == audit.ALLOW
    may_be_done = action.decision == audit.ATTEMPT or action.delivery == Delivery.UNCONFIRMED
    is_old = not action.asked_at  # An earlier release has logged it.
    is_answer = action.action == Action.ANSWER or (action.asked if is_old else action.answers)
    if not (is_answer and (is_done or may_be_done)):
        return None
    approves = _approved_by_label(past, action) if is_old else action.approves
    opened, closed = (audit_log.seconds(stamp) or None for stamp in (action.asked_at, action.ts))
    # An answer in the terminal has no actor, and is logged only once its call has ended.
    if not action.actor_kind and opened and closed and closed - opened > BRIEF:
        closed = None
    return PastDialog(
        opened=opened,
        closed=closed,
        asked=action.command or action.asked or "",
        is_approval=None if approves and not is_done else approves,
        choice=action.choice,
        by=action.actor_kind or (Answerer.TERMINAL if action.via == Answerer.TERMINAL else None),
        actor=action.actor_alias or None,
        id=action.id,
        dialog_id=action.dialog_id,
        call=action.call,
    )


def _of_use(action: LoggedAction) -> PastDialog | None:
    """The dialog that a grant has approved. Nobody waited, unless a look has noted it as a need."""
    is_done = action.decision == audit.ALLOW
    if not (is_done or action.decision == audit.ATTEMPT or action.delivery == Delivery.UNCONFIRMED):
        return None
    at = audit_log.seconds(action.ts) or None
    return PastDialog(
        opened=at,
        closed=at,
        asked=action.command or action.asked or "",
        is_approval=is_done or None,
        choice=action.choice,
        by=Answerer.GRANT,
        id=action.id,
        dialog_id=action.dialog_id,
        call=action.call,
    )


def _approved_by_label(past: History, action: LoggedAction) -> bool | None:
    """Whether an answer approved, for a record of an earlier release, which has only its words."""
    if not action.choice:
        return None
    its = (each for each in past["agents"] if each["hints"]["pid"] == action.agent_pid)
    known = [profiles.named(each["hints"]["profile"]) for each in its]
    possible = known or [*profiles.all_profiles().values()]
    question = re.sub(r"(?m)\n  \d+\. .*$", "", action.dialog or "")
    asking = next((each for each in possible if re.search(each.once_in, question)), None)
    verdicts = {
        dialog_request.approves(profile, action.choice, True if asking else None)
        for profile in ([asking] if asking else possible)
    }
    return False if False in verdicts else verdicts.pop()


def _of_need(past: History, need: SeenNeed) -> PastDialog:
    is_dialog, outlasted = need["kind"] == NeedKind.DIALOG, need.get("outlasted_agent", False)
    stands = "until" not in need and not _has_ended_since(past, need["since"])
    is_answered = need.get("outlasted_agent") is False
    may_have_approved = is_dialog and not (outlasted or stands)
    return PastDialog(
        opened=need["since"],
        closed=need.get("until") if need.get("until_is_exact") else None,
        asked=need.get("asked", need["detail"]),
        is_approval=need.get("approved", None if may_have_approved else False),
        by=Answerer.TERMINAL if is_answered else None,
        stands=stands,
        outlasted_agent=outlasted,
        dialog_id=need["id"],
        call=need.get("call"),
        need=need,
    )


def _has_ended_since(past: History, at: float) -> bool:
    """Whether the agent or the program that ran at this time has ended."""
    agents = (each["started"] <= at <= each.get("ended", 0.0) for each in past["agents"])
    runs = (run["started"] <= at <= run["end"]["at"] for run in past["runs"] if "end" in run)
    return any(agents) or any(runs)


def _tie_by_time(found: list[PastDialog], decision: Decision) -> None:
    """Give a decision's call to the dialog that stood at its time, if that one's is not known."""
    for place, each in enumerate(found):
        at = each.closed if each.id else each.opened
        if not each.call and at and decision.called <= at <= decision.ended:
            found[place] = each._replace(call=decision.dialog.call)
            return


class Decisions(list[Decision]):
    """The answers that transcripts put down to a person. With the hook, the log has all of them."""

    def __init__(self, past: History, since: float) -> None:
        super().__init__()
        self._since, self._are_wanted = since, _had_no_hook(past, since)

    def noting(self, span: Span, records: Iterable[Record]) -> Iterable[Record]:
        """Pass these records on, and note their decisions and those of their subagents.

        So the reader of turns and this one share one reading of a transcript.
        """
        own = span.transcript
        if not (self._are_wanted and own.reader.has_decisions):
            return records
        for path in own.reader.subagent_transcripts(own.path, self._since):
            theirs = span._replace(transcript=own._replace(path=path))
            for _ in self._read(theirs, theirs.records()):
                pass
        return self._read(span, records)

    def _read(self, span: Span, records: Iterable[Record]) -> Iterator[Record]:
        read, since = span.transcript.reader.tool_steps, max(self._since, span.since)
        decided: dict[str, tuple[ToolResult, float]] = {}  # The calls of these are yet to come.
        for record in records:
            with suppress(AttributeError, KeyError, TypeError):  # It is a record of another type.
                for step in read(record):
                    if isinstance(step, ToolResult):
                        if step.by_user and (at := time_of(record)) >= since:
                            decided[step.id] = step, at
                    elif step.id in decided:
                        self.append(_decision(step, time_of(record), *decided.pop(step.id)))
            yield record


def _decision(call: ToolCall, called: float, result: ToolResult, ended: float) -> Decision:
    has_run = result.decision == APPROVED
    asked = call.command or tool_call(call.tool, call.input).text
    dialog = PastDialog(
        opened=called,
        closed=None if has_run else ended,  # The result of a call that has run tells only its end.
        asked=redact(asked)[:ASKED_CHARS],
        is_approval=has_run,
        choice=result.decision,
        by=Answerer.TERMINAL,
        call=call.id,
    )
    return Decision(dialog, called, ended)
