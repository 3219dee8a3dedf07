"""The Client as the page uses it. It has a person's rights, so it is no part of the public API."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from surrogate.api.client import Client
from surrogate.api.invoke import failing_as_error, invoke, invoked
from surrogate.audit import timeline
from surrogate.audit.entry import Entry
from surrogate.model import durations
from surrogate.model.actions import Action
from surrogate.model.caller import Context, Via
from surrogate.model.errors import BadInput
from surrogate.model.results.audit_log import Timeline
from surrogate.model.results.machine import Link, Revoked, TestedNotices
from surrogate.model.results.session import HandedOff, Receipt
from surrogate.model.views import Press, Site
from surrogate.oversight import handoff, notices
from surrogate.verbs import type as typing
from surrogate.verbs.submit import submit
from surrogate.web import auth, manual_input
from surrogate.web.notify_loop import NotifyLoop

READER_TIMEOUT = 5.0  # A person waits no longer than this for a program to read their line.


class Serving(Client):
    """What `serve` does at its terminal."""

    def admit(self) -> Entry:
        """Refuse anyone but a person, and give the log entry that `open_up` needs."""
        with failing_as_error(self._context()):
            return auth.require_person(self._context(), Action.SERVE)

    def open_up(self, admitted: Entry, site: Site) -> tuple["Page", Link]:
        """Log the start of a server, and give its client and its first sign-in link."""
        caller, settings = self._context()
        link = invoke(self._context(), partial(auth.start_serving, admitted, site))
        page = Page._for(Context(caller._replace(via=Via.WEB), settings))
        page.site = site
        return page, link

    def notify_loop(self, site: Site | None, report: Callable[[str], None]) -> NotifyLoop:
        with failing_as_error(self._context()):
            return NotifyLoop(self._context(), site, report)

    def require_address(self) -> None:
        with failing_as_error(self._context()):
            notices.required_addresses(self._context().settings)

    def link(self, port: int | None) -> Link:
        return invoke(context := self._context(), partial(auth.another_link, context, port))

    def revoke(self) -> Revoked:
        return invoke(context := self._context(), partial(auth.revoke, context))

    def test_notify(self, site: Site | None) -> TestedNotices:
        return invoke(context := self._context(), partial(notices.send_test, context, site))


class Page(Client):
    """What a person does at the page."""

    site: Site

    def close(self) -> None:
        notices.withdraw_page(self._context().settings, self.site)

    def sign_in(self, token: str, browser: str) -> str:
        with failing_as_error(self._context()):
            return auth.sign_in(self._context(), self.site, token, browser)

    def sign_out(self, key: str) -> None:
        with failing_as_error(self._context()):
            auth.sign_out(self._context(), self.site, key)

    def may_act(self, key: str) -> bool | None:
        """Whether a browser's key may act, or None if it is no key.

        A key from a read-only server never acts, whatever serves later.
        """
        granted = auth.find(self._context().settings, "keys", key, self.site.port)
        return None if granted is None else not (granted["read_only"] or self.site.read_only)

    @invoked
    def say(
        self, session: str, text: str, to_agent: bool, queue: bool, question: str, key: str
    ) -> Receipt:
        """Type a message to an agent, or else one line for a shell or the `question` on show."""
        is_command = to_agent and bool(re.match(typing.SLASH_COMMAND, " ".join(text.split())))
        if is_command and queue:
            raise BadInput("a slash command cannot be queued")
        has_breaks = "\n" in text.strip()
        options = typing.Options(
            message=to_agent,
            command=is_command,
            queue=queue,
            follow_up=queue,
            key=key,
            keep_newlines=has_breaks and not is_command,
            question=question,
            reader_timeout=READER_TIMEOUT,
        )
        return typing.type_text(
            self._context(), session, text.strip() if to_agent else text, options
        )

    @invoked
    def take_default(self, session: str, question: str) -> Receipt:
        """Press Enter alone, at the `question` on show."""
        if not question:
            raise BadInput("an empty answer must name its question")
        return submit(self._context(), session, question=question)

    @invoked
    def press(self, session: str, presses: Sequence[Press], dialog: str, question: str) -> Receipt:
        return manual_input.press(
            self._context(), session, [*map(Press._make, presses)], dialog, question
        )

    @invoked
    def give_secret(self, session: str, secret: str, question: str) -> Receipt:
        return manual_input.give_secret(self._context(), session, secret, question)

    @invoked
    def finish_handoff(self, session: str, handoff_id: str) -> HandedOff:
        return handoff.finish(self._context(), session, handoff_id)

    def record(
        self, count: int, since: str, actor: str, target: str, action: str, denied: bool
    ) -> Timeline:
        """Give the logged actions, as `audit` does, but at most `count` of any period."""
        seconds = durations.parse(since) if since else None
        query = timeline.Query(seconds, actor or None, target or None, action or None, denied)
        context = self._context()
        return invoke(context, partial(timeline.timeline, context.settings, query, count))

    def folder(self, typed: str, machine: str) -> str:
        """The folder for `new`, with ~ expanded as a shell would. Another machine does its own."""
        if "\0" in typed:
            raise BadInput("a folder's name cannot hold a null character")
        return typed if machine else self._context().settings.expanded(typed)
