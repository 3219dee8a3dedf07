"""Tells whether a grant's prefixes cover a command line, and checks a prefix as it is given.

tree-sitter-bash parses the line. It reads some lines otherwise than bash does, and an agent may use
zsh. So a line counts only if each of its bytes belongs to a token or a gap of a form that all three
read alike.
"""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from surrogate.model.errors import BadInput

if TYPE_CHECKING:
    from tree_sitter import Node

LONGEST = 10_000  # A line of more characters is not parsed.
MOST_WORDS = 12  # A prefix that is offered has at most so many.

_GROUPS = ("program", "list", "pipeline", "redirected_statement", "command")
_OPERATORS = ("&&", "||", "|", "|&", ";")
_ARGUMENTS = ("word", "number", "string", "raw_string", "concatenation")

_QUOTED = r"""'[^']*'|"(?:[^"\\$`]|\\[^\n])*\""""
_BARE = r"[\w@%+=:,./^#*?\[\]-]|(?<![=:])~|\\[ -~]"
# At the start of a word, `#` begins a comment, zsh expands `=`, and both shells expand `~`.
_WORD = rf"""(?a)(?!#|(?:""|'')*[=~])(?:{_BARE}|{_QUOTED})+"""
_LITERAL = r"""(?a)(?:[\w@%+=:,./-]|'[^']*'|"[^"\\]*")+"""  # No shell makes anything else of this.
_JOINS_STREAMS = r"[12]?>&[12]"
_BLANK = r"[ \t]+(?:\\\n[ \t]*)*"  # With no blank before it, a continued line would join two words.

# A line's shape has `n` for a command's name, `a` for an argument and `r` for a redirection.
_COMMAND = r"n(?: a)*(?: r)*"
_SHAPE = rf"\s*{_COMMAND}(?: ?(?:&&|\|\||\|&?|;|\n)\s*{_COMMAND})* ?;?\s*"

# These are part of bash or zsh. With the right arguments, each can run any command, set a variable
# or move the shell. Even `test -v 'a[$(id)]'` and `printf -v PATH .` do.
_OF_THE_SHELL = """
    . alias autoload bg bind bindkey break builtin bye caller case cd chdir command compgen complete
    continue coproc declare dirs disable do done echotc echoti elif else emulate enable end esac
    eval exec exit export fc fg fi float for foreach function functions getln getopts hash history
    if integer jobs let local logout mapfile nocorrect noglob popd print printf private pushd pushln
    r read readarray readonly repeat return sched select set setopt shift shopt source test then
    trap typeset unalias unfunction unhash unset unsetopt until vared wait while zcompile zformat
    zle zmodload zparseopts zregexparse zstyle -
"""
# These run the command or the script that follows their options.
_RUNNERS = """
    ash bash busybox caffeinate chrt csh dash doas env fish gtimeout ionice ksh ltrace mksh nice
    nohup nu parallel pkexec pwsh setsid sh stdbuf strace sudo taskset tcsh time timeout unshare
    watch xargs zsh
"""
_RUNNERS_WITH_OPERAND = "chroot flock runuser script ssh su"  # A user, host or file comes first.


class Command(NamedTuple):
    words: list[str | None]  # A word is None if the shell would expand or unescape it.
    then: str  # This operator follows it. A line break counts as `;`, and so does the end.


def checked_prefix(given: str) -> str:
    """A prefix as a person gave it, in the form to store. Raises BadInput if it is unfit."""
    words = given.split()
    if not re.fullmatch(r"(?a) *[\w./-][\w@+:,./-]*( +[\w@%+:,./-][\w@%+=:,./-]*)* *", given):
        raise BadInput(
            f"--command takes the plain words that a command starts with, such as 'git commit', "
            f"and no quotes, patterns, variables or operators: {given!r}"
        )
    if words[0] == "cd":
        raise BadInput("leave out --command cd: a `cd` into the session's own folders is covered")
    if _runs_anything(words):
        raise BadInput(
            f"--command {shlex.quote(given)} would cover any command; name the program or the "
            "script that may run, as in 'pytest', 'timeout 60 pytest' or 'bash test.sh'"
        )
    return " ".join(words)


def narrowest_prefixes(line: str) -> list[str]:
    """For each command of the line but `cd`, its longest start that a grant can name."""
    found = []
    for words, _ in parsed(line):
        plain = [str(word) for word in takewhile(lambda w: w and " " not in w, words)]
        for count in range(min(len(plain), MOST_WORDS), 0, -1):
            with suppress(BadInput):
                found.append(checked_prefix(" ".join(plain[:count])))
                break
    return [*dict.fromkeys(found)]


def _runs_anything(words: Sequence[str]) -> bool:
    """Whether what follows these words could choose the command that runs."""
    if not words or words[0] in _OF_THE_SHELL.split():
        return True
    program = os.path.basename(words[0]).lower()  # A Mac finds a program in any letter case.
    if program not in _RUNNERS.split():
        return program in _RUNNERS_WITH_OPERAND.split()
    for at, word in enumerate(words[1:], 1):
        # The word after an option may be its value.
        if not (re.match(r"[-+\d]|.*=|/dev/", word) or words[at - 1].startswith(("-", "+"))):
            return _runs_anything(words[at:])
    return True


def objection(
    line: str, prefixes: Sequence[str], start: str, folder: str, has_cdpath: bool = False
) -> str | None:
    """Why the prefixes do not cover this line, or None if they do.

    The line would run in `start`. The session's `folder` is a real path.
    """
    if len(line) > LONGEST:
        return f"the command has more than {LONGEST:,} characters"
    if not (commands := parsed(line)):
        return "the command has more than plain words, lists and pipelines"
    visited = [os.path.realpath(start)]
    # An agent may take `..` away with the name before it, or leave it to the system.
    is_clear = visited[0] == os.path.realpath(os.path.normpath(start))
    if not (is_clear and _is_in(visited[0], folder)):
        return "the command would run in another folder"
    # Any other command could put a link in a folder's place, so a `cd` has to come before them all.
    while commands and commands[0].words[0] == "cd":
        cd, *commands = commands
        target = _target(cd, visited[-1], has_cdpath)
        if not (target and _is_in(target, folder)):
            return "a `cd` may leave the session's folder"
        visited.append(target)
        if cd.then in (";", "||"):
            return _uncovered(commands, prefixes, {*visited} == {folder})
    # After a `cd` that has failed, only a command behind `;` or `||` still runs.
    survives = any(each.then in (";", "||") for each in commands[:-1])
    return _uncovered(commands, prefixes, {*(visited if survives else visited[-1:])} == {folder})


def _is_in(path: str, folder: str) -> bool:
    return os.path.isdir(path) and Path(path).is_relative_to(folder)


def _uncovered(commands: Sequence[Command], prefixes: Sequence[str], is_at_top: bool) -> str | None:
    allowed = [words for words in map(str.split, prefixes) if words]
    for words, _ in commands:
        if words[0] == "cd":
            return "a `cd` may leave the session's folder"
        if not any(words[: len(prefix)] == prefix for prefix in allowed):
            return "the grant does not name one of the commands"
        if "/" in str(words[0]) and not (is_at_top or os.path.isabs(str(words[0]))):
            return "the path of the program would name another file in that folder"
    return None


def _target(cd: Command, start: str, has_cdpath: bool) -> str | None:
    """The real folder that a `cd` enters, or None if that is not certain."""
    match cd:
        case Command([_, str(path)], "&&" | "||" | ";") if path and path[0] not in "-+":
            # Where `..` leads depends on the links by which the shell thinks that it has come.
            if ".." in path.split("/") or (has_cdpath and path.split("/")[0] not in ("", ".")):
                return None
            target = os.path.realpath(os.path.join(start, path))
            # A shell that cannot enter it may look elsewhere, or correct the spelling.
            return target if os.access(target, os.X_OK) else None
    return None


def parsed(line: str) -> list[Command]:
    """The commands of a line in their order. There are none if any of it is not understood."""
    # In some Asian locales, a shell takes a backslash for the end of the character before it.
    if not re.sub(r"[\t\n]", "", line).isprintable() or re.search(r"[^\0-~]\\", line):
        return []
    end, shape = 0, ""
    commands: list[list[str | None]] = []
    for node in _tokens(line):
        text = line[node.start_byte : node.end_byte]
        shape += _gap(line[end : node.start_byte]) + (symbol := _symbol(node, text))
        end = node.end_byte
        if symbol == "n":
            commands.append([])
        if symbol in ("n", "a") and commands:
            commands[-1].append(shlex.split(text)[0] if re.fullmatch(_LITERAL, text) else None)
    if not re.fullmatch(_SHAPE, shape := shape + _gap(line[end:])):
        return []
    # The tree binds `a && b 2>&1 | c` wrongly, so only the order of its operators is used.
    operators = [between.strip() or ";" for between in re.split(_COMMAND, shape)[1:]]
    return [Command(*each) for each in zip(commands, operators, strict=True)]


def _tokens(line: str) -> Iterator["Node"]:
    """The nodes that are no groups of others, from left to right. A faulty line has none."""
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    # The parser can crash on a character beyond ASCII. With `?` for each, its offsets fit the line.
    source = line.encode("ascii", "replace")
    root = Parser(Language(tree_sitter_bash.language())).parse(source).root_node
    pending = [] if root.has_error else [root]
    while pending:
        if (node := pending.pop()).type in _GROUPS:
            pending += reversed(node.children)
        else:
            yield node


def _symbol(node: "Node", text: str) -> str:
    """What stands for a token in a line's shape. No shape may have a `?`."""
    if node.type in _OPERATORS and text == node.type:
        return text
    if node.type == "file_redirect" and re.fullmatch(_JOINS_STREAMS, text):
        return "r"
    if node.type in ("command_name", *_ARGUMENTS) and re.fullmatch(_WORD, text):
        return "n" if node.type == "command_name" else "a"
    return "?"


def _gap(skipped: str) -> str:
    """What stands in a line's shape for the bytes between two tokens."""
    return re.sub(r"[^ \n]", "?", re.sub(_BLANK, " ", skipped))
