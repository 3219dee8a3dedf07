"""Has a release store all that a team leaves behind, and puts that back into a later world.

The sample is a machine on which `worker` has outlived the upgrade, while the host has lost `lead`
and `build`. Everything runs in `/` and is found on PATH, since a path in the audit log could not
be replaced without breaking its chain.
"""

import json
import shutil
import time
from datetime import datetime, timedelta

from remote.requests import as_far_end, request
from support.machine import free_port
from support.served import Served
from support.world import SHELLS, eventually

from compat import sample_home

STATE, CONFIG = "home/.local/state/surrogate", "home/.config/surrogate"
TRANSCRIPTS = "home/.claude/projects"
NO_PROCESS = 99_999_999  # A recorded pid could belong to any process on the machine that tests.
NOTIFY = """\
urls = ["@RECEIVER@"]
on = ["needs-person", "turn-failed", "ended"]
after = "0s"
text = true
"""
MACHINES = """\
name = "desk"

[machines.build]
ssh = "me@build.example"
command = "~/.local/bin/surrogate"

[machines."gpu.example"]
command = ["env", "TMUX_TMPDIR=/run/user/1000", "surrogate"]
"""
# Each of these has a key, so that a later release can be asked to repeat it.
KEYED = {
    "new": ("new", "--key", "a", "--name", "build", "--cwd", "/", "--", *SHELLS["bash"]),
    "run": ("run", "--key", "b", "build", "seq 300; echo é 日本; (exit 2)"),
    "type": ("type", "--key", "c", "--wait", "worker", "MOCK:SAY=once"),
}
LEADS_TASK = ("type", "--queue", "--key", "task", "worker", "the task, é 日本")
FAR_CALLS = {
    "type": {"session": "worker", "text": "from afar", "wait": True},
    "run": {"session": "build", "command": "echo from afar"},
    "new": {"name": "job", "command": ["true"], "cwd": "/", "wait": True},
    "send": {"session": "build", "keys": ["C-c"]},
}


def record(world):
    sample_home.settle_in(world)
    world.agent("worker", cwd="/")
    lead = _put_lead_on_path(world)
    world.ok("new", "--name", "lead", "--cwd", "/", "--tag", "team=shop", "--", "claude")
    answers = {verb: world.surrogate("--json", *words).json["id"] for verb, words in KEYED.items()}
    answers["journal"] = world.ok("log", "build", "--all")
    answers["far calls"] = []
    for number, (verb, arguments) in enumerate(FAR_CALLS.items()):
        asked = request(verb, id=f"{number:012}", **arguments)
        answers["far calls"].append([asked, as_far_end(world, asked)])
    answers |= _leave_work_undone(world, lead) | _sign_in(world)
    (world.path / CONFIG).mkdir(parents=True, exist_ok=True)
    (world.path / CONFIG / "notify.toml").write_text(NOTIFY)
    (world.path / CONFIG / "notify.toml").chmod(0o600)
    (world.path / CONFIG / "machines.toml").write_text(MACHINES)
    answers["worker"] = sample_home.identity(world, "worker")
    answers["lead"] = world.ok("alias", "lead")["alias"]
    answers["conversation"] = _conversation_of(world, "lead")
    answers["verify"] = world.ok("audit", "verify")
    for name in ("lead", "build", "job"):
        world.end(name)
    eventually(lambda: not world.writers())
    answers["time"] = time.time()
    return {
        "files": sample_home.files_under(world, (STATE, CONFIG, TRANSCRIPTS)),
        "answers": answers,
    }


def restore(world, files, answers):
    """Start the worker again, and write the files as if the release had only just left them.

    This gives the worker, the lead that `restart` would start, and the port of the page's key.
    """
    worker = world.agent("worker", cwd="/")
    old, new = answers["worker"], sample_home.identity(world, "worker")
    pids, port = dict(zip(old["pids"], new["pids"], strict=True)), free_port()
    age = time.time() - answers["time"]

    def renewed(key, value, seconds):
        if key in ("pid", "agent", "program", "shell") and type(value) is int and value:
            return pids.get(value, NO_PROCESS)
        if key == "port":
            return port
        if key == "timestamp":
            return (datetime.fromisoformat(value) + timedelta(seconds=seconds)).isoformat()
        is_time = type(value) is float and value > answers["time"] - 3600
        return value + seconds if is_time else value

    def renewed_line(line, seconds):
        def renewed_object(pairs):
            return {key: renewed(key, value, seconds) for key, value in pairs}

        record = json.loads(line, object_pairs_hook=renewed_object)
        return json.dumps(record).replace(old["key"], new["key"]) + "\n"

    present = {}
    for name, (mode, text) in files.items():
        if name.endswith(".json") or name.startswith(TRANSCRIPTS):
            # A journal's cursors are tied to the time at which it began.
            seconds = 0 if name.startswith(f"{STATE}/journals") else age
            text = "".join(renewed_line(line, seconds) for line in text.splitlines())
        present[name.replace(old["key"], new["key"])] = mode, text
    sample_home.write_files(world, present)
    return worker, _put_lead_on_path(world), port


def _put_lead_on_path(world):
    """The worker runs by now, so `claude` is free to mean the lead."""
    script, lead = world.launcher("lead")
    shutil.copy(script, world.bin / "claude")
    return lead


def _leave_work_undone(world, lead):
    world.ok("pause", "worker")
    expired = world.ok("type", "--queue", "--expires", "1s", "worker", "too late")["id"]
    eventually(lambda: world.ok("queue")["undelivered"])
    queued = lead.call(*LEADS_TASK)["id"]
    world.ok("wait", "lead")
    handoff = world.surrogate("--json", "handoff", "worker", "-t", "0", "--reason", "please look")
    return {"expired": expired, "queued": queued, "handoff": handoff.json["id"]}


def _sign_in(world):
    served = Served(world).sign_in()
    served.stop()
    return {"page key": served.key}


def _conversation_of(world, name):
    state = world.home / f".claude/sessions/{world.pid_of(name)}.json"
    return json.loads(state.read_text())["sessionId"]
