"""Leads that answer every report with a new task come to rest, and then a person is told."""

import json
import time

import pytest
from support.team import fates, hears, in_one_turn, say, task, told, until_file
from support.world import eventually

from surrogate.team import telling

pytestmark = pytest.mark.slow

LEFT = 2
APPROVE = """id=$(surrogate --json read w1 | python3 -c '
import json, sys; print(json.load(sys.stdin)["dialog"]["id"])') &&
exec surrogate answer w1 yes --dialog "$id"
"""


def running(line):
    return f"MOCK:RUN={line.encode().hex()} {say('ok')}"


def reacting(world, name, script):
    """An agent that runs this script at each message from surrogate."""
    world.script(f"react-{name}", script)
    return world.agent(name, "--reacts", running(f"react-{name}"))


def give(world, worker, lead):
    world.ok("set", worker.name, "--owner", lead.name)


def spend(world, budget, size):
    """Leave each owner only `LEFT` reports of this budget, as after a long exchange."""
    (world.state / "reports").mkdir(exist_ok=True)
    for file in world.state.glob("watched/*.json"):
        spent = {budget.format(file.stem): [time.time()] * (size - LEFT)}
        inbox = {"reports": [], "heard": {}, "spent": spent, "variables": {}}
        owner = json.loads(file.read_text())["owner"]
        (world.state / f"reports/{owner}.json").write_text(json.dumps(inbox))


def begin(world, lead, first, budget="others {}", size=telling.MOST_OTHERS):
    """Have the lead run its first command, with little left of the budget since our input."""
    in_one_turn(lead, "touch began", until_file("go"), first)
    eventually((world.home / "began").exists)
    spend(world, budget, size)
    (world.home / "go").touch()


def comes_to_rest(world, *leads):
    """Wait until each lead's person is told, and nothing is left that could begin a turn."""

    def called_for():
        rows = world.ok("who", "--needs-person")["sessions"]
        needs = ((row["session"], need["detail"]) for row in rows for need in row["needs"])
        return sorted(name for name, detail in needs if "is told no more" in detail)

    eventually(lambda: called_for() == sorted(lead.name for lead in leads), 60)
    eventually(lambda: all(fate != "waiting" for _, fate in fates(world)) and not world.couriers())
    eventually(lambda: all(world.status(lead.name) == "idle" for lead in leads))


@pytest.mark.parametrize(
    ("words", "budget", "size"),
    [
        (say("welcome"), "others {}", telling.MOST_OTHERS),
        ("MOCK:FAIL=400", "others {}", telling.MOST_OTHERS),
        (say("welcome"), telling.ALL, telling.MOST_IN_ALL),
    ],
    ids=["thanks", "fails", "all workers"],
)
def test_a_lead_and_its_worker_stop_until_a_person_writes(world, words, budget, size):
    lead, w1 = reacting(world, "lead", task("w1", words)), world.agent("w1")
    give(world, w1, lead)
    begin(world, lead, task("w1", words), budget, size)
    comes_to_rest(world, lead)
    assert (len(told(lead)), len(w1.submitted())) == (LEFT, LEFT + 1)
    events = world.surrogate("events", "--json", "--since", "1h", "--no-follow").out
    assert events.count('"undelivered"') == 1

    world.press("lead", "go on")
    world.shows("lead", "go on")
    world.press("lead", "\r")
    eventually(lambda: "go on" in lead.submitted())
    w1.kill()
    hears(lead, "w1 has ended")


def test_a_worker_that_asks_without_end_stops_its_lead(world):
    lead, w1 = reacting(world, "lead", APPROVE), world.agent("w1")
    give(world, w1, lead)
    asks = " ".join(f"MOCK:ASK={f'make {n}'.encode().hex()}" for n in range(LEFT + 3))
    begin(world, lead, task("w1", asks), "dialogs {}", telling.MOST_DIALOGS)
    comes_to_rest(world, lead)
    assert len(told(lead)) == len(w1.events("approve")) == LEFT


def test_in_a_chain_of_three_no_agents_message_fills_a_budget(world):
    down = task("mid", running(task("w1", say("done"))))
    top, mid = reacting(world, "top", down), reacting(world, "mid", task("w1", say("done")))
    give(world, mid, top)
    give(world, world.agent("w1"), mid)
    begin(world, top, down)
    comes_to_rest(world, top, mid)
    assert 0 < len(told(mid)) <= LEFT and 0 < len(told(top)) <= LEFT
