"""The front ends that run for the whole soak, an MCP server and `serve`, and how they grow."""

import json
import sys
import threading
from contextlib import ExitStack

import psutil
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from support.served import Served

from soak.forks import starting
from soak.violations import Violation

FIFTHS = 5
MOST_GROWTH = 5.0  # In MB, from the end of the first fifth of the messages to that of the last.
JUDGED_FROM = 2000  # With fewer messages, a fifth of them does not load all that a server needs.
BROWSER_INTERVAL = 2.0


class Standing(ExitStack):
    def __init__(self, world, messages):
        super().__init__()
        self._messages, self._stop = messages, threading.Event()
        self._portal = self.enter_context(start_blocking_portal())
        command = starting("mcp_server")
        server = StdioServerParameters(
            command=sys.executable, args=command[1:], env=world.env, cwd=world.home
        )
        self._client = self.enter_context(self._portal.wrap_async_context_manager(Client(server)))
        self._page = Served(world).sign_in()
        self.callback(self._page.stop)
        self._browser = threading.Thread(target=self._browse)
        self._browser.start()
        self.callback(self._browser.join)
        self.callback(self._stop.set)
        [mcp] = world.running(lambda argv: argv == command)
        self._processes = {"MCP": mcp, "serve": psutil.Process(self._page.terminal.process.pid)}
        self.megabytes = {name: [] for name in self._processes}

    def start(self, message, env):
        arguments = {"session": message.name, "text": message.text}
        task = self._portal.start_task_soon(
            lambda: self._client.call_tool("type", arguments, meta={"env": env})
        )
        return _ToolCall(task)

    def note_size_after(self, message):
        if (message.number + 1) % max(1, self._messages // FIFTHS) == 0:
            for name, process in self._processes.items():
                self.megabytes[name].append(process.memory_info().rss / 1e6)

    def growth(self):
        for name, sizes in self.megabytes.items():
            if self._messages >= JUDGED_FROM and sizes[-1] - sizes[0] > MOST_GROWTH:
                yield Violation("grew", f"{name}, from {sizes[0]:.1f} to {sizes[-1]:.1f} MB")

    def _browse(self):
        """Like a tab that goes from one session's screen to the next."""
        while not self._stop.is_set():
            for card in self._page.get("live")["fleet"]["sessions"]:
                if not self._stop.wait(BROWSER_INTERVAL):
                    self._page.get("live", session=card["key"])


class _ToolCall:
    def __init__(self, task):
        self._task = task

    def is_running(self):
        return not self._task.done()

    def ending(self, patience):
        result = self._task.result(patience)
        return result.meta["exit"], json.dumps(result.structured_content), ""
