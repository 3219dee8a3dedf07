"""What the real agents set for a command stays out of a session that the command starts."""

import os
import shlex

import psutil
import pytest
from support.rig import have_it_run

pytestmark = pytest.mark.agents

# A shell or a terminal sets these, and the command below sets the last two.
OF_ITS_OWN = {"_", "PWD", "OLDPWD", "SHLVL", "TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION"}
OF_ITS_OWN |= {"ZMX_SESSION", "TMUX_PANE", "TMUX", "TMUX_TMPDIR"}


def added(process, before):
    now = process.environ()
    return {name: now[name] for name in now.keys() - OF_ITS_OWN if now[name] != before.get(name)}


def test_a_session_and_its_host_get_only_what_the_agent_was_given(rig_on_each_host, agent):
    rig = rig_on_each_host
    program = rig.program_of(rig.real(agent))
    while program.parent().name() == program.name():  # It may have started a copy of itself.
        program = program.parent()
    before = program.environ()
    (folder := rig.path / "fresh").mkdir()  # No tmux server runs there yet.
    start = f"surrogate new --host {rig.host} --name worker -- cat"
    have_it_run(rig, agent, f"env -u TMUX TMUX_TMPDIR={folder} SURROGATE_WORK_ID=w {start}")
    rig.env["TMUX_TMPDIR"] = str(folder)
    worker = rig.program_of("worker")
    assert added(worker, before) == {} and before.keys() - OF_ITS_OWN <= worker.environ().keys()
    assert added(worker.parent().parent(), before) == {}


def test_a_claude_code_that_another_starts_keeps_its_own_conversation(rig_on_each_host):
    rig = rig_on_each_host
    # With no launcher, the worker has nothing but what the lead hands on.
    program = f"{os.environ['SURROGATE_TEST_AGENTS']}/claude/node_modules/.bin/claude"
    start = ["surrogate", "new", "--host", rig.host, "--name", "worker", "-t", "90", "--", program]
    have_it_run(rig, rig.real("claude", "lead"), shlex.join(start))
    assert "CLAUDE_CODE_CHILD_SESSION" not in psutil.Process(rig.pid_of("worker")).environ()
    rig.ok("type", "--wait", "worker", "remember the tulips")
    saved = [file.read_text() for file in rig.home.glob(".claude/projects/*/*.jsonl")]
    assert sum("remember the tulips" in text for text in saved) == 1
