"""libtmux makes tmux sessions and bridges, within the rules that hold for every other program."""

import json
import sys

import pytest
from support.world import eventually

CREATE = """
import json, logging, os, sys
from pathlib import Path
from surrogate.hosts.tmux import creation
from surrogate.hosts.tmux.server import Server
from surrogate.model.settings import Settings

class Everything(logging.Formatter):
    def format(self, record):
        return f"{record.name} {record.getMessage()} {vars(record)}"

logging.basicConfig(level=logging.DEBUG)
logging.root.handlers[0].setFormatter(Everything())
settings = Settings(json.loads(sys.argv[1]), Path.home(), "/")
plan = creation.Plan("made", ["sh", "-c", "cat", "hunter2"], "/", 80, 24, settings.environment, {})
print(creation.create(Server(settings), plan).pid)
"""


def shown(world, name, variable):
    said = world.tmux("display-message", "-p", "-t", f"={name}:", f"#{{{variable}}}")
    return said.removesuffix("\n")


def imports_libtmux(world, *arguments):
    """Whether the command does, or a Python that it starts."""
    note = world.path / "imported"
    note.unlink(missing_ok=True)
    hook = f"lambda event, it: event == 'import' and it[0] == 'libtmux' and open('{note}', 'w')"
    (world.path / "sitecustomize.py").write_text(f"import sys; sys.addaudithook({hook})")
    command = [sys.executable, "-m", "surrogate", *arguments]
    done = world.call(*command, env={"PYTHONPATH": str(world.path)})
    assert done.code == 0, done
    return note.exists()


@pytest.mark.parametrize("name", ["#{pane_id} #S ##", "two\nlines", "a␞b", "ends;"])
def test_a_folder_and_a_command_stay_text(world, name):
    (folder := world.home / name).mkdir()
    words = ["ends;", ";", "#{pane_id}", "$HOME 'a' \\", "", "-t"]
    save = "import json, os, sys; json.dump([os.getcwd(), *sys.argv[2:]], open(sys.argv[1], 'w'))"
    file = world.path / "seen"
    command = [sys.executable, "-c", save, str(file), *words]
    world.ok("new", "--name", "made", "--", *command, cwd=folder)
    assert json.loads(eventually(lambda: file.exists() and file.read_text())) == [
        str(folder),
        *words,
    ]
    assert shown(world, "made", "session_path") == str(folder)


def test_the_users_configuration_neither_ends_nor_shrinks_a_new_session(world):
    world.recorder("mine")
    world.attach("mine")
    for option in ("destroy-unattached on", "history-limit 5", "default-shell /usr/bin/false"):
        world.tmux("set-option", "-g", *option.split())
    inside = {"TMUX": shown(world, "mine", "socket_path") + ",0,0", "TMUX_PANE": "%0"}
    world.ok("new", "--name", "made", "--", "cat", env=inside)
    sizes = [shown(world, "made", name) for name in ("session_windows", "history_limit")]
    assert sizes == ["1", "50000"]
    assert "destroy-unattached" not in world.tmux("show-options", "-t", "=mine:")


def test_a_command_that_tmux_rejects_leaves_no_session(world, tools):
    world.recorder("other")
    world.script("tmux", f'case "$*" in *new-window*) exit 1;; esac; exec {tools}/tmux "$@"')
    done = world.surrogate("--json", "new", "--name", "made", "--", "echo", "x" * 20_000)
    assert (done.code, done.error) == (1, "host"), done
    assert world.surrogate("list", "--bare").out == "other\n"
    assert "xxx" not in "".join(file.read_text() for file in world.state.glob("sessions/*"))


def test_each_tmux_call_has_the_settings_environment_and_is_logged_without_arguments(world, tools):
    calls = world.path / "calls"
    world.script("tmux", f'echo "$GIVEN" >> {calls}\nexec {tools}/tmux "$@"')
    given = json.dumps({**world.env, "GIVEN": "by the settings"})
    elsewhere = {"TMUX": f"{world.path}/no-such-socket,0,0", "GIVEN": "by the process"}
    done = world.call(sys.executable, "-c", CREATE, given, env=elsewhere)
    assert calls.read_text().splitlines() == ["by the settings"] * 2, done
    assert [line.split()[:2] for line in done.err.splitlines()] == [["surrogate", "tmux"]]
    assert "hunter2" not in done.err
    assert done.out.strip() == shown(world, "made", "pane_pid")


def test_only_making_a_session_or_a_bridge_imports_libtmux(make_world):
    world = make_world(host="zmx", zmx="0.4.1")
    target = world.recorder("target", "echo")
    assert imports_libtmux(world, "new", "--host", "tmux", "--", "cat")
    assert imports_libtmux(world, "bridge", "target")
    for verb in (["list"], ["status"], ["type", "target", "hello"], ["prune-bridges", "--all"]):
        assert not imports_libtmux(world, *verb), verb
    target.expect(b"hello\r")


def test_a_server_that_is_too_old_starts_no_program(world, tools):
    world.recorder("other")
    as_old = f'{tools}/tmux "$@" | sed "s/^\\(session [^ ]*\\) .*/\\1 3.1c/"'
    world.script("tmux", f'case "$*" in *new-session*) {as_old};; *) exec {tools}/tmux "$@";; esac')
    done = world.surrogate("--json", "new", "--name", "made", "--", "touch", "ran")
    assert "too old" in done.json["error"]["message"], done
    assert world.surrogate("list", "--bare").out == "other\n"
    assert not (world.home / "ran").exists()
