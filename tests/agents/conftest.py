import pytest
from support.rig import AGENTS, Rig
from support.world import REAL_ZMX


@pytest.fixture
def make_rig(tools):
    made = []

    def make(**options):
        made.append(Rig(tools, **options))
        return made[-1]

    yield make
    for rig in made:
        rig.close()


@pytest.fixture
def rig(make_rig):
    return make_rig()


@pytest.fixture(params=["tmux", "zmx"])
def rig_on_each_host(request, make_rig):
    if request.param == "tmux":
        return make_rig()
    if not REAL_ZMX:
        pytest.skip("there is no real zmx")
    return make_rig(host="zmx", zmx=REAL_ZMX[0])


@pytest.fixture(params=AGENTS)
def agent(request):
    return request.param
