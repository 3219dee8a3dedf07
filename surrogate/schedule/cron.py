"""A crontab line, and the bare command. Surrogate prints them, and never edits a crontab."""

import shlex

from surrogate.fleet import pruning
from surrogate.model.errors import BadInput
from surrogate.model.settings import Settings
from surrogate.schedule.job import Job
from surrogate.system import programs

MINUTE, HOUR, DAY = 60, 3600, 86400


def bare_command(job: Job) -> str:
    return shlex.join(_words(job))


def line(job: Job) -> str:
    """Results are discarded, so cron mails only errors and warnings."""
    return f"{_times(job.every)} {' '.join(map(_quoted, _words(job)))} >/dev/null"


def installed_line(settings: Settings) -> str | None:
    """The line that the user has put in their crontab, if any."""
    listing = (
        programs.run(["crontab", "-l"], env=settings.environment).out
        if settings.which("crontab")
        else ""
    )
    lines = (row.strip() for row in listing.splitlines())
    mark = f"SURROGATE_REASON={pruning.REASON}"
    return next((row for row in lines if mark in row and not row.startswith("#")), None)


def _words(job: Job) -> list[str]:
    assignments = [f"{name}={value}" for name, value in job.environment.items()]
    return ["/usr/bin/env", *assignments, *job.argv]


def _quoted(word: str) -> str:
    """A bare % ends the command. Outside the quotes, no backslash of the path can precede it."""
    return "\\%".join(shlex.quote(part) if part else "" for part in word.split("%"))


def _times(every: int) -> str:
    if every < HOUR and every % MINUTE == 0 and HOUR % every == 0:
        return f"*/{every // MINUTE} * * * *"
    if every == HOUR:
        return "0 * * * *"
    if every < DAY and every % HOUR == 0 and DAY % every == 0:
        return f"0 */{every // HOUR} * * *"
    if every in (DAY, 7 * DAY):
        return "0 0 * * *" if every == DAY else "0 0 * * 0"
    raise BadInput("for cron, --every is minutes that divide 60, hours that divide 24, or 7d")
