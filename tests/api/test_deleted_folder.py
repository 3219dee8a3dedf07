"""Commands that are run from a folder that no longer exists."""

import shlex

WORKING = ["list --cwd", "who", "who --cwd /tmp", "live", "stale", "peek", "find x", "prime"]
WORKING += ["whoami", "status", "sweep", "read shell", "run shell true", "type shell true", "audit"]
WORKING += ["auto-prune install --scheduler none", "auto-prune status", "brief --show-config"]


def from_deleted_folder(world, line, **options):
    script = 'mkdir gone && cd gone && rmdir ../gone && exec surrogate "$@"'
    return world.call("bash", "-c", script, "bash", *shlex.split(line), **options)


def test_what_needs_no_folder_works(host):
    host.shell()
    for line in WORKING:
        done = from_deleted_folder(host, line)
        assert done.code == 0, (line, done)


def test_what_needs_the_folder_says_that_it_is_gone(world):
    relative = {"SURROGATE_AUDIT_FILE": "audit.jsonl"}
    for line in ("live --here", "who --cwd src", "audit", "auto-prune install --scheduler none"):
        done = from_deleted_folder(world, line, env=relative)
        assert (done.code, done.err.count("\n")) == (1, 1), (line, done)
        assert "the working folder has been deleted" in done.err
