"""pi's transcripts."""

from collections.abc import Iterator
from pathlib import Path

from surrogate.agents import homes, records
from surrogate.agents.parts import TranscriptFormat
from surrogate.agents.records import ABORT, END, USER, Event
from surrogate.system.jsonl import Record


def _files(pid: int) -> Iterator[Path]:
    return homes.of_process(pid, "PI_CODING_AGENT_DIR", ".pi/agent").glob("sessions/*/*.jsonl")


def _events(record: Record) -> Iterator[Event]:
    message = record["message"]
    if message["role"] == "user":
        yield Event(USER, records.text_of(message["content"]))
    elif message["role"] == "assistant":
        yield from records.assistant_events(message["content"], "toolCall", "arguments")
        if message["stopReason"] != "toolUse":
            yield Event(ABORT if message["stopReason"] in ("aborted", "error") else END)


FORMAT = TranscriptFormat(_files, records.from_json_lines, _events)
