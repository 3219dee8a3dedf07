"""The page's server: its start and end, and its routes.

The routes under /api/ are for the page's own files alone, and change with them.
"""

import asyncio
import errno
import html
import os
import socket
import tempfile
import threading
import time
import webbrowser
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, contextmanager
from functools import partial
from pathlib import Path
from types import FrameType

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import QueryParams
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from surrogate import __version__
from surrogate.audit.entry import Entry
from surrogate.model.errors import Error, Failed, command
from surrogate.model.results.machine import Link
from surrogate.model.views import Site
from surrogate.web import middleware
from surrogate.web.actions import Actions
from surrogate.web.client import Page, Serving
from surrogate.web.feed import Feed, Latest
from surrogate.web.middleware import Rejection, reply, with_encoded
from surrogate.web.readings import Reading, Readings

STATIC = Path(__file__).with_name("static")
VIEWS = ("/", "/report", "/grants", "/record", "/sessions/{alias}", "/sessions/{alias}/{view}")
LONGEST_WAIT, KEY_CHECK_INTERVAL = 15.0, 1.0  # These are in seconds.
# A browser opens six connections to a host. Tabs that wait must leave some for actions.
MOST_WAITING, MOST_WAITING_HIDDEN = 4, 2
MOST_ACTIONS = 32  # So many can be under way, each in a thread.
FINISHES_WITHIN = 10  # At the end, an action that is under way gets this many seconds.
OPENS_WITHIN = 60  # The file that `--open` gives a browser stays for so many seconds.

Announce = Callable[[str], None]


def run(
    serving: Serving,
    admitted: Entry,
    site: Site,
    on_open: Callable[[Link], None],
    announce: Announce,
) -> None:
    """Serve the page until Ctrl-C or SIGTERM. `on_open` gets the first sign-in link."""
    with _listener(site.port) as listener:
        site = site._replace(port=listener.getsockname()[1])
        feed = Feed(serving.notify_loop(site, announce))
        page, link = serving.open_up(admitted, site)
        with closing(page):
            config = uvicorn.Config(
                app(page, feed, announce),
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
        message = f"port {port} is in use, perhaps by `serve`"
        raise Failed("port-taken", message, next_commands) from None
    # An answer's head and body are two writes, and the second would wait 40 ms for the first.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _Server(uvicorn.Server):
    feed: Feed

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """End the server, and release the browsers that wait for news and would hold it up."""
        self.feed.is_closing = True
        self.force_exit, self.should_exit = self.should_exit, True


def app(page: Page, feed: Feed, announce: Announce) -> ASGIApp:
    api, readings = Api(page, feed, announce), Readings(page)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(MOST_ACTIONS))
        feed.start()
        yield

    routes = [
        Route(middleware.SIGN_IN, api.sign_in, methods=["POST"]),
        Route("/api/sign-out", api.sign_out, methods=["POST"]),
        Route("/api/act", api.act, methods=["POST"]),
        Route("/api/live", api.live),
        *map(_reading, (readings.conversation, readings.journal, readings.report)),
        *map(_reading, (readings.record, readings.parties, readings.verify)),
        *map(_reading, (readings.grants, readings.preview)),
        *(Route(path, lambda request: FileResponse(STATIC / "index.html")) for path in VIEWS),
        Mount("/static", StaticFiles(directory=STATIC)),
    ]
    handlers = {Rejection: _rejected, Error: _rejected, ClientDisconnect: _rejected}
    return middleware.RequestChecks(
        Starlette(routes=routes, exception_handlers=handlers, lifespan=lifespan), page
    )


def _reading(read: Callable[[QueryParams], Reading]) -> Route:
    return Route(f"/api/{read.__name__}", lambda request: reply(read(request.query_params)))


async def _rejected(request: Request, error: Exception) -> Response:
    if isinstance(error, Rejection):
        return error.response
    return reply(error.to_dict() if isinstance(error, Error) else {"ok": False}, 400)


class Api:
    def __init__(self, page: Page, feed: Feed, announce: Announce) -> None:
        self._page, self._feed, self._announce = page, feed, announce
        self._run_id = os.urandom(8).hex()
        self._actions, self._attempts = Actions(page, self._run_id), middleware.SignInLimit()
        self._waiting: list[str] = []  # Each request that waits for news has its key in here.

    async def sign_in(self, request: Request) -> Response:
        token = str((await middleware.body_of(request, middleware.LARGEST_SIGN_IN)).get("token"))
        browser = " ".join(request.headers.get("user-agent", "").split())[:200]
        began = self._attempts.begin()
        try:
            key = await asyncio.to_thread(self._page.sign_in, token, browser)
        except Error as error:
            self._announce(f"a sign-in failed: {error.message}")
            return reply(error.to_dict(), 401)
        self._attempts.succeed(began)
        self._announce(
            f"a browser signed in; if not yours, run `surrogate serve --revoke`: {browser}"
        )
        return reply({"ok": True, "key": key})

    async def sign_out(self, request: Request) -> Response:
        await asyncio.to_thread(self._page.sign_out, middleware.key_of(request))
        return reply({"ok": True})

    async def act(self, request: Request) -> Response:
        given = await middleware.body_of(request)
        if not middleware.may_act(self._page, request):
            raise Rejection(403, "read-only", "this page is read-only")
        outcome = await self._actions.perform(given)
        self._feed.touch(given.get("session"))
        return reply(outcome)

    async def live(self, request: Request) -> Response:
        """Answer once the fleet or the screen is newer than the versions in the request."""
        asked, key = request.query_params, middleware.key_of(request)
        most = MOST_WAITING_HIDDEN if asked.get("hidden") else MOST_WAITING
        may_wait = self._waiting.count(key) < most
        deadline = time.monotonic() + (LONGEST_WAIT if may_wait else 0)
        self._waiting.append(key)
        try:
            while True:
                may_act = middleware.may_act(self._page, request)
                news = self._news_for(asked)
                is_over = self._feed.is_closing or time.monotonic() >= deadline
                is_over = is_over or self._feed.is_behind != bool(asked.get("behind"))
                if news or is_over or await request.is_disconnected():
                    return self._with_news(news, may_act, rests=not (may_wait or news))
                await self._feed.news(KEY_CHECK_INTERVAL)
        finally:
            self._waiting.remove(key)

    def _news_for(self, asked: QueryParams) -> dict[str, Latest]:
        known = asked if asked.get("run") == self._run_id else QueryParams()
        screen = self._feed.want(asked.get("session", ""))
        return {
            name: latest
            for name, latest in (("fleet", self._feed.fleet), ("screen", screen))
            if latest.version and known.get(name) != str(latest.version)
        }

    def _with_news(self, news: dict[str, Latest], may_act: bool, rests: bool) -> Response:
        about = {"run": self._run_id, "release": __version__, "may_act": may_act, "rests": rests}
        about["behind"] = self._feed.is_behind
        about["versions"] = {name: latest.version for name, latest in news.items()}
        body = with_encoded(about, {name: latest.json for name, latest in news.items()})
        return Response(body, media_type="application/json")
