"""Bridges: panes of a private tmux server that run `zmx attach`, for typing without `zmx send`.

A bridge is one more client, so it could shrink the person's window and, from zmx 0.5, take the
lead and with it their Ctrl-C. Hence it has the session's own size, closes after each write, and
hands the lead back.
"""

import os
import re
import signal
import time
from contextlib import suppress
from typing import NamedTuple

from surrogate.hosts import INSTALL_TMUX
from surrogate.hosts.tmux import host as tmux
from surrogate.hosts.tmux.server import Gone, Server
from surrogate.hosts.zmx import cli as zmx_cli
from surrogate.model import text
from surrogate.model.errors import Error, Failed, NotSent
from surrogate.model.session import Permit, Session, Stroke
from surrogate.model.settings import Settings
from surrogate.system import polling, processes, terminal

PATIENCE = 5.0  # for attaching, draining or closing
DRAINED_FOR = 0.01  # the kernel hands input to a terminal a moment after it is written
BYTES_PER_ROUND_TRIP = 8192  # answering one call takes the daemon at least two 4 KiB reads
# zmx 0.4 has no queue for input: what the terminal cannot take is lost, or ends the session.
PACED_PIECE = terminal.LONGEST_LINE // 2


class Bridge(NamedTuple):
    settings: Settings
    name: str  # of its tmux session
    pane: str
    pid: int
    alive: bool

    @property
    def key(self) -> str:
        """Of the session that it leads to."""
        return self.name.rpartition("_")[0]

    @property
    def standing(self) -> bool:
        return self.name.endswith("_standing")


_FORMAT = "#{session_name} #{pane_id} #{pane_pid} #{pane_dead}"


def listed(settings: Settings) -> list[Bridge]:
    if not settings.which("tmux"):
        return []
    try:
        listing = _server(settings).call(["list-panes", "-a", "-F", _FORMAT])
    except Gone:
        return []
    return [_bridge(settings, line) for line in listing.splitlines()]


def open_ahead(session: Session, size: terminal.Terminal) -> None:
    """Open a bridge that stays. It must not lead, or a person who attaches later could not."""
    if _standing(session):
        return
    leads = zmx_cli.version_of(session) >= zmx_cli.LEADER_SINCE
    placeholder = _open(session, size) if leads else None
    try:
        _open(session, size, standing=True)
    finally:
        if placeholder:
            close(placeholder)


def takes_lead(data: bytes) -> bool:
    """Whether zmx takes this for a person typing. If not, it accepts it only from the leader."""
    return bool(re.match(rb"[^\x1b]{0,1000}?[ -~\r\n\t\x08]|\x1b\[[0-9;]*[~u]", data))


def write(permit: Permit, data: bytes, size: terminal.Terminal, version: tuple[int, ...]) -> None:
    session, leads = permit.session, version >= zmx_cli.LEADER_SINCE
    people = _clients(session) if leads and session.clients else []
    bridge = _standing(session)
    if leads and not takes_lead(data):
        if people:
            message = "this zmx drops such keys while a person is attached; upgrade it to 0.7"
            raise NotSent("host", message)
        if version < zmx_cli.QUIET_SEND_SINCE <= zmx_cli.installation(session.settings).version:
            message = "a session from before zmx 0.7 drops such keys from a newer zmx; restart it"
            raise NotSent("host", message)
        if bridge:  # a new one leads from the start
            close(bridge)
        bridge = None
    if bridge and _size_of(bridge) != (size.width, size.height):
        close(bridge)  # any client may report its size again when it types
        bridge = None
    stays = bridge is not None and not leads
    bridge = bridge or _open(session, size)
    try:
        step = len(data) if leads else PACED_PIECE
        for start in range(0, len(data), step):
            if not (leads or _await_room(session)):
                message = f"{session.alias} is not reading its input"
                raise (Failed if start else NotSent)("unresponsive", message)
            if not start:
                permit.confirm()  # Opening the bridge took a while.
            _server(session.settings).paste(
                bridge.pane, bridge.pid, Stroke(data[start : start + step])
            )
            _drain(bridge, session, step)
    finally:
        if not stays:
            close(bridge)
        for pid in people:  # a client that reports its size takes a lead that nobody holds
            with suppress(OSError):
                os.kill(pid, signal.SIGWINCH)


def close(bridge: Bridge) -> None:
    with suppress(Gone):
        _server(bridge.settings).call(["kill-session", "-t", f"={bridge.name}"])
    polling.until(lambda: None if processes.get(bridge.pid) else True, PATIENCE)


def _server(settings: Settings) -> Server:
    folder = zmx_cli.installation(settings).folder
    return Server(settings, ("-L", f"surrogate-{text.digest(folder) >> 32:08x}", "-f", os.devnull))


def _bridge(settings: Settings, line: str) -> Bridge:
    name, pane, pid, dead = line.rstrip("\n").split(" ")
    return Bridge(settings, name, pane, int(pid or 0), dead == "0")


def _standing(session: Session) -> Bridge | None:
    standing = (bridge for bridge in listed(session.settings) if bridge.standing and bridge.alive)
    return next((bridge for bridge in standing if bridge.key == session.key), None)


def _open(session: Session, size: terminal.Terminal, standing: bool = False) -> Bridge:
    if not session.settings.which("tmux"):
        raise NotSent("no-host", f"typing into this zmx needs a bridge; {INSTALL_TMUX}")
    for gap in (0, *zmx_cli.RETRY_GAPS):
        time.sleep(gap)
        with zmx_cli.way_in(session) as way:
            bridge = _start(session, way, size, standing)
            try:
                if _await_attached(bridge, session) and not way.was_missed():
                    return bridge
            except Error as failure:
                close(bridge)
                problem = f"no bridge to {session.alias}: {failure.message}"
                raise NotSent(failure.code, problem) from None
            close(bridge)
    raise NotSent("host", f"no bridge to {session.alias}: zmx did not attach")


def _start(session: Session, way: zmx_cli.Way, size: terminal.Terminal, standing: bool) -> Bridge:
    name = f"{session.key}_{'standing' if standing else os.urandom(3).hex()}"
    # `attach` creates a session that is missing. Given `true`, such a one ends at once.
    attach = [
        "env",
        f"ZMX_DIR={way.folder}",
        session.settings.which("zmx") or "zmx",
        "attach",
        way.name,
        "true",
    ]
    sized = ["new-session", "-d", "-s", name, "-x", str(size.width), "-y", str(size.height)]
    pane = ["-P", "-F", _FORMAT, "-c", "/", *attach]
    create = [[*sized, *pane]]
    if tmux.version(session.settings) < (
        3,
        3,
    ):  # it makes a session's first window 80x24, whatever is asked
        create = [[*sized, "sleep", "60"], ["new-window", "-k", "-t", f"={name}:^", *pane]]
    no_status = ["set-option", "-g", "status", "off"]
    # A standing bridge whose session ends stays as a dead pane, for `status` to show.
    keep = ["set-option", "-w", "-t", f"={name}:", "remain-on-exit", "on" if standing else "off"]

    def created() -> str | None:
        with suppress(Gone):  # the server exits with its last bridge, and may be doing so now
            return _server(session.settings).call(
                no_status, *create, keep, env=zmx_cli.environment(session.settings)
            )
        return None

    if not (line := polling.until(created, PATIENCE)):
        raise NotSent("host", "the tmux server for bridges did not start")
    return _bridge(session.settings, line)


def _await_attached(bridge: Bridge, session: Session) -> bool:
    """False if the client left, though the session is there."""

    def settled() -> bool | None:
        if not (client := processes.get(bridge.pid)):
            return False
        device = terminal.inspect(client.terminal)
        return True if device and not device.line_mode and client.state != "R" else None

    if polling.until(settled, PATIENCE) is None or not processes.get(session.pid):
        raise Failed("host", "zmx did not attach")
    zmx_cli.round_trip(session)
    return bool(processes.get(bridge.pid))


def _await_room(session: Session) -> bool:
    def has_room() -> bool | None:
        program = processes.get(session.pid)
        device = terminal.inspect(program.terminal) if program else None
        return None if device and device.unread > PACED_PIECE else device is not None

    return bool(polling.until(has_room, PATIENCE))


def _drain(bridge: Bridge, session: Session, count: int) -> None:
    """Wait until the daemon has all the bytes. It drops what a closed client left unread."""
    quiet = polling.Steady()

    def drained() -> bool | None:
        if not (client := processes.get(bridge.pid)):
            return not processes.get(session.pid)  # the input may have ended the session
        with suppress(Gone):  # tmux writes what it can before it answers
            _server(session.settings).call(["display-message", "-p", ""])
        device = terminal.inspect(client.terminal)
        idle = device is not None and not device.unread and client.state != "R"
        return True if quiet.seconds(idle) >= DRAINED_FOR and idle else None

    if not polling.until(drained, PATIENCE):
        raise Failed("unresponsive", f"the bridge to {session.alias} broke or is stuck")
    for _ in range(1 + count // BYTES_PER_ROUND_TRIP):
        zmx_cli.round_trip(session)


def _size_of(bridge: Bridge) -> tuple[int, int] | None:
    client = processes.get(bridge.pid)
    device = terminal.inspect(client.terminal) if client else None
    return (device.width, device.height) if device else None


def _clients(session: Session) -> list[int]:
    """The people's `zmx attach` processes."""
    ours = {bridge.pid for bridge in listed(session.settings)}
    return [
        process.pid
        for process in processes.everything()
        if process.terminal
        and process.pid not in ours
        and zmx_cli.attached_to(process) == session.handle
    ]
