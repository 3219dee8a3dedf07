"""Bridges and failures of zmx, on its stand-in."""

import socket


def bridges(stage):
    world, step = stage.world, stage.json
    world.shell()
    daemon = world.program_of("shell").parent()
    stage.text("alias as text", "alias zmx:shell")
    step("bridge", "bridge shell")
    step("status", "status")
    step("prune-bridges --all", "prune-bridges --all")
    step("cleanup", "cleanup --dead")
    daemon.suspend()
    with socket.create_server(("127.0.0.1", 0)) as unused:  # It stands where OpenRouter would.
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/"
        argv = ("surrogate", "--json", "brief", "shell", "--api-url", url)
        briefing = world.spawn(*argv, env={"OPENROUTER_API_KEY": "invented"})
        step("unresponsive", "type shell true")
        stage.finish("unread", briefing)
    daemon.resume()
    world.script("zmx", 'echo "zmx 0.1.0"')
    step("host", "new --host zmx")
