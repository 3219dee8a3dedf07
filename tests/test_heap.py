"""A front end that stays running gives back the memory that it has freed."""

import platform
import sys

import pytest

THREADS, MEGABYTES = 8, 4
AFTER_THE_SERVER_STARTED = f"""
import threading, psutil
from surrogate.frontends.cli import main
from surrogate.frontends.mcp import server

def use_a_block(done, end):
    for _ in range(2):  # glibc gives back the first one in any case.
        b"x" * size
    done.set()
    end.wait()

def serve(context):
    before, end = psutil.Process().memory_info().rss, threading.Event()
    for _ in range({THREADS}):
        threading.Thread(target=use_a_block, args=(done := threading.Event(), end)).start()
        done.wait()
    print((psutil.Process().memory_info().rss - before) / 1e6)
    end.set()

server.serve, size = serve, {MEGABYTES} * 10**6
main.run(["mcp"])
"""


@pytest.mark.skipif(
    platform.libc_ver()[0] != "glibc", reason="other allocators have their own ways"
)
def test_no_thread_of_a_server_keeps_a_large_block_that_it_has_freed(world):
    done = world.call(sys.executable, "-c", AFTER_THE_SERVER_STARTED)
    assert done.code == 0, done
    assert float(done.out) < MEGABYTES
