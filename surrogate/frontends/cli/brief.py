"""The verb `brief`, which is also the executable `surrogate-brief`."""

from pathlib import Path
from typing import Annotated

from surrogate.frontends.cli import options
from surrogate.frontends.cli.calling import Shown, client, kept
from surrogate.frontends.cli.declaring import Argument, Option, Verbs
from surrogate.frontends.cli.discovery import Folder, Project, Recent
from surrogate.frontends.cli.options import Tags, complete_session
from surrogate.model.brief_options import BriefOptions
from surrogate.model.results.audit_log import visible
from surrogate.model.results.fleet import Brief, BriefConfig, Briefed, Briefs, NotBriefed

app = Verbs()


@app.command("brief")
def brief(
    words: Annotated[
        list[str] | None, Argument(metavar="[N | S…]", autocompletion=complete_session)
    ] = None,
    here: Annotated[bool, Option("--here", help="Only in the caller's project.")] = False,
    everything: Annotated[bool, Option("--all", help="Add bare shell prompts.")] = False,
    detached: Annotated[bool, Option("--detached", help="Add detached sessions.")] = False,
    recent: Recent = None,
    project: Project = None,
    cwd: Folder = None,
    tags: Tags = None,
    lines: Annotated[
        str | None, Option("-n", "--lines", metavar="N", help="Lines of history to send.")
    ] = None,
    model: Annotated[
        str | None, Option("--model", "--openrouter-model", metavar="M", help="Who answers.")
    ] = None,
    provider: Annotated[
        str | None,
        Option("--provider", "--inference-provider", metavar="P", help="Tried first."),
    ] = None,
    no_fallbacks: Annotated[bool, Option("--no-fallbacks", help="Use no other provider.")] = False,
    temperature: Annotated[str | None, Option(metavar="T", help="From 0 to 2.")] = None,
    max_completion_tokens: Annotated[
        str | None, Option(metavar="N", help="For each answer, its reasoning included.")
    ] = None,
    api_url: Annotated[
        str | None, Option(metavar="URL", help="The address of chat completions.")
    ] = None,
    config: Annotated[
        Path | None,
        Option(metavar="PATH", exists=True, dir_okay=False, help="In place of brief.conf."),
    ] = None,
    no_config: Annotated[bool, Option("--no-config", help="Read no file.")] = False,
    show_config: Annotated[
        bool, Option("--show-config", help="Show the settings and where each comes from.")
    ] = False,
) -> Shown:
    """Have a model say which sessions need you, the most urgent first.

    Takes the sessions of `live`, its first N, or those named. Their history is redacted and then
    sent to OpenRouter, one call for each.
    """
    chosen = BriefOptions(
        lines=lines,
        model=model,
        provider=provider,
        no_fallbacks=no_fallbacks,
        temperature=temperature,
        max_completion_tokens=max_completion_tokens,
        api_url=api_url,
        config=config,
        no_config=no_config,
    )
    if show_config:
        return _config(client().brief_config(**chosen))
    names, count = words or [], None
    if len(names) == 1 and names[0].isdecimal():
        names, count = [], int(names[0][:9])
    result = kept(
        Briefs,
        lambda: client().brief(
            names,
            count=count,
            here=here,
            all=everything,
            detached=detached,
            project=project,
            cwd=cwd,
            tags=options.tags(tags),
            recent=recent,
            **chosen,
        ),
    )
    blocks = [_block(one, _lines(one.brief)) for one in result.briefs]
    blocks += [_block(one, [f"NO BRIEF: {one.error.message}"]) for one in result.failed]
    notes = [] if blocks else ["no live sessions; --detached and --all add more"]
    return Shown(result, "\n\n".join(blocks), notes)


def _config(config: BriefConfig) -> Shown:
    absent = " (absent)" if config.config_file and not config._file_exists else ""
    lines = [f"{key}={value}  # {config.sources[key]}" for key, value in config._as_written.items()]
    return Shown(config, "\n".join([f"# file: {config.config_file or 'none'}{absent}", *lines]))


def _lines(answer: Brief) -> list[str]:
    return [
        f"ATTENTION REQUIRED: {'yes' if answer.attention_required else 'no'}",
        f"PRIORITY: {answer.priority}",
        f"SIGNAL QUALITY: {answer.signal_quality}",
        f"STATUS: {answer.status}",
        f"NEXT STEP: {answer.next_step}",
    ]


def _block(one: Briefed | NotBriefed, lines: list[str]) -> str:
    about = ", ".join(filter(None, (one.session, one._project, one.status)))
    return "\n".join(map(visible, [f"{one.alias} ({about})", *(f"  {line}" for line in lines)]))
