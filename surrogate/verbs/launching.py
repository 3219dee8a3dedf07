"""Starting a session's program, for `new` and `restart`, and waiting until it takes input.

It also finds the agent that a command starts, so that its first prompt can be labelled.
"""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from itertools import pairwise
from pathlib import Path
from typing import NoReturn

from surrogate import hosts
from surrogate.agents import arguments
from surrogate.agents import profile as profiles
from surrogate.agents.arguments import UnclearPrompt
from surrogate.agents.profile import Profile
from surrogate.gateway import journaling
from surrogate.gateway.channel import Channel
from surrogate.hosts import holder, naming
from surrogate.journal.files import NOTHING
from surrogate.model.errors import Error, Failed, command
from surrogate.model.results.session import Outcome
from surrogate.model.screen import Screen
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import ASKING, Kind, Status
from surrogate.model.struct import Struct
from surrogate.observe import foreground, state
from surrogate.observe.observation import Observation
from surrogate.store import aliases, known_sessions, launches, memory, recipes
from surrogate.store.memory_format import Launch, Memory
from surrogate.store.recipes import Recipe
from surrogate.system import paths, polling
from surrogate.verbs.waiting import outcome
from surrogate.verbs.waiting.watch import ASKING_FOR

APPEAR_PATIENCE = 5.0
# A program that only runs shows no prompt to wait for, and nor does one that is about to ask.
SETTLE, LONGEST_SETTLE = 0.25, 3.0

# Each of these runs the command that follows it. It is listed with its options that take a value.
_LAUNCHERS: dict[str, Sequence[str]] = {
    "env": ("-u", "--unset", "-C", "--chdir"),
    "timeout": ("-s", "--signal", "-k", "--kill-after"),
    **dict.fromkeys(("sudo", "doas"), ("-u", "--user", "-g", "--group", "-D", "--chdir")),
    **dict.fromkeys(("npx", "npm", "pnpm", "yarn", "bunx"), ("-p", "--package", "--prefix")),
    **dict.fromkeys(("uv", "uvx", "pipx"), ("--from", "--with", "--spec", "-p", "--python")),
    **dict.fromkeys(("nice", "nohup", "setsid", "stdbuf", "time", "caffeinate", "exec"), ()),
}
# A launcher's own words are options, assignments, numbers and its verb for running a package.
_LAUNCHERS_WORD = r"(?s)-.*|\w+=.*|[\d.]+[smhd]?|exec|dlx|x|run|tool"
# These programs run the word after such an option as a line for a shell.
_RUN_A_LINE = {*foreground.SHELLS, "script", "su", "env", "npx"}
_LINE_OPTION = r"-[a-z]*c[a-z]*|--command|--call|-S|--split-string"
_SHELL_KEYWORD = r"(?s)\w+=.*|[{!]|if|then|elif|else|while|until|do|and|or|command"
_SHELL_OPERATORS = "();<>|&\n"


class Plan(Struct):
    recipe: Recipe
    launch: Launch
    argv: Sequence[str]
    folder: str
    variables: Mapping[str, str] | None = None  # The program gets these too.
    replaces: Session | None = None


def start(channel: Channel, plan: Plan) -> Session:
    settings, launch, kind = channel.call.settings, plan.launch, Kind(plan.recipe["kind"])
    keeps_all = plan.recipe["journal"] and settings.keeps_journals and kind != Kind.AGENT
    launches.announce(settings, launch)
    with _holding(settings, launch["id"]) if keeps_all or plan.replaces else nullcontext() as hold:
        argv = holder.around(plan.argv, launch["id"], hold)
        if plan.variables:
            argv = ["env", *(f"{name}={value}" for name, value in plan.variables.items()), *argv]
        hosts.start(channel.permit(), argv, plan.folder)
        if not (session := appeared(channel.seen.session, launch["id"])):
            host, name = channel.seen.session.host, channel.seen.session.name
            message = f"{host} did not start {name}; is the name taken, or its path too long?"
            raise Failed("host", message, next=[command("list")])
        session = session._replace(alias=plan.replaces.alias) if plan.replaces else session
        channel.seen = Observation(session, Screen(), kind=kind)
        channel.memory = Memory(launch=launch)
        channel.warnings += store(session, plan)
        if keeps_all:
            _start_journal(channel)
    return session


def appeared(planned: Session, launch_id: str) -> Session | None:
    def look() -> Session | None:
        # A user's tmux hook may have split the window, and then each pane has a longer name.
        listed = (s for s in hosts.sessions(planned.settings) if s.host == planned.host)
        named = (s for s in listed if naming.is_called(s, planned.name))
        return next((s for s in named if holder.launch_id(s.pid) == launch_id), None)

    return polling.until(look, APPEAR_PATIENCE)


def store(session: Session, plan: Plan) -> list[str]:
    """The session runs, so a failure here is only a warning."""
    remembered = Memory(launch=plan.launch)
    if not plan.recipe["journal"]:
        remembered["journal"] = NOTHING
    try:
        memory.update(session, remembered)
        if plan.replaces:
            aliases.hand_on(plan.replaces, session)
        recipe: Recipe = {**plan.recipe, "session": known_sessions.of(session)}
        recipes.save(session.settings, memory.origin(session, remembered), recipe)
        launches.withdraw(session.settings, plan.launch["id"])
    except (OSError, Error) as error:
        return [f"its owner, tags and command could not be stored: {error}"]
    return []


def when_ready(session: Session, kind: Kind, timeout: float) -> Outcome:
    unchanged, unchanged_status = polling.Steady(), polling.Steady()
    young = polling.Deadline(min(timeout, LONGEST_SETTLE))

    def look() -> Observation | None:
        seen = state.observe(session)
        quiet = unchanged.seconds((seen.status, seen.screen.rows, seen.program.busy))
        if seen.status == Status.ENDED or (seen.status == Status.IDLE and seen.kind != Kind.AGENT):
            return seen
        if seen.kind == Kind.AGENT:  # Some agents show their box for a moment, and then a dialog.
            steady = unchanged_status.seconds(seen.status) >= SETTLE
            return seen if steady and (seen.box or seen.dialog) else None
        if seen.status in ASKING:
            return seen if quiet >= ASKING_FOR else None
        settled = quiet >= SETTLE and not seen.program.busy
        return seen if kind == Kind.UNKNOWN and (settled or not young.left()) else None

    ready = polling.until(look, timeout)
    seen = ready or state.observe(session)
    note_remains(seen)
    if ready is None:
        return outcome.timed_out(seen, timeout, "take input")
    if seen.dialog or seen.status == Status.AWAITING_SECRET:
        return outcome.asking(seen)
    if seen.status != Status.ENDED:
        return Outcome(**seen.fields())
    is_job = kind == Kind.UNKNOWN
    return Outcome(**seen.fields(), exit_code=seen.exit_code) if is_job else outcome.ended(seen)


def note_remains(seen: Observation) -> None:
    """`restart` needs them to find the agent's conversation."""
    if seen.profile:
        with suppress(OSError, Error):
            memory.update(seen.session, {"remains": seen.remains()})


def has_prompt(argv: Sequence[str]) -> bool:
    """Whether the command starts an agent that has a profile, and gives it a first prompt."""
    if not (found := _agent_started_by(argv)):
        return False
    place, profile = found
    syntax = arguments.syntax(profile.name)
    return bool(syntax and arguments.prompts(syntax, argv[place:]))


def with_labelled_prompt(
    argv: Sequence[str], folder: str, label: Callable[[str], str]
) -> list[str]:
    """Give the command with `label` applied to the first prompt of the agent that it starts.

    It raises UnclearPrompt if the command seems to give an agent a prompt in any other way.
    """
    found = _agent_started_by(argv)
    for line in _shell_lines(argv[: found[0]] if found else argv):
        _check_line(line, folder)
    if not found:
        _check_wrapped(argv)
        return [*argv]
    place, profile = found
    if syntax := arguments.syntax(profile.name):
        return [*argv[:place], *arguments.labelled(syntax, argv[place:], label)]
    if arguments.seems_prompted(argv[place:], lambda w: os.path.exists(os.path.join(folder, w))):
        name = os.path.basename(argv[place - 1])
        raise UnclearPrompt(f"{name} has no profile, so its prompt cannot be told from its options")
    return [*argv]


def _agent_started_by(argv: Sequence[str]) -> tuple[int, Profile] | None:
    """The index of the agent's first argument, and its profile. A launcher may come first."""
    start = _after_launchers(argv)
    for end in range(start + 1, len(argv) + 1):
        # An interpreter takes several words to name the agent, as in `node cli.js`.
        if profile := foreground.by_argv([*argv[start:end]]).profile:
            return end, profile
    package = "".join(argv[start : start + 1]) if start else ""
    profile = profiles.for_program(os.path.basename(package).partition("@")[0])
    return (start + 1, profile) if profile else None


def _after_launchers(argv: Sequence[str]) -> int:
    """The index of the program that `env`, `npx` and their like would run."""
    place = 0
    while place < len(argv) and (name := os.path.basename(argv[place])) in _LAUNCHERS:
        place += 1
        while place < len(argv) and re.fullmatch(_LAUNCHERS_WORD, argv[place]):
            place += 2 if argv[place] in _LAUNCHERS[name] else 1
    return place


def _shell_lines(argv: Sequence[str]) -> Iterator[str]:
    """The words of the command that a shell will parse, here or behind ssh."""
    names = [os.path.basename(word) for word in argv]
    for place, (option, line) in enumerate(pairwise(argv)):
        if re.fullmatch(_LINE_OPTION, option) and not _RUN_A_LINE.isdisjoint(names[:place]):
            yield line
    start = _after_launchers(argv)
    if names[start : start + 1] == ["ssh"]:
        yield from filter(arguments.is_sentence, argv[start + 2 :])


def _check_line(line: str, folder: str) -> None:
    """Raise UnclearPrompt if a command in this shell line gives an agent a prompt.

    A label could only be put in by rewriting the line, and each shell has its own quoting.
    """

    def refuse(prompt: str) -> NoReturn:
        raise UnclearPrompt("it is inside a line for a shell")

    for words, reads_input in _simple_commands(line):
        if reads_input and _agent_started_by(words):
            raise UnclearPrompt("the agent would read it from a pipe or a file")
        with_labelled_prompt(words, folder, refuse)


def _simple_commands(line: str) -> Iterator[tuple[list[str], bool]]:
    """The words of each command in a shell line, and whether its stdin is redirected."""
    # The number in `2>log` is no argument.
    lexer = shlex.shlex(re.sub(r"(?<=\s)\d(?=[<>])", "", line), None, True, _SHELL_OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    tokens: list[str] = []
    with suppress(ValueError):  # After a quote that is never closed, the shell runs nothing.
        tokens.extend(lexer)
    words: list[str] = []
    reads_input, rest = False, iter([*tokens, ";"])
    for token in rest:
        if not token or token.strip(_SHELL_OPERATORS):
            if words or not re.fullmatch(_SHELL_KEYWORD, token):
                words.append(token)
        elif "<" in token or ">" in token:
            file = next(rest, "")
            reads_input = reads_input or ("<" in token and not file.startswith("/dev/"))
        else:
            yield words, reads_input
            words, reads_input = [], token.strip() in ("|", "|&")


def _check_wrapped(argv: Sequence[str]) -> None:
    """Raise UnclearPrompt if an unknown program, such as a container's, seems to pass on a prompt.

    An agent's name can be an ordinary word, as in `grep claude notes`. So only a sentence counts,
    and not after an option's value or ssh's destination.
    """
    for place, (before, word) in enumerate(pairwise(argv), 2):
        is_value = before == "ssh" or (before.startswith("-") and before != "--")
        profile = None if is_value else profiles.for_program(os.path.basename(word))
        if profile and (syntax := arguments.syntax(profile.name)):
            prompts = arguments.prompts(syntax, argv[place:])
            if prompts and arguments.is_sentence(prompts[0]):
                raise UnclearPrompt(f"it is not known how {argv[0]} passes it to {profile.name}")


@contextmanager
def _holding(settings: Settings, launch_id: str) -> Iterator[Path]:
    """The program waits for the end of this block, so that its journal and its alias are there."""
    hold = launches.file(settings, launch_id, launches.HOLD)
    paths.replace_file(hold, b"")
    try:
        yield hold
    finally:
        hold.unlink(missing_ok=True)


def _start_journal(channel: Channel) -> None:
    try:
        journaling.keep_all(channel, from_start=True)
    except (OSError, Error) as error:
        channel.warnings.append(str(error))
