"""The results of the verbs that read the audit log."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from surrogate.model.results.base import Frozen, Result


class LoggedAction(Frozen):
    """One action, folded from its records. docs/audit.md explains the keys that all have.

    A record can also have `after_torn`, if the line before it had no end. That of a trim has
    `trimmed`, with the last `seq` and `hash` of each file that it removes.
    """

    ts: str
    decision: str
    outcome: str
    reason: str
    id: str | None = None
    # Beside the verbs there are `withdraw`, for a `--cancel`, and the page's `keys`, `secret`,
    # `finish`, `serve`, `link`, `sign-in` and `revoke`.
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
    dialog_id: str | None = None  # The page's keys went to this dialog.
    choice: str | None = None  # This label was chosen.
    asked: str | None = None  # This is the dialog's command, or else its question.
    file: str | None = None  # This is the path of `type --file`.
    delivery: str | None = None
    message: str | None = None
    undelivered: bool = False  # This marks the last record of a message that did not arrive.
    by_hand: bool = False  # A person wrote it at the page, so it has no bookends.
    exit_code: int | None = None
    _other_keys: Mapping[str, Any]  # Another release or the Bash tool may have written these.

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


class ShownAction(LoggedAction, Result):
    in_transcript: bool | None
    transcript_evidence: str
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
