"""The page's door: who may open it, links, signing in and signing out. Each step is logged."""

import base64
import os
from contextlib import suppress

from surrogate import hosts
from surrogate.audit import entry as audit
from surrogate.identity import rights
from surrogate.model import sign_in_links
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.durations import HOUR
from surrogate.model.errors import Error, Failed, Refused, command
from surrogate.model.results.machine import Link, Revoked
from surrogate.model.views import Site
from surrogate.oversight import notices, person
from surrogate.store import door

LINK_LIFETIME = 600
KEY_LIFETIME = 30 * 24 * HOUR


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
    unused = door.remove_all(context.settings, "links")
    result = Revoked(id=entry.id, links=unused, browsers=door.remove_all(context.settings, "keys"))
    try:
        entry.write(audit.ALLOW)
    except Error as failure:  # A broken log must not keep a browser signed in.
        return result._replace(id=None, warnings=[failure.message])
    return result


def sign_in(context: Context, site: Site, token: str, browser: str) -> str:
    """Trade a link's token for a key. With no record there is no key."""
    entry = person.entry(context, Action.SIGN_IN, None, rights.actor(context, ()), browser)
    if not (link := door.take(context.settings, "links", token, site.port)):
        message = "this link has been used, or is over 10 minutes old"
        with suppress(Error):  # Whoever sent it has not shown that they are the person.
            entry._replace(rights={"via": context.caller.via}).write(audit.DENY, "bad-link")
        raise Refused("bad-link", message, command("serve", "--link"))
    entry.write(audit.ALLOW)
    key, granted = sign_in_links.KEY_OPENING + _random(), site._replace(read_only=link["read_only"])
    door.add(context.settings, "keys", key, granted, KEY_LIFETIME)
    return key


def sign_out(context: Context, site: Site, key: str) -> None:
    door.take(context.settings, "keys", key, site.port)
    actor = rights.actor(context, ())
    with suppress(Error):
        person.entry(context, Action.REVOKE, None, actor, "this browser").write(audit.ALLOW)


def _link(entry: audit.Entry, site: Site) -> Link:
    entry._replace(detail=site.address + " (read-only)" * site.read_only).write(audit.ALLOW)
    token = sign_in_links.OPENING + _random() + sign_in_links.CLOSING
    door.add(entry.context.settings, "links", token, site, LINK_LIFETIME)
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
