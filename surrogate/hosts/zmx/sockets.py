"""Where zmx keeps its sockets."""

import os
from collections.abc import Mapping


def folder(variables: Mapping[str, str], cwd: str | None) -> str:
    """The folder that zmx chooses in a process with these variables and this working folder."""
    if "ZMX_DIR" in variables:
        return os.path.join(cwd or "/", variables["ZMX_DIR"])
    if "XDG_RUNTIME_DIR" in variables:
        return os.path.join(variables["XDG_RUNTIME_DIR"], "zmx")
    return os.path.join(variables.get("TMPDIR", "/tmp"), f"zmx-{os.getuid()}")
