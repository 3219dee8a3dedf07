"""The Client's verbs for many sessions: listings, pruning, briefs, the queue and events."""

import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from os import PathLike, fspath
from typing import TYPE_CHECKING, Unpack, cast

from surrogate.api import arguments
from surrogate.api.arguments import Machines
from surrogate.api.invoke import (
    BaseClient,
    each_of,
    failing_as_error,
    invoke,
    invoked,
    is_far_end,
    may_be_remote,
)
from surrogate.model import durations
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput

if TYPE_CHECKING:
    from surrogate.brief.config import BriefOptions
    from surrogate.fleet.listings import Filters
    from surrogate.fleet.pruning import Criteria
    from surrogate.model.results.fleet import (
        BriefConfig,
        Briefs,
        Event,
        Excerpt,
        Listing,
        Live,
        Primer,
        Pruned,
        Queue,
        QuickListing,
        Who,
    )
    from surrogate.model.results.report import Report
    from surrogate.model.views import FleetUpdate, RemoteFrame

SNIPPET_LINES, FIND_LINES, PEEK_LINES = 10, 200, 5
REPORT_SINCE = "12h"


class FleetVerbs(BaseClient):
    @invoked
    def list(self, limit: int | None = None, *, machine: Machines = None) -> "Listing":
        """List every session of both hosts, or the newest `limit`, newest first."""
        from surrogate.fleet import listings

        return listings.list_all(self._context(), arguments.count(limit, "limit"))

    @invoked
    def _quick_list(
        self, with_folders: bool = False, limit: int | None = None, *, machine: Machines = None
    ) -> "QuickListing":
        """List the sessions' names with no look at a screen, which is fast with any number."""
        from surrogate.verbs import names

        return names.quick_listing(self._context(), with_folders, limit)

    @invoked
    def prime(self) -> "Primer":
        """Give what an agent needs first: who it is, its team, who is live, and the rules."""
        from surrogate.fleet.listings import prime

        return prime(self._context())

    @invoked
    def who(
        self,
        *,
        project: str | None = None,
        cwd: str | PathLike[str] | None = None,
        tags: Mapping[str, str] | None = None,
        recent: int | str | None = None,
        needs_person: bool = False,
        lost: bool = False,
        summary: bool = False,
        lines: int = SNIPPET_LINES,
        machine: Machines = None,
    ) -> "Who":
        """List sessions with their alias, kind, state and a snippet: the newest 20 by default.

        Args:
            project: Only sessions in a git checkout of this name.
            cwd: Only sessions in or below this folder.
            tags: Only sessions with these tags.
            recent: A count, or a duration like 2h.
            needs_person: Only those that wait for a person, each with its `needs`.
            lost: Only those that went with their host. `next` brings them back.
            summary: Only count those that work, are idle and need a person.
            lines: Draw the snippet from so many last lines.
            machine: List these machines, or `all`. A count holds for each.
        """
        from surrogate.fleet import listings

        filters = _filters(recent, project, cwd, tags)
        if sum(map(bool, (lost, needs_person, summary))) > 1:
            raise BadInput("choose one of --lost, --needs-person and --summary")
        if summary:
            return listings.summary(self._context(), filters)
        if lost:
            return listings.lost(self._context(), filters)
        verb = listings.needing_person if needs_person else listings.who
        return verb(self._context(), filters, arguments.count(lines, "lines"))

    @invoked
    def active(self, *, all: bool = False, machine: Machines = None) -> "Listing":
        """List the sessions that someone is attached to. `all` adds the detached ones."""
        from surrogate.fleet import listings

        return listings.active(self._context(), all)

    @invoked
    def live(
        self,
        *,
        here: bool = False,
        all: bool = False,
        detached: bool = False,
        project: str | None = None,
        cwd: str | PathLike[str] | None = None,
        tags: Mapping[str, str] | None = None,
        recent: int | str | None = None,
        lines: int = SNIPPET_LINES,
        machine: Machines = None,
    ) -> "Live":
        """List attached sessions that were active within 2 h, latest first.

        The other arguments are those of `who`.

        Args:
            here: Only sessions in the caller's project.
            all: Keep bare shell prompts.
            detached: Add sessions that nobody is attached to.
        """
        from surrogate.fleet import listings

        filters = _filters(recent, project, cwd, tags)._replace(
            here=here, all=all, detached=detached
        )
        return listings.live(self._context(), filters, arguments.count(lines, "lines"))

    @invoked
    def find(
        self, query: str, *, lines: int = FIND_LINES, context: int = 1, machine: Machines = None
    ) -> "Listing":
        """Search every session. Each row that is given has `matches`.

        Args:
            query: Literal text. Case is ignored.
            lines: Search so many last lines of each session.
            context: Give so many lines before and after a match.
            machine: Search these machines, or `all`.
        """
        from surrogate.fleet import listings

        counts = arguments.count(lines, "lines"), arguments.count(context, "context", least=0)
        return listings.find(self._context(), query, *counts)

    @invoked
    def peek(
        self, *, lines: int = PEEK_LINES, filter: str | None = None, machine: Machines = None
    ) -> "Listing":
        """Give the last `lines` of every session, or of those where one matches `filter`."""
        from surrogate.fleet import listings

        return listings.peek(self._context(), arguments.count(lines, "lines"), filter)

    @invoked
    def stale(
        self,
        *,
        older_than: str | None = None,
        filter: str | None = None,
        limit: int | None = None,
        machine: Machines = None,
    ) -> "Listing":
        """List what a sweep would take, the longest quiet first.

        Args:
            older_than: Quiet for this long, such as "7d". A bare number is hours. Default: 24.
            filter: A regular expression on name and alias.
            limit: At most so many.
        """
        from surrogate.fleet import pruning

        return pruning.stale(self._context(), _criteria(older_than, filter, limit))

    @invoked
    def sweep(
        self,
        *,
        older_than: str | None = None,
        filter: str | None = None,
        limit: int | None = None,
        yes: bool = False,
        dry_run: bool = False,
    ) -> "Pruned":
        """End the sessions that `stale` lists. It is a preview unless `yes`, and with `dry_run`."""
        from surrogate.fleet import pruning

        verb = pruning.sweep if yes and not dry_run else pruning.preview
        return verb(self._context(), _criteria(older_than, filter, limit))

    @invoked
    def prune_sessions(
        self,
        sessions: str | Sequence[str] = (),
        *,
        tags: Mapping[str, str] | None = None,
        dry_run: bool = False,
    ) -> "Pruned":
        """End these sessions: never the caller's, and never an attached one.

        Args:
            sessions: Their names or aliases.
            tags: End all that have these tags instead.
            dry_run: Only ask the guards.
        """
        from surrogate.fleet import pruning

        context, names = self._context(), arguments.words(sessions)
        if bool(names) == bool(tags):
            raise BadInput("name the sessions to end or give tags, but not both")
        if tags:
            return pruning.prune_tagged(context, tags, dry_run)
        if not may_be_remote(self, names):
            return pruning.prune_named(context, names, dry_run)
        from surrogate.remote.verbs import prune

        def here(names: Sequence[str], dry_run: bool) -> "Pruned":
            return invoke(context, partial(pruning.prune_named, context, names, dry_run))

        return cast("Pruned", prune(context, names, dry_run, here))

    def _prune(self, session: str, *, dry_run: bool = False) -> "Pruned":
        """End one session, for a caller on another machine."""
        return self.prune_sessions([session], dry_run=dry_run)

    @invoked
    def _excerpt(self, session: str, lines: int) -> "Excerpt":
        """Give what a `brief` on another machine shows its model of one session here."""
        from surrogate.brief import prompt

        return prompt.excerpt_of_named(self._context(), session, arguments.count(lines, "lines"))

    @invoked
    def brief(
        self,
        sessions: str | Sequence[str] = (),
        *,
        count: int | None = None,
        here: bool = False,
        all: bool = False,
        detached: bool = False,
        project: str | None = None,
        cwd: str | PathLike[str] | None = None,
        tags: Mapping[str, str] | None = None,
        recent: int | str | None = None,
        **options: Unpack["BriefOptions"],
    ) -> "Briefs":
        """Have a model say which sessions need a person, the most urgent first.

        It takes the named `sessions`, or the first `count` of those that `live` gives for the same
        filters. Their history is redacted, and then sent to OpenRouter.
        """
        from surrogate.brief.report import brief

        filters = _filters(recent, project, cwd, tags)._replace(
            here=here, all=all, detached=detached
        )
        count = arguments.count(count, "the number of sessions")
        return brief(self._context(), arguments.words(sessions), count, filters, options)

    @invoked
    def brief_config(self, **options: Unpack["BriefOptions"]) -> "BriefConfig":
        """Give the settings that `brief` would use, and where each comes from."""
        from surrogate.brief import config

        return config.shown(self._context(), options)

    def queue(
        self,
        session: str | None = None,
        *,
        cancel: str | None = None,
        machine: Machines = None,
    ) -> "Queue":
        """List the messages that wait and why, and those that did not arrive.

        Args:
            session: Only those for this session.
            cancel: Take back the message with this id first, or dismiss its failure.
            machine: Those on these machines, or on `all`.
        """
        arguments.check_one_place(session, machine)
        if cancel is None:
            return self._queues(machine=machine) if session is None else self._queue_of(session)
        if session is not None:
            raise BadInput("--cancel takes a message's id, and no session")
        from surrogate.remote import verbs

        if len(names := arguments.machines(machine)) > 1:
            raise BadInput("--cancel takes one --machine")
        with failing_as_error(context := self._context()):
            place = names[0] if names else verbs.machine_of_message(context.settings, cancel)
        return self._withdraw(cancel, machine=place)

    @invoked
    def _queues(self, *, machine: Machines = None) -> "Queue":
        from surrogate.queue import listing

        return listing.listing(self._context(), None)

    @invoked
    def _queue_of(self, session: str) -> "Queue":
        from surrogate.queue import listing

        return listing.listing(self._context(), session)

    @invoked
    def _withdraw(self, id: str, *, machine: str | None = None) -> "Queue":
        from surrogate.queue import listing

        return listing.cancel(self._context(), id)

    @invoked
    def report(
        self,
        sessions: str | Sequence[str] = (),
        *,
        tags: Mapping[str, str] | None = None,
        since: float | str = REPORT_SINCE,
        machine: Machines = None,
    ) -> "Report":
        """Tell what each session did, also one that has gone: needs, turns, approvals and cost.

        Args:
            sessions: Only these, by name or alias; S@MACHINE elsewhere.
            tags: Only sessions with these tags.
            since: Go back this far, such as 2d.
            machine: Report on these machines, or on `all`.
        """
        from surrogate.report.sessions import report

        def here(context: Context, names: Sequence[str]) -> "Report":
            return invoke(context, partial(report, context, names, tags or {}, seconds))

        names, seconds = arguments.words(sessions), durations.seconds_of(since)
        arguments.check_one_place(next(iter(names), None), machine)
        if not ((machines := arguments.machines(machine)) or may_be_remote(self, names)):
            return here(self._context(), names)
        from surrogate.report.machines import report as across

        return across(self._context(), names, machines, {"tags": tags, "since": seconds}, here)

    def events(
        self,
        sessions: str | Sequence[str] = (),
        *,
        since: float | str | None = None,
        follow: bool = True,
        machine: Machines = None,
    ) -> Iterator["Event"]:
        """Give what happens in these sessions, or in all, from this call on.

        With `since`, such as "12h", it first gives what has happened in that time, also in sessions
        that have gone. It never ends, unless `follow` is off.
        With `machine`, it is about all sessions of those machines, or of `all`.
        """
        from surrogate.fleet import events
        from surrogate.model import durations
        from surrogate.model.results.fleet import PRESENT

        def here(context: Context, names: Sequence[str]) -> Iterator["Event"]:
            with failing_as_error(context):
                return each_of(context, events.follow(context, names, start, follow))

        if since is None and not follow:
            raise BadInput("with nothing to follow, say how far to go back, as with --since 12h")
        start = None if since is None else max(0.0, time.time() - durations.seconds_of(since))
        context, names = self._context(), arguments.words(sessions)
        arguments.check_one_place(next(iter(names), None), machine)
        machines = arguments.machines(machine)
        if not (machines or may_be_remote(self, names)):
            # Another machine needs to know where the replay ends, to merge it with its own.
            return (
                each for each in here(context, names) if each is not PRESENT or is_far_end(self)
            )
        from surrogate.remote import streams

        with failing_as_error(context):
            return each_of(context, streams.events(context, names, machines, start, follow, here))

    def _fleet_updates(self) -> Iterator["FleetUpdate"]:
        """Give this machine's sessions and events as they change, for a page elsewhere."""
        from surrogate.fleet import remote_feed

        return each_of(context := self._context(), remote_feed.fleet_updates(context))

    def _frames(self, session: str) -> Iterator["RemoteFrame"]:
        """Give a session's screen as it changes, for a page elsewhere."""
        from surrogate.fleet import remote_feed

        return each_of(context := self._context(), remote_feed.screen_frames(context, session))


def _filters(
    recent: int | str | None,
    project: str | None,
    cwd: str | PathLike[str] | None,
    tags: Mapping[str, str] | None,
) -> "Filters":
    from surrogate.fleet.listings import Filters

    return Filters(None if recent is None else str(recent), project, fspath(cwd or ""), tags)


def _criteria(older_than: str | None, filter: str | None, limit: int | None) -> "Criteria":
    from surrogate.fleet import pruning

    return pruning.criteria(older_than, filter, arguments.count(limit, "limit"))
