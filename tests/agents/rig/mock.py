#!/usr/bin/env python3
"""A mock model on 127.0.0.1. README.md lists the words that steer it.

usage: mock.py PORT LOGFILE

It appends one JSON line for each request. `new` holds the user texts that follow the last assistant
message, and `main` is false for side requests, such as for a title or a summary.
LOGFILE.usage gets a line with the tokens of each request that it answers, when the answer ends.
"""

import itertools
import json
import math
import os
import sys
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import mock_apis
from mock_script import SIDE, Plan, flatten, kind_of, option, plan

SERIAL = itertools.count(1)
TRIES = Counter()  # It counts the requests for each message, and for each word after MOCK:FULL.
COUNTED = set()  # The tokens of the requests with these numbers are in the log.
RESETS = {}  # For each message with MOCK:LIMIT, this has the time at which its limit ends.
FULL_CONTEXT = 999_000


def note_usage(request, tokens):
    """Log a request's tokens, once. A whole answer stays one if the agent leaves at its end."""
    if request["n"] not in COUNTED:
        COUNTED.add(request["n"])
        with open(f"{LOG}.usage", "a") as f:
            f.write(json.dumps({**request, **tokens._asdict()}) + "\n")


def limited_until(history):
    """When the last limit that a message of this conversation has asked for ends; else 0."""
    ends = [
        RESETS.setdefault(text.strip(), math.ceil(time.time()) + int(seconds))
        for role, text in history
        if role == "user" and (seconds := option("LIMIT", text))
    ]
    return max(ends, default=0)


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def json(self, obj, status=200, headers=()):
        self.send_response(status)
        for name, value in dict(headers).items():
            self.send_header(name, str(value))
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(obj).encode())

    def do_GET(self):
        self.json({}, 404)

    do_HEAD = do_GET

    def do_POST(self):
        n = next(SERIAL)
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        if "count" in self.path.lower():
            return self.json({"input_tokens": 10, "totalTokens": 10})
        history = list(flatten(body))
        said, main = self.note(n, body, history)
        if cuts_in := "/responses" in self.path:  # Codex does, and its new reply is not slow again.
            said = said.rpartition("[SURROGATE ")[2]
        calls, say, asked, gate = plan(history, TRIES, cuts_in) if main else Plan()
        TRIES[asked] += bool(asked)
        if main and time.time() < (reset := limited_until(history)):
            refusal, headers = mock_apis.usage_limit(self.path, reset)
            return self.json(refusal, 429, headers)
        if status := option("FAIL", asked):
            return self.json(mock_apis.error(int(status), say or "The mock refuses."), int(status))
        if asked and TRIES[asked] <= int(option("FLAKY", asked) or 0):
            return self.json(mock_apis.error(529, "The mock is overloaded."), 529)
        tokens = mock_apis.tokens_of(n, self.path)
        request = {"n": n, "kind": kind_of(said, main), "model": self.model(body)}
        if reply := mock_apis.whole(self.path, n, body, tokens):
            note_usage(request, tokens)
            return self.json(reply)
        full = option("FULL", asked)
        TRIES["full", full] += 1
        if full and TRIES["full", full] == 1:
            tokens = tokens._replace(input=FULL_CONTEXT)

        def chunks():
            while gate and not os.path.exists(f"{os.path.dirname(LOG)}/{gate}"):
                # Gemini CLI takes the same words again and again for a loop, and asks about it.
                yield f"waiting {time.time():.0f}\n\n"
                time.sleep(1)
            seconds = option("SLOW", said) or (not calls and option("LINGER", asked))
            for i in range(int((main and seconds) or 0) * 4):
                yield f"word{i}" + ("\n\n" if i % 8 == 7 else " ")
                time.sleep(0.25)
            yield (say or f"Mock reply {n}.") if main else "run the tests"
            note_usage(request, tokens)  # It is in the log before the agent can know it.

        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        try:
            for line in mock_apis.streamed(self.path)(n, body, chunks(), calls, tokens):
                self.wfile.write(line.encode())
        except ConnectionError:  # The turn was interrupted, or the agent has died.
            note_usage({**request, "kind": "broken"}, mock_apis.at_start(tokens))

    def model(self, body):
        return body.get("model") or self.path.rpartition("/")[2].partition(":")[0]

    def note(self, n, body, history):
        """Log the request. Gives what the user has just said, and whether it is a turn's own."""
        cut = max((i + 1 for i, (r, _) in enumerate(history) if r == "assistant"), default=0)
        new, results, system = (
            [t for r, t in history[cut:] if r == k] for k in ("user", "tool", "system")
        )
        said = "\n".join(new)
        # Some agents offer the model no tools, and stream nothing but their turns.
        is_turn = body.get("tools") or ("/chat/" in self.path and body.get("stream"))
        # With one of its own models, Codex lists the tools in the input.
        is_turn = is_turn or '"additional_tools"' in json.dumps(body.get("input"))
        main = bool(is_turn) and not SIDE.search(said)
        row = {"t": time.time(), "n": n, "path": self.path, "main": main, "new": new}
        row["reset"] = limited_until(history) if main else 0
        with open(LOG, "a") as f:
            f.write(json.dumps({**row, "tool_results": results, "system": system}) + "\n")
        with open(f"{LOG}.last-{'main' if main else 'side'}", "w") as f:
            json.dump(body, f)
        return said, main


if __name__ == "__main__":
    LOG = sys.argv[2]
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
