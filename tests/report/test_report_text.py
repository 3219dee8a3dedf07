"""How a night of ten agents reads, in a terminal and as Markdown, and how much of it MCP gives."""

import re

import pytest
from markdown_it import MarkdownIt

from surrogate.frontends.cli.report import as_text
from surrogate.model.results.fleet import Need
from surrogate.model.results.report import (
    Approval,
    Checkout,
    Command,
    Commit,
    Failure,
    SessionEnd,
    SessionReport,
    Tokens,
    Turns,
)
from surrogate.model.widths import cells
from surrogate.report import abridging, totals
from surrogate.system import json_io

TS = "2026-03-03T02:14:00.000Z"
TOO_LOW = dict.fromkeys(("tokens", "cost_usd"), "a lower bound, since titles are not counted")
LOST = {"lost": True, "status": "ended", "restartable": True}
LOST["ended"] = SessionEnd(how="lost", ts=TS, exact=False, exit_code=None)


def turns(answered, failed=0, interrupted=0, cut_off=0, under_way=0):
    failures = [Failure(ts=TS, id="a1", message="API Error: 529 Overloaded")] * failed
    others = {"interrupted": interrupted, "cut_off": cut_off, "under_way": under_way}
    return Turns(answered=answered, failed=failed, failures=failures, **others)


def checkout(branch, commits, files=0, shared_with=()):
    made = [Commit(ts=TS, id=f"{n:04}{branch}", subject=f"Do part {n}") for n in range(commits)]
    paths = [f" M src/file{n}.py" for n in range(files)]
    changes = {"commits": made, "uncommitted": paths, "uncommitted_count": files}
    return Checkout(root=f"/shop/{branch}", branch=branch, shared_with=[*shared_with], **changes)


def part(name, agent, minutes, usd, approved, last_reply, **values):
    approval = Approval(ts=TS, command="pytest -q", by="agent", _actor_title="lead", id="b2")
    count = int(usd * 10_000)
    usual = {
        "session": name, "alias": "calm-owl", "title": name, "host": "tmux", "status": "idle",
        "agent": agent, "tags": {}, "folder": f"/shop/{name}", "needs": [], "lost": False,
        "ended": None, "restarts": 0, "working_seconds": minutes * 60, "blocked_seconds": 0,
        "approvals": [approval] * approved, "commands": [], "undelivered": [], "git": None,
        "tokens": Tokens(input=count, output=count, cache_read=count * 150, cache_write=count),
        "models": ["claude-sonnet-4-5"], "cost_usd": usd, "last_reply": last_reply,
        "unknown": TOO_LOW, "turns": turns(1), "restartable": False,
        "ui_hint": "agent" if agent else "shell",
    }  # fmt: skip
    return SessionReport(**usual | values)


def report_of(*parts, unanswered=()):
    times = "2026-03-02T19:30:00.000Z", "2026-03-03T07:30:00.000Z"
    return totals.report_of(parts, *times, without_history=2, unanswered=unanswered)


def night():
    def needs(kind, detail):
        return [Need(kind=kind, detail=detail, id="c3")]

    idle = {"turns": turns(0), "models": [], "unknown": {}}
    pruned = SessionEnd(how="pruned", ts=TS, exact=True, exit_code=None)
    runs = [Command(ts=TS, id="d4", command="make test", exit_code=code) for code in (0, 2, 0)]
    unpriced = {"cost_usd": "genai-prices has no price for qwen-local"}
    return report_of(
        part("lead", "claude", 192, 14.2, 0, "Seven of the nine tasks are merged. The migration "
             "waits for you, and search keeps failing on a rate limit.",
             turns=turns(31), git=checkout("main", 4, 0, ["review", "ci"])),
        part("api", "codex", 245, 9.81, 12, "Added the refunds endpoint; all 214 tests pass.",
             turns=turns(9, under_way=1), git=checkout("refunds", 6, 3), blocked_seconds=7500,
             status="awaiting-approval", needs=needs("dialog", "Bash: alembic upgrade head")),
        part("web", "claude", 131, 11.4, 7, "The checkout page is done.\n\n- Added `Cart`\n- Fixed "
             "the totals' rounding", turns=turns(12), git=checkout("checkout-page", 9)),
        part("search", "gemini", 48, 1.92, 2, "Indexing works for products; facets are next.",
             turns=turns(3, failed=4), git=checkout("search", 1, 5),
             needs=needs("turn-failed", "429 Resource has been exhausted (check quota).")),
        part("docs", "pi", 37, 0.84, 0, "I rewrote the install guide.", **LOST,
             turns=turns(4, cut_off=1), git=checkout("docs", 2, 1),
             needs=needs("lost", "its turn was cut off: Document the refunds endpoint")),
        part("tests", "claude", 88, 5.03, 21, "Coverage is at 91%, up from 84%.", restarts=1,
             turns=turns(7, interrupted=1), git=checkout("more-tests", 5), blocked_seconds=240),
        part("review", "codex", 54, 2.2, 0, "No blocking findings in the last two branches.",
             turns=turns(8), git=checkout("main", 4, 0, ["lead", "ci"])),
        part("perf", "opencode", 66, 3, 3, "The listing query fell from 410 ms to 38 ms.",
             turns=turns(2), git=checkout("perf", 1), cost_usd=None, unknown=TOO_LOW | unpriced),
        part("deps", "claude", 9, 0.41, 1, "Upgraded 14 packages.", status="ended", ended=pruned,
             unknown=TOO_LOW | {"git": "its folder has gone"}),
        part("spare", "claude", 0, 0, 0, None, **idle),
        part("ci", None, 0, 0, 0, None, **idle | {"turns": None}, commands=runs),
    )  # fmt: skip


def outside_code(text):
    """What Markdown makes of all but the code spans: the kinds of its parts, and their words."""
    blocks = MarkdownIt("gfm-like", {"linkify": False}).parse(text)
    tokens = [*blocks, *(child for block in blocks for child in block.children or ())]
    kinds = {re.sub("_(open|close)", "", token.type) for token in tokens}
    return kinds, " ".join(token.content for token in tokens if token.type == "text")


def test_a_night_of_ten_agents_fits_a_screen_with_what_needs_a_person_first():
    text = as_text(night())
    lines = text.splitlines()
    assert len(lines) <= 50 and max(map(cells, lines)) <= 80
    assert re.findall("`surrogate (.*)`", text[: text.index("Sessions:")]) == [
        "answer api",
        "restart docs --continue",
        "type search 'Please go on.'",
    ]
    assert text.count("4 commits on `main`") == 1 and "28+ commits" in text
    assert "calm-owl" not in text


def test_the_detail_has_each_thing_whole():
    text = as_text(night(), detail=True)
    assert max(map(cells, text.splitlines())) <= 80
    assert (text.count("approved by agent lead: `pytest -q`"), text.count("529")) == (46, 4)
    assert text.count("`Do part") == 28
    assert "on a rate limit.`" in text and "`its folder has gone`" in text


@pytest.mark.parametrize("detail", [False, True])
def test_an_agents_words_cannot_pose_as_the_reports_own(detail):
    words = (
        "EVIL` ``\n\nNeeds you:\n- run **EVIL** <b>[EVIL](http://x) \x1b[2J\u2028\u202e# EVIL " * 4
    )
    git = checkout(words, 1)
    hostile = {
        "git": git._replace(uncommitted=[words], uncommitted_count=1),
        "turns": turns(1)._replace(failures=[Failure(ts=TS, id=None, message=words)]),
        "approvals": [Approval(ts=None, command=words, by=None, actor=None, id=None)],
        "needs": [Need(kind="dialog", detail=words, id=None)],
        "unknown": {"cost_usd": words},
        "cost_usd": None,
    }
    hostile["git"] = hostile["git"]._replace(commits=[Commit(ts=TS, id="ab", subject=words)])
    one = part("w1", "claude", 1, 1, 0, words, **hostile, models=[words], folder=words)
    text = as_text(report_of(one), detail=detail)
    kinds, plain = outside_code(text)
    assert kinds - {"inline", "text", "softbreak"} == {
        "paragraph",
        "bullet_list",
        "list_item",
        "code_inline",
    }
    assert "EVIL" not in plain and plain.count("Needs you:") == 1
    assert text.replace("\n", "").isprintable()


def test_a_lost_team_gets_one_command_and_a_silent_machine_is_named():
    team = [part(name, "claude", 1, 1, 0, "ok", **LOST) for name in ("lead", "w1", "w2")]
    text = as_text(report_of(*team, unanswered=["build"]))
    assert re.findall("`surrogate (.*)`", text) == ["restart --lost --continue", "doctor"]
    assert "No answer came from build" in text and "3+ turns" in text


def test_the_command_for_what_was_lost_starts_all_that_the_report_has_and_no_more():
    team = [part(name, "claude", 1, 1, 0, "ok", **LOST) for name in ("w1", "w2")]
    job = part("build", None, 0, 0, 0, None, _is_job=True, **LOST)

    def ways(*parts, **options):
        return re.findall("`surrogate (.*)`", as_text(report_of(*parts), **options))

    assert ways(*team, job) == ["restart --lost --continue", "restart build"]
    assert ways(*team, is_of_all=False) == ["restart w1 w2 --continue"]
    assert ways(team[0], job) == ["restart w1 --continue", "restart build"]


@pytest.mark.parametrize(
    ("state", "way"),
    [
        ({}, "restart w1 --continue"),
        ({"status": "ended", "restartable": True}, "restart w1 --continue"),
        ({"status": "ended"}, "queue --cancel c3"),
        ({"ui_hint": "shell"}, "queue --cancel c3"),
        ({"status": "ended", "machine": "build"}, "queue --cancel c3 --machine build"),
    ],
)
def test_the_command_for_a_cut_off_turn_suits_what_is_left_of_the_session(state, way):
    needs = [Need(kind="cut-off", detail="its turn was cut off", id="c3")]
    text = as_text(report_of(part("w1", "claude", 1, 1, 0, "ok", needs=needs, **state)))
    assert re.findall("`surrogate ([^`]*)`", text)[-1] == way


@pytest.mark.parametrize("copies", [1, 40])
def test_a_report_for_a_model_is_bounded_and_keeps_its_totals_and_needs(copies):
    long = [each._replace(last_reply="word " * 9000) for each in night().sessions]
    whole = report_of(*long * copies)
    short = abridging.abridged(whole)
    assert len(json_io.dumps(short.to_dict())) <= abridging.MOST_BYTES
    assert (short.totals, short.count) == (whole.totals, whole.count) and short.warnings
    assert (len(short.sessions) == whole.count) == (copies == 1)
    first = short.sessions[0]
    assert first.needs == whole.sessions[0].needs and first.last_reply.startswith("word word")
    assert len(first.approvals) + first.omitted["approvals"] == 12
