"""All that the environment decides: where files are, which programs run, and how text is typed.

The front end reads its variables once and makes a Settings. Nothing below it reads them again.
"""

import os
import shutil
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from surrogate.model import durations
from surrogate.model.errors import BadInput, Error, Failed

LONGEST_ENTER_DELAY = 60.0
LONGEST_POSTCHECK = 0.15
DEFAULT_SERVER = "default"


class Typing(NamedTuple):
    """The SURROGATE_* variables that shape a delivery."""

    enter_delay: float | None  # None lets the screen decide.
    probe: bool
    postcheck: float
    always_bridge: bool
    work_id_in_label: bool
    warnings: tuple[str, ...]


class Settings:
    def __init__(self, environment: Mapping[str, str], home: Path, folder: str | None) -> None:
        """Relative paths in variables start from `folder`, which is None if it was deleted."""
        self.environment: Mapping[str, str] = dict(environment)  # Other programs run with this.
        self.home, self.folder = home, folder
        # XDG applies on macOS too, so one set of dotfiles serves both systems.
        self.config_home = self._xdg("XDG_CONFIG_HOME", ".config")
        self.config_dir = self.config_home / "surrogate"
        self.state_dir = self._xdg("XDG_STATE_HOME", ".local/state") / "surrogate"
        self.journals_dir = self.state_dir / "journals"
        self.queue_dir = self.state_dir / "queue"
        self.data_dir = self._xdg("XDG_DATA_HOME", ".local/share") / "surrogate"
        self.work_id = environment.get("SURROGATE_WORK_ID", "")
        self.reason = environment.get("SURROGATE_REASON", "")

    def which(self, program: str) -> str | None:
        return shutil.which(program, path=self.environment.get("PATH", os.defpath))

    def absolute(self, path: str) -> str:
        return absolute(path, self.folder)

    def expanded(self, path: str) -> str:
        """The path with a leading ~ or ~user replaced by that home folder."""
        first, slash, rest = path.partition("/")
        return f"{self.home}{slash}{rest}" if first == "~" else os.path.expanduser(path)

    @property
    def has_own_audit_file(self) -> bool:
        return bool(self.environment.get("SURROGATE_AUDIT_FILE"))

    @property
    def keeps_journals(self) -> bool:
        return self._choice("SURROGATE_JOURNAL", "on", "off") == "on"

    @cached_property
    def audit_file(self) -> Path:
        if not (chosen := self.environment.get("SURROGATE_AUDIT_FILE")):
            return self.state_dir / "audit.jsonl"
        return Path(chosen) if os.path.isabs(chosen) else Path(self.absolute("."), chosen)

    @cached_property
    def tmux_folder(self) -> str:
        """The folder in which `tmux -L NAME` has its socket."""
        parent = os.path.join(self.folder or "/", self.environment.get("TMUX_TMPDIR") or "/tmp")
        return os.path.join(os.path.realpath(parent), f"tmux-{os.getuid()}")

    @cached_property
    def tmux_socket(self) -> str:
        """The socket of the caller's server, which a plain `tmux` reaches."""
        if named := self.environment.get("TMUX", "").partition(",")[0]:
            return os.path.realpath(os.path.join(self.folder or "/", named))
        return os.path.realpath(os.path.join(self.tmux_folder, DEFAULT_SERVER))

    @cached_property
    def typing(self) -> Typing:
        """How to type. It is checked at first use, so a bad value stops no `read` or `pause`."""
        delay = "SURROGATE_TYPE_ENTER_DELAY_SECS"
        is_adaptive = self._value(delay, "adaptive") == "adaptive"
        label = self._choice("SURROGATE_LABEL", "on", "verbose", "off")
        ignored = "SURROGATE_LABEL=off is ignored: a message to an agent always names its sender"
        return Typing(
            enter_delay=None if is_adaptive else self._seconds(delay, "", "adaptive or "),
            probe=self._choice("SURROGATE_TYPE_ENTER_PROBE", "on", "off") == "on",
            postcheck=self._seconds("SURROGATE_TYPE_POSTCHECK_SECS", str(LONGEST_POSTCHECK)),
            always_bridge=self._choice("SURROGATE_ZMX_ROUTE", "auto", "bridge") == "bridge",
            work_id_in_label=label == "verbose",
            warnings=(ignored,) if label == "off" else (),
        )

    def _xdg(self, variable: str, default: str) -> Path:
        folder = self.environment.get(variable, "")
        return Path(folder) if os.path.isabs(folder) else self.home / default

    def _value(self, name: str, default: str) -> str:
        return self.environment.get(name, "").strip().lower() or default

    def _choice(self, name: str, default: str, *others: str) -> str:
        value = self._value(name, default)
        if value not in (default, *others):
            raise self._bad(name, " or ".join((default, *others)))
        return value

    def _seconds(self, name: str, default: str, alternative: str = "") -> float:
        error = self._bad(name, f"{alternative}a number of seconds up to {LONGEST_ENTER_DELAY:g}")
        try:
            seconds = durations.parse(self._value(name, default))
        except BadInput:
            raise error from None
        if seconds > LONGEST_ENTER_DELAY:
            raise error
        return seconds

    def _bad(self, name: str, expected: str) -> Error:
        message = f"{name} is {self.environment.get(name)!r}; it must be {expected}"
        return Failed("bad-variable", message)


def absolute(path: str, folder: str | None) -> str:
    """Make a path absolute from `folder`, or raise if that is needed and was deleted (None)."""
    if folder is None and not os.path.isabs(path):
        raise Failed("no-folder", "the working folder has been deleted; `cd` to one that exists")
    return os.path.normpath(os.path.join(folder or "/", path))
