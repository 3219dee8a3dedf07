"""Tidying up after the senders, through surrogate where it can and as a person where it must."""

import contextlib
import itertools
import json
import random
import re
import signal
import time

import psutil

from soak.dialogs import declining
from soak.messages import APPROVE, DECLINE, Chore
from soak.person import Person

ROUNDS = 20  # Each message that an agent has yet to answer can bring two more dialogs.
TIMEOUT = 60


class Janitor:
    def __init__(self, world, targets, faults, run):
        self.world, self.targets, self.faults, self.run = world, targets, faults, run
        self.person = Person(world, targets)
        self.chores, self._numbers = [], itertools.count()

    def before(self, message):
        """Prepare the target for a message.

        At a shell, most messages meet the program that exits early, and the rest meet its prompt.
        While a fault waits for an approval, an agent is made to ask in the message's turn.
        An agent that needs the interlock is put to work, so that the message has to join its turn.
        """
        chance, target = random.Random(message.tag), self.targets.live[message.name]
        if target.role.is_shell and chance.random() < 0.6:
            with self.person.seated_at(message.name) as target:
                self.person.start_quitter(target, lingers=0.5 * chance.random() ** 3)
        elif target.role.needs_interlock:
            self.tidy(message.name)
            with self.person.seated_at(message.name) as target:
                self.person.begin_turn(target)
        elif self._awaits_approval(message.name):
            with contextlib.suppress(psutil.NoSuchProcess):
                target.process.send_signal(signal.SIGUSR1)

    def after(self, message):
        role = self.targets.live[message.name].role
        if message.error == "paused":
            self._resume(message.name)
        if role.is_agent:
            if self._awaits_approval(message.name) or message.outcome != "confirmed":
                self.tidy(message.name)
        elif message.error == "draft" and role.is_shell:
            with self.person.seated_at(message.name) as target:
                self.person.remove_leftovers(target)
        elif message.error == "draft":  # a line that an earlier sender left unfinished
            self.run(self._chore("send", message.name, "C-u"))

    def tidy(self, name):
        """Clear an agent's box and answer its dialogs. Gives what is still wrong."""
        for _ in range(ROUNDS):
            last = self.run(self._chore("clear", name))
            if last.exit == 0 and (dialog := last.result.get("dialog")):
                last = self._answer(name, dialog)
            elif last.exit == 0:
                return None
            if last.error == "paused":
                self._resume(name)
            elif last.error and last.arguments[0] == "clear":
                break
        return f"{last}: {(last.result or {}).get('error', 'its dialog stays open')}"

    def _awaits_approval(self, name):
        return self.faults.awaits_approval() and self._can_approve(name)

    def _can_approve(self, name):
        """Surrogate approves nothing for an agent without a profile of its own."""
        return self.targets.live[name].role.program == "claude"

    def _answer(self, name, dialog):
        """Only an approval goes through DCG, and only a decline needs the arrow keys."""
        chore = self._chore("answer", name)
        asked = re.search(r"touch (\S+)", dialog["text"])
        approves = self.faults.awaits_approval() or random.Random(chore.tag).random() < 0.3
        choice = APPROVE if approves and self._can_approve(name) else DECLINE
        word = str(choice) if choice == APPROVE else declining(self.targets.live[name].role.program)
        chore.arguments += (word, "--dialog", dialog["id"])
        chore.answers = (asked and asked[1], choice)
        return self.run(chore)

    def _resume(self, name):
        """Surrogate has forgotten what it left in the session, so the person removes that first."""
        chore = self._chore("resume", name)
        with self.person.seated_at(name) as target:
            self.person.remove_leftovers(target)
            chore.started, env = time.time(), {"SURROGATE_WORK_ID": chore.tag}
            typist = self.world.person("surrogate", "--json", *chore.arguments, env=env)
            chore.exit = typist.process.wait(TIMEOUT)
            typist.leave()
        chore.ended, chore.stderr = time.time(), typist.output.decode(errors="replace")
        if said := re.search(r"(?m)^\{.*\}", chore.stderr):  # a terminal shows both streams
            chore.result = json.loads(said[0])

    def _chore(self, verb, name, *more):
        number = next(self._numbers)
        route = ("auto", "bridge")[number % 3 == 0]
        self.chores.append(chore := Chore(number, name, route, arguments=(verb, name, *more)))
        return chore
