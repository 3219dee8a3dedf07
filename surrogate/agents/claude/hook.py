"""The events for which Claude Code calls surrogate's hook.

It has none for a turn that is interrupted, or for a call that is declined.
"""

from surrogate.agents import homes, hook_files
from surrogate.agents.claude import config
from surrogate.hook import notices

_WAITS = {"timeout": 30}

HOOK = hook_files.in_settings(
    "claude",
    config.home_of_caller,
    "settings.json",
    {
        "SessionStart": (notices.START, _WAITS),
        "UserPromptSubmit": (notices.PROMPT, _WAITS),
        "PreToolUse": (notices.CALL, _WAITS),
        "PermissionRequest": (notices.ASK, _WAITS),
        "PostToolUse": (notices.RESULT, _WAITS),
        "PostToolUseFailure": (notices.RESULT, _WAITS),
        "Elicitation": (notices.CALL, _WAITS),
        "ElicitationResult": (notices.RESULT, _WAITS),
        "SubagentStop": (notices.SUBAGENT_END, _WAITS),
        "Stop": (notices.END, _WAITS),
        "StopFailure": (notices.END, _WAITS),
        "SessionEnd": (notices.QUIT, _WAITS),
    },
    switched_off=lambda settings: homes.as_table(settings).get("disableAllHooks") is True,
)
