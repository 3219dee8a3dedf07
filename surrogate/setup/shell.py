"""`shell-setup`: make bash, zsh and fish start agents in sessions."""

import os
import re
import shlex
import stat
from pathlib import Path
from shutil import rmtree, which

from surrogate.api import this_process
from surrogate.model.errors import Failed, command
from surrogate.model.result import Exit, Problem, Result
from surrogate.setup import shell_block
from surrogate.setup.shell_block import RcFile
from surrogate.store import conf
from surrogate.system import paths

MODES = ("commands", "all")  # the first is the default

_KEY = "SURROGATE_SHELL_COMMANDS"
_SCRIPTS = ("session.sh", "surrogate.sh", "surrogate.fish")
# The snippets run these themselves, or the shells reserve them.
_UNWRAPPABLE = {"zmx", "tmux", "command", "builtin", "test", "set", "unset", "eval", "exec", "exit"}


def install(mode: str) -> Result:
    files = _rc_files()
    wanted = {file: file.with_block(_body(shell, mode)) for shell, file in files.items()}
    if not wanted:
        raise Failed("no-shell", "none of bash, zsh and fish is on PATH")
    changes = {file: content for file, content in wanted.items() if content != file.content}
    _require_writable(list(changes))
    for name in _SCRIPTS:  # a copy, so that shells do not depend on where the package lives
        paths.replace_file(_folder() / name, _shipped(name), 0o644)
    for file, content in changes.items():
        if file.content is not None and not file.span:
            paths.replace_file(_backup(file), file.content)
        _write(file, content)
    states = {file: "installed" if file in changes else "up to date" for file in wanted}
    return _report(states, mode=mode)._replace(notes=["It takes effect in new terminals."])


def uninstall() -> Result:
    files = [file for file in _rc_files().values() if file.span]
    _require_writable(files)
    for file in files:
        content, backup = file.without_block(), _backup(file)
        _write(file, content)
        if backup.is_file() and backup.read_bytes() == content:
            backup.unlink()
    rmtree(_folder(), ignore_errors=True)
    result = _report(dict.fromkeys(files, "removed"))
    return result if files else result._replace(text="The shell block is not installed.")


def show(mode: str) -> Result:
    blocks = {
        str(file.path): shell_block.marked(_body(shell, mode)).decode(errors="replace")
        for shell, file in _rc_files().items()
    }
    text = "\n".join(f"# For {path}:\n{block}" for path, block in blocks.items())
    return Result(text.rstrip(), {"mode": mode, "blocks": blocks})


def check(mode: str | None = None) -> Result:
    """Whether installing, in this mode or else the installed one, would change nothing."""
    files = _rc_files()
    installed = any(file.span for file in files.values())
    wraps_all = any(re.search(rb"(?m) all\r?$", file.block) for file in files.values())
    mode = mode or ("all" if wraps_all else MODES[0])
    states = {file: _state(file, _body(shell, mode)) for shell, file in files.items()}
    result = _report(states, mode=mode, installed=installed)
    behind = [str(file.path) for file, state in states.items() if state != "up to date"]
    if installed and not behind:
        return result
    cause = f"missing or out of date in {', '.join(behind)}" if installed else "not installed"
    return result._replace(
        exit=Exit.ERROR,
        error=Problem("shell-block", f"the shell block is {cause}"),
        next=[command("shell-setup", "--install", "--mode", mode)],
    )


def _state(file: RcFile, body: bytes) -> str:
    if not file.span:
        return "not installed"
    copies = (_folder() / name for name in _SCRIPTS)
    current = all(copy.is_file() and copy.read_bytes() == _shipped(copy.name) for copy in copies)
    return "up to date" if current and file.with_block(body) == file.content else "out of date"


def _report(states: dict[RcFile, str], **fields: object) -> Result:
    text = "\n".join(f"{file.path}: {state}" for file, state in states.items())
    files = [{"path": str(file.path), "state": state} for file, state in states.items()]
    return Result(text, {**fields, "files": files})


def _rc_files() -> dict[str, RcFile]:
    """Of each shell that is installed, or that still has the block."""
    places = {
        "bash": Path.home() / ".bashrc",
        "zsh": Path(os.environ.get("ZDOTDIR") or Path.home()) / ".zshrc",
        "fish": this_process.settings().config_home / "fish" / "config.fish",
    }
    files = {shell: shell_block.read(path) for shell, path in places.items()}
    return {shell: file for shell, file in files.items() if file.span or which(shell)}


def _body(shell: str, mode: str) -> bytes:
    folder = _spelled(_folder(), shell)
    arguments = " ".join([folder, mode, *(_programs() if mode == "commands" else ())])
    if shell == "fish":
        snippet = f"{folder}/surrogate.fish"
        return os.fsencode(f"if test -r {snippet}\n    source {snippet} {arguments}\nend\n")
    snippet = f"{folder}/surrogate.sh"
    return os.fsencode(f"if [ -r {snippet} ]; then\n  . {snippet} {arguments}\nfi\n")


def _spelled(path: Path, shell: str) -> str:
    """From $HOME where it can be, since one rc file often serves several machines."""
    at_home = path.is_relative_to(Path.home())
    rest = str(path.relative_to(Path.home()) if at_home else path)
    quoted = shlex.quote(rest.replace("\\", "\\\\") if shell == "fish" else rest)
    return f'"$HOME"/{quoted}' if at_home else quoted


def _programs() -> list[str]:
    setting = conf.read(this_process.settings().config_dir / "shell.conf", [_KEY]).get(_KEY)
    setting = setting or conf.read(paths.shipped("shell-setup") / "shell.conf", [_KEY])[_KEY]
    names = setting.value.replace(",", " ").split()
    # These become function names in the rc file, so nothing that a shell would interpret passes.
    if not all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.+-]*", name) for name in names):
        raise setting.bad("bare program names, such as `claude codex pi`")
    if reserved := _UNWRAPPABLE.intersection(names):
        raise setting.bad(f"a list without {min(reserved)}")
    return names


def _folder() -> Path:
    return this_process.settings().data_dir / "shell"


def _shipped(name: str) -> bytes:
    return (paths.shipped("shell-setup") / name).read_bytes()


def _backup(file: RcFile) -> Path:
    return file.path.with_name(f"{file.path.name}.surrogate-backup")


def _require_writable(files: list[RcFile]) -> None:
    for file in files:
        if file.content is not None and not os.access(file.path, os.W_OK):
            message = f"{file.path} is read-only; change the block wherever that file comes from"
            raise Failed("shell-block", message, next=[command("shell-setup", "--show")])


def _write(file: RcFile, content: bytes | None) -> None:
    target = file.path.resolve()  # a link into a dotfiles repository stays a link
    if content is None:
        target.unlink()
        return
    mode = 0o644 if file.content is None else stat.S_IMODE(target.stat().st_mode)
    paths.replace_file(target, content, mode)
    target.chmod(mode)  # whatever the umask
