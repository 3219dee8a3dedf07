"""Behind ssh, only the screen tells which shell `run` has to speak."""

import pytest
from support.world import eventually


def logged_in(world, command):
    world.start("far", "ssh", "-t", "build", command)
    eventually(lambda: world.status("far") == "idle")


def assert_runs(world):
    for _ in range(2):
        done = world.surrogate("run", "far", r"printf '%s\n' 'a b'; sh -c 'exit 3'")
        assert (done.code, done.out) == (3, "a b\n")


def test_fish_takes_commands(host, serve_ssh):
    serve_ssh(host)
    logged_in(host, "fish -C 'set fish_greeting'")
    assert_runs(host)


DISGUISED = {
    "fish": "fish -C 'set fish_greeting; function fish_prompt; echo \"% \"; end'",
    "bash": "PS1='me@box ~> ' bash --norc",
    "zsh": "PS1='me@box ~> ' zsh -f",
    "dash": "PS1='me@box ~> ' dash",
}


@pytest.mark.parametrize("shell", DISGUISED)
def test_a_shell_that_looks_like_another_runs_nothing_at_first_and_then_works(world, build, shell):
    logged_in(world, DISGUISED[shell])
    failed = world.surrogate("--json", "run", "far", "touch made; echo ' ; touch made").json
    assert failed["error"]["code"] == "unconfirmed" and "again" in failed["error"]["message"]
    for way in failed["next"]:
        world.follow(way)
    assert_runs(world)
    assert not (build.world.home / "made").exists()
