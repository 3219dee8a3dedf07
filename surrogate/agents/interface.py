"""What an agent's folder can hold, and the types of the values that its modules define.

Only profile.toml is required. profiles.py finds the rest, and loads each when it is needed.

    profile.toml    how its screen looks, and which keys are forbidden (profiles.Profile)
    arguments.toml  its options, and how it resumes (arguments.Syntax)
    commands.toml   its slash commands (commands.Commands)
    variables.toml  what it sets for each command (profiles.AgentVariables)
    sandbox.toml    how its sandbox is recognised and lifted (system/failures.py)
    protected.toml  where its settings lie, which no grant lets be edited (protected.Protected)
    config.py       SETUP, and any of KEY_BINDINGS, PROMPT_COMMANDS and PROMPT_HOOKS
    hook.py         HOOK, which `surrogate setup` installs
    payloads.py     `parsed` and `denial`, if its hook's JSON differs from that of hook/notices.py
    plugin.js       what calls the hook, for an agent that takes plugins
    requests.py     `read`, which gives a ToolRequest for each dialog that a ToolCall can cause
    transcript.py   FORMAT
    state.py        STATE_FILE
    daemon.py       DAEMON
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from surrogate.model.caller import Caller, Context
from surrogate.model.states import Asks, Source, Status
from surrogate.system.processes import Process

if TYPE_CHECKING:
    from surrogate.agents.homes import AgentProcess
    from surrogate.agents.transcript_events import Event, ToolCall, ToolStep, Usage
    from surrogate.system.json_io import Record


class Report(NamedTuple):
    """What an agent's state file says. It is empty if the file is missing or out of date."""

    status: Status | None = None  # This is idle, running or awaiting-approval.
    # The status changed after this time, so a dialog that was seen before then is an earlier one.
    changed_after: float = 0.0
    submitted_at: float = 0.0  # Its box was last submitted at this time.


class Option(NamedTuple):
    label: str
    description: str = ""


class Question(NamedTuple):
    """One part of what the model asks its user."""

    text: str
    options: Sequence[Option] = ()
    multiple: bool = False
    header: str = ""  # This names its tab.


class FileChange(NamedTuple):
    """What an edit would do, in whichever one of these forms its agent tells that."""

    patch: str = ""  # This is a diff already, in any dialect.
    content: str | None = None  # The file is to hold just this.
    replacements: tuple[tuple[str, str], ...] = ()  # Each has an old text and its new one.
    everywhere: bool = False  # Otherwise each replaces one place.


class ToolRequest(NamedTuple):
    """What a tool call asks of its user, whole. `read` in requests.py gives it."""

    asks: Asks
    tool: str = ""
    command: str = ""
    paths: Sequence[str] = ()
    plan: str = ""
    questions: Sequence[Question] = ()
    id: str = ""  # This tells the call from any other.
    source: Source = Source.HOOK
    # Its dialog's text, without white space, has this pattern. Otherwise it shows the command.
    shown: str = ""
    is_final: bool = False  # The agent said so as it asked, after any hook had changed the input.
    # A grant goes by these two. Both are empty if the call asks for more, or if that is not known.
    runs_in: str = ""  # It asks only to run `command`, in bash or zsh and in this folder.
    edits: Sequence[str] = ()  # It asks only to change these files, whose paths are absolute.
    change: FileChange | None = None  # The page shows this. Nothing is judged by it.


# `read` in requests.py. It may raise if the call's arguments have a shape that it does not know.
RequestReader = Callable[["ToolCall"], Iterable[ToolRequest]]


class StateFile(NamedTuple):
    """`STATE_FILE` in state.py, for an agent that writes down what it is doing."""

    read: Callable[[int], Report]  # This takes the agent's pid.


class TranscriptFormat(NamedTuple):
    """`FORMAT` in transcript.py. The `transcript` key of a profile names the folder to use."""

    # This lists the transcripts, one for each conversation, that may be the one of this agent.
    files: "Callable[[AgentProcess], Iterable[Path]]"
    # This reads a file from its last record to its first. A record has an ISO `timestamp`.
    records: "Callable[[Path], Iterator[Record]]"
    # This translates one record. It may raise if the record has a shape that it does not know.
    events: "Callable[[Record], Iterator[Event]]"
    # This gives a transcript's time of last change, and a number that changes as it grows.
    version: Callable[[Path], tuple[float, int]]
    # An agent may say which conversation it shows. Otherwise its screen has to tell.
    current: "Callable[[AgentProcess], Path | None] | None" = None
    # Each of these options names another folder. Given that, its function lists the transcripts.
    folder_options: Mapping[str, "Callable[[AgentProcess, Path], Iterable[Path]]"] = {}
    # This gives the id by which the agent resumes a transcript's conversation.
    id: Callable[[Path], str] = lambda path: path.stem
    # This gives the tool calls and their results in one record.
    tool_steps: "Callable[[Record], Iterable[ToolStep]]" = lambda record: ()
    has_decisions: bool = False  # The results among those steps may have a `decision`.
    # This gives the plan of a transcript's last turn as a call, if no tool proposes plans.
    proposals: "Callable[[Path], Iterable[ToolCall]]" = lambda path: ()
    # This lists the transcripts of subagents that can ask while no call of its own is pending.
    subagent_files: Callable[[Path], Iterable[Path]] = lambda path: ()
    # Given the agent's pid, this lists the transcripts that have a subagent at work. It must raise
    # OSError for a record that exists and cannot be read, since the turn guard relies on it.
    delegating: Callable[[int], Iterable[Path]] = lambda pid: ()
    # For an agent whose transcript does not tell when its subagents begin and stop. This gives
    # those events from a time on, each with its time.
    subagent_events: "Callable[[Path, float], Iterable[tuple[float, Event]]]" = lambda *_: ()
    # This is `records` for a reader of all of them. It may leave out whatever tells nothing of a
    # turn's outcome and reply, of tokens, or of a person's decision and its call.
    outline: "Callable[[Path], Iterator[Record]] | None" = None
    # For an agent whose turns run in a daemon, and so outlive it. This tells whether the daemon is
    # still at work on a turn of a transcript, or of its subagents, that had begun by this time.
    goes_on: Callable[[Path, float], bool] | None = None
    # This gives the requests to a model that one record tells of. It may raise as `events` does.
    usage: "Callable[[Record], Iterable[Usage]]" = lambda record: ()
    # The agent makes these kinds of request, such as "titles", and records no tokens for them.
    uncounted: tuple[str, ...] = ()
    # Given the time of an ABORT_OR_DEATH, this tells whether the agent has logged it as asked for.
    was_cancelled: Callable[[Path, float], bool] = lambda *_: False
    # A fork begins with copies of another transcript's records. This gives the time of the fork.
    forked: Callable[[Path], float] = lambda path: 0.0
    # This lists the transcripts of all its subagents, or at least those in use from a time on.
    subagent_transcripts: Callable[[Path, float], Iterable[Path]] = lambda *_: ()


class PromptHooks(NamedTuple):
    """`PROMPT_HOOKS` in config.py, for an agent whose hooks can reject a message."""

    event: str  # Settings that have such a hook contain this word.
    settings: Callable[[int], Iterable[Path]]  # This lists the files for the agent with this pid.


class PromptCommands(NamedTuple):
    """`PROMPT_COMMANDS` in config.py, for an agent whose user can define slash commands."""

    names: Callable[[int], Iterable[str]]  # This lists them for the agent with this pid.


# This gives each action its keys, spelled as `ctrl+enter`, or as `ctrl+x s` for a chord.
Bound = dict[str, list[str]]


class KeyBindings(NamedTuple):
    """`KEY_BINDINGS` in config.py, for an agent whose user can bind its keys anew."""

    files: Callable[[int], Iterable[Path]]  # Given the agent's pid. Later files take priority.
    # Given the pid and those of the files that exist, this gives the actions that they change.
    read: Callable[[int, list[Path]], Bound]
    submit: Sequence[str]  # These actions submit the box. The best comes first.
    newline: str
    harmful: str  # These actions also submit, or open an editor, approve or quit. It is a pattern.
    cancel: str = ""  # This action stops a turn, if that key can be bound anew.
    editing: Sequence[str] = ()  # These are the actions of C-e, C-k and C-u.
    defaults: Mapping[str, list[str]] = {}  # `read` need not give the actions in here.
    is_strict: bool = False  # The agent ignores a file with a comment or a trailing comma.
    reloads: bool = False  # The agent follows a change to a file while it runs.


class Daemon(NamedTuple):
    """`DAEMON` in daemon.py, for an agent whose copies all run their commands in one process.

    Such a command has no session among its ancestors. It knows only the id of its thread, which is
    the agent's word for a conversation.
    """

    matches: Callable[[Process], bool]
    # An agent and a daemon belong together if this gives the same folder for both of their pids.
    home: Callable[[int], Path]
    thread_of: Callable[[Caller], str]
    # Given the home and a thread's id, this is the name that the agent shows, or "".
    thread_name: Callable[[Path, str], str]
    # This tells whether a row of the agent's screen says that it is running surrogate.
    shows_call: Callable[[str], bool]
    # Given an agent's pid, title and footer, these are the ids of the threads that it may be
    # showing, or None if it shows no thread's name.
    threads_shown: Callable[[int, str, str], set[str] | None] = lambda *_: set()
    # Given an agent's pid, this tells whether its person lets the daemon run surrogate's hook.
    runs_hook: Callable[[int], bool] = lambda pid: True
    # Given a thread's transcript, this tells whether a failure would open a menu about limits.
    nears_limit: Callable[[Path], bool] = lambda transcript: False


class Hook(NamedTuple):
    """`HOOK` in hook.py, which has the agent call surrogate's hook. hook_files.py makes one."""

    # This returns the files that make up the hook, and any warnings.
    install: Callable[[Context], tuple[list[Path], list[str]]]
    # This returns the files that it changed or deleted.
    remove: Callable[[Context], list[Path]]
    # This says what is missing or changed, or None if there is no trace of the hook.
    faults: Callable[[Context], list[str] | None]
    launcher: Callable[[Context], Path]  # The agent runs this script.


class Setup(NamedTuple):
    """`SETUP` in config.py: what `surrogate setup` needs to connect the agent."""

    skills: Callable[[Context], Path]  # This is the folder in which the agent looks for skills.
    advice: str | None = None  # This tells the user about optional steps.
    hook: Hook | None = None  # `profiles.setup` fills this in from hook.py.
