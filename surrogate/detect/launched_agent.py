"""Finds the agent that a command line starts, so that its first prompt can be labelled."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NoReturn

from surrogate.agents import arguments, profiles
from surrogate.agents.arguments import UnclearPrompt
from surrogate.agents.profiles import Profile
from surrogate.detect import foreground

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
# Group 1 opens a here-document. The lines after that are data, where `pi = 3.14` starts nothing.
_HERE_DOCUMENT = r"""(?ms)((?<!<)<<-? *['"]?(\w++)[^\n]*+\n).*?(?:^[ \t]*\2$|\Z)"""
_SHELL_OPERATORS = "();<>|&\n"


def has_prompt(argv: Sequence[str]) -> bool:
    return bool(prompts(argv))


def prompts(argv: Sequence[str]) -> list[str]:
    """The words of the first prompt that the command gives an agent that has a profile."""
    if not (found := _agent_started_by(argv)):
        return []
    place, profile = found
    syntax = arguments.syntax(profile.name)
    return arguments.prompts(syntax, argv[place:]) if syntax else []


def with_labelled_prompt(
    argv: Sequence[str], folder: str, label: Callable[[str], str]
) -> list[str]:
    """The command, with `label` applied to the first prompt of the agent that it starts.

    Raises UnclearPrompt if the command seems to give an agent a prompt in any other way.
    """
    found = _agent_started_by(argv)
    for line in _shell_lines(argv[: found[0]] if found else argv):
        check_line(line, folder)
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


def agent_in(argv: Sequence[str]) -> tuple[int, Profile] | None:
    """Like `_agent_started_by`, for a command that is known to have started an agent.

    Any wrapper may then come first, as in `firejail claude`. In any other command, such as
    `grep claude notes`, an agent's name proves nothing.
    """
    for place, word in enumerate(argv, 1):
        has_shell = any(os.path.basename(each) in foreground.SHELLS for each in argv[:place])
        is_line = arguments.is_sentence(word) and not os.path.exists(word)
        if is_line or (has_shell and re.fullmatch(r"-[a-z]*c[a-z]*|--command.*", word)):
            break  # Nothing can be changed safely in a line for a shell.
        by_package = None if "=" in word else _by_package(word)
        if profile := foreground.by_argv([*argv[:place]]).profile or by_package:
            return place, profile
    return None


def _agent_started_by(argv: Sequence[str]) -> tuple[int, Profile] | None:
    """The index of the agent's first argument, and its profile. A known launcher may come first."""
    start = _after_launchers(argv)
    for end in range(start + 1, len(argv) + 1):
        # An interpreter takes several words to name the agent, as in `node cli.js`.
        if profile := foreground.by_argv([*argv[start:end]]).profile:
            return end, profile
    profile = _by_package(argv[start]) if 0 < start < len(argv) else None
    return (start + 1, profile) if profile else None


def _by_package(word: str) -> Profile | None:
    """The profile for a package as `npx` takes it, such as `@openai/codex@latest`."""
    return profiles.for_program(os.path.basename(word).partition("@")[0])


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


def check_line(line: str, folder: str) -> None:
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
    line = re.sub(_HERE_DOCUMENT, r"\1", line)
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
