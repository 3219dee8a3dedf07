"""Codex's home folder, and what its user has put there: key bindings (`tui.keymap`) and hooks."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from surrogate.agents import homes
from surrogate.agents.interface import Bound, KeyBindings, PromptHooks, Setup
from surrogate.model.caller import Context
from surrogate.system import processes

HOOKS_FILE = "hooks.json"
_VARIABLE, _DEFAULT = "CODEX_HOME", ".codex"


def home_of_process(agent: homes.AgentProcess) -> Path:
    return homes.of_process(agent, _VARIABLE, _DEFAULT)


def home_of_caller(context: Context) -> Path:
    """The folder that a Codex would use if the caller started it."""
    chosen = context.settings.environment.get(_VARIABLE)
    return Path(context.caller.absolute(chosen or str(context.settings.home / _DEFAULT)))


def _config_files(pid: int) -> Iterator[Path]:
    yield Path("/etc/codex/config.toml")
    yield home_of_process(pid) / "config.toml"
    for name in _values(pid, "-p", "--profile"):
        yield home_of_process(pid) / f"{name}.config.toml"
    usual = homes.resolved(pid, "~/.codex/config.toml")  # This one belongs to no project.
    in_project = [file for file in homes.in_project(pid, ".codex/config.toml") if file != usual]
    yield from reversed(in_project)


def layers(pid: int, files: Iterable[Path] | None = None) -> Iterator[object]:
    """The agent's settings from each of its files, and then from each of its options."""
    # An option's value needs no quotes if it is a string.
    options = [re.sub(r"=\s*([\w-]+)$", r'="\1"', each) for each in _values(pid, "-c", "--config")]
    for source in (*map(homes.file_text, _config_files(pid) if files is None else files), *options):
        with suppress(tomllib.TOMLDecodeError):
            yield tomllib.loads(source)


def _bound_keys(pid: int, files: list[Path]) -> Bound:
    bound: Bound = {}
    for layer in layers(pid, files):
        keymap = homes.as_table(layer, "tui", "keymap")
        for context in keymap:
            for action, names in homes.as_table(keymap, context).items():
                spelled = [name.replace("-", "+") for name in homes.as_strings(names)]
                bound[f"{context}.{action}"] = spelled
    if (everywhere := bound.pop("global.submit", None)) is not None:
        bound.setdefault("composer.submit", everywhere)
    return bound


def _values(pid: int, short: str, long: str) -> Iterator[str]:
    """The values that the agent's command line gives this option."""
    for before, word in pairwise(processes.argv(pid)):
        if before in (short, long):
            yield word
        elif word.startswith(f"{long}="):
            yield word.partition("=")[2]


KEY_BINDINGS = KeyBindings(
    files=_config_files,
    read=_bound_keys,
    submit=("composer.submit",),
    newline="editor.insert_newline",
    cancel="chat.interrupt_turn",
    harmful=r"\w+\.(queue|open_external_editor|approve\w*|accept)",
    editing=("editor.move_line_end", "editor.kill_line_start", "editor.kill_line_end"),
    defaults={"composer.submit": ["enter"], "chat.interrupt_turn": ["esc"]},
)


def _hook_files(pid: int) -> Iterator[Path]:
    for name in (HOOKS_FILE, "config.toml"):
        yield home_of_process(pid) / name
        yield from homes.in_project(pid, f".codex/{name}")


PROMPT_HOOKS = PromptHooks("UserPromptSubmit", _hook_files)

_ADVICE = (
    "Codex's sandbox hides terminals and the log, so each call will need your approval.\n"
    "Optional: this line in ~/.codex/rules/surrogate.rules lets surrogate, and so any command\n"
    "that it types or starts, run outside the sandbox without asking:\n"
    '  prefix_rule(pattern=["surrogate"], decision="allow")'
)

SETUP = Setup(skills=homes.shared_skills, advice=_ADVICE)
