"""A memory goes no further than the person meant: to its own project, and to no other user."""

import os
import stat
from pathlib import Path

import pytest
from support import Cli, bodies, configure, drop, json_lines
from support_hooks import Session, captured, repository
from support_mcp import call, connected, refusal
from support_windows import posix_only


@pytest.fixture
def shop(tmp_path):
    return repository(tmp_path / "shop")


@pytest.mark.slow
@pytest.mark.anyio
@pytest.mark.parametrize("is_repository", [True, False])
async def test_an_agents_write_goes_where_its_turns_go(root, memory, tmp_path, monkeypatch, is_repository):
    folder = repository(tmp_path / "a") if is_repository else drop(tmp_path, "a/file", "").parent
    monkeypatch.chdir(folder)
    async with connected(root) as agent:
        await call(agent, "write", title="Billing", body="Acme's billing runs on db7.")
        await call(agent, "handoff", goal="Move Acme's billing")
        await call(agent, "task", action="add", title="Invoice Acme")
        wide = await call(agent, "write", title="Tone", body="Billing mails are polite.", scope="global")
        fixed = await call(
            agent, "write", title="Tone", body="Billing mails are curt.", supersedes=wide["entryId"]
        )
        assert fixed["targetLayer"] == "global"
        drop(folder, ".no-uams", "")
        assert "excluded" in await refusal(agent, "write", title="T", body="B", scope="global")
    (folder / ".no-uams").unlink()
    other = Session(root, repository(tmp_path / "b"))
    assert "Acme" not in other.start() + other.prompt("Where does Acme's billing run?")
    assert "db7" in Session(root, folder, name="two").prompt("Where does Acme's billing run?")


def test_an_imported_file_goes_to_the_repository_that_holds_it(memory, shop, tmp_path):
    drop(shop, "docs/billing.md", "Acme's billing runs on db7.")
    lines = json_lines(shop / "facts.jsonl", [{"id": "1", "text": "Acme's billing is monthly."}])
    old = json_lines(shop / "old.jsonl", [{"id": "1", "text": "Any billing is dull."}])
    memory.import_files(old, is_global=True)
    memory.import_files(shop / "docs", lines, old)
    assert bodies(memory.search("billing")) == ["Any billing is dull."]
    assert memory.search("billing", project_path=shop).count == 3


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["vault", "vault in git", "folder of notes"])
def test_personal_notes_are_found_and_handed_over_only_if_the_person_says_so(
    root, memory, shop, tmp_path, kind
):
    notes = repository(tmp_path / "notes") if kind == "vault in git" else tmp_path / "notes"
    if kind != "folder of notes":
        drop(notes, ".obsidian/app.json", "{}")
    drop(notes, "日记.md", "和心理医生的预约改到了周四。")
    drop(
        notes,
        "Therapy.md",
        "---\ntype: decision\nsubject: health\n---\nMy therapy appointment is on Thursday.",
    )
    memory.import_files(notes)

    def told(name):
        session = Session(root, shop, name=name)
        return session.start() + session.prompt("When is my therapy appointment? 和心理医生的预约是哪天？")

    assert told("one") == ""
    (english,), (chinese,) = memory.search("therapy").entries, memory.search("心理医生").entries
    memory.pin(english.entry_id)
    file = Path(chinese.path)
    file.write_text(file.read_text("utf-8").replace("---\n", "---\ninject: always\n", 1), "utf-8")
    assert all(day in told(day) for day in ("Thursday", "周四"))


def test_a_folder_that_nobody_registered_covers_only_itself(root, memory, tmp_path):
    (client := tmp_path / "Documents" / "client-x").mkdir(parents=True)
    first = Session(root, client.parent)
    first.prompt("Work out my tax return for this year")
    first.folder = drop(client.parent, "receipts/a", "").parent
    first.answer("The tax return is done.")
    assert len(captured(memory, client.parent)) == 2
    second = Session(root, client, name="two")
    assert second.start() + second.prompt("How is the tax return going?") == ""
    assert "client-x" not in Session(root, client.parent, name="three").start()
    memory.register_project(client.parent)
    assert "tax return" in Session(root, drop(client.parent, "other/a", "").parent, name="four").start()


def test_a_home_folder_under_git_makes_no_project_of_its_subfolders(root, home):
    repository(home / "dotfiles").joinpath(".git").rename(home / ".git")
    (client := home / "Documents" / "client-x").mkdir(parents=True)
    Session(root, client.parent).prompt("Work out my tax return for this year")
    assert Session(root, client, name="two").start() == ""


@pytest.mark.slow
@posix_only("Windows has no file modes")
def test_a_root_and_an_export_are_the_users_alone(tmp_path):
    (tmp_path / "made before").mkdir(0o755)
    old_export = drop(tmp_path, "old.jsonl", "")
    for name in ("new", "made before"):
        uams = Cli(tmp_path / name)
        uams("init", umask=0o022)
        written = uams("write", "--title", "T", "--body", "B", umask=0o022)["entry"]["path"]
        assert [stat.S_IMODE(os.stat(path).st_mode) for path in (tmp_path / name, written)] == [0o700, 0o600]
    for path in (tmp_path / "a.jsonl", tmp_path / "a.ump.json", old_export):
        uams("export", path, umask=0o022)
        assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_the_same_body_under_another_title_or_subject_is_another_memory(memory):
    pairs = [
        ("Force pushes", "Not allowed."),
        ("Friday deploys", "Not allowed."),
        ("强推", "不允许。"),
        ("周五发布", "不允许。"),
    ]
    assert {memory.write(*pair).outcome for pair in pairs} == {"accepted"}
    assert [conflict for conflict in memory.conflicts().conflicts if conflict.kind == "duplicate"] == []
    assert {memory.write("Policy", "Ask first.", subject=name).outcome for name in ("git", "deploys")} == {
        "accepted"
    }
    assert memory.write("force pushes", "Not allowed.\n").outcome == "duplicate"
    assert memory.add("Not allowed.", is_global=True).outcome == "duplicate"


def test_an_agents_past_in_an_unknown_project_is_found_and_not_handed_over(
    root, memory, shop, home, tmp_path
):
    no_folder_here = "clients/acme" if os.name == "nt" else "D:\\clients\\acme"
    line = {"type": "user", "sessionId": "old", "cwd": no_folder_here}
    said = line | {"message": {"content": "From now on, always deploy Acme through the zebrafish bastion."}}
    configure(root, "capture", enabled=False)
    notes = drop(home, ".codex/memories/MEMORY.md", "## Acme\nAcme's billing runs on db7.\n")
    assert memory.import_files(json_lines(tmp_path / "old.jsonl", [said]), notes).imported == 2
    told = (
        memory.brief(project_path=shop).text
        + memory.remind("Where does Acme's billing run?", project_path=shop).text
    )
    assert (told, memory.search("Acme").count) == ("", 2)


@pytest.mark.slow
@pytest.mark.anyio
async def test_an_agents_ump_record_stays_in_its_project(root, memory, shop, monkeypatch, home):
    monkeypatch.chdir(shop)
    async with connected(root, "--tools", "ump") as agent:
        await agent.call_tool(
            "ump_remember", {"record": {"kind": "semantic", "body": {"text": "Acme runs on db7."}}}
        )
    assert (memory.search("Acme", scope="global").count, memory.search("Acme").count) == (0, 1)
