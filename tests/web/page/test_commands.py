"""Messages from the page that an agent would take for a command."""

import pytest
from playwright.sync_api import expect


@pytest.mark.parametrize("word", ["exit", "quit"])
def test_a_word_that_would_quit_the_agent_is_refused_and_kept(world, visit, word):
    agent, tab = world.agent(), visit("/sessions/agent")
    box = tab.control("Message to agent", "textbox")
    box.fill(word)
    tab.press("Send")
    tab.shows("by itself could quit", ".composer")
    expect(box).to_have_value(word)
    assert agent.received() == b""
    box.fill(f"{word} the loop early")
    tab.press("Send")
    expect(box).to_have_value("")
    assert agent.messages() == [f"{word} the loop early"] and not agent.harm()
