"""Helpers that several test files use."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from uams_hybrid.resident import client
from uams_hybrid.store import protocol
from uams_hybrid.store.root import root_key

COMMAND = [sys.executable, "-m", "uams_hybrid"]


class Cli:
    def __init__(self, root=None, command=COMMAND):
        self.command = [*command, *(["--uams-root", str(root)] if root else [])]

    def run(self, *arguments, env=None, **options):
        """Return the finished process, with its output as text."""
        return subprocess.run(
            [*self.command, *map(str, arguments)],
            capture_output=True,
            encoding="utf-8",
            env=os.environ | (env or {}),
            timeout=600,
            **options,
        )

    def __call__(self, *arguments, **options):
        """Return the JSON of a command that must succeed and leave the error stream empty."""
        process = self.run(*arguments, **options)
        assert (process.returncode, process.stderr) == (0, "")
        return json.loads(process.stdout)

    def refused(self, *arguments, **options):
        """Return the reason of a command that must be refused with one line."""
        process = self.run(*arguments, **options)
        assert (process.returncode, process.stdout) == (2, ""), process.stderr
        assert len(process.stderr.splitlines()) == 1, process.stderr
        return process.stderr


def bodies(result):
    """Return the bodies in a result of the library or of the command."""
    entries = result["entries"] if isinstance(result, dict) else result.to_json()["entries"]
    return [entry["body"] for entry in entries]


def drop(root, path, content):
    """Put a file into a root as a person would."""
    file = root / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return file


def json_lines(path, records):
    path.write_text("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records), "utf-8")
    return path


def snapshot(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def configure(root, table, **settings):
    """Set keys in a table of a root's uams.toml."""
    path = root / "uams.toml"
    lines = [line for line in path.read_text("utf-8").splitlines() if line.partition(" =")[0] not in settings]
    at = lines.index(f"[{table}]") + 1
    lines[at:at] = [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
    path.write_text("\n".join(lines) + "\n", "utf-8")


def worker_pid(root):
    """Return the process id of the root's model worker, if one is listening."""
    return _listener(protocol.Endpoint(root_key(root)))


def resident_pid(root):
    return _listener(client.endpoint_of(root))


def _listener(address):
    connected = address.connect()
    if connected is None:
        return None
    connected[0].close()
    return protocol.read(address.card).get("pid")


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result
