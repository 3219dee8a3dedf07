"""The outcomes of turns whose real agent dies, and of those that leave no record of their end."""

import pytest
from agents.test_real_conversations import as_a_person
from agents.test_real_report import NAME, OUTCOMES, TOKENS
from support.rig import call
from support.world import eventually

pytestmark = pytest.mark.agents


def turns(rig, name=NAME):
    (report,) = rig.ok("report", name)["sessions"]
    return {key: report["turns"][key] for key in OUTCOMES if report["turns"][key]}


def has_own_tokens(rig):
    """Whether the report has the tokens of the mock's turns, each once."""
    (report,) = rig.ok("report", NAME)["sessions"]
    own = [each for each in rig.usage() if each["kind"] == "turn"]
    assert [report["tokens"][key] for key in TOKENS] == [sum(r[key] for r in own) for key in TOKENS]


def kill(rig, *others):
    for process in (rig.program_of(NAME), *others):
        process.kill()
    eventually(lambda: rig.status(NAME) == "ended")


def test_a_turn_in_codexs_daemon_is_cut_off_only_with_that(rig):
    rig.started("codex", NAME)
    dialog = rig.surrogate("--json", "type", "--wait", NAME, "MOCK:TOOL=done").json["dialog"]
    kill(rig)
    assert turns(rig) == {"under_way": 1}
    rig.call(*rig.inside, "surrogate", "restart", NAME, cwd=rig.demo)
    dialog = eventually(lambda: rig.surrogate("--json", "wait", NAME).json.get("dialog"), 60)
    assert turns(rig) == {"under_way": 1}
    rig.ok("answer", NAME, "1", "--dialog", dialog["id"])
    eventually(lambda: turns(rig) == {"answered": 1}, 60)

    rig.ok("type", NAME, "MOCK:SLOW=8")
    eventually(lambda: "word1" in rig.screen(NAME) or turns(rig).get("under_way"))
    kill(rig)
    eventually(lambda: turns(rig) == {"answered": 2}, 60)
    has_own_tokens(rig)

    rig.inside_ok("restart", "-t", "90", NAME)
    assert rig.surrogate("type", "--wait", NAME, "MOCK:TOOL=never").code == 7
    kill(rig, *(each for each in set(rig.processes()) if "app-server" in each.cmdline()))
    eventually(lambda: turns(rig) == {"answered": 2, "cut_off": 1})
    rig.inside_ok("restart", "-t", "90", NAME)
    rig.ok("type", "--wait", NAME, "MOCK:SAY=Last")
    assert turns(rig) == {"answered": 3, "cut_off": 1}


def test_claude_records_no_end_of_a_turn_that_is_stopped_before_its_first_word(rig):
    def stopped(words):
        rig.ok("type", NAME, f"{words} MOCK:FLAKY=99")
        eventually(lambda: words in str(rig.heard()))
        rig.ok("cancel", NAME)

    rig.started("claude", NAME)
    stopped("first")
    assert rig.ok("type", "--wait", NAME, "MOCK:SAY=Next")["reply"] == "Next"
    stopped("second")
    kill(rig)
    assert turns(rig) == {"interrupted": 2, "answered": 1}
    assert rig.ok("who", "--needs-person")["count"] == 0


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_messages_that_waited_together_interrupt_nothing(rig, agent):
    rig.started(agent, NAME)
    rig.ok("type", NAME, "MOCK:SLOW=8")
    for words in ("one", "two", "three MOCK:SAY=All"):
        rig.ok("type", NAME, words)
    eventually(lambda: rig.ok("wait", NAME)["reply"] == "All", 60)
    assert [*turns(rig)] == ["answered"]


@pytest.mark.parametrize(("agent", "command"), [("claude", "/branch"), ("codex", "/fork")])
def test_a_fork_counts_nothing_twice(rig, agent, command):
    rig.started(agent, NAME)
    rig.ok("type", "--wait", NAME, "MOCK:SAY=Before")
    as_a_person(rig, NAME, command)
    rig.surrogate("wait", NAME, "--idle", "2", "-t", "20")
    rig.ok("type", "--wait", NAME, "MOCK:SAY=After")
    if agent == "codex":  # This subagent begins with a copy of the conversation.
        task = call("multi_agent_v1.spawn_agent", message="MOCK:SAY=Inner", fork_context=True)
        rig.ok("type", "--wait", NAME, task)
    assert turns(rig) == {"answered": 3 if agent == "codex" else 2}
    has_own_tokens(rig)
