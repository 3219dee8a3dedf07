"""Reading opencode's database changes nothing beside it, and so keeps no opencode out."""

import shutil
import sqlite3
from contextlib import closing

from support.captures import recorded, stored

from surrogate.detect.transcript import Transcript


def files_in(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_a_closed_database_and_a_killed_opencodes_log_are_only_read(tmp_path):
    found = stored(tmp_path, "opencode", recorded("opencode"))
    database, whole = found.path.parent, [*found.newest_first()]
    with closing(sqlite3.connect(database)) as writer:
        writer.execute("PRAGMA journal_mode = WAL")
    closed = files_in(database.parent)
    assert [*found.newest_first()] == whole != [] and files_in(database.parent) == closed

    with closing(sqlite3.connect(database, isolation_level=None)) as writer:
        writer.execute("UPDATE part SET data = replace(data, 'SURROGATE', 'CHANGED')")
        shutil.copytree(database.parent, killed := tmp_path / "killed")
    (killed / "opencode.db-shm").write_bytes(b"")  # A plain reader would rebuild this.
    left = files_in(killed)
    assert left["opencode.db"] == closed["opencode.db"]  # So only the log has the change.
    copy = Transcript("opencode", killed / database.name / found.path.name)
    assert "CHANGED" in str([*copy.newest_first()]) and files_in(killed) == left
