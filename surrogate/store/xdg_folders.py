"""Finding the folders in which callers with other XDG variables keep pauses and policies.

Those variables differ between a person's shell and a job from cron, but a pause or a policy must
stop both. So the default state folder has a link to each other folder in which one was ever found.
"""

import os
from contextlib import suppress
from functools import lru_cache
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
    """The caller's settings as they would be with each other state folder.

    The links are listed at every call, so that a wait sees a pause from a folder that is new.
    """
    folders = {_default(settings), *_linked(settings, _OF_STATE)} - {settings.state_dir}
    return [_with_state_in(settings, folder) for folder in sorted(folders) if os.path.isdir(folder)]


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


@lru_cache(maxsize=16)
def _with_state_in(settings: Settings, folder: Path) -> Settings:
    variables = {**settings.environment, "XDG_STATE_HOME": str(folder.parent)}
    return Settings(variables, settings.home, settings.folder)


@lru_cache(maxsize=16)  # Each look at a session comes here, and making a Path is slow.
def _default(settings: Settings) -> Path:
    return settings.home / ".local/state/surrogate"


def _link(settings: Settings, kind: str, folder: Path) -> None:
    paths.make_folder(links := _default(settings) / kind)
    with suppress(FileExistsError):
        (links / f"{text.digest(ascii(str(folder))):016x}").symlink_to(folder)


def _linked(settings: Settings, kind: str) -> list[Path]:
    try:
        with os.scandir(f"{_default(settings)}/{kind}") as links:
            return [Path(os.readlink(link)) for link in links if link.is_symlink()]
    except OSError:
        return []
