"""`type --queue`: in order, once, with the sender's rights, and with no later call."""

import json
import os
import signal

import pytest
from support.world import SHELLS, eventually


def queue(world, text, *options, to="agent", **more):
    result = world.ok("type", "--queue", *options, to, text, **more)
    assert result["delivery"] == "queued", result
    return result["id"]


def at_dialog(world, *flags, **options):
    agent = world.agent("agent", *flags, **options)
    agent.open_dialog()
    return agent


def ending(world, message_id):
    """Its last record, once it has left the queue. A call to ask could start a courier."""
    eventually(lambda: not [*world.state.glob(f"queue/*/*-{message_id}.*")])
    return [record for record in world.records() if record["id"] == message_id][-1]


def kill_courier(world):
    (courier,) = eventually(world.couriers)
    courier.kill()
    eventually(lambda: not world.couriers())


def test_reports_to_a_lead_at_a_dialog_arrive_later_once_and_in_order(host):
    agent = at_dialog(host)
    assert host.refused("type", "agent", "lost") == "dialog"
    ids = [queue(host, text) for text in ("one", "two", "three")]
    listed = host.ok("queue", "agent")["messages"]
    assert [(m["id"], m["waits_for"]) for m in listed] == [
        *zip(ids, ["dialog", "earlier", "earlier"], strict=True)
    ]
    assert len(host.couriers()) == 1 and agent.received() == b""
    agent.decline()
    eventually(lambda: not host.couriers(), 30)
    assert agent.messages() == ["one", "two", "three"] and not agent.events("approve")
    assert [text.split()[2] for text in agent.submitted()] == [f"id={each}]" for each in ids]
    assert not [*host.state.glob("queue/*")]
    shown = host.ok("audit", "show", ids[0])
    assert (shown["outcome"], shown["via"], shown["in_transcript"]) == ("confirmed", "queue", True)
    assert [record["decision"] for record in shown["records"]] == ["queued", "attempt", "allow"]


def test_it_delivers_at_once_when_it_can_and_starts_no_courier(world):
    agent = world.agent()
    result = world.ok("type", "--queue", "--wait", "agent", "MOCK:SAY=Now")
    assert (result["delivery"], result["reply"], agent.messages()) == (
        "confirmed",
        "Now",
        ["MOCK:SAY=Now"],
    )
    assert not world.couriers() and not (world.state / "queue").exists()


def test_it_waits_for_a_persons_draft(world):
    agent = world.agent()
    world.press("agent", "half a thought")
    world.shows("agent", "half a thought")
    message = queue(world, "report")
    assert world.ok("queue")["messages"][0]["waits_for"] == "draft"
    world.press("agent", "\r")
    assert ending(world, message)["delivery"] == "confirmed"
    assert agent.messages() == ["half a thought", "report"]


def test_it_waits_for_a_panel(world):
    agent = world.agent()
    world.ok("send", "agent", "/usage", "Enter")
    result = world.ok("type", "--queue", "agent", "report")
    assert result["waits_for"] == "panel"
    world.ok("answer", "agent", "cancel")
    assert ending(world, result["id"])["decision"] == "allow" and agent.messages()[-1] == "report"


@pytest.mark.parametrize("scope", [("agent",), ()])
def test_it_waits_for_a_pause(world, scope):
    agent = world.agent()
    world.ok("pause", *scope)
    message = queue(world, "report")
    assert world.ok("queue")["messages"][0]["waits_for"] == "paused" and not agent.received()
    world.person("surrogate", "resume").sees("resumed")
    assert ending(world, message)["decision"] == "allow" and agent.messages() == ["report"]


def test_it_waits_for_a_start_and_so_does_a_wait(host):
    script, agent = host.launcher("agent")
    gate = host.path / "go"
    host.script("claude", f"until [ -e {gate} ]; do sleep 0.05; done; exec {script}")
    host.surrogate("new", "-t", "0", "--name", "agent", "--host", host.host, "--", "claude")
    result = host.ok("type", "--queue", "agent", "MOCK:SAY=Begun")
    assert (result["delivery"], result["waits_for"]) == ("queued", "starting")
    gate.touch()
    assert host.ok("wait", "agent")["reply"] == "Begun" and len(agent.submitted()) == 1


def test_a_follow_up_waits_for_the_turn(world):
    agent, gate = world.agent(), world.path / "go"
    hold = f"until [ -e {gate} ]; do sleep 0.05; done"
    world.ok("type", "agent", f"MOCK:RUN={hold.encode().hex()}")
    message = queue(world, "next", "--follow-up")
    assert world.ok("queue")["messages"][0]["waits_for"] == "turn" and len(agent.submitted()) == 1
    gate.touch()
    ending(world, message)
    assert [event["event"] for event in agent.events("submit", "ran")] == [
        "submit",
        "ran",
        "submit",
    ]


def test_with_wait_it_goes_on_to_the_reply(world):
    agent = at_dialog(world)
    late = world.surrogate("--json", "type", "--queue", "--wait", "-t", "0.2", "agent", "first")
    assert (late.code, late.json["delivery"]) == (3, "queued")
    asking = world.spawn(
        "surrogate", "--json", "type", "--queue", "--wait", "agent", "MOCK:SAY=Yes"
    )
    eventually(lambda: world.ok("queue")["count"] == 2)
    kill_courier(world)  # The waiting call has to start another.
    agent.decline()
    result = json.loads(asking.communicate(timeout=60)[0])
    assert (result["reply"], result["delivery"]) == ("Yes", "confirmed")


def test_what_will_not_pass_is_refused_when_it_is_queued(world):
    at_dialog(world)
    world.shell()
    world.write_policy("[[deny]]\ntext = 'secret plan'")
    assert world.refused("type", "--queue", "agent", "the secret plan") == "policy"
    assert world.refused("type", "--queue", "agent", "a\x03b") == "reserved-key"
    assert world.refused("type", "--queue", "shell", "hello") == "not-an-agent"
    dry = world.ok("type", "--queue", "--dry-run", "agent", "hello")
    assert (dry["delivery"], dry["waits_for"]) == ("none", "dialog")
    assert world.ok("queue")["count"] == 0 and not world.couriers()


@pytest.mark.parametrize(
    "options",
    [("--queue", "--stage"), ("--queue", "--command"), ("--expires", "1h"), ("--or-message",)]
    + [("--queue", "--expires", bad) for bad in ("0", "8d", "soon")],
)
def test_options_that_do_not_fit_are_bad_input(world, options):
    assert world.surrogate("type", *options, "agent", "/x").code == 2


def test_the_guards_judge_again_with_the_senders_settings_and_rights(world):
    agent, worker = at_dialog(world), world.agent("worker")
    config, log = world.path / "config", world.path / "senders.jsonl"
    own = {
        "XDG_CONFIG_HOME": str(config),
        "SURROGATE_AUDIT_FILE": str(log),
        "API_TOKEN": "t0ps3cret",
    }
    by_settings = queue(world, "one", env=own)
    by_rights = worker.call("type", "--queue", "agent", "two")["id"]
    allowed = queue(world, "three")
    assert "t0ps3cret" not in world.stored()
    assert {file.stat().st_mode & 0o777 for file in world.state.glob("queue/*/*.json")} == {0o600}
    (config / "surrogate").mkdir(parents=True)
    (config / "surrogate/policy.toml").write_text("[[deny]]\nreason = 'no more'")
    world.write_policy("[[deny]]\nactor = 'worker'")
    kill_courier(world)
    world.ok("whoami")  # The new courier has none of the first sender's variables.
    agent.decline()
    assert ending(world, allowed)["decision"] == "allow" and agent.messages() == ["three"]
    refusal = ending(world, by_rights)
    assert (refusal["reason"], refusal["actor_kind"], refusal["actor_session"]) == (
        "policy",
        "agent",
        "worker",
    )
    assert "no more" in world.ok("audit", "show", by_settings, env=own)["message"]
    assert [m["id"] for m in world.ok("queue")["undelivered"]] == [by_settings, by_rights]


def test_the_senders_dcg_judges_again(world):
    agent, tools = at_dialog(world), world.path / "tools"
    tools.mkdir()
    verdict = tools / "verdict"
    world.script("dcg", f"cat {verdict}").rename(tools / "dcg")
    verdict.write_text('{"decision": "allow"}')
    message = queue(world, "one", env={"PATH": f"{tools}:{world.env['PATH']}"})
    verdict.write_text('{"decision": "deny"}')
    kill_courier(world)
    world.ok("whoami")
    agent.decline()
    assert ending(world, message)["reason"] == "dcg" and not agent.submitted()


def test_queued_messages_count_for_the_rate_limit(world):
    agent, worker = at_dialog(world), world.agent("worker")
    world.write_policy("[rate]\nper_hour = 2")
    results = [worker.call("type", "--queue", "agent", text) for text in ("one", "two", "three")]
    assert [result["exit"] for result in results] == [0, 0, 4]
    agent.decline()
    eventually(lambda: agent.messages() == ["one", "two"])


@pytest.mark.parametrize("call", [("whoami",), ("audit",), ("read", "nobody")])
def test_the_next_call_of_any_kind_replaces_a_killed_courier(world, call):
    agent = at_dialog(world)
    message = queue(world, "report")
    kill_courier(world)
    agent.decline()
    world.surrogate(*call)
    assert ending(world, message)["decision"] == "allow" and agent.messages() == ["report"]


def test_calls_that_race_start_one_courier_and_lose_nothing(world):
    agent = at_dialog(world)
    racing = [world.spawn("surrogate", "type", "--queue", "agent", f"m{n}") for n in range(6)]
    assert all(each.communicate(timeout=60)[0].startswith("queued") for each in racing)
    order = [message["text"] for message in world.ok("queue")["messages"]]
    assert len(world.couriers()) == 1 and sorted(order) == [f"m{n}" for n in range(6)]
    agent.decline()
    eventually(lambda: agent.messages() == order, 40)


def test_a_message_whose_courier_died_after_the_paste_is_not_typed_again(host):
    agent = at_dialog(host)
    first = queue(host, "one", env={"SURROGATE_TYPE_ENTER_DELAY_SECS": "30"})
    second = queue(host, "two")
    agent.decline()
    host.shows("agent", "one [/SURROGATE]")
    kill_courier(host)
    host.ok("whoami")
    ending(host, second)
    assert agent.received().count(b" one ") == 1 and agent.messages() == ["one", "two"]
    assert host.ok("audit", "show", first)["outcome"] == "confirmed"


def test_a_message_that_a_dialog_cuts_short_is_uncertain_and_holds_up_no_other(world):
    agent = at_dialog(world, "--dialog-on-paste", program="aider")
    first, second = queue(world, "one"), queue(world, "two")
    agent.decline()
    assert ending(world, first)["reason"] == "uncertain"
    eventually(lambda: "esc to cancel" in world.screen("agent"))
    agent.decline()
    ending(world, second)
    assert agent.messages() == ["two"] and agent.received().count(b" one ") == 1
    assert (
        not agent.events("approve") and world.ok("audit", "show", first)["outcome"] == "uncertain"
    )


def test_a_message_behind_a_dialog_that_hides_the_box_is_submitted_afterwards(world):
    agent = at_dialog(world, "--dialog-on-paste", "--modal")
    message = queue(world, "one")
    agent.decline()
    eventually(lambda: any(r["decision"] == "fail" for r in world.records()))
    agent.decline()
    assert ending(world, message)["delivery"] == "confirmed"
    assert agent.messages() == ["one"] and agent.received().count(b" one ") == 1


@pytest.mark.slow
def test_a_message_that_ends_while_the_log_cannot_be_written_is_logged_later(world):
    agent = at_dialog(world)
    message = queue(world, "late", "--expires", "5s")
    (courier,) = eventually(world.couriers)
    courier.suspend()
    kept = world.log.rename(world.path / "kept")
    world.log.mkdir()
    courier.resume()
    eventually(lambda: [*world.state.glob(f"undelivered/{message}*")])
    assert [*world.state.glob(f"queue/*/*-{message}.*")]
    courier.suspend()
    world.log.rmdir()
    kept.rename(world.log)
    courier.resume()
    assert ending(world, message)["reason"] == "expired" and agent.received() == b""


def test_it_never_goes_to_a_session_that_took_the_name(host):
    at_dialog(host)
    message = queue(host, "for the first")
    (courier,) = eventually(host.couriers)
    courier.suspend()
    host.end("agent")
    eventually(lambda: host.status("agent") is None)
    (host.path / "agent.events").unlink()
    second = host.agent()
    courier.resume()
    assert ending(host, message)["reason"] == "ended" and second.received() == b""
    (row,) = host.ok("who", "--needs-person")["sessions"]
    assert (row["status"], row["needs"][0]["id"]) == ("ended", message)


@pytest.mark.parametrize("then", ["shell", "another agent"])
def test_it_never_goes_to_what_its_agent_leaves_behind(world, then):
    world.ok("new", "--name", "agent", "--", *SHELLS["bash"])
    argv, agent = world.agent_command("agent")
    world.ok("type", "agent", " ".join(argv))
    world.shows("agent", "──")
    agent.open_dialog()
    message = queue(world, "touch typed")
    (courier,) = eventually(world.couriers)
    courier.suspend()
    os.kill(agent.pid, signal.SIGKILL)
    world.runs("agent", "bash")
    if then == "another agent":
        world.press("agent", f"{' '.join(argv)}\r")
        eventually(lambda: world.ok("explain", "agent")["evidence"]["box"] == "")
    courier.resume()
    assert ending(world, message)["reason"] == "not-an-agent"
    assert "touch typed" not in world.screen("agent") and not agent.submitted()


def test_a_message_expires_and_a_person_is_told_until_it_is_dismissed(world):
    agent = at_dialog(world)
    kept, brief = queue(world, "kept"), queue(world, "brief", "--expires", "300ms")
    assert ending(world, brief)["reason"] == "expired"
    assert world.ok("audit", "show", brief)["outcome"] == "expired"
    agent.decline()
    ending(world, kept)
    (row,) = world.ok("who", "--needs-person")["sessions"]
    assert [(need["kind"], need["id"]) for need in row["needs"]] == [("undelivered", brief)]
    world.ok("queue", "--cancel", brief)
    assert world.ok("who", "--needs-person")["count"] == 0 and agent.messages() == ["kept"]
    assert "brief" not in "".join(f.read_text() for f in world.state.rglob("*") if f.is_file())


def test_only_its_sender_a_script_or_a_person_may_cancel_a_message(world):
    agent, sender, other = at_dialog(world), world.agent("sender"), world.agent("other")
    first, second, third = (sender.call("type", "--queue", "agent", t)["id"] for t in "abc")
    assert other.call("queue", "--cancel", first)["error"]["code"] == "not-yours"
    assert sender.call("queue", "--cancel", first)["cancelled"] == first
    assert world.ok("queue", "--cancel", second)["count"] == 1
    assert world.surrogate("queue", "--cancel", second).code == 1
    agent.decline()
    ending(world, third)
    assert agent.messages() == ["c"] and world.ok("audit", "show", first)["outcome"] == "cancelled"
    assert world.ok("who", "--needs-person")["count"] == 0


def test_at_most_100_wait(world):
    at_dialog(world)
    queue(world, "one")
    (file,) = world.state.glob("queue/*/*.json")
    for place in range(2, 101):
        copy = {**json.loads(file.read_text()), "id": f"{place:012x}"}
        draft = file.with_name("draft")
        draft.write_text(json.dumps(copy))
        draft.rename(file.with_name(f"{place:012}-{copy['id']}.json"))
    assert world.refused("type", "--queue", "agent", "one more") == "queue-full"


def test_a_damaged_message_is_set_aside_and_holds_up_no_other(world):
    agent = at_dialog(world)
    first, second = queue(world, "one"), queue(world, "two")
    kill_courier(world)
    (file,) = world.state.glob(f"queue/*/*-{first}.json")
    file.write_bytes(file.read_bytes()[:50])
    agent.decline()
    world.ok("whoami")
    ending(world, second)
    assert agent.messages() == ["two"] and len([*world.state.glob("damaged/*")]) == 1
    assert world.ok("audit", "show", first)["outcome"] == "refused: damaged"


def test_a_call_in_a_sandbox_starts_no_courier(world):
    at_dialog(world)
    queue(world, "one")
    kill_courier(world)
    world.surrogate("whoami", env={"CODEX_SANDBOX": "seatbelt"})
    assert not world.couriers()


def test_a_broken_policy_holds_messages_up_and_loses_none(world):
    agent = at_dialog(world)
    message = queue(world, "one")
    world.write_policy("[[deny]")
    agent.decline()
    eventually(lambda: world.ok("queue")["messages"][0]["waits_for"] == "policy")
    assert world.surrogate("wait", "-t", "1", "agent").code == 3 and not agent.submitted()
    world.write_policy("")
    assert ending(world, message)["delivery"] == "confirmed"


def test_a_wait_does_not_give_the_last_reply_for_a_message_that_is_held_up(world):
    world.agent()
    world.ok("type", "--wait", "agent", "old task")
    world.press("agent", "x")
    eventually(lambda: world.ok("who")["sessions"][0]["draft"])
    queue(world, "new task")
    held = world.surrogate("--json", "wait", "agent")
    assert (held.code, held.error) == (7, "queue-held") and "reply" not in held.json
