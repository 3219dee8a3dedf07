"""A program that follows docs/python.md. It prints what each call gave it, as a line of JSON.

It runs inside a world that has two fake agents, since a Client has the environment of its process.
"""

import json

import surrogate
from compat.python_api import attributes, exported_bases

OF_AN_ERROR = ("code", "message", "next", "id", "delivery", "result")


def plain(value):
    """A result as JSON, but read through its attributes, with all the names that it has."""
    if isinstance(value, tuple | list):
        return [*map(plain, value)]
    if not hasattr(value, "to_dict"):
        return value
    keys = OF_AN_ERROR if isinstance(value, surrogate.Error) else value.to_dict()
    names = [name for name in attributes(type(value)) if hasattr(value, name)]
    return {
        **{key: plain(getattr(value, key)) for key in keys},
        "isinstance": dict.fromkeys(exported_bases(type(value)), True),
        "hasattr": dict.fromkeys(names, True),
    }


def step(name, method, /, *arguments, **options):
    try:
        result = method(*arguments, **options)
    except surrogate.Error as error:
        result = error
    print(json.dumps([name, plain(result)]))
    return result


def commands(client):
    step("new", client.new, "build", command=["bash", "--norc"], tags={"team": "web"})
    step("run", client.run, "build", "echo out; (exit 3)", timeout=600)
    step("log", client.log, "build", cmd="last")
    step("log_follow", next, client.log_follow("build", last=1))
    step("logs", client.logs)
    step("TimedOut", client.run, "build", "sleep 600", timeout="500ms")
    step("interrupt", client.interrupt, "build")
    step("wait", client.wait, "build")
    step("send", client.send, "build", ["Enter"], dry_run=True)
    step("Refused", client.send, "build", ["C-c"])
    step("Failed", client.read, "nowhere")
    step("BadInput", client.type, "build", "")
    step("read", client.read, "build", 5)
    step("explain", client.explain, "build")
    step("alias", client.alias, "build")
    step("rename", client.rename, "build", "my-build")
    step("restart", client.restart, "build", force=True)


def messages(client):
    events = client.events(["agent"])
    said = step("type", client.type, "agent", "MOCK:SAY=hi", message=True, wait=True)
    step("events", next, events)
    step("audit_show", client.audit_show, said.id)
    asked = step("a dialog", client.type, "agent", "MOCK:TOOL=x", wait=True)
    step("answer", client.answer, asked.alias, asked.dialog.choices[0].label, asked.dialog.id)
    client.wait("agent", timeout="10min")
    step("TurnFailed", client.type, "agent", "MOCK:FAIL=500", wait=True)
    client.type("agent", "MOCK:SLOW=600")
    step("cancel", client.cancel, "agent")
    step("pause", client.pause, "agent")
    client.type("agent", "later", queue=True)
    step("queue", client.queue)
    step("Unconfirmed", client.type, "deaf", "hello")


def many(client):
    step("list", client.list)
    step("who", client.who, tags={"team": "web"}, recent="5")
    step("find", client.find, "manual")
    step("prime", client.prime)
    step("whoami", client.whoami)
    step("sweep", client.sweep, older_than="24")
    step("audit", client.audit, action="new")
    step("audit_verify", client.audit_verify)
    step("brief_config", client.brief_config, model="a/b", lines=9)
    step("machines", client.machines)
    step("prune_sessions", client.prune_sessions, ["build"])
    client.new("job", command=["true"], wait=True)
    step("Ended", client.wait, "job", "never")


if __name__ == "__main__":
    for part in (commands, messages, many):
        part(surrogate.Client())
