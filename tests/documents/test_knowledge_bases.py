"""Knowledge bases: keeping documents, finding them, and keeping them apart from the memories."""

# ruff: noqa: F811

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import pytest
from support import bodies, drop, snapshot
from support_documents import CHINESE, ENGLISH, MAKERS, as_markdown, as_pdf, picture
from support_inprocess import uams  # noqa: F401
from support_windows import posix_only

from uams_hybrid import Memory
from uams_hybrid.documents import convert
from uams_hybrid.errors import (
    CredentialError,
    ForbiddenError,
    InvalidInputError,
    NotFoundError,
    ReadOnlyError,
    RuleError,
    StorageError,
)
from uams_hybrid.grants import Grant

TOKEN = "ghp_" + "x7Kq2LmN9pR4sT6vW8yZ1bC3dF5gH0jK2lM4"


@pytest.fixture(autouse=True)
def _parse_in_this_process(monkeypatch):
    """The parser's own process is tested with the formats, and starting one takes longer than a test."""
    monkeypatch.setattr(
        convert, "_parse_in_subprocess", lambda content, kind: convert.parse(kind, content.data)
    )


@pytest.fixture
def kb(memory):
    memory.kb.create("ops")
    return memory.kb


@pytest.fixture
def book(kb, tmp_path):
    source = drop(tmp_path, "book.md", as_markdown(ENGLISH))
    kb.add_file("ops", source)
    return source


def found(memory, query, **options):
    return bodies(memory.search(query, kb="ops", **options))


def names(kb, **options):
    return [document.file for document in kb.list_files("ops", **options).files]


@pytest.mark.slow
def test_every_verb_from_the_command_line(uams, root, tmp_path):
    folder = tmp_path / "公司 文档"
    for kind, make in MAKERS.items():
        drop(folder, f"手册.{kind}", make(CHINESE))
    drop(folder, "scan.pdf", picture("PDF"))
    drop(folder, "logo.png", picture())
    drop(folder, ".git/notes.md", "Hidden.")
    assert uams("kb", "create", "资料", "--description", "仓库")["outcome"] == "created"
    added = uams("kb", "add-file", "资料", folder)
    assert (added["count"], "left out (1)" in added["warnings"][0]) == (4, True)
    assert [(Path(it["source"]).name, it["reason"][:13]) for it in added["skipped"]] == [
        ("scan.pdf", "it is scanned")
    ]
    hits = uams("search", "打印机卡纸怎么办", "--kb", "资料", "--limit", 4, "--detail", "simple")["entries"]
    assert {(hit["kb"], hit["file"], hit["heading"], hit["page"]) for hit in hits} == {
        ("资料", f"公司 文档/手册.{kind}", "仓库手册 › 标签打印机", 2 if kind == "pdf" else None)
        for kind in MAKERS
    }
    for hit in hits:
        assert Path(hit["path"]).read_text("utf-8").splitlines()[hit["line"] - 1] == CHINESE.lead
    pdf = "公司 文档/手册.pdf"
    assert uams("kb", "get-file", "资料", pdf, "--page", 2)["text"].startswith("## 标签打印机")
    assert uams("kb", "delete-file", "资料", pdf)["outcome"] == "deleted"
    page = uams("kb", "list-file", "资料", "--limit", 1, "--offset", 1)
    assert (page["total"], [it["format"] for it in page["files"]]) == (3, ["html"])
    assert "To undo it: uams kb restore" in uams.run("kb", "remove", "资料", "--format", "text").stdout
    assert "no knowledge base" in uams.refused("search", "打印机", "--kb", "资料")
    assert uams("kb", "restore", "资料")["outcome"] == "restored"
    assert uams.run("kb", "list", "--format", "text").stdout == "资料  3 documents  仓库\n1 to 1 of 1.\n"
    locked = drop(tmp_path, "locked.pdf", as_pdf(ENGLISH, encrypt="open sesame"))
    assert "locked.pdf: it is encrypted" in uams.refused("kb", "add-file", "资料", locked)


def test_a_folder_is_added_without_its_installed_software_and_templates(kb, tmp_path):
    for name in (
        "guide.md",
        "env/pyvenv.cfg",
        "env/lib/notes.txt",
        "node_modules/a/README.md",
        "forms/day.md",
    ):
        drop(tmp_path / "docs", name, "Text.")
    drop(tmp_path, "docs/.obsidian/templates.json", '{"folder": "forms"}')
    added = kb.add_file("ops", tmp_path / "docs")
    assert (names(kb), len(added.warnings)) == (["docs/guide.md"], 3)
    with pytest.raises(InvalidInputError, match=r"no document was found.* installed software"):
        kb.add_file("ops", tmp_path / "docs/env")


def test_a_file_named_twice_is_added_once_and_a_new_tag_keeps_its_title(kb, tmp_path):
    source = drop(tmp_path, "a.md", "# Heading\n\nText.")
    added = kb.add_file("ops", source, source, title="Mine")
    assert (added.outcome, added.count) == ("added", 1)
    assert kb.add_file("ops", source).outcome == "unchanged"
    tagged = kb.add_file("ops", source, tags=["new"])
    assert (tagged.outcome, tagged.files[0].title, tagged.files[0].tags) == ("updated", "Mine", ("new",))


def test_a_hit_shows_enough_and_cites_it(book, memory, uams):
    row = memory.search("temperature of vaccines", kb="OPS")[0]
    assert row.snippet == "| Zone | Goods | Temperature |\n| B | Vaccines | 4 C |"
    assert ENGLISH.code in memory.search("spoolctl", kb="ops")[0].snippet
    assert memory.get(row.entry_id[:8]).body == row.body
    for output in ("text", "agent"):
        assert "ops/book.md" in uams.run("search", "vaccines", "--kb", "ops", "--format", output).stdout


@pytest.mark.slow
def test_documents_are_no_memories(book, root, memory):
    section = memory.search("printer", kb="ops")[0]
    before = snapshot(root / "kb")
    assert (memory.search("printer").count, memory.read().count, memory.list().total) == (0, 0, 0)
    assert "spool" not in memory.brief().text
    written = memory.write("Same", section.body)
    assert (written.outcome, memory.conflicts().count) == ("accepted", 0)
    memory.delete(written.entry_id)
    health = memory.health()
    assert (health.issues, health.entry_count, memory.stats().deleted) == ((), 0, 1)
    with Memory.open(root, clock=lambda: datetime(2099, 1, 1, tzinfo=UTC)) as later:
        assert later.decay(apply=True).digests == ()
    for change in (memory.pin, memory.delete, lambda id_: memory.write("a", "b", supersedes=[id_])):
        with pytest.raises(NotFoundError):
            change(section.entry_id)
    memory.delete(author="claude", hard=True, yes=True)
    assert snapshot(root / "kb") == before


@pytest.mark.slow
def test_documents_do_not_change_how_memories_score(kb, memory, tmp_path):
    memory.write("Printer", "The printer jams on thick paper.")
    memory.write("Dock", "The dock printer is new. 月台的打印机是新的。")
    before = [memory.search(query, explain=True) for query in ("dock printer jams", "月台打印机卡纸")]
    for number, book in enumerate((ENGLISH, CHINESE)):
        kb.add_file("ops", drop(tmp_path, f"{number}.md", as_markdown(book) * 20))
    assert [memory.search(result.query, explain=True) for result in before] == before


@pytest.mark.parametrize("damage", [shutil.rmtree, lambda f: [os.truncate(i, 9) for i in f.glob("*.idx")]])
@pytest.mark.slow
def test_a_damaged_index_of_documents_is_rebuilt(book, root, memory, damage):
    memory.close()
    damage(*root.glob("index/*/bm25-kb"))
    assert len(found(memory, "printer")) == 1


def test_each_base_and_filter_keeps_to_itself(kb, memory, tmp_path):
    kb.create("legal")
    kb.add_file("ops", drop(tmp_path, "a.txt", "Retention is a week."), tags=["logs"])
    kb.add_file("legal", drop(tmp_path, "b.txt", "Retention is a decade."))
    both = {"kb": ["ops", "legal"]}
    assert found(memory, "retention") == ["Retention is a week."]
    assert {hit.kb for hit in memory.search("retention", **both)} == {"ops", "legal"}
    assert [hit.file for hit in memory.search("retention", tags=["logs"], **both)] == ["a.txt"]
    assert [hit.file for hit in memory.search("retention", source="b.txt", **both)] == ["b.txt"]
    assert [base.name for base in kb.list(limit=1, offset=1).bases] == ["ops"]
    with pytest.raises(InvalidInputError, match="`user_id` is for memories"):
        found(memory, "retention", user_id="mei")


def test_the_day_that_a_document_was_added_does_not_rank_it(kb, root, memory):
    drop(root, "kb/ops/a.md", "---\naddedAt: 2020-01-01\n---\nThe audit was in March 2024.")
    drop(root, "kb/ops/b.md", "---\naddedAt: 2024-03-10\n---\nThe audit has no date.")
    assert found(memory, "March 2024") == ["The audit was in March 2024."]
    assert dict(memory.search("audit", kb="ops", explain=True)[0].signals).keys() <= {"keyword", "retention"}


def test_the_files_are_all_there_is(book, root, memory, tmp_path):
    memory.kb.create("empty", description="For later")
    before = memory.search("frozen goods", kb="ops")
    book.unlink()
    Memory.init(tmp_path / "clone")
    shutil.copytree(root / "kb", tmp_path / "clone/kb", dirs_exist_ok=True)
    with Memory.open(tmp_path / "clone") as clone:
        hits = clone.search("frozen goods", kb="ops")
        assert [(h.entry_id, h.heading) for h in hits] == [(h.entry_id, h.heading) for h in before] != []
        assert [(base.description, base.file_count) for base in clone.kb.list().bases] == [
            ("For later", 0),
            ("", 1),
        ]


def test_changes_by_hand_show_at_once(root, memory):
    file = drop(root, "kb/ops/deep/by hand.md", "<!-- page 1 -->\n# Gates\nGate 4 is shut.")
    assert memory.search("gate", kb="ops")[0].page == 1
    file.write_text("<!-- page 7 -->\n\n# Gates\nGate 4 is shut.")
    (hit,) = memory.search("gate", kb="ops")
    assert (hit.file, hit.page, hit.line) == ("deep/by hand.md", 7, 4)
    file.unlink()
    assert (found(memory, "gate"), names(memory.kb)) == ([], [])
    drop(root, "kb/stray.md", "Nowhere.")
    assert "in no knowledge base" in memory.health().issues[0]


@pytest.mark.slow
def test_adding_again_updates_and_can_be_undone(book, kb, memory):
    stored = Path(kb.get_file("ops", "book.md").path)
    stored.write_text(stored.read_text("utf-8") + "\nA remark by hand.\n", "utf-8")
    edited = stored.read_bytes()
    assert (kb.add_file("ops", book).files[0].outcome, stored.read_bytes()) == ("unchanged", edited)
    book.write_text("Pallets are no longer weighed.")
    assert kb.add_file("ops", book).files[0].outcome == "updated"
    assert found(memory, "pallets") == ["Pallets are no longer weighed."]
    kb.restore("ops", "book.md")
    assert stored.read_bytes() == edited
    kb.restore("ops", "book.md")
    assert found(memory, "pallets") == ["Pallets are no longer weighed."]


def test_a_namesake_from_elsewhere_replaces_nothing_unasked(book, kb, tmp_path):
    other = drop(tmp_path, "other/BOOK.md", "Another book.")
    with pytest.raises(RuleError, match="`name` to keep both, or `replace`"):
        kb.add_file("ops", other)
    assert kb.add_file("ops", other, name="second", title="Two", tags="x").files[0].title == "Two"
    kb.add_file("ops", other, replace=True)
    assert (names(kb), kb.get_file("ops", "book.md").text) == (["book.md", "second.md"], "Another book.")


def test_namesakes_in_one_request_do_not_overwrite_each_other(kb, tmp_path):
    first, second = (drop(tmp_path, f"{folder}/notes.md", folder) for folder in ("first", "second"))
    added = kb.add_file("ops", first, second)
    assert [skipped.source for skipped in added.skipped] == [str(second)]
    assert kb.get_file("ops", "notes.md").text == "first"


def test_of_namesakes_added_at_once_one_wins(kb, tmp_path):
    sources = [drop(tmp_path, f"{number}/notes.md", f"Version {number}.") for number in range(4)]
    with ThreadPoolExecutor(4) as pool:
        attempts = [pool.submit(kb.add_file, "ops", source) for source in sources]
    (winner,) = (attempt.result().files[0] for attempt in attempts if not attempt.exception())
    assert kb.get_file("ops", "notes.md").text == Path(winner.source).read_text()
    assert sum(isinstance(attempt.exception(), RuleError) for attempt in attempts) == 3


@pytest.mark.slow
def test_deleting_and_removing_are_undone_byte_for_byte(book, kb, root, memory):
    before = snapshot(root / "kb/ops")
    kb.delete_file("ops", "book.md")
    assert found(memory, "printer") == []
    kb.restore("ops", "Book.md")
    kb.remove("ops")
    assert (kb.list().total, memory.health().issues) == (0, ())
    kb.restore("ops")
    assert (snapshot(root / "kb/ops"), len(found(memory, "printer"))) == (before, 1)
    with pytest.raises(RuleError, match="exists"):
        kb.restore("ops")
    with pytest.raises(NotFoundError, match="trash"):
        kb.restore("ops", "book.md")
    events = memory.audit(outcome=None).events
    assert [event.operation for event in events if event.outcome != "refused" and event.target_layer] == [
        *("kb-create", "kb-add-file", "kb-delete-file", "kb-restore", "kb-remove", "kb-restore")
    ]
    assert not any(b"book" in data for data in snapshot(root / "audit").values())


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.slow
def test_erasing_leaves_no_trace(book, kb, root, whole):
    book.write_text("# Version two\nAsk spoolctl.")
    kb.add_file("ops", book)
    if whole:
        assert (kb.remove("ops", hard=True).outcome, names(kb)) == ("preview", ["book.md"])
        kb.remove("ops")
        assert kb.remove("ops", hard=True, yes=True).outcome == "erased"
    else:
        assert (kb.delete_file("ops", "book.md", hard=True).outcome, names(kb)) == ("erased", [])
    assert [path for path, data in snapshot(root).items() if b"spoolctl" in data] == []


@pytest.mark.slow
def test_credentials_are_never_stored_or_shown(kb, root, memory, tmp_path):
    page = drop(tmp_path, "a.html", f"<title>{TOKEN}</title><h1>Deploy</h1><p>Use {TOKEN} for it.")
    [warning] = kb.add_file("ops", page).warnings
    assert warning.startswith("a.html: credentials were masked (1), on these lines")
    assert not any(TOKEN.encode() in data for data in snapshot(root).values())
    for refused in (lambda: kb.create("x", description=TOKEN), lambda: kb.add_file("ops", page, title=TOKEN)):
        with pytest.raises(CredentialError):
            refused()
    drop(root, "kb/ops/b.md", f"# Deploy {TOKEN}\nUse {TOKEN}.")
    drop(root, "kb/ops/about.txt", TOKEN)
    shown = [memory.search("deploy", kb="ops"), kb.get_file("ops", "b.md"), kb.list_files("ops"), kb.list()]
    assert TOKEN not in str([result.to_json() for result in shown])
    assert [issue.split(": ")[:2] for issue in memory.health().issues] == [["credential", "kb/ops/b.md"]]


def test_a_file_from_an_excluded_folder_is_refused_and_audited(kb, memory, tmp_path):
    drop(tmp_path, "diary/.no-uams", "")
    added = kb.add_file("ops", drop(tmp_path, "diary/a.md", "Private."), drop(tmp_path, "b.md", "Open."))
    assert (names(kb), "is excluded" in added.skipped[0].reason) == (["b.md"], True)
    assert memory.audit(outcome="refused").count == 1


def test_a_password_that_only_its_heading_shows_is_masked(kb, tmp_path):
    page = drop(tmp_path, "wifi.md", "# Office\n\n## Password\n\nHx7kq2Lm9\n\n## Router\n\nAX1800\n")
    assert kb.add_file("ops", page).warnings[0].startswith("wifi.md: credentials were masked (1)")
    assert kb.get_file("ops", "wifi.md").text.endswith("## Password\n\n[masked]\n\n## Router\n\nAX1800")


@pytest.mark.slow
def test_names_never_lead_out_of_the_base(book, kb, root):
    for name in ("../memory", "a/b", ".trash", "", "con", "--hard", "x" * 300):
        with pytest.raises(InvalidInputError):
            kb.create(name)
        for request in (kb.remove, kb.list_files, kb.restore):
            with pytest.raises(NotFoundError):
                request(name)
    for request in (kb.get_file, kb.delete_file, kb.restore):
        with pytest.raises(NotFoundError):
            request("ops", "../../uams.toml")
    for name in ("../../up", "/etc/.a:b", "aux.txt", "长" * 200):
        kb.add_file("ops", book, name=name)
    assert names(kb) == ["_aux.txt", "book.md", "etc/a-b.md", "up.md", "长" * 66 + ".md"]
    assert (kb.create("OPS").outcome, kb.create("ops", description="New").outcome) == ("existing", "updated")


@posix_only("links and pipes")
def test_links_and_pipes_are_left_alone(book, kb, root, tmp_path):
    outside = drop(tmp_path, "outside/ops/1/book.md", "Private.")
    (root / "kb/linked").symlink_to(outside.parent)
    (root / "kb/.trash").symlink_to(tmp_path / "outside")
    (root / "kb/ops/about.txt").unlink()
    (root / "kb/ops/about.txt").symlink_to(outside)
    assert [(base.name, base.description) for base in kb.list().bases] == [("ops", "")]
    with pytest.raises(StorageError, match="is a link"):
        kb.delete_file("ops", "book.md")
    os.mkfifo(tmp_path / "pipe.txt")
    with pytest.raises(InvalidInputError, match="no ordinary file"):
        kb.add_file("ops", tmp_path / "pipe.txt")
    kb.remove("ops", hard=True, yes=True)
    assert outside.exists()


@pytest.mark.slow
def test_mistakes_say_what_to_do(book, kb, tmp_path):
    (tmp_path / "empty").mkdir()
    with open(tmp_path / "huge.pdf", "wb") as huge:
        huge.truncate(2**27)
    for request, reason in [
        (lambda: kb.add_file("ops", tmp_path / "missing.pdf"), "missing.pdf: there is no such file"),
        (lambda: kb.add_file("ops", tmp_path / "empty"), "no document was found"),
        (lambda: kb.add_file("ops", tmp_path / "huge.pdf"), "over 100 MB"),
        (lambda: kb.add_file("ops", ""), "blank"),
        (lambda: kb.add_file("ops", book, tmp_path / "huge.pdf", name="x"), "for one document"),
        (lambda: kb.add_file("opps", book), "use one of ops"),
        (lambda: kb.get_file("ops", "book.md", page=1), "no pages"),
    ]:
        with pytest.raises((InvalidInputError, NotFoundError), match=reason):
            request()


def test_who_may_change_a_base(book, root, memory):
    with Memory.open(root, read_only=True) as reader, pytest.raises(ReadOnlyError):
        reader.kb.remove("ops")
    guest = Memory(memory.context.limited_to(Grant("ann", "write", frozenset({"shop"}))))
    assert (guest.search("printer", kb="ops")[0].file, names(guest.kb)) == ("book.md", ["book.md"])
    for refused in (
        lambda: guest.kb.delete_file("ops", "book.md"),
        lambda: guest.kb.create("mine"),
        lambda: Memory(memory.context.limited_to(Grant("bo", "write"))).kb.remove("ops", hard=True, yes=True),
        lambda: Memory(memory.context.limited_to(Grant("cy", "admin"))).kb.add_file("ops", book),
    ):
        with pytest.raises(ForbiddenError):
            refused()
