"""The real `uams` command in a forked process: by itself, as a hook, and as either server."""

import http.client
import json
import sys
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Any

from .children import PATIENCE_SECONDS, Child, Fault, apart, require


class Refusal(Fault):
    """An orderly no, with its reason."""


def _command(root: Path, *arguments: str) -> None:
    from uams_hybrid.cli import main

    if arguments[0] == "hook":
        # Its deadline is not meant for many interpreters that start at once, as they must on Windows.
        import_module("uams_hybrid.hooks.handling")
    sys.argv = ["uams", *arguments, "--uams-root", str(root)]
    main()


class Cli:
    def __init__(self, root: Path) -> None:
        self.root = root

    def __call__(self, *arguments: str) -> Any:
        with Child(lambda: _command(self.root, *arguments)) as child:
            printed, errors = child.rest(), child.errors()
        if child.code == 2 and len(errors.splitlines()) == 1:
            raise Refusal(errors)
        require((child.code, errors) == (0, ""), f"uams {arguments[0]} ended with {child.code}: {errors}")
        return json.loads(printed)

    def search(self, query: str) -> Any:
        return self("search", query)

    def write(self, body: str, subject: str | None = None, supersedes: str | None = None) -> Any:
        flags = ["--subject", subject] if subject else []
        flags += ["--supersedes", supersedes] if supersedes else []
        return self("write", "--title", "Note", "--body", body, *flags)

    def hook(self, session: str, event: str, **fields: str) -> str:
        """Return what the hook gives the model."""
        payload = {"hook_event_name": event, "session_id": session, "cwd": str(Path.home()), **fields}
        with Child(lambda: _command(self.root, "hook")) as child:
            child.send(json.dumps(payload).encode())
            child.close_input()
            printed = child.rest()
            require(child.code == 0, f"a hook ended with {child.code}")
        return printed.decode()


class _Server(Child):
    def call(self, name: str, **arguments: object) -> Any:
        raise NotImplementedError

    def search(self, query: str, **options: object) -> Any:
        return self.call("search", query=query, **options)


class Mcp(_Server):
    """`uams mcp`, spoken to in plain JSON-RPC."""

    def __init__(self, root: Path) -> None:
        super().__init__(lambda: _command(root, "mcp"))
        self._numbers = count()
        client = {"name": "faults", "version": "1"}
        self._ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self.send(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')

    def call(self, name: str, **arguments: object) -> Any:
        result = self._ask("tools/call", name=f"uams_{name}", arguments={"detail": "detail"} | arguments)
        if result.get("isError"):
            raise Refusal(result["content"][0]["text"])
        return json.loads(result["content"][0]["text"])

    def write(self, body: str, subject: str | None = None, supersedes: str | None = None) -> Any:
        return self.call("write", title="Note", body=body, subject=subject, supersedes=supersedes)

    def _ask(self, method: str, **parameters: object) -> Any:
        request = {"jsonrpc": "2.0", "id": next(self._numbers), "method": method, "params": parameters}
        self.send(json.dumps(request).encode() + b"\n")
        answer = json.loads(self.line())
        require("result" in answer, f"uams mcp answered {answer}: {self.errors()}")
        return answer["result"]


class Http(_Server):
    """`uams serve` on a free port of loopback."""

    def __init__(self, root: Path) -> None:
        from uams_hybrid.server.tokens import Tokens

        self._token = apart(lambda: Tokens(root).create("ann", "write", None, 1).token)
        super().__init__(lambda: _command(root, "serve", "--port", "0"))
        self._port = int(json.loads(self.line())["url"].rpartition(":")[2])

    def call(self, name: str, **arguments: object) -> Any:
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {self._token}"}
        connection = http.client.HTTPConnection("127.0.0.1", self._port, timeout=PATIENCE_SECONDS)
        try:
            connection.request("POST", f"/api/{name}", json.dumps(arguments), headers)
            response = connection.getresponse()
            answer = response.read()
        except OSError as error:
            self.kill()
            raise Fault(f"uams serve is gone ({error}), with {self.code}: {self.errors()}") from None
        finally:
            connection.close()
        require(response.status == 200, f"uams serve answered {answer!r}: {self.errors()}")
        return json.loads(answer)

    def write(self, body: str) -> Any:
        return self.call("write", title="Note", body=body)


def require_hit(face: Cli | _Server, word: str) -> Any:
    result = face.search(word)
    hits = [hit for hit in result["entries"] if word in hit["body"]]
    require(len(hits) == 1, f"{type(face).__name__} has {len(hits)} hits for {word}; {result['warnings']}")
    return result
