"""Importing instruction files, folders of notes and Obsidian vaults, and importing them again."""

# ruff: noqa: F811

import json
import os
import shutil
from datetime import datetime
from pathlib import Path

import pytest
from support import Cli, bodies, drop, json_lines, snapshot
from support_inprocess import uams  # noqa: F401
from support_limits import capped

from uams_hybrid import Memory
from uams_hybrid.errors import InvalidInputError, NotFoundError

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"

CLAUDE_MD = f"""\
@AGENTS.md

# Shop

An online shop for tea.

## Build

```sh
# not a heading
make wheel
```

### Windows
Use the Developer Prompt.

## Never force-push

部署
----
每周五下午不发布。Push with {TOKEN}.

<!-- uams:begin (written by `uams install`, which may replace it) -->
## Memory
Search uams first.
<!-- uams:end -->
"""

BUILD = "## Build\nRun make wheel before every release.\n"
STYLE = "## Style\nIndent with tabs, and keep lines short.\n"
TESTS = "## Tests\nRun pytest with four workers on the build server.\n"


@pytest.fixture
def repo(tmp_path):
    (tmp_path / "茶 shop/.git").mkdir(parents=True)
    return (tmp_path / "茶 shop").resolve()


@pytest.fixture
def rules(memory, tmp_path):
    """Imports AGENTS.md with these sections."""
    return lambda *sections: memory.import_files(drop(tmp_path, "AGENTS.md", "\n".join(sections)))


def by_title(memory, **options):
    return {entry.title: entry for entry in memory.read(**options).entries}


def counts(result):
    names = ("imported", "updated", "kept", "deleted", "removed")
    return {name: getattr(result, name) for name in names if getattr(result, name)}


def edit(entry, old, new):
    file = Path(entry.path)
    file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")


@pytest.mark.slow
def test_a_repositorys_instructions_become_sections_of_its_project(root, uams, memory, repo):
    file = drop(repo, "CLAUDE.md", CLAUDE_MD.replace("\n", "\r\n").encode("utf-16"))
    before = snapshot(repo)
    report = uams("import", file)
    entries = by_title(memory, project_path=repo)
    assert {title: (entry.source_line, entry.body) for title, entry in entries.items()} == {
        "Shop": (3, "An online shop for tea."),
        "Shop > Build": (7, "```sh\n# not a heading\nmake wheel\n```"),
        "Shop > Build > Windows": (14, "Use the Developer Prompt."),
        "Shop > Never force-push": (17, "Never force-push"),
        "Shop > 部署": (19, "每周五下午不发布。Push with [masked]."),
    }
    assert {entry.source for entry in entries.values()} == {str(file)}
    assert report["sources"][0]["projectId"] == entries["Shop"].project_id is not None
    assert sorted((remark["line"], remark["action"]) for remark in report["remarks"]) == [
        *((1, "skipped"), (21, "masked"), (23, "skipped"))
    ]
    assert not any(TOKEN.encode() in content for content in snapshot(root).values())
    assert snapshot(repo) == before
    stored = snapshot(root / "memory")
    assert memory.import_files(file).unchanged == 5
    assert snapshot(root / "memory") == stored


def test_rules_without_headings_and_cursor_rules(memory, repo):
    drop(repo, ".cursorrules", "- Use tabs.\n  Always.\n- No semicolons.\n\nTo release:\n1. Tag.\n2. Push.\n")
    drop(repo, ".cursor/rules/api.mdc", "---\ndescription: API\nglobs: *.ts\n---\nValidate.\n\nThen log.\n")
    drop(repo, ".cursor/rules/uams.mdc", "---\nalwaysApply: true\n---\nOurs.")
    drop(repo, "node_modules/left-pad/CLAUDE.md", "Theirs.")
    memory.import_files(repo)
    assert sorted(bodies(memory.read(project_path=repo))) == [
        "- No semicolons.",
        "- Use tabs.\n  Always.",
        "To release:\n1. Tag.\n2. Push.",
        "Validate.\n\nThen log.\n\nApplies to: *.ts",
    ]
    assert bodies(memory.read()) == []


def test_the_users_own_instructions_are_global_and_a_named_place_wins(memory, home, repo):
    (home / ".git").mkdir()
    memory.import_files(drop(home, ".claude/CLAUDE.md", STYLE))
    memory.import_files(drop(repo, "GEMINI.md", BUILD), is_global=True)
    assert counts(memory.import_files(repo / "GEMINI.md")) == {}
    assert set(by_title(memory)) == {"Style", "Build"}


def test_the_same_rules_under_two_names_are_stored_once(memory, repo):
    memory.import_files(drop(repo, "AGENTS.md", BUILD))
    result = memory.import_files(drop(repo, "CLAUDE.md", BUILD + STYLE))
    assert (result.imported, result.skipped) == (1, 1)
    drop(repo, "AGENTS.md", "")
    memory.import_files(repo)
    assert set(by_title(memory, project_path=repo)) == {"Build", "Style"}


def test_sections_keep_their_ids_when_inserted_moved_renamed_and_edited(memory, rules):
    rules(BUILD, STYLE, TESTS)
    ids = {title: entry.entry_id for title, entry in by_title(memory).items()}
    memory.pin(ids["Style"])
    renamed_and_edited = TESTS.replace("Tests", "Checks").replace("four", "eight")
    result = rules("## Style\nA new one.\n", renamed_and_edited, STYLE.replace("Style", "Format"), BUILD)
    assert counts(result) == {"imported": 1, "updated": 2}
    now = by_title(memory)
    assert [now[title].entry_id for title in ("Build", "Format", "Checks")] == list(ids.values())
    assert [now[title].source_line for title in ("Style", "Checks", "Format", "Build")] == [1, 4, 7, 10]
    assert now["Format"].pinned
    assert "eight" in now["Checks"].body


def test_equal_headings_do_not_trade_places(memory, rules):
    rules("## Note\nFirst.\n", "## Note\nSecond.\n")
    before = {entry.body: entry.entry_id for entry in memory.read().entries}
    assert counts(rules("## Note\nZeroth.\n", "## Note\nFirst.\n", "## Note\nSecond.\n")) == {"imported": 1}
    assert before.items() < {entry.body: entry.entry_id for entry in memory.read().entries}.items()


def test_a_removed_section_expires_and_comes_back_with_its_source(memory, rules):
    rules(BUILD, STYLE)
    style = by_title(memory)["Style"]
    assert counts(rules(BUILD)) == {"removed": 1}
    assert counts(rules(BUILD)) == {}
    assert set(by_title(memory)) == {"Build"}
    assert set(by_title(memory, include_expired=True)) == {"Build", "Style"}
    assert counts(rules(STYLE, BUILD)) == {"updated": 1}
    assert by_title(memory)["Style"].entry_id == style.entry_id


def test_a_pinned_section_stays_when_its_source_loses_it(memory, rules):
    rules(BUILD, STYLE)
    memory.pin(by_title(memory)["Style"].entry_id)
    assert [remark.action for remark in rules(BUILD).remarks] == ["kept"]
    assert set(by_title(memory)) == {"Build", "Style"}


@pytest.mark.slow
def test_hand_edits_and_deletions_outlive_renames_and_removals(memory, rules):
    rules(BUILD, STYLE, TESTS)
    edit(by_title(memory)["Build"], "release.", "release, says Ann.")
    edit(by_title(memory)["Style"], "tabs", "tabs (four wide)")
    rules(BUILD, STYLE, TESTS.replace("Tests", "Checks"))
    memory.delete(by_title(memory)["Checks"].entry_id)
    result = rules(BUILD.replace("Build", "Packing"), TESTS.replace("Tests", "Trials"))
    assert counts(result) == {"kept": 1, "deleted": 1}
    assert [remark.action for remark in result.remarks] == ["kept", "deleted", "kept"]
    assert sorted(bodies(memory.read())) == [
        "Indent with tabs (four wide), and keep lines short.",
        "Run make wheel before every release, says Ann.",
    ]


def test_a_bare_value_under_a_telling_heading_is_masked(memory, rules):
    assert rules("## Database password\nx7Kq9mZp2Lw8\n").masked == 1
    assert bodies(memory.read()) == ["[masked]"]


@pytest.fixture
def vault(tmp_path):
    notes = {
        ".obsidian/templates.json": '{"folder": "Templates"}',
        ".trash/Old.md": "Thrown away.",
        "Templates/Day.md": "{{date}}",
        "人物/Ann Lee.md": (
            "\ufeff\n---\nAliases: [安妮, Captain]\ntags: '#people #team/core'\ncreated: 8 May 2026\n"
            "phone ext: 4417\nsupersedes: everything\ncssclasses: wide\n---\n\n# Profile\n"
            "Keeps bees. #hobby/蜜蜂 `#code` #12\n\n> [!warning]- Allergy\n> No peanuts."
        ),
        "2026-05-09.md": "The outage was fixed by [[Captain|her]].\n![x](data:image/png;base64,"
        + "A" * 200
        + ")",
        "Broken.md": "---\ntitle: a: [b\n---\nStill findable.",
        "Empty.md": "",
        "Taiwan.md": "資料庫每天凌晨備份".encode("big5"),
        "Binary.md": bytes(range(256)) + bytes(255),
        "photo.png": b"\x89PNG",
        "paper.pdf": b"%PDF",
    }
    for name, content in notes.items():
        drop(tmp_path, f"我的 vault/{name}", content)
    return (tmp_path / "我的 vault").resolve()


def test_a_vault_keeps_its_tags_aliases_links_and_callouts(uams, memory, vault):
    report = uams("import", vault)
    notes = by_title(memory)
    assert set(notes) == {"Ann Lee", "2026-05-09", "a: [b", "Taiwan"}
    ann = notes["Ann Lee"]
    assert (ann.aliases, ann.tags) == (("Captain", "安妮"), ("hobby/蜜蜂", "people", "team/core"))
    assert (ann.created_at, ann.source_line) == (datetime(2026, 5, 8).astimezone(), 11)
    assert ann.body.endswith(
        "> **Warning:** Allergy\n> No peanuts.\n\nphone ext: 4417\nsupersedes: everything"
    )
    assert ann.supersedes == ()
    assert notes["2026-05-09"].created_at == datetime(2026, 5, 9).astimezone()
    assert notes["Taiwan"].body == "資料庫每天凌晨備份"
    assert [hit.title for hit in memory.search("安妮")] == ["Ann Lee"]
    assert [hit.title for hit in memory.search("outage")] == ["2026-05-09", "Ann Lee"]
    assert {Path(remark["path"]).name: remark["action"] for remark in report["remarks"]} == {
        **dict.fromkeys(("Templates", "Empty.md", "Binary.md", "photo.png", "paper.pdf"), "skipped"),
        "2026-05-09.md": "skipped",
        "Broken.md": "guessed",
        "Taiwan.md": "guessed",
    }


@pytest.mark.slow
def test_notes_are_followed_through_renames_removals_and_a_move_of_the_vault(memory, vault):
    memory.import_files(vault)
    ann = by_title(memory)["Ann Lee"]
    (vault / "人物/Ann Lee.md").rename(vault / "Ann Smith.md")
    (vault / "Taiwan.md").unlink()
    drop(vault, "Broken.md", bytes(101))
    assert counts(memory.import_files(vault)) == {"updated": 1, "removed": 1}
    moved = vault.rename(vault.with_name("moved"))
    assert counts(memory.import_files(moved)) == {}
    notes = by_title(memory)
    assert set(notes) == {"Ann Smith", "2026-05-09", "a: [b"}
    assert (notes["Ann Smith"].entry_id, notes["Ann Smith"].source) == (
        ann.entry_id,
        str(moved / "Ann Smith.md"),
    )


def test_a_named_source_makes_copies_of_a_folder_one(memory, tmp_path):
    drop(tmp_path, "a/README.md", "# Tea\nGreen.")
    drop(tmp_path, "a/old.md", "Coffee.")
    memory.import_files(tmp_path / "a", source="notes")
    drop(tmp_path, "b/README.md", "# Tea\nOolong, on second thoughts.")
    assert counts(memory.import_files(tmp_path / "b", source="notes")) == {"updated": 1, "removed": 1}
    (entry,) = memory.read().entries
    assert (entry.title, entry.source, entry.aliases) == ("Tea", "notes/README.md", ("README",))


def test_under_a_named_source_a_skipped_file_is_not_taken_for_gone(memory, tmp_path):
    drop(tmp_path, "a/tea.md", "Green.")
    drop(tmp_path, "a/coffee.md", "Black.")
    memory.import_files(tmp_path / "a", source="notes")
    drop(tmp_path, "a/coffee.md", bytes(101))
    result = memory.import_files(tmp_path / "a", source="notes")
    assert (result.skipped, result.removed) == (1, 0)


def test_tags_and_callouts_in_a_code_block_are_left_alone(memory, tmp_path):
    text = "#real\n\n````md\n```\n#sample\n> [!note] Sample\n````"
    memory.import_files(drop(tmp_path, "syntax.md", text))
    assert [(entry.body, entry.tags) for entry in memory.read().entries] == [(text, ("real",))]


def test_a_folder_that_is_missing_or_emptied_expires_nothing(memory, vault):
    memory.import_files(vault)
    shutil.rmtree(vault)
    with pytest.raises(NotFoundError, match="cannot read"):
        memory.import_files(vault)
    vault.mkdir()
    with pytest.raises(NotFoundError, match="no Markdown"):
        memory.import_files(vault)
    assert len(memory.read().entries) == 4


def test_links_out_of_the_folder_private_folders_and_the_root_itself_are_left_out(root, memory, tmp_path):
    memory.write("Stored", "Already here.")
    drop(tmp_path, "secret.md", "Outside.")
    drop(tmp_path, "notes/diary/.no-uams", "")
    drop(tmp_path, "notes/diary/today.md", "Private.")
    drop(tmp_path, "notes/open.md", "Open.")
    (tmp_path / "notes/link.md").symlink_to(tmp_path / "secret.md")
    (tmp_path / "notes/loop").symlink_to(tmp_path / "notes")
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "notes/pipe.md")
    assert memory.import_files(tmp_path / "notes", root).skipped == 3
    assert sorted(bodies(memory.read())) == ["Already here.", "Open."]


def test_one_bad_file_never_stops_the_rest(memory, tmp_path):
    torn = drop(tmp_path, "torn.jsonl", '{"text": "Half."}\n{"text": ')
    good = json_lines(tmp_path / "good.jsonl", [{"text": "First."}, {"text": "Second."}])
    result = memory.import_files(torn, tmp_path / "missing.md", good)
    assert [(Path(remark.path).name, remark.line) for remark in result.remarks] == [
        *(("torn.jsonl", 2), ("missing.md", None))
    ]
    assert {entry.body: entry.source_line for entry in memory.read().entries} == {"First.": 1, "Second.": 2}
    with pytest.raises(InvalidInputError, match="uams kb add-file"):
        memory.import_files(drop(tmp_path, "a.pdf", "%PDF"))


@pytest.mark.slow
def test_a_dry_run_reports_the_same_and_changes_nothing(root, memory, repo, vault, home):
    file = drop(repo, "CLAUDE.md", CLAUDE_MD)
    printed = Cli().run("import", file, vault, "--dry-run", "--format", "text").stdout
    assert f"agent-file: 5 -> new project {repo}" in printed
    assert printed.endswith("Preview: 9 imported, 8 skipped, 1 masked; nothing was changed.\n")
    assert not (home / ".uams").exists()

    memory.import_files(vault)
    (vault / "Taiwan.md").unlink()
    before = {path: data for path, data in snapshot(root).items() if path.parts[0] != "index"}
    preview = memory.import_files(file, vault, dry_run=True)
    assert {path: data for path, data in snapshot(root).items() if path.parts[0] != "index"} == before
    done = memory.import_files(file, vault)
    assert (preview.outcome, counts(preview), preview.remarks) == ("preview", counts(done), done.remarks)
    assert counts(done) == {"imported": 5, "removed": 1}


def test_in_a_root_of_the_kit_an_entry_that_comes_back_keeps_the_kits_keys(root, tmp_path):
    drop(root, "uams.toml", "kit_compatible = true")
    with Memory.open(root) as memory:
        for text in (BUILD + STYLE, BUILD, BUILD + STYLE):
            memory.import_files(drop(tmp_path, "AGENTS.md", text))
        fields = json.loads(Path(by_title(memory)["Style"].path).read_text("utf-8").split("\n")[1])
    assert fields["validUntil"] is None


@pytest.mark.parametrize("name", ["CLAUDE.md", "note.md"])
def test_private_spans_are_left_out_and_lines_still_count(memory, tmp_path, name):
    text = "## A\nOpen. <private>my salary\n## B\nis low</private>\n## C\nAlso open.\n"
    result = memory.import_files(drop(tmp_path, name, text))
    entries = memory.read().entries
    assert "<private>" in result.remarks[0].reason
    assert not any(word in str(entries) for word in ("salary", "is low"))
    assert {entry.source_line for entry in entries} == ({1, 5} if name == "CLAUDE.md" else {1})


@pytest.mark.slow
def test_many_blocks_of_ours_in_a_long_file_are_placed_under_a_cap(root, tmp_path):
    block = f"<!-- uams:begin -->\n{'x' * 1000}\n<!-- uams:end -->\n"
    path = drop(tmp_path, "RULES.MDC", f"{block * 8000}Use tabs.")
    result = capped(root)("import", "--dry-run", path)
    assert (result["sources"][0]["kind"], result["imported"]) == ("agent-file", 1)
    assert [remark["line"] for remark in result["remarks"]] == list(range(1, 24_000, 3))
