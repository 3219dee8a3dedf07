"""What an agent tells its hook, in one form for all agents.

The form is that of Claude Code's hooks. A plugin sends it as it is, and the `payloads.py` of an
agent that differs translates to it.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

# These are the events. An agent's settings or its plugin give one to the launcher.
START = "start"  # A conversation has begun, or was resumed.
PROMPT = "prompt"  # A message was submitted. It begins a turn, or joins one.
CALL = "call"  # A tool is about to be called. The agent must hold its dialog back meanwhile.
ASK = "ask"  # The agent is about to ask about a call.
RESULT = "result"  # A call has ended. Not every agent tells of one that was declined.
SUBAGENT_END = "subagent-end"
END = "end"  # The turn has ended.
ALIVE = "alive"  # The agent has outlived the abort of a turn, so it did not abort that to die.
QUIT = "quit"  # The conversation was left, or the agent is quitting.

RAN = "ran"  # This is the `answer` where the agent gives a result only for a call that has run.

_ASKS = "PermissionRequest"
# The hook prints this to approve one call. It names no rule, so it holds for that once.
APPROVAL = {"hookSpecificOutput": {"hookEventName": _ASKS, "decision": {"behavior": "allow"}}}


class Notice(NamedTuple):
    event: str
    pid: int  # This process has called the hook.
    key: int | str  # This names the agent's folder of records.
    conversation: str = ""
    transcript: str = ""
    begun_in: str = ""  # With `prompt` and no transcript, the id of the turn's conversation.
    subagent: str = ""
    call_id: str = ""
    tool: str = ""
    input: Mapping[str, Any] = {}
    details: Mapping[str, Any] = {}  # With `ask`, what the agent says of its dialog.
    cwd: str = ""
    command: str = ""  # With `call`, the command line of a shell tool.
    # With an `ask` that names no call, this tells by a tool and its input whether it may be meant.
    fits: Callable[[str, Mapping[str, Any]], bool] | None = None
    takes_reply: bool = False  # With `ask`, the agent takes `APPROVAL` in place of an answer.
    ends_calls: bool = False  # With `prompt`, no call of an earlier turn can still be pending.
    may_ask: bool = False  # With `end`, the agent may open a dialog once the hook has returned.
    answer: str = RAN  # With `result`, the label that was chosen in its dialog, or "" if not known.


def parsed(event: str, pid: int, payload: Mapping[str, Any]) -> Notice:
    def word(key: str) -> str:
        return value if isinstance(value := payload.get(key), str) else ""

    def table(key: str) -> Mapping[str, Any]:
        return value if isinstance(value := payload.get(key), dict) else {}

    command = table("tool_input").get("command") if word("tool_name").lower() == "bash" else ""
    return Notice(
        event,
        pid,
        key=pid,
        conversation=word("session_id"),
        transcript=word("transcript_path"),
        begun_in=word("begun_in"),
        subagent=word("agent_id"),
        call_id=word("tool_use_id"),
        tool=word("tool_name"),
        input=table("tool_input"),
        details=table("details"),
        cwd=word("cwd"),
        takes_reply=event == ASK and word("hook_event_name") == _ASKS,
        answer=word("answer") if "answer" in payload else RAN,
        command=command if isinstance(command, str) else "",
    )


def denial(reason: str) -> Mapping[str, Any]:
    """What the hook prints to keep a tool from being called."""
    verdict = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **verdict}}
