"""A user's tmux hook that fails makes tmux exit with an error, although its command worked."""

import re

import pytest
from support.world import eventually

from surrogate.hosts.tmux.server import version_in

FAILING = ["refresh-client -S", "select-pane -t nowhere", "run-shell 'exit 3'"]


def break_hooks(world, command):
    """Make every hook that follows a command fail."""
    hooks = set(re.findall(r"(?m)^after-[a-z-]+", world.tmux("show-hooks", "-g")))
    hooks -= {"after-set-hook", "after-queue"}
    assert {"after-kill-pane", "after-new-window", "after-paste-buffer"} <= hooks
    world.tmux(*[word for hook in hooks for word in ("set-hook", "-g", hook, command, ";")][:-1])


@pytest.mark.parametrize("command", FAILING)
def test_every_verb_is_judged_by_what_happened(world, command):
    if "run-shell" in command and version_in(world.tmux("-V")) < (3, 6):
        pytest.skip("this tmux shows a failed command in a pane, and not to its caller")
    target = world.recorder("target", "echo")
    screen = world.ok("read", "target")["text"]
    break_hooks(world, command)

    assert world.ok("read", "target")["text"] == screen
    typed = world.ok("type", "target", "hello")
    target.expect(b"hello\r")
    assert all("a hook in your tmux configuration" in each for each in typed["warnings"])

    world.ok("new", "--name", "job", "--", "sh", "-c", "echo once >>count; echo said; exec cat")
    assert world.ok("log", "job")["text"] == "said"
    world.ok("restart", "--force", "job")
    eventually(lambda: (world.home / "count").read_text() == "once\n" * 2)
    assert world.ok("prune-sessions", "job")["count"] == 1
    assert world.surrogate("list", "--bare").out == "target\n"
    assert {record["decision"] for record in world.records()}.isdisjoint({"fail", "deny"})


def test_a_paste_that_tmux_rejects_is_not_taken_for_a_failing_hook(world, tools):
    target = world.recorder("target", "echo")
    spoil = """for word; do shift; set -- "$@" "$(printf %s "$word" | sed 's/-r -d/-Z/g')"; done"""
    wrapper = world.script("tmux", f'{spoil}; exec {tools}/tmux "$@"')
    done = world.surrogate("--json", "send", "target", "x")
    assert (done.code, done.json["delivery"]) == (1, "none"), done
    wrapper.unlink()
    assert not world.tmux("list-buffers")
    target.expect_nothing()
