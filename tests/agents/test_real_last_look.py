"""Relays, copy mode and replaced dialogs, on the real Claude Code and Codex."""

import shlex
import shutil

import pytest
from support.world import eventually, relayed

pytestmark = [pytest.mark.agents, pytest.mark.parametrize("agent", ["claude", "codex"])]


def test_its_dialog_is_not_approved_behind_a_relay_with_a_shells_name(rig, agent):
    rig.start(agent, *relayed(str(rig.bin / agent), name="zsh (kiro-cli-term)"), cwd=rig.demo)
    eventually(lambda: rig.status(agent) == "idle", 60)
    assert rig.ok("type", "--wait", agent, "MOCK:SAY=Hello")["reply"] == "Hello"
    asked = rig.surrogate("--json", "type", "--wait", agent, "MOCK:TOOL=marker").json
    (row,) = (row for row in rig.ok("list")["sessions"] if row["session"] == agent)
    assert (row["ui_hint"], row["status"]) == ("agent", "awaiting-approval")
    for call in (("type", agent, "why"), ("submit", agent), ("run", agent, "true")):
        assert rig.refused(*call) == "dialog"
    assert not (rig.demo / "marker").exists()
    rig.ok("answer", agent, "1", "--dialog", asked["dialog"]["id"])
    eventually((rig.demo / "marker").exists)


@pytest.mark.parametrize("moment", ["in DCG", "after the last look"])
def test_a_dialog_that_replaces_the_one_meant_is_not_answered(rig, agent, moment):
    rig.real(agent)
    first = rig.surrogate("--json", "type", "--wait", agent, "MOCK:TOOL=first MOCK:THEN=second")
    tmux = shutil.which("tmux", path=rig.env["PATH"])
    # A person answers the first dialog, and the second is drawn before surrogate goes on.
    drawn = shlex.quote(
        f"until {tmux} capture-pane -p -t {agent} | grep -q 'touch second'; do :; done"
    )
    person = f"sleep 1; {tmux} send-keys -t {agent} Enter; timeout 3 sh -c {drawn}; sleep 0.3"
    once = f"mkdir {rig.path}/once 2>/dev/null && {{ {person}; }}"
    if moment == "in DCG":
        rig.script("dcg", f"""{once}\necho '{{"decision": "allow"}}'""")
    else:
        rig.script("tmux", f'case "$*" in *load-buffer*) {once};; esac; exec {tmux} "$@"')
    call = ("answer", agent, "1", "--dialog", first.json["dialog"]["id"])
    assert rig.refused(*call) == "dialog-changed"
    assert "touch second" in rig.ok("read", agent)["dialog"]["text"]
    assert (rig.demo / "first").exists() and not (rig.demo / "second").exists()


def test_ending_half_a_paste_does_not_answer_its_dialog(rig, agent):
    rig.real(agent)
    rig.ok("type", agent, "MOCK:SLOW=4 MOCK:TOOL=marker")
    if agent == "codex":  # Nothing is pasted into its turn, so no paste can break off there.
        assert rig.refused("type", "--stage", agent, "1y and more") == "turn"
        return
    tmux = shutil.which("tmux", path=rig.env["PATH"])
    # tmux passes on a paste's start, with the keys that would approve, and then fails.
    half = b"\x1b[200~1y".hex(" ")
    cut = f"{tmux} send-keys -t {agent} -H {half}; echo broken >&2; exit 1"
    broken = rig.script("tmux", f'case "$*" in *load-buffer*) {cut};; esac; exec {tmux} "$@"')
    assert rig.surrogate("type", agent, "1y and more").code == 5
    broken.unlink()
    eventually(lambda: rig.status(agent) == "awaiting-approval", 30)
    rig.surrogate("clear", agent)
    assert rig.status(agent) == "awaiting-approval" and not (rig.demo / "marker").exists()


def test_it_gets_one_paste_in_copy_mode(rig, agent):
    rig.real(agent)
    rig.tmux("copy-mode", "-t", agent)
    result = rig.ok("type", "--wait", "--keep-newlines", agent, "one\ntwo")
    said = [text for request in rig.heard() for text in request if "SURROGATE" in text]
    assert said == [f"[SURROGATE from=outside id={result['id']}] one\ntwo [/SURROGATE]"]


def test_text_in_any_script_is_seen_in_its_box(rig, agent):
    rig.real(agent)
    for text in (
        "请不要删除数据库 " * 12,
        "👩‍👩‍👧 👍🏽 ❤️ 🇩🇪 e\u0301",
        "नमस्ते दुनिया שלום مرحبا สวัสดี 한국어",
    ):
        assert rig.ok("type", "--wait", agent, text)["delivery"] == "confirmed"
