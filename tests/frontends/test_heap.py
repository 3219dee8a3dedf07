"""A front end that stays running reuses or gives back the memory that its threads have freed."""

import platform
import sys

import pytest

MEGABYTES = 4
AS_THE_SERVER = f"""
import sys, threading, psutil
from surrogate.frontends.cli import main
from surrogate.frontends import mcp

def work(done, end, size=int(sys.argv[1])):
    for _ in range(2):  # glibc gives back the first large block in any case.
        blocks = [b"x" * size for _ in range({MEGABYTES} * 10**6 // size)]
        kept = b"x" * 20_000  # It lies above the others, so the heap cannot simply shrink.
        del blocks
    done.set()
    end.wait()

def serve(context):
    before, end = psutil.Process().memory_info().rss, threading.Event()
    for _ in range(8):
        threading.Thread(target=work, args=(done := threading.Event(), end)).start()
        done.wait()
    print((psutil.Process().memory_info().rss - before) / 1e6)
    end.set()

mcp.serve = serve
main.run(["mcp"])
"""


@pytest.mark.slow
@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other allocators differ")
@pytest.mark.parametrize(("size", "most"), [(20_000, 2 * MEGABYTES), (2_000_000, MEGABYTES / 2)])
def test_no_thread_of_a_server_keeps_what_it_has_freed(world, size, most):
    done = world.call(sys.executable, "-c", AS_THE_SERVER, str(size))
    assert done.code == 0, done
    assert float(done.out) < most
