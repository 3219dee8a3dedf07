"""Any exception as a Failure, so that a receipt can go with it."""

import signal

from surrogate.result import Failure
from surrogate.system import sandbox


def of(error: BaseException) -> Failure:
    if isinstance(error, Failure):
        return error
    if isinstance(error, OSError):
        return sandbox.explained(error)
    if isinstance(error, KeyboardInterrupt):
        return Failure("interrupted", "surrogate was interrupted", 128 + signal.SIGINT)
    cause = f"{type(error).__name__}: {error}"
    return Failure("internal", f"a bug in surrogate ({cause}); please report it")
