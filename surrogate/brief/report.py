"""`brief`: a model's short account of each session, the most urgent first."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx

from surrogate import hosts
from surrogate.api import this_process
from surrogate.audit.action import visible
from surrogate.brief import config, openrouter, prompt
from surrogate.brief.config import KEY, Settings
from surrogate.brief.prompt import PRIORITIES, QUALITIES, Brief
from surrogate.fleet import listings
from surrogate.fleet.survey import Row, survey
from surrogate.hosts import naming
from surrogate.model.errors import BadInput, Error, Failed, command
from surrogate.model.result import Exit, Problem, Result
from surrogate.model.states import Status

AT_ONCE = 4


def brief(words: Sequence[str], filters: listings.Filters, settings: Settings) -> Result:
    """`words` is a count, or the names of sessions."""
    if not settings.key:
        message = (
            f"{KEY} is not set. Make a key at https://openrouter.ai/keys, then run "
            f"`export {KEY}=…` or put {KEY}=… in {config.default_file()}"
        )
        raise Failed("no-api-key", message, next=[command("brief", "--show-config")])
    rows = _chosen(words, filters, settings.lines)
    with httpx.Client() as client:
        pool = ThreadPoolExecutor(AT_ONCE)  # not a `with`: Ctrl-C would wait for every call
        answers = list(pool.map(lambda row: _ask(client, row, settings), rows))
    return _report(list(zip(rows, answers, strict=True))).adding(model=settings.model)


def _chosen(words: Sequence[str], filters: listings.Filters, lines: int) -> list[Row]:
    if not words:
        return listings.live_rows(filters, lines)
    if len(words) == 1 and words[0].isdecimal():
        if not (count := int(words[0][:9])):
            raise BadInput("the number of sessions must be 1 or more")
        return listings.live_rows(filters, lines)[:count]
    if any(filters):
        raise BadInput("name sessions or filter them, not both")
    sessions = hosts.sessions(this_process.settings())
    return survey(list(dict.fromkeys(naming.resolve(word, sessions) for word in words)), lines)


def _ask(client: httpx.Client, row: Row, settings: Settings) -> Brief | Error:
    if not row.answered:
        return Failed("unread", f"its screen cannot be read: {row.seen.status_rule}")
    try:
        messages = prompt.messages(row, settings.lines)
        answer = prompt.read_answer(openrouter.complete(client, settings, messages))
    except Error as failure:
        return failure
    if row.seen.status in (Status.AWAITING_APPROVAL, Status.AWAITING_SECRET):
        # That it waits for a person was measured. No text in the history can talk that down.
        priority = min(answer.priority, "high", key=PRIORITIES.index)
        return answer._replace(attention_required=True, priority=priority)
    return answer


def _urgency(answer: Brief) -> tuple[bool, int, int]:
    priority, quality = PRIORITIES.index(answer.priority), QUALITIES.index(answer.signal_quality)
    return not answer.attention_required, priority, quality


def _report(answers: list[tuple[Row, Brief | Error]]) -> Result:
    briefs = [(row, answer) for row, answer in answers if isinstance(answer, Brief)]
    briefs.sort(key=lambda pair: _urgency(pair[1]))
    failed = [(row, answer) for row, answer in answers if isinstance(answer, Error)]
    fields = {
        "count": len(briefs),
        "briefs": [{**_about(row), "brief": answer._asdict()} for row, answer in briefs],
        "failed": [
            {**_about(row), "error": {"code": failure.code, "message": failure.message}}
            for row, failure in failed
        ],
    }
    blocks = [_block(row, _lines(answer)) for row, answer in briefs]
    blocks += [_block(row, [f"NO BRIEF: {failure.message}"]) for row, failure in failed]
    result = Result("\n\n".join(blocks), fields)
    if not answers:
        return result._replace(notes=["no live sessions; --detached and --all add more"])
    if not failed:
        return result
    first = failed[0][1]
    problem = Problem(first.code, f"{len(failed)} of {len(answers)} briefs failed: {first.message}")
    again = command("brief", *(row.session.alias for row, _ in failed))
    return result._replace(exit=Exit.ERROR, error=problem, next=[again])


def _about(row: Row) -> dict[str, Any]:
    seen = row.seen
    return {**row.session.fields(), "ui_hint": seen.kind, "status": seen.status}


def _lines(answer: Brief) -> list[str]:
    return [
        f"ATTENTION REQUIRED: {'yes' if answer.attention_required else 'no'}",
        f"PRIORITY: {answer.priority}",
        f"SIGNAL QUALITY: {answer.signal_quality}",
        f"STATUS: {answer.status}",
        f"NEXT STEP: {answer.next_step}",
    ]


def _block(row: Row, lines: list[str]) -> str:
    about = ", ".join(filter(None, (row.session.name, row.project, row.seen.status)))
    title = f"{row.session.alias} ({about})"
    return "\n".join(map(visible, [title, *(f"  {line}" for line in lines)]))
