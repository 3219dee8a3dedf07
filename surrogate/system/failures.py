"""Any exception as an Error, so that a receipt can go with it."""

from surrogate.model.errors import Error, Failed, Interrupted
from surrogate.model.settings import Settings
from surrogate.system import debug, sandbox


def of(settings: Settings, error: BaseException) -> Error:
    if isinstance(error, Error):
        return error
    debug.log_traceback(error)
    if isinstance(error, OSError):
        return sandbox.explained(settings, error)
    if isinstance(error, KeyboardInterrupt | SystemExit):
        return Interrupted()
    cause = f"{type(error).__name__}: {error}"
    return Failed("internal", f"a bug in surrogate ({cause}); please report it")
