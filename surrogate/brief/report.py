"""`brief`: a model's short account of each session, the most urgent first."""

from collections.abc import Sequence
from functools import partial
from threading import Semaphore
from typing import cast

import httpx

from surrogate.brief import openrouter, prompt
from surrogate.brief.config import KEY, BriefOptions, Config, default_file, load
from surrogate.brief.prompt import PRIORITIES, QUALITIES
from surrogate.fleet import listings
from surrogate.fleet.survey import survey
from surrogate.hosts import naming
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput, Error, Failed, checked, command
from surrogate.model.results import Exit, Problem
from surrogate.model.results.fleet import Brief, Briefed, Briefs, Excerpt, NotBriefed
from surrogate.model.results.session import State
from surrogate.model.states import Status
from surrogate.remote import addressing, fan_out
from surrogate.remote.call import RemoteCall
from surrogate.system import polling

AT_ONCE = 4


def brief(
    context: Context,
    names: Sequence[str],
    count: int | None,
    filters: listings.Filters,
    options: BriefOptions,
) -> Briefs:
    config = load(context, options)
    if not config.key:
        message = (
            f"{KEY} is not set. Make a key at https://openrouter.ai/keys, then run "
            f"`export {KEY}=…` or put {KEY}=… in {default_file(context.settings)}"
        )
        raise Failed("no-api-key", message, next=[command("brief", "--show-config")])
    if names and (count or any(filters)):
        raise BadInput("name sessions or filter them, not both")
    if names:
        rows = _excerpts_of_named(context, names, config.lines)
    else:
        live = listings.live_rows(context, filters, config.lines)[:count]
        rows = [prompt.excerpt(row, config.lines) for row in live]
    answers = _ask_each(context, rows, config)
    return _report(list(zip(rows, answers, strict=True)), config.model)


def _excerpts_of_named(context: Context, names: Sequence[str], lines: int) -> list[Excerpt]:
    """An excerpt of each session, also on other machines. The key and model are this one's."""
    sessions, found = addressing.sessions_here(context.settings), list[Excerpt]()
    for machine, group in addressing.group_by_machine(context.settings, names, sessions).items():
        if machine is None:
            chosen = dict.fromkeys(naming.resolve(name, sessions) for name in group)
            found += [prompt.excerpt(row, lines) for row in survey(list(chosen), lines)]
            continue
        for name in dict.fromkeys(group):
            call = RemoteCall(context, machine, "_excerpt", {"session": name, "lines": lines})
            found.append(cast(Excerpt, checked(call.result())))
    return found


def _ask_each(context: Context, rows: Sequence[Excerpt], config: Config) -> list[Brief | Error]:
    """Ask about a few sessions at a time. Ctrl-C would have to wait for a thread pool's calls."""
    slots = Semaphore(AT_ONCE)

    def ask(row: Excerpt, _: Context) -> Brief | Error:
        with slots:
            polling.check_cancelled()
            return _ask(client, row, config)

    with httpx.Client() as client:
        jobs = {number: partial(ask, row) for number, row in enumerate(rows)}
        return [*fan_out.each(context, jobs).values()]


def _ask(client: httpx.Client, row: Excerpt, config: Config) -> Brief | Error:
    if row.unread:
        return Failed("unread", f"its screen cannot be read: {row.unread}")
    try:
        answer = prompt.read_answer(openrouter.complete(client, config, prompt.messages(row)))
    except Error as failure:
        return failure
    if row.status in (Status.AWAITING_APPROVAL, Status.AWAITING_SECRET):
        # That it waits for a person was measured. No text in the history can talk that down.
        priority = min(answer.priority, "high", key=PRIORITIES.index)
        return answer._replace(attention_required=True, priority=priority)
    return answer


def _urgency(answer: Brief) -> tuple[bool, int, int]:
    priority, quality = PRIORITIES.index(answer.priority), QUALITIES.index(answer.signal_quality)
    return not answer.attention_required, priority, quality


def _report(answers: list[tuple[Excerpt, Brief | Error]], model: str) -> Briefs:
    briefs, failed = list[Briefed](), list[NotBriefed]()
    for row, answer in answers:
        about = State._shared_by(row)
        if isinstance(answer, Brief):
            briefs.append(Briefed(**about, brief=answer, _project=row.project))
        else:
            problem = Problem(code=answer.code, message=answer.message)
            failed.append(NotBriefed(**about, error=problem, _project=row.project))
    briefs.sort(key=lambda briefed: _urgency(briefed.brief))
    result = Briefs(count=len(briefs), briefs=briefs, failed=failed, model=model)
    if not failed:
        return result
    first, again = failed[0].error, command("brief", *(one.alias for one in failed))
    message = f"{len(failed)} of {len(answers)} briefs failed: {first.message}"
    return result._failed(Exit.ERROR, first.code, message, again)
