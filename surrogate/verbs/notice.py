"""Getting a person's attention: a desktop notice, or a bell."""

import html
import os
from contextlib import suppress

from surrogate.model.errors import Error
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.system import processes, programs

NOTICE_TIMEOUT = 3.0

# The words are arguments, so they never become part of the script.
_APPLESCRIPT = """on run argv
display notification (item 2 of argv) with title (item 1 of argv)
end run"""


def on_desktop(settings: Settings, title: str, body: str) -> bool:
    if settings.which("notify-send"):
        # It reads backslash escapes in the body, and the desktop then reads markup.
        escaped = html.escape(body, quote=False).replace("\\", "\\\\")
        argv = ["notify-send", "--app-name=surrogate", "--", title, escaped]
    elif settings.which("osascript"):
        argv = ["osascript", "-e", _APPLESCRIPT, "--", title, body]
    else:
        return False
    try:
        return (
            programs.run(
                argv,
                env=settings.environment,
                timeout=NOTICE_TIMEOUT,
                capture=False,
            ).status
            == 0
        )
    except Error:
        return False


def ring_bell(own: Session | None) -> bool:
    """An agent's commands have no terminal, but the agent's session has one."""
    root = processes.get(own.pid) if own else None
    flags = os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK
    with suppress(OSError), open(os.open(root.terminal if root else "/dev/tty", flags), "wb") as to:
        to.write(b"\a")
        return True
    return False
