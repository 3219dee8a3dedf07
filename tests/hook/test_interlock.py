"""No dialog opens under a key while the agent's hook speaks, and a message joins the turn."""

import os
import signal
import sys
import time
from pathlib import Path

import psutil
import pytest
from support.world import LIKE_PI, eventually

from surrogate.detect import hooked
from surrogate.hook import records
from surrogate.system import locks, terminal


def at_work(world, words="", *flags):
    """An agent that needs the interlock, in a turn that lasts until the test ends it."""
    agent = world.hooked_agent("agent", *flags, program="pi")
    world.ok("type", "agent", f"work MOCK:SLOW=120 {words}")
    world.shows("agent", "Working")
    return agent


def folder_of(agent):
    return os.path.join(records.root(agent.world.env), records.folder_name("pi", agent.pid))


def hook_of(agent):
    """The Python process of the hook that holds the agent's call back."""
    (calling,) = eventually(lambda: agent.events("calling"))
    return eventually(lambda: psutil.Process(calling["hook"]).children())[0]


def begin_typing(world, text):
    """A sender that pauses between its paste and its Enter."""
    words = sys.executable, "-m", "surrogate", "type", "agent", text
    return world.spawn("env", "SURROGATE_TYPE_ENTER_DELAY_SECS=2", *words)


def test_a_message_joins_the_turn(host):
    agent = at_work(host)
    assert host.ok("type", "agent", "also")["delivery"] == "confirmed"
    assert agent.messages()[1:] == ["also"] and not records.claims(folder_of(agent))


def test_a_call_that_begins_under_a_message_waits_for_its_enter(host):
    agent = at_work(host, "MOCK:RACE=marker")
    assert host.ok("type", "agent", "also")["delivery"] == "confirmed"
    host.shows("agent", "Do you want to proceed?")
    assert agent.messages()[1:] == ["also"] and not agent.harm()


@pytest.mark.slow
def test_a_message_waits_for_the_last_of_parallel_calls(world):
    agent = at_work(world, "MOCK:BESIDE=slow MOCK:BESIDE_FOR=120")
    (mark,) = eventually(lambda: records.marks(folder_of(agent)))
    before = agent.received()
    waiting = world.ok("type", "agent", "also")
    assert (waiting["delivery"], waiting["waits_for"]) == ("queued", "turn")
    assert world.refused("send", "agent", "1") == "turn" and agent.received() == before
    records.remove(mark)  # The call has ended.
    eventually(lambda: agent.messages()[1:] == ["also"], 30)
    assert world.status("agent") == "running"


@pytest.mark.slow
def test_the_call_of_a_subagent_outlasts_its_agents_turn(world):
    agent = world.hooked_agent(program="pi")
    world.ok("type", "agent", "MOCK:BESIDE=slow MOCK:BESIDE_FOR=120 MOCK:SAY=Started")
    world.shows("agent", "● Started")
    assert [mark.subagent for mark in records.marks(folder_of(agent)).values()] == ["beside"]


def test_a_follow_up_still_waits_and_holds_no_other_message_up(world):
    agent = at_work(world)
    assert world.ok("type", "--follow-up", "agent", "later")["delivery"] == "queued"
    assert world.ok("type", "agent", "now")["delivery"] == "confirmed"
    assert agent.messages()[1:] == ["now"]


def test_a_declined_call_ends_its_mark(world):
    agent = world.hooked_agent(program="pi")
    dialog = world.surrogate("--json", "type", "--wait", "agent", "MOCK:TOOL=x").json["dialog"]
    (mark,) = records.marks(folder_of(agent)).values()
    assert (mark.tool, mark.input, mark.asked) == ("Bash", {"command": "touch x"}, True)
    assert dialog["choices"]
    agent.decline()
    eventually(lambda: not records.marks(folder_of(agent)))


@pytest.mark.slow
def test_the_hook_waits_out_a_sender_that_was_killed_and_no_longer(world):
    agent = at_work(world, "MOCK:RACE=marker")
    sender = begin_typing(world, "also")
    hook = hook_of(agent)
    sender.kill()
    eventually(lambda: records.marks(folder_of(agent)))
    assert hook.is_running() and "proceed?" not in world.screen("agent")
    eventually(lambda: "proceed?" in world.screen("agent"), 30)
    assert not agent.harm() and not records.claims(folder_of(agent))


@pytest.mark.slow
def test_a_sender_that_was_stopped_for_longer_than_the_hook_waits_presses_nothing(host):
    agent = at_work(host, "MOCK:RACE=marker")
    sender = begin_typing(host, "also")
    hook_of(agent)
    sender.send_signal(signal.SIGSTOP)
    eventually(lambda: "proceed?" in host.screen("agent"), 30)
    sender.send_signal(signal.SIGCONT)
    assert sender.wait(30) != 0 and b"\r" not in agent.received().rpartition(b"also")[2]
    assert not agent.harm()


@pytest.mark.slow
def test_a_hook_that_is_killed_as_it_waits_bars_the_enter(world):
    agent = at_work(world, "MOCK:RACE=marker")
    sender = begin_typing(world, "also")
    hook = hook_of(agent)
    eventually(lambda: records.marks(folder_of(agent)))
    hook.kill()
    assert sender.wait(30) == 0
    world.shows("agent", "Do you want to proceed?")
    assert [message["text"] for message in world.ok("queue")["messages"]] == ["also"]
    assert not agent.harm() and agent.messages()[1:] == []


@pytest.mark.slow
def test_the_hook_waits_for_a_write_that_outlives_its_claim(world):
    agent = at_work(world)
    device, folder = psutil.Process(agent.pid).terminal(), folder_of(agent)
    records.write(records.new_path(folder, records.CLAIM), records.new_claim(device, 0))
    with terminal.opened(device) as writing:
        assert locks.acquire(writing, 10)
        os.kill(agent.pid, signal.SIGUSR1)
        eventually(lambda: records.marks(folder))
        assert world.surrogate("wait", "-t", "2", "agent").code == 3
    world.shows("agent", "Do you want to proceed?")


def test_a_hook_that_dies_before_it_marks_bars_senders_until_the_turn_ends(world):
    agent = at_work(world)
    as_agents = Path(world.hook("pi")).read_text().replace("$PPID", str(agent.pid))
    done = world.call("sh", "-c", f"exec < /dev/null\n{as_agents}", "launcher", "call")  # No JSON.
    assert (done.code, done.out, done.err) == (0, "", "")
    assert world.ok("type", "agent", "also")["delivery"] == "queued"
    world.press("agent", "\x1b")
    eventually(lambda: agent.messages()[1:] == ["also"], 30)
    assert not records.marks(folder_of(agent))


def test_the_record_of_another_process_counts_for_nothing(world):
    agent = at_work(world)
    state = records.state(folder := folder_of(agent))
    records.write(records.state_file(folder), state._replace(process="an earlier one"))
    assert world.ok("type", "agent", "also")["delivery"] == "queued"


def test_a_dialog_that_is_on_its_way_between_turns_bars_senders_and_an_old_mark_does_not(world):
    agent = world.hooked_agent(program="pi")
    path = records.new_path(folder_of(agent), records.MARK)
    records.write(path, records.Mark("dialog-1", "ui", at=time.time() + 600, asked=True))
    assert world.refused("send", "agent", "1") == "turn" and not agent.received()
    records.write(path, records.Mark("dialog-1", "ui", at=time.time() - 600, asked=True))
    assert world.ok("type", "agent", "now")["delivery"] == "confirmed"
    assert not records.claims(folder_of(agent))


def test_a_mark_that_is_damaged_bars_senders(world):
    agent = at_work(world)
    with open(records.new_path(folder_of(agent), records.MARK), "w") as mark:
        mark.write('{"v": 1, "too')
    assert world.ok("type", "agent", "also")["delivery"] == "queued"


def test_a_message_that_waits_says_why(world):
    at_work(world, "MOCK:BESIDE=slow MOCK:BESIDE_FOR=120")
    deferring = world.hooked_agent("deferring", program="gemini")
    world.agent("unhooked", *LIKE_PI, program="pi")
    for name, sign in (("deferring", "esc to cancel"), ("unhooked", "Working")):
        world.ok("type", name, "work MOCK:SLOW=120")
        world.shows(name, sign)
    causes = {
        "agent": "a tool call is pending",
        "deferring": "keeps any message for its next turn",
        "unhooked": "`surrogate setup pi`",
    }
    for name, cause in causes.items():
        waiting = world.ok("type", name, "also")
        assert waiting["delivery"] == "queued" and cause in waiting["warnings"][0]
    assert b"also" not in deferring.received()


@pytest.mark.slow
def test_a_second_enter_that_acts_late_submits_no_later_text(world):
    agent = at_work(world, "", "--submit-lag", "1.5")
    before = agent.received().count(b"\r")
    program = (
        "import surrogate; client = surrogate.Client(); client.type('agent', 'first'); "
        "client.type('agent', 'not yet', stage=True)"
    )
    assert world.call(sys.executable, "-c", program).code == 0
    world.surrogate("wait", "-t", "2", "agent")
    assert agent.received().count(b"\r") == before + 2 and agent.messages()[1:] == ["first"]


@pytest.mark.slow
def test_a_message_leaves_a_slash_command_time_to_open_its_menu(world):
    agent, began = at_work(world), time.time()
    world.ok("send", "agent", "/dropped", "Enter")
    assert world.ok("type", "agent", "also")["delivery"] == "confirmed"
    assert agent.events("submit")[-1]["at"] >= began + hooked.MENU_OPENS_WITHIN


@pytest.mark.slow
def test_claude_code_takes_a_paste_beside_any_call_but_one_whose_dialog_has_a_field(world):
    agent = world.hooked_agent()
    world.ok("type", "agent", "work MOCK:SLOW=120")
    folder = os.path.join(records.root(world.env), records.folder_name("claude", agent.pid))
    eventually(lambda: records.state(folder).in_turn)
    assert world.refused("send", "agent", "C-t") == "turn"  # The hook frees no key there.

    def mark(**fields):
        records.write(path := records.new_path(folder, records.MARK), records.Mark(**fields))
        return path

    mark(tool="Bash")
    mark(tool="AskUserQuestion", asked=True)  # This was declined long ago.
    sender = begin_typing(world, "beside")
    eventually(lambda: records.claims(folder))  # The hook of a later question would wait.
    assert sender.wait(30) == 0 and agent.messages()[1:] == ["beside"]

    question = mark(tool="AskUserQuestion")
    assert world.ok("type", "agent", "later")["delivery"] == "queued"
    records.remove(question)
    eventually(lambda: agent.messages()[1:] == ["beside", "later"])
