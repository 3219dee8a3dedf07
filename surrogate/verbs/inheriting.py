"""The variables that a session gets from the caller of `new` or `restart`.

An agent runs each command with variables of its own, such as GIT_EDITOR=true or a token for its
messages. They would break or endanger a session, so they are put back as the agent found them.
"""

import os
from collections.abc import Mapping

from surrogate.agents import profile
from surrogate.audit.redact import redact
from surrogate.model.caller import Context, Via
from surrogate.model.session import Variables
from surrogate.store import escaped, unescaped
from surrogate.store.launch_specs import LaunchSpec
from surrogate.system import processes

_REASON, _WORK_ID = "SURROGATE_REASON", "SURROGATE_WORK_ID"


def for_new(context: Context) -> Variables:
    callers = _without_agents_own(context)
    callers.pop(_REASON, None)  # It explains this one call.
    withheld = profile.own_variables()
    # An MCP server or a far end has few variables, so there a missing one was nobody's choice.
    if context.caller.via != Via.MCP and not context.caller.visit:
        withheld |= profile.placing_variables()
    return Variables(callers, given=callers, withheld=sorted(withheld - callers.keys()))


def for_restart(context: Context, recipe: LaunchSpec, also: Mapping[str, str]) -> Variables:
    """The caller's, but with an agent's settings where they were at the first start."""
    variables = for_new(context)
    given, withheld = {**variables.given}, {*variables.withheld}
    if "variables" in recipe:
        withheld |= profile.placing_variables() - {*recipe.get("secrets", ())}
        given = {name: value for name, value in given.items() if name not in withheld}
        given |= {name: unescaped(value) for name, value in recipe["variables"].items()}
    given |= also
    return variables._replace(given=given, withheld=sorted(withheld - given.keys()))


def secrets(variables: Variables) -> list[str]:
    """The names of those that hold a secret, by the rules of the audit log."""
    lines = {name: f"{name}={value}" for name, value in variables.given.items()}
    return sorted(
        name for name, line in lines.items() if name.isidentifier() and redact(line) != line
    )


def to_keep(variables: Variables, secrets: list[str]) -> dict[str, str]:
    """What a recipe stores of them."""
    names = {"HOME", *profile.placing_variables()} - {*secrets}
    return {name: escaped(value) for name, value in variables.given.items() if name in names}


def warnings(recipe: LaunchSpec, variables: Variables) -> list[str]:
    """Without its key, an agent may fall back on another account."""
    missing = ", ".join(name for name in recipe.get("secrets", ()) if name not in variables.given)
    warning = f"it was first started with {missing}, which this call lacks; secrets are not stored"
    return [warning] if missing else []


def _without_agents_own(context: Context) -> dict[str, str]:
    now = context.settings.environment
    agents = [agent for agent in profile.all_variables() if now.keys() & {*agent.own}]
    if not agents:
        return {**now}
    before = _before_agents(context.caller.pid)
    kept = {**now}
    for name, value in now.items():
        if name == _WORK_ID or any(agent.sets(name, value) for agent in agents):
            del kept[name]
            if name in before:
                kept[name] = before[name]
    if "PATH" in now:
        had = before.get("PATH", "").split(os.pathsep)
        kept["PATH"] = os.pathsep.join(
            folder
            for folder in now["PATH"].split(os.pathsep)
            if folder in had or not any(agent.adds_to_path(folder) for agent in agents)
        )
    return kept


def _before_agents(pid: int) -> dict[str, str]:
    """The variables of the nearest ancestor that no agent has run. Mostly that is the agent."""
    own, found, name = profile.own_variables(), dict[str, str](), ""
    for process in processes.lineage(pid):
        variables = processes.environment(process.pid)
        # Gemini CLI works in a second copy of itself, to which the first has added variables.
        if found and process.name != name:
            break
        if variables and own.isdisjoint(variables):
            found, name = variables, process.name
    return found
