"""A journal is exact while its session lives, and loses its secrets when that has gone."""

import os
import random
import shutil
import signal
import time

import pytest
from support import wrapping
from support.leaks import invented, leaked
from support.world import SHELLS, eventually, stall
from support.writing import Writing

from surrogate.audit.redact import MASK
from surrogate.journal import files, reading, redaction
from surrogate.journal.reading import Journal
from surrogate.journal.redaction import BATCH, Redacted

BODY = invented(random.Random(1), 95)
KEY = f"sk-ant-api03-{BODY}"


def printing_key(world, command="cat key"):
    (world.home / "key").write_text(f"before\nthe key: {KEY}\nafter\n")
    world.ok("new", "--name", "shell", "--host", world.host, "--", *SHELLS["bash"])
    return world.ok("run", "shell", command)


def on_disk(folder):
    return "".join(file.read_text() for file in folder.iterdir() if file.is_file())


@pytest.mark.each_host
def test_a_pruned_shells_journal_is_masked_and_keeps_its_lines_and_cursors(host):
    ran = printing_key(host)
    host.ok("run", "shell", "echo later")
    host.shows("shell", "later")
    live, since = (host.ok("log", "shell", *how) for how in ([], ["--since", ran["cursor"]]))
    assert KEY in ran["output"] and KEY in live["text"]
    folder = host.journal_of("shell")
    host.ok("prune-sessions", "shell")
    ended = host.ok("log", "shell")
    assert ended["text"].startswith(live["text"].replace(KEY, MASK))
    eventually(lambda: host.ok("list") and not leaked(BODY, on_disk(folder)))
    assert host.ok("log", "shell")["text"] == ended["text"]
    after = host.ok("log", "shell", "--since", ran["cursor"])
    assert after["first_line"] == since["first_line"]
    command = host.ok("log", "shell", "--cmd", ran["id"])
    assert command["text"] == f"before\nthe key: {MASK}\nafter"


def test_a_large_journal_is_masked_by_a_helper_after_any_call(world):
    printing_key(world, f"cat key; seq {redaction.AT_ONCE // 4}")
    folder = world.journal_of("shell")
    world.end("shell")
    eventually(lambda: not world.writers())
    world.ok("list")
    eventually(lambda: not [*(world.state / "unredacted").iterdir()])
    assert not leaked(BODY, on_disk(folder))


def test_a_waiting_run_gets_its_exact_output_though_another_call_comes_first(host):
    (host.home / "key").write_text(f"{KEY}\n")
    line = "until [ -e go ]; do sleep 0.05; done; cat key; exit 3"
    waiting = host.spawn("surrogate", "run", host.shell(), f"echo started; {line}")
    eventually(lambda: "started" in host.screen("shell").split("\n"))
    eventually(lambda: host.records()[-1]["decision"] == "allow")
    folder = host.journal_of("shell")
    stall(waiting)
    (host.home / "go").touch()
    eventually(lambda: not host.writers())
    assert MASK in host.ok("log", "shell")["text"]
    waiting.send_signal(signal.SIGCONT)
    assert KEY in waiting.communicate(timeout=30)[0]
    host.ok("list")
    assert not leaked(BODY, on_disk(folder))


def test_a_journal_of_an_earlier_release_is_masked_only_as_it_is_read(world):
    printing_key(world)
    shutil.rmtree(world.state / "unredacted")  # That release kept no such list.
    folder = world.journal_of("shell")
    world.ok("prune-sessions", "shell")
    assert world.ok("log", "shell", "--grep", "the key")["text"].endswith(f":the key: {MASK}")
    assert world.ok("log", "shell", "--grep", BODY[20:30])["matches"] == 0
    assert KEY in on_disk(folder)


def written(folder, lines):
    folder.mkdir()
    writing = Writing(folder)
    for start in range(0, len(lines), 100):
        writing.feed("".join(f"{line}\r\n" for line in lines[start : start + 100]))
    writing.lines()
    return writing


def rewrite(folder):
    (note := folder.parent / "note").touch()
    redaction.rewrite(str(folder), str(note))


def read(folder, kind=Journal):
    with kind(str(folder)) as journal:
        return journal.text(journal.kept)


def test_secrets_of_several_lines_go_across_segments_and_other_lines_stay(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "SEGMENT_BYTES", 500)
    rng, filler = random.Random(2), [f"line {n}" for n in range(BATCH - 10)]
    body = [invented(rng, 64) for _ in range(20)]
    begin, end = (f"-----{word} RSA " + "PRIVATE KEY-----" for word in ("BEGIN", "END"))
    dialog = wrapping.screen("gemini", f"export API_KEY={BODY}\nmake", 60).rows
    lines = [*filler, begin, *body, end, *dialog, f"grep -- '{begin}'", *filler, f"TOKEN={BODY}"]
    written(folder := tmp_path / "journal", lines)
    as_read = read(folder, Redacted)
    rewrite(folder)
    assert read(folder) == as_read and len(as_read) == len(lines)
    assert as_read[: len(filler)] == as_read[-len(filler) - 1 : -1] == filler
    assert not leaked("".join([BODY, *body]), on_disk(folder))


@pytest.mark.parametrize("renames", range(6))
def test_a_rewrite_that_is_killed_leaves_all_of_the_old_or_the_new(tmp_path, monkeypatch, renames):
    lines = [f"{n} TOKEN={BODY}" for n in range(100)]
    written(folder := tmp_path / "journal", lines)
    replace, left = os.replace, iter(range(renames))

    def until_killed(*names):
        if next(left, None) is None:
            raise KeyboardInterrupt
        replace(*names)

    with monkeypatch.context() as patched:
        patched.setattr(os, "replace", until_killed)
        try:
            rewrite(folder)
        except KeyboardInterrupt:
            assert renames < 5
    masked = [line.replace(BODY, MASK) for line in lines]
    assert read(folder) == (masked if (folder / files.REDACTED).exists() else lines)
    rewrite(folder)
    assert read(folder) == masked and not leaked(BODY, on_disk(folder))


def test_every_cursor_stays_in_place_and_the_journal_keeps_its_age(tmp_path):
    writing, made = written(folder := tmp_path / "journal", []), []
    for piece in ["a\r\n", f"{KEY}\r\n", "$ ", "PASSWORD=abc", "\r\nb\r\n", "c\r\n" * 70, KEY]:
        writing.feed(piece)
        made.append(writing.cursor())

    def places(kind):
        with kind(str(folder)) as journal:
            return [reading.place_of_cursor(journal, cursor) for cursor in made]

    then = int(time.time()) - 3 * 24 * 3600
    for file in (folder / files.HEAD, folder):
        os.utime(file, (then, then))
    exact = places(Journal)
    assert places(Redacted) == exact
    rewrite(folder)
    assert places(Journal) == exact and files.last_in_use(str(folder)) == then
