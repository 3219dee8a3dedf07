"""The shell block: in real shells on real terminals, and as bytes in rc files."""

import shutil
import sys

import pytest
from support.shell_block import (
    PROGRAM,
    PROMPT,
    RC,
    at_prompt,
    set_up,
    starts,
    terminal,
    write,
)
from support.world import eventually

each_shell = pytest.mark.parametrize("shell", RC)


def sessions(world):
    return world.ok("list")["sessions"]


def in_session(start):
    return "ZMX_SESSION" in start["env"] or "TMUX" in start["env"]


@each_shell
def test_an_agent_gets_a_session_with_its_arguments_folder_and_environment(host, shell):
    host.env["ONLY_THE_SERVER"] = "1"
    host.start("earlier", "sleep", "600")
    del host.env["ONLY_THE_SERVER"]
    folder = host.home / "a #{pid} 'b';"
    folder.mkdir()
    set_up(host, shell)
    value = 'it\'s "$HOME" \\ ;\nsecond line'
    person = at_prompt(host, shell, AWKWARD=value, LONG="x" * 20_000, ZMX_SESSION="earlier")
    person.press("""cd a*; claude "two words" '' ';' 'a;' '#{pid}' "it's" '$HOME' é "$AWKWARD" """)
    person.press('"$LONG" stay\r')

    (start,) = starts(host)
    words = ["two words", "", ";", "a;", "#{pid}", "it's", "$HOME", "é", value, "x" * 20_000]
    assert start["args"] == [*words, "stay"]
    assert start["cwd"] == str(folder)
    assert start["env"]["AWKWARD"] == value
    assert "ONLY_THE_SERVER" not in start["env"]
    (made,) = [session for session in sessions(host) if session["session"] != "earlier"]
    assert (made["host"], made["attached"], made["ui_hint"]) == (host.host, True, "agent")
    if host.host == "tmux":
        marks = host.tmux("list-sessions", "-F", "#{session_name}=#{@surrogate}").split()
        assert marks == [f"{made['session']}=1", "earlier="]


@each_shell
def test_a_quick_program_leaves_its_output_and_status(host, shell):
    set_up(host, shell)
    person = at_prompt(host, shell)
    person.press(f"claude --version; echo status={'$status' if shell == 'fish' else '$?'}\r")
    person.sees("last words\r\nstatus=3")
    assert [in_session(start) for start in starts(host)] == [True]
    assert not list(host.path.glob("surrogate.*"))


def test_a_program_that_is_no_agent_gets_a_journal_from_its_first_byte(host):
    write(host, ".config/surrogate/shell.conf", 'SURROGATE_SHELL_COMMANDS="claude build"\n')
    # It outlasts its flood. Of one that ends in a flood, zmx may rightly leave a note of a gap.
    host.script("build", "echo first; seq 5000; until [ -e ~/go ]; do sleep 0.1; done; echo last")
    set_up(host, "bash")
    person = at_prompt(host, "bash")
    person.press("claude; build; echo fin$?\r")
    (row,) = eventually(lambda: host.ok("log")["journals"], 40)
    eventually(lambda: "5000" in host.ok("log", row["session"])["text"], 40)
    (host.home / "go").touch()
    person.sees("fin0", 40)
    kept = host.ok("log", row["session"], "--all")["text"].split()
    assert row["session"].startswith("build-")
    assert kept == ["first", *map(str, range(1, 5001)), "last"]


@each_shell
def test_mode_all_gives_each_shell_a_journal(host, shell):
    set_up(host, shell, "--mode", "all")
    person = at_prompt(host, shell)
    name = sessions(host)[0]["session"]
    person.press("expr 40 + 2\r")
    eventually(lambda: "\n42\n" in host.ok("log", name)["text"])
    assert host.ok("log", name)["source"] == "journal"


def test_an_agent_outlives_a_detach_takes_messages_and_can_be_swept(host):
    (_, events), agent = host.agent_command("agent")
    host.ok("shell-setup", "--install")
    write(host, ".bashrc", PROMPT["bash"] + (host.home / ".bashrc").read_text())
    person = at_prompt(host, "bash")
    person.press(f"claude {events}; echo status=$?\r")
    person.sees("──")
    host.detach(person)
    person.sees("status=0")
    (name,) = [session["session"] for session in sessions(host)]
    eventually(lambda: host.ok("stale", "--older-than", "1s")["count"] == 1)
    host.ok("type", "--message", name, "still there?")
    assert "still there?" in eventually(agent.submitted)[0]


@each_shell
def test_pipes_scripts_and_the_switch_are_left_alone(world, shell):
    set_up(world, shell)
    person = at_prompt(world, shell)
    lines = ["claude -p x | cat", "echo x | claude", "claude >out", "SURROGATE_NO_ZMX=1 claude"]
    lines.append(f"{shell} -c claude")
    if shell != "fish":  # which runs no function in the background
        lines.append("claude &")
    person.press("; ".join(lines) + "\r")
    assert [in_session(start) for start in starts(world, len(lines))] == [False] * len(lines)


@each_shell
def test_nothing_is_wrapped_twice_even_with_the_variables_cleared(host, shell):
    set_up(host, shell)
    host.start("mine", "env", "-u", "ZMX_SESSION", "-u", "TMUX", "-u", "TMUX_PANE", shell)
    eventually(lambda: "ready>" in host.screen("mine"))
    host.ok("type", "mine", "claude stay")
    assert not in_session(starts(host)[0])
    assert [session["session"] for session in sessions(host)] == ["mine"]


@pytest.mark.each_host
@each_shell
def test_mode_all_gives_each_shell_one_session(host, shell):
    set_up(host, shell, "--mode", "all")
    person = at_prompt(host, shell)
    person.press("claude stay\r")
    assert in_session(starts(host)[0])
    assert len(sessions(host)) == 1
    person.press("\r")
    eventually(lambda: sessions(host)[0]["ui_hint"] == "shell")
    person.press("exit\r")
    eventually(lambda: not host.processes())  # the outer shell ends too


@each_shell
def test_mode_all_leaves_a_shell_with_a_command_alone(world, shell):
    set_up(world, shell, "--mode", "all")
    terminal(world, shell, "-i", "-c", "claude")
    assert not in_session(starts(world)[0])


@each_shell
def test_zmx_attach_does_not_see_the_present_session(make_world, shell):
    world = make_world()
    set_up(world, shell)
    world.script("zmx", 'exec claude "$@"')
    line = "export ZMX_SESSION=outer; zmx attach inner; zmx list"
    world.call(shell, "-i", "-c", line)
    assert [start["env"].get("ZMX_SESSION") for start in starts(world, 2)] == [None, "outer"]


@each_shell
def test_a_leaked_zmx_session_is_dropped(world, shell):
    set_up(world, shell)
    at_prompt(world, shell, ZMX_SESSION="elsewhere").press("claude | cat\r")
    assert "ZMX_SESSION" not in starts(world)[0]["env"]


@pytest.mark.parametrize("mode", ["commands", "all"])
def test_a_broken_host_costs_neither_the_shell_nor_the_program(world, mode):
    set_up(world, "bash", "--mode", mode)
    world.script("tmux", "exit 1")
    person = at_prompt(world, "bash")
    person.press("claude once\r")
    person.sees("tmux did not start a session")
    assert [start["args"] for start in starts(world)] == [["once"]]


@each_shell
def test_a_shell_starts_no_python_and_starts_with_surrogate_gone(world, shell):
    set_up(world, shell)
    for name in ("python", "python3", "surrogate"):
        world.script(name, f"touch {world.path}/ran")
    before = world.call(shell, "-i", "-c", "claude")
    shutil.rmtree(world.home / ".local/share/surrogate")
    after = world.call(shell, "-i", "-c", "claude")
    assert (before.code, before.out) == (after.code, after.out) == (3, "last words\n")
    assert "surrogate" not in after.err
    assert not (world.path / "ran").exists()


@each_shell
def test_shell_conf_chooses_the_programs_and_an_awkward_data_folder_works(world, shell):
    world.env["XDG_DATA_HOME"] = str(world.path / "it's a \\ $folder")
    write(world, ".config/surrogate/shell.conf", b"\xef\xbb\xbfSURROGATE_SHELL_COMMANDS=my-aid\r\n")
    set_up(world, shell)
    world.script("my-aid", PROGRAM, sys.executable)
    at_prompt(world, shell).press("claude; my-aid\r")
    assert [in_session(start) for start in starts(world, 2)] == [False, True]


def test_a_bad_name_in_shell_conf_changes_nothing(world):
    write(world, ".config/surrogate/shell.conf", "\nSURROGATE_SHELL_COMMANDS='pi $(id)'\n")
    done = world.surrogate("shell-setup", "--install")
    assert done.code == 1
    assert "shell.conf line 2, SURROGATE_SHELL_COMMANDS" in done.err
    assert not (world.home / ".bashrc").exists()


@pytest.mark.parametrize("content", [b"", b"a=1\n", b"a=1", b"a=1\r\n\r\n", b"# caf\xe9\n"])
def test_uninstalling_gives_back_the_same_bytes(world, content):
    rc = write(world, ".bashrc", content)
    world.ok("shell-setup", "--install")
    once = rc.read_bytes()
    world.ok("shell-setup", "--install", "--mode", "all")
    world.ok("shell-setup", "--install")
    assert rc.read_bytes() == once != content
    assert (world.home / ".bashrc.surrogate-backup").read_bytes() == content
    world.ok("shell-setup", "--uninstall")
    assert rc.read_bytes() == content
    assert [path for path in world.home.rglob("*") if path.is_file()] == [rc]


def test_a_linked_rc_file_keeps_its_link_its_mode_and_later_lines(world):
    real = write(world, "dotfiles/bashrc", "a=1")
    real.chmod(0o664)
    (world.home / ".bashrc").symlink_to("dotfiles/bashrc")
    world.ok("shell-setup", "--install")
    assert ">>> surrogate" in real.read_text()
    real.write_text(real.read_text() + "b=2\n")
    world.ok("shell-setup", "--uninstall")
    assert (world.home / ".bashrc").is_symlink()
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("a=1\nb=2\n", 0o664)


def test_a_block_without_its_end_is_named_and_nothing_is_changed(world):
    rc = write(world, ".zshrc", "a=1\n# >>> surrogate >>>\nb=2\n")
    for action in ("--install", "--uninstall"):
        assert ".zshrc line 2" in world.surrogate("shell-setup", action).err
    assert rc.read_text() == "a=1\n# >>> surrogate >>>\nb=2\n"
    assert not (world.home / ".bashrc").exists()


def test_show_changes_nothing_and_check_follows_the_configuration(world):
    assert (
        "commands claude codex gemini opencode pi"
        in world.call("surrogate-shell-setup", "--show").out
    )
    assert not list(world.home.iterdir())
    assert world.surrogate("shell-setup", "--check").code == 1
    world.ok("shell-setup", "--install", "--mode", "all")
    assert world.ok("shell-setup", "--check")["mode"] == "all"
    world.ok("shell-setup", "--install")
    write(world, ".config/surrogate/shell.conf", "SURROGATE_SHELL_COMMANDS=pi\n")
    assert "out of date" in world.surrogate("shell-setup", "--check").out


@pytest.mark.parametrize("words", [[], ["--install", "--show"], ["--install", "--mode", "some"]])
def test_bad_usage(world, words):
    assert world.surrogate("shell-setup", *words).code == 2
    assert not list(world.home.iterdir())
