"""A TCP relay on loopback, which a test can cut or let go silent."""

import contextlib
import socket
import threading


class Cable:
    def __init__(self, to_port):
        self._to, self._listener = ("127.0.0.1", to_port), socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._ends, self._deaf, self._lock = [], set(), threading.Lock()
        self.is_down = False  # It drops each new connection.
        self.is_silent = False  # It takes new connections, and passes nothing on.
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """End every connection. This gives how many there were."""
        with self._lock:
            ends, self._ends = self._ends, []
        for end in ends:
            _shut(end)
        return len(ends) // 2

    def strand(self):
        """The present connections stay open, and pass nothing on, as when a laptop moves."""
        with self._lock:
            self._deaf.update(self._ends)

    def close(self):
        _shut(self._listener)
        self._listener.close()
        self.cut()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                try:
                    far = socket.create_connection(self._to)
                except OSError:
                    near.close()
                    continue
                with self._lock:
                    self._ends += [near, far]
                    self._deaf.update([near, far] if self.is_silent else [])
                for ends in ((near, far), (far, near)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with contextlib.suppress(OSError):
            while not self.is_down and (data := source.recv(65536)):
                if source not in self._deaf:
                    sink.sendall(data)
        if source not in self._deaf:
            _shut(source), _shut(sink)


def _shut(end):
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
