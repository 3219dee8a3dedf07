"""What the Python parts of the zmx stand-in share: its release, and its socket protocol."""

import os
import struct

VERSION = os.environ["FAKE_ZMX_VERSION"]
OLD = VERSION == "0.4.1"
NEW = VERSION in ("0.7.0", "main")  # These have labels, and a message of its own for `send`.

# The header and the tags are zmx's. Of the payloads, only those of `output` and `history` are.
HEADER = struct.Struct("<BI3x")
TAGS = {"keys": 0, "output": 1, "size": 2, "detach-all": 4, "kill": 5, "info": 6, "attach": 7}
TAGS |= {"history": 8, "labels": 14, "send": 18, "lead": 99}
KINDS = {tag: kind for kind, tag in TAGS.items()}


class Link:
    """One end of a connection."""

    def __init__(self, sock):
        self.sock, self.inbox, self.outbox = sock, b"", bytearray()

    def fileno(self):
        return self.sock.fileno()

    def queue(self, kind, value=b""):
        self.outbox += HEADER.pack(TAGS[kind], len(value)) + value

    def flush(self):
        if self.outbox:
            self.sock.sendall(self.outbox)
            self.outbox.clear()

    def receive(self):
        """Read once, and return the messages that are now complete."""
        if not (data := self.sock.recv(1 << 20)):
            raise ConnectionResetError
        self.inbox += data
        messages = []
        while len(self.inbox) >= (end := HEADER.size + int.from_bytes(self.inbox[1:5], "little")):
            messages.append((KINDS[self.inbox[0]], self.inbox[HEADER.size : end]))
            self.inbox = self.inbox[end:]
        return messages
