"""The pytest option `--without-proc`, which runs surrogate on the code path that macOS takes.

The product has no such switch. Each Python that a test starts gets a `sitecustomize` instead.
"""

import runpy
from pathlib import Path

from surrogate import system

SITE = Path(__file__).with_name("no_proc_site")
VARIABLES = {}  # Every World adds these to its environment.


def pytest_addoption(parser):
    parser.addoption("--without-proc", action="store_true", help="use only what macOS has too")


def pytest_load_initial_conftests(early_config):
    """Throw the switch before conftest.py imports the process table, which reads it once."""
    if early_config.known_args_namespace.without_proc:
        VARIABLES["PYTHONPATH"] = str(SITE)
        runpy.run_path(str(SITE / "sitecustomize.py"))


def pytest_configure(config):
    config.addinivalue_line("markers", "linux_only(reason): asserts evidence that macOS lacks")


def pytest_runtest_setup(item):
    import pytest  # The benchmarks use a World, and so this module, without pytest.

    if (mark := item.get_closest_marker("linux_only")) and not system.HAS_PROC:
        pytest.skip(f"only on Linux: {mark.kwargs['reason']}")
