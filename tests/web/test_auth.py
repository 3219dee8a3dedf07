"""Who can start the page's server, and who gets past its door."""

import json
import os
import socket

import pytest
from support.served import Served, from_page, link_in
from support.world import eventually

from surrogate.frontends.cli.servers import _origin
from surrogate.model.errors import BadInput

READINGS = ("live", "conversation", "journal", "record", "verify", "anything")


def code_of(response):
    return response.status_code, response.json()["error"]["code"]


def test_a_link_works_once_and_only_hashes_are_stored(world):
    served = Served(world)
    key = served.trade(served.token).json()["key"]
    assert code_of(served.trade(served.token)) == (401, "bad-link")
    assert served.request("GET", "/api/live", key).json()["may_act"]
    assert served.request("GET", "/api/live", served.token).status_code == 401
    served.terminal.sees("a browser signed in")
    served.terminal.sees("a sign-in failed")
    logged = [(r["action"], r["decision"], r["via"]) for r in world.records()]
    assert logged == [
        ("serve", "allow", "cli"),
        ("sign-in", "allow", "web"),
        ("sign-in", "deny", "web"),
    ]
    stored = world.stored() + "".join(map(str, world.state.rglob("*")))
    assert key[6:] not in stored and served.token[7:-7] not in stored
    assert served.stop() == 0 and b"Traceback" not in served.terminal.output


def test_a_link_is_good_for_ten_minutes_and_for_its_own_server(world):
    served, other = Served(world), Served(world, "--read-only")
    assert code_of(served.trade(other.token)) == (401, "bad-link")
    other.sign_in()
    assert served.request("GET", "/api/live", other.key).status_code == 401
    (file,) = (world.state / "page/links").glob("*.json")
    link = json.loads(file.read_text())
    assert 599 < link["expires"] - file.stat().st_mtime < 601
    file.write_text(json.dumps({**link, "expires": link["expires"] - 600}))
    assert code_of(served.trade(served.token)) == (401, "bad-link")
    world.person("surrogate", "serve", "--link").sees("2 servers run")


def test_every_route_but_the_files_needs_a_key(world):
    target, served = world.recorder(), Served(world).sign_in()
    for key in (None, "sgkey_" + "A" * 32, "../links/x"):
        for name in READINGS:
            assert code_of(served.request("GET", f"/api/{name}", key)) == (401, "signed-out")
        for name in ("act", "sign-out"):
            assert served.request("POST", f"/api/{name}", key, json={}).status_code == 401
    for path in ("/", "/record", "/sessions/x/journal", "/static/app.js", "/api/live", "/nothing"):
        headers = served.request("GET", path).headers
        assert "set-cookie" not in headers and "access-control-allow-origin" not in headers
        policy = headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy and "http" not in policy
    assert served.request("GET", "/static/%2e%2e/door.py").status_code == 404
    target.expect_nothing()


def test_a_foreign_origin_or_host_is_refused_even_with_a_key(world):
    served = Served(world, "--origin", "https://Box.example.ts.net:443/").sign_in()
    assert b"https://box.example.ts.net/#sglink_" in served.terminal.output
    port, pause = served.port, {"verb": "pause", "id": "0" * 32, "run": served.run}

    def status(**headers):
        return served.request("POST", "/api/act", served.key, headers, json=pause).status_code

    for origin in ("null", "", f"http://127.0.0.1:{port + 1}", "http://box.example.ts.net"):
        assert status(origin=origin) == 403
    for host in (
        "example.com",
        f"example.com:{port}",
        "127.0.0.1",
        f"127.0.0.1:{port}.example.com",
    ):
        assert (
            status(host=host) == served.request("GET", "/", None, {"host": host}).status_code == 403
        )
    assert not from_page(world)
    assert status(origin="https://box.example.ts.net", host="box.example.ts.net") == 200
    assert status(origin=f"http://localhost:{port}", host=f"localhost:{port}") == 200
    listening = [c.laddr.ip for p in world.processes() for c in p.net_connections() if not c.raddr]
    assert listening == ["127.0.0.1"]


@pytest.mark.parametrize(
    "given",
    ["box.ts.net", "http://box.ts.net", "https://a/b", "https://u@a", "https://a:70000", "*", ""],
)
def test_an_origin_is_a_bare_address_that_keeps_the_key_safe(given):
    with pytest.raises(BadInput, match="--origin"):
        _origin(given)


def test_read_only_changes_nothing_and_its_keys_never_do(world):
    target, served = world.recorder(), Served(world, "--read-only").sign_in()
    keys = {"keys": [["text", "x"]]}
    assert served.act("keys", "target", **keys)["error"]["code"] == "read-only"
    served.stop()
    again = Served(world, port=served.port).sign_in(served.key)
    assert again.act("keys", "target", **keys)["error"]["code"] == "read-only"
    target.expect_nothing()


def test_revoke_signs_every_browser_out_and_ends_the_links(world):
    served = Served(world).sign_in()
    second, unused = served.trade(served.another_token()).json()["key"], served.another_token()
    assert served.request("POST", "/api/sign-out", second).json()["ok"]
    assert served.request("GET", "/api/live", second).status_code == 401
    assert served.get("live")["may_act"]
    world.person("surrogate", "serve", "--revoke").sees("browsers signed out: 1; links ended: 1")
    assert served.get("live")["error"]["code"] == "signed-out"
    assert served.trade(unused).status_code == 401


def test_failed_sign_ins_and_large_requests_have_a_limit(world):
    served = Served(world).sign_in()
    for content in (b"x" * (2**20 + 1), iter([b"x" * 2**16] * 17)):
        assert code_of(served.request("POST", "/api/act", served.key, content=content))[0] == 413
    with socket.create_connection(("127.0.0.1", served.port)) as raw:  # The body never comes.
        head = (
            f"POST /api/sign-in HTTP/1.1\r\nhost: 127.0.0.1:{served.port}\r\ncontent-length: 2000"
        )
        raw.sendall(f"{head}\r\n\r\n".encode())
        assert b" 413 " in raw.recv(100)
    for content in (b"[", b"[]", b"\xff", b"[" * 10**5, b'{"verb": "say", "id": 1}'):
        assert code_of(served.request("POST", "/api/act", served.key, content=content))[0] == 400
    assert served.act("keys", session=5)["error"]["code"] == "usage"
    assert served.act("new", folder="~\0x")["error"]["code"] == "usage"
    good = served.another_token()
    assert [served.trade("guess").status_code for _ in range(12)] == [401] * 10 + [429] * 2
    assert served.trade(good).status_code == 429 and served.get("live")["may_act"]
    assert sum(record["decision"] == "deny" for record in world.records()) == 10


def test_with_no_record_there_is_no_key(world):
    served = Served(world)
    world.log.unlink()
    os.mkfifo(world.log)
    assert "key" not in served.trade(served.token).json()


@pytest.mark.parametrize("options", [("--port", "0"), ("--link",), ("--revoke",)])
def test_only_a_person_can_serve_or_get_a_link(world, options):
    served, agent, line = Served(world), world.agent(), " ".join(("surrogate serve", *options))
    assert world.refused("serve", *options) == "needs-person"
    assert agent.call("serve", *options)["error"]["code"] == "needs-person"
    # A terminal does not make an agent a person, whether it is the agent's own or a person's.
    assert "only a person" in agent.call("new", "--wait", "--", *line.split())["output"]
    world.shell()
    assert "only a person" in agent.call("run", "shell", line)["output"]
    assert len([*(world.state / "page/links").glob("*.json")]) == 1
    assert served.trade(served.token).status_code == 200


def test_what_cannot_be_served_says_why(world):
    world.person("surrogate", "serve", "--link").sees("no page is being served")
    served = Served(world)
    world.person("surrogate", "serve", "--port", str(served.port)).sees("is in use")
    assert (
        "--link does not go with --read-only"
        in world.surrogate("serve", "--link", "--read-only").err
    )
    served.terminal.leave()
    world.person("surrogate", "serve", "--link").sees("no page is being served")


def test_open_and_json(world):
    opened = world.path / "opened"
    browser = world.script("browser", f'echo "$1" >{opened}.new; mv {opened}.new {opened}')
    words = ("surrogate", "--json", "serve", "--port", "0", "--open")
    person = world.person(*words, env={"BROWSER": str(browser)})
    address, token = link_in(person)
    eventually(opened.exists)
    (page,) = world.home.glob("surrogate-sign-in-*.html")
    assert opened.read_text() == f"{page.as_uri()}\n" and page.stat().st_mode & 0o777 == 0o600
    assert f"url={address}/#{token}" in page.read_text()
    assert json.loads(person.output.splitlines()[0])["url"] == f"{address}/#{token}"
    person.press("\x03")
    eventually(lambda: not page.exists())
