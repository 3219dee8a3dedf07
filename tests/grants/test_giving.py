"""Giving, listing and revoking a grant, and who may."""

import inspect
import json
import os
import shlex
import signal
import sys

import pytest
from support import grants
from support.grants import TESTS, at_terminal, give, is_covered, logged, try_to_give
from support.mcp_clients import RawClient
from support.world import eventually, relayed

from surrogate import Client
from surrogate.grants import in_force
from surrogate.model.verbs import BY_TOOL, VERBS

pytestmark = pytest.mark.slow

WORDS = ("grant", "worker", *TESTS)
LINE = shlex.join(["surrogate", *WORDS])


@pytest.fixture
def shop(world):
    (folder := world.home / "shop").mkdir()
    return folder


@pytest.fixture
def worker(world, shop):
    return world.hooked_agent("worker", cwd=shop)


def stored(world):
    return {file.name: file.read_bytes() for file in world.state.glob("grants/*")}


def test_a_grant_is_given_listed_and_revoked_on_record(world, shop, worker):
    assert world.ok("grant")["grants"] == [] and not (world.state / "grants").exists()
    given = give(world, "worker", *TESTS, "--command", "git  commit", "--edits")
    assert (given["commands"], given["edits"]) == (["pytest", "git commit"], True)
    assert [(each["session"], each["folder"]) for each in given["sessions"]] == [
        ("worker", str(shop))
    ]
    assert len(given["warnings"]) == 1 and "any code" in given["warnings"][0]
    (listed,) = world.ok("grant")["grants"]
    assert (listed["id"], listed["uses"]) == (given["id"], 0)
    assert f"worker (claude) in {shop}" in world.follow(given["next"][0])
    shown = world.surrogate("audit", "show", given["id"]).out
    assert f"worker in {shop}" in shown and "--command pytest" in shown and "person" in shown
    assert is_covered(world, "worker", shop)
    assert worker.call("grant", "--revoke", given["id"])["grant"] == given["id"]
    assert not is_covered(world, "worker", shop) and not (world.state / "grants").exists()
    assert logged(world, "grant") == logged(world, "revoke-grant") == [("allow", "")]
    assert world.surrogate("--json", "grant", "--revoke", given["id"]).error == "not-found"


def test_bad_input_gives_nothing(world, worker):
    world.shell()
    world.agent("homely")
    for words, said in [
        (TESTS, "named sessions or for a --tag"),
        (("worker", "--tag", "a=b", *TESTS), "one of the two"),
        (("worker", "--edits"), "how long"),
        (("worker", "--for", "1h"), "--command or --edits"),
        (("worker", "--edits", "--for", "25h"), "at most 24h"),
        (("worker", "--edits", "--for", "0"), "more than 0"),
        (("worker", "--revoke", "abc"), "only the grant's id"),
        (("--revoke", "../aliases"), "not the whole id"),
        (("shell", *TESTS), "no agent runs in shell"),
        (("nobody", *TESTS), "no session"),
        (("--tag", "a=b", *TESTS), "start the lead first"),
        (("homely", "--for", "1h", "--edits"), "whole home folder"),
        *((("worker", "--for", "1h", "--command", each), "") for each in ("", "a;b", "sudo")),
    ]:
        done = try_to_give(world, *words)
        assert done.code in (1, 2) and said in done.json["error"]["message"], words
    assert not stored(world) and not logged(world, "grant")


def test_giving_says_what_it_amounts_to(world, shop, worker):
    world.agent("bare", cwd=shop)
    world.agent("coder", program="codex", cwd=shop)
    argv, _ = world.agent_command("apart", "--hook", world.hook())
    world.start("apart", f"XDG_STATE_HOME={world.path}/other", *argv, cwd=shop)
    world.shows("apart", "──")
    sandbox, bare, coder, apart = give(world, "worker", "bare", "coder", "apart", *TESTS)[
        "warnings"
    ]
    assert "leaves the sandbox" in sandbox
    assert bare.startswith("bare can use nothing") and "surrogate setup claude" in bare
    assert coder.startswith("coder can use nothing") and "XDG_STATE_HOME" in apart


def test_a_persons_script_gives_one_and_a_script_with_no_terminal_does_not(world, shop, worker):
    code = "import surrogate; c = surrogate.Client(); "
    code += "given = c.grant('worker', duration='1h', commands='pytest'); "
    code += "print(c.grants().grants[0].commands, c.revoke_grant(given.id).grant == given.id)"
    assert at_terminal(world, sys.executable, "-c", code).out == "('pytest',) True\n"
    assert "only a person" in world.call(sys.executable, "-c", code).err
    assert logged(world, "grant") == [("allow", ""), ("deny", "needs-person")]


def test_a_person_gives_one_at_a_prompt_in_a_session(world, shop, worker):
    world.press(world.shell(), f"{LINE}\r")
    eventually(lambda: stored(world))


def test_no_route_lets_an_agent_give_one(world, shop, worker):
    lead, persons = world.agent("lead", cwd=shop), world.shell("persons")
    on_pty = shlex.join(relayed("surrogate", *WORDS))
    in_python = "import surrogate; surrogate.Client().grant('worker', duration=9, commands='ls')"
    # It has left its parent and its session, but still has a variable that its agent sets.
    detached = (
        "import os, pty, sys; os.fork() and os._exit(0); os.setsid(); pty.spawn(sys.argv[1:])"
    )
    world.start("repl", sys.executable, "-q")
    world.shows("repl", ">>>")
    routes = [
        shlex.join(["surrogate", "type", "repl", in_python]),
        LINE,
        on_pty,
        shlex.join(relayed(sys.executable, "-c", in_python)),
        f"surrogate new -- {LINE}",
        shlex.join(["surrogate", "new", "--", "sh", "-c", on_pty]),
        shlex.join(["surrogate", "run", persons, LINE]),
        shlex.join(["surrogate", "type", persons, LINE]),
        f"surrogate new --name own -- bash --norc && surrogate run own {shlex.quote(on_pty)}",
        f"tmux new-session -d {shlex.quote(LINE)}",
        f"CLAUDECODE=1 TMUX_PANE= {shlex.join([sys.executable, '-c', detached])} {LINE} </dev/null",
    ]
    for count, route in enumerate(routes, 1):
        world.ok("type", "--wait", lead.name, f"MOCK:RUN={route.encode().hex()}")
        eventually(lambda count=count: len(logged(world, "grant")) == count)
        assert logged(world, "grant")[-1] == ("deny", "needs-person"), route
    assert not stored(world)


def test_mcp_lists_and_revokes_but_gives_none(world, shop, worker):
    given, client = give(world, "worker", *TESTS), RawClient(world)
    assert {verb.name for verb in BY_TOOL.values() if "grant" in verb.name} == {
        "grants",
        "revoke_grant",
    }
    assert [each["id"] for each in client.call("grants")["grants"]] == [given["id"]]
    assert client.call("revoke_grant", id=given["id"])["ok"] and not stored(world)
    again = client.call("revoke_grant", id=given["id"])
    assert again["next_tools"] == [{"tool": "grants", "arguments": {}}]


# Each verb that changes anything, as an agent might call it to gain from a grant. `spare` is a
# session that the lead owns, in the granted folder, and that the grant does not cover.
TRIES = {
    "grant": ("grant", "spare", *TESTS),
    "set": ("set", "spare", "--tag", "team=shop"),
    "rename": ("rename", "spare", "spare"),
    "restart": ("restart", "--force", "--fresh", "spare"),
    "new": ("new", "--tag", "team=shop", "--", "surrogate", "grant", "spare", *TESTS),
    "type": ("type", "--wait", "spare", "hello"),
    "send": ("send", "spare", "Escape"),
    "submit": ("submit", "spare"),
    "clear": ("clear", "spare"),
    "answer": ("answer", "spare", "cancel"),
    "cancel": ("cancel", "spare"),
    "run": ("run", "spare", "true"),
    "interrupt": ("interrupt", "spare"),
    "serve": ("serve",),
    "attach": ("attach", "spare"),
    "handoff": ("handoff", "spare", "--cancel"),
    "pause": ("pause", "spare"),
    "resume": ("resume", "spare"),
    "sweep": ("sweep",),
    "prune-sessions": ("prune-sessions", "--dry-run", "spare"),
    "cull": ("cull", "--dry-run", "spare"),
}


def test_every_verb_that_acts_is_tried_and_only_three_know_of_grants():
    assert TRIES.keys() == {verb.name for verb in VERBS if verb.action and verb.module}
    methods = {verb.name: getattr(Client, verb.method, None) for verb in VERBS}
    knowing = {
        name for name, each in methods.items() if each and "grant" in inspect.getsource(each)
    }
    assert knowing == {"grant", "grants", "revoke_grant"}


def test_no_verb_lets_an_agent_make_widen_or_prolong_one(world, shop):
    lead = world.new_agent("lead", options=("--tag", "team=shop", "--cwd", str(shop)))
    give(world, "--tag", "team=shop", *TESTS)
    world.new_agent("spare", by=lead)
    before = stored(world)
    for words in TRIES.values():
        lead.call(*words)
        assert stored(world) == before and not is_covered(world, "spare", shop), words
    assert is_covered(world, "lead", shop) and not is_covered(world, "lead", shop, "make")


def test_revoking_needs_neither_a_host_nor_the_log(world, shop, worker):
    first, second = give(world, "worker", *TESTS), give(world, "worker", *TESTS)
    broken = {"SURROGATE_AUDIT_FILE": str(world.path), "XDG_STATE_HOME": str(world.path / "cron")}
    done = world.ok("grant", "--revoke", first["id"], env=broken)
    assert done["id"] is None and done["warnings"] and len(stored(world)) == 1
    assert try_to_give(world, "worker", *TESTS, env=broken).error == "audit"
    server = int(world.tmux("display", "-p", "#{pid}"))
    os.kill(server, signal.SIGSTOP)
    try:
        call = world.spawn("surrogate", "--json", "grant", "--revoke", second["id"])
        eventually(lambda: not stored(world))
        assert json.loads(call.communicate(timeout=60)[0])["ok"]
    finally:
        os.kill(server, signal.SIGCONT)


def test_no_clock_and_no_reboot_prolongs_one(world, shop, worker):
    for changes in (
        {"given": -3601},  # The machine's own clock has stood still.
        {"uptime": -3601},  # The wall clock was set back by an hour.
        {"uptime": -3601, "given": 86400},
        {"boot": "an earlier one"},
        {"seconds": 86400},
    ):
        given = give(world, "worker", *TESTS)
        assert is_covered(world, "worker", shop)
        grants.change_term(world, given, **changes)
        assert not is_covered(world, "worker", shop), changes
        assert not (world.state / "grants").exists()


def test_one_that_is_damaged_or_from_a_later_release_covers_nothing(world, shop, worker):
    file = grants.file_of(world, given := give(world, "worker", *TESTS))
    whole = json.loads(file.read_text())
    for content in ("", "[]", {**whole, "commands": "pytest"}, {**whole, "v": 2}):
        file.write_text(content if isinstance(content, str) else json.dumps(content))
        assert not is_covered(world, "worker", shop)
        assert not in_force(grants.hooks_context(world).settings)
    listed = world.ok("grant")
    assert not listed["grants"] and "covers nothing" in listed["warnings"][0]
    assert world.ok("grant", "--revoke", given["id"]) and not stored(world)


def test_a_person_gives_one_on_another_machine_under_both_policies(world, far):
    (shop := far.home / "shop").mkdir()
    worker, lead = far.hooked_agent("worker", cwd=shop), world.agent("lead")
    assert lead.call("grant", "worker@build", *TESTS)["error"]["code"] == "needs-person"
    assert try_to_give(world, "worker@build", "lead", *TESTS).code == 2
    by_ssh = shlex.join(["ssh", "-tt", "build", LINE])
    world.ok("type", "--wait", "lead", f"MOCK:RUN={by_ssh.encode().hex()}")
    assert logged(far, "grant") == [("deny", "needs-person")]
    world.write_policy('[[deny]]\naction = "answer"\ntext = "slow"\n')
    given = give(world, "worker@build", *TESTS)
    assert given["sessions"][0]["session"] == "worker@build"
    assert far.ok("type", "--wait", "worker", f"MOCK:ASK={b'pytest'.hex()}")
    far.surrogate("type", "--wait", "worker", f"MOCK:ASK={b'pytest slow'.hex()}")
    assert len(worker.events("granted")) == 1 and logged(far, "approve")[-1] == ("deny", "policy")
    (listed,) = json.loads(world.follow(given["next"][0] + " --json"))["grants"]
    assert (listed["machine"], listed["uses"]) == ("build", 1)
    assert world.call("sh", "-c", given["next"][1], env={"SURROGATE_AUDIT_FILE": "/"}).code == 0
    assert not stored(far)
