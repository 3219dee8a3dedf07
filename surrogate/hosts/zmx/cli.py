"""Running the zmx command safely."""

import math
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import pairwise
from shutil import rmtree
from typing import NamedTuple

from surrogate.hosts.zmx import sockets
from surrogate.hosts.zmx.output import parse_version
from surrogate.model.errors import Ended, Error, Failed
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.system import processes, programs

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
RETRY_INTERVALS = (0.01, 0.03, 0.1, 0.3)
# Asking an old daemon costs a second, so its silence is remembered. But it may only have been busy.
SILENCE_KEPT_FOR = 30.0

# For each session key, this holds whether the daemon answered `zmx get`, and when it was asked.
_labels: dict[str, tuple[bool, float]] = {}


class Installation(NamedTuple):
    version: tuple[int, ...]
    folder: str  # The sockets are here.


def attempts() -> Iterator[bool]:
    """Pace a retry loop. Each value tells whether that attempt is the last."""
    for gap in RETRY_INTERVALS:
        yield False
        time.sleep(gap)
    yield True


def installation(settings: Settings) -> Installation:
    path = settings.which("zmx") or "zmx"
    return _ask(settings, path, os.stat(path).st_mtime)


@lru_cache
def _ask(settings: Settings, path: str, _changed: float) -> Installation:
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
    version = _ask(session.settings, binary, session.created).version
    return version if any(version) else None


def _knows_labels(session: Session) -> bool:
    """A daemon that answers `zmx get` is from 0.7 or later, and so takes `zmx send` too."""
    known, asked = _labels.get(session.key, (False, -math.inf))
    if not known and time.monotonic() - asked >= SILENCE_KEPT_FOR:
        known = _answers_get(session)
        _labels[session.key] = known, time.monotonic()
    return known


def _answers_get(session: Session) -> bool:
    # `get` gives up at once if the session's output reaches it before the answer does.
    for _ in attempts():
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
    """zmx 0.4 deletes the socket of a daemon that is slow to answer, which orphans the session.

    So that version is shown a folder of links, and deletes only a link.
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
    for is_last in attempts():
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
    """Another caller's zmx 0.4 may just have deleted the link to a hung daemon."""
    with os.scandir(installation(settings).folder) as entries:
        names = [entry.name for entry in entries if not (entry.is_dir() or entry.is_file())]
    return any(f"name={name}\t" not in listing for name in names)


def round_trip(session: Session) -> None:
    """Once the daemon answers, it has seen what its clients did before."""
    # Without --vt a blank screen prints nothing, which would look like no answer.
    call(session.settings, ["history", session.handle, "--vt"])


@contextmanager
def only(session: Session, name: str) -> Iterator[dict[str, str]]:
    """An environment in which zmx sees this one session, under `name`."""
    with showing(session.settings, {name: session.handle}) as env:
        if not os.path.exists(os.path.join(env["ZMX_DIR"], name)):
            raise Ended(session.alias)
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


class Way(NamedTuple):
    """Where `zmx attach` finds a session."""

    folder: str
    name: str
    socket: str  # This is the session's real socket, to which `name` may be a link.

    def was_missed(self) -> bool:
        """If zmx 0.4 misses a daemon's answer, it replaces the socket with a new session's."""
        with suppress(FileNotFoundError):
            return not os.path.samefile(os.path.join(self.folder, self.name), self.socket)
        return True


@contextmanager
def way_in(session: Session) -> Iterator[Way]:
    version, folder = installation(session.settings)
    socket = os.path.join(folder, session.handle)
    if version >= LEADER_SINCE:
        yield Way(folder, session.handle, socket)
    else:
        # If zmx replaced a link in the shared folder, other callers would find the wrong session.
        with only(session, "this") as env:
            yield Way(env["ZMX_DIR"], "this", socket)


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
    """After 0.7, any number of `--labels TEXT` or `--labels=TEXT` can come before the name."""
    words = iter(arguments)
    for word in words:
        if word == "--labels":
            next(words, None)
        elif not word.startswith("--labels="):
            return word
    return None


def is_client_of(process: processes.Process, session: Session) -> bool:
    """Another socket folder can hold a session of the same name, whose clients do not count."""
    if attached_to(process) != session.handle:
        return False
    ours = os.path.join(installation(session.settings).folder, session.handle)
    its = sockets.folder(processes.environment(process.pid), processes.cwd(process.pid))
    try:
        return os.path.samefile(os.path.join(its, session.handle), ours)
    except OSError:
        return True  # It is safer to take a stranger for a client than to overlook a person.
