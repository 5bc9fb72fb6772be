"""Markdown files are the memory: how they are written, and how files made by people are read."""

import os
import platform
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import bodies, drop, snapshot

from uams_hybrid.entry import Entry, digest
from uams_hybrid.errors import InvalidInputError, StorageError
from uams_hybrid.store import frontmatter
from uams_hybrid.store.entries import add_turns, parse_file, render_entry
from uams_hybrid.text.decoding import clean_text

NOON = datetime(2026, 5, 8, 12, tzinfo=UTC)

tricky = st.sampled_from(
    ["---", "\n", "<!-- turn {} -->", "\\", "-->", "null", "1.10", ": ", " #", "\u2028", "\x85"]
)
texts = st.lists(st.text(max_size=8) | tricky, max_size=6).map("".join).map(clean_text)
labels = texts.map(str.strip).filter(bool)


@st.composite
def entries(draw):
    body = draw(texts.filter(str.strip))
    return Entry(
        entry_id=str(draw(st.uuids())),
        title=draw(labels),
        body=body,
        content_digest=digest(body),
        created_at=NOON,
        updated_at=NOON,
        subject=draw(st.none() | labels),
        tags=tuple(sorted(draw(st.sets(labels, max_size=3)))),
        source=draw(labels),
        external_id=draw(st.none() | labels),
        session="s",
    )


def read_back(data):
    document = parse_file("memory/global/x.md", data, NOON)
    assert document.problems == []
    return [memory.entry for memory in document.memories]


@pytest.mark.slow
@given(entries(), st.booleans())
def test_an_entry_reads_back_as_it_was_written(entry, for_kit):
    assert read_back(render_entry(entry, for_kit=for_kit)) == [entry]


@settings(max_examples=25)  # of up to four entries each
@given(st.lists(entries(), min_size=1, max_size=4, unique_by=lambda entry: entry.entry_id))
def test_a_conversation_reads_back_as_it_was_written(turns):
    by_id = {turn.entry_id: turn for turn in turns}
    assert read_back(add_turns(None, list(by_id), by_id).encode()) == turns


@given(st.binary(max_size=60) | texts.map(str.encode))
@example(b"\0\1\0\1\0")  # zeros that stand as they would in UTF-16
def test_no_front_matter_makes_reading_fail(data):
    document = parse_file("memory/x.md", b"---\n" + data + b"\n---\nfindable", NOON)
    assert document.memories[-1].entry.body.endswith("findable")


def test_a_new_file_is_plain_yaml_with_the_author_and_the_body_once(memory):
    entry = memory.write("1.10", "Once.", subject="NO", tags=["01234", "a, b"], source="null").entry
    _, head, body = Path(entry.path).read_text("utf-8").split("---\n")
    fields = yaml.safe_load(head)
    assert body == "Once.\n"
    assert "Once" not in head
    assert [fields[key] for key in ("title", "subject", "tags", "source", "aiIdentity")] == [
        *("1.10", "NO", ["01234", "a, b"], "null", "claude")
    ]


def test_titles_that_look_alike_get_files_of_their_own(memory):
    titles = ["C style", "C++ style", "C# style", "CON", "长" * 100, "../../escape", "🚀"]
    paths = [Path(memory.write(title, f"Body {number}").entry.path) for number, title in enumerate(titles)]
    assert len(set(paths)) == len(titles)
    assert {path.parent for path in paths} == {memory.root / "memory/global/entries"}
    assert [path.read_text("utf-8").splitlines()[-1] for path in paths] == [f"Body {n}" for n in range(7)]
    assert paths[4].name.startswith("长长长")


def test_a_dropped_file_is_a_memory_wherever_it_lies(root, memory, tmp_path):
    memory.register_project(tmp_path, project_id="app")
    drop(root, "memory/global/偏好.md", "用中文回复 zebra")
    drop(root, "memory/claude/deep/er/Notes.MARKDOWN", "# Stripes\n\nA zebra has them.")
    drop(root, "memory/projects/app/todo.md", "Feed the zebra.")
    drop(root, "memory/global/.swap.md", "zebra")
    drop(root, "memory/global/picture.txt", "zebra")
    assert {hit.title for hit in memory.search("zebra")} == {"偏好", "Stripes"}
    hit = memory.search("feed", project_id="app")[0]
    assert (hit.layer, hit.project_id) == ("project-active", "app")
    assert memory.get(hit.entry_id[:8]).body == "Feed the zebra."
    assert memory.health().healthy


def test_scalars_are_read_as_text(root, memory):
    drop(root, "memory/a.md", "---\nTitle: 1.10\nsubject: 01234\ntags: [NO, 1e3]\nsource: ~\n---\nversions")
    (hit,) = memory.search("versions")
    assert (hit.title, hit.subject, hit.tags, hit.source) == ("1.10", "01234", ("1e3", "NO"), None)


def test_indexing_and_searching_leave_every_file_as_it_was(root, memory):
    head = "---\n# my comment\nversion: 1.10\nzip: 01234\n"
    for name, content in {
        "bom": f"\ufeff{head}---\nword bom\n",
        "crlf": f"{head}---\nword crlf\n".replace("\n", "\r\n"),
        "open": f"{head}word unclosed\n",
        "utf16": f"{head}---\nword wide".encode("utf-16"),
    }.items():
        drop(root, f"memory/global/{name}.md", content)
    before = snapshot(root / "memory")
    memory.index(rebuild=True)
    assert len(memory.search("word")) == 4
    memory.health(repair=True)
    assert snapshot(root / "memory") == before


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_archiving_changes_only_its_own_fields(root, memory, tmp_path, mark, newline):
    memory.register_project(tmp_path, project_id="app")
    lines = [
        *(
            "---",
            "# my comment",
            "version: 1.10",
            "zip: 01234",
            "date: 2024-01-02",
            "Status: 'active'  # for now",
        ),
        *("nested:", "  status: keep", "---", "Body", "", "---", "status: keep"),
    ]
    drop(root, "memory/projects/app/active/note.md", mark + newline.join(lines))
    entry_id = memory.search("body", project_id="app")[0].entry_id
    memory.archive(entry_id)

    archived = memory.get(entry_id)
    lines[5] = "Status: archived # for now"
    named = [f"entryId: {entry_id}", "title: note"]
    lines[8:8] = [*named, f'updatedAt: "{archived.updated_at.isoformat()}"', "layer: project-archive"]
    assert Path(archived.path).read_bytes().decode() == mark + newline.join(lines)


def test_archiving_a_bare_note_keeps_its_id_and_date(root, memory, tmp_path):
    memory.register_project(tmp_path, project_id="app")
    os.utime(drop(root, "memory/projects/app/old.md", "Plain."), (NOON.timestamp(),) * 2)
    before = memory.search("plain", project_id="app")[0]
    memory.archive(before.entry_id)
    after = memory.get(before.entry_id)
    assert (after.status, after.title, after.body, after.created_at) == ("archived", "old", "Plain.", NOON)


def test_ordinary_markdown_is_searchable_and_each_problem_is_named(root, memory):
    drop(root, "memory/colon.md", "---\ntitle: Fix: the [thing\ntags:\n- kept\n---\nalpha")
    drop(root, "memory/callout.md", "> [!warning]\n> bravo: careful")
    drop(root, "memory/gbk.md", "数据库每天凌晨备份 charlie".encode("gbk"))
    drop(root, "memory/big5.md", "資料庫每天凌晨備份 delta".encode("big5"))
    drop(root, "memory/latin.md", "résumé café echo".encode("cp1252"))
    drop(root, "memory/{.md", "foxtrot")
    drop(root, "memory/rules.md", "---\ngolf is prose between two rules\n---\nMore.")
    drop(root, "memory/deep.md", "---\na: " + "[" * 50_000 + "\n---\nhotel")
    drop(root, "memory/date.md", "---\nvalidUntil: soon\n---\nindia")
    for word in ("alpha", "bravo", "foxtrot", "golf", "hotel", "india"):
        assert len(memory.search(word)) == 1, word
    assert (memory.search("alpha")[0].title, memory.search("alpha")[0].tags) == ("Fix: the [thing", ("kept",))
    assert bodies(memory.search("charlie")) == ["数据库每天凌晨备份 charlie"]
    assert bodies(memory.search("delta")) == ["資料庫每天凌晨備份 delta"]
    assert bodies(memory.search("echo")) == ["résumé café echo"]
    named = {issue.split(": ")[1].removeprefix("memory/") for issue in memory.health().issues}
    assert named == {"colon.md", "gbk.md", "big5.md", "latin.md", "deep.md", "date.md"}


@pytest.mark.skipif(platform.system() != "Linux", reason="other systems refuse such names")
def test_a_file_name_that_is_not_text_stops_nothing(root, uams):
    file = drop(root, os.fsdecode(b"memory/\xff\xfe.md"), "juliet")
    assert Path(uams("search", "juliet")["entries"][0]["path"]) == file


def test_links_are_not_followed_out_of_the_root(root, memory, tmp_path):
    drop(tmp_path, "outside/private.md", "kilo")
    (root / "memory/folder").symlink_to(tmp_path / "outside")
    (root / "memory/file.md").symlink_to(tmp_path / "outside/private.md")
    assert bodies(memory.search("kilo")) == []
    assert [issue.split(":")[0] for issue in memory.health().issues] == ["link", "link"]


def test_health_names_what_would_otherwise_stay_hidden(root, memory):
    drop(root, "memory/a.md", "---\nentryId: a\nsupersedes: b\n---\nA")
    drop(root, "memory/b.md", "---\nentryId: b\nsupersedes: [a]\n---\nB")
    drop(root, "memory/c.md", "---\nentryId: c\n---\nC")
    drop(root, "memory/c copy.md", "---\nentryId: c\n---\nC, edited")
    drop(root, "memory/projects/forgotten/x.md", "X")
    kinds = {issue.split(":")[0] for issue in memory.health().issues}
    assert kinds == {"supersession-circle", "duplicate-id", "unregistered-project"}
    assert sorted(bodies(memory.read())) == ["C", "C, edited"]


def test_a_turn_that_was_copied_with_its_id_is_a_memory_of_its_own():
    turn = '<!-- turn {"entryId": "one"} -->\n'
    first, *copies = read_back(f"---\nkind: conversation\n---\n{turn}A\n\n{turn}B\n\n{turn}C".encode())
    assert (first.entry_id, first.body, [copy.body for copy in copies]) == ("one", "A", ["B", "C"])


def test_updating_a_field_replaces_all_its_lines():
    text = "---\ntags:\n  - a\n  - b\n# about the title\ntitle: >\n  long\n  title\nother: 1\n---\nBody"
    assert frontmatter.update(text, {"tags": ("c",), "title": None}) == (
        "---\ntags: [c]\n# about the title\nother: 1\n---\nBody"
    )


@pytest.mark.parametrize(
    "content",
    [
        "---\n  title: Indented\n---\nword",
        "---\n{title: Flow}\n---\nword",
        "---\ntitle: Ended\n...\n---\nword",
        "---\ntitle: Unclosed\nword",
        '+++\ntitle = "TOML"\n+++\nword',
        "---\rtitle: Old Mac\r---\rword",
        '---\n{"version": 1.10}\n---\nword',
    ],
)
def test_front_matter_that_an_edit_would_damage_is_left_alone(root, memory, content):
    file = drop(root, "memory/note.md", content)
    with pytest.raises(InvalidInputError, match="by hand"):
        memory.pin(memory.search("word")[0].entry_id)
    assert file.read_bytes() == content.encode()


def test_archiving_keeps_a_persons_own_status_and_repair_keeps_a_namesake(root, memory, tmp_path):
    memory.register_project(tmp_path, project_id="app")
    note = "---\nstatus: waiting for legal\n---\nword"
    file = drop(root, "memory/projects/app/active/todo.md", note)
    entry_id = memory.search("word", project_id="app")[0].entry_id
    memory.archive(entry_id)
    assert "status: waiting for legal" in Path(memory.get(entry_id).path).read_text()
    file.write_text(note)
    assert not memory.health(repair=True).repaired
    assert file.exists()


def test_nothing_is_saved_behind_a_link_where_it_would_never_be_found(root, memory, tmp_path):
    (tmp_path / "synced").mkdir()
    (root / "memory/global/entries").rmdir()
    (root / "memory/global/entries").symlink_to(tmp_path / "synced")
    with pytest.raises(StorageError, match="link"):
        memory.write("T", "B")
    assert list((tmp_path / "synced").iterdir()) == []
