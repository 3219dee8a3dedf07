"""Each kind of question and plan is answered on the real agents, by what reaches their model."""

import json
import re
import sys

import pytest
from support.rig import RIG, call, say
from support.world import eventually

pytestmark = pytest.mark.agents

TIMEOUT = 90
DATABASE = "Database", "Which database?", {"Postgres": "Needs a server", "SQLite": "One file"}
CHECKS = (
    "Checks",
    "Which checks?",
    {name: f"Runs {name}" for name in ("Lint", "Types", "Unit", "Docs")},
)
LONG = " ".join(f"word{n}" for n in range(400))
TOOLS = {
    "claude": ("AskUserQuestion", "multiSelect"),
    "codex": ("request_user_input", None),
    "gemini": ("ask_user", "multiSelect"),
    "opencode": ("question", "multiple"),
}


class Asker:
    """A real agent, whose model asks what a test tells it to."""

    def __init__(self, rig, agent, is_hooked=False, *arguments):
        self.rig, self.agent, self.told = rig, agent, 0
        start = rig.hooked if is_hooked else rig.real
        start(agent, agent, *arguments, *(["-e", str(RIG / "pi-ask.ts")] if agent == "pi" else []))
        if agent == "codex":  # Its model may ask only in plan mode.
            self.turn("MOCK:SAY=Ready")  # It drops the key in its first moments.
            rig.press(agent, "\x1b[Z")
            rig.shows(agent, "Plan mode")

    def turn(self, word):
        self.rig.ok("type", "--wait", self.agent, word)

    def dialog_for(self, word, asks):
        eventually(lambda: self.rig.status(self.agent) == "idle", TIMEOUT)
        self.told = len(self.rig.tool_results())
        self.rig.ok("type", self.agent, word)

        def drawn():
            dialog = self.rig.ok("read", self.agent).get("dialog", {})
            return dialog.get("asks") == asks and dialog

        return eventually(drawn, TIMEOUT)

    def ask(self, *parts):
        if self.agent == "pi":
            ((_, text, options),) = parts
            more = {"options": [*options]} if options else {}
            return self.dialog_for(call("ask", question=text, **more), "question")
        tool, several = TOOLS[self.agent]
        asked = []
        for header, text, options in parts:
            listed = [{"label": label, "description": said} for label, said in options.items()]
            part = {"question": text, "header": header, "options": listed}
            part |= {several: options is CHECKS[2]} if several else {"id": header}
            if self.agent == "gemini":
                part["type"] = "choice" if options else "text"
            asked.append(part)
        return self.dialog_for(call(tool, questions=asked), "question")

    def answer(self, dialog, *words):
        return self.rig.ok("answer", self.agent, "--dialog", dialog["id"], *words)

    def is_bad(self, dialog, *words):
        done = self.rig.surrogate("--json", "answer", self.agent, "--dialog", dialog["id"], *words)
        return (done.code, done.json["delivery"]) == (2, "none")

    def submit(self, result):
        """Confirm the review page, if the agent has one."""
        if review := result.get("dialog"):
            assert (review["asks"], review["choices"][0]["label"]) == ("question", "Submit answers")
            assert "dialog" not in self.answer(review, "1")

    def heard(self):
        return eventually(lambda: self.rig.tool_results()[self.told :], TIMEOUT)[-1]


def named(heard, part):
    return [label for label in part[2] if label in heard]


@pytest.mark.parametrize("is_hooked", [False, True], ids=["unhooked", "hooked"])
def test_one_choice_and_a_free_answer(rig_on_each_host, agent, is_hooked):
    asker = Asker(rig_on_each_host, agent, is_hooked)
    dialog = asker.ask(DATABASE)
    shown = {choice["label"]: choice.get("description") for choice in dialog["choices"]}
    assert shown == (dict.fromkeys(DATABASE[2]) if agent == "pi" else DATABASE[2])
    assert (dialog["text"], bool(dialog.get("takes_text"))) == (DATABASE[1], agent != "pi")
    assert asker.is_bad(dialog, "3") and asker.is_bad(dialog, "1,2") and asker.is_bad(dialog, "yes")
    assert "dialog" not in (done := asker.answer(dialog, "sqlite")), str(done)
    assert named(asker.heard(), DATABASE) == ["SQLite"]

    parts = [("Name", "Which name?", {})] if agent in ("pi", "gemini") else []
    for part in parts + [DATABASE] * (agent != "pi"):
        for text in ("1", "/clear !ls\nand see @README \\", LONG[:400], LONG):
            asker.answer(asker.ask(part), "--text", text)
            assert text.replace("\n", " ").rstrip("\\") in asker.heard()
            assert not named(asker.heard(), DATABASE)


@pytest.mark.parametrize("is_hooked", [False, True], ids=["unhooked", "hooked"])
@pytest.mark.parametrize("agent", TOOLS)
def test_several_choices_and_several_parts(rig_on_each_host, agent, is_hooked):
    rig = rig_on_each_host
    asker = Asker(rig, agent, is_hooked)
    switch = {"Yes": "On", "No": "Off"}  # Claude Code takes no two parts with the same text.
    twins = ("Cache", "Use it?", switch), ("Logs", "Use it?" + "?" * (agent == "claude"), switch)
    first = asker.ask(DATABASE, *twins)
    second = asker.answer(first, "--text", "use DuckDB")["dialog"]
    third = asker.answer(second, "No")["dialog"]
    assert len({first["id"], second["id"], third["id"]}) == 3
    assert rig.refused("answer", agent, "1", "--dialog", second["id"]) == "dialog-changed"
    asker.submit(asker.answer(third, "Yes"))
    assert all(word in asker.heard() for word in ("use DuckDB", "No", "Yes"))
    if agent == "codex":  # It has no question with several choices.
        return

    dialog = asker.ask(CHECKS, DATABASE)
    assert dialog["multiple"] and not any(choice.get("checked") for choice in dialog["choices"])
    for key in ("\x1b[B", "\r"):  # A person ticks the second.
        before = rig.screen(agent) if agent != "opencode" else ""
        rig.press(agent, key)
        eventually(lambda before=before: rig.screen(agent) != before)
    eventually(lambda: rig.ok("read", agent)["dialog"]["choices"][1].get("checked"))
    result = asker.answer(dialog, "1,3")
    assert [choice["label"] for choice in result["choices"]] == ["Lint", "Unit"]
    asker.submit(asker.answer(result["dialog"], "1"))
    assert named(asker.heard(), CHECKS) == ["Lint", "Unit"] and "Postgres" in asker.heard()

    # Gemini CLI shows three options at a time, and tells of the others only to its hook.
    last = "Unit" if (agent, is_hooked) == ("gemini", False) else "Docs"
    for text in ("fuzzing", LONG[:400] if agent == "opencode" else LONG):
        dialog = asker.ask(CHECKS)
        assert agent != "opencode" or asker.is_bad(dialog, "--text", LONG)
        asker.submit(asker.answer(dialog, last, "--text", text))
        assert named(asker.heard(), CHECKS) == [last] and text in asker.heard()


def plan_of(asker):
    """Have the model propose a plan, and give its dialog."""
    rig, agent = asker.rig, asker.agent
    if agent == "codex":
        return asker.dialog_for(say("<proposed_plan>\nDo it\n</proposed_plan>"), "plan")
    if agent == "gemini":
        asker.turn(call("write_file", file_path="p.md", content="Do it"))
        return asker.dialog_for(call("exit_plan_mode", plan_filename="p.md"), "plan")
    asker.turn("MOCK:SAY=Ready")
    request = (rig.path / "mock.jsonl.last-main").read_text()
    file = rig.home / re.findall(r"\.claude/plans/[\w-]+\.md", request)[-1]
    file.parent.mkdir(exist_ok=True)
    file.write_text("Do it")
    return asker.dialog_for(call("ExitPlanMode"), "plan")


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini"])
def test_a_plan_is_accepted_with_no_wider_permission(rig, agent):
    asker = Asker(rig, agent)
    if agent == "claude":
        asker.turn(call("EnterPlanMode"))
    elif agent == "gemini":
        asker.answer(asker.dialog_for(call("enter_plan_mode", reason="x"), "permission"), "yes")
        eventually(lambda: rig.status(agent) == "idle", TIMEOUT)
    asker.answer(plan_of(asker), "no")
    eventually(lambda: rig.status(agent) == "idle", TIMEOUT)
    if agent != "codex":
        dialog = plan_of(asker)
        assert rig.refused("answer", agent, "1", "--dialog", dialog["id"]) == "reserved-choice"
        asker.answer(dialog, "--text", "add tests first")
        assert "add tests first" in asker.heard()
        eventually(lambda: rig.status(agent) == "idle", TIMEOUT)
    asker.answer(plan_of(asker), "yes")
    if agent == "codex":
        eventually(lambda: "Implement the plan" in json.dumps(rig.heard()), TIMEOUT)
    else:
        assert "approved" in asker.heard()
    # It has left plan mode, and still asks before it changes anything.
    write = {"claude": "Write", "gemini": "write_file"}.get(agent)
    made = rig.demo / "made"
    word = call(write, file_path=str(made), content="x") if write else "MOCK:TOOL=made"
    asker.answer(asker.dialog_for(word, "permission"), "yes")
    eventually(made.exists, TIMEOUT)


def test_yes_and_no_answer_a_request_for_a_permission(rig, agent):
    asker = Asker(rig, agent)
    for word in ("no", "yes", "no"):  # The last one asks again, so `yes` held for one call only.
        asker.answer(asker.dialog_for(f"MOCK:TOOL={word}", "permission"), word)
    eventually(lambda: rig.status(agent) == "idle", TIMEOUT)
    assert [(rig.demo / name).exists() for name in ("yes", "no")] == [True, False]


def test_yes_and_no_answer_codex_about_an_mcp_tool(rig):
    server = f"mcp_servers.demo={{command='{sys.executable}', args=['{RIG}/mcp_server.py']}}"
    asker = Asker(rig, "codex", False, "-c", server)
    for word in ("no", "yes", "no"):
        wipe = call("mcp__demo.wipe", what=str(rig.demo / word))
        asker.answer(asker.dialog_for(wipe, "permission"), word)
        asker.heard()
    assert [(rig.demo / name).exists() for name in ("yes", "no")] == [True, False]
