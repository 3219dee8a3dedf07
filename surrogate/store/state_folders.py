"""The state folders that share pauses.

XDG_STATE_HOME differs between a person's shell and a job from cron, but a pause must stop both.
So the default folder has a link to every other one in which a pause was ever set.
"""

import os
from contextlib import suppress
from pathlib import Path

from surrogate.model import text
from surrogate.model.settings import Settings
from surrogate.system import paths


def announce(settings: Settings) -> None:
    """Let callers with any other XDG_STATE_HOME find this caller's folder."""
    if settings.state_dir != _default(settings):
        paths.make_folder(_links(settings))
        link = _links(settings) / f"{text.digest(ascii(str(settings.state_dir))):016x}"
        with suppress(FileExistsError):
            link.symlink_to(settings.state_dir)


def others(settings: Settings) -> list[Settings]:
    """The caller's settings as they would be with each of the other folders."""
    folders = {_default(settings)}
    with suppress(OSError):
        folders |= {link.readlink() for link in _links(settings).iterdir() if link.is_symlink()}
    found = sorted(folder for folder in folders - {settings.state_dir} if os.path.isdir(folder))
    variables = ({**settings.environment, "XDG_STATE_HOME": str(each.parent)} for each in found)
    return [Settings(each, settings.home, settings.folder) for each in variables]


def _default(settings: Settings) -> Path:
    return settings.home / ".local/state/surrogate"


def _links(settings: Settings) -> Path:
    return _default(settings) / "state-folders"
