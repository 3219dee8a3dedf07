"""The plugin by which opencode calls surrogate's hook.

At each start, opencode has npm install its library for plugins in each folder of settings that
lacks it. With any plugin present it waits for that, and out of the registry's reach npm tries for
over a minute. So such a folder also gets settings that make npm give up at once.
"""

import os
from pathlib import Path

from surrogate.agents import homes, hook_files
from surrogate.agents.opencode import config
from surrogate.model.caller import Context
from surrogate.system import paths

_NPMRC = """# Written by `surrogate setup`, so that opencode starts promptly when it is offline.
fetch-retries=0
fetch-timeout=10000
"""
_PLUGIN = hook_files.as_plugin("opencode", config.home_of_caller, "plugins/surrogate.js")


def _npmrc_files(context: Context) -> list[Path]:
    folders = config.home_of_caller(context), context.settings.home / ".opencode"
    return [folder / ".npmrc" for folder in folders if folder.is_dir()]


def _install(context: Context) -> tuple[list[Path], list[str]]:
    files, warnings = _PLUGIN.install(context)
    for file in _npmrc_files(context):
        if file.with_name("node_modules").exists():
            continue
        if not os.path.lexists(file):
            paths.replace_file(file, _NPMRC.encode(), 0o644)
        if homes.file_text(file) == _NPMRC:
            files.append(file)
        else:
            warnings.append(f"offline, opencode starts slowly unless {file} has `fetch-retries=0`")
    return files, warnings


def _remove(context: Context) -> list[Path]:
    ours = [file for file in _npmrc_files(context) if homes.file_text(file) == _NPMRC]
    for file in ours:
        file.unlink()
    return [*_PLUGIN.remove(context), *ours]


HOOK = _PLUGIN._replace(install=_install, remove=_remove)
