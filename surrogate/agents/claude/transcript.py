"""Claude Code's transcripts. Its state file names the one that is in use."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from surrogate.agents import homes, records
from surrogate.agents.claude import home, state
from surrogate.agents.homes import AgentProcess
from surrogate.agents.parts import TranscriptFormat
from surrogate.agents.records import (
    ABORT,
    END,
    FAIL,
    REJECT,
    USER,
    Event,
    ToolCall,
    ToolResult,
    ToolStep,
)
from surrogate.system.jsonl import Record


def _current(agent: AgentProcess) -> Path | None:
    """A new conversation has no file until its first message, but it is the current one."""
    name = state.content(agent).get("sessionId")
    if not (isinstance(name, str) and re.fullmatch(r"[\w-]+", name)):
        return None
    projects = home.of_process(agent) / "projects"
    return next(projects.glob(f"*/{name}.jsonl"), _project(agent) / f"{name}.jsonl")


def _files(agent: AgentProcess) -> Iterable[Path]:
    return _project(agent).glob("*.jsonl")


def _project(agent: AgentProcess) -> Path:
    return home.of_process(agent) / "projects" / re.sub(r"[^A-Za-z0-9]", "-", homes.cwd(agent))


def _events(record: Record) -> Iterator[Event]:
    kind = record["type"]
    if record.get("isSidechain") or record.get("isMeta") or record.get("isCompactSummary"):
        return
    if kind == "system" and record["subtype"] == "turn_duration":
        yield Event(END)
    elif kind == "system" and record["promptSubmitEnding"]["ending"]["kind"] == "blocked_by_hook":
        words, _, prompt = record["content"].partition("Original prompt:")
        yield Event(USER, _without_paste_tags(prompt))
        yield Event(REJECT, words.strip())
    elif kind == "attachment" and record["attachment"]["type"] == "queued_command":
        yield Event(USER, _without_paste_tags(records.text_of(record["attachment"]["prompt"])))
    elif kind == "user" and (said := records.text_of(record["message"]["content"])):
        if said.startswith("[Request interrupted by user"):
            yield Event(ABORT)
        elif not said.startswith(("<command-", "<local-command-", "<system-reminder>")):
            yield Event(USER, _without_paste_tags(said))
    elif kind == "assistant" and record.get("isApiErrorMessage"):
        yield Event(FAIL, records.text_of(record["message"]["content"]))
    elif kind == "assistant":
        yield from records.assistant_events(record["message"]["content"], "tool_use", "input")


def _tool_steps(record: Record) -> Iterator[ToolStep]:
    if record["type"] not in ("user", "assistant"):
        return
    content = record["message"]["content"]
    for block in [] if isinstance(content, str) else content:
        if block["type"] == "tool_use":
            yield ToolCall(block["id"], block["name"], records.command_in(block["input"]))
        elif block["type"] == "tool_result":
            yield ToolResult(block["tool_use_id"])


def _subagent_files(path: Path) -> Iterable[Path]:
    """The transcripts of a conversation's subagents. Their dialogs show in its terminal."""
    return path.with_suffix("").glob("subagents/*.jsonl")


def _without_paste_tags(said: str) -> str:
    return re.sub(r"</?pasted_content[^>\n]{0,40}>", "", said).strip()


FORMAT = TranscriptFormat(
    _files,
    records.from_json_lines,
    _events,
    records.file_version,
    _current,
    tool_steps=_tool_steps,
    subagent_files=_subagent_files,
)
