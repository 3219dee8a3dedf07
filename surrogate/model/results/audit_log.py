"""The results of the verbs that read the audit log, and how a logged action reads as text.

What the log holds is only ever shown as text.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Self

from surrogate.model import names
from surrogate.model.results import Frozen, Result

Facts = Mapping[str, Any]

LINE_CHARS = 200  # The timeline shows so much of an action's text.
NO_OUTCOME = "no outcome"

_SOURCES = {"queue": " (from the queue)", "web": " (from the page)", "ssh": " (over ssh)"}
_SOURCES |= {"terminal": " (in the terminal)", "unknown": " (not through surrogate)"}
_JOINERS = "\u200c\u200d"  # Emoji and some scripts need them, and they move nothing.


class LoggedAction(Frozen):
    """One action, folded from its records. docs/audit.md explains the keys that all have.

    A record can also have `after_torn`, if the line before it had no end. That of a trim has
    `trimmed`, with the last `seq` and `hash` of each file that it removes.
    """

    ts: str  # This is the time of its first record.
    decision: str
    outcome: str
    reason: str
    id: str | None = None
    # Beside the verbs there are `withdraw`, for a `--cancel`, and the page's `keys`, `secret`,
    # `finish`, `serve`, `link`, `sign-in` and `revoke`. A grant has `approve` and `revoke-grant`.
    action: str | None = None
    session: str | None = None
    target_alias: str | None = None
    target_key: str | None = None
    host: str | None = None
    server: str | None = None  # This is the target's tmux server, unless that is `default`.
    machine: str | None = None  # With `--machine`, this one has the log.
    target_machine: str | None = None  # The names of a session there end in `@MACHINE`.
    actor_session: str | None = None
    actor_alias: str | None = None
    actor_key: str | None = None
    actor_server: str | None = None
    actor_machine: str | None = None
    actor_kind: str | None = None
    via: str | None = None
    for_agent: str | None = None  # The call came from a shell or a command of this agent.
    from_agent: str | None = None  # This is the id of the agent that sent it.
    detail: str | None = None
    detail_length: int | None = None
    work_id: str | None = None
    intent_reason: str | None = None
    repo: str | None = None
    ui_hint: str | None = None  # This is the target's kind.
    status: str | None = None
    agent_pid: int | None = None  # This is the target's process.
    dialog: str | None = None  # This dialog was answered.
    dialog_id: str | None = None  # The answer or the page's keys went to this dialog.
    call: str | None = None  # That dialog was about this tool call.
    answers: bool | None = None  # The page's keys made a choice, and did not only move or type.
    approves: bool | None = None  # The choice let a tool call go ahead. It is null if not known.
    choice: str | None = None  # This label was chosen.
    asked: str | None = None  # This is the dialog's command, or else its question.
    asked_at: str | None = None  # The dialog opened then.
    # An answer was about this request.
    tool: str | None = None
    command: str | None = None
    paths: Sequence[str] = ()
    grant: str | None = None  # This is the id of the grant that was given, used or revoked.
    # The giving of a grant has each session with its folder, and when it ends.
    covers: Sequence[str] = ()
    expires: str | None = None
    file: str | None = None  # This is the path of `type --file`.
    delivery: str | None = None
    queued_at: str | None = None  # A message that has waited, and was then typed, has both times.
    delivered_at: str | None = None
    message: str | None = None
    undelivered: bool = False  # This marks the last record of a message that did not arrive.
    by_hand: bool = False  # A person wrote it at the page, so it has no bookends.
    exit_code: int | None = None
    _other_keys: Mapping[str, Any]  # Another release or the Bash tool may have written these.

    @property
    def _listed_at(self) -> str:
        """Its time in a timeline. A message that has waited is listed where it was typed."""
        return str(self.delivered_at or self.ts)

    @classmethod
    def _from_log(cls, logged: Mapping[str, Any]) -> Self:
        known = {k: v for k, v in logged.items() if k in LoggedAction._attributes and k[0] != "_"}
        others = {key: value for key, value in logged.items() if key not in known}
        return cls(**known, _other_keys=others)

    def to_dict(self) -> dict[str, Any]:
        own = super().to_dict()
        return own | {key: value for key, value in self._other_keys.items() if key not in own}


class Timeline(Result):
    count: int
    more: bool
    actions: Sequence[LoggedAction]


class MessageTurn(Frozen):
    """The turn that took up a message."""

    outcome: str  # One of `TurnOutcome`.
    began: str
    ended: str | None  # For a turn that was cut off, this is its last sign of work.
    joined: bool  # An earlier message had begun the turn.
    message: str | None  # These are a failure's words, with secrets masked.


class ShownAction(LoggedAction, Result):
    in_transcript: bool | None
    transcript_evidence: str
    turn: MessageTurn | None = None
    records: Sequence[Mapping[str, Any]]


class Trimmed(Result):
    id: str | None  # With nothing to remove, nothing is logged.
    count: int
    bytes: int
    files: Sequence[str]


class Finding(Frozen):
    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


class Verified(Result):
    records: int
    head: str
    problem_count: int
    problems: Sequence[Finding]
    torn_count: int
    torn: Sequence[Finding]
    original_lines: int
    trimmed_records: int  # `audit trim` has removed so many from the start.


def line(facts: Facts, brief: bool = False) -> str:
    """An action on one line. Its text comes last, so that it cannot pose as any other part."""
    said = _cut(text_of(facts) or str(facts.get("intent_reason") or ""))
    at = facts.get("delivered_at") or facts["ts"]
    if brief:
        start = local_time(at, "%H:%M:%S")
    else:
        start = f"{local_time(at)}  {facts.get('id') or '-'!s:<12}"
    behind = f" for {facts['for_agent']}" if facts.get("for_agent") else ""
    parties = f"{actor_title(facts)}{behind} → {target_title(facts) if brief else target(facts)}"
    source = _SOURCES.get(str(facts.get("via")), "")
    if queued := facts.get("queued_at"):
        same_day = local_time(at, "%Y-%m-%d ")
        source = f" (queued at {local_time(queued).removeprefix(same_day)})"
    what = f"{facts.get('action', '')}{source} [{facts['outcome']}]"
    return visible(f"{start}  {parties}  {what}  {said}".rstrip(" "))


def event_line(facts: Facts, brief: bool = False) -> str:
    """An event on one line. As in `line`, what a session has said comes last."""
    need, code = facts.get("need") or {}, facts.get("exit_code")
    how = need.get("kind") or (facts.get("reason") if code is None else f"exit {code}")
    how = "interrupted" if facts.get("interrupted") else how
    how = ", ".join(filter(None, [how, "guessed" if facts.get("guessed") else None]))
    said = need.get("detail") or facts.get("reply") or facts.get("message") or facts.get("command")
    start = local_time(facts["ts"], "%H:%M:%S") if brief else local_time(facts["ts"])
    about = {"target_alias": facts["alias"], "session": facts["session"]}
    name = target_title(about) if brief else target(about)
    what = f"{facts['event']} [{how}]" if how else facts["event"]
    return visible(f"{start}  {name}  {what}  {_cut(said or '')}".rstrip(" "))


def _cut(said: str) -> str:
    return said[: LINE_CHARS - 1] + "…" if len(said) > LINE_CHARS else said


def record_id(written: str) -> str:
    """The id that a caller means, who may have copied it from a bookend."""
    return visible(written).removeprefix("id=").lower()


def is_message(facts: Facts) -> bool:
    return facts.get("action") == "type" and facts.get("ui_hint") == "agent"


def text_of(facts: Facts) -> str:
    """What an action typed or chose, or only its length if the log does not keep it."""
    if facts.get("action") == "approve":
        return str(facts.get("asked") or "")
    if choice := facts.get("choice"):
        return f"{choice}: {facts['asked']}" if facts.get("asked") else str(choice)
    length = facts.get("detail_length")
    if facts.get("action") in ("keys", "secret"):
        count = "(1 key)" if length == 1 else f"({length} keys)"
        return f"{count} at: {facts['asked']}" if facts.get("asked") else count
    return str(facts.get("detail") or (f"({length} characters, never echoed)" if length else ""))


def actor(facts: Facts) -> str:
    if facts.get("actor_kind") == "grant":
        return f"grant {facts.get('grant')}"
    return str(facts.get("actor_alias") or facts.get("actor_session") or "outside")


def actor_title(facts: Facts) -> str:
    """What text for people calls the actor."""
    return names.title(actor(facts), str(facts.get("actor_session") or ""))


def target_title(facts: Facts) -> str:
    return names.title(target(facts, with_name=False), str(facts.get("session") or ""))


def target(facts: Facts, with_name: bool = True) -> str:
    alias, name = facts.get("target_alias"), facts.get("session")
    name = f"tmux/{facts['server']}:{name}" if facts.get("server") else name
    if with_name and alias and name and alias != name:
        return f"{alias} ({name})"
    if covers := not (alias or name) and facts.get("covers"):
        return f"{len(covers)} sessions"
    return str(alias or name or "all")


def moment(stamp: object) -> datetime | None:
    """A record's `ts` in local time, or None if it is no time."""
    try:
        return datetime.fromisoformat(str(stamp)).astimezone()
    except (ValueError, OverflowError):
        return None


def seconds(stamp: object) -> float:
    """A record's `ts` in seconds since the epoch, or 0 if it is no time."""
    when = moment(stamp)
    return when.timestamp() if when else 0.0


def local_time(stamp: object, layout: str = "%Y-%m-%d %H:%M:%S") -> str:
    when = moment(stamp)
    return when.strftime(layout) if when else "?"


def visible(text: str) -> str:
    """The text with line breaks, control characters and bidi marks spelled out, as in `\\x1b`."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in _JOINERS else ascii(c)[1:-1] for c in text)
