"""A session's state: what surrogate keeps about it between calls, in one file named for its key.

`SessionState` lists what the file holds. A file that is damaged may have held a pause, so its
session then counts as paused. `KnownSession` is how other records refer to a session.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NotRequired, Required, TypedDict

from surrogate import store
from surrogate.model.errors import Error, LaterFormat
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.store import escaped, unescaped, xdg_folders
from surrogate.system import diagnostics, processes

HALF_DRAWN_FOR = 0.25  # A look can catch a frame midway, but not for longer than this.
ANSWERED_SHOWS_FOR = 5.0  # A busy agent can take this long to draw over a dialog that is answered.
STALLS_AFTER = 30 * 60.0  # By default, a turn with no progress for so long has stalled.


class Agent(TypedDict):
    """The agent behind a call, as far as later calls need to know it."""

    owner: str  # The id under which it owns sessions.
    name: str  # Its session's alias, or else its program's name.
    session: str  # Its session's key, or "".
    # The ids of the agent that owns it, of that agent's owner, and so on.
    leads: list[str]
    formerly: NotRequired[list[str]]  # The `formerly` of its session's launch.
    # For one on another machine: its names and its sessions' keys there.
    names: NotRequired[list[str]]
    own: NotRequired[list[str]]


class Covered(TypedDict):
    """What a grant holds for in one session."""

    folder: str  # A real path, as `escaped` gives it.
    agent: str  # The name of the agent's profile.


class Launch(TypedDict):
    """How `new` started the session."""

    id: str
    owner: str
    is_job: bool  # The command is expected to end, unlike a shell or an agent.
    tags: dict[str, str]  # As they were at its start. `tags` gives the present ones.
    agent: NotRequired[Agent | None]  # The agent that started it. Release 1.0 did not record that.
    # After a restart, the ids that callers in the earlier sessions had. The first is the origin.
    formerly: NotRequired[list[str]]
    grants: NotRequired[dict[str, Covered]]  # By id, the grants that its starter passed on to it.


class Lead(TypedDict):
    """The session of the agent that owns another."""

    origin: str
    name: str  # Its alias, when it became the owner.
    leads: NotRequired[list[str]]  # The ids of the leads above it, in case it goes.


class Options(TypedDict, total=False):
    """What `new` and `set` have chosen for a session. A restart keeps them."""

    tags: dict[str, str]  # Once `set` has changed them, these stand in for those of its launch.
    owner: Lead  # A person or a script has given it to this lead.
    retry: bool  # By default it is off.
    stall: float  # In seconds; 0 is never. By default it is `STALLS_AFTER`.
    reports: bool  # By default its owner is told about it.


class TranscriptHints(TypedDict):
    """What is needed to find an agent's transcripts once its process has gone."""

    profile: str
    pid: int
    started: float
    folder: str
    variables: dict[str, str]


class AgentCommand(TypedDict):
    """Input that an agent gave a shell. Times are on the clock of `processes.birth`."""

    agent: Agent
    program: int  # The pid of the program that had the keyboard.
    since: float
    until: float | None  # When it was first seen to have ended.
    lines: int  # Its last input will show as this many command lines.
    # If it was typed at a prompt, digests of the prompt's first word and character.
    prompt: list[int]


class Staged(TypedDict):
    """Text that surrogate put in an agent's box."""

    id: str
    is_message: bool  # The text is exactly one message, and has not been edited.
    digest: int
    # A box may show only the end of the text, so here are digests of its pieces, last first.
    tail: list[int]
    shown: int | None  # A digest of what the box showed, once it has shown the text.
    shown_at: NotRequired[list[int]]  # The box's width then, and the terminal's height.
    pasted: float  # When the text was pasted.
    awaited_in: int | None  # The agent's pid, until its box has shown the message.
    chars: int
    lines: int
    words: NotRequired[int]  # A message with no bookends has this as its `Message.digest`.


class Watermark(TypedDict):
    """Where the screen stood at surrogate's last input."""

    top: int  # How many rows the scrollback had.
    anchor: list[int]  # Digests of the last of those rows.
    rows: list[int]  # Digests of the main screen's rows.
    alternate_rows: list[int]  # Digests of the alternate screen's rows.
    cursor_row: int  # Counted from the top of the scrollback.
    prompt_chars: int  # This many visible characters stood before the cursor.
    echo: str  # The typed text began with these visible characters. They stop before any secret.
    echo_chars: int  # The typed text had this many visible characters in all.


class Job(TypedDict, total=False):
    """The last command from `run`."""

    id: Required[str]
    owner: str
    shell: Required[int]  # The shell's pid.
    prompt: Required[int]  # A digest of the prompt that the command was typed at.
    sign: str  # The shell's name and that prompt's last character.
    started: Required[float]
    journaled: bool  # A writer was there to keep its output.
    typed_into: bool  # The command has been given input since it started.
    interrupted: bool
    finished: bool
    exit_code: int | None
    duration_ms: int | None


class TypedJob(TypedDict):
    """The last command line that `type` or `send` entered at a shell's prompt."""

    owner: str
    shell: int  # The shell's pid.
    since: float  # On the clock of `processes.birth`.
    prompt: list[int]  # Digests of the prompt's first word and character.
    mark: Watermark


class Message(TypedDict):
    """The last message to an agent."""

    id: str
    agent: int  # The agent's pid.
    sent: float
    digest: NotRequired[int]  # A person's message has no bookend, and is known by its words.


class Appearance(TypedDict):
    id: str
    digest: int
    since: float


class SeenDialog(Appearance, total=False):
    """The dialog that the session was last seen to show."""

    # This one may be only a half-drawn frame of the one before, which last showed at `left`.
    before: Appearance
    left: float
    by_screen: int  # The digest that it would have if its call were not known.
    answered: float  # When it was first seen to have lost its call.


class SessionState(TypedDict, total=False):
    """What a session's file holds."""

    v: int
    pid: int
    launch: Launch
    options: Options
    staged: Staged | None
    mark: Watermark
    cursor: str | None  # Where the journal stood at surrogate's last input.
    # What the journal keeps: `all` or `nothing`. Without this, `run` keeps its own output.
    journal: str
    job: Job | None
    typed_job: TypedJob | None
    message: Message | None
    last_input: float  # When it last had input that calls a retry off. Kept only for retries.
    entered: float  # When surrogate last pressed a key that submits an agent's box.
    agent: int  # The pid of the last agent to get input.
    remains: TranscriptHints  # Kept for an agent in a session from `new`.
    heard: list[str]  # These messages to the session have already ended one of its own waits.
    unsubmitted: int | None  # The program with this pid got text, and then no Enter.
    line: str  # What was typed since the last Enter. Secrets are redacted.
    # The program with this pid has an unfinished line that could not be stored.
    unseen_line: int | None
    # A digest of the line that surrogate's keys left, such as one recalled from history.
    edited: int | None
    prompt: int  # A digest of the last prompt with no sign at which surrogate typed.
    escape: str  # The last input left this escape sequence unfinished.
    dialog: SeenDialog | None
    paused: bool
    logged_exit: bool  # The exit of the program that `new` started is in the audit log.
    agent_commands: list[AgentCommand]  # Only the latest are kept, and the oldest comes first.
    alias: str  # This copy restores a chosen alias if the file of aliases is damaged.
    lost: bool  # An earlier file was damaged, and no person has resumed the session since.


RECORDS = store.RecordKind("sessions", SessionState)


def load(session: Session) -> SessionState:
    """The session's state. It is `paused` also by a pause in another state folder."""
    state = _load(session.settings, _file(session), session.alias, session.pid)
    if any(_is_paused(each, session.key) for each in xdg_folders.others(session.settings)):
        state["paused"] = True
    return state


def check_format(session: Session, state: SessionState) -> None:
    """Raise LaterFormat if `load` could not read the session's file for that reason."""
    RECORDS.check_format(_file(session), state)


def version(session: Session) -> object:
    """A cheap reading that changes with the session's state, and with a pause for all."""
    files = (file_of(each, session.key) for each in _sharing_pauses(session.settings))
    return *map(store.version, files), pause_file(session.settings).exists()


def folder_version(settings: Settings) -> object:
    return tuple(store.version(folder(each)) for each in _sharing_pauses(settings))


def origin(session: Session, state: SessionState) -> str:
    """The key that the session had before any restart."""
    return [*formerly(state.get("launch")), session.key][0]


def formerly(launch: Launch | None) -> list[str]:
    """The ids that callers had in the session before each of its restarts."""
    return launch.get("formerly", []) if launch else []


def has_retry(state: SessionState) -> bool:
    return state.get("options", {}).get("retry", False)


def tags(state: SessionState) -> dict[str, str]:
    launch = state.get("launch")
    return state.get("options", {}).get("tags", launch["tags"] if launch else {})


def given_to(state: SessionState) -> Lead | None:
    return state.get("options", {}).get("owner")


def starter_of(state: SessionState) -> Agent | None:
    return state["launch"].get("agent") if "launch" in state else None


def lead(state: SessionState) -> Lead | None:
    """The session that this one was given to, or else that of the agent that started it."""
    if given := given_to(state):
        return given
    starter = starter_of(state)
    if not (starter and starter["session"]):
        return None
    return Lead(origin=[*starter.get("formerly", ()), starter["session"]][0], name=starter["name"])


def keys(settings: Settings) -> list[str]:
    return [file.stem for file in RECORDS.files(settings)]


def load_by_key(settings: Settings, key: str) -> SessionState:
    """The state of the session with this key. No host need list it."""
    return _load(settings, file_of(settings, key), key, pid_in(key))


def load_all(settings: Settings) -> Iterator[tuple[str, SessionState]]:
    """Each session's key and state. Reading a file that is damaged sets it aside."""
    for key in keys(settings):
        yield key, load_by_key(settings, key)


def launches(settings: Settings) -> Iterator[Launch]:
    return (kept["launch"] for _, kept in load_all(settings) if "launch" in kept)


def update(session: Session, changes: SessionState) -> None:
    with editing(session) as state:
        state.update(changes)


@contextmanager
def editing(session: Session) -> Iterator[SessionState]:
    """Lock and yield the state, and then store it. Be quick: every other change waits for it."""
    file = _file(session)
    with RECORDS.locked(file):
        state = _read_or_replace(session.settings, file, session.alias, session.pid)
        yield state
        RECORDS.write(file, {**state, "pid": session.pid})


def load_by_pid(settings: Settings, pid: int) -> SessionState:
    """The state of the session with this first process. No host need list it."""
    files = folder(settings).glob(f"*-{pid}.json")
    return next((_load(settings, file, file.stem, pid) for file in files), SessionState())


def pause_file(settings: Settings) -> Path:
    """The file that pauses everything while it exists. It may be in another state folder."""
    files = pause_files(settings)
    return next(filter(os.path.exists, files), files[0])


def pause_files(settings: Settings) -> list[Path]:
    """Each place that a pause of everything can be in. The caller's own comes first."""
    return [each.state_dir / "paused" for each in _sharing_pauses(settings)]


def lift_pauses(settings: Settings, key: str | None = None) -> None:
    """Lift the pause of one session, or of each. No host need list them."""
    for place in _sharing_pauses(settings):
        for each in [key] if key else keys(place):
            if _is_paused(place, each):
                update(with_key(place, each), {"paused": False, "lost": False})


def with_key(settings: Settings, key: str) -> Session:
    """A stand-in for the session with this key, which is enough to edit its state."""
    return Session(settings, "", key, key, key, pid=pid_in(key), alias=key)


def _sharing_pauses(settings: Settings) -> list[Settings]:
    return [settings, *xdg_folders.others(settings)]


def _is_paused(settings: Settings, key: str) -> bool:
    return load_by_key(settings, key).get("paused", False)


def _load(settings: Settings, file: Path, name: str, pid: int) -> SessionState:
    """Read one state file, and replace it if it is damaged.

    A later format must not fail a listing. It gives only its `v`, and the guards refuse by that.
    """
    try:
        with suppress(store.Damaged):
            return RECORDS.read(file) or SessionState()
    except LaterFormat as refusal:
        diagnostics.warn(refusal.message)
        return SessionState(v=refusal.version, lost=True)
    with suppress(OSError, Error), RECORDS.locked(file):
        return _read_or_replace(settings, file, name, pid)
    return _read_or_replace(settings, file, name, pid)


def _read_or_replace(settings: Settings, file: Path, name: str, pid: int) -> SessionState:
    """Read a state file. A damaged one is set aside, and its session counts as paused."""
    with suppress(store.Damaged):
        return RECORDS.read(file) or SessionState()
    state = SessionState(pid=pid, paused=True, lost=True)
    consequence = f"{name} counts as paused until a person runs `surrogate resume`"
    RECORDS.set_aside(settings, file, state, consequence)
    return state


def pid_in(key: str) -> int:
    """The pid in which a session's key ends, or 0. No file is read."""
    pid = key.rpartition("-")[2]
    return int(pid) if pid.isdecimal() else 0


def folder(settings: Settings) -> Path:
    return RECORDS.folder(settings)


def file_of(settings: Settings, key: str) -> Path:
    return RECORDS.file(settings, key)


def _file(session: Session) -> Path:
    return file_of(session.settings, session.key)


def dialog_id(session: Session, by_screen: int, digest: int, opened_after: float) -> str:
    """The id of the dialog with this digest, or "" if a new id could not be stored.

    An id must last from the call that shows a dialog to the call that answers it, and change once
    any caller has seen that dialog close. Otherwise an answer could reach a later dialog with the
    same words. A dialog that was first seen before `opened_after` is an earlier one.

    Its call may be on record only later. So one that was known only `by_screen` keeps its id.
    """

    def is_this(known: Appearance) -> bool:
        return known["digest"] in (digest, by_screen) and known["since"] > opened_after

    known = load(session).get("dialog")
    if known and is_this(known) and known["digest"] == digest and "answered" not in known:
        return known["id"]
    with suppress(OSError, Error), editing(session) as state:
        # Another caller may have given it an id while this one waited for the lock.
        if not ((known := state.get("dialog")) and is_this(known)):
            known = _next_dialog(known, digest, is_this)
        known.pop("answered", None)
        state["dialog"] = {**known, "digest": digest, "by_screen": by_screen}
    # If the new id could not be stored, the last dialog's id must not pass for this one's.
    return known["id"] if known and is_this(known) else ""


def answered_dialog_id(session: Session, by_screen: int) -> str | None:
    """The id of the last dialog, if that still shows though its call is no longer pending.

    An agent records an answer before it draws what follows. A key for the old frame would reach the
    next dialog unseen. After a while, it counts as a second dialog whose call is not on record.
    """

    def has_lost_call(known: SeenDialog) -> bool:
        return known.get("by_screen") == by_screen != known["digest"]

    if not ((known := load(session).get("dialog")) and has_lost_call(known)):
        return None
    now = time.time()
    if "answered" not in known:
        with suppress(OSError, Error), editing(session) as state:
            if (stored := state.get("dialog")) and has_lost_call(stored):
                stored.setdefault("answered", now)
    return known["id"] if abs(now - known.get("answered", now)) < ANSWERED_SHOWS_FOR else None


def _next_dialog(
    known: SeenDialog | None, digest: int, is_this: Callable[[Appearance], bool]
) -> SeenDialog:
    """A new dialog, unless all that came between was a half-drawn frame of the same one."""
    now = time.time()
    new = SeenDialog(id=os.urandom(4).hex(), digest=digest, since=now)
    if not known:
        return new
    if "before" in known and 0 <= now - known.get("left", 0.0) < HALF_DRAWN_FOR:
        before, left = known["before"], known["left"]
        if is_this(before):
            return SeenDialog(id=before["id"], digest=digest, since=before["since"])
        return {**new, "before": before, "left": left}
    before = Appearance(id=known["id"], digest=known["digest"], since=known["since"])
    return {**new, "before": before, "left": now}


def note_dialog_closed(session: Session) -> None:
    if load(session).get("dialog"):
        with suppress(OSError, Error):
            update(session, {"dialog": None})


class KnownSession(TypedDict):
    """A session as other records name it. It may have gone by the time that they are read."""

    key: str
    host: str
    handle: str
    alias: str
    names: list[str]  # Its name comes first.
    pid: int
    known_at: float
    process: NotRequired[str]  # The `processes.identity` of that pid.
    socket: NotRequired[str]  # The socket of its tmux server.


def reference(session: Session) -> KnownSession:
    return KnownSession(
        key=session.key,
        host=session.host,
        handle=escaped(session.handle),
        alias=session.own_alias,
        names=[*map(escaped, (session.name, *session.other_names))],
        pid=session.pid,
        known_at=time.time(),
        process=processes.identity(session.pid),
        socket=escaped(session.socket),
    )


def as_session(settings: Settings, known: KnownSession) -> Session:
    name, *others = map(unescaped, known["names"])
    handle, alias, pid = unescaped(known["handle"]), known["alias"], known["pid"]
    names = (*others, alias)
    session = Session(settings, known["host"], name, handle, known["key"], "", names, pid)
    return session._replace(alias=alias, socket=unescaped(known.get("socket", ""))).as_listed()


def is_alive(known: KnownSession) -> bool:
    return processes.still_runs(known["pid"], known["known_at"], known.get("process"))
