"""`doctor`: what works on this machine, and the fix for what does not."""

import os
import shlex
from collections.abc import Callable
from functools import partial

from surrogate import hosts, store
from surrogate.audit import integrity
from surrogate.gateway.guards import policy
from surrogate.hosts.tmux import INSTALL_TMUX, OLDEST
from surrogate.hosts.tmux import host as tmux
from surrogate.hosts.zmx import cli as zmx_cli
from surrogate.model.caller import Context
from surrogate.model.errors import Error, Failed, command
from surrogate.model.results import Exit
from surrogate.model.results.machine import (
    Checked,
    Diagnosis,
)
from surrogate.model.settings import Settings
from surrogate.schedule import auto_prune
from surrogate.setup import doctor_agents, doctor_install, doctor_machines, doctor_trip, shell
from surrogate.setup.doctor_check import FAIL, OFF, OK, Check, failed
from surrogate.store import aliases, session_state
from surrogate.system import diagnostics

_MEND_FILE = "mend that file"


def examine(context: Context) -> Diagnosis:
    def tried(check: Callable[[Settings], Check], fix: str) -> Check:
        """One broken part must not hide the others."""
        try:
            return check(context.settings)
        except (Error, OSError) as error:
            return failed(str(error), fix=fix)

    checks = {
        "tmux": tried(_tmux, INSTALL_TMUX),
        "zmx": tried(_zmx, "reinstall zmx, or take it off PATH"),
        "variables": tried(_variables, "correct or unset that variable"),
        "policy": tried(_policy, _MEND_FILE),
        "dcg": tried(_dcg, "reinstall DCG, or take it off PATH"),
    }
    for host in hosts.NAMES:
        if checks[host].status == OK:
            checks[f"{host} round trip"] = tried(
                partial(doctor_trip.on, host=host), doctor_trip.FIX
            )
    checks |= {
        "log": tried(_log, "make the log readable, or set SURROGATE_AUDIT_FILE"),
        "state": tried(_state, "make the state folder readable"),
        "shell block": tried(_shell_block, _MEND_FILE),
        "scheduler": tried(lambda _: _scheduler(context), command("auto-prune", "install")),
        "commands": tried(doctor_install.commands, doctor_install.REINSTALL),
        "git hook": tried(doctor_install.git_hook, doctor_install.REINSTALL),
    }
    agents, warnings = doctor_agents.versions(context.settings)
    checks |= doctor_machines.checks(context) | doctor_agents.setups(context)
    return _report(checks | agents)._warned(warnings)


def _report(checks: dict[str, Check]) -> Diagnosis:
    rows = [
        Checked(name=name, status=check.status, detail=check.detail, fix=check.fix or None)
        for name, check in checks.items()
    ]
    result = Diagnosis(checks=rows)
    if failures := [name for name, check in checks.items() if check.status == FAIL]:
        message = f"these checks failed: {', '.join(failures)}"
        next_commands = dict.fromkeys(check.next for check in checks.values() if check.next)
        return result._failed(Exit.ERROR, "unhealthy", message, *next_commands)
    return result


def _tmux(settings: Settings) -> Check:
    if settings.which("tmux"):
        version = _version(tmux.version(settings), OLDEST, INSTALL_TMUX)
        return _unanswered(settings) or version
    if settings.which("zmx"):
        return Check(OFF, "not on PATH; zmx needs it only before 0.7")
    return failed("neither tmux nor zmx is on PATH", fix=INSTALL_TMUX)


def _unanswered(settings: Settings) -> Check | None:
    """The round trip has a server of its own, so only this asks the user's."""
    try:
        tmux.sessions(settings)
        causes = [*tmux.on_other_servers(settings).silent.values()]
    except Error as failure:
        has_server = failure.code == "unresponsive" or os.path.exists(settings.tmux_socket)
        causes = [failure.message] * has_server
    fix = "use the tmux that started that server, or wake or end the server"
    return failed("; ".join(causes), fix=fix) if causes else None


def _zmx(settings: Settings) -> Check:
    if not settings.which("zmx"):
        return Check(OFF, "not on PATH")
    return _version(zmx_cli.installation(settings).version, zmx_cli.OLDEST, "upgrade zmx")


def _version(found: tuple[int, ...], oldest: tuple[int, ...], fix: str) -> Check:
    has, needs = (".".join(map(str, version)) for version in (found, oldest))
    if found < oldest:
        return failed(f"version {has}, but {needs} or later is needed", fix=fix)
    return Check(OK, f"version {has}")


def _variables(settings: Settings) -> Check:
    off = [] if settings.keeps_journals else ["SURROGATE_JOURNAL is off"]
    return Check(OK, "; ".join([*settings.typing.warnings, *off]) or "all valid")


def _policy(settings: Settings) -> Check:
    policies = [policy.load_policy(settings, path) for path in policy.policy_files(settings)]
    if not policies:
        return Check(OFF, "no policy.toml")
    return Check(OK, "; ".join(f"{p.path}, deny rules: {len(p.rules)}" for p in policies))


def _dcg(settings: Settings) -> Check:
    if not (program := settings.which("dcg")):
        return Check(OFF, "not on PATH, so destructive commands are not screened")
    if objection := policy.dcg_objection(settings, "echo hello"):
        raise Failed("dcg", f"even `echo hello` is refused: {objection.cause}")
    return Check(OK, f"{program} gives verdicts")


def _log(settings: Settings) -> Check:
    path = settings.audit_file
    nearest = next(place for place in (path, *path.parents) if os.path.lexists(place))
    fits = (path.is_file() and not path.is_symlink()) if nearest == path else nearest.is_dir()
    if not fits or not os.access(nearest, os.W_OK):
        fix = "make it a regular file that you can write, or set SURROGATE_AUDIT_FILE"
        return failed(f"{path} cannot be written, so nothing can be typed", fix=fix)
    result = integrity.verify(settings)
    if result.error:
        fix = "see `surrogate audit verify`; then keep the log as evidence in another folder"
        return failed(result.error.message, fix=fix, run=command("audit", "verify"))
    return Check(OK, f"{path} is intact, records: {result.records}")


def _state(settings: Settings) -> Check:
    with diagnostics.collected_warnings() as found_now:
        aliases.chosen(settings)  # Reading a damaged file sets it aside.
        list(session_state.of_all(settings))
    folder = store.damaged_folder(settings)
    if kept := sorted(file.name for file in folder.glob("*")):
        fix = f"`surrogate resume` the sessions concerned; then rm -r {shlex.quote(str(folder))}"
        return failed(f"damaged files were set aside in {folder}: {', '.join(kept)}", fix=fix)
    if found_now:
        return failed("; ".join(found_now), fix="make the state folder writable")
    return Check(OK, f"the files in {settings.state_dir} are whole")


def _shell_block(settings: Settings) -> Check:
    result = shell.check(settings)
    if not result.installed:
        return Check(OFF, "not installed; `surrogate shell-setup --install` adds it")
    if result.error:
        return failed(result.error.message, run=result.next[0])
    return Check(OK, f"up to date, in mode {result.mode}")


def _scheduler(context: Context) -> Check:
    schedule = auto_prune.status(context)
    if schedule.problem:
        return failed(schedule.problem, run=command("auto-prune", "install"))
    if not schedule.installed:
        return Check(OFF, "no job; `surrogate auto-prune install` adds one")
    last = schedule.last_result
    return Check(OK, f"{schedule.scheduler}, last run: {last.ts if last else 'none yet'}")
