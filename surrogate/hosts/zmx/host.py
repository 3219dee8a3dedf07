"""zmx as a `Host`. A daemon that zmx cannot ask is listed as unresponsive, and never left out."""

import os
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

from surrogate.hosts import backoff
from surrogate.hosts.zmx import cli as zmx_cli
from surrogate.hosts.zmx.sockets import histories, is_known
from surrogate.model import sign_in_links
from surrogate.model.errors import Ended, Error, Failed, NotSent
from surrogate.model.screen import Screen, unwrapped
from surrogate.model.session import Permit, Session, Variables
from surrogate.model.settings import Settings
from surrogate.model.text import plain
from surrogate.system import failures, processes, programs, terminal
from surrogate.system.sockets import listener, refuses, sockets_in

LIST_TIMEOUT = 30.0  # `zmx list` waits a second for each hung daemon.
# An older daemon answers a program's questions to its terminal only while it has no client at all.
# So a reader would leave fish waiting for ten seconds.
TAIL_SINCE = (0, 6, 0)
# zmx keeps at least this many rows. Its real limit is in bytes, and it does not report it.
SHORTEST_SCROLLBACK = 400
BATCH = 16  # So many daemons are asked at once. Each answer holds a whole scrollback.
PIECE = 4000  # The daemon reads 4 KiB at a time, and drops the rest once `zmx send` has exited.


def sessions(settings: Settings) -> list[Session]:
    found = [_without_writer(session) for session in _list_sessions(settings)]
    if any(session.clients for session in found):
        from surrogate.hosts.zmx import bridges

        open_to = []
        with suppress(Error):  # If their server hangs, bridges count as people, which is safe.
            open_to = [bridge.key for bridge in bridges.listed(settings) if bridge.alive]
        found = [s._replace(clients=max(0, s.clients - open_to.count(s.key))) for s in found]
    return found


def _list_sessions(settings: Settings) -> list[Session]:
    folder = zmx_cli.installation(settings).folder
    sockets = {name: os.path.join(folder, name) for name in sockets_in(folder)}
    spared = {name for name, path in sockets.items() if backoff.is_left_alone(settings, path)}
    done = _list(settings, sockets, spared)
    found = zmx_cli.parse_list(settings, done.out)
    if done.status or not all(session.responsive for session in found):
        failures.blame_sandbox(settings, "zmx cannot reach its sockets")
    if done.status:
        raise Failed("host", f"zmx list failed: {done.err.strip() or done.status}")
    for name in sorted(sockets.keys() - {session.handle for session in found}):
        if name in spared or _is_held(sockets[name]):
            found += zmx_cli.parse_list(settings, f"name={name}\terr=Unlisted")
        else:
            backoff.note(settings, sockets[name], answered=True)  # zmx may delete it now.
    for session in found:
        if session.handle in sockets and session.handle not in spared:
            backoff.note(settings, sockets[session.handle], answered=session.responsive)
    return found


def _list(settings: Settings, sockets: Mapping[str, str], spared: set[str]) -> programs.Output:
    """Run `zmx list`. It would delete the socket of a silent daemon, so it may get only links."""
    if not any(backoff.is_on_record(settings, path) for path in sockets.values()):
        return zmx_cli.call(settings, ["list"], LIST_TIMEOUT)
    with zmx_cli.showing(settings, {name: name for name in sockets.keys() - spared}) as env:
        return programs.run(["zmx", "list"], env=env, timeout=LIST_TIMEOUT, label="list")


def _is_held(socket: str) -> bool:
    """Whether a daemon is behind a socket that zmx did not list, or that refused it."""
    if not os.path.exists(socket):
        return False
    return not refuses(socket) or bool(listener(socket, zmx_cli.PROGRAMS))


def _without_writer(session: Session) -> Session:
    """Leave the writer of a journal out of the session's clients, among which zmx counts it."""
    if not session.clients:
        return session
    from surrogate.journal import files

    if files.has_writer(session.journal_folder):
        return session._replace(clients=session.clients - 1)
    return session


def screen(session: Session) -> Screen:
    text, size = _history(session)
    return zmx_cli.parse_screen(text, size.width, size.height)


def screens(
    sessions: Sequence[Session], scrollback: int
) -> Iterator[tuple[Session, Screen | Error]]:
    def of(session: Session, text: str) -> Screen | Error:
        try:
            size = _size_after(session, text)
        except Error as failure:
            return failure
        return zmx_cli.parse_screen(text, size.width, size.height, scrollback)

    batches = (sessions[n : n + BATCH] for n in range(0, len(sessions), BATCH))
    pairs = (pair for batch in batches for pair in zip(batch, _histories(batch), strict=True))
    return ((session, of(session, text)) for session, text in pairs)


def rows(session: Session, last: int | None = None) -> list[str]:
    return [row.rstrip() for row in _rows(*_history(session), last)]


def lines(session: Session, last: int | None = None) -> list[str]:
    text, size = _history(session)
    return [line.rstrip() for line in unwrapped(_rows(text, size, last), size.width)]


def _rows(text: str, size: terminal.Terminal, last: int | None) -> list[str]:
    if last is not None:
        kept = min(last + size.height, len(text))
        text = "\r\n".join(text.rsplit("\r\n", kept)[-kept:])
    return sign_in_links.masked(plain(text)).split("\n")


def _history(session: Session) -> tuple[str, terminal.Terminal]:
    [text] = _histories([session])
    return text, _size_after(session, text)


def _histories(sessions: Sequence[Session]) -> list[str]:
    """Each session's `history --vt`, or "". The plain form drops the spaces at a line's wrap."""
    settings = sessions[0].settings
    version, folder = zmx_cli.installation(settings)
    sockets = {session.key: f"{folder}/{session.handle}" for session in sessions}
    asked = [
        session
        for session in sessions
        if session.responsive and not backoff.is_left_alone(settings, sockets[session.key])
    ]
    if is_known(version):
        found = histories([sockets[session.key] for session in asked], zmx_cli.ANSWER_TIMEOUT)
    else:
        found = programs.at_once(_history_by_command, asked)
    answers = {session.key: text for session, text in zip(asked, found, strict=True)}
    for key, text in answers.items():
        backoff.note(settings, sockets[key], answered=bool(text))
    return [answers.get(session.key, "") for session in sessions]


def _history_by_command(session: Session) -> str:
    with suppress(Error):
        done = zmx_cli.call(session.settings, ["history", session.handle, "--vt"])
        return "" if done.status else done.out
    return ""


def _size_after(session: Session, text: str) -> terminal.Terminal:
    """The terminal, read after the text: if its program lives, the text is this session's."""
    size = _terminal(session)
    if not text:
        raise _unresponsive(session)
    return size


def _terminal(session: Session) -> terminal.Terminal:
    if not session.responsive:
        raise _unresponsive(session)
    program = processes.get(session.pid)
    found = terminal.inspect(program.terminal) if program else None
    if found is None:
        raise Ended(session.title)
    return found


def _unresponsive(session: Session) -> NotSent:
    return NotSent("unresponsive", f"the zmx daemon of {session.title} does not answer")


def commands(session: Session) -> list[str]:
    """Only the session's text, since its own command is among the arguments of its daemon."""
    return lines(session)


def is_full(screen: Screen) -> bool:
    return screen.top >= SHORTEST_SCROLLBACK


def check_pipe(session: Session) -> None:
    if zmx_cli.version_of(session) < TAIL_SINCE:
        raise Failed("no-journal", "its zmx daemon is not known to be 0.6 or later")


def pipe(session: Session, argv: Sequence[str]) -> None:
    """Start the writer on a connection to the daemon. It is made here, so nothing is missed."""
    path = os.path.join(zmx_cli.installation(session.settings).folder, session.handle)
    with socket.socket(socket.AF_UNIX) as link:
        link.settimeout(zmx_cli.ANSWER_TIMEOUT)
        link.connect(path)
        made = str(os.stat(path).st_mtime_ns)
        # This comes second: if the program is still alive, no other session had taken the name.
        if not processes.get(session.pid):
            raise Ended(session.title)
        programs.leave_running([*argv, path, made], link.fileno(), session.settings.environment)
    zmx_cli.round_trip(session)


def write(permit: Permit) -> None:
    assert permit.stroke
    session = permit.session
    data = permit.stroke.bracketed() if permit.bracketed_paste else permit.stroke.data
    size, version = _terminal(session), zmx_cli.version_of(session)
    has_send = version >= zmx_cli.QUIET_SEND_SINCE
    if not has_send or session.settings.typing.always_bridge:
        from surrogate.hosts.zmx import bridges

        if not has_send or bridges.takes_lead(data):
            return bridges.write(permit, data, size, version)
    send = partial(_send, session, data, permit.lock)
    if len(data) <= PIECE:
        return send(permit.confirm)
    return programs.to_the_end(send, permit.confirm, permit.lock)


def _send(session: Session, data: bytes, lock: Sequence[int], confirm: Callable[[], None]) -> None:
    """Type by `zmx send`. Each piece outlives a killed sender, and holds the lock meanwhile."""
    confirm()
    for start in range(0, len(data), PIECE):
        done = programs.run(
            ["zmx", "send", session.handle],
            input=data[start : start + PIECE] + b"\n",  # zmx drops one final newline.
            env=zmx_cli.environment(session.settings),
            finishes=True,
            inherit=lock,
            label="send",
        )
        if done.status or done.out:  # zmx reports a hung daemon in words, with status 0.
            said = " ".join((done.out + done.err).split())
            # Its own errors come before it sends, but a signal can come after.
            is_unsent = not start and done.status in (0, 1)
            raise (NotSent if is_unsent else Failed)("unresponsive", f"zmx send failed: {said}")


def start(permit: Permit, argv: Sequence[str], cwd: str, variables: Variables) -> None:
    """Start a session by `zmx attach`, which makes it and exits when it has no terminal."""
    settings, hidden = permit.session.settings, (*zmx_cli.HIDDEN, "TMUX_PANE")
    env = {name: value for name, value in variables.given.items() if name not in hidden}
    zmx = settings.absolute(settings.which("zmx") or "zmx")  # The session may have another PATH.
    if env.get("TERM", "dumb") == "dumb":  # zmx does not set TERM itself.
        env["TERM"] = "xterm-256color"
    # The exit status proves nothing. The output is not read, since a 0.4 daemon never closes it.
    programs.run(
        [zmx, "attach", permit.session.name, *argv],
        env=env,
        cwd=cwd,
        capture=False,
        label="attach",
    )


def kill(permit: Permit) -> None:
    session = permit.session
    if not session.responsive:
        raise _unresponsive(session)
    if not session.handle.endswith("*"):
        zmx_cli.call(session.settings, ["kill", session.handle], programs.TIMEOUT)
    else:  # zmx would take the name for a wildcard.
        with zmx_cli.only(session, "this") as env:
            programs.run(["zmx", "kill", "this"], env=env, label="kill")
