"""Finds a shell command that types into a terminal behind surrogate's back.

It catches habits, and does not look into scripts, variables or `ssh` commands.
"""

import re
from contextlib import suppress
from itertools import pairwise

ADVICE = (
    "{} types into a terminal with no guards and no record, so use surrogate instead: "
    "`surrogate type SESSION TEXT` for a message or a line, `surrogate run SESSION CMD` for a "
    "shell command and its output, `surrogate send SESSION KEY...` for keys. "
    "`surrogate who` lists the sessions."
)

SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "fish"}
KEYWORDS = {"!", "{", "if", "then", "elif", "else", "while", "until", "do"}
# Programs that run the rest of their arguments, and the letters of their options with a value.
WRAPPERS = {"env": "uC", "sudo": "ugCD", "xargs": "ILnPdas", "timeout": "sk", "nice": "n"}
WRAPPERS.update(dict.fromkeys(("command", "exec", "nohup", "setsid", "stdbuf", "time"), ""))

BLANK = re.compile(r"(?:[ \t]|\\\n)+|#[^\n]*")
HERE_DOCUMENT = re.compile(r"""<<(?!<)-?[ \t]*['"\\]?([^\s'";&|()<>]+)['"]?""")
REDIRECTION = re.compile(r"(?:\d*|&)(?:<<<|>>|[<>][&|]?)[ \t]*")
SINGLE_QUOTED = re.compile(r"\$'((?:\\.|[^'\\])*)'|'([^']*)'?", re.DOTALL)


class Script:
    """Enough of the shell's grammar to tell a command from text that only mentions one."""

    def __init__(self, text: str) -> None:
        self.text, self.at = text, 0
        # Each command is its words, and the here-documents that it reads.
        self.commands: list[tuple[list[str], list[str]]] = []
        self.read_list("")

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        match = pattern.match(self.text, self.at)
        self.at = match.end() if match else self.at
        return match

    def read_list(self, closer: str) -> None:
        words, documents = list[str](), list[str]()
        awaited: list[tuple[str, list[str]]] = []
        self.commands.append((words, documents))
        while self.at < len(self.text):
            character = self.text[self.at]
            if self.take(BLANK):
                continue
            if here := self.take(HERE_DOCUMENT):
                awaited.append((here[1], documents))
            elif self.take(REDIRECTION):
                self.read_word(closer)
            elif character in ";&|()\n" + closer:
                self.at += 1
                if character == closer:
                    return
                if character == "(":
                    self.read_list(")")
                while character == "\n" and awaited:
                    self.read_document(*awaited.pop(0))
                words, documents = [], []
                self.commands.append((words, documents))
            else:
                words.append(self.read_word(closer))

    def read_document(self, end: str, documents: list[str]) -> None:
        body = re.compile(rf"(.*?)(?:^\t*{re.escape(end)}$\n?|\Z)", re.DOTALL | re.MULTILINE)
        if document := self.take(body):
            documents.append(document[1])

    def read_word(self, closer: str) -> str:
        parts, quoted = [], False
        while self.at < len(self.text):
            character = self.text[self.at]
            if not quoted and character in " \t\n;&|()<>" + closer:
                break
            if not quoted and (single := self.take(SINGLE_QUOTED)):
                parts.append(single[1] or single[2] or "")
                continue
            self.at += 1
            following = self.text[self.at : self.at + 1]
            if character == '"':
                quoted = not quoted
            elif character == "\\":
                parts.append(following.strip("\n"))
                self.at += 1
            elif character == "`":
                self.read_list("`")
            elif character + following == "$(":
                self.at += 1
                self.read_list(")")
            else:
                parts.append(character)
        return "".join(parts)


def objection(command: str) -> str | None:
    """What to tell the model instead of running this command, or None if it may run."""
    with suppress(RecursionError):  # What cannot be read is not the hook's business.
        if found := raw_input_in(command):
            return ADVICE.format(found)
    return None


def raw_input_in(text: str) -> str | None:
    """The name of the first command in this script that types into a terminal, or None."""
    return next(filter(None, (raw_input_by(*command) for command in Script(text).commands)), None)


def raw_input_by(words: list[str], documents: list[str]) -> str | None:
    if not words:
        return None
    program, rest = words[0].rpartition("/")[2], words[1:]
    if program in KEYWORDS or re.match(r"\w+=", words[0]):
        return raw_input_by(rest, documents)
    if program in WRAPPERS:
        rest = after_options(rest, WRAPPERS[program])
        return raw_input_by(rest[1:] if program == "timeout" else rest, documents)
    if program == "eval":
        return raw_input_in(" ".join(rest))
    if program in SHELLS:
        operands = after_options(rest, "oO")
        if any(re.fullmatch(r"-[a-z]*c[a-z]*", word) for word in rest):
            return raw_input_in(operands[0]) if operands else None
        return None if operands else raw_input_in("\n".join(documents))
    if program == "zmx":
        return "`zmx send`" if rest[:1] in (["send"], ["s"]) else None
    return raw_tmux_input(after_options(rest, "LSfcT")) if program == "tmux" else None


def raw_tmux_input(words: list[str]) -> str | None:
    """The tmux command that types. One call takes several, and any unique start of a name."""
    for before, word in pairwise([";", *words]):
        if not before.endswith(";"):
            continue
        if word == "send" or (word.startswith("send-k") and "send-keys".startswith(word)):
            return "`tmux send-keys`"
        if word == "pasteb" or (word.startswith("pa") and "paste-buffer".startswith(word)):
            return "`tmux paste-buffer`"
    return None


def after_options(words: list[str], with_value: str) -> list[str]:
    while words and words[0].startswith("-"):
        takes_next = with_value and re.fullmatch(f"-[^-{with_value}]*[{with_value}]", words[0])
        words = words[2 if takes_next else 1 :]
    return words
