"""The server's life: its port, its start and its end."""

import errno
import html
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from types import FrameType

import uvicorn

from surrogate.api.page import Admission, Serving
from surrogate.frontends.web import routes
from surrogate.frontends.web.feed import Feed
from surrogate.model.errors import Failed, command
from surrogate.model.results.machine import Link
from surrogate.model.views import Site

FINISHES_WITHIN = 10  # At the end, an action that is under way gets this many seconds.
OPENS_WITHIN = 60  # The file that `--open` gives a browser stays for so many seconds.

Announce = Callable[[str], None]


class _Server(uvicorn.Server):
    feed: Feed

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Browsers that wait for news would otherwise hold the end up."""
        self.feed.is_closing = True
        self.force_exit, self.should_exit = self.should_exit, True


def run(
    serving: Serving,
    admitted: Admission,
    site: Site,
    on_open: Callable[[Link], None],
    announce: Announce,
) -> None:
    """It returns after Ctrl-C or SIGTERM."""
    with _listener(site.port) as listener:
        site = site._replace(port=listener.getsockname()[1])
        feed = Feed(serving.sentry(site, announce))
        page, link = serving.open_up(admitted, site)
        with closing(page):
            config = uvicorn.Config(
                routes.app(page, feed, announce),
                ws="none",
                lifespan="on",
                log_level="error",
                proxy_headers=False,
                server_header=False,
                timeout_graceful_shutdown=FINISHES_WITHIN,
            )
            server = _Server(config)
            server.feed = feed
            # From the moment that the link shows, a Ctrl-C must end the server in good order.
            with server.capture_signals():
                on_open(link)
                server.run([listener])


@contextmanager
def opened_in_browser(url: str, home: Path, announce: Announce) -> Iterator[None]:
    """Open a private file that leads to the link, since any user can see a browser's arguments."""
    # A browser from a snap can read neither /tmp nor a hidden folder.
    descriptor, name = tempfile.mkstemp(".html", "surrogate-sign-in-", home)
    with open(descriptor, "w") as page:
        page.write(f'<meta http-equiv="refresh" content="0;url={html.escape(url)}">\n')
    remove = partial(Path(name).unlink, missing_ok=True)

    def attempt() -> None:
        if not webbrowser.open(Path(name).as_uri()):
            announce("no browser could be opened here; open the link yourself")

    # Some browsers return only at their end.
    for thread in threading.Thread(target=attempt), threading.Timer(OPENS_WITHIN, remove):
        thread.daemon = True
        thread.start()
    try:
        yield
    finally:
        remove()


def _listener(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise Failed("port", f"port {port} cannot be used: {error.strerror}") from None
        next_commands = command("serve", "--link"), command("serve", "--port", "0")
        raise Failed(
            "port-taken", f"port {port} is in use, perhaps by `serve`", next_commands
        ) from None
    # An answer's head and body are two writes, and the second would wait 40 ms for the first.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
