"""Finds each agent's folder, and loads what it holds: its profile, variables and modules.

A profile is what differs between agents, as data. A folder with a profile.toml is an agent, and
interface.py says what else it can hold. Each file is read only when it is needed.
"""

import os
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, cast

if TYPE_CHECKING:
    from surrogate.agents.interface import (
        Daemon,
        KeyBindings,
        PromptCommands,
        PromptHooks,
        RequestReader,
        Setup,
        StateFile,
        TranscriptFormat,
    )
    from surrogate.system.processes import Process

NEVER = "(?!)"  # This pattern matches nothing.
GENERIC = "generic"
PROFILE, VARIABLES_FILE = "profile.toml", "variables.toml"

_ROOT = os.path.dirname(__file__)


class Profile(NamedTuple):
    """The keys of profile.toml. What describes a screen is a Python regular expression."""

    name: str  # This is its folder's name, and no key.
    programs: Sequence[str]  # These are its process, script or npm package names.
    prompt: str  # This starts the box's first row.
    # What a long paste shows as. Groups `chars`, `lines` and `breaks` are checked against the text.
    paste_chip: str
    transcript: str = ""  # The transcript.py in this agent's folder reads its format.
    tested: str = ""  # The real-agent tests passed on this version. docs/agents.md has it too.
    image_chip: str = NEVER  # What the path of an image shows as.
    placeholder: str = NEVER  # An empty box shows this in plain colour.
    starting_footer: str = NEVER  # This stands under a box that takes no input yet.
    restarting: str = NEVER  # This is the last row while it restarts, under an old screen.
    resuming: str = NEVER  # An argument that makes it resume a conversation.
    no_history: str = NEVER  # This stands above its box until it has resumed.
    working: str = NEVER  # This is a sign of work beside the box.
    working_title: str = NEVER  # This is a sign of work in the title.
    dialog_title: str = NEVER  # The title shows this during a dialog.
    hidden_dialog: str = NEVER  # This row above the box says that a dialog is behind it.
    other_view: str = NEVER  # This row below the box says that it is for something else.
    panel: str = NEVER  # This is the footer of a read-only panel.
    overlay: str = NEVER  # This titles what is drawn over the conversation. Group 1 marks a panel.
    new_conversation: str = NEVER  # This shows once a conversation has been left for a new one.
    rejected: str = NEVER  # Shown when a hook rejects a message. Group 1 is the cause.
    command_refused: str = NEVER  # Shown when it will not run a slash command.
    signature: str = NEVER  # By this wording its dialogs are known behind ssh.
    enter_after: float = 0.0  # For so many seconds after a paste, Enter would not submit.
    # The last label of a dialog of its own, a line break, and all the rows under that choice. Only
    # in such a dialog do the labels below mean anything, so no question of the model's may match.
    own_ending: str = NEVER
    # The model's questions can end in this way too. Such a dialog is the agent's own only while
    # every call that awaits its result is of one of these tools, which ask no questions.
    shared_ending: str = NEVER
    own_tools: Sequence[str] = ()
    # No dialog takes a paste for an answer, or takes a key while the box holds text. Only then can
    # a message join a turn. Claim it only if tests/agents/test_real_race.py passes with it.
    holds_dialogs: bool = False
    # The dialogs of these tools have a field, which takes a paste that was meant for the empty box.
    tools_with_field: Sequence[str] = ()
    # It keeps a message that comes in mid-turn for a later turn. Its hook then frees no sender.
    defers_messages: bool = False
    # Once it has told its hook that it will ask, no rule or other hook can answer for a person.
    always_asks: bool = False
    # It may open a dialog between turns too, and waits for its hook first.
    asks_between_turns: bool = False
    approve_once: str = NEVER  # This label approves for this once.
    once_in: str = NEVER  # `approve_once` holds only for these questions.
    trust: str = NEVER  # This label trusts the folder.
    decline: str = NEVER  # This label declines.
    command: str = NEVER  # Group 1 is the command in a dialog, for DCG.
    # A dialog grows to so many rows, down to its choices, and then hides the rest without a word.
    tallest_dialog: int = 0
    # These two list what quits it, reaches a shell or widens its permissions.
    forbidden_keys: Sequence[str] = ()
    forbidden_at_empty_box: Sequence[str] = ()
    cancel: str = "Escape"  # This key stops a turn.
    cancel_again: str = NEVER  # The words that ask for a second press of that key.
    # In vim mode, this shows under the box while Escape would only change the mode.
    insert_mode: str = NEVER
    locked_mode: str = NEVER  # This shows there while no key deletes, until Insert is pressed.
    # In a pane of at most so many rows, the end of a wrapped text lies beyond the pane's edge.
    # A line break makes it show a chip there instead.
    cramped_in: int = 0
    reason_field: str = NEVER  # These rows stand above a field that asks why a dialog was declined.
    suggests: bool = False  # Its empty box may show a suggestion, in any words.
    popup_takes_enter: bool = False  # Only Enter picks from its popup, whichever key submits.
    home_variables: Sequence[str] = ()  # These place its transcripts, so `restart` keeps them.

    @property
    def is_generic(self) -> bool:
        return self.name == GENERIC


def all_profiles() -> dict[str, Profile]:
    return {name: named(name) for name in _names()}


@cache
def named(name: str) -> Profile:
    if name != GENERIC:
        return _parsed(name)
    return _inheriting(_parsed(GENERIC), [_parsed(each) for each in _names()])


@lru_cache(maxsize=256)
def for_program(*names: str) -> Profile | None:
    """The profile that lists one of these names among its programs."""
    # Every call asks this about its ancestors, and most of them are no agents. So a file is parsed
    # only if its list has one of the names in quotes.
    quoted = [f"{quote}{name}{quote}" for name in names if name for quote in "\"'"]
    for agent in _names():
        is_mentioned = any(name in _programs_as_written(agent) for name in quoted)
        if is_mentioned and any(name in _parsed(agent).programs for name in names):
            return named(agent)
    return None


@cache
def _programs_as_written(agent: str) -> str:
    """A profile's text from `programs` to the next key. Others quote names too, such as "bash"."""
    whole = source(agent, PROFILE)
    listed = re.search(r"(?ms)^programs.*?^\w", whole)
    return listed[0] if listed else whole


def _names() -> list[str]:
    """The agents' names. The generic one comes last, so that it never hides another's profile."""
    return sorted(having(PROFILE), key=lambda name: name == GENERIC)


@cache
def _parsed(name: str) -> Profile:
    return Profile(name, **toml(name, PROFILE))


def _inheriting(generic: Profile, everyone: list[Profile]) -> Profile:
    """The generic profile with the others' rules, since behind ssh it may be any of them."""

    def either(field: str) -> str:
        patterns = (getattr(profile, field) for profile in everyone)
        return "|".join(f"(?:{pattern})" for pattern in patterns if pattern != NEVER)

    def union(field: str) -> list[str]:
        return sorted({item for profile in everyone for item in getattr(profile, field)})

    return generic._replace(
        placeholder=either("placeholder"),
        hidden_dialog=either("hidden_dialog"),
        other_view=either("other_view"),
        panel=either("panel"),
        insert_mode=either("insert_mode"),
        locked_mode=either("locked_mode"),
        image_chip=either("image_chip"),
        signature=either("signature"),
        dialog_title=either("dialog_title"),
        forbidden_keys=union("forbidden_keys"),
        forbidden_at_empty_box=union("forbidden_at_empty_box"),
    )


class AgentVariables(NamedTuple):
    """The variables that an agent sets for its commands: the keys of variables.toml.

    A `*` in `overrides` or `on_path` stands for any text. tests/agents/test_real_variables.py
    checks the lists against the real agents.
    """

    own: Sequence[str]  # Only the agent sets these, so each shows that it ran the command.
    overrides: Mapping[str, str]  # Its values for variables that a user may set too.
    on_path: Sequence[str] = ()  # The folders that it adds to PATH.
    settings: Sequence[str] = ()  # These place its settings, beside its profile's `home_variables`.

    def sets(self, name: str, value: str) -> bool:
        return name in self.own or any(
            fnmatchcase(name, names) and fnmatchcase(value, values)
            for names, values in self.overrides.items()
        )

    def adds_to_path(self, folder: str) -> bool:
        return any(fnmatchcase(folder, pattern) for pattern in self.on_path)


@cache
def all_variables() -> list[AgentVariables]:
    agents = having(VARIABLES_FILE)
    return [AgentVariables(**toml(agent, VARIABLES_FILE)) for agent in agents]


def own_variables() -> set[str]:
    """The variables that only an agent sets, for any agent."""
    return {name for agent in all_variables() for name in agent.own}


def placing_variables() -> set[str]:
    """The variables that tell any agent where its settings, login and transcripts are."""
    homes = (name for each in all_profiles().values() for name in each.home_variables)
    return {*homes, *(name for agent in all_variables() for name in agent.settings)}


def toml(agent: str, file: str) -> dict[str, Any]:
    """Parse a file in an agent's folder."""
    import tomllib  # It takes milliseconds, and a call that meets no agent does without it.

    return tomllib.loads(source(agent, file))


@cache
def source(agent: str, file: str) -> str:
    with open(os.path.join(_ROOT, agent, file), "rb") as opened:
        return opened.read().decode()


@cache
def having(file: str) -> tuple[str, ...]:
    """The names of the agents whose folder has this file, in alphabetical order."""
    folders = sorted(name for name in os.listdir(_ROOT) if not name.endswith(".py"))
    return tuple(name for name in folders if os.path.isfile(os.path.join(_ROOT, name, file)))


def state_file(agent: str) -> "StateFile | None":
    return cast("StateFile | None", _part(agent, "state", "STATE_FILE"))


def transcript_format(agent: str) -> "TranscriptFormat | None":
    return cast("TranscriptFormat | None", _part(agent, "transcript", "FORMAT"))


def request_reader(agent: str) -> "RequestReader | None":
    return cast("RequestReader | None", _part(agent, "requests", "read"))


def prompt_hooks(agent: str) -> "PromptHooks | None":
    return cast("PromptHooks | None", _part(agent, "config", "PROMPT_HOOKS"))


def prompt_commands(agent: str) -> "PromptCommands | None":
    return cast("PromptCommands | None", _part(agent, "config", "PROMPT_COMMANDS"))


def key_bindings(agent: str) -> "KeyBindings | None":
    return cast("KeyBindings | None", _part(agent, "config", "KEY_BINDINGS"))


def setup(agent: str) -> "Setup | None":
    """What `surrogate setup` installs for the agent, with its hook if it has one."""
    found: Setup | None = _part(agent, "config", "SETUP")
    return found._replace(hook=_part(agent, "hook", "HOOK")) if found else None


def with_setup() -> tuple[str, ...]:
    """The agents that `surrogate setup` can connect. The command's help asks, so none is loaded."""
    return having("config.py")


def daemon(agent: str) -> "Daemon | None":
    found: Daemon | None = _part(agent, "daemon", "DAEMON")
    return found


def daemon_of(process: "Process") -> "tuple[str, Daemon] | None":
    """If this process is an agent's shared daemon, that agent and what is known of its daemon.

    Every call asks this about its ancestors. So that the answer needs no import, a daemon's
    process name must start with the name of its agent's folder.
    """
    for agent in having("daemon.py"):
        if process.name.startswith(agent) and (found := daemon(agent)):
            return (agent, found) if found.matches(process) else None
    return None


def _part(agent: str, module: str, name: str) -> Any:
    """The value of this name in a module of the agent's folder, or None if either is missing."""
    if agent not in having(f"{module}.py"):
        return None
    return getattr(import_module(f"{__package__}.{agent}.{module}"), name, None)
