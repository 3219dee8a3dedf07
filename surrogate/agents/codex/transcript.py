"""Codex's transcripts, which it calls rollouts."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from surrogate.agents import records
from surrogate.agents.codex import home
from surrogate.agents.homes import AgentProcess
from surrogate.agents.parts import TranscriptFormat
from surrogate.agents.records import (
    ABORT,
    ASSISTANT,
    DROP,
    END,
    FAIL,
    USER,
    Event,
    ToolCall,
    ToolResult,
    ToolStep,
)
from surrogate.system.jsonl import Record, parsed


def _files(agent: AgentProcess) -> Iterator[Path]:
    return home.of_process(agent).glob("sessions/*/*/*/rollout-*.jsonl")


def _events(record: Record) -> Iterator[Event]:
    payload = record["payload"]
    kind = payload["type"]
    if record["type"] == "response_item" and kind in ("function_call", "custom_tool_call"):
        yield records.tool_call(payload["name"], payload.get("arguments") or payload.get("input"))
    elif record["type"] != "event_msg":
        return
    elif kind == "task_complete" and payload.get("error"):
        yield Event(FAIL, payload["error"]["message"])
        yield Event(END)
    elif kind in ("task_complete", "turn_aborted"):
        if kind == "task_complete" and not payload.get("last_agent_message"):
            yield Event(DROP)
        yield Event(END if kind == "task_complete" else ABORT)
    elif kind in ("user_message", "agent_message"):  # The legacy history mode writes these.
        yield Event(USER if kind == "user_message" else ASSISTANT, payload["message"].strip())
    elif kind == "item_completed":
        role = {"UserMessage": USER, "AgentMessage": ASSISTANT}[payload["item"]["type"]]
        yield Event(role, records.text_of(payload["item"]["content"]))


def _tool_steps(record: Record) -> Iterator[ToolStep]:
    payload = record["payload"]
    kind = payload["type"]
    if kind in ("function_call", "custom_tool_call"):
        command = records.command_in(payload.get("arguments") or payload["input"])
        yield ToolCall(payload["call_id"], payload["name"], command)
    elif kind in ("function_call_output", "custom_tool_call_output"):
        yield ToolResult(payload["call_id"])
    elif kind == "item_completed":  # This comes sooner, since outputs wait for earlier calls.
        yield ToolResult(payload["item"]["id"])


def _id(path: Path) -> str:
    """The name ends in the thread's UUID, which has five parts."""
    return "-".join(path.stem.split("-")[-5:])


def _has_subagent_at_work(path: Path, since: float) -> bool:
    """A subagent has a rollout of its own, whose first record names the thread that it serves."""
    root = _about(path).get("session_id") or _id(path)
    for other in path.parents[3].glob("*/*/*/rollout-*.jsonl"):
        about = _about(other) if records.file_version(other)[0] >= since else {}
        parent = about.get("parent_thread_id")
        if parent and root in (parent, about.get("session_id")) and _is_in_turn(other):
            return True
    return False


def _about(path: Path) -> Record:
    with suppress(FileNotFoundError), path.open("rb") as file:
        return _payload(parsed(file.readline()) or {})
    return {}


def _is_in_turn(path: Path) -> bool:
    """A thread that has recorded no turn yet is about to begin its first."""
    kinds = (_payload(record).get("type") for record in records.from_json_lines(path))
    marks = (kind for kind in kinds if kind in ("task_started", "task_complete", "turn_aborted"))
    return next(marks, "task_started") == "task_started"


def _payload(record: Record) -> Record:
    payload = record.get("payload")
    return payload if isinstance(payload, dict) else {}


FORMAT = TranscriptFormat(
    _files,
    records.from_json_lines,
    _events,
    records.file_version,
    id=_id,
    has_subagent_at_work=_has_subagent_at_work,
    tool_steps=_tool_steps,
)
