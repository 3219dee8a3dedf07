"""The plugin by which opencode calls surrogate's hook."""

from surrogate.agents import hook_files
from surrogate.agents.opencode import config

HOOK = hook_files.as_plugin("opencode", config.home_of_caller, "plugins/surrogate.js")
