"""An agent's command line for a restart: without its first prompt, and with a conversation."""

import re
import tomllib
from collections.abc import Iterator, Sequence

from surrogate.agents import folders
from surrogate.model.struct import Struct

FILE = "arguments.toml"


class Syntax(Struct):
    """The keys of an arguments.toml."""

    resume: str  # This word, and then a conversation's id, resume that conversation.
    with_value: Sequence[str] = ()
    with_values: Sequence[str] = ()  # These take every word up to the next option.
    switches: Sequence[str] = ()
    first_start: Sequence[str] = ()  # These give a prompt or choose a conversation.
    worktree: Sequence[str] = ()  # These make a worktree and move into it.
    bare_words_are_prompt: bool = True
    one_off: Sequence[str] = ()  # After such a subcommand, bare words are a prompt after all.


class Repeatable(Struct):
    words: list[str]
    left_out: dict[str, list[str]]  # These are values by option, with bare words under "".


def syntax(agent: str) -> Syntax | None:
    if agent not in folders.having(FILE):
        return None
    with open(folders.path(agent, FILE), "rb") as file:
        return Syntax(**tomllib.load(file))


def repeatable(syntax: Syntax, words: Sequence[str]) -> Repeatable:
    """`words` are those after the program's name."""
    groups = [*_groups(syntax, words)]
    is_one_off = any(group[0] in syntax.one_off for name, group in groups if not name)
    once = [*syntax.first_start, *syntax.worktree]
    once += [""] * (syntax.bare_words_are_prompt or is_one_off)
    kept = [word for name, group in groups if name not in once for word in group]
    left_out: dict[str, list[str]] = {}
    for name, (first, *rest) in (pair for pair in groups if pair[0] in once):
        own = first.partition("=")[2] if name else first
        left_out.setdefault(name, []).extend(filter(None, [own, *rest]))
    return Repeatable(kept, left_out)


def _groups(syntax: Syntax, words: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Each option's name, with the words that belong to it."""
    rest = list(words)
    while rest:
        word = rest.pop(0)
        if word == "--":
            yield "", [word, *rest]
            return
        name, has_value, _ = word.partition("=") if _is_option(word) else ("", "", "")
        group = [word]
        while name and not has_value and rest and _takes(syntax, name, len(group), rest[0]):
            group.append(rest.pop(0))
        yield name, group


def _takes(syntax: Syntax, option: str, place: int, word: str) -> bool:
    if _is_option(word) or word == "--" or option in syntax.switches:
        return False
    if option in syntax.with_values:
        return True
    # A newer agent may have options that are not listed. A sentence after one is its prompt.
    return place == 1 and (option in syntax.with_value or not re.search(r"\s", word))


def _is_option(word: str) -> bool:
    return bool(re.match(r"--?[\w][\w.-]*(=|\Z)", word))
