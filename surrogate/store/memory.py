"""What surrogate remembers about a session between calls, kept under the session's identity."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NotRequired, Required, TypedDict

from surrogate.model.actions import Trait
from surrogate.model.errors import Error
from surrogate.model.session import Permit, Session
from surrogate.model.settings import Settings
from surrogate.store import state_files

VERSION = 1
ANNOUNCED_FOR = 3600.0  # The announcement of a launch is dropped after this many seconds.
_OF_LAUNCH = ("starting", "hold", "command")


class Agent(TypedDict):
    """The agent behind a call, as far as later calls need to know it."""

    owner: str  # It owns sessions under this id.
    name: str  # This is its session's alias, or else its program's name.
    session: str  # This is its session's key, or "".
    # These are the ids of the agent that started it, of that agent's starter, and so on.
    leads: list[str]
    formerly: NotRequired[list[str]]  # This is that of its session's launch.
    # For one on another machine, these are its names and its sessions' keys there.
    names: NotRequired[list[str]]
    own: NotRequired[list[str]]


class Launch(TypedDict):
    """How `new` started the session."""

    id: str
    owner: str
    is_job: bool  # The command is expected to end, unlike a shell or an agent.
    tags: dict[str, str]
    agent: NotRequired[Agent | None]  # This agent started it. Release 1.0 did not record that.
    # After a restart, these are the ids that callers in the earlier sessions had. The first is the
    # key of the first session.
    formerly: NotRequired[list[str]]


class Remains(TypedDict):
    """What is needed to find an agent's transcripts once its process has gone."""

    profile: str
    pid: int
    started: float
    folder: str
    variables: dict[str, str]


class AgentCommand(TypedDict):
    """Input that an agent gave a shell. Times are on the clock of `processes.birth`."""

    agent: Agent
    program: int  # The program with this pid had the keyboard.
    since: float
    until: float | None  # At this time it was first seen to have ended.
    lines: int  # Its last input will show as this many command lines.
    # If it was typed at a prompt, these are digests of the prompt's first word and character.
    prompt: list[int]


class Staged(TypedDict):
    """Text that surrogate put in an agent's box."""

    id: str
    is_message: bool  # The text is exactly one message, and has not been edited.
    digest: int
    # A box may show only the end of the text. These are digests of its pieces, last first.
    tail: list[int]
    shown: int | None  # Once the box has shown the text, this is the digest of what it showed.
    shown_at: NotRequired[list[int]]  # The box had this width then, and the terminal this height.
    pasted: float  # The text was pasted at this time.
    awaited_in: int | None  # This is the agent's pid, until its box has shown the message.
    chars: int
    lines: int
    words: NotRequired[int]  # A message with no bookends has this as its `Message.digest`.


class Watermark(TypedDict):
    """Where the screen stood at surrogate's last input."""

    top: int  # The scrollback had this many rows.
    anchor: list[int]  # These are digests of the last of those rows.
    rows: list[int]  # These are digests of the main screen's rows.
    alternate_rows: list[int]  # These are digests of the alternate screen's rows.
    cursor_row: int  # It is counted from the top of the scrollback.
    prompt_chars: int  # This many visible characters stood before the cursor.
    echo: str  # The typed text began with these visible characters. They stop before any secret.
    echo_chars: int  # The typed text had this many visible characters in all.


class Job(TypedDict, total=False):
    """The last command from `run`."""

    id: Required[str]
    owner: str
    shell: Required[int]  # This is the shell's pid.
    prompt: Required[int]  # This is a digest of the prompt that the command was typed at.
    sign: str  # This is the shell's name and that prompt's last character.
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
    shell: int  # This is the shell's pid.
    since: float  # It is on the clock of `processes.birth`.
    prompt: list[int]  # These are digests of the prompt's first word and character.
    mark: Watermark


class Message(TypedDict):
    """The last message to an agent."""

    id: str
    agent: int  # This is the agent's pid.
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


class Memory(TypedDict, total=False):
    v: int
    pid: int
    launch: Launch
    staged: Staged | None
    mark: Watermark
    cursor: str | None  # The journal stood here at surrogate's last input.
    journal: str  # It is to keep `all` or `nothing`. Without this, `run` keeps its own output.
    job: Job | None
    typed_job: TypedJob | None
    message: Message | None
    agent: int  # The agent with this pid was the last to get input.
    remains: Remains  # It is kept for an agent in a session from `new`.
    heard: list[str]  # These messages to the session have already ended one of its own waits.
    unsubmitted: int | None  # The program with this pid got text, and then no Enter.
    line: str  # This was typed since the last Enter. Secrets are redacted.
    # The program with this pid has an unfinished line that could not be stored.
    unseen_line: int | None
    # This is a digest of the line that surrogate's keys left, such as one recalled from history.
    edited: int | None
    escape: str  # The last input left this escape sequence unfinished.
    dialog: SeenDialog | None
    paused: bool
    logged_exit: bool  # The exit of the program that `new` started is in the audit log.
    agent_commands: list[AgentCommand]  # Only the latest are kept, and the oldest comes first.
    alias: str  # This copy restores a chosen alias if the file of aliases is damaged.
    lost: bool  # An earlier file was damaged, and no person has resumed the session since.


class _Aliases(TypedDict):
    aliases: dict[str, str]


def load(session: Session) -> Memory:
    return _load(session.settings, _file(session), session.alias, session.pid)


def version(session: Session) -> object:
    """A cheap reading that changes with the session's state, and with a pause for all."""
    return state_files.version(_file(session)), pause_file(session.settings).exists()


def folder_version(settings: Settings) -> object:
    return state_files.version(_folder(settings))


def aliases_version(settings: Settings) -> object:
    return state_files.version(_aliases_file(settings))


def origin(session: Session, memory: Memory) -> str:
    """The key that the session had before any restart."""
    return [*formerly(memory.get("launch")), session.key][0]


def formerly(launch: Launch | None) -> list[str]:
    return launch.get("formerly", []) if launch else []


def launches(settings: Settings) -> Iterator[Launch]:
    for file in _folder(settings).glob("*.json"):
        if launch := _load(settings, file, file.stem, pid_in(file.stem)).get("launch"):
            yield launch


def update(session: Session, changes: Memory) -> None:
    with editing(session) as memory:
        memory.update(changes)


@contextmanager
def editing(session: Session) -> Iterator[Memory]:
    """Do nothing slow in here: every other change to this session's state waits for it."""
    file = _file(session)
    with state_files.locked(file):
        memory = _read_or_replace(session.settings, file, session.alias, session.pid)
        yield memory
        state_files.write(file, {**memory, "v": VERSION, "pid": session.pid})


def of_process(settings: Settings, pid: int) -> Memory:
    """What is kept for the session with this first process, when no host lists it."""
    files = _folder(settings).glob(f"*-{pid}.json")
    return next((_load(settings, file, file.stem, pid) for file in files), Memory())


def check_all(settings: Settings) -> None:
    """Read every file, which sets aside those that are damaged."""
    chosen_aliases(settings)
    for file in _folder(settings).glob("*.json"):
        _load(settings, file, file.stem, pid_in(file.stem))


def pause_file(settings: Settings) -> Path:
    """While it exists, everything is paused."""
    return settings.state_dir / "paused"


def announce(settings: Settings, launch: Launch) -> None:
    """Record who is starting a session. Its first call may come before it has its own file."""
    state_files.write(_announcement(settings, launch["id"]), launch)


def announced(settings: Settings, launch_id: str) -> Launch | None:
    return state_files.read_if_whole(_announcement(settings, launch_id), Launch)


def hold_file(settings: Settings, launch_id: str) -> Path:
    return _folder(settings) / f"{launch_id}.hold"


def withdraw(settings: Settings, launch_id: str) -> None:
    _announcement(settings, launch_id).unlink(missing_ok=True)


def chosen_aliases(settings: Settings) -> dict[str, str]:
    """The aliases by session key. They share one file, since every call needs them all."""
    with suppress(state_files.Damaged):
        return _stored_aliases(settings)
    with suppress(OSError, Error), state_files.locked(_aliases_file(settings)):
        return _aliases_or_copies(settings)
    return _aliases_or_copies(settings)


def choose_alias(permit: Permit, alias: str, check: Callable[[dict[str, str]], None]) -> None:
    """Store an alias. `check` gets the aliases in use under the lock, and may raise to refuse."""
    permit.use(Trait.RENAMES)
    session, settings = permit.session, permit.session.settings
    with state_files.locked(_aliases_file(settings)):
        aliases = _aliases_or_copies(settings)
        check(aliases)
        update(session, {"alias": alias})
        _save_aliases(settings, {**aliases, session.key: alias})


def hand_on_alias(earlier: Session, session: Session) -> None:
    """A restarted session keeps its alias, though a derived one would differ with its pane."""
    with state_files.locked(_aliases_file(session.settings)):
        aliases = _aliases_or_copies(session.settings)
        aliases.pop(earlier.key, None)
        update(session, {"alias": earlier.own_alias})
        _save_aliases(session.settings, {**aliases, session.key: earlier.own_alias})


def forget(session: Session) -> None:
    _drop(session.settings, [_file(session)])


def forget_ended(settings: Settings, is_alive: Callable[[int], bool], listed: set[str]) -> None:
    """Drop what belongs to sessions that are gone. One out of reach is alive, but unlisted."""
    unlisted = (file for file in _folder(settings).glob("*.json") if file.stem not in listed)
    _drop(settings, [file for file in unlisted if not is_alive(pid_in(file.stem))])
    # Such files stay if their `new` failed.
    for file in (file for kind in _OF_LAUNCH for file in _folder(settings).glob(f"*.{kind}")):
        with suppress(FileNotFoundError):
            if time.time() - file.stat().st_mtime > ANNOUNCED_FOR:
                file.unlink()


def _load(settings: Settings, file: Path, name: str, pid: int) -> Memory:
    with suppress(state_files.Damaged):
        return state_files.read(file, Memory) or Memory()
    with suppress(OSError, Error), state_files.locked(file):
        return _read_or_replace(settings, file, name, pid)
    return _read_or_replace(settings, file, name, pid)


def _read_or_replace(settings: Settings, file: Path, name: str, pid: int) -> Memory:
    """The lost file may have held a pause, so the session counts as paused."""
    with suppress(state_files.Damaged):
        return state_files.read(file, Memory) or Memory()
    memory = Memory(v=VERSION, pid=pid, paused=True, lost=True)
    consequence = f"{name} counts as paused until a person runs `surrogate resume`"
    state_files.set_aside(settings, file, memory, consequence)
    return memory


def _stored_aliases(settings: Settings) -> dict[str, str]:
    stored = state_files.read(_aliases_file(settings), _Aliases)
    return stored["aliases"] if stored else {}


def _aliases_or_copies(settings: Settings) -> dict[str, str]:
    """A policy's rules can name an alias, so losing one could let input through."""
    with suppress(state_files.Damaged):
        return _stored_aliases(settings)
    kept = (
        (file.stem, _load(settings, file, file.stem, pid_in(file.stem)))
        for file in _folder(settings).glob("*.json")
    )
    aliases = {key: memory["alias"] for key, memory in kept if "alias" in memory}
    consequence = f"{len(aliases)} chosen alias(es) were restored; `rename` any that is missing"
    state_files.set_aside(
        settings, _aliases_file(settings), {"v": VERSION, "aliases": aliases}, consequence
    )
    return aliases


def _drop(settings: Settings, files: list[Path]) -> None:
    keys = {file.stem for file in files}
    if keys & chosen_aliases(settings).keys():
        with state_files.locked(_aliases_file(settings)):
            _save_aliases(
                settings,
                {k: alias for k, alias in _aliases_or_copies(settings).items() if k not in keys},
            )
    for file in files:
        state_files.remove(file)


def _save_aliases(settings: Settings, aliases: dict[str, str]) -> None:
    state_files.write(_aliases_file(settings), {"v": VERSION, "aliases": aliases})


def pid_in(key: str) -> int:
    """A session's key ends in its pid, so this works on a damaged file too."""
    pid = key.rpartition("-")[2]
    return int(pid) if pid.isdecimal() else 0


def _folder(settings: Settings) -> Path:
    return settings.state_dir / "sessions"


def _file(session: Session) -> Path:
    return session.settings.state_dir / f"sessions/{session.key}.json"  # One join is quicker.


def _announcement(settings: Settings, launch_id: str) -> Path:
    return _folder(settings) / f"{launch_id}.starting"


def _aliases_file(settings: Settings) -> Path:
    return settings.state_dir / "aliases.json"
