"""The Client's verbs that are about many sessions."""

from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from typing import TYPE_CHECKING, Unpack, cast

from surrogate.api import arguments, transport
from surrogate.api.arguments import Machines
from surrogate.api.calling import Calling
from surrogate.api.transport import gathers, served
from surrogate.model.actions import Action
from surrogate.model.errors import BadInput

if TYPE_CHECKING:
    from surrogate.fleet.listings import Filters
    from surrogate.fleet.pruning import Criteria
    from surrogate.model.brief_options import BriefOptions
    from surrogate.model.results.fleet import (
        BriefConfig,
        Briefs,
        Excerpt,
        Listing,
        Live,
        Primer,
        Pruned,
        QuickListing,
        Who,
    )

SNIPPET_LINES, FIND_LINES, PEEK_LINES = 10, 200, 5


class FleetVerbs(Calling):
    @gathers
    def list(self, limit: int | None = None, *, machine: Machines = None) -> "Listing":
        """List every session of both hosts, or the newest `limit`, newest first."""
        from surrogate.fleet import listings

        return self._call(listings.everything, arguments.count(limit, "limit"))

    @gathers
    def _quick_list(
        self, with_folders: bool = False, limit: int | None = None, *, machine: Machines = None
    ) -> "QuickListing":
        """It looks at no screen, so it stays fast with any number of sessions."""
        from surrogate.verbs import names

        return self._call(names.quick_listing, with_folders, limit)

    def prime(self) -> "Primer":
        """Give what an agent needs first: who it is, who is live, and the rules."""
        from surrogate.fleet.listings import prime

        return self._call(prime)

    @gathers
    def who(
        self,
        *,
        project: str | None = None,
        cwd: str | PathLike[str] | None = None,
        tags: Mapping[str, str] | None = None,
        recent: int | str | None = None,
        needs_person: bool = False,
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
            lines: Draw the snippet from so many last lines.
            machine: List these machines, or `all`. A count holds for each.
        """
        from surrogate.fleet import listings

        filters = _filters(recent, project, cwd, tags)
        verb = listings.needing_person if needs_person else listings.who
        return self._call(verb, filters, arguments.count(lines, "lines"))

    @gathers
    def active(self, *, all: bool = False, machine: Machines = None) -> "Listing":
        """List the sessions that someone is attached to. `all` adds the detached ones."""
        from surrogate.fleet import listings

        return self._call(listings.active, all)

    @gathers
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
        return self._call(listings.live, filters, arguments.count(lines, "lines"))

    @gathers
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
        from surrogate.fleet import search

        counts = arguments.count(lines, "lines"), arguments.count(context, "context", least=0)
        return self._call(search.find, query, *counts)

    @gathers
    def peek(
        self, *, lines: int = PEEK_LINES, filter: str | None = None, machine: Machines = None
    ) -> "Listing":
        """Give the last `lines` of every session, or of those where one matches `filter`."""
        from surrogate.fleet import search

        return self._call(search.peek, arguments.count(lines, "lines"), filter)

    @gathers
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

        return self._call(pruning.stale, _criteria(older_than, filter, limit))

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
        return self._call(verb, _criteria(older_than, filter, limit))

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

        if bool(names := arguments.words(sessions)) == bool(tags):
            raise BadInput("name the sessions to end or give tags, but not both")
        if tags:
            return self._call(pruning.tagged, tags, dry_run)
        if not transport.may_be_far(self, names):
            return self._call(pruning.named, names, dry_run)
        from surrogate.remote.verbs import prune

        def here(names: Sequence[str], dry_run: bool) -> "Pruned":
            return self._call(pruning.named, names, dry_run)

        return cast("Pruned", self._call(prune, names, dry_run, here))

    @served(Action.PRUNE)
    def _prune(self, session: str, *, dry_run: bool = False) -> "Pruned":
        return self.prune_sessions([session], dry_run=dry_run)

    @served()
    def _excerpt(self, session: str, lines: int) -> "Excerpt":
        from surrogate.brief import prompt

        return self._call(prompt.excerpt_of_named, session, arguments.count(lines, "lines"))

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
        return self._call(brief, arguments.words(sessions), count, filters, options)

    def brief_config(self, **options: Unpack["BriefOptions"]) -> "BriefConfig":
        """Give the settings that `brief` would use, and where each comes from."""
        from surrogate.brief import config

        return self._call(config.shown, options)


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
