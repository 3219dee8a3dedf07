"""Reading and keeping journals."""

import json


def journals(stage):
    world, step = stage.world, stage.json
    world.ok("new", "--name", "build", "--", "bash", "--norc")
    ran = step("run gives a cursor", "run build 'seq 3; (exit 2)'")
    step("log", "log build -n 2")
    step("log --cmd", f"log build --cmd {ran['id']} --all")
    step("log --grep", "log build --grep '^2$' -C 1")
    step("log --lines", "log build --lines 1:2")
    stage.text("log as text", "log build --cmd last")
    world.ok("run", "build", "echo later")
    step("log --since", f"log build --since {ran['cursor']}")
    step("wait --since", f"wait build '^later' --since {ran['cursor']}")
    with world.spawn("surrogate", "--json", "log", "build", "--follow", "-n", "1") as following:
        first = following.stdout.readline()
        following.kill()
    stage.keep("log --follow", 0, json.loads(first))
    step("the list of journals", "log")
    step("log --stop", "log build --stop")
    step("log --start", "log build --start")
    world.ok("prune-sessions", "build")
    step("log of a session that has gone", "log build --grep '^later'")
    step("log --delete", "log build --delete")
    world.ok("new", "--name", "quiet", "--no-journal", "--", "bash", "--norc")
    step("log from the scrollback", "log quiet")
