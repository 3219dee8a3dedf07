"""`attach`: put the person in a session, from wherever they are."""

import os
import select
import subprocess
import termios
from collections.abc import Sequence

from surrogate import hosts
from surrogate.detect import foreground
from surrogate.hosts import naming
from surrogate.hosts.tmux import server
from surrogate.hosts.zmx import cli as zmx_cli
from surrogate.identity import caller as callers
from surrogate.identity import rights
from surrogate.identity.caller import Place
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import Failed, command
from surrogate.model.results.session import Named
from surrogate.model.session import Session
from surrogate.oversight import handoff, permissions
from surrogate.system import polling, processes, programs, terminal

CLIENT_TIMEOUT = 2.0


def attach(context: Context, name: str) -> Named:
    """Attach, and return when they detach, or at once if their present client could move."""
    sessions = hosts.sessions(context.settings)
    target, actor = naming.resolve(name, sessions), rights.actor(context, sessions)
    entry = permissions.entry(context, Action.ATTACH, target, actor)
    permissions.require(entry, actor, command("attach", name), command("handoff", target.alias))
    caller = actor.place
    if caller.source == "environment":  # The variables leaked into a terminal in no session.
        caller = Place()
    if target in caller.own:
        return Named(**target.fields(), _had_nothing_to_do=True)
    if target.host == "tmux":
        _to_tmux(target, caller, sessions)
    else:
        _to_zmx(target, caller)
        handoff.close_after_detach(target)  # Unlike tmux, zmx does not record an attach.
    return Named(**target.fields())


def _to_tmux(target: Session, caller: Place, sessions: Sequence[Session]) -> None:
    pane = ("-t", target.handle)
    if client := _tmux_client(target, caller, sessions):
        server.of(target).call(["switch-client", "-c", client, *pane])
    else:
        focus = ["select-window", *pane, ";", "select-pane", *pane]
        argv = ["tmux", *server.of(target).options, *focus, ";", "attach-session", *pane]
        _run_client(argv, target, zmx_cli.environment(target.settings))


def _tmux_client(target: Session, caller: Place, sessions: Sequence[Session]) -> str | None:
    """The client through which the person sees this command, perhaps with zmx in between."""
    listing = server.of(target).call(
        ["list-clients", "-F", "#{client_activity} #{pane_id} #{client_name}"]
    )
    panes = {session.handle: session for session in sessions if session.socket == target.socket}
    for line in sorted(listing.splitlines(), reverse=True):  # The last to press a key comes first.
        _, pane, client = line.split(maxsplit=2)
        if pane in panes and _shows_caller(panes[pane], caller):
            return client
    return None


def _shows_caller(pane: Session, caller: Place) -> bool:
    root = processes.get(pane.pid)
    return pane in caller.own or bool(root and callers.shown_in(foreground.of(root), caller.own))


def _to_zmx(target: Session, caller: Place) -> None:
    if not target.responsive:
        raise Failed("unresponsive", f"the zmx daemon of {target.title} does not answer")
    # `attach` creates a session that has just gone. Given `true`, such a one ends at once.
    argv = ["zmx", "attach", target.handle, "true"]
    if not target.clients:
        _be_first_client(argv, target)
    if caller.session and caller.session.host == "zmx":
        # Told where it is, zmx moves the person's client. Old releases refuse, and must nest.
        inside = {**zmx_cli.environment(target.settings), "ZMX_SESSION": caller.session.handle}
        if programs.run(argv, env=inside).status == 0:
            return
    _run_client(argv, target, zmx_cli.shielded_environment(target.settings))


def _be_first_client(argv: list[str], target: Session) -> None:
    """Attach briefly before the person does, since zmx draws no screen for a first client."""
    root = processes.get(target.pid)
    size = (terminal.inspect(root.terminal) if root else None) or terminal.Terminal()
    outer, inner = os.openpty()
    termios.tcsetwinsize(inner, (size.height, size.width))
    env = zmx_cli.shielded_environment(target.settings)
    client = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=inner, stderr=inner, env=env)

    def has_attached() -> bool | None:
        # A client clears its terminal, greets the daemon, and only then sleeps.
        process, has_drawn = processes.get(client.pid), select.select([outer], [], [], 0)[0]
        return True if process is None or (has_drawn and process.state not in "RD") else None

    try:
        polling.until(has_attached, CLIENT_TIMEOUT)
        zmx_cli.round_trip(target)
    finally:
        client.kill()
        client.communicate()
        os.close(outer)
        os.close(inner)


def _run_client(argv: list[str], target: Session, env: dict[str, str]) -> None:
    """Run a host's client on the person's terminal, even with stdout redirected, to its end."""
    status = subprocess.call(argv, stdout=0, env=env)
    if status and processes.get(target.pid):
        message = f"{target.host} could not attach to {target.title} (status {status})"
        raise Failed("host", message, next=[command("read", target.alias)])
