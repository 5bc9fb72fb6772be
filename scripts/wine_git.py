"""The machine's own git, for programs under Wine, which can neither wait for a Linux program nor pipe to it.

wine_git.c is the other end. Calls come over loopback with this run's key, and paths must be on drive Z.
"""

import os
import re
import secrets
import selectors
import socket
import socketserver
import struct
import subprocess
from contextlib import ExitStack, suppress
from threading import Thread

KEY = secrets.token_hex(16)
LONGEST_TEXT = 1 << 16
# Git's settings lie in the caller's home folder, which Wine has, and never in the real user's.
PASSED_ON = ("GIT_", "XDG_", "LC_", "LANG", "TZ")


def for_linux(text: str) -> str:
    if re.search(r"(?i)\bz:[\\/]", text):
        return re.sub(r"(?i)(?:(?<=file://)/)?\bz:(?=/)", "", text.replace("\\", "/"))
    return text.replace("hooksPath=nul", "hooksPath=/dev/null")


class Call(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(ConnectionError, struct.error):  # the caller was killed
            if secrets.compare_digest(self.text().encode(), KEY.encode()):
                self.run_git(self.text(), self.texts(), dict(one.partition("=")[::2] for one in self.texts()))

    def number(self) -> int:
        return struct.unpack("<I", self.request.recv(4, socket.MSG_WAITALL))[0]

    def text(self) -> str:
        size = min(self.number(), LONGEST_TEXT)
        return for_linux(
            self.request.recv(size, socket.MSG_WAITALL).decode("utf-16-le", "replace") if size else ""
        )

    def texts(self) -> list[str]:
        return [self.text() for _ in range(self.number())]

    def run_git(self, folder: str, arguments: list[str], variables: dict[str, str]) -> None:
        env = {name: value for name, value in variables.items() if name.startswith(PASSED_ON)}
        env |= {"HOME": variables.get("HOME") or variables["USERPROFILE"], "PATH": os.environ["PATH"]}
        streams = {"stdin": self.request, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with (
            subprocess.Popen(["git", *arguments], cwd=folder, env=env, **streams) as git,
            ExitStack() as if_killed,
            selectors.DefaultSelector() as waiting,
        ):
            if_killed.callback(git.terminate)
            waiting.register(git.stdout, selectors.EVENT_READ, 1)
            waiting.register(git.stderr, selectors.EVENT_READ, 2)
            while waiting.get_map():
                if not (ready := waiting.select(1)):
                    self.request.sendall(struct.pack("<ii", 1, 0))  # which fails once git.exe is gone
                for stream, _ in ready:
                    if not (data := os.read(stream.fd, 60_000)):
                        waiting.unregister(stream.fileobj)
                        continue
                    # Git for Windows would print an absolute path with its drive.
                    if stream.data == 1 and {"config", "rev-parse", "--get-url"}.intersection(arguments):
                        data = re.sub(rb"(?m)^/(?!dev/null)", b"Z:/", data)
                    self.request.sendall(struct.pack("<ii", stream.data, len(data)) + data)
            if_killed.pop_all()
        self.request.sendall(struct.pack("<ii", 0, git.returncode))
        # Closing with input unread would take the exit code with it.
        while self.request.recv(1 << 16):
            pass


def serve() -> dict[str, str]:
    """Answer calls until this process ends, and return the variables by which git.exe finds us."""
    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Call)
    server.daemon_threads = True
    Thread(target=server.serve_forever, daemon=True).start()
    return {"WINE_GIT_PORT": str(server.server_address[1]), "WINE_GIT_KEY": KEY}
