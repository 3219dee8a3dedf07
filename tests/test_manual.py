"""The manual's examples run as they stand, and its links and verbs are real."""

import re
import shlex
import sys

import pytest
from support.manual import example
from support.world import ROOT, eventually

from surrogate.agents import commands
from surrogate.agents.profiles import all_profiles
from surrogate.model.verbs import BY_COMMAND

PAGES = [ROOT / "README.md", ROOT / "SKILL.md", *sorted((ROOT / "docs").glob("*.md"))]


def run_lines(world, block, cwd=None, **names):
    """Each line of an example must succeed. `names` stand in for its placeholders."""
    results = []
    for line in block.splitlines():
        words = [names.get(word, word) for word in shlex.split(line, comments=True)]
        results.append(world.call(*words, cwd=cwd))
        assert results[-1].code == 0, (line, results[-1])
    return [result.out for result in results]


def test_the_skills_examples(host):
    agent = host.agent()
    assert "agent" in run_lines(host, example("SKILL.md", "Look first"), S="agent")[1]
    printed = run_lines(host, example("SKILL.md", "Talk to an agent"), S="agent")
    assert printed[0] == "Reply to: Which tests fail?\n" and len(agent.submitted()) == 4
    printed = run_lines(host, example("SKILL.md", "Run commands"))
    assert printed[1:4:2] == ["hello\n", "once\n"] and "2:hello\n" in printed[2]


def test_the_skill_fits_its_format():
    _, head, body = (ROOT / "SKILL.md").read_text().split("---\n", 2)
    fields = dict(line.split(": ", 1) for line in head.splitlines())
    assert fields["name"] == "surrogate" and len(fields["description"]) <= 1024
    assert ": " not in fields["description"] and body.count("\n") < 500


def test_the_readmes_examples(world):
    argv, agent = world.agent_command("agent", program="fake")
    world.script("claude", f"exec {shlex.join(argv)}")
    printed = run_lines(world, example("README.md", "Use"))
    assert "Reply to: please review my patch\n" in printed and len(agent.submitted()) == 1


def test_the_skills_team(world):
    script, agent = world.launcher("w1")
    (world.bin / "claude").symlink_to(script)
    git = "git init -q shop; git -C shop -c user.name=t -c user.email=t@t commit --allow-empty -mt"
    assert world.call("sh", "-ec", git).code == 0
    run_lines(world, example("SKILL.md", "Work in a team"), cwd=world.home / "shop")
    eventually(lambda: len(agent.submitted()) == 2)
    assert world.ok("who")["sessions"][0]["branch"] == "cart"


def test_the_teams_examples(world):
    script, agent = world.launcher("w1")
    (world.bin / "claude").symlink_to(script)
    (world.home / "shop-w1").mkdir()
    printed = run_lines(world, example("docs/teams.md", "A short story"))
    assert "Reply to: " in printed[2] and len(agent.submitted()) == 1
    assert printed[-1].startswith("pruned")


def test_the_journals_example(world):
    printed = run_lines(world, example("docs/journal.md", "The journal"))
    assert printed[2] == "9877-9876\n9878:9877\n9879-9878\n" and len(printed[3].split()) == 20000


@pytest.mark.slow
def test_the_scripting_examples(world):
    page = "docs/scripting.md"
    assert "Serving" in run_lines(world, example(page, "Start, await and stop a server"))[1]
    assert run_lines(world, example(page, "Drive a REPL"))[1] == "42\n"
    for name in ("one", "two"):
        world.agent(name)
    relay = example(page, "Pass one agent's reply to another")
    done = world.call("sh", "-c", relay, "-", "one", "two", "MOCK:SAY=Yes")
    assert done.out == "Reply to: Check this answer: Yes\n"
    argv, agent = world.agent_command("third")
    world.script("helper", f"exec {shlex.join(argv)}")
    script = example(page, "Run several agents")
    done = world.call(sys.executable, "-c", script, "MOCK:TOOL=x MOCK:SAY=Done", "helper")
    assert done.out == "helper: Done\n" and len(agent.events("approve")) == 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_verbs_exist(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
        slugs = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
        assert not anchor or anchor in slugs, anchor
    known = {"help", *BY_COMMAND}
    assert set(re.findall(r"(?m)(?:^|`|\$ )surrogate ([a-z][a-z-]*)", text)) <= known


def test_every_verb_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES if page.name != "python.md")
    assert not [verb for verb in BY_COMMAND if not re.search(rf"(`|surrogate ){verb}[ `]", manual)]


def test_the_table_of_agents_has_each_profiles_version_and_commands():
    def cells(heading):
        page = (ROOT / "docs/agents.md").read_text()
        return re.search(rf"(?m)^\| {heading}.*", page)[0].split(" | ")[1:-1]

    columns = zip(cells("Name in"), cells("Version"), cells("`type --command`"), strict=True)
    listed = {name.strip("`"): (v, re.findall(r"/(\w+)", cell)) for name, v, cell in columns}
    own = (profile for profile in all_profiles().values() if not profile.is_generic)
    assert listed == {
        profile.name: (profile.tested, [*commands.of(profile.name).with_text]) for profile in own
    }


def test_the_workflow_checks_out_the_commits_that_the_upgrade_tests_install():
    steps = (ROOT / ".github/workflows/test.yml").read_text().split("- uses: ")
    assert "fetch-depth: 0" in next(step for step in steps if step.startswith("actions/checkout"))
