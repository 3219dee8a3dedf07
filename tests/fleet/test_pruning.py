"""What a sweep takes, and above all what it leaves."""

import contextlib
import fcntl
import json
import os
import shlex
import shutil
import signal
import time

import pytest
from support.world import SHELLS, eventually

NOW = ("--older-than", "0")


def listed(world):
    return sorted(world.surrogate("list", "--bare").out.splitlines())


def stale(world, *options):
    return [row["session"] for row in world.ok("stale", *options)["sessions"]]


def new(world, name, *argv):
    world.surrogate("new", "--name", name, "--", *(argv or SHELLS["bash"]))
    return name


def prunes(world):
    return [(r["session"], r["decision"]) for r in world.records() if r["action"] == "prune"]


@pytest.mark.each_host
def test_pruning_ends_a_session_logs_it_and_drops_its_state(route):
    new(route, "build", "sleep", "600")
    new(route, "build-two")
    program = route.program_of("build")
    route.ok("bridge", "build")
    route.ok("rename", "build", "chosen")
    assert route.ok("prune-sessions", "chosen", "build")["count"] == 1
    assert listed(route) == ["build-two"]
    eventually(lambda: not program.is_running() or program.status() == "zombie")
    assert prunes(route) == [("build", "attempt"), ("build", "allow")]
    state = route.home / ".local/state/surrogate"
    assert len(list((state / "sessions").glob("*.json"))) == 1
    assert "chosen" not in (state / "aliases.json").read_text()
    assert route.ok("status")["bridges"] == []


def test_a_name_with_a_star_takes_no_other(host):
    for name in ("job*", "job1", "job"):
        host.start(name, "sleep", "600")
    eventually(lambda: len(listed(host)) == 3)
    host.ok("prune-sessions", "job*")
    assert listed(host) == ["job", "job1"]


def test_an_attached_session_is_refused_and_the_others_still_go(host):
    new(host, "watched")
    new(host, "spare")
    host.attach("watched")
    eventually(lambda: host.ok("active")["count"])
    assert stale(host, *NOW) == ["spare"]
    assert host.refused("prune-sessions", "watched", "spare") == "attached"
    assert listed(host) == ["watched"]
    assert ("watched", "deny") in prunes(host)


def test_the_caller_is_never_pruned(host):
    new(host, "me")
    done = host.surrogate("--json", "run", "me", "surrogate prune-sessions me")
    assert (done.code, "your own session" in done.json["output"]) == (4, True)
    own = {"ZMX_SESSION": "me"} if host.host == "zmx" else {"TMUX_PANE": "%1"}
    assert host.ok("whoami", env=own)["session"] == "me"
    assert host.ok("sweep", *NOW, "--yes", env=own)["count"] == 0
    assert stale(host, *NOW) == ["me"]


@pytest.mark.parametrize(
    "arguments",
    [(), ("one", "mistyped"), ("one", "--stale"), ("one", "--older-than", "5")]
    + [("--stale", "--yes", *NOW, "--filter", pattern) for pattern in ("(", "")]
    + [("--stale", "--yes", "--older-than", ""), ("--stale", "--yes", *NOW, "--limit", "0")],
)
def test_bad_input_ends_nothing(world, arguments):
    new(world, "one")
    done = world.surrogate("prune-sessions", *arguments)
    assert done.code in (1, 2)
    assert done.err.count("surrogate: error: ") == 1
    assert listed(world) == ["one"]


def test_a_sweep_previews_until_told(host):
    for name, hours in (("old", 30), ("oldest", 50), ("recent", 23)):
        host.make_quiet(new(host, name), hours)
    assert stale(host) == ["oldest", "old"]
    assert stale(host, "--limit", "1") == ["oldest"]
    assert stale(host, "--older-than", "90min", "--filter", "^REC") == ["recent"]
    for arguments in (("sweep",), ("sweep", "--yes", "--dry-run"), ("cull", "--stale")):
        assert host.ok(*arguments)["dry_run"]
    assert host.ok("prune-sessions", "old", "--dry-run")["count"] == 1
    assert prunes(host) == []
    (way,) = host.ok("sweep", "--filter", "old$")["next"]
    assert host.call(*shlex.split(way)).code == 0
    assert listed(host) == ["oldest", "recent"]
    assert "prune-sessions" in host.ok("cull", "--stale", "--yes")["warnings"][0]
    assert listed(host) == ["recent"]


@pytest.mark.slow
def test_a_sweep_leaves_every_kind_of_job(host):
    lines = {
        "foreground": "sleep 600",
        "background": "sleep 600 &",
        "stopped": "sh -c 'kill -STOP $$'",
        "orphan": "(sleep 600 &)",
        "reading": "read answer",
        "repl": "python3",
    }
    for name, line in lines.items():
        host.ok("type", new(host, name), line)
    host.ok("type", "--stage", new(host, "half-typed"), "git commit")
    new(host, "ended-with-job", "sh", "-c", "sleep 600 &")
    new(host, "ended", "true")
    new(host, "idle")
    eventually(lambda: sorted(stale(host, *NOW)) == ["ended", "idle"])
    assert host.ok("sweep", *NOW, "--yes")["count"] == 2
    assert listed(host) == sorted([*lines, "half-typed", "ended-with-job"])


@pytest.mark.parametrize("kind", SHELLS)
def test_each_shell_is_stale_at_its_prompt(world, kind):
    if not (world.call("sh", "-c", f"command -v {kind}").out):
        pytest.skip(f"{kind} is not installed")
    new(world, "idle", *SHELLS[kind])
    eventually(lambda: stale(world, *NOW) == ["idle"])


@pytest.mark.slow
def test_only_an_agent_idle_at_an_empty_box_is_stale(host):
    def agent(name, child=None):
        argv, _ = host.agent_command(name)
        wrapper = ["sh", "-c", f'{child} & exec "$@"', "sh"] if child else []
        return new(host, name, *wrapper, *argv)

    setsid = "perl -MPOSIX -e 'setsid; exec @ARGV'"  # macOS has no such program.
    agent("idle")
    agent("with-server", "sleep 600")
    (host.bin / "codex").symlink_to(shutil.which("perl"))
    agent("with-daemon", f"{setsid} codex -e 'sleep 600' app-server")
    agent("with-program", f"{setsid} sleep 600")
    agent("with-command", f"{setsid} sh -c 'sleep 600; :'")
    host.ok("type", agent("working"), "MOCK:SLOW=600")
    host.ok("type", "--stage", agent("draft"), "half a thought")
    host.program_of(agent("dialog")).send_signal(signal.SIGUSR1)
    eventually(lambda: host.status("dialog") == "awaiting-approval")
    host.ok("sweep", *NOW, "--yes")
    assert listed(host) == ["dialog", "draft", "with-command", "with-program", "working"]


def test_a_dead_pane_is_quiet_only_since_it_died(world):
    def row():
        return world.ok("list")["sessions"][0]

    new(world, "job")
    world.tmux("set-option", "-g", "remain-on-exit", "on")
    eventually(lambda: row()["age_seconds"] >= 3)
    world.press("job", "echo last words\r")
    world.shows("job", "\nlast words")
    os.kill(int(world.tmux("display-message", "-p", "-t", "job", "#{pane_pid}")), signal.SIGKILL)
    dead = eventually(lambda: (now := row())["status"] == "ended" and now)
    assert dead["last_active_seconds"] <= dead["age_seconds"] - 2


def test_a_persons_own_tmux_session_goes_only_by_name(world):
    world.shell("mine")
    assert world.ok("sweep", *NOW, "--yes")["count"] == 0
    world.ok("prune-sessions", "mine")
    assert listed(world) == []


@pytest.mark.slow
def test_a_hung_session_is_not_swept(make_world):
    world = make_world(host="zmx", zmx="0.7.0")
    world.shell("hung")
    world.shell("idle")
    world.program_of("hung").parent().send_signal(signal.SIGSTOP)
    assert world.ok("sweep", *NOW, "--yes")["count"] == 1
    assert listed(world) == ["hung"]


@pytest.mark.each_case
@pytest.mark.parametrize("change", ["attached", "not-stale"])
@pytest.mark.skipif(not os.path.exists("/proc/self/fd"), reason="the test itself reads /proc")
def test_a_session_that_wakes_during_a_sweep_stays(host, change):
    host.make_quiet(new(host, "waking"), 30)
    path = host.terminal_of("waking")
    lock = os.open(path, os.O_RDONLY | os.O_NOCTTY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    sweep = host.spawn("surrogate", "--json", "sweep", "--yes")

    def waits_for_the_lock():
        folder = f"/proc/{sweep.pid}/fd"
        with contextlib.suppress(FileNotFoundError):  # The sweep closes other files meanwhile.
            return path in [os.path.realpath(f"{folder}/{fd}") for fd in os.listdir(folder)]

    for _ in range(5):  # the survey opens the terminal too, but only for a moment
        eventually(waits_for_the_lock)
        time.sleep(0.02)
    if change == "attached":
        host.attach("waking")
        eventually(lambda: host.ok("active")["count"])
    else:
        os.utime(path)
    os.close(lock)
    answer = json.loads(sweep.communicate()[0])
    assert (answer["ok"], answer["skipped"][0]["error"]["code"]) == (True, change)
    assert listed(host) == ["waking"]
    assert prunes(host)[-1] == ("waking", "deny")


def test_a_sweep_leaves_work_that_looks_like_an_idle_session(host):
    host.surrogate("run", new(host, "asking"), "read -e -p 'name> ' x")
    host.press(new(host, "typing"), "pg_dump prod >")
    host.shows("typing", "prod >")
    script = host.script("deploy", "bash --norc\ntouch deployed")
    new(host, "opened", str(script))
    eventually(lambda: host.status("opened") == "idle")
    host.program_of(new(host, "stopped", *host.agent_command("stopped")[0])).suspend()
    new(host, "idle")
    swept = host.ok("sweep", "--yes", *NOW)["sessions"]
    assert [row["session"] for row in swept] == ["idle"]
    assert listed(host) == ["asking", "opened", "stopped", "typing"]


def test_a_policy_protects_sessions_from_a_sweep(world):
    policy = world.home / ".config/surrogate/policy.toml"
    policy.parent.mkdir(parents=True)
    policy.write_text('[[deny]]\ntarget = "prod-*"\naction = ["prune"]\nreason = "keep"\n')
    new(world, "prod-db")
    new(world, "scratch")
    assert world.ok("sweep", *NOW, "--yes")["skipped"][0]["error"]["code"] == "policy"
    assert listed(world) == ["prod-db"]


def test_without_a_log_nothing_is_pruned(world):
    new(world, "idle")
    done = world.surrogate("sweep", *NOW, "--yes", env={"SURROGATE_AUDIT_FILE": str(world.home)})
    assert done.code == 1
    assert listed(world) == ["idle"]


def test_a_sweep_forgets_sessions_that_ended_by_themselves(world):
    new(world, "gone")
    world.tmux("kill-session", "-t", "=gone")
    folder = world.home / ".local/state/surrogate/sessions"
    world.ok("sweep", "--yes")
    assert list(folder.glob("*.json"))  # It can be restarted until it is stale.
    at_once = ("sweep", "--yes", "--older-than", "0s")
    eventually(lambda: world.ok(*at_once) and not list(folder.glob("*.json")))
    assert not list(world.state.glob("recipes/*.json"))


@pytest.mark.slow
def test_a_lead_ends_its_team_by_a_tag_that_it_has_too(host):
    lead = host.new_agent("lead", options=("--tag", "team=a"))
    for name, team in (("one", "a"), ("two", "a"), ("other", "b")):
        assert lead.call("new", "--name", name, "--host", host.host, "--tag", f"team={team}")["ok"]
    assert host.ok("prune-sessions", "--tag", "team=a", "--dry-run")["count"] == 3
    assert lead.call("prune-sessions", "--tag", "team=a")["count"] == 2
    assert sorted(row["session"] for row in host.ok("list")["sessions"]) == ["lead", "other"]
    assert host.ok("prune-sessions", "--tag", "team=c")["count"] == 0
    assert host.surrogate("prune-sessions", "--tag", "team=b", "other").code == 2


def test_another_callers_look_is_no_attached_person(make_world):
    """zmx counts it as a client for as long as it lasts, here for one listing."""
    world = make_world(host="zmx", zmx="0.7.0")
    world.shell("idle")
    real, once = (world.bin / "zmx").rename(world.bin / "zmx-working"), world.path / "once"
    passing = f"mkdir {once} 2>/dev/null && {{ {real} list | sed s/clients=0/clients=1/; exit; }}"
    world.script("zmx", f'[ "$1" = list ] && {passing}\nexec {real} "$@"')
    assert world.ok("prune-sessions", "idle")["count"] == 1 and once.exists()
