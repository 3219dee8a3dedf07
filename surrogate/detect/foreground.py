"""Which program has a terminal's keyboard, looking through wrappers, interpreters and relays."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from surrogate.agents import profiles
from surrogate.agents.profiles import Profile
from surrogate.system import processes, terminal
from surrogate.system.processes import Process

SHELLS = {"bash", "zsh", "fish", "dash", "sh", "ash", "ksh", "mksh", "csh", "tcsh", "nu", "pwsh"}
# What runs behind these may be out of the process table's sight. Then the screen has to tell.
REMOTE = {
    *("ssh", "mosh-client", "et", "telnet", "sudo", "su", "doas", "run0", "script", "nsenter"),
    *("docker", "podman", "nerdctl", "kubectl", "lxc", "incus", "machinectl", "distrobox"),
    *("tmux", "screen", "zmx", "zellij", "dtach", "abduco"),
}
# These show other programs' screens and wait for keys, but are never agents.
VIEWERS = {
    *("less", "more", "most", "man", "pager", "fzf", "sk", "whiptail", "dialog"),
    *("vi", "vim", "nvim", "view", "nano", "pico", "emacs", "micro", "hx", "kak"),
}
# These read lines through an editor that may have vi's keys. Their prompts vary, or are a bare `>`.
REPLS = {"r", "lua", "luajit", "psql", "mysql", "mariadb", "sqlite3", "ghci", "irb", "rlwrap"}
_EDITING_SHELLS = ("bash", "zsh", "fish")
_INTERPRETER = r"node|nodejs|bun|deno|(python|pypy)[\d.]*t?"
_LAUNCHERS = {"npx", "npm", "pnpm", "bunx", "uv", "uvx", "pipx", "time", "timeout", "caffeinate"}
_OPTIONS_WITH_VALUE = {"--rcfile", "--init-file", "-o", "-O", "+o", "-C", "--init-command"}
_OPTIONS_WITH_VALUE |= {"-W", "-X", "--require", "--import", "--loader"}


class Program(NamedTuple):
    pid: int = 0
    name: str = ""
    busy: bool = False  # On a processor, or waiting for one.
    is_shell: bool = False  # Only an interactive shell counts.
    profile: Profile | None = None  # Only an agent has a profile.
    agent: str = ""  # This names the agent, even one that has only the generic profile.
    parent: int = 0
    stopped: bool = False
    edits_lines: bool = False  # This shell shows its prompt only through its line editor.
    relay: int = 0  # If a relay such as `script` passes the keys on to it, this is the relay's pid.
    terminal: str = ""  # This is the path of the device.
    hidden: bool = False  # Its terminal belongs to another user, and cannot be inspected.

    @property
    def is_remote(self) -> bool:
        """Whether only the screen tells what gets the keys."""
        return self.hidden or self.name in REMOTE


def of(root: Process) -> Program:
    """The foreground program on the terminal of `root`, or on the one that it is relayed to."""
    leader = root.foreground_leader()
    # The first command of a pipeline may have ended, and another process may have its pid.
    if leader is None or leader.terminal != root.terminal:
        members = (p for p in processes.descendants(root.pid) if p.group == root.foreground)
        leader = next(members, root)
    program = _through_wrappers(leader)
    # Agents and editors have terminals for their tools, but keep the keyboard themselves.
    if program.profile or program.name in VIEWERS or not (inner := _relayed_to(leader)):
        return program
    return of(inner)._replace(relay=inner.parent)


def group_of(program: Program) -> int:
    """The process group that Ctrl-C would reach, or 0. Behind a relay it is the inner one."""
    process = processes.get(program.pid) or processes.get(program.parent)
    return max(process.foreground, 0) if process else 0


def has_viewer(program: Program) -> bool:
    """Whether a program has opened a pager or an editor on its terminal, as `git commit` does."""
    beside = (p for p in processes.descendants(program.pid) if p.terminal == program.terminal)
    return any(identify(process).name in VIEWERS for process in beside)


def _relayed_to(leader: Process) -> Process | None:
    """The process that `leader` passes its keys on to, if it is a relay such as `script`.

    A relay, whatever its name, has a raw terminal and a child on one other terminal.
    """
    elsewhere = {child.terminal: child for child in _on_other_terminals(leader)}
    if len(elsewhere) != 1:
        return None
    device = terminal.inspect(leader.terminal)
    return None if device and device.line_mode else next(iter(elsewhere.values()))


def _on_other_terminals(process: Process) -> Iterator[Process]:
    for child in processes.children(process.pid):
        if child.terminal not in ("", process.terminal):
            yield child
        elif child.group == process.group:
            yield from _on_other_terminals(child)


def _through_wrappers(process: Process, parent_argv: list[str] | None = None) -> Program:
    """The program that a script, a launcher or an interpreter runs, or else the process's own."""
    argv = processes.argv(process.pid)
    program = _identified(process, argv)
    if argv == parent_argv:
        # An agent forks before it runs a tool, and the fork is not a second agent.
        program = program._replace(profile=None)
    is_script = program.name in SHELLS | _LAUNCHERS and not program.is_shell
    if not (is_script or re.fullmatch(_INTERPRETER, program.name)):
        return program
    children = [child for child in processes.children(process.pid) if child.group == process.group]
    inner = [_through_wrappers(child, argv) for child in children]
    agents = [child for child in inner if child.profile]
    if program.profile:
        # This may only be a launcher. A child counts if it is the same agent, and not a tool.
        return next((child for child in agents if child.profile == program.profile), program)
    return agents[0] if agents else inner[-1] if inner and is_script else program


def identify(process: Process) -> Program:
    return _identified(process, processes.argv(process.pid))


def _identified(process: Process, argv: list[str]) -> Program:
    program = by_argv(argv, process.name)
    return program._replace(
        pid=process.pid,
        parent=process.parent,
        busy=process.state in "RD",
        stopped=process.state in "Tt",
        terminal=process.terminal,
    )


def by_argv(argv: list[str], process_name: str = "") -> Program:
    """Identify a program by its command line alone."""
    # A login shell has a dash before its name, and some programs write a title over their argv.
    name = os.path.basename(argv[0]).lstrip("-").partition(" ")[0].rstrip(":") or process_name
    name = name.lower().removesuffix(".basic").removesuffix(".tiny")
    program = Program(name=name)
    names = [name, process_name.lower()]
    if name in SHELLS or re.fullmatch(_INTERPRETER, name):
        script = _script(argv[1:])
        if name in SHELLS and script is None:
            edits = name in _EDITING_SHELLS and "--noediting" not in argv
            return program._replace(is_shell=True, edits_lines=edits)
        names += _names_in(script or "")
        if "zmx" in names:
            return program._replace(name="zmx")
    if not (profile := profiles.for_program(*names)):
        return program
    listed = next(name for name in names if name in profile.programs)
    return program._replace(profile=profile, agent=listed if profile.is_generic else profile.name)


def _script(arguments: list[str]) -> str | None:
    """What an interpreter was told to run: a path, a module, "" for a command line, or None."""
    words = iter(arguments)
    for word in words:
        if word in _OPTIONS_WITH_VALUE:
            next(words, None)
        elif re.fullmatch(r"-[a-z]*c[a-z]*|--command(=.*)?|--eval", word, re.DOTALL):
            return ""
        elif word and not word.startswith(("-", "+")) and word != "run":
            return word
    return None


def _names_in(script: str) -> list[str]:
    """The names under which a profile could list this script."""
    *folders, file = script.lower().split("/")
    stem = file.partition(".")[0]
    # `python pi.py` is more likely arithmetic than an agent.
    names = [file, stem] if len(stem) > 3 else [file]
    if "node_modules" in folders:  # The package's name is in node_modules/[@scope/]name/.
        inside = folders[len(folders) - folders[::-1].index("node_modules") :]
        names += [folder for folder in inside if not folder.startswith("@")][:1]
    return names
