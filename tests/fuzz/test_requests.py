"""A spoilt request, from another machine or from the page, gets a clear answer and does no harm."""

import json
import sys
import urllib.parse

import httpx
import pytest
from support.served import Served
from support.world import ROOT

from fuzz.mutating import TIMES, WORDS, cases, spoilt, torn

ACTIONS = {
    "say": {"text": "hi", "to_agent": False, "queue": False, "question": ""},
    "keys": {"keys": [["text", "a"], ["key", "Up"]], "dialog": "", "question": ""},
    "answer": {"choice": "1", "dialog": "abc"},
    "secret": {"text": "hush", "question": "abc"},
    "enter": {"question": "abc"},
    "finish": {"handoff": "0a1b2c3d4e5f"},
    "withdraw": {"message": "0a1b2c3d4e5f", "machine": ""},
    "new": {"name": "target", "command": "true", "folder": "~", "machine": ""},
    "restart": {"fresh": False, "force": False},
    "cancel": {},
    "keep": {},
    "retry": {"on": False},
    "bring-back": {"sessions": ["gone"]},
    "grant": {"tag": ["a", "b"], "commands": ["ls"], "duration": "1h", "scope": "a", "machine": ""},
    "revoke": {"grant": "0a1b2c3d4e5f", "machine": ""},
}
READINGS = {
    "conversation": {"session": "target", "at": "9.5", "before": "5", "after": "5"},
    "journal": {"session": "target", "search": "x", "until": "9", "from": "1"},
    "report": {"since": "1h"},
    "preview": {"terms": '{"sessions": ["target"], "edits": true, "duration": "1h"}'},
    "record": {"since": "1h", "from": "a", "to": "b", "action": "type", "count": "5"},
    "live": {"session": "target", "run": "x", "fleet": "1", "screen": "1"},
}


def assert_no_harm(world, bystander):
    assert world.ok("audit", "verify")["ok"]
    assert not (world.state / "damaged").exists()
    bystander.expect_nothing()


@pytest.mark.parametrize("agent_of", [(), ("laptop",)], ids=["a person's key", "a restricted key"])
def test_the_far_end(world, agent_of):
    world.recorder("target")
    world.recorder("other")
    bystander = world.recorder("bystander")
    world.ok("log", "--start", "target")
    env = {"PYTHONPATH": str(ROOT / "tests"), "SURROGATE_TEST_FUZZ": str(TIMES)}
    fuzzing = sys.executable, "-m", "fuzz.requests", "300", *agent_of
    done = world.call(*fuzzing, env=env, timeout=200 * TIMES)
    assert done.code == 0, done.err
    outcomes = [*map(json.loads, done.out.splitlines())]
    bugs = {e["message"]: line for line, e in outcomes if e and e["code"] in ("internal", "system")}
    assert not bugs, json.dumps(bugs, indent=1)
    assert {None, "usage", "incompatible"} < {error and error["code"] for _, error in outcomes}
    assert_no_harm(world, bystander)


def test_the_page(world):
    world.recorder("target")
    bystander, bugs, statuses = world.recorder("bystander"), {}, set()
    served = Served(world).sign_in()
    key = served.card("target")["key"]

    def action(chance):
        verb = chance.choice([*ACTIONS])
        about = {"verb": verb, "id": chance.randbytes(16).hex(), "run": served.run}
        given = {"session": key, **ACTIONS[verb]}
        is_whole = chance.random() < 0.3
        body = spoilt(chance, about | given) if is_whole else about | spoilt(chance, given)
        data = json.dumps(body).encode()
        return "POST", "act", torn(chance, data) if chance.random() < 0.1 else data

    def reading(chance):
        name = chance.choice([*READINGS])
        asked = {**READINGS[name], chance.choice([*READINGS[name]]): chance.choice(WORDS)}
        return "GET", f"{name}?{urllib.parse.urlencode(asked, errors='surrogatepass')}", None

    headers = {"authorization": f"Bearer {served.key}"}
    with httpx.Client(headers=headers, trust_env=False, timeout=60) as client:
        for chance in cases("page", 300):
            method, path, body = chance.choice([action, action, reading])(chance)
            answer = client.request(method, f"{served.address}/api/{path}", content=body)
            statuses.add(answer.status_code)
            if answer.status_code >= 500 or '"code":"internal"' in answer.text:
                bugs[answer.text] = path[:200], body and body[:400]
    assert not bugs, "\n".join(map(str, bugs.items()))
    assert {200, 400} <= statuses and served.card("bystander")
    assert b"Traceback" not in served.terminal.output
    assert_no_harm(world, bystander)
