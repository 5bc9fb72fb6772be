"""What eval/fuzz.py calls with any bytes. A target may refuse them with one of our errors, and no other."""

import json
import tempfile
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from uams_hybrid import times
from uams_hybrid.clients import parts
from uams_hybrid.clients.launch import Launch
from uams_hybrid.errors import UamsError
from uams_hybrid.hooks import events
from uams_hybrid.hooks.events import turns_of
from uams_hybrid.hooks.state import State
from uams_hybrid.imports import json_lines, markdown, records, transcripts, unpacking
from uams_hybrid.imports.histories.formats import HistoryFile
from uams_hybrid.imports.histories.session import Session
from uams_hybrid.privacy.exclusions import Exclusions
from uams_hybrid.sessions.pasted import typed_in
from uams_hybrid.store import digests, entries, frontmatter
from uams_hybrid.store.entries import OpenFile
from uams_hybrid.store.knowledge import parse_document
from uams_hybrid.store.root import Root
from uams_hybrid.sync import file_merge, projects, settings
from uams_hybrid.sync.file_merge import MergeConflictError
from uams_hybrid.text import credentials, decoding
from uams_hybrid.text.dates import read_periods
from uams_hybrid.text.tokens import index_terms
from uams_hybrid.ump import files, signing, write
from uams_hybrid.ump.signing import Key

NOW = datetime(2026, 5, 8, 12, tzinfo=UTC)
KEY = Key(Ed25519PrivateKey.from_private_bytes(bytes(32)))
LAUNCH = Launch(("/bin/uams",), "/memory", is_windows=False)
SIDES = "\f"

ENTRY = (
    '---\nentryId: "a1"\ntitle: 标题 # why\ntags: [a, b]\ncreatedAt: 2026-05-08T10:00:00+08:00\n---\nText\n'
)
KIT_ENTRY = (
    '---\n{"entryId": "a1", "title": "T", "tags": ["a"], "sourceLine": 3, "validUntil": null}\n---\nText\n'
)
TALK = (
    '---\nkind: conversation\n---\n\n<!-- turn {"entryId": "1", "createdAt": "2026-05-08"} -->\nuser: hi\n\n'
)
TURN = '<!-- turn {"entryId": "2", "deleted": true} -->\n\n<!-- turn {"entryId": "3"} -->\n\\<!-- turn x\n\n'
DIGEST = "---\nentryId: d\ntier: warm\n---\n- [2025-03-04](../a.md) Text <!-- run-1 9f2c a1 -->\n"
REGISTRY = '{"projects": [{"projectId": "a", "normalizedProjectPath": "/a", "repositoryKeys": ["h/a"]}]}'
RECORD = {"kind": "semantic", "body": {"text": "Hi", "structured": {"n": 1.5}}, "consent": {"redact": []}}

TARGETS = {}


def target(*seeds):
    def register(function):
        TARGETS[function.__name__] = function, [s if isinstance(s, bytes) else s.encode() for s in seeds]
        return function

    return register


def text_of(data):
    return data.decode(errors="replace")


@cache
def scratch():
    return tempfile.TemporaryDirectory(prefix="uams-fuzz-")


def memories(path, data):
    try:
        found = [memory.entry for memory in entries.parse_file(path, data, NOW).memories]
    except UamsError as error:
        raise AssertionError("reading a file never refuses") from error
    for entry in found:
        json.dumps(entry.to_json(), ensure_ascii=False).encode()
        entry.created_at.timestamp()
    return found


def read_like(original, edited):
    """Hold an edit to the original's code page, a guess that may change with the bytes that it rested on."""
    before, after = (decoding.decode_exactly(one)[1] for one in (original, edited))
    return (
        edited if before == after or before.startswith("utf") else edited.decode(before, "replace").encode()
    )


@target(ENTRY, KIT_ENTRY, "---\na: &x [1]\nb: *x\nc: |\n  d\nalias:\n- e\ndate： 2026年5月8日\n---\n# H\n")
def front_matter(data):
    parse_document("kb/a/b.md", data, NOW)
    for entry in memories("memory/a.md", data)[:1]:
        edited = OpenFile("memory/a.md", data).with_fields(entry, {"pinned": True, "tags": None})
        after = memories("memory/a.md", read_like(data, edited))[0]
        assert (after.entry_id, after.body, after.pinned) == (entry.entry_id, entry.body, True)


@target(TALK, TALK + TURN)
def conversations(data):
    before = memories("sessions/a.md", data)
    for entry in before[-1:]:
        edited = OpenFile("sessions/a.md", data).with_fields(entry, {"pinned": True})
        after = memories("sessions/a.md", read_like(data, edited))
        assert [turn.body for turn in after] == [turn.body for turn in before]


@target(DIGEST)
def digest_files(data):
    text = decoding.clean_text(text_of(data))
    if (digest := digests.parse(text)) and digest.lines:
        line = digests.new_line("new", "body", "run-2", text[:40])
        added = digests.changed(
            text, lambda _: False, [digests.render_line(line, NOW, "memory/a.md", "d.md")]
        )
        assert digests.parse(added).lines == [*digest.lines, line]


@target(
    "between May 3rd and last Friday 2024", "去年十二月到上周三", "2026-05-08T10:00+08:00", "8 May 2026 3pm"
)
def dates(data):
    text = text_of(data)
    for period in read_periods(text, NOW):
        assert period.start.timestamp() < period.end.timestamp()
    if moment := times.parse_time(text, "it", whole_day=True):
        # The last hours of 9999 have no date in UTC, so times are compared as seconds.
        times.local(moment).timestamp()


@target("中文 text".encode("gb18030"), "中文".encode("big5"), "text 中".encode("utf-16"), "café getUserId")
def encodings(data):
    text = decoding.clean_text(decoding.decode(data)[0])
    assert decoding.clean_text(text) == text
    exact, encoding = decoding.decode_exactly(data)
    exact.encode(encoding, "surrogateescape")
    assert all(term.encode() and term.split() == [term] for term in index_terms(text))


@target(
    "password = 'a1b2c3d4'", "密码是abc123456", "x://a:b1c2@d", "curl -u a:b1c2", "Authorization: Bearer a1"
)
def secrets(data):
    text = text_of(data)
    masked = credentials.mask_credentials(text)
    assert credentials.find_credentials(masked) == []
    assert masked.count("\n") == text.count("\n")


@target(
    '{"id": 1, "text": "a", "time": "2026-05-08", "tags": "a, b", "session": "s"}\n',
    json.dumps({"id": "a1", "text": "b", "uams": {"version": 1, "path": "memory/a.md", "frontMatter": ""}}),
    '{"type": "user", "sessionId": "s", "cwd": "/", "message": {"content": [{"type": "text", "text": "a"}]}}',
    '{"type": "session_meta", "payload": {}}\n{"type": "event_msg", "payload": {"type": "user_message"}}',
    ENTRY + "# Rules\n- one\n  - two\n\n> [!note] x\n%% y %% #tag [[link]]\n```\ncode\n```\n@other.md\n",
    json.dumps(RECORD),
)
def imports(data):
    path, text = Path(scratch().name) / "a.jsonl", decoding.clean_text(text_of(data))
    path.write_bytes(data)
    with suppress(UamsError):
        for session in HistoryFile(path).read():
            if isinstance(session, Session):
                file = records.SourceFile(path, records.TRANSCRIPT)
                transcripts.read_transcript(file, session, Exclusions(None), lambda _: False)
    with suppress(UamsError):
        json_lines.read_records(path, json_lines.parsed_lines(path, text))
    with suppress(UamsError):
        for file in unpacking.read_export(path, json_lines.parsed_lines(path, text)).files:
            assert ".." not in file.path.split("/")
            if file.memories:
                file.content(file.path, file.ids)
    with suppress(UamsError):
        for record in [files.read_markdown(text)] if text.startswith("-") else files.read_json(text):
            write.completed(record, KEY, "user", NOW)
    markdown.read_note(records.SourceFile(path, records.NOTE), text, in_vault=True)
    markdown.read_sections(records.SourceFile(path, records.AGENT_FILE), text)


@target(
    '{"hook_event_name": "UserPromptSubmit", "prompt": "<skill>a</skill> <private>b</private>", "cwd": "/a"}',
    '{"tool_name": "Bash", "tool_input": {"command": "make ~/a"}, "tool_response": "Exit code 2\\nerror"}',
    '{"tool_name": "Edit", "tool_input": {"file_path": "a"}, "workspace_roots": ["/c:/a"]}',
    '{"tool_name": "TodoWrite", "tool_input": {"todos": [{"content": "a", "status": "completed"}]}}',
)
def hook_events(data):
    event = events.Event(data, "claude")
    exclusions = Exclusions(Root(scratch().name))
    exclusions.cover(event.folder)
    for turn in turns_of(event, exclusions, State()):
        typed_in(turn["text"]).encode()
    event.answer(event.session).encode("ascii")


@target(
    '{"mcpServers": {"a": {"command": "b"}, }, // c\n"hooks": {"Stop": [{"hooks": [{"command": "d"}]}]}}',
    '# a\nb = """\nc"""\n[mcp_servers.d]\ne = [1]\n',
    "- id: a\n",
)
def client_configs(data):
    text = text_of(data)
    hooks = parts.Hooks(Path("a.json"), {"Stop": None}, {})
    servers = parts.Server(Path("a.json")), parts.Server(Path("a.toml"), "mcp_servers")
    for part in (*servers, hooks, parts.Rules(Path()), parts.Patch(Path())):
        with suppress(UamsError):
            memo = {}
            added = part.add(text, memo, LAUNCH, "claude")
            assert part.add(added, memo, LAUNCH, "claude") == added
            assert "uams" in text or part.remove(added, memo) == text


CLAIMS = {"v": "ump-cap/1.0", "verbs": ["read"], "scope": {}, "jti": "a", "exp": "2030-01-01T00:00:00Z"}


@target(json.dumps(CLAIMS | {"iss": KEY.did}), signing.issue(KEY, CLAIMS))
def tokens(data):
    with suppress(UamsError):
        assert signing.read(text_of(data), KEY.did, NOW) == CLAIMS | {"iss": KEY.did}
    # Signed, or the reader would never get as far as the claims.
    payload = signing._encode(data)
    signature = signing._encode(KEY.sign(signing.digest(payload.encode())))
    signing.read(f"umpcap.{payload}.{signing.SIGNATURE_START}{signature}", KEY.did, NOW)


@target(
    SIDES.join([ENTRY, ENTRY.replace("[a", "[c"), ENTRY.replace("b]", "d]")]),
    SIDES.join([KIT_ENTRY, KIT_ENTRY.replace('"T"', '"U"'), KIT_ENTRY + "more"]),
    SIDES.join([TALK, TALK + TURN, TALK.replace("hi", "ho")]),
    SIDES.join([DIGEST, DIGEST.replace("a1", "a2"), DIGEST.replace("Text", "")]),
    SIDES.join([REGISTRY, REGISTRY.replace('"a"', '"b"'), REGISTRY.replace("/a", "/b")]),
    SIDES.join(["[index]\na = 1\n", "[index]\na = 2\n", "[index]\na = 3\nb = [1]\n"]),
)
def merging(data):
    base, ours, theirs = (*data.split(SIDES.encode(), 2), b"", b"")[:3]
    with suppress(MergeConflictError):
        if file_merge.is_conversation(ours) and file_merge.is_conversation(theirs):
            file_merge.merge_conversations("sessions/a.md", base or None, ours, theirs)
        else:
            file_merge.fork("memory/a.md", ours, theirs, "0" * 8, NOW)
            frontmatter.parse(text_of(file_merge.merge_note("tasks/a.md", base or None, ours, theirs)))
    file_merge.merge_digests(base or None, ours or None, theirs or None)
    if not any(map(projects.fault_in, (base, ours, theirs))):
        assert not projects.fault_in(projects.unite_twins(projects.merge(base, ours, theirs), []))
    if not any(map(settings.fault_in, (base, ours, theirs))):
        settings.merge(base, ours, theirs, [])
