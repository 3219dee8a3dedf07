"""Which session a call comes from."""

import os

from support.core import NOWHERE

from surrogate.agents.interface import Daemon
from surrogate.agents.profiles import named
from surrogate.detect import foreground, state
from surrogate.detect.observation import Observation
from surrogate.identity import caller
from surrogate.model.errors import Failed
from surrogate.model.screen import Screen
from surrogate.model.session import Session
from surrogate.model.states import Status


def test_a_thread_is_not_given_to_an_idle_agent_because_its_own_does_not_answer(monkeypatch):
    idle, hung = (Session(NOWHERE, "tmux", n, n, n, pid=os.getpid()) for n in ("idle", "hung"))

    def observe(session):
        if session == hung:
            raise Failed("unresponsive", "it does not answer")
        return Observation(session, Screen(), status=Status.IDLE)

    monkeypatch.setattr(state, "observe", observe)
    monkeypatch.setattr(foreground, "of", lambda root: foreground.Program(profile=named("codex")))
    daemon = Daemon(bool, lambda pid: NOWHERE.home, str, lambda home, thread: "", bool)
    assert caller._sessions_of_thread("1", "codex", daemon, 0, [idle, hung]) == [hung]
