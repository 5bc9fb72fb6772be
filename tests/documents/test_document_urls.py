"""Adding a document by its URL, from servers of our own on loopback."""

# ruff: noqa: F811

import gzip
import socket
import threading
from base64 import b64encode
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import snapshot
from support_documents import CHINESE, ENGLISH, as_pdf
from support_inprocess import uams  # noqa: F401
from urllib3.util import parse_url

from uams_hybrid.documents import sources
from uams_hybrid.errors import InvalidInputError, NotFoundError, UnreachableError


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.server.proxy_login = self.headers["Proxy-Authorization"]
        status, headers, body = self.server.pages.get(self.path.partition("?")[0], (404, {}, b""))
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(body)
            while "Endless" in headers:
                self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages, server.asked, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def site(memory, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    memory.kb.create("web")
    with serving() as server:
        yield server


@pytest.mark.slow
def test_a_page_is_fetched_once_and_nothing_that_it_names(site, uams):
    page = (
        f'<h1>{CHINESE.title}</h1><img src="/a.png"><iframe src="/b"></iframe><a href="/c">{CHINESE.lead}</a>'
    )
    site.pages["/%E6%89%8B%E5%86%8C/"] = (200, {"Content-Type": "text/html; charset=gbk"}, page.encode("gbk"))
    added = uams("kb", "add-file", "web", f"{site.url}/手册/#top")
    assert [(it["file"], it["source"]) for it in added["files"]] == [("手册.html", f"{site.url}/手册/")]
    assert uams("search", "打印机卡纸", "--kb", "web")["entries"][0]["body"] == CHINESE.lead
    assert (len(site.asked), added["warnings"]) == (
        1,
        ["手册.html: its pictures and other media were left out"],
    )


@pytest.mark.slow
def test_a_download_is_named_by_the_server_but_stays_in_its_folder(site, memory, root):
    site.pages["/latest"] = (302, {"Location": "/get"}, b"")
    headers = {"Content-Disposition": 'attachment; filename="../../book.pdf"', "Content-Encoding": "gzip"}
    site.pages["/get"] = (200, headers, gzip.compress(as_pdf(ENGLISH)))
    (added,) = memory.kb.add_file("web", f"{site.url}/latest").files
    assert (added.path, added.pages) == (str(root / "kb/web/book.pdf.md"), 2)


def test_a_signed_link_is_not_stored_or_repeated(site, memory, root):
    site.pages["/a.txt"] = (200, {}, b"Gate 4 opens at six.")
    memory.kb.add_file("web", f"{site.url}/a.txt?v=2&X-Amz-Signature=plainlysecret")
    assert site.asked == ["/a.txt?v=2&X-Amz-Signature=plainlysecret"]
    assert not any(b"plainlysecret" in data for data in snapshot(root).values())
    with_login = site.url.replace("//", "//me:plainlysecret@")
    for url in (f"{site.url}/gone?token=plainlysecret", f"{site.url}x/?token=plainlysecret", with_login):
        with pytest.raises((NotFoundError, InvalidInputError)) as refusal:
            memory.kb.add_file("web", url)
        assert "plainlysecret" not in str(refusal.value)


def test_a_redirect_to_another_server_is_not_followed(site, memory):
    with serving() as other:
        site.pages["/a"] = (301, {"Location": f"{other.url}/b"}, b"")
        with pytest.raises(InvalidInputError, match=f"leads elsewhere, to {other.url}/b"):
            memory.kb.add_file("web", f"{site.url}/a")
        assert other.asked == []


def test_a_redirect_may_add_www_and_tls_but_no_login_and_never_drop_tls():
    def target(old, location):
        return sources._redirected(parse_url(old), location).url

    assert target("http://site.test/a", "https://www.site.test/b") == "https://www.site.test/b"
    for location in ("http://site.test/b", "https://me@site.test/b", "https://site.test:8/b", "file:///b"):
        with pytest.raises(InvalidInputError, match="leads elsewhere"):
            target("https://site.test/a", location)


def test_the_proxy_of_the_environment_is_used_unless_the_host_is_exempt(site, memory, monkeypatch):
    with serving() as proxy:
        monkeypatch.setenv("http_proxy", f"me:a%40b@127.0.0.1:{proxy.server_port}")
        site.pages["/a.txt"] = proxy.pages[f"{site.url}/b.txt"] = (200, {}, b"Gate 4 opens at six.")
        memory.kb.add_file("web", f"{site.url}/a.txt")
        monkeypatch.setenv("no_proxy", "")
        memory.kb.add_file("web", f"{site.url}/b.txt")
    assert (site.asked, proxy.asked) == (["/a.txt"], [f"{site.url}/b.txt"])
    assert proxy.proxy_login == f"Basic {b64encode(b'me:a@b').decode()}"


@pytest.mark.parametrize(
    ("page", "error", "reason"),
    [
        ((403, {}, b""), NotFoundError, "answered 403"),
        ((503, {}, b""), UnreachableError, "answered 503"),
        ((302, {"Location": "/a.pdf"}, b""), NotFoundError, "answered 302"),
        ((200, {"Content-Length": "100"}, b"short"), UnreachableError, "broke off"),
        ((200, {"Content-Length": str(2**40)}, b""), InvalidInputError, "over 1 MB"),
        ((200, {"Endless": "yes"}, b"a" * 9999), InvalidInputError, "over 1 MB"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(2**21))), InvalidInputError, "over 1 MB"),
        ((200, {"Content-Type": "text/html"}, b"<p>Log in"), InvalidInputError, "a web page instead"),
    ],
)
def test_a_bad_answer_adds_nothing(site, memory, monkeypatch, page, error, reason):
    monkeypatch.setattr(sources, "SOURCE_BYTES", 2**20)
    site.pages["/a.pdf"] = page
    with pytest.raises(error, match=reason):
        memory.kb.add_file("web", f"{site.url}/a.pdf")
    assert memory.kb.list_files("web").total == 0


@pytest.mark.slow
def test_an_answer_that_never_ends_is_given_up(site, memory, monkeypatch):
    monkeypatch.setattr(sources, "FETCH_SECONDS", 0.2)
    site.pages["/a"] = (200, {"Endless": "yes"}, b"a")
    with pytest.raises(UnreachableError, match="took over"):
        memory.kb.add_file("web", f"{site.url}/a")


def test_only_web_addresses_are_fetched(site, memory, tmp_path):
    (tmp_path / "a.txt").write_text("A local file.")
    with pytest.raises(InvalidInputError, match="only http and https"):
        memory.kb.add_file("web", (tmp_path / "a.txt").as_uri())
    with pytest.raises(NotFoundError, match="no knowledge base"):
        memory.kb.add_file("wbe", f"{site.url}/a")
    assert site.asked == []


def test_a_server_that_stays_silent_is_given_up(site, memory, monkeypatch):
    monkeypatch.setattr(sources, "FETCH_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(UnreachableError, match="timed out"):
        memory.kb.add_file("web", f"http://127.0.0.1:{silent.getsockname()[1]}/a")
