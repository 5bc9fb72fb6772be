"""Seeing, correcting, pausing and deleting a session whose memory is on a server."""

import json

import pytest
from support_hooks import Session, repository
from support_inprocess import printed_by
from support_server import COMMON_GROUP, common_server
from support_sync import git

from uams_hybrid.hooks import Deadline
from uams_hybrid.hooks.handling import handle
from uams_hybrid.store import scan

pytestmark = [pytest.mark.slow, COMMON_GROUP]


def test_a_session_on_a_server_is_steered_from_its_own_machine(
    pytestconfig, tmp_path_factory, tmp_path, monkeypatch
):
    server, shop = common_server(pytestconfig, tmp_path_factory), repository(tmp_path / "shop")
    git(shop, "remote", "add", "origin", "git@example.com:acme/steered.git")
    monkeypatch.setattr(scan, "start", lambda *arguments: None)
    monkeypatch.setenv("UAMS_SERVER", server.url)
    monkeypatch.setenv("UAMS_TOKEN", server.token())
    monkeypatch.chdir(shop)
    session = Session(None, shop, name="steered")
    session.printed = lambda payload: handle(payload, "claude", {}, Deadline(3600))

    def uams(*arguments):
        return json.loads(printed_by(*arguments, "--format", "json"))

    uams("join")
    saved = uams("add", "The quokka queue drains at midnight.")["entries"][0]["entryId"]
    assert "midnight" in session.prompt("When does the quokka queue drain?")
    uams("feedback", saved, "--outcome", "wrong")
    reminder = uams("told")["told"][-1]
    assert reminder["prompt"] == "When does the quokka queue drain?"
    assert [(one["reason"], one["state"]) for one in reminder["memories"]] == [
        ("shares: quokka, queue, drain", "wrong")
    ]
    uams("pause", "--session", "steered@ann")
    session.prompt("The wombat is a secret.")
    assert "paused" in uams("status")["warnings"][-1]
    assert uams("delete", "--session", "steered", "--yes")["count"] == 1
    assert uams("told")["count"] == 0
    uams("restore", "steered")
    assert uams("told")["told"][-1]["prompt"]
