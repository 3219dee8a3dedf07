"""The page's routes. Those under /api/ are for its own files alone, and change with them."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path

from starlette.applications import Starlette
from starlette.datastructures import QueryParams
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from surrogate import __version__
from surrogate.api.page import Page
from surrogate.frontends.web import door
from surrogate.frontends.web.actions import Actions
from surrogate.frontends.web.feed import Feed, Latest
from surrogate.frontends.web.readings import Reading, Readings
from surrogate.frontends.web.replies import Rejection, reply, with_encoded
from surrogate.model.errors import Error

STATIC = Path(__file__).with_name("static")
VIEWS = ("/", "/record", "/sessions/{alias}", "/sessions/{alias}/{view}")
LONGEST_WAIT, KEY_CHECK_INTERVAL = 15.0, 1.0  # These are in seconds.
# A browser opens six connections to a host. Tabs that wait must leave some for actions.
MOST_WAITING, MOST_WAITING_HIDDEN = 4, 2
MOST_ACTIONS = 32  # So many can be under way, each in a thread.


class Api:
    def __init__(self, page: Page, feed: Feed, announce: Callable[[str], None]) -> None:
        self._page, self._feed, self._announce = page, feed, announce
        self._run_id = os.urandom(8).hex()
        self._actions, self._attempts = Actions(page, self._run_id), door.Attempts()
        self._waiting: list[str] = []  # Each request that waits for news has its key in here.

    async def sign_in(self, request: Request) -> Response:
        token = str((await door.body_of(request, door.LARGEST_SIGN_IN)).get("token"))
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
        await asyncio.to_thread(self._page.sign_out, door.key_of(request))
        return reply({"ok": True})

    async def act(self, request: Request) -> Response:
        given = await door.body_of(request)
        if not door.may_act(self._page, request):
            raise Rejection(403, "read-only", "this page is read-only")
        outcome = await self._actions.perform(given)
        self._feed.touch(given.get("session"))
        return reply(outcome)

    async def live(self, request: Request) -> Response:
        """It answers once the fleet or the screen is newer than the versions that it is given."""
        asked, key = request.query_params, door.key_of(request)
        most = MOST_WAITING_HIDDEN if asked.get("hidden") else MOST_WAITING
        may_wait = self._waiting.count(key) < most
        deadline = time.monotonic() + (LONGEST_WAIT if may_wait else 0)
        self._waiting.append(key)
        try:
            while True:
                may_act = door.may_act(self._page, request)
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


def app(page: Page, feed: Feed, announce: Callable[[str], None]) -> ASGIApp:
    api, readings = Api(page, feed, announce), Readings(page)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(MOST_ACTIONS))
        feed.start()
        yield

    routes = [
        Route(door.SIGN_IN, api.sign_in, methods=["POST"]),
        Route("/api/sign-out", api.sign_out, methods=["POST"]),
        Route("/api/act", api.act, methods=["POST"]),
        Route("/api/live", api.live),
        *map(_reading, (readings.conversation, readings.journal, readings.record, readings.verify)),
        *(Route(path, lambda request: FileResponse(STATIC / "index.html")) for path in VIEWS),
        Mount("/static", StaticFiles(directory=STATIC)),
    ]
    handlers = {Rejection: _rejected, Error: _rejected, ClientDisconnect: _rejected}
    return door.Door(Starlette(routes=routes, exception_handlers=handlers, lifespan=lifespan), page)


def _reading(read: Callable[[QueryParams], Reading]) -> Route:
    return Route(f"/api/{read.__name__}", lambda request: reply(read(request.query_params)))


async def _rejected(request: Request, error: Exception) -> Response:
    if isinstance(error, Rejection):
        return error.response
    return reply(error.to_dict() if isinstance(error, Error) else {"ok": False}, 400)
