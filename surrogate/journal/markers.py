"""The markers that `run` makes a shell print around a command, and taking them out again."""

import re

# The id and the status are arguments of printf, so the echo of the line never looks like a marker.
START = r"\033[2m[run %s]\033[m\n"
# The command may have left the terminal in another character set, which would garble the marker.
END = r"\033(B\017\n\033[2m[run %s: exit %s]\033[m\n"

_WORDS = r"\[run ([0-9a-f]{12})(?:: exit (\d{1,3}))?\]"
# Only a dim marker counts, so a program may print the text of a screen that shows one.
PRINTED = rf"\x1b\[2m{_WORDS}\x1b\[m\r*\n"
_OPENINGS = (" (_s=$?;printf '\\033[2m[run", " begin; sh -c 'printf \\'\\\\033[2m[run")
_COMMAND = r"; ?(?:command )?eval (.*?)(?:;\(_s=\$\?;printf|; sh -c 'printf|$)"
_CLOSING = r"exit \$_s\)&&:$|\$status; end$"


def without_markers(lines: list[str]) -> list[str]:
    """Lines of a screen, with each command line of `run` as a person would have typed it."""
    if not any("[run " in line for line in lines):
        return lines
    kept: list[str] = []
    for line in lines:
        if not (marker := re.search(_WORDS + "$", line)):
            kept.append(line)
        elif line[: marker.start()]:  # A line that fills the width can have joined the marker.
            kept.append(line[: marker.start()])
        elif marker[2] and kept[-1:] == [""]:
            kept.pop()
    return with_plain_commands(kept)


def with_plain_commands(lines: list[str]) -> list[str]:
    """The lines, with each command line of `run` cut down to its prompt and its command."""
    kept: list[str] = []
    number = 0
    while number < len(lines):
        prompt, typed = split_prompt(line := lines[number])
        number += 1
        if typed:
            rest = _rest_of(typed, lines[number:])
            number, found = number + len(rest), re.search(_COMMAND, typed + "".join(rest))
            line = f"{prompt or '$ '}{_unquoted(found[1], typed) if found else ''}".rstrip()
        kept.append(line)
    return kept


def _rest_of(typed: str, later: list[str]) -> list[str]:
    """The later lines over which a shell has drawn this command line, if its end is among them."""
    for count, line in enumerate([*later, ""]):
        if re.search(_CLOSING, typed[typed.find("eval ") :]):
            return later[:count]
        if split_prompt(line)[1]:
            break
        typed += line
    return []


def split_prompt(line: str) -> tuple[str, str]:
    """Split a command line of `run` into its prompt and the rest. Any other line has no rest."""
    for opening in _OPENINGS if "[run" in line else ():
        prompt, found, rest = line.partition(opening)
        if found:
            return prompt, found + rest
    return line, ""


def _unquoted(word: str, typed: str) -> str:
    if not word.startswith("'"):
        return word
    inside, is_fish = word[1:].removesuffix("'"), typed.startswith(_OPENINGS[1])
    return re.sub(r"\\([\\'])", r"\1", inside) if is_fish else inside.replace("'\\''", "'")
