"""A lock keeps others out, also while its file is being swept away."""

import json
import os
import threading
import time

import pytest
from support.world import eventually

from surrogate import store
from surrogate.model.errors import TimedOut
from surrogate.model.settings import Settings
from surrogate.remote import deduplicate
from surrogate.system import polling


def make_old(folder):
    then = time.time() - 26 * 3600
    for file in folder.iterdir():
        if file.suffix == ".json":
            file.write_text(json.dumps({**json.loads(file.read_text()), "began": then}))
        os.utime(file, (then, then))


def test_an_old_key_that_is_used_again_during_a_sweep_delivers_once(host):
    agent, gate = host.agent(), host.path / "go"
    host.ok("type", "--key", "k", "--wait", "agent", "first")
    host.ok("type", "--key", "unused", "--wait", "agent", "second")
    busy = f"until [ -e {gate} ]; do sleep 0.05; done".encode().hex()
    host.ok("type", "agent", f"MOCK:RUN={busy}")
    make_old(keys := host.state / "keys")
    words = ("surrogate", "--json", "type", "--key", "k", "--follow-up", "agent", "again")
    first, _ = host.spied_on(*words)
    host.ok("new", "--key", "sweeper", "--", "true")
    assert len([*keys.glob("*.json")]) == 2  # The sweep has run, and taken only the unused key.
    repeat = host.spawn(*words)
    gate.touch()
    results = [json.loads(call.communicate(timeout=60)[0]) for call in (first, repeat)]
    assert [result["repeated"] for result in results] == [False, True]
    assert agent.messages().count("again") == 1


def test_one_who_waited_for_a_deleted_lock_keeps_the_next_caller_out(tmp_path):
    file = tmp_path / "state.json"
    waits, holds, done = (threading.Event() for _ in range(3))

    def wait_and_hold():
        with polling.cancelled_by(waits.set), store.locked(file, 30):
            holds.set()
            done.wait(30)

    with store.locked(file):
        threading.Thread(target=wait_and_hold).start()
        eventually(waits.is_set)
        store.lock_of(file).unlink()
    eventually(holds.is_set)
    with pytest.raises(TimedOut), store.locked(file, 0):
        pass
    done.set()


def test_a_sweep_leaves_the_file_of_a_far_call_that_still_runs(tmp_path):
    settings = Settings({}, tmp_path, None)
    running, over = (deduplicate.FarCall(settings, "laptop", name) for name in ("running", "over"))
    for call in (running, over):
        call.note("request", 1)
    with running.held():
        make_old(folder := settings.state_dir / "calls")
        deduplicate.FarCall(settings, "laptop", "later")
    assert running.noted("request") == [1] and len([*folder.glob("*.jsonl")]) == 1
