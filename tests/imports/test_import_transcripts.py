"""Importing what Claude Code and Codex keep: transcripts and memories, named or discovered."""

# ruff: noqa: F811

import json
import re
from pathlib import Path

import pytest
import zstandard
from support import bodies, configure, drop, snapshot
from support_inprocess import uams  # noqa: F401
from support_limits import capped

from uams_hybrid import Memory
from uams_hybrid.vocabulary import BLOCK_CLOSING, BLOCK_OPENING

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
TIME = "2026-01-02T03:04:05.678Z"


@pytest.fixture(autouse=True)
def default_homes(monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def repo(tmp_path):
    (tmp_path / "my.shop/.git").mkdir(parents=True)
    return (tmp_path / "my.shop").resolve()


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def claude_folder(home, repo):
    return home / ".claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(repo))


def claude_session(home, repo, *turns, session="s-1", tail=""):
    lines = [{"type": "file-history-snapshot", "messageId": "m", "snapshot": {}}]
    for number, (role, content, *more) in enumerate(turns):
        line = {"type": role, "uuid": f"u{number}", "sessionId": session, "timestamp": TIME, "cwd": str(repo)}
        lines.append(line | {"message": {"role": role, "content": content}} | dict(*more))
    return drop(claude_folder(home, repo), f"{session}.jsonl", as_lines(lines) + tail)


def codex_session(home, repo, *payloads, session="c-1"):
    lines = [("session_meta", {"id": session, "cwd": str(repo)}), *payloads]
    text = as_lines({"timestamp": TIME, "type": kind, "payload": payload} for kind, payload in lines)
    return drop(home, f".codex/sessions/2026/01/02/rollout-{session}.jsonl", text)


def response(role, text):
    return "response_item", {
        "type": "message",
        "role": role,
        "content": [{"type": "input_text", "text": text}],
    }


@pytest.mark.parametrize("tag", ["<system-reminder>", "<bash-{}>"])
@pytest.mark.slow
def test_a_prompt_of_tags_that_never_close_is_read_under_a_cap(root, home, repo, tag):
    prompt = "\n".join(map(tag.format, range(300_000)))
    path = claude_session(home, repo, ("user", prompt), ("assistant", "Done."))
    result = capped(root)("import", "--dry-run", path)
    assert (result["imported"], result["skipped"]) == (1, 1)  # the prompt is over the limit on a memory


def test_a_claude_transcript_keeps_only_what_was_said(root, uams, memory, home, repo):
    file = claude_session(
        home,
        repo,
        ("user", "<command-name>/clear</command-name>\n<command-args></command-args>"),
        ("user", "Caveat: generated", {"isMeta": True}),
        ("user", f"{BLOCK_OPENING}\n| old\n{BLOCK_CLOSING}\nWhich port? <private>my salary</private>"),
        ("assistant", [{"type": "thinking", "thinking": "Hm"}, {"type": "tool_use", "name": "Bash"}]),
        ("user", [{"type": "tool_result", "content": "a whole file"}]),
        ("assistant", [{"type": "text", "text": f"端口是 8443，token {TOKEN}"}]),
        ("user", [{"type": "text", "text": "<system-reminder>\nBe brief.\n</system-reminder>\nThanks."}]),
        ("user", "Explore the repository", {"isSidechain": True}),
        tail='{"type": "assistant", "mess',
    )
    report = uams("import", file)
    turns = memory.read(project_path=repo, originals=True).entries
    assert [(turn.source_line, turn.body) for turn in turns] == [
        (4, "user: Which port? [private]"),
        (7, "assistant: 端口是 8443，token [masked]"),
        (8, "user: Thanks."),
    ]
    assert {(t.is_chatter, t.session, t.ai_identity, t.source) for t in turns} == {
        (True, "s-1", "claude", str(file))
    }
    assert sorted((r["line"], r["action"]) for r in report["remarks"]) == [
        (4, "skipped"),
        (7, "masked"),
        (10, "skipped"),
    ]
    assert bodies(memory.read(originals=True)) == []
    assert not any(b"salary" in content or TOKEN.encode() in content for content in snapshot(root).values())


@pytest.mark.slow
def test_a_session_that_grows_or_is_forked_adds_only_its_new_turns(root, memory, home, repo):
    start = [("user", "One"), ("assistant", "Two")]
    memory.import_files(claude_session(home, repo, *start))
    assert memory.import_files(claude_session(home, repo, *start, ("user", "Three"))).imported == 1
    fork = claude_session(home, repo, *start, ("user", "Otherwise", {"uuid": "f"}), session="s-2")
    assert memory.import_files(fork).imported == 1
    before = snapshot(root / "sessions")
    assert memory.import_files(home / ".claude").unchanged == 4
    assert (len(before), snapshot(root / "sessions")) == (2, before)


def test_the_transcript_of_a_subagent_is_left_out(memory, home, repo):
    result = memory.import_files(claude_session(home, repo, ("user", "Explore", {"isSidechain": True})))
    assert [remark.reason for remark in result.remarks] == ["it is the transcript of a subagent"]


def test_only_a_session_of_an_unknown_project_is_kept_out_of_briefs(memory, home):
    memory.import_files(claude_session(home, home, ("user", "At home.")))
    memory.import_files(claude_session(home, "Z:acme", ("user", "Elsewhere.", {"uuid": "e"}), session="s-2"))
    entries = memory.read(originals=True).entries
    assert {entry.body: entry.inject for entry in entries} == {
        "user: At home.": None,
        "user: Elsewhere.": "never",
    }


def test_a_session_stays_where_it_was_first_put(memory, home, repo):
    memory.import_files(claude_session(home, repo, ("user", "One")), is_global=True)
    assert memory.import_files(claude_session(home, repo, ("user", "One"), ("user", "Two"))).imported == 1
    assert bodies(memory.read(originals=True)) == ["user: One", "user: Two"]


def test_codex_transcripts_of_each_generation_and_once_compressed(memory, home, repo):
    def item(kind, text):
        said = {"type": kind, "content": [{"type": "Text", "text": text}]}
        return "event_msg", {"type": "item_completed", "item": said}

    injected = response("user", "<environment_context>\n<cwd>/p</cwd>\n</environment_context>")
    old = codex_session(
        home,
        repo,
        injected,
        response("user", "Old question"),
        ("event_msg", {"type": "user_message", "message": "Old question"}),
        ("event_msg", {"type": "agent_message", "message": "Old answer"}),
    )
    codex_session(home, repo, item("UserMessage", "New question"), item("Reasoning", "Hm"), session="c-2")
    codex_session(home, repo, injected, response("assistant", "Only a response"), session="c-3")
    memory.import_files(home / ".codex")
    said = ["user: Old question", "assistant: Old answer", "user: New question", "assistant: Only a response"]
    assert bodies(memory.read(project_path=repo, originals=True)) == said

    packed = drop(home, f".codex/archived_sessions/{old.name}.zst", zstandard.compress(old.read_bytes()))
    drop(home, ".codex/archived_sessions/damaged.jsonl.zst", b"not zstd")
    old.unlink()
    result = memory.import_files(home / ".codex")
    assert (result.imported, result.unchanged, result.skipped) == (0, 4, 1)
    assert memory.read(project_path=repo, originals=True).entries[0].source == str(packed)


def test_opting_out_holds_and_captured_sessions_are_not_repeated(root, home, repo, tmp_path):
    drop(tmp_path, "marked/.no-uams", "")
    configure(root, "capture", exclude=["clients/"], enabled=False)
    front_matter = "---\nkind: conversation\nsession: hooked\nsource: capture\n---\n"
    drop(root, "sessions/global/hooked.md", front_matter + '<!-- turn {"entryId": "t"} -->\nuser: Captured')
    claude_session(home, tmp_path / "marked/deep", ("user", "Marked"), session="a")
    codex_session(home, tmp_path / "clients/acme", ("event_msg", {"type": "user_message", "message": "Acme"}))
    claude_session(home, repo, ("user", "Captured", {"uuid": "h"}), session="hooked")
    claude_session(home, repo, ("user", "Fine"), ("user", "Later", {"cwd": str(tmp_path / "marked")}))
    drop(claude_folder(home, tmp_path / "marked/deep"), "memory/note.md", "Learned there.")
    with Memory.open(root) as memory:
        assert memory.import_files(home / ".claude", home / ".codex").skipped == 5
        assert bodies(memory.read(project_path=repo, originals=True)) == ["user: Captured", "user: Fine"]
        assert memory.health().entry_count == 2


def test_native_memories_go_to_their_project_even_after_its_transcripts_are_gone(memory, home, repo):
    folder = claude_folder(home, repo) / "memory"
    drop(folder, "MEMORY.md", "# Index\n- [Tabs](tabs.md) — indentation\n\n## Ports\nStaging is on 8443.\n")
    drop(folder, "tabs.md", "---\nname: Tabs\ndescription: How to indent\ntype: feedback\n---\nUse tabs.")
    drop(home, ".codex/memories/MEMORY.md", "# Habits\nAnswers in Chinese.")
    drop(home, ".codex/memories/raw_memories.md", "# Raw\nAnswers in Chinese, it seems.")
    memory.import_files(folder, home / ".codex/memories")
    found = memory.read(project_path=repo, originals=True).entries
    assert {e.title: (e.memory_type, e.ai_identity, e.layer) for e in found} == {
        "Habits": ("note", "codex", "global"),
        "Index > Ports": ("note", "claude", "project-active"),
        "Tabs": ("preference", "claude", "project-active"),
    }
    assert memory.search("indent", project_path=repo)[0].title == "Tabs"


@pytest.mark.slow
def test_discover_previews_and_then_imports_what_is_on_the_machine(uams, memory, home, repo, tmp_path):
    claude_session(home, repo / "src", ("user", "Hello"))
    drop(home, ".claude/CLAUDE.md", "Be brief.")
    drop(home, ".claude/plugins/x/README.md", "A plugin.")
    drop(repo, "AGENTS.md", "## Build\nmake")
    drop(repo, "README.md", "Not asked for.")
    (repo / "GEMINI.md").symlink_to(drop(tmp_path, "diary.md", "Not the repository's."))
    vault = drop(tmp_path, "vault/Tea.md", "Oolong.").parent
    for folder in (".config", "Library/Application Support", "."):
        drop(home, f"{folder}/obsidian/obsidian.json", json.dumps({"vaults": {"1": {"path": str(vault)}}}))

    preview = uams("import", "--discover")
    assert {(Path(s["path"]).name, s["kind"], s["newProjectPath"]) for s in preview["sources"]} == {
        ("projects", "transcript", str(repo)),
        ("CLAUDE.md", "agent-file", None),
        ("AGENTS.md", "agent-file", str(repo)),
        ("vault", "note", None),
    }
    assert (preview["outcome"], preview["imported"], memory.health().entry_count) == ("preview", 4, 0)
    assert uams("import", "--discover", "--yes")["imported"] == 4
    assert sorted(bodies(memory.read(project_path=repo, originals=True))) == [
        "Be brief.",
        "Oolong.",
        "make",
        "user: Hello",
    ]
    assert memory.import_files(discover=True).unchanged == 4
