"""Reads the text before the cursor: a prompt, a question, or a command line that is half typed.

This is the last resort, where the terminal cannot tell. Every call compiles its patterns anew, and
one with glyphs takes up to a millisecond. So a plain test comes first wherever it can rule a
pattern out.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto

from surrogate.model import text
from surrogate.model.screen import Screen, Style, unwrapped
from surrogate.store.session_state import SessionState

_SECRET_WORD = (
    r"pass(word|phrase|code|wort)|\bpin\b|verification code|one-time code|\b[ot]?otp\b"
    r"|(?<![a-z])(token|secret|(api|access|private|license|encryption)[ _-]?key)(?![a-z])"
    r"|mot de passe|contraseña|senha|kennwort|wachtwoord|hasło|пароль|密码|密碼|パスワード|암호"
)
# Every ASCII word above must hold one of these.
_SECRET_CLUES = ("pass", "pin", "code", "otp", "token", "secret", "key", "senha", "wort", "woord")
_PATH = r"~|/\w|[\w.-]+/[\w.-]*$"
_ABOUT_IT = r" (name|id|label|file|path|type|scope|length)\b"
# A request for input ends in a colon or the like. A hint in brackets may follow, and so may the
# asterisks that hide what has been typed.
_ASKS_FOR_INPUT = r"[:：?›]\s*([\[(][^\])]{0,40}[\])]\s*)?[*•●]*\s*$"
_SAYS_MASKED = r"(?i)\b(input|typing|it) (is|will be) (masked|hidden)|will not be (shown|echoed)"
_SHOWS_MASKS = r"[:：?›>]\s*[•●]{2,}$|^[^$#%>❯]*[:：?›]\s*\*{3,}$"
MASKS = "*•●∙·"
LONGEST_PROMPT = 400
_YES_NO = r"(?i)[\[(]\s*(y|yes|j|o|s)\s*[/,|]\s*\[?(n|no)\b[^\n]{0,40}[\])]|\(Y\)es/\(N\)o"
_YES_OR_NO = r"(?i)\(\[?y(es)?\]? or \[?no?\]?\)\s*$"  # gdb and Emacs ask like this.
_PAGER = r"(?i)^(:|\(END\)|--More--.*|lines \d+-\d+.*|.*\(press (h|q|return).*)$"
_ANY_KEY = r"(?i)\b(press|hit) (any key|enter|return)"
_REPL = r"(>>>|\.\.\.|In \[\d+\]:|\((i?pdb|gdb|lldb)\+*\)|[\w:.()*-]*>|\w+[=-][#>])\s?$"
_KNOWN_REPL = (
    r">>>|\.\.\.|In \[\d+\]:|\((i?pdb|Pdb|gdb|lldb)\+*\)|\w+[=-][#>]"
    r"|(ipdb|sqlite|mysql|ghci|sftp|gnuplot|octave:\d+|irb\(\w+\)[\d:]*|[\d.]+:\d+)>"
)
_LOGIN = r"(\(\S+\) )?(\[?[\w.-]+@[\w.-]+[: ][^$#%>]*|-?(ba)?sh-[\d.]+)[$#%>] "
_SHELL_SIGNS = "$#%>❯➜»λ"
# This finds a prompt's sign, such as `$`, with text after it. A `>` counts if it closes a word, but
# not as part of an arrow or of <name>.
_SIGN_THEN_TEXT = r"(?:[$#%❯›]|^>|(?<![\s=-])>)(?= +\S)"
_BRACKETS = r"\[[^\[\]]*\]|\([^()]*\)|\{[^{}]*\}"
_READS = r"\b(?:read|vared)\b[^;&|]*"
SHORTEST_PROMPT = 3  # A person's text could end in a prompt of fewer characters by chance.
OWN_END = 20  # Surrogate's own text is found by this many of its last characters.


def is_secret(line: str) -> bool:
    """Whether the line asks for a secret, by its words or by the asterisks that it shows."""
    line = line[-LONGEST_PROMPT:]
    if line.endswith(tuple(MASKS)) and re.search(_SHOWS_MASKS, line):
        return True
    if "> " in line and re.fullmatch(rf"[\w ]+> [{MASKS}]*", line):
        return names_a_secret(line)
    if is_yes_no(line) or any(f"{sign} " in line for sign in "$#%>❯"):
        # A prompt's sign means that this is a command line.
        return False
    return bool(re.search(_SAYS_MASKED, line)) or (invites_an_answer(line) and names_a_secret(line))


def names_a_secret(line: str) -> bool:
    """Whether the line names a secret. A path, such as ~/password-reset, does not count."""
    if line.isascii() and not any(clue in line.lower() for clue in _SECRET_CLUES):
        return False
    words = (word for word in line[-LONGEST_PROMPT:].split() if not re.match(_PATH, word))
    return bool(re.search(f"(?i)(?:{_SECRET_WORD})(?!{_ABOUT_IT})", " ".join(words)))


def is_yes_no(line: str) -> bool:
    if " or " in line and re.search(_YES_OR_NO, line[-200:]):
        return True
    return "/" in line and bool(re.search(_YES_NO, line[-200:]))


def is_question(line: str) -> bool:
    line = line.rstrip()
    return line.endswith(("?", "？", "read>")) or is_yes_no(line)  # fish prompts with `read>`.


def is_shell_prompt(line: str) -> bool:
    """Whether the line ends in a prompt's sign, such as `$`."""
    line = line.rstrip()
    return line.endswith(tuple(_SHELL_SIGNS)) and not is_question(line) and not is_percent(line)


def starts_with_login(line: str) -> bool:
    """Whether the line starts with a prompt such as `me@box:~$ `, which no agent draws."""
    return bool(re.match(_LOGIN, line[:LONGEST_PROMPT]))


def invites_an_answer(line: str) -> bool:
    """Whether the line asks for input. Libraries such as inquirer put the question mark first."""
    asks = line.startswith("? ") or re.search(_ASKS_FOR_INPUT, line[-LONGEST_PROMPT:])
    return bool(asks) or is_question(line)


def has_answer(line: str) -> bool:
    """Whether text follows a question, as in `Branch: main`. A hint in brackets is no answer."""
    line = re.sub(r"<\w+> ", "", line[-LONGEST_PROMPT:]).rstrip()  # That names a key, as in <RET>.
    is_open = line.endswith((":", "：", "?", "？", "›", ">", "]", ")")) or is_yes_no(line)
    return not is_open and bool(re.search(r"\w[\])'\"]? ?[:：?？›>] +\S", line))


def is_continuation(screen: Screen) -> bool:
    """Whether a shell wants the rest of a command, such as a closing quote."""
    line = screen.before_cursor
    if not line.endswith("> "):
        return False
    if re.fullmatch(r"(\w+ )*([db]?quote|heredoc|cmdsubst|pipe|for|while|if|then|subsh)> ", line):
        return True
    earlier = (row for row in reversed(screen.rows[: screen.cursor_y]) if not row.startswith(">"))
    return line == "> " and bool(re.search(r"[$#%] \S", next(earlier, "")))


def is_repl(line: str) -> bool:
    return bool(line.strip()) and bool(re.fullmatch(r"\s*" + _REPL, line[-200:], re.IGNORECASE))


def is_known_repl(line: str) -> bool:
    return bool(re.fullmatch(_KNOWN_REPL, line.strip()))


def is_repl_with_text(line: str) -> bool:
    prompt = re.match(r"(In \[\d+\]:|\S+) +(?=\S)", line)
    return prompt is not None and prompt[1] != "..." and is_repl(prompt[1])


def is_pager(screen: Screen) -> bool:
    return bool(re.match(_PAGER, screen.before_cursor.strip()))


def wants_more(line: str) -> bool:
    """Whether a program pages its own output, as gdb does. It wants a whole line, not a key."""
    return "--Type <" in line and line.rstrip().endswith("--")


def wants_a_key(screen: Screen) -> bool:
    return any(re.search(_ANY_KEY, row) for row in screen.last_rows(1))


def is_percent(line: str) -> bool:
    """Whether the line ends in a percentage, whose `%` is no prompt's sign."""
    return "%" in line and bool(re.search(r"(^|[\s\[(])\d+(\.\d+)?%$", line[-12:]))


class Line(Enum):
    BLANK = auto()
    PROMPT = auto()  # Nothing follows the prompt.
    TYPED = auto()  # Text follows the prompt.
    QUESTION = auto()
    ANSWER = auto()  # Text follows a question.
    UNCLEAR = auto()


def read_line(screen: Screen) -> Line:
    """What the cursor's line in a shell holds, by its look alone."""
    row = screen.before_cursor
    # The upper row of a two-line prompt can fill the width, and then looks like a wrapped line.
    line = row if row.endswith(" ") and _ends_in_sign(row) else screen.line
    if screen.rows[screen.cursor_y][screen.cursor_index :][:2].strip():
        return Line.TYPED  # Text follows the cursor. A right-hand prompt would be further away.
    if not line.strip():
        return Line.BLANK
    if any(line.strip() in call and _is_quoted(line, call) for call in reads_above(screen)):
        return Line.QUESTION
    if any(map(line.startswith, _questions_with_defaults(screen))):
        return Line.ANSWER
    if has_typing(line):
        return Line.PROMPT if _ends_in_last_prompt(screen, line) else Line.TYPED
    if _ends_in_sign(line):
        return Line.PROMPT
    if invites_an_answer(line):
        return Line.QUESTION
    if _is_plain_after_colour(screen):
        return Line.TYPED
    if has_answer(line) and line[0].isalpha():
        return Line.ANSWER
    if " " in line.strip() and not line.endswith((" ", "]", ")")):
        return Line.TYPED  # Even a prompt with no sign ends in a space.
    # A prompt with no sign starts with a path or a symbol. A builtin's question starts with a word.
    is_place = re.match(r"\S*[/~@]|[^\w\s]", line.lstrip())
    return Line.PROMPT if is_place and re.search(r"[^;&|({\s] +$", line) else Line.UNCLEAR


def has_typing(line: str) -> bool:
    """Whether text follows a prompt's sign."""
    if " " not in line.rstrip():
        return False
    if line.endswith(("❯ ", "› ", "» ", "➜ ", "λ ")):
        return False  # Nobody types these, so the whole line is the prompt.
    if re.fullmatch(r"[\w ,]+ [$#%] .*[:?] ?", line):
        return False  # It is a question, such as "Enter # of copies: ".
    line = re.sub(r"^<[^<>]*>", "", line)
    signs = [s for s in re.finditer(_SIGN_THEN_TEXT, line) if not is_percent(line[: s.end()])]
    if not signs:
        return " > " in line.rstrip() and not line.endswith(("> ", "$ ", "% "))
    # A sign in brackets, as in `[$ prod] > `, only adorns a prompt that ends in a later one.
    around = (b for b in re.finditer(_BRACKETS, line) if b.start() < signs[0].start() < b.end())
    brackets = next(around, None)
    return not (brackets and re.fullmatch(r"[^$#%>❯›]*[$#%>❯›] ?", line[brackets.end() :]))


def reads_above(screen: Screen) -> list[str]:
    """The calls of `read` in the last command line above the cursor."""
    rows = "".join([*screen.scrollback, *screen.rows])
    if "read" not in rows and "vared" not in rows:  # This spares most looks the patterns.
        return []
    return re.findall(_READS, next(_command_lines_above(screen), ""))


def _questions_with_defaults(screen: Screen) -> list[str]:
    """The prompts of the calls above that open their line with text in it."""
    calls = (call for call in reads_above(screen) if re.search(r"^vared|\s-\w*i", call))
    return [found[2] for call in calls if (found := re.search(r"""-\w*p ?(['"])(.+?)\1""", call))]


def extends(line: str, prompt: int | None) -> bool:
    """Whether words follow the prompt with this digest. A branch in brackets is no word."""
    if prompt is None or line.rstrip().endswith((")", "]")):
        return False
    starts = (line[: space.start()] for space in re.finditer(r" +\S", line))
    return prompt in map(text.digest_of_words, starts)


def is_covered(screen: Screen) -> bool:
    """Whether output has moved the cursor off a prompt. The line may hold text that is not seen."""
    return not screen.line.strip() and any(_command_lines_above(screen))


def _command_lines_above(screen: Screen) -> Iterator[str]:
    above = unwrapped([*screen.scrollback, *screen.rows[: screen.cursor_y]], screen.width)
    return filter(has_typing, reversed(above))


def _ends_in_last_prompt(screen: Screen, line: str) -> bool:
    """Whether the line ends in the prompt of an earlier command.

    Output with no line end stands before the next prompt, and may hold a sign itself.
    """
    for earlier in _command_lines_above(screen):
        sign = re.search(_SIGN_THEN_TEXT, earlier)
        if sign and sign.end() > SHORTEST_PROMPT and line.endswith(earlier[: sign.end() + 1]):
            return True
    return False


def own_text(screen: Screen, stored: SessionState) -> str:
    """What surrogate typed here with no Enter, if it is still before the cursor."""
    line, shown = stored.get("line", ""), screen.line
    if not line:
        return ""
    from surrogate.audit.redact import MASK  # Most looks do without this slow import.

    end = text.squeezed(line.rpartition(MASK)[2])[-OWN_END:]
    still_shows = text.squeezed(shown).endswith(end) if end else not _ends_in_sign(shown)
    return line if still_shows else ""


def is_all_ours(screen: Screen, stored: SessionState) -> bool:
    """Whether surrogate typed everything that stands after the prompt."""
    from surrogate.audit.redact import MASK

    if MASK in own_text(screen, stored):
        return True
    rest, own = screen.line.rstrip(), text.squeezed(stored.get("line", ""))
    # Take the text off the line from its end. What is left must be the prompt, or the line as
    # surrogate's other keys left it.
    for character in reversed(own):
        if not rest or text.digest_of_words(rest) == stored.get("edited"):
            return True
        if not rest.endswith(character):
            return False
        rest = rest[:-1].rstrip()
    is_prompt = not has_typing(rest + " ") or _ends_in_last_prompt(screen, rest + " ")
    return (bool(own) and is_prompt) or text.digest_of_words(rest) == stored.get("edited")


def framed_rows(screen: Screen) -> int:
    """How many rows above the cursor's a line down the left joins to the prompt."""
    corners = "".join(row[:1] or " " for row in screen.rows[: screen.cursor_y + 1])
    frame = re.search(r"[╭┌┏][│├┃┣]*[╰└┗]$", corners)
    return len(frame[0]) - 1 if frame else 0


def prompt_digests(screen: Screen) -> list[int]:
    """Digests of the prompt's first word and first character, for `follows_prompt`."""
    word = (screen.before_cursor.split() or [""])[0]
    return [text.digest(word), text.digest(word[:1])]


def follows_prompt(line: str, digests: list[int]) -> bool:
    """Whether this is a command line typed at the prompt with these digests.

    Only the start is compared, since the rest of a prompt changes with the folder.
    """
    first = (line.split() or [""])[0]
    if not digests:
        return has_typing(line)
    word, character = digests
    return text.digest(first) == word or (text.digest(first[:1]) == character and has_typing(line))


def _ends_in_sign(line: str) -> bool:
    return is_shell_prompt(line) or line.endswith("› ")


def _is_quoted(prompt: str, call: str) -> bool:
    return bool(re.search(rf"""['"?]\s*{re.escape(prompt.strip())}\s*['"]""", call))


def _is_plain_after_colour(screen: Screen) -> bool:
    """Whether a plain word was typed after an all-coloured prompt, such as `➜  src git:(main) `."""
    row, styles = screen.before_cursor, screen.styles[screen.cursor_y]
    shown = [(c, style) for c, style in zip(row, styles, strict=False) if not c.isspace()]
    if not shown or shown[0][0].isascii() or not shown[0][1].colour:
        return False
    words = [style for c, style in shown if c.isalnum()]
    return bool(words) and words[0] != Style() and words[-1] == Style()
