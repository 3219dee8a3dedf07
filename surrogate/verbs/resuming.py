"""The command with which `restart` brings an agent back: its conversation, and no first prompt."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from surrogate.agents import arguments, homes
from surrogate.agents import profile as profiles
from surrogate.agents.profile import Profile
from surrogate.detect import foreground
from surrogate.detect.conversation import Clues, last_id
from surrogate.detect.observation import Observation
from surrogate.model.errors import Refused, command
from surrogate.model.states import Kind
from surrogate.store import unescaped
from surrogate.store.launch_specs import LaunchSpec
from surrogate.store.session_state import Memory


class Command(NamedTuple):
    argv: list[str]
    folder: str
    variables: Mapping[str, str]
    conversation: str = ""
    warnings: Sequence[str] = ()


def command_for(recipe: LaunchSpec, seen: Observation, memory: Memory, fresh: bool) -> Command:
    argv, alias, remains = recipe["argv"], seen.session.alias, memory.get("remains")
    as_before = Command(argv, unescaped(recipe["folder"]), {"PATH": unescaped(recipe["path"])})
    if recipe["kind"] == Kind.SHELL or not (remains or recipe["kind"] == Kind.AGENT):
        return as_before
    place, profile = _agent_in(argv)
    if not (profile and (syntax := arguments.syntax(profile.name))):
        if not fresh:
            raise _no_conversation(alias, "surrogate does not know how this command resumes one")
        return as_before._replace(warnings=["the command is repeated as it was, with any prompt"])
    kept, left_out = arguments.repeatable(syntax, argv[place:])
    folder, variables = as_before.folder, {**as_before.variables}
    if remains:
        variables |= homes.variables(remains)
        has_moved = any(option in left_out for option in syntax.worktree)
        folder = homes.cwd(remains) if has_moved else folder
    # A restart was given none of these words.
    prompts = [] if "resumed" in recipe else [word for each in left_out.values() for word in each]
    resumed, conversation = recipe.get("resumed", ""), ""
    if remains and not fresh:
        clues = Clues(remains, seen.screen, argv, prompts, memory.get("message"), resumed)
        conversation = _found(alias, last_id(profile, clues))
    elif not fresh:  # The agent was never seen to run.
        conversation = _found(alias, resumed or (None if prompts else ""))
    resume = [syntax.resume, conversation] if conversation else []
    warnings = [] if conversation or fresh else [f"{alias} had no conversation, so it begins one"]
    return Command([*argv[:place], *resume, *kept], folder, variables, conversation, warnings)


def _found(alias: str, conversation: str | None) -> str:
    if conversation is None:
        raise _no_conversation(alias, "no transcript can be tied to it")
    return conversation


def _agent_in(argv: list[str]) -> tuple[int, Profile | None]:
    """Where the agent's own arguments begin. A launcher such as `npx` or `env` may come first."""
    for place, word in enumerate(argv, 1):
        has_shell = any(os.path.basename(each) in foreground.SHELLS for each in argv[:place])
        is_line = any(map(str.isspace, word)) and not os.path.exists(word)
        if is_line or (has_shell and re.fullmatch(r"-[a-z]*c[a-z]*|--command.*", word)):
            break  # Nothing can be changed safely in a line for a shell.
        package = os.path.basename(word).partition("@")[0]
        by_package = None if "=" in word else profiles.for_program(package)
        if profile := foreground.by_argv(argv[:place]).profile or by_package:
            return place, profile
    return 0, None


def _no_conversation(alias: str, cause: str) -> Refused:
    message = f"the conversation of {alias} cannot be resumed: {cause}; --fresh begins a new one"
    return Refused("no-conversation", message, command("restart", alias, "--fresh"))
