"""The fake agent, with the model's questions and plans drawn and worked as in Claude Code.

After `install`, `asking(DATABASE, CHECKS)` and `planning("text")` give the word for a message. The
agent logs `answers`, with a list for each question's text, or `plan`, with the label or feedback.
"""

import json
import os
import sys
from pathlib import Path


def _part(header, question, multiple, **options):
    listed = [{"label": label, "description": said} for label, said in options.items()]
    return {"header": header, "question": question, "multiSelect": multiple, "options": listed}


DATABASE = _part("Database", "Which database?", False, Postgres="Needs a server", SQLite="One file")
CHECKS = _part("Checks", "Which checks?", True, Lint="Runs ruff", Types="Runs mypy", Unit="Pytest")
PLAN_CHOICES = ["Yes, and use auto mode", "Yes, manually approve edits"]
REVIEW_CHOICES = ["Submit answers", "Cancel"]


def asking(*parts):
    return _word("AskUserQuestion", questions=parts)


def planning(plan):
    return _word("ExitPlanMode", plan=plan)


def editing(path, old, new):
    return _word("Edit", file_path=str(path), old_string=old, new_string=new)


def _word(tool, **given):
    return f"MOCK:TOOL=x MOCK:CALL={json.dumps([tool, given]).encode().hex()}"


def install(world):
    """Make this the agent that `world.agent()` and `world.hooked_agent()` start."""
    folder = str(Path(__file__).parent)
    run = f"import sys; sys.path[0] = {folder!r}; import questioning_agent as q; q.main()"
    world.script("claude", run, sys.executable)


class Page:
    """One list. Its rows are the options, the free answer, and with ticks a button."""

    def __init__(self, question, options, header="", multiSelect=False, free="Type something else"):
        self.question, self.header, self.multiple, self.free = question, header, multiSelect, free
        self.options = [{"label": each} if isinstance(each, str) else each for each in options]
        self.marked, self.ticked, self.text = 0, set(), ""

    @property
    def is_in_field(self):
        return bool(self.free) and self.marked == len(self.options)

    def key(self, key):
        """Take a key. This gives the answer, once there is one."""
        count = len(self.options)
        if key[-1] in "AB" and key[0] == "\x1b":
            step = 1 if key[-1] == "B" else -1
            self.marked = (self.marked + step) % (count + bool(self.free) + self.multiple)
        elif self.is_in_field and key.isprintable():
            self.text += key
        elif self.multiple and self.marked < count and key in " \r":
            self.ticked ^= {self.marked}
        elif key == "\r" and self.multiple and self.is_in_field:
            self.marked += 1
        elif key == "\r":
            chosen = sorted(self.ticked if self.multiple else {self.marked} - {count})
            typed = [self.text] if self.text and (self.multiple or self.is_in_field) else []
            return [*(self.options[n]["label"] for n in chosen), *typed]
        return None

    def rows(self, wrap, width, button):
        rows = [f"  {row}" for row in wrap(self.question, width - 4)]
        entries = [(each["label"], each.get("description")) for each in self.options]
        for n, (label, said) in enumerate(
            entries + [(self.text or self.free, "")] * bool(self.free)
        ):
            is_ticked = n in self.ticked or (n == len(entries) and self.text)
            tick = f"[{'✔' if is_ticked else ' '}] " * self.multiple
            start = f"  {' ❯'[n == self.marked]} {n + 1}. {tick}"
            first, *rest = wrap(label, width - len(start) - 2)
            rows += [
                start + first,
                *(" " * len(start) + row for row in [*rest, *filter(None, [said])]),
            ]
        return rows + [f"  {' ❯'[self.marked > len(entries)]}    {button}"] * self.multiple


def main():
    import fake_agent

    class QuestioningAgent(fake_agent.Agent):
        call, pages, answers = None, (), None

        def ask(self, name, at_key=False):
            word = name == "x" and fake_agent.option("CALL", self.steering)
            self.call = word and json.loads(bytes.fromhex(word))
            super().ask(f"{self.dialog_count}" if word else name, at_key)

        def start_hook(self, event, name=None, **fields):
            if name and self.call:
                tool, given = self.call
                fields.update(tool_use_id=f"toolu_{name}", tool_name=tool, tool_input=given)
                name = None
            return super().start_hook(event, name, **fields)

        def open_dialog(self, name, at_key=False):
            if not self.call:
                return super().open_dialog(name, at_key)
            tool, given = self.call
            call = {"type": "tool_use", "id": f"toolu_{name}", "name": tool, "input": given}
            self.record("assistant", [call], "tool_use")
            self.dialogs.append(name)
            self.answers, self.pages = {}, [Page(**part) for part in given.get("questions", ())]
            if "plan" in given:
                free = "Tell Claude what to change"
                self.pages = [Page("Would you like to proceed?", PLAN_CHOICES, free=free)]
            elif len(self.pages) > 1:
                self.pages.append(Page("", REVIEW_CHOICES, "Submit", free=""))

        def close_dialog(self, declined):
            super().close_dialog(declined)
            self.call, self.pages = None, ()

        @property
        def page(self):
            return self.pages[len(self.answers)] if self.pages and not self.text else None

        def paste(self, text):
            if not self.page:
                super().paste(text)
            elif self.page.is_in_field:
                self.page.text += text

        def key(self, key, in_burst):
            if not (page := self.page):
                return super().key(key, in_burst)
            if self.swapping and fake_agent.ARROW.fullmatch(key):
                self.swapping = None
                return self.replace_dialog(at_key=True)
            answer = page.key(key)
            if key == "\x1b" or (answer == ["Cancel"] and not page.free):
                return self.answer(len(fake_agent.CHOICES))
            if answer and page.free:
                self.answers[page.question] = answer
            if answer and page is self.pages[-1]:
                if "plan" in self.call[1]:
                    self.log("plan", answer=answer[0])
                else:
                    self.log("answers", answers=self.answers)
                self.close_dialog(declined=False)
                self.advance()

        def plan_rows(self, page, width):
            plan = [f"   {row}" for row in fake_agent.wrap(self.call[1]["plan"], width - 4)]
            rows = [f" {row}" for row in page.rows(fake_agent.wrap, width - 1, "")]
            rows += [" " * 8 + "shift+tab to approve with this feedback", ""]
            return [*plan, "  " + "─" * (width - 4), *rows, "   ctrl+g to edit · esc to cancel"]

        def question_rows(self, page, width):
            if not page.free:
                page.question = "\n".join(f"{q} {', '.join(a)}" for q, a in self.answers.items())
            tabs, button = f"· {page.header}", "Submit"
            if len(self.pages) > 1:
                marks = {page: "\x1b[7m"}
                tabs = " ".join(f"{marks.get(p, '')} {p.header} \x1b[0m" for p in self.pages)
                button = "Next"
            enter = "submit · ctrl+g to edit" if page.is_in_field else "select"
            hint = f"  ↑/↓ to navigate · enter to {enter} · esc to cancel"
            rows = page.rows(fake_agent.wrap, width, button)
            return ["─" * width, f"  Ask {tabs}", "", *rows, "", hint]

        def frame(self):
            if self.call and self.call[0] == "Edit":  # It has the choices of a command's dialog.
                asks = f"make this edit to {Path(self.call[1]['file_path']).name}?"
                return super().frame().replace("Bash command", "Edit").replace("proceed?", asks)
            if not (page := self.page):
                return super().frame()
            width, height = os.get_terminal_size()
            rows = (self.plan_rows if "plan" in self.call[1] else self.question_rows)(page, width)
            if len(rows) > height:
                rows[-2] = f" ↑ {len(rows) - height} more lines"
            rows = ([""] * height + rows)[-height:]
            return "".join(f"\x1b[{y + 1}H\x1b[2K{row}" for y, row in enumerate(rows))

    fake_agent.Agent = QuestioningAgent
    fake_agent.main()
