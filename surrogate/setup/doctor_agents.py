"""The doctor's look at the agents: their versions, and the files that `setup` gave them."""

import re

from surrogate.agents import folders
from surrogate.agents.profile import Profile, profiles
from surrogate.model.caller import Context
from surrogate.model.errors import Error, command
from surrogate.model.settings import Settings
from surrogate.setup import agents
from surrogate.setup.doctor_check import OFF, OK, Check, failed
from surrogate.system import programs

VERSION_TIMEOUT = 20.0  # An agent that runs on Node takes seconds to start.


def setups(context: Context) -> dict[str, Check]:
    """A check for each agent that has been set up."""
    checks = {f"setup {agent}": _setup(context, agent) for agent in folders.with_setup()}
    return {name: check for name, check in checks.items() if check}


def _setup(context: Context, agent: str) -> Check | None:
    try:
        faults = agents.faults(context, agent)
    except (Error, OSError) as error:
        return failed(str(error), fix="mend that file")
    if faults:
        return failed("; ".join(faults), run=command("setup", agent))
    return None if faults is None else Check(OK, "its files are those of this release")


def versions(settings: Settings) -> tuple[dict[str, Check], list[str]]:
    """A check for each agent that is installed, and a warning for each that is newer."""
    installed = [p for p in profiles().values() if p.tested and settings.which(p.programs[0])]
    found = programs.at_once(lambda profile: _version(settings, profile), installed)
    checks, warnings = {}, []
    for profile, version in zip(installed, found, strict=True):
        if not version:
            checks[profile.name] = Check(OFF, f"`--version` gave none; {profile.tested} was tested")
        elif _numbers(version) > _numbers(profile.tested):
            news = f"{version} is newer than any tested ({profile.tested})"
            checks[profile.name] = Check(OK, f"version {news}")
            warnings.append(
                f"{profile.name} {news}; if a state looks wrong, see `surrogate explain`"
            )
        else:
            checks[profile.name] = Check(OK, f"version {version}; {profile.tested} was tested")
    return checks, warnings


def _version(settings: Settings, profile: Profile) -> str:
    argv = [str(settings.which(profile.programs[0])), "--version"]
    try:
        said = programs.run(argv, env=settings.environment, timeout=VERSION_TIMEOUT)
    except (Error, OSError):
        return ""
    found = re.search(r"\d+(\.\d+)+", said.out + said.err) if said.status == 0 else None
    return found[0] if found else ""


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
