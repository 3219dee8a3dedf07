"""Commands and keys for shells and other programs, and sessions from `new`."""


def commands(stage):
    world, step = stage.world, stage.json
    world.shell()
    step("run", "run shell 'echo out'")
    step("run fails", "run shell -", input="echo out; (exit 3)")
    step("wait for a finished command", "wait shell")
    stage.text("run as text", "run shell 'echo out; (exit 9)'")
    step("run with long output", "run shell 'yes | head -n 401'")
    step("not-yours", "interrupt shell")
    step("run times out", "run -t 500ms shell 'sleep 600'")
    step("not-at-prompt", "run shell true")
    step("interrupt", "interrupt shell")
    world.ok("wait", "shell")
    step("run meets a question", "run shell \"read -p 'Go on? [y/N] '\"")
    step("wait meets a question", "wait shell")
    world.press("shell", "y\r")
    world.shell("login")
    step("run meets a password", "run login \"read -sp 'Password: '\"")
    step("secret", "type login word")
    world.shell("replaced")
    step("no-exit-code", "run replaced 'exec bash --norc'")
    step("run finds no session", "run nowhere true")


def keys(stage):
    world, step = stage.world, stage.json
    world.shell()
    step("type --wait to a shell", "type --wait shell 'echo $((6 * 7))'")
    step("wait for a pattern", "wait shell '^4[0-9]'")
    step("wait for text", "wait --text --all shell '6 * 7'")
    step("wait for silence", "wait shell --idle 100ms")
    step("wait for a pattern in vain", "wait shell never --timeout 0")
    step("read a shell", "read shell --lines 5")
    step("explain a shell", "explain shell")
    step("type --stage to a shell", "type --stage shell true")
    step("submit to a shell", "submit shell")
    step("not-an-agent", "type --message shell hello")
    world.recorder("reader", "line")
    step("type to a program", "type reader hello")
    step("send", "send reader Up C-u 0x41 Enter")
    step("send --dry-run", "send --dry-run reader Enter")
    step("reserved-key", "send reader C-c")
    step("control-bytes", "type reader '\x01'")
    step("line-too-long", f"type reader {'x' * 5000}")
    step("no-bracketed-paste", "type --keep-newlines reader 'a\nb'")
    world.tmux("select-pane", "-d", "-t", "=reader:")
    step("input-off", "type reader hello")


def launches(stage):
    world, step = stage.world, stage.json
    step("new", "new --name api --host tmux --cwd / --tag team=web -- bash --norc")
    step("name-taken", "new --name api")
    step("no-command", "new -- no-such-program")
    step("no-host", "new --host zmx")
    step("new --wait", "new --name job --wait -- sh -c 'echo out; exit 5'")
    step("wait for an ended job", "wait job")
    step("wait for a pattern in an ended job", "wait job never")
    step("ended", "type job hello")
    step("new --wait times out", "new --name one --wait -t 0 -- sleep 600")
    world.start("two", "sleep", "600")
    step("wait --any in vain", "wait --any one two -t 0")
    step("wait --any", "wait --any one job")
    step("new meets a password", "new --name login -- bash -c \"read -sp 'Password: '\"")
    argv, _ = world.agent_command("agent")
    stage.program("new agent", "surrogate", "new", "--json", "--name", "agent", "--", *argv)
