"""The whole command line as typer reads it: with help, completion and the errors of usage."""

from collections.abc import Callable
from difflib import get_close_matches
from functools import wraps
from inspect import signature
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from surrogate import __version__
from surrogate.frontends.cli import declaring
from surrogate.frontends.cli.calling import Shown, choose_json, outcome_of, wants_json
from surrogate.frontends.cli.declaring import NAMES, Argument, Option, Verb
from surrogate.model.errors import BadInput, Error
from surrogate.model.results import Exit, Result

JOBS = {
    "Type into a session": ("type", "submit", "clear", "send", "answer", "cancel", "queue"),
    "Start and run things": ("new", "restart", "run", "interrupt"),
    "Look at one session": ("read", "wait", "log", "explain", "alias"),
    "Find sessions": ("prime", "who", "whoami", "list", "active", "live", "find", "peek", "brief"),
    "Oversee": ("serve", "watch", "events", "attach", "handoff", "pause", "resume", "audit"),
    "Tidy up": ("rename", "stale", "sweep", "prune-sessions", "auto-prune"),
    "Set up": ("setup", "shell-setup", "doctor", "mcp", "machines", "far-end"),
    "Bridges to old zmx": ("bridge", "status", "prune-bridges"),
}


class _Verbs(TyperGroup):
    """Builds a verb when it is asked for."""

    def list_commands(self, ctx: Any) -> list[str]:
        return NAMES

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if not (verb := declaring.named(cmd_name)):
            return None
        one = typer.Typer(rich_markup_mode=None, add_completion=False)
        _register(one, cmd_name, verb)
        command = typer.main.get_group(one).commands[cmd_name]
        command.short_help = " ".join((command.help or "").split()).partition(". ")[0].rstrip(".")
        return _with_json(command)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, NAMES))
        for job, names in JOBS.items():
            with formatter.section(job):
                rows = [(n.ljust(width), self.get_command(ctx, n).short_help) for n in names]
                formatter.write_dl(rows)


class _EndingInText(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        parsed, _, _ = self.make_parser(ctx).parse_args(list(args))
        words = parsed.get("words")
        if isinstance(words, tuple) and words:
            split = len(words) > 1 and tuple(args[-len(words) :]) != words
            if split or parsed.get("help") is True:
                raise BadInput(
                    "an option stands among the words of the text; "
                    "quote the text, or put `--` before it"
                )
        return super().parse_args(ctx, args)


def _register(app: typer.Typer, name: str, verb: Verb) -> None:
    if verb.below is None:
        app.command(
            name,
            cls=_EndingInText if verb.ends_in_text else None,
            context_settings={"allow_interspersed_args": not verb.options_first},
            hidden=verb.is_hidden,
        )(_for_typer(verb.function))
        return
    group = typer.Typer()
    has_own_work = bool(signature(verb.function).parameters)
    group.callback(invoke_without_command=has_own_work)(_for_typer(verb.function))
    for each in verb.below.items():
        _register(group, *each)
    app.add_typer(group, name=name)


def _for_typer(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, with typer's own declarations in its signature."""

    @wraps(function)
    def command(**values: Any) -> Shown | None:
        return outcome_of(function, values)

    hints = {name: _translated(hint) for name, hint in function.__annotations__.items()}
    parameters = signature(function).parameters.items()
    translated = [parameter.replace(annotation=hints[name]) for name, parameter in parameters]
    command.__annotations__ = hints
    command.__signature__ = signature(function).replace(parameters=translated)  # type: ignore[attr-defined]
    return command


def _translated(hint: Any) -> Any:
    match getattr(hint, "__metadata__", None):
        case [Option() as option]:
            return Annotated[hint.__origin__, typer.Option(*option.names, **option.settings)]
        case [Argument() as argument]:
            return Annotated[hint.__origin__, typer.Argument(**argument.settings)]
    return hint


def _with_json(command: Any) -> Any:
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


def run(arguments: list[str], verb: str) -> Shown | None:
    try:
        # The options for completion are slow to build, and no verb takes them.
        build = typer.main.get_group if verb in NAMES else typer.main.get_command
        outcome = _with_json(build(app)).main(arguments, "surrogate", standalone_mode=False)
    except typer.TyperException as error:
        raise _usage_error(error.format_message().rstrip("."), arguments, verb) from None
    return outcome if isinstance(outcome, Shown) else Shown(exit=outcome)


def _usage_error(message: str, arguments: list[str], verb: str) -> Error:
    takes_text = verb in ("type", "run", "wait", "find", "new")
    if takes_text and message.startswith(("No such option", "Option ")):
        message += "; put `--` before text that starts with a dash"
    asked = arguments[0] if verb == "help" else verb
    if asked not in NAMES and (near := get_close_matches(asked, NAMES, 1)):
        message += f"; the nearest is {near[0]!r}"
    error = BadInput(message)
    error.next = (f"surrogate help {verb}" if verb in NAMES else "surrogate help",)
    return error
