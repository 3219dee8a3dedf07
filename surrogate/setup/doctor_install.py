"""The doctor's look at what install.sh wrote, and whether it still matches the checkout."""

import os
import shlex
from pathlib import Path

from surrogate.model.settings import Settings
from surrogate.setup.doctor_check import OFF, OK, Check, failed
from surrogate.system import programs

REINSTALL = "run install.sh again"

_COMMANDS = ("surrogate", "surrogate-brief", "surrogate-doctor", "surrogate-shell-setup")
_MARK = b"# Written by surrogate's install.sh."
_SHIPPED = ("SKILL.md", "hooks", "shell-setup")


def commands(settings: Settings) -> Check:
    if not (checkout := _checkout(settings)):
        return Check(OFF, "not from install.sh, so there is no checkout to compare with")
    folder = settings.home / ".local" / "bin"
    for name in _COMMANDS:
        if not _is_ours(folder / name):
            return _reinstall(f"{folder / name} is missing or was replaced", checkout)
        first = settings.which(name)
        if not first or not os.path.samefile(first, folder / name):
            cause = f"{first} hides {folder / name}" if first else f"{name} is not on PATH"
            return failed(cause, fix=f"put {folder} first on PATH")
    if not (checkout / "install.sh").exists():
        return Check(OK, f"in {folder}; {checkout}, where they came from, is gone")
    if _same_files(settings, checkout):
        return Check(OK, f"they match {checkout}")
    commit = (_venv(settings) / "commit").read_text().strip()
    if commit and commit == _git(settings, checkout, "rev-parse", "HEAD"):
        return Check(OK, f"they match the last commit in {checkout}")
    return _reinstall(f"they differ from {checkout}", checkout)


def git_hook(settings: Settings) -> Check:
    checkout = _checkout(settings)
    if not checkout or not (checkout / ".git").exists() or not settings.which("git"):
        return Check(OFF, "not installed from a git checkout")
    if _git(settings, checkout, "config", "core.hooksPath"):
        return Check(OFF, "core.hooksPath is set, so install.sh adds none")
    hook = checkout / _git(settings, checkout, "rev-parse", "--git-path", "hooks/post-commit")
    if not _is_ours(hook):
        return _reinstall(f"{hook} is missing or was replaced", checkout)
    return Check(OK, "a commit on main reinstalls")


def _venv(settings: Settings) -> Path:
    """The newest build. After an upgrade, the link itself may lead to an older library."""
    return (settings.data_dir / "venv/commit").resolve().parent


def _checkout(settings: Settings) -> Path | None:
    record = _venv(settings) / "checkout"
    return Path(os.fsdecode(record.read_bytes())) if record.exists() else None


def _is_ours(script: Path) -> bool:
    return os.access(script, os.X_OK) and _MARK in script.read_bytes()


def _reinstall(cause: str, checkout: Path) -> Check:
    script = checkout / "install.sh"
    if script.exists():
        return failed(cause, run=shlex.quote(str(script)))
    return failed(cause, fix=REINSTALL)


def _same_files(settings: Settings, checkout: Path) -> bool:
    expected = _files(checkout / "surrogate")
    for name in _SHIPPED:
        expected |= {"shipped" / path: data for path, data in _files(checkout, name).items()}
    packages = _venv(settings).glob("lib/python*/site-packages/surrogate")
    return any(_files(package) == expected for package in packages)


def _files(root: Path, part: str = "") -> dict[Path, bytes]:
    """Without what Python and editors leave lying about."""
    found = (p.relative_to(root) for p in (root / part, *(root / part).rglob("*")) if p.is_file())
    return {
        path: (root / path).read_bytes()
        for path in found
        if "__pycache__" not in path.parts and not path.name.startswith(".")
    }


def _git(settings: Settings, checkout: Path, *arguments: str) -> str:
    return programs.run(
        ["git", "-C", str(checkout), *arguments], env=settings.environment
    ).out.strip()
