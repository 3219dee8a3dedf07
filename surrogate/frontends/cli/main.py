"""The entry points: find the verb, run it, render its result, exit with its status."""

import gc
import os
import signal
import sys
from importlib import import_module
from typing import Annotated, Any, NoReturn

gc.disable()  # a command is short, and collecting while importing costs a tenth of its time

import typer  # noqa: E402
from typer.core import TyperGroup, TyperOption  # noqa: E402

from surrogate import __version__  # noqa: E402
from surrogate.api import this_process  # noqa: E402
from surrogate.frontends.cli.render import render  # noqa: E402
from surrogate.model.errors import BadInput, Error  # noqa: E402
from surrogate.model.result import Exit, Result  # noqa: E402
from surrogate.system import notices  # noqa: E402

# Each module of surrogate.cli has a typer `app` with these commands.
VERBS = {
    "input": ("type", "submit", "clear", "send", "answer"),
    "commands": ("run", "interrupt", "new"),
    "look": ("read", "wait", "explain", "list", "alias", "whoami"),
    "discovery": ("prime", "who", "active", "live", "stale", "find", "peek", "rename"),
    "pruning": ("prune-sessions", "sweep", "cull"),
    "schedule": ("auto-prune",),
    "bridges": ("bridge", "status", "prune-bridges", "cleanup"),
    "audit": ("audit",),
    "oversight": ("pause", "resume", "handoff", "attach", "watch"),
    "agents": ("mcp", "setup"),
    "brief": ("brief",),
    "machine": ("doctor", "shell-setup"),
}
_TYPING = ("type", "submit", "clear", "send", "answer", "run")
_BRIEF = ("type", "submit", "clear", "send", "read", "list", "alias", "whoami", "run")


class _Verbs(TyperGroup):
    """Loads a verb when it is asked for."""

    def list_commands(self, ctx: Any) -> list[str]:
        return [verb for verbs in VERBS.values() for verb in verbs]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        module = next((name for name, verbs in VERBS.items() if cmd_name in verbs), None)
        if module is None:
            return None
        app = import_module(f"surrogate.frontends.cli.{module}").app
        one = typer.Typer(rich_markup_mode=None)
        one.registered_commands = [c for c in app.registered_commands if c.name == cmd_name]
        one.registered_groups = [g for g in app.registered_groups if g.name == cmd_name]
        command = typer.main.get_group(one).commands[cmd_name]
        # Given a summary, the list of verbs wraps it. Left to find one, it cuts it short.
        command.short_help = " ".join((command.help or "").split()).partition(". ")[0].rstrip(".")
        return _with_json(command)


_json = False


def wants_json() -> bool:
    return _json


def _with_json(command: Any) -> Any:
    def chosen(ctx: Any, param: Any, value: bool) -> None:
        global _json
        _json = _json or value

    flag = TyperOption(
        param_decls=["--json"],
        is_flag=True,
        is_eager=True,
        expose_value=False,
        callback=chosen,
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
) -> Result | None:
    """Type into other terminals: once and whole, or not at all, and always on record.

    Start with `surrogate prime`. `surrogate help VERB` explains a verb.
    """
    if version:
        return Result(f"surrogate {__version__}", {"version": __version__})
    return None if ctx.invoked_subcommand else Result(ctx.get_help(), exit=Exit.USAGE)


def run(arguments: list[str]) -> int:
    global _json
    words = [word for word in arguments if word != "--json"]
    verb = words[0] if words else ""
    _json = "--json" in arguments[: arguments.index(verb) + 2 if words else None]
    if verb == "help":
        arguments = [*words[1:], "--help"]
    if verb not in _BRIEF:
        gc.enable()
    with notices.collected() as warnings:
        result = _result_of(arguments, verb).warning(warnings)
    if verb in _TYPING and result.error:
        result = result.adding(id=None, delivery="none")
    if verb == "run" and result.error and result.exit in (Exit.ERROR, Exit.USAGE):
        result = result._replace(exit=Exit.RUN_FAILED)
    if result != Result(exit=result.exit):
        render(result, _json)
    return result.exit


def _result_of(arguments: list[str], verb: str) -> Result:
    try:
        command = _with_json(typer.main.get_command(app))
        outcome = command.main(arguments, "surrogate", standalone_mode=False)
    except Error as failure:
        return failure.result()
    except typer.TyperException as error:
        message = error.format_message().rstrip(".")
        return _usage_error(message, arguments, verb)
    except BrokenPipeError:
        raise
    except Exception as error:
        from surrogate.system import failures

        return failures.of(this_process.settings(), error).result()
    return outcome if isinstance(outcome, Result) else Result(exit=outcome or Exit.DONE)


def _usage_error(message: str, arguments: list[str], verb: str) -> Result:
    from difflib import get_close_matches

    verbs = [name for names in VERBS.values() for name in names]
    takes_text = verb in ("type", "run", "wait", "find", "new")
    if takes_text and message.startswith(("No such option", "Option ")):
        message += "; put `--` before text that starts with a dash"
    asked = arguments[0] if verb == "help" else verb
    if asked not in verbs and (near := get_close_matches(asked, verbs, 1)):
        message += f"; the nearest is {near[0]!r}"
    way = f"surrogate help {verb}" if verb in verbs else "surrogate help"
    return BadInput(message).result()._replace(next=[way])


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
    os._exit(status)  # everything is written and closed; tearing Python down only takes time


def brief() -> NoReturn:
    main("brief")


def doctor() -> NoReturn:
    main("doctor")


def shell_setup() -> NoReturn:
    main("shell-setup")
