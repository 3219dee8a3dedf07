"""A lead of fake agents with its workers, for tests of what an owner is told."""

import json
import re
import shlex

from support.world import eventually

FROM_SURROGATE = "[SURROGATE from=surrogate.watcher "


def say(words):
    """The words that make a fake agent reply with this text."""
    return f"MOCK:SAY={words.encode().hex()}"


def in_one_turn(lead, *lines):
    """Have the lead run these shell commands in one turn, which goes on if the last does."""
    lead.world.ok("type", lead.name, f"MOCK:RUN={'; '.join(lines).encode().hex()} {say('ok')}")


def task(name, words):
    return shlex.join(["surrogate", "type", "--queue", name, words])


def until_file(name):
    return f"until [ -e {name} ]; do sleep 0.1; done"


def told(agent):
    """The messages that it has had from surrogate itself."""
    return [text for text in agent.submitted() if text.startswith(FROM_SURROGATE)]


def hears(agent, words, timeout=30):
    """The one message from surrogate that has these words."""
    (message,) = eventually(lambda: [text for text in told(agent) if words in text], timeout)
    return message


def commands_in(message):
    return re.findall(r"`(surrogate [^`]*)`", message)


def inboxes(world):
    return [json.loads(file.read_text()) for file in world.state.glob("reports/*.json")]


def fates(world):
    """The kind and the fate of each report."""
    return [(r["kind"], r["fate"]) for inbox in inboxes(world) for r in inbox["reports"]]


def kill_watcher(world):
    (watcher,) = eventually(world.watchers)
    watcher.kill()
    eventually(lambda: not world.watchers())
