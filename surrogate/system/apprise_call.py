"""One notice to one address, through Apprise in a process of its own.

An address that hangs then holds up nothing else, and the caller never pays for Apprise's import.
"""

import json
import os
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec

from surrogate.system import programs

TIMEOUT = 20.0
_UNKNOWN, _REFUSED = 3, 4
_CAUSES = {
    _UNKNOWN: "Apprise knows no such address",
    _REFUSED: "its service could not be reached, or refused the notice",
    -signal.SIGALRM: f"it did not answer in {TIMEOUT:g} s",
}


def is_installed() -> bool:
    return find_spec("apprise") is not None


class Sending:
    """It is under way once it has been made, and goes on if its maker ends."""

    def __init__(self, env: Mapping[str, str], url: str, title: str, body: str) -> None:
        """With no `title`, the address is only checked."""
        # Arguments would show the address's password to every user of the machine.
        with programs.whole_input(json.dumps([url, title, body]).encode()) as stdin:
            self._process = subprocess.Popen(
                programs.own_module(__name__),
                stdin=stdin,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=env,
                cwd="/",
                start_new_session=True,
            )

    def failure(self, patience: float = 0.0) -> str | None:
        """Why it failed; "" if it did not, and None if it is still under way."""
        with suppress(subprocess.TimeoutExpired):
            status = self._process.wait(patience)
            return _CAUSES.get(status, f"Apprise ended with status {status}") if status else ""
        return None


def main() -> None:
    programs.end_self_after(TIMEOUT)
    url, title, body = json.load(open(0, "rb"))  # noqa: SIM115
    import apprise

    sender = apprise.Apprise(asset=apprise.AppriseAsset(app_id="surrogate", image_url_mask=False))
    if not sender.add(url):
        os._exit(_UNKNOWN)
    # The format makes Apprise escape the text for a service that reads HTML or Markdown.
    is_sent = not title or sender.notify(body, title, body_format=apprise.NotifyFormat.TEXT)
    os._exit(0 if is_sent else _REFUSED)
