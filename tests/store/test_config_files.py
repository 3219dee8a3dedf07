"""Configuration as people save it reads like a clean file, or the error names the line."""

import pytest

from surrogate.model.errors import Error
from surrogate.store import config_files

KEYS = ("MODEL", "LINES")


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "brief.conf").write_bytes(content)
        return config_files.read_conf(tmp_path / "brief.conf", KEYS)

    return read


@pytest.mark.parametrize(
    "content",
    [
        b"MODEL=big one\nLINES=5\n",
        b"MODEL=big one\r\nLINES=5\r\n",
        b"MODEL=big one\rLINES=5",
        b"\xef\xbb\xbfMODEL=big one\nLINES=5",
        b"MODEL=\"big one\"\nLINES='5'\n",
        b"export MODEL=big one\n  LINES = 5  \n",
        b"# what to ask\n\nMODEL=big one # the default\n\n\n#LINES=9\nLINES=5\n\n",
        b"LINES=9\nMODEL=big one\nLINES=5\n",
    ],
)
def test_every_way_of_saving_reads_the_same(read, content):
    values = {key: setting.value for key, setting in read(content).items()}
    assert values == {"MODEL": "big one", "LINES": "5"}


def test_a_value_is_neither_expanded_nor_run(read):
    text = "${HOME} $(date) `date`"
    assert read(f'MODEL="{text}"'.encode())["MODEL"].value == text


def test_a_bad_value_names_its_file_line_and_key(read, tmp_path):
    failure = read(b"# note\r\n\r\n\r\nLINES=many\r\n")["LINES"].bad("a number")
    assert failure.message == f"{tmp_path}/brief.conf line 4, LINES is 'many'; it must be a number"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"MODEL sk-secret", "is not KEY=value"),
        (b"sk-secret", "is not KEY=value"),
        (b'MODEL="sk-secret', "is not KEY=value"),
        (b"MODLE=sk-secret", "has the unknown key 'MODLE'"),
        (b"MODEL=caf\xe9", "is not UTF-8"),
    ],
)
def test_a_bad_line_is_named_and_not_quoted(read, line, cause):
    with pytest.raises(Error) as raised:
        read(b"LINES=5\n\n" + line + b"\n")
    assert f"brief.conf line 3 {cause}" in raised.value.message
    assert "sk-secret" not in raised.value.message


def test_a_missing_file_is_empty(tmp_path):
    assert config_files.read_conf(tmp_path / "none.conf", KEYS) == {}
