"""The events for which Codex calls surrogate's hook. It has none for a turn that fails."""

from surrogate.agents import hook_files
from surrogate.agents.codex import config
from surrogate.hook import notices

_WAITS = {"timeout": 30}
_BRIEF = {"timeout": 3}  # Codex allows these events no more, and warns of a longer timeout.

HOOK = hook_files.in_settings(
    "codex",
    config.home_of_caller,
    config.HOOKS_FILE,
    {
        "SessionStart": (notices.START, _WAITS),
        "UserPromptSubmit": (notices.PROMPT, _WAITS),
        "PreToolUse": (notices.CALL, _WAITS),
        "PermissionRequest": (notices.ASK, _WAITS),
        "PostToolUse": (notices.RESULT, _WAITS),
        "SubagentStop": (notices.SUBAGENT_END, _WAITS),
        "Stop": (notices.END, _WAITS),
        "Interrupt": (notices.END, _BRIEF),
        "SessionEnd": (notices.QUIT, _BRIEF),
    },
    by_position=True,
    warning=(
        'Codex runs the hook only once you trust it: it asks "Hooks need review" when it next '
        "starts, and `/hooks` shows the same"
    ),
)
