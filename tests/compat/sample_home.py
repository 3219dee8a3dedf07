"""Has a release fill a home folder for real, and puts that sample back into a later world."""

import json
import os
import re
import sys
from pathlib import Path

import psutil
from support.world import ROOT, eventually

LOG = "home/.local/state/surrogate/audit.jsonl"
ROTATE_AT = 64 * 1024 * 1024
EXAMPLES = {"policy.toml": "policy.example.toml", "brief.conf": "brief.conf"}
EXAMPLES |= {"shell.conf": "shell.conf"}
KEPT = ("home/.bashrc", "home/.zshrc", "home/.config", "home/.agents", "home/.local/bin")
KEPT += ("home/.claude/settings.json", "home/.claude/hooks", "home/.claude/skills")
KEPT += ("home/.local/share/surrogate/shell", "home/.local/state/surrogate")
KEPT += ("clone/.git/hooks/post-commit", "crontab", "launchd.plist")
ONLY_WRITE = {"SURROGATE_AUTO_PRUNE_NO_SYSTEMCTL": "1", "SURROGATE_AUTO_PRUNE_NO_LAUNCHCTL": "1"}


def record(world, release):
    settle_in(world)
    _install(world, release)
    sessions = _work(world)
    _set_up(world)
    files = files_under(world, KEPT)
    answers = {"actions": world.ok("audit")["actions"], "verify": world.ok("audit", "verify")}
    answers["brief"] = world.ok("brief", "--show-config")["model"]
    return {"files": files, "sessions": sessions, "answers": answers}


def files_under(world, names):
    """The mode and the text of each file, with placeholders for the paths of this machine."""
    files = {}
    for top in (world.path / name for name in names):
        for file in filter(Path.is_file, [top, *sorted(top.rglob("*"))]):
            text = _neutral(world, file.read_bytes().decode())
            files[str(file.relative_to(world.path))] = [file.stat().st_mode & 0o777, text]
    return files


def restore_files(world, files):
    write_files(world, files)
    # An upgrade points `venv` at the new build. From 250e42e a command also names its own build.
    builds = re.findall(r"surrogate/(build\.\w+)/", files["home/.local/bin/surrogate"][1])
    for name in ("venv", *builds):
        (world.home / ".local/share/surrogate" / name).symlink_to(sys.prefix)


def write_files(world, files):
    settle_in(world)
    for name, (mode, text) in files.items():
        file = world.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(_placed(world, text))
        file.chmod(mode)


def restore_sessions(world, sessions):
    """Start the sample's programs again, and give its state their keys and process ids."""
    agent = None
    for name, old in sessions.items():
        if name == "agent":
            agent = world.agent()
            world.press(name, old["typed"])
            world.shows(name, "[/SURROGATE]")
        else:
            world.start(name, *(_placed(world, word) for word in old["argv"]))
            world.tmux("set-option", "-t", f"={name}:", "@surrogate", "1")
            eventually(lambda name=name, old=old: identity(world, name)["runs"] == old["runs"])
        _adopt(world, old, identity(world, name))
    return agent


def _adopt(world, old, new):
    pids = dict(zip(old["pids"], new["pids"], strict=True))
    file = world.state / f"sessions/{old['key']}.json"
    state = json.loads(file.read_text(), parse_int=lambda text: pids.get(int(text), int(text)))
    file.unlink()
    file.with_stem(new["key"]).write_text(json.dumps(state))
    aliases = world.state / "aliases.json"
    aliases.write_text(aliases.read_text().replace(old["key"], new["key"]))


def identity(world, name):
    """The key is spelled out here because a session that outlives an upgrade must keep it."""
    form = "tmux-#{start_time}-#{s/%//:pane_id}-#{pane_pid}"
    key = world.tmux("display-message", "-p", "-t", f"={name}:", form).strip()
    root = psutil.Process(int(key.rpartition("-")[2]))
    children = root.children()
    pids = [root.pid, *(child.pid for child in children)]
    return {"key": key, "pids": pids, "runs": [child.name() for child in children]}


def settle_in(world):
    # The log is at its default place. Without the variable, surrogate would also link it from /tmp.
    world.log = world.path / LOG
    world.env |= {"SURROGATE_AUDIT_FILE": str(world.log), **ONLY_WRITE}


def _places(world):
    tools = str(Path(world.env["SHELL"]).parent)
    return {"@WORLD@": str(world.path), "@TOOLS@": tools}


def _neutral(world, text):
    for placeholder, path in _places(world).items():
        text = text.replace(path, placeholder)
    return text


def _placed(world, text):
    for placeholder, path in _places(world).items():
        text = text.replace(placeholder, path)
    return text


def _succeed(world, *argv, **options):
    done = world.call(*map(str, argv), timeout=900, **options)
    assert done.code == 0, done
    return done.out


def _install(world, release):
    clone = world.path / "clone"
    _succeed(world, "git", "clone", "-q", ROOT, clone)
    _succeed(world, "git", "checkout", "-q", release, cwd=clone)
    pip = {key: value for key, value in os.environ.items() if key.startswith(("PIP_", "SSL_"))}
    _succeed(world, clone / "install.sh", env=pip)
    config = world.home / ".config/surrogate"
    config.mkdir(parents=True)
    for name, example in EXAMPLES.items():
        (config / name).write_bytes((clone / "shell-setup" / example).read_bytes())


def _work(world):
    world.ok("new", "--name", "prod-api", "--tag", "team=web", "--", "bash", "--norc")
    world.ok("rename", "prod-api", "my-api")
    world.surrogate("run", "my-api", "(exit 3)")
    world.refused("send", "my-api", "C-c")
    _rotate(world, lambda: world.ok("pause", "my-api"))
    world.ok("new", "--name", "server", "--", "sleep", "600")
    world.surrogate("new", "--name", "job", "--wait", "--", "sh", "-c", "exit 5")
    agent = world.agent()
    world.ok("type", "--wait", "agent", "Grüße, 世界")
    before = len(agent.received())
    world.ok("type", "--stage", "agent", "please review")
    sessions = {name: identity(world, name) for name in ("prod-api", "server", "job", "agent")}
    for name, session in sessions.items():
        if name == "agent":
            session["typed"] = agent.received()[before:].decode()
        else:
            argv = psutil.Process(session["pids"][0]).cmdline()
            session["argv"] = [_neutral(world, word) for word in argv]
    return sessions


def _rotate(world, append):
    """Blank lines make the log big enough to rotate, and are then cut off the archive again."""
    size = world.log.stat().st_size
    with world.log.open("a") as log:
        log.write((" " * 4095 + "\n") * (ROTATE_AT // 4096))
    append()
    (archive,) = world.log.parent.glob("audit.jsonl.*")
    os.truncate(archive, size)


def _set_up(world):
    installed = world.home / ".local/bin/surrogate"
    schedule = (installed, "auto-prune", "install", "--older-than", "0", "--scheduler")
    (world.path / "crontab").write_text(_succeed(world, *schedule, "cron"))
    _succeed(world, *schedule, "launchd")
    next(world.home.glob("Library/LaunchAgents/*")).rename(world.path / "launchd.plist")
    _succeed(world, *schedule, "systemd")
    world.ok("sweep", "--yes", env={"SURROGATE_REASON": "auto-prune"})
    (world.home / ".bashrc").write_text("PS1='ready> '\n")
    world.ok("shell-setup", "--install")
    for agent in ("claude", "codex"):
        world.ok("setup", agent)
