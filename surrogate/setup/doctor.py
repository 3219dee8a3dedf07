"""`doctor`: what works on this machine, and the fix for what does not.

`examine` lists the checks, which follow it in the same order.
"""

import os
import re
import shlex
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from surrogate import __version__, hosts, store
from surrogate.agents import profiles
from surrogate.agents.profiles import Profile, all_profiles
from surrogate.audit import integrity
from surrogate.audit.redact import redact
from surrogate.gateway.guards import policy, policy_file
from surrogate.hosts.tmux import INSTALL_TMUX, OLDEST
from surrogate.hosts.tmux import host as tmux
from surrogate.hosts.zmx import cli as zmx_cli
from surrogate.model.caller import Context
from surrogate.model.errors import Error, Failed, command
from surrogate.model.results import Exit
from surrogate.model.results.machine import Checked, Diagnosis, MachineRow
from surrogate.model.settings import Settings
from surrogate.model.text import plain
from surrogate.remote.verbs import machines
from surrogate.setup import agents, auto_prune, shell
from surrogate.store import aliases, session_state, watch_list
from surrogate.system import diagnostics, failures, polling, programs
from surrogate.system.json_io import Record, parsed

OK, OFF, FAIL = "ok", "off", "fail"  # A part that is off is optional, and not in use.
VERSION_TIMEOUT = 20.0  # An agent that runs on Node takes seconds to start.
STEP_TIMEOUT = 15  # Each step of a round trip gets so many seconds.
WATCHER_TIMEOUT = 10.0

_REINSTALL, _MEND_FILE = "run install.sh again", "mend that file"
_MEND_HOST = "mend any failure above; otherwise reinstall this host"

# What install.sh writes.
_COMMANDS = ("surrogate", "surrogate-brief", "surrogate-doctor", "surrogate-shell-setup")
_MARK = b"# Written by surrogate's install.sh."
_SHIPPED = ("SKILL.md", "shell-setup")

_SESSION = "doctor"  # The name of a round trip's session.
# Variables that start so lead to the user's sessions, settings or start-up files.
_PERSONAL = ("TMUX", "ZMX_", "XDG_", "CODEX_", "ENV", "BASH_ENV", "PS1")


class Check(NamedTuple):
    """One line of the report."""

    status: str
    detail: str
    fix: str = ""  # What a person should do.
    next: str = ""  # The command that does it, if there is one.


def examine(context: Context) -> Diagnosis:
    def tried(check: Callable[[Settings], Check], fix: str) -> Check:
        """Run a check, so that one broken part does not hide the others."""
        try:
            return check(context.settings)
        except (Error, OSError) as error:
            return _failed(str(error), fix=fix)

    checks = {
        "tmux": tried(_tmux, INSTALL_TMUX),
        "zmx": tried(_zmx, "reinstall zmx, or take it off PATH"),
        "variables": tried(_variables, "correct or unset that variable"),
        "policy": tried(_policy, _MEND_FILE),
        "dcg": tried(_dcg, "reinstall DCG, or take it off PATH"),
    }
    for host in hosts.NAMES:
        if checks[host].status == OK:
            checks[f"{host} round trip"] = tried(partial(_round_trip, host=host), _MEND_HOST)
    checks |= {
        "log": tried(_log, "make the log readable, or set SURROGATE_AUDIT_FILE"),
        "state": tried(_state, "make the state folder readable"),
        "watcher": tried(_watcher, "make the state folder readable"),
        "shell block": tried(_shell_block, _MEND_FILE),
        "scheduler": tried(lambda _: _scheduler(context), command("auto-prune", "install")),
        "commands": tried(_commands, _REINSTALL),
        "git hook": tried(_git_hook, _REINSTALL),
    }
    versions, warnings = _agent_versions(context.settings)
    checks |= _machine_checks(context) | setups(context)
    return _report(checks | versions)._warned(warnings)


def _report(checks: dict[str, Check]) -> Diagnosis:
    rows = [
        Checked(name=name, status=check.status, detail=check.detail, fix=check.fix or None)
        for name, check in checks.items()
    ]
    result = Diagnosis(checks=rows)
    if failed := [name for name, check in checks.items() if check.status == FAIL]:
        message = f"these checks failed: {', '.join(failed)}"
        next_commands = dict.fromkeys(check.next for check in checks.values() if check.next)
        return result._failed(Exit.ERROR, "unhealthy", message, *next_commands)
    return result


def _failed(detail: str, *, fix: str = "", run: str = "") -> Check:
    return Check(FAIL, detail, fix or run, run)


def _tmux(settings: Settings) -> Check:
    if settings.which("tmux"):
        version = _version_check(tmux.version(settings), OLDEST, INSTALL_TMUX)
        return _unanswered(settings) or version
    if settings.which("zmx"):
        return Check(OFF, "not on PATH; zmx needs it only before 0.7")
    return _failed("neither tmux nor zmx is on PATH", fix=INSTALL_TMUX)


def _unanswered(settings: Settings) -> Check | None:
    """A failure if one of the user's tmux servers does not answer. No other check asks them."""
    try:
        tmux.sessions(settings)
        causes = [*tmux.on_other_servers(settings).silent.values()]
    except Error as failure:
        has_server = failure.code == "unresponsive" or os.path.exists(settings.tmux_socket)
        causes = [failure.message] if has_server else []
    fix = "use the tmux that started that server, or wake or end the server"
    return _failed("; ".join(causes), fix=fix) if causes else None


def _zmx(settings: Settings) -> Check:
    if not settings.which("zmx"):
        return Check(OFF, "not on PATH")
    return _version_check(zmx_cli.installation(settings).version, zmx_cli.OLDEST, "upgrade zmx")


def _version_check(found: tuple[int, ...], oldest: tuple[int, ...], fix: str) -> Check:
    has, needs = (".".join(map(str, version)) for version in (found, oldest))
    if found < oldest:
        return _failed(f"version {has}, but {needs} or later is needed", fix=fix)
    return Check(OK, f"version {has}")


def _variables(settings: Settings) -> Check:
    off = [] if settings.keeps_journals else ["SURROGATE_JOURNAL is off"]
    return Check(OK, "; ".join([*settings.typing.warnings, *off]) or "all valid")


def _policy(settings: Settings) -> Check:
    policies = [policy_file.load(settings, path) for path in policy.policy_files(settings)]
    if not policies:
        return Check(OFF, "no policy.toml")
    return Check(OK, "; ".join(f"{p.path}, deny rules: {len(p.rules)}" for p in policies))


def _dcg(settings: Settings) -> Check:
    if not (program := settings.which("dcg")):
        return Check(OFF, "not on PATH, so destructive commands are not screened")
    if objection := policy.dcg_objection(settings, "echo hello"):
        raise Failed("dcg", f"even `echo hello` is refused: {objection.cause}")
    return Check(OK, f"{program} gives verdicts")


def _round_trip(settings: Settings, host: str) -> Check:
    """Run real commands on a real host, out of reach of the user's sessions."""
    # In /tmp, since a socket's path has a length limit.
    with tempfile.TemporaryDirectory(prefix="sg", dir="/tmp", ignore_cleanup_errors=True) as folder:
        env = {k: v for k, v in settings.environment.items() if not k.startswith(_PERSONAL)}
        env |= {"HOME": folder, "TMUX_TMPDIR": folder, "ZMX_DIR": f"{folder}/zmx"}
        env |= {"SHELL": "/bin/sh", "SURROGATE_AUDIT_FILE": f"{folder}/audit.jsonl"}
        # Another HOME would hide the packages of a `pip install --user`.
        env["PYTHONPATH"] = os.pathsep.join(map(settings.absolute, sys.path))
        try:
            _run_steps(host, env)
        finally:
            _end_sessions(Path(folder), env)
    return Check(OK, "a command ran, a Ctrl-C was refused, and their log verifies")


def _run_steps(host: str, env: dict[str, str]) -> None:
    timeout = ("-t", str(STEP_TIMEOUT))
    _step(env, "new", *timeout, "--host", host, "--name", _SESSION)
    output = _step(env, "run", *timeout, _SESSION, "echo $((6 * 7))").get("output")
    if output != "42":
        raise Failed("host", f"a command gave {output!r}, not 42")
    _step(env, "send", _SESSION, "C-c", expected=Exit.REFUSED)
    _step(env, "audit", "verify")


def _step(env: dict[str, str], *words: str, expected: int = Exit.DONE) -> Record:
    argv = [sys.executable, "-m", "surrogate", "--json", *words]
    done = programs.run(argv, env=env, cwd=env["HOME"], timeout=STEP_TIMEOUT * 2)
    answer = parsed(done.out.encode()) or {}
    if done.status != expected:
        cause = answer.get("error", {}).get("message") or f"exit status {done.status}"
        raise Failed("host", f"`surrogate {words[0]}` failed: {cause}")
    return answer


def _end_sessions(folder: Path, env: dict[str, str]) -> None:
    if (folder / "zmx" / _SESSION).exists():
        programs.run(["zmx", "kill", _SESSION], env=env)
    for socket in folder.glob("tmux-*/*"):  # A bridge has a server too.
        programs.run(["tmux", "-S", str(socket), "kill-server"], env=env)


def _log(settings: Settings) -> Check:
    path = settings.audit_file
    nearest = next(place for place in (path, *path.parents) if os.path.lexists(place))
    fits = (path.is_file() and not path.is_symlink()) if nearest == path else nearest.is_dir()
    if not fits or not os.access(nearest, os.W_OK):
        fix = "make it a regular file that you can write, or set SURROGATE_AUDIT_FILE"
        return _failed(f"{path} cannot be written, so nothing can be typed", fix=fix)
    result = integrity.verify(settings)
    if result.error:
        fix = "see `surrogate audit verify`; then keep the log as evidence in another folder"
        return _failed(result.error.message, fix=fix, run=command("audit", "verify"))
    return Check(OK, f"{path} is intact, records: {result.records}")


def _state(settings: Settings) -> Check:
    with diagnostics.collected_warnings() as found_now:
        aliases.chosen(settings)  # Reading a damaged file sets it aside.
        list(session_state.load_all(settings))
    folder = store.damaged_folder(settings)
    if kept := sorted(file.name for file in folder.glob("*")):
        fix = f"`surrogate resume` the sessions concerned; then rm -r {shlex.quote(str(folder))}"
        return _failed(f"damaged files were set aside in {folder}: {', '.join(kept)}", fix=fix)
    if found_now:
        return _failed("; ".join(found_now), fix="make the state folder writable")
    return Check(OK, f"the files in {settings.state_dir} are whole")


def _watcher(settings: Settings) -> Check:
    """Check the watcher, which this very call has tried to start if none ran."""
    if not (count := len(watch_list.load_all(settings))):
        return Check(OFF, "no session has an owner to be told, or --retry")

    def verdict() -> Check | None:
        if said := watch_list.last_failure(settings):
            detail = f"it has failed, so owners may not be told: {redact(plain(said))}"
            return _failed(detail, fix=f"mend that; see {watch_list.failure_file(settings)}")
        return Check(OK, f"it runs, sessions: {count}") if watch_list.is_at_work(settings) else None

    failures.blame_sandbox(settings, "the watcher cannot be started or seen")
    silent = f"it has not worked for {WATCHER_TIMEOUT:g} s, so owners are not told"
    fix = f"end the process that holds {watch_list.lock_file(settings)}; any call starts another"
    return polling.until(verdict, WATCHER_TIMEOUT) or _failed(silent, fix=fix)


def _shell_block(settings: Settings) -> Check:
    result = shell.check(settings)
    if not result.installed:
        return Check(OFF, "not installed; `surrogate shell-setup --install` adds it")
    if result.error:
        return _failed(result.error.message, run=result.next[0])
    return Check(OK, f"up to date, in mode {result.mode}")


def _scheduler(context: Context) -> Check:
    schedule = auto_prune.status(context)
    if schedule.problem:
        return _failed(schedule.problem, run=command("auto-prune", "install"))
    if not schedule.installed:
        return Check(OFF, "no job; `surrogate auto-prune install` adds one")
    last = schedule.last_result
    return Check(OK, f"{schedule.scheduler}, last run: {last.ts if last else 'none yet'}")


def _commands(settings: Settings) -> Check:
    """Check that the commands from install.sh are on PATH, and match their checkout."""
    if not (checkout := _checkout(settings)):
        return Check(OFF, "not from install.sh, so there is no checkout to compare with")
    folder = settings.home / ".local" / "bin"
    for name in _COMMANDS:
        if not _is_ours(folder / name):
            return _reinstall(f"{folder / name} is missing or was replaced", checkout)
        first = settings.which(name)
        if not first or not os.path.samefile(first, folder / name):
            cause = f"{first} hides {folder / name}" if first else f"{name} is not on PATH"
            return _failed(cause, fix=f"put {folder} first on PATH")
    if not (checkout / "install.sh").exists():
        return Check(OK, f"in {folder}; {checkout}, where they came from, is gone")
    if _same_files(settings, checkout):
        return Check(OK, f"they match {checkout}")
    commit = (_venv(settings) / "commit").read_text().strip()
    if commit and commit == _git(settings, checkout, "rev-parse", "HEAD"):
        return Check(OK, f"they match the last commit in {checkout}")
    return _reinstall(f"they differ from {checkout}", checkout)


def _git_hook(settings: Settings) -> Check:
    checkout = _checkout(settings)
    if not checkout or not (checkout / ".git").exists() or not settings.which("git"):
        return Check(OFF, "not installed from a git checkout")
    if _git(settings, checkout, "config", "core.hooksPath"):
        return Check(OFF, "core.hooksPath is set, so install.sh adds none")
    hook = checkout / _git(settings, checkout, "rev-parse", "--git-path", "hooks/post-commit")
    if not _is_ours(hook):
        return _reinstall(f"{hook} is missing or was replaced", checkout)
    return Check(OK, "a commit on main reinstalls")


def _venv(settings: Settings) -> Path:
    return settings.data_dir / "venv"


def _checkout(settings: Settings) -> Path | None:
    record = _venv(settings) / "checkout"
    return Path(os.fsdecode(record.read_bytes())) if record.exists() else None


def _is_ours(script: Path) -> bool:
    return os.access(script, os.X_OK) and _MARK in script.read_bytes()


def _reinstall(cause: str, checkout: Path) -> Check:
    script = checkout / "install.sh"
    if script.exists():
        return _failed(cause, run=shlex.quote(str(script)))
    return _failed(cause, fix=_REINSTALL)


def _same_files(settings: Settings, checkout: Path) -> bool:
    expected = _files(checkout / "surrogate")
    for name in _SHIPPED:
        expected |= {"shipped" / path: data for path, data in _files(checkout, name).items()}
    packages = _venv(settings).glob("lib/python*/site-packages/surrogate")
    return any(_files(package) == expected for package in packages)


def _files(root: Path, part: str = "") -> dict[Path, bytes]:
    """The contents of the files in a folder, without what Python and editors leave about."""
    found = (p.relative_to(root) for p in (root / part, *(root / part).rglob("*")) if p.is_file())
    return {
        path: (root / path).read_bytes()
        for path in found
        if "__pycache__" not in path.parts and not path.name.startswith(".")
    }


def _git(settings: Settings, checkout: Path, *arguments: str) -> str:
    argv = ["git", "-C", str(checkout), *arguments]
    return programs.run(argv, env=settings.environment).out.strip()


def _agent_versions(settings: Settings) -> tuple[dict[str, Check], list[str]]:
    """A check for each agent that is installed, and a warning for each that is newer."""
    installed = [p for p in all_profiles().values() if p.tested and settings.which(p.programs[0])]
    found = programs.at_once(lambda profile: _agent_version(settings, profile), installed)
    checks, warnings = {}, []
    for profile, version in zip(installed, found, strict=True):
        if not version:
            checks[profile.name] = Check(OFF, f"`--version` gave none; {profile.tested} was tested")
        elif _numbers(version) > _numbers(profile.tested):
            news = f"{version} is newer than any tested ({profile.tested})"
            checks[profile.name] = Check(OK, f"version {news}")
            warnings.append(
                f"{profile.name} {news}; if a state looks wrong, see `surrogate explain`"
            )
        else:
            checks[profile.name] = Check(OK, f"version {version}; {profile.tested} was tested")
    return checks, warnings


def _agent_version(settings: Settings, profile: Profile) -> str:
    argv = [str(settings.which(profile.programs[0])), "--version"]
    try:
        said = programs.run(argv, env=settings.environment, timeout=VERSION_TIMEOUT)
    except (Error, OSError):
        return ""
    found = re.search(r"\d+(\.\d+)+", said.out + said.err) if said.status == 0 else None
    return found[0] if found else ""


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def _machine_checks(context: Context) -> dict[str, Check]:
    try:
        found = machines(context)
    except Error as error:
        return {"machines": _failed(error.message, fix=_MEND_FILE)}
    if not found.count:
        return {"machines": Check(OFF, "no other machine is in machines.toml")}
    own = Check(OK, f"this one signs as @{found.name}")
    return {"machines": own, **{f"machine {row.name}": _machine(row) for row in found.machines}}


def _machine(row: MachineRow) -> Check:
    if row.error:
        return _failed(row.error.message, fix=row.fix or "try again")
    facts = [f"surrogate {row.version} answers in {row.round_trip_ms} ms"]
    if row.version != __version__:
        facts.append(f"this machine has {__version__}")
    if row.restricted:
        facts.append("the key has an agent's rights only")
    return Check(OK, "; ".join(facts))


def setups(context: Context) -> dict[str, Check]:
    """A check for each agent that has been set up."""
    checks = {f"setup {agent}": _setup(context, agent) for agent in profiles.with_setup()}
    return {name: check for name, check in checks.items() if check}


def _setup(context: Context, agent: str) -> Check | None:
    try:
        faults = agents.faults(context, agent)
        if faults == [] and not agents.hook_runs(context, agent):
            return _failed("its hook does not run", fix="reinstall surrogate")
    except (Error, OSError) as error:
        return _failed(str(error), fix=_MEND_FILE)
    if faults:
        return _failed("; ".join(faults), run=command("setup", agent))
    return None if faults is None else Check(OK, "its files are this release's, and its hook runs")
