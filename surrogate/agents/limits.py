"""Tells whether a turn's failure will pass by itself, and when a usage limit is reset.

An agent's structured record outranks its words. What neither explains is taken to last.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any, NamedTuple

from surrogate.system import processes

# All times are in seconds.
FARTHEST = 32 * 86400.0  # No allowance takes longer to reset, so a later time is a misreading.
CLOCK_SKEW = 600.0  # A clock time that is so little past does not mean tomorrow.

_STATUS = r'(?:^|API Error: |\bstatus:? |"code\\?": ?|rejected \()([45]\d\d)\b'
_NO_ALLOWANCE = r"\blimit: 0\b(?!\.\d)|request too large"  # These name a time, but never pass.
_LASTING = (
    r"billing|\bcredits?\b|\bbalance\b|insufficient.quota|budget|spend(ing)? (cap|limit)"
    r"|daily quota|api key|unauthori[sz]ed|too long|context (window|length)|usage polic"
)
_LIMIT = r"limit|quota|capacity"
_PASSING = (
    r"overloaded|high demand|at capacity|rate.?limit|too many requests|server.error"
    r"|service.unavailable|timed out|fetch failed|socket hang up|network error|^terminated$"
    r"|connection (error|failed|refused|reset|closed|lost)|(unable to|cannot) connect"
    r"|stream disconnected|\bE(CONN(RESET|REFUSED|ABORTED)|TIMEDOUT|AI_AGAIN)\b"
)

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_AMOUNT = r"(\d{1,9}(?:\.\d+)?) ?(ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?)"
_SPAN = rf"\b(?:try again|retry|resets?) (?:in|after) (~?)((?:{_AMOUNT}(?![a-z])[ ,]*)+)"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = (
    r"\b(?:try again at|resets?(?: at| on)?) "
    rf"(?:(?P<month>{'|'.join(_MONTHS)})[a-z]* (?P<day>\d\d?)(?:st|nd|rd|th)?,? "
    r"(?:(?P<year>\d{4}),? )?(?:at )?)?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d))?\s?(?P<half>[ap])m\b(?: \((?P<zone>[\w/+-]+)\))?"
)


class Cause(NamedTuple):
    """What is known of why a turn has failed."""

    written: float  # When the failure was recorded.
    is_passing: bool = False
    reset: float | None = None  # By this time the limit is reset.
    clock: str = ""  # These words name the reset by the agent's own clock, with no zone.

    def for_process(self, agent: int) -> "Cause":
        """The same, with a time by the clock of the agent with this pid turned into `reset`."""
        if self.reset is not None or not self.clock:
            return self
        variables = processes.environment(agent)
        zone = _zone(variables.get("TZ")) if variables else None
        return self._replace(reset=_by_clock(self.clock, self.written, zone))


def public_facts(known: Cause | None) -> dict[str, Any]:
    """The keys of a `turn-failed` error or event. The time has the form of an event's `ts`."""
    if not (known and known.reset is not None):
        return {"retryable": bool(known and known.is_passing)}
    moment = datetime.fromtimestamp(known.reset, UTC).isoformat(timespec="milliseconds")
    return {"retryable": True, "retry_at": moment.replace("+00:00", "Z")}


def cause(
    words: str,
    written: float,
    *,
    status: object = None,
    reset: object = None,
    is_passing: bool | None = None,
) -> Cause:
    """Judge a failure. The keywords are what its record tells, where it does, of any type.

    They are the HTTP status, the reset in seconds since 1970, and the agent's own verdict.
    """
    if not isinstance(status, int):
        status = int(found[1]) if (found := re.search(_STATUS, words)) else 0
    is_refused = 400 <= status < 500 and status not in (408, 429)
    if is_passing is False or is_refused or _has(_NO_ALLOWANCE, words):
        return Cause(written)
    if isinstance(reset, int | float) and -CLOCK_SKEW < reset - written < FARTHEST:
        return Cause(written, True, reset)
    if status >= 400 or _has(_LIMIT, words):
        # A limit that names its reset passes, though its words may offer to sell more credit.
        if named := _by_span(words, written) or _by_clock(words, written, None):
            return Cause(written, True, named)
        if (clock := re.search(_CLOCK, words, re.I)) and not clock["zone"]:
            return Cause(written, True, clock=clock[0])
    is_passing = is_passing or status >= 400 or _has(_PASSING, words)
    return Cause(written, is_passing and not _has(_LASTING, words))


def _has(pattern: str, words: str) -> bool:
    return bool(re.search(pattern, words, re.I))


def _by_span(words: str, written: float) -> float | None:
    """The reset for words such as "try again in 2 hours 11 minutes"."""
    if not (found := re.search(_SPAN, words, re.I)):
        return None
    parts = [
        (float(number), _UNITS.get(unit) or _UNITS[unit[0]])
        for number, unit in re.findall(_AMOUNT, found[2].lower())
    ]
    seconds = sum(number * unit for number, unit in parts)
    if found[1] or (len(parts) > 1 and parts[-1][1] >= 60):  # Its last part has been rounded.
        seconds += min(parts[-1][1], 3600)
    return written + seconds if seconds < FARTHEST and written < float("inf") else None


def _by_clock(words: str, written: float, local: tzinfo | None) -> float | None:
    """The reset for words such as "resets 5:40pm (Europe/Berlin)": the end of that minute.

    With no zone in them, the clock is that of `local`.
    """
    if not (found := re.search(_CLOCK, words, re.I)):
        return None
    if not (zone := _zone(found["zone"]) if found["zone"] else local):
        return None
    with suppress(ValueError, OverflowError):
        hour = int(found["hour"]) % 12 + (12 if found["half"].lower() == "p" else 0)
        # An hour comes twice when summer time ends. When it begins, both readings are in the gap.
        clocks = [time(hour, int(found["minute"] or 0), fold=fold) for fold in (0, 1)]
        days = _days(found, datetime.fromtimestamp(written, zone).date())
        ends = (datetime.combine(d, c, zone).timestamp() + 60 for d in days for c in clocks)
        return min((end for end in ends if -CLOCK_SKEW < end - written < FARTHEST), default=None)
    return None


def _days(found: re.Match[str], today: date) -> Iterator[date]:
    """The days that the words may mean."""
    if not found["month"]:
        yield from (today + timedelta(days) for days in (-1, 0, 1))
        return
    month = _MONTHS.index(found["month"].lower()) + 1
    for year in [int(found["year"])] if found["year"] else [today.year, today.year + 1]:
        with suppress(ValueError):  # February 29 is in few years.
            yield date(year, month, int(found["day"]))


def _zone(name: str | None) -> tzinfo | None:
    """The zone for a value of TZ, or the machine's for None. None if it is not known."""
    from zoneinfo import ZoneInfo

    name = "/etc/localtime" if name is None else name.removeprefix(":")
    if name in ("", "UTC"):
        return UTC
    with suppress(OSError, ValueError, LookupError):
        if not name.startswith("/"):
            return ZoneInfo(name)
        with open(name, "rb") as file:
            return ZoneInfo.from_file(file)
    return None
