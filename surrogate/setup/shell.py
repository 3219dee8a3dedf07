"""`shell-setup`: make bash, zsh and fish start agents in sessions.

It puts one marked block in each shell's rc file. Taking the block out gives back the bytes from
before it went in.
"""

import os
import re
import shlex
import stat
from pathlib import Path
from shutil import rmtree
from typing import NamedTuple

from surrogate.agents import profiles
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput, Failed, command
from surrogate.model.results import Exit
from surrogate.model.results.machine import RcFileState, ShellSetup
from surrogate.model.settings import Settings
from surrogate.store import config_files
from surrogate.system import paths

_START, _END = b"# >>> surrogate >>>", b"# <<< surrogate <<<"
_NOTICE = b"# surrogate-shell-setup writes and removes this block. Edits inside it are lost.\n"
# What else had to be added is noted in the block, the one place that travels with the file.
_MADE_FILE = b"# It also made this file.\n"
_ENDED_LINE = b"# It also ended the line above.\n"

MODES = ("commands", "all")  # The first is the default.

_KEY = "SURROGATE_SHELL_COMMANDS"
_SCRIPTS = ("session.sh", "surrogate.sh", "surrogate.fish", "agents")
# The snippets run these themselves, or the shells reserve them.
_UNWRAPPABLE = {"zmx", "tmux", "command", "builtin", "test", "set", "unset", "eval", "exec", "exit"}


class RcFile(NamedTuple):
    path: Path
    content: bytes | None  # None if there is no such file.
    span: tuple[int, int] | None  # Where the block starts and ends.

    @property
    def block(self) -> bytes:
        return self.content[slice(*self.span)] if self.content and self.span else b""

    def with_block(self, body: bytes) -> bytes:
        content = self.content or b""
        if self.span:
            note = next((note for note in (_MADE_FILE, _ENDED_LINE) if note in self.block), b"")
            return content[: self.span[0]] + _marked(body, note) + content[self.span[1] :]
        if self.content is None:
            return _marked(body, _MADE_FILE)
        if content and not content.endswith(b"\n"):
            return content + b"\n" + _marked(body, _ENDED_LINE)
        return content + _marked(body)

    def without_block(self) -> bytes | None:
        if not (self.content and self.span):
            return self.content
        before, after = self.content[: self.span[0]], self.content[self.span[1] :]
        if _MADE_FILE in self.block:
            return before + after or None
        if _ENDED_LINE in self.block and not after:
            return before.removesuffix(b"\n")
        return before + after


def shell_setup(context: Context, action: str, mode: str | None) -> ShellSetup:
    settings = context.settings
    if mode is not None and mode not in MODES:
        raise BadInput(f"--mode is commands or all, not {mode!r}")
    if action == "uninstall":
        return uninstall(settings)
    if action == "check":
        return check(settings, mode)
    if action not in ("install", "show"):
        raise BadInput(f"the action is install, uninstall, show or check, not {action!r}")
    return (install if action == "install" else show)(settings, mode or MODES[0])


def install(settings: Settings, mode: str) -> ShellSetup:
    files = _rc_files(settings)
    wanted = {file: file.with_block(_body(settings, shell, mode)) for shell, file in files.items()}
    if not wanted:
        raise Failed("no-shell", "none of bash, zsh and fish is on PATH")
    changes = {file: content for file, content in wanted.items() if content != file.content}
    _require_writable(list(changes))
    for name in _SCRIPTS:  # With a copy, shells do not depend on where the package lives.
        paths.replace_file(_folder(settings) / name, _shipped(name), 0o644)
    for file, content in changes.items():
        if file.content is not None and not file.span:
            paths.replace_file(_backup(file), file.content)
        _write(file, content)
    states = {file: "installed" if file in changes else "up to date" for file in wanted}
    return _report(states)._replace(mode=mode)


def uninstall(settings: Settings) -> ShellSetup:
    files = [file for file in _rc_files(settings).values() if file.span]
    _require_writable(files)
    for file in files:
        content, backup = file.without_block(), _backup(file)
        _write(file, content)
        if backup.is_file() and backup.read_bytes() == content:
            backup.unlink()
    rmtree(_folder(settings), ignore_errors=True)
    return _report(dict.fromkeys(files, "removed"))


def show(settings: Settings, mode: str) -> ShellSetup:
    blocks = {
        str(file.path): _marked(_body(settings, shell, mode)).decode(errors="replace")
        for shell, file in _rc_files(settings).items()
    }
    return ShellSetup(mode=mode, blocks=blocks)


def check(settings: Settings, mode: str | None = None) -> ShellSetup:
    """Whether installing, in this mode or else the installed one, would change nothing."""
    files = _rc_files(settings)
    installed = any(file.span for file in files.values())
    wraps_all = any(re.search(rb"(?m) all\r?$", file.block) for file in files.values())
    mode = mode or ("all" if wraps_all else MODES[0])
    states = {
        file: _state(settings, file, _body(settings, shell, mode)) for shell, file in files.items()
    }
    result = _report(states)._replace(mode=mode, installed=installed)
    behind = [str(file.path) for file, state in states.items() if state != "up to date"]
    if installed and not behind:
        return result
    cause = f"missing or out of date in {', '.join(behind)}" if installed else "not installed"
    next_command = command("shell-setup", "--install", "--mode", mode)
    return result._failed(Exit.ERROR, "shell-block", f"the shell block is {cause}", next_command)


def _state(settings: Settings, file: RcFile, body: bytes) -> str:
    if not file.span:
        return "not installed"
    copies = (_folder(settings) / name for name in _SCRIPTS)
    current = all(copy.is_file() and copy.read_bytes() == _shipped(copy.name) for copy in copies)
    return "up to date" if current and file.with_block(body) == file.content else "out of date"


def _report(states: dict[RcFile, str]) -> ShellSetup:
    files = [RcFileState(path=str(file.path), state=state) for file, state in states.items()]
    return ShellSetup(files=files)


def _rc_files(settings: Settings) -> dict[str, RcFile]:
    """The rc file of each shell that is installed, or that still has the block."""
    places = {
        "bash": settings.home / ".bashrc",
        "zsh": Path(settings.environment.get("ZDOTDIR") or settings.home) / ".zshrc",
        "fish": settings.config_home / "fish" / "config.fish",
    }
    files = {shell: _read_rc_file(path) for shell, path in places.items()}
    return {shell: file for shell, file in files.items() if file.span or settings.which(shell)}


def _body(settings: Settings, shell: str, mode: str) -> bytes:
    folder = _spelled(settings, _folder(settings), shell)
    arguments = " ".join([folder, mode, *(_programs(settings) if mode == "commands" else ())])
    if shell == "fish":
        snippet = f"{folder}/surrogate.fish"
        return os.fsencode(f"if test -r {snippet}\n    source {snippet} {arguments}\nend\n")
    snippet = f"{folder}/surrogate.sh"
    return os.fsencode(f"if [ -r {snippet} ]; then\n  . {snippet} {arguments}\nfi\n")


def _spelled(settings: Settings, path: Path, shell: str) -> str:
    """Quote a path, from $HOME where possible, since one rc file often serves several machines."""
    at_home = path.is_relative_to(settings.home)
    rest = str(path.relative_to(settings.home) if at_home else path)
    quoted = shlex.quote(rest.replace("\\", "\\\\") if shell == "fish" else rest)
    return f'"$HOME"/{quoted}' if at_home else quoted


def _programs(settings: Settings) -> list[str]:
    setting = config_files.read_conf(settings.config_dir / "shell.conf", [_KEY]).get(_KEY)
    if not setting:
        setting = config_files.read_conf(paths.shipped("shell-setup") / "shell.conf", [_KEY])[_KEY]
    names = setting.value.replace(",", " ").split()
    # These become function names in the rc file, so nothing that a shell would interpret passes.
    if not all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.+-]*", name) for name in names):
        raise setting.bad("bare program names, such as `claude codex pi`")
    if reserved := _UNWRAPPABLE.intersection(names):
        raise setting.bad(f"a list without {min(reserved)}")
    return names


def _folder(settings: Settings) -> Path:
    return settings.data_dir / "shell"


def _shipped(name: str) -> bytes:
    if name == "agents":  # `session.sh` starts no journal for the programs in this list.
        programs = {p for profile in profiles.all_profiles().values() for p in profile.programs}
        return "".join(f"{program}\n" for program in sorted(programs)).encode()
    return (paths.shipped("shell-setup") / name).read_bytes()


def _backup(file: RcFile) -> Path:
    return file.path.with_name(f"{file.path.name}.surrogate-backup")


def _require_writable(files: list[RcFile]) -> None:
    for file in files:
        if file.content is not None and not os.access(file.path, os.W_OK):
            message = f"{file.path} is read-only; change the block wherever that file comes from"
            raise Failed("shell-block", message, next=[command("shell-setup", "--show")])


def _write(file: RcFile, content: bytes | None) -> None:
    target = file.path.resolve()  # A link into a dotfiles repository must stay a link.
    if content is None:
        target.unlink()
        return
    mode = 0o644 if file.content is None else stat.S_IMODE(target.stat().st_mode)
    paths.replace_file(target, content, mode)
    target.chmod(mode)  # The umask may have taken some bits away.


def _marked(body: bytes, note: bytes = b"") -> bytes:
    return _START + b"\n" + _NOTICE + note + body + _END + b"\n"


def _read_rc_file(path: Path) -> RcFile:
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return RcFile(path, None, None)
    markers = list(re.finditer(rb"(?m)^[ \t]*(%b|%b)[ \t\r]*$\n?" % (_START, _END), content))
    if not markers:
        return RcFile(path, content, None)
    if [marker[1] for marker in markers] != [_START, _END]:
        line = content.count(b"\n", 0, markers[-1].start()) + 1
        message = f"{path} line {line}: surrogate's markers are not one pair; mend or delete them"
        raise Failed("shell-block", message)
    return RcFile(path, content, (markers[0].start(), markers[1].end()))
