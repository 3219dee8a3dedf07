"""The commands that keep a person in charge."""

import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Annotated

import typer
from typer import Argument, Option

from surrogate.api.oversight import HANDOFF_TIMEOUT
from surrogate.frontends.cli.output import Shown, of_each, print_item, wants_json
from surrogate.frontends.cli.shared import (
    Machines,
    Tags,
    Target,
    Timeout,
    client,
    complete_session,
    even_on_error,
    keep_heap_small,
    parse_tags,
    require_extra,
)
from surrogate.model.errors import BadInput
from surrogate.model.results import audit_log
from surrogate.model.results.grants import Grant
from surrogate.model.results.session import Paused
from surrogate.model.text import plain

app = typer.Typer()

OneOrAll = Annotated[
    str | None,
    Argument(metavar="[S]", help="Default: all sessions.", autocompletion=complete_session),
]


@app.command("pause")
def pause(session: OneOrAll = None, tag: Tags = None, machine: Machines = None) -> Shown:
    """Stop all input from surrogate to one session, to a tag, or to all and `new` too."""
    return _switched(partial(client().pause, session, machine=machine), "paused", tag, machine)


@app.command("resume")
def resume(session: OneOrAll = None, tag: Tags = None, machine: Machines = None) -> Shown:
    """Lift one session's pause, or every pause. Only for a person at a terminal."""
    return _switched(partial(client().resume, session, machine=machine), "resumed", tag, machine)


def _switched(switch: Callable[..., Paused], what: str, tag: Tags, machine: Machines) -> Shown:
    if not tag:
        return Shown(done := switch(), f"{what} {done._scope}{_on(machine)}")
    done = even_on_error(Paused, partial(switch, tags=parse_tags(tag)))
    return of_each(done, done.sessions, lambda row: Shown(row, f"{what} {row._scope}"))


def _on(machines: list[str] | None) -> str:
    if not machines:
        return ""
    return " on every machine" if "all" in machines else f" on {', '.join(machines)}"


@app.command("grant")
def grant(
    sessions: Annotated[
        list[str] | None, Argument(metavar="[S]…", autocompletion=complete_session)
    ] = None,
    tag: Tags = None,
    duration: Annotated[
        str | None, Option("--for", metavar="DURATION", help="Such as 8h. The most is 24h.")
    ] = None,
    commands: Annotated[
        list[str] | None,
        Option("--command", metavar="WORDS", help="Commands that start so. May be repeated."),
    ] = None,
    edits: Annotated[
        bool, Option("--edits", help="Edits of files in each session's own folder.")
    ] = False,
    revoke: Annotated[str | None, Option(metavar="ID", help="End this grant. Anyone may.")] = None,
    machine: Machines = None,
) -> Shown:
    """Approve agents' routine requests for a time. Only for a person at a terminal.

    With no arguments, list the grants in force. With --tag, the workers that a covered agent starts
    later with that tag are covered too. Tests plus edits amount to any code.
    """
    gives = bool(sessions or tag or commands or edits or duration is not None)
    if not gives and revoke is None:
        found = client().grants(machine=machine)
        text = "\n\n".join(map(_of_grant, found.grants))
        return Shown(found, text, [] if found.grants else ["no grant is in force"])
    if machine and len(machine) > 1:
        raise BadInput("name one machine for this")
    place = machine[0] if machine else None
    if revoke is not None:
        if gives:
            raise BadInput("--revoke takes only the grant's id")
        revoked = client().revoke_grant(revoke, machine=place)
        return Shown(revoked, f"revoked the grant {revoked.grant}{_on(machine)}")
    given = client().grant(
        sessions or (),
        tags=parse_tags(tag),
        duration=duration,
        commands=commands or (),
        edits=edits,
        machine=place,
    )
    return Shown(given, _of_grant(given))


def _of_grant(grant: Grant) -> str:
    tags = " ".join(f"{key}={value}" for key, value in grant.tags.items())
    rows = [
        ("grant", grant.id + (f" on {grant.machine}" if grant.machine else "")),
        ("until", audit_log.local_time(grant.expires)),
        *(("command", prefix) for prefix in grant.commands),
        ("edits", "in each session's own folder" if grant.edits else ""),
        *(("session", f"{s._title} ({s.agent}) in {s.folder}") for s in grant.sessions),
        ("workers", tags and f"those that a covered agent starts there with {tags}"),
        *(("worktree", path) for path in grant.worktrees),
        ("uses", "unknown" if grant.uses is None else str(grant.uses)),
    ]
    return "\n".join(audit_log.visible(f"{label + ':':<10}{said}") for label, said in rows if said)


@app.command("handoff")
def handoff(
    session: Target,
    reason: Annotated[str, Option(metavar="TEXT", help="What the person should do.")] = "",
    notify: Annotated[
        bool, Option("--notify", help="Tell the desktop, and the addresses in notify.toml.")
    ] = False,
    cancel: Annotated[bool, Option("--cancel", help="Withdraw the open handoff.")] = False,
    timeout: Timeout = f"{HANDOFF_TIMEOUT:g}",
) -> Shown:
    """Ask a person to take over a session, and wait.

    Returns when its prompt, dialog or draft is gone or, with none, when they have come and left.
    """

    def announce(request: str) -> None:
        print(f"surrogate: {plain(request)}", file=sys.stderr, flush=True)

    done = client().handoff(
        session, reason=reason, notify=notify, cancel=cancel, timeout=timeout, announce=announce
    )
    if cancel:
        return Shown(done, f"withdrew the handoff of {done._title}")
    is_answered = done.outcome == "answered"
    what = f"{done._title} waits no longer" if is_answered else f"the person has left {done._title}"
    return Shown(done, f"{what}; it is {done.status}")


@app.command("attach")
def attach(session: Target) -> Shown:
    """Enter a session, from inside or outside tmux or zmx. Only for a person at a terminal."""
    named = client().attach(session)
    return Shown(named, f"you are already in {named._title}" if named._had_nothing_to_do else "")


@app.command("watch")
def watch() -> Shown:
    """A live dashboard: who needs a person, each session's screen, and the log."""
    keep_heap_small()
    require_extra("watch", "textual")
    if wants_json() or not (os.isatty(0) and os.isatty(1)):
        raise BadInput("`watch` needs a terminal; for scripts there is `surrogate who --json`")
    from surrogate.frontends.watch import Dashboard

    dashboard = Dashboard(client())
    dashboard.run()
    return Shown(exit=dashboard.return_code)


@app.command("events")
def events(
    sessions: Annotated[
        list[str] | None, Argument(metavar="[S]…", autocompletion=complete_session)
    ] = None,
    since: Annotated[
        str | None, Option(metavar="DURATION", help="First replay so much of the past, as in 12h.")
    ] = None,
    no_follow: Annotated[bool, Option("--no-follow", help="Stop at the present.")] = False,
    machine: Machines = None,
) -> Shown:
    """Print what happens in these sessions, or in all, one event a line."""
    keep_heap_small()
    stream = client().events(sessions or (), since=since, follow=not no_follow, machine=machine)
    if not no_follow:
        start = "now" if since is None else f"{plain(since)} ago"
        print(f"surrogate: following events from {start} on", file=sys.stderr, flush=True)
    for event in stream:
        print_item(event.to_dict(), audit_log.event_line)
    return Shown()
