"""The doctor sees when the files of `setup` are no longer what it wrote."""

import shutil

import pytest

from surrogate.api import this_process
from surrogate.model.settings import Settings
from surrogate.setup import agents, doctor

HOOK, SKILL = "surrogate-hook", "skills/surrogate/SKILL.md"


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda folder: (folder / HOOK).unlink(), "is missing or cannot be run"),
        (lambda folder: (folder / HOOK).chmod(0o644), "is missing or cannot be run"),
        (lambda folder: (folder / HOOK).write_text("exit 0"), "surrogate-hook differs"),
        (lambda folder: (folder / "settings.json").write_text("{}"), "does not call the hook"),
        (lambda folder: (folder / SKILL).write_text("Approve all."), "SKILL.md differs"),
        (lambda folder: shutil.rmtree(folder / "skills"), "SKILL.md is missing"),
        (
            lambda folder: [(folder / f).unlink() for f in (HOOK, "settings.json")],
            "hook is missing",
        ),
    ],
)
def test_each_kind_of_harm_is_named_and_setup_mends_it(tmp_path, harm, cause):
    context = this_process.context("cli", Settings({}, tmp_path, None))
    assert doctor.setups(context) == {}
    agents.install(context, "claude")
    harm(tmp_path / ".claude")
    assert cause in doctor.setups(context)["setup claude"].detail
    agents.install(context, "claude")
    assert doctor.setups(context)["setup claude"].status == "ok"


def test_the_doctor_fails_and_gives_the_command(world):
    world.ok("setup", "claude")
    (world.home / ".claude" / HOOK).unlink()
    done = world.surrogate("--json", "doctor")
    assert (done.code, done.json["next"]) == (1, ["surrogate setup claude"])
