"""Runs the steps of a scene, and keeps the exit status and the shape of each result."""

import json
import os
import shlex

from compat.shapes import shape_of


class Stage:
    def __init__(self, world, make_world):
        self.world, self.make_world, self.results = world, make_world, {}

    def keep(self, step, code, body):
        assert step not in self.results
        # Some results have paths as their keys, and each world has another path.
        neutral = json.loads(json.dumps(body).replace(str(self.world.path), "WORLD"))
        self.results[step] = {"exit": code, **shape_of(neutral)}
        if code == 0 and isinstance(body, dict) and body.get("delivery") in ("sent", "confirmed"):
            # The target may or may not have finished with its input by now.
            self.results[step]["values"].pop(".status", None)
        return body

    def program(self, step, *argv, **options):
        done = self.world.call(*argv, **options)
        assert done.out.startswith("{"), (step, done)
        return self.keep(step, done.code, done.json)

    def json(self, step, line, **options):
        return self.program(step, "surrogate", "--json", *shlex.split(line), **options)

    def text(self, step, line, **options):
        """For a verb whose plain output is read by scripts."""
        done = self.world.surrogate(*shlex.split(line), **options)
        self.keep(step, done.code, {"output": done.out})

    def finish(self, step, process):
        out, _ = process.communicate(timeout=60)
        return self.keep(step, process.returncode, json.loads(out))

    def as_person(self, step, line):
        keyboard, terminal = os.openpty()
        with open(keyboard), open(terminal):
            argv = ("surrogate", "--json", *shlex.split(line))
            return self.finish(step, self.world.spawn(*argv, stdin=terminal))

    def inside(self, name):
        """The variable by which a caller is taken to be in this session."""
        pane = self.world.tmux("display-message", "-p", "-t", f"={name}:", "#{pane_id}")
        return {"TMUX_PANE": pane.strip()}

    def write(self, name, text):
        file = self.world.home / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file
