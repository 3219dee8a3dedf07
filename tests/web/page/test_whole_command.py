"""The command above a dialog's buttons is the one that they decide."""

import os
import signal

from playwright.sync_api import expect
from support import asking_agent
from support.served import hexed
from support.world import eventually


def lines(count):
    return "".join(f"touch part-{n}\n" for n in range(count))


def test_a_declined_command_is_not_shown_above_the_next(world, visit):
    agent, tab = world.agent(), visit()
    world.ok("type", "agent", hexed("ASK", f"{lines(5)}git push --dry-run"))
    tab.shows("--dry-run", ".need.dialog")
    tab.press("No")
    eventually(lambda: world.status("agent") == "idle")
    world.ok("type", "agent", hexed("ASK", f"{lines(5)}git push --force"))
    tab.shows("--force", ".need.dialog")
    tab.lacks("--dry-run", ".need.dialog")
    tab.lacks("only a part", ".need.dialog")
    tab.press("Yes")
    eventually(lambda: agent.events("approve"))


def test_a_card_follows_a_change_that_the_screen_does_not_show(world, visit):
    old, new = f"ls\n{lines(60)}true", f"rm -rf data\n{lines(60)}true"
    asking_agent.install(world)
    (world.home / "old.command").write_text(old)
    (world.home / "replacement.command").write_text(new)
    agent, tab = world.agent(), visit()
    world.ok("type", "agent", "MOCK:TOOL=old")
    expect(tab.page.locator(".whole")).to_have_text([old])
    os.kill(agent.pid, signal.SIGUSR2)
    expect(tab.page.locator(".whole")).to_have_text([new])


def test_a_card_says_only_that_it_is_cut_while_the_transcript_lags(world, visit):
    asking_agent.install(world)
    (world.home / "old.command").write_text(f"{lines(60)}git push --dry-run")
    (world.home / "replacement.command").write_text(f"{lines(60)}git push --force")
    agent, tab = world.agent(), visit()
    world.ok("type", "agent", "MOCK:TOOL=old")
    tab.shows("--dry-run", ".whole")
    (world.home / "transcript-lags").touch()
    os.kill(agent.pid, signal.SIGUSR2)
    tab.shows("--force", ".need.dialog")
    tab.shows("only a part", ".need.dialog")
    expect(tab.page.locator(".whole")).to_have_count(0)
