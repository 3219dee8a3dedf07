"""The entry points: find the verb, run it, render its result, exit with its status."""

# ruff: noqa: E402
import gc
import os
import signal
import sys
from importlib import import_module
from typing import Annotated, Any, NoReturn

from surrogate.frontends.cli.deferred import deferring

# A command is short, and collecting garbage while it imports would cost a tenth of its time.
gc.set_threshold(100_000)

# typer brings these in by way of shutil, pathlib, inspect and the like. Few commands use any.
with deferring(
    *("bz2", "lzma", "zlib", "ipaddress", "ntpath", "fnmatch"),
    *("linecache", "tokenize", "locale", "textwrap"),
):
    import typer
    from typer.core import TyperGroup, TyperOption

from surrogate import __version__
from surrogate.api import this_process
from surrogate.api.calling import failing_as_error
from surrogate.frontends.cli.calling import Shown, choose_json, wants_json
from surrogate.frontends.cli.outcomes import RUN_FAILED
from surrogate.frontends.cli.render import render
from surrogate.model.caller import Via
from surrogate.model.errors import BadInput, Error
from surrogate.model.results.base import Exit, Result

# Each module in this folder has a typer `app` with these commands.
VERBS = {
    "input": ("type", "submit", "clear", "send", "answer", "cancel"),
    "commands": ("run", "interrupt", "new", "restart"),
    "teams": ("queue", "events"),
    "look": ("read", "wait", "explain", "list", "alias", "whoami"),
    "log": ("log",),
    "prime": ("prime",),
    "discovery": ("who", "active", "live", "stale", "find", "peek", "rename"),
    "pruning": ("prune-sessions", "sweep", "cull"),
    "schedule": ("auto-prune",),
    "bridges": ("bridge", "status", "prune-bridges", "cleanup"),
    "audit": ("audit",),
    "oversight": ("pause", "resume", "handoff", "attach", "watch"),
    "serve": ("serve",),
    "agents": ("mcp", "setup"),
    "brief": ("brief",),
    "machines": ("machines", "far-end"),
    "machine": ("doctor", "shell-setup"),
}
_NAMES = [verb for verbs in VERBS.values() for verb in verbs]
_PRESSING_KEYS = ("type", "submit", "clear", "send", "answer", "cancel", "run")


class _Verbs(TyperGroup):
    """Loads a verb when it is asked for."""

    def list_commands(self, ctx: Any) -> list[str]:
        return _NAMES

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        module = next((name for name, verbs in VERBS.items() if cmd_name in verbs), None)
        if module is None:
            return None
        app = import_module(f"surrogate.frontends.cli.{module}").app
        one = typer.Typer(rich_markup_mode=None, add_completion=False)
        one.registered_commands = [c for c in app.registered_commands if c.name == cmd_name]
        one.registered_groups = [g for g in app.registered_groups if g.name == cmd_name]
        command = typer.main.get_group(one).commands[cmd_name]
        # Given a summary, the list of verbs wraps it. Left to find one, it cuts it short.
        command.short_help = " ".join((command.help or "").split()).partition(". ")[0].rstrip(".")
        return _with_json(command)

    def invoke(self, ctx: Any) -> Any:
        """After a Ctrl-C, the receipt must still be shown. typer would drop it."""
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt as interrupt:
            if isinstance(interrupt.__cause__, Error):
                return Shown(interrupt.__cause__.result)
            raise


def _with_json(command: Any) -> Any:
    flag = TyperOption(
        param_decls=["--json"],
        is_flag=True,
        is_eager=True,
        expose_value=False,
        callback=lambda ctx, param, value: choose_json(wants_json() or value),
        help="Answer in JSON, also on failure.",
    )
    command.params.append(flag)
    for subcommand in getattr(command, "commands", {}).values():
        _with_json(subcommand)
    return command


app = typer.Typer(
    cls=_Verbs,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback(invoke_without_command=True)
def _surrogate(
    ctx: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> Shown | None:
    """Type into other terminals: once and whole, or not at all, and always on record.

    Start with `surrogate prime`. `surrogate help VERB` explains a verb.
    """
    if version:
        from surrogate.model.results.machine import Version

        return Shown(Version(version=__version__), f"surrogate {__version__}")
    if ctx.invoked_subcommand:
        return None
    return Shown(Result(ok=False), ctx.get_help(), exit=Exit.USAGE)


def run(arguments: list[str]) -> int:
    words = [word for word in arguments if word != "--json"]
    verb = words[0] if words else ""
    choose_json("--json" in arguments[: arguments.index(verb) + 2 if words else None])
    if verb == "help":
        arguments = [*words[1:], "--help"]
    try:
        shown = _shown(arguments, verb)
    except Error as error:
        if verb in _PRESSING_KEYS:
            error._state_delivery()
        shown = Shown(error.result)
    render(shown)
    if shown.exit is not None or shown.result is None:
        return shown.exit or Exit.DONE
    # `run` exits with its command's code, so no failure of surrogate's own may look like one.
    return RUN_FAILED if verb == "run" and shown.result.error else shown.result._exit


def _shown(arguments: list[str], verb: str) -> Shown:
    try:
        # The options for completion are slow to build, and no verb takes them.
        build = typer.main.get_group if verb in _NAMES else typer.main.get_command
        command = _with_json(build(app))
        outcome = command.main(arguments, "surrogate", standalone_mode=False)
    except typer.TyperException as error:
        raise _usage_error(error.format_message().rstrip("."), arguments, verb) from None
    except (Error, BrokenPipeError):
        raise
    except Exception:  # It arose outside the Client, but is reported in the same way.
        with failing_as_error(this_process.context(Via.CLI, this_process.settings())):
            raise
    return outcome if isinstance(outcome, Shown) else Shown(exit=outcome)


def _usage_error(message: str, arguments: list[str], verb: str) -> Error:
    from difflib import get_close_matches

    takes_text = verb in ("type", "run", "wait", "find", "new")
    if takes_text and message.startswith(("No such option", "Option ")):
        message += "; put `--` before text that starts with a dash"
    asked = arguments[0] if verb == "help" else verb
    if asked not in _NAMES and (near := get_close_matches(asked, _NAMES, 1)):
        message += f"; the nearest is {near[0]!r}"
    error = BadInput(message)
    error.next = (f"surrogate help {verb}" if verb in _NAMES else "surrogate help",)
    return error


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
