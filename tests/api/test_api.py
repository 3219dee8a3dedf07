"""The Python API, used as its page in the manual says."""

import inspect
import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pytest
from support.manual import example
from support.world import Agent, eventually

import surrogate
from surrogate.model.verbs import BY_COMMAND

PAGE = "docs/python.md"
THREADS = 16


def client_of(world):
    """The environment is the world's only while the client is made, which is when it is read."""
    with mock.patch.dict(os.environ, world.env, clear=True):
        return surrogate.Client()


def raised(kind, call, *arguments, **options):
    with pytest.raises(kind) as caught:
        call(*arguments, **options)
    return caught.value


def run_example(world, heading):
    done = world.call(sys.executable, "-c", example(PAGE, heading))
    assert done.code == 0, done
    return done.out.splitlines()


def with_makefile(world):
    world.script("make", 'echo "2 passed"; echo "1 failed"; exit 2')


def test_the_first_example(host):
    agent = host.agent("reviewer")
    with_makefile(host)
    *reply, last = run_example(host, "Start here")
    assert reply == ["Reply to: 2 passed"] and last.startswith("1 failed confirmed ")
    (message,) = agent.submitted()
    assert "2 passed\n1 failed" in message and f"id={last.split()[-1]}" in message
    assert {record["via"] for record in host.records()} == {"api"}


def test_the_example_of_errors(world):
    world.shell("build")
    assert run_example(world, "Errors") == ["timeout confirmed started", "True"]


def test_the_example_of_a_team(world):
    argv, _ = world.agent_command("any")
    (world.path / "real").mkdir()
    real = Path(argv[0]).rename(world.path / "real/claude")
    world.script("claude", f'exec {real} {world.path}/"$(basename "$PWD")".events')
    agents = {name: Agent(world, name, world.path / f"{name}.events") for name in ("api", "web")}
    task = example(PAGE, "Several agents").replace("Run the tests.", "MOCK:TOOL=x MOCK:SAY=Done")
    done = world.call(sys.executable, "-c", task)
    assert done.out.splitlines() == ["api: Done", "web: Done"], done
    assert [len(agent.events("approve")) for agent in agents.values()] == [1, 1]


def test_every_verb_is_a_documented_method():
    not_for_programs = {"mcp", "watch", "serve", "cull", "cleanup", "far-end"}
    verbs = {*BY_COMMAND} - not_for_programs
    methods = [name for name in dir(surrogate.Client) if not name.startswith("_")]
    for verb in verbs:
        assert any(name.startswith(verb.replace("-", "_")) for name in methods), verb
    page = (Path(__file__).parents[2] / PAGE).read_text()
    for name in methods:
        assert inspect.getdoc(getattr(surrogate.Client, name)) and f"`{name}`" in page, name
    assert all(f"`{name}`" in page and getattr(surrogate, name) for name in surrogate.__all__)


def test_a_result_is_frozen_and_its_attributes_are_the_json(world):
    world.shell()
    client = client_of(world)
    for verb in ("read", "explain", "alias", "wait"):
        result = getattr(client, verb)("shell")
        assert result.to_dict() == world.ok(verb, "shell")
        assert all(hasattr(result, key) for key in result.to_dict())
    done = client.run("shell", "echo hi; (exit 3)")
    assert (done.ok, done.error, done.exit_code, done.output) == (False, None, 3, "hi")
    assert done.status is surrogate.Status.IDLE and type(done.to_dict()["status"]) is str
    assert done.reply is None and "reply" not in done.to_dict()
    assert pickle.loads(pickle.dumps(done)) in {done}
    raised(AttributeError, setattr, done, "exit_code", 0)
    raised(AttributeError, delattr, done, "exit_code")
    assert isinstance(client.who().sessions, tuple)


@pytest.mark.slow
def test_each_exit_code_has_its_class(world):
    world.shell()
    world.agent("deaf", "--eat-enters", "9")
    client = client_of(world)
    client.new("gone", command=["true"])
    eventually(lambda: client.explain("gone").status == "ended")
    errors = [
        raised(surrogate.Failed, client.type, "nobody", "hi"),
        raised(surrogate.BadInput, client.type, "shell", ""),
        raised(surrogate.TimedOut, client.wait, "shell", "never", timeout="100ms"),
        raised(surrogate.Refused, client.run, "deaf", "true"),
        raised(surrogate.Unconfirmed, client.type, "deaf", "hi"),
        raised(surrogate.Ended, client.type, "gone", "hi"),
    ]
    assert [(error.exit, error.code, error.delivery, bool(error.id)) for error in errors] == [
        (1, "not-found", "none", False),
        (2, "empty-text", "none", False),
        (3, "timeout", "none", False),
        (4, "not-at-prompt", "none", True),
        (5, "unconfirmed", "unconfirmed", True),
        (6, "ended", "none", True),
    ]
    assert errors[0].to_dict() == world.surrogate("--json", "type", "nobody", "hi").json
    for error in errors:
        copy = pickle.loads(pickle.dumps(error))
        assert isinstance(error, surrogate.Error) and str(error) == error.message
        assert type(copy) is type(error) and copy.to_dict() == error.to_dict()


def test_a_wait_that_ends_at_a_question_is_no_error(world):
    world.agent()
    turn = client_of(world).type("agent", "MOCK:TOOL=x", wait=True)
    assert (turn.status, turn.delivery, turn.ok) == ("awaiting-approval", "confirmed", False)
    assert turn.dialog.choices[0].label == "Yes"


def test_a_slip_in_the_arguments_types_nothing(world):
    target, client = world.recorder(), client_of(world)
    for call, arguments, options in [
        (client.type, ("target", None), {}),
        (client.type, ("target", "hi"), {"timeout": float("nan")}),
        (client.type, ("target", "hi"), {"timeout": -1}),
        (client.run, ("target", "hi"), {"timeout": "soon"}),
        (client.read, ("target", 0), {}),
        (client.new, (), {"tags": {"n": 1}}),
        (client.new, (), {"command": ["sleep", 5]}),
        (client.new, (), {"host": "screen"}),
        (client.prune_sessions, ([],), {}),
        (client.brief_config, (), {"modle": "x"}),
    ]:
        raised(surrogate.BadInput, call, *arguments, **options)
    client.send("target", "Enter")
    target.expect(b"\r")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(
    "call", ["run('shell', 'sleep 600')", "type('shell', 'sleep 600', wait=True)"]
)
def test_ctrl_c_or_an_exit_is_no_surrogate_error_and_keeps_the_receipt(world, stop, call):
    """The signal comes with the first import or outside call after the outcome is logged."""
    world.shell()
    program = f"""
import pathlib, signal, sys, surrogate

def stop_once(event, arguments):
    if event in ("import", "subprocess.Popen") and log.exists() and '"allow"' in log.read_text():
        if not stopped:
            stopped.append(True)
            signal.raise_signal({int(stop)})

log, stopped = pathlib.Path({str(world.log)!r}), []
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
sys.addaudithook(stop_once)
try:
    surrogate.Client().{call}
except (KeyboardInterrupt, SystemExit) as interrupt:
    print(interrupt.__cause__.id, interrupt.__cause__.delivery)
"""
    said, logged = world.call(sys.executable, "-c", program).out.split(), world.records()[-1]
    assert said == [logged["id"], logged["delivery"]] and logged["decision"] == "allow"


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{}, {"host": "zmx", "zmx": "0.7.0", "route": "bridge"}], ids=["tmux", "zmx-bridge"]
)
def test_sixteen_threads_share_one_client(make_world, options):
    """In a process of its own, so that the threads also race through every lazy import.

    Each write through a bridge forks, which is the hardest case for threads.
    """
    route = make_world(**options)
    agent = route.agent()
    program = f"""
import surrogate
from concurrent.futures import ThreadPoolExecutor

client = surrogate.Client()

def work(n):
    client.new(f"s{{n}}", command=["dash"], timeout=120)
    done = client.run(f"s{{n}}", f"echo out-{{n}}; (exit {{n}})", timeout=120)
    line = client.wait(f"s{{n}}", r"out-\\d+").line
    sent = client.type("agent", f"from {{n}} MOCK:SAY=ok", message=True)
    return f"{{done.output}} {{done.exit_code}} {{line}} {{sent.delivery}}"

with ThreadPoolExecutor({THREADS}) as pool:
    print("\\n".join(pool.map(work, range({THREADS}))))
"""
    done = route.call(sys.executable, "-c", program, timeout=600)
    assert done.out.splitlines() == [f"out-{n} {n} out-{n} confirmed" for n in range(THREADS)], done
    numbers = [int(text.split("] from ")[1].split()[0]) for text in agent.submitted()]
    assert sorted(numbers) == list(range(THREADS))
    route.ok("audit", "verify")


def test_a_child_that_the_program_forks_keeps_no_session_locked(world):
    target = world.recorder()
    program = """
import os, sys, surrogate

def fork_once(event, arguments):
    if event == "open" and str(arguments[0]).endswith("audit.jsonl") and not forked:
        forked.append(os.fork())
        if not forked[0]:
            os.read(0, 1)
            os._exit(0)

forked = []
sys.addaudithook(fork_once)
client = surrogate.Client()
client.send("target", "a")
client.send("target", "b")
"""
    caller = world.spawn(sys.executable, "-c", program, stdin=subprocess.PIPE)
    target.expect(b"ab")
    caller.communicate()


def test_a_program_that_ignores_its_children_can_start_a_session(world):
    program = """
import signal, surrogate
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
print(surrogate.Client().new("job", command=["sleep", "600"]).status)
"""
    assert world.call(sys.executable, "-c", program).out == "running\n"


@pytest.mark.slow
def test_threads_share_a_client_across_machines(world, far):
    agent, client = far.agent(), client_of(world)
    with ThreadPoolExecutor(4) as pool:
        done = [*pool.map(lambda n: client.type("agent@build", f"message {n}"), range(4))]
    assert all(each.delivery is surrogate.Delivery.CONFIRMED for each in done)
    assert sorted(agent.messages()) == [f"message {n}" for n in range(4)]
    refusal = raised(surrogate.Refused, client.send, session="agent@build", keys="C-c")
    assert refusal.id == far.records()[-1]["id"] and pickle.loads(pickle.dumps(done)) == done
    raised(surrogate.BadInput, client.type, "agent@build", b"bytes")
    assert client.who(machine="build").sessions[0].status is surrogate.Status.IDLE


@pytest.mark.parametrize("folder", ["\0", "\ud800"], ids=["nul", "half-a-pair"])
def test_a_string_that_no_path_can_hold_is_bad_input(world, folder):
    world.shell()
    raised(surrogate.BadInput, client_of(world).who, cwd=folder)


def test_a_warning_goes_to_the_call_that_caused_it(world):
    names, client = [world.shell(f"s{n}") for n in range(4)], client_of(world)
    damaged = client.type("s0", "true")
    (file,) = (world.state / "sessions").glob("*.json")
    file.write_text("{")
    with ThreadPoolExecutor(len(names)) as pool:
        results = list(pool.map(client.wait, names))
    assert [result.alias for result in results if result.warnings] == [damaged.alias]


def test_importing_the_package_loads_nothing_else(world):
    program = "import sys, surrogate; print(*(m for m in sys.modules if 'surrogate.' in m))"
    assert world.call(sys.executable, "-c", program).out == "\n"


def test_the_debug_log_has_calls_verdicts_and_tracebacks_but_no_text(host):
    host.agent()
    host.script("dcg", """echo '{"decision": "allow"}'""")
    debug = {"SURROGATE_DEBUG": "1"}
    typed = host.surrogate("type", "agent", "xyzzy", env=debug)
    started = host.surrogate("new", "--", "echo", "xyzzy", env=debug)
    refused = host.surrogate("send", "agent", "xyzzy", "C-c", env=debug)
    broken = "import surrogate.hosts as h, surrogate; h.sessions = lambda _: {}['xy' + 'zzy']"
    crashed = host.call(
        sys.executable,
        "-c",
        f"{broken}; from surrogate import __main__",
        "type",
        "a",
        "b",
        env=debug,
    )
    assert (typed.code, started.code, refused.code, crashed.code) == (0, 0, 4, 1)
    assert "dcg test: status 0 in " in typed.err and f": {host.host} " in typed.err
    assert "guard dialog: passes" in typed.err and "last look: permits one write" in typed.err
    assert "guard reserved_key: refuses with reserved-key" in refused.err
    assert "Traceback" in crashed.err and "gate.py" in crashed.err
    for done in (typed, started, refused, crashed):
        assert "xyzzy" not in done.err.partition("surrogate: error:")[0]
    assert host.surrogate("read", "agent", env={"SURROGATE_DEBUG": "0"}).err == ""


def test_a_failed_turn_raises_with_its_receipt(world):
    world.agent()
    call = client_of(world).type
    failed = raised(surrogate.TurnFailed, call, "agent", "MOCK:FAIL=429", wait=True)
    assert "The mock refuses" in failed.message and failed.delivery == "confirmed" and failed.id


def test_a_call_with_wrong_arguments_raises_pythons_own_error(world):
    client = client_of(world)
    raised(surrogate.BadInput, client.send, "shell", 5)
    raised(TypeError, client.read)
    raised(TypeError, client.type, "shell", "hi", dryrun=True)
    assert not world.records()
