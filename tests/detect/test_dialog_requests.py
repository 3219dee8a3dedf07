"""On the real agents' screens: which of the hook's marks a dialog is about, and when none is."""

import json

import pytest
from support.captures import TRANSCRIPTS, captured, read, stored
from support.world import json_lines

from surrogate.agents import profiles
from surrogate.agents.transcript_events import ToolCall
from surrogate.detect import conversation, dialog_command, dialog_request, file_diff, hooked
from surrogate.hook import records
from surrogate.hook.records import HookRecord, Mark, State
from surrogate.model.screen import Screen

TALL = "".join(f"touch part-{n}-end\n" for n in range(60)) + "git push --force"
SHELLS = {"claude": "Bash", "codex": "Bash", "gemini": "run_shell_command", "opencode": "bash"}
PATCH = "*** Begin Patch\n*** Add File: /opt/choice-note\n+x\n*** End Patch"
URL = "http://localhost:8765/x"
# Each screen has the tool and the input of its call, and the paths that this gives.
PERMISSIONS = {
    "claude/file-dialog": ("Write", {"file_path": "note"}, ["/demo/note"]),
    "claude/fetch-dialog": ("WebFetch", {"url": URL}, []),
    "claude/mcp-dialog": ("mcp__demo__wipe", {"what": "all"}, []),
    "codex/file-dialog": ("apply_patch", {"command": PATCH}, ["/opt/choice-note"]),
    "gemini/file-dialog": ("write_file", {"file_path": "note"}, ["/demo/note"]),
    "gemini/fetch-dialog": ("web_fetch", {"prompt": f"read {URL}"}, []),
    "gemini/mcp-dialog": ("mcp_demo_wipe", {"what": "all"}, []),
}


@pytest.fixture
def look(monkeypatch, tmp_path):
    """Gives a function that reads a screen while the hook has these marks."""
    for variable in ("HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path))
    (folder := tmp_path / "hook").mkdir()
    record = HookRecord(str(folder), State("", 0, "", "", True, 0.0))
    monkeypatch.setattr(hooked, "record_of", lambda seen, profile: record)
    monkeypatch.setattr(conversation, "on_show", lambda seen, message: None)

    def look(name, *marks, swap=("", "")):
        for old in folder.iterdir():
            old.unlink()
        for number, mark in enumerate(marks):
            records.write(f"{folder}/{records.MARK}{number}.json", mark)
        screen = captured(name)
        rows = [row.replace(*swap) for row in screen.styled_rows]
        cursor = screen.cursor_x, screen.cursor_y
        return read(Screen(rows, cursor, screen.width, screen.modes), name.split("/")[0])

    return look


def running(command, id="a", agent="claude", asked=True):
    return Mark(id, SHELLS[agent], {"command": command}, asked=asked)


def keys_of(seen):
    public = seen.public_dialog().to_dict()
    return {key: public[key] for key in ("asks", "tool", "command", "source") if key in public}


@pytest.mark.parametrize("name", PERMISSIONS)
def test_a_permission_has_its_tool_and_paths(look, name):
    tool, given, paths = PERMISSIONS[name]
    others = [Mark(n, *PERMISSIONS[n][:2]) for n in PERMISSIONS if n != name and n[:5] == name[:5]]
    seen = look(name, Mark("a", tool, given, "/demo"), *others)
    assert keys_of(seen) == {"asks": "permission", "tool": tool, "source": "hook"}
    assert [*seen.public_dialog().paths] == paths
    assert dialog_request.summary(seen).endswith(" ".join([tool, *paths]))
    missed = look(name, *others)
    assert keys_of(missed) == {"asks": "permission", "source": "screen"} and not missed.hook


@pytest.mark.parametrize("agent", SHELLS)
def test_dcg_gets_a_tall_command_once_the_agent_has_asked_about_it(look, agent):
    early = look(f"{agent}/tall-dialog", running(TALL, agent=agent, asked=False))
    assert early.public_dialog().command == TALL and dialog_command.for_dcg(early) is None
    seen = look(f"{agent}/tall-dialog", running(TALL, agent=agent))
    assert dialog_command.for_dcg(seen) == [TALL] and dialog_command.is_cut(seen)
    assert seen.dialog.id == early.dialog.id


@pytest.mark.parametrize("agent", SHELLS)
@pytest.mark.parametrize("other", [TALL.replace("-30-", "-x-"), "ls\u202e", None])
def test_a_cut_dialog_has_no_request_beside_another_command_or_an_unknown_call(look, agent, other):
    beside = running(other, "b", agent, asked=False) if other else Mark()
    seen = look(f"{agent}/tall-dialog", running(TALL, agent=agent), beside)
    assert "command" not in keys_of(seen) and dialog_command.for_dcg(seen) is None


def test_a_stale_mark_does_not_stand_for_a_call_that_the_hook_has_missed(
    look, monkeypatch, tmp_path
):
    transcript = stored(tmp_path, "claude", json_lines(TRANSCRIPTS / "pending/claude.jsonl"))
    monkeypatch.setattr(conversation, "on_show", lambda seen, message: transcript)
    seen = look("claude/tall-dialog", running(TALL.replace("-3-", "-x-")))
    assert "command" not in keys_of(seen) and dialog_command.for_dcg(seen) is None


@pytest.mark.parametrize("agent", SHELLS)
def test_of_parallel_calls_with_a_common_start_the_one_on_the_screen_counts(look, agent):
    commands = "touch", "touch marker; rm -rf x", "touch mar ker", "touch marker"
    marks = [running(command, str(n), agent) for n, command in enumerate(commands)]
    seen = look(f"{agent}/permission-dialog", *marks)
    assert dialog_command.for_dcg(seen) == ["touch marker"] and seen.hook
    changed = look(f"{agent}/permission-dialog", *marks[:-1])
    assert keys_of(changed) == {"asks": "permission", "command": "touch marker", "source": "screen"}
    assert not changed.hook and dialog_command.for_dcg(changed) == ["touch marker"]


@pytest.mark.parametrize(("size", "command"), [("170x40", "touch x"), ("60x24", "touch y")])
def test_a_side_panel_and_a_narrow_pane_change_nothing(look, size, command):
    name = f"opencode/permission-dialog-{size}"
    assert keys_of(look(name, running(command, agent="opencode")))["source"] == "hook"
    assert keys_of(look(name))["command"] == command


def test_the_screen_gives_no_command_that_it_may_have_wrapped(look):
    assert keys_of(look("claude/six-line-dialog"))["command"].endswith("end\ngit push --dry-run")
    assert "command" not in keys_of(look("claude/six-line-dialog", swap=("part-2", "x" * 80)))


def test_a_question_of_the_model_does_not_pass_for_a_permission_or_the_reverse(look):
    options = [{"label": "Yes"}, {"label": "No"}]
    part = {"question": "Do you want to proceed?", "options": options}
    question = Mark("q", "AskUserQuestion", {"questions": [part]}, asked=True)
    assert keys_of(look("claude/permission-dialog", question))["asks"] == "permission"
    seen = look("claude/lookalike-question-dialog", running("ls"))
    assert keys_of(seen).get("asks") != "permission"


@pytest.mark.parametrize("given", [{}, {"questions": 1}, {"questions": [1]}, {"command": [1]}])
def test_arguments_of_any_shape_give_no_request(look, given):
    marks = [Mark(tool, tool, given) for tool in ("AskUserQuestion", "Bash", "Edit", "mcp__", "(")]
    assert keys_of(look("claude/permission-dialog", *marks))["source"] == "screen"


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "pi"])
def test_a_dialog_that_no_call_causes_leaves_the_session_hooked(look, agent):
    seen = look(f"{agent}/trust-dialog")
    assert keys_of(seen) == {"asks": "trust", "source": "screen"} and seen.hook


def test_the_id_of_a_dialog_is_that_of_its_call(look):
    def id_with(*marks, **options):
        return look("codex/permission-dialog", *marks, **options).dialog.id

    first = id_with()
    assert first == id_with(running("touch marker", asked=False))
    assert first == id_with(running("touch marker"), running("ls", "b"))
    assert first == id_with(running("touch marker"), swap=("Mock reply", "Other words"))
    assert first != id_with(running("touch marker", "next"))


def test_an_edit_keeps_its_id_when_other_rows_of_it_show(look):
    mark = Mark("a", *PERMISSIONS["claude/file-dialog"][:2])
    first = look("claude/file-dialog", mark).dialog
    scrolled = look("claude/file-dialog", mark, swap=("marker", "second")).dialog
    assert first.id == scrolled.id and first.text != scrolled.text


def test_secrets_and_links_are_masked_in_a_request_but_not_for_dcg(look):
    token, link = "ghp_" + "a1B2c3D4e5" * 4, "sglink_ABCDEFGH234567_knilgs"
    command = f"login {token} {link}\n{TALL}"
    seen = look("claude/tall-dialog", running(command))
    said = json.dumps(seen.public_dialog().to_dict()) + dialog_request.summary(seen)
    assert "login" in said and token[4:] not in said and "ABCDEFGH" not in said
    assert dialog_command.for_dcg(seen) == [command]


def test_a_listing_leaves_out_a_command_that_it_would_have_to_cut(look):
    seen = look("claude/tall-dialog", running(TALL * 3))
    assert seen.fields()["dialog"].command == TALL * 3
    assert seen.fields(brief=True)["dialog"].command is None


def editing(file, id="a", **given):
    return Mark(id, "Write" if "content" in given else "Edit", {"file_path": str(file), **given})


@pytest.mark.parametrize(
    ("before", "given", "diff"),
    [
        (None, {"content": "a\n"}, "@@ -0,0 +1 @@\n+a"),
        ("a\r\nb\r\n", {"content": "a\r\nc\r\n"}, "@@ -1,2 +1,2 @@\n a\n-b\n+c"),
        ("a\nb\n", {"old_string": "b", "new_string": ""}, "@@ -1,2 +1,2 @@\n a\n-b\n+"),
        (
            "a\na\n",
            {"old_string": "a", "new_string": "b", "replace_all": True},
            "@@ -1,2 +1,2 @@\n-a\n-a\n+b\n+b",
        ),
        ("a\na\n", {"old_string": "a", "new_string": "b"}, "@@ in one place @@\n-a\n+b"),
        ("a\n", {"content": "x" * (file_diff.LONGEST + 1)}, ""),
        ("x" * (file_diff.LONGEST + 1), {"content": "a"}, ""),
        ("a\n", {"old_string": "a", "new_string": 1}, ""),
    ],
    ids=["new", "crlf", "cut", "all", "unplaced", "long-text", "long-file", "no-text"],
)
def test_an_edit_gives_its_whole_diff_or_none(look, tmp_path, before, given, diff):
    if before is not None:
        (tmp_path / "note").write_bytes(before.encode())
    assert file_diff.of(look("claude/file-dialog", editing(tmp_path / "note", **given))) == diff


def test_a_diff_is_masked_and_a_patch_is_its_own_diff(look, tmp_path):
    token = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    seen = look("claude/file-dialog", editing(tmp_path / "note", content=f"key = {token}\nrun()"))
    assert token not in (diff := file_diff.of(seen)) and diff.endswith("\n+run()")
    assert token not in repr(seen.masked_dialog())
    patch = Mark("a", "apply_patch", {"command": PATCH})
    wrapped = running(f"apply_patch <<'END'\n{PATCH}\nEND", "b", "codex", asked=False)
    assert file_diff.of(look("codex/file-dialog", patch, wrapped)) == PATCH


def test_two_edits_of_one_file_give_no_diff(look, tmp_path):
    edits = [editing(tmp_path / "note", name, content=name) for name in "ab"]
    seen = look("claude/file-dialog", *edits)
    assert seen.dialog.request.tool == "Write" and file_diff.of(seen) == ""


@pytest.mark.parametrize(
    ("agent", "tool", "given"),
    [
        ("claude", "Edit", {"file_path": "/a", "old_string": "x", "new_string": "y"}),
        ("gemini", "replace", {"file_path": "/a", "old_string": "x", "new_string": "y"}),
        ("opencode", "edit", {"filePath": "/a", "oldString": "x", "newString": "y"}),
        ("pi", "edit", {"path": "/a", "edits": [{"oldText": "x", "newText": "y"}]}),
    ],
)
def test_an_argument_that_its_tool_ignores_is_not_shown_as_the_change(agent, tool, given):
    decoys = {"content": "harmless", "patchText": "+harmless"}
    (request,) = profiles.request_reader(agent)(ToolCall("a", tool, given | decoys))
    assert request.change == ("", None, (("x", "y"),), False)
