"""The events for which Gemini CLI calls surrogate's hook."""

from surrogate.agents import homes, hook_files
from surrogate.agents.gemini import config
from surrogate.hook import notices

# `/hooks disable` goes by the name. With one name, it cannot switch off only some of the entries.
_ENTRY = {"name": "surrogate", "timeout": 30_000}  # The timeout is in milliseconds.


def _is_switched_off(settings: object) -> bool:
    switches = homes.as_table(settings, "hooksConfig")
    is_disabled = _ENTRY["name"] in homes.as_strings(switches.get("disabled"))
    return is_disabled or switches.get("enabled") is False


HOOK = hook_files.in_settings(
    "gemini",
    config.home_of_caller,
    "settings.json",
    {
        "SessionStart": (notices.START, _ENTRY),
        "BeforeAgent": (notices.PROMPT, _ENTRY),
        "BeforeTool": (notices.CALL, _ENTRY),
        "Notification": (notices.ASK, _ENTRY),
        "AfterTool": (notices.RESULT, _ENTRY),
        "AfterAgent": (notices.END, _ENTRY),
        "SessionEnd": (notices.QUIT, _ENTRY),
    },
    is_strict=False,
    switched_off=_is_switched_off,
)
