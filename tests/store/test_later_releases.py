"""A file of a later format is refused by name, and left as it is."""

import json
import os

import pytest
from support.world import SHELLS, eventually

from surrogate.model.errors import LaterFormat
from surrogate.model.settings import Settings
from surrogate.remote import deduplicate

LATER = '{"v": 99, "pid": "another type"}\n'


def from_later_release(world, pattern):
    (file,) = world.state.glob(pattern)
    file.write_text(LATER)
    os.utime(file, (0, 0))
    return file


def assert_refused_by_name(world, file, *words):
    done = world.surrogate("--json", *words)
    assert done.error == "later-format", done
    assert f"{file} has format 99" in done.json["error"]["message"]
    assert file.read_text().endswith(LATER)


def test_a_sessions_file_stops_only_that_session(host):
    host.ok("new", "--name", "later", "--", *SHELLS["bash"])
    file = from_later_release(host, "sessions/*.json")
    for words in (("type", "later", "true"), ("pause", "later"), ("prune-sessions", "later")):
        assert_refused_by_name(host, file, *words)
    host.recorder("other").expect_nothing()
    listing = host.ok("who")
    assert listing["count"] == 2 and str(file) in listing["warnings"][0]
    host.end("later")
    host.ok("sweep", "--yes", "--older-than", "0")
    assert file.read_text() == LATER and not (host.state / "damaged").exists()


def test_a_recipe_and_a_journal_outlast_a_sweep(world):
    world.ok("new", "--name", "job", "--wait", "--", "true")
    recipe = from_later_release(world, "recipes/*.json")
    assert_refused_by_name(world, recipe, "restart", "job")
    world.end("job")
    eventually(lambda: not world.writers())
    about = from_later_release(world, "journals/*/about.json")
    for file in (about.parent, *about.parent.iterdir()):
        os.utime(file, (0, 0))
    world.ok("sweep", "--yes", "--older-than", "0")
    assert str(about) in world.ok("log")["warnings"][0]
    assert recipe.read_text() == about.read_text() == LATER


def test_aliases_keys_and_the_log(world):
    world.shell()
    world.ok("run", "--key", "k", "shell", "true")
    key = from_later_release(world, "keys/*.json")
    os.utime(world.state / "keys/.swept", (0, 0))
    world.ok("run", "--key", "sweeper", "shell", "true")
    assert_refused_by_name(world, key, "run", "--key", "k", "shell", "true")

    world.ok("rename", "shell", "chosen")
    aliases = from_later_release(world, "aliases.json")
    assert_refused_by_name(world, aliases, "rename", "shell", "other")
    aliases.unlink()

    later = json.dumps({**world.records()[-1], "v": 99}) + "\n"
    world.log.write_text(later)
    for words in (("type", "shell", "true"), ("audit",), ("audit", "verify")):
        assert world.surrogate("--json", *words).error == "later-format"
    assert world.log.read_text() == later


def test_a_queued_message_waits_for_a_later_courier(world):
    world.agent().open_dialog()
    world.ok("type", "--queue", "agent", "first")
    (courier,) = eventually(world.couriers)
    courier.kill()
    eventually(lambda: not world.couriers())
    file = from_later_release(world, "queue/*/*.json")
    assert_refused_by_name(world, file, "type", "--queue", "agent", "second")
    assert str(file) in world.ok("queue")["warnings"][0] and not world.couriers()


@pytest.mark.parametrize("folder", ["undelivered", "handoffs"])
def test_a_listing_names_a_note_that_it_leaves_out(world, folder):
    world.shell()
    (world.state / folder).mkdir(parents=True)
    (file := world.state / folder / "note.json").write_text(LATER)
    assert str(file) in world.ok("who", "--needs-person")["warnings"][0]
    assert file.read_text() == LATER


def test_a_far_call_is_not_added_to(tmp_path):
    settings = Settings({}, tmp_path, None)
    deduplicate.FarCall(settings, "laptop", "id").note("request", 1)
    (file,) = settings.state_dir.glob("calls/*.jsonl")
    file.write_text(LATER)
    with pytest.raises(LaterFormat):
        deduplicate.FarCall(settings, "laptop", "id")
