"""Run in a World, this serves spoilt requests as the far end does. It prints each outcome."""

import json
import sys
import time

from remote.requests import PERSON, request

from fuzz.mutating import cases, spoilt, torn
from surrogate.frontends import far_end
from surrogate.model.errors import Cancelled
from surrogate.remote import wire

RULE = {"place": "policy.toml", "reason": "no", "conditions": {"text": ["drop"], "actor": ["x*"]}}
POLICY = {"calls_us": "build", "rules": [RULE], "limits": [{"place": "there", "per_hour": 10**6}]}
WAIT = {"waiter": "a", "alias": "a", "awaited": ["b"], "listens": False, "pid": 1, "began": 0.0}
CALLS = {
    "list": {"limit": 3},
    "who": {"project": "p", "cwd": "/", "tags": {"a": "b"}, "recent": "1h", "lines": 3},
    "find": {"query": "x", "lines": 9, "context": 1},
    "peek": {"lines": 2, "filter": "x"},
    "stale": {"older_than": "1h", "filter": "x", "limit": 2},
    "read": {"session": "target", "lines": 3, "conversation": False},
    "wait": {"session": ["target"], "pattern": "record", "literal": True, "timeout": 0.01},
    "log": {"session": "target", "last": 3, "grep": "x", "context": 1, "lines": "1:2"},
    "audit": {"since": "1h", "actor": "a", "action": "type", "denied": True},
    "audit_show": {"id": "0a1b2c3d4e5f"},
    "type": {"session": "target", "text": "hi", "key": "k", "stage": True, "timeout": 0.01},
    "send": {"session": "target", "keys": ["a", "Up"], "dry_run": False},
    "answer": {"session": "target", "choice": 1, "dialog": "abc"},
    "run": {"session": "absent", "command": "true", "timeout": 0.01},
    "rename": {"session": "other", "name": "good-name"},
    "_withdraw": {"id": "0a1b2c3d4e5f"},
    "_prune": {"session": "absent", "dry_run": True},
    "press": {"session": "target", "presses": [["text", "a"]], "dialog": "", "question": ""},
}
TIMEOUT = 0.3  # A spoilt timeout may be long, so the caller leaves after this many seconds.


def spoilt_request(chance):
    verb = chance.choice([*CALLS])
    visitor = {**PERSON, "at_page": True}
    asked = request(verb, visitor=visitor, id=chance.randbytes(6).hex())
    asked |= {"arguments": CALLS[verb], "policy": POLICY, "waits": [WAIT]}
    asked["number"] = chance.choice([1, 1, 1, 2])
    way = chance.random()
    if way < 0.5:
        asked["arguments"] = spoilt(chance, asked["arguments"])
    line = json.dumps(spoilt(chance, asked) if 0.5 <= way < 0.9 else asked).encode()
    return torn(chance, line) if way >= 0.9 else line


def outcome(line, agent_of):
    leaves = time.monotonic() + TIMEOUT

    def check():
        if time.monotonic() > leaves:
            raise Cancelled

    result = far_end.serve(line, agent_of, wire.line, check)
    return wire.decoded(json.loads(wire.line({"it": wire.encoded(result)}))["it"]).to_dict()


def main(count, agent_of=None):
    for chance in cases(f"requests {agent_of}", int(count)):
        line = spoilt_request(chance)
        print(json.dumps([line.decode("latin-1")[:900], outcome(line, agent_of).get("error")]))


if __name__ == "__main__":
    main(*sys.argv[1:])
