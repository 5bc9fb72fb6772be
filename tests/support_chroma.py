"""A real `chroma run` on loopback."""

import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from support import eventually

from uams_hybrid import config
from uams_hybrid.index.semantic.chroma_api import ChromaError, ChromaServer


class RunningChroma:
    def __init__(self, folder):
        self.folder = folder
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.api = ChromaServer(self.url, None, "")
        self.start()

    def start(self):
        command = shutil.which("chroma", path=Path(sys.executable).parent) or "chroma"
        self.process = subprocess.Popen(
            [command, "run", "--path", self.folder, "--host", "127.0.0.1", "--port", str(self.port)],
            stdout=subprocess.DEVNULL,
        )
        eventually(self._answers)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def counts(self):
        return {collection.name: len(collection.ids()) for collection in self.api.collections()}

    def _answers(self):
        assert self.process.poll() is None, "Chroma did not start"
        with suppress(ChromaError):
            return self.api.clock()


def use_chroma(url, token=None, more=""):
    """Name a server in the config of the test's own user."""
    path = config.user_config_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        f'[semantic]\nchroma_url = "{url}"\n{more}' + (f'chroma_token = "{token}"\n' if token else "")
    )
