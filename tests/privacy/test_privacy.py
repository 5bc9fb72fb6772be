"""One policy for every way in: what may be stored, and where it belongs."""

import os
import stat
from pathlib import Path

import pytest
from support import Cli, bodies, configure, drop, json_lines, snapshot
from support_hooks import Session, captured, repository
from support_mcp import call, connected, refusal

from uams_hybrid import config
from uams_hybrid.errors import InvalidInputError, RuleError
from uams_hybrid.hooks import Deadline, outbox, state
from uams_hybrid.hooks.handling import handle
from uams_hybrid.privacy.spans import without_private

HIDDEN = "<private>Zq8 salary</private>"


@pytest.fixture
def shop(tmp_path):
    return repository(tmp_path / "shop")


def holds(folder, text):
    return [
        path
        for path, data in snapshot(folder).items()
        if text.lower().encode() in (bytes(path) + data).lower()
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Connect to <private IP>:5432, then run the egret migration.",
        "Return Vec<Private> here, and Option<Private>::None there.",
        "The log says host=<private> port=<private>, so fix it.",
        'It prints "<private>" for 用户名, 请修复。',
        "Wrap the route in <Private> and go on.",
        "```\nuser <private> logged in\n```\nWhy?",
        "See `a <private> b` and go on.",
        "<private-key> and <privateer> are other tags.",
    ],
)
def test_only_the_tag_itself_opens_a_span(text):
    assert without_private(text) == text
    assert without_private(f"{text} {HIDDEN} end") == f"{text} [private] end"


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("key=<private>abc</private> ok", "key=[private] ok"),
        ("key=<private>abc and all the rest", "key=[private]"),
        ("工资是<private> 三万", "工资是[private]"),
        ('a <private reason="pay">b</private> c', "a [private] c"),
        ("```\nhost: <private>db7</private>\n```\nok", "```\nhost: [private]\n```\nok"),
        ("```\nnever closed <private> b", "```\nnever closed [private]"),
        ("don`t tell <private> b, it`s secret", "don`t tell [private]"),
        ("<private>a host=<private> b</private> c", "[private] c"),
        ("<private>a\n```\n</private>\n```\nb</private> c", "[private] c"),
        ("run `ssh <private>a` then b</private> c", "run `ssh [private] c"),
        ("```\n<private>a\n```\nb</private> c", "```\n[private] c"),
        ("<private>a\n```\nb</private>\n```\nc", "[private]\n```\nc"),
    ],
)
def test_a_span_that_may_be_meant_hides_its_text(text, kept):
    assert without_private(text) == kept


def test_a_person_can_learn_of_a_span_left_open(root, memory, uams, shop):
    assert "not closed" in memory.write("T", "a <private> b").warnings[0]
    Session(root, shop).prompt("My pay is <private> Zq8, so plan the budget")
    assert any("not closed" in check["message"] for check in uams("doctor")["checks"])
    assert "Zq8" not in str(state.faults(0))


def test_no_way_in_stores_a_private_span(root, memory, tmp_path):
    first = memory.write(
        f"Pay {HIDDEN}",
        f"Paid {HIDDEN}.",
        subject=HIDDEN,
        source=HIDDEN,
        tags=["<private>a", "Zq8</private>"],
    )
    second = memory.add(f"{HIDDEN} is paid monthly.")
    memory.resolve(first.entry_id, second.entry_id, merge=f"{HIDDEN} is paid.")
    memory.handoff(goal=f"Ask for {HIDDEN}", next_steps=[f"谈 {HIDDEN}"])
    task = memory.tasks.add(f"Raise {HIDDEN}", f"To {HIDDEN}").task
    memory.tasks.block(task.entry_id, note=f"Until {HIDDEN}")
    memory.ump.remember({"kind": "semantic", "body": {"text": f"Earns {HIDDEN}"}})
    turns = [{"session": "s", "text": text} for text in ("a <private>Zq8", "Zq8 again", "Zq8</private> b")]
    lines = json_lines(
        tmp_path / "in.jsonl", [{"text": f"c {HIDDEN}", "title": HIDDEN, "tags": [HIDDEN]}, *turns]
    )
    assert memory.import_files(lines).imported == 3
    memory.kb.create("hr", description=HIDDEN)
    documents = [
        drop(tmp_path, "a.md", f"# Pay\n{HIDDEN}\n"),
        drop(tmp_path, "b.html", f"<p>Pay {HIDDEN}</p>"),
    ]
    assert memory.kb.add_file("hr", *documents).count == 2
    memory.index()
    assert holds(root, "Zq8") == []
    with pytest.raises(InvalidInputError, match="private"):
        memory.write("T", HIDDEN)


@pytest.mark.parametrize(
    "way", ["marker", "pattern", "pattern through a link", "pattern with brackets", "all in it"]
)
def test_nothing_is_saved_in_or_for_an_excluded_folder(root, memory, tmp_path, monkeypatch, way):
    (inner := (secret := repository(tmp_path / "clients [2026]" / "acme")) / "src").mkdir()
    (tmp_path / "link").symlink_to(secret.parent)
    if way == "marker":
        drop(secret, ".no-uams", "")
    else:
        patterns = {"pattern": "acme/", "pattern through a link": f"{tmp_path}/link/*", "all in it": "acme/*"}
        configure(root, "capture", exclude=[patterns.get(way, str(secret))])
    memory.kb.create("docs")
    task = memory.tasks.add("Allowed").task
    for_it = [
        lambda: memory.write("T", "Zq8", project_path=inner, register_project=True),
        lambda: memory.capture("s", [{"role": "user", "text": "Zq8"}], project_path=inner),
        lambda: memory.kb.add_file("docs", drop(inner, "a.md", "Zq8")),
    ]
    in_it = [
        lambda: memory.write("T", "Zq8"),
        lambda: memory.add("Zq8", is_global=True),
        lambda: memory.handoff(goal="Zq8"),
        lambda: memory.tasks.add("Zq8"),
        lambda: memory.tasks.done(task.entry_id, note="Zq8"),
        lambda: memory.ump.remember({"kind": "semantic", "body": {"text": "Zq8"}}),
    ]
    assert memory.import_files(json_lines(inner / "a.jsonl", [{"text": "Zq8"}])).skipped == 1
    for change in (*for_it, None, *in_it):
        if change is None:
            monkeypatch.chdir(inner)
            continue
        with pytest.raises(RuleError, match="excluded"):
            change()
    assert (holds(root, "Zq8"), holds(root / "registry", "acme")) == ([], [])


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


@pytest.mark.parametrize("is_users", [False, True])
@pytest.mark.parametrize(
    ("slip", "meant"),
    [
        ('[capture]\nexcludes = ["secret"]', "exclude in [capture]"),
        ('[index]\nexclude = ["secret"]', "exclude in [capture]"),
        ('exclude = ["secret"]', "exclude in [capture]"),
        ('[captures]\nexclude = ["secret"]', "exclude in [capture]"),
        ("[capture]\nenable = false", "enabled in [capture]"),
        ("[decay]\nwarm_bellow = 0.4", "warm_below in [decay]"),
    ],
)
def test_an_unknown_setting_is_named_and_turns_wait_for_it(root, memory, shop, slip, meant, is_users):
    path = config.user_config_path() if is_users else root / "uams.toml"
    drop(path.parent, path.name, slip)
    secret, session = Session(root, repository(shop.with_name("secret")), name="two"), Session(root, shop)
    secret.answer("Zq8")
    session.tool("Write", {"file_path": str(shop / "secret" / "Zq8.txt")})
    session.answer("One")
    assert not list(root.glob("sessions/**/*.md"))
    assert meant in state.faults(0)[0][2]
    drop(path.parent, path.name, '[capture]\nexclude = ["secret"]')
    session.answer("Two")
    assert (captured(memory, shop), holds(root, "Zq8"), outbox.count()) == (
        ["assistant: One", "assistant: Two"],
        [],
        0,
    )


def test_commands_name_an_unknown_setting_and_store_nothing_past_a_misspelled_guard(root, uams, tmp_path):
    configure(root, "index", scan_upto=5)
    assert "scan_up_to" in uams("write", "--title", "T", "--body", "B")["warnings"][0]
    assert "scan_up_to" in uams("status")["warnings"][0]
    assert not uams("doctor")["healthy"]
    configure(root, "capture", excludes=["x"])
    assert "exclude in [capture]" in uams.refused("import", drop(tmp_path, "a.md", "A note."))
    assert "exclude in [capture]" in uams.refused("add", "A fact.")


@pytest.mark.parametrize(
    "mishap", ["unmounted", "empty mount point", "broken settings", "broken config", "read-only"]
)
def test_a_turn_waits_for_its_root_and_the_settings_decide_later(root, memory, shop, monkeypatch, mishap):
    configure(root, "capture", exclude=["secret"])
    settings, away = (root / "uams.toml").read_bytes(), root.with_name("away")
    session, marked = Session(root, shop), drop(shop.with_name("marked"), ".no-uams", "").parent
    with monkeypatch.context() as patch:
        if mishap == "read-only":
            patch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
        elif mishap == "broken settings":
            drop(root, "uams.toml", "[capture\n")
        elif mishap == "broken config":
            drop(config.user_config_path().parent, "config.toml", "root = \n")
        else:
            root.rename(away)
            if mishap == "empty mount point":
                root.mkdir()
        session.prompt(f"A first prompt, {HIDDEN}")
        Session(root, repository(shop.with_name("secret")), name="two").answer("Zq9")
        Session(root, marked, name="three").answer("Zq8")
    assert holds(config.user_cache_folder(), "Zq8") == []
    if away.exists():
        away.replace(root)
    drop(root, "uams.toml", settings)
    config.user_config_path().unlink(missing_ok=True)
    session.answer("An answer")
    assert captured(memory, shop) == ["user: A first prompt, [private]", "assistant: An answer"]
    assert holds(root, "Zq9") == holds(config.user_cache_folder(), "Zq9") == []


def test_a_default_root_on_a_drive_that_is_away_is_not_made_anew(home, shop, tmp_path):
    (home / ".uams").symlink_to(tmp_path / "drive" / "memory")
    handle(Session(None, shop).payload("Stop", last_assistant_message="One"), "claude", {}, Deadline(3600))
    assert (outbox.count(), (tmp_path / "drive").exists()) == (1, False)


def test_one_projects_fault_holds_up_no_other(root, memory, shop, tmp_path):
    Session(root, shop).answer("One")
    (folder,) = root.glob("sessions/projects/*")
    folder.rename(tmp_path / "moved")
    folder.symlink_to(tmp_path / "moved")
    Session(root, shop).answer("Two")
    Session(root, other := repository(tmp_path / "other"), name="two").answer("Elsewhere")
    assert (captured(memory, other), outbox.count()) == (["assistant: Elsewhere"], 1)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no file modes")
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


@pytest.mark.parametrize(
    ("secret", "answer", "kept"),
    [
        ("my manager is Ms Okapi", "Noted: my manager is ms okapi.", "Noted: [private]."),
        (
            "I earn 98500 at corp",
            "With 98500 you can, but not with 985001x.",
            "With [private] you can, but not with 985001x.",
        ),
        ("我在看心理医生，每周四", "好的，你每周四不开会。", "好的，你[private]不开会。"),
        ("Zorblatt Industries", "I billed Zorblatt.", "I billed [private]."),
        (
            "Please do not tell Ann about it",
            "Please annotate it for Ann.",
            "Please annotate it for [private].",
        ),
        ("host db7.corp.example", "Connecting to db7.corp.example now.", "Connecting to [private] now."),
    ],
)
def test_an_answer_that_repeats_a_private_span_does_not_store_it(root, memory, shop, secret, answer, kept):
    session = Session(root, shop)
    session.prompt(f"Plan my week. <private>{secret}</private>")
    session.answer(answer)
    assert captured(memory, shop)[1] == f"assistant: {kept}"
    assert holds(config.user_cache_folder(), secret[-7:]) == []


def test_an_agents_past_in_an_unknown_project_is_found_and_not_handed_over(
    root, memory, shop, home, tmp_path
):
    line = {"type": "user", "sessionId": "old", "cwd": "D:\\clients\\acme"}
    said = line | {"message": {"content": "From now on, always deploy Acme through the zebrafish bastion."}}
    configure(root, "capture", enabled=False)
    notes = drop(home, ".codex/memories/MEMORY.md", "## Acme\nAcme's billing runs on db7.\n")
    assert memory.import_files(json_lines(tmp_path / "old.jsonl", [said]), notes).imported == 2
    told = (
        memory.brief(project_path=shop).text
        + memory.remind("Where does Acme's billing run?", project_path=shop).text
    )
    assert (told, memory.search("Acme").count) == ("", 2)


@pytest.mark.anyio
async def test_an_agents_ump_record_stays_in_its_project(root, memory, shop, monkeypatch, home):
    monkeypatch.chdir(shop)
    async with connected(root, "--tools", "ump") as agent:
        await agent.call_tool(
            "ump_remember", {"record": {"kind": "semantic", "body": {"text": "Acme runs on db7."}}}
        )
    assert (memory.search("Acme", scope="global").count, memory.search("Acme").count) == (0, 1)
