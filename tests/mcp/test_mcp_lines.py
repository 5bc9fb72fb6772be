"""What a client gets for lines that are no single, sound request."""

import json
import subprocess

import pytest

PING = '{"jsonrpc": "2.0", "id": %s, "method": "ping"}'
NOTICE = '{"jsonrpc": "2.0", "method": "notifications/initialized"}'


def outcome(reply):
    if isinstance(reply, list):
        return [outcome(one) for one in reply]
    return reply["id"], reply["error"]["code"] if "error" in reply else "ok"


@pytest.mark.slow
def test_every_line_that_may_wait_for_a_reply_gets_one(uams):
    expected = {
        "hello": (None, -32700),
        (PING % 1)[:-3]: (1, -32700),
        "[" * 100_000: (None, -32700),
        f"[{PING % 2}, {NOTICE}, {PING % json.dumps('b')}, 7]": [(2, -32600), ("b", -32600), (None, -32600)],
        f"[{NOTICE}]": None,
        "": None,
        "[]": (None, -32600),
        '{"jsonrpc": "2.0", "id": 3}': (3, -32600),
        '{"id": 4, "method": 5}': (4, -32600),
        PING % 5: (5, "ok"),
    }
    replies = list(filter(None, expected.values()))
    with subprocess.Popen([*uams.command, "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        server.stdin.writelines(f"{line}\n".encode() for line in expected)
        server.stdin.flush()
        assert [outcome(json.loads(server.stdout.readline())) for _ in replies] == replies
