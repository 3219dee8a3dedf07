"""Where files live. XDG applies on macOS too, so one set of dotfiles serves both systems."""

import os
from pathlib import Path

from surrogate.model.errors import Failed


def _xdg(variable: str, default: str) -> Path:
    folder = os.environ.get(variable, "")
    return Path(folder) if os.path.isabs(folder) else Path.home() / default


def config_home() -> Path:
    return _xdg("XDG_CONFIG_HOME", ".config")


def config_dir() -> Path:
    return config_home() / "surrogate"


def state_dir() -> Path:
    return _xdg("XDG_STATE_HOME", ".local/state") / "surrogate"


def data_dir() -> Path:
    return _xdg("XDG_DATA_HOME", ".local/share") / "surrogate"


def shipped(name: str) -> Path:
    """A file from the repository's root: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    in_checkout = (package.parent / "pyproject.toml").exists()
    return (package.parent if in_checkout else package / "shipped") / name


def absolute(path: str = ".") -> str:
    """Like `os.path.abspath`, but it says so if the working folder that it needs is gone."""
    return os.path.normpath(path if os.path.isabs(path) else os.path.join(working_folder(), path))


def working_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        message = "the working folder has been deleted; `cd` to one that exists"
        raise Failed("no-folder", message) from None


def git_root(folder: str) -> str | None:
    start = Path(folder)
    return next((str(p) for p in (start, *start.parents) if os.path.exists(p / ".git")), None)


def replace_file(path: Path, content: bytes, mode: int = 0o600) -> None:
    """Write a file so that a reader, or a crash, sees all of the old or all of the new."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(content)
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None  # a full disk names no file
    finally:
        draft.unlink(missing_ok=True)
