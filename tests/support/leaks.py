"""Invented secrets, and all the ways by which one in a dialog could leave surrogate."""

import json
import re
import string
from contextlib import closing

from support.receiver import Receiver, configure
from support.stream import Events
from support.world import eventually

LETTERS_AND_DIGITS = string.ascii_letters + string.digits


def invented(rng, length, characters=LETTERS_AND_DIGITS):
    return "".join(rng.choices(characters, k=length))


def leaked(secret, text):
    """The stretches of 8 characters of the secret that the text holds, however it breaks them."""
    joined = re.sub(r"\\n|[\s│┃]", "", text)
    return [part for n in range(len(secret) - 7) if (part := secret[n : n + 8]) in joined]


def all_that_leaves(world, name):
    """Hand off, list, brief and decline the session's dialog. This gives each output by name."""
    with closing(Receiver()) as service, closing(Receiver()) as provider:
        configure(world, urls=[service.url()], after=0, text=True)
        events, server = Events(world), world.spawn("surrogate", "serve", "--notify-only")
        service.titles(1)
        server.terminate()
        waited = world.surrogate("--json", "wait", name)
        address = provider.url().replace("json:", "http:")
        env = {"OPENROUTER_API_KEY": "invented", "OPENROUTER_API_URL": address}
        calls = {
            "wait": waited,
            "handoff": world.surrogate("--json", "handoff", name, "-t", "0.1"),
            "who": world.surrogate("--json", "who", "--needs-person"),
            "brief": world.surrogate("--json", "brief", name, env=env),
        }
        events.until("needs-person")
        stored = world.stored()
        dialog_id = waited.json["dialog"]["id"]
        calls["answer"] = world.surrogate("--json", "answer", name, "cancel", "--dialog", dialog_id)
        assert calls["answer"].code == 0, calls["answer"]
        return {
            **{verb: done.out + done.err for verb, done in calls.items()},
            "events": json.dumps(events.all(), ensure_ascii=False),
            "notice": json.dumps(service.notices, ensure_ascii=False),
            "request": eventually(lambda: provider.notices)[0]["messages"][-1]["content"],
            "files": stored + world.stored(),
        }
