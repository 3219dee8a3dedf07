"""What each request to the page passes: checks of host, origin, key and size, and its reply."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from surrogate.model.text import legible
from surrogate.system import json_io
from surrogate.web.client import Page

SIGN_IN = "/api/sign-in"
LARGEST_REQUEST, LARGEST_SIGN_IN = 1024 * 1024, 1024  # These are in bytes.
MOST_FAILURES, FAILURES_COUNT_FOR = 10, 60.0

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "worker-src 'self'; manifest-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types worker"
)
_HEADERS = {
    "content-security-policy": _POLICY,
    "x-frame-options": "DENY",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
}


class RequestChecks:
    """Middleware that rejects foreign and signed-out requests, and adds security headers."""

    def __init__(self, app: ASGIApp, page: Page) -> None:
        self._app, self._page, site = app, page, page.site
        local = (f"http://{host}:{site.port}" for host in ("127.0.0.1", "localhost"))
        self._origins = {each.removesuffix(":80") for each in (*local, site.origin) if each}
        self._hosts = {origin.partition("://")[2] for origin in self._origins}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        is_api = scope["path"].startswith("/api/")

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = {"cache-control": "no-store" if is_api else "no-cache"}
                MutableHeaders(scope=message).update(_HEADERS | caching)
            await send(message)

        try:
            self._check_host_and_origin(Headers(scope=scope))
            if is_api and scope["path"] != SIGN_IN:
                may_act(self._page, Request(scope))
        except Rejection as rejection:
            return await rejection.response(scope, receive, send_with_headers)
        await self._app(scope, receive, send_with_headers)

    def _check_host_and_origin(self, headers: Headers) -> None:
        """Reject other sites, also one whose name has been pointed at 127.0.0.1."""
        advice = "`surrogate serve --origin URL` accepts another address"
        if headers.get("host", "").lower() not in self._hosts:
            raise Rejection(403, "foreign-host", f"this is not the page's address; {advice}")
        if "origin" in headers and headers["origin"] not in self._origins:
            raise Rejection(403, "foreign-origin", f"this request comes from elsewhere; {advice}")


def key_of(request: Request) -> str:
    return request.headers.get("authorization", "").removeprefix("Bearer ")


def may_act(page: Page, request: Request) -> bool:
    """Whether the request's key may do more than read. One that is not valid is rejected."""
    if (verdict := page.may_act(key_of(request))) is None:
        raise Rejection(401, "signed-out", "this browser is not signed in")
    return verdict


async def body_of(request: Request, limit: int = LARGEST_REQUEST) -> dict[str, Any]:
    """The request's JSON object. It is rejected as soon as it is over the limit."""
    too_large = Rejection(413, "too-long", f"the request is over {limit:,} bytes")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > limit:
            raise too_large
    if (parsed := json_io.object_in(bytes(body))) is None:
        raise Rejection(400, "usage", "the request is no JSON object")
    return parsed


class SignInLimit:
    """Limits the sign-ins of a minute that have failed, or have yet to succeed."""

    def __init__(self) -> None:
        self._times: deque[float] = deque(maxlen=MOST_FAILURES)

    def begin(self) -> float:
        now = time.monotonic()
        if len(self._times) == MOST_FAILURES and now - self._times[0] < FAILURES_COUNT_FOR:
            raise Rejection(429, "too-many", "too many sign-ins have failed; wait for a minute")
        self._times.append(now)
        return now

    def succeed(self, began: float) -> None:
        with suppress(ValueError):
            self._times.remove(began)


class Rejection(Exception):
    """A request that goes no further than the server."""

    def __init__(self, status: int, code: str, message: str) -> None:
        error = {"code": code, "message": message}
        self.response = reply({"ok": False, "error": error, "delivery": "none"}, status)


def reply(value: object, status: int = 200) -> Response:
    return Response(json_io.dumps(visible(value)), status, media_type="application/json")


def with_encoded(values: dict[str, Any], ready: dict[str, bytes]) -> bytes:
    """One JSON object with the members of both. The values in `ready` are JSON already."""
    members = {name: json_io.dumps(value) for name, value in values.items()} | ready
    return b"{%s}" % b",".join(json_io.dumps(key) + b":" + item for key, item in members.items())


def visible(value: Any, spell: Callable[[str], str] = legible) -> Any:
    """The value with invisible characters spelled out, as a bidi mark could reorder a command."""
    if isinstance(value, dict):
        return {visible(key): visible(item, spell) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [visible(item, spell) for item in value]
    return spell(value) if isinstance(value, str) else value
