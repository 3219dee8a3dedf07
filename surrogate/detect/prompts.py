"""What the text before the cursor looks like. The last resort, where the terminal cannot tell.

Every command compiles its patterns anew, and one with glyphs takes up to a millisecond. So a plain
test comes first wherever it can rule a pattern out.
"""

import re

from surrogate.model.screen import Screen

_SECRET_WORD = (
    r"pass(word|phrase|code|wort)|\bpin\b|verification code|one-time code|\b[ot]?otp\b"
    r"|(?<![a-z])(token|secret|(api|access|private|license|encryption)[ _-]?key)(?![a-z])"
    r"|mot de passe|contraseña|senha|kennwort|wachtwoord|hasło|пароль|密码|密碼|パスワード|암호"
)
# Every ASCII word above must hold one of these.
_SECRET_CLUES = ("pass", "pin", "code", "otp", "token", "secret", "key", "senha", "wort", "woord")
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
    words = (
        word
        for word in line[-LONGEST_PROMPT:].split()
        if not re.match(r"~|/\w|[\w.-]+/[\w.-]*$", word)
    )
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
