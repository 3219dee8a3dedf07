"""An agent that asks, and a person at the prompts of `surrogate answer S`."""

from support import questioning_agent
from support.questioning_agent import CHECKS, DATABASE, asking
from support.world import eventually

TWO_PARTS = asking(CHECKS, DATABASE)


def asker(world, words):
    """A hooked agent, and the dialog that these words have brought."""
    questioning_agent.install(world)
    agent = world.hooked_agent()
    return agent, world.surrogate("--json", "type", "--wait", "agent", words).json["dialog"]


def answers(agent):
    """What the agent was given for each part of its question, in order."""
    return [*eventually(lambda: agent.events("answers"))[-1]["answers"].values()]


def prompted(person, times):
    """Wait for the prompt with this number, since keys that come before it are dropped."""
    eventually(lambda: person.output.count(b"> ") == times and person.output.endswith(b"> "), 30)


def reply(person, *lines):
    """Type one line at each prompt, and give the exit code."""
    for times, line in enumerate(lines, 1):
        prompted(person, times)
        person.press(f"{line}\r")
    return person.process.wait(30)
