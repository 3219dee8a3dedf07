"""A pytest plugin that chooses the tests of a default run, and puts the long ones first.

`--all` runs every test, and so does a run that names its tests by path, `-k` or `-m`.
"""

from pathlib import Path

import pytest

TESTS = Path(__file__).parent.parent
LEFT_TO_ALL = [TESTS / folder for folder in ("fuzz", "soak", "web/page")]
ON_EACH_HOST = [TESTS / folder for folder in ("hosts", "journal")]
HOST_FIXTURES = ("host", "route", "zmx")
MARKS = [
    "slow: only --all runs it, and starts it first",
    "sampled: a default run takes only its first case",
    "each_host: a default run gives it zmx as well as tmux",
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
    kept, dropped, sampled = [], [], set()
    for test in items:
        if test.get_closest_marker("agents"):
            is_wanted = wants_agents(config)
        else:
            is_wanted = not is_default_run(config) or runs_by_default(test, sampled)
        (kept if is_wanted else dropped).append(test)
    config.hook.pytest_deselected(items=dropped)
    # A slow test that began last would leave the other workers idle.
    items[:] = sorted(kept, key=lambda test: not test.get_closest_marker("slow"))


def wants_agents(config):
    return "agents" in config.option.markexpr


def is_default_run(config):
    names_paths = config.args_source == pytest.Config.ArgsSource.ARGS
    return not (config.option.all or names_paths or config.option.keyword or config.option.markexpr)


def runs_by_default(test, sampled):
    """`sampled` gathers each sampled function and host that has had its first case."""
    # Hypothesis marks its own tests, which are fuzzing.
    if test.get_closest_marker("slow") or test.get_closest_marker("hypothesis"):
        return False
    if not hasattr(test, "callspec"):
        return True
    cases = test.callspec.params
    if cases.get("host", cases.get("route", "tmux")) != "tmux" and not host_matters(test):
        return False
    if test.get_closest_marker("sampled"):
        case = (test.function, *map(cases.get, HOST_FIXTURES))
        if case in sampled:
            return False
        sampled.add(case)
    return True


def host_matters(test):
    return test.path.parent in ON_EACH_HOST or bool(test.get_closest_marker("each_host"))
