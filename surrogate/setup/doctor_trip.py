"""The doctor's round trip: real commands on a real host, out of reach of the user's sessions."""

import os
import sys
import tempfile
from pathlib import Path

from surrogate.model.errors import Failed
from surrogate.model.results import Exit
from surrogate.model.settings import Settings
from surrogate.setup.doctor_check import OK, Check
from surrogate.system import programs
from surrogate.system.json_io import Record, parsed

FIX = "mend any failure above; otherwise reinstall this host"
TIMEOUT = 15  # Each step gets so many seconds.

_NAME = "doctor"
# Each of these leads to the user's sessions, settings or start-up files.
_PERSONAL = ("TMUX", "ZMX_", "XDG_", "CODEX_", "ENV", "BASH_ENV", "PS1")


def on(settings: Settings, host: str) -> Check:
    # In /tmp, since a socket's path has a length limit.
    with tempfile.TemporaryDirectory(prefix="sg", dir="/tmp", ignore_cleanup_errors=True) as folder:
        env = {
            key: value
            for key, value in settings.environment.items()
            if not key.startswith(_PERSONAL)
        }
        env |= {"HOME": folder, "TMUX_TMPDIR": folder, "ZMX_DIR": f"{folder}/zmx"}
        env |= {"SHELL": "/bin/sh", "SURROGATE_AUDIT_FILE": f"{folder}/audit.jsonl"}
        # Another HOME would hide the packages of a `pip install --user`.
        env["PYTHONPATH"] = os.pathsep.join(map(settings.absolute, sys.path))
        try:
            _travel(host, env)
        finally:
            _end_sessions(Path(folder), env)
    return Check(OK, "a command ran, a Ctrl-C was refused, and their log verifies")


def _travel(host: str, env: dict[str, str]) -> None:
    timeout = ("-t", str(TIMEOUT))
    _step(env, "new", *timeout, "--host", host, "--name", _NAME)
    output = _step(env, "run", *timeout, _NAME, "echo $((6 * 7))").get("output")
    if output != "42":
        raise Failed("host", f"a command gave {output!r}, not 42")
    _step(env, "send", _NAME, "C-c", expected=Exit.REFUSED)
    _step(env, "audit", "verify")


def _step(env: dict[str, str], *words: str, expected: int = Exit.DONE) -> Record:
    argv = [sys.executable, "-m", "surrogate", "--json", *words]
    done = programs.run(argv, env=env, cwd=env["HOME"], timeout=TIMEOUT * 2)
    answer = parsed(done.out.encode()) or {}
    if done.status != expected:
        cause = answer.get("error", {}).get("message") or f"exit status {done.status}"
        raise Failed("host", f"`surrogate {words[0]}` failed: {cause}")
    return answer


def _end_sessions(folder: Path, env: dict[str, str]) -> None:
    if (folder / "zmx" / _NAME).exists():
        programs.run(["zmx", "kill", _NAME], env=env)
    for socket in folder.glob("tmux-*/*"):  # A bridge has a server too.
        programs.run(["tmux", "-S", str(socket), "kill-server"], env=env)
