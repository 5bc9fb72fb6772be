"""The proxy configurations and the backup commands of docs/deployment.md, run as they stand there."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPSConnection
from pathlib import Path

import pytest
from support import bodies, eventually
from support_chroma import RunningChroma
from support_server import COMMON_GROUP, common_server, serving
from support_windows import posix_only

from uams_hybrid import Memory
from uams_hybrid.index.semantic.chroma_api import ChromaError, ChromaServer

pytestmark = posix_only("runs the proxies and the shell of a server with POSIX")

PAGE = (
    (Path(__file__).resolve().parents[2] / "docs/deployment.md")
    .read_text("utf-8")
    .replace(".example.com", ".test")
)


def block(language, holding):
    (found,) = (text for text in re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL) if holding in text)
    return found


def program(name):
    return shutil.which(name) or pytest.skip(f"needs {name} on the PATH")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Holds a certificate that this process trusts, for names that lead to loopback."""
    making = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
    names = "-subj /CN=test -addext subjectAltName=DNS:memory.test,DNS:chroma.test"
    subprocess.run([program("openssl"), *f"{making} {names}".split()], cwd=tmp_path, check=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
    look_up = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest, **more: look_up("127.0.0.1", *rest, **more))
    return tmp_path


def caddy(folder, site, port, target):
    text = block("caddyfile", site).replace(" {\n", f":{port} {{\n\ttls cert.pem key.pem\n", 1)
    offline = "{\n\tadmin off\n\tauto_https off\n\tdefault_bind 127.0.0.1\n}\n"
    (folder / "Caddyfile").write_text(offline + re.sub(r"(?<=127.0.0.1:)\d+", str(target), text))
    return ["caddy", "run"]


def nginx(folder, site, port, target):
    text = block("nginx", site).replace("443", f"127.0.0.1:{port}").replace("/etc/ssl/uams", str(folder))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    local = "access_log off;" + "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    alone = "daemon off; master_process off; pid pid; events {}"
    (folder / "nginx.conf").write_text(f"{alone} http {{ {local} {text.replace(':8267', f':{target}')} }}")
    return ["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]


@contextmanager
def proxying(kind, folder, site, target):
    """Yield the proxy's name and port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def listens():
        assert process.poll() is None, "the proxy did not start"
        with socket.socket() as connection:
            return connection.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(kind(folder, site, port, target), cwd=folder) as process:
        try:
            eventually(listens)
            yield f"{site}:{port}"
        finally:
            process.kill()


@pytest.fixture(scope="module")
def served(pytestconfig, tmp_path_factory):
    return common_server(pytestconfig, tmp_path_factory)


@COMMON_GROUP
@pytest.mark.parametrize("kind", [caddy, nginx])
def test_the_page_the_api_and_the_stream_pass_through_the_proxy(served, folder, kind):
    program(kind.__name__)
    with proxying(kind, folder, "memory.test", served.port) as host:
        headers = {"Authorization": f"Bearer {served.token()}", "Origin": f"https://{host}"}
        headers |= {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}

        def send(path, body=None):
            connection = HTTPSConnection(host, timeout=60)
            connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
            response = connection.getresponse()
            assert response.status == 200, response.read()
            return response

        assert b"main.js" in send("/").read()
        assert json.load(send("/.well-known/ump.json"))["endpoint"] == f"https://{host}/ump"
        assert b"uams_search" in send("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).read()
        with closing(send("/ump/subscribe")) as stream:
            assert stream.readline() == b": subscribed\n"
            # Larger than what nginx accepts unless it is told.
            said = f"Passed through {kind.__name__}."
            send("/api/write", {"title": "Proxy", "body": said + "\u3000" * 200_000}).read()
            assert said.encode() in next(line for line in stream if line.startswith(b"data:"))


def test_the_proxy_before_chroma_admits_only_the_token(folder, monkeypatch):
    pytest.importorskip("chromadb", reason="needs the semantic extra")
    program("caddy")
    monkeypatch.setenv("CHROMA_TOKEN", "sesame")
    chroma = RunningChroma(folder / "chroma")
    try:
        with proxying(caddy, folder, "chroma.test", chroma.port) as host:
            ChromaServer(f"https://{host}", "sesame", "").collection("through-the-proxy", {"a": 1})
            assert chroma.counts() == {"through-the-proxy": 0}
            for token in (None, "wrong"):
                with pytest.raises(ChromaError, match="check chroma_token"):
                    ChromaServer(f"https://{host}", token, "").collections()
            monkeypatch.delenv("SSL_CERT_FILE")
            with pytest.raises(ChromaError, match="certificate verify failed"):
                ChromaServer(f"https://{host}", "sesame", "").collections()
    finally:
        chroma.kill()


@pytest.mark.slow
def test_a_backup_of_a_running_server_restores_its_memories_and_its_tokens(tmp_path, home):
    program("flock")
    srv = tmp_path.resolve()
    root = srv / "uams/root"
    (srv / "backup").mkdir()
    Memory.init(root)

    def run(commands):
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        subprocess.run(
            ["sh", "-ec", commands.replace("/srv", str(srv))], env=os.environ | {"PATH": path}, check=True
        )

    with serving(root) as served:
        token = served.token()
        served.call("write", token, title="冻结", body="周五不上线")
        run(block("sh", "flock"))
        served.kill()
        for lost in (root, home / ".config"):
            shutil.rmtree(lost)
        run(block("sh", "tar -xpzf"))
        served.start()
        assert bodies(served.call("search", token, query="上线")) == ["周五不上线"]
        assert served.call("audit", token)["events"][-1]["user"] == "ann"
