"""The history's record: its limits and expiry, and what damage or a full disk does to it."""

import json
import os
import random
import shlex
import time
from contextlib import closing

import pytest
from soak.disk import Disk
from support import leaks
from support.histories import histories, history_of
from support.world import LIKE_GEMINI, SHELLS, eventually

from surrogate import history
from surrogate.model.settings import Settings
from surrogate.system import processes

DAY = 24 * 3600


@pytest.fixture
def settings(tmp_path):
    return Settings({}, tmp_path, None)


def begin(settings, origin, is_running=False, days_ago=0):
    pid = os.getpid()
    known = {"key": origin, "host": "tmux", "handle": "%0", "alias": origin, "names": [origin]}
    known |= {"pid": pid, "known_at": 1.0, "process": processes.identity(pid)}
    with history.editing(settings, origin) as past:
        past["runs"].append({"session": known, "started": 1.0, "folder": "/"})
        if not is_running:
            past["runs"][0]["gone"], past["is_lost"] = 2.0, True
    file, then = settings.state_dir / f"history/{origin}.json", time.time() - days_ago * DAY
    os.utime(file, (then, then))
    return file


def test_a_record_that_grows_too_large_loses_its_oldest_parts_and_says_so(settings):
    file = begin(settings, "a")
    with history.editing(settings, "a") as past:
        need = {"kind": "dialog", "id": None, "detail": "x" * 200}
        past["needs"] = [{**need, "since": float(second)} for second in range(5000)]
    kept = history.load(settings, "a")
    assert file.stat().st_size <= history.MOST_BYTES and len(kept["runs"]) == 1
    assert kept["needs"][-1]["since"] == 4999 and kept["whole_since"] == kept["needs"][0]["since"]


def test_an_agent_with_too_many_conversations_keeps_the_last_and_says_so(settings):
    file, before = begin(settings, "a"), time.time()
    hints = {"profile": "pi", "pid": 1, "started": 1.0, "folder": "/", "variables": {}}
    agent = {"key": "a", "hints": hints, "process": "", "started": 1.0, "hooked": True}
    paths = [f"/{number:0100}" for number in range(5000)]
    with history.editing(settings, "a") as past:
        past["agents"].append({**agent, "conversations": [*paths], "ended": 2.0})
    kept = history.load(settings, "a")
    assert file.stat().st_size <= history.MOST_BYTES and kept["whole_since"] >= before
    assert kept["agents"][0]["conversations"][-100:] == paths[-100:]


def test_a_history_goes_30_days_after_its_end_and_never_while_its_session_runs(settings):
    begin(settings, "old", days_ago=30.1)
    begin(settings, "recent", days_ago=29.9)
    begin(settings, "running", is_running=True, days_ago=400)
    history.expire(settings)
    assert history.origins(settings) == {"recent", "running"}
    assert not [*settings.state_dir.rglob("*old*")]


def test_when_all_are_too_large_the_oldest_go(settings, monkeypatch):
    sizes = [begin(settings, f"s{days}", days_ago=days).stat().st_size for days in range(4)]
    monkeypatch.setattr(history, "MOST_BYTES_IN_ALL", sum(sizes[:2]))
    history.expire(settings)
    assert history.origins(settings) == history.origins(settings, history.LOST) == {"s0", "s1"}


def test_any_new_history_has_the_old_ones_swept(world):
    old = begin(Settings(world.env, world.home, None), "old", days_ago=31)
    world.ok("send", world.shell(), "x")
    assert not old.exists()


def lose_a_shell(world):
    world.ok("new", "--name", "build", "--", *SHELLS["bash"])
    world.end("build")
    eventually(lambda: world.ok("who", "--lost")["count"])
    return next(world.state.glob("history/*.json"))


@pytest.mark.slow
@pytest.mark.parametrize("content", ['{"origin": "cut sh', '{"v": 1, "runs": 3}'])
def test_a_damaged_history_is_set_aside_and_its_session_is_still_lost(world, content):
    file, before = lose_a_shell(world), time.time()
    file.write_text(content)
    lost = world.ok("who", "--lost")
    assert f"{file} is damaged" in lost["warnings"][0]
    assert [row["session"] for row in lost["sessions"]] == ["build"]
    assert [kept.read_text() for kept in world.state.glob("damaged/*")] == [content]
    assert history_of(world, "build")["whole_since"] >= before
    assert world.ok("report")["sessions"][0]["unknown"]
    world.ok("restart", "--lost")


@pytest.mark.slow
def test_a_history_of_a_later_format_is_left_alone_and_stops_no_call(world):
    file, later = lose_a_shell(world), '{"v": 99, "runs": "another type"}'
    file.write_text(later)
    os.utime(file, (0, 0))
    (file.parent / ".swept").unlink()
    for words in (("who", "--lost"), ("report",), ("restart", "build")):
        assert f"{file} has format 99" in str(world.ok(*words)["warnings"]), words
    assert world.ok("run", "build", "echo on")["output"] == "on"
    world.ok("new", "--", "true")
    assert file.read_text() == later and not (world.state / "damaged").exists()


@pytest.mark.slow
def test_a_call_delivers_though_the_historys_disk_is_full_and_the_gap_is_marked(world):
    env = {**world.env}
    with closing(Disk(world, messages=0)) as disk:
        if not disk.mounted:
            pytest.skip("only root can mount a small disk")
        world.env = env  # Only the history is on that disk.
        world.state.mkdir(parents=True)
        (world.state / "history").symlink_to(disk.folder)
        agent = world.agent()
        with disk.full():
            sent = world.ok("type", "--wait", "agent", "one")
        assert sent["delivery"] == "confirmed" and "history" in sent["warnings"][0]
        assert not world.ok("type", "--wait", "agent", "two").get("warnings")
        assert agent.messages() == ["one", "two"] and history_of(world, "agent")["whole_since"]


@pytest.mark.slow
def test_it_is_private_and_holds_no_secret_of_a_tag_a_command_or_a_message(world):
    secrets = [f"ghp_{leaks.invented(random.Random(seed), 36)}" for seed in range(3)]
    script, agent = world.launcher("w1")
    line = f"umask 000; surrogate new --name w1 --tag k={secrets[0]} -- {script}"
    assert world.call("sh", "-c", f"{line} --reject {secrets[1]}").code == 0
    world.ok("type", "w1", f"use {secrets[2]} MOCK:SLOW=300")
    agent.kill()
    eventually(lambda: world.ok("who") and history_of(world, "w1")["cut_off"])
    files = [world.state / "history", *(world.state / "history").rglob("*")]
    kept = json.dumps([histories(world), [file.name for file in files]])
    assert "use " in kept and not any(leaks.leaked(secret[4:], kept) for secret in secrets)
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600, 0o700}


@pytest.mark.slow
def test_a_rename_reaches_the_history(world):
    world.ok("send", world.shell(), "x")
    world.ok("rename", "shell", "mine")
    world.end("shell")
    assert [part["alias"] for part in world.ok("report", "mine")["sessions"]] == ["mine"]


@pytest.mark.slow
@pytest.mark.parametrize("verb", ["type", "send", "answer", "cancel"])
def test_each_action_that_presses_keys_gives_an_agent_a_history(world, verb):
    agent = world.agent()
    words = {"type": ["hello"], "send": ["x"], "answer": ["cancel"]}.get(verb, [])
    if verb == "answer":
        agent.open_dialog()
        words += ["--dialog", world.ok("explain", "agent")["dialog"]["id"]]
    elif verb == "cancel":
        world.press("agent", "MOCK:SLOW=300")
        world.shows("agent", "MOCK:SLOW=300")
        world.press("agent", "\r")
        eventually(lambda: world.status("agent") == "running")
    assert histories(world) == []
    person = world.person("surrogate", verb, "agent", *words)
    assert person.process.wait(30) == 0, person.output
    (past,) = histories(world)
    assert past["whole_since"] == 0 and past["agents"][0]["hints"]["pid"] == agent.pid


@pytest.mark.slow
def test_an_agent_that_takes_its_shells_place_is_noted(world):
    argv, _ = world.agent_command("shell")
    world.ok("type", world.shell(), f"exec {' '.join(argv)}")
    world.shows("shell", "──")
    world.ok("type", "shell", "hello")
    assert len(history_of(world, "shell")["agents"]) == 1


@pytest.mark.slow
@pytest.mark.parametrize("words", [("run", "true"), ("submit",)])
def test_a_command_or_an_enter_gives_a_shell_a_history(world, words):
    world.ok(words[0], world.shell(), *words[1:])
    assert history_of(world, "shell")["whole_since"] == 0


@pytest.mark.slow
def test_a_launcher_that_a_look_took_for_its_agent_gives_way_to_that(world):
    argv, _ = world.agent_command("w1", program="gemini")
    (folder := world.path / "launcher").mkdir()
    go = folder / "go"
    wait = f"until [ -e {go} ]; do sleep .05; done"
    (folder / "gemini").write_text(f"{wait}; {shlex.join([*argv, *LIKE_GEMINI])}; :")
    world.surrogate("new", "--name", "w1", "-t", "1", "--", "sh", str(folder / "gemini"))
    (launcher,) = history_of(world, "w1")["agents"]
    go.touch()
    eventually(lambda: world.status("w1") == "idle")
    world.ok("type", "w1", "hello")
    (agent,) = history_of(world, "w1")["agents"]
    assert agent["hints"]["pid"] == world.pid_of("w1") != launcher["hints"]["pid"]
