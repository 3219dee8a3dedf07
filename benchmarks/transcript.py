"""Writes a long transcript in the shapes and the mix of real Claude Code's.

About 60% of its bytes are tool results, which the agent stores twice. A turn has 1 to 24 tool
calls, and each is answered.
"""

import json
import random
import time
import uuid
from datetime import UTC, datetime

LINE = '    def handle(self, "name", value):  # a line of some source file, with words in it\n'
RESULT_LINES = (1, 1, 2, 4, 8, 12, 20, 30, 50, 170)
MODEL, VERSION = "claude-opus-4-5", "2.1.358"
LONGEST_TURN_BYTES = 1_000_000
USAGE = {
    "input_tokens": 10,
    "cache_creation_input_tokens": 900,
    "cache_read_input_tokens": 50_000,
    "output_tokens": 200,
    "output_tokens_details": {"thinking_tokens": 0},
    "server_tool_use": {"web_search_requests": 0, "web_fetch_requests": 0},
    "service_tier": "standard",
    "cache_creation": {"ephemeral_1h_input_tokens": 0, "ephemeral_5m_input_tokens": 900},
    "inference_geo": "",
    "iterations": [],
    "speed": "standard",
    "fallback_credit": None,
}


class Transcript:
    """Adds `size` bytes to a file, stamped from `began` until now, and counts what they tell of."""

    def __init__(self, path, size, began):
        self.turns = self.output_tokens = self._written = 0
        self._chance, self._session = random.Random(1), path.stem
        self._began = began
        self._seconds_per_byte = (time.time() - began) / (size + LONGEST_TURN_BYTES)
        with path.open("a") as self._file:
            while self._written < size:
                self._turn()

    def _turn(self):
        self.turns += 1
        chance, task = self._chance, f"Please do task {self.turns}."
        self._write(type="file-history-snapshot", messageId=self._id(), snapshot={})
        self._user(task, origin={"kind": "human"}, promptSource="typed", turnPromptId=self._id())
        for _ in range(chance.randint(1, 24)):
            self._tool_call()
        reply = f"Task {self.turns} is done. " + "It works. " * 60
        self._request([{"type": "text", "text": reply}], "end_turn")
        self._message(type="system", subtype="turn_duration", durationMs=1, isMeta=False)
        self._write(type="last-prompt", lastPrompt=task, sessionId=self._session)

    def _tool_call(self):
        chance, blocks = self._chance, []
        if chance.random() < 0.4:
            blocks.append({"type": "text", "text": "Let me look at that file. " * 4})
        if chance.random() < 0.3:
            blocks.append({"type": "thinking", "thinking": "", "signature": "E" * 600})
        call, out = f"toolu_{chance.getrandbits(96):024x}", LINE * chance.choice(RESULT_LINES)
        given = {"command": "cat src/shop/cart.py", "description": "Read the file"}
        blocks.append({"type": "tool_use", "id": call, "name": "Bash", "input": given})
        self._request(blocks, "tool_use")
        self._user(
            [{"tool_use_id": call, "type": "tool_result", "content": out, "is_error": False}],
            toolUseResult={"stdout": out, "stderr": "", "interrupted": False, "isImage": False},
            sandboxed=False,
            sourceToolAssistantUUID=self._id(),
            toolResultScreened=False,
            permissionDecision={"decision": "accept", "source": "config"},
            session_id=self._session,
        )

    def _request(self, blocks, stop):
        self.output_tokens += USAGE["output_tokens"]
        self._write(
            type="api-request",
            sessionId=self._session,
            id=self._id(),
            timestamp=self._stamp(),
            version=VERSION,
            querySource="repl_main_thread",
            shapeHash="3" * 64,
            params={"model": MODEL, "betas": ["some-beta-feature-2026-01-01"] * 9},
            base=self._id(),
            tail=["1" * 64, "a" * 64],
            cacheControl=[
                {"path": ["system", n], "value": {"type": "ephemeral"}} for n in range(3)
            ],
            requestDigest="f" * 64,
        )
        name, request = f"msg_{self._chance.getrandbits(96):024x}", self._id()
        for place, block in enumerate(blocks):
            said = {"id": name, "type": "message", "role": "assistant", "content": [block]}
            self._message(
                message={**said, "model": MODEL, "usage": USAGE, "stop_reason": stop},
                apiBlockIndex=place,
                requestRef=request,
                requestedModel=MODEL,
                promptCacheRequested="5m",
                type="assistant",
                effort="medium",
                madeBy="model",
                session_id=self._session,
            )

    def _user(self, content, **more):
        said = {"role": "user", "content": content}
        self._message(promptId=self._id(), type="user", message=said, **more)

    def _message(self, **own):
        self._write(
            parentUuid=self._id(),
            isSidechain=False,
            **own,
            uuid=self._id(),
            timestamp=self._stamp(),
            userType="external",
            entrypoint="cli",
            cwd="/home/me/shop",
            sessionId=self._session,
            version=VERSION,
            gitBranch="main",
        )

    def _write(self, **record):
        self._written += self._file.write(json.dumps(record, separators=(",", ":")) + "\n")

    def _stamp(self):
        at = datetime.fromtimestamp(self._began + self._written * self._seconds_per_byte, UTC)
        return at.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def _id(self):
        return str(uuid.UUID(int=self._chance.getrandbits(128)))
