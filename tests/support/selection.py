"""A pytest plugin that chooses the tests of a default run, and puts the long ones first.

`--all` runs every test, and so does a run that names its tests by path, `-k` or `-m`.
"""

from pathlib import Path

import pytest

TESTS = Path(__file__).parent.parent
LEFT_TO_ALL = [TESTS / folder for folder in ("fuzz", "soak", "web/page")]
HOST_FIXTURES = ("host", "route", "zmx")
OLD_ZMX = "zmx-0.4.1"
MARKS = [
    "slow: only --all runs it, and starts it first",
    "each_case: a default run takes all of its cases, although it needs a terminal",
    "each_host: a default run gives it zmx as well as tmux",
    "each_browser: a test of the page that runs in Firefox as well as in Chromium",
    "agents: runs the real agents, and only with `-m agents` (see docs/testing.md)",
]


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="run every case of every test")


def pytest_configure(config):
    for mark in MARKS:
        config.addinivalue_line("markers", mark)


def pytest_ignore_collect(collection_path, config):
    """Spare each worker the imports of tests that will not run."""
    if collection_path.name.startswith("test_real_") and not wants_agents(config):
        return True
    if collection_path in LEFT_TO_ALL and is_default_run(config):
        return True
    return None


def pytest_collection_modifyitems(config, items):
    kept, dropped, taken = [], [], set()
    for test in items:
        if test.get_closest_marker("agents"):
            is_wanted = wants_agents(config)
        else:
            is_wanted = not is_default_run(config) or runs_by_default(test, taken)
        (kept if is_wanted else dropped).append(test)
    config.hook.pytest_deselected(items=dropped)
    # A slow test that began last would leave the other workers idle.
    items[:] = sorted(kept, key=lambda test: not test.get_closest_marker("slow"))


def wants_agents(config):
    return "agents" in config.option.markexpr


def is_default_run(config):
    names_paths = config.args_source == pytest.Config.ArgsSource.ARGS
    return not (config.option.all or names_paths or config.option.keyword or config.option.markexpr)


def runs_by_default(test, taken):
    """Whether a default run has this case. `taken` gathers the cases that stand for others."""
    # Hypothesis marks its own tests, which are fuzzing.
    if test.get_closest_marker("slow") or test.get_closest_marker("hypothesis"):
        return False
    if not hasattr(test, "callspec") or "tools" not in test.fixturenames:  # Every World needs that.
        return True
    parameters = test.callspec.params
    host = next((parameters[name] for name in HOST_FIXTURES if name in parameters), None)
    if host == OLD_ZMX:
        return False
    # Only the first case with this key runs, and tmux comes first among the hosts.
    key = [test.function]
    if test.path.parent == TESTS / "hosts" or test.get_closest_marker("each_host"):
        key.append(host)
    if test.get_closest_marker("each_case"):
        key += [value for name, value in parameters.items() if name not in HOST_FIXTURES]
    is_first = repr(key) not in taken
    taken.add(repr(key))
    return is_first
