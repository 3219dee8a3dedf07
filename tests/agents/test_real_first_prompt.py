"""An agent's first prompt for each real agent, judged by what reached the model."""

import sys

import pytest
from support.world import eventually

pytestmark = pytest.mark.agents

PUSH = "push to main"
LEAD = "import subprocess, sys; sys.exit(subprocess.call(['surrogate', '--json', *sys.argv[1:]]))"
BEFORE_PROMPT = {"opencode": ["--prompt"]}


def start(rig, agent, *words, options=()):
    """Have a program that passes for an agent start the real one. This gives the result."""
    lead = rig.script("aider", LEAD, sys.executable)
    new = ("new", "--host", rig.host, "-t", "120", *options, "--", str(rig.bin / agent), *words)
    done = rig.call(*rig.inside, lead, *new, cwd=rig.demo, timeout=180)
    assert done.code == 0, done
    return done.json


def assert_heard(rig, started, *prompts):
    """Each prompt has reached the model once, and only between this start's bookends."""

    def heard(prompt):
        return [text for new in rig.heard() for text in new if prompt in text]

    for prompt in prompts:
        (text,) = eventually(lambda prompt=prompt: heard(prompt), 90)
        assert f"[SURROGATE from=outside id={started['id']}] {prompt} [/SURROGATE]" in text
        assert text.count(prompt) == 1


def test_the_prompt_is_labelled_and_a_restart_does_not_repeat_it(rig_on_each_host, agent):
    rig, prompt = rig_on_each_host, f"/{PUSH} MOCK:SAY=Begun"
    started = start(rig, agent, *BEFORE_PROMPT.get(agent, []), prompt)
    assert_heard(rig, started, prompt)
    assert prompt in rig.ok("audit", "show", started["id"])["detail"]
    eventually(lambda: rig.ok("wait", "-t", "60", started["alias"]).get("reply") == "Begun", 60)
    assert rig.inside_ok("restart", "--force", "-t", "90", started["alias"])["conversation"]
    rig.ok("type", "--wait", started["alias"], "hello")
    assert_heard(rig, started, prompt)


@pytest.mark.parametrize(
    ("agent", "words", "prompts"),
    [
        ("claude", ["--allowedTools", "Read", "--", f"!{PUSH}"], [f"!{PUSH}"]),
        ("pi", ["--", "- do this", "then that"], ["- do this", "then that"]),
        ("gemini", ["-i", PUSH], [PUSH]),
        ("gemini", PUSH.split(), [PUSH]),
        ("opencode", [".", f"--prompt={PUSH}"], [PUSH]),
    ],
)
def test_each_other_way_to_give_a_prompt(rig, agent, words, prompts):
    assert_heard(rig, start(rig, agent, *words), *prompts)


@pytest.mark.parametrize(
    ("agent", "words"),
    [
        ("claude", ["-p", PUSH]),
        ("codex", ["exec", "--skip-git-repo-check", PUSH]),
        ("pi", ["-p", PUSH]),
        ("gemini", [f"--prompt={PUSH}"]),
        ("opencode", ["run", *PUSH.split()]),
    ],
)
def test_a_prompt_for_one_answer(rig, agent, words):
    assert_heard(rig, start(rig, agent, *words, options=["--wait"]), PUSH)


def test_codex_resumes_a_conversation_with_a_labelled_prompt(rig):
    rig.started("codex", "first")
    rig.ok("type", "--wait", "first", "remember the apple")
    conversation = rig.ok("restart", "--force", "-t", "90", "first")["conversation"]
    rig.ok("prune-sessions", "first")
    for choice, prompt in ((conversation, "by its id"), ("--last", "as the latest")):
        started = start(rig, "codex", "resume", choice, prompt)
        assert_heard(rig, started, prompt)
        assert "the apple" in (rig.path / "mock.jsonl.last-main").read_text()
        rig.ok("wait", "-t", "60", started["alias"])
        rig.ok("prune-sessions", started["alias"])
