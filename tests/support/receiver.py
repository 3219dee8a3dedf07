"""A service on loopback that takes Apprise's `json://` notices."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.world import eventually


class Receiver:
    def __init__(self):
        self.notices, self._closing = [], threading.Event()
        self.is_down = False
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["content-length"])))
                if self.path == "/hangs":
                    return receiver._closing.wait(60)
                if not (fails := self.path == "/fails" or receiver.is_down):
                    receiver.notices.append(body)
                self.send_response(500 if fails else 200)
                self.end_headers()

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def url(self, path=""):
        return f"json://127.0.0.1:{self._server.server_port}/{path}"

    def titles(self, count):
        """All so far, once there are at least so many."""
        eventually(lambda: len(self.notices) >= count, 60)
        return [notice["title"] for notice in self.notices]

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()


def configure(world, **wishes):
    file = world.home / ".config/surrogate/notify.toml"
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_suffix(".new")
    draft.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in wishes.items()))
    return draft.replace(file)
