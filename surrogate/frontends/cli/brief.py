"""The verb `brief`, which is also the executable `surrogate-brief`."""

from pathlib import Path
from typing import Annotated

import typer

from surrogate.frontends.cli import options
from surrogate.frontends.cli.discovery import Folder, Project, Recent
from surrogate.frontends.cli.options import Tags, complete_session
from surrogate.model.errors import BadInput
from surrogate.model.result import Result

app = typer.Typer()


@app.command("brief")
def brief(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[N | S…]", autocompletion=complete_session)
    ] = None,
    here: Annotated[bool, typer.Option("--here", help="Only in the caller's project.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="Add bare shell prompts.")] = False,
    detached: Annotated[bool, typer.Option("--detached", help="Add detached sessions.")] = False,
    recent: Recent = None,
    project: Project = None,
    cwd: Folder = None,
    tags: Tags = None,
    lines: Annotated[
        str | None, typer.Option("-n", "--lines", metavar="N", help="Lines of history to send.")
    ] = None,
    model: Annotated[
        str | None, typer.Option("--model", "--openrouter-model", metavar="M", help="Who answers.")
    ] = None,
    provider: Annotated[
        str | None,
        typer.Option("--provider", "--inference-provider", metavar="P", help="Tried first."),
    ] = None,
    no_fallbacks: Annotated[
        bool, typer.Option("--no-fallbacks", help="Use no other provider.")
    ] = False,
    temperature: Annotated[str | None, typer.Option(metavar="T", help="From 0 to 2.")] = None,
    max_completion_tokens: Annotated[
        str | None, typer.Option(metavar="N", help="For each answer, its reasoning included.")
    ] = None,
    api_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The address of chat completions.")
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="PATH", exists=True, dir_okay=False, help="In place of report.conf."),
    ] = None,
    no_config: Annotated[bool, typer.Option("--no-config", help="Read no file.")] = False,
    show_config: Annotated[
        bool, typer.Option("--show-config", help="Show the settings and where each comes from.")
    ] = False,
) -> Result:
    """Have a model say which sessions need you, the most urgent first.

    Takes the sessions of `live`, its first N, or those named. Their history is redacted and then
    sent to OpenRouter, one call for each.
    """
    from surrogate.brief import config as settings

    if config and no_config:
        raise BadInput("--config and --no-config exclude each other")
    given = {
        settings.URL: (api_url, "--api-url"),
        settings.MODEL: (model, "--model"),
        settings.PROVIDER: (provider, "--provider"),
        settings.FALLBACKS: ("false" if no_fallbacks else None, "--no-fallbacks"),
        settings.LINES: (lines, "-n"),
        settings.TEMPERATURE: (temperature, "--temperature"),
        settings.MAX_TOKENS: (max_completion_tokens, "--max-completion-tokens"),
    }
    flags = {key: settings.Flag(v, flag) for key, (v, flag) in given.items() if v is not None}
    file = None if no_config else config or settings.default_file()
    found = settings.gather(flags, file)
    if show_config:
        return settings.shown(found, file)
    from surrogate.brief import report
    from surrogate.fleet import listings

    filters = listings.Filters(recent, project, cwd, options.tags(tags), here, everything, detached)
    return report.brief(words or (), filters, settings.checked(found))
