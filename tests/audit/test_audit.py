"""The log's files and its chain. The commands that read it are in test_audit_commands.py."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import psutil
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.core import context, here, recent_lines

from surrogate import hosts
from surrogate.audit import integrity, log, timeline
from surrogate.audit.entry import Entry
from surrogate.audit.timeline import follow
from surrogate.frontends.cli.audit import shown_check, shown_timeline
from surrogate.identity import rights
from surrogate.model.errors import BadInput, Error
from surrogate.oversight.audit import audit_trim

STORED = Path(__file__).parents[1] / "stored" / "audit-v1"
STORED_HEAD = "3a160453648d8061f026da9a35e476013ba9d7dd3994c5d66a6ecbbfb7115a3c"
ORIGINALS = b'{"ts":"2026-01-02T03:04:05Z","action":"type","session":"api","decision":"allow"}\n'
ORIGINAL_KEYS = {"ts", "action", "session", "target_alias", "decision", "detail", "reason"}
ORIGINAL_KEYS |= {"actor_session", "actor_alias", "work_id", "intent_reason", "repo"}
TORN = b'{"v":1,"seq":4,"ts":"2026-'

fuzz = settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture(autouse=True)
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("SURROGATE_AUDIT_FILE", str(tmp_path / "audit.jsonl"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(log, "ORIGINALS_PLACE", tmp_path / "originals-place")
    return tmp_path / "audit.jsonl"


def as_printed(shown):
    return SimpleNamespace(text=shown.text, fields=shown.result.to_dict(), exit=shown.result._exit)


def verify(head=None, progress=None):
    return as_printed(shown_check(integrity.verify(here(), head, progress)))


def shown_actions(query):
    return as_printed(shown_timeline(timeline.timeline(here(), query)))


def write(count):
    for number in range(count):
        Entry(context(), os.urandom(6).hex(), "type", None, None, f"text {number}").write(
            "deny", "draft"
        )


def add(file, data):
    file.write_bytes(file.read_bytes() + data)


def problems(head=None):
    result = verify(head)
    assert result.exit == bool(result.fields["problems"])
    return [(found["line"], found["message"]) for found in result.fields["problems"]]


def resealed(line, **changes):
    record = {**json.loads(line), **changes}
    previous = {"seq": record["seq"] - 1, "hash": record.pop("prev")}
    del record["hash"]
    return log.sealed(record, previous) + b"\n"


def test_an_untouched_log_verifies_and_gives_its_head(file):
    assert verify().fields["records"] == 0
    write(3)
    last = json.loads(file.read_bytes().splitlines()[-1])
    assert verify().text == f"intact: 3 records\nhead: {last['hash']}"
    assert last.keys() >= ORIGINAL_KEYS | {"v", "id", "seq", "prev"}


TAMPERINGS = {
    "edited": (lambda r: [r[0], r[1].replace(b"text", b"test"), *r[2:]], 2),
    "edited and sealed again": (lambda r: [r[0], resealed(r[1], detail="x"), *r[2:]], 3),
    "last edited": (lambda r: [*r[:3], r[3].replace(b"deny", b"allow")], 4),
    "last edited, without its line end": (lambda r: [*r[:3], r[3][:-1].replace(b"xt", b'"')], 4),
    "last broken": (lambda r: [*r[:3], r[3].replace(b"text", b'"')], 4),
    "last cut short": (lambda r: [*r[:3], r[3][:80] + b"\n"], 4),
    "last without its hash": (lambda r: [*r[:3], r[3][:-76] + b"}\n"], 4),
    "middle broken": (lambda r: [r[0], r[1][:80] + b"\n", *r[2:]], 2),
    "first removed": (lambda r: r[1:], 1),
    "middle removed": (lambda r: [r[0], *r[2:]], 2),
    "replaced by a line of the original": (lambda r: [r[0], ORIGINALS, *r[2:]], 3),
    "reordered": (lambda r: [r[0], r[2], r[1], r[3]], 2),
    "last two reordered": (lambda r: [*r[:2], r[3], r[2]], 3),
    "repeated": (lambda r: [*r, r[3]], 5),
}


@pytest.mark.parametrize("kind", TAMPERINGS)
def test_tampering_is_found_and_later_records_do_not_hide_it(file, kind):
    tamper, line = TAMPERINGS[kind]
    write(4)
    file.write_bytes(b"".join(tamper(file.read_bytes().splitlines(keepends=True))))
    assert problems()[0][0] == line
    write(2)
    assert problems()[0][0] == line


def test_a_cut_tail_shows_against_an_earlier_head(file):
    write(2)
    before = file.read_bytes()
    write(1)
    head = verify().fields["head"]
    write(1)
    assert problems(head) == problems(head.upper()) == []
    file.write_bytes(before)
    assert problems() == []
    assert "tail was cut" in problems(head)[0][1]
    file.unlink()
    assert "tail was cut" in problems(head)[0][1]
    with pytest.raises(BadInput, match="64 hex"):
        verify(head[:12])


@pytest.mark.parametrize("rest", [TORN, b"{", b"\0" * 100, TORN + b"\n" + TORN])
def test_a_torn_line_is_reported_and_harms_nothing(file, rest):
    write(3)
    add(file, rest)
    for records in (3, 5):
        result = verify()
        assert (result.exit, result.fields["records"]) == (0, records)
        assert f"{file}:4: torn" in result.text
        write(2)


def test_a_record_that_lost_only_its_line_end_still_counts(file):
    write(2)
    file.write_bytes(file.read_bytes()[:-1])
    write(1)
    assert verify().text.startswith("intact: 3 records")


def test_lines_of_the_original_are_passed_over(file):
    file.write_bytes(ORIGINALS)
    write(1)
    add(file, ORIGINALS + ORIGINALS.replace(b"api", b'un"escaped\t'))
    write(1)
    assert problems() == []
    assert (verify().fields["records"], verify().fields["original_lines"]) == (2, 3)
    assert "outside → api  type [done]" in recent_lines(9)[0]


def test_the_chain_and_the_queries_run_across_rotated_files(file, monkeypatch):
    monkeypatch.setattr(log, "ROTATE_AT", 1500)
    Entry(context(), "first", "run", None, None, "make").write("attempt")
    write(20)
    Entry(context(), "first", "run", None, None, "make").write("result", exit_code=2)
    archives, steps = log.archives(here()), []
    assert len(archives) > 3
    assert verify(progress=lambda *step: steps.append(step)).fields["records"] == 22
    assert steps[-1] == (sum(path.stat().st_size for path in [*archives, file]),) * 2
    assert len(recent_lines(50)) == 21
    assert recent_lines(50)[0].endswith("run [exit 2]  make")
    assert len(timeline.find(here(), "first")) == 2
    assert {path.stat().st_mode & 0o777 for path in [*archives, file]} == {0o600}
    archives[1].unlink()
    assert verify().fields["problems"][0]["file"] == str(archives[2])


def trim(older_than):
    """The caller is a script, whatever runs these tests."""
    script = mock.Mock(agent=None, session=None, fields=dict)
    with mock.patch.object(hosts, "sessions"), mock.patch.object(rights, "actor") as actor:
        actor.return_value = script
        return audit_trim(context(), older_than)


def test_a_trim_removes_whole_old_archives_and_verify_passes(file, monkeypatch):
    monkeypatch.setattr(log, "ROTATE_AT", 1)
    stamped(9000, 8000, 7000, 10, 6000, 5)
    early_head = json.loads(log.archives(here())[0].read_text())["hash"]
    second = log.archives(here())[1:3]
    kept = [archive.read_bytes() for archive in second]
    assert trim("30d").count == 0 and verify().fields["records"] == 6
    assert trim("1h").count == 3 and len(log.archives(here())) == 3
    checked = verify().fields
    assert (checked["ok"], checked["records"], checked["trimmed_records"]) == (True, 4, 3)
    assert "a trim" in verify(early_head).fields["error"]["message"]
    # A trim that was cut short has left these.
    for archive, content in zip(second, kept, strict=True):
        archive.write_bytes(content)
    assert problems() == []
    for archive in log.archives(here())[:3]:
        archive.unlink()
    assert "comes first" in verify().fields["problems"][0]["message"]


def test_a_torn_line_may_end_a_rotated_file(file, monkeypatch):
    write(3)
    add(file, TORN)
    monkeypatch.setattr(log, "ROTATE_AT", 1000)
    write(1)
    assert len(log.archives(here())) == verify().fields["torn_count"] == 1
    assert problems() == []


def test_a_fork_during_an_append_does_not_keep_the_log_locked(monkeypatch):
    copies, sealed = [], log.sealed

    def sealed_while_another_thread_forks(*arguments):
        (log_file,) = (f for f in psutil.Process().open_files() if f.path.endswith("audit.jsonl"))
        copies.append(os.dup(log_file.fd))  # A child's descriptor shares the lock as this one does.
        return sealed(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(log, "sealed", sealed_while_another_thread_forks)
        write(1)
    write(1)
    os.close(*copies)
    assert verify().fields["records"] == 2


def test_eight_writers_make_one_chain_while_it_rotates():
    script = """
import sys
import time
from surrogate.api.this_process import settings as here
from surrogate.audit import log
log.ROTATE_AT = 8000
sys.stdin.read()
for number in range(60):
    log.append(here(), {"id": f"{sys.argv[1]}-{number}"})
"""
    argv = [sys.executable, "-c", script]
    writers = [subprocess.Popen([*argv, str(n)], stdin=subprocess.PIPE) for n in range(8)]
    for writer in writers:
        writer.stdin.close()
    while any(writer.poll() is None for writer in writers):
        assert problems() == []
    assert [writer.returncode for writer in writers] == [0] * 8
    assert verify().text.startswith("intact: 480 records")
    assert len({record["id"] for record in log.newest_first(here())}) == 480


def test_a_record_is_on_the_disk_before_its_writer_goes_on(file, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda opened: synced.append(file.read_bytes()))
    write(1)
    assert synced == [file.read_bytes()]


def test_an_open_log_is_closed_to_others(file):
    file.touch()
    file.chmod(0o666)
    write(1)
    assert file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("there", ["nothing", "a dead link", "a live link", "a file"])
def test_the_originals_place_is_taken_only_when_it_is_free(there, tmp_path, monkeypatch):
    monkeypatch.delenv("SURROGATE_AUDIT_FILE")
    place, other = log.ORIGINALS_PLACE, tmp_path / "other"
    if "link" in there:
        place.symlink_to(other)
    if taken := there in ("a live link", "a file"):
        place.write_text("theirs")
    write(1)
    assert here().audit_file == tmp_path / "state/surrogate/audit.jsonl"
    assert place.read_text() == ("theirs" if taken else here().audit_file.read_text())
    assert other.exists() == (there == "a live link")


def test_a_chosen_file_gets_no_link():
    write(1)
    assert not log.ORIGINALS_PLACE.is_symlink()


def test_a_log_of_version_1_verifies_and_can_be_continued(tmp_path):
    """Never regenerate these files: they stand for the logs that people already have."""
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    fields = verify().fields
    assert (fields["head"], fields["problems"]) == (STORED_HEAD, [])
    assert (fields["records"], fields["torn_count"], fields["original_lines"]) == (7, 1, 1)
    assert [line.partition("  ")[2] for line in recent_lines(4)] == [
        "web → api  type [confirmed]  Grüße, 世界",
        "web → api  run [exit 2]  make",
        "web → api  send [refused: reserved-key]  C-c",
        "web → api  type [no outcome]  never finished",
    ]
    write(1)
    assert problems(STORED_HEAD) == []


@fuzz
@given(st.data())
def test_any_changed_byte_is_found(file, data):
    whole = b"".join(path.read_bytes() for path in STORED.glob("audit.jsonl.*"))
    whole = whole.partition(b"\n")[2]  # less the original's line, which no hash covers
    file.write_bytes(whole)
    assert problems() == []
    at = data.draw(st.integers(0, len(whole) - 1))
    byte = data.draw(st.integers(0, 255).filter(lambda byte: byte != whole[at]))
    file.write_bytes(whole[:at] + bytes([byte]) + whole[at + 1 :])
    assert problems()


FUZZED_KEYS = sorted(ORIGINAL_KEYS | {"v", "id", "seq", "prev", "hash", "exit_code", "delivery"})
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("k"), inner),
    max_leaves=3,
) | st.sampled_from(["attempt", "allow", "result", "deny", "0001-01-01T00:00+23:00", 2**64 - 1])
OBJECTS = st.dictionaries(st.sampled_from(FUZZED_KEYS), VALUES).map(json.dumps).map(str.encode)


@fuzz
@given(st.lists(OBJECTS | st.binary(max_size=30), max_size=5))
def test_no_content_breaks_a_reader_or_the_writer(file, lines):
    file.write_bytes(b"\n".join(lines))
    write(1)
    assert verify().fields["records"] >= 1
    assert recent_lines(1)[0].endswith("text 0")
    for query in (timeline.Query(), timeline.Query(60, "outside", "x", "type")):
        shown = shown_actions(query).text
        assert not set(shown) & set("\x1b\r\x00\x9b\u202e")
        assert len(shown.splitlines()) == shown_actions(query).fields["count"]


def stamped(*minutes_ago):
    for minutes in minutes_ago:
        stamp = log.timestamp(time.time() - 60 * minutes)
        log.append(here(), {"ts": stamp, "id": str(minutes), "decision": "deny"})


def last_hour():
    return [int(record["id"]) for record in log.since(here(), time.time() - 3600)][::-1]


@pytest.mark.parametrize("block", [1, 500, log.BLOCK])
@pytest.mark.parametrize(
    ("written", "recent"),
    [
        ([300, 200, 30, 10], [30, 10]),
        ([300, 30, 200, 199, 198, 10], [30, 200, 199, 198, 10]),
        ([300, 30, 20, 200], [30, 20, 200]),
        ([300, -9000, 200, 100, 10], [-9000, 10]),
    ],
)
def test_a_step_of_the_clock_hides_no_record(monkeypatch, block, written, recent):
    monkeypatch.setattr(log, "BLOCK", block)
    monkeypatch.setattr(log, "ROTATE_AT", 600)
    stamped(*written)
    assert last_hour() == last_hour() == recent
    query = timeline.Query(since=3600)
    assert [int(action["id"]) for action in shown_actions(query).fields["actions"]] == recent
    following = follow(here(), query)
    assert [int(next(following).id) for _ in recent] == recent
    stamped(400)
    assert next(following).id == "400"


def test_old_blocks_are_read_only_once(monkeypatch):
    monkeypatch.setattr(log, "BLOCK", 1000)
    stamped(*range(400, 200, -1), 5)
    assert last_hour() == [5]
    read, content = set(), log._Block.content
    monkeypatch.setattr(log._Block, "content", lambda b: read.add(b.start) or content(b))
    assert last_hour() == [5]
    assert len(read) == 1


def test_the_cache_of_times_misleads_neither_when_damaged_nor_for_a_new_log(file, monkeypatch):
    monkeypatch.setattr(log, "BLOCK", 1)
    stamped(300, 200, 100)
    assert last_hour() == []
    file.unlink()
    stamped(-10, 200, 100)
    for damage in (b"\0" * 50, b'{"latest":[]}', b"[]"):
        assert last_hour() == [-10]
        (file.parent / "state/surrogate/audit-times.json").write_bytes(damage)
    assert last_hour() == [-10]


def test_a_stopped_writer_costs_an_error_and_no_hang(file, monkeypatch):
    monkeypatch.setattr(log, "LOCK_TIMEOUT", 0.05)
    write(1)
    with file.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        for blocked in (lambda: write(1), last_hour, verify):
            with pytest.raises(Error, match=f"kept the audit log {file} locked"):
                blocked()
    write(1)
    assert verify().fields["records"] == 2
