"""`setup` edits an agent's settings in place, and `--remove` gives the same bytes back."""

import json
import os
import shlex
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.world import SHELLS

from surrogate.agents import hook_files, hook_settings, profiles
from surrogate.api import this_process
from surrogate.model.errors import Failed
from surrogate.model.settings import Settings
from surrogate.setup import agents, doctor
from surrogate.system.json_text import Document, strict_form

THEIRS = {"hooks": [{"type": "command", "command": "lint"}]}
GROUP = json.dumps(THEIRS)
TEXTS = [
    *("", "\n", "\ufeff", "{}", "{ }\n", "{\n}", "// nothing yet", "{ /* a */ }", "{\n // a\n}\n"),
    '{"a":1}',
    '{"a": 1e3, "b": "\\u00e9\\/", "c": 123456789012345678901234567890, "url": "http://a/*"}',
    '\ufeff{\r\n\t"a": 1 // why\r\n}',
    '{\n    "a": [1, 2,], /* } */\n}\n// the end',
    '{\n  "a": 1\n  , "b": "\\\\"\n\n\n}',
    '{"hooks": {}}',
    '{\n  "hooks": {\n  }\n}',
    '{"hooks": 1, "hooks": {"BeforeTool": [ ], "AfterTool": [/* none */], "Other": []}}',
    '{\n "hooks": {\n  "BeforeTool": [\n   // first\n  ]\n }\n}',
    f'{{\n  "hooks": {{\n    "BeforeTool": [{GROUP}, // mine\n], "enabled": true}}}}',
    f'{{"hooks": {{"BeforeTool": [{GROUP}, null, {{"hooks": []}}, {{"hooks": [{{}}]}}]}}}}',
]


@pytest.fixture
def context(tmp_path):
    return this_process.context("cli", Settings({}, tmp_path, None))


def settings_with(home, text, folder=".gemini"):
    (home / folder).mkdir()
    (file := home / folder / "settings.json").write_bytes(text.encode())
    return file


def values(file):
    return json.loads(strict_form(file.read_text("utf-8-sig")).strip() or "{}")


def tree(home):
    return {path: path.is_file() and path.read_bytes() for path in home.rglob("*")}


def is_within(short, long):
    rest = iter(long)
    return all(character in rest for character in short)


@pytest.mark.parametrize("text", TEXTS)
def test_setup_only_adds_and_remove_gives_the_same_bytes_back(context, tmp_path, text):
    file = settings_with(tmp_path, text)
    before = tree(tmp_path)
    agents.install(context, "gemini")
    during = file.read_bytes()
    assert agents.faults(context, "gemini") == [] and is_within(text.encode(), during)
    assert hook_settings.is_ours(values(file)["hooks"]["BeforeTool"][-1]["hooks"][0]["command"])
    assert "\r\n" not in text or b"\n" not in during.replace(b"\r\n", b"")
    agents.install(context, "gemini")
    assert file.read_bytes() == during
    agents.remove(context, "gemini")
    assert tree(tmp_path) == before


GAPS = st.sampled_from(["", " ", "\n", "\r\n\t", ' /* ", */ ', " // ] \n"])


@given(st.lists(GAPS, min_size=9, max_size=9), st.sampled_from(["", ","]))
def test_remove_undoes_append_in_any_layout(gaps, comma):
    tokens = "{", '"a"', ":", "[", "1", comma, "]", comma, "}"
    text = "".join(gap + token for gap, token in zip(gaps, tokens, strict=True))
    document = Document(text, is_strict=False)
    document.append(("a",), {"b": [2]})
    document.append((), [3], "c")
    assert document.value == {"a": [1, {"b": [2]}], "c": [3]}
    document.remove(("a", 1))
    document.remove(("c",))
    assert document.text == text


def test_a_comment_stays_on_its_line(context, tmp_path):
    file = settings_with(tmp_path, '{\n  "a": 1 // why\n}\n')
    agents.install(context, "gemini")
    assert file.read_text().startswith('{\n  "a": 1, // why\n  "hooks": {\n    "SessionStart": [\n')


@pytest.mark.parametrize("order", [1, -1])
def test_the_files_and_folders_that_setup_made_go_and_no_others(context, tmp_path, order):
    (tmp_path / ".config").mkdir()
    for agent in profiles.with_setup():
        agents.install(context, agent)
    for agent in profiles.with_setup()[::order]:
        agents.remove(context, agent)
    assert [*tmp_path.rglob("*")] == [tmp_path / ".config"]


def test_a_link_to_no_file_stays_one(context, tmp_path):
    (tmp_path / ".gemini").mkdir()
    (link := tmp_path / ".gemini/settings.json").symlink_to(tmp_path / "dotfiles/gemini.json")
    before = tree(tmp_path)
    agents.install(context, "gemini")
    assert link.is_symlink() and "hooks" in values(link)
    agents.remove(context, "gemini")
    assert tree(tmp_path) == before


def test_later_edits_outlast_the_removal(context, tmp_path):
    agents.install(context, "gemini")
    edited = values(file := tmp_path / ".gemini/settings.json")
    edited["hooks"]["BeforeTool"].append(THEIRS)
    edited["hooks"]["AfterTool"][0]["hooks"] += THEIRS["hooks"]
    file.write_text(f"// mine\n{json.dumps({**edited, 'theme': 'dark'}, indent=4)}")
    agents.remove(context, "gemini")
    left = {"hooks": {"BeforeTool": [THEIRS], "AfterTool": [THEIRS]}, "theme": "dark"}
    assert file.read_text() == f"// mine\n{json.dumps(left, indent=4)}"


def test_a_comment_before_an_entry_swallows_nothing_when_that_goes():
    document = Document("[1, // one\n 2]", is_strict=False)
    document.remove((1,))
    assert (document.value, document.text) == ([1], "[1 // one\n ]")


def test_no_entry_moves_in_an_upgrade_or_where_positions_count(context, tmp_path):
    def hook(**events):
        return hook_files.in_settings(
            "codex", lambda _: tmp_path, "h.json", events, by_position=True
        )

    (file := tmp_path / "h.json").write_text(json.dumps({"hooks": {"A": [THEIRS]}}))
    hook(A=("call", {"timeout": 1}), B=("end", {})).install(context)
    first, ours = values(file)["hooks"]["A"]
    file.write_text(json.dumps({"hooks": {**values(file)["hooks"], "A": [first, ours, THEIRS]}}))
    (later := hook(A=("call", {"timeout": 2}))).install(context)
    ours["hooks"][0]["timeout"] = 2
    assert values(file) == {"hooks": {"A": [THEIRS, ours, THEIRS]}}
    later.remove(context)
    assert values(file) == {"hooks": {"A": [THEIRS, {"hooks": []}, THEIRS]}}


@pytest.mark.parametrize(
    "line",
    [
        "echo surrogate-hook",
        "/home/me/bin/surrogate-hook call",
        "/home/me/hooks/my-surrogate-pre-tool-use.py",
        "lint && /home/me/.claude/hooks/surrogate-pre-tool-use.py",
        hook_settings.command("/home/me/surrogate-hook", "call") + "; lint",
        "echo 'surrogate-hook",
    ],
)
def test_a_users_command_that_mentions_the_hook_is_theirs(context, tmp_path, line):
    text = json.dumps({"hooks": {"PreToolUse": [{"hooks": [{"command": line}]}]}})
    file = settings_with(tmp_path, text, ".claude")
    assert agents.faults(context, "claude") is None
    agents.install(context, "claude")
    agents.remove(context, "claude")
    assert file.read_text() == text


def test_entries_from_before_the_home_moved_are_replaced(context, tmp_path):
    agents.install(context, "claude")
    text = (file := tmp_path / ".claude/settings.json").read_text()
    file.write_text(text.replace(str(tmp_path), "/elsewhere"))
    agents.install(context, "claude")
    assert file.read_text() == text


def test_the_hook_of_an_earlier_release_is_reported_replaced_and_removed(context, tmp_path):
    script = tmp_path / ".claude" / hook_settings.EARLIER_SCRIPT
    old = {"matcher": "Bash", "hooks": [{"type": "command", "command": shlex.quote(str(script))}]}
    file = settings_with(tmp_path, "", ".claude")
    for verb in (agents.install, agents.remove):
        file.write_text(json.dumps({"hooks": {"PreToolUse": [old, THEIRS]}}))
        script.parent.mkdir()
        script.touch()
        assert "of an earlier release" in doctor.setups(context)["setup claude"].detail
        verb(context, "claude")
        assert values(file)["hooks"]["PreToolUse"][0] == THEIRS and not script.parent.exists()
    assert values(file) == {"hooks": {"PreToolUse": [THEIRS]}}


def test_a_hook_that_its_user_has_switched_off_is_reported(context, tmp_path):
    settings_with(tmp_path, '{"hooksConfig": {"disabled": ["surrogate"]}}')
    assert "switches the hook off" in agents.install(context, "gemini").warnings[0]
    assert "switches the hook off" in doctor.setups(context)["setup gemini"].detail


def test_settings_that_were_damaged_later_stop_the_removal(context, tmp_path):
    agents.install(context, "claude")
    (file := tmp_path / ".claude/settings.json").write_text(file.read_text() + "}")
    before = tree(tmp_path)
    with pytest.raises(Failed, match="nothing was changed"):
        agents.remove(context, "claude")
    assert tree(tmp_path) == before


@pytest.mark.parametrize("shell", SHELLS)
def test_a_path_stays_text_in_each_shell(tmp_path, shell):
    folder = tmp_path / """it's "$HOME" ${HOME} $(touch run) `touch run` \\\\ \\' *! é\n~"""
    folder.mkdir()
    (launcher := folder / "surrogate-hook").write_text('#!/bin/sh\necho "$1 $PPID"')
    launcher.chmod(0o755)
    line = hook_settings.command(str(launcher), "call")
    assert hook_settings.is_ours(line) and "$HOME" not in line and "${" not in line

    def run():
        env = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
        argv = [*SHELLS[shell], "-c", line]
        done = subprocess.run(
            argv, input="{}", env=env, cwd=tmp_path, capture_output=True, text=True
        )
        return done.returncode, done.stdout, done.stderr

    assert run() == (0, f"call {os.getpid()}\n", "")
    launcher.unlink()
    assert run() == (0, "", "") and not (tmp_path / "run").exists()
