"""What a call has typed so far. A Ctrl-C may come between two of its steps, and must still tell."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from surrogate.model.errors import Error, Interrupted
from surrogate.model.results.session import Attempt, Receipt

_typed: ContextVar[list[Receipt] | None] = ContextVar("receipts", default=None)


@contextmanager
def kept_through_interrupts() -> Iterator[None]:
    typed: list[Receipt] = []
    token = _typed.set(typed)
    try:
        yield
    except (KeyboardInterrupt, SystemExit) as stop:
        if not typed or isinstance(stop.__cause__, Error):
            raise
        error = Interrupted()
        error._known = Attempt._of(typed[-1], warnings=())
        error.message += f" after it had typed, so do not repeat the call (id={error.id})"
        raise type(stop)(*stop.args) from error
    finally:
        _typed.reset(token)


def note(receipt: Receipt) -> None:
    if (typed := _typed.get()) is not None:
        typed.append(receipt)
