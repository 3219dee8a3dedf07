"""Teams on the page: their groups and cards, bringing them back, grants and retries."""

import pytest
from playwright.sync_api import expect
from support import grants, questioning_agent
from support.served import Served, from_page, hexed
from support.world import eventually


def groups(tab):
    """Each group's heading, with the names in it."""
    sections = tab.page.locator(".fleet section:has(h2):visible").all()
    return {
        each.locator("h2").inner_text(): sorted(each.locator("h3:visible").all_inner_texts())
        for each in sections
    }


def test_a_team_is_grouped_by_project_owner_or_tag_and_shows_its_work(world, visit):
    here = "--cwd", str(grants.project(world))
    world.new_agent("lead", options=(*here, "--tag", "team=a"))
    owned = "--worktree", "coupons", "--owner", "lead", "--no-reports", "--tag", "team=b"
    world.new_agent("api", "--hook", world.hook(), options=(*here, *owned))
    world.shell("other")
    world.ok("type", "api", "MOCK:SLOW=900 MOCK:BESIDE=migrate MOCK:BESIDE_FOR=900")
    tab = visit()
    for words in ("on coupons", "Bash: touch migrate", "for <1 min"):
        tab.shows(words, ".row:has(a:text-is('api'))")
    assert groups(tab) == {"shop": ["api", "lead"], "Outside a project": ["other"]}
    tab.page.get_by_label("Group by").select_option("By tag: team")
    assert groups(tab) == {"team=a": ["lead"], "team=b": ["api"], "No tag team": ["other"]}
    tab.page.get_by_label("Group by").select_option("By owner")
    world.ok("rename", "lead", "chief")
    tab.page.reload()
    tab.shows("Team of chief")
    assert groups(tab) == {"Team of chief": ["api", "chief"], "In no team": ["other"]}
    assert tab.fits() and not tab.accessibility_faults()


def test_a_search_finds_every_word_that_a_card_shows(world, visit):
    questioning_agent.install(world)
    world.hooked_agent("asker")
    world.ok("type", "asker", questioning_agent.asking(questioning_agent.CHECKS))
    world.shell("idler")
    world.ok("pause", "idler")
    tab = visit()
    names = tab.page.locator("h3:visible")
    tab.write("Your own answer for asker", "half an ans")
    for words, name in (("runs MYPY", "asker"), ("needs an answer", "asker"), ("paused", "idler")):
        tab.write("Search sessions", words)
        expect(names).to_have_text([name])
    tab.write("Search sessions", "")
    expect(tab.control("Your own answer for asker", "textbox")).to_have_value("half an ans")


@pytest.mark.each_browser
def test_one_control_brings_a_lost_team_back_but_no_job(world, visit):
    lead, worker = world.new_agent("lead"), world.new_agent("w1")
    world.ok("new", "--name", "job", "--", "sleep", "600")
    world.ok("type", "--wait", "lead", "hello")
    world.ok("type", "w1", "the task MOCK:SLOW=900")
    tab = visit()
    world.tmux("kill-server")
    tab.shows("open these to restart them: job", ".lost-team")
    expect(tab.page.locator(".badge", has_text="Lost")).to_have_count(3)
    assert tab.fits() and not tab.accessibility_faults()
    tab.press("Bring back 2 sessions")
    tab.confirm("Bring back")
    tab.shows("2 sessions came back")
    eventually(lambda: any("was cut off" in said for said in worker.messages()), 30)
    assert [len(each.starts()) for each in (lead, worker)] == [2, 2]
    assert lead.messages() == ["hello"]
    assert {row["session"] for row in world.ok("list")["sessions"]} == {"lead", "w1"}
    expect(tab.page.locator(".lost-team a")).to_have_text(["job"])


@pytest.mark.each_browser
def test_a_grant_is_given_from_a_dialog_seen_used_and_revoked(world, visit):
    shop = grants.project(world)
    agent = world.hooked_agent(cwd=shop)
    world.ok("type", "agent", hexed("ASK", "npm test -- -g 'a b' && git status"))
    tab = visit()
    tab.press("Allow this for 8 h…")
    for words in ("npm test -- -g, with any", "git status, with", f"agent (claude), in {shop}"):
        tab.shows(words, "dialog")
    assert not world.ok("grant")["grants"] and not tab.accessibility_faults()
    tab.confirm("Give the grant")
    eventually(lambda: agent.events("approve", "granted"), 30)
    tab.shows("Grant until", ".row")
    world.ok("type", "--wait", "agent", hexed("ASK", "git status -s"))
    grants.await_use(world, 2)
    tab.press("Grants", "link")
    tab.shows("2 uses")
    assert tab.fits() and not tab.accessibility_faults()
    tab.press("Revoke")
    tab.shows("No grant is in force")
    assert world.surrogate("type", "--wait", "agent", hexed("ASK", "git status")).code == 7
    assert from_page(world) == [("grant", "allow"), ("revoke-grant", "allow")]


def test_a_grant_is_given_only_with_the_scope_that_was_shown(world, visit):
    tagged = "--cwd", str(grants.project(world)), "--tag", "team=shop"
    world.new_agent("lead", options=tagged)
    tab = visit("/grants")
    tab.press("New grant")
    tab.page.get_by_label("For").first.select_option("Agents tagged team=shop")
    tab.page.get_by_label("Commands").fill("bash")
    tab.confirm("See what it allows")
    tab.shows("The command bash would cover any command", "dialog")
    tab.page.get_by_label("Commands").fill("pytest\n")
    tab.page.get_by_label("Edits").check()
    tab.page.get_by_label("How long").select_option("1 h")
    tab.confirm("See what it allows")
    for words in ("later with the tag team=shop", "Edits of files", "amount to any code"):
        tab.shows(words, "dialog")
    assert tab.fits()
    world.new_agent("late", options=tagged)
    tab.confirm("Give the grant")
    tab.shows("has changed since it was shown", "dialog")
    tab.shows("late (claude)", "dialog")
    assert not world.ok("grant")["grants"]
    tab.confirm("Give the grant")
    tab.shows("0 uses", ".grants")
    (given,) = world.ok("grant")["grants"]
    assert (given["commands"], given["edits"], len(given["sessions"])) == (["pytest"], True, 2)


@pytest.mark.parametrize("line", ["sudo -s", "ls $(id)", "cd / && ls"])
def test_no_grant_is_offered_for_what_none_would_cover(world, line):
    world.hooked_agent(cwd=grants.project(world))
    world.ok("type", "agent", hexed("ASK", line))
    card = Served(world).sign_in().card("agent", lambda card: card["buttons"])
    assert (card["grantable_commands"], card["grantable_edits"]) == ([], False)


def test_a_read_only_page_gives_no_grant(world):
    world.hooked_agent(cwd=grants.project(world))
    served = Served(world, "--read-only").sign_in()
    terms = {"sessions": ["agent"], "commands": ["ls"], "duration": "1h", "scope": "x"}
    assert served.act("grant", **terms)["error"]["code"] == "read-only"
    assert not world.ok("grant")["grants"]


def test_retries_are_turned_on_at_a_failure_and_off_again(world, visit):
    agent = world.new_agent()
    world.surrogate("type", "--wait", "agent", "MOCK:LIMIT=1")
    tab = visit()
    tab.press("Turn retries on")
    eventually(lambda: len(agent.submitted()) == 2, 60)
    tab.shows("Retries", ".row")
    tab.go("/sessions/agent")
    tab.press("Turn retries off")
    expect(tab.control("Turn retries on")).to_be_visible()
    assert world.ok("set", "agent")["retry"] is False
