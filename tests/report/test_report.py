"""`report` on sessions that really ran: from the command line, the Client, MCP and over ssh."""

import json
import os
import re
import signal
import sys
import time

import pytest
from support.mcp_clients import RawClient
from support.world import SHELLS, eventually

pytestmark = pytest.mark.slow

SECRET = "ghp_" + "a1B2" * 9


def parts(world, *words, **options):
    return {part["title"]: part for part in world.ok("report", *words, **options)["sessions"]}


def ways(world, *words):
    return re.findall("`(surrogate [^`]*)`", world.surrogate("report", *words).out)


def git(world, *words):
    done = world.call("git", "-c", "user.name=t", "-c", "user.email=t@example.com", *words)
    assert done.code == 0, done


def transcript(world):
    return max(world.home.glob(".claude/projects/*/*.jsonl"), key=os.path.getmtime)


def spend(world, model="claude-sonnet-4-5", tokens=100_000):
    """Give the newest conversation's last reply so many tokens of input, and the others none."""
    records = [*map(json.loads, transcript(world).read_text().splitlines())]
    replies = [each["message"] for each in records if each["type"] == "assistant"]
    for reply in replies:
        reply.pop("usage", None)
    usage = {"input_tokens": tokens, "output_tokens": 0}
    replies[-1] |= {"id": f"msg_{time.time()}", "model": model, "usage": usage}
    transcript(world).write_text("".join(f"{json.dumps(each)}\n" for each in records))


def test_a_night_with_a_failure_an_approval_and_a_dialog(world):
    git(world, "init", "-qb", "main", "shop")
    git(world, "-C", "shop", "commit", "--allow-empty", "-m", "before")
    world.new_agent("w1", options=("--cwd", "shop", "--tag", "team=shop"))
    world.surrogate("type", "--wait", "w1", "MOCK:FAIL=429")
    asked = world.surrogate("--json", "type", "--wait", "w1", "MOCK:TOOL=one").json
    world.ok("answer", "w1", "yes", "--dialog", asked["dialog"]["id"])
    world.ok("wait", "w1")
    world.ok("type", "--wait", "w1", f"MOCK:SAY={f'Use {SECRET} now'.encode().hex()}")
    spend(world)
    git(world, "-C", "shop", "commit", "--allow-empty", "-m", "Add refunds")
    (world.home / "shop/notes").touch()
    world.surrogate("type", "--wait", "w1", "MOCK:TOOL=two")
    world.ok("new", "--name", "ci", "--", *SHELLS["bash"])
    assert [world.surrogate("run", "ci", line).code for line in ("true", "(exit 3)")] == [0, 3]
    world.surrogate("new", "--name", "job", "--wait", "--", "sh", "-c", "exit 4")
    world.shell("stranger")

    whole = world.ok("report")
    w1, ci, job = whole["sessions"]
    counts = {"answered": 2, "failed": 1, "interrupted": 0, "cut_off": 0, "under_way": 1}
    assert whole["totals"]["turns"] == counts and "429" in w1["turns"]["failures"][0]["message"]
    assert [(each["command"], each["by"]) for each in w1["approvals"]] == [("touch one", "script")]
    assert (w1["tokens"]["input"], w1["cost_usd"]) == (100_000, 0.3)
    assert [each["subject"] for each in w1["git"]["commits"]] == ["Add refunds"]
    assert (w1["git"]["branch"], w1["git"]["uncommitted"]) == ("main", ["?? notes"])
    assert w1["last_reply"].startswith("Use ") and SECRET not in json.dumps(whole)
    assert [each["exit_code"] for each in (*ci["commands"], *job["commands"])] == [0, 3, 4]
    assert (ci["turns"], ci["unknown"], job["ended"]["exit_code"]) == (None, {}, 4)
    assert whole["without_history"] == 1

    assert ways(world) == ["surrogate answer w1"]
    assert "approved by script: `touch one`" in world.surrogate("report", "--detail").out
    assert [*parts(world, "--tag", "team=shop")] == ["w1"]
    stranger = parts(world, "stranger")["stranger"]
    assert (stranger["turns"], stranger["unknown"]["turns"]) == (None, "it has no history")
    assert world.surrogate("--json", "report", "nobody").error == "not-found"
    assert world.surrogate("--json", "report", "--since", "soon").error == "usage"

    program = "import surrogate; print(surrogate.Client().report('w1', since=99).totals.cost_usd)"
    assert world.call(sys.executable, "-c", program).out == "0.3\n"
    served = RawClient(world).call("report", tags={"team": "shop"}, since="1h")
    assert [part["approvals"] for part in served["sessions"]] == [w1["approvals"]]


def test_a_lost_team_is_told_of_and_the_reports_command_brings_it_back(host):
    agents = [host.new_agent(name) for name in ("lead", "w1")]
    host.ok("type", "--wait", "lead", "one")
    host.ok("type", "w1", "MOCK:SLOW=600")
    eventually(lambda: host.status("w1") == "running")
    for name in ("lead", "w1"):
        host.end(name)
    eventually(lambda: all(part["lost"] for part in parts(host).values()))
    w1, lead = parts(host).values()
    assert (w1["turns"]["cut_off"], w1["needs"][0]["kind"], lead["needs"]) == (1, "lost", [])
    (way,) = ways(host)
    host.follow(way)
    eventually(lambda: len(agents[1].messages()) == 2)
    assert [(part["restarts"], part["lost"]) for part in parts(host).values()] == [(1, False)] * 2


def test_the_time_bounds_what_is_counted_and_which_sessions_are_shown(world):
    world.new_agent("w1")
    world.ok("type", "--wait", "w1", "one")
    assert parts(world, "--since", "0")["w1"]["turns"]["answered"] == 0
    world.ok("prune-sessions", "w1")
    assert parts(world, "--since", "0") == {}
    assert parts(world, "w1", "--since", "0")["w1"]["ended"]["how"] == "pruned"
    assert parts(world, "--since", "99999d")["w1"]["last_reply"] == "Reply to: one"


def test_sessions_that_share_a_checkout_say_so_and_count_a_commit_once(world):
    git(world, "init", "-qb", "main", "shop")
    for name in ("a", "b"):
        world.ok("new", "--name", name, "--cwd", "shop", "--", *SHELLS["bash"])
    git(world, "-C", "shop", "commit", "--allow-empty", "-m", "one")
    assert world.ok("report")["totals"]["commits"] == 1
    assert parts(world, "a")["a"]["git"]["shared_with"] == ["b"]
    assert world.surrogate("report").out.count("1 commit on") == 1
    world.ok("prune-sessions", "a")
    (world.home / "shop").rename(world.home / "moved")
    assert parts(world, "a")["a"]["unknown"] == {"git": "its folder has gone"}


def test_what_cannot_be_seen_is_unknown_and_spoils_nothing_else(world):
    files = {}
    for name in ("gone", "unreadable", "unpriced", "damaged"):
        world.new_agent(name)
        world.ok("type", "--wait", name, "one")
        files[name] = transcript(world)
        spend(world, "home-made" if name == "unpriced" else "claude-sonnet-4-5")
    world.agent("aider", program="aider")
    world.ok("type", "aider", "one")
    assert parts(world)["gone"]["turns"]["answered"] == 1
    for name in ("gone", "unreadable"):
        files[name].unlink()
    files["unreadable"].mkdir()
    world.ok("prune-sessions", "damaged")
    (record,) = (
        each for each in world.state.glob("history/*.json") if "damaged" in each.read_text()
    )
    record.write_text("{")

    whole = world.ok("report")
    found = {part["title"]: part for part in whole["sessions"]}
    for name in ("gone", "unreadable", "aider"):
        for key in ("turns", "working_seconds", "tokens", "cost_usd"):
            assert found[name][key] is None and found[name]["unknown"][key]
    assert (found["unpriced"]["tokens"]["input"], found["unpriced"]["cost_usd"]) == (100_000, None)
    assert "home-made" in found["unpriced"]["unknown"]["cost_usd"]
    assert "turns" in whole["totals"]["incomplete"] and record.stem in str(whole["warnings"])
    assert world.surrogate("report").out.count("turns unknown") == 3


def test_a_trimmed_log_leaves_the_commands_unknown(world):
    world.ok("new", "--name", "ci", "--", *SHELLS["bash"])
    world.ok("run", "ci", "true")
    world.ok("pause", "ci")
    world.log.write_text(world.log.read_text().splitlines(keepends=True)[-1])
    ci = parts(world)["ci"]
    assert ci["commands"] is None and "trimmed" in ci["unknown"]["commands"]


def test_the_lack_of_the_price_library_says_how_to_get_it(world):
    world.new_agent("w1")
    world.ok("type", "--wait", "w1", "one")
    spend(world)
    hidden = "import sys, surrogate; sys.modules['genai_prices'] = None"
    shown = "(w1,) = surrogate.Client().report().sessions; print(w1.cost_usd, w1.unknown)"
    printed = world.call(sys.executable, "-c", f"{hidden}; {shown}").out
    assert printed.startswith("None") and "pip install '.[prices]'" in printed


def test_machines_are_joined_and_one_that_is_silent_is_named(world, build, far):
    for each in (world, far):
        each.new_agent("w1")
        each.ok("type", "--wait", "w1", "one")
        spend(each)
    far.surrogate("type", "--wait", "w1", "MOCK:TOOL=one")
    build.authorize(f'restrict,command="{build.program} far-end --agent laptop"')
    for words in (("--machine", "all"), ("w1", "w1@build")):
        whole = world.ok("report", *words)
        assert [part["title"] for part in whole["sessions"]] == ["w1@build", "w1"]
        assert (whole["totals"]["cost_usd"], whole["totals"]["turns"]["answered"]) == (0.6, 2)
    assert ways(world, "--machine", "build") == ["surrogate answer w1@build"]
    assert parts(world, "--machine", "all", "--tag", "a=b") == {}
    assert world.surrogate("--json", "report", "w1", "w2@build").error == "not-found"
    assert world.surrogate("--json", "report", "w1", "--machine", "build").error == "usage"
    build.shut_down()
    whole = world.ok("report", "--machine", "all")
    assert (whole["count"], whole["unanswered"], len(whole["warnings"])) == (1, ["build"], 1)
    assert "cost_usd" in whole["totals"]["incomplete"]


def test_a_message_that_expired_is_counted_and_its_commands_dismiss_it(world):
    world.new_agent("w1")
    world.ok("pause", "w1")
    sent = world.ok("type", "--queue", "--expires", "1", "w1", "one")["id"]
    eventually(lambda: parts(world)["w1"]["needs"])
    assert [each["id"] for each in eventually(lambda: parts(world)["w1"]["undelivered"])] == [sent]
    for way in ways(world):
        world.follow(way)
    assert "Nothing needs you." in world.surrogate("report").out


def test_a_host_that_hangs_leaves_the_needs_unknown(world):
    world.new_agent("w1")
    world.ok("type", "--wait", "w1", "one")
    server = int(world.tmux("display-message", "-p", "#{pid}"))
    os.kill(server, signal.SIGSTOP)
    whole = world.ok("report")
    (w1,) = whole["sessions"]
    assert (w1["status"], w1["lost"], w1["turns"]["answered"]) == ("unknown", False, 1)
    assert whole["unanswered"] and "needs" in w1["unknown"]


def test_an_approval_names_the_lead_that_gave_it_as_its_person_does(world):
    lead = world.new_agent("lead")
    world.new_agent("w1", by=lead)
    asked = world.surrogate("--json", "type", "--wait", "w1", "MOCK:TOOL=one").json
    assert lead.call("answer", "w1", "yes", "--dialog", asked["dialog"]["id"])["ok"]
    (approval,) = parts(world, "w1")["w1"]["approvals"]
    assert (approval["by"], approval["actor"]) == ("agent", world.ok("alias", "lead")["alias"])
    assert "by agent lead: `touch one`" in world.surrogate("report", "w1", "--detail").out
