"""Setting up a machine, and calls that fail before they reach a session."""

import sys


def setup(stage):
    world, step = stage.world, stage.json
    step("setup", "setup claude")
    step("setup with no advice", "setup pi")
    step("setup --remove", "setup claude --remove")
    stage.write(".claude/settings.json", "{")
    step("bad-settings", "setup claude")
    stage.program("shell-block", "surrogate-shell-setup", "--json", "--check")
    step("shell-setup --show", "shell-setup --show")
    step("shell-setup --install", "shell-setup --install --mode all")
    step("shell-setup --check", "shell-setup --check")
    step("shell-setup --uninstall", "shell-setup --uninstall")
    stage.program("surrogate-doctor", "surrogate-doctor", "--json")
    bare = {"env": {"PATH": str(world.bin)}}
    module = (sys.executable, "-m", "surrogate", "--json")
    stage.program("unhealthy", *module, "doctor", **bare)
    stage.program("no-shell", *module, "shell-setup", "--install", **bare)


def schedule(stage):
    world, step = stage.world, stage.json
    step("status with no schedule", "auto-prune status")
    step("no-scheduler", "auto-prune install")
    step("install for cron", "auto-prune install --scheduler cron --every 30min")
    step("bad-path", "auto-prune install --scheduler none", env={"ZMX_DIR": f"{world.path}/\n"})
    world.script("systemctl", "true")
    step("install", "auto-prune install --older-than 12")
    world.ok("sweep", "--yes", env={"SURROGATE_REASON": "auto-prune"})
    step("status", "auto-prune status")
    step("disable", "auto-prune disable")


def mistakes(stage):
    world, step = stage.world, stage.json
    world.start("api", "sleep", "600")
    stage.program("python -m surrogate", sys.executable, "-m", "surrogate", "--json", "--version")
    step("an unknown verb", "nonsense")
    step("an unknown option", "type --nonsense api hello")
    step("run with no command", "run api")
    step("empty-text", "type api ''")
    step("too-long", "type api -", input="x" * (128 * 1024 + 1))
    step("bad-pattern", "wait api '('")
    step("bad-variable", "type api hello", env={"SURROGATE_TYPE_ENTER_DELAY_SECS": "soon"})
    step("watch with no terminal", "watch")
    blocked = {"XDG_STATE_HOME": str(stage.write("file", ""))}
    step("system", "pause", env=blocked)
    step("sandbox", "pause", env={**blocked, "SANDBOX_RUNTIME": "1"})
    hiding = stage.write("site/sitecustomize.py", "import sys; sys.modules['mcp'] = None")
    step("missing-extra", "mcp", env={"PYTHONPATH": str(hiding.parent)})
    completing = {"_SURROGATE_COMPLETE": "complete_bash", "COMP_CWORD": "2"}
    stage.text("completion", "", env={**completing, "COMP_WORDS": "surrogate read api"})
