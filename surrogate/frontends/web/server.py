"""The server's life: its port, its start and its end."""

import errno
import socket
import threading
import webbrowser
from collections.abc import Callable
from contextlib import closing
from types import FrameType

import uvicorn

from surrogate.api.page import Admission, Serving
from surrogate.frontends.web import routes
from surrogate.frontends.web.feed import Feed
from surrogate.model.errors import Failed, command
from surrogate.model.page import Site
from surrogate.model.results.machine import Link

FINISHES_WITHIN = 10  # At the end, an action that is under way gets this many seconds.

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
            on_open(link)
            server.run([listener])


def open_in_browser(url: str, announce: Announce) -> None:
    def attempt() -> None:
        if not webbrowser.open(url):
            announce("no browser could be opened here; open the link yourself")

    threading.Thread(target=attempt, daemon=True).start()  # Some browsers return only at their end.


def _listener(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise Failed("port", f"port {port} cannot be used: {error.strerror}") from None
        ways = command("serve", "--link"), command("serve", "--port", "0")
        raise Failed("port-taken", f"port {port} is in use, perhaps by `serve`", ways) from None
    # An answer's head and body are two writes, and the second would wait 40 ms for the first.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
