"""Every outcome says what was typed, and every refusal is logged as one."""

import fcntl
import json
import os
import shutil
import signal
import sys

import pytest
from support.world import LOOK, SHELLS, eventually


def break_host_once_logged(world, decision):
    """From when the log has this decision, every call to the host fails."""
    real = shutil.which(world.host, path=world.env["PATH"])
    if real.startswith(str(world.bin)):
        real = (world.bin / world.host).rename(world.bin / f"{world.host}-real")
    fails = f'grep -qs \'"decision":"{decision}"\' {world.log} && echo broken >&2 && exit 1'
    world.script(world.host, f'{fails}\nexec {real} "$@"')


@pytest.mark.parametrize(
    ("call", "status", "delivery"),
    [(("type", "--wait"), 1, "sent"), (("run",), 125, "confirmed")],
)
def test_a_host_that_fails_during_the_wait_leaves_the_receipt_true(world, call, status, delivery):
    world.shell()
    break_host_once_logged(world, "allow")
    done = world.surrogate("--json", *call, "shell", "touch ran; sleep 30")
    assert (done.code, done.json["delivery"]) == (status, delivery)
    assert done.json["id"] == world.records()[0]["id"] and "do not repeat" in done.err
    eventually((world.home / "ran").exists)


def test_a_host_that_fails_after_new_leaves_the_sessions_name(world):
    break_host_once_logged(world, "allow")
    done = world.surrogate("--json", "new", "--name", "shell")
    assert (done.code, done.json["session"]) == (1, "shell") and done.json["id"]


def test_ctrl_c_during_the_wait_leaves_the_receipt_true(host):
    host.agent()
    call, looks = host.spied_on(
        *("surrogate", "--json", "type", "--wait", "agent", "MOCK:SLOW=60"),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    eventually(lambda: [record for record in host.records() if record["decision"] == "allow"])
    # Python drops a Ctrl-C that comes inside a finalizer, as at the end of each import.
    before = len(LOOK.findall(looks.read_text()))
    eventually(lambda: len(LOOK.findall(looks.read_text())) > before + 3)
    call.send_signal(signal.SIGINT)
    answer = json.loads(call.communicate()[0])
    assert (call.returncode, answer["delivery"]) == (130, "confirmed")


INTERRUPTED_AT_THE_GATE = """
import signal, surrogate
from surrogate.gateway import audit_records
from surrogate import queue

def then_interrupted(step):
    return lambda *arguments: (step(*arguments), signal.raise_signal(signal.SIGINT))

audit_records.write_success = then_interrupted(audit_records.write_success)
queue.start_courier = then_interrupted(queue.start_courier)
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    surrogate.Client().{call}
except KeyboardInterrupt as stop:
    print(stop.__cause__.delivery, stop.__cause__.id)
"""


def test_ctrl_c_between_the_delivery_and_the_wait_leaves_the_receipt_true(world):
    agent = world.agent()
    program = INTERRUPTED_AT_THE_GATE.format(call="type('agent', 'hello', wait=True)")
    done = world.call(sys.executable, "-c", program)
    assert done.out.split() == ["confirmed", world.records()[-1]["id"]], done
    assert agent.messages() == ["hello"]


def test_ctrl_c_just_after_a_message_was_queued_leaves_the_receipt_true(world):
    agent = world.agent()
    world.press("agent", "draft")
    world.shows("agent", "draft")
    program = INTERRUPTED_AT_THE_GATE.format(call="type('agent', 'hello', queue=True)")
    done = world.call(sys.executable, "-c", program)
    world.press("agent", "\r")
    eventually(lambda: len(agent.submitted()) == 2)
    delivery, record_id = done.out.split()
    assert delivery == "queued" and f"id={record_id}] hello" in agent.submitted()[1]


@pytest.mark.parametrize("call", ["new('other')", "restart('shell')", "interrupt('shell')"])
def test_ctrl_c_just_after_an_action_that_types_nothing_leaves_its_id(world, call):
    world.ok("new", "--name", "shell", "--", *SHELLS["bash"])
    if call.startswith("restart"):
        world.end("shell")
    else:
        assert world.surrogate("run", "-t", "0.5", "shell", "sleep 30").code == 124
    done = world.call(sys.executable, "-c", INTERRUPTED_AT_THE_GATE.format(call=call))
    last = world.records()[-1]
    assert (last["action"], last["decision"]) == (call.partition("(")[0], "allow")
    assert done.out.split() == ["none", last["id"]], done


INTERRUPTED_INSIDE_AN_IMPORT = """
import signal, sys, surrogate

def interrupt(frame, event, _):
    # The code that waits for the reply is imported only once the message is in.
    module = frame.f_globals.get("__name__")
    if module == "surrogate.waiting.completion" and frame.f_code.co_name == "<module>":
        sys.setprofile(None)
        signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.setprofile(interrupt)
try:
    surrogate.Client().type("agent", "MOCK:SLOW=60", wait=True)
except KeyboardInterrupt as stop:
    print(stop.__cause__.delivery, stop.__cause__.id)
"""


def test_ctrl_c_inside_an_import_leaves_the_receipt_true(world):
    world.agent()
    done = world.call(sys.executable, "-c", INTERRUPTED_INSIDE_AN_IMPORT)
    assert done.out.split() == ["confirmed", world.records()[-1]["id"]], done


INTERRUPTED_WHILE_ORJSON_STARTS = """
import signal, sys, surrogate

def interrupt(frame, event, _):
    # It comes at the first module that orjson runs as it starts, or else when it has started.
    module = frame.f_globals.get("__name__")
    if "orjson" in sys.modules and frame.f_code.co_name == "<module>":
        if event == ("return" if module == "orjson" else "call"):
            sys.setprofile(None)
            signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.setprofile(interrupt)
try:
    surrogate.Client().type("agent", "MOCK:SLOW=60", wait=True)
except KeyboardInterrupt:
    print("interrupted")
"""


def test_ctrl_c_while_orjson_starts_crashes_nothing_and_types_nothing(world):
    agent = world.agent()
    done = world.call(sys.executable, "-c", INTERRUPTED_WHILE_ORJSON_STARTS)
    assert (done.code, done.out.strip(), agent.received()) == (0, "interrupted", b""), done


@pytest.mark.parametrize("killed", ["session", "shell"])
def test_a_job_that_goes_down_with_its_session_is_no_success(host, killed):
    host.ok("new", "--name", "shell", "--", *SHELLS["bash"])
    shell = host.program_of("shell")
    assert host.surrogate("run", "-t", "0.5", "shell", "sleep 30").code == 124
    wait, _ = host.spied_on("surrogate", "--json", "wait", "shell")
    if killed == "shell":
        shell.kill()
    else:
        host.call(
            *(("zmx", "kill") if host.host == "zmx" else ("tmux", "kill-session", "-t")), "shell"
        )
    assert (json.loads(wait.communicate()[0])["status"], wait.returncode) == ("ended", 6)


def assert_logged_as_refusal(world, done, reason):
    last = world.records()[-1]
    assert (done.error, done.json["delivery"]) == (reason, "none")
    assert (last["id"], last["decision"], last["reason"]) == (done.json["id"], "deny", reason)


def test_a_follow_up_that_times_out_is_logged_as_a_refusal(host):
    host.agent()
    host.ok("type", "agent", "MOCK:SLOW=60")
    done = host.surrogate("--json", "type", "--follow-up", "-t", "0.3", "agent", "later")
    assert_logged_as_refusal(host, done, "timeout")


def test_a_lock_that_stays_busy_is_logged_as_a_refusal(host):
    host.shell()
    (host.path / "sitecustomize.py").write_text(
        "import surrogate.gateway.gate as l; l.LOCK_TIMEOUT = 0.2"
    )
    lock = os.open(host.terminal_of("shell"), os.O_RDONLY | os.O_NOCTTY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        done = host.surrogate("--json", "type", "shell", "ls", env={"PYTHONPATH": str(host.path)})
    finally:
        os.close(lock)
    assert_logged_as_refusal(host, done, "busy")
    assert host.records()[-1]["detail"] == "ls"


def test_new_starts_nothing_if_it_cannot_record_the_owner(host):
    host.state.parent.mkdir(parents=True)
    host.state.write_text("This is no folder.")
    assert host.surrogate("new", "--name", "shell").code == 1
    assert host.ok("list")["count"] == 0
