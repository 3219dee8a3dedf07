"""pi's transcripts, which it calls sessions."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from surrogate.agents import homes, transcript_events
from surrogate.agents.homes import AgentProcess
from surrogate.agents.interface import TranscriptFormat
from surrogate.agents.pi import config
from surrogate.agents.transcript_events import (
    ABORT_OR_DEATH,
    END,
    RETRY,
    USER,
    Event,
    ToolCall,
    ToolResult,
    ToolStep,
    Usage,
)
from surrogate.system.json_io import Record, lines_of, parsed

_HEAD_BYTES = 200  # A message's role comes within so many first bytes of its line.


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


def _outline(path: Path) -> Iterator[Record]:
    """The records, less the tools' results, which are nearly all of a file. Few have tokens."""
    for line in lines_of(path):
        is_result = line.find(b'"message":{"role":"toolResult"', 0, _HEAD_BYTES) >= 0
        if (not is_result or b'"usage":{' in line) and (record := parsed(line)):
            yield record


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
            yield transcript_events.failure(record, message.get("errorMessage", ""))
        elif message["stopReason"] != "toolUse":
            yield ABORT_OR_DEATH if message["stopReason"] == "aborted" else Event(END)


def _tool_steps(record: Record) -> Iterator[ToolStep]:
    message = record["message"]
    if message["role"] == "toolResult":
        yield ToolResult(message["toolCallId"])
    elif message["role"] == "assistant":
        for block in message["content"]:
            if block["type"] == "toolCall":
                given = transcript_events.by_name(block["arguments"])
                yield ToolCall(block["id"], block["name"], given)


def _usage(record: Record) -> Iterator[Usage]:
    """The tokens of a reply, a compaction, or anything else that pi adds to its own totals."""
    if record["type"] == "model_change":
        yield Usage("", record["modelId"], 0, 0, provider=record["provider"])
    elif tokens := (entry := record.get("message", record)).get("usage"):
        # A tool may have asked any model, but a compaction asks the one in use.
        model = entry.get("model", "unknown" if entry.get("role") == "toolResult" else "")
        yield Usage(
            record["id"],
            model,
            tokens["input"],
            tokens["output"],
            tokens["cacheRead"],
            tokens["cacheWrite"],
            cache_write_1h=tokens.get("cacheWrite1h", 0),
            provider=entry.get("provider", ""),
        )


def _forked(path: Path) -> float:
    header = transcript_events.first_record(path)
    return transcript_events.time_of(header) if header.get("parentSession") else 0.0


FORMAT = TranscriptFormat(
    _files,
    transcript_events.from_json_lines,
    _events,
    transcript_events.file_version,
    folder_options={"--agent-dir": _in_agent_dir, "--session-dir": _in_session_dir},
    id=lambda path: path.stem.partition("_")[2],
    tool_steps=_tool_steps,
    outline=_outline,
    usage=_usage,
    forked=_forked,
)
