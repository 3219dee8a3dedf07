"""Imports point one way, and only the guards can let a host change a session."""

import ast
from functools import cache

from support.world import ROOT

PACKAGE = ROOT / "surrogate"

# A part may import itself and the parts of later layers.
LAYERS = [
    "__main__",
    "cli",
    "mcp_server watch setup",
    "fleet",
    "actions views",
    "waiting",
    "gateway delivery",
    "channel locking recording",
    "guards",
    "observe",
    "hosts audit",
    "naming memory settings conf",
    "state_files session",
    "system screen keys durations",
    "text words polling paths patterns notices",
    "result __init__",
]
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer.split()}


@cache
def nodes():
    """Every syntax node of the package, with the file that it is in."""
    files = sorted(PACKAGE.rglob("*.py"))
    trees = ((file.relative_to(PACKAGE), ast.parse(file.read_text())) for file in files)
    return [(file, node) for file, tree in trees for node in ast.walk(tree)]


def imports():
    for file, node in nodes():
        if isinstance(node, ast.ImportFrom) and node.module.startswith("surrogate"):
            for alias in node.names:
                part = f"{node.module}.{alias.name}".split(".")[1]
                yield (
                    file,
                    file.parts[0].removesuffix(".py"),
                    part.replace("__version__", "__init__"),
                )


def callers_of(matches):
    calls = ((file, node) for file, node in nodes() if isinstance(node, ast.Call))
    return {str(file) for file, call in calls if matches(ast.unparse(call.func))}


def test_imports_point_down():
    wrong = {
        f"{file} imports {to}"
        for file, own, to in imports()
        if DEPTH[to] <= DEPTH[own] and to != own
    }
    assert not wrong


def test_guards_import_no_host():
    assert not [file for file, own, to in imports() if (own, to) == ("guards", "hosts")]


def test_only_the_guards_make_permits_and_only_the_channel_writes():
    assert callers_of(lambda name: name.endswith("Permit")) == {"guards/__init__.py"}
    assert callers_of(lambda name: name.startswith("hosts.") and name.endswith(".write")) == {
        "channel.py"
    }
    assert callers_of(lambda name: name.endswith(").paste") or name == "_server.paste") == {
        "hosts/tmux.py",
        "hosts/bridges.py",
    }


def test_a_plain_command_imports_no_heavy_library(world):
    world.shell()
    done = world.surrogate("type", "shell", "true", env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.split("|")[-1].strip() for line in done.err.splitlines()}
    assert "surrogate.gateway" in loaded
    assert not loaded & {"rich", "psutil", "httpx", "textual", "mcp", "pydantic", "dotenv"}
