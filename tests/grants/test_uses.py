"""A use of a grant passes the gate, is on record first, and yields to the person's brakes."""

import os

import pytest
from support import grants
from support.grants import TESTS, await_use, give, hooks_context, logged, to_run
from support.world import eventually

from surrogate import hosts
from surrogate.gateway.gate import session_lock
from surrogate.model.errors import Error
from surrogate.model.results.audit_log import LoggedAction
from surrogate.verbs import approve
from surrogate.web import record

pytestmark = pytest.mark.slow

FORMS = {"reply": (), "key": ("--no-reply",)}
ALLOW, DENY = """echo '{"decision": "allow"}'""", """echo '{"decision": "deny"}'"""


@pytest.fixture
def shop(world):
    (folder := world.home / "shop").mkdir()
    return folder


def asking(line):
    return "type", "--wait", "worker", f"MOCK:ASK={line.encode().hex()}"


def approvals(worker):
    return len(worker.events("granted", "approve"))


def by_reply(world, folder, *lines, is_pending=lambda seen: True, reply=None, **variables):
    """Ask as a hook with these variables does. Gives "approved", or the refusal's code."""
    context, replies = hooks_context(world, **variables), []
    requests = [to_run(folder, line) for line in lines or ["pytest"]]
    try:
        session = hosts.find(context.settings, "worker")
        approve.by_reply(
            context, session, requests, is_pending, reply or (lambda: replies.append(1))
        )
    except Error as error:
        assert not replies
        return error.code
    assert reply or replies == [1]
    return "approved"


@pytest.mark.parametrize("form", FORMS)
def test_a_use_shows_in_the_log_the_listing_and_the_report(world, shop, form):
    worker = world.hooked_agent("worker", *FORMS[form], cwd=shop)
    given, secret = give(world, "worker", *TESTS), "ghp_" + "a1B2" * 9
    world.ok(*asking(f"pytest --token {secret}"))
    await_use(world)
    assert approvals(worker) == 1 and secret not in world.log.read_text()
    (use,) = world.ok("audit", "--action", "approve")["actions"]
    assert (use["grant"], use["actor_kind"], use["decision"]) == (given["id"], "grant", "allow")
    assert use["command"].startswith("pytest --token")
    assert f"grant {given['id']} → " in world.surrogate("audit").out
    assert f"grant:      {given['id']}" in world.surrogate("audit", "show", use["id"]).out
    on_page = record._row(LoggedAction._from_log(use))
    assert (on_page["from"], on_page["to"]) == ("a grant", "worker")
    assert on_page["text"] == use["command"]
    assert world.ok("grant")["grants"][0]["uses"] == 1
    (row,) = world.ok("report", "worker")["sessions"]
    assert [(each["by"], each["id"]) for each in row["approvals"]] == [("grant", use["id"])]
    assert row["blocked_seconds"] == 0
    assert "needs-person" not in world.surrogate("events", "--since", "1h", "--no-follow").out
    assert world.surrogate(*asking("make")).code == 7
    assert approvals(worker) == 1 and len(logged(world, "approve")) == 2


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("brake", ["expiry", "revoking", "pause", "pause-all", "policy", "dcg"])
def test_a_brake_holds_when_it_comes_while_the_request_is_judged(world, shop, form, brake):
    worker = world.hooked_agent("worker", *FORMS[form], cwd=shop)
    given = give(world, "worker", *TESTS)
    os.mkfifo(gate := world.path / "gate")
    wait = f'touch {gate}.reached; read verdict <{gate}; eval "$verdict"'
    world.script("dcg", f'if [ "$4" = pytest ]; then {wait}; else {ALLOW}; fi')
    call = world.spawn("surrogate", *asking("pytest"))
    eventually(gate.with_suffix(".reached").exists, 60)
    code, apply = {
        "expiry": ("not-covered", lambda: grants.change_term(world, given, uptime=-3600)),
        "revoking": ("not-covered", lambda: world.ok("grant", "--revoke", given["id"])),
        "pause": ("paused", lambda: world.ok("pause", "worker")),
        "pause-all": ("paused", lambda: world.ok("pause")),
        "policy": ("policy", lambda: world.write_policy('[[deny]]\naction = "approve"\n')),
        "dcg": ("dcg", lambda: None),
    }[brake]
    apply()
    gate.write_text(f"{DENY if brake == 'dcg' else ALLOW}\n")
    assert call.wait(60) == 7
    assert logged(world, "approve")[-1] == ("deny", code) and not approvals(worker)


def test_the_last_look_sees_what_came_after_the_first_judgement(world, shop):
    world.agent("worker", cwd=shop)
    given = give(world, "worker", *TESTS)
    policy = world.home / ".config/surrogate/policy.toml"
    for code, apply, undo in [
        ("policy", lambda: world.write_policy("[[deny]]\n"), policy.unlink),
        ("dcg", lambda: world.script("dcg", ALLOW), (world.bin / "dcg").unlink),
        ("paused", (world.state / "paused").touch, (world.state / "paused").unlink),
        ("not-covered", lambda: world.ok("grant", "--revoke", given["id"]), lambda: None),
    ]:
        with pytest.MonkeyPatch.context() as patch:
            write = approve.Gate.authorize

            def authorize(gate, apply=apply, write=write):
                channel = write(gate)
                apply()
                return channel

            patch.setattr(approve.Gate, "authorize", authorize)
            assert by_reply(world, shop) == code
        assert logged(world, "approve")[-2:] == [("attempt", ""), ("deny", code)]
        undo()


def test_the_policys_rules_on_approve_and_on_answer_hold(world, shop):
    world.agent("worker", cwd=shop)
    give(world, "worker", *TESTS)
    for rule, outcome in [
        ('action = "approve"', "policy"),
        ('action = "answer"', "policy"),
        ('action = "answer"\ntext = "^yes$"', "policy"),
        ('target = "worker"\nkind = "agent"\nproject = "shop"\nactor = "outside"', "policy"),
        ("text = '^pytest'", "policy"),
        ("nonsense = 1", "policy"),
        ('action = "type"', "approved"),
        ("text = 'deploy'", "approved"),
    ]:
        world.write_policy(f"[[deny]]\n{rule}\n")
        assert by_reply(world, shop) == outcome, rule
    assert by_reply(world, shop, "pytest", "pytest deploy") == "policy"
    assert world.ok("grant")["grants"][0]["uses"] == 2


def test_the_agents_variables_choose_neither_the_policy_nor_dcg_nor_the_log(world, shop, tools):
    world.agent("worker", cwd=shop)
    give(world, "worker", *TESTS)
    theirs = {
        "XDG_CONFIG_HOME": str(shop),
        "PATH": str(tools),
        "SURROGATE_AUDIT_FILE": f"{shop}/log",
    }
    world.write_policy("[[deny]]\ntext = 'ruled'\n")
    world.script("dcg", f"case $4 in *harm*) {DENY};; *) {ALLOW};; esac")
    outcomes = [
        by_reply(world, shop, f"pytest {word}", **theirs) for word in ("ruled", "harm", "x")
    ]
    assert outcomes == ["policy", "dcg", "approved"]
    assert len(logged(world, "approve")) == 4 and not (shop / "log").exists()
    (shop / "surrogate").mkdir()
    (shop / "surrogate/grants").symlink_to(world.state / "grants")
    assert by_reply(world, shop, XDG_STATE_HOME=str(shop)) == "not-covered"


def test_it_is_on_record_first_and_what_is_not_covered_is_not(world, shop):
    world.agent("worker", cwd=shop)
    give(world, "worker", *TESTS)
    assert by_reply(world, shop, "pytest", "make") == by_reply(world, "/") == "not-covered"
    assert not logged(world, "approve")
    seen = []
    by_reply(world, shop, reply=lambda: seen.extend(logged(world, "approve")))
    assert seen == [("attempt", "")]
    assert by_reply(world, shop, is_pending=lambda seen: False) == "dialog-changed"
    world.log.unlink()
    world.log.mkdir()
    assert by_reply(world, shop) == "audit"
    assert world.ok("grant")["grants"][0]["uses"] is None


def test_a_reply_does_not_wait_for_a_sender_that_holds_the_session(world, shop):
    world.agent("worker", cwd=shop)
    give(world, "worker", *TESTS)
    with session_lock(hosts.find(hooks_context(world).settings, "worker")):
        assert by_reply(world, shop) == "approved"
