"""The folders in which callers with other XDG variables keep pauses and policies.

Those variables differ between a person's shell and a job from cron, but a brake must stop both.
So the default state folder has a link to each other folder in which one was ever found.
"""

import os
from contextlib import suppress
from pathlib import Path

from surrogate.model import text
from surrogate.model.settings import Settings
from surrogate.system import paths

_OF_STATE, _OF_CONFIG = "state-folders", "config-folders"


def announce(settings: Settings) -> None:
    """Let callers with any other XDG_STATE_HOME find this caller's folder."""
    if settings.state_dir != _default(settings):
        _link(settings, _OF_STATE, settings.state_dir)


def others(settings: Settings) -> list[Settings]:
    """The caller's settings as they would be with each of the other folders."""
    folders = {_default(settings), *_linked(settings, _OF_STATE)}
    found = sorted(folder for folder in folders - {settings.state_dir} if os.path.isdir(folder))
    variables = ({**settings.environment, "XDG_STATE_HOME": str(each.parent)} for each in found)
    return [Settings(each, settings.home, settings.folder) for each in variables]


def announce_config(settings: Settings) -> None:
    """Let callers with no XDG_CONFIG_HOME find this caller's config folder."""
    if not _has_default_config(settings):
        with suppress(OSError):  # A home that cannot be written must not stop this caller.
            _link(settings, _OF_CONFIG, settings.config_dir)


def config_folders(settings: Settings) -> list[Path]:
    """The caller's config folder, and unless it has chosen that, those that were announced."""
    announced = _linked(settings, _OF_CONFIG) if _has_default_config(settings) else []
    return [settings.config_dir, *sorted(announced)]


def _has_default_config(settings: Settings) -> bool:
    return settings.config_home == settings.home / ".config"


def _default(settings: Settings) -> Path:
    return settings.home / ".local/state/surrogate"


def _link(settings: Settings, kind: str, folder: Path) -> None:
    paths.make_folder(links := _default(settings) / kind)
    with suppress(FileExistsError):
        (links / f"{text.digest(ascii(str(folder))):016x}").symlink_to(folder)


def _linked(settings: Settings, kind: str) -> list[Path]:
    links = _default(settings) / kind
    try:
        return [link.readlink() for link in links.iterdir() if link.is_symlink()]
    except OSError:
        return []
