"""Getting a person's attention: a notice to each address in notify.toml, the desktop, or a bell.

An address can hold a password, so no error quotes one. A notice links to the page, so each server
of the page registers here.
"""

import html
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, NotRequired, TypedDict

from surrogate import history, store
from surrogate.model import durations, names, text
from surrogate.model.caller import Context
from surrogate.model.durations import HOUR
from surrogate.model.errors import BadInput, Error, Failed, command
from surrogate.model.results import Exit
from surrogate.model.results.machine import Address, TestedNotices
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import EventKind
from surrogate.model.views import Notice, Site, path_of
from surrogate.oversight import apprise_call
from surrogate.oversight.apprise_call import Sending
from surrogate.store import config_files
from surrogate.system import diagnostics, paths, processes, programs
from surrogate.system.json_io import Record

MOST_URLS = 20
NOTICE_TIMEOUT = 3.0

# A server that starts tells of the ends that no server has told of, back to so long ago. On its
# first start ever, it goes back less far.
TOLD_WITHIN, FIRST_TOLD_WITHIN = 7 * 24 * HOUR, 12 * HOUR

# An empty file for each event that has had its notice, named for the event's id. It is kept for as
# long as a history can tell of that event.
_CLAIMS = store.RecordKind(
    "notified", Record, lifetime=history.KEPT_FOR, sweeps_every=HOUR, suffix=""
)

# The words are arguments, so they never become part of the script.
_APPLESCRIPT = """on run argv
display notification (item 2 of argv) with title (item 1 of argv)
end run"""


class NoticeConfig(NamedTuple):
    """What notify.toml asks for."""

    urls: tuple[str, ...] = ()
    on: tuple[str, ...] = (EventKind.NEEDS_PERSON, EventKind.TURN_FAILED, EventKind.ENDED)
    after: float = 30.0
    text: bool = False


def config_path(settings: Settings) -> Path:
    return settings.config_dir / "notify.toml"


def load_config(settings: Settings) -> NoticeConfig:
    """Read notify.toml. A missing file gives the defaults, with no address."""
    return config_files.read_optional_toml(config_path(settings), _interpret)


def _interpret(document: dict[str, Any]) -> NoticeConfig:
    keys = NoticeConfig._fields
    if unknown := [key for key in document if key not in keys]:
        raise ValueError(f"unknown key {unknown[0][:20]!r}; the keys are {', '.join(keys)}")
    default = NoticeConfig()
    urls, on = _texts(document, "urls", ()), _texts(document, "on", default.on)
    if len(urls) > MOST_URLS:
        raise ValueError(f"urls has more than {MOST_URLS} addresses")
    for number, url in enumerate(urls, 1):
        if not re.match(r"[A-Za-z0-9]+://", url):
            raise ValueError(f"address {number} does not start with a scheme, such as ntfys://")
    if unknown := [event for event in on if event not in tuple(EventKind)]:
        raise ValueError(f"{unknown[0][:20]!r} in `on` is none of {', '.join(EventKind)}")
    if not isinstance(text := document.get("text", default.text), bool):
        raise ValueError("text must be true or false, with no quotes")
    after = document.get("after", default.after)
    try:
        return NoticeConfig(urls, on, durations.seconds_of(str(after)), text)
    except BadInput as error:
        raise ValueError(f"after: {error.message}") from None


def _texts(document: dict[str, Any], key: str, default: tuple[str, ...]) -> tuple[str, ...]:
    given = document.get(key, [*default])
    values = given if isinstance(given, list) else [given]
    if not all(isinstance(value, str) for value in values):
        raise ValueError(f"{key} must be a list of texts in quotes")
    return tuple(dict.fromkeys(value.strip() for value in values))


class Dispatch:
    """One notice on its way to every address. Nothing in here waits, unless it is asked to."""

    def __init__(
        self,
        settings: Settings,
        urls: Sequence[str],
        notice: Notice | None,
        site: Site | None = None,
    ) -> None:
        """Start sending, with a link to `site` or a running page. With no `notice`, only check."""
        if urls and not apprise_call.is_installed():
            advice = "in a checkout of surrogate, run ./install.sh or pip install '.[web]'"
            raise Failed("missing-extra", f"notify.toml needs the apprise package; {advice}")
        site = site or next(iter(running_pages(settings)), Site())
        title = notice.title if notice else ""
        body = f"{notice.body}\n{site.address}{notice.path}".strip() if notice else ""
        self.has_arrived = False  # At least one address has taken it.
        self._under_way = {
            f"address {number} ({url.partition('://')[0]}://…)": Sending(
                settings.environment, url, title, body
            )
            for number, url in enumerate(urls, 1)
        }

    @property
    def is_over(self) -> bool:
        return not self._under_way

    def ended(self, timeout: float = 0.0) -> list[Address]:
        """The addresses whose result has come since the last call."""
        found = []
        for name, sending in [*self._under_way.items()]:
            if (failure := sending.failure(timeout)) is not None:
                del self._under_way[name]
                self.has_arrived = self.has_arrived or not failure
                found.append(Address(address=name, sent=not failure, problem=failure or None))
        return found

    def problems(self) -> list[str]:
        return [f"{a.address} gets no notice: {a.problem}" for a in self.ended() if not a.sent]


def required_addresses(settings: Settings) -> Sequence[str]:
    """The addresses. Raises Failed if there is none."""
    if not (urls := load_config(settings).urls):
        message = f"{config_path(settings)} has no address in `urls`"
        raise Failed("no-address", message, [command("help", "serve")])
    return urls


def send_test(context: Context, site: Site | None) -> TestedNotices:
    """Send a test notice to every address, and wait for the results."""
    urls = required_addresses(context.settings)
    notice = Notice(id="", title="A test from surrogate", body="It works.", path="/")
    dispatch = Dispatch(context.settings, urls, notice, site)
    result = TestedNotices(addresses=dispatch.ended(2 * apprise_call.TIMEOUT))
    if failed := len(urls) - sum(address.sent for address in result.addresses):
        message = f"{failed} of {len(urls)} addresses did not take the notice"
        return result._failed(Exit.ERROR, "notice-failed", message, command("help", "serve"))
    return result


@contextmanager
def notifying_of_handoff(session: Session, record_id: str, reason: str) -> Iterator[bool]:
    """Send a handoff's notice during this block, and yield whether there is an address.

    A failure that is known by the block's end becomes a warning.
    """
    settings, dispatch = session.settings, None
    try:
        if (config := load_config(settings)).urls:
            title = f"{names.both(session.alias, session.full_name)} needs a person: handoff"
            body = text.legible(reason) if config.text else ""
            notice = Notice(id="", title=title, body=body, path=path_of(session.alias))
            dispatch = Dispatch(settings, config.urls, notice)
            claim(settings, record_id)  # `serve` must not tell of it again.
    except (Error, OSError) as error:
        diagnostics.warn(f"no notice was sent: {error}")
    yield dispatch is not None
    for problem in dispatch.problems() if dispatch else ():
        diagnostics.warn(problem)
    if dispatch and dispatch.is_over and not dispatch.has_arrived:
        release(settings, record_id)


def claim(settings: Settings, event_id: str, not_before: float = 0.0) -> bool:
    """Claim an event's notice, so that no second or restarted server sends it too.

    False if another has claimed it. A claim from before `not_before` was for an earlier event.
    """
    file = _CLAIMS.file(settings, event_id)
    # If the disk fails, a second notice is better than none.
    with suppress(OSError, Error), store.locked(file.parent):
        if file.exists() and file.stat().st_mtime >= not_before:
            return False
        paths.replace_file(file, b"")
        _CLAIMS.sweep(settings)
    return True


@contextmanager
def claiming_together(settings: Settings) -> Iterator[None]:
    """Keep other servers from claiming meanwhile, so that two do not share out one burst."""
    with ExitStack() as held:
        with suppress(OSError, Error):
            held.enter_context(_CLAIMS.locked(_CLAIMS.file(settings, "burst")))
        yield


def told_from(settings: Settings) -> float:
    """The time from which an end gets a notice. The first call ever decides that."""
    mark, first_start = _CLAIMS.folder(settings) / ".first-start", time.time()
    with suppress(OSError):
        if not mark.exists():
            paths.replace_file(mark, b"")
        first_start = mark.stat().st_mtime
    return max(first_start - FIRST_TOLD_WITHIN, time.time() - TOLD_WITHIN)


def is_claimed(settings: Settings, event_id: str) -> bool:
    return _CLAIMS.file(settings, event_id).exists()


def release(settings: Settings, event_id: str) -> None:
    """Give up a claim, so that the notice can be sent again."""
    with suppress(OSError):
        _CLAIMS.file(settings, event_id).unlink()


def on_desktop(settings: Settings, title: str, body: str) -> bool:
    """Show a desktop notification. False if that could not be done."""
    if settings.which("notify-send"):
        # It reads backslash escapes in the body, and the desktop then reads markup.
        escaped = html.escape(body, quote=False).replace("\\", "\\\\")
        argv = ["notify-send", "--app-name=surrogate", "--", title, escaped]
    elif settings.which("osascript"):
        argv = ["osascript", "-e", _APPLESCRIPT, "--", title, body]
    else:
        return False
    try:
        done = programs.run(argv, env=settings.environment, timeout=NOTICE_TIMEOUT, capture=False)
    except Error:
        return False
    return done.status == 0


def ring_bell(own: Session | None) -> bool:
    """Ring the bell of the caller's own session, since an agent's commands have no terminal."""
    root = processes.get(own.pid) if own else None
    flags = os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK
    with suppress(OSError), open(os.open(root.terminal if root else "/dev/tty", flags), "wb") as to:
        to.write(b"\a")
        return True
    return False


class PageServer(TypedDict):
    pid: int
    process: NotRequired[str]  # The `processes.identity` of that pid.
    started: float
    port: int
    origin: str
    read_only: bool


_SERVERS = store.RecordKind(
    "page/servers",
    PageServer,
    is_live=lambda it: processes.still_runs(it["pid"], it["started"], it.get("process")),
)


def announce_page(settings: Settings, site: Site) -> None:
    """Record that this process serves the page at `site`."""
    server = PageServer(
        pid=os.getpid(),
        process=processes.identity(os.getpid()),
        started=time.time(),
        port=site.port,
        origin=site.origin,
        read_only=site.read_only,
    )
    _SERVERS.write(_SERVERS.file(settings, str(site.port)), server)


def withdraw_page(settings: Settings, site: Site) -> None:
    _SERVERS.file(settings, str(site.port)).unlink(missing_ok=True)


def running_pages(settings: Settings) -> list[Site]:
    """Where the page is being served, the oldest server first."""
    servers = sorted(_SERVERS.read_all(settings).values(), key=lambda server: server["started"])
    return [Site(server["port"], server["origin"], server["read_only"]) for server in servers]
