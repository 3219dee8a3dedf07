"""The latest fleet and screens, as JSON that is ready for browsers.

A browser asks for what is newer than its own, and waits for that. Nothing is kept for a browser, so
a stalled one costs no memory. A flood only replaces a frame.
"""

import asyncio
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain, count
from typing import Any, NamedTuple

from rich.ansi import AnsiDecoder
from rich.color import Color
from rich.style import Style
from wcwidth import iter_graphemes

from surrogate.fleet.remote_feed import RemoteViewer
from surrogate.fleet.screen_feed import Viewer
from surrogate.model.errors import Error
from surrogate.model.screen import STYLE_CHANGE
from surrogate.model.text import plain, spelled_out
from surrogate.model.views import Card, Fleet, Frame
from surrogate.model.widths import cells
from surrogate.system import json_io
from surrogate.web.markdown import plan_for_page
from surrogate.web.middleware import visible, with_encoded
from surrogate.web.notify_loop import TICK, NotifyLoop

Run = tuple[str, int, dict[str, Any]]  # A piece of a row: its text, cells and attributes.

_MARKS = ("bold", "dim", "italic", "underline", "strike", "reverse", "conceal")
_THEMED = 16  # The page has its own shades for so many colours of the palette.
_TAB = 8

# All times are in seconds.
SCREEN_TICK, ECHO_TICK = 0.05, 0.015
WATCHED_FOR = 3.0  # A screen is followed for this long after a browser last waited for it.
ECHO_WITHIN = 0.1  # After a key, the screen gets every look for this long.
BEHIND_AFTER = 4.0  # With no whole look at the fleet for this long, the page says so.
SHOWN_FOR = 30.0  # With no browser for this long, no cards are made.


class Latest(NamedTuple):
    version: int = 0
    json: bytes = b"null"


class _Screen:
    def __init__(self, viewer: Viewer | RemoteViewer) -> None:
        self.viewer, self.latest = viewer, Latest()
        self.wanted_at, self.touched_at = time.monotonic(), 0.0
        self.touched = threading.Event()


class Feed:
    """Follows the fleet in one thread, and each screen that a browser shows in another."""

    def __init__(self, notify_loop: NotifyLoop) -> None:
        self.fleet, self.is_closing = Latest(), False
        self._notify_loop, self._versions = notify_loop, count(1)
        self._screens: dict[str, _Screen] = {}
        self._cards: dict[Card, bytes] = {}
        self._wanted_at, self._looked_at = 0.0, time.monotonic()
        self._step_now, self._news = threading.Event(), asyncio.Event()

    @property
    def is_behind(self) -> bool:
        return time.monotonic() - self._looked_at > BEHIND_AFTER

    def start(self) -> None:
        self._loop = asyncio.get_running_loop()
        threading.Thread(target=self._follow_fleet, daemon=True).start()

    def want(self, key: str) -> Latest:
        """Note that a browser shows the fleet and perhaps this key's screen, and return that."""
        self._wanted_at = time.monotonic()
        if self.fleet.version == 0:
            self._step_now.set()
        if key and key not in self._screens and (viewer := self._notify_loop.viewer(key)):
            self._screens[key] = screen = _Screen(viewer)
            threading.Thread(target=self._follow, args=(key, screen), daemon=True).start()
        if not (shown := self._screens.get(key)):
            return Latest()
        shown.wanted_at = self._wanted_at
        return shown.latest

    def touch(self, key: object) -> None:
        """Look at this session's screen at once, since an action has changed it."""
        if screen := self._screens.get(str(key)):
            screen.touched_at = time.monotonic()
            screen.touched.set()

    async def news(self, timeout: float) -> None:
        """Wait until the fleet or a screen has changed, or for the timeout."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._news.wait(), timeout)

    def _latest(self, value: object) -> Latest:
        return Latest(next(self._versions), json_io.dumps(value))

    def _encoded(self, fleet: Fleet) -> bytes:
        """The fleet's JSON. Unchanged cards are not encoded again, which halves all the work."""
        known = self._cards
        self._cards = {c: known.get(c) or json_io.dumps(_card_for_page(c)) for c in fleet.sessions}
        rest = visible(fleet._replace(sessions=()).to_dict())
        del rest["sessions"]
        return with_encoded(rest, {"sessions": b"[%s]" % b",".join(self._cards.values())})

    def _wake_browsers(self) -> None:
        def wake() -> None:
            news, self._news = self._news, asyncio.Event()
            news.set()

        self._in_loop(wake)

    def _in_loop(self, call: Callable[[], object]) -> None:
        with suppress(RuntimeError):  # The server has ended.
            self._loop.call_soon_threadsafe(call)

    def _follow_fleet(self) -> None:
        shown: Fleet | None = None
        while not self.is_closing:
            open_screens = self._screens.copy().items()
            urgent = {key for key, screen in open_screens if screen.viewer.has_just_changed}
            if self._notify_loop.step(urgent):
                self._looked_at = time.monotonic()
            if time.monotonic() - self._wanted_at > SHOWN_FOR:
                shown, self.fleet = None, Latest()
            elif (fleet := self._notify_loop.fleet()) != shown:
                shown, self.fleet = fleet, Latest(next(self._versions), self._encoded(fleet))
                self._wake_browsers()
            self._notify_loop.pause(self._step_now.wait)
            self._step_now.clear()

    def _follow(self, key: str, screen: _Screen) -> None:
        """Follow one screen while it is wanted. A host that hangs holds up only this thread."""
        try:
            while (now := time.monotonic()) - screen.wanted_at < WATCHED_FOR:
                awaits_echo = now - screen.touched_at < ECHO_WITHIN
                try:
                    if frame := screen.viewer.new_frame(awaits_echo):
                        screen.latest = self._latest({"key": key, **_frame_for_page(frame)})
                        self._wake_browsers()
                except (Error, OSError) as error:
                    screen.latest = self._latest(visible({"key": key, "trouble": str(error)}))
                    self._wake_browsers()
                    time.sleep(TICK)
                screen.touched.wait(ECHO_TICK if awaits_echo else SCREEN_TICK)
                screen.touched.clear()
        finally:
            self._in_loop(lambda: self._screens.pop(key))


def _card_for_page(card: Card) -> Any:
    """A card with its plan as elements, and with its dialog's control characters spelled out."""
    shown = card.to_dict()
    if card.dialog:
        shown["dialog"] = visible(shown["dialog"], spelled_out)
        shown["diff"] = spelled_out(shown.get("diff", ""))
        if card.dialog.plan:
            shown["plan"] = plan_for_page(shown["dialog"]["plan"])
    return visible(shown)


def _frame_for_page(frame: Frame) -> dict[str, Any]:
    """A screen as rows of runs. Each has its width in cells, as fonts and terminals disagree."""
    screen, style, rows = frame.screen, Style.null(), []
    for styled in screen.styled_rows:
        row: list[Run] = []
        for index, part in enumerate(STYLE_CHANGE.split(styled)):
            if index % 2:
                style = _restyled(style, part)
            else:
                row += [(text, n, _attributes(style)) for text, n in _pieces(row, plain(part))]
        rows.append(row)
    return {
        "rows": rows,
        "width": screen.width,
        "height": frame.height,
        "cursor": [screen.cursor_x, screen.cursor_y] if screen.modes.cursor_visible else None,
        "dialog": frame.dialog_id,
        "question": frame.question,
    }


def _pieces(before: list[Run], text: str) -> Iterator[tuple[str, int]]:
    """Split text into runs of ASCII and other graphemes, such as a flag, and give their widths."""
    if "\t" in text:
        column = sum(width for _, width, _ in before) % _TAB
        text = (" " * column + text).expandtabs(_TAB)[column:]
    pieces: list[str] = []
    runs = re.findall(r"[ -~]+|[^ -~]+", text)
    for piece in chain(*([run] if run.isascii() else iter_graphemes(run) for run in runs)):
        if cells(piece):
            pieces.append(piece)
        elif pieces:
            pieces[-1] += piece
    return ((piece, cells(piece)) for piece in pieces)


@lru_cache(4096)
def _restyled(style: Style, parameters: str) -> Style:
    """The style after an SGR sequence with these parameters."""
    # Rich reads only semicolons, and knows no curly underline and no colour for one.
    classic = re.sub(r"\b([345]8):2:[0-9]*:(?=[0-9]+:[0-9]+:)", r"\1;2;", parameters)
    classic = re.sub(r"\b4:([0-9])", lambda kind: "24" if kind[1] == "0" else "4", classic)
    classic = re.sub(r"(^|;)58;(5;[0-9]+|2(;[0-9]+){3})", r"\g<1>59", classic.replace(":", ";"))
    decoder = AnsiDecoder()
    decoder.style = style
    decoder.decode_line(f"\x1b[{classic or 0}m")
    return decoder.style


@lru_cache(4096)
def _attributes(style: Style) -> dict[str, Any]:
    attributes: dict[str, Any] = {mark: 1 for mark in _MARKS if getattr(style, mark)}
    colours = {"colour": _colour(style.color), "background": _colour(style.bgcolor)}
    return attributes | {name: colour for name, colour in colours.items() if colour is not None}


def _colour(colour: Color | None) -> int | str | None:
    if colour is None or colour.is_default:
        return None
    is_themed = colour.number is not None and colour.number < _THEMED
    return colour.number if is_themed else colour.get_truecolor().hex
