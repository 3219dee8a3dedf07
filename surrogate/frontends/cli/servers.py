"""The commands that serve others: the page and its notices, MCP, and the far end of ssh."""

import io
import re
import sys
import time
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer
from typer import Option

from surrogate.api import this_process
from surrogate.frontends.cli.output import Shown, has_colour, render, wants_json
from surrogate.frontends.cli.shared import even_on_error, keep_heap_small, require_extra
from surrogate.model import sign_in_links
from surrogate.model.caller import Via
from surrogate.model.errors import BadInput
from surrogate.model.results.machine import Link, TestedNotices
from surrogate.model.text import legible
from surrogate.model.views import PORT, Site

if TYPE_CHECKING:
    from surrogate.web.client import Serving

app = typer.Typer()

_ORIGIN = r"(https?)://([a-z0-9.-]+|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?/?"
_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
# Each of these does something else than serving the page, and takes only these other options.
_GOES_WITH = {
    "--link": ("--port",),
    "--revoke": (),
    "--notify-only": ("--port", "--origin"),
    "--test-notify": ("--port", "--origin"),
}

_WHITE_ON_BLACK, _RESET = "\x1b[38;5;231;48;5;16m", "\x1b[0m"


@app.command("mcp")
def mcp() -> Shown:
    """Serve MCP on stdio, over the same gateway, guards and log."""
    keep_heap_small()
    require_extra("mcp", "mcp")
    settings = this_process.settings(this_process.mcp_environment())
    from surrogate.frontends.mcp import serve

    serve(this_process.context(Via.MCP, settings))
    return Shown()


@app.command("far-end")
def far_end(
    agent: Annotated[
        str | None,
        Option(metavar="MACHINE", help="Every caller is an agent on the machine of this name."),
    ] = None,
) -> None:
    """Serve one call from another machine. ssh runs this, and authorized_keys can name it."""
    from surrogate.frontends.far_end import main

    main(agent)


@app.command("serve")
def serve(
    port: Annotated[
        int | None, Option(min=0, max=65535, help=f"Default: {PORT}. 0 picks a free one.")
    ] = None,
    open_it: Annotated[bool, Option("--open", help="Open the link in your browser.")] = False,
    read_only: Annotated[
        bool, Option("--read-only", help="Show everything; change nothing.")
    ] = False,
    origin: Annotated[
        str | None, Option(metavar="URL", help="Also accept this TLS proxy's address.")
    ] = None,
    link: Annotated[bool, Option("--link", help="Print another link, also as a QR code.")] = False,
    revoke: Annotated[bool, Option("--revoke", help="Sign every browser out.")] = False,
    notify_only: Annotated[
        bool, Option("--notify-only", help="Send notices; open no port.")
    ] = False,
    test_notify: Annotated[
        bool, Option("--test-notify", help="Try each notify.toml address.")
    ] = False,
) -> Shown:
    """Serve the page for a person on 127.0.0.1, and send notices. It prints a sign-in link."""
    from surrogate.web.client import Serving

    keep_heap_small()
    modes = dict(zip(_GOES_WITH, (link, revoke, notify_only, test_notify), strict=True))
    others = {"--port": port is not None, "--origin": origin is not None}
    _check_combination({**modes, **others, "--open": open_it, "--read-only": read_only})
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
        tested = even_on_error(TestedNotices, lambda: serving.test_notify(named))
        lines = (f"{each.address}: {each.problem or 'sent'}" for each in tested.addresses)
        return Shown(tested, "\n".join(lines))
    if link:
        require_extra("web", "segno", "serve")
        another = serving.link(port)
        print(_qr_code(another.url), end="", flush=True)
        return _shown_link(another)
    if notify_only:
        _send_notices(serving, named)
    admitted = serving.admit()
    for module in ("starlette", "uvicorn", "markdown_it"):
        require_extra("web", module, "serve")
    from surrogate.web import server

    def on_open(first: Link) -> None:
        render(_shown_link(first))
        sys.stdout.flush()
        if open_it:
            opened.enter_context(server.opened_in_browser(first.local_url, settings.home, announce))

    with ExitStack() as opened:
        server.run(serving, admitted, site, on_open, announce)
    return Shown()


def announce(news: str) -> None:
    """Tell the person at the server's terminal what has happened."""
    with suppress(OSError):  # A terminal that has gone must not stop the notices.
        now = time.strftime("%H:%M:%S")
        print(f"surrogate: {now} {legible(news)}", file=sys.stderr, flush=True)


def _send_notices(serving: "Serving", site: Site | None) -> NoReturn:
    serving.require_address()
    loop = serving.notify_loop(site, announce)
    announce(f"sending notices from now on; addresses: {len(loop.notifier.config.urls)}")
    while True:
        loop.step()
        loop.pause()


def _check_combination(options: dict[str, bool]) -> None:
    given = [name for name, is_given in options.items() if is_given]
    mode = next((name for name in given if name in _GOES_WITH), None)
    if mode and (wrong := [name for name in given if name not in (mode, *_GOES_WITH[mode])]):
        raise BadInput(f"{mode} does not go with {wrong[0]}")


def _origin(given: str) -> str:
    """Check `--origin`, and give it as a browser writes it in `Origin`."""
    if not (found := re.fullmatch(_ORIGIN, given.strip().lower())) or int(found[3] or 0) > 65535:
        raise BadInput("--origin is a scheme and a host, with no path: https://box.example.ts.net")
    scheme, host, port = found.groups()
    if scheme == "http" and host not in _LOOPBACK:
        raise BadInput("--origin needs https, or a browser's key would cross the network in clear")
    is_usual = port is None or int(port) == (443 if scheme == "https" else 80)
    return f"{scheme}://{host}" + ("" if is_usual else f":{int(port)}")


def _shown_link(link: Link) -> Shown:
    notes = [
        "The link signs one browser in, within 10 minutes. `surrogate serve --link` makes another."
    ]
    if link.read_only:
        notes.append("The page is read-only.")
    text = "\n".join(dict.fromkeys((link.url, link.local_url)))
    return Shown(link, text, notes)


def _qr_code(url: str) -> str:
    """Draw a link as a QR code for a dark terminal, with its own colours where that is possible."""
    import segno

    if wants_json():
        return ""
    segno.make(url, error="l").terminal(drawn := io.StringIO(), border=2, compact=True)
    start, end = (_WHITE_ON_BLACK, _RESET) if has_colour(sys.stdout) else ("", "")
    rows = drawn.getvalue().replace(" ", sign_in_links.BLANK).splitlines()
    return "".join(f"{start}{row}{end}\n" for row in rows)
