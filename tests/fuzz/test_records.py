"""A record that an agent has changed or torn costs that record, and not the call."""

import json
import shutil

import pytest
from support.captures import recorded, stored
from support.rig import AGENTS

from fuzz.mutating import cases, spoilt, torn
from surrogate.detect.transcript import format_named

COLUMNS = ("time_created", "time_updated", "id", "message_id")


def with_one_spoilt(chance, agent, records):
    number = chance.randrange(1, len(records))
    record = records[number]
    if agent != "opencode":
        record = spoilt(chance, record)
    elif chance.random() < 0.8:
        record = {**record, "data": spoilt(chance, record["data"])}
    else:  # SQLite lets any column hold any type.
        record = {**record, chance.choice(COLUMNS): chance.choice([None, "x", 1e300, -1])}
        record = {key: record[key] for key in records[number]}
    return [*records[:number], record, *records[number + 1 :]]


@pytest.mark.parametrize("agent", AGENTS)
def test_a_spoilt_record_hides_at_most_its_own_message(tmp_path, agent):
    def said(transcript):
        return [text for kind, text, _ in transcript.newest_first() if kind == "user"]

    records, home = recorded(agent), tmp_path / "home"
    messages = set(said(stored(home, agent, records)))
    for chance in cases(agent, 150):
        shutil.rmtree(home)
        changed = with_one_spoilt(chance, agent, records)
        transcript = stored(home, agent, changed)
        is_torn = agent != "opencode" and chance.random() < 0.2
        if is_torn:
            transcript.path.write_bytes(torn(chance, transcript.path.read_bytes()))
        odd = [record for record in changed if record not in records]
        events = [event for _, event in transcript.since(0)]
        turn = transcript.last_turn()
        texts = [*(event.text for event in events), transcript.last_words() or ""]
        assert all(isinstance(text, str) for text in texts), odd
        assert json.dumps([turn.reply, turn.failure, texts], ensure_ascii=False).encode(), odd
        assert is_torn or len(messages - set(said(transcript))) <= 1, odd
        assert isinstance(transcript.version()[0], float), odd
        assert isinstance(transcript.began_before(0), bool), odd
        assert isinstance(format_named(agent).id(transcript.path), str), odd
