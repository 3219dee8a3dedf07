"""The Client as the page uses it. It has a person's rights, so it is no part of the public API."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from surrogate.api.client import Client
from surrogate.api.invoke import failing_as_error, invoke, invoked, is_far_end
from surrogate.audit import timeline
from surrogate.audit.entry import Entry
from surrogate.model.actions import Action
from surrogate.model.caller import Context, Via
from surrogate.model.errors import BadInput, Cancelled, Error
from surrogate.model.results.audit_log import Timeline
from surrogate.model.results.grants import Granted
from surrogate.model.results.machine import Link, Revoked, TestedNotices
from surrogate.model.results.report import Report
from surrogate.model.results.session import HandedOff, Receipt
from surrogate.model.views import Passage, Paths, Press, Site
from surrogate.oversight import grant, handoff, notices
from surrogate.store import machines_file
from surrogate.store.machines_file import ALL
from surrogate.verbs import type as typing
from surrogate.verbs.submit import submit
from surrogate.web import auth, conversation, manual_input, record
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
        has_breaks = "\n" in text.strip()
        starts_so = bool(re.match(typing.SLASH_COMMAND, " ".join(text.split())))
        is_command = to_agent and starts_so and not has_breaks
        if is_command and queue:
            raise BadInput("a slash command cannot be queued")
        options = typing.Options(
            message=to_agent,
            command=is_command,
            queue=queue,
            follow_up=queue,
            key=key,
            keep_newlines=has_breaks,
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

    @invoked
    def preview_grant(
        self,
        sessions: Sequence[str],
        tags: Mapping[str, str],
        duration: str,
        commands: Sequence[str],
        edits: bool,
        machine: str | None = None,
    ) -> Granted:
        return grant.preview(
            self._context(), grant.Terms(sessions, tags, duration, commands, edits)
        )

    @invoked
    def give_grant(
        self,
        sessions: Sequence[str],
        tags: Mapping[str, str],
        duration: str,
        commands: Sequence[str],
        edits: bool,
        scope: str,
        machine: str | None = None,
    ) -> Granted:
        """Give the grant whose `scope` a preview has shown."""
        if not scope:
            raise BadInput("a grant must be looked at before it is given")
        return grant.give(
            self._context(), grant.Terms(sessions, tags, duration, commands, edits), scope
        )

    @invoked
    def passage(self, session: str, at: float | None, before: int, after: int) -> Passage:
        return conversation.passage(self._context().settings, session, at, before, after)

    @invoked
    def marked_report(self, since: float, sessions: Sequence[str] = ()) -> Report:
        """The report of all machines, with the marks for its timeline."""
        from surrogate.report import machines
        from surrogate.report.sessions import report

        def here(context: Context, names: Sequence[str]) -> Report:
            return invoke(context, partial(report, context, names, {}, since, with_marks=True))

        if is_far_end(self) or not (everywhere := self.every_machine()):
            return here(self._context(), sessions)
        asked = {"since": since}
        return machines.report(self._context(), (), [everywhere], asked, here, "marked_report")

    @invoked
    def expanded(self, paths: Sequence[str], machine: str | None = None) -> Paths:
        """The paths with ~ expanded as a shell on that machine would."""
        if any("\0" in path for path in paths):
            raise BadInput("a path cannot hold a null character")
        return Paths(paths=[*map(self._context().settings.expanded, paths)])

    def every_machine(self) -> str | None:
        """The `machine` for a call about all machines. With no others, results then name none."""
        with suppress(Error):  # The banner tells of a file that cannot be read.
            return ALL if machines_file.load(self._context().settings).others else None
        return None

    def record(self, query: timeline.Query, count: int, sent_by: str, sent_to: str) -> Timeline:
        """Give at most `count` of the logged actions between these parties."""
        settings = (context := self._context()).settings

        def read() -> Timeline:
            admits = record.Filter(settings, sent_by, sent_to).admits
            return timeline.timeline(settings, query, count, admits)

        return invoke(context, read)

    def parties(self) -> dict[str, list[str]]:
        with failing_as_error(self._context()):
            return record.known_names(self._context().settings)

    def until(self, is_abandoned: Callable[[], bool]) -> "Page":
        """A page whose calls stop waiting once this holds."""

        def check() -> None:
            if is_abandoned():
                raise Cancelled

        caller, settings = self._context()
        return self._for(Context(caller._replace(check_cancelled=check), settings))
