"""Only the user can reach what surrogate keeps, whatever the umask."""

import pytest


def open_to_others(folder):
    found = (path for path in (folder, *folder.rglob("*")) if not path.is_symlink())
    return [str(path) for path in found if path.stat().st_mode & 0o077]


def with_open_umask(world, line):
    log = str(world.home / ".local/logs/surrogate/audit.jsonl")
    done = world.call("sh", "-c", f"umask 000; {line}", env={"SURROGATE_AUDIT_FILE": log})
    assert done.code == 0, done


@pytest.mark.parametrize("first", ["new --key k -- true", "pause", "run shell true"])
def test_whichever_call_comes_first_makes_private_folders(host, first):
    host.shell()
    with_open_umask(host, f"surrogate {first}")
    assert open_to_others(host.home / ".local") == []


def test_a_state_folder_that_was_left_open_is_closed(world):
    world.state.mkdir(parents=True)
    world.state.chmod(0o777)
    world.ok("list")
    assert open_to_others(world.state) == []
