"""Notices, judged by what a service on loopback receives."""

import os
import re
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest
from support.manual import example
from support.receiver import Receiver, configure
from support.served import Served, asks_for_secret, hexed
from support.world import ROOT, eventually

from surrogate.audit import log
from surrogate.fleet import past_events
from surrogate.model.errors import Failed
from surrogate.model.results.fleet import Event, Need
from surrogate.model.settings import Settings
from surrogate.model.views import Site
from surrogate.oversight import notices, notifier


@pytest.fixture
def receiver():
    with closing(Receiver()) as receiver:
        yield receiver


def notifying(world, *options):
    """It has no terminal, as under a service manager."""
    process = world.spawn("surrogate", "serve", "--notify-only", *options, stderr=subprocess.PIPE)
    assert "sending notices" in process.stderr.readline()
    return process


def named(world, name):
    return f"{name} ({world.ok('alias', name)['alias']})"


def ask_as_marker(world):
    """Notices keep their order, so one that was wrongly sent would come with or before this one."""
    world.start("marker", "sh", "-c", "printf 'Go on? [y/N] '; read answer")
    eventually(lambda: world.status("marker"))
    return f"{named(world, 'marker')} needs a person: question"


def test_a_dialog_gives_one_notice_that_links_to_its_session(host, receiver):
    configure(host, urls=[receiver.url("hangs"), receiver.url("fails"), receiver.url()], after=0)
    agent, served = host.agent(), Served(host)
    agent.open_dialog()
    assert receiver.titles(1) == [f"{named(host, 'agent')} needs a person: dialog"]
    alias = host.ok("alias", "agent")["alias"]
    assert receiver.notices[0]["message"] == f"{served.address}/sessions/{alias}"
    served.terminal.sees("address 2 (json://…) gets no notice", 60)
    fleet = served.sign_in().get("live")["fleet"]
    assert len(fleet["notices"]) == 1 and "gets no notice" in fleet["trouble"]


@pytest.mark.slow
def test_two_servers_and_a_restart_send_no_second_notice(world, receiver):
    configure(world, urls=[receiver.url()], after=0)
    agent, servers = world.agent(), [notifying(world), notifying(world)]
    agent.open_dialog()
    receiver.titles(1)
    asks_for_secret(world)
    receiver.titles(2)
    servers[0].terminate()
    notifying(world)
    marker = ask_as_marker(world)
    assert receiver.titles(3)[2:] == [marker]


def test_what_already_waits_at_the_start_is_told_and_a_burst_is_one_summary(world, receiver):
    configure(world, urls=[receiver.url()], after="100ms")
    for name in ("one", "two", "three"):
        world.agent(name).open_dialog()
    process = notifying(world, "--origin", "https://box.example.ts.net")
    assert receiver.titles(1) == ["3 events in 3 sessions"]
    *lines, link = receiver.notices[0]["message"].splitlines()
    assert sorted(line.split()[0] for line in lines) == ["one", "three", "two"]
    assert link == "https://box.example.ts.net/"
    assert not [p for p in world.processes() if p.pid == process.pid and p.net_connections()]


@pytest.mark.slow
def test_what_was_dealt_with_in_time_gives_none(world, receiver):
    """The wait is an hour, until the file is changed under the running server."""
    configure(world, urls=[receiver.url()], after="1h")
    asker, failer, dier = world.agent("asker"), world.agent("failer"), world.new_agent("dier")
    world.shell("pruned")
    served = Served(world).sign_in()
    asker.open_dialog()
    world.ok("type", "failer", "MOCK:FAIL=400")
    dier.kill()
    for name in ("asker", "failer"):
        served.card(name, lambda card: card["needs"])
    served.card("dier", lambda card: card["status"] == "ended")
    asker.decline()
    world.ok("type", "--wait", "failer", "try again")
    world.ok("restart", "--fresh", "dier")
    world.ok("prune-sessions", "pruned")
    name = named(world, world.shell("marker"))
    for each in ("asker", "failer", "dier", "marker"):
        served.card(each, lambda card: card["status"] == "idle" and not card["needs"])
    world.end("marker")
    eventually(lambda: len(served.get("live")["fleet"]["sessions"]) == 3)
    configure(world, urls=[receiver.url()], after=0)
    assert receiver.titles(1) == [f"{name} has ended"] and len(failer.submitted()) == 2


def test_text_is_added_only_if_asked_for_and_is_redacted_and_escaped(world, receiver):
    urls = [receiver.url(), receiver.url("?format=html")]
    configure(world, urls=urls, after=0, text=True, on=["needs-person"])
    world.agent()
    notifying(world)
    world.ok("type", "agent", hexed("ASK", "echo <b>hi</b> && API_KEY=abcdef123456 deploy"))
    receiver.titles(2)
    as_html, as_text = sorted(notice["message"] for notice in receiver.notices)
    assert "echo <b>hi</b> && API_KEY=[REDACTED] deploy" in as_html + as_text
    assert "&lt;b&gt;" in as_html + as_text and "abcdef" not in as_html + as_text


@pytest.mark.slow
def test_a_failed_turn_and_a_lost_message_need_the_person(world, receiver):
    configure(world, urls=[receiver.url()], after=0)
    world.agent()
    notifying(world)
    world.ok("type", "agent", "MOCK:FAIL=400")
    assert receiver.titles(1) == [f"{named(world, 'agent')} has failed its turn"]
    world.ok("pause")
    world.ok("type", "--queue", "--expires", "100ms", "agent", "private words")
    assert receiver.titles(2)[1].endswith("did not get a queued message")
    assert "private" not in str(receiver.notices) and "API Error" not in str(receiver.notices)


@pytest.mark.slow
def test_handoff_notifies_at_once_and_serve_does_not_repeat_it(world, receiver):
    configure(world, urls=[receiver.url("hangs"), receiver.url()], after=0)
    world.shell()
    notifying(world)
    done = world.surrogate("handoff", "shell", "--notify", "--reason", "private", "-t", "0")
    assert done.code == 3 and "no desktop" not in done.err
    assert receiver.titles(1) == [f"{named(world, 'shell')} needs a person: handoff"]
    marker = ask_as_marker(world)
    assert receiver.titles(2)[1:] == [marker] and "private" not in str(receiver.notices)
    configure(world, url="typo")
    assert "no notice was sent" in world.surrogate("handoff", "shell", "--notify", "-t", "0").err


def test_a_test_notice_reports_each_address_and_quotes_none(world, receiver):
    for option in ("--test-notify", "--notify-only"):
        assert world.surrogate("--json", "serve", option).error == "no-address"
    configure(world, urls=[receiver.url(), receiver.url("fails"), "nosuch://me:hunter2@x"])
    done = world.surrogate("serve", "--test-notify")
    assert done.code == 1 and "hunter2" not in done.out + done.err
    assert [line.partition(": ")[2] for line in done.out.splitlines()] == [
        "sent",
        "its service could not be reached, or refused the notice",
        "Apprise knows no such address",
    ]
    configure(world, urls=receiver.url())
    assert world.ok("serve", "--test-notify")["addresses"][0]["sent"]
    assert receiver.titles(2) == ["A test from surrogate"] * 2


@pytest.mark.slow
def test_a_bad_file_stops_the_start_but_not_a_running_server(world, receiver):
    configure(world, urls=[receiver.url(), "nosuch://x"], after=0)
    world.shell()
    process = notifying(world)
    assert "address 2 (nosuch://…) gets no notice" in process.stderr.readline()
    configure(world, after="soon")
    assert "'soon' is not a duration" in process.stderr.readline()
    assert [ask_as_marker(world)] == receiver.titles(1)
    world.person("surrogate", "serve", "--port", "0").sees("notify.toml cannot be used")
    assert not world.records()


def loaded(folder, content):
    (folder / "surrogate").mkdir(exist_ok=True)
    (folder / "surrogate/notify.toml").write_bytes(content)
    return notices.load_config(Settings({"XDG_CONFIG_HOME": str(folder)}, Path(folder), None))


def test_the_manuals_example_and_a_file_from_windows(tmp_path):
    clean = b'urls = ["ntfys://a/b"]\non = ["ended"]\nafter = "2min"\ntext = true\n'
    wishes = notices.NoticeConfig(("ntfys://a/b",), ("ended",), 120, True)
    assert loaded(tmp_path, clean) == wishes
    in_manual = loaded(tmp_path, example("docs/notices.md", "notify.toml").encode())
    assert in_manual.urls and in_manual._replace(urls=()) == notices.NoticeConfig()
    assert loaded(tmp_path, b"\xef\xbb\xbf" + clean.replace(b"\n", b" \r\n")) == wishes


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'url = "ntfy://secret"', "unknown key 'url'"),
        (b'urls = ["secret.example/x"]', "address 1 does not start with a scheme"),
        (b"urls = [1]", "list of texts"),
        (b"urls = [ntfy://secret]", "line 1"),
        (b'on = ["needs_person"]', "'needs_person' in `on` is none of"),
        (b'text = "false"', "true or false"),
        (b"after = -1", "not a duration"),
        (b"after = true", "not a duration"),
        ("text = true".encode("utf-16"), "not saved as UTF-8"),
    ],
)
def test_a_mistake_is_named(tmp_path, content, cause):
    with pytest.raises(Failed, match=cause) as raised:
        loaded(tmp_path, content)
    assert "secret" not in raised.value.message.partition("notify.toml")[2]


@pytest.mark.slow
def test_a_notice_that_no_address_took_is_tried_again_while_its_need_stands(
    world, receiver, monkeypatch
):
    monkeypatch.setattr(notifier, "RETRY", notifier.RETRY._replace(pauses=(0,) * 50))
    configure(world, urls=[receiver.url()], after=0)
    receiver.is_down = True
    names = {"session": "api", "alias": "api", "_key": "key"}
    sender = notifier.Notifier(Settings(world.env, world.home, None), None, bool)
    events = [
        Event(event="needs-person", ts="", need=Need(kind=kind, detail="", id=kind), **names)
        for kind in ("dialog", "handoff")
    ]
    sender.note(events)
    eventually(sender.step, 60)
    sender.note([events[1]._replace(event="resolved")])
    eventually(sender.step, 60)
    receiver.is_down = False
    eventually(lambda: (sender.step(), receiver.notices)[1], 60)
    assert receiver.titles(1) == ["api needs a person: dialog"] and len(sender.latest) == 1


@pytest.mark.slow
def test_an_equal_failure_right_after_the_first_has_one_notice_of_its_own(
    world, receiver, monkeypatch
):
    monkeypatch.setattr(notifier, "BURST_INTERVAL", 0.05)
    configure(world, urls=[receiver.url()], after=0)
    servers = [notifier.Notifier(Settings(world.env, world.home, None), None, bool) for _ in "ab"]
    failure = Event(event="turn-failed", ts="", message="400", session="a", alias="a", _key="key")
    for count, event in enumerate((failure, failure, failure._replace(event="ended")), 1):
        for server in servers:
            server.note([event])
            eventually(lambda each=server, n=count: (each.step(), len(each.latest) == n)[1])
    assert sorted(receiver.titles(3)) == ["a has ended", *["a has failed its turn"] * 2]
    assert not servers[1]._pending  # The second server has sent nothing.


def test_the_manuals_service_gets_the_path_and_sockets_of_its_user(world):
    manual = (ROOT / "docs/notices.md").read_text()
    (world.home / ".config/surrogate").mkdir(parents=True)
    assert world.call("sh", "-c", re.search(r"(?m)^env \|.*", manual)[0]).code == 0
    saved = (world.home / re.search(r"EnvironmentFile=%h/(.*)", manual)[1]).read_text()
    assert {f"{name}={world.env[name]}" for name in ("PATH", "TMUX_TMPDIR")} <= {*saved.split("\n")}


@pytest.mark.slow
def test_a_server_in_the_background_tells_of_its_own_pane(world, receiver):
    configure(world, urls=[receiver.url()], after=0)
    world.shell()
    world.press("shell", "surrogate serve --notify-only &\r")
    world.shows("shell", "sending notices")
    world.press("shell", "read -s -p Password:\r")
    assert receiver.titles(1) == [f"{named(world, 'shell')} needs a person: secret"]


@pytest.mark.slow
def test_a_handoff_at_a_prompt_is_one_notice_and_a_standing_failure_is_another(world, receiver):
    configure(world, urls=[receiver.url()], after=0)
    asks_for_secret(world)
    world.agent()
    world.surrogate("type", "--wait", "agent", "MOCK:FAIL=400")
    world.surrogate("handoff", "vault", "--notify", "-t", "0")
    receiver.titles(1)
    notifying(world)
    assert receiver.titles(2)[1:] == [f"{named(world, 'agent')} has failed its turn"]


def stop(process):
    process.terminate()
    process.wait()


@pytest.mark.slow
def test_what_ended_while_no_server_ran_gets_one_notice_at_the_start(world, receiver):
    configure(world, urls=[receiver.url()], after=0)
    agents = {name: world.new_agent(name) for name in ("live", "missed", "pruned", "restarted")}
    live, missed = named(world, "live"), named(world, "missed")
    first = notifying(world)
    world.surrogate("type", "--wait", "live", "MOCK:FAIL=400")
    receiver.titles(1)
    agents.pop("live").kill()
    assert receiver.titles(2) == [f"{live} has failed its turn", f"{live} has ended (exit 137)"]
    stop(first)
    world.ok("type", "missed", "MOCK:SLOW=300")
    for agent in agents.values():
        agent.kill()
    world.ok("prune-sessions", "pruned")
    world.ok("restart", "restarted")
    second = notifying(world)
    assert receiver.titles(3)[2:] == [f"{missed} has ended (exit 137) in the middle of a turn"]
    stop(second)
    world.ok("restart", "missed")
    notifying(world)
    marker = ask_as_marker(world)
    assert receiver.titles(4)[3:] == [marker]


@pytest.mark.slow
@pytest.mark.parametrize("is_watched", [True, False])
def test_a_hosts_death_is_one_notice_that_says_how_to_bring_all_back(world, receiver, is_watched):
    configure(world, urls=[receiver.url()], after=0)
    for name in ("one", "two", "three"):
        world.new_agent(name)
    world.ok("type", "two", "MOCK:SLOW=300")
    for _ in range(2 * is_watched):
        notifying(world)
    world.tmux("kill-server")
    eventually(lambda: not world.running(lambda argv: argv[-1].endswith("/claude")))
    if not is_watched:
        notifying(world)
    assert receiver.titles(1) == ["3 sessions were lost with their host"]
    way, *lines, _ = receiver.notices[0]["message"].splitlines()
    assert way.endswith("surrogate restart --lost --continue") and len(lines) == 3
    assert [line.split()[0] for line in lines if "middle of a turn" in line] == ["two"]
    marker = ask_as_marker(world)
    assert receiver.titles(2)[1:] == [marker]


def test_a_first_start_tells_of_no_old_end_but_a_later_one_of_all_since(world, monkeypatch):
    monkeypatch.setattr(notifier, "BURST_INTERVAL", 0.0)
    configure(world, after=0)
    settings, now, day = Settings(world.env, world.home, None), time.time(), 24 * 3600

    def told_at_start():
        server = notifier.Notifier(settings, Site(), bool)
        for name, age in (("month", 30 * day), ("weekend", 2 * day), ("hour", 3600)):
            names = {"session": name, "alias": name, "_key": name, "_identity": name}
            server.note([Event(event="ended", ts=log.timestamp(now - age), **names)], True)
        server.step()
        return [notice.title for notice in server.latest]

    assert told_at_start() == ["hour has ended"]
    os.utime(world.state / "notified/.first-start", (now - 60 * day,) * 2)
    assert told_at_start() == ["weekend has ended"]
    assert told_at_start() == []


@pytest.mark.slow
def test_an_end_that_was_pruned_is_not_among_what_a_server_finds_on_starting(world):
    for name in ("kept", "exited", "lost"):
        agent = world.new_agent(name)
        world.end(name) if name == "lost" else agent.kill()
    world.ok("prune-sessions", "exited", "lost")
    left = past_events.left_standing(Settings(world.env, world.home, None), 0.0)
    assert [(event.session, event.event) for event in left] == [("kept", "ended")]
