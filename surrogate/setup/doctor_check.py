"""One line of the doctor's report."""

from surrogate.model.struct import Struct

OK, OFF, FAIL = "ok", "off", "fail"  # A part that is off is optional, and not in use.


class Check(Struct):
    status: str
    detail: str
    fix: str = ""  # This tells a person what to do.
    next: str = ""  # This is the same as a command, if one does it.


def failed(detail: str, *, fix: str = "", run: str = "") -> Check:
    return Check(FAIL, detail, fix or run, run)
