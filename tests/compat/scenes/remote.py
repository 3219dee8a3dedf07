"""Calls to another machine, which is a second world behind an sshd on loopback."""

from support.machine import Machine


def machines(stage):
    step, far = stage.json, stage.make_world()
    far.agent()
    build = Machine(far, "build")
    try:
        build.introduce_to(stage.world)
        step("machines", "machines")
        step("new --machine", "new --machine build --name shell -- bash --norc")
        step("run there", "run shell@build 'echo out; (exit 3)'")
        step("type there", "type --wait agent@build MOCK:SAY=far")
        step("a refusal there", "send shell@build C-c")
        step("who --machine", "who --machine all")
        step("pause --machine", "pause --machine build")
    finally:
        build.stop()
    step("unreachable", "type agent@build hello")
    step("machines with one down", "machines")
