"""`type --file`. An agent may name only its own files, since its call may have left a sandbox."""

import os

import pytest
from support.world import eventually


@pytest.fixture
def lead(world):
    """An agent with a folder and a temp folder of its own."""
    for name in ("shop", "tmp"):
        (world.path / name).mkdir()
    argv, agent = world.agent_command("lead")
    world.start("lead", f"TMPDIR={world.path}/tmp", *argv, cwd=world.path / "shop")
    eventually(lambda: world.status("lead") == "idle")
    return agent


@pytest.mark.parametrize("saved", [b"one\ntwo\n", b"\xef\xbb\xbfone\r\ntwo\r\n", b"one\ntwo"])
def test_a_files_text_is_typed_and_its_path_logged(world, saved):
    agent = world.agent()
    (world.home / "note").write_bytes(saved)
    dry = world.ok("type", "--dry-run", "--file", "note", "agent")
    assert (dry["length"], dry["bytes"]) == (7, None)
    sent = world.ok("type", "--keep-newlines", "--file", "note", "agent")
    assert agent.messages() == ["one\ntwo"]
    assert world.ok("audit", "show", sent["id"])["file"] == str(world.home / "note")


def test_a_file_that_cannot_be_typed_is_named(world):
    agent = world.agent()
    contents = {"empty": b"\n", "wide": "text".encode("utf-16"), "long": b"x" * 200_000}
    for name, content in contents.items():
        (world.home / name).write_bytes(content)
    for name in (*contents, "missing", ".", "/dev/zero"):
        done = world.surrogate("type", "--file", name, "agent")
        assert done.code == 2 and os.path.normpath(world.home / name) in done.err
    assert world.surrogate("type", "--file", "long", "agent", "text").code == 2
    assert world.surrogate("type", "agent").code == 2 and not agent.received()


def test_an_agent_may_name_files_under_its_own_folder_and_its_temp_folder(world, lead):
    worker = world.agent("worker")
    for path in (world.path / "shop/plan", world.path / "tmp/plan"):
        path.write_text(path.parent.name)
        assert lead.call("type", "--file", str(path), "worker")["ok"]
    assert worker.messages() == ["shop", "tmp"]


def test_an_agent_may_name_nothing_else(world, lead):
    worker, shop, secret = world.agent("worker"), world.path / "shop", world.home / "secret"
    secret.write_text("the private key")
    (shop / "link").symlink_to(secret)
    (shop / "home").symlink_to(world.home)
    os.mkfifo(shop / "pipe")
    for path in (secret, "../home/secret", "link", "home/secret", "pipe", ".", "/no/such/file"):
        refused = lead.call("type", "--file", str(path), "worker")
        assert (refused["exit"], refused["error"]["code"]) == (4, "file"), path
    moved = f"cd {world.home}; TMPDIR={world.home} surrogate type --file secret worker"
    world.ok("type", "--wait", "lead", f"MOCK:RUN={moved.encode().hex()}")
    assert lead.events("ran")[-1]["code"] == 4 and world.records()[-1]["file"] == str(secret)
    assert not worker.received() and "private key" not in world.stored()
