"""zmx drops what it could not send by its end, so the journal must say when that may have been."""

import os
import signal
import socket
from contextlib import closing

import pytest
from support.world import REAL_ZMX, SHELLS, eventually

from surrogate.journal import writer


def message(text):
    return b"\x01" + len(text).to_bytes(4, "little") + bytes(3) + text


@pytest.mark.parametrize(
    ("sent", "may_lack_end"),
    [
        (message(b"done\r\n") * 3, False),
        (message(b"done\r\n")[:-2], True),
        (message(b"x" * 4096) * 2, True),
        (message(b"x") * 70, True),
    ],
    ids=["little", "half-a-message", "many-bytes", "many-messages"],
)
def test_the_last_reading_tells_whether_the_socket_was_full(monkeypatch, sent, may_lack_end):
    daemon, client = socket.socketpair()
    with closing(client):
        monkeypatch.setattr(writer.Pipe, "descriptor", client.fileno())
        source = writer.ZmxSocket(os.devnull, "0")
        with daemon:
            daemon.sendall(sent)
        while not source.has_ended:
            source.read()
    assert source.may_lack_end == may_lack_end


@pytest.mark.parametrize("is_stalled", [True, False])
@pytest.mark.parametrize("zmx", ["0.7.0", *REAL_ZMX])
def test_a_program_that_ends_in_a_flood_leaves_a_gap_line(make_world, zmx, is_stalled):
    host = make_world(host="zmx", zmx=zmx)
    host.start("job", *SHELLS["bash"])
    eventually(lambda: host.status("job") == "idle")
    host.ok("log", "--start", "job")
    [writer] = host.writers()
    if is_stalled:
        writer.send_signal(signal.SIGSTOP)
    host.press("job", f"seq 50000; {'' if is_stalled else 'sleep 1; '}exec true\r")
    eventually(lambda: "job" not in host.call("zmx", "list").out, 90)
    if is_stalled:
        writer.send_signal(signal.SIGCONT)
    eventually(lambda: not host.writers())
    last = host.ok("log", "job")["text"].split("\n")[-1]
    assert "not kept: zmx ended in a flood" in last if is_stalled else last == "50000"
