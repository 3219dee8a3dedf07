"""Checking and cleaning text that goes into a terminal or comes out of one.

Bookends are the tags around a message to an agent. They name its sender and its record.
"""

import codecs
import re
import unicodedata
from typing import BinaryIO

import xxhash

from surrogate.model.errors import BadInput

MAX_BYTES = 128 * 1024
OPENING = "[SURROGATE from="
CLOSING = "[/SURROGATE]"
CONTROL_CHARACTER = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"  # It leaves out tab and line feed.
SENDER = r"[\w+@.-]+"  # An alias, perhaps with its tmux server and its machine.

# These are invisible, so a forger could hide them inside a bookend.
_INVISIBLE = r"[\s\u00ad\u200b-\u200f\u2060\ufeff]*+"
_BOOKEND = rf"(?i)\[(?={_INVISIBLE}/?{_INVISIBLE}{_INVISIBLE.join('surrogate')})"
_CONTROL = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # A CSI sequence.
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # An OSC sequence or another string.
    r"|\x1b[ -/]*[0-~]"
    rf"|{CONTROL_CHARACTER}"
)
_JOINERS = "\u200c\u200d"
# These are invisible too, though Unicode does not class them as format characters.
_BLANKS = "\u034f\u115f\u1160\u2028\u2029\u3164\uffa0"


def checked(text: object) -> str:
    """The text, if it is within the limits for typing."""
    if not isinstance(text, str):  # A Python caller may pass on a reply that was None.
        raise BadInput(f"the text must be a str, not {type(text).__name__}")
    try:
        size = len(text.encode())
    except UnicodeEncodeError as error:
        raise BadInput(
            f"the text is not valid UTF-8 at character {error.start + 1}", "invalid-utf8"
        ) from None
    if size > MAX_BYTES:
        raise too_long()
    if not text.strip():
        raise BadInput("the text is empty", "empty-text")
    return text


def read(stream: BinaryIO) -> str:
    """A file's or a pipe's text, less its last line end. `checked` names what is not UTF-8."""
    limit = MAX_BYTES + len(b"\xef\xbb\xbf\r\n")
    data = stream.read(limit + 1)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise BadInput("the text is saved as UTF-16; save it as UTF-8", "invalid-utf8")
    if len(data) > limit:
        raise too_long()
    return data.decode("utf-8-sig", "surrogateescape").removesuffix("\n").removesuffix("\r")


def too_long() -> BadInput:
    return BadInput(
        "the text is over 128 KiB; type only the path of a file that has it", "too-long"
    )


def with_breaks(text: str, keep: bool) -> str:
    """The text with each line break as LF, or without `keep` each break and tab as a space."""
    for line_break in ("\r\n", "\r", "\u2028", "\u2029"):
        text = text.replace(line_break, "\n")
    return text if keep else text.replace("\n", " ").replace("\t", " ")


def bookended(text: str, sender: str, record_id: str, work_id: str = "") -> str:
    work = " work=" + re.sub(r"[^A-Za-z0-9_.:/#-]", "_", work_id[:64]) if work_id else ""
    return f"{OPENING}{sender} id={record_id}{work}] {without_bookends(text)} {CLOSING}"


def without_bookends(text: str) -> str:
    """The text, with whatever could pass for a bookend made harmless."""
    return re.sub(_BOOKEND, "(", text) if "[" in text else text


def carries(text: str, record_id: str) -> bool:
    """Whether the text holds the bookend of this record, however a screen wrapped it."""
    return bool(re.search(rf"\[SURROGATEfrom={SENDER}id={record_id}", squeezed(text)))


def bookend_id(text: str) -> str | None:
    """The id in a message's first bookend, if it has one."""
    found = re.search(rf"{re.escape(OPENING)}\S+ id=(\w+)", text)
    return found[1] if found else None


def plain(text: str) -> str:
    """The text without control sequences, so that it is safe to print."""
    return _CONTROL.sub("", text)


def legible(text: str) -> str:
    """The text without control sequences, and with invisible characters spelled as `\\u202e`."""
    text = plain(text)
    if text.isascii():
        return text
    pairs = zip(f" {text}", text, strict=False)
    return "".join(ascii(c)[1:-1] if _is_invisible(c, before) else c for before, c in pairs)


def spelled_out(text: str) -> str:
    """As `legible`, but with controls spelled too. A command could hide a part in a sequence."""
    return legible(re.sub(CONTROL_CHARACTER, lambda c: ascii(c[0])[1:-1], text))


def _is_invisible(character: str, before: str) -> bool:
    if character in _JOINERS:  # Emoji and some scripts need a joiner after one of their characters.
        return before.isascii() or before in _JOINERS
    return character in _BLANKS or unicodedata.category(character) == "Cf"


def on_host(host: str | None, session: str | None) -> str:
    """Spell a session as `host:name`. One on another tmux server has its host in its name."""
    return str(session) if re.match(r"tmux/.+:", session or "") else f"{host}:{session}"


def shortened(text: str, most: int) -> str:
    """The text in at most so many characters, with a sign if it is cut."""
    return text if len(text) <= most else f"{text[: most - 1]}…"


def squeezed(text: str) -> str:
    """The text without white space, so that it compares equal however a screen wrapped it."""
    return "".join(text.split())


def digest(text: str) -> int:
    return xxhash.xxh64_intdigest(text.encode(errors="replace"))


def looks_like_command(text: str) -> bool:
    """Whether a message of several lines starts as a slash command does.

    A person's message from the page has no bookends. This one gets them, or its agent would run it.
    """
    return "\n" in text and bool(re.match(r"/[a-zA-Z][\w:-]*\s", text))


def digest_of_words(text: str) -> int:
    """A digest that ignores white space, so that a text is known again however it is wrapped."""
    return digest(squeezed(text))
