"""The hash chain. A record's hash covers the rest of its line, the previous hash included."""

import re
from hashlib import sha256
from typing import BinaryIO

from surrogate.system import json_io
from surrogate.system.json_io import Record, lines_backward

VERSION = 1
START = "0" * 64  # This is the first record's `prev`.
AFTER_TORN = "after_torn"  # With this key, a record says that the line before it had no end.

_HASH_KEY = b',"hash":"'
_SEAL_BYTES = len(_HASH_KEY) + 64 + len(b'"}')
_SEQ_LIMIT = 10**12  # An archive's name has twelve digits for it.


def sealed(record: Record, previous: Record | None) -> bytes:
    seq, prev = (previous["seq"] + 1, previous["hash"]) if previous else (1, START)
    body = json_io.encoded({"v": VERSION, "seq": seq, **record, "prev": prev})[:-1]
    return body + _HASH_KEY + sha256(body).hexdigest().encode() + b'"}'


def is_intact(line: bytes) -> bool:
    body = line[:-_SEAL_BYTES]
    return line[-_SEAL_BYTES:] == _HASH_KEY + sha256(body).hexdigest().encode() + b'"}'


def is_chained(record: Record) -> bool:
    seq = record.get("seq")
    return type(seq) is int and 0 < seq < _SEQ_LIMIT and isinstance(record.get("hash"), str)


def last_in(file: BinaryIO) -> Record | None:
    """The record that the next one is chained to."""
    records = filter(None, map(json_io.object_in, lines_backward(file)))
    return next(filter(is_chained, records), None)


def has_seal(line: bytes) -> bool:
    """Whether the line was written to its end, whatever has become of it since."""
    return bool(re.search(_HASH_KEY + rb'[^"]*"}', line))


def is_the_originals(line: bytes) -> bool:
    """The Bash tool wrote its lines with no chain. They need not be valid JSON."""
    ours = re.search(rb'"(v|seq|prev|hash|target_key)" *:', line)
    return line.startswith(b"{") and b'"ts"' in line and not ours
