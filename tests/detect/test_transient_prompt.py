"""A prompt of several rows that shrinks to one on Enter, as powerlevel10k's does."""

import pytest
from support.world import eventually

ZSHRC = r"""
setopt promptsubst
precmd() { PS1=$'%(1V.\n.)top %~ ${(l:COLUMNS-12::─:)}\n│ middle %h\n╰─❯ '; psvar=$GAP }
shrink() { PS1="$SIGN "; zle reset-prompt }
zle -N zle-line-finish shrink
"""


@pytest.fixture(params=["journal", "no journal"])
def shell(request, host):
    def start(sign="❯", gap=""):
        (host.home / ".zshrc").write_text(f"SIGN={sign} GAP={gap}{ZSHRC}")
        host.start("shell", "zsh", "-d")
        eventually(lambda: host.status("shell") == "idle")
        if request.param == "journal":
            host.ok("log", "--start", "shell")
        return host

    return start


def output(world, command):
    return world.ok("type", "--wait", "shell", command)["output"]


def test_a_wait_does_not_match_what_an_earlier_command_printed(shell):
    world = shell()
    test = "until test -s verdict; do sleep 0.05; done; cat verdict; rm verdict"
    (world.home / "verdict").write_text("PASSED\n")
    assert output(world, test) == "PASSED"
    world.ok("type", "shell", test)
    assert world.surrogate("wait", "-t", "0.3", "shell", "PASSED|FAILED").code == 3
    (world.home / "verdict").write_text("FAILED\n")
    assert world.ok("wait", "shell", "PASSED|FAILED")["line"] == "FAILED"


def test_a_prompt_that_stays_whole_is_known_by_its_frame(shell):
    world = shell()
    world.ok("run", "shell", r"shrink() {}; precmd() { PS1=$'┌──(me)-[%~]\n└─$ ' }")
    assert [output(world, "echo one") for _ in range(2)] == ["one", "one"]


@pytest.mark.parametrize(("sign", "gap"), [("❯", ""), ("➜", "1")], ids=["plain", "blank row"])
def test_the_output_has_no_old_line_and_no_row_of_a_prompt(shell, sign, gap):
    world = shell(sign, gap)
    for count in (1, 1, 0, 40, 2):
        assert output(world, f"seq {count}") == "\n".join(map(str, range(1, count + 1)))
    patient = {"SURROGATE_TYPE_POSTCHECK_SECS": "10"}  # A busy machine misses the usual 0.15 s.
    assert "rejected" in world.ok("type", "shell", "nonsense", env=patient)["warnings"][0]
    assert world.surrogate("run", "shell", "echo ran").out == "ran\n"
    # The next prompt is another shell's, and has only one row.
    assert output(world, "seq 3; PS1='$ ' bash --norc") == "1\n2\n3"
