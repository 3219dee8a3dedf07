"""The entry points: find the verb, run it, render its result, exit with its status."""

# ruff: noqa: E402
import gc
import os
import signal
import sys
from typing import NoReturn

from surrogate.frontends.cli.deferred import deferring

# A command is short, and collecting garbage while it imports would cost a tenth of its time.
_USUAL_THRESHOLD = gc.get_threshold()
gc.set_threshold(100_000)

# These come in by way of shutil, pathlib and subprocess. Few commands use any.
with deferring("bz2", "lzma", "zlib", "ipaddress", "ntpath", "fnmatch", "locale", "urllib.parse"):
    from surrogate.api import this_process

from surrogate.api.calling import failing_as_error
from surrogate.frontends.cli import declaring, plain_call
from surrogate.frontends.cli.calling import Shown, choose_json, outcome_of, wants_json
from surrogate.frontends.cli.outcomes import RUN_FAILED
from surrogate.frontends.cli.render import render
from surrogate.model.caller import Via
from surrogate.model.errors import Error
from surrogate.model.results import Exit

_PRESSING_KEYS = ("type", "submit", "clear", "send", "answer", "cancel", "run")


def run(arguments: list[str]) -> int:
    words = [word for word in arguments if word != "--json"]
    verb = words[0] if words else ""
    choose_json("--json" in arguments[: arguments.index(verb) + 2 if words else None])
    if verb == "help":
        arguments = [*words[1:], "--help"]
    try:
        shown = _shown(arguments, verb) or Shown()
    except Error as error:
        if verb in _PRESSING_KEYS:
            error._state_delivery()
        shown = Shown(error.result)
    render(shown)
    if shown.exit is not None or shown.result is None:
        return shown.exit or Exit.DONE
    # `run` exits with its command's code, so no failure of surrogate's own may look like one.
    return RUN_FAILED if verb == "run" and shown.result.error else shown.result._exit


def _shown(arguments: list[str], name: str) -> Shown | None:
    try:
        verb = declaring.named(name)
        if verb and verb.stays_running:
            _keep_from_growing()
        values = verb and plain_call.values(verb, arguments[arguments.index(name) + 1 :])
        if verb is None or values is None:
            from surrogate.frontends.cli import parser

            return parser.run(arguments, name)
        choose_json(values.pop(plain_call.JSON, False) or wants_json())
        return outcome_of(verb.function, values)
    except (Error, BrokenPipeError):
        raise
    except Exception:  # It arose outside the Client, but is reported in the same way.
        with failing_as_error(this_process.context(Via.CLI, this_process.settings())):
            raise


def _keep_from_growing() -> None:
    from surrogate.frontends.cli import heap

    gc.set_threshold(*_USUAL_THRESHOLD)  # Otherwise some 20 MB of garbage would pile up.
    heap.keep_small()


def main(*verb: str) -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if stream is not None:
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = run([*verb, *sys.argv[1:]])
        sys.stdout.flush()
    except BrokenPipeError:
        status = 128 + signal.SIGPIPE
    sys.stderr.flush()
    os._exit(status)  # Everything is written and closed, and tearing Python down only takes time.


def brief() -> NoReturn:
    main("brief")


def doctor() -> NoReturn:
    main("doctor")


def shell_setup() -> NoReturn:
    main("shell-setup")
