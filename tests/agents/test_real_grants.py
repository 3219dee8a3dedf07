"""Real agents: a grant answers their routine dialogs, and any other is asked as before."""

import os
import re
import time

import pytest
from support.rig import call, delegation, say
from support.stream import Events
from support.world import eventually

from surrogate.hook import answers

pytestmark = pytest.mark.agents

TIMEOUT = 90
SLOW_DCG = """case "$*" in *"touch "*) touch {file} ;; esac
n=0; while [ -e {file} ] && [ $((n += 1)) -lt 600 ]; do sleep 0.05; done
echo '{{"decision": "allow"}}'"""


def running(agent, command, folder=None):
    """The word for a call of the agent's shell tool, in this folder."""
    if agent == "codex":
        leaving = {"sandbox_permissions": "require_escalated", "justification": "May I?"}
        leaving |= {"workdir": folder} if folder else {}
        return call("exec_command", cmd=command, **leaving)
    tool, key = {
        "claude": ("Bash", None),
        "gemini": ("run_shell_command", None),  # It turns away a `dir_path` outside by itself.
        "opencode": ("bash", "workdir"),
        "pi": ("bash", None),
    }[agent]
    if folder and key:
        return call(tool, command=command, **{key: folder})
    return call(tool, command=f"cd {folder} && {command}" if folder else command)


def editing(agent, path):
    """The word for a call that makes a file. Codex, opencode and pi do that without asking."""
    tool = {"claude": "Write", "gemini": "write_file"}.get(agent)
    return tool and call(tool, file_path=str(path), content="x\n")


def give(rig, name):
    rig.person("surrogate", "grant", name, "--for", "1h", "--command", "touch", "--edits")
    return eventually(lambda: rig.ok("grant")["grants"], TIMEOUT)[0]["id"]


def turn(rig, name, *words):
    return rig.surrogate("--json", "type", "--wait", "-t", "80", name, " ".join(words))


def logged(rig, action):
    prefixes = answers.ENDED, answers.JUDGING
    eventually(lambda: not any([*rig.state.glob(f"hooks/*/{each}*")] for each in prefixes), TIMEOUT)
    return rig.ok("audit", "--action", action)["actions"]


def is_asked(rig, name, word):
    done = turn(rig, name, word)
    assert done.code == 7, done
    rig.ok("answer", name, "cancel", "--dialog", done.json["dialog"]["id"])
    eventually(lambda: rig.status(name) == "idle", TIMEOUT)


def test_two_small_tasks_raise_no_dialog_and_the_rest_still_asks(rig_on_each_host, agent):
    rig = rig_on_each_host
    (other := rig.home / "other").mkdir()
    rig.hooked(agent)
    grant, events = give(rig, agent), Events(rig)
    made = [f"made-{n}" for n in range(7)]
    words = [running(agent, f"touch {name}") for name in made]
    words[1] = editing(agent, rig.demo / made[1]) or words[1]
    for task in ([*words[:4], "MOCK:SERIES=1"], [*words[4:], "MOCK:PARALLEL=1"]):
        done = turn(rig, agent, *task, say("Done."))
        assert (done.code, done.json.get("reply")) == (0, "Done."), (done.out, rig.screen(agent))
    assert {path.name for path in rig.demo.glob("made-*")} == {*made}
    assert "needs-person" not in events.kinds(), [
        (each["session"], each["event"]) for each in events.all()
    ]
    uses = logged(rig, "approve")
    # A dialog can get another id while it is judged. That key is refused, and tried again.
    assert [use["decision"] for use in uses if use["reason"] != "dialog-changed"] == ["allow"] * 7
    assert not logged(rig, "answer")

    is_asked(rig, agent, running(agent, "touch joined && mkdir uncovered"))
    is_asked(rig, agent, running(agent, "touch elsewhere", str(other)))
    rig.ok("grant", "--revoke", grant)
    is_asked(rig, agent, running(agent, "touch made-0 revoked"))
    assert not {"joined", "uncovered", "revoked"} & {*os.listdir(rig.demo)}
    assert not os.listdir(other) and logged(rig, "approve") == uses


def test_a_grant_answers_a_standing_dialog_and_a_subagents(rig, agent):
    rig.hooked(agent)
    assert turn(rig, agent, running(agent, "touch standing")).code == 7
    give(rig, agent)
    eventually((rig.demo / "standing").exists, TIMEOUT)
    eventually(lambda: rig.status(agent) == "idle", TIMEOUT)
    if agent != "pi":
        task = running(agent, "touch delegated")
        done = turn(rig, agent, delegation(agent, task))
        assert done.code == 0 and (rig.demo / "delegated").exists(), done
    assert len(logged(rig, "approve")) == (1 if agent == "pi" else 2)


@pytest.mark.parametrize("agent", ["claude", "opencode", "gemini"])
def test_a_person_who_answers_while_the_request_is_judged_wins(rig, agent):
    rig.hooked(agent)
    give(rig, agent)
    rig.script("dcg", SLOW_DCG.format(file=(held := rig.path / "held")))
    for name, key in (("declined", "\x1b"), ("approved", "\r")):
        rig.ok("type", agent, running(agent, f"touch {name}"))
        eventually(held.exists, TIMEOUT)
        eventually(lambda: re.search("Yes|Allow once", rig.screen(agent)), TIMEOUT)
        time.sleep(0.5)  # Claude Code drops a key that comes just as it asks.
        rig.press(agent, key)
        eventually(lambda: not re.search("Yes|Allow once", rig.screen(agent)), TIMEOUT)
        held.unlink()
        eventually(lambda: rig.status(agent) == "idle", TIMEOUT)
    assert turn(rig, agent, say("Next.")).code == 0
    eventually(lambda: [a["via"] for a in logged(rig, "answer")] == ["terminal"] * 2, TIMEOUT)
    assert (rig.demo / "approved").exists() and not (rig.demo / "declined").exists()
    assert not [use for use in logged(rig, "approve") if use["decision"] == "allow"]


def test_a_grant_covers_one_of_two_codex_sessions_that_share_a_daemon_and_a_folder(rig):
    rig.hooked("codex", "first")  # The daemon has this one's variables and ancestors.
    rig.hooked("codex", "second")
    give(rig, "second")
    rig.ok("type", "first", "MOCK:SLOW=3", running("codex", "touch uncovered"))
    assert turn(rig, "second", "Another task.", running("codex", "touch covered")).code == 0
    assert rig.surrogate("wait", "first", "-t", "80").code == 7
    assert (rig.demo / "covered").exists() and not (rig.demo / "uncovered").exists()
    assert [use["session"] for use in logged(rig, "approve")] == ["second"]
