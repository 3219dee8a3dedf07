#!/usr/bin/env python3
"""A small agent TUI with the hazards of the real ones. It logs what it is made to do.

Words in a message steer the turn as they steer tests/agents/rig/mock.py: MOCK:SLOW=seconds,
MOCK:TOOL=name, MOCK:THEN=name, MOCK:FAIL=status, MOCK:SAY=word-or-hex and MOCK:RUN=hex, whose
command runs unasked. Each MOCK:ASK=hex asks about its command. SIGUSR1 opens a permission dialog.
MOCK:LIMIT=seconds fails a turn at a usage limit, and with MOCK:AGAIN=n the next n turns too.

Two words open a dialog at the worst moment. MOCK:RACE=name asks just as an Enter arrives in its
turn, or else at the turn's end. MOCK:SWAP=name asks, and at the first arrow key a person declines
and another dialog opens.

With --hook it tells that launcher of its turns and calls, and asks only once the hook has returned.
MOCK:RACE then begins its call at a paste or an Enter, and with MOCK:AT=enter only at an Enter.
MOCK:BESIDE=name is a parallel call of a subagent, which takes MOCK:BESIDE_FOR seconds, asks
nothing, and may outlast the turn. A hook's approval takes the place of the dialog, which with
--draws-early shows while the hook runs. With --no-reply the hook cannot approve, as in Gemini CLI.

As in Claude Code, /clear begins a conversation, /usage opens a panel, and a line
that is the path of a PNG becomes a chip.

Three more signals stand for a person at its keyboard. With SIGUSR2 they decline the dialog, and
another opens at once. With SIGURG they empty the box. With SIGALRM they begin a turn, if there is
none, which lasts until a message joins it, and races with that.
"""

import argparse
import codecs
import contextlib
import functools
import itertools
import json
import os
import re
import select
import signal
import termios
import textwrap
import time
import tty
import uuid
from pathlib import Path

PASTE_START, PASTE_END = "\x1b[200~", "\x1b[201~"
KEY = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1bO.|\x1b[^\x1b]|.", re.DOTALL)
PARTIAL_KEY = re.compile(r"\x1b(\[[0-?]*)?")
ARROW = re.compile(r"\x1b[\[O][AB]")
BOOKEND = re.compile(r"\[SURROGATE [^\]]*\]|\[/SURROGATE\]")
DIM, GREY, RESET = "\x1b[2m", "\x1b[38;5;244m", "\x1b[0m"
CHOICES = ["Yes", "Yes, and always allow access to this folder", "Yes, and switch to auto mode"]
CHOICES += ["No"]
COMMANDS = {"/model": "Switch model", "/exit": "Exit the CLI", "/permissions": "Manage rules"}
COMMANDS["/status"] = "Show the status"
QUIT = {"exit", "quit", ":q", ":q!", ":wq", ":wq!", "/exit", "/quit"}
BOX_ROWS = 7
TICK, IDLE_TICK = 0.03, 1.0
HOOK_RETURNS_WITHIN = 1.0
RACES_AT = itertools.cycle(("enter", "enter", "paste"))


def option(name, text):
    return (re.findall(rf"MOCK:{name}=([\w.-]*\w)", text) or [None])[-1]


def reply_to(text, steering):
    if not (say := option("SAY", steering)):
        return "Reply to: " + BOOKEND.sub("", text).strip()[-60:]
    try:
        return bytes.fromhex(say).decode()
    except ValueError:
        return say


@functools.lru_cache(256)  # each frame wraps the whole history
def wrap(text, width):
    """Word-wrapped rows. A trailing space is kept, so that the cursor moves past it."""
    rows = [row for line in text.split("\n") for row in textwrap.wrap(line, width) or [""]]
    return [*rows[:-1], rows[-1] + " " * text.endswith(" ")]


def append(path, row):
    with open(path, "a") as file:
        file.write(json.dumps(row) + "\n")


class Agent:
    def __init__(self, args):
        self.args, self.claude = args, args.style == "claude"
        self.text = self.pending = ""
        self.searched = "", 0.0
        self.pastes, self.paste_count = {}, 0
        self.queue, self.dialogs = [], []
        self.turn = self.status = None  # turn: the message being answered
        self.selected = self.busy_until = self.dialog_count = 0
        self.tools = []  # The turn is yet to ask about these.
        self.racing = self.swapping = None  # These are the names of MOCK:RACE and MOCK:SWAP.
        self.owes_dialog = False  # SIGUSR1 has asked for one, which waits for a turn.
        self.signals = []
        self.late_enters = []  # With --submit-lag, these are the times at which an Enter will act.
        self.has_panel = False
        self.is_inserting = args.vim
        self.is_at_start = False  # Home has put the cursor before the text.
        self.commands = {}  # These are the commands of MOCK:ASK, by their dialog's name.
        self.steering = ""  # These words steer the present turn.
        self.limits = []  # For each of the next turns that fail at a limit, its seconds.
        self.hidden_steering = "" if args.resume else args.steer
        self.put_back = None  # This is when a rejected message returns to the box, and its text.
        self.state = Path.home() / ".claude/sessions" / f"{os.getpid()}.json"
        self.command = None  # This is the process of MOCK:RUN, and the file of its output.
        self.calling = None  # This is the name of the next dialog, and the hook that holds it back.
        self.asking = None  # This is the name of a dialog, and the hook that may yet approve it.
        self.beside = None  # This is the name of MOCK:BESIDE, and when that call ends.
        self.begin_conversation(args.resume)
        if args.prompt:
            self.log("submit", text=args.prompt)
            self.queue.append((args.prompt, args.prompt, "typed"))

    def begin_conversation(self, resumed=None):
        self.session, self.history, self.status = resumed or str(uuid.uuid4()), [], None
        project = re.sub(r"[^A-Za-z0-9]", "-", os.getcwd())
        self.transcript = Path.home() / ".claude/projects" / project / f"{self.session}.jsonl"
        self.tell("start")

    def start_hook(self, event, name=None, **fields):
        import subprocess

        fields.update(session_id=self.session, cwd=os.getcwd())
        if self.claude:
            fields["transcript_path"] = str(self.transcript)
        if name:
            command = {"command": self.command_of(name)}
            fields.update(tool_use_id=f"toolu_{name}", tool_name="Bash", tool_input=command)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE if event == "ask" else None}
        hook = subprocess.Popen([self.args.hook, event], text=True, **pipes)
        with contextlib.suppress(BrokenPipeError), hook.stdin:
            hook.stdin.write(json.dumps(fields))
        return hook

    def tell(self, event, name=None, **fields):
        if self.args.hook:
            self.start_hook(event, name, **fields).wait()

    def log(self, event, **fields):
        append(self.args.logfile, {"event": event, **fields})

    def record(self, kind, content=None, stop=None, **fields):
        if not self.claude:
            return
        if content is not None:
            fields["message"] = {"role": kind, "content": content}
        if "words" in fields:
            fields["content"] = fields.pop("words")
        if stop:
            fields["message"]["stop_reason"] = stop
        now = time.time()
        stamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(now)) + f".{int(now % 1 * 1e3):03}Z"
        row = {"type": kind, "isSidechain": False, "uuid": str(uuid.uuid4()), "timestamp": stamp}
        self.transcript.parent.mkdir(parents=True, exist_ok=True)
        append(self.transcript, dict(row, cwd=os.getcwd(), sessionId=self.session, **fields))

    def publish(self):
        status = "waiting" if self.dialogs else "busy" if self.turn else "idle"
        if not self.claude or status == self.status:
            return
        self.status, now = status, int(time.time() * 1000)
        row = {
            "pid": os.getpid(),
            "sessionId": self.session,
            "cwd": os.getcwd(),
            "kind": "interactive",
        }
        row.update(status=status, updatedAt=now, statusUpdatedAt=now)
        if self.dialogs:
            row["waitingFor"] = "permission prompt"
        self.state.parent.mkdir(parents=True, exist_ok=True)
        self.state.with_suffix(".tmp").write_text(json.dumps(row))
        self.state.with_suffix(".tmp").replace(self.state)

    def ask(self, name, at_key=False):
        self.dialog_count += 1
        if self.args.evidence:
            name += f"-{os.getpid()}-{self.dialog_count}"
        if self.args.hook:
            self.calling = name, self.start_hook("call", name)
            self.log("calling", dialog=name, hook=self.calling[1].pid)
        else:
            self.open_dialog(name, at_key)

    def open_dialog(self, name, at_key=False):
        if self.args.evidence:
            turn = self.turn and self.turn[:200]
            self.log("dialog", dialog=name, at=time.time(), turn=turn, at_key=at_key)
        call = {"type": "tool_use", "id": f"toolu_{name}", "name": "Bash"}
        self.record("assistant", [dict(call, input={"command": self.command_of(name)})], "tool_use")
        self.dialogs.append(name)

    def is_held_back(self):
        """Whether a hook still runs. Once it has returned, its dialog opens."""
        if self.calling and self.calling[1].poll() is not None:
            (name, _), self.calling = self.calling, None
            self.log("asking", dialog=name, at=time.time())
            named = {} if self.args.no_reply else {"hook_event_name": "PermissionRequest"}
            self.asking = name, self.start_hook("ask", name, **named)
            if not self.args.draws_early:
                self.asking[1].wait()
            self.open_dialog(name)
        if self.asking and self.asking[1].poll() is not None:
            (name, hook), self.asking = self.asking, None
            with hook.stdout:
                verdict = json.loads(hook.stdout.read() or "{}").get("hookSpecificOutput", {})
            if verdict.get("decision") == {"behavior": "allow"} and self.dialogs[:1] == [name]:
                self.log("granted", dialog=name, at=time.time())
                self.close_dialog(declined=False, source="hook")
        return bool(self.calling)

    def is_claimed(self):
        """Whether a sender has left its claim with this agent's hook."""
        state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
        return any(state.glob(f"surrogate/hooks/*-{os.getpid()}/claim-*"))

    def command_of(self, name):
        return self.commands.get(name, f"touch {name}")

    def answer(self, choice):
        declined = choice == len(CHOICES)
        event = "decline" if declined else "approve"
        self.log(event, choice=choice, at=time.time(), **self.evidence())
        self.close_dialog(declined)
        # Unlike in Claude Code, a second dialog follows a decline too, to catch spilled keys.
        if declined and not (self.turn and self.tools):
            self.abort("[Request interrupted by user for tool use]")
        self.advance()

    def close_dialog(self, declined, source="user_temporary"):
        name, self.selected = self.dialogs.pop(0), 0
        result = {"type": "tool_result", "tool_use_id": f"toolu_{name}", "content": ""}
        denial = {"toolDenialBeforeRun": True, "toolDenialByPerson": True}
        denial["toolDenialKind"] = "user-rejected"
        approval = {"permissionDecision": {"decision": "accept", "source": source}}
        self.record("user", [dict(result, is_error=declined)], **(denial if declined else approval))
        if not (declined and self.claude):  # Claude Code tells no hook of a call that was declined.
            self.tell("result", name, **({"answer": "Declined"} if declined else {}))

    def evidence(self):
        return {"dialog": self.dialogs[0]} if self.args.evidence else {}

    def replace_dialog(self, at_key=False):
        if self.dialogs:
            self.close_dialog(declined=True)
        elif self.args.asks_in_turn or self.calling:
            return
        self.ask("replacement", at_key)

    def obey(self, number):
        if number == signal.SIGUSR1 and self.args.asks_in_turn:
            self.owes_dialog = True
        elif number == signal.SIGUSR1:
            self.ask("signalled")
        elif number == signal.SIGUSR2:
            self.replace_dialog()
        elif number == signal.SIGALRM:
            self.await_message()
        elif number == signal.SIGURG:
            self.text, self.pending, self.pastes = "", "", {}
            self.log("emptied")

    def await_message(self):
        if not (self.turn or self.queue):
            words = f"MOCK:SLOW=5 MOCK:UNTIL=joined MOCK:RACE=marker MOCK:AT={next(RACES_AT)}"
            self.queue.append((words, words, "typed"))
            self.advance()
            print(self.frame(), end="", flush=True)
        self.log("working")

    def dialog_has_keys(self):
        return bool(self.dialogs) and (self.args.modal or not self.text)

    def abort(self, note):
        self.record("user", [{"type": "text", "text": note}], rowSource="harness")
        self.history.append("  ⎿  Interrupted · What should Claude do instead?")
        self.turn = None
        if self.calling:
            self.calling[1].kill()
            self.calling[1].wait()
            self.calling = None
        if not self.claude:
            self.tell("end")

    def reject(self, text, shown):
        """As when a UserPromptSubmit hook exits with 2. One in mid-turn leaves no record."""
        words = f"UserPromptSubmit operation blocked by hook: Not that\n\nOriginal prompt: {text}"
        ending = {"ending": {"kind": "blocked_by_hook"}}
        if not self.turn:
            self.record("system", subtype="informational", promptSubmitEnding=ending, words=words)
        self.put_back = time.monotonic() + 0.6, shown

    def advance(self):
        if self.late_enters and time.monotonic() > self.late_enters[0]:
            del self.late_enters[0]
            if self.text.strip():
                self.submit()
        if self.put_back and time.monotonic() > self.put_back[0]:
            self.text, self.put_back = self.put_back[1], None
        if self.beside and time.monotonic() > self.beside[1]:
            (name, _), self.beside = self.beside, None
            self.tell("result", name, agent_id="beside")
        while not (self.is_held_back() or self.dialogs) and (self.turn or self.queue):
            if not self.turn:
                self.turn, content, source = self.queue.pop(0)
                if source == "queued":
                    self.record("queue-operation", operation="dequeue")
                self.tell("prompt")
                self.record("user", content, origin={"kind": "human"}, promptSource=source)
                self.history += [("❯ " if self.claude else "> ") + self.turn[-2000:], ""]
                if (file := self.args.steered_by) and file.exists():
                    self.hidden_steering = file.read_text()
                    file.unlink()
                words = self.steering = f"{self.turn} {self.hidden_steering}".strip()
                if self.args.reacts and "from=surrogate.watcher " in self.turn:
                    words = self.steering = self.args.reacts
                self.hidden_steering = ""
                self.busy_until = time.monotonic() + float(option("SLOW", words) or 0)
                self.racing, self.swapping = option("RACE", words), option("SWAP", words)
                asking = ("RACE", "SWAP", "TOOL", "THEN")
                self.tools = [name for key in asking if (name := option(key, words))]
                for place, command in enumerate(re.findall(r"MOCK:ASK=(\w+)", words)):
                    name = f"asked{len(self.commands) or ''}"
                    self.commands[name] = bytes.fromhex(command).decode()
                    self.tools.insert(place, name)
                if name := option("BESIDE", words):
                    print(self.frame(), end="", flush=True)  # The hook waits for the box to clear.
                    self.tell("call", name, agent_id="beside")
                    self.beside = name, time.monotonic() + float(option("BESIDE_FOR", words))
                if command := option("RUN", words):
                    self.start(bytes.fromhex(command).decode())
            if self.owes_dialog:
                self.owes_dialog = False
                return self.ask("signalled")
            if time.monotonic() < self.busy_until or self.is_running_command():
                return
            if self.tools:
                return self.ask(self.tools.pop(0))
            if seconds := option("LIMIT", self.steering):
                self.limits = [float(seconds)] * (1 + int(option("AGAIN", self.steering) or 0))
            if status := 429 if self.limits else option("FAIL", self.steering):
                error, self.turn = f"API Error: {status} The mock refuses.", None
                facts = {"isApiErrorMessage": True}
                if self.limits:
                    reset = time.time() + self.limits.pop()
                    facts["quotaLimits"] = {"status": "rejected", "resetsAt": reset}
                self.record("assistant", [{"type": "text", "text": error}], **facts)
                self.history += ["  ⎿  " + error, ""]
                self.tell("end")
                continue
            reply, self.turn = reply_to(self.turn, self.steering), None
            self.record("assistant", [{"type": "text", "text": reply}], "end_turn")
            self.tell("end")
            self.record("system", subtype="turn_duration", durationMs=1, isMeta=False)
            self.history += ["● " + reply, ""]

    def start(self, command):
        import subprocess  # Few tests need these two, which would be a quarter of each start.
        import tempfile

        out = tempfile.TemporaryFile("w+")  # noqa: SIM115
        quiet = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.command = subprocess.Popen(["sh", "-c", command], stdout=out, **quiet), out

    def is_running_command(self):
        if self.command and self.command[0].poll() is not None:
            (process, out), self.command = self.command, None
            with out:
                out.seek(0)
                self.log("ran", code=process.returncode, out=out.read())
        return bool(self.command)

    def popup(self):
        if not (self.args.popup_lag and self.text.startswith("/")):
            return [name for name in COMMANDS if self.text and name.startswith(self.text)]
        # As in Gemini CLI, every command is listed until a fuzzy search has ended.
        if self.searched[0] != self.text:
            self.searched = self.text, time.monotonic() + self.args.popup_lag
        pattern = ".*".join(self.text) if time.monotonic() > self.searched[1] else ""
        return [name for name in COMMANDS if re.match(pattern, name)]

    def submit(self):
        text = content = (self.popup() or [self.text])[0]
        for mark, pasted in self.pastes.items():
            text = text.replace(mark, pasted)
            tagged = f'\n\n<pasted_content id="1">\n{pasted}\n</pasted_content id="1">\n'
            content = content.replace(mark, tagged)
        shown, self.text, self.pastes = self.text, "", {}
        if self.args.draw_lag:  # Claude Code notes a submit before it does anything else.
            noted = {**json.loads(self.state.read_text()), "promptedAt": int(time.time() * 1000)}
            self.state.write_text(json.dumps(noted))
            time.sleep(self.args.draw_lag)
        if self.args.reject and self.args.reject in text:
            return self.reject(text, shown)
        if text.strip() in QUIT:
            self.quit()
        if text.startswith("!"):
            return self.log("shell", text=text[1:])
        self.log("submit", text=text, at=time.time())
        if self.args.evidence and self.turn and self.is_claimed():
            self.log("joined", holds_call=bool(self.calling))
        if self.args.blank_after_submit:  # as between a welcome screen and a conversation
            os.write(1, b"\x1b[2J\x1b[H")
            time.sleep(self.args.blank_after_submit)
        if text == "/clear":
            return self.begin_conversation()
        if text.startswith("/"):
            self.has_panel = text == "/usage"
            if text == "/nonsense":
                return self.history.append("Unknown command: /nonsense")
            if text == "/dropped":
                return None
            return self.history.extend([f"  ⎿  Ran {text}", ""])
        if self.turn and option("UNTIL", self.steering):
            self.busy_until = 0
        if waiting := self.turn or self.dialogs:
            row = {"type": "queue-operation", "operation": "enqueue", "content": content}
            if self.claude:
                append(self.transcript, dict(row, sessionId=self.session))
        self.queue.append((text, content, "queued" if waiting else "typed"))
        self.advance()

    def quit(self):
        self.log("quit")
        raise SystemExit

    def paste(self, text):
        if self.args.hook and option("AT", self.steering) != "enter":
            self.race()
        time.sleep(self.args.paste_delay)  # later input waits its turn, as in a busy program
        self.is_held_back()
        if self.dialogs and self.args.modal:
            return
        text = re.sub(r"\r\n?", "\n", text)
        for image in filter(os.path.isfile, re.findall(r"(?m)^/.*\.png$", text)):
            self.paste_count += 1
            self.text += f"[Image #{self.paste_count}] "
            text = text.replace(f"{image}\n", "")
        lines = text.count("\n")
        if len(text) > 800 or lines >= 3:
            self.paste_count += 1
            mark = f"[Pasted text #{self.paste_count}" + (f" +{lines} lines]" if lines else "]")
            if self.args.style == "ruled":
                size = f"+{lines + 1} lines" if lines else f"{len(text)} chars"
                mark = f"[paste #{self.paste_count} {size}]"
            self.pastes[mark], text = text, mark
        self.text += text
        if self.args.dialog_on_paste:
            self.args.dialog_on_paste = False
            self.ask("surprise")

    def race(self):
        """Begin the call of MOCK:RACE, and give its hook time to return before the key counts."""
        if self.turn and not (self.dialogs or self.calling) and self.racing in self.tools:
            self.ask(self.tools.pop(0), at_key=True)
            end = time.monotonic() + HOOK_RETURNS_WITHIN
            while self.is_held_back() and time.monotonic() < end:
                time.sleep(0.01)

    def key(self, key, in_burst):
        if self.args.submit_key and not self.dialog_has_keys():
            key = {"\r": "\n", self.args.submit_key: "\r"}.get(key, key)
        if key == "\r":
            self.race()
        if self.has_panel:
            self.has_panel = key != "\x1b"
        elif self.dialog_has_keys():
            if key in ("\r", "\x1b", "1", "2", "3", "4"):
                self.answer({"\r": self.selected + 1, "\x1b": len(CHOICES)}.get(key) or int(key))
            elif ARROW.fullmatch(key) and self.swapping:
                self.swapping = None
                self.replace_dialog(at_key=True)
            elif ARROW.fullmatch(key):
                self.selected = (self.selected + (1 if key[-1] == "B" else -1)) % len(CHOICES)
        elif key == "\n" or (key == "\r" and in_burst):
            self.text += "\n"
        elif key == "\r" and self.args.eat_enters:
            self.args.eat_enters -= 1
        elif key == "\r" and self.args.submit_lag:
            self.late_enters.append(time.monotonic() + self.args.submit_lag)
        elif key == "\r" and self.text.endswith("\\"):
            self.text = self.text[:-1] + "\n"
        elif key == "\r" and self.text.strip():
            self.submit()
        elif key in ("\x1b[H", "\x05"):
            self.is_at_start = key != "\x05"
        elif key == "\x1b" and self.is_inserting:
            self.is_inserting = False
            self.log("normal")
        elif key == "\x1b" and self.turn:
            self.log("interrupt")
            self.text = self.turn if self.args.put_back else self.text
            self.abort("[Request interrupted by user]")
        elif key in ("\x03", "\x04") and not self.text:
            self.quit()
        elif key == "\x15":  # one screen row a press; a line break takes a press of its own
            row = wrap(self.text, self.room())[-1].strip()
            self.text = self.text[: self.text.rfind(row)].rstrip(" ") if row else self.text[:-1]
        elif key in ("\x7f", "\x08"):
            mark = next((mark for mark in self.pastes if self.text.endswith(mark)), " ")
            self.text = self.text[: -len(mark)]
        elif key.isprintable():
            self.text += key

    def feed(self, data, quiet):
        """Handle whole keys and pastes. A lone Escape counts once the input has gone quiet."""
        self.pending += data
        in_burst = False
        while self.pending and (quiet or not PARTIAL_KEY.fullmatch(self.pending)):
            if self.pending.startswith(PASTE_START):
                if PASTE_END not in self.pending:
                    return
                text, self.pending = self.pending[len(PASTE_START) :].split(PASTE_END, 1)
                self.paste(text)
                in_burst = False
            else:
                key = KEY.match(self.pending)[0]
                self.pending = self.pending[len(key) :]
                self.key(key, in_burst)
                in_burst = in_burst or key.isprintable()

    def room(self):
        return os.get_terminal_size().columns - (4 if self.claude else 7)

    def box(self, width):
        """The rows of the input box with its footer, and the cursor's column."""
        shell = self.text.startswith("!")
        rows = wrap(self.text[shell:], self.room())
        if self.args.style == "ruled":  # As in pi, there is no prompt, and the frame tells of work.
            top = ("── ⠼ Working " if self.turn else "").ljust(width, "─")
            return [top, *rows[-BOX_ROWS:], "─" * width, "mock-model"], len(rows[-1])
        glyph = "! " if shell else "❯\xa0" if self.claude else "> "
        rows = [("  " if i else glyph) + row for i, row in enumerate(rows)]
        hidden, rows, column = len(rows) - BOX_ROWS, rows[-BOX_ROWS:], len(rows[-1])
        if not self.claude:
            hint = self.args.suggestion or "Type your message or @path/to/file"
            rows = [row.ljust(width - 4) for row in rows]
            if not self.text:
                rows = [glyph + GREY + hint.ljust(width - 6) + RESET]
            rule, footer = "─" * (width - 2), self.args.working if self.turn else "no sandbox"
            return [
                f"╭{rule}╮",
                *(f"│ {row} │" for row in rows),
                f"╰{rule}╯",
                f"  {footer}",
            ], column + 2
        footer = "  ! for shell mode" if shell else "  ⏸ manual mode on"
        if not self.text:  # Claude Code drops these hints while the box holds text
            footer += " · esc to interrupt" if self.turn else " · ? for shortcuts"
            hint = "Press up to edit queued messages" if self.queue else self.args.suggestion
            rows[0] += f"\x1b[7m{hint[:1] or ' '}{RESET}{DIM}{hint[1:]}{RESET}"
        elif self.is_at_start:
            column = 2
        if self.is_inserting:
            footer = "  -- INSERT -- ⏸ manual mode on"
        top = (f"─── ↑ {hidden} more " if hidden > 0 else "").ljust(width, "─")
        return [GREY + top + RESET, *rows, GREY + "─" * width + RESET, footer], column

    def frame(self):
        width, height = os.get_terminal_size()
        top = [row for entry in self.history[-height:] for row in wrap(entry, width - 1)]
        low = [f"❯ {text[-40:]!r}\n  ⎿  Queued" for text, _, _ in self.queue]
        low += [f"  {'❯ '[i > 0]} {n:<20}{COMMANDS[n]}" for i, n in enumerate(self.popup())]
        low = [row for entry in low for row in entry.split("\n")]
        has_keys = self.dialog_has_keys()
        if self.dialogs:
            purpose = [] if self.dialogs[0] in self.commands else [" Create a marker file"]
            low += ["─" * width, " Bash command", *purpose, "╌" * width]
            low += [f" {row}" for row in wrap(self.command_of(self.dialogs[0]), width - 2)]
            low += ["╌" * width, " Do you want to proceed?"]
            for i, label in enumerate(CHOICES):
                low.append(f" {' ❯'[i == self.selected and has_keys]} {i + 1}. {label}")
            hint = "  Send or clear your message to answer · ctrl+s to stash"
            low += ["", " tab to amend · esc to cancel" if has_keys else hint]
        if self.has_panel:
            low, x, y = ["▔" * width, "  Usage", "", "  ←/→ to switch · esc to close"], 0, 0
        elif has_keys:
            x, y = 1, height - 2 - len(CHOICES) + self.selected
        else:
            rows, x = self.box(width)
            low, y = low + rows, height - 3
        rows = (top + [""] * (height - len(top) - len(low)) + low)[-height:]
        body = "".join(f"\x1b[{i + 1}H\x1b[2K{row}" for i, row in enumerate(rows))
        if self.args.no_colour:
            body = body.replace(GREY, "").replace(DIM, "")
        return f"{body}\x1b[{y + 1};{x + 1}H"

    def listen(self):
        """Take signals from now on. Gives a descriptor that wakes `select` when one comes."""
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake)
        of_person = signal.SIGUSR2, signal.SIGURG, signal.SIGALRM
        for number in (signal.SIGUSR1, *of_person, signal.SIGWINCH):
            signal.signal(number, lambda number, _: self.signals.append(number))
        return woken

    def run(self, woken):
        decoder, shown = codecs.getincrementaldecoder("utf-8")("replace"), None
        deadline = time.monotonic() + self.args.start_delay
        while select.select([0], [], [], max(0, deadline - time.monotonic()))[0]:
            self.log("bytes", hex=self.read().hex())  # lost: there is no frame yet
        print("\x1b[?1049h\x1b[?2004h" + "\x1b[?25l" * self.claude, end="")
        while True:
            while self.signals:
                self.obey(self.signals.pop(0))
            self.advance()
            self.publish()
            if (frame := self.frame()) != shown:
                print(shown := frame, end="", flush=True)
            has_timer = PARTIAL_KEY.fullmatch(self.pending) or (self.turn and not self.dialogs)
            has_timer = (
                has_timer or self.calling or self.beside or self.put_back or self.args.popup_lag
            )
            has_timer = has_timer or self.late_enters or self.asking
            ready = select.select([0, woken], [], [], TICK if has_timer else IDLE_TICK)[0]
            if woken in ready:
                os.read(woken, 64)
            if data := self.read() if 0 in ready else b"":
                self.log("bytes", hex=data.hex())
            self.feed(decoder.decode(data), quiet=not ready)

    def read(self):
        if not (data := os.read(0, 65536)):
            raise SystemExit
        return data


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("logfile")
    add("prompt", nargs="?", help="its first message")
    add("--resume", help="the id of a conversation")
    add("--steer", default="", help="MOCK: words for its first turn, which do not show")
    add("--steered-by", type=Path, help="a file of such words for its next turn, which uses it up")
    add("--reacts", help="MOCK: words for each turn that a message from surrogate itself begins")
    add("--put-back", action="store_true", help="Escape returns the turn's message to the box")
    add("--style", choices=["claude", "boxed", "ruled"], default="claude")
    add("--start-delay", type=float, default=0, help="seconds of lost input before the first frame")
    add("--paste-delay", type=float, default=0, help="seconds before a paste is drawn")
    add("--blank-after-submit", type=float, default=0, help="seconds of empty screen")
    add("--draw-lag", type=float, default=0, help="seconds from a submit to its frame")
    add("--submit-lag", type=float, default=0, help="seconds from reading Enter to acting on it")
    add("--popup-lag", type=float, default=0, help="seconds for which the popup lists everything")
    add("--eat-enters", type=int, default=0, help="ignore this many Enters at the box")
    add("--reject", default="", help="a hook rejects each message that holds this word")
    add("--suggestion", default="", help="text that an empty box shows")
    add("--no-colour", action="store_true", help="as under NO_COLOR")
    add("--vim", action="store_true", help="the first Escape only leaves insert mode")
    add("--submit-key", help="these bytes submit, and Enter makes a new line")
    add("--dialog-on-paste", action="store_true", help="open a dialog after the first paste")
    add("--modal", action="store_true", help="as in Codex, a dialog replaces a box that holds text")
    add("--working", default="esc to interrupt", help="the boxed style's sign of work")
    add("--hook", help="the launcher of surrogate's hook")
    add("--no-reply", action="store_true", help="its hook cannot approve a call")
    add("--draws-early", action="store_true", help="a dialog shows while its hook still runs")
    add("--evidence", action="store_true", help="number the dialogs, and log when each opened")
    add("--asks-in-turn", action="store_true", help="the dialog of SIGUSR1 waits for a turn")
    agent, saved = Agent(parser.parse_intermixed_args()), termios.tcgetattr(0)
    woken = agent.listen()
    Path(agent.args.logfile).touch()
    tty.setraw(0, termios.TCSANOW)
    try:
        agent.run(woken)
    finally:
        agent.state.unlink(missing_ok=True)
        with contextlib.suppress(OSError, termios.error):  # the terminal may be gone
            print("\x1b[?2004l\x1b[?1049l\x1b[?25h", end="", flush=True)
            termios.tcsetattr(0, termios.TCSANOW, saved)


if __name__ == "__main__":
    main()
