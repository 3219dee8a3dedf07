"""Turns any exception into an Error, and blames it on an agent's sandbox where that is the cause.

A sandbox hides sockets, processes and the log, so the error names the setting that lifts it. An
agent describes its sandbox in a sandbox.toml in its folder, which is read only after a failure.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple, NoReturn

from surrogate.model.errors import BadInput, Error, Failed, Interrupted
from surrogate.model.settings import Settings
from surrogate.system import diagnostics, processes


class _Sandbox(NamedTuple):
    """The keys of a sandbox.toml."""

    rank: int  # One agent can inherit another's variables. Then the lowest rank is blamed.
    sandbox_variable: str  # This variable is set inside the sandbox.
    first_process: str  # Inside the sandbox, the name of process 1 may start with this.
    agent_variable: str  # The agent sets this variable for every command that it runs.
    remedy: str


def in_sandbox(settings: Settings) -> bool:
    """Whether this process runs in an agent's sandbox."""
    if any(sandbox.sandbox_variable in settings.environment for sandbox in _known()):
        return True
    first = processes.get(1)
    return first is not None and any(first.name.startswith(s.first_process) for s in _known())


def sandbox_advice(settings: Settings) -> str:
    """The remedy for the agent that is calling, or every remedy if that agent is not known."""
    calling = [sandbox for sandbox in _known() if sandbox.agent_variable in settings.environment]
    remedy = "; ".join(sandbox.remedy for sandbox in calling[:1] or _known())
    return f"surrogate must run outside an agent's sandbox: {remedy}"


def blame_sandbox(settings: Settings, cause: str) -> None:
    """If this process is in a sandbox, raise an error that blames the sandbox for `cause`."""
    if in_sandbox(settings):
        raise sandbox_error(settings, cause)


def sandbox_error(settings: Settings, cause: str) -> Error:
    return Failed("sandbox", f"{cause}; {sandbox_advice(settings)}")


@cache
def _known() -> list[_Sandbox]:
    import tomllib

    files = Path(__file__).parents[1].glob("agents/*/sandbox.toml")
    return sorted(_Sandbox(**tomllib.loads(file.read_text("utf-8"))) for file in files)


def of(settings: Settings, error: BaseException) -> Error:
    """The Error to report for an exception. An OSError blames the sandbox if there is one."""
    if isinstance(error, Error):
        return error
    diagnostics.debug_traceback(error)
    if isinstance(error, OSError):
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        return sandbox_error(settings, cause) if in_sandbox(settings) else Failed("system", cause)
    if isinstance(error, KeyboardInterrupt | SystemExit):
        return Interrupted()
    # No path or record can hold these two, and only a caller's JSON or Python can bring them.
    if isinstance(error, UnicodeEncodeError) and error.reason == "surrogates not allowed":
        return BadInput("an argument holds half of a UTF-16 pair, which is not text")
    if isinstance(error, ValueError) and "embedded null" in str(error):
        return BadInput("an argument holds a NUL character")
    cause = f"{type(error).__name__}: {error}"
    return Failed("internal", f"a bug in surrogate ({cause}); please report it")


def raise_from(failure: Error, error: BaseException) -> NoReturn:
    """Raise the Error that stands for `error`. Its cause lets the Client tell a Ctrl-C."""
    raise failure from (error.__cause__ if failure is error else error)
