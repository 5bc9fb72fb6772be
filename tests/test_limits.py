"""Each limit of docs/limits.md, passed far in a real process that has little memory and CPU time."""

import http.client
import json
import subprocess
import sys
from pathlib import Path

import pytest
import zstandard
from support import bodies, drop
from support_limits import capped

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="needs the caps that Linux enforces"),
]

ENDLESS = 4 * 2**30
ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))
NESTED = "[" * 1_000_000
PATTERNS = Path(__file__).resolve().parent.parent / "eval" / "patterns.py"


@pytest.fixture
def uams(root):
    return capped(root)


def hollow(path, size=ENDLESS, start=b""):
    """Return a file of zeros that takes no room on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(start)
        file.truncate(size)
    return path


def test_an_entry(uams, tmp_path):
    with hollow(tmp_path / "body").open("rb") as body:
        assert "over 1,000,000 characters" in uams.refused("write", "--title", "T", "--body", "-", stdin=body)
    assert "over 2,000 characters" in uams.refused("write", "--title", "t" * 100_000, "--body", "b")
    tags = [f"--tag=t{number}" for number in range(5000)]
    assert "over 100 tags" in uams.refused("write", "--title", "T", "--body", "b", *tags)


def test_an_endless_run_of_accents(uams):
    marks = "needle " + "\u0301\u0316\uff9e" * 100_000
    uams("write", "--title", "T", "--body", "-", input=marks)
    assert uams("search", "needle", "--detail", "simple")["count"] == 1
    assert uams.run("extract", "-", input=marks).returncode == 0


def test_editing_a_field_with_an_endless_line(root, uams):
    drop(root, "memory/global/a.md", f"---\nentryId: a1\npinned:{' ' * 200_000}\rx: y\n---\ntext")
    assert uams.run("pin", "a1").returncode in (0, 2)


def test_a_query(uams):
    assert "over 100,000 characters" in uams.refused("search", "a " * 50_001)
    assert uams("search", "一a " * 20_000)["count"] == 0


def test_files_made_by_hand_cost_only_their_own_fields(root, uams):
    files = {
        "aliases": f"title: T\n{ALIASES}tags: *a30",
        "yaml": f"title: T\na: {NESTED}",
        "deep": f"title: T\na: {NESTED[:33]}",
        "json": f'{{"a": {NESTED}',
        "long": "title: " + "t" * 4_000_000,
        "spaces": f"title: T\ntags: a{' ' * 200_000}b",
    }
    for name, front_matter in files.items():
        drop(root, f"memory/global/{name}.md", f"---\n{front_matter}\n---\nneedle {name}")
    turns = "".join(f"<!-- turn {{}} -->\nturn {number}\n" for number in range(500))
    drop(root, "sessions/global/talk.md", f"---\nkind: conversation\nsource: {'a ' * 10**6}\n---\n{turns}")
    hollow(root / "memory/global/huge.md")

    found = bodies(uams("search", "needle"))
    assert sorted(body.rpartition(" ")[2] for body in found) == sorted(files)
    health = json.dumps(uams("health"))
    for reason in ("nested too deeply", "too long to read", "inherit only 5,000 characters", "over 32 MB"):
        assert reason in health


def test_long_labels_are_not_multiplied_by_the_parts_of_a_file(root, uams):
    words = [f"w{number}" for number in range(30_000)]
    drop(root, "memory/global/title.md", f"---\ntitle: {' '.join(words)}\n---\n" + "Some text. " * 100_000)
    drop(root, "memory/global/tags.md", f"---\ntags: {', '.join(f't{n}' for n in range(400_000))}\n---\nhay")
    sections = "".join(f"# Part {number}\n\nThe needle is in part {number}.\n\n" for number in range(2000))
    drop(root, "kb/book/a.md", f"---\nsource: {'a ' * 200_000}\ntags: {', '.join(words)}\n---\n{sections}")

    assert [uams("search", word, "--detail", "simple")["count"] for word in ("w29999", "hay")] == [1, 1]
    assert uams("search", "needle", "--kb", "book", "--limit", "1")["count"] == 1
    health = json.dumps(uams("health"))
    assert "only 1,000 of its tags" in health and "inherit only 5,000 characters" in health


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("uams.toml", None, "over 256 KB"),
        ("uams.toml", "a = " + "[" * 100_000, "not valid TOML"),
        ("uams.toml", "a = " + "1" * 100_000, "not valid TOML"),
        ("registry/projects.json", None, "mend or restore"),
        ("registry/projects.json", NESTED, "mend or restore"),
    ],
    ids=["settings", "nested settings", "endless number", "registry", "nested registry"],
)
def test_settings_and_registry(root, uams, name, content, reason):
    drop(root, name, content) if content else hollow(root / name)
    assert reason in uams.refused("status")


def test_files_to_import(uams, tmp_path):
    for name, reason in [("a.jsonl", "over 1 GB"), ("a.ump.json", "over 1 GB"), ("a.md", "over 32 MB")]:
        assert reason in uams.refused("import", hollow(tmp_path / name))
    # Within the limit, but not within this process's memory.
    large = hollow(tmp_path / "b.jsonl", 2**30, b'{"text": "a"}\n')
    assert "more memory than there is" in uams.refused("import", large)


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.jsonl", json.dumps({"text": "a" * 10_000_000}), "line 1: the body is over"),
        ("a.jsonl", NESTED, "nested too deeply"),
        ("a.ump.json", NESTED, "nested too deeply"),
        ("a.ump.md", f"---\na: {NESTED}\n---\ntext", "front matter"),
        ("a.ump.md", f"---\na: {NESTED[:33]}\n---\ntext", "nested over 32 levels"),
        ("a.ump.md", f"---\n{ALIASES}---\ntext", "alias"),
    ],
    ids=["text", "nested line", "nested record", "nested front matter", "33 levels", "aliases"],
)
def test_what_is_imported(uams, tmp_path, name, content, reason):
    assert reason in uams.refused("import", drop(tmp_path, name, content))


def test_a_line_of_a_transcript_that_unpacks_without_end(uams, tmp_path):
    opening = json.dumps({"type": "session_meta", "payload": {}}).encode() + b"\n"
    packed = zstandard.compress(opening) + zstandard.compress(b"a" * 2**24) * 256
    assert "line 2: it is over 64 MB" in uams.refused("import", drop(tmp_path, "a.jsonl.zst", packed))


def test_an_export_looks_at_little_of_the_file_in_its_way(uams, tmp_path):
    assert "is not an export" in uams.refused("export", hollow(tmp_path / "disk.img"))


def test_a_document(memory, uams, tmp_path):
    memory.kb.create("docs")
    assert "over 100 MB" in uams.refused("kb", "add-file", "docs", hollow(tmp_path / "a.txt"))
    assert "5 MB" in uams.refused("kb", "add-file", "docs", drop(tmp_path, "b.txt", "word " * 2**21))


def test_text_to_extract_from(uams):
    assert "over 1,000,000 characters" in uams.refused("extract", "-", input="We use Go. " * 200_000)
    assert uams.run("extract", "-", input="!" * 200_000 + "x").returncode == 0


def test_an_event_for_a_hook(root, tmp_path):
    with hollow(tmp_path / "event").open("rb") as event:
        process = capped(None).run("hook", "--uams-root", root, stdin=event)
    assert (process.returncode, process.stdout, process.stderr) == (0, "", "")


def test_an_endless_mcp_request_is_refused_by_its_id_and_the_next_is_answered(uams):
    endless = b"a" * 33_000_000
    lines = [
        b'{"jsonrpc": "2.0", "id": 5, "method": "tools/call", "params": {"id": 1, "x": "%b"}}\n' % endless,
        b'{"method":"tools/call","params":{"id":1,"x":"%b"},"jsonrpc":"2.0","id":"six"}\n' % (endless * 2),
        b'{"method":"notifications/x","params":{"x":"%b","id":1}}\n' % endless,
        b'{"jsonrpc": "2.0", "id": 7, "method": "ping"}\n',
    ]
    with subprocess.Popen([*uams.command, "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        server.stdin.writelines(lines)
        server.stdin.flush()
        *refusals, pong = (json.loads(server.stdout.readline()) for _ in lines)
    assert [reply["id"] for reply in (*refusals, pong)] == [5, "six", None, 7]
    assert all("send less" in reply["error"]["message"] for reply in refusals)
    assert "error" not in pong


def test_an_endless_http_request(root, uams):
    token = uams("token", "create", "--user", "ann")["token"]
    with subprocess.Popen([*uams.command, "serve", "--port", "0"], stdout=subprocess.PIPE) as server:
        try:
            address = json.loads(server.stdout.readline())["url"].removeprefix("http://").rstrip("/")
            connection = http.client.HTTPConnection(address)
            headers = {"Authorization": f"Bearer {token}", "Content-Length": str(ENDLESS)}
            connection.request("POST", "/ump/remember", b"a" * (8 * 2**20 + 1), headers)
            assert connection.getresponse().status == 413
            connection.close()
        finally:
            server.terminate()


@pytest.mark.long
def test_no_regular_expression_takes_more_than_linear_time():
    checked = subprocess.run([sys.executable, PATTERNS], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr
