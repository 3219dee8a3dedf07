"""How a sign-in link is written, and how it is masked wherever a terminal is read back.

Agents can read any pane, so a link that showed there would let them act as the person. A journal's
writer imports this, so it needs nothing outside the standard library.
"""

import re

# A token is known by both of its ends, since a reading can start or stop in its middle.
OPENING, CLOSING = "sglink_", "_knilgs"
KEY_OPENING = "sgkey_"  # A browser's key starts with this. No terminal ever shows one.
# A QR code draws its blank cells with this no-break space, which tells it from other block art.
BLANK = "\xa0"

_BODY = r"(?>(?:\s*+[A-Z2-7]){1,64})"
_SPACE = r"\s*+"
_TOKEN = (
    rf"{_SPACE.join(OPENING)}({_BODY})",
    rf"{_SPACE.join(reversed(CLOSING))}({_BODY})",  # This one is sought in the reversed text.
)
_BLOCKS = rf"[▀▄█{BLANK} \n]{{16,}}"


def masked(text: str, is_wrapped: bool = True) -> str:
    """The text with each token and QR code blotted out. Every character keeps its place.

    Without `is_wrapped` the first search does not join the lines, which saves time in a flood.
    """
    joined = text.replace("\n", "") if is_wrapped else text
    if "_" in text and (OPENING in joined or CLOSING in joined):
        forward, backward = _TOKEN
        text = re.sub(forward, _without_body, text)
        text = re.sub(backward, _without_body, text[::-1])[::-1]
    if BLANK in text and "▄" in text:
        text = re.sub(_BLOCKS, _without_code, text)
    return text


def masked_rows(rows: list[str]) -> list[str]:
    whole = "\n".join(rows)
    return rows if (safe := masked(whole)) == whole else safe.split("\n")


def _without_body(token: re.Match[str]) -> str:
    return token[0].removesuffix(token[1]) + re.sub(r"\S", "*", token[1])


def _without_code(run: re.Match[str]) -> str:
    is_code = all(cell in run[0] for cell in ("▀", "▄", "█", BLANK))
    return re.sub("[^ \n]", "░", run[0]) if is_code else run[0]
