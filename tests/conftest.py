"""Fixtures. Every test that touches a terminal gets a World of its own."""

import gc
from contextlib import closing

import pytest
from hypothesis import settings
from support.machine import Machine
from support.warm import Warm
from support.world import REAL_ZMX, World, link_tools

pytest_plugins = ["support.installing"]

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

# A worker keeps most of what it makes, so frequent collections find little.
gc.set_threshold(50_000)

TMUX = {"tmux": {}}
ZMX_HOSTS = {"zmx": {"host": "zmx", "zmx": "0.7.0"}}
ZMX_ROUTES = {
    "zmx-bridge": {"host": "zmx", "zmx": "main", "route": "bridge"},
    "zmx-0.4.1": {"host": "zmx", "zmx": "0.4.1"},
}
for number, binary in enumerate(REAL_ZMX):
    ZMX_HOSTS[f"real-zmx{number}"] = {"host": "zmx", "zmx": binary}
    ZMX_ROUTES[f"real-zmx{number}-bridge"] = {"host": "zmx", "zmx": binary, "route": "bridge"}


def pytest_addoption(parser):
    parser.addoption("--cold", action="store_true", help="start every call by the console script")


def pytest_sessionfinish():
    gc.freeze()  # pytest would otherwise search all of a worker's memory five times as it exits.


@pytest.fixture(scope="session")
def tools(tmp_path_factory):
    return link_tools(tmp_path_factory.mktemp("tools"))


@pytest.fixture(scope="session")
def warm(request, tools, tmp_path_factory):
    if request.config.getoption("cold"):
        yield None
        return
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if hasattr(request.config, "workerinput") else own
    with closing(Warm(tools / "surrogate", shared)) as warm:
        yield warm


@pytest.fixture
def make_world(tools, warm):
    made = []

    def make(**options):
        made.append(World(tools, warm=warm, **options))
        return made[-1]

    yield make
    for world in made:
        world.close()


@pytest.fixture
def serve_ssh(make_world):
    """It starts an sshd for a world, or for a new one, and lets `near` call it by this name."""
    started = []

    def serve(near, name="build", world=None, **options):
        started.append(Machine(world or make_world(), name, **options))
        started[-1].introduce_to(near)
        return started[-1]

    yield serve
    for machine in started:
        machine.stop()


@pytest.fixture
def build(world, serve_ssh):
    """Another machine. `world` is the laptop that calls it."""
    return serve_ssh(world)


@pytest.fixture
def far(build):
    """The world on that machine."""
    return build.world


def worlds(kinds):
    @pytest.fixture(params=kinds)
    def fixture(request, make_world):
        return make_world(**kinds[request.param])

    return fixture


@pytest.fixture
def world(make_world):
    """tmux alone."""
    return make_world()


host = worlds(TMUX | ZMX_HOSTS)  # each host
route = worlds(TMUX | ZMX_HOSTS | ZMX_ROUTES)  # each way in which bytes can travel
zmx = worlds(ZMX_HOSTS | ZMX_ROUTES)
