"""Masks the secrets in text that was taken from a screen.

A screen wraps and cuts a secret, so the whole screen is searched, and not only the text. Mask a
text before shortening it.
"""

import re
import sys
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import groupby

from surrogate.agents.interface import Option, ToolRequest
from surrogate.agents.profiles import Profile
from surrogate.audit import wrapped_secrets
from surrogate.audit.redact import TOKEN_PREFIXES, Span, redact
from surrogate.audit.wrapped_secrets import TELLING, Layout
from surrogate.detect.dialog import Dialog
from surrogate.model import sign_in_links
from surrogate.model.screen import Screen, index_at, unwrapped, without_blank_end
from surrogate.model.text import squeezed

# In a window of more than WIDE columns, opencode keeps SIDE_PANEL columns on the right for a panel.
WIDE, SIDE_PANEL = 120, 42
UNWRAPPED = Layout(width=sys.maxsize)  # Each row of such a text is a whole line.


def masked_text(screen: Screen, said: str) -> str:
    """Mask a text from this screen. One of its secrets may start elsewhere on the screen."""
    return _masked(said, _layout_of_text(screen, said), _on_screen(screen))


def masked_dialog(screen: Screen, shown: Dialog, profile: Profile | None) -> Dialog:
    """Mask a dialog for a result or the log. Guards judge the dialog as it is."""
    layout = _layout_of_dialog(screen, shown, profile)
    known = _on_screen(screen) | _in_dialog(screen, shown, layout)
    labels = Layout(screen.width)
    mask = partial(_masked, layout=labels, known=known)
    choices = (
        each._replace(label=mask(each.label), description=mask(each.description))
        for each in shown.choices
    )
    request = shown.request and _masked_request(shown.request, known)
    said = _masked(shown.text, layout, known)
    return shown._replace(text=said, choices=tuple(choices), request=request)


def masked_request(screen: Screen, request: ToolRequest) -> ToolRequest:
    """Mask a request. Its texts are whole, but the screen may tell of a secret in them."""
    return _masked_request(request, _on_screen(screen))


def masked_code(screen: Screen, code: str) -> str:
    """Mask a command or a diff that is whole. The screen may tell of a secret in it."""
    return _masked_code(code, _on_screen(screen))


def _masked_code(code: str, known: frozenset[str]) -> str:
    # A caller approves by what is left, so the masks must leave the syntax in sight.
    return _masked(sign_in_links.masked(code), UNWRAPPED, known)


def _masked_request(request: ToolRequest, known: frozenset[str]) -> ToolRequest:
    mask = partial(_masked_whole, known=known)
    questions = [
        part._replace(
            text=mask(part.text),
            header=mask(part.header),
            options=[Option(*map(mask, option)) for option in part.options],
        )
        for part in request.questions
    ]
    return request._replace(
        command=_masked_code(request.command, known),
        change=None,
        paths=tuple(map(mask, request.paths)),
        plan=mask(request.plan),
        questions=questions,
    )


@lru_cache(maxsize=64)
def _masked_whole(said: str, known: frozenset[str]) -> str:
    safe = redact(sign_in_links.masked(said))
    return wrapped_secrets.with_masks(safe, [*_repeated(safe, known)])


def masked_lines(screen: Screen, shown: Dialog | None, profile: Profile | None) -> list[str]:
    """The screen's scrollback and rows as masked lines. `shown` is the dialog among them."""
    whole, known = "\n".join(_lines(screen)), _on_screen(screen)
    if shown:
        known |= _in_dialog(screen, shown, _layout_of_dialog(screen, shown, profile))
    return redact(_masked(whole, _layout_of_text(screen, whole), known)).split("\n")


@lru_cache(maxsize=16)  # A result, a need and a record all take the same dialog.
def _masked(said: str, layout: Layout, known: frozenset[str]) -> str:
    found = [*wrapped_secrets.spans(said, layout), *_repeated(said, known)]
    return wrapped_secrets.with_masks(said, found)


def _layout_of_text(screen: Screen, said: str) -> Layout:
    has_more = screen.modes.alternate or screen.top > len(screen.scrollback)
    top, own = squeezed(next(filter(None, _lines(screen)), "")), squeezed(said)
    return Layout(screen.width, is_cut_above=has_more and (own.startswith(top) or own in top))


def _layout_of_dialog(screen: Screen, shown: Dialog, profile: Profile | None) -> Layout:
    is_full = bool(profile and 0 < profile.tallest_dialog <= len(shown.rows))
    has_more = any(re.search(r"↓ \d+ more line", row) for row in screen.rows)
    return Layout(screen.width, shown.starts_unseen or not shown.choices, is_full or has_more)


def _rows(screen: Screen) -> list[str]:
    return screen.rows if screen.modes.alternate else [*screen.scrollback, *screen.rows]


def _lines(screen: Screen) -> list[str]:
    """Join the wrapped rows. One that ends in a frame fills the width too, but has not wrapped."""
    lines: list[str] = []
    for is_framed, group in groupby(without_blank_end(_rows(screen)), _ends_in_frame):
        rows = [*group]
        lines += rows if is_framed else unwrapped(rows, screen.width)
    return lines


def _ends_in_frame(row: str) -> bool:
    return bool(re.fullmatch(wrapped_secrets.FRAME, row.rstrip()[-1:]))


@lru_cache(maxsize=1)
def _on_screen(screen: Screen) -> frozenset[str]:
    """The stretches of the screen's secrets, without those that are only guessed at a cut."""
    columns = [("\n".join(rows), width) for rows, width in _columns(_rows(screen), screen.width)]
    found = (_stretches(whole, wrapped_secrets.by_rules(whole, width)) for whole, width in columns)
    return frozenset().union(*found)


def _in_dialog(screen: Screen, shown: Dialog, layout: Layout) -> frozenset[str]:
    """The stretches of a dialog's secrets, with those that are only guessed."""
    whole = shown.text
    main, width = main_column(screen)
    if width < screen.width and shown.across:  # Its text has the panel's words among its own.
        whole, layout = "\n".join(main[y] for y in shown.rows[:-1]), layout._replace(width=width)
    return _stretches(whole, wrapped_secrets.spans(whole, layout))


@lru_cache(maxsize=1)
def main_column(screen: Screen) -> tuple[list[str], int]:
    """The screen's rows without a side panel, and their width."""
    return _columns(screen.rows, screen.width)[0]


def _columns(rows: list[str], width: int) -> list[tuple[list[str], int]]:
    """The rows and their width, or else those of the main part and those of a side panel."""
    edge = width - SIDE_PANEL
    if width > WIDE and any("┃" in row for row in rows):
        parts = [(row[:at], row[at:]) for row in rows for at in [index_at(row, edge - 1)]]
        if not any(side[:3].strip() for _, side in parts):
            return [([main for main, _ in parts], edge), ([side for _, side in parts], SIDE_PANEL)]
    return [(rows, width)]


def _stretches(whole: str, spans: list[Span]) -> frozenset[str]:
    """Every run of `TELLING` characters in these secrets, also one that a row's end divides.

    A secret that is a plain word is left out. Otherwise anyone could hide a command by also giving
    it as a password.
    """
    secrets, done = [""], 0
    for start, end in spans:
        if re.search(r"\w", whole[done:start]):
            secrets.append("")
        secrets[-1] += whole[max(start, done) : end]
        done = max(done, end)
    return frozenset(
        secret[n : n + TELLING]
        for secret in secrets
        if wrapped_secrets.is_random(secret) or secret.startswith(TOKEN_PREFIXES)
        for n in range(len(secret) - TELLING + 1)
    )


def _repeated(said: str, stretches: frozenset[str]) -> Iterator[Span]:
    """Where the text repeats a part of a secret, however it is wrapped there."""
    places = [n for n, character in enumerate(said) if not character.isspace()] if stretches else []
    joined = "".join(said[n] for n in places)
    for n in range(len(joined)):
        if joined[n : n + TELLING] in stretches:
            yield from ((place, place + 1) for place in places[n : n + TELLING])
