"""Notices to the addresses in notify.toml."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from surrogate.hosts import naming
from surrogate.model import text
from surrogate.model.caller import Context
from surrogate.model.errors import Error, Failed, command
from surrogate.model.page import Notice, Site, path_of
from surrogate.model.results.base import Exit
from surrogate.model.results.machine import Address, TestedNotices
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.store import door, notified, notify_file
from surrogate.system import apprise_call, notices
from surrogate.system.apprise_call import Sending


class Outbox:
    """The notices that are on their way. Nothing in here waits, unless it is asked to."""

    def __init__(self, settings: Settings, site: Site | None = None) -> None:
        """With no `site`, notices link to a server that runs."""
        self._settings, self._site = settings, site
        self._under_way: list[tuple[str, Sending]] = []

    def send(self, urls: Sequence[str], notice: Notice) -> None:
        site = self._site or next(iter(door.running(self._settings)), Site())
        self._start(urls, notice.title, f"{notice.body}\n{site.address}{notice.path}".strip())

    def check(self, urls: Sequence[str]) -> None:
        """A mistyped address should show now, and not when the person is needed."""
        self._start(urls, "", "")

    def ended(self, patience: float = 0.0) -> list[Address]:
        """Those that have ended since the last call."""
        looked = [(name, each, each.failure(patience)) for name, each in self._under_way]
        self._under_way = [(name, each) for name, each, failure in looked if failure is None]
        return [
            Address(address=name, sent=not failure, problem=failure or None)
            for name, _, failure in looked
            if failure is not None
        ]

    def _start(self, urls: Sequence[str], title: str, body: str) -> None:
        if urls and not apprise_call.is_installed():
            way = "in a checkout of surrogate, run ./install.sh or pip install '.[web]'"
            raise Failed("missing-extra", f"notify.toml needs the apprise package; {way}")
        for number, url in enumerate(urls, 1):
            name = f"address {number} ({url.partition('://')[0]}://…)"
            self._under_way.append((name, Sending(self._settings.environment, url, title, body)))


def required(settings: Settings) -> Sequence[str]:
    if not (urls := notify_file.load(settings).urls):
        message = f"{notify_file.path(settings)} has no address in `urls`"
        raise Failed("no-address", message, [command("help", "serve")])
    return urls


def test(context: Context, site: Site | None) -> TestedNotices:
    urls, outbox = required(context.settings), Outbox(context.settings, site)
    outbox.send(urls, Notice(id="", title="A test from surrogate", body="It works.", path="/"))
    result = TestedNotices(addresses=outbox.ended(2 * apprise_call.TIMEOUT))
    if failed := len(urls) - sum(address.sent for address in result.addresses):
        message = f"{failed} of {len(urls)} addresses did not take the notice"
        return result._failed(Exit.ERROR, "notice-failed", message, command("help", "serve"))
    return result


@contextmanager
def telling_of_handoff(session: Session, record_id: str, reason: str) -> Iterator[bool]:
    """Whether there is an address. A failure that is known by the block's end is a warning."""
    settings, urls = session.settings, tuple[str, ...]()
    outbox = Outbox(settings)
    try:
        wishes = notify_file.load(settings)
        title = f"{naming.both(session.alias, session.name)} needs a person: handoff"
        body = text.legible(reason) if wishes.text else ""
        outbox.send(wishes.urls, Notice(id="", title=title, body=body, path=path_of(session.alias)))
        if urls := wishes.urls:
            notified.claim(settings, record_id)  # `serve` must not tell of it again.
    except (Error, OSError) as error:
        notices.warn(f"no notice was sent: {error}")
    yield bool(urls)
    failed = [address for address in outbox.ended() if not address.sent]
    for address in failed:
        notices.warn(f"{address.address} got no notice: {address.problem}")
    if len(failed) == len(urls):
        notified.release(settings, record_id)
