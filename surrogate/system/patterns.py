"""Searches lines for a user's regular expression, under a time limit.

The syntax and the meaning are those of Python's `re`, which has no timeout. The `regex` package has
one, but reads some patterns otherwise: `x{d}` is a fuzzy match to it, and its `\\w` takes accents.
So `re` parses the pattern, and `regex` gets it spelled out in terms on which the two agree.
"""

import re
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from re import _parser  # type: ignore[attr-defined]  # `re` has no public parser.
from typing import Any, NamedTuple

from surrogate.model.errors import BadInput

LIMIT = 1.0  # A search may take this many seconds of processor time.
STRETCH = 250_000  # The limit starts anew after this many characters, so a long text gets longer.
# `regex` compiles `a{9}` as nine copies, with no timeout. A pattern may grow to this many parts,
# which is enough for a rule on the length of the longest message.
MOST_PARTS = 400_000
LONGEST_SPELLING = 200_000  # `regex` parses this many characters in about a second.

_ESCAPE_OR_SET = r"(?s)\\.|(\[\^?+\]?+(?>(?:\[:\w+:\]|\\.|[^\]\\])*))\]"
_POSIX_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t-\r",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}
# What \d, \s and \w hold for `re`: usually, and under its flag ASCII.
_CATEGORIES = {
    "DIGIT": (r"\p{Nd}", "0-9"),
    "SPACE": (r"\s\x1c-\x1f", r" \t-\r"),
    "WORD": (r"\p{L}\p{N}_", "a-zA-Z0-9_"),
}
_REPEATS = {"MAX_REPEAT": "", "MIN_REPEAT": "?", "POSSESSIVE_REPEAT": "+"}
_LETTERS_I = "iIİı"  # Ignoring case, `re` takes these for one letter.

# Python warns that sets such as `[[a]` may change their meaning one day. They are valid today.
warnings.filterwarnings("ignore", "Possible (nested )?set", FutureWarning)


class TooSlow(BadInput):
    def __init__(self, source: str) -> None:
        advice = "avoid a repeat inside a repeat, as in (a+)+, and a leading .*"
        message = f"the pattern '{source}' took over {LIMIT:g} s to search; {advice}"
        super().__init__(message, "bad-pattern")


class Pattern(NamedTuple):
    """A checked pattern. Each of its searches raises TooSlow if it runs out of time."""

    source: str  # This is the pattern as the user wrote it.
    expression: re.Pattern[str]
    spelled: str  # This is the same for `regex`, or "" if it cannot backtrack and needs no limit.

    def first(self, lines: Sequence[str]) -> str | None:
        """The first line that holds a match."""
        return next(filter(self._searcher(), lines), None)

    def found_in(self, groups: Sequence[Sequence[str]]) -> list[bool]:
        """Whether each group of lines holds a match. All share one time limit."""
        search = self._searcher()
        return [any(map(search, lines)) for lines in groups]

    def matching(self, lines: bytes) -> list[int]:
        """The index of every line that holds a match. Each line ends in a line break."""
        found = map(self._searcher(), lines.decode(errors="replace").split("\n")[:-1])
        return [index for index, match in enumerate(found) if match]

    def needed_words(self) -> tuple[str, ...]:
        """Words of which every match holds one, or none if that cannot be said of any."""
        return _needed_words(self.expression)

    def _searcher(self) -> Callable[[str], object]:
        """A function that searches one line. All its calls share the time limit."""
        if not self.spelled:
            return self.expression.search
        searched, deadline, search = STRETCH, 0.0, None

        def limited(line: str) -> object:
            nonlocal searched, deadline, search
            search = search or _for_regex(self.spelled).search
            now = time.thread_time()
            if searched >= STRETCH:
                searched, deadline = 0, now + LIMIT
            if len(line) > STRETCH:
                deadline += LIMIT * (len(line) / STRETCH - 1)
            searched += len(line) + 1
            # The timeout of `regex` also counts time in which other work had the processor.
            while now < deadline:
                with suppress(TimeoutError, MemoryError):
                    # Giving up the interpreter's lock at each line is slow beside a busy thread.
                    return search(line, concurrent=False, timeout=max(deadline - now, LIMIT / 10))
                now = time.thread_time()
            raise TooSlow(self.source)

        return limited


def compiled(source: str, flags: int = 0) -> Pattern:
    """Compile Python's syntax, extended by POSIX classes such as `[[:digit:]]`."""
    try:
        plain = re.sub(_ESCAPE_OR_SET, _with_ranges, source) if "[:" in source else source
        expression = re.compile(plain, flags)
        if set(re.sub(r"(?s)\\.", "", plain)).isdisjoint("*+?{|"):
            return Pattern(source, expression, "")
        tree = _parser.parse(plain, flags)
        spelled = _with_flags(tree, expression.flags)
        if _size(tree) > MOST_PARTS or len(spelled) > LONGEST_SPELLING:
            raise OverflowError("it is too long, or its repeat counts are too large")
        return Pattern(source, expression, spelled)
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        raise BadInput(f"{source!r} is not a regular expression: {error}", "bad-pattern") from None


def _with_ranges(match: re.Match[str]) -> str:
    """A set such as `[[:digit:]x]`, with ranges in place of its POSIX classes."""

    def ranges(part: re.Match[str]) -> str:
        if part[1] and part[1] not in _POSIX_CLASSES:
            raise re.error(f"there is no class {part[0]}")
        return _POSIX_CLASSES.get(part[1], part[0])

    return re.sub(r"(?s)\\.|\[:(\w+):\]", ranges, match[1]) + "]" if match[1] else match[0]


@lru_cache(maxsize=32)
def _for_regex(spelled: str) -> Any:
    import regex  # It takes 20 ms, which a call that searches nothing does not pay.

    try:
        return regex.compile(spelled, regex.V0, cache_pattern=False)
    except RecursionError:
        raise BadInput("the pattern is nested too deeply", "bad-pattern") from None


def _size(part: Any) -> int:
    """How many parts a parse tree has once its repeats are written out."""
    if not isinstance(part, _parser.SubPattern | tuple | list):
        return 0
    if isinstance(part, tuple) and str(part[0]) in _REPEATS:
        least, _, body = part[1]
        return int(least + 1) * _size(body)
    return sum(map(_size, part)) + (1 if isinstance(part, tuple) else 0)


def _with_flags(tree: Any, flags: int) -> str:
    """A parse tree, spelled for `regex` under these flags."""
    folds = flags & re.IGNORECASE and not flags & re.ASCII  # `_spell_set` folds ASCII by itself.
    return f"(?{'i' if folds else '-i'}:{_spell(tree, flags)})"


def _spell(tree: Any, flags: int) -> str:
    return "".join(_spell_part(str(kind), value, flags) for kind, value in tree)


def _spell_part(kind: str, value: Any, flags: int) -> str:
    match kind, value:
        case "LITERAL", _:
            return _spell_set([(kind, value)], flags)
        case "NOT_LITERAL", _:
            return _spell_set([("NEGATE", None), ("LITERAL", value)], flags)
        case "IN", _:
            return _spell_set(value, flags)
        case "ANY", _:
            return "(?s:.)" if flags & re.DOTALL else "."
        case "AT", _:
            return _spell_anchor(str(value), flags)
        case "BRANCH", (_, branches):
            return f"(?:{'|'.join(_spell(branch, flags) for branch in branches)})"
        case "SUBPATTERN", (number, added, removed, body):
            if added & re.UNICODE:
                removed |= re.ASCII
            inner = _with_flags(body, (flags | added) & ~removed)
            return f"({inner})" if number else inner
        case _, (least, most, body) if kind in _REPEATS:
            count = f"{least},{'' if most == _parser.MAXREPEAT else most}"
            return f"(?:{_spell(body, flags)}){{{count}}}{_REPEATS[kind]}"
        case "ATOMIC_GROUP", _:
            return f"(?>{_spell(value, flags)})"
        case "ASSERT" | "ASSERT_NOT", (direction, body):
            start = "(?<" if direction < 0 else "(?"
            return f"{start}{'=' if kind == 'ASSERT' else '!'}{_spell(body, flags)})"
        case "GROUPREF", _:
            return rf"(?i:\g<{value}>)" if flags & re.IGNORECASE else rf"\g<{value}>"
        case "GROUPREF_EXISTS", (number, yes, no):
            return f"(?({number}){_spell(yes, flags)}|{_spell(no or (), flags)})"
        case "FAILURE", _:
            return "(?!)"
    raise ValueError(f"surrogate does not know its {kind}")


def _spell_set(members: Any, flags: int) -> str:
    """One character out of a set. `regex` gets no set inside a set, and no shorthand."""
    ranges, held, alternatives, is_negated = [], "", [], False
    for kind, value in members:
        if str(kind) == "NEGATE":
            is_negated = True
        elif str(kind) != "CATEGORY":
            ranges.append(value if str(kind) == "RANGE" else (value, value))
        elif "_NOT_" in str(value):
            alternatives.append(f"(?-i:[^{_category(value, flags)}])")
        elif flags & re.IGNORECASE:
            alternatives.append(f"(?-i:[{_category(value, flags)}])")
        else:
            held += _category(value, flags)
    if flags & re.IGNORECASE:
        # These letters have other cases for `re` than for `regex`.
        alike = [_LETTERS_I]
        if flags & re.ASCII:
            alike = [chr(code) + chr(code).upper() for code in range(ord("a"), ord("z") + 1)]
        for letters in alike:
            if any(low <= ord(letter) <= high for low, high in ranges for letter in letters):
                ranges += [(ord(letter), ord(letter)) for letter in letters]
    held += "".join(
        rf"\U{low:08x}" if low == high else rf"\U{low:08x}-\U{high:08x}" for low, high in ranges
    )
    if not alternatives:
        return f"[^{held}]" if is_negated else f"[{held}]"
    either = "|".join([*alternatives, f"[{held}]"] if held else alternatives)
    return f"(?:(?!{either})(?s:.))" if is_negated else f"(?>{either})"


def _category(name: object, flags: int) -> str:
    usual, in_ascii = _CATEGORIES[str(name).rpartition("_")[2]]
    return in_ascii if flags & re.ASCII else usual


def _spell_anchor(name: str, flags: int) -> str:
    word = f"(?-i:[{_category('WORD', flags)}])"
    boundary = f"(?<={word})(?!{word})|(?<!{word})(?={word})"
    return {
        "AT_BEGINNING": "(?m:^)" if flags & re.MULTILINE else "^",
        "AT_END": "(?m:$)" if flags & re.MULTILINE else "$",
        "AT_BEGINNING_STRING": r"\A",
        "AT_END_STRING": r"\Z",
        "AT_BOUNDARY": f"(?:{boundary})",
        # Before Python 3.14, `\B` does not match an empty text.
        "AT_NON_BOUNDARY": f"(?!{boundary})" if re.match(r"\B", "") else rf"(?!{boundary}|\A\Z)",
    }[name]


@lru_cache
def _needed_words(expression: re.Pattern[str]) -> tuple[str, ...]:
    tree = _parser.parse(expression.pattern, expression.flags)
    return tuple(_needed_by(tree, bool(expression.flags & re.IGNORECASE)))


def _needed_by(sequence: Any, ignores_case: bool) -> list[str]:
    """The needed words of a parse tree. All its parts are needed, so the longest is taken."""
    options: list[list[str]] = []
    word = ""
    for operation, value in sequence:
        if operation == _parser.LITERAL and (value < 128 or not ignores_case):
            word += chr(value)
            continue
        options.append([word])
        word = ""
        if operation == _parser.BRANCH:
            branches = [_needed_by(branch, ignores_case) or [""] for branch in value[1]]
            options.append([word for branch in branches for word in branch])
        elif operation == _parser.SUBPATTERN and not (value[1] or value[2]):  # It sets no flags.
            options.append(_needed_by(value[3], ignores_case) or [""])
    best = max([*options, [word]], key=lambda words: min(map(len, words)))
    return best if all(best) else []
