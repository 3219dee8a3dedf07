"""The design's rules, held against the source: layers, no cycle, one path, an explicit caller."""

import ast
import re
from functools import cache
from graphlib import TopologicalSorter

from support.world import ROOT

PACKAGE = ROOT / "surrogate"

# A folder may import itself and the folders of later layers.
LAYERS = [
    "frontends",
    "api",
    "setup",
    "brief schedule",
    "fleet",
    "machines",
    "verbs",
    "gateway",
    "observe",
    "agents",
    "hosts",
    "journal",
    "audit",
    "store",
    "system",
    "model",
]
DEPTH = {folder: depth for depth, layer in enumerate(LAYERS) for folder in layer.split()}
# Each of these tells something about this process, which need not be the caller's.
ABOUT_THIS_PROCESS = {
    *("os.environ", "os.getenv", "os.getcwd", "os.getppid", "os.isatty", "os.path.abspath"),
    *("sys.stdin", "sys.argv", "Path.home", "Path.cwd", "which", "shutil.which", "input"),
}


@cache
def modules():
    """Every syntax node of each module, by the module's name within the package."""
    found = {}
    for file in sorted(PACKAGE.glob("*/**/*.py")):
        name = ".".join(file.relative_to(PACKAGE).with_suffix("").parts)
        found[name.removesuffix(".__init__")] = list(ast.walk(ast.parse(file.read_text())))
    return found


def imports(module):
    """This includes imports inside functions and under TYPE_CHECKING."""
    for node in modules()[module]:
        if isinstance(node, ast.Import):
            assert not any(alias.name.startswith("surrogate") for alias in node.names), module
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, module
            for alias in node.names if node.module.startswith("surrogate") else ():
                name = f"{node.module}.{alias.name}".removeprefix("surrogate.")
                if name != "__version__":
                    yield name if name in modules() else name.rpartition(".")[0]


def folder(module):
    return module.partition(".")[0]


def folders_imported_by(prefix):
    return {folder(to) for name in modules() if name.startswith(prefix) for to in imports(name)}


def callers_of(matches):
    def calls(nodes):
        return (ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call))

    return {name for name, nodes in modules().items() if any(map(matches, calls(nodes)))}


def test_no_module_lies_loose():
    assert {file.name for file in PACKAGE.glob("*.py")} == {"__init__.py", "__main__.py"}
    assert {folder(name) for name in modules()} == DEPTH.keys()


def test_imports_point_down():
    edges = ((name, to) for name in modules() for to in imports(name))
    across = ((name, to) for name, to in edges if folder(name) != folder(to))
    assert not [(name, to) for name, to in across if DEPTH[folder(to)] <= DEPTH[folder(name)]]


def test_there_is_no_import_cycle():
    graph = {name: set(imports(name)) for name in modules()}
    order = list(TopologicalSorter(graph).static_order())  # A cycle raises an error here.
    assert order.index("gateway.gate") < order.index("verbs.type") < order.index("api.client")


def test_the_front_ends_call_only_the_client():
    assert folders_imported_by("frontends") == {"frontends", "api", "model"}


def test_guards_import_no_host():
    assert "hosts" not in folders_imported_by("gateway.guards")


def test_observe_only_reads_the_memory():
    writers = callers_of(lambda name: name in ("memory.update", "memory.editing"))
    assert writers and "observe" not in map(folder, writers)


def test_every_change_takes_the_one_path():
    assert callers_of(lambda name: name.endswith("Permit")) == {"gateway.guards"}
    assert callers_of(lambda name: name == "guards.permit") == {"gateway.channel"}
    assert callers_of(lambda name: name == "Channel") == {"gateway.gate"}
    assert callers_of(lambda name: name == "hosts.write") == {"gateway.channel"}
    changes = (").write", ").start", ").kill")
    assert callers_of(lambda name: "of(" in name and name.endswith(changes)) == {"hosts"}
    assert callers_of(lambda name: name.endswith(").paste")) == {
        "hosts.tmux.host",
        "hosts.zmx.bridges",
    }
    assert callers_of(lambda name: name.endswith(").pipe")) == {"gateway.journaling"}
    signallers = callers_of(lambda name: name in ("os.kill", "os.killpg"))
    assert set(map(folder, signallers)) == {"hosts", "system"}


def test_only_the_front_end_knows_this_process():
    def used(nodes):
        names = (node for node in nodes if isinstance(node, ast.Attribute))
        calls = (node.func for node in nodes if isinstance(node, ast.Call))
        return {ast.unparse(node) for node in (*names, *calls)} & ABOUT_THIS_PROCESS

    below = {name: used(nodes) for name, nodes in modules().items() if DEPTH[folder(name)] > 1}
    assert {name: found for name, found in below.items() if found} == {
        "model.settings": {"shutil.which"},  # It is given the PATH of the settings.
    }


def test_only_system_knows_the_platform():
    def asks(nodes):
        names = (ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute))
        texts = (node.value for node in nodes if isinstance(node, ast.Constant))
        return "sys.platform" in names or any(str(text).startswith("/proc") for text in texts)

    assert {folder(name) for name, nodes in modules().items() if asks(nodes)} == {"system"}


def test_no_pattern_repeats_a_group_possessively():
    """Python before 3.11.5 matches those wrongly (gh-106052). An atomic group works on all."""
    possessive = re.compile(r"(?<!\\)\)(?:[*+?]|\{+[\w,{}]+\})\+")
    files = [*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.toml")]
    texts = {file.name: file.read_text().replace("()*+?", "") for file in files}
    assert [name for name, text in texts.items() if possessive.search(text)] == []


def test_a_plain_command_imports_no_heavy_library(world):
    world.shell()
    done = world.surrogate("type", "shell", "true", env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.split("|")[-1].strip() for line in done.err.splitlines()}
    assert "surrogate.gateway" in loaded
    heavy = {"rich", "psutil", "httpx", "textual", "mcp", "pydantic", "dotenv", "libtmux"}
    heavy |= {"starlette", "uvicorn", "apprise", "markdown_it", "segno"}
    assert not loaded & heavy
