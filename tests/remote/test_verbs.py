"""Every verb that takes a session takes one on another machine."""

import json
import re
import shlex
import sys

import pytest
from support.world import eventually


def test_a_message_arrives_once_and_both_logs_have_it(world, far):
    agent = far.agent()
    done = world.ok("type", "--wait", "agent@build", "MOCK:SAY=hello")
    alias = far.ok("alias", "agent")["alias"]
    assert (done["session"], done["alias"], done["machine"]) == (
        "agent@build",
        f"{alias}@build",
        "build",
    )
    assert (done["delivery"], done["reply"]) == ("confirmed", "hello") and "repeated" not in done
    assert agent.submitted() == [
        f"[SURROGATE from=outside@laptop id={done['id']}] MOCK:SAY=hello [/SURROGATE]"
    ]
    (here,), (there,) = (each.ok("audit")["actions"] for each in (world, far))
    for key in ("id", "action", "outcome", "detail", "actor_kind"):
        assert here[key] == there[key], key
    assert (here["session"], here["via"], here["target_machine"]) == ("agent@build", "cli", "build")
    assert (there["actor_alias"], there["via"]) == ("outside@laptop", "ssh")
    assert world.ok("audit", "show", done["id"])["in_transcript"] is True
    assert world.ok("audit", "verify")["ok"] and far.ok("audit", "verify")["ok"]


def test_text_stays_text(world, far):
    target = far.recorder("a b;`touch ran`'")
    said = "$(touch ran) `touch ran`; \\ ' \" % ! é 日本 \U0001f600 surrogate-far-end {}"
    world.ok("type", f"{target.name}@build", said)
    target.expect(said.encode() + b"\r")
    assert not [*far.home.rglob("ran"), *world.home.rglob("ran")]


def test_the_longest_text_arrives_whole_and_a_longer_one_stays_here(world, build, far):
    agent, said = far.agent(), "\U0001f600" * 32_000
    assert world.surrogate("--json", "type", "agent@build", "-", input=said * 2).error == "too-long"
    world.ok("type", "agent@build", "-", input=said)
    assert agent.messages() == [said]


@pytest.mark.slow
def test_a_shell_from_start_to_end(world, serve_ssh, host):
    serve_ssh(world, world=host)
    (host.home / "project").mkdir()
    options = ("--machine", "build", "--host", host.host, "--cwd", "~/project", "--tag", "a=b")
    alias = world.ok("new", *options, "--name", "job")["alias"]
    assert world.ok("run", alias, "pwd")["output"] == str(host.home / "project")
    assert world.surrogate("run", "job@build", "(exit 7)").code == 7
    late = world.surrogate("--json", "run", "-t", "0.3", alias, "echo begun; sleep 60").json
    assert world.ok("explain", alias)["status"] == "running"
    assert "interrupted" in world.follow(next(way for way in late["next"] if "interrupt" in way))
    world.ok("send", alias, "echo", "Space", "keys", "Enter")
    assert world.ok("wait", alias, "^keys$")["line"] == "keys"
    assert "keys" in world.ok("read", alias)["text"]
    assert world.ok("log", alias, "--grep", "^begun")["matches"] == 1
    renamed = world.ok("rename", alias, "builder")
    assert (renamed["alias"], renamed["previous_alias"]) == ("builder@build", alias)
    assert world.ok("restart", "--force", "builder@build")["alias"] == "builder@build"
    assert world.ok("pause", "builder@build")["paused"]
    assert world.refused("run", "builder@build", "true") == "paused"
    for option in ("--stop", "--start", "--delete"):
        world.ok("log", option, "builder@build")
    assert world.ok("prune-sessions", "builder@build")["count"] == 1
    assert host.ok("list")["count"] == 0

    def story(log):
        actions = log.ok("audit")["actions"]
        return [(each["id"], each["action"], each["decision"]) for each in actions]

    assert story(world) == story(host)


def test_an_agent_from_start_to_end(world, far):
    script, agent = far.launcher("worker")
    world.ok("new", "--machine", "build", "--name", "worker", "--", script)
    world.ok("type", "--stage", "worker@build", "taken back")
    world.ok("clear", "worker@build")
    world.ok("type", "--stage", "worker@build", "MOCK:SLOW=30")
    world.ok("submit", "worker@build")
    assert world.ok("cancel", "worker@build")["interrupted"]
    asked = world.surrogate("type", "--wait", "worker@build", "MOCK:TOOL=x")
    assert asked.code == 7 and world.refused("type", "worker@build", "no") == "dialog"
    queued = [world.ok("type", "--queue", "worker@build", word) for word in ("kept", "dropped")]
    assert [each["sender"] for each in world.ok("queue", "worker@build")["messages"]] == [
        "outside@laptop"
    ] * 2
    world.ok("queue", "--cancel", queued[1]["id"])
    world.follow(re.search(r"to answer it: (.*)", asked.err)[1].replace("NUMBER", "1"))
    eventually(lambda: agent.messages()[-1] == "kept")
    assert "from=outside@laptop" in agent.submitted()[-1] and len(agent.events("approve")) == 1
    eventually(lambda: world.ok("audit", "show", queued[0]["id"])["outcome"] == "confirmed")
    assert "kept" in world.ok("read", "--conversation", "worker@build")["text"]
    assert "dropped" not in agent.messages()


def test_a_file_is_read_here(world, far):
    agent = far.agent()
    (world.home / "task.md").write_text("from the laptop\n")
    (far.home / "task.md").write_text("from the build machine\n")
    dry = world.ok("type", "--dry-run", "--file", "task.md", "agent@build")
    assert (dry["length"], dry["bytes"]) == (15, None) and not world.records()
    world.ok("type", "--file", "task.md", "agent@build")
    assert agent.messages() == ["from the laptop"]
    assert far.records()[0]["file"] == f"laptop:{world.home}/task.md"


def test_a_key_holds_across_the_link(world, far):
    agent = far.agent()
    first, second = (world.ok("type", "--key", "k", "agent@build", "once") for _ in range(2))
    assert (first["repeated"], second["repeated"], second["id"]) == (False, True, first["id"])
    assert agent.messages() == ["once"]
    assert [each["outcome"] for each in world.ok("audit")["actions"]] == ["confirmed", "repeated"]


def test_a_password_reaches_neither_log(world, far):
    far.start("login", sys.executable, "-c", "import getpass; getpass.getpass()")
    eventually(lambda: far.status("login") == "awaiting-secret")
    assert world.refused("type", "login@build", "hunter2") == "secret"
    assert "hunter2" not in world.stored() + far.stored()


def test_a_bare_name_is_never_remote_and_a_local_name_wins(world, build, far):
    theirs, ours = far.recorder("api"), world.recorder("api@build")
    assert world.surrogate("--json", "type", "api", "x").error == "not-found"
    unknown = world.surrogate("--json", "type", "api@other", "x")
    assert unknown.error == "not-found" and "machines.toml" in unknown.err
    world.ok("type", "api@build", "here")
    world.ok("type", "api@build@laptop", "too")
    ours.expect(b"here\rtoo\r")
    theirs.expect_nothing()
    assert build.logins() == 0


def test_a_session_on_another_server_of_another_machine(world, far):
    far.tmux("-L", "work", "new-session", "-d", "-s", "api", "bash --norc")
    eventually(lambda: far.status("tmux/work:api") == "idle")
    (row,) = world.ok("who", "--machine", "build")["sessions"]
    assert row["session"] == "tmux/work:api@build"
    assert world.ok("run", row["session"], "echo $((6 * 7))")["output"] == "42"


@pytest.mark.slow
def test_every_way_forward_runs_as_it_stands(world, far):
    agent = far.agent()
    agent.open_dialog()
    ways = world.surrogate("--json", "type", "agent@build", "x").json["next"]
    ways += world.surrogate("--json", "read", "nobody@build").json["next"]
    far.ok("pause")
    paused = world.surrogate("--json", "new", "--machine", "build")
    assert "`surrogate resume --machine build`" in paused.err
    for way in [*ways, *paused.json["next"]]:
        assert "@build" in way or "--machine build" in way
        verb = shlex.split(way)[1]
        assert verb in ("handoff", "answer", "wait") or world.follow(way)
    far.write_policy("broken")
    far.person("surrogate", "resume").sees("resumed")
    (way,) = world.surrogate("--json", "new", "--machine", "build").json["next"]
    assert "policy.toml" in world.call("sh", "-c", way).out


@pytest.mark.slow
def test_a_mixed_wait_returns_with_the_first(world, build, far):
    world.shell("here"), far.shell("there")
    for name in ("here", "there@build"):
        world.surrogate("run", "-t", "0.1", name, "until [ -e go ]; do sleep 0.05; done; echo went")
    late = world.surrogate("--json", "wait", "--any", "-t", "0.5", "here", "there@build")
    assert late.code == 3
    assert [row["session"] for row in late.json["sessions"]] == ["here", "there@build"]
    assert world.surrogate("wait", "--any", "--idle", "1", "here", "there@build").code == 2
    for side, name in ((world, "here"), (far, "there@build")):
        waiting = world.spawn("surrogate", "--json", "wait", "--any", "here", "there@build")
        eventually(build.far_ends)
        (side.home / "go").touch()
        done = json.loads(waiting.communicate()[0])
        assert (done["session"], done["output"]) == (name, "went")
        eventually(lambda: not build.far_ends())
        world.surrogate("run", "-t", "0.1", "here", "sleep 60")


@pytest.mark.slow
def test_a_mixed_prune_ends_nothing_if_a_name_is_wrong(world, far):
    world.shell("a"), far.shell("b"), far.shell("c")
    assert (
        world.surrogate("--json", "prune-sessions", "a", "b@build", "x@build").error == "not-found"
    )
    assert world.ok("list", "--machine", "all")["count"] == 3
    far.attach("c")
    done = world.surrogate("--json", "prune-sessions", "a", "b@build", "c@build")
    assert [row["session"] for row in done.json["sessions"]] == ["a", "b@build"]
    assert (done.code, [row["session"] for row in done.json["skipped"]]) == (4, ["c@build"])


def test_a_person_attaches(world, far):
    far.shell()
    far.ok("run", "shell", "echo over-$((1 + 1))")
    assert world.refused("attach", "shell@build") == "needs-person"
    person = world.person("surrogate", "attach", "shell@build")
    person.sees("over-2")
    person.press("echo typed-$((2 + 2))\r")
    far.shows("shell", "typed-4")
    far.detach(person)
    assert person.process.wait(15) == 0


def test_a_handoff_calls_the_person_here(world, far):
    agent, shown = far.agent(), world.path / "shown"
    agent.open_dialog()
    world.script("notify-send", f'echo "$@" > {shown}')
    asking = world.spawn(
        "surrogate", "--json", "handoff", "--notify", "--reason", "look", "agent@build"
    )
    eventually(
        lambda: (
            shown.exists()
            and re.search(r"look; run `surrogate attach \S+@build`", shown.read_text())
        )
    )
    (row,) = world.ok("who", "--needs-person", "--machine", "all")["sessions"]
    assert [need["kind"] for need in row["needs"]] == ["handoff", "dialog"]
    agent.decline()
    assert json.loads(asking.communicate()[0])["outcome"] == "answered"
    assert world.surrogate("handoff", "-t", "0.2", "agent@build").code == 3
    assert world.ok("handoff", "--cancel", "agent@build")["outcome"] == "withdrawn"


@pytest.mark.slow
def test_listings_of_all_machines(world, far, serve_ssh):
    other = serve_ssh(world, "other").world
    for side in (world, far, other):
        side.ok("new", "--name", "job", "--", "sh", "-c", "echo needle; exec cat")
    everywhere = [("job", "laptop"), ("job@build", "build"), ("job@other", "other")]

    def listed(*words, rows="sessions"):
        done = world.ok(*words)
        assert done["count"] == len(done[rows])
        return [(row["session"], row["machine"]) for row in done[rows]]

    for words in (["list"], ["who"], ["active", "--all"], ["live", "--detached"], ["peek"]):
        assert listed(*words, "--machine", "all") == everywhere
    assert listed("find", "needle", "--machine", "all") == everywhere
    assert listed("log", "--machine", "all", rows="journals") == everywhere
    assert listed("audit", "--machine", "all", rows="actions") == everywhere
    assert listed("stale", "--machine", "all") == []
    assert listed("who", "--machine", "other", "--machine", "laptop") == everywhere[::2]
    assert world.surrogate("list", "--bare", "--machine", "build").out == "job@build\n"
    assert [row.get("machine") for row in world.ok("who")["sessions"]] == [None]
    assert world.surrogate("--json", "who", "--machine", "nope").error == "no-machine"
    assert world.surrogate("new", "--machine", "all").code == 2


def test_an_action_across_the_link_is_listed_once(world, far):
    far.shell()
    done = world.ok("run", "shell@build", "true")
    for filters in ([], ["--target", "shell@build"]):
        (action,) = world.ok("audit", "--machine", "all", *filters)["actions"]
        assert (action["id"], action["machine"], action["outcome"]) == (
            done["id"],
            "build",
            "exit 0",
        )


def test_pause_stops_all_machines(world, far):
    world.shell(), far.shell()
    world.ok("pause", "--machine", "all")
    assert world.refused("run", "shell", "true") == far.refused("run", "shell", "true") == "paused"
    assert "build is paused" in world.ok("who", "--machine", "build")["warnings"][0]
    assert world.refused("resume", "--machine", "build") == "needs-person"
    world.person("surrogate", "resume", "--machine", "all").sees("resumed")
    world.ok("run", "shell@build", "true")


def test_a_machine_with_no_host_can_call_others(make_world, serve_ssh, tools):
    near = make_world()
    far = serve_ssh(near).world
    far.shell()
    (near.bin / "surrogate").symlink_to(tools / "surrogate")
    near.env["PATH"] = str(near.bin)
    assert near.ok("run", "shell@build", "echo hi")["output"] == "hi"


def test_a_far_end_passes_no_call_on(world, far, serve_ssh):
    target = serve_ssh(far, "third").world.recorder()
    assert world.surrogate("--json", "type", "target@third@build", "x").error == "not-found"
    target.expect_nothing()


def test_a_mistyped_name_is_not_hidden_by_a_session_that_has_finished(world, far):
    world.shell(), far.shell()
    assert world.surrogate("--json", "wait", "--any", "nope@build", "shell").error == "not-found"


def test_an_empty_name_is_not_this_machine(world, far):
    for words in (("new", "--machine", "", "--", "true"), ("pause", "--machine", "")):
        assert world.surrogate("--json", *words).error == "no-machine"
    assert not world.records()
