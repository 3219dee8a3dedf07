"""The ways in which a hook can fail: a kill, a disk that takes nothing, and an uninstall."""

import contextlib
import errno
import os
import shutil
import subprocess
import sys
import sysconfig

import pytest
from support.world import eventually

from surrogate.hook import records


def folders(world, agent):
    return [str(folder) for folder in (world.state / records.ROOT).glob(f"{agent}-*")]


def install_at(venv):
    """Make a venv that has this checkout and its packages, and return its Python."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (packages,) = venv.glob("lib/*/site-packages")
    line = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
    (packages / "shared.pth").write_text(line)
    shutil.copy(os.path.join(sysconfig.get_path("scripts"), "surrogate-hook"), venv / "bin")
    return str(venv / "bin/python")


@contextlib.contextmanager
def killed(venv, with_launcher=False):
    """Each first run of this venv's hook dies of SIGKILL as its Python starts."""
    (packages,) = venv.glob("lib/*/site-packages")
    kill = "os.kill(os.getppid(), 9) or " * with_launcher + "os.kill(os.getpid(), 9)"
    (trap := packages / "trap.pth").write_text(f"import os, sys; 'lost' in sys.argv or {kill}")
    yield
    trap.unlink()


class SmallDisk:
    """A tmpfs for the hook's records. It is mounted in a namespace that ends with the world.

    The rest of the state folder stays usable, so only the hook's own barring can stop a sender.
    """

    def __init__(self, world):
        if not shutil.which("unshare") or world.call("unshare", "-m", "true").code:
            pytest.skip("a private mount needs Linux and root")
        self._world, self._point = world, world.path / "disk"
        self._point.mkdir()
        script = 'mount -t tmpfs -o size=256k tmpfs "$0" && echo mounted && exec sleep 900'
        self._holder = world.spawn("unshare", "-m", "sh", "-c", script, str(self._point))
        with self._holder.stdout:
            assert self._holder.stdout.readline() == "mounted\n"
        self._inside = f"/proc/{self._holder.pid}/root{self._point}"
        os.mkdir(f"{self._inside}/records")
        world.state.mkdir(parents=True, exist_ok=True)
        (world.state / records.ROOT).symlink_to(f"{self._inside}/records")

    @contextlib.contextmanager
    def full(self):
        """It stays full although the hook deletes files, since each file has a second name."""
        os.mkdir(filler := f"{self._inside}/filler")
        for number, file in enumerate((self._world.state / records.ROOT).glob("*/*.json")):
            os.link(file, f"{filler}/{number}")
        with open(f"{filler}/zeros", "wb") as zeros, pytest.raises(OSError) as failure:
            zeros.raw.write(bytes(1 << 20))
            zeros.raw.write(b"more")
        assert failure.value.errno == errno.ENOSPC
        yield
        shutil.rmtree(filler)

    @contextlib.contextmanager
    def read_only(self):
        self._remount("ro")
        yield
        self._remount("rw")

    def _remount(self, option):
        """This fails while a file is open for writing."""
        enter = "nsenter", "-m", "-t", str(self._holder.pid)
        mount = "mount", "-o", f"remount,{option}", str(self._point)
        eventually(lambda: self._world.call(*enter, *mount).code == 0)
