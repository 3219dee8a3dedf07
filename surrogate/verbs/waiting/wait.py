"""`wait`: choosing the kind of wait from the arguments."""

import re
from collections.abc import Sequence

from surrogate import hosts
from surrogate.api import this_process
from surrogate.hosts import naming
from surrogate.model.errors import BadInput
from surrogate.model.result import Result
from surrogate.system import patterns

TIMEOUT = 30.0


def wait(
    names: Sequence[str],
    pattern: str | None = None,
    *,
    literal: bool = False,
    everything: bool = False,
    idle: float | None = None,
    timeout: float = TIMEOUT,
) -> Result:
    if pattern is None and (literal or everything):
        raise BadInput("--text and --all need a pattern")
    if (pattern is not None) + (idle is not None) + (len(names) > 1) > 1:
        raise BadInput("a pattern, --idle and --any are different waits; choose one")
    if pattern == "" or not names:
        raise BadInput("the pattern is empty" if names else "name a session")
    wanted = patterns.compiled(re.escape(pattern) if literal else pattern) if pattern else None
    listed = hosts.sessions(this_process.settings())
    sessions = [naming.resolve(name, listed) for name in names]
    if wanted is None and idle is None:
        from surrogate.verbs.waiting import ending

        return ending.first(sessions, timeout)
    from surrogate.verbs.waiting import output

    if wanted is not None:
        return output.for_pattern(sessions[0], wanted, everything, timeout)
    return output.for_silence(sessions[0], idle or 0.0, timeout)
