"""One line of the doctor's report."""

from typing import NamedTuple

OK, OFF, FAIL = "ok", "off", "fail"  # A part that is off is optional, and not in use.


class Check(NamedTuple):
    status: str
    detail: str
    fix: str = ""  # This tells a person what to do.
    next: str = ""  # This is the same as a command, if one does it.


def failed(detail: str, *, fix: str = "", run: str = "") -> Check:
    return Check(FAIL, detail, fix or run, run)
