"""A sign-in link and its QR code are masked in all that surrogate reads back or keeps."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.served import Served, hexed
from support.world import SHELLS, eventually

from surrogate.audit.redact import redact
from surrogate.frontends.cli.servers import _qr_code
from surrogate.model import sign_in_links
from surrogate.model.screen import Screen

SECRET = "K7QWZX2MJ5RTB3VNH6YDC4PLG2FSA7EU"
LINK = f"http://127.0.0.1:8795/#{sign_in_links.OPENING}{SECRET}{sign_in_links.CLOSING}"


def leaks(text, secret=SECRET):
    squeezed = "".join(text.replace("\\n", "").split())
    return any(secret[n : n + 6] in squeezed for n in range(len(secret) - 5))


def wrapped(text, width):
    return [line[n : n + width] for line in text.split("\n") for n in range(0, len(line), width)]


@given(st.integers(2, 100), st.integers(0, 40), st.integers(0, 40), st.integers(0, 40))
def test_at_any_width_and_from_any_row_on(width, indent, first, above):
    rows = wrapped("x" * indent + LINK, width)[first:]
    assert not leaks("\n".join(safe := sign_in_links.masked_rows(rows)))
    assert [*map(len, safe)] == [*map(len, rows)]
    screen = Screen([f"\x1b[1m{row}\x1b[0m" for row in rows[above:]], scrollback=rows[:above])
    shown = re.sub(r"\x1b\[\dm", "", "".join(screen.styled_rows))
    assert not leaks("".join(screen.scrollback + screen.rows)) and not leaks(shown)


def test_beside_another_pane_and_in_the_log():
    assert not leaks(
        "\n".join(sign_in_links.masked_rows([f"{row}│ other" for row in wrapped(LINK, 44)]))
    )
    assert not leaks(redact(f"open {LINK}")) and not leaks(redact(f"Bearer sgkey_{SECRET}"))


@given(st.integers(16, 100), st.integers(0, 10))
def test_a_qr_code_at_any_width(width, first):
    rows = wrapped(_qr_code(LINK), width)[first:]
    assert set("".join(sign_in_links.masked_rows(rows))) == {"░"}


def test_other_block_art_and_words_stay():
    for art in ("█▀▀█ █▀▀█ █▀▀ █▀▀▄\n█░░█ █▄▄█ █▀▀ █░░█", f"{'▄' * 30}\n❯\xa0hello\n{'▀' * 30}"):
        assert sign_in_links.masked(art) == art
    assert sign_in_links.masked('OPENING = "sglink_"') == 'OPENING = "sglink_"'


@pytest.mark.parametrize("width", [200, 37])
def test_no_verb_reads_a_link_back(host, width):
    served = Served(host).sign_in()
    host.ok("new", "--name", "own", "--host", host.host, "--", *SHELLS["bash"])
    person = host.attach("own", size=(width, 70))
    person.press("surrogate serve --link\r")
    eventually(lambda: "makesanother" in "".join(host.screen("own").split()))
    raw = "".join(host.screen("own").split("\n"))
    secret = re.search(r"sglink_(\w{32})", raw)[1]
    assert "▄" in raw

    readings = [("read", "own", "-n", str(count)) for count in (2, 3, 4, 5, 200)]
    readings += [("peek", "-n", "70"), ("who",), ("find", "sglink_"), ("log", "own", "--all")]
    readings += [("wait", "own", "sglink.*", "--scrollback"), ("audit",), ("explain", "own")]
    frame = "".join(run[0] for row in served.frame("own")["rows"] for run in row)
    texts = [frame, host.stored(), *(host.surrogate(*words).out for words in readings)]
    assert not [text for text in texts if leaks(text, secret)]
    assert not [line for text in texts for line in text.split("\n") if "▄" in line]
    assert "sglink_****" in host.ok("log", "own")["text"] and "░░░░" in frame
    assert host.ok("find", secret[:8])["count"] == 0

    person.press("seq 300\r")  # Now the journal has finished those lines.
    eventually(lambda: "300" in host.ok("log", "own")["text"])
    assert not leaks(host.stored(), secret) and "▄" not in host.stored()
    assert not leaks(host.ok("read", "own", "-n", "500")["text"], secret)
    assert (
        served.trade(f"{sign_in_links.OPENING}{secret}{sign_in_links.CLOSING}").status_code == 200
    )


def test_nor_from_a_transcript(world):
    world.agent()
    reply = world.ok("type", "--wait", "agent", hexed("SAY", LINK))["reply"]
    assert "sglink_****" in reply
    assert not leaks(world.ok("read", "agent", "--conversation")["text"])
