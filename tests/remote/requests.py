"""Requests as another release, or a careless caller, might send them."""

import json
import subprocess

from surrogate.remote import wire

PERSON = {
    "machine": "laptop",
    "kind": "person",
    "alias": "outside",
    **dict.fromkeys(("session", "key", "agent", "repo"), ""),
    **{key: [] for key in ("own", "names", "leads")},
    "owners": ["outside"],
    "in_agents_shell": False,
    "at_page": False,
}


def request(verb, number=1, visitor=PERSON, id="0a1b2c3d4e5f", **arguments):
    return {
        "protocol": 1,
        "verb": verb,
        "arguments": arguments,
        "id": id,
        "number": number,
        "age": 0.0,
        "visitor": visitor,
        "policy": None,
        "waits": [],
        "file": "",
        "work_id": "",
        "reason": "",
    }


def as_far_end(world, asked, argv=("surrogate", "far-end")):
    """The result's JSON. Stdin stays open, as a caller that is still there keeps it."""
    with world.spawn(*argv, stdin=subprocess.PIPE) as process:
        process.stdin.write((asked if isinstance(asked, str) else json.dumps(asked)) + "\n")
        process.stdin.flush()
        return result_in(process.stdout)


def result_in(lines):
    answers = (json.loads(said) for line in lines if (said := line.partition("far-end ")[2]))
    return wire.decoded(next(each for each in answers if "result" in each)["result"]).to_dict()
