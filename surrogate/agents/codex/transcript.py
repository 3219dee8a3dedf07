"""Codex's transcripts, which it calls rollouts."""

from collections.abc import Iterator
from pathlib import Path

from surrogate.agents import records
from surrogate.agents.codex import home, rollouts, subagents
from surrogate.agents.homes import AgentProcess
from surrogate.agents.parts import TranscriptFormat
from surrogate.agents.records import (
    ABORT,
    ASSISTANT,
    DROP,
    END,
    FAIL,
    REPORT,
    USER,
    Event,
    ToolCall,
    ToolResult,
    ToolStep,
)
from surrogate.system.json_io import Record


def _files(agent: AgentProcess) -> Iterator[Path]:
    return rollouts.in_home(home.of_process(agent))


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
    elif kind == "item_completed" and payload["item"].get("tool") == "close_agent":
        yield from (Event(REPORT, str(each)) for each in payload["item"]["receiver_thread_ids"])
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


FORMAT = TranscriptFormat(
    _files,
    records.from_json_lines,
    _events,
    records.file_version,
    id=rollouts.thread_of,
    delegating=subagents.delegating,
    subagent_events=subagents.events,
    tool_steps=_tool_steps,
)
