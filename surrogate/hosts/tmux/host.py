"""tmux as a `Host`. Every pane is a session, on the caller's server and on the user's others."""

import os
import re
import shlex
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache

from surrogate import system
from surrogate.hosts.tmux import FROM_NEW, IS_LAUNCHED, OURS, PLACEHOLDER, SCROLLBACK, server
from surrogate.hosts.tmux.server import Gone, version_in
from surrogate.model import sign_in_links
from surrogate.model.errors import Ended, Error, Failed
from surrogate.model.screen import ANCHOR_ROWS, Modes, Screen
from surrogate.model.session import Expected, Permit, Session, Sessions, Stroke, Variables
from surrogate.model.settings import Settings
from surrogate.model.text import plain
from surrogate.system import diagnostics, paths, programs, sockets

BATCH = 40  # One call captures this many panes, since a tmux command line holds about 16 KB.
OTHERS_TIMEOUT = 3.0  # Every call lists the other servers, so a hung one gets less time.

# This is the name of the pane's program, less the characters that mean something in a format.
NOT_PLAIN = "[^A-Za-z0-9]"
COMMAND = f"s/{NOT_PLAIN}//:pane_current_command"
LONGEST_CONDITION = 12_000  # The rows that a write checks may take this many bytes of those 16 KB.

_FOR_BRIDGES = r"surrogate-[0-9a-f]{8}"  # The private servers of zmx's bridges have such names.


def _format(variables: str) -> str:
    return "\t".join(f"#{{{name}}}" for name in variables.split(" "))


_PANE = _format(
    "pane_id pane_pid start_time session_id session_created session_attached pane_dead "
    f"pane_dead_status pane_input_off window_index pane_index {OURS} session_last_attached "
    f"automatic-rename pid {IS_LAUNCHED} ?pane_dead_time,#{{pane_dead_time}},#{{window_activity}} "
    "s/\n/?/:window_name session_name"  # Before 3.7 a name can hold a break.
)
_ABOUT_SERVER = ("display-message", "-p", _format("socket_path version pid"))
_SCREEN = _format(
    "pane_pid cursor_x cursor_y pane_width pane_height history_size alternate_on cursor_flag "
    f"keypad_cursor_flag pane_in_mode bracket_paste_flag {COMMAND} pane_title"
)


def sessions(
    settings: Settings, socket: str = "", timeout: float = programs.TIMEOUT
) -> list[Session]:
    asked = server.at(settings, socket)
    try:
        listing = asked.read(
            ["list-panes", "-a", "-F", _PANE],
            _ABOUT_SERVER,
            is_whole=lambda printed: "\n\n" not in f"\n{printed}",
            timeout=timeout,
        )
    except Gone:
        return []
    lines = [line.split("\t") for line in listing.split("\n")]  # A hook may have printed some.
    if facts := next((line for line in lines if len(line) == 3 and line[2].isdecimal()), None):
        asked.note_release(*facts)
    rows = [line for line in lines if len(line) >= 19]
    rows.sort(key=lambda row: int(row[3].lstrip("$")))
    in_session: dict[str, list[list[str]]] = {}
    for row in rows:
        in_session.setdefault(row[-1], []).append(row)
    found: dict[str, Session] = {}
    for row in rows:
        pane = _pane(settings, socket or settings.tmux_socket, row, in_session[row[-1]])
        # A window can be linked into several sessions. tmux lists its panes once for each.
        if first := found.get(pane.handle):
            pane = first._replace(
                other_names=(*first.other_names, *pane.other_names),
                clients=first.clients + pane.clients,
                sweepable=first.sweepable and pane.sweepable,
            )
        found[pane.handle] = pane
    return list(found.values())


def _is_guest(row: list[str], beside: list[list[str]]) -> bool:
    """Whether a person has added this pane to a session that surrogate made."""
    ours, is_launched = row[11], row[15] == "1"
    if is_launched or ours in ("", PLACEHOLDER):
        return False
    return ours == FROM_NEW or any(other[15] == "1" for other in beside)


def _pane(settings: Settings, socket: str, row: list[str], beside: list[list[str]]) -> Session:
    """The session for one row of `list-panes`. `beside` has every pane of its tmux session."""
    pane, pid, started, _, created, clients, dead, status, off, window, index, ours = row[:12]
    attached, is_automatic, server_pid, _, died, title, name = *row[12:18], row[-1]
    alone, is_guest = len(beside) == 1, _is_guest(row, beside)
    # What was meant for a session from `new` must not reach the guests that it leaves behind.
    has_name = not (is_guest and all(_is_guest(other, beside) for other in beside))
    address = f"{name}:{window}.{index}"
    # A window's name must not pass for another window's number, or for a session on a host.
    is_clear = not re.fullmatch(r"[\d.]*", title) and name not in ("tmux", "zmx")
    other_names = [name] if has_name else []
    other_names += [address, f"{name}:{window}", f"{name}:{title}.{index}"]
    if is_clear:
        other_names.append(f"{name}:{title}")
    return Session(
        settings=settings,
        host="tmux",
        name=name if alone and has_name else address,
        handle=pane,
        # Two servers can start in the same second, and then only a pid tells their panes apart.
        key=f"tmux-{started if pid else f'{started}.{server_pid}'}-{pane[1:]}-{pid}",
        seed=f"{name} {pane}",
        other_names=tuple(other_names),
        pid=int(pid or 0),  # After 3.7, tmux gives no pid for a dead pane.
        created=float(created),
        clients=int(clients),
        sweepable=bool(ours) and not is_guest,
        is_placeholder=ours == PLACEHOLDER,
        input_off=off == "1",
        dead=dead == "1",
        dead_status=int(status) if status else None,
        window="" if alone and is_automatic == "1" else title,
        last_attached=float(attached or 0),
        socket=socket,
        is_guest=is_guest,
        died=float(died or 0) if dead == "1" else 0.0,
    )


def screen(session: Session) -> Screen:
    return _screen(_capture([session], _SCREEN, "-e", "-S", f"-{ANCHOR_ROWS}")[0])


def screens(
    sessions: Sequence[Session], scrollback: int
) -> Iterator[tuple[Session, Screen | Error]]:
    def of_batch(batch: Sequence[Session]) -> list[Screen | Error]:
        try:
            return [*map(_screen, _capture(batch, _SCREEN, "-e", "-S", _start(scrollback)))]
        except Ended as failure:  # One pane that has gone makes the whole call fail.
            return [failure] if len(batch) == 1 else [of_batch([one])[0] for one in batch]
        except Error as failure:
            return [failure] * len(batch)

    by_server: dict[str, list[Session]] = {}
    for session in sessions:
        by_server.setdefault(session.socket, []).append(session)
    batches = [on[n : n + BATCH] for on in by_server.values() for n in range(0, len(on), BATCH)]
    for batch, found in zip(batches, programs.as_they_come(of_batch, batches), strict=True):
        yield from zip(batch, found, strict=True)


def _screen(captured: list[str]) -> Screen:
    head, *rows = captured
    _, *numbers, paste, command, title = head.split("\t", 12)
    x, y, width, height, top, alternate, visible, application, in_mode = map(int, numbers)
    # In copy mode the paste flag describes copy mode's own screen, not the program's.
    asked = paste == "1" if paste and not in_mode else None
    modes = Modes(bool(alternate), bool(visible), bool(application), asked, bool(in_mode))
    command = re.sub(NOT_PLAIN, "", command)  # A late format leaves this undone.
    return Screen(rows[-height:], (x, y), width, modes, plain(title), rows[:-height], top, command)


def rows(session: Session, last: int | None = None) -> list[str]:
    return _text(session, last)


def lines(session: Session, last: int | None = None) -> list[str]:
    return _text(session, last, "-J")


def _text(session: Session, last: int | None, *flags: str) -> list[str]:
    _, *captured = _capture([session], "#{pane_pid}", *flags, "-S", _start(last))[0]
    return sign_in_links.masked_rows(
        [line.rstrip() for line in plain("\n".join(captured)).split("\n")]
    )


def _start(last: int | None) -> str:
    return "-" if last is None else f"-{min(last, 10**9)}"


def _capture(sessions: Sequence[Session], heading: str, *flags: str) -> list[list[str]]:
    """Capture each pane: a line in the format `heading`, which starts with its pid, then rows."""
    divider, commands = os.urandom(6).hex(), []
    for session in sessions:
        target = ("-p", "-t", session.handle)
        commands += [["display-message", *target, divider + heading]]
        commands += [["capture-pane", *target, *flags]]
    try:
        printed = server.of(sessions[0]).read(
            *commands, is_whole=lambda printed: printed.count(divider) == len(sessions)
        )
    except Gone:
        raise Ended(sessions[0].title) from None
    blocks = printed.split(divider)[1:]
    pids = [re.split("[\t\n]", block, maxsplit=1)[0] for block in blocks]
    if not all(map(_is_its_pane, pids, sessions)):
        raise Ended(sessions[0].title)
    return [block.removesuffix("\n").split("\n") for block in blocks]


def _is_its_pane(pid: str, session: Session) -> bool:
    return pid == str(session.pid) or (not pid and session.dead)


def commands(session: Session) -> list[str]:
    """The pane's own command, its text, and the screen behind a full-screen program."""
    heading = "#{pane_pid}\n#{pane_start_command}"
    return [*_capture([session], heading, "-J", "-a", "-q")[0], *lines(session)]


def is_full(screen: Screen) -> bool:
    return screen.top >= SCROLLBACK * 0.9  # At the limit, tmux drops a tenth of the rows.


def check_pipe(session: Session) -> None:
    """Check nothing. Only `pipe` can tell, since a person may start their own at any moment."""


def pipe(session: Session, argv: Sequence[str]) -> None:
    """Start the writer on the pane's one pipe. tmux checks in the same step that it is free.

    tmux expands formats in the command, but not in an option's value. With -I it notices at once
    that the program has ended. It would also type what the program prints, so that is discarded.
    """
    pane, option = session.handle, "@surrogate-writer"
    is_free = server.equal("#{pane_pid} #{pane_dead} #{pane_pipe}", f"{session.pid} 0 0")
    start = f"pipe-pane -IO -t {pane} '#{{{option}}}'"
    refuse = f"display-message -p -t {pane} 'refused #{{pane_pipe}}'"
    said = server.of(session).call(
        ["set-option", "-p", "-t", pane, option, f"exec {shlex.join(argv)} >/dev/null 2>&1"],
        ["if-shell", "-F", "-t", pane, is_free, start, refuse],
        ["set-option", "-pu", "-t", pane, option],
    )
    if "refused 1\n" in said:
        raise Failed("no-journal", "its pane has a `pipe-pane` of another program")
    if server.is_refusal(said):
        raise Ended(session.title)


def write(permit: Permit) -> None:
    assert permit.stroke
    session, stroke, expected = permit.session, permit.stroke, permit.expects
    if expected and expected.screen.modes.copy_mode and permit.bracketed_paste:
        stroke = Stroke(stroke.bracketed())  # In copy mode tmux leaves the markers out.
    facts = _screen_conditions(expected) if expected else {}
    try:
        server.of(session).paste(session.handle, session.pid, stroke, permit.lock, facts)
    except Gone:
        raise Ended(permit.session.title) from None


def _screen_conditions(expected: Expected) -> dict[str, str]:
    """The tmux formats, with their values, that hold while a pane shows what was last seen."""
    screen = expected.screen
    wanted: dict[str, object] = {"?pane_in_mode,1,0": int(screen.modes.copy_mode)}
    if expected.same_program:
        wanted |= {"alternate_on": int(screen.modes.alternate), COMMAND: screen.command}
    if expected.rows:
        wanted |= {"cursor_x": screen.cursor_x, "cursor_y": screen.cursor_y}
    rows, room = [plain(row).rstrip(" \t") for row in screen.styled_rows], LONGEST_CONDITION
    for y in sorted(expected.rows, reverse=True):
        if not _can_be_sought(rows[y]):
            continue
        pattern = _pattern(rows[y])
        search = "C/r:" + re.sub("[#,}]", r"#\g<0>", pattern)
        if (room := room - len(search.encode()) - len("#{} 00 ")) < 0:
            break
        # tmux gives the first row that matches, counted from 1.
        matching = (_matches(pattern, row, rows[y]) for row in rows)
        wanted[search] = next(n for n, matches in enumerate(matching, 1) if matches)
    return {f"#{{{name}}}": str(value) for name, value in wanted.items()}


def _matches(pattern: str, row: str, source: str) -> bool:
    """Whether a row matches the pattern made from `source`. Compiling is slow, so it is last."""
    return row == source or ({*row} == {*source} and bool(re.match(pattern, row)))


def _can_be_sought(row: str) -> bool:
    """Whether tmux can find this row. On macOS its trimming can cut a last character in half."""
    return bool(row) and not (system.HAS_HIGH_SPACE_BYTES and row.encode()[-1] in b"\x85\xa0")


def _pattern(row: str) -> str:
    """A regular expression that tmux and Python read alike. Long runs of one sign are shortened."""

    def piece(run: re.Match[str]) -> str:
        character = "\\" + run[1] if run[1] in r"\.[()*+?{|^$" else run[1]
        is_filler = len(run[0]) > 8 and not run[1].isalnum()
        return f"({character})+" if is_filler else character * len(run[0])

    return "^" + re.sub(r"(.)\1*", piece, row) + "$"


def start(permit: Permit, argv: Sequence[str], cwd: str, variables: Variables) -> None:
    from surrogate.hosts.tmux import creation

    creation.start(permit, argv, cwd, variables)


def kill(permit: Permit) -> None:
    """Kill the pane. tmux checks in that step that it is the same, and has no client."""
    pane, pid = permit.session.handle, permit.session.pid or ""
    unchanged = server.equal("#{pane_pid} #{session_attached}", f"{pid} 0")
    kill = ["if-shell", "-F", "-t", pane, unchanged, f"kill-pane -t {pane}", server.REFUSE]
    if server.is_refusal(server.of(permit.session).call(kill)):
        raise Failed("attached", f"{permit.session.title} is in use again")


def on_other_servers(settings: Settings) -> Sessions:
    """The sessions of the user's other servers, each of which has a socket in one folder."""
    found, silent = Sessions(), {}

    def add(socket: str) -> list[Session]:
        try:
            return sessions(settings, socket, OTHERS_TIMEOUT)
        except Error as failure:
            name = os.path.basename(socket)
            silent[f"tmux/{name}"] = f"on the server {name}, {failure.message}"
            return []

    for listed in programs.at_once(add, _other_sockets(settings)):
        found += listed
    found.silent = silent
    return found


def _other_sockets(settings: Settings) -> list[str]:
    """The sockets of the other servers that run. One that has ended gets a single warning."""
    found, dead = [], {}
    # On macOS a hung server can refuse too, and a connection would help to fill its queue.
    held = cache(lambda: sockets.held_by(("tmux",)) if system.REFUSES_WHEN_FULL else {})
    with suppress(OSError):
        for name in sorted(os.listdir(settings.tmux_folder)):
            path = os.path.join(settings.tmux_folder, name)
            if path == settings.tmux_socket or re.fullmatch(_FOR_BRIDGES, name):
                continue
            with suppress(FileNotFoundError):
                if not stat.S_ISSOCK((status := os.lstat(path)).st_mode):
                    continue
                # A folder can hold hundreds of dead ones, and tmux would cost a process for each.
                if os.path.realpath(path) not in held() and sockets.refuses(path):
                    dead[f"{status.st_ino}-{status.st_mtime_ns}"] = path
                else:
                    found.append(path)
    if dead:
        _warn_once(settings, dead)
    return found


def _warn_once(settings: Settings, dead: dict[str, str]) -> None:
    """Warn once of each ended server. All leave their sockets, so more would soon be noise."""
    file = settings.state_dir / "ended-servers"
    with suppress(OSError):
        told = file.read_text(errors="replace").split() if file.exists() else []
        if new := [path for identity, path in dead.items() if identity not in told]:
            names = shlex.join(os.path.basename(path) for path in new[:5])
            if len(new) > 5:
                names += " …"
            diagnostics.warn(
                f"tmux no longer runs at the socket {names}, so no session there is listed"
            )
            paths.replace_file(file, " ".join(dead).encode())


def version(settings: Settings) -> tuple[int, ...]:
    return version_in(programs.run(["tmux", "-u", "-V"], env=settings.environment, label="-V").out)


def is_shown_by(session: Session, client_pid: int) -> bool:
    """Whether this is a client of the pane's server, and has the pane in focus."""
    try:
        listing = server.of(session).call(["list-clients", "-F", "#{client_pid} #{pane_id}"])
    except Gone:
        return False
    return f"{client_pid} {session.handle}" in listing.splitlines()
