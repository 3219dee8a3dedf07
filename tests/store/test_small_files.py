"""Damaged handoff notes and schedule files cost only what they held."""

import json
import os
from pathlib import Path

import pytest
from support.core import here

from surrogate.oversight import open_handoffs

INSTALL = ("auto-prune", "install", "--scheduler", "systemd")


def damaged(whole):
    """The file cut short, full of NULs, and in other shapes."""
    yield from (b"", whole[: len(whole) // 2], b"\0" * len(whole), b"[1]", b"7", b"null", b"{}")
    fields = json.loads(whole)
    for key in fields:
        yield json.dumps({**fields, key: [None]}).encode()


@pytest.fixture
def installed(world):
    world.env["SURROGATE_AUTO_PRUNE_NO_SYSTEMCTL"] = "1"
    return world.ok(*INSTALL)


def test_a_damaged_note_hides_no_other(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    folder = tmp_path / "surrogate/handoffs"
    folder.mkdir(parents=True)
    whole = json.dumps({"key": "tmux-1", "pid": os.getpid(), "reason": "log in"}).encode()
    for number, content in enumerate([*damaged(whole), whole]):
        (folder / f"{number}.json").write_bytes(content)
    assert [*open_handoffs.by_id(here()).values()] == [json.loads(whole)]


@pytest.mark.parametrize("name", ["last-sweep.json", "auto-prune.json"])
def test_status_names_a_damaged_state_file(world, installed, name):
    world.ok("sweep", "--yes", env={"SURROGATE_REASON": "auto-prune"})
    file = world.home / ".local/state/surrogate" / name
    for content in damaged(file.read_bytes()):
        file.write_bytes(content)
        done = world.surrogate("auto-prune", "status")
        assert done.code == 0, (content, done)
        assert f"{file} is" in done.out, content
    world.ok(*INSTALL)
    world.ok("sweep", "--yes", env={"SURROGATE_REASON": "auto-prune"})
    assert "damaged" not in world.surrogate("auto-prune", "status").out


def test_a_damaged_unit_is_named_and_install_mends_it(world, installed):
    unit = Path(installed["files"][0])
    for content in (unit.read_bytes()[:40], b"\0" * 40):
        unit.write_bytes(content)
        assert world.ok("auto-prune", "status")["problem"] == f"{unit} is damaged"
    world.ok(*INSTALL)
    assert world.ok("auto-prune", "status")["problem"] is None
