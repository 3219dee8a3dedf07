"""machines.toml and notify.toml as people save them, and their mistakes."""

import shlex
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.manual import example
from support.world import SHELLS

from surrogate.model.errors import Failed
from surrogate.model.results.session import Started
from surrogate.model.settings import Settings
from surrogate.oversight import notices
from surrogate.remote import ssh, wire
from surrogate.store import machines_file
from surrogate.store.machines_file import Machine

FILES = {
    machines_file: example("docs/machines.md", "Other machines"),
    notices: example("docs/notices.md", "notify.toml"),
}
READERS = {
    machines_file: (machines_file.path, machines_file.load),
    notices: (notices.config_path, notices.load_config),
}


@pytest.fixture
def load(tmp_path):
    def load(content, reader=machines_file):
        settings = Settings({}, tmp_path, None)
        settings.config_dir.mkdir(parents=True, exist_ok=True)
        path, read = READERS[reader]
        path(settings).write_bytes(content.encode() if isinstance(content, str) else content)
        return read(settings)

    return load


@pytest.mark.parametrize("reader", FILES, ids=lambda reader: reader.__name__)
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.rstrip("\n"),
        lambda text: "\n\n" + text.replace("\n", "  \n\n\t"),
        lambda text: text.replace('"', "'"),
        lambda text: text.replace(' = "', ' = " '),
    ],
)
def test_every_way_of_saving_reads_the_same(load, reader, saved):
    assert load(saved(FILES[reader]), reader) == load(FILES[reader], reader)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('name = "laptop"'.encode("utf-16"), "not saved as UTF-8"),
        ("[machine.build]", "unknown key 'machine'"),
        ("[[machines]]", "single brackets"),
        ('[machines]\nbuild = "me@build"', "[machines.build] must be a table"),
        ('[machines.build]\nhost = "x"', "unknown key 'host' in [machines.build]"),
        ('[machines.build]\nname = "laptop"', "unknown key 'name' in [machines.build]"),
        ("[machines.build.example]", "needs quotes"),
        ("[machines.all]", "not 'all'"),
        ('name = "my laptop"', "cannot be name"),
        ('[machines.build]\nssh = "-oProxyCommand=x"', "one destination"),
        ('[machines.build]\nssh = "ssh -p 2 build"', "~/.ssh/config"),
        ('[machines.build]\nssh = "bu\u200bild"', "invisible character '\\u200b'"),
        ("[machines.build]\ncommand = []", "must be a text"),
        ("[machines.build]\nssh = me@build", "line 2"),
        ('name =\xa0"laptop"', "column 7): found '\\xa0'"),
    ],
)
def test_a_mistake_is_named(load, content, cause):
    with pytest.raises(Failed) as caught:
        load(content)
    assert cause in caught.value.message and "machines.toml" in caught.value.message


def test_one_file_serves_all_machines(load):
    assert [*load('name = "a"\n[machines.a]\n[machines.b]').others] == ["b"]


def test_a_broken_file_stops_only_what_needs_it(world):
    world.shell(), world.shell("a@b")
    (world.home / ".config/surrogate").mkdir(parents=True)
    (world.home / ".config/surrogate/machines.toml").write_text("broken")
    assert world.ok("run", "shell", "true")["ok"] and world.ok("run", "a@b", "true")["ok"]
    assert world.surrogate("--json", "read", "shell@build").error == "bad-config"
    assert world.surrogate("--json", "pause", "--machine", "all").error == "bad-config"
    assert world.refused("run", "shell", "true") == "paused"


@pytest.mark.parametrize("shell", SHELLS)
def test_a_command_stays_words_in_every_login_shell(shell, tmp_path):
    words = ["a b", "it's", "back\\slash\\", "\\'", "$(x) `y` *", "!!", "é;&", "~x", '"', "%self"]
    line = ssh.to_far_end(Machine("m", "m", ("printf", "%s\\n", *words)), "")[-1]
    env = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin:/usr/local/bin:/opt/homebrew/bin"}
    done = subprocess.run([*SHELLS[shell], "-c", line], env=env, capture_output=True, text=True)
    assert done.stdout.split("\n") == [*words, "far-end", ""], shlex.quote(line)


@given(st.dictionaries(st.sampled_from(["class", "of"]) | st.text(), st.text(st.characters())))
def test_a_result_crosses_the_link_as_it_is(tags):
    result = Started(session="\udcff", tags=tags, tail=[*tags.values()])._failed(
        3, "timeout", "late"
    )
    assert wire.decoded(wire.parsed(wire.line({"it": wire.encoded(result)}))["it"]) == result


def test_a_later_releases_attributes_are_left_out():
    later = {
        "class": "results.session.Named",
        "of": {"alias": "a", "new": {"class": "x", "of": {}}},
    }
    assert wire.decoded(later).to_dict() == {
        "schema": "surrogate.v1",
        "ok": True,
        "alias": "a",
        "next": [],
    }
    with pytest.raises(ValueError):
        wire.decoded({"class": "errors.Failed", "of": {}})
