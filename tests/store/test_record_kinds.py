"""A stored version is read, migrated or refused, and a sweep takes only what has expired."""

import json
import os
import time
from typing import TypedDict

import pytest

from surrogate import store
from surrogate.model.errors import LaterFormat
from surrogate.model.settings import Settings


class Note(TypedDict):
    words: list[str]


MIGRATIONS = {1: lambda old: {"line": old["text"]}, 2: lambda old: {"words": old["line"].split()}}
NOTES = store.RecordKind("notes", Note, version=3, migrations=MIGRATIONS, lifetime=60)


@pytest.fixture
def settings(tmp_path):
    return Settings({}, tmp_path, None)


def put(settings, name, content, age=0):
    file = NOTES.file(settings, name)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(content))
    os.utime(file, (time.time() - age,) * 2)
    return file


def names(settings):
    return sorted(os.listdir(NOTES.folder(settings)))


@pytest.mark.parametrize(
    "stored",
    [{"text": "a b"}, {"v": 1, "text": "a b"}, {"v": 2, "line": "a b"}, {"v": 3, "words": [*"ab"]}],
)
def test_each_earlier_version_is_migrated_and_written_as_the_latest(settings, stored):
    file = put(settings, "note", stored)
    NOTES.write(file, NOTES.read(file))
    assert json.loads(file.read_text()) == {"v": 3, "words": ["a", "b"]}


@pytest.mark.parametrize(
    "stored", [[], {"v": "3", "words": []}, {"v": 3, "words": [1]}, {"v": 1}, {"v": 2, "line": 7}]
)
def test_what_has_no_versions_shape_is_damage(settings, stored):
    with pytest.raises(store.Damaged):
        NOTES.read(put(settings, "note", stored))


def test_a_later_version_is_refused_by_name_and_never_changed(settings):
    file = put(settings, "note", {"v": 4}, age=999)
    with pytest.raises(LaterFormat, match=r"note\.json has format 4"):
        NOTES.read(file)
    with pytest.raises(LaterFormat):
        NOTES.write(file, {"words": []})
    NOTES.sweep(settings)
    NOTES.remove(file)
    assert json.loads(file.read_text()) == {"v": 4}


def test_a_sweep_takes_old_files_and_locks_but_none_that_is_young_or_in_use(settings):
    for name, age in {"old": 99, "held": 99, "young": 0}.items():
        put(settings, name, {"v": 3, "words": []}, age)
    put(settings, "damaged", [], age=99)
    (orphan := NOTES.lock_of(NOTES.file(settings, "never-written"))).touch()
    os.utime(orphan, (0, 0))
    with NOTES.locked(NOTES.file(settings, "held")):
        NOTES.sweep(settings)
    assert names(settings) == [".held.lock", "held.json", "young.json"]


def test_a_live_record_outlasts_its_lifetime_and_any_other_reads_as_missing(settings):
    kind = store.RecordKind("notes", Note, lifetime=60, is_live=lambda note: bool(note["words"]))
    put(settings, "live", {"words": ["a"]}, age=99)
    put(settings, "over", {"words": []}, age=99)
    put(settings, "young", {"words": []})
    assert [*kind.read_all(settings)] == ["live"]
    kind.sweep(settings)
    assert names(settings) == ["live.json", "young.json"]


def test_a_kind_that_stores_no_version_gets_none(settings):
    kind = store.RecordKind("notes", Note, stores_version=False)
    kind.write(file := kind.file(settings, "note"), {"words": []})
    assert file.read_bytes() == b'{"words":[]}'
