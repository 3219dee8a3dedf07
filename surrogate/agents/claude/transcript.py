"""Claude Code's transcripts. Its state file names the one that is in use."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from surrogate.agents import homes, transcript_events
from surrogate.agents.claude import config, state
from surrogate.agents.homes import AgentProcess
from surrogate.agents.interface import TranscriptFormat
from surrogate.agents.transcript_events import (
    ABORT,
    APPROVED,
    ASSISTANT,
    BEGIN,
    DECLINED,
    DELEGATE,
    END,
    REJECT,
    REPORT,
    USER,
    Event,
    ToolCall,
    ToolResult,
    ToolStep,
    Usage,
)
from surrogate.system.json_io import Record, lines_of, parsed, records_backward

FOLDER_CHARS = 200  # Claude Code cuts the name of a project's folder here, and adds a hash.
FILE_TIME_SLACK = 1.0  # A file's time and a record's time may disagree by this many seconds.

_ONLY_TOKENS = "only-tokens"  # The outline gives this type to a reply whose words do not matter.
_IS_COPY = b'"forkedFrom":'
# A line is sorted by these, so that most need not be parsed. One that fits none of them is.
_BOOKKEEPING = (b'{"type":"api-request', b'{"type":"file-history-')
_HEAD_BYTES, _TAIL_BYTES = 320, 1024  # A record's type is in its head, and a decision in its tail.
_FACTS = b'"toolUseResult":{'
_LAUNCH_BYTES = 4096  # The facts of a launch begin within so many bytes, since it has no output.
_OF_FINISHED_TOOLS = (b'"stdout"', b'"type"', b'"filePath"', b'"mode"', b'"filenames"')


def _current(agent: AgentProcess) -> Path | None:
    """The transcript in use. A new conversation has no file until its first message."""
    name = state.content(agent).get("sessionId")
    if not (isinstance(name, str) and re.fullmatch(r"[\w-]+", name)):
        return None
    projects = config.home_of_process(agent) / "projects"
    unwritten = projects / _project(agent)[:FOLDER_CHARS] / f"{name}.jsonl"
    return next(projects.glob(f"*/{name}.jsonl"), unwritten)


# Its names for the kinds of failure. Of the others, only the status or the words can tell.
_IS_PASSING = dict.fromkeys(("rate_limit", "overloaded", "server_error"), True)
_IS_PASSING |= dict.fromkeys(("authentication_failed", "billing_error", "invalid_request"), False)


def _files(agent: AgentProcess) -> Iterable[Path]:
    name = _project(agent)
    folder = name if len(name) <= FOLDER_CHARS else f"{name[:FOLDER_CHARS]}-*"
    return config.home_of_process(agent).glob(f"projects/{folder}/*.jsonl")


def _project(agent: AgentProcess) -> str:
    """The whole name of the agent's project folder. JavaScript counts an emoji as two."""
    folder = re.sub(r"[\U00010000-\U0010ffff]", "--", homes.cwd(agent))
    return re.sub(r"[^A-Za-z0-9]", "-", folder)


def _outline(path: Path) -> Iterator[Record]:
    """The records, less most of the tools' calls and results, which are nearly all of a file."""
    decided = set[str]()  # A person has decided on these calls, which are yet to come.
    request = b""  # This is the id of the last reply that was read.
    has_said = False  # The model says more before anything else happens, so this is an aside.
    for line in lines_of(path):
        if line.startswith(_BOOKKEEPING):
            continue
        if line.find(b'"type":"tool_result"', 0, _HEAD_BYTES) >= 0 and _is_plain_result(line):
            continue
        is_needless = has_said and not decided
        if is_needless and line.find(request, 0, _HEAD_BYTES) >= 0:
            continue  # A later block of the same reply has its tokens.
        if not (record := parsed(line)):
            continue
        try:
            if record["type"] == "assistant" and not record.get("isApiErrorMessage"):
                message = record["message"]
                request = f'"id":"{message["id"]}"'.encode()
                if is_needless:
                    record["type"] = _ONLY_TOKENS
                else:
                    decided -= {block.get("id") for block in message["content"]}
                    said = (event.kind == ASSISTANT for event in _events(record))
                    has_said = has_said or record["isSidechain"] or any(said)
            else:
                results = (step for step in _tool_steps(record) if isinstance(step, ToolResult))
                decided |= {result.id for result in results if result.by_user}
                has_said = has_said and not any(_events(record))
        except (AttributeError, KeyError, TypeError):
            pass  # It has no events either.
        yield record


def _is_plain_result(line: bytes) -> bool:
    """Whether a tool's result surely tells neither of a person's decision nor of a launch."""
    tail = line[-_TAIL_BYTES:]
    if b'"source":"user' in tail or b'"toolDenial' in tail:
        return False
    facts = line.find(_FACTS, 0, _LAUNCH_BYTES)
    return facts < 0 or line.startswith(_OF_FINISHED_TOOLS, facts + len(_FACTS))


def _failure(record: Record) -> Event:
    limit = homes.as_table(record, "quotaLimits")
    return transcript_events.failure(
        record,
        transcript_events.text_of(record["message"]["content"]),
        status=record.get("apiErrorStatus"),
        reset=limit.get("resetsAt") if limit.get("status") == "rejected" else None,
        is_passing=_IS_PASSING.get(str(record.get("error"))),
    )


def _events(record: Record) -> Iterator[Event]:
    kind = record["type"]
    if kind == _ONLY_TOKENS:
        return
    # When its plan's limit is reset, it sends itself a message to go on, which begins a turn.
    goes_on = kind == "user" and record.get("turnOrigin") == "auto_continuation"
    is_own_note = record.get("isMeta") and not goes_on
    if record.get("isSidechain") or is_own_note or record.get("isCompactSummary"):
        return
    if kind == "system" and record["subtype"] == "turn_duration":
        yield from [] if _awaits_subagents(record) else [Event(REPORT)]
        yield Event(END)
    elif kind == "system" and record["promptSubmitEnding"]["ending"]["kind"] == "blocked_by_hook":
        words, _, prompt = record["content"].partition("Original prompt:")
        yield Event(BEGIN)  # One that is rejected in mid-turn leaves no record.
        yield Event(USER, _without_paste_tags(prompt))
        yield Event(REJECT, words.strip())
    elif kind == "attachment" and record["attachment"]["type"] == "queued_command":
        yield from _of_message(transcript_events.text_of(record["attachment"]["prompt"]))
    elif kind == "user" and (subagent := _launched(record.get("toolUseResult"))):
        yield Event(DELEGATE, subagent)
    elif kind == "user" and (said := transcript_events.text_of(record["message"]["content"])):
        if said.startswith("[Request interrupted by user"):
            yield Event(ABORT)
        elif not said.startswith(("<command-", "<local-command-", "<system-reminder>")):
            # A turn that is stopped before the model's first word gets no record of its end.
            # Messages that were queued share one turn, so such a record proves nothing.
            yield from [Event(BEGIN)] if record.get("promptSource") == "typed" else []
            yield from _of_message(said)
    elif kind == "assistant" and record.get("isApiErrorMessage"):
        yield _failure(record)
    elif kind == "assistant" and not _closes_broken_turn(record["message"]):
        content = _with_plans(record["message"]["content"])
        yield from transcript_events.assistant_events(content, "tool_use", "input")


def _closes_broken_turn(message: Record) -> bool:
    """Whether Claude Code has made up this reply, as it resumed a turn that had none."""
    is_made_up = message.get("model") == "<synthetic>"
    return is_made_up and transcript_events.text_of(message["content"]) == "No response requested."


def _with_plans(content: Any) -> Any:
    """A message's blocks, with each plan as a text in place of its call's argument."""
    if isinstance(content, str):
        return content
    blocks = []
    for block in content:
        if block.get("name") == "ExitPlanMode" and (plan := block["input"].get("plan")):
            path = {"path": block["input"].get("planFilePath", "")}
            blocks += [{"type": "text", "text": plan}, {**block, "input": path}]
        else:
            blocks.append(block)
    return blocks


def _of_message(said: str) -> Iterator[Event]:
    """The events of a message, which may be a subagent's report or a background command's end."""
    if said.startswith("<task-notification>"):
        yield from (Event(REPORT, task) for task in re.findall(r"<task-id>(.+?)</task-id>", said))
    yield Event(USER, _without_paste_tags(said))


def _launched(result: object) -> str:
    """The id of the subagent or the workflow that a tool has left at work, or ""."""
    if not isinstance(result, dict):
        return ""
    if result.get("status") == "async_launched" or result.get("background"):
        return str(result.get("agentId") or result.get("taskId") or "")
    return str(result.get("resumedAgentId") or "")


def _awaits_subagents(end: Record) -> bool:
    """Whether a subagent has yet to report at this end of a turn. A command does not count."""
    return bool(end.get("pendingBackgroundAgentCount") or end.get("pendingWorkflowCount"))


def _delegating(pid: int) -> Iterator[Path]:
    """The transcript in use, if it has a subagent at work.

    One that ended with an earlier process has no report on record, but the agent is not busy then.
    """
    path = _current(pid) if state.strict_content(pid).get("status") == "busy" else None
    if path and _has_subagent(path):
        yield path


def _has_subagent(path: Path) -> bool:
    """Whether the last turn left a subagent at work, or one has been started since."""
    for record in transcript_events.from_json_lines(path):
        if record.get("subtype") == "turn_duration":
            return _awaits_subagents(record)
        if _launched(record.get("toolUseResult")):  # An interrupted turn records no end.
            return True
    return False


def _tool_steps(record: Record) -> Iterator[ToolStep]:
    if record["type"] not in ("user", "assistant"):
        return
    content = record["message"]["content"]
    for block in [] if isinstance(content, str) else content:
        if block["type"] == "tool_use":
            yield ToolCall(block["id"], block["name"], transcript_events.by_name(block["input"]))
        elif block["type"] == "tool_result":
            yield ToolResult(block["tool_use_id"], *_decision(record))


def _decision(result: Record) -> tuple[str, bool | None]:
    """How the request of a call was answered, and whether by a person."""
    if result.get("toolDenialBeforeRun"):
        if result.get("toolDenialKind") != "user-rejected":
            return DECLINED, False
        return DECLINED, result.get("toolDenialByPerson")  # An interrupt leaves this out.
    if result.get("toolCallEnded") == "stopped_during_run":
        return APPROVED, None
    match result.get("permissionDecision"):
        case {"decision": "accept", "source": str(source)}:
            return APPROVED, source.startswith("user")
    return "", None


def _subagent_files(path: Path) -> Iterable[Path]:
    """The transcripts of a conversation's subagents. Their dialogs show in its terminal."""
    return path.with_suffix("").glob("subagents/*.jsonl")


def _usage(record: Record) -> Iterator[Usage]:
    """A reply has a record for each of its blocks. A compaction has one out and one back."""
    if record["type"] in (_ONLY_TOKENS, "assistant"):
        message = record["message"]
        yield _tokens(message["id"], message["model"], message["usage"])
    elif record["type"] == "attachment" and (call := record["attachment"])["type"] == "model_call":
        if "came" in call:
            yield _tokens(record["uuid"], "", call["came"]["usage"])
        else:
            yield Usage("", call["sent"]["model"], 0, 0)


def _tokens(name: str, model: str, usage: Record) -> Usage:
    return Usage(
        name,
        model,
        usage["input_tokens"],
        usage["output_tokens"],
        usage.get("cache_read_input_tokens") or 0,
        usage.get("cache_creation_input_tokens") or 0,
        (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0,
    )


def _subagent_transcripts(path: Path, since: float) -> Iterator[Path]:
    """These include a workflow's subagents, and the record of the compactions' requests."""
    folder = path.with_suffix("") / "subagents"
    for each in (*folder.rglob("agent-*.jsonl"), *folder.glob("model-calls/calls.jsonl*")):
        if transcript_events.file_version(each)[0] >= since - FILE_TIME_SLACK:
            yield each


def _forked(path: Path) -> float:
    """A branch begins with copies of its origin's messages, which keep their times."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        if _IS_COPY in next((line for line in file if b'"uuid"' in line), b""):
            copies = (each for each in records_backward(file, _IS_COPY) if "forkedFrom" in each)
            times = filter(math.isfinite, map(transcript_events.time_of, copies))
            return math.nextafter(next(times, 0.0), math.inf)
    return 0.0


def _without_paste_tags(said: str) -> str:
    return re.sub(r"</?pasted_content[^>\n]{0,40}>", "", said).strip()


FORMAT = TranscriptFormat(
    _files,
    transcript_events.from_json_lines,
    _events,
    transcript_events.file_version,
    _current,
    tool_steps=_tool_steps,
    has_decisions=True,
    subagent_files=_subagent_files,
    delegating=_delegating,
    forked=_forked,
    outline=_outline,
    usage=_usage,
    uncounted=("titles", "other side requests"),
    subagent_transcripts=_subagent_transcripts,
)
