"""Bridges: panes of a private tmux server that run `zmx attach`, for typing without `zmx send`.

A bridge is one more client, so it could shrink the person's window. From zmx 0.5 it could also
become the leader, the one client whose control keys count, and so disable the person's Ctrl-C.
Therefore a bridge has the session's own size, closes after each write, and gives the lead back.

Those steps run in a helper process, so a killed sender leaves neither half a write nor a bridge.
"""

import os
import re
import signal
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import NamedTuple

from surrogate.hosts.tmux import INSTALL_TMUX
from surrogate.hosts.tmux.server import Gone, Server
from surrogate.hosts.zmx import cli as zmx_cli
from surrogate.model import text
from surrogate.model.errors import Error, Failed, NotSent, after_first_byte
from surrogate.model.session import Permit, Session, Stroke
from surrogate.model.settings import Settings
from surrogate.system import polling, processes, programs, terminal

TIMEOUT = 5.0  # A bridge gets this many seconds to attach, to pass on its input, or to close.
DRAINED_FOR = 0.01  # The kernel hands input to a terminal a moment after it is written.
BYTES_PER_ROUND_TRIP = 8192  # To answer one call, the daemon does at least two reads of 4 KiB.
# zmx 0.4 has no queue for input: what the terminal cannot take is lost, or ends the session.
PACED_PIECE = terminal.LONGEST_LINE // 2

_FORMAT = "#{session_name} #{pane_id} #{pane_pid} #{pane_dead}"


class Bridge(NamedTuple):
    settings: Settings
    name: str  # This is the name of its tmux session.
    pane: str
    pid: int
    alive: bool

    @property
    def key(self) -> str:
        """The key of the zmx session that it is attached to."""
        return self.name.rpartition("_")[0]

    @property
    def standing(self) -> bool:
        """Whether `surrogate bridge` opened it to stay. Any other serves one write."""
        return self.name.endswith("_standing")


def listed(settings: Settings) -> list[Bridge]:
    if not settings.which("tmux"):
        return []
    try:
        listing = _server(settings).call(["list-panes", "-a", "-F", _FORMAT])
    except Gone:
        return []
    return [_bridge(settings, line) for line in listing.splitlines()]


def open_ahead(session: Session, size: terminal.Terminal) -> None:
    """Open a bridge that stays.

    The first client becomes the leader, and a person who attached later would not get their size.
    So a placeholder attaches first, and leaves once the real bridge is in.
    """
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
    """Whether these bytes make their sender the leader. zmx takes others only from the leader."""
    return bool(re.match(rb"[^\x1b]{0,1000}?[ -~\r\n\t\x08]|\x1b\[[0-9;]*[~u]", data))


def write(permit: Permit, data: bytes, size: terminal.Terminal, version: tuple[int, ...]) -> None:
    """Type through a bridge: the standing one if it will do, or else one for this write."""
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
        if bridge:  # With nobody attached, a new bridge is the leader from the start.
            close(bridge)
        bridge = None
    if bridge and _size_of(bridge) != (size.width, size.height):
        close(bridge)  # It might report its old size again when it types.
        bridge = None
    work = partial(_write, session, data, size, bridge, leads, people, permit.lock)
    programs.to_the_end(work, permit.confirm, permit.lock)


def _write(
    session: Session,
    data: bytes,
    size: terminal.Terminal,
    bridge: Bridge | None,
    leads: bool,
    people: list[int],
    lock: Sequence[int],
    confirm: Callable[[], None],
) -> None:
    """The steps of `write` that must finish. They run in the helper process."""
    stays = bridge is not None and not leads
    bridge = bridge or _open(session, size)
    step = len(data) if leads else PACED_PIECE
    with ExitStack() as until_closed:
        try:
            for start in range(0, len(data), step):
                if not (leads or _await_room(session)):
                    raise NotSent("unresponsive", f"{session.title} is not reading its input")
                if not start:
                    confirm()  # Opening the bridge took a while.
                piece = Stroke(data[start : start + step])
                _server(session.settings).paste(bridge.pane, bridge.pid, piece, lock)
                if not start:
                    until_closed.enter_context(after_first_byte())
                _drain(bridge, session, step)
        finally:
            if not stays:
                close(bridge)
            if people:
                _give_lead_back(session, people)


def _give_lead_back(session: Session, people: list[int]) -> None:
    """Make each person's client report its size. It then leads, if zmx has seen the bridge go."""
    with suppress(Error):
        zmx_cli.round_trip(session)
    for pid in people:
        with suppress(OSError):
            os.kill(pid, signal.SIGWINCH)


def close(bridge: Bridge) -> None:
    with suppress(Gone):
        _server(bridge.settings).call(["kill-session", "-t", f"={bridge.name}"])
    polling.until(lambda: None if processes.get(bridge.pid) else True, TIMEOUT)


def _server(settings: Settings) -> Server:
    folder = zmx_cli.installation(settings).folder
    name = f"surrogate-{text.digest(folder) >> 32:08x}"
    return Server(settings, f"{settings.tmux_folder}/{name}", name, config_file=os.devnull)


def _bridge(settings: Settings, line: str) -> Bridge:
    name, pane, pid, dead = line.rstrip("\n").split(" ")
    return Bridge(settings, name, pane, int(pid or 0), dead == "0")


def _standing(session: Session) -> Bridge | None:
    standing = (bridge for bridge in listed(session.settings) if bridge.standing and bridge.alive)
    return next((bridge for bridge in standing if bridge.key == session.key), None)


def _open(session: Session, size: terminal.Terminal, standing: bool = False) -> Bridge:
    if not session.settings.which("tmux"):
        raise NotSent("no-host", f"typing into this zmx needs a bridge; {INSTALL_TMUX}")
    for _ in zmx_cli.RETRY.attempts():
        with zmx_cli.attach_address(session) as address:
            bridge = _start(session, address, size, standing)
            try:
                if _await_attached(bridge, session) and not address.was_missed():
                    return bridge
            except Error as failure:
                close(bridge)
                problem = f"no bridge to {session.title}: {failure.message}"
                raise NotSent(failure.code, problem) from None
            close(bridge)
    raise NotSent("host", f"no bridge to {session.title}: zmx did not attach")


def _start(
    session: Session, address: zmx_cli.Address, size: terminal.Terminal, standing: bool
) -> Bridge:
    from surrogate.hosts.tmux import creation

    settings, zmx = session.settings, session.settings.which("zmx") or "zmx"
    plan = creation.Plan(
        name=f"{session.key}_{'standing' if standing else os.urandom(3).hex()}",
        # If the session is missing, `attach` creates it. With `true` as its program, it then ends.
        argv=["env", f"ZMX_DIR={address.folder}", zmx, "attach", address.name, "true"],
        folder="/",
        width=size.width,
        height=size.height,
        environment=zmx_cli.environment(settings),
        options={"status": "off"},
        keeps_dead_pane=standing,  # `surrogate status` shows it as dead once its session has ended.
    )
    server = _server(settings)

    def created() -> creation.Pane | None:
        with suppress(Gone):  # The server exits with its last bridge, and may be doing so now.
            return creation.create(server, plan)
        return None

    if not (pane := polling.until(created, TIMEOUT)):
        raise NotSent("host", "the tmux server for bridges did not start")
    return Bridge(settings, plan.name, pane.id, pane.pid, alive=True)


def _await_attached(bridge: Bridge, session: Session) -> bool:
    """Wait for the bridge's client to attach. False if it exited although the session is there."""

    def settled() -> bool | None:
        if not (client := processes.get(bridge.pid)):
            return False
        # The client makes its terminal raw, then greets the daemon, and then sleeps.
        device = terminal.inspect(client.terminal)
        return True if device and not device.line_mode and _sleeps(bridge) else None

    if polling.until(settled, TIMEOUT) is None or not processes.get(session.pid):
        raise Failed("host", "zmx did not attach")
    zmx_cli.round_trip(session)
    return bool(processes.get(bridge.pid))


def _sleeps(bridge: Bridge) -> bool:
    """Whether the client waits for more to do, and not for a processor or a disk.

    Ask this after looking at its terminal. An earlier sleep says nothing about what it did since.
    """
    client = processes.get(bridge.pid)
    return client is not None and client.state in "SI"  # macOS shows I after 20 s of sleep.


def _await_room(session: Session) -> bool:
    """Wait until the session's terminal has room for one more piece."""

    def has_room() -> bool | None:
        program = processes.get(session.pid)
        device = terminal.inspect(program.terminal) if program else None
        return None if device and device.unread > PACED_PIECE else device is not None

    return bool(polling.until(has_room, TIMEOUT))


def _drain(bridge: Bridge, session: Session, count: int) -> None:
    """Wait until the daemon has all the bytes. It drops what a closed client left unread."""
    quiet = polling.Steady()

    def drained() -> bool | None:
        if not (client := processes.get(bridge.pid)):
            return not processes.get(session.pid)  # The input may have ended the session.
        with suppress(Gone):  # tmux passes on all the input that it can before it answers.
            _server(session.settings).call(["display-message", "-p", ""])
        device = terminal.inspect(client.terminal)
        idle = device is not None and not device.unread and _sleeps(bridge)
        return True if quiet.seconds(idle) >= DRAINED_FOR and idle else None

    if not polling.until(drained, TIMEOUT):
        raise Failed("unresponsive", f"the bridge to {session.title} broke or is stuck")
    for _ in range(1 + count // BYTES_PER_ROUND_TRIP):
        zmx_cli.round_trip(session)


def _size_of(bridge: Bridge) -> tuple[int, int] | None:
    client = processes.get(bridge.pid)
    device = terminal.inspect(client.terminal) if client else None
    return (device.width, device.height) if device else None


def _clients(session: Session) -> list[int]:
    """The pids of the `zmx attach` processes through which people are in this session."""
    ours = {bridge.pid for bridge in listed(session.settings)}
    return [
        process.pid
        for process in processes.everything()
        if process.terminal and process.pid not in ours and zmx_cli.is_client_of(process, session)
    ]
