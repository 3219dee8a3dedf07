"""The page's door: who may open it, links, signing in and signing out. Each step is logged.

Who may use the page: links and browsers' keys by their hashes, and the servers that run.
"""

import base64
import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, NotRequired, TypedDict

from surrogate import hosts, store
from surrogate.audit import entry as audit
from surrogate.identity import rights
from surrogate.model import sign_in_links
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.durations import HOUR
from surrogate.model.errors import Error, Failed, Refused, command
from surrogate.model.results.machine import Link, Revoked
from surrogate.model.settings import Settings
from surrogate.model.views import Site
from surrogate.oversight import notices, person
from surrogate.system import processes

PAGE_VERSION = 1
Kind = Literal["links", "keys"]


LINK_LIFETIME = 600
KEY_LIFETIME = 30 * 24 * HOUR


class Pass(TypedDict):
    """What a link's token or a browser's key is good for."""

    v: int
    port: int
    read_only: bool
    expires: float


def _passes(folder: str) -> store.RecordKind[Pass]:
    return store.RecordKind(
        folder, Pass, lifetime=0, is_live=lambda it: time.time() < it["expires"]
    )


_PASSES = {"links": _passes("page/links"), "keys": _passes("page/keys")}


class PageServer(TypedDict):
    v: int
    pid: int
    process: NotRequired[str]  # This is the `processes.identity` of that pid.
    started: float
    port: int
    origin: str
    read_only: bool


def add(settings: Settings, kind: Kind, secret: str, site: Site, lifetime: float) -> None:
    _PASSES[kind].sweep(settings)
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


def admit(context: Context, action: Action, *options: str) -> audit.Entry:
    """The record for something that only a person may do. It is yet to be written."""
    actor = rights.actor(context, hosts.sessions(context.settings))
    entry = person.entry(context, action, None, actor)
    verb = command("serve", *options)
    person.require(entry, actor, verb, command("help", "serve"), what=f"run `{verb}`")
    return entry


def open_up(entry: audit.Entry, site: Site) -> Link:
    """For a server that has its port, and whose starter was admitted with this entry."""
    link = _link(entry, site)
    notices.announce_page(entry.context.settings, site)
    return link


def another_link(context: Context, port: int | None) -> Link:
    entry = admit(context, Action.LINK, "--link")
    sites = [site for site in notices.running_pages(context.settings) if port in (None, site.port)]
    if not sites:
        where = "" if port is None else f" on port {port}"
        raise Failed("not-serving", f"no page is being served{where}", [command("serve")])
    if len(sites) > 1:
        next_commands = [command("serve", "--link", "--port", str(site.port)) for site in sites]
        raise Failed("ambiguous", f"{len(sites)} servers run; --port must name one", next_commands)
    return _link(entry, sites[0])


def revoke(context: Context) -> Revoked:
    """The links go first, or one could be traded for a key in between."""
    entry = admit(context, Action.REVOKE, "--revoke")
    unused = remove_all(context.settings, "links")
    result = Revoked(id=entry.id, links=unused, browsers=remove_all(context.settings, "keys"))
    try:
        entry.write(audit.ALLOW)
    except Error as failure:  # A broken log must not keep a browser signed in.
        return result._replace(id=None, warnings=[failure.message])
    return result


def sign_in(context: Context, site: Site, token: str, browser: str) -> str:
    """Trade a link's token for a key. With no record there is no key."""
    entry = person.entry(context, Action.SIGN_IN, None, rights.actor(context, ()), browser)
    if not (link := take(context.settings, "links", token, site.port)):
        message = "this link has been used, or is over 10 minutes old"
        with suppress(Error):  # Whoever sent it has not shown that they are the person.
            entry._replace(rights={"via": context.caller.via}).write(audit.DENY, "bad-link")
        raise Refused("bad-link", message, command("serve", "--link"))
    entry.write(audit.ALLOW)
    key, granted = sign_in_links.KEY_OPENING + _random(), site._replace(read_only=link["read_only"])
    add(context.settings, "keys", key, granted, KEY_LIFETIME)
    return key


def sign_out(context: Context, site: Site, key: str) -> None:
    take(context.settings, "keys", key, site.port)
    actor = rights.actor(context, ())
    with suppress(Error):
        person.entry(context, Action.REVOKE, None, actor, "this browser").write(audit.ALLOW)


def _link(entry: audit.Entry, site: Site) -> Link:
    entry._replace(detail=site.address + " (read-only)" * site.read_only).write(audit.ALLOW)
    token = sign_in_links.OPENING + _random() + sign_in_links.CLOSING
    add(entry.context.settings, "links", token, site, LINK_LIFETIME)
    return Link(
        id=entry.id,
        url=f"{site.address}/#{token}",
        local_url=f"{site.local}/#{token}",
        port=site.port,
        read_only=site.read_only,
        expires_in_seconds=LINK_LIFETIME,
    )


def _random() -> str:
    return base64.b32encode(os.urandom(20)).decode()
