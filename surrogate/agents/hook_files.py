"""Installs, checks and removes the files by which an agent calls surrogate's hook.

Each agent gets a launcher in its own folder. Entries in its settings, or a plugin, run that with
the name of an event. The launcher stays the same command when surrogate moves, and it does nothing
once surrogate has gone.
"""

import os
import shlex
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from surrogate.agents.hook_settings import (
    EARLIER_SCRIPT,
    LAUNCHER,
    Events,
    SettingsFile,
    may_hold_ours,
)
from surrogate.agents.interface import Hook
from surrogate.hook import records
from surrogate.model.caller import Context
from surrogate.model.errors import Failed
from surrogate.store import footprint
from surrogate.system import paths

Folder = Callable[[Context], Path]

_OFF = "{} switches the hook off"

# The hook notes the times of change of the files that it is given, so the `touch` bars senders.
_SCRIPT = """#!/bin/sh
# Written by `surrogate setup`. `surrogate setup {agent} --remove` takes it out.
exec 2>/dev/null
program={program}
run() {{ {python} -EP "$program" {agent} "$PPID" "$@"; }}
if [ -e "$program" ]; then
  run "$1" "$0" "$program" {caller} || run "$1" lost && exit 0
fi
# Surrogate has gone or cannot run. Bar senders from this turn, and wait for one that has begun.
PATH=$PATH:/bin:/usr/bin
touch -c "$0"
case $XDG_STATE_HOME in /*) state=$XDG_STATE_HOME ;; *) state=$HOME/.local/state ;; esac
set -- "$state"/surrogate/{root}/{agent}-*/{claim}*
if [ -e "$1" ]; then
  sleep {wait:.0f}
  rm -f "$@"
fi
cat >/dev/null
exit 0
"""


def launcher(agent: str, caller: Path | None = None) -> bytes:
    """The script that runs the hook, runs it again if that fails, and always exits with 0.

    `caller` is the settings file or plugin that has the agent run it.
    """
    python, program = _installation()
    script = _SCRIPT.format(
        agent=agent,
        python=shlex.quote(str(python)),
        program=shlex.quote(str(program)),
        caller=shlex.quote(str(caller)) if caller else "",
        root=records.ROOT,
        claim=records.CLAIM,
        wait=records.CLAIM_LASTS,
    )
    return os.fsencode(script)


def _installation() -> tuple[Path, Path]:
    """This Python and the hook's program, by paths that outlast a reinstall."""
    if sys.prefix != sys.base_prefix:
        venv = Path(sys.prefix)
        # install.sh deletes a build after a while, and links this name to the one in use.
        if venv.name.startswith("build.") and (link := venv.with_name("venv")).is_symlink():
            venv = link
        return venv / "bin/python", venv / "bin" / LAUNCHER
    import sysconfig

    own = sysconfig.get_paths(sysconfig.get_preferred_scheme("user"))
    is_users_own = Path(__file__).is_relative_to(own["purelib"])  # That is `pip install --user`.
    scripts = own["scripts"] if is_users_own else sysconfig.get_path("scripts")
    return Path(sys.executable), Path(scripts, LAUNCHER)


def in_settings(
    agent: str,
    folder: Folder,
    file: str,
    events: Events,
    *,
    is_strict: bool = True,
    by_position: bool = False,
    warning: str = "",
    switched_off: Callable[[object], bool] = lambda values: False,
) -> Hook:
    """The hook of an agent that reads its hooks from a JSON file in this folder.

    Unless it `is_strict`, the file may have comments. An agent that knows its hooks `by_position`
    keeps an empty group in the place of one of ours. Each `setup` gives the `warning`.
    `switched_off` tells by the file's values whether its user keeps the hook from being called.
    """

    def files(context: Context) -> dict[Path, bytes]:
        return {folder(context) / LAUNCHER: launcher(agent, folder(context) / file)}

    def settings(context: Context) -> SettingsFile:
        return SettingsFile(context.settings, folder(context) / file, events, is_strict)

    def install(context: Context) -> tuple[list[Path], list[str]]:
        found = settings(context)
        written = _write(context, files(context))
        found.add_hook(by_position)
        _remove_earlier_script(folder(context))
        off = _OFF.format(found.path) if switched_off(found.values) else ""
        return [*written, found.path], [*filter(None, [warning, off])]

    def remove(context: Context) -> list[Path]:
        path = folder(context) / file
        changed = may_hold_ours(path) and settings(context).remove_hook(by_position)
        removed = [*_remove(files(context)), *_remove_earlier_script(folder(context))]
        return [path, *removed] if changed else removed

    def faults(context: Context) -> list[str] | None:
        path, script = folder(context) / file, folder(context) / EARLIER_SCRIPT
        if script.exists():
            return [f"{script} is the hook of an earlier release"]
        has_launcher = (folder(context) / LAUNCHER).exists()
        if not (has_launcher or (may_hold_ours(path) and settings(context).has_ours())):
            return None
        if switched_off((found := settings(context)).values):
            raise Failed("bad-settings", _OFF.format(path))
        of_entries = [] if found.calls_hook() else [f"{path} does not call the hook"]
        return [*of_entries, *_faults(files(context))]

    return Hook(install, remove, faults, lambda context: folder(context) / LAUNCHER)


def as_plugin(agent: str, folder: Folder, file: str) -> Hook:
    """The hook of an agent that loads this file in this folder. Its source is `plugin.js`."""

    def files(context: Context) -> dict[Path, bytes]:
        plugin = folder(context) / file
        return {folder(context) / LAUNCHER: launcher(agent, plugin), plugin: _plugin(agent)}

    def faults(context: Context) -> list[str] | None:
        wanted = files(context)
        return _faults(wanted) if any(map(Path.exists, wanted)) else None

    return Hook(
        install=lambda context: (_write(context, files(context)), []),
        remove=lambda context: _remove(files(context)),
        faults=faults,
        launcher=lambda context: folder(context) / LAUNCHER,
    )


def _plugin(agent: str) -> bytes:
    """The plugin with launcher.js in place of its import, so that it needs no other file."""
    here = Path(__file__).parent
    shared = (here / "launcher.js").read_bytes().partition(b"\n\n")[2].replace(b"export ", b"")
    source = (here / agent / "plugin.js").read_bytes()
    return source.replace(b'import { Launcher } from "../launcher.js";\n', shared)


def _write(context: Context, files: Mapping[Path, bytes]) -> list[Path]:
    """Write the files that differ. A change to one bars senders from the turns under way."""
    for path, content in files.items():
        if _fault(path, content):
            footprint.make_folder(context.settings, path.parent)
            paths.replace_file(path, content, 0o755 if path.name == LAUNCHER else 0o644)
    return [*files]


def _remove(files: Mapping[Path, bytes]) -> list[Path]:
    present = [*filter(os.path.lexists, files)]
    for path in present:
        path.unlink()
    return present


def _remove_earlier_script(folder: Path) -> list[Path]:
    if not (script := folder / EARLIER_SCRIPT).exists():
        return []
    script.unlink()
    with suppress(OSError):  # The user may keep hooks of their own there.
        script.parent.rmdir()
    return [script]


def _faults(files: Mapping[Path, bytes]) -> list[str]:
    return [fault for path, content in files.items() if (fault := _fault(path, content))]


def _fault(path: Path, content: bytes) -> str | None:
    if not (path.is_file() and os.access(path, os.X_OK if path.name == LAUNCHER else os.R_OK)):
        return f"{path} is missing or cannot be run"
    return None if path.read_bytes() == content else f"{path} differs from this release's"
