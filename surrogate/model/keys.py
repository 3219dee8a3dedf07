"""Key names to bytes, and bytes back to the presses that a program will take them for."""

import re
from typing import NamedTuple

ENTER = b"\r"
ESCAPE = b"\x1b"
BACKSPACE, KILL_LINE = b"\x7f", b"\x15"
# At an empty line, these keys leave vi's command mode. In any other mode they undo each other.
INSERT_MODE = b"i" + BACKSPACE
# If a program takes this as keys, only the 2 stays. If it takes it as a paste, the 1 stays too.
PASTE_PROBE = b"1" + BACKSPACE + b"2"
# These empty an agent's box. No agent takes a surplus one for an answer, or for quitting.
TO_END, DELETE_ROW = b"\x05", KILL_LINE + BACKSPACE
INSERT, DELETE, END = b"\x1b[2~", b"\x1b[3~", b"\x1b[F"
DELETE_NEXT_ROW = b"\x0b" + DELETE  # C-k, and then Delete.
LINE_KEYS = ("\x05", "\x0b", "\x15")  # These are C-e, C-k and C-u.
RESERVED = "\x03\x04\x1a\x1c"  # These can stop or end a program.

_SINGLE_BYTE = {"enter": 13, "tab": 9, "space": 32, "escape": 27, "esc": 27, "bspace": 127}
_CURSOR = {"up": "A", "down": "B", "right": "C", "left": "D", "end": "F", "home": "H"}
_FIRST_FUNCTION = {"f1": "P", "f2": "Q", "f3": "R", "f4": "S"}
_NUMBERED = {"ic": 2, "insert": 2, "dc": 3, "delete": 3}
_NUMBERED |= {"ppage": 5, "pageup": 5, "pgup": 5, "npage": 6, "pagedown": 6, "pgdn": 6}
_NUMBERED |= {"f5": 15, "f6": 17, "f7": 18, "f8": 19, "f9": 20, "f10": 21, "f11": 23, "f12": 24}
_SYNONYMS = {"btab": "S-Tab", "backspace": "BSpace", "kpenter": "Enter"}
_CONTROL_OF = {" ": 0, "2": 0, "3": 27, "4": 28, "5": 29, "6": 30, "7": 31, "8": 127}
_CONTROL_OF |= {"?": 127, "/": 31, "-": 31}
_SHIFT, _ALT, _CTRL, _SUPER = 1, 2, 4, 8
_MODIFIERS = {"s": _SHIFT, "m": _ALT, "a": _ALT, "c": _CTRL, "^": _CTRL}
_BOUND_MODIFIERS = {"shift": _SHIFT, "ctrl": _CTRL, "control": _CTRL}
_BOUND_MODIFIERS |= dict.fromkeys(("alt", "opt", "option", "meta"), _ALT)
_BOUND_MODIFIERS |= dict.fromkeys(("cmd", "command", "super", "win"), _SUPER)
_BOUND_NAMES = {"return": "enter", "backspace": "bspace"}

_MODIFIER = r"(?i)(?:[cms]-|(?:ctrl|control|alt|meta|shift)[-+]|\^)(?=.)"
_ENCODED = r"\x1b\[(?:([0-9:;]*)u|27;([0-9]+);([0-9]+)~|([0-9;]*)_)"
_PRESS = r"(?s)\x1b\[[0-?]*[ -/]*[@-~]|\x1bO.|\x1b[^\x1b]?|[\x00-\x1f\x7f]|[^\x00-\x1f\x7f]+"


class Key(NamedTuple):
    data: bytes
    is_text: bool  # The word names no key, so it is typed as it stands.


def parse(word: str, application_cursor: bool = False) -> Key:
    """The key that one argument of `send` names, in tmux's spelling."""
    if re.fullmatch(r"0x[0-9a-fA-F]{1,6}", word) and _is_character(code := int(word, 16)):
        return Key(chr(code).encode(), is_text=code >= 0x80)
    name, modifiers = word, 0
    while prefix := re.match(_MODIFIER, name):
        modifiers |= _MODIFIERS[prefix[0][0].lower()]
        name = name[prefix.end() :]
    if synonym := _SYNONYMS.get(name.lower()):
        return parse(word[: -len(name)] + synonym, application_cursor)
    sequence = _named(name, modifiers, application_cursor)
    return Key(word.encode(), True) if sequence is None else Key(sequence.encode(), False)


def of_binding(binding: str) -> bytes | None:
    """The bytes of a key or chord in an agent's settings, such as `ctrl+enter` or `ctrl+x s`.

    None if the name is unknown, or if it would only type a character.
    """
    strokes = [_bound_stroke(name) for name in binding.lower().split()]
    if not strokes or not all(strokes) or is_text(strokes[0]):
        return None
    return "".join(strokes).encode()


def presses(data: bytes) -> list[str]:
    """Runs of text and single keys, with every newer key encoding turned into the classic one."""
    typed = data.decode(errors="replace")
    classic = re.sub(_ENCODED, _decoded, typed) if ESCAPE in data else typed
    return re.findall(_PRESS, classic)


def is_text(press: str) -> bool:
    return press[0] >= " " and press[0] != "\x7f"


def submits(press: str) -> bool:
    """Whether an agent may take this press for 'send the box'."""
    return press[-1] in "\r\n\t" or press == "\x1bOM"


def only_empty_box(data: bytes) -> bool:
    """Whether these are just the keys that empty an agent's box."""
    allowed = {*LINE_KEYS, *(key.decode() for key in (BACKSPACE, DELETE, INSERT))}
    return {*presses(data)} <= allowed


def unfinished_escape(data: bytes) -> str:
    """The end of `data`, if the next input could complete it into an encoded key."""
    _, escape, rest = data.rpartition(ESCAPE)
    return (escape + rest).decode() if escape and re.fullmatch(rb"(\[[0-9:;]*)?", rest) else ""


def line_after(line: str, data: bytes) -> str:
    """What a line editor holds after `data`, if it held `line`. An entered line ends in LF."""
    for press in presses(data):
        entered, newline, last = line.rpartition("\n")
        if is_text(press):
            line += press
        elif press in ("\r", "\n"):
            line += "\n"
        elif press in ("\x7f", "\b"):
            line = entered + newline + last[:-1]
        elif press == "\x17":
            line = entered + newline + re.sub(r"\S*\s*$", "", last, count=1)
        elif press == "\x15":
            line = entered + newline
    return line


def _bound_stroke(name: str) -> str:
    """One stroke of a binding, or "" if its name is unknown.

    With a modifier it is in kitty's encoding, which alone tells C-j and C-Enter from Enter.
    """
    *held, key = re.split(r"\+(?=.)", name)
    if not {*held} <= _BOUND_MODIFIERS.keys():
        return ""
    key, modifiers = _BOUND_NAMES.get(key, key), sum({_BOUND_MODIFIERS[each] for each in held})
    if code := _SINGLE_BYTE.get(key) or (len(key) == 1 and key.isprintable() and ord(key)):
        return f"\x1b[{code};{modifiers + 1}u" if modifiers else chr(code)
    return _named(key, modifiers, application_cursor=False) or ""


def _named(name: str, modifiers: int, application_cursor: bool) -> str | None:
    lower = name.lower()
    if letter := _CURSOR.get(lower) or _FIRST_FUNCTION.get(lower):
        if modifiers:
            return f"\x1b[1;{modifiers + 1}{letter}"
        return ("\x1bO" if application_cursor or lower in _FIRST_FUNCTION else "\x1b[") + letter
    if number := _NUMBERED.get(lower):
        return f"\x1b[{number};{modifiers + 1}~" if modifiers else f"\x1b[{number}~"
    if lower in _SINGLE_BYTE:
        code = _SINGLE_BYTE[lower]
    elif len(name) == 1 and modifiers and name.isprintable():
        code = ord(name)
    else:
        return None
    classic = _classic(code, modifiers)
    modifier_is_lost = modifiers & ~_ALT and classic[-1] == chr(code) and not classic.isupper()
    return f"\x1b[{code};{modifiers + 1}u" if modifier_is_lost else classic


def _classic(code: int, modifiers: int) -> str:
    """What a terminal with no extended keys sends."""
    key = chr(code)
    if key == "\t" and modifiers & _SHIFT:
        key = "\x1b[Z"
    elif modifiers & _CTRL and "@" <= key <= "~":
        key = chr(code & 0x1F)
    elif modifiers & _CTRL:
        key = chr(_CONTROL_OF.get(key, code))
    elif modifiers & _SHIFT and key.isascii():
        key = key.upper()
    return "\x1b" + key if modifiers & _ALT else key


def _decoded(match: re.Match[str]) -> str:
    """The classic form of a key in a newer encoding."""
    if match[4] is not None:  # In win32-input-mode, the third field is the character.
        codes, modifiers = [*match[4].split(";"), "", ""][2:3], "1"
    elif match[1] is not None:  # kitty sends the key, and then the same key on other layouts.
        key, modifiers = [*match[1].split(";"), ""][:2]
        codes = key.split(":")
    else:  # This is xterm's modifyOtherKeys.
        codes, modifiers = [match[3]], match[2]
    numbers = [_number(code) for code in codes if code]
    held = max(0, _number(modifiers.partition(":")[0]) - 1)
    keypad_enter = 57414
    keys = [_classic(13 if n == keypad_enter else n, held) for n in numbers if _is_character(n)]
    return "".join(keys) or match[0]


def _number(digits: str) -> int:
    return int(digits.lstrip("0")[:9] or 0)


def _is_character(code: int) -> bool:
    return code < 0xD800 or 0xDFFF < code < 0x110000
