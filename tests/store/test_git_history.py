"""History and sync under the settings, leftovers and versions of git that users have."""

# ruff: noqa: F811

import os
import shutil
import subprocess
import sys

import pytest
from support import drop, eventually
from support_inprocess import uams  # noqa: F401
from support_sync import a, b, git, new_root, remote, texts  # noqa: F401
from support_windows import require_posix

from uams_hybrid import Memory
from uams_hybrid.errors import RuleError, StorageError
from uams_hybrid.store import git as store_git
from uams_hybrid.store.files import remove_folder

pytestmark = pytest.mark.slow


def set_globally(home, settings):
    for setting in settings.split():
        git(home, "config", "--global", *setting.replace("~", str(home)).split("="))


def is_committed(root, text):
    return subprocess.run(["git", "grep", "-q", text, "HEAD", "--"], cwd=root).returncode == 0


def wrap_git(tmp_path, monkeypatch, lines):
    """Put a script in front of the real git."""
    require_posix("puts a shell script in front of git")
    script = drop(tmp_path, "bin/git", f'#!/bin/sh\n{lines}\nexec "{shutil.which("git")}" "$@"\n')
    script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{script.parent}{os.pathsep}{os.environ['PATH']}")


def leave_lock(root, name, age):
    lock = drop(root, f".git/{name}", "")
    os.utime(lock, (lock.stat().st_mtime - age,) * 2)
    return lock


@pytest.mark.parametrize(
    "settings",
    [
        "status.showUntrackedFiles=no log.showRoot=false log.follow=true color.ui=always",
        "core.excludesFile=~/ignored i18n.logOutputEncoding=UTF-16 diff.orderFile=~/missing",
        "init.templateDir=~/template core.ignoreStat=true commit.cleanup=strip core.commentChar=S",
        "core.autocrlf=true core.safecrlf=true i18n.commitEncoding=UTF-16 format.pretty=oneline",
    ],
)
def test_history_is_kept_and_read_whatever_the_user_has_set(root, memory, home, settings):
    drop(home, "ignored", "*.md\nmemory/\n.obsidian/\n")
    drop(home, "template/info/exclude", "*.md\n")
    set_globally(home, settings)
    file = drop(root, "memory/端口.md", "---\nentryId: port-note\n---\nPort 8080.")
    Memory.init(root, git=True)
    git(root, "status")
    file.write_text("---\nentryId: port-note\n---\nPort 9090.")
    memory.write("Queue", "Jobs wait in Redis.")
    eventually(lambda: is_committed(root, "Redis"))
    assert [version.body for version in memory.history("port-note").versions] == ["Port 9090.", "Port 8080."]
    file.unlink()
    memory.restore("port-note")
    assert memory.get("port-note").body == "Port 9090."
    assert memory.health().issues == ()


def test_the_users_ignore_file_still_holds_for_what_is_not_ours(root, home):
    drop(home, ".config/git/ignore", "*.md\n.obsidian/\n")
    drop(root, ".obsidian/plugin.json", "{}")
    drop(root, "memory/note.md", "A note.")
    Memory.init(root, git=True)
    held = git(root, "ls-files")
    assert ("memory/note.md" in held, ".obsidian" in held) == (True, False)


def test_history_reads_signed_commits_when_git_is_told_to_show_signatures(root, memory, home):
    drop(root, "memory/port.md", "---\nentryId: port-note\n---\nPort 8080.")
    Memory.init(root, git=True)
    head, _, message = git(root, "cat-file", "commit", "HEAD").partition("\n\n")
    signature = "gpgsig -----BEGIN SSH SIGNATURE-----\n AAAA\n -----END SSH SIGNATURE-----"
    signed = f"{head}\n{signature}\n\n{message}\n".encode()
    git(root, "update-ref", "HEAD", git(root, "hash-object", "-t", "commit", "-w", "--stdin", feed=signed))
    set_globally(home, "log.showSignature=true")
    assert [version.body for version in memory.history("port-note").versions] == ["Port 8080."]


@pytest.mark.parametrize("name", ["index.lock", "HEAD.lock", "refs/heads/master.lock"])
def test_the_lock_of_a_killed_git_is_cleared(root, memory, home, name):
    set_globally(home, "init.defaultBranch=master")
    Memory.init(root, git=True)
    lock = leave_lock(root, name, age=3600)
    memory.write("Queue", "Jobs wait in Redis.")
    eventually(lambda: is_committed(root, "Redis"))
    assert not lock.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows where processes work")
def test_the_lock_of_a_running_git_stays_and_is_named(root, memory):
    Memory.init(root, git=True)
    drop(root, "memory/queue.md", "Jobs wait in Redis.")
    lock = leave_lock(root, "index.lock", age=60)
    with subprocess.Popen(["git", "cat-file", "--batch"], cwd=root, stdin=subprocess.PIPE):
        (issue,) = memory.health().issues
    assert issue.startswith("history-stopped")
    assert issue.endswith(f"remove {lock}")
    assert (memory.health().issues, is_committed(root, "Redis")) == ((), True)


def test_where_processes_cannot_be_seen_only_an_old_lock_goes(root, tmp_path, monkeypatch):
    monkeypatch.setattr(store_git, "_PROCESSES", tmp_path / "none")
    young, old = leave_lock(root, "index.lock", age=60), leave_lock(root, "HEAD.lock", age=3600)
    assert store_git.clear_stale_locks(root)
    assert (young.exists(), old.exists()) == (True, False)


def test_doctor_names_a_repository_that_git_does_not_trust(root, uams, home, tmp_path, monkeypatch):
    Memory.init(root, git=True)
    wrap_git(tmp_path, monkeypatch, "export GIT_TEST_ASSUME_DIFFERENT_OWNER=1")
    drop(root, "memory/queue.md", "Jobs wait in Redis.")
    assert "git config --global --add safe.directory" in uams.run("doctor").stdout
    git(home, "config", "--global", "--add", "safe.directory", root)
    assert (uams("health")["issues"], is_committed(root, "Redis")) == ([], True)


@pytest.mark.parametrize(
    ("path", "content", "named"),
    [(".git/index", "torn", "index"), (".git/config", "[", "config"), (".gitignore", "*", "ignore rule")],
)
def test_health_names_whatever_else_stops_history(root, memory, path, content, named):
    Memory.init(root, git=True)
    drop(root, path, content)
    drop(root, "memory/queue.md", "Jobs wait in Redis.")
    (issue,) = memory.health().issues
    assert issue.startswith("history-stopped")
    assert named in issue


def test_health_warns_of_some_notes_that_git_passes_over(root, memory):
    drop(root, "memory/kept.md", "Kept.")
    drop(root, "memory/vault/diary.md", "In a repository of its own.")
    for words in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(root / "memory/vault", *words)
    Memory.init(root, git=True)
    health = memory.health()
    assert health.healthy
    assert "memory/vault/diary.md" in health.warnings[0]


@pytest.mark.parametrize(("ours", "theirs"), [("master", "main"), ("main", "trunk"), ("main", "记忆/主干")])
def test_a_first_sync_goes_to_the_branch_that_an_empty_remote_expects(a, b, home, tmp_path, ours, theirs):
    set_globally(home, f"init.defaultBranch={ours} protocol.version=0 i18n.logOutputEncoding=UTF-16")
    git(tmp_path, "init", "--bare", f"--initial-branch={theirs}", "empty.git")
    os.utime(drop(a.root, "memory/old.md", "undated"), (1e9, 1e9))
    assert a.sync(tmp_path / "empty.git").branch == theirs
    assert git(tmp_path / "empty.git", "branch") == f"* {theirs}"
    b.sync(tmp_path / "empty.git")
    assert b.search("undated").entries[0].created_at.year == 2001


def test_a_sha256_remote_is_refused_with_a_remedy_that_works(a, b, remote, tmp_path):
    git(tmp_path, "init", "--bare", "--object-format=sha256", "long.git")
    a.write("One", "one")
    for side in (a, b):  # the remote is empty for the first
        with pytest.raises(RuleError, match="git init --object-format=sha256"):
            side.sync(tmp_path / "long.git")
        remove_folder(side.root / ".git")
        git(side.root, "init", "--object-format=sha256")
        side.sync(tmp_path / "long.git")
    assert texts(b) == ["one"]
    with pytest.raises(RuleError, match="git init --object-format=sha1"):
        b.sync(remote)


@pytest.mark.parametrize("version", ["2.25.1", "1.8.3.1", "2.28.0.windows.1"])
def test_a_git_that_is_too_old_to_sync_is_named(a, remote, tmp_path, monkeypatch, version):
    wrap_git(tmp_path, monkeypatch, f'case "$*" in *--version) echo "git version {version}"; exit;; esac')
    with pytest.raises(StorageError, match=f"needs git 2.29 or later, and this is {version}"):
        a.sync(remote)
