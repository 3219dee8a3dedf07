"""Work on several machines at once, each in a thread."""

import queue
import threading
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import suppress
from typing import TypeVar

from surrogate.model.caller import Context
from surrogate.model.errors import Cancelled, Error
from surrogate.system import failures, polling

K = TypeVar("K")
T = TypeVar("T")

TICK = 0.05
AHEAD = 100  # The threads get at most so many items ahead of a slow reader.


def merged(
    context: Context, jobs: Mapping[K, Callable[[Context], Iterable[T]]]
) -> Generator[tuple[K, T | Error], None, None]:
    """Each job's items as they come, and the error that ends one. Closing it cancels the rest."""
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


def each(context: Context, jobs: Mapping[K, Callable[[Context], T]]) -> dict[K, T | Error]:
    """All results, in the order of the jobs."""
    found = dict(merged(context, {key: once(job) for key, job in jobs.items()}))
    return {key: found[key] for key in jobs}


def once(job: Callable[[Context], T]) -> Callable[[Context], Iterable[T]]:
    return lambda context: [job(context)]
