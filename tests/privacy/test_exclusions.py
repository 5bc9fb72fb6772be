"""Nothing is stored from an excluded folder, nor while the settings cannot be trusted."""

import os
import shutil

import pytest
from support import configure, drop, json_lines
from support_hooks import Session, captured, repository
from support_inprocess import uams  # noqa: F401
from support_privacy import HIDDEN, holds

from uams_hybrid import config
from uams_hybrid.errors import InvalidInputError, RuleError
from uams_hybrid.hooks import Deadline, outbox, state
from uams_hybrid.hooks.handling import handle
from uams_hybrid.privacy.exclusions import Exclusions

# ruff: noqa: F811


@pytest.fixture
def shop(tmp_path):
    return repository(tmp_path / "shop")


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


@pytest.mark.slow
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


@pytest.mark.slow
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
        shutil.rmtree(root, ignore_errors=True)
        away.rename(root)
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


def test_a_linked_worktree_is_excluded_where_the_main_one_is(tmp_path):
    drop(tmp_path, "main/hr/.no-uams", "")
    drop(tmp_path, "side/.git", f"gitdir: {tmp_path.as_posix()}/main/.git/worktrees/side\n")
    covered = [Exclusions(None).cover(str(tmp_path / "side" / name)) for name in ("hr/pay.md", "src")]
    assert covered == [True, False]


def test_only_a_slip_that_may_be_an_exclusion_stops_a_write(root, memory):
    configure(root, "index", scan_upto=5)
    assert memory.write("T", "One.").outcome == "accepted"
    configure(root, "capture", excludes=["x"])
    with pytest.raises(InvalidInputError, match=r"exclude in \[capture\]"):
        memory.write("T", "Two.")
