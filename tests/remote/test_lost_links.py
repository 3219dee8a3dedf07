"""A link that is lost never doubles an action, and never hides one."""

import json
import shutil
import signal
import sys
import time

import pytest
from support.machine import write_machines
from support.world import eventually, json_lines

from remote.requests import as_far_end, request
from surrogate.remote import wire


@pytest.fixture
def build(world, serve_ssh):
    return serve_ssh(world, cuttable=True)


def lose_next_answer(world, far):
    """The next far end does all its work, but only its greeting gets back."""
    once = far.path / "lose"
    lossy = f'if rm {once} 2>/dev/null; then surrogate "$@" | {{ head -n 2; cat >/dev/null; }}'
    script = far.script("lossy", f'{lossy}; else exec surrogate "$@"; fi')
    write_machines(world, build={"command": str(script)})
    once.touch()
    return once


class Hold:
    """The far end's next tmux call with this word waits until it is let go."""

    def __init__(self, far, tools, word):
        self._held, self._go = far.path / "held", far.path / "go"
        wait = f"mkdir {self._held} 2>/dev/null && until [ -e {self._go} ]; do sleep 0.02; done"
        far.script("tmux", f'case "$*" in *{word}*) {wait};; esac; exec {tools}/tmux "$@"')

    def reached(self):
        eventually(self._held.exists, 30)

    def let_go(self):
        self._go.touch()


def begin(world, *words):
    return world.spawn("surrogate", "--json", *words)


def end_of(call):
    return json.loads(call.communicate(timeout=90)[0])


def outcomes(world):
    return [(each["id"], each["action"], each["outcome"]) for each in world.ok("audit")["actions"]]


def test_a_lost_answer_is_had_again_and_nothing_is_done_twice(world, far):
    script, agent = far.launcher("worker")
    far.shell()
    target = far.recorder()

    def settled(*words):
        once = lose_next_answer(world, far)
        done = world.ok(*words)
        assert not once.exists() and not done.get("repeated"), words
        return done

    settled("new", "--machine", "build", "--name", "worker", "--", script)
    assert settled("type", "--wait", "worker@build", "MOCK:SAY=hi")["reply"] == "hi"
    assert settled("run", "shell@build", "echo x >> lines; cat lines")["output"] == "x"
    settled("send", "target@build", "a")
    settled("type", "--key", "k", "target@build", "b")
    settled("submit", "target@build")
    target.expect(b"ab\r\r")
    assert agent.messages() == ["MOCK:SAY=hi"]
    assert [each[:2] for each in outcomes(world)] == [each[:2] for each in outcomes(far)]


@pytest.mark.slow
def test_the_other_verbs_are_settled_too(world, far):
    agent = far.new_agent()

    def settled(*words):
        lose_next_answer(world, far)
        return world.ok(*words)

    dialog = world.surrogate("--json", "type", "--wait", "agent@build", "MOCK:TOOL=a MOCK:THEN=b")
    queued = settled("type", "--queue", "agent@build", "later")
    assert far.ok("queue")["count"] == 1
    assert settled("queue", "--cancel", queued["id"])["cancelled"] == queued["id"]
    settled("answer", "agent@build", "1", "--dialog", dialog.json["dialog"]["id"])
    assert len(agent.harm()) == 1
    assert settled("rename", "agent@build", "w")["previous_alias"] == dialog.json["alias"]
    settled("restart", "--force", "w@build")
    assert len(agent.starts()) == 2
    assert settled("prune-sessions", "w@build")["count"] == 1
    assert [each[:2] for each in outcomes(world)] == [each[:2] for each in outcomes(far)[1:]]


def test_a_refusal_is_had_again(world, far):
    agent = far.agent()
    agent.open_dialog()
    lose_next_answer(world, far)
    assert world.refused("type", "agent@build", "x") == "dialog"
    assert len(far.records()) == 1 and outcomes(world) == outcomes(far)


def test_a_cut_in_the_middle_of_a_paste(world, build, far, tools):
    agent, hold = far.agent(), Hold(far, tools, "load-buffer")
    call = begin(world, "type", "--wait", "agent@build", "MOCK:SAY=whole")
    hold.reached()
    build.cable.cut()
    eventually(lambda: len(build.far_ends()) == 2)
    hold.let_go()
    done = end_of(call)
    assert (done["delivery"], done["reply"]) == ("confirmed", "whole")
    assert agent.messages() == ["MOCK:SAY=whole"] and outcomes(world) == outcomes(far)


@pytest.mark.parametrize("loss", ["cut", pytest.param("strand", marks=pytest.mark.slow)])
def test_a_wait_goes_on_over_a_new_link(world, build, far, loss):
    far.shell()
    line = "echo x >> lines; until [ -e go ]; do sleep 0.05; done; cat lines"
    call = begin(world, "run", "-t", "80", "shell@build", line)
    eventually(lambda: len(world.records()) == 2)
    (first,) = build.far_ends()
    getattr(build.cable, loss)()
    eventually(lambda: build.logins() == 2 and first not in build.far_ends(), 60)
    (far.home / "go").touch()
    assert end_of(call)["output"] == "x"
    assert outcomes(world) == outcomes(far)


@pytest.mark.slow
def test_a_link_that_stays_down_gives_exit_5(world, build, far, tools):
    agent, hold = far.agent(), Hold(far, tools, "load-buffer")
    call = begin(world, "type", "--key", "k", "agent@build", "once")
    hold.reached()
    build.cable.is_down = True
    build.cable.cut()
    hold.let_go()
    done = end_of(call)
    assert (call.returncode, done["delivery"]) == (5, "unconfirmed")
    assert outcomes(world) == [(done["id"], "type", "failed: unconfirmed")]
    build.cable.is_down = False
    assert "confirmed" in world.follow(done["next"][0])
    assert world.ok("type", "--key", "k", "agent@build", "once")["id"] == done["id"]
    assert agent.messages() == ["once"]


@pytest.mark.parametrize("words", [("send", "target@build", "x"), ("type", "target@build", "x")])
def test_a_far_end_that_is_killed_as_it_types_is_never_asked_to_type_again(
    world, build, far, tools, words
):
    target, hold = far.recorder(), Hold(far, tools, "load-buffer")
    call = begin(world, *words)
    hold.reached()
    build.far_ends()[0].kill()
    hold.let_go()
    assert (end_of(call)["delivery"], call.returncode) == ("unconfirmed", 5)
    assert target.received().count(b"x") <= 1


def test_a_repeat_that_cannot_look_does_not_say_none(world, far, tools):
    target = far.recorder()
    assert as_far_end(far, request("type", session="target", text="once"))["ok"]
    far.script("tmux", "echo 'error of some kind' >&2; exit 1")
    again = as_far_end(far, request("type", number=2, session="target", text="once"))
    assert (again["error"]["code"], again["delivery"]) == ("unconfirmed", "unconfirmed")
    target.expect(b"once\r")


@pytest.mark.parametrize("is_paused", [False, True])
def test_a_repeat_that_misses_its_key_neither_types_nor_logs(far, is_paused):
    target, asked = far.recorder(), {"session": "target", "text": "once"}
    assert as_far_end(far, request("type", **asked))["ok"]
    shutil.rmtree(far.state / "keys")
    if is_paused:
        far.ok("pause")
    before = far.records()
    assert as_far_end(far, request("type", number=2, **asked))["delivery"] == "unconfirmed"
    assert far.records() == before
    target.expect(b"once\r")


def test_both_logs_learn_from_the_transcript_what_a_killed_far_end_did(world, build, far, tools):
    agent = far.agent("agent", "--evidence")
    far_end = "$(ps -o ppid= -p $(ps -o pgid= -p $$))"  # It started this write's process group.
    heard, kill = f"grep -q submit {agent.file}", f"mkdir {far.path}/killed && kill -9 {far_end}"
    after = f"until {heard}; do sleep 0.02; done; {kill}"
    # The second write is the Enter.
    second = f"mkdir {far.path}/pasted 2>/dev/null || {{ {after}; }}"
    far.script("tmux", f'{tools}/tmux "$@" || exit; case "$*" in *load-buffer*) {second};; esac')
    assert world.ok("type", "agent@build", "once")["delivery"] == "confirmed"
    assert (far.path / "killed").exists() and agent.messages() == ["once"]
    assert outcomes(world) == outcomes(far) and outcomes(far)[0][2] == "confirmed"


def test_a_request_that_was_overtaken_does_nothing(far):
    target = far.recorder()
    far.ok("pause")
    asked = {"session": "target", "keys": ["x"]}
    assert as_far_end(far, request("send", number=2, **asked))["delivery"] == "none"
    far.person("surrogate", "resume").sees("resumed")
    assert as_far_end(far, request("send", **asked))["error"]["code"] == "cancelled"
    target.expect_nothing()


def test_a_request_that_comes_again_after_a_day_is_not_run(far):
    target = far.recorder()
    late = {**request("send", number=2, session="target", keys=["x"]), "age": 90_000.0}
    assert as_far_end(far, late)["delivery"] == "unconfirmed"
    target.expect_nothing()


@pytest.mark.parametrize(
    "words",
    [
        ("wait", "-t", "300", "agent@build", "never"),
        ("type", "--wait", "agent@build", "MOCK:SLOW=300"),
        ("handoff", "agent@build"),
        ("events", "agent@build"),
        ("audit", "--follow", "--machine", "build"),
    ],
    ids=lambda words: words[0],
)
def test_the_far_end_stops_when_its_caller_is_killed(world, build, far, words):
    far.agent()
    call = begin(world, *words)
    # Its first sign of life comes after a second, when it has long had its request.
    eventually(lambda: any(each.num_threads() > 1 for each in build.far_ends()), 30)
    eventually(lambda: words[0] not in ("type", "handoff") or far.records())
    call.kill()
    eventually(lambda: not build.far_ends())


def test_ctrl_c_keeps_the_receipt(world, build, far):
    agent = far.agent()
    call = begin(world, "type", "--wait", "agent@build", "MOCK:SLOW=300")
    eventually(lambda: len(world.records()) == 2)
    call.send_signal(signal.SIGINT)
    done = end_of(call)
    assert (call.returncode, done["delivery"], done["id"]) == (
        130,
        "confirmed",
        far.records()[0]["id"],
    )
    eventually(lambda: not build.far_ends())
    assert len(agent.messages()) == 1


def test_a_pause_here_stops_a_message_that_waits_there(world, build, far):
    agent = far.agent()
    far.ok("type", "agent", "MOCK:SLOW=300")
    call = begin(world, "type", "--follow-up", "agent@build", "too late")
    eventually(world.records)
    world.ok("pause")
    done = end_of(call)
    assert (done["error"]["code"], done["delivery"]) in (
        ("paused", "none"),
        ("unconfirmed", "unconfirmed"),  # The pause can come while the request is on its way.
    )
    eventually(lambda: not build.far_ends())
    assert agent.messages() == ["MOCK:SLOW=300"]


@pytest.mark.slow
def test_a_followed_journal_loses_and_doubles_no_line(world, build, far):
    script = "import sys, time\nfor n in range(150): print(n, flush=True); time.sleep(0.03)"
    far.ok("new", "--name", "job", "--", sys.executable, "-c", script + "\ninput()")
    with (world.path / "lines").open("w") as out:
        call = world.spawn("surrogate", "log", "--json", "-f", "--all", "job@build", stdout=out)

    def lines():
        return [n for batch in json_lines(world.path / "lines") for n in batch["text"].split()]

    eventually(lines, 30)
    assert build.cable.cut()
    eventually(lambda: build.logins() == 2 and "149" in lines(), 30)
    far.ok("submit", "job")
    assert call.wait(30) == 0 and lines() == [*map(str, range(150))]


def test_a_repeat_that_cannot_leave_does_not_say_none(world, build, far):
    target = far.recorder()
    first = world.ok("type", "--key", "k", "target@build", "once")
    build.cable.is_down = True
    build.cable.cut()
    again = world.surrogate("--json", "type", "--key", "k", "target@build", "once")
    assert (again.code, again.json["delivery"]) == (5, "unconfirmed") and first["id"] in again.err
    other = world.surrogate("--json", "type", "--key", "other", "target@build", "never")
    assert (other.code, other.json["delivery"]) == (1, "none")
    target.expect(b"once\r")


def test_the_log_tells_later_that_a_request_never_arrived(world, far):
    far.recorder()
    deaf = 'cat >/dev/null | surrogate "$@"'
    write_machines(world, build={"command": str(far.script("deaf", deaf))})
    call = begin(world, "type", "target@build", "lost")
    eventually(world.records)
    call.kill()
    write_machines(world, build={})
    assert "build has not done it" in world.surrogate("audit", "show", world.records()[0]["id"]).err


def test_a_far_log_that_is_gone_does_not_undo_an_action(world, far):
    far.recorder()
    sent = world.ok("send", "target@build", "x")
    far.log.unlink()
    shown = world.ok("audit", "show", sent["id"])
    (warning,) = shown["warnings"]
    assert shown["outcome"] == "sent" and warning.endswith("only this machine's records")


@pytest.mark.slow
def test_the_far_end_leaves_a_silent_caller_and_serves_it_when_it_wakes(world, build, far):
    far.shell()
    line = "echo x >> lines; until [ -e go ]; do sleep 0.05; done; cat lines"
    call = begin(world, "run", "-t", "80", "shell@build", line)
    watching = begin(world, "wait", "-t", "80", "shell@build", "^x$")
    eventually(lambda: len(world.records()) == 2 and len(build.far_ends()) == 2, 30)
    call.send_signal(signal.SIGSTOP)
    (staying,) = eventually(lambda: len(ends := build.far_ends()) == 1 and ends, 60)
    time.sleep(2 * wire.BEAT_INTERVAL)  # The other one would have left by now too.
    assert build.far_ends() == [staying]
    call.send_signal(signal.SIGCONT)
    (far.home / "go").touch()
    assert end_of(call)["output"] == end_of(watching)["line"] == "x"


def test_a_pause_needs_no_note_of_the_call(world, far):
    far.shell()
    far.state.mkdir(parents=True, exist_ok=True)
    (far.state / "calls").touch()
    assert world.surrogate("--json", "send", "shell@build", "x").json["delivery"] == "none"
    world.ok("pause", "--machine", "build")
    assert far.refused("run", "shell", "true") == "paused"
