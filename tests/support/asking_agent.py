"""The fake agent, with dialogs that a test lays out in files of its home folder.

| File | Effect |
|---|---|
| `labels.json` | Its dialogs are questions of the model's, with these labels |
| `no-escape` | Those questions offer no Escape |
| `NAME.command` | The dialog NAME, as in MOCK:TOOL=NAME, asks about this command |
| `transcript-lags` | It writes nothing more to its transcript |
| `calls-lag` | It writes no more calls there, but still their results |
| `screen-lags` | It draws nothing new |
"""

import json
import sys
from pathlib import Path

OWN_HINT = "tab to amend · esc to cancel"


def install(world):
    """Make this the agent that `world.agent()` starts."""
    folder = str(Path(__file__).parent)
    run = f"import sys; sys.path[0] = {folder!r}; import asking_agent; asking_agent.main()"
    world.script("claude", run, sys.executable)


def main():
    import fake_agent

    home = Path.home()

    class AskingAgent(fake_agent.Agent):
        def ask(self, name, at_key=False):
            if (file := home / f"{name}.command").exists():
                self.commands[name] = file.read_text()
            super().ask(name, at_key)

        def record(self, kind, *arguments, **fields):
            is_late_call = kind == "assistant" and (home / "calls-lag").exists()
            if not (is_late_call or (home / "transcript-lags").exists()):
                super().record(kind, *arguments, **fields)

        def frame(self):
            if not (home / "screen-lags").exists():
                self.drawn = self.new_frame()
            return self.drawn

        def new_frame(self):
            if not (labels := home / "labels.json").exists():
                return super().frame()
            fake_agent.CHOICES[:] = [*json.loads(labels.read_text()), "Type something else"]
            escape = "" if (home / "no-escape").exists() else " · esc to cancel"
            return super().frame().replace(OWN_HINT, f"↑/↓ to navigate · enter to select{escape}")

    fake_agent.Agent = AskingAgent
    fake_agent.main()
