"""The command line's entry points: parse, run the command, print its result, and exit."""

import os
import signal
import sys
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup, TyperOption

from surrogate import __version__
from surrogate.api import this_process
from surrogate.api.invoke import failing_as_error
from surrogate.frontends.cli.output import RUN_FAILED, Shown, choose_json, render, wants_json
from surrogate.model.caller import Via
from surrogate.model.errors import BadInput, Error
from surrogate.model.results import Exit, Result
from surrogate.model.verbs import BY_COMMAND, HELP_GROUPS


def main(*verb: str) -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if stream is not None:
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = run([*verb, *sys.argv[1:]])
        sys.stdout.flush()
    except BrokenPipeError:
        _discard_output(1, 2)
        status = 128 + signal.SIGPIPE
    sys.exit(status)


def brief() -> NoReturn:
    main("brief")


def doctor() -> NoReturn:
    main("doctor")


def shell_setup() -> NoReturn:
    main("shell-setup")


def run(arguments: list[str]) -> int:
    """Run a command line, print its result or its error, and give the exit code."""
    words = [word for word in arguments if word != "--json"]
    name = words[0] if words else ""
    # An error of usage must be in JSON too, and typer may stop before it comes to the flag.
    choose_json("--json" in arguments[: arguments.index(name) + 2 if words else None])
    if name == "help":
        arguments = [*words[1:], "--help"]
    try:
        shown = _parse_and_run(arguments, name)
    except Error as error:
        if name in BY_COMMAND and BY_COMMAND[name].presses_keys:
            error._state_delivery()
        shown = Shown(error.result)
    render(shown)
    if shown.exit is not None or shown.result is None:
        return shown.exit or Exit.DONE
    # `run` exits with its command's code, so no failure of surrogate's own may look like one.
    return RUN_FAILED if name == "run" and shown.result.error else shown.result._exit


def _parse_and_run(arguments: list[str], name: str) -> Shown:
    # `get_command` adds the options for completion, which are slow to build. No verb takes them.
    build = typer.main.get_group if name in BY_COMMAND else typer.main.get_command
    try:
        outcome = _with_json(build(app)).main(arguments, "surrogate", standalone_mode=False)
    except typer.TyperException as error:
        raise _usage_error(error.format_message().rstrip("."), arguments, name) from None
    except (Error, BrokenPipeError):
        raise
    except Exception:  # It arose outside the Client, but is reported in the same way.
        with failing_as_error(this_process.context(Via.CLI, this_process.settings())):
            raise
    return outcome if isinstance(outcome, Shown) else Shown(exit=outcome)


def _usage_error(message: str, arguments: list[str], name: str) -> Error:
    from difflib import get_close_matches

    takes_text = name in ("type", "run", "wait", "find", "new")
    if takes_text and message.startswith(("No such option", "Option ")):
        message += "; put `--` before text that starts with a dash"
    asked = arguments[0] if name == "help" else name
    if asked not in BY_COMMAND and (near := get_close_matches(asked, BY_COMMAND, 1)):
        message += f"; the nearest is {near[0]!r}"
    error = BadInput(message)
    error.next = (f"surrogate help {name}" if name in BY_COMMAND else "surrogate help",)
    return error


class _LazyGroup(TyperGroup):
    """The commands of the table of verbs. Each is imported and built when it is asked for."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(BY_COMMAND)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if not (verb := BY_COMMAND.get(cmd_name)):
            return None
        declared = import_module(f"surrogate.frontends.cli.{verb.module}").app
        one = typer.Typer(rich_markup_mode=None)
        one.registered_commands = [c for c in declared.registered_commands if c.name == cmd_name]
        one.registered_groups = [g for g in declared.registered_groups if g.name == cmd_name]
        command = typer.main.get_group(one).commands[cmd_name]
        command.short_help = " ".join((command.help or "").split()).partition(". ")[0].rstrip(".")
        return _with_json(command)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, BY_COMMAND))
        for heading, verbs in HELP_GROUPS.items():
            rows = [(v.name.ljust(width), self.get_command(ctx, v.name).short_help) for v in verbs]
            with formatter.section(heading):
                formatter.write_dl(rows)

    def invoke(self, ctx: Any) -> Any:
        """Run the command. After a Ctrl-C, typer would exit without showing the receipt."""
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt as interrupt:
            if isinstance(interrupt.__cause__, Error):
                return Shown(interrupt.__cause__.result)
            return Shown(exit=128 + signal.SIGINT)
        except BrokenPipeError:  # The reader of a stream has gone.
            _discard_output(1)
            return Shown(exit=Exit.ERROR)


def _discard_output(*descriptors: int) -> None:
    """Point broken pipes at /dev/null, or Python's last flush would fail on them again."""
    for descriptor in descriptors:
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def _with_json(command: Any) -> Any:
    """Add `--json` to a command and to those below it."""
    flag = TyperOption(
        param_decls=["--json"],
        is_flag=True,
        is_eager=True,
        expose_value=False,
        callback=lambda ctx, param, value: choose_json(wants_json() or bool(value)),
        help="Answer in JSON, also on failure.",
    )
    command.params.append(flag)
    for subcommand in getattr(command, "commands", {}).values():
        _with_json(subcommand)
    return command


app = typer.Typer(
    cls=_LazyGroup,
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
