"""The design's rules that import-linter cannot state, held against the source.

Each test names exactly the modules that may do a thing. So it fails when a rename makes its search
find nothing, just as when another module starts to do that thing.
"""

import ast
import importlib
import re
import subprocess
import sys
from functools import cache
from graphlib import TopologicalSorter

import pytest
from support.world import ROOT

PACKAGE = ROOT / "surrogate"
EDGES = ("api", "frontends", "web")
# Each of these tells something about this process, which need not be the caller's.
ABOUT_THIS_PROCESS = (
    *("os.environ", "os.getenv", "os.getcwd", "os.getppid", "os.isatty", "os.path.abspath"),
    *("sys.stdin", "sys.argv", "pathlib.Path.home", "pathlib.Path.cwd", "shutil.which"),
)
HEAVY = {"rich", "psutil", "httpx", "textual", "mcp", "pydantic", "dotenv", "libtmux", "regex"}
HEAVY |= {"starlette", "uvicorn", "apprise", "markdown_it", "segno", "wcwidth"}


@cache
def modules():
    """The syntax tree of each module, by its name within the package."""
    found = {}
    for file in sorted(PACKAGE.glob("*/**/*.py")):
        name = ".".join(file.relative_to(PACKAGE).with_suffix("").parts)
        found[name.removesuffix(".__init__")] = ast.parse(file.read_text())
    return found


@cache
def imported(module):
    """The full name behind each name that a module imports, also inside its functions."""
    names = {}
    for node in ast.walk(modules()[module]):
        if isinstance(node, ast.Import):
            names |= {alias.asname or alias.name: alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, module
            for alias in node.names:
                full = f"{node.module}.{alias.name}".removeprefix("surrogate.")
                names[alias.asname or alias.name] = full
    return names


def full_name(module, node):
    first, dot, rest = ast.unparse(node).partition(".")
    return imported(module).get(first, first) + dot + rest


@cache
def used(module):
    """The full names that a module refers to, under whichever alias it has imported them."""
    nodes = ast.walk(modules()[module])
    return {full_name(module, node) for node in nodes if isinstance(node, ast.Name | ast.Attribute)}


@cache
def called(module):
    nodes = ast.walk(modules()[module])
    return {full_name(module, node.func) for node in nodes if isinstance(node, ast.Call)}


def users_of(*names):
    return {module for module in modules() if used(module) & set(names)}


def callers_of(pattern):
    return {name for name in modules() if any(re.fullmatch(pattern, c) for c in called(name))}


def importers_of(*libraries):
    def packages(module):
        return {name.partition(".")[0] for name in imported(module).values()}

    return {module for module in modules() if packages(module) & set(libraries)}


def folder(module):
    return module.partition(".")[0]


def test_there_is_no_import_cycle():
    def imports(module):
        names = imported(module).values()
        return {name if name in modules() else name.rpartition(".")[0] for name in names}

    graph = {name: imports(name) & modules().keys() for name in modules()}
    order = list(TopologicalSorter(graph).static_order())  # A cycle raises an error here.
    assert order.index("gateway.gate") < order.index("verbs.type") < order.index("api.client")


def test_every_change_takes_the_one_path():
    assert callers_of("model.session.Permit") == {"gateway.guards"}
    assert callers_of(r"gateway\.guards\.permit\w*") == {"gateway.channel"}
    assert callers_of("gateway.channel.Channel") == {"gateway.gate"}
    assert users_of("hosts.write") == {"gateway.gate"}
    assert callers_of(r".*\bof\(.*\)\.(write|start|kill)") == {"hosts"}
    assert callers_of(r".*\)\.paste") == {"hosts.tmux.host", "hosts.zmx.bridges"}
    assert callers_of(r".*\)\.pipe") == {"gateway.journaling"}
    assert set(map(folder, users_of("os.kill", "os.killpg"))) == {"hosts", "system"}


def test_only_its_owner_decides_a_delivery():
    def decides(module):
        nodes = list(ast.walk(modules()[module]))
        tests = (node for node in nodes if isinstance(node, ast.Compare | ast.MatchValue))
        compared = {part for test in tests for part in ast.walk(test)}
        values = (node for node in nodes if isinstance(node, ast.Attribute))
        names = (full_name(module, node) for node in values if node not in compared)
        return any(name.startswith("model.states.Delivery.") for name in names)

    # The modules of model/ only give results their defaults.
    assert {name for name in modules() if folder(name) != "model" and decides(name)} == {
        "gateway.delivery"
    }


def test_a_look_writes_nothing_but_the_id_of_its_dialog():
    of_store = {
        (module, name)
        for module in modules()
        if folder(module) == "detect"
        for name in called(module)
        if re.match(r"store\.|audit\.(log|entry)\.|system\.paths\.replace", name)
        and not re.search(r"\.(load|origin|[A-Z]\w+)(\(.*)?$", name)  # These read, or are types.
    }
    assert of_store == {
        ("detect.agent", "store.session_state.answered_dialog_id"),
        ("detect.agent", "store.session_state.dialog_id"),
        ("detect.agent", "store.session_state.note_dialog_closed"),
    }


def test_only_the_edges_know_this_process():
    assert "api.this_process" in (users := users_of(*ABOUT_THIS_PROCESS))
    assert {name for name in users if folder(name) not in EDGES} == {
        "model.settings",  # It gives `which` the PATH of the settings.
        # These are programs of their own.
        *("hosts.tmux.libtmux_call", "oversight.apprise_call", "report.prices_call"),
    }


def test_only_system_knows_the_platform():
    assert users_of("sys.platform") == {"system"}
    assert users_of("system.HAS_PROC") == {"system.processes"}


def test_there_is_one_of_each():
    assert users_of("fcntl.flock", "fcntl.lockf") == {"system.locks"}
    assert importers_of("json", "orjson") == {
        "system.json_io",
        *("frontends.hook", "hook.records"),  # Importing orjson would double the hook's time.
    }
    assert importers_of("libtmux") == {"hosts.tmux.libtmux_call"}
    assert importers_of("genai_prices") == {"report.prices_call"}
    assert not users_of("genai_prices.UpdatePrices")  # Only that makes the library use the network.
    assert importers_of("regex") == {"system.patterns"}


def test_nothing_forks_or_tunes_the_interpreter():
    assert users_of("subprocess.Popen") and not users_of("os.fork", "os.forkpty")
    assert not importers_of("gc", "multiprocessing")
    assert not [file for file in PACKAGE.rglob("*.py") if "preexec_fn" in file.read_text()]


def test_the_proof_of_at_most_once_names_only_what_exists():
    proof = importlib.import_module("surrogate.gateway.delivery").__doc__
    kinds = ast.FunctionDef | ast.ClassDef
    nodes = (node for tree in modules().values() for node in ast.walk(tree))
    known = {node.name for node in nodes if isinstance(node, kinds)}
    known |= {part for module in modules() for part in module.split(".")}
    cited = re.findall(r"`(\w+(?:\.\w+)+)`", proof)
    assert len(cited) > 10
    assert [name for name in cited if not known.issuperset(name.split("."))] == []


def test_no_pattern_repeats_a_group_possessively():
    """Python before 3.11.5 matches those wrongly (gh-106052). An atomic group works on all."""
    possessive = re.compile(r"(?<!\\)\)(?:[*+?]|\{+[\w,{}]+\})\+")
    files = [*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.toml")]
    texts = {file: file.read_text().replace("()*+?", "") for file in files}
    assert [file for file, text in texts.items() if possessive.search(text)] == []


@pytest.mark.parametrize("module", ["surrogate", "surrogate.journal.writer"])
def test_the_package_and_the_writer_need_only_the_standard_library(module):
    program = f"import sys; sys.path.append({str(ROOT)!r}); import {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-ISc", program], text=True).split()
    assert module in loaded and "surrogate.model.errors" not in loaded


def test_a_plain_command_imports_no_heavy_library(world):
    world.shell()
    done = world.surrogate("type", "shell", "true", env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.split("|")[-1].strip() for line in done.err.splitlines()}
    assert "surrogate.gateway" in loaded
    assert not loaded & HEAVY


def test_text_for_people_calls_a_session_by_its_title():
    def is_alias(node):
        return getattr(node, "attr", getattr(node, "id", "")) in ("alias", "aliases")

    def names_only_an_alias(text):
        """Whether a sentence has an alias, outside a command and with no name in brackets."""
        words = "".join(part.value for part in text.values if isinstance(part, ast.Constant))
        values = [part.value for part in text.values if isinstance(part, ast.FormattedValue)]
        joined = [v.args[0] for v in values if getattr(getattr(v, "func", 0), "attr", "") == "join"]
        return " " in words and " (" not in words and any(map(is_alias, [*values, *joined]))

    found = {
        (module, function.name)
        for module, tree in modules().items()
        for function in ast.walk(tree)
        if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef)
        for text in ast.walk(function)
        if isinstance(text, ast.JoinedStr) and names_only_an_alias(text)
    }
    # These are about the alias itself.
    assert found == {
        ("frontends.cli.tidying", "rename"),
        ("verbs.lost_sessions", "resolve"),
        ("verbs.names", "_check_free"),
    }
