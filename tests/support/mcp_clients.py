"""Clients for `surrogate mcp`."""

import json
import subprocess

# A client as the SDK makes it by default: the server gets six variables and no more.
BARE_CLIENT = """
import anyio, json, sys
from mcp import Client, StdioServerParameters

async def main():
    server = StdioServerParameters(command="sh", args=["-c", "surrogate mcp; :"])
    async with Client(server) as client:
        results = [await client.call_tool(*call) for call in json.loads(sys.argv[1])]
    with open(sys.argv[2], "w") as file:
        print(json.dumps([result.structured_content for result in results]), file=file)

anyio.run(main)
"""


class RawClient:
    """Speaks the protocol by hand, to choose what a request carries and when it is cancelled."""

    def __init__(self, world, *server):
        pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.server = world.spawn(*server or ("surrogate", "mcp"), **pipes, start_new_session=True)
        self.count, self.answers = 0, {}
        me = {"name": "test", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": me}
        self.answer(self.request("initialize", hello))
        self.send(method="notifications/initialized")

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.server.stdin, flush=True)

    def request(self, method, params):
        self.count += 1
        self.send(id=self.count, method=method, params=params)
        return self.count

    def start(self, tool, meta=None, **arguments):
        params = {"name": tool, "arguments": arguments, "_meta": meta or {}}
        return self.request("tools/call", params)

    def answer(self, number):
        while number not in self.answers:
            message = json.loads(self.server.stdout.readline())
            self.answers[message.get("id")] = message
        return self.answers[number]["result"].get("structuredContent")

    def call(self, tool, meta=None, **arguments):
        return self.answer(self.start(tool, meta, **arguments))
