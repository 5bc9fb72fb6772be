"""The real `uams serve` on a free port of loopback, and tokens for it."""

import http.client
import json
import os
import subprocess
from contextlib import chdir, contextmanager
from typing import NamedTuple
from unittest.mock import patch

import pytest
from support import COMMAND, Cli
from support_inprocess import outcome_of

from uams_hybrid import Memory
from uams_hybrid.arguments import HTTP
from uams_hybrid.operations import OPERATIONS
from uams_hybrid.server.tokens import Tokens

COMMON_GROUP = pytest.mark.xdist_group("server")
_COMMON = pytest.StashKey()


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)


class Teammate(Cli):
    """The command with no root named, run in the test's own process."""

    def run(self, *arguments, cwd=".", env=()):
        with chdir(cwd), patch.dict(os.environ, env):
            return subprocess.CompletedProcess(arguments, *outcome_of(*arguments))


class Served:
    """It keeps the home folder that it was made in, so it may outlive a test."""

    def __init__(self, root, *flags, cwd=None):
        self.root, self.port, self.process = root, 0, None
        self.tokens = Tokens(root)
        self._flags, self._cwd, self.env = flags, cwd, dict(os.environ)

    def start(self):
        """Start it; again on the same port after `kill`."""
        arguments = ["serve", "--uams-root", str(self.root), "--port", str(self.port), *self._flags]
        self.process = subprocess.Popen(
            [*COMMAND, *arguments], stdout=subprocess.PIPE, cwd=self._cwd, env=self.env
        )
        self.url = json.loads(self.process.stdout.readline())["url"]
        self.port = int(self.url.rpartition(":")[2])

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    def token(self, user="ann", role="write", projects=(), days=1):
        return self.tokens.create(user, role, projects or None, days).token

    def request(self, verb, path, token=None, body=None, headers=None):
        headers = {"Content-Type": "application/json"} | (headers or {})
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
            connection.request(verb, path, data, headers)
            response = connection.getresponse()
            is_stream = "event-stream" in response.headers.get("Content-Type", "")
            return Reply(response.status, response.headers, "" if is_stream else response.read().decode())
        finally:
            connection.close()

    def call(self, method, token, /, **arguments):
        """Return the JSON of a method of the API that must succeed."""
        reply = self.request("POST", f"/api/{method}", token, arguments)
        assert reply.status == 200, reply.text
        return reply.json

    def refused(self, method, token, /, **arguments):
        """Return the error of one that must not."""
        reply = self.request("POST", f"/api/{method}", token, arguments)
        assert 400 <= reply.status < 500, reply.text
        return reply.json["error"]


@contextmanager
def serving(root, *flags, cwd=None):
    server = Served(root, *flags, cwd=cwd)
    server.start()
    try:
        yield server
    finally:
        server.kill()


def common_server(config, tmp_path_factory):
    """Return the one server of the tests in `COMMON_GROUP`. They keep apart by words and projects."""
    if _COMMON not in config.stash:
        root = tmp_path_factory.mktemp("served").resolve() / "root"
        Memory.init(root)
        server = Served(root, "--allow-host", "Memory.Example.com", "--allow-host", "memory.test")
        server.start()
        config.add_cleanup(server.kill)
        config.stash[_COMMON] = server
    return config.stash[_COMMON]


def limited_to(memory, grant, **options):
    """Return `memory` as a caller of the server has it."""
    return Memory(memory.context.limited_to(grant, **options))


def api_arguments(name):
    """Return the arguments of `POST /api/<name>` by their keys."""
    arguments = OPERATIONS[name].arguments_on(HTTP)
    return {"repository" if one.name == "project_path" else one.name: one for one in arguments}
