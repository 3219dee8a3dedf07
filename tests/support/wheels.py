"""A folder of all the wheels that installing surrogate needs.

Reading the index takes pip longer than the rest of an install, so the tests share one reading a
day.
"""

import fcntl
import hashlib
import shutil
import subprocess
import sys
import time
import tomllib

from support.world import ROOT

PROJECT, LOCK = ROOT / "pyproject.toml", ROOT / "requirements-dev.txt"


def gathered(cache):
    inputs = [PROJECT.read_text(), LOCK.read_text(), sys.version, time.strftime("%F")]
    folder = cache / hashlib.sha256("".join(inputs).encode()).hexdigest()[:12]
    with open(cache / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            for earlier in filter(lambda path: path.is_dir(), cache.iterdir()):
                shutil.rmtree(earlier)
            _fetch(cache / "partial")
            (cache / "partial").rename(folder)
    return folder


def _fetch(folder):
    settings = tomllib.loads(PROJECT.read_text())
    needed = settings["project"]["dependencies"]
    extras = [
        each for more in settings["project"]["optional-dependencies"].values() for each in more
    ]
    builders = [*settings["build-system"]["requires"], "editables"]  # for `pip install --editable`
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--wheel-dir", folder]
    # install.sh takes the newest releases, and demo.sh those of the lock file.
    subprocess.run([*pip, *needed, *extras, *builders], check=True)
    locked = [*pip, "--constraint", LOCK, *needed, *extras]
    if subprocess.run([*locked, "--no-index", "--find-links", folder]).returncode:
        subprocess.run(locked, check=True)
