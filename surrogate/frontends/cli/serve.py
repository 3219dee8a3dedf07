"""`serve`: the page, its links, and notices."""

import re
import sys
import time
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Annotated, NoReturn

from surrogate.api import this_process
from surrogate.frontends.cli import extras
from surrogate.frontends.cli.calling import Shown, kept, wants_json
from surrogate.frontends.cli.declaring import Option, Verbs
from surrogate.frontends.cli.render import has_colour, render
from surrogate.model import sign_in_links
from surrogate.model.caller import Via
from surrogate.model.errors import BadInput
from surrogate.model.results.machine import Link, TestedNotices
from surrogate.model.text import legible
from surrogate.model.views import PORT, Site

if TYPE_CHECKING:
    from surrogate.web.client import Serving

app = Verbs()

_ORIGIN = r"(https?)://([a-z0-9.-]+|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?/?"
_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
_WHITE_ON_BLACK, _RESET = "\x1b[38;5;231;48;5;16m", "\x1b[0m"
# Each of these does something else than serving the page, and takes only these other options.
_GOES_WITH = {
    "--link": ("--port",),
    "--revoke": (),
    "--notify-only": ("--port", "--origin"),
    "--test-notify": ("--port", "--origin"),
}


def _flag(name: str, help: str) -> object:
    return Option(name, help=help)


@app.command("serve", stays_running=True)
def serve(
    port: Annotated[
        int | None, Option(min=0, max=65535, help=f"Default: {PORT}. 0 picks a free one.")
    ] = None,
    open_it: Annotated[bool, _flag("--open", "Open the link in your browser.")] = False,
    read_only: Annotated[bool, _flag("--read-only", "Show everything; change nothing.")] = False,
    origin: Annotated[
        str | None, Option(metavar="URL", help="Also accept this TLS proxy's address.")
    ] = None,
    link: Annotated[bool, _flag("--link", "Print another link, also as a QR code.")] = False,
    revoke: Annotated[bool, _flag("--revoke", "Sign every browser out.")] = False,
    notify_only: Annotated[bool, _flag("--notify-only", "Send notices; open no port.")] = False,
    test_notify: Annotated[bool, _flag("--test-notify", "Try each notify.toml address.")] = False,
) -> Shown:
    """Serve the page for a person on 127.0.0.1, and send notices. It prints a sign-in link."""
    from surrogate.web.client import Serving

    modes = dict(zip(_GOES_WITH, (link, revoke, notify_only, test_notify), strict=True))
    others = {"--port": port is not None, "--origin": origin is not None}
    _check({**modes, **others, "--open": open_it, "--read-only": read_only})
    site = Site(
        PORT if port is None else port, "" if origin is None else _origin(origin), read_only
    )
    named = site if any(others.values()) else None
    settings = this_process.settings()
    serving = Serving._for(this_process.context(Via.CLI, settings))
    if revoke:
        done = serving.revoke()
        return Shown(done, f"browsers signed out: {done.browsers}; links ended: {done.links}")
    if test_notify:
        tested = kept(TestedNotices, lambda: serving.test_notify(named))
        lines = (f"{each.address}: {each.problem or 'sent'}" for each in tested.addresses)
        return Shown(tested, "\n".join(lines))
    if link:
        extras.require("web", "segno", "serve")
        another = serving.link(port)
        print(_qr_code(another.url), end="", flush=True)
        return _shown(another)
    if notify_only:
        _notify(serving, named)
    admitted = serving.admit()
    for module in ("starlette", "uvicorn", "markdown_it"):
        extras.require("web", module, "serve")
    from surrogate.web import server

    def on_open(first: Link) -> None:
        render(_shown(first))
        sys.stdout.flush()
        if open_it:
            opened.enter_context(server.opened_in_browser(first.local_url, settings.home, announce))

    with ExitStack() as opened:
        server.run(serving, admitted, site, on_open, announce)
    return Shown()


def announce(news: str) -> None:
    with suppress(OSError):  # A terminal that has gone must not stop the notices.
        print(
            f"surrogate: {time.strftime('%H:%M:%S')} {legible(news)}", file=sys.stderr, flush=True
        )


def _notify(serving: "Serving", site: Site | None) -> NoReturn:
    from surrogate.web.client import TICK

    serving.require_address()
    sentry = serving.sentry(site, announce)
    announce(f"sending notices from now on; addresses: {len(sentry.notifier.wishes.urls)}")
    while True:
        sentry.step()
        time.sleep(TICK)


def _check(options: dict[str, bool]) -> None:
    given = [name for name, is_given in options.items() if is_given]
    mode = next((name for name in given if name in _GOES_WITH), None)
    if mode and (wrong := [name for name in given if name not in (mode, *_GOES_WITH[mode])]):
        raise BadInput(f"{mode} does not go with {wrong[0]}")


def _origin(given: str) -> str:
    """As a browser writes it in `Origin`."""
    if not (found := re.fullmatch(_ORIGIN, given.strip().lower())) or int(found[3] or 0) > 65535:
        raise BadInput("--origin is a scheme and a host, with no path: https://box.example.ts.net")
    scheme, host, port = found.groups()
    if scheme == "http" and host not in _LOOPBACK:
        raise BadInput("--origin needs https, or a browser's key would cross the network in clear")
    is_usual = port is None or int(port) == (443 if scheme == "https" else 80)
    return f"{scheme}://{host}" + ("" if is_usual else f":{int(port)}")


def _shown(link: Link) -> Shown:
    note = (
        "The link signs one browser in, within 10 minutes. `surrogate serve --link` makes another."
    )
    text = "\n".join(dict.fromkeys((link.url, link.local_url)))
    return Shown(link, text, [note, *["The page is read-only."] * link.read_only])


def _qr_code(url: str) -> str:
    """It is drawn for a dark terminal, and brings its own colours where it can."""
    import io

    import segno

    if wants_json():
        return ""
    segno.make(url, error="l").terminal(drawn := io.StringIO(), border=2, compact=True)
    start, end = (_WHITE_ON_BLACK, _RESET) if has_colour(sys.stdout) else ("", "")
    rows = drawn.getvalue().replace(" ", sign_in_links.BLANK).splitlines()
    return "".join(f"{start}{row}{end}\n" for row in rows)
