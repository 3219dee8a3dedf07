"""The queue, keys, `cancel`, `restart` and events."""

from support.stream import Events
from support.world import eventually


def queue(stage):
    world, step = stage.world, stage.json
    world.agent()
    step("an empty queue", "queue")
    step("type --queue delivers at once", "type --queue --wait agent MOCK:SAY=now")
    world.ok("pause", "agent")
    late = world.ok("type", "--queue", "--expires", "1s", "agent", "too late")
    eventually(lambda: world.ok("queue")["undelivered"])
    first = step("type --queue", "type --queue --expires 2h agent MOCK:SAY=later")
    second = step("type --queue --wait in vain", "type --queue --wait -t 0 agent second")
    step("queue", "queue agent")
    step("show a queued message", f"audit show {first['id']}")
    step("show an expired message", f"audit show {late['id']}")
    step("queue-held", "wait agent")
    step("an undelivered message needs a person", "who --needs-person")
    step("queue --cancel", f"queue --cancel {second['id']}")
    step("show a cancelled message", f"audit show {second['id']}")
    step("dismiss a failure", f"queue --cancel {late['id']}")
    stage.as_person("resume", "resume agent")
    step("wait for a queued message's reply", "wait agent")
    step("type --file", f"type --wait --file {stage.write('task.txt', 'MOCK:SAY=read')} agent")


def repeats(stage):
    world, step = stage.world, stage.json
    world.agent()
    for call in ("first", "repeated"):
        step(f"{call} type", "type --key a --wait agent MOCK:SAY=once")
        step(f"{call} new", "new --key b --name build -- bash --norc")
        step(f"{call} run", "run --key c build 'echo once; (exit 3)'")
    step("key-reused", "type --key a agent other")
    world.ok("type", "--key", "d", "--wait", "build", "echo one")
    world.ok("type", "--wait", "build", "echo two")
    step("superseded", "type --key d --wait build 'echo one'")
    world.ok("prune-sessions", "build")
    step("the first call's session has gone", "new --key b --name build -- bash --norc")


def turns(stage):
    world, step = stage.world, stage.json
    agent = world.new_agent(options=("--tag", "team=shop"))
    step("turn-failed", "type --wait agent MOCK:FAIL=500")
    step("a failed turn needs a person", "who --needs-person")
    world.ok("type", "agent", "MOCK:SLOW=600")
    step("cancel", "cancel agent")
    step("wait for a cancelled turn", "wait agent")
    step("cancel at an idle box", "cancel agent")
    step("not-ended", "restart agent")
    agent.kill()
    step("restart", "restart agent")
    for transcript in world.home.glob(".claude/projects/*/*.jsonl"):
        transcript.unlink()
    step("no-conversation", "restart --force agent")
    step("restart --fresh", "restart --force --fresh agent")
    world.surrogate("handoff", "agent", "-t", "0", "--reason", "please look")
    step("a handoff needs a person", "who --needs-person")
    step("handoff --cancel", "handoff --cancel agent")
    step("prune-sessions --tag", "prune-sessions --tag team=shop")


def waits(stage):
    world = stage.world
    lead, worker = world.agent("lead"), world.agent("worker")
    world.ok("type", "worker", "MOCK:SLOW=600")
    waiting = lead.begin_call("wait", "--or-message", "-t", "10min", "worker")
    eventually(lambda: any(world.state.glob("waits/*.json")))
    stage.json("mutual-wait", "wait lead", env=stage.inside(worker.name))
    world.ok("type", "--queue", "--follow-up", "lead", "a report")
    result = waiting()
    stage.keep("message-waiting", result.pop("exit"), result)


def events(stage):
    world = stage.world
    stream = Events(world)

    def keep(kind):
        event = stream.until(kind)
        # An event has the state at the look that found it, which may be some time later.
        stage.keep(kind, 0, {**event, "status": None, "ui_hint": None})

    agent = world.new_agent(options=("--tag", "team=shop"))
    keep("started")
    world.ok("type", "--wait", "agent", "MOCK:SAY=done")
    keep("turn-started")
    keep("turn-ended")
    world.surrogate("type", "--wait", "agent", "MOCK:TOOL=x")
    keep("needs-person")
    world.ok("type", "--queue", "--expires", "1s", "agent", "too late")
    keep("undelivered")
    agent.decline()
    keep("resolved")
    world.surrogate("type", "--wait", "agent", "MOCK:FAIL=500")
    keep("turn-failed")
    world.surrogate("new", "--name", "job", "--wait", "--", "sh", "-c", "exit 3")
    keep("command-ended")
    keep("ended")
