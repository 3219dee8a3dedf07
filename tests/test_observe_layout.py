"""observe/ and agents/ have no import cycle, and observe/ leaves all writing to the store."""

import ast
from graphlib import TopologicalSorter

from support.world import ROOT


def nodes_in(*packages):
    """Every syntax node of each module, by the module's name."""
    files = (file for name in packages for file in (ROOT / "surrogate" / name).rglob("*.py"))
    return {
        ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): list(
            ast.walk(ast.parse(file.read_text()))
        )
        for file in files
    }


def imported(nodes):
    """This includes imports inside functions and under TYPE_CHECKING."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_there_is_no_import_cycle():
    modules = nodes_in("observe", "agents")
    graph = {name: set(imported(nodes)) & modules.keys() for name, nodes in modules.items()}
    order = list(TopologicalSorter(graph).static_order())  # A cycle raises an error here.
    assert order.index("surrogate.agents.profile") < order.index("surrogate.observe.state")


def test_observe_only_reads_the_memory():
    nodes = (node for nodes in nodes_in("observe").values() for node in nodes)
    calls = {ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)}
    assert "memory.load" in calls
    assert not calls & {"memory.update", "memory.editing"}
