"""A write that fails midway is never reported as `none`, and no caller's variable steers one."""

import subprocess
import sys

import pytest
from support.world import eventually

from surrogate.system import programs

TEXT = "".join(f"{number:04}-" for number in range(800))


def after_a_paste(world, tools, then, on=1):
    """Make tmux run this shell command once its paste number `on` is done."""
    count = world.path / "pastes"
    world.script(
        "tmux",
        f'case " $* " in *" load-buffer "*) echo >>{count} ;; *) exec {tools}/tmux "$@" ;; esac\n'
        f'[ "$(wc -l <{count})" = {on} ] || exec {tools}/tmux "$@"\n{then}',
    )


def is_in_doubt(done):
    return (done.code, done.json["delivery"]) == (5, "unconfirmed")


def test_a_tmux_client_that_loses_its_server_after_the_paste(world, tools):
    target = world.recorder()
    lost = f'{tools}/tmux "$@" >/dev/null; echo "lost server" >&2; exit 1'
    after_a_paste(world, tools, lost)
    assert is_in_doubt(done := world.surrogate("--json", "send", "target", "x")), done
    assert eventually(target.received) == b"x"


@pytest.mark.each_case
@pytest.mark.parametrize("failure", ["printf '\\n\\n'", 'echo "can\'t find pane" >&2; exit 1'])
def test_a_bridge_that_fails_at_a_later_piece(make_world, tools, failure):
    """An empty line is the answer to a late format, which would make the gate try again."""
    world = make_world(host="zmx", zmx="0.4.1")
    target = world.recorder()
    after_a_paste(world, tools, failure, on=2)
    assert is_in_doubt(done := world.surrogate("--json", "type", "target", TEXT)), done
    received = eventually(target.received).decode()
    assert TEXT.startswith(received) and received != TEXT


def test_a_zmx_send_that_is_killed_after_it_has_sent(make_world):
    world = make_world(host="zmx", zmx="0.7.0")
    target = world.recorder()
    real = (world.bin / "zmx").rename(world.bin / "real-zmx")
    world.script("zmx", f'{real} "$@"; status=$?; [ "$1" = send ] && kill -TERM $$; exit $status')
    assert is_in_doubt(done := world.surrogate("--json", "send", "target", "x")), done
    assert eventually(target.received) == b"x"


def test_a_callers_python_variables_do_not_reach_the_helpers_of_an_isolated_install(world):
    (world.home / "pickle.py").write_text("raise SystemExit('the wrong module')")
    command = sys.executable, "-I", "-m", "surrogate", "new", "--name", "made"
    done = world.call(*command, env={"PYTHONPATH": ":/nonexistent"})
    assert done.code == 0 and world.status("made") == "idle", done


def test_where_sh_is_bash_the_callers_options_and_functions_do_not_steer_a_write(tools):
    _, *wrapper = programs._with_timeout(["false"], 60, ())
    env = {"PATH": str(tools), "SHELLOPTS": "errexit", "BASH_FUNC_false%%": "() { true; }"}
    done = subprocess.run(
        ["sh", *wrapper], executable=tools / "bash", env=env, start_new_session=True, timeout=30
    )
    assert done.returncode == 1
