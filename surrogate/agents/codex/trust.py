"""Tells whether Codex's person has trusted surrogate's hook. It only reads what Codex has stored.

A person trusts and switches each entry by itself. So one entry can say that a turn has begun, while
the one that would hold its dialogs back never runs.
"""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from surrogate.agents import homes, hook_settings
from surrogate.agents.codex import config
from surrogate.system import json_io

# The interlock needs these events. Each has the spelling under which its trust is stored.
_NEEDED = {
    "UserPromptSubmit": "user_prompt_submit",
    "PreToolUse": "pre_tool_use",
    "PermissionRequest": "permission_request",
    "Stop": "stop",
}


def runs_hook(pid: int) -> bool:
    """Whether each entry that the interlock needs is trusted as it stands, and is switched on."""
    file = config.home_of_process(pid) / config.HOOKS_FILE
    hooks = homes.as_table(homes.json_value(file), "hooks")
    layers = [homes.as_table(layer, "hooks", "state") for layer in config.layers(pid)]

    def runs(key: str, digest: str) -> bool:
        stored = [homes.as_table(layer, key) for layer in layers]
        is_off = any(each.get("enabled") is False for each in stored)
        return not is_off and {each.get("trusted_hash") for each in stored} - {None} == {digest}

    return all(
        any(runs(*entry) for entry in _own_entries(file, spelled, hooks.get(event)))
        for event, spelled in _NEEDED.items()
    )


def _own_entries(file: Path, event: str, groups: object) -> Iterator[tuple[str, str]]:
    """Surrogate's entries for an event, each as the key and the digest of its trust.

    The digest is that of an entry with no matcher which Codex waits for, so no other will do.
    """
    for number, group in enumerate(homes.as_items(groups)):
        for position, found in enumerate(homes.as_items(homes.as_table(group).get("hooks"))):
            entry = homes.as_table(found)
            if hook_settings.is_ours(entry.get("command")) and not homes.as_table(group).get(
                "matcher"
            ):
                in_order = dict(sorted({**entry, "async": False}.items()))
                identity = json_io.dumps({"event_name": event, "hooks": [in_order]})
                digest = hashlib.sha256(identity).hexdigest()
                for path in {file, file.parent.resolve() / file.name}:
                    yield f"{path}:{event}:{number}:{position}", f"sha256:{digest}"
