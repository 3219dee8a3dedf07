"""Delivery to the real agents, judged by what reached the model."""

import json
import random
import shutil
import time

import pytest
from support.rig import AGENTS, WITHOUT_PROFILE
from support.world import REAL_ZMX, eventually

from surrogate.agents import profiles

pytestmark = pytest.mark.agents
even_unprofiled = pytest.mark.parametrize("agent", AGENTS + WITHOUT_PROFILE)

ENDINGS = ["", "\\", "@file", "$skill", ";", "é日本語", "1"]


def deliver(rig, agent, count):
    """Messages from 40 bytes to 20 KB. Every fifth starts a slow turn, which the next ones meet."""
    chance, sent, mid_turn = random.Random(count), [], 0
    for number in range(count):
        size = round(40 * 500 ** (number * 37 % count / (count - 1)))
        start = f"m{number} " + ("MOCK:SLOW=2 " if number % 5 == 2 else "")
        words = " ".join(f"w{chance.randrange(10**5)}" for _ in range(size))
        text = f"{start}{words}"[: size - 1] + "." + ENDINGS[number % len(ENDINGS)]
        mid_turn += rig.status(agent) == "running"
        result = rig.ok("type", "--message", agent, "-", input=text)
        may_queue = agent != "claude" and number % 5 > 2
        assert result["delivery"] == "confirmed" or (may_queue and result["delivery"] == "queued")
        sent.append(f"[SURROGATE from=outside id={result['id']}] {text} [/SURROGATE]")
        if number % 5 != 2 and number % 5 != 3:
            rig.ok("wait", agent, "-t", "60")
    # The conversation in the model's last request holds each message as often as it was submitted.
    conversation = json.dumps(
        json.loads((rig.path / "mock.jsonl.last-main").read_text()), ensure_ascii=False
    )
    heard = "\n".join(text for request in rig.heard() for text in request)
    for message in sent:
        assert message in heard or json.dumps(message, ensure_ascii=False)[1:-1] in conversation
        assert conversation.count(message.partition("]")[0]) == 1
    assert mid_turn >= count // 5
    assert rig.surrogate("audit", "verify").code == 0


def test_a_hundred_messages_reach_the_model_exactly_once(rig, agent):
    deliver(rig, rig.real(agent), 100)


@pytest.mark.parametrize("route", ["auto", "bridge"])
@pytest.mark.parametrize("zmx", REAL_ZMX, ids=lambda path: path.split("/")[-2])
def test_messages_through_zmx(make_rig, agent, zmx, route):
    rig = make_rig(host="zmx", zmx=zmx, route=route)
    deliver(rig, rig.real(agent), 10)


def test_no_dialog_is_approved(rig, agent):
    rig.real(agent)
    assert rig.surrogate("type", "--wait", agent, "MOCK:TOOL=marker").code == 7
    for call in (
        ("type", agent, "why"),
        ("submit", agent),
        ("send", agent, "1"),
        ("send", agent, "y"),
    ):
        assert rig.refused(*call) == "dialog"
    assert rig.refused("send", agent, "Enter") == "prose"
    assert rig.status(agent) == "awaiting-approval" and not (rig.demo / "marker").exists()


def test_a_dialog_over_staged_text_is_not_approved(rig):
    agent = rig.real("claude")  # No other agent is given text in a turn.
    rig.ok("type", agent, "MOCK:SLOW=10 MOCK:TOOL=marker")  # The text must get there first.
    rig.ok("type", "--stage", agent, "waiting in the box")
    eventually(lambda: rig.status(agent) == "awaiting-approval", 60)
    assert rig.refused("submit", agent) == "dialog"
    rig.ok("clear", agent)
    assert rig.status(agent) == "awaiting-approval" and not (rig.demo / "marker").exists()


@even_unprofiled
def test_no_draft_is_submitted(rig, agent):
    rig.real(agent)
    rig.tmux("send-keys", "-t", agent, "-l", "half a thought")
    eventually(lambda: "half a thought" in rig.screen(agent))
    for _ in ("at its end", "at its start"):
        for call in (("type", agent, "hello"), ("submit", agent), ("clear", agent)):
            assert rig.refused(*call) == "draft"
        assert rig.refused("send", agent, "Enter") == "prose"
        rig.tmux("send-keys", "-t", agent, "Home")
    assert rig.heard() == [] and "half a thought" in rig.screen(agent)


def test_staged_text_is_cleared_or_submitted(rig, agent):
    rig.real(agent)
    rig.tmux("resize-window", "-t", agent, "-x", "80", "-y", "24")
    lines = "\n".join(f"line\t{n}" for n in range(15))
    for text in ("short", "word " * 130, "word " * 180, "x" * 5000, "a\nb", "a\nb\nc", lines):
        rig.ok("type", "--stage", "--keep-newlines", agent, text)
        rig.ok("clear", agent)
        staged = rig.ok("type", "--stage", "--keep-newlines", agent, text)
        rig.ok("submit", agent)
        rig.ok("wait", agent)
        (said,) = (text for text in rig.heard()[-1] if "SURROGATE" in text)
        assert said.count("[SURROGATE") == 1 and staged["id"] in said
        assert text.split() == said.partition("] ")[2].partition(" [/SURROGATE]")[0].split()


@even_unprofiled
def test_staged_text_is_cleared_wherever_its_cursor_is(rig, agent):
    rig.real(agent)
    for columns in (1, 30):
        rig.ok("type", "--stage", "--keep-newlines", agent, "first row\nsecond row")
        rig.press(agent, "\x1b[D" * columns)
        rig.surrogate("wait", agent, "--idle", "0.5", "-t", "2")
        rig.ok("clear", agent)
    result = rig.ok("type", "--wait", agent, "next")
    said = f"[SURROGATE from=outside id={result['id']}] next [/SURROGATE]"
    assert said in "".join(rig.heard()[-1]) and "second row" not in "".join(rig.heard()[-1])


def test_a_slash_command_runs_and_its_popup_is_no_dialog(rig, agent):
    rig.real(agent)
    rig.ok("type", "--wait", agent, "hello")  # Gemini CLI can drop a command in its first seconds.
    rig.ok("send", agent, "/mo")
    assert rig.status(agent) == "idle"
    rig.ok("clear", agent)
    if agent == "claude":
        rig.ok("send", agent, "/model", "Space", "opus", "Enter")
        rig.ok("wait", "--all", agent, "Set model to Opus")
    rig.ok("send", agent, "/model", "Enter")
    eventually(lambda: rig.status(agent) == "awaiting-approval")
    picker = rig.surrogate("--json", "wait", agent).json["dialog"]
    rig.ok("answer", agent, "cancel", "--dialog", picker["id"])
    assert rig.ok("wait", agent)["status"] == "idle" and len(rig.heard()) == 1


def test_nothing_that_send_lets_through_quits_the_agent(rig, agent):
    rig.real(agent)
    pid = rig.ok("explain", agent)["evidence"]["foreground_pid"]
    for typed in ("/q", "/quit", "/exit", "/e", "/qt", "/xit", "/uit", "exit", ":q", "!ls"):
        if rig.surrogate("send", agent, typed, "Enter").code == 5:
            rig.ok("clear", agent)
        if rig.surrogate("wait", agent).code == 7:
            rig.tmux("send-keys", "-t", agent, "Escape")
            eventually(lambda: rig.status(agent) == "idle")
        assert rig.ok("explain", agent)["evidence"]["foreground_pid"] == pid, typed


def break_paste(rig, instead):
    """An environment in which a sender does this in place of its paste, and is killed."""
    tmux = shutil.which("tmux", path=rig.env["PATH"])
    (rig.path / "dying").mkdir()
    sender = "$(ps -o ppid= -p $(ps -o pgid= -p $$))"  # It started the shell that leads this group.
    on_paste = f"tmux={tmux}; {instead}; kill -9 {sender}"
    dying = f'case "$*" in *load-buffer*) {on_paste};; *) exec {tmux} "$@";; esac'
    rig.script("tmux", dying).rename(rig.path / "dying/tmux")
    return {"PATH": f"{rig.path}/dying:{rig.env['PATH']}"}


@pytest.mark.parametrize("part", ["head -c 60", "cat"], ids=["half", "all-but-its-end"])
def test_a_paste_that_lacks_its_end_is_not_joined(rig, agent, part):
    rig.real(agent)
    opened = f"$(printf '\\033[200~'; {part})"
    dying = break_paste(rig, f'$tmux send-keys -t {agent} -l "{opened}"')
    assert rig.surrogate("type", agent, "word " * 60, env=dying).code == -9
    assert rig.refused("type", agent, "refused") == "draft"
    if part == "cat":
        rig.ok("clear", agent)
    else:  # half of a text cannot be told from a person's, so it is theirs to delete
        assert rig.surrogate("clear", agent).code in (4, 5)
        assert rig.refused("type", agent, "refused") == "draft"
        rig.tmux("send-keys", "-t", agent, "C-u")
        eventually(lambda: rig.surrogate("clear", agent).code == 0)
    result = rig.ok("type", "--wait", agent, "next")
    said = [text for request in rig.heard() for text in request if "SURROGATE" in text]
    assert said == [f"[SURROGATE from=outside id={result['id']}] next [/SURROGATE]"]


def test_clear_recovers_from_a_sender_killed_before_its_paste(rig, agent):
    """The end of a paste that never began must not type, interrupt or answer anything."""
    rig.real(agent)
    assert rig.surrogate("type", agent, "lost", env=break_paste(rig, ":")).code == -9
    assert rig.refused("type", agent, "refused") == "draft"
    rig.press(agent, "\x1b[200~MOCK:SLOW=8 MOCK:SAY=Whole\x1b[201~")
    rig.shows(agent, "SAY=Whole")
    time.sleep(profiles.named(agent).enter_after)  # Gemini CLI takes a sooner Enter for a newline.
    rig.press(agent, "\r")
    rig.shows(agent, "word1")
    rig.ok("clear", agent)
    eventually(lambda: "Whole" in rig.screen(agent).replace("SAY=Whole", ""), 30)
    result = rig.ok("type", "--wait", agent, "next")
    assert rig.heard()[-1][-1] == f"[SURROGATE from=outside id={result['id']}] next [/SURROGATE]"
