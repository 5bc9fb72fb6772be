"""Hooks with a server that takes its time."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from support_hooks import Session

from uams_hybrid.hooks import Deadline, remote
from uams_hybrid.hooks.handling import handle
from uams_hybrid.remote.membership import Membership


@pytest.fixture
def server(monkeypatch):
    """It answers each method after its `delays`, or with None never."""
    state, stopped = SimpleNamespace(asked=[], delays={}), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            state.asked.append(method := self.path.rpartition("/")[2])
            self.rfile.read(int(self.headers["Content-Length"]))
            if not stopped.wait(state.delays.get(method, 0)):
                self.send_response(200)
                self.end_headers()
                answer = {"text": f"<{method}>", "entryIds": [], "reasons": [], "triggers": [], "rules": []}
                self.wfile.write(json.dumps(answer).encode())

        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("UAMS_TOKEN", "umpcap.x")
    monkeypatch.setattr(Membership, "has", lambda *_: True)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        state.url = f"http://127.0.0.1:{http.server_port}"
        yield state
        stopped.set()
        http.shutdown()


@pytest.fixture
def session(server, home):
    class Hooked(Session):
        def printed(self, payload):
            return handle(payload, self.agent, {"--server": server.url}, Deadline(3600))

    return Hooked(None, home)


def test_a_brief_that_timed_out_stops_no_reminder_and_comes_later(server, session, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(remote, "_BRIEF_SECONDS", 0.02)
        server.delays["brief"] = None
        assert session.start() == ""
        assert [session.prompt(f"Question {number}") for number in range(3)] == ["<remind>"] * 3
    server.delays.clear()
    assert session.prompt("Question 3") == "<brief>\n<remind>"
    assert session.prompt("Question 4") == "<remind>"
    assert server.asked.count("brief") == 4


def test_a_brief_may_take_longer_than_a_connection(server, session, monkeypatch):
    monkeypatch.setattr(remote, "_CONNECT_SECONDS", 0.2)
    server.delays["brief"] = 0.3
    assert session.start() == "<brief>"


def test_a_slow_capture_stops_no_reminder_and_is_repeated(server, session, monkeypatch):
    call = remote.Client.call

    def impatient(client, method, *arguments):
        client.timeout = 0.02 if method in server.delays else client.timeout
        return call(client, method, *arguments)

    monkeypatch.setattr(remote.Client, "call", impatient)
    session.start()
    server.delays["capture"] = None
    assert session.prompt("One") == "<remind>"
    server.delays.clear()
    session.prompt("Two")
    assert server.asked.count("capture") == 3


def test_a_server_that_hangs_costs_one_wait_a_hook_until_it_answers(server, session, monkeypatch):
    session.start()
    with monkeypatch.context() as patch:
        waits = []

        def hang(client, method, *arguments):
            waits.append(client.timeout)
            raise remote.SlowError("no answer")

        patch.setattr(remote.Client, "call", hang)
        assert [session.prompt("One"), session.prompt("Two")] == ["", ""]
        assert waits == [2.5, 2.5, 1.5]
    assert session.prompt("Three") == "<remind>"
