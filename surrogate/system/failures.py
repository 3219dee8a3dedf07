"""Any exception as a Error, so that a receipt can go with it."""

from surrogate.model.errors import Error, Failed, Interrupted
from surrogate.system import sandbox


def of(error: BaseException) -> Error:
    if isinstance(error, Error):
        return error
    if isinstance(error, OSError):
        return sandbox.explained(error)
    if isinstance(error, KeyboardInterrupt):
        return Interrupted()
    cause = f"{type(error).__name__}: {error}"
    return Failed("internal", f"a bug in surrogate ({cause}); please report it")
