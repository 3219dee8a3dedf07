"""Runs the zmx command, around the faults of each of its releases, and parses what it prints."""

import math
import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import pairwise
from shutil import rmtree
from typing import NamedTuple

from surrogate.hosts.zmx import sockets
from surrogate.model.errors import Ended, Error, Failed
from surrogate.model.screen import ANCHOR_ROWS, Modes, Screen
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.text import digest, plain
from surrogate.model.widths import cells
from surrogate.system import polling, processes, programs

OLDEST = (0, 4, 1)
PROGRAMS = ("zmx", "python")  # The name of a daemon or a client starts so, as a stand-in's does.
# With these set, `attach` would move the caller's own terminal, or pick another name.
HIDDEN = ("ZMX_SESSION", "ZMX_SESSION_PREFIX")
# From this release one client leads: it sets the size, and the others' control keys are dropped.
LEADER_SINCE = (0, 5, 0)
QUIET_SEND_SINCE = (0, 7, 0)  # From this release `zmx send` does not take the lead.
# A daemon of unknown age counts as this release. So it gets a bridge that gives the lead back.
UNPROVEN = LEADER_SINCE
ANSWER_TIMEOUT = 2.0  # zmx itself waits 5 s for a hung daemon, and then reports success.
PROBE_TIMEOUT = 1.0  # After this long, zmx gives up on a daemon that really does not answer.
RETRY = polling.Retry((0.01, 0.03, 0.1, 0.3))
# Asking an old daemon costs a second, so its silence is remembered. But it may only have been busy.
SILENCE_KEPT_FOR = 30.0

# For each session key, this holds whether the daemon answered `zmx get`, and when it was asked.
_labels: dict[str, tuple[bool, float]] = {}

_REVERSE = "\x1b[7m"
_PREAMBLE_BYTES = 1024  # zmx prints the modes first, and the cursor close to the end.


class Installation(NamedTuple):
    version: tuple[int, ...]
    folder: str  # The sockets are here.


def installation(settings: Settings) -> Installation:
    path = settings.which("zmx") or "zmx"
    return _installation_of(settings, path, os.stat(path).st_mtime)


@lru_cache
def _installation_of(settings: Settings, path: str, _changed: float) -> Installation:
    said = programs.run([path, "version"], env=environment(settings), label="version").out
    return Installation(*parse_version(said))


def version_of(session: Session) -> tuple[int, ...]:
    """The older of the command and the session's daemon, which may predate an upgrade.

    An old daemon ignores a new `zmx send`, which still succeeds. So a daemon counts as new only
    on evidence: its own binary, or an answer that no old one gives.
    """
    version = installation(session.settings).version
    if version < LEADER_SINCE:
        return version
    with suppress(OSError, Error):
        if proven := _version_of_binary(session):
            return min(version, proven)
    if version >= QUIET_SEND_SINCE and _knows_labels(session):
        return QUIET_SEND_SINCE
    return UNPROVEN


def _version_of_binary(session: Session) -> tuple[int, ...] | None:
    if not (program := processes.get(session.pid)):
        return None
    if not (binary := processes.executable(program.parent, session.created)):
        return None
    if os.path.samefile(binary, session.settings.which("zmx") or "zmx"):
        return installation(session.settings).version
    if not os.path.basename(os.path.realpath(binary)).startswith("zmx"):
        return None  # Another program might do anything when given the argument `version`.
    version = _installation_of(session.settings, binary, session.created).version
    return version if any(version) else None


def _knows_labels(session: Session) -> bool:
    """Whether the daemon answers `zmx get`. Then it is 0.7 or later, and takes `zmx send` too."""
    known, asked = _labels.get(session.key, (False, -math.inf))
    if not known and time.monotonic() - asked >= SILENCE_KEPT_FOR:
        known = _answers_get(session)
        _labels[session.key] = known, time.monotonic()
    return known


def _answers_get(session: Session) -> bool:
    # `get` gives up at once if the session's output reaches it before the answer does.
    for _ in RETRY.attempts():
        began = time.monotonic()
        with suppress(Error):
            if call(session.settings, ["get", session.handle]).status == 0:
                return True
        if time.monotonic() - began >= PROBE_TIMEOUT:
            break
    return False


def environment(settings: Settings) -> dict[str, str]:
    return {name: value for name, value in settings.environment.items() if name not in HIDDEN}


def shielded_environment(settings: Settings) -> dict[str, str]:
    """The environment for a zmx call, in which zmx 0.4 sees only a folder of links to the sockets.

    That release deletes the socket of a daemon that is slow to answer, which orphans the session.
    """
    version, folder = installation(settings)
    if version < OLDEST:
        raise Failed("host", "this zmx is too old; install zmx 0.4.1 or later, or remove it")
    if version >= LEADER_SINCE:
        return environment(settings)
    links = os.path.join(folder, ".s")  # The name is short, since a socket's path is limited.
    os.makedirs(links, mode=0o700, exist_ok=True)
    wanted = {entry.name for entry in os.scandir(folder) if not entry.is_dir()}
    linked = {entry.name for entry in os.scandir(links) if entry.is_symlink()}
    for name in wanted - linked:
        with suppress(FileExistsError):
            os.symlink(os.path.join(folder, name), os.path.join(links, name))
    for name in linked - wanted:
        with suppress(FileNotFoundError):
            if not os.path.exists(os.path.join(folder, name)):
                os.unlink(os.path.join(links, name))
    return {**environment(settings), "ZMX_DIR": links}


def call(
    settings: Settings, arguments: Sequence[str], timeout: float = ANSWER_TIMEOUT
) -> programs.Output:
    """Run `zmx ARGUMENTS`. On zmx 0.4 it is repeated if the session's output spoils the answer."""

    def once() -> programs.Output:
        began = time.monotonic()
        env = shielded_environment(settings)
        done = programs.run(["zmx", *arguments], env=env, timeout=timeout, label=arguments[0])
        waited = time.monotonic() - began >= PROBE_TIMEOUT
        if waited and arguments[0] == "history" and not (done.out or done.status):
            # This is how zmx 0.4 gives up on a hung daemon: in silence, and with success.
            raise Failed("unresponsive", f"zmx did not answer in {PROBE_TIMEOUT:g} s")
        return done

    if installation(settings).version >= LEADER_SINCE:
        return once()
    # zmx 0.4 sends a session's output to every caller. A caller that gets some in the middle of
    # the daemon's answer gives up at once, or loses its place and hangs.
    for is_last in RETRY.attempts():
        if is_last:
            break
        began = time.monotonic()
        try:
            done = once()
        except Error:
            break
        hasty = time.monotonic() - began < PROBE_TIMEOUT and _gave_up(arguments[0], done.out)
        if not hasty and not (arguments[0] == "list" and _omits_a_socket(settings, done.out)):
            return done
    return once()


def _gave_up(verb: str, said: str) -> bool:
    if verb == "history":
        return not said
    return "\tstatus=Unexpected\t" in said or said.startswith("cleaned up stale session")


def _omits_a_socket(settings: Settings, listing: str) -> bool:
    """Whether the listing lacks a daemon. Another caller's zmx 0.4 may have deleted its link."""
    with os.scandir(installation(settings).folder) as entries:
        names = [entry.name for entry in entries if not (entry.is_dir() or entry.is_file())]
    return any(f"name={name}\t" not in listing for name in names)


def round_trip(session: Session) -> None:
    """Wait for an answer from the daemon, which has then seen all that its clients did before."""
    # Without --vt a blank screen prints nothing, which would look like no answer.
    call(session.settings, ["history", session.handle, "--vt"])


@contextmanager
def only(session: Session, name: str) -> Iterator[dict[str, str]]:
    """An environment in which zmx sees this one session, under `name`."""
    with showing(session.settings, {name: session.handle}) as env:
        if not os.path.exists(os.path.join(env["ZMX_DIR"], name)):
            raise Ended(session.title)
        yield env


@contextmanager
def showing(settings: Settings, shown: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """An environment in which zmx sees only links to these sockets, each under its key."""
    folder = installation(settings).folder
    links = os.path.join(folder, f".{os.urandom(3).hex()}")
    os.mkdir(links, 0o700)
    try:
        for name, socket in shown.items():
            with suppress(FileNotFoundError):
                os.link(os.path.join(folder, socket), os.path.join(links, name))
        yield {**environment(settings), "ZMX_DIR": links}
    finally:
        rmtree(links, ignore_errors=True)


class Address(NamedTuple):
    """Where `zmx attach` finds a session."""

    folder: str
    name: str
    socket: str  # This is the session's real socket, to which `name` may be a link.

    def was_missed(self) -> bool:
        """Whether zmx 0.4 missed the daemon's answer, and put a new session in its place."""
        with suppress(FileNotFoundError):
            return not os.path.samefile(os.path.join(self.folder, self.name), self.socket)
        return True


@contextmanager
def attach_address(session: Session) -> Iterator[Address]:
    version, folder = installation(session.settings)
    socket = os.path.join(folder, session.handle)
    if version >= LEADER_SINCE:
        yield Address(folder, session.handle, socket)
    else:
        # If zmx replaced a link in the shared folder, other callers would find the wrong session.
        with only(session, "this") as env:
            yield Address(env["ZMX_DIR"], "this", socket)


def attached_to(process: processes.Process) -> str | None:
    """The session name that a `zmx attach` process was given. Daemons keep the same argv."""
    if not process.name.startswith(PROGRAMS):
        return None
    words = processes.argv(process.pid)
    for place, (program, verb) in enumerate(pairwise(words[:4])):
        is_attach = "zmx" in os.path.basename(program) and verb in ("attach", "a")
        if is_attach and (name := _name_in(words[place + 2 :])):
            return processes.environment(process.pid).get("ZMX_SESSION_PREFIX", "") + name
    return None


def _name_in(arguments: Sequence[str]) -> str | None:
    """The name among the arguments of `attach`. After 0.7, `--labels` options can come first."""
    words = iter(arguments)
    for word in words:
        if word == "--labels":
            next(words, None)
        elif not word.startswith("--labels="):
            return word
    return None


def is_client_of(process: processes.Process, session: Session) -> bool:
    """Whether the process is attached to this session, and not to a namesake in another folder."""
    if attached_to(process) != session.handle:
        return False
    ours = os.path.join(installation(session.settings).folder, session.handle)
    its = sockets.folder(processes.environment(process.pid), processes.cwd(process.pid))
    try:
        return os.path.samefile(os.path.join(its, session.handle), ours)
    except OSError:
        return True  # It is safer to take a stranger for a client than to overlook a person.


def parse_version(text: str) -> tuple[tuple[int, ...], str]:
    """The version and the socket folder."""
    number = re.search(r"(?m)^zmx\s+v?(\d+)\.(\d+)\.(\d+)", text)
    folder = re.search(r"(?m)^socket_dir\s+(.+)", text)
    return tuple(map(int, number.groups())) if number else (0, 0, 0), folder[1] if folder else ""


def parse_list(settings: Settings, text: str) -> list[Session]:
    """Read the output of `zmx list`, in any of the three forms that its releases print."""
    found: dict[str, Session] = {}
    for line in text.split("\n"):
        pairs = [field.partition("=") for field in line.removeprefix("→").lstrip(" ").split("\t")]
        if pairs[0][0] not in ("name", "session_name") or not (name := pairs[0][2]):
            continue  # This is a notice, or the rest of a command that holds a line break.
        # A session's labels follow zmx's own fields, and may reuse their keys.
        fields = {key: value for key, _, value in reversed(pairs)}
        session = Session(
            settings, "zmx", name, handle=name, key=f"zmx-hung-{digest(name):x}", seed=name
        )
        state = pairs[1][0] if len(pairs) > 1 else ""
        numbers = [fields.get(key, "") for key in ("pid", "clients")]
        numbers.append(fields.get("created_at" if "session_name" in pairs[0] else "created", ""))
        if state == "pid" and all(re.fullmatch(r"[0-9]{1,19}", number) for number in numbers):
            pid, clients, created = map(int, numbers)
            key = f"zmx-{created}-{pid}"
            session = session._replace(key=key, pid=pid, clients=clients, created=_seconds(created))
            found.setdefault(name, session)
        elif state in ("err", "status") and "ConnectionRefused" not in line:
            found.setdefault(name, session._replace(responsive=False))
    return list(found.values())


def _seconds(created: int) -> float:
    """The time in seconds. Old daemons give nanoseconds."""
    return created / 1e9 if created > 10**14 else float(created)


def parse_screen(text: str, width: int, height: int, scrollback: int = ANCHOR_ROWS) -> Screen:
    """The screen at the end of `zmx history --vt`."""
    preamble = text[:_PREAMBLE_BYTES]
    modes = Modes(
        alternate=bool(re.search(r"\x1b\[\?(1049|1047|47)h", preamble)),
        cursor_visible="\x1b[?25l" not in preamble,
        application_cursor="\x1b[?1h" in preamble,
        bracketed_paste="\x1b[?2004h" in preamble,
    )
    cursors = re.findall(r"\x1b\[([0-9]{1,4});([0-9]{1,4})H", text[-_PREAMBLE_BYTES * 8 :])
    y, x = (max(0, int(number) - 1) for number in (cursors[-1] if cursors else ("1", "1")))
    kept = min(height + scrollback, len(text) + 1)
    tail = text.rsplit("\r\n", kept)[-kept:]
    skipped = text.count("\r\n") + 1 - len(tail)
    start = 0 if modes.alternate else _top_row(tail, x, y, height)
    above = tail[max(0, start - scrollback) : start]
    return Screen(tail[start:], (x, y), width, modes, "", above, skipped + start)


def _top_row(rows: list[str], x: int, y: int, height: int) -> int:
    """Where the screen starts.

    zmx prints no divider after the scrollback and drops blank rows at the end, so the top is
    found from the cursor: its row is the lowest whose content fits its column.
    """
    earliest = max(0, len(rows) - height)
    starts: list[int] = [*range(len(rows) - 1 - y, earliest - 1, -1)]
    if earliest == 0:
        starts.insert(0, 0)  # All rows fit on the screen, so perhaps nothing has scrolled.
    candidates = [(start, rows[start + y] if start + y < len(rows) else "") for start in starts]
    # A cursor that the program draws at that very column outranks a footer that ends there.
    for start, row in candidates:
        if x and _REVERSE in row and cells(plain(row.partition(_REVERSE)[0])) == x:
            return start
    for start, row in candidates:
        # A menu may keep the cursor on its pointer.
        is_marked = _REVERSE in row or (x and re.match(rf" {{{x}}}[❯›] \S", plain(row)))
        if is_marked or (_ends_near(row, x) if x else start + y >= len(rows)):
            return start
    return max(earliest, len(rows) - y - (1 if x else 0))


def _ends_near(row: str, x: int) -> bool:
    """Whether the row's text, or its text before a change of style, ends at column x."""
    pieces = row.split("\x1b[0m")
    ends = (cells(plain("".join(pieces[: n + 1])).rstrip()) for n in range(len(pieces)))
    return any(end and x - 2 <= end <= x for end in ends)
