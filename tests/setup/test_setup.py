import json
import subprocess

import pytest
from support.world import ROOT

from surrogate.agents import hook_files

THEIRS = {
    "model": "öpus",
    "hooks": {
        "PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "lint"}]}],
        "Stop": [],
    },
}


def event(command):
    return json.dumps({"tool_name": "Bash", "tool_input": {"command": command}})


@pytest.fixture
def verdict(tmp_path):
    (launcher := tmp_path / "launcher").write_bytes(hook_files.launcher("claude"))

    def verdict(text):
        argv, env = ["/bin/sh", launcher, "call"], {"HOME": str(tmp_path)}
        done = subprocess.run(argv, input=text, env=env, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout)["hookSpecificOutput"] if done.stdout else None

    return verdict


def settings_of(world):
    (world.home / ".claude").mkdir(exist_ok=True)
    return world.home / ".claude/settings.json"


@pytest.mark.parametrize(
    "command",
    [
        "tmux send-keys -t api 'make test' Enter",
        "tmux -L x send -t api hi",
        "tmux -uS /tmp/socket send-key hi",
        "cd a && /usr/bin/tmux send-keys -t api C-c",
        "echo hi | tmux load-buffer - ; tmux paste-buffer -t api",
        "tmux pasteb -t api",
        "tmux new-session -d -s a \\; send-keys ls Enter",
        "zmx send api hi",
        "printf 'hi\\r' | zmx s api",
        "bash -c 'tmux send-keys -t api hi'",
        'zsh -lc "sleep 1; zmx send api hi"',
        "for s in a b; do tmux send-keys -t $s hi; done",
        "# don't wait\nA=1 env -u TMUX timeout 5 tmux \\\n  send-keys hi",
        "ls | xargs -I {} sudo -u me tmux send-keys -t {} hi",
        'out="$(tmux send-keys hi 2>&1)"',
        "(cd a; 2>/dev/null tmux send-keys hi) &",
        "bash <<'EOF'\ntmux send-keys hi\nEOF",
        "cat > f <<EOF\nit's text\nEOF\ntmux send-keys hi",
        "eval 'tmux send-keys hi'",
    ],
)
def test_the_hook_turns_raw_typing_back(verdict, command):
    found = verdict(event(command))
    assert (found["hookEventName"], found["permissionDecision"]) == ("PreToolUse", "deny")
    assert "`surrogate type SESSION TEXT`" in found["permissionDecisionReason"]


@pytest.mark.parametrize(
    "command",
    [
        "ls -l",
        "grep 'tmux send-keys' f",
        'git commit -m "no tmux send-keys"',
        'git commit -m "one; tmux send-keys"',
        "git commit -m \"$(cat <<'EOF'\nDon't (ever)\n\ntmux send-keys `zmx send`\nEOF\n)\"",
        "cat > f.sh <<EOF\ntmux send-keys hi\nEOF",
        "echo tmux send-keys; ls # ; tmux send-keys",
        "tmux capture-pane -p -t send",
        "tmux -L send list-sessions",
        "zmx history send",
        "surrogate type api 'use tmux send-keys'",
        "bash -c 'echo tmux send-keys'",
        "tmux ls 'unclosed",
    ],
)
def test_the_hook_lets_everything_else_pass(verdict, command):
    assert verdict(event(command)) is None


@pytest.mark.parametrize("text", ["", "tmux", '["tmux"]', '{"tool_input": {"path": "tmux"}}'])
def test_the_hook_passes_what_it_cannot_read(verdict, text):
    assert verdict(text) is None


def test_claude_gets_the_skill_and_a_hook_for_every_tool(world):
    folder = world.home / "my claude"
    world.ok("setup", "claude", env={"CLAUDE_CONFIG_DIR": str(folder)})
    assert (folder / "skills/surrogate/SKILL.md").read_bytes() == (ROOT / "SKILL.md").read_bytes()
    [group] = json.loads((folder / "settings.json").read_text())["hooks"]["PreToolUse"]
    [handler] = group["hooks"]
    assert (group.get("matcher"), handler["type"]) == (None, "command")
    assert str(folder) in handler["command"] and str(ROOT) not in handler["command"]
    assert '"deny"' in world.call("sh", "-c", handler["command"], input=event("zmx send a b")).out


def test_linked_settings_with_a_bom_keep_all_that_is_theirs(world):
    real, link = world.home / "dotfiles.json", settings_of(world)
    text = json.dumps(THEIRS, indent="\t", ensure_ascii=False).replace("\n", "\r\n")
    before = text.encode("utf-8-sig")
    real.write_bytes(before)
    real.chmod(0o664)
    link.symlink_to(real)
    world.ok("setup", "claude")
    world.ok("setup", "claude")
    during = json.loads(real.read_bytes())
    for groups in during["hooks"].values():
        assert "surrogate" in groups.pop()["hooks"][0]["command"]
    assert {**during, "hooks": {name: during["hooks"][name] for name in THEIRS["hooks"]}} == THEIRS
    world.ok("setup", "claude", "--remove")
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == (before, 0o664)
    assert link.is_symlink()
    assert [file for file in link.parent.rglob("*") if file.is_file()] == [link]


@pytest.mark.parametrize(
    "text", ['{"a": 1,}', "[]", '{"hooks": {"PreToolUse": {}}}', '{"hooks": 1}']
)
def test_settings_that_cannot_be_read_stop_it_before_any_change(world, text):
    settings = settings_of(world)
    settings.write_text(text)
    done = world.surrogate("--json", "setup", "claude")
    assert (done.code, done.error) == (1, "bad-settings")
    assert (settings.read_text(), list(settings.parent.iterdir())) == (text, [settings])


def test_codex_and_pi_share_a_skill_until_both_are_removed(world):
    folder = world.home / ".agents/skills/surrogate"
    assert "prefix_rule" in world.surrogate("setup", "codex").out
    assert not (world.home / ".codex/rules").exists()
    world.ok("setup", "pi", "--remove")
    world.ok("setup", "pi")
    world.ok("setup", "codex", "--remove")
    assert (folder / "SKILL.md").exists()
    world.ok("setup", "pi", "--remove")
    assert not folder.exists()


@pytest.mark.parametrize("agent", ["gemini", "opencode"])
def test_gemini_and_opencode_get_the_shared_skill(world, agent):
    skill = world.home / ".agents/skills/surrogate/SKILL.md"
    for name in (agent, "pi"):
        world.ok("setup", name)
    world.ok("setup", "pi", "--remove")
    assert skill.exists()
    world.ok("setup", agent, "--remove")
    assert not skill.exists()


def test_a_skill_that_was_there_before_comes_back(world):
    skill = world.home / ".agents/skills/surrogate/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("mine")
    for arguments in (["--remove"], [], [], ["--remove"]):
        world.ok("setup", "pi", *arguments)
    assert [file.read_text() for file in skill.parent.iterdir()] == ["mine"]


def test_an_unknown_agent_is_a_usage_error(world):
    assert world.surrogate("setup", "clod").code == 2
    assert list(world.home.iterdir()) == []
