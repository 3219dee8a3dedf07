"""`wait --every`: waits until each of several sessions has finished, or needs an answer."""

import time
from collections.abc import Sequence
from functools import partial

from surrogate.model.errors import Cancelled, Error, command
from surrogate.model.results import Exit, Result
from surrogate.model.results.session import Outcome, Outcomes
from surrogate.model.session import Session
from surrogate.waiting import completion
from surrogate.waiting.completion import Watch, WatchWithQueue
from surrogate.waiting.waiter import Waiter

# Of the sessions' exit codes, the first of these is the call's. So a caller that waits again after
# 3, and answers after 7, comes to the failures last, when nothing else is left to do.
_EXITS = (Exit.TIMEOUT, Exit.WAITING, Exit.TURN_FAILED, Exit.ENDED)


def wait(waiter: Waiter, sessions: Sequence[Session], gone: dict[str, Outcome]) -> Outcomes:
    """Wait for all the sessions. `gone` has the results of those that are not listed, by key."""
    watches = {s.key: WatchWithQueue(waiter.context, s) for s in sessions if s.key not in gone}
    results, found_at = {**gone}, dict.fromkeys(gone, time.time())

    def is_final(key: str) -> bool:
        """Whether it has finished. A dialog is no end, since someone else may answer it."""
        return key in results and results[key]._exit != Exit.WAITING

    def has_changed(awaited: Sequence[Session]) -> bool | None:
        for key, watch in watches.items():
            if not is_final(key):
                results.pop(key, None)
                if result := _look(watch):
                    results[key], found_at[key] = result, time.time()
        return unfinished() != awaited or None

    def unfinished() -> list[Session]:
        return [session for session in sessions if session.key not in results]

    def until_change(awaited: Sequence[Session], timeout: float) -> bool | None:
        open_watches = [watch for key, watch in watches.items() if not is_final(key)]
        return completion.until(waiter, open_watches, partial(has_changed, awaited), timeout)

    # The wait is registered anew after each change, since a finished session closes no cycle.
    end: Outcome | bool | None = True
    while end is True and (awaited := unfinished()):
        end = waiter.wait(awaited, partial(until_change, awaited))
    rows = [results.get(session.key) or _unfinished(watches[session.key]) for session in sessions]
    # Only now has the caller heard. A wait that is killed earlier must leave it to be told.
    for session in (each for each in sessions if each.key in results):
        waiter.note_heard(session, results[session.key], found_at[session.key])
    return joined(rows, end if isinstance(end, Outcome) else None, waiter.listens)


def _look(watch: Watch) -> Outcome | None:
    """The session's result, if it has one. A failed look is that, and costs no other its own."""
    try:
        result = watch.look()
        return result and completion.with_cursor(result, watch.seen)
    except Cancelled:
        raise
    except Error as error:
        return Outcome(**watch.seen.fields())._failed(
            error.exit, error.code, error.message, *error.next
        )


def _unfinished(watch: Watch) -> Outcome:
    late = watch.with_output(completion.timed_out(watch.seen, None, "finish"))
    return completion.with_cursor(late, watch.seen)


def joined(rows: Sequence[Outcome], early: Result | None, listens: bool) -> Outcomes:
    """The result for all. `early` is the message or the deadlock that has ended it, if any."""
    done = Outcomes(count=len(rows), sessions=rows)
    late = [row.alias for row in rows if row._exit == Exit.TIMEOUT]
    again = [command("wait", "--every", *late, *["--or-message"] * listens)] if late else []
    ways = [way for row in rows if row.error and row._exit != Exit.TIMEOUT for way in row.next]
    if early and early.error:
        if message_id := getattr(early, "message_id", None):
            done = done._replace(message_id=message_id)
        error, ways = early.error, [early.next[0], *ways]
        return done._failed(Exit.WAITING, error.code, error.message, *ways, *again)
    errors = [row.error for row in rows if row.error]
    if not errors:
        return done
    first = min(errors, key=lambda error: (*_EXITS, error._exit).index(error._exit))
    message = "; ".join(error.message for error in errors if error._exit == first._exit)
    return done._failed(first._exit, first.code, message, *dict.fromkeys(ways), *again)
