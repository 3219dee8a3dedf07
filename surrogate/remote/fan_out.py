"""Asking several machines at once, each in a thread, and joining their listings into one."""

import queue
import threading
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from surrogate.model.caller import Context
from surrogate.model.errors import Cancelled, Error, checked, command
from surrogate.model.results import Frozen, Result
from surrogate.model.results.audit_log import LoggedAction, Timeline
from surrogate.model.results.fleet import Listing, Who
from surrogate.model.views import urgency
from surrogate.remote import addressing
from surrogate.remote.call import LISTING_TIMEOUT, RemoteCall
from surrogate.store.machines_file import Machine
from surrogate.system import failures, polling

K = TypeVar("K")
T = TypeVar("T")

TICK = 0.05
AHEAD = 100  # The threads get at most so many items ahead of a slow reader.

_SEARCHES = ("audit", "find")  # These take as long as there is text to read.


def gather(
    context: Context,
    names: Sequence[str],
    verb: str,
    arguments: Mapping[str, Any],
    here: Callable[[Context], Result],
) -> Result:
    """One listing for `--machine`, made of each machine's. `here` lists this machine.

    A machine that fails costs a warning, as long as another one answers.
    """
    machines, chosen = addressing.chosen_machines(context.settings, names)

    def ask(machine: Machine | None, context: Context) -> Result:
        if machine is None:
            return _with_rows_labelled(here(context), machines.own)
        call = RemoteCall(context, machine, verb, for_machine(machine, arguments), LISTING_TIMEOUT)
        # A far end still beats while its tmux hangs. Asked alone, it has time to tell the cause.
        call.limit = LISTING_TIMEOUT if len(chosen) > 1 and verb not in _SEARCHES else None
        return _with_pause_warning(checked(call.result()), machine)

    found = each(context, {machine: partial(ask, machine) for machine in chosen})
    failed = [each for each in found.values() if isinstance(each, Error)]
    results = [each for each in found.values() if not isinstance(each, Error)]
    if not results:
        failed[0]._known = failed[0]._known._warned([each.message for each in failed[1:]])
        raise failed[0]
    whole = _ordered(_combined(results))
    if isinstance(whole, Who) and whole.summary:
        silent = whole.summary.silent_hosts + len(failed)
        whole = whole._replace(summary=whole.summary._replace(silent_hosts=silent))
    return whole._warned([each.message for each in failed])


def each(context: Context, jobs: Mapping[K, Callable[[Context], T]]) -> dict[K, T | Error]:
    """Run the jobs at once, and return each one's result or error, in the order of the jobs."""
    found = dict(merged(context, {key: once(job) for key, job in jobs.items()}))
    return {key: found[key] for key in jobs}


def merged(
    context: Context, jobs: Mapping[K, Callable[[Context], Iterable[T]]]
) -> Generator[tuple[K, T | Error], None, None]:
    """Yield each job's items as they come, and the error that ends one. Closing cancels them."""
    found: queue.Queue[tuple[K, T | Error] | None] = queue.Queue(AHEAD)
    is_over = threading.Event()

    def check() -> None:
        if is_over.is_set():
            raise Cancelled

    def put(item: tuple[K, T | Error] | None) -> None:
        while not is_over.is_set():
            with suppress(queue.Full):
                return found.put(item, timeout=TICK)

    def work(key: K) -> None:
        own = context._replace(caller=context.caller._replace(check_cancelled=check))
        try:
            with polling.cancelled_by(check):
                for item in jobs[key](own):
                    put((key, item))
                    check()
        except Exception as cause:
            put((key, failures.of(context.settings, cause)))
        put(None)

    for key in jobs:
        threading.Thread(target=work, args=(key,), daemon=True).start()
    running = len(jobs)
    try:
        while running:
            polling.check_cancelled()
            try:
                item = found.get(timeout=TICK)
            except queue.Empty:
                continue
            if item is None:
                running -= 1
            else:
                yield item
    finally:
        is_over.set()


def once(job: Callable[[Context], T]) -> Callable[[Context], Iterable[T]]:
    """Turn a job with one result into a job for `merged`."""
    return lambda context: [job(context)]


def for_machine(machine: Machine, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments less this machine's `@NAME`, which its own log does not write."""
    parties = (key for key in ("actor", "target") if isinstance(arguments.get(key), str))
    own = {key: arguments[key].removesuffix(f"@{machine.name}") for key in parties}
    return {**arguments, **own}


def labelled(row: Any, name: str) -> Any:
    """The row with its machine's name, if it is of a class that has one."""
    is_row = isinstance(row, Frozen) and "machine" in row._attributes
    return row._replace(machine=name) if is_row else row


def _with_rows_labelled(result: Result, name: str) -> Result:
    lists = {key: value for key, value in vars(result).items() if isinstance(value, tuple)}
    return result._replace(**{key: [labelled(row, name) for row in lists[key]] for key in lists})


def _with_pause_warning(result: Result, machine: Machine) -> Result:
    if not (isinstance(result, Listing) and result._all_paused):
        return result
    next_command = command("resume", "--machine", machine.name)
    warning = f"all input on {machine.name} is paused until a person runs `{next_command}`"
    return result._replace(_all_paused=False)._warned([warning])


def _combined(values: Sequence[Any]) -> Any:
    """Join rows and add up counts. Of anything else, the first that is set counts."""
    first = values[0]
    if isinstance(first, Frozen) and all(type(each) is type(first) for each in values):
        keys = dict.fromkeys(key for each in values for key in vars(each))
        parts = {key: [vars(each)[key] for each in values if key in vars(each)] for key in keys}
        return type(first)(**{key: _combined(part) for key, part in parts.items()})
    if isinstance(first, tuple):
        return tuple(item for each in values for item in each)
    return sum(values) if type(first) is int else next(filter(None, values), first)


def _ordered(result: Result) -> Result:
    if isinstance(result, Timeline):
        actions = sorted(_without_copies(result.actions), key=lambda action: action._listed_at)
        return result._replace(actions=actions, count=len(actions))
    if isinstance(result, Listing) and any(row.needs for row in result.sessions):
        rows = sorted(result.sessions, key=lambda row: urgency(row.needs))
        return result._replace(sessions=rows)
    return result


def _without_copies(actions: Sequence[LoggedAction]) -> list[LoggedAction]:
    """Drop the caller's copy of each action across a link. The session's machine knows more."""
    at_target = {action.id for action in actions if action.actor_machine}
    return [each for each in actions if not (each.target_machine and each.id in at_target)]
