"""`wait`: choosing the kind of wait from the arguments."""

import re
from collections.abc import Sequence
from functools import partial

from surrogate import hosts
from surrogate.hosts import naming
from surrogate.journal import reading
from surrogate.model import durations
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput
from surrogate.model.results.session import Outcome
from surrogate.system import patterns
from surrogate.verbs.waiting.waiter import Waiter


def wait(
    context: Context,
    names: Sequence[str],
    pattern: str | None,
    *,
    literal: bool,
    scrollback: bool,
    since: str | None,
    idle: float | str | None,
    or_message: bool,
    timeout: float | str,
) -> Outcome:
    silence = None if idle is None else durations.seconds_of(idle)
    seconds = durations.seconds_of(timeout)
    if pattern is None and (literal or scrollback or since is not None):
        raise BadInput("--text, --all and --since need a pattern")
    if scrollback and since is not None:
        raise BadInput("choose one of --all and --since")
    if since is not None and since != reading.NOW:
        reading.check_cursor(since)
    check_kind(pattern, idle, len(names))
    if pattern == "" or not names:
        raise BadInput("the pattern is empty" if names else "name a session")
    wanted = patterns.compiled(re.escape(pattern) if literal else pattern) if pattern else None
    listed = hosts.sessions(context.settings)
    sessions = [naming.resolve(name, listed) for name in names]
    waiter = Waiter(context, listed, seconds, or_message)
    if wanted is None and idle is None:
        from surrogate.verbs.waiting import ending

        return waiter.wait(sessions, partial(ending.first, context, sessions))
    from surrogate.verbs.waiting import output

    if wanted is not None:
        search = partial(output.for_pattern, sessions[0], wanted, scrollback, since)
        return waiter.wait(sessions, search, is_for_end=False)
    silent = partial(output.for_silence, sessions[0], silence or 0.0)
    return waiter.wait(sessions, silent, is_for_end=False)


def check_kind(pattern: object, idle: object, sessions: int) -> None:
    if (pattern is not None) + (idle is not None) + (sessions > 1) > 1:
        raise BadInput("a pattern, --idle and --any are different waits; choose one")
