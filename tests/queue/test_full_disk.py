"""The queue on a disk that is really full."""

from contextlib import closing

import pytest
from soak.disk import Disk
from support.world import eventually


def test_a_message_that_expires_on_a_full_disk_is_logged_once_there_is_room(host):
    with closing(Disk(host, messages=1)) as disk:
        if not disk.mounted:
            pytest.skip("only root can mount a small disk")
        agent = host.agent()
        agent.open_dialog()
        sent = host.ok("type", "--queue", "--expires", "4s", "agent", "late")["id"]
        (courier,) = eventually(host.couriers)
        courier.suspend()  # Under load, it could otherwise end the message before the disk is full.
        with disk.full():
            eventually(lambda: host.ok("queue")["messages"][0]["expires_in_seconds"] == 0)
            courier.resume()
            # A note that could not be written has still changed its folder.
            eventually((disk.state / "undelivered").exists)
            courier.kill()
            agent.decline()
            eventually(lambda: host.ok("queue")["count"] == 1 and {*host.couriers()} - {courier})
        eventually(lambda: host.ok("queue")["count"] == 0)
        (note,) = host.ok("queue")["undelivered"]
        assert (note["id"], note["reason"]) == (sent, "expired")
        assert host.ok("audit", "show", sent)["outcome"] == "expired"
        assert [r["reason"] for r in disk.records()].count("expired") == 1
        assert agent.submitted() == [] and host.ok("audit", "verify")["ok"]
