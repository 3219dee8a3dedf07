"""Reading and verifying the log."""

import json


def log(stage):
    world, step = stage.world, stage.json
    step("verify no log", "audit verify")
    world.agent()
    world.shell()
    said = world.ok("type", "--wait", "agent", "hello", env=stage.inside("shell"))
    ran = world.ok("run", "shell", "true", env={"SURROGATE_WORK_ID": "7", "SURROGATE_REASON": "x"})
    world.refused("send", "shell", "C-c")
    stage.keep("the records in the file", 0, world.records())
    step("audit", "audit")
    step("with filters", "audit --since 2h --actor outside --target shell --action send --denied")
    step("show a message", f"audit show {said['id']}")
    step("show a command", f"audit show {ran['id']}")
    step("show an unknown id", "audit show 000000000000")
    with world.spawn("surrogate", "--json", "audit", "-f") as following:
        first = following.stdout.readline()
        following.kill()
    stage.keep("follow", 0, json.loads(first))
    step("verify --head", f"audit verify --head {world.records()[0]['hash']}")
    world.log.write_text(world.log.read_text().replace("hello", "howdy"))
    step("tampered", "audit verify")
    step("the log cannot be written", "type shell true", env={"SURROGATE_AUDIT_FILE": "/dev/null"})
