"""An agent's command line: which words are its first prompt, and which a restart repeats."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from surrogate.agents import profiles

FILE = "arguments.toml"

# Agents with no profile commonly take their prompt after one of these.
_USUAL_PROMPT_OPTIONS = ("-p", "--prompt", "--message", "--task", "--text", "-x", "--execute")


class Syntax(NamedTuple):
    """The keys of an arguments.toml."""

    resume: str  # This word, and then a conversation's id, resume that conversation.
    with_value: Sequence[str] = ()
    with_values: Sequence[str] = ()  # These take every word up to the next option.
    switches: Sequence[str] = ()
    first_start: Sequence[str] = ()  # These give a prompt or choose a conversation.
    worktree: Sequence[str] = ()  # These make a worktree and move into it.
    prompt_options: Sequence[str] = ()  # The value of each is a prompt.
    bare_words_are_prompt: bool = True
    joins_words: bool = False  # Several bare words make one prompt, and not one each.
    file_prefix: str = ""  # A bare word with this start names a file, whose text is a prompt.
    # These options and subcommands pass words to the model where no label can go.
    no_label: Sequence[str] = ()
    with_prompt: Sequence[str] = ()  # After such a subcommand, bare words are a prompt.
    with_conversation: Sequence[str] = ()  # After one of those, a conversation's id comes first,
    latest: str = ""  # unless this option chooses the conversation.
    without_prompt: Sequence[str] = ()  # These subcommands start no conversation.
    subcommand_is_first: bool = False  # After an option, a subcommand's name is an ordinary word.


class Repeatable(NamedTuple):
    words: list[str]
    left_out: dict[str, list[str]]  # These are values by option, with bare words under "".


class UnclearPrompt(Exception):
    """The words may hold a prompt that cannot be labelled. The message says why."""


class _Group(NamedTuple):
    """An option with its values, or a bare word."""

    option: str  # "" for a bare word.
    start: int  # This is the index of its first word.
    words: list[str]

    @property
    def values(self) -> list[str]:
        first, *rest = self.words
        return [*filter(None, [first.partition("=")[2] if self.option else first, *rest])]


def syntax(agent: str) -> Syntax | None:
    """The agent's arguments.toml, or None if it has none."""
    return Syntax(**profiles.toml(agent, FILE)) if agent in profiles.having(FILE) else None


def repeatable(syntax: Syntax, words: Sequence[str]) -> Repeatable:
    """Split the words after the program's name into those that a restart repeats, and the rest."""
    groups = [*_groups(syntax, words)]
    has_subcommand = any(each.words[0] in syntax.with_prompt for each in groups if not each.option)
    once = [*syntax.first_start, *syntax.worktree]
    once += ["", "--"] if syntax.bare_words_are_prompt or has_subcommand else []
    kept = [word for group in groups if group.option not in once for word in group.words]
    left_out: dict[str, list[str]] = {}
    for group in groups:
        if group.option in once:
            left_out.setdefault(group.option, []).extend(group.values)
    return Repeatable(kept, left_out)


def labelled(syntax: Syntax, words: Sequence[str], label: Callable[[str], str]) -> list[str]:
    """The words after the program's name, with `label` applied to each prompt among them.

    Raises UnclearPrompt if any other word may reach the model as a prompt.
    """
    if not begins_conversation(syntax, words):
        return [*words]
    groups = [*_groups(syntax, words)]
    bare = [group for group in groups if not group.option]
    if bare and _is_subcommand(syntax, bare[0], groups, syntax.no_label):
        raise UnclearPrompt(f"what follows `{bare[0].words[0]}` cannot be labelled")
    if syntax.file_prefix and any(each.words[0].startswith(syntax.file_prefix) for each in bare):
        raise UnclearPrompt(f"the text of {syntax.file_prefix}FILE would stand outside the label")
    result = [*words]
    for group in groups:
        _check_option(syntax, group, words)
        if group.option in syntax.prompt_options and group.values:
            before = f"{group.option}=" if len(group.words) == 1 else ""
            result[group.start + len(group.words) - 1] = before + label(group.values[0])
    places = [group.start for group in _bare_prompts(syntax, groups)]
    if syntax.joins_words and places:
        result[places[0]] = label(" ".join(words[place] for place in places))
        return [word for place, word in enumerate(result) if place not in places[1:]]
    return [label(word) if place in places else word for place, word in enumerate(result)]


def begins_conversation(syntax: Syntax, words: Sequence[str]) -> bool:
    """Whether the words after the program's name have no subcommand that does something else."""
    groups = [*_groups(syntax, words)]
    first = next((group for group in groups if not group.option), None)
    return not (first and _is_subcommand(syntax, first, groups, syntax.without_prompt))


def prompts(syntax: Syntax, words: Sequence[str]) -> list[str]:
    """The words that are certainly a prompt, or a part of one."""
    groups = [*_groups(syntax, words)]
    by_option = [group for group in groups if group.option in syntax.prompt_options]
    return [word for group in by_option + _bare_prompts(syntax, groups) for word in group.values]


def seems_prompted(words: Sequence[str], is_file: Callable[[str], bool]) -> bool:
    """Guess whether the words give a prompt to an agent whose options are not known.

    One bare word passes, since it is usually a subcommand, as in `goose session`.
    """
    groups = [*_groups(Syntax(resume=""), words)]
    if any(group.option in _USUAL_PROMPT_OPTIONS and group.values for group in groups):
        return True
    bare = [each for each in groups if not (each.option or is_file(each.words[0]))]
    values = (value for group in groups for value in group.values if not is_file(value))
    return len(bare) > 1 or any(map(is_sentence, values))


def is_sentence(word: str) -> bool:
    return bool(re.search(r"\s", word))


def _bare_prompts(syntax: Syntax, groups: Sequence[_Group]) -> list[_Group]:
    """The bare words, less subcommands and a conversation's id."""
    bare, subcommands = [group for group in groups if not group.option], []
    if bare and _is_subcommand(syntax, bare[0], groups, syntax.without_prompt):
        return []
    while bare and _is_subcommand(syntax, bare[0], groups, syntax.with_prompt):
        subcommands.append(bare.pop(0).words[0])
    if not (subcommands or syntax.bare_words_are_prompt):
        return []
    takes_latest = any(group.option == syntax.latest for group in groups if group.option)
    if subcommands and subcommands[-1] in syntax.with_conversation and not takes_latest:
        bare = bare[1:]
    return [group for group in bare if group.words[0].strip()]


def _is_subcommand(
    syntax: Syntax, bare: _Group, groups: Sequence[_Group], names: Sequence[str]
) -> bool:
    before = [group for group in groups if group.start < bare.start]
    if any(group.option == "--" or syntax.subcommand_is_first for group in before):
        return False
    return bare.words[0] in names


def _check_option(syntax: Syntax, group: _Group, words: Sequence[str]) -> None:
    """Raise UnclearPrompt if the option's value may be a prompt that would get no label."""
    option, values = group.option, group.values
    if option in syntax.no_label and values:
        raise UnclearPrompt(f"the value of {option} cannot be labelled")
    # Such a list of files ends at the next option or, under some subcommands, after one file.
    if option in syntax.first_start and any(map(is_sentence, values[1:])):
        raise UnclearPrompt(f"the words after {option} may be a file or a prompt")
    if option in ("", "--", *syntax.with_value, *syntax.with_values, *syntax.switches):
        return
    if "=" in group.words[0]:
        may_be_prompt = any(map(is_sentence, values))
    else:  # It may be a switch before a prompt, or take the next word. A number is no prompt.
        after = "".join(words[group.start + 1 : group.start + 2])
        may_be_prompt = not (_is_option(after) or re.fullmatch(r"--|[\d.]*", after))
    if may_be_prompt:
        raise UnclearPrompt(f"{option} is not a known option, so what follows it may be a prompt")


def _groups(syntax: Syntax, words: Sequence[str]) -> Iterator[_Group]:
    """Each option with the words that belong to it, and each bare word."""
    start = 0
    while start < len(words):
        word, end = words[start], start + 1
        if word == "--":
            yield _Group(word, start, [word])
            yield from (_Group("", place, [words[place]]) for place in range(end, len(words)))
            return
        option, has_value, _ = word.partition("=") if _is_option(word) else ("", "", "")
        while option and not has_value and end < len(words):
            if not _takes(syntax, option, end - start, words[end]):
                break
            end += 1
        yield _Group(option, start, [*words[start:end]])
        start = end


def _takes(syntax: Syntax, option: str, place: int, word: str) -> bool:
    """Whether the option takes this word as its value number `place`."""
    if _is_option(word) or word == "--" or option in syntax.switches:
        return False
    if option in syntax.with_values:
        return True
    # A newer agent may have options that are not listed. A sentence after one is its prompt.
    return place == 1 and (option in syntax.with_value or not is_sentence(word))


def _is_option(word: str) -> bool:
    return bool(re.match(r"--?[\w][\w.-]*(=|\Z)", word))
