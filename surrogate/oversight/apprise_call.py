"""Sends one notice to one address, through Apprise in a process of its own.

An address that hangs then holds up nothing else, and the caller never pays for Apprise's import.
"""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING

from surrogate.system import json_io, programs

if TYPE_CHECKING:
    from apprise import Apprise, NotifyBase

TIMEOUT = 20.0
_STEP = 16  # A text that is too long loses so many characters at a time.
_TITLE_MARKUP = 16  # Apprise puts at most so many bytes around a title that joins the body.
# These are the forms of Discord, Slack, Mattermost, Matrix, Zulip, Google Chat and Teams. A name
# such as agent@build is none.
_MENTION = r"(?i)(?<![a-z0-9])@(?=\S)|@(?=everyone|here|room)|<(?=[!#]|users/|at\b)"
_UNKNOWN, _REFUSED = 3, 4
_CAUSES = {
    _UNKNOWN: "Apprise knows no such address",
    _REFUSED: "its service could not be reached, or refused the notice",
    -signal.SIGALRM: f"it did not answer in {TIMEOUT:g} s",
}


def is_installed() -> bool:
    return find_spec("apprise") is not None


class Sending:
    """A notice that is being sent. Making one starts a process, which outlives its maker."""

    def __init__(self, env: Mapping[str, str], url: str, title: str, body: str) -> None:
        """Start sending. With no `title`, the address is only checked."""
        # Arguments would show the address's password to every user of the machine.
        with programs.whole_input(json_io.dumps([url, title, body])) as stdin:
            self._process = subprocess.Popen(
                programs.own_module(__name__),
                stdin=stdin,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=env,
                cwd="/",
                start_new_session=True,
            )

    def failure(self, timeout: float = 0.0) -> str | None:
        """Why it failed; "" if it did not, and None if it is still under way."""
        with suppress(subprocess.TimeoutExpired):
            status = self._process.wait(timeout)
            return _CAUSES.get(status, f"Apprise ended with status {status}") if status else ""
        return None


def main() -> None:
    """The process that sends. An alarm ends it, since its maker may have ended already."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, TIMEOUT + programs.GRACE)
    url, title, body = json_io.loads(sys.stdin.buffer.read())
    import apprise

    sender = apprise.Apprise(asset=apprise.AppriseAsset(app_id="surrogate", image_url_mask=False))
    if not sender.add(url):
        os._exit(_UNKNOWN)
    os._exit(0 if not title or send(sender, title, body) else _REFUSED)


def send(sender: "Apprise", title: str, body: str) -> bool:
    """Send the notice, cut to fit. The body's last line is a link, which always arrives whole."""
    from apprise import NotifyFormat

    text, _, link = body.rpartition("\n")
    title, text = _without_mentions(title), _without_mentions(text)
    for service in sender:
        while title and not _fits(service, title, f"{text}\n{link}".strip()):
            title, text = (title, _shorter(text)) if text else (_shorter(title), "")
    # The format makes Apprise escape the text for a service that reads HTML or Markdown.
    return bool(sender.notify(f"{text}\n{link}".strip(), title, body_format=NotifyFormat.TEXT))


def _without_mentions(text: str) -> str:
    """Break each mention with an invisible space, since a session's text must ping nobody."""
    return re.sub(_MENTION, "\\g<0>\u200b", text)


def _fits(service: "NotifyBase", title: str, body: str) -> bool:
    """Whether the service takes this much. It is measured in bytes, with escapes, to be safe."""
    from apprise import NotifyFormat
    from apprise.conversion import convert_between

    has_one_field = service.title_maxlen <= 0 or service.overflow_amalgamate_title
    whole = f"{title}\n{body}" if has_one_field else body
    form = service.resolve_format(NotifyFormat.TEXT)
    converted = convert_between(NotifyFormat.TEXT, form, whole)  # type: ignore[no-untyped-call]
    sent = service.dialect_convert(converted, form)
    has_rows = not 0 < service.body_max_line_count <= whole.count("\n")
    size = len(sent.encode(errors="replace")) + (_TITLE_MARKUP if has_one_field else 0)
    return bool(has_rows and size <= service.body_maxlen)


def _shorter(text: str) -> str:
    kept = text.removesuffix("…")[:-_STEP]
    return kept and f"{kept}…"
