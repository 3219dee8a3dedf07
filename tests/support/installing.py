"""Fixtures for installing from a temporary clone into a temporary home."""

import shutil

import pytest
from support import wheels
from support.world import ROOT

SLOW = 600  # seconds; pip is slow on a busy machine
AUTHOR = ("-c", "user.name=Test", "-c", "user.email=test@example.com")


@pytest.fixture
def machine(world, pytestconfig):
    """A world in which pip finds what the index outside has today."""
    folder = wheels.gathered(pytestconfig.cache.mkdir("wheels"))
    # Python compiles the few files that a test imports, which is far less work than all of them.
    world.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": folder.as_uri(), "PIP_COMPILE": "0"}
    return world


@pytest.fixture
def clone(machine):
    """The present files, committed on main."""
    folder = machine.path / "my clone"
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__", "screens"))
    succeed(machine, "git", "init", "-q", "-b", "main", cwd=folder)
    commit(machine, folder)
    return folder


def succeed(world, *argv, **options):
    done = world.call(*map(str, argv), timeout=SLOW, **options)
    assert done.code == 0, done
    return done.out


def commit(world, clone, version=None):
    if version:
        (clone / "surrogate/__init__.py").write_text(f'__version__ = "{version}"\n')
    succeed(world, "git", "add", ".", cwd=clone)
    succeed(world, "git", *AUTHOR, "commit", "-qm", "A change", cwd=clone)
