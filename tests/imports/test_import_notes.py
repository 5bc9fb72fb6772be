"""Notes as Obsidian, Logseq, Notion and basic-memory keep them: dates, status, and what to skip."""

# ruff: noqa: F811

import time
from datetime import date

import pytest
from support import drop
from support_inprocess import uams  # noqa: F401

from uams_hybrid.errors import InvalidInputError

DAY = date(2024, 3, 14)
NAMES = (
    *("journals/2024_03_14", "20240314", "202403140930 An idea", "Standup 2024-03-14", "2024/03/14"),
    *("Mar 14th, 2024", "14 March 2024", "14.03.2024", "周会2024年3月14日", "2024/03-March/14"),
    *("2024/March/14", "2024-03/14", "2024/03-14", "2024年/3月/14日", "2024-03-14 Offsite/agenda"),
    *("14-Mar-2024", "2024-Mar-14", "mar_14_2024", "14Mar2024"),
)
OPENINGS = (
    "# Plan\n\nOwner: Design\nCreated: March 14, 2024 9:30 AM\nTags: a\n",
    "# 计划\n\n创建时间: 2024年3月14日 09:30\n",
    "# Trip\n\nDate: March 14, 2024 → March 16, 2024\n",
    "type:: meeting\ndate:: [[Mar 14th, 2024]]\n",
    "# Use queues\n\n- **Date:** 2024-03-14\n",
    "---\ndate created: Thursday, March 14th 2024, 9:30:00 am\n---\n",
    "---\ncreated: 202403140930\n---\n",
    "# Call\n\nCreated time: March 15, 2024 1:00 AM (GMT+14)\n",
    "---\ncreated: 1710417600000\n---\n",
    '---\ncreated: "[[2024-03-14]]"\n---\n',
)
UNDATED = ("Order 20241399", "Launch 2999-01-01", "Plan 1a20240314bc4d5e8f901234567890ab", "12/14", "v1.2.3")


@pytest.mark.parametrize("way", ["imported", "dropped into the root"])
def test_a_note_is_dated_by_its_name_or_its_properties(root, memory, tmp_path, way):
    folder = tmp_path / "notes" if way == "imported" else root / "memory/global"
    for name in (*NAMES, *UNDATED):
        drop(folder, f"{name}.md", f"Written as {name}")
    for number, opening in enumerate(OPENINGS):
        drop(folder, f"page {number}.md", f"{opening}\nWritten as page {number}")
    drop(folder, "story.md", "Written as prose.\n\nDate: 2024-03-14")
    if way == "imported":
        memory.import_files(folder)
    entries = memory.read().entries
    others = [entry.body for entry in entries if entry.created_at.astimezone().date() != DAY]
    assert len(entries) == len(NAMES + UNDATED + OPENINGS) + 1
    assert sorted(others) == sorted(
        [*(f"Written as {n}" for n in UNDATED), "Written as prose.\n\nDate: 2024-03-14"]
    )


def test_a_page_of_notion_has_its_tags_and_no_id_in_its_name(memory, tmp_path):
    memory.import_files(
        drop(tmp_path, f"Plan {'1a' * 16}.md", "# Plan\n\nTags: tea, [[green tea]]\n\nBuy more.")
    )
    [entry] = memory.read().entries
    assert (entry.title, entry.aliases, entry.tags) == ("Plan", (), ("green tea", "tea"))


def test_a_date_that_may_mean_two_days_is_reported(memory, tmp_path):
    [remark] = memory.import_files(drop(tmp_path, "a.md", "# Plan\nCreated: 01/02/2024\n\nBuy tea.")).remarks
    assert "may mean 2024-01-02 or 2024-02-01" in remark.reason


@pytest.mark.parametrize("name", ["03-04-2024", "24-03-14", "3月14日"])
def test_a_name_whose_day_is_unclear_is_reported(memory, tmp_path, name):
    [remark] = memory.import_files(drop(tmp_path, f"{name}.md", "Buy tea.")).remarks
    assert "the day in its name is unclear" in remark.reason


def test_a_page_of_logseq_has_its_title_and_aliases(memory, tmp_path):
    memory.import_files(drop(tmp_path, "p.md", "title:: Tea shops\nalias:: [[茶店]], vendors\n\n- Two."))
    [entry] = memory.read().entries
    assert (entry.title, entry.aliases) == ("Tea shops", ("p", "vendors", "茶店"))


def test_a_note_is_current_only_while_its_status_lets_it(root, memory, tmp_path):
    def found(status):
        text = f"---\nstatus: {status}\nrelated:\n- tea\npermalink: brew\n---\nBrew at 90 degrees."
        memory.import_files(drop(tmp_path, "brew.md", text))
        return len(memory.search("brew").entries)

    assert [found(status) for status in ("superseded", "active", "Deprecated", "已废弃", "draft")] == [
        0,
        1,
        0,
        0,
        1,
    ]
    drop(root, "memory/global/steep.md", "# Steep\n\nStatus: Superseded by 0007\n\nSteep for an hour.")
    drop(root, "memory/global/pot.md", "# The pot API\n\nStatus: deprecated\n\nSteep in a cup.")
    assert [hit.title for hit in memory.search("steep").entries] == ["The pot API"]


@pytest.mark.parametrize("tags", ["""\n- '["coffee"'\n- '"brewing"]'""", """\n- '["coffee", "brewing"]'"""])
def test_tags_that_basic_memory_split_wrongly_are_mended(memory, tmp_path, tags):
    memory.import_files(drop(tmp_path, "a.md", f"---\ntags:{tags}\n---\nGrind finely."))
    assert memory.read().entries[0].tags == ("brewing", "coffee")


KEPT = ("pages/tea.md", "Backups/how to restore.md", "CLAUDE.local.md", ".claude/rules/a.md", "out/keep/b.md")
LEFT_OUT = {
    "logseq/bak": "backups",
    "logseq/version-files": "backups",
    "pages backup": "backups",
    "build": "git ignores",
    "out/html": "git ignores",
    "pages/cache": "git ignores",
    "Old": "Obsidian",
    "pages/草稿": "--exclude",
    "todo": "--exclude",
}


@pytest.fixture
def graph(tmp_path):
    top = tmp_path / "graph"
    for name in (*KEPT, "pages/a.tmp.md", *(f"{folder}/tea.md" for folder in LEFT_OUT)):
        drop(top, name, f"Text of {name}")
    drop(top, ".git/info/exclude", "cache/\n")
    drop(top, ".gitignore", "/build\r\n.claude/\r\n*.local.md\r\n!\r\nout/*\r\n!out/keep/\r\n")
    drop(top, ".obsidian/app.json", '{"userIgnoreFilters": ["Old/"]}')
    return top


def test_backups_and_ignored_folders_are_skipped_and_reported(memory, graph):
    result = memory.import_files(graph, exclude=["草稿/", "*.tmp.md", str(graph / "todo")], is_global=True)
    assert {entry.body for entry in memory.read().entries} == {f"Text of {name}" for name in KEPT}
    reasons = {remark.path: remark.reason for remark in result.remarks}
    assert len(reasons) == len(LEFT_OUT) + 1
    assert all(reason in reasons[str(graph / folder)] for folder, reason in LEFT_OUT.items())


@pytest.mark.parametrize("file", [".config/git/ignore", "my ignores"])
def test_the_users_own_ignore_file_and_conflict_copies_count(memory, home, graph, monkeypatch, file):
    for name in ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"):
        monkeypatch.delenv(name, raising=False)
    drop(home, ".gitconfig", "[core]\nexcludesFile = ~/my ignores\n" if file == "my ignores" else "")
    drop(home, file, "草稿/\n")
    drop(graph, "pages/tea.sync-conflict-20240314-101010-ABCDEFG.md", "An older text")
    result = memory.import_files(graph / "pages", exclude=["*.tmp.md"], is_global=True)
    assert [entry.body for entry in memory.read().entries] == ["Text of pages/tea.md"]
    assert sum("conflict copy" in remark.reason for remark in result.remarks) == 1


def test_a_folder_that_is_named_is_taken_whole(memory, graph):
    drop(graph, "build/inner/a.md", "More")
    assert memory.import_files(graph / "build", graph / "logseq/bak").imported == 3


def test_excluding_a_note_later_does_not_expire_it(uams, memory, graph):
    memory.import_files(graph / "pages", is_global=True)
    result = uams("import", graph / "pages", "--exclude", "tea.md", "--exclude", "*.tmp.md", "--global")
    assert (result["count"], result["removed"]) == (0, 0)
    with pytest.raises(InvalidInputError, match="takes patterns"):
        memory.import_files(graph, exclude=["!"])


def test_a_knowledge_base_skips_the_same_folders(memory, graph):
    memory.kb.create("book")
    result = memory.kb.add_file("book", graph, exclude=["草稿/", "*.tmp.md", "todo"])
    assert {file.file for file in result.files} == {f"graph/{name}" for name in KEPT if name[0] != "."}
    assert len(result.warnings) == len(LEFT_OUT) + 1


def test_the_report_names_the_masked_lines(memory, tmp_path):
    text = "---\napi_key: Zt8pq3Xw7Lk29dQq\n---\n# Hosts\n\nAsk the admin.\n\n"
    text += "## Shop\n\nIt is slow.\npassword: admin\n"
    [note] = memory.import_files(drop(tmp_path, "hosts.md", text)).remarks
    assert (note.line, note.reason.rpartition("; ")[2]) == (2, "also on line 11")
    [section] = memory.import_files(drop(tmp_path, "AGENTS.md", text)).remarks
    assert section.line == 11
    memory.kb.create("book")
    added = memory.kb.add_file("book", drop(tmp_path, "shop.md", "One.\n\npassword: admin\n"))
    with open(added.files[0].path, encoding="utf-8") as stored:
        assert stored.readlines()[int(added.warnings[0].rpartition(" ")[2]) - 1] == "password: [masked]\n"


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the zone cannot be set")
def test_a_day_without_a_zone_is_that_day_in_every_zone(root, memory, tmp_path):
    drop(root, "memory/global/a.md", "---\ndate: 2024-05-08\n---\nTea was ordered.")
    drop(root, "memory/global/2024_05_08.md", "Tea was paid for.")
    try:
        for number, zone in enumerate(("CST-8", "PST8PDT", "UTC0", "NZST-13")):
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("TZ", zone)
                time.tzset()
                result = memory.import_files(drop(tmp_path, "2024_05_08.md", f"Tea came, {number // 2} kg."))
                assert (result.imported, result.updated, result.kept) == (number == 0, number == 2, 0)
                assert len(memory.search("tea", since="2024-05-08", until="2024-05-08").entries) == 3, zone
    finally:
        time.tzset()


def test_colours_and_stray_zeros_hide_no_word_and_no_password(memory, tmp_path):
    log = drop(
        tmp_path, "log.txt", "Date:\xa02024-03-14\n\n\x1b[32mGreen\x1b[0m tea\0\npassword: \x1b[1mhunter2"
    )
    assert memory.import_files(log, drop(tmp_path, "AGENTS.md", "")).skipped == 1
    [note] = memory.search("green").entries
    assert note.created_at.astimezone().date() == DAY
    memory.kb.create("book")
    memory.kb.add_file("book", log)
    [section] = memory.search("green", kb="book").entries
    assert all(hit.body.endswith("\nGreen tea\npassword: [masked]") for hit in (note, section))
