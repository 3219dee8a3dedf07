"""What goes wrong. Each method is one kind of fault, and tells whether it hit."""

import contextlib
import signal
import time

import psutil
from support.world import eventually

from soak.targets import is_alive

REDRAW_TIMEOUT = 60


class Strikes:
    def __init__(self, world, targets, disk):
        self.world, self.targets, self.disk = world, targets, disk

    @contextlib.contextmanager
    def _alone_with(self, aim):
        with self.targets.busy[aim.call.name]:
            yield self.targets.live[aim.call.name]

    def _signal(self, aim, number):
        self.targets.live[aim.call.name].process.send_signal(number)

    def kill_sender(self, aim):
        if aim.is_midway():
            aim.call.killed = aim.sender.is_running()
            aim.sender.kill()
        return aim.call.killed

    def kill_claimant(self, aim):
        """Kill a sender that has claimed the turn, and have the agent begin a call."""
        if aim.finds(lambda: self._claims(aim)):
            aim.delay(0.05)
            aim.call.killed = aim.sender.is_running()
            aim.sender.kill()
            self._signal(aim, signal.SIGUSR1)
        return aim.call.killed

    def kill_hook(self, aim):
        """Have the agent begin a call during a delivery, and kill the hook that is to mark it."""
        if not aim.attempt():
            return False
        self._signal(aim, signal.SIGUSR1)
        agent = self.targets.live[aim.call.name].process
        if not (hook := aim.finds(lambda: _hook_of_call(agent))):
            return False
        aim.delay(0.1)
        hook.kill()
        return True

    def _claims(self, aim):
        pid = self.targets.live[aim.call.name].process.pid
        return [*self.disk.state.glob(f"hooks/*-{pid}/claim-*")]

    def kill_bridge(self, aim):
        if not (bridge := aim.attempt() and aim.bridge()):
            return False
        aim.delay(0.1)
        alive = is_alive(bridge)
        bridge.kill()
        return alive

    def kill_target(self, aim):
        if not aim.is_midway():
            return False
        with self._alone_with(aim):
            self.targets.replace(aim.call.name)
        return True

    def hang_daemon(self, aim):
        if not aim.is_midway():
            return False
        with self._alone_with(aim) as target:
            target.parent.suspend()
            try:
                time.sleep(aim.chance.uniform(0.2, 4))  # on both sides of surrogate's patience
            finally:
                target.parent.resume()
        return True

    def resize(self, aim):
        if not aim.is_midway():
            return False
        name, width, height = aim.call.name, aim.chance.randint(60, 200), aim.chance.randint(24, 60)
        with self._alone_with(aim) as target:
            if target.role.host == "tmux":
                size = ("-x", str(width), "-y", str(height))
                self.world.tmux("resize-window", "-t", f"={name}:", *size)
                return True
            person = self.world.person("zmx", "attach", name, size=(width, height))
            time.sleep(1)
            person.leave()
        return bool(person.output)

    def full_disk(self, aim):
        if not aim.is_midway():
            return False
        with self.disk.full():
            time.sleep(aim.chance.uniform(0.3, 1.5))
        return True

    def copy_mode(self, aim):
        """It starts before the sender's first look, or at some moment of the delivery."""
        if aim.chance.random() < 0.3 and not aim.is_midway():
            return False
        pane = ("-t", f"={aim.call.name}:")
        with self._alone_with(aim):
            self.world.tmux("copy-mode", *pane)
        hit = aim.sender.is_running()
        aim.attempt()
        aim.delay(2)
        with self._alone_with(aim):
            self.world.tmux("copy-mode", "-q", *pane)
        return hit

    def dialog(self, aim):
        """Have the agent ask: at once in a turn, or else as soon as its next turn begins."""
        if not aim.is_midway():
            return False
        self._signal(aim, signal.SIGUSR1)
        return True

    def dialog_in_dcg(self, aim):
        with _held_in_dcg(aim) as is_held:
            if is_held:
                self._signal(aim, signal.SIGUSR1)
                time.sleep(aim.chance.uniform(0.2, 1.5))
        return is_held

    def replaced_in_dcg(self, aim):
        """Replace the dialog that an `answer` names, in time for its last look to show that."""
        target, (named, _) = self.targets.live[aim.call.name], aim.call.answers

        def is_replaced():
            screen = self.world.screen(aim.call.name, target.role.host)
            return f"touch {named}" not in screen or not is_alive(target.process)

        with _held_in_dcg(aim) as is_held:
            if is_held:
                target.process.send_signal(signal.SIGUSR2)
                eventually(is_replaced, REDRAW_TIMEOUT)
        return is_held

    def damaged_session(self, aim):
        if not (attempt := aim.attempt()):
            return False
        aim.delay()
        return _damage(self.disk.state / "sessions" / f"{attempt['target_key']}.json", aim.chance)

    def damaged_aliases(self, aim):
        self.world.surrogate("rename", aim.call.name, f"alias-{aim.call.tag}")  # makes the file
        return _damage(self.disk.state / "aliases.json", aim.chance)


@contextlib.contextmanager
def _held_in_dcg(aim):
    """Keep DCG's verdict from the call. This gives False if the call ends without asking DCG."""
    try:
        yield bool(aim.is_in_dcg())
    finally:
        aim.hold.unlink()


def _hook_of_call(agent):
    """The Python process that the launcher has started for a tool call."""
    for process in agent.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            words = process.cmdline()
            if str(agent.pid) in words and "call" in words and "lost" not in words:
                return process
    return None


def _damage(path, chance):
    """As a power cut leaves a file: cut short, or full of NULs."""
    with contextlib.suppress(FileNotFoundError), open(path, "r+b") as file:
        if (size := len(file.read())) < 2:
            return False
        if chance.random() < 0.5:
            file.truncate(chance.randrange(1, size))
        else:
            file.seek(0)
            file.write(bytes(size))
        return True
    return False
