"""pi's transcripts, which it calls sessions."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from surrogate.agents import homes, transcript_events
from surrogate.agents.homes import AgentProcess
from surrogate.agents.interface import TranscriptFormat
from surrogate.agents.pi import config
from surrogate.agents.transcript_events import (
    ABORT,
    END,
    FAIL,
    RETRY,
    USER,
    Event,
    ToolCall,
    ToolResult,
    ToolStep,
)
from surrogate.system.json_io import Record, parsed


def _files(agent: AgentProcess) -> Iterator[Path]:
    return _in_agent_dir(agent, config.home_of_process(agent))


def _in_agent_dir(agent: AgentProcess, home: Path) -> Iterator[Path]:
    yield from home.glob("sessions/*/*.jsonl")
    chosen = [homes.variables(agent).get("PI_CODING_AGENT_SESSION_DIR")]
    for settings in (home / "settings.json", Path(homes.cwd(agent), ".pi/settings.json")):
        with suppress(OSError):
            chosen.append((parsed(settings.read_bytes()) or {}).get("sessionDir"))
    for folder in filter(None, chosen):
        yield from _in_session_dir(agent, homes.resolved(agent, str(folder)))


def _in_session_dir(agent: AgentProcess, folder: Path) -> Iterator[Path]:
    return folder.glob("*.jsonl")


def _events(record: Record) -> Iterator[Event]:
    if record["type"] == "context_edit":  # pi takes a failure out of the context to try again.
        yield Event(RETRY)
        return
    message = record["message"]
    if message["role"] == "user":
        yield Event(USER, transcript_events.text_of(message["content"]))
    elif message["role"] == "assistant":
        yield from transcript_events.assistant_events(message["content"], "toolCall", "arguments")
        if message["stopReason"] == "error":
            yield Event(FAIL, message.get("errorMessage", ""))
        elif message["stopReason"] != "toolUse":
            yield Event(ABORT if message["stopReason"] == "aborted" else END)


def _tool_steps(record: Record) -> Iterator[ToolStep]:
    message = record["message"]
    if message["role"] == "toolResult":
        yield ToolResult(message["toolCallId"])
    elif message["role"] == "assistant":
        for block in message["content"]:
            if block["type"] == "toolCall":
                given = transcript_events.by_name(block["arguments"])
                yield ToolCall(block["id"], block["name"], given)


FORMAT = TranscriptFormat(
    _files,
    transcript_events.from_json_lines,
    _events,
    transcript_events.file_version,
    folder_options={"--agent-dir": _in_agent_dir, "--session-dir": _in_session_dir},
    id=lambda path: path.stem.partition("_")[2],
    tool_steps=_tool_steps,
)
