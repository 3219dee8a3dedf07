"""Who may use the page: links, signing in, signing out and revoking. Each step is logged.

A link holds a token that is good once, and a browser trades it for a key. Only the hashes of
tokens and keys are stored.
"""

import base64
import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypedDict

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
from surrogate.oversight import notices, permissions

Kind = Literal["links", "keys"]

LINK_LIFETIME = 600
KEY_LIFETIME = 30 * 24 * HOUR


class Pass(TypedDict):
    """What a link's token or a browser's key is good for."""

    port: int
    read_only: bool
    expires: float


_PASSES = {
    kind: store.RecordKind(
        f"page/{kind}", Pass, lifetime=0, is_live=lambda it: time.time() < it["expires"]
    )
    for kind in ("links", "keys")
}


def require_person(context: Context, action: Action, *options: str) -> audit.Entry:
    """Refuse any caller but a person, and return the audit entry, which is yet to be written."""
    actor = rights.actor(context, hosts.sessions(context.settings))
    entry = permissions.entry(context, action, None, actor)
    verb = command("serve", *options)
    permissions.require(entry, actor, verb, command("help", "serve"), what=f"run `{verb}`")
    return entry


def start_serving(entry: audit.Entry, site: Site) -> Link:
    """Register a server that has its port, and make its first link. `entry` is from `admit`."""
    link = _link(entry, site)
    notices.announce_page(entry.context.settings, site)
    return link


def another_link(context: Context, port: int | None) -> Link:
    """Make a link for a server that is running."""
    entry = require_person(context, Action.LINK, "--link")
    sites = [site for site in notices.running_pages(context.settings) if port in (None, site.port)]
    if not sites:
        where = "" if port is None else f" on port {port}"
        raise Failed("not-serving", f"no page is being served{where}", [command("serve")])
    if len(sites) > 1:
        next_commands = [command("serve", "--link", "--port", str(site.port)) for site in sites]
        raise Failed("ambiguous", f"{len(sites)} servers run; --port must name one", next_commands)
    return _link(entry, sites[0])


def revoke(context: Context) -> Revoked:
    """Revoke all links and keys. The links go first, or one could be traded in between."""
    entry = require_person(context, Action.REVOKE, "--revoke")
    unused = _remove_all(context.settings, "links")
    result = Revoked(id=entry.id, links=unused, browsers=_remove_all(context.settings, "keys"))
    try:
        entry.write(audit.ALLOW)
    except Error as failure:  # A broken log must not keep a browser signed in.
        return result._replace(id=None, warnings=[failure.message])
    return result


def sign_in(context: Context, site: Site, token: str, browser: str) -> str:
    """Trade a link's token for a key. If that cannot be logged, there is no key."""
    entry = permissions.entry(context, Action.SIGN_IN, None, rights.actor(context, ()), browser)
    if not (link := _take(context.settings, "links", token, site.port)):
        message = "this link has been used, or is over 10 minutes old"
        with suppress(Error):  # Whoever sent it has not shown that they are the person.
            entry._replace(rights={"via": context.caller.via}).write(audit.DENY, "bad-link")
        raise Refused("bad-link", message, command("serve", "--link"))
    entry.write(audit.ALLOW)
    key, granted = sign_in_links.KEY_OPENING + _random(), site._replace(read_only=link["read_only"])
    _add(context.settings, "keys", key, granted, KEY_LIFETIME)
    return key


def sign_out(context: Context, site: Site, key: str) -> None:
    _take(context.settings, "keys", key, site.port)
    actor = rights.actor(context, ())
    with suppress(Error):
        permissions.entry(context, Action.REVOKE, None, actor, "this browser").write(audit.ALLOW)


def _link(entry: audit.Entry, site: Site) -> Link:
    detail = f"{site.address} (read-only)" if site.read_only else site.address
    entry._replace(detail=detail).write(audit.ALLOW)
    token = sign_in_links.OPENING + _random() + sign_in_links.CLOSING
    _add(entry.context.settings, "links", token, site, LINK_LIFETIME)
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


def find(settings: Settings, kind: Kind, secret: str, port: int) -> Pass | None:
    """The pass for a token or a key, if that is still good on this port."""
    found = _PASSES[kind].read_if_whole(_file(settings, kind, secret))
    return found if found and found["port"] == port else None


def _add(settings: Settings, kind: Kind, secret: str, site: Site, lifetime: float) -> None:
    _PASSES[kind].sweep(settings)
    granted = Pass(port=site.port, read_only=site.read_only, expires=time.time() + lifetime)
    _PASSES[kind].write(_file(settings, kind, secret), granted)


def _take(settings: Settings, kind: Kind, secret: str, port: int) -> Pass | None:
    """Use up a pass. Of two who come with the same secret, only one can remove its file."""
    with suppress(FileNotFoundError):
        if found := find(settings, kind, secret, port):
            _file(settings, kind, secret).unlink()
            return found
    return None


def _remove_all(settings: Settings, kind: Kind) -> int:
    """Revoke every pass, even one of a later format. Returns how many were still good."""
    files = _PASSES[kind].files(settings)
    count = len([*_PASSES[kind].read_each(files)])
    for file in files:
        file.unlink(missing_ok=True)
    return count


def _file(settings: Settings, kind: Kind, secret: str) -> Path:
    return _PASSES[kind].file(settings, hashlib.sha256(secret.encode(errors="replace")).hexdigest())
