"""The verbs that keep a person in charge."""

import os
import sys
from typing import Annotated

import typer

from surrogate.frontends.cli import extras
from surrogate.frontends.cli.main import wants_json
from surrogate.frontends.cli.options import Target, Timeout, complete_session
from surrogate.model import durations, text
from surrogate.model.errors import BadInput
from surrogate.model.result import Result

app = typer.Typer()

OneOrAll = Annotated[
    str | None,
    typer.Argument(metavar="[S]", help="Default: all sessions.", autocompletion=complete_session),
]


@app.command("pause")
def pause(session: OneOrAll = None) -> Result:
    """Stop all input from surrogate to one session, or to all and `new` too."""
    from surrogate.verbs import pause

    return pause.pause(session)


@app.command("resume")
def resume(session: OneOrAll = None) -> Result:
    """Lift one session's pause, or every pause. Only for a person at a terminal."""
    from surrogate.verbs import pause

    return pause.resume(session)


@app.command("handoff")
def handoff(
    session: Target,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="What the person should do.")] = "",
    notify: Annotated[
        bool, typer.Option("--notify", help="Show a desktop notice, or else ring the bell.")
    ] = False,
    timeout: Timeout = "600",
) -> Result:
    """Ask a person to take over a session, and wait.

    Returns when its prompt, dialog or draft is gone or, with none, when they have come and left.
    """
    from surrogate.verbs.handoff import handoff

    def announce(request: str) -> None:
        print(f"surrogate: {text.plain(request)}", file=sys.stderr, flush=True)

    return handoff(session, reason, notify, durations.parse(timeout), announce)


@app.command("attach")
def attach(session: Target) -> Result:
    """Enter a session, from inside or outside tmux or zmx. Only for a person at a terminal."""
    from surrogate.verbs.attach import attach

    return attach(session)


@app.command("watch")
def watch() -> Result:
    """A live dashboard: who needs a person, each session's screen, and the log."""
    extras.require("watch", "textual")
    if wants_json() or not (os.isatty(0) and os.isatty(1)):
        raise BadInput("`watch` needs a terminal; for scripts there is `surrogate who --json`")
    from surrogate.frontends.watch.app import Dashboard

    dashboard = Dashboard()
    dashboard.run()
    return Result(exit=dashboard.return_code or 0)
