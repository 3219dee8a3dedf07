"""Notices to the addresses in notify.toml."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from surrogate.hosts import naming
from surrogate.model import text
from surrogate.model.caller import Context
from surrogate.model.errors import Error, Failed, command
from surrogate.model.results import Exit
from surrogate.model.results.machine import Address, TestedNotices
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.views import Notice, Site, path_of
from surrogate.store import door, notified, notify_file
from surrogate.system import apprise_call, diagnostics
from surrogate.system.apprise_call import Sending


class Mailing:
    """One notice on its way to every address. Nothing in here waits, unless it is asked to."""

    def __init__(
        self,
        settings: Settings,
        urls: Sequence[str],
        notice: Notice | None,
        site: Site | None = None,
    ) -> None:
        """With no `notice` it only checks the addresses. `site` defaults to one that runs."""
        if urls and not apprise_call.is_installed():
            next_command = "in a checkout of surrogate, run ./install.sh or pip install '.[web]'"
            raise Failed("missing-extra", f"notify.toml needs the apprise package; {next_command}")
        site = site or next(iter(door.running(settings)), Site())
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

    def ended(self, patience: float = 0.0) -> list[Address]:
        """The addresses whose result has come since the last call."""
        found = []
        for name, sending in [*self._under_way.items()]:
            if (failure := sending.failure(patience)) is not None:
                del self._under_way[name]
                self.has_arrived = self.has_arrived or not failure
                found.append(Address(address=name, sent=not failure, problem=failure or None))
        return found

    def problems(self) -> list[str]:
        return [f"{a.address} gets no notice: {a.problem}" for a in self.ended() if not a.sent]


def required(settings: Settings) -> Sequence[str]:
    if not (urls := notify_file.load(settings).urls):
        message = f"{notify_file.path(settings)} has no address in `urls`"
        raise Failed("no-address", message, [command("help", "serve")])
    return urls


def test(context: Context, site: Site | None) -> TestedNotices:
    urls = required(context.settings)
    notice = Notice(id="", title="A test from surrogate", body="It works.", path="/")
    mailing = Mailing(context.settings, urls, notice, site)
    result = TestedNotices(addresses=mailing.ended(2 * apprise_call.TIMEOUT))
    if failed := len(urls) - sum(address.sent for address in result.addresses):
        message = f"{failed} of {len(urls)} addresses did not take the notice"
        return result._failed(Exit.ERROR, "notice-failed", message, command("help", "serve"))
    return result


@contextmanager
def telling_of_handoff(session: Session, record_id: str, reason: str) -> Iterator[bool]:
    """Whether there is an address. A failure that is known by the block's end is a warning."""
    settings, mailing = session.settings, None
    try:
        if (wishes := notify_file.load(settings)).urls:
            title = f"{naming.both(session.alias, session.full_name)} needs a person: handoff"
            body = text.legible(reason) if wishes.text else ""
            notice = Notice(id="", title=title, body=body, path=path_of(session.alias))
            mailing = Mailing(settings, wishes.urls, notice)
            notified.claim(settings, record_id)  # `serve` must not tell of it again.
    except (Error, OSError) as error:
        diagnostics.warn(f"no notice was sent: {error}")
    yield mailing is not None
    for problem in mailing.problems() if mailing else ():
        diagnostics.warn(problem)
    if mailing and mailing.is_over and not mailing.has_arrived:
        notified.release(settings, record_id)
