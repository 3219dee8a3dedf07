"""What a session's file holds."""

from typing import NotRequired, Required, TypedDict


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
    entered: float  # At this time surrogate last pressed a key that submits an agent's box.
    agent: int  # The agent with this pid was the last to get input.
    remains: Remains  # It is kept for an agent in a session from `new`.
    heard: list[str]  # These messages to the session have already ended one of its own waits.
    unsubmitted: int | None  # The program with this pid got text, and then no Enter.
    line: str  # This was typed since the last Enter. Secrets are redacted.
    # The program with this pid has an unfinished line that could not be stored.
    unseen_line: int | None
    # This is a digest of the line that surrogate's keys left, such as one recalled from history.
    edited: int | None
    prompt: int  # This is a digest of the last prompt with no sign at which surrogate typed.
    escape: str  # The last input left this escape sequence unfinished.
    dialog: SeenDialog | None
    paused: bool
    logged_exit: bool  # The exit of the program that `new` started is in the audit log.
    agent_commands: list[AgentCommand]  # Only the latest are kept, and the oldest comes first.
    alias: str  # This copy restores a chosen alias if the file of aliases is damaged.
    lost: bool  # An earlier file was damaged, and no person has resumed the session since.
