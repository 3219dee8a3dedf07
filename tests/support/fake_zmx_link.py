"""What the Python parts of the zmx stand-in share: its release, and its socket protocol."""

import os

VERSION = os.environ["FAKE_ZMX_VERSION"]
OLD = VERSION == "0.4.1"
NEW = VERSION in ("0.7.0", "main")  # These have labels, and a message of its own for `send`.


class Link:
    """One end of a connection. A message is its length in four bytes, a word, a space and bytes."""

    def __init__(self, sock):
        self.sock, self.inbox, self.outbox = sock, b"", bytearray()

    def fileno(self):
        return self.sock.fileno()

    def queue(self, kind, value=b""):
        body = kind.encode() + b" " + value
        self.outbox += len(body).to_bytes(4) + body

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
        while len(self.inbox) >= (end := 4 + int.from_bytes(self.inbox[:4])):
            kind, _, value = self.inbox[4:end].partition(b" ")
            messages.append((kind.decode(), value))
            self.inbox = self.inbox[end:]
        return messages
