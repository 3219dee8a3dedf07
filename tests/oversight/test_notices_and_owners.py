"""A notice about a worker waits for its owner or its retry, but only while that can help."""

import os
import signal
import subprocess
import time
from contextlib import closing

import pytest
from support.receiver import Receiver, configure
from support.served import asks_for_secret, hexed
from support.world import eventually

from surrogate.fleet import deferrals
from surrogate.model.caller import Caller, Context, Via
from surrogate.model.settings import Settings
from surrogate.model.views import Site
from surrogate.oversight import notifier
from surrogate.store import reports
from surrogate.web.notify_loop import NotifyLoop

pytestmark = pytest.mark.slow

DENIES_RM = """case "$4" in *rm\\ *) is=deny;; *) is=allow;; esac
printf '{"decision": "%s"}' $is"""


@pytest.fixture(autouse=True)
def no_waits_but_the_owners(world, monkeypatch):
    configure(world, after=0)
    monkeypatch.setattr(notifier, "BURST_INTERVAL", 0.0)
    monkeypatch.setattr(deferrals, "CHECK_INTERVAL", 0.0)


class Server:
    """The loop of `serve`, in this process. It is judged by the page's notifications."""

    def __init__(self, world):
        home = str(world.home)
        self.settings = Settings(world.env, world.home, home)
        context = Context(Caller(Via.API, os.getpid(), home), self.settings)
        self._loop = NotifyLoop(context, Site(), pytest.fail)

    def told(self):
        """The text of all notices so far. Whatever is due at this step is in it."""
        assert self._loop.step()
        return "\n".join(f"{each.title}\n{each.body}" for each in self._loop.fleet().notices)

    def holds(self, name, event):
        """Wait until it knows of this event, and see that no notice names the session."""

        def knows():
            assert f"{name} (" not in self.told()
            known = (each.event for each in self._loop.notifier._pending)
            return any((each.session, each.event) == (name, event) for each in known)

        eventually(knows, 30)

    def forgets(self, name):
        pending = self._loop.notifier

        def is_gone():
            assert f"{name} (" not in self.told()
            return all(each.event.session != name for each in pending._pending)

        eventually(is_gone, 30)

    def tells(self, name):
        return eventually(lambda: f"{name} (" in (said := self.told()) and said, 30)


def team(world, *workers):
    lead = world.new_agent("lead")
    options = ("--owner", "lead", "--stall", "1")
    return lead, *(world.new_agent(name, options=options) for name in workers)


def test_what_the_owner_deals_with_is_not_notified(world):
    lead, asker, _, _, dier = team(world, "asker", "failer", "staller", "dier")
    server = Server(world)
    asker.open_dialog()
    world.ok("type", "failer", "MOCK:FAIL=400")
    world.ok("type", "staller", "MOCK:SLOW=600")
    world.make_quiet("staller", 1)
    dier.kill()
    events = {"asker": "needs-person", "failer": "turn-failed", "staller": "needs-person"}
    for name, event in {**events, "dier": "ended"}.items():
        server.holds(name, event)
    assert world.ok("who", "--needs-person")["count"] == 3
    world.ok("answer", "asker", "yes", "--dialog", world.ok("read", "asker")["dialog"]["id"])
    world.ok("type", "failer", "again")
    world.ok("cancel", "staller")
    world.ok("restart", "--fresh", "dier")
    for name in (*events, "dier"):
        server.forgets(name)
    assert not server.told() and lead.submitted()


def test_what_the_owner_leaves_is_notified_once_even_after_a_restart(world, monkeypatch):
    _, asker, dier = team(world, "asker", "dier")
    first = Server(world)
    asker.open_dialog()
    world.ok("type", "dier", "MOCK:SLOW=600")
    dier.kill()
    first.holds("asker", "needs-person"), first.holds("dier", "ended")
    monkeypatch.setattr(deferrals, "OWNER_HAS", 1.0)
    began, second = time.monotonic(), Server(world)
    second.tells("asker")
    assert time.monotonic() - began >= 1.0
    said = second.tells("dier")
    assert said.count("needs a person: dialog") == said.count("in the middle of a turn") == 1


@pytest.mark.parametrize("cause", ["paused", "all-paused", "blocked", "ended", "no-reports"])
def test_a_notice_stops_waiting_once_the_owner_cannot_act(world, cause):
    lead, worker = team(world, "worker")
    server = Server(world)
    worker.open_dialog()
    server.holds("worker", "needs-person")
    {
        "paused": lambda: world.ok("pause", "lead"),
        "all-paused": lambda: world.ok("pause"),
        "blocked": lambda: os.kill(lead.pid, signal.SIGUSR1),
        "ended": lead.kill,
        "no-reports": lambda: world.ok("set", "worker", "--no-reports"),
    }[cause]()
    server.tells("worker")


def test_what_the_owner_may_not_deal_with_does_not_wait(world):
    world.script("dcg", DENIES_RM)
    team(world, "routine", "denied", "barred")
    world.write_policy('[[deny]]\naction = ["answer"]\ntarget = "barred"\nreason = "no"\n')
    server = Server(world)
    for name, command in {"routine": "ls", "denied": "rm -rf src", "barred": "ls"}.items():
        world.ok("type", name, hexed("ASK", command))
    server.holds("routine", "needs-person")
    server.tells("denied"), server.tells("barred")
    asks_for_secret(world)
    world.ok("set", "vault", "--owner", "lead")
    assert "routine (" not in server.tells("vault")


def test_a_notice_does_not_wait_for_an_owner_that_is_told_no_more(world):
    _, worker = team(world, "worker")
    server = Server(world)
    worker.open_dialog()
    server.holds("worker", "needs-person")

    def has_sent():
        inboxes = reports.load_all(server.settings).items()
        return [o for o, inbox in inboxes if any(r["fate"] == "sent" for r in inbox["reports"])]

    with reports.editing(server.settings, eventually(has_sent)[0]) as inbox:
        inbox["reports"][0]["fate"] = reports.Fate.HELD
    server.tells("worker")


def test_a_failure_is_notified_only_once_its_retry_is_called_off(world, monkeypatch):
    world.new_agent("worker", options=("--retry",))
    server = Server(world)
    world.ok("type", "worker", "MOCK:FAIL=503")
    server.holds("worker", "turn-failed")
    (retry,) = eventually(lambda: world.ok("queue")["messages"])
    monkeypatch.setattr(deferrals, "RETRY_SHOWS_WITHIN", 0.1)
    server.holds("worker", "turn-failed")
    world.ok("queue", "--cancel", retry["id"])
    assert "has failed its turn" in server.tells("worker")


def test_a_notice_from_another_machine_waits_for_the_owner_there(world, far):
    _, worker = team(far, "worker")
    worker.open_dialog()
    far.agent("loner").open_dialog()
    with closing(Receiver()) as receiver:
        configure(world, urls=[receiver.url()], after=0)
        world.spawn("surrogate", "serve", "--notify-only", stderr=subprocess.DEVNULL)
        assert receiver.titles(1)[0].startswith("loner@build (")
        assert world.ok("who", "--machine", "build", "--recent", "9")["count"] == 3
        far.ok("pause", "lead")
        assert receiver.titles(2)[1].startswith("worker@build (")
