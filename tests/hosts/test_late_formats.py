"""From 3.7, tmux gives up on a format after 100 ms and takes the rest of it for empty."""

import pytest

from surrogate.hosts.tmux import server

# With three windows these loops would run for hours, so they always use up the time.
USES_UP_TIME = "#{?" + "#{W:" * 25 + "}" * 25 + ",,}"


def test_a_late_check_never_passes(world):
    if server.version_in(world.tmux("-V")) < (3, 7):
        pytest.skip("this tmux has no time limit")
    world.recorder()
    for _ in range(2):
        world.tmux("new-window", "-d", "cat")
    assert world.tmux("display-message", "-p", f"#{{==:#{{?1{USES_UP_TIME},,}},b}}") == "1\n"
    late = server.equal(f"#{{?1{USES_UP_TIME},,}}", "b")
    assert world.tmux("display-message", "-p", late) == "0\n"


@pytest.mark.parametrize("word", ["list-panes", "capture-pane"])
@pytest.mark.parametrize(("times", "code"), [(2, 0), (9, 1)])
def test_an_empty_answer_is_asked_for_again_and_is_no_ended_session(
    world, tools, word, times, code
):
    world.recorder()
    count = world.path / "count"
    world.script(
        "tmux",
        f'case " $* " in *" {word} "*) echo >>{count} ;; *) exec {tools}/tmux "$@" ;; esac\n'
        f'[ "$(wc -l <{count})" -gt {times} ] && exec {tools}/tmux "$@"\n'
        f"{tools}/tmux \"$@\" | sed '1s/.*//'",
    )
    done = world.surrogate("--json", "read", "target")
    assert done.code == code, done
    assert done.error == "unresponsive" if code else "recording" in done.json["text"]


def test_an_empty_line_in_a_windows_name_is_no_late_format(world):
    world.recorder()
    if world.call("tmux", "new-session", "-d", "-s", "odd", "-n", "a\n\nb", "cat").code:
        pytest.skip("this tmux takes no such name")
    assert {row["session"] for row in world.ok("list")["sessions"]} == {"odd", "target"}
