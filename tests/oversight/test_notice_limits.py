"""What Apprise would post to real services. Its requests are caught, so nothing is sent."""

import json
import re

import apprise
import pytest
import requests

from surrogate.oversight import apprise_call

LINK = "http://127.0.0.1:7777/sessions/calm-fox"
SERVICES = {
    "pushover": (f"pover://{'u' * 30}@{'t' * 30}", "message", 1024),
    "discord": (f"discord://{'1' * 18}/{'t' * 64}", "content", 2000),
    "mattermost": (f"mmost://127.0.0.1/{'t' * 26}", "text", 4000),
    "slack": (f"slack://T{'1' * 8}/B{'1' * 8}/{'t' * 24}", "attachments", 35000),
}


@pytest.fixture
def posted(monkeypatch):
    def caught(session, method, url, data=None, **options):
        bodies.append(data if isinstance(data, dict) else json.loads(data))
        response = requests.Response()
        response.status_code, response._content = 200, b"ok"
        return response

    def post(service, title, text):
        url, field, _ = SERVICES[service]
        assert apprise_call.send(apprise.Apprise(url), title, f"{text}\n{LINK}")
        [body] = bodies
        return str(body[field])

    bodies = []
    monkeypatch.setattr(requests.Session, "request", caught)
    return post


@pytest.mark.parametrize("service", ["pushover", "discord", "mattermost"])
@pytest.mark.parametrize("word", ["plain ", "*_<&>_* ", "日本語 "])
def test_a_long_notice_is_cut_to_the_services_limit_and_keeps_its_link(posted, service, word):
    sent = posted(service, "10 events in 10 sessions", "\n".join([f"first {word * 80}"] * 10))
    assert len(sent) <= SERVICES[service][2] and "first" in sent
    assert sent.replace("\\", "").endswith(LINK)


@pytest.mark.parametrize("service", ["discord", "mattermost", "slack"])
def test_a_sessions_text_pings_nobody(posted, service):
    mentions = "@everyone x@here @channel <@123> <@&45> <!channel> <users/all>"
    sent = posted(service, "@all (agent@build) needs a person", f"look {mentions}")
    assert "look" in sent and "agent@build" in sent
    assert not re.search(r"@(everyone|here|channel|all|&?\d)|<(!|users)", sent)
