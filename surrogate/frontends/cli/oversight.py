"""The commands that keep a person in charge."""

import os
import sys
from typing import Annotated

import typer
from typer import Argument, Option

from surrogate.api.oversight import HANDOFF_TIMEOUT
from surrogate.frontends.cli.output import Shown, print_item, wants_json
from surrogate.frontends.cli.shared import (
    Machines,
    Target,
    Timeout,
    client,
    complete_session,
    keep_heap_small,
    require_extra,
)
from surrogate.model.errors import BadInput
from surrogate.model.results import audit_log
from surrogate.model.text import plain

app = typer.Typer()

OneOrAll = Annotated[
    str | None,
    Argument(metavar="[S]", help="Default: all sessions.", autocompletion=complete_session),
]


@app.command("pause")
def pause(session: OneOrAll = None, machine: Machines = None) -> Shown:
    """Stop all input from surrogate to one session, or to all and `new` too."""
    paused = client().pause(session, machine=machine)
    return Shown(paused, f"paused {paused._scope}{_on(machine)}")


@app.command("resume")
def resume(session: OneOrAll = None, machine: Machines = None) -> Shown:
    """Lift one session's pause, or every pause. Only for a person at a terminal."""
    resumed = client().resume(session, machine=machine)
    return Shown(resumed, f"resumed {resumed._scope}{_on(machine)}")


def _on(machines: list[str] | None) -> str:
    if not machines:
        return ""
    return " on every machine" if "all" in machines else f" on {', '.join(machines)}"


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
