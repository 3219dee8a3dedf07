"""An agent is one folder. Nothing outside that folder has to know of it."""

import shutil
import sys

import pytest
from support.core import NOWHERE
from support.world import ROOT, eventually

from surrogate.agents import profiles
from surrogate.agents.profiles import GENERIC, all_profiles, for_program
from surrogate.model.settings import Settings
from surrogate.system import failures

# The name sorts after "generic", and the generic profile lists the program too.
NAME, PROGRAM = "zebra", "vibe"
FILES = {
    "profile.toml": f"""
programs = ['{PROGRAM}']
transcript = "{NAME}"
prompt = '> '
paste_chip = 'pasted'
""",
    "state.py": """
from surrogate.agents.interface import Report, StateFile
from surrogate.model.states import Status

STATE_FILE = StateFile(lambda pid: Report(Status.RUNNING))
""",
    "transcript.py": """
from surrogate.agents import homes, transcript_events
from surrogate.agents.interface import TranscriptFormat
from surrogate.agents.transcript_events import ASSISTANT, Event

FORMAT = TranscriptFormat(
    files=lambda pid: [],
    records=transcript_events.from_json_lines,
    events=lambda record: iter([Event(ASSISTANT, record["said"])]),
    version=transcript_events.file_version,
    current=lambda pid: homes.of_process(pid, "ZEBRA_HOME", ".") / "chat.jsonl",
)
""",
    "daemon.py": """
from pathlib import Path

from surrogate.agents.interface import Daemon

DAEMON = Daemon(
    matches=lambda process: True,
    home=lambda pid: Path("/"),
    thread_of=lambda caller: "1",
    thread_name=lambda home, thread: "",
    shows_call=lambda row: False,
)
""",
    "config.py": """
from surrogate.agents.interface import Setup

SETUP = Setup(skills=lambda context: context.settings.home / "stripes", advice="Restart it.")
""",
    "hook.py": """
from surrogate.agents.interface import Hook

HOOK = Hook(
    install=lambda context: ([], ["Mind the hooves."]),
    remove=lambda context: [],
    faults=lambda context: [],
    launcher=lambda context: context.settings.home / "bridle",
)
""",
    "sandbox.toml": """
rank = 9
sandbox_variable = "ZEBRA_PEN"
first_process = "zebra"
agent_variable = "ZEBRA"
remedy = "open the gate"
""",
}


@pytest.fixture
def with_zebra(tmp_path):
    """The variables that run a copy of the package with one more folder in it."""
    shutil.copytree(ROOT / "surrogate", tmp_path / "surrogate")
    for file in ("pyproject.toml", "SKILL.md"):
        shutil.copy(ROOT / file, tmp_path)
    folder = tmp_path / "surrogate/agents" / NAME
    folder.mkdir()
    for name, content in FILES.items():
        (folder / name).write_text(content)
    return {"PYTHONPATH": str(tmp_path)}


@pytest.fixture
def session(world):
    world.start("new", str(world.script(PROGRAM, "echo ready; sleep 60")))
    eventually(lambda: "ready" in world.screen("new"))
    return "new"


def test_a_new_folder_takes_its_program_from_the_generic_profile(world, session, with_zebra):
    assert world.ok("explain", session)["evidence"]["profile"] == GENERIC
    explained = world.ok("explain", session, env=with_zebra)
    assert explained["evidence"]["profile"] == NAME
    assert explained["status_rule"] == "its state file says busy"


def test_a_new_folder_brings_its_transcript(world, session, with_zebra):
    (world.home / "chat.jsonl").write_text('{"said": "hello"}\n')
    read = world.ok("read", session, "--conversation", env=with_zebra)
    assert read["messages"] == [{"role": "assistant", "text": "hello"}]


def test_a_new_folder_brings_its_daemon(world, session, with_zebra):
    daemon = world.script(f"{NAME}-server", "surrogate --json prime; true")
    me = world.call(str(daemon), env=with_zebra).json["self"]
    assert (me["session"], me["source"]) == (session, f"{NAME}-thread")


def test_a_new_folder_brings_its_setup(world, with_zebra):
    result = world.ok("setup", NAME, env=with_zebra)
    assert (result["optional"], result["warnings"]) == ("Restart it.", ["Mind the hooves."])
    assert (world.home / "stripes/surrogate/SKILL.md").exists()
    assert f"pi or {NAME}, not 'clod'" in world.surrogate("setup", "clod", env=with_zebra).err
    world.ok("setup", NAME, "--remove", env=with_zebra)
    assert not (world.home / "stripes/surrogate").exists()


def test_a_new_folder_brings_its_sandbox(world, with_zebra):
    (world.home / "file").touch()
    unwritable = {"SURROGATE_AUDIT_FILE": str(world.home / "file/log")}
    world.shell()
    env = {**with_zebra, **unwritable, "ZEBRA": "1", "ZEBRA_PEN": "1"}
    assert "sandbox: open the gate" in world.surrogate("type", "shell", "true", env=env).err


@pytest.mark.parametrize(
    ("variables", "agents"),
    [
        ([], ["Codex", "Claude Code"]),
        (["CLAUDECODE"], ["Claude Code"]),
        (["CLAUDECODE", "CODEX_THREAD_ID"], ["Codex"]),
    ],
)
def test_advice_on_a_sandbox_is_for_the_agent_that_calls(variables, agents):
    advice = failures.sandbox_advice(Settings(dict.fromkeys(variables, "1"), NOWHERE.home, "/"))
    remedies = advice.partition(": ")[2].split("; ")
    assert [remedy.partition(",")[0] for remedy in remedies] == [f"for {name}" for name in agents]


@pytest.mark.parametrize("profile", all_profiles().values(), ids=all_profiles())
def test_each_profile_gets_its_programs_and_has_the_reader_that_it_names(profile):
    assert {for_program(program).name for program in profile.programs} == {profile.name}
    assert not profile.transcript or profiles.transcript_format(profile.transcript)


def test_a_program_that_is_no_agent_loads_no_profile(world):
    code = "import sys; from surrogate.detect import foreground as f; f.by_argv(['make'])"
    done = world.call(sys.executable, "-c", f"{code}; print(*sys.modules)")
    loaded = set(done.out.split())
    assert "surrogate.agents.profiles" in loaded
    assert not loaded & {"tomllib", *(f"surrogate.agents.{name}" for name in all_profiles())}
