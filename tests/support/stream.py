"""`surrogate events`, running beside a test."""

import subprocess

from support.world import eventually, json_lines


class Events:
    def __init__(self, world, *sessions):
        self._file = world.path / f"stream-{len([*world.path.glob('stream-*')])}"
        with self._file.open("w") as out:
            argv = ("surrogate", "events", "--json", *sessions)
            self.process = world.spawn(*argv, stdout=out, stderr=subprocess.PIPE)
        with self.process.stderr as err:
            assert "following" in err.readline()

    def all(self, session=None):
        return [event for event in json_lines(self._file) if session in (None, event["session"])]

    def kinds(self, session=None):
        return [event["event"] for event in self.all(session)]

    def until(self, kind, count=1, session=None, timeout=30):
        """That event, once it has come so many times."""

        def found():
            return [event for event in self.all(session) if event["event"] == kind][count - 1 :]

        return eventually(found, timeout)[0]
