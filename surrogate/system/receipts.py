"""What a call has done so far. A Ctrl-C may come between two of its steps, and must still tell."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from surrogate.model.errors import Error, Interrupted
from surrogate.model.results.session import Attempt, Receipt

_done: ContextVar[list[Receipt] | None] = ContextVar("receipts", default=None)


@contextmanager
def kept_through_interrupts() -> Iterator[None]:
    done: list[Receipt] = []
    token = _done.set(done)
    try:
        yield
    except (KeyboardInterrupt, SystemExit) as stop:
        if not done or isinstance(stop.__cause__, Error):
            raise
        error = Interrupted()
        error._known = Attempt._of(done[-1], warnings=())
        error.message += f" after it had acted, so do not repeat the call (id={error.id})"
        raise type(stop)(*stop.args) from error
    finally:
        _done.reset(token)


def note(receipt: Receipt) -> None:
    if (done := _done.get()) is not None:
        done.append(receipt)
