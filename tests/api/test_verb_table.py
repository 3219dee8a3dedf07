"""The table of verbs agrees with the Client, the command line, MCP and earlier releases."""

import inspect
from importlib import import_module
from typing import get_args

from surrogate import Client
from surrogate.frontends import mcp
from surrogate.model import verbs
from surrogate.model.verbs import BY_COMMAND, BY_METHOD, BY_TOOL, BY_WIRE, VERBS, Route
from surrogate.remote import wire
from surrogate.web.client import Page

ONLY_COMMANDS = {"serve", "watch", "mcp", "far-end", "auto-prune", "cull", "cleanup"}
# Release 250e42e sends these, and expects that those with an action are done at most once.
WIRE_READS = """_excerpt _pictures _queue_of _queues _quick_list _sights active alias audit
    audit_follow audit_show bridge events explain find list live log log_follow logs peek read
    stale wait who"""
WIRE_ACTS = """_handoff _prune _withdraw _withdraw_handoff answer cancel clear finish_handoff
    give_secret interrupt log_delete log_start log_stop new pause press rename restart resume run
    say send submit take_default type"""


def parameters(verb):
    return inspect.signature(getattr(Page, verb.method)).parameters


def test_no_two_verbs_share_a_name():
    assert len(BY_METHOD) == len(VERBS)
    assert len(BY_WIRE) == sum(bool(verb.wire) for verb in VERBS)
    assert len(BY_TOOL) == sum(bool(verb.tool) for verb in VERBS)


def test_the_table_and_the_client_have_the_same_methods():
    assert {verb.name for verb in VERBS if not hasattr(Page, verb.method)} == ONLY_COMMANDS
    assert {name for name in dir(Client) if not name.startswith("_")} <= BY_METHOD.keys()


def test_each_module_has_the_commands_that_the_table_gives_it():
    for module in {verb.module for verb in BY_COMMAND.values()}:
        app = import_module(f"surrogate.frontends.cli.{module}").app
        declared = [each.name for each in (*app.registered_commands, *app.registered_groups)]
        assert sorted(declared) == sorted(verb.name for verb in VERBS if verb.module == module)


def test_a_verb_that_reaches_other_machines_has_a_wire_name_and_takes_a_place():
    for verb in VERBS:
        assert bool(verb.route) == bool(verb.wire), verb
        if verb.route in (Route.ONE, Route.MANY):
            places = {"session", "machine"} if verb.route == Route.ONE else {"machine"}
            assert places & parameters(verb).keys(), verb
            assert hasattr(getattr(Page, verb.method), "__wrapped__"), f"{verb} lacks @invoked"


def test_the_wire_names_of_earlier_releases_are_served():
    assert not [name for name in WIRE_READS.split() if BY_WIRE[name].action]
    assert not [name for name in WIRE_ACTS.split() if not BY_WIRE[name].action]


def test_each_tool_is_described_and_none_that_acts_is_read_only():
    for name, verb in BY_TOOL.items():
        tool = mcp._as_tool(name, None, None)
        assert tool.description and tool.defaults.keys() <= parameters(verb).keys()
    assert all(verb.tool and not verb.action for verb in VERBS if verb.read_only)


def test_a_command_stands_for_the_action_that_it_is_logged_as():
    words = ("sweep", "cull", "prune-sessions", "type", "log-start", "say", "*")
    expected = ["prune", "prune", "prune", "type", "log-start", "say", "*"]
    assert [*map(verbs.action_name, words)] == expected


def test_what_a_verb_gives_another_machine_has_a_name_on_the_wire():
    """Otherwise the far end cannot encode it, and its caller sees only a lost connection."""
    sent = {kind.__name__ for kind in wire.CLASSES.values()}
    for verb in BY_WIRE.values():
        returned = inspect.signature(getattr(Page, verb.method)).return_annotation
        for kind in get_args(returned) or [returned]:  # A stream gives an iterator of them.
            assert getattr(kind, "__name__", kind) in sent, f"add {kind} to wire.CLASSES"
