"""`surrogate serve` at a person's terminal, and a client that speaks to it as the page does."""

import re
import uuid

import httpx
from support.world import eventually

LINK = r"(https?://[^\s#]+)/#(sglink_\w+_knilgs)"


def link_in(person):
    """The address and the token of the first link that this terminal shows."""
    found = eventually(lambda: re.search(LINK, person.output.decode(errors="replace")), 60)
    return found.groups()


class Served:
    def __init__(self, world, *options, port=0, before=()):
        self.world = world
        self.terminal = world.person(*before, "surrogate", "serve", "--port", str(port), *options)
        _, self.token = link_in(self.terminal)
        self.terminal.sees("makes another")
        self.port = int(re.search(rb"http://127.0.0.1:(\d+)", self.terminal.output)[1])
        self.address = f"http://127.0.0.1:{self.port}"
        self.link, self.key, self.run = f"{self.address}/#{self.token}", None, None

    def another_token(self):
        return link_in(self.world.person("surrogate", "serve", "--link", "--port", str(self.port)))[
            1
        ]

    def request(self, method, path, key=None, headers=(), **options):
        headers = {**({"authorization": f"Bearer {key}"} if key else {}), **dict(headers)}
        with httpx.Client(trust_env=False, verify=False, timeout=90) as client:
            return client.request(method, self.address + path, headers=headers, **options)

    def trade(self, token):
        return self.request("POST", "/api/sign-in", json={"token": token})

    def sign_in(self, key=None):
        self.key = key or self.trade(self.token).json()["key"]
        self.run = self.get("live")["run"]
        return self

    def get(self, name, **parameters):
        return self.request("GET", f"/api/{name}", self.key, params=parameters).json()

    def card(self, name, holds=bool):
        """The session's card, once this holds of it."""

        def look():
            cards = self.get("live")["fleet"]["sessions"]
            return next((c for c in cards if c["session"] == name and holds(c)), None)

        return eventually(look, 30)

    def frame(self, name, holds=bool):
        key = self.card(name)["key"]
        return eventually(
            lambda: (f := self.get("live", session=key).get("screen")) and holds(f) and f
        )

    def act(self, verb, name=None, **fields):
        session = {"session": self.card(name)["key"]} if name else {}
        body = {"verb": verb, "id": str(uuid.uuid4()), "run": self.run, **session, **fields}
        return self.request("POST", "/api/act", self.key, json=body).json()

    def stop(self):
        self.terminal.press("\x03")
        return self.terminal.process.wait(30)


def from_page(world):
    """The action and the decision of each last record that a signed-in page has caused."""
    last = {r["id"]: r for r in world.records() if r.get("via") == "web"}
    assert all(r["actor_kind"] == "person" for r in last.values() if r["action"] != "sign-in")
    return [(r["action"], r["decision"]) for r in last.values() if r["action"] != "sign-in"]


def asks_for_secret(world, name="vault"):
    """A session at a password prompt. This gives the file that gets the answer."""
    file = world.path / f"{name}.answer"
    ask = 'stty -echo; printf "Password: "; read -r it; stty echo'
    script = f'{ask}; printf %s "$it" >{file}; sleep 600'
    world.start(name, "sh", "-c", script)
    eventually(lambda: world.status(name) == "awaiting-secret")
    return file


def hexed(word, text):
    return f"MOCK:{word}={text.encode().hex()}"
