"""The commands that read, check and trim the audit log."""

import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer import Argument, Option

from surrogate.frontends.cli.output import Shown, print_item
from surrogate.frontends.cli.shared import (
    Machine,
    Machines,
    client,
    complete_session,
    even_on_error,
)
from surrogate.model.errors import BadInput
from surrogate.model.results import audit_log
from surrogate.model.results.audit_log import Finding, Timeline, Verified

_TIME = "%Y-%m-%d %H:%M:%S %z"

app = typer.Typer()
audit = typer.Typer()
app.add_typer(audit, name="audit")


@audit.callback(invoke_without_command=True)
def timeline(
    ctx: typer.Context,
    since: Annotated[
        str | None,
        Option(metavar="DURATION", help="Such as 2h or 7d. Default: the newest 200 actions."),
    ] = None,
    actor: Annotated[
        str | None,
        Option(
            metavar="A", help="From this session, or `outside`.", autocompletion=complete_session
        ),
    ] = None,
    target: Annotated[
        str | None,
        Option(metavar="S", help="To this session.", autocompletion=complete_session),
    ] = None,
    action: Annotated[str | None, Option(metavar="VERB", help="Such as type or run.")] = None,
    denied: Annotated[bool, Option("--denied", help="Only refusals.")] = False,
    follow: Annotated[
        bool, Option("-f", "--follow", help="Keep printing actions as they are logged.")
    ] = False,
    machine: Machines = None,
) -> Shown | None:
    """Show who told whom what, oldest first."""
    if ctx.invoked_subcommand:
        if any((since, actor, target, action, denied, follow, machine)):
            raise BadInput(f"`audit {ctx.invoked_subcommand}` takes none of the timeline's options")
        return None
    filters: dict[str, Any] = {"since": since, "actor": actor, "target": target, "action": action}
    if not follow:
        return shown_timeline(client().audit(**filters, denied=denied, machine=machine))
    for logged in client().audit_follow(**filters, denied=denied, machine=machine, announce=_warn):
        print_item(logged.to_dict(), audit_log.line)
    return Shown()


def _warn(message: str) -> None:
    print(f"surrogate: warning: {audit_log.visible(message)}", file=sys.stderr, flush=True)


@audit.command("show")
def show(
    record_id: Annotated[str, Argument(metavar="ID", help="From a bookend or a result.")],
    machine: Machine = None,
) -> Shown:
    """Show one action, and whether the target's transcript has it.

    An unknown id exits 1: that is how a forged bookend shows.
    """
    action = client().audit_show(record_id, machine=machine)
    facts, outcome = action.to_dict(), action.outcome
    if outcome == audit_log.NO_OUTCOME:
        outcome += ": it is under way, or its sender was killed; some of it may have been typed"
    sender = audit_log.actor(facts)
    if action.actor_session not in (None, "", sender):
        sender += f" ({action.actor_session})"
    has_it = {True: "yes", False: "no", None: "cannot tell"}[action.in_transcript]
    rows = {
        "id": action.id,
        "queued" if action.queued_at else "time": audit_log.local_time(action.ts, _TIME),
        "delivered": action.delivered_at and audit_log.local_time(action.delivered_at, _TIME),
        "from": sender,
        "to": audit_log.target(facts),
        "action": action.action,
        "outcome": outcome,
        "transcript": audit_log.is_message(facts) and f"{has_it}: {action.transcript_evidence}",
        "turn": action.turn and _of_turn(action.turn),
        "caller": action.actor_kind,
        "grant": action.grant,
        "covers": "; ".join(action.covers),
        "until": action.expires and audit_log.local_time(action.expires, _TIME),
        "for agent": action.for_agent,
        "via": action.via,
        "cause": action.message,
        "dialog": action.dialog,
        "asked at": action.asked_at and audit_log.local_time(action.asked_at, _TIME),
        "tool": action.tool,
        "command": action.command,
        "paths": ", ".join(map(repr, action.paths)),
        "file": action.file,
        "reason": action.intent_reason,
        "work id": action.work_id,
        "repo": action.repo,
        "text": audit_log.text_of(facts),
    }
    lines = [f"{label + ':':<12}{value}" for label, value in rows.items() if value]
    return Shown(action, "\n".join(map(audit_log.visible, lines)))


def _of_turn(turn: audit_log.MessageTurn) -> str:
    said = turn.outcome.replace("_", " ")
    said += " (it joined that turn)" if turn.joined else ""
    return f"{said}: {turn.message}" if turn.message else said


@audit.command("verify")
def verify(
    head: Annotated[
        str | None,
        Option(metavar="HASH", help="A head that was printed earlier; finds a cut tail."),
    ] = None,
) -> Shown:
    """Check that no record was edited, removed or reordered, and print the chain's head."""
    if not sys.stderr.isatty():
        return shown_check(even_on_error(Verified, lambda: client().audit_verify(head)))
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("verifying", total=None)

        def advance(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total)

        found = even_on_error(Verified, lambda: client().audit_verify(head, progress=advance))
    return shown_check(found)


@audit.command("trim")
def trim(older_than: Annotated[str, Option(metavar="DURATION", help="Such as 90d.")]) -> Shown:
    """Remove the rotated logs that hold only older records. `verify` still passes."""
    trimmed = client().audit_trim(older_than)
    text = "\n".join(f"removed {audit_log.visible(file)}" for file in trimmed.files)
    return Shown(trimmed, text, [] if trimmed.count else ["no rotated log is that old"])


def shown_timeline(found: Timeline) -> Shown:
    if not found.actions:
        return Shown(found, notes=["no logged action matches"])
    older = f"these are the newest {found.count}; for older ones add --since, such as --since 7d"
    text = "\n".join(audit_log.line(action.to_dict()) for action in found.actions)
    return Shown(found, text, [older] if found.more else [])


def shown_check(result: Verified) -> Shown:
    lines = _listed(result.problems, result.problem_count) + _listed(result.torn, result.torn_count)
    if result.original_lines:
        lines.append(f"lines of the original tool, passed over: {result.original_lines}")
    if result.trimmed_records:
        lines.append(f"earlier records, removed by `audit trim`: {result.trimmed_records}")
    if result.ok:
        count = result.records
        noun = "record" if count == 1 else "records"
        lines += [f"intact: {count} {noun}", f"head: {result.head}"]
    return Shown(result, "\n".join(lines))


def _listed(findings: Sequence[Finding], count: int) -> list[str]:
    more = count - len(findings)
    return [*map(str, findings), *([f"and {more} more"] if more else [])]
