"""A pytest plugin for which tests `--quick` runs, and for the order of a run."""

HOST_FIXTURES = ("host", "route", "zmx")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run unit tests, and core ones on tmux")


def is_quick(test):
    if "tools" not in test.fixturenames:  # Every World needs that fixture.
        return not test.get_closest_marker("slow")
    cases = test.callspec.params if hasattr(test, "callspec") else {}
    on_tmux = all(cases.get(name, "tmux") == "tmux" for name in HOST_FIXTURES)
    return on_tmux and bool(test.get_closest_marker("core"))


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[test for test in items if not is_quick(test)])
        items[:] = filter(is_quick, items)
    # A slow test that began last would leave the other workers idle.
    items.sort(key=lambda test: not test.get_closest_marker("slow"))
