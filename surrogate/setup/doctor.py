"""`doctor`: what works on this machine, and the fix for what does not."""

import os
import shlex
from collections.abc import Callable
from functools import partial
from shutil import which

from surrogate import hosts
from surrogate.api import this_process
from surrogate.audit import verify
from surrogate.gateway.guards import dcg, oversight, policy_file
from surrogate.hosts.tmux import INSTALL_TMUX, OLDEST
from surrogate.hosts.tmux import host as tmux
from surrogate.hosts.zmx import cli as zmx_cli
from surrogate.model.errors import Error, Failed, command
from surrogate.model.result import Exit, Problem, Result
from surrogate.schedule import auto_prune
from surrogate.setup import doctor_install, doctor_trip, shell
from surrogate.setup.doctor_check import FAIL, OFF, OK, Check, failed
from surrogate.store import memory, state_files
from surrogate.system import notices

_MEND_FILE = "mend that file"


def examine() -> Result:
    checks = {
        "tmux": _tried(_tmux, INSTALL_TMUX),
        "zmx": _tried(_zmx, "reinstall zmx, or take it off PATH"),
        "variables": _tried(_variables, "correct or unset that variable"),
        "policy": _tried(_policy, _MEND_FILE),
        "dcg": _tried(_dcg, "reinstall DCG, or take it off PATH"),
    }
    for host in hosts.NAMES:
        if checks[host].status == OK:
            checks[f"{host} round trip"] = _tried(partial(doctor_trip.on, host), doctor_trip.FIX)
    checks |= {
        "log": _tried(_log, "make the log readable, or set SURROGATE_AUDIT_FILE"),
        "state": _tried(_state, "make the state folder readable"),
        "shell block": _tried(_shell_block, _MEND_FILE),
        "scheduler": _tried(_scheduler, command("auto-prune", "install")),
        "commands": _tried(doctor_install.commands, doctor_install.REINSTALL),
        "git hook": _tried(doctor_install.git_hook, doctor_install.REINSTALL),
    }
    return _report(checks)


def _tried(check: Callable[[], Check], fix: str) -> Check:
    """One broken part must not hide the others."""
    try:
        return check()
    except (Error, OSError) as error:
        return failed(str(error), fix=fix)


def _report(checks: dict[str, Check]) -> Result:
    width = max(map(len, checks))
    lines, rows = [], []
    for name, (status, detail, fix, _) in checks.items():
        lines.append(f"{'FAIL' if status == FAIL else status:4}  {name:{width}}  {detail}")
        if fix:
            lines.append(f"{'':{width + 8}}fix: {fix}")
        rows.append({"name": name, "status": status, "detail": detail, "fix": fix or None})
    result = Result("\n".join(lines), {"checks": rows})
    if failures := [name for name, check in checks.items() if check.status == FAIL]:
        problem = Problem("unhealthy", f"these checks failed: {', '.join(failures)}")
        ways = dict.fromkeys(check.next for check in checks.values() if check.next)
        return result._replace(exit=Exit.ERROR, error=problem, next=list(ways))
    return result


def _tmux() -> Check:
    if which("tmux"):
        return _version(tmux.version(this_process.settings()), OLDEST, INSTALL_TMUX)
    if which("zmx"):
        return Check(OFF, "not on PATH; zmx needs it only before 0.7")
    return failed("neither tmux nor zmx is on PATH", fix=INSTALL_TMUX)


def _zmx() -> Check:
    if not which("zmx"):
        return Check(OFF, "not on PATH")
    return _version(
        zmx_cli.installation(this_process.settings()).version, zmx_cli.OLDEST, "upgrade zmx"
    )


def _version(found: tuple[int, ...], oldest: tuple[int, ...], fix: str) -> Check:
    has, needs = (".".join(map(str, version)) for version in (found, oldest))
    if found < oldest:
        return failed(f"version {has}, but {needs} or later is needed", fix=fix)
    return Check(OK, f"version {has}")


def _variables() -> Check:
    return Check(OK, "; ".join(this_process.settings().typing.warnings) or "all valid")


def _policy() -> Check:
    policies = [policy_file.load(path) for path in oversight.policy_files()]
    if not policies:
        return Check(OFF, "no policy.toml")
    return Check(OK, "; ".join(f"{p.path}, deny rules: {len(p.rules)}" for p in policies))


def _dcg() -> Check:
    if not (program := which("dcg")):
        return Check(OFF, "not on PATH, so destructive commands are not screened")
    if cause := dcg.objection("echo hello"):
        raise Failed("dcg", f"even `echo hello` is refused: {cause}")
    return Check(OK, f"{program} gives verdicts")


def _log() -> Check:
    path = this_process.settings().audit_file
    nearest = next(place for place in (path, *path.parents) if os.path.lexists(place))
    fits = (path.is_file() and not path.is_symlink()) if nearest == path else nearest.is_dir()
    if not fits or not os.access(nearest, os.W_OK):
        fix = "make it a regular file that you can write, or set SURROGATE_AUDIT_FILE"
        return failed(f"{path} cannot be written, so nothing can be typed", fix=fix)
    result = verify.verify()
    if result.error:
        fix = "see `surrogate audit verify`; then keep the log as evidence in another folder"
        return failed(result.error.message, fix=fix, run=command("audit", "verify"))
    return Check(OK, f"{path} is intact, records: {result.fields['records']}")


def _state() -> Check:
    with notices.collected() as found_now:
        memory.check_all(this_process.settings())
    folder = state_files.damaged_folder(this_process.settings())
    if kept := sorted(file.name for file in folder.glob("*")):
        fix = f"`surrogate resume` the sessions concerned; then rm -r {shlex.quote(str(folder))}"
        return failed(f"damaged files were set aside in {folder}: {', '.join(kept)}", fix=fix)
    if found_now:
        return failed("; ".join(found_now), fix="make the state folder writable")
    return Check(OK, f"the files in {this_process.settings().state_dir} are whole")


def _shell_block() -> Check:
    result = shell.check()
    if not result.fields["installed"]:
        return Check(OFF, "not installed; `surrogate shell-setup --install` adds it")
    if result.error:
        return failed(result.error.message, run=result.next[0])
    return Check(OK, f"up to date, in mode {result.fields['mode']}")


def _scheduler() -> Check:
    fields = auto_prune.status().fields
    if fields["problem"]:
        return failed(fields["problem"], run=command("auto-prune", "install"))
    if not fields["installed"]:
        return Check(OFF, "no job; `surrogate auto-prune install` adds one")
    last = fields["last_result"]
    return Check(OK, f"{fields['scheduler']}, last run: {last['ts'] if last else 'none yet'}")
