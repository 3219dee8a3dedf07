"""Who may use the page: links and browsers' keys by their hashes, and the servers that run."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, NotRequired, TypedDict

from surrogate import store
from surrogate.model.settings import Settings
from surrogate.model.views import Site
from surrogate.system import processes

PAGE_VERSION = 1
Kind = Literal["links", "keys"]


class Pass(TypedDict):
    """What a link's token or a browser's key is good for."""

    v: int
    port: int
    read_only: bool
    expires: float


class PageServer(TypedDict):
    v: int
    pid: int
    process: NotRequired[str]  # This is the `processes.identity` of that pid.
    started: float
    port: int
    origin: str
    read_only: bool


def add(settings: Settings, kind: Kind, secret: str, site: Site, lifetime: float) -> None:
    for file, earlier in store.read_each(page_folder(settings, kind).glob("*.json"), Pass):
        if not _is_valid(earlier):
            file.unlink(missing_ok=True)
    expires = time.time() + lifetime
    granted = Pass(v=PAGE_VERSION, port=site.port, read_only=site.read_only, expires=expires)
    store.write(_file(settings, kind, secret), granted)


def find(settings: Settings, kind: Kind, secret: str, port: int) -> Pass | None:
    found = store.read_if_whole(_file(settings, kind, secret), Pass)
    return found if found and _is_valid(found) and found["port"] == port else None


def take(settings: Settings, kind: Kind, secret: str, port: int) -> Pass | None:
    """Of two who come with the same secret, only one can remove its file."""
    with suppress(FileNotFoundError):
        if found := find(settings, kind, secret, port):
            _file(settings, kind, secret).unlink()
            return found
    return None


def remove_all(settings: Settings, kind: Kind) -> int:
    """This gives the number of those that were still good. One of a later format is revoked too."""
    files = [*page_folder(settings, kind).glob("*.json")]
    count = sum(_is_valid(found) for _, found in store.read_each(files, Pass))
    for file in files:
        file.unlink(missing_ok=True)
    return count


def announce_page(settings: Settings, site: Site) -> None:
    server = PageServer(
        v=PAGE_VERSION,
        pid=os.getpid(),
        process=processes.identity(os.getpid()),
        started=time.time(),
        port=site.port,
        origin=site.origin,
        read_only=site.read_only,
    )
    store.write(_server_file(settings, site), server)


def withdraw_page(settings: Settings, site: Site) -> None:
    _server_file(settings, site).unlink(missing_ok=True)


def running_pages(settings: Settings) -> list[Site]:
    """The oldest first."""
    files = page_folder(settings, "servers").glob("*.json")
    found = (server for _, server in store.read_each(files, PageServer) if server)
    return [
        Site(server["port"], server["origin"], server["read_only"])
        for server in sorted(found, key=lambda server: server["started"])
        if processes.still_runs(server["pid"], server["started"], server.get("process"))
    ]


def _is_valid(found: Pass | None) -> bool:
    return found is not None and time.time() < found["expires"]


def _file(settings: Settings, kind: Kind, secret: str) -> Path:
    digest = hashlib.sha256(secret.encode(errors="replace")).hexdigest()
    return page_folder(settings, kind) / f"{digest}.json"


def _server_file(settings: Settings, site: Site) -> Path:
    return page_folder(settings, "servers") / f"{site.port}.json"


def page_folder(settings: Settings, name: str) -> Path:
    return settings.state_dir / "page" / name
