"""`setup`: installs the skill and the hook for an agent, checks them, and takes them out again."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from surrogate.agents import profiles
from surrogate.agents.interface import Hook, Setup
from surrogate.hook import notices, recording, records
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput
from surrogate.model.results.machine import AgentSetup
from surrogate.store import footprint
from surrogate.system import paths, programs
from surrogate.verbs import prune

_SKILL, _BACKUP = "SKILL.md", "SKILL.md.before-setup"
# Agents can share a folder of skills. Each leaves a file with this prefix and its name, so that
# the skill stays until the last of them is removed.
_USED_BY = ".installed-for-"


def install(context: Context, agent: str) -> AgentSetup:
    setup, folder = _setup_and_folder(context, agent)
    files, warnings = setup.hook.install(context) if setup.hook else ([], [])
    skill, content = folder / _SKILL, paths.shipped(_SKILL).read_bytes()
    if os.path.lexists(skill) and not _agents_using(folder):
        skill.replace(folder / _BACKUP)
        warnings.append(f"the skill that was there is kept as {folder / _BACKUP}")
    footprint.make_folder(context.settings, folder)
    paths.replace_file(skill, content, 0o644)
    (folder / f"{_USED_BY}{agent}").touch(mode=0o644)
    files.insert(0, skill)
    return AgentSetup(
        agent=agent, files=[*map(str, files)], optional=setup.advice, warnings=warnings
    )


def remove(context: Context, agent: str) -> AgentSetup:
    setup, folder = _setup_and_folder(context, agent)
    files = _remove_hook(context, agent, setup.hook) if setup.hook else []
    was_set_up = agent in _agents_using(folder)
    if was_set_up:
        (folder / f"{_USED_BY}{agent}").unlink()
    others = _agents_using(folder)
    if was_set_up and not others:
        _remove_skill(folder)
        files.append(folder / _SKILL)
    footprint.remove_empty_folders(context.settings)
    return AgentSetup(
        agent=agent,
        files=[*map(str, files)],
        _was_set_up=was_set_up or bool(files),
        _skill_folder=str(folder),
        _still_used_by=others,
    )


def faults(context: Context, agent: str) -> list[str] | None:
    """Say how the agent's files differ from what `install` writes. None if it is not set up."""
    setup, folder = _setup_and_folder(context, agent)
    found = setup.hook.faults(context) if setup.hook else None
    if found is None and agent not in _agents_using(folder):
        return None
    if found is None:
        found = ["its hook is missing"] if setup.hook else []
    if not (skill := folder / _SKILL).is_file():
        return [*found, f"{skill} is missing"]
    is_current = skill.read_bytes() == paths.shipped(_SKILL).read_bytes()
    return found if is_current else [*found, f"{skill} differs from this release's"]


def hook_runs(context: Context, agent: str) -> bool:
    """Whether the agent's launcher really records an event. The record goes to a scratch folder."""
    hook = _setup_and_folder(context, agent)[0].hook
    if not hook:
        return True
    with tempfile.TemporaryDirectory() as scratch:
        env = {**context.settings.environment, "XDG_STATE_HOME": scratch}
        argv = [str(hook.launcher(context)), notices.START]
        programs.run(argv, env=env, input=b'{"session_id": "doctor"}')
        return any(records.state(str(folder)) for folder in Path(records.root(env)).glob("*"))


def _remove_hook(context: Context, agent: str, hook: Hook) -> list[Path]:
    """Take the hook out, with its records. Those go first, so that no sender relies on it then."""

    def forget() -> None:
        for root in prune.hook_roots(context.settings):
            recording.forget(root, agent, str(hook.launcher(context)))

    forget()
    files = hook.remove(context)
    forget()  # An agent may have called the hook meanwhile.
    prune.forget_gone_agents(context.settings)
    return files


def _remove_skill(folder: Path) -> None:
    (folder / _SKILL).unlink(missing_ok=True)
    if os.path.lexists(folder / _BACKUP):
        (folder / _BACKUP).replace(folder / _SKILL)
    with suppress(OSError):  # The user may keep files of their own there.
        folder.rmdir()


def _agents_using(folder: Path) -> list[str]:
    return [agent for agent in profiles.with_setup() if (folder / f"{_USED_BY}{agent}").exists()]


def _setup_and_folder(context: Context, agent: str) -> tuple[Setup, Path]:
    if setup := profiles.setup(agent):
        return setup, setup.skills(context) / "surrogate"
    *others, last = profiles.with_setup()
    raise BadInput(f"the agent is {', '.join(others)} or {last}, not {agent!r}")
