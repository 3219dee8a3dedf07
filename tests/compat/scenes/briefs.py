"""`brief`, against a mock of OpenRouter on the loopback address."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

BRIEF = {"attention_required": True, "priority": "high", "signal_quality": "high"}
BRIEF |= {"status": "Stuck.", "next_step": "Look."}


def completion(content, finish="stop"):
    return 200, {"choices": [{"message": {"content": content}, "finish_reason": finish}]}


def error(code):
    return code, {"error": {"code": code, "message": "No."}}


# Each session is named for the reply that it gets.
REPLIES = {
    "fine": completion(json.dumps(BRIEF)),
    "api-key": error(401),
    "credit": error(402),
    "rate-limit": error(429),
    "model": error(502),
    "api": error(400),
    "length": completion("", "length"),
    "bad-answer": completion("{}"),
}


class OpenRouter(BaseHTTPRequestHandler):
    def do_POST(self):
        request = self.rfile.read(int(self.headers["Content-Length"])).decode()
        status, body = next(reply for name, reply in REPLIES.items() if f"<{name}>" in request)
        self.send_response(status)
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


def briefs(stage):
    world, step = stage.world, stage.json
    for name in REPLIES:
        world.start(name, "sh", "-c", f"echo '<{name}>'; exec sleep 600")
        world.shows(name, f"<{name}>")
    stage.program("surrogate-brief", "surrogate-brief", "--json", "--show-config")
    with HTTPServer(("127.0.0.1", 0), OpenRouter) as server:
        world.env["OPENROUTER_API_URL"] = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        step("no-api-key", "brief fine")
        world.env["OPENROUTER_API_KEY"] = "invented"
        step("brief", "brief fine -n 9 --model a/b --provider c --no-fallbacks --temperature 0")
        step("each way to fail", f"brief {' '.join(REPLIES)}")
        server.shutdown()
    step("network", "brief fine")
    stage.write(".config/surrogate/brief.conf", "UNKNOWN=1\n")
    step("bad-config", "brief fine")
