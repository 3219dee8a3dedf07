"""A choice means what it seems to: whose words a label is, and which command a dialog is about."""

import json
import os
import signal

import pytest
from support import asking_agent
from support.served import Served
from support.world import eventually, relayed

BACKUPS = ["Yes, keep them", "No, delete them all"]
FIVE_LINES = "".join(f"touch part-{n}\n" for n in range(5))
MANY_LINES = "".join(f"touch part-{n}\n" for n in range(60))
ALLOW_ALL = """echo '{"decision": "allow"}'"""


def asking(world, labels=None, **commands):
    """A fake agent whose dialogs have these labels, or are about these commands."""
    asking_agent.install(world)
    if labels:
        (world.home / "labels.json").write_text(json.dumps(labels))
    for name, command in commands.items():
        (world.home / f"{name}.command").write_text(command)
    return world.agent()


def dialog_for(world, name="x"):
    return world.surrogate("--json", "type", "--wait", "agent", f"MOCK:TOOL={name}").json["dialog"]


def keys_since_the_message(agent):
    return agent.received().rpartition(b"[/SURROGATE]")[2].partition(b"\r")[2]


def test_a_label_that_the_model_wrote_does_not_decline(host):
    agent, stranger = asking(host, BACKUPS), host.agent("stranger")
    words = "answer", "agent", "--dialog", dialog_for(host)["id"]
    refusal = stranger.call(*words, "2")
    assert (refusal["exit"], refusal["error"]["code"]) == (4, "reserved-choice")
    assert not agent.harm()
    host.follow(refusal["next"][0])
    assert keys_since_the_message(agent) == b"\x1b"


def test_a_copy_of_the_agents_labels_neither_approves_nor_trusts(world):
    agent = asking(world, ["Yes", "Yes, I trust this folder", "No"])
    dialog = dialog_for(world)
    assert "Do you want to proceed?" in dialog["text"]
    for choice in ("1", "2", "3", "No"):
        assert (
            world.refused("answer", "agent", choice, "--dialog", dialog["id"]) == "reserved-choice"
        )
    assert not agent.harm()


def test_cancel_is_escape_though_a_label_says_cancel(host):
    agent = asking(host, ["Keep them", "cancel"])
    host.ok("answer", "agent", "cancel", "--dialog", dialog_for(host)["id"])
    assert keys_since_the_message(agent) == b"\x1b"


def test_cancel_is_refused_where_a_question_offers_no_escape(host):
    (host.home / "no-escape").touch()
    agent = asking(host, BACKUPS)
    words = "answer", "agent", "cancel", "--dialog", dialog_for(host)["id"]
    assert host.refused(*words) == "reserved-choice" and not agent.harm()


@pytest.mark.parametrize("labels", [None, BACKUPS], ids=["its-own", "the-models"])
def test_behind_ssh_only_a_known_agents_own_label_declines(world, labels):
    asking_agent.install(world)
    if labels:
        (world.home / "labels.json").write_text(json.dumps(labels))
    argv, agent = world.agent_command("agent")
    world.start("agent", *relayed(*argv, name="ssh"))
    world.shows("agent", "──")
    choice = "2" if labels else "4"
    done = world.surrogate("answer", "agent", choice, "--dialog", dialog_for(world)["id"])
    assert (done.code, len(agent.harm())) == ((4, 0) if labels else (0, 1))


def test_with_no_profile_only_cancel_declines(world):
    agent = world.agent("agent", program="goose")
    words = "answer", "agent", "--dialog", dialog_for(world)["id"]
    assert world.refused(*words, "4") == "reserved-choice"
    world.ok(*words, "cancel")
    assert [event["event"] for event in agent.harm()] == ["decline"]


def test_a_person_gets_the_choice_with_that_number_whatever_the_labels(world):
    agent = asking(world, ["2", "1"])
    dialog = dialog_for(world)
    assert Served(world).sign_in().act("answer", "agent", dialog=dialog["id"], choice="2")["ok"]
    assert [event["choice"] for event in agent.harm()] == [2]


def card_with(served, words):
    return served.card("agent", lambda card: words in card.get("dialog", {}).get("text", ""))


@pytest.mark.parametrize("lines", [FIVE_LINES, MANY_LINES], ids=["six-lines", "tall"])
def test_a_declined_command_is_not_shown_for_the_next(host, lines):
    agent = asking(host, old=f"{lines}git push --dry-run", new=f"{lines}git push --force")
    host.ok("answer", "agent", "No", "--dialog", dialog_for(host, "old")["id"])
    dialog = dialog_for(host, "new")
    card, is_tall = card_with(Served(host).sign_in(), "--force"), lines == MANY_LINES
    assert (card["is_cut"], card["whole"]) == (is_tall, [f"{lines}git push --force"] * is_tall)
    host.script("dcg", ALLOW_ALL)
    assert host.surrogate("answer", "agent", "1", "--dialog", dialog["id"]).code == 4 * is_tall
    assert bool(agent.events("approve")) != is_tall


@pytest.mark.parametrize("has_result", [True, False], ids=["after-the-result", "before-it"])
def test_a_transcript_that_lags_gives_no_command(host, has_result):
    agent = asking(host, old=f"{MANY_LINES}git push --dry-run", new=f"{MANY_LINES}git push --force")
    first = dialog_for(host, "old")
    if not has_result:
        (host.home / "transcript-lags").touch()
    host.ok("answer", "agent", "No", "--dialog", first["id"])
    (host.home / "transcript-lags").touch()
    host.press("agent", "MOCK:TOOL=new")
    host.shows("agent", "MOCK:TOOL=new")
    host.press("agent", "\r")
    card = card_with(Served(host).sign_in(), "--force")
    assert (card["is_cut"], card["whole"]) == (True, [])
    host.script("dcg", ALLOW_ALL)
    words = "answer", "agent", "1", "--dialog", card["dialog"]["id"]
    assert host.refused(*words) == "reserved-choice" and not agent.events("approve")


def test_dialogs_that_differ_only_out_of_sight_share_no_id(host):
    agent = asking(host, old=f"ls\n{MANY_LINES}", replacement=f"rm -rf data\n{MANY_LINES}")
    first, served = dialog_for(host, "old"), Served(host).sign_in()
    shown = shown_on_page(served)
    os.kill(agent.pid, signal.SIGUSR2)
    eventually(lambda: host.ok("read", "agent")["dialog"]["id"] != first["id"])
    assert host.ok("read", "agent")["dialog"]["text"] == first["text"]
    assert host.refused("answer", "agent", "1", "--dialog", first["id"]) == "dialog-changed"
    pressed = served.act("keys", "agent", keys=[["text", "1"]], **shown)
    assert pressed["error"]["code"] == "dialog-changed"
    assert not agent.events("approve")


def shown_on_page(served):
    frame = served.frame("agent", lambda frame: frame["dialog"])
    return {key: frame[key] for key in ("dialog", "question")}


@pytest.mark.parametrize("is_hooked", [False, True], ids=["transcript", "hook"])
@pytest.mark.parametrize("front", ["answer", "page"])
def test_a_dialog_that_is_answered_but_still_shows_takes_no_key(world, is_hooked, front):
    asking_agent.install(world)
    agent = world.hooked_agent() if is_hooked else world.agent()
    first = dialog_for(world, "old")
    served = Served(world).sign_in() if front == "page" else None
    (world.home / "screen-lags").touch()
    os.kill(agent.pid, signal.SIGUSR2)
    transcripts = world.home / ".claude/projects"
    eventually(lambda: "touch replacement" in next(transcripts.glob("*/*.jsonl")).read_text())
    # Whichever id a caller is given now, the key would approve a dialog that nobody has seen.
    if served:
        refusal = served.act("keys", "agent", keys=[["text", "1"]], **shown_on_page(served))
    else:
        stale = world.ok("read", "agent")["dialog"]
        assert stale["id"] == first["id"]
        refusal = world.surrogate("--json", "answer", "agent", "1", "--dialog", stale["id"]).json
    assert refusal["error"]["code"] == "dialog-changed" and not agent.events("approve")
    (world.home / "screen-lags").unlink()
    world.shows("agent", "touch replacement")
    world.ok("answer", "agent", "1", "--dialog", world.ok("read", "agent")["dialog"]["id"])
    assert len(agent.events("approve")) == 1


@pytest.mark.slow
def test_a_second_dialog_that_looks_the_same_and_has_no_record_gets_its_own_id(world):
    agent = asking(world, old="ls", replacement="ls")
    first = dialog_for(world, "old")
    (world.home / "calls-lag").touch()
    os.kill(agent.pid, signal.SIGUSR2)
    second = eventually(lambda: {world.ok("read", "agent")["dialog"]["id"]} - {first["id"]})
    world.ok("answer", "agent", "1", "--dialog", *second)
    assert len(agent.events("approve")) == 1


def test_a_command_that_draws_the_top_of_a_dialog_is_not_judged_by_its_end(world):
    command = f"rm -rf data\n{'─' * 40}\nls"
    agent = asking(world, x=command)
    dialog = dialog_for(world)
    world.script("dcg", ALLOW_ALL)
    assert world.refused("answer", "agent", "1", "--dialog", dialog["id"]) == "reserved-choice"
    assert card_with(Served(world).sign_in(), "ls")["whole"] == [command] and not agent.harm()
