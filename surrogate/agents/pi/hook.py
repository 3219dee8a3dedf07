"""The extension by which pi calls surrogate's hook."""

from surrogate.agents import hook_files
from surrogate.agents.pi import config

HOOK = hook_files.as_plugin("pi", config.home_of_caller, "extensions/surrogate.js")
