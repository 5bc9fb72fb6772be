"""What a sync must not do: trust the remote, send a secret, hang, or lose anything when it is killed."""

# ruff: noqa: F811

import http.server
import itertools
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from support import Cli, bodies, drop, eventually, snapshot
from support_sync import (  # noqa: F401
    TOKEN,
    a,
    all_objects,
    b,
    converge,
    edit,
    git,
    hand_over,
    new_root,
    remote,
    shared_files,
    texts,
)
from support_windows import posix_only, require_posix

from uams_hybrid import Memory
from uams_hybrid.errors import CredentialError, InvalidInputError, RuleError, UnreachableError
from uams_hybrid.store import root as root_module
from uams_hybrid.store.lock import locked
from uams_hybrid.sync import run

# Dies just before its nth rename, removal or new process, and otherwise prints how many there were.
DYING = """
import os, signal, sys
from uams_hybrid import Memory
steps = []
def count(event, details):
    if event in ("os.rename", "os.remove", "subprocess.Popen"):
        steps.append(f"{event} {details[1]}")
        if len(steps) == int(sys.argv[2]):
            os.kill(os.getpid(), signal.SIGKILL)
memory = Memory.open(sys.argv[1])
sys.addaudithook(count)
memory.sync(sys.argv[3])
print(*steps, sep="\\n")
"""


def script(path, text):
    require_posix("has git run a shell script")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def plant(remote, files):
    """Commit any paths at all: each maps to a mode and a content."""
    branch = git(remote, "symbolic-ref", "HEAD")
    lines = [f"commit {branch}", "committer t <t@example.com> 0 +0000", "data 0", f"from {branch}^0"]
    for path, (mode, text) in files.items():
        inline = [f"M {mode} inline {path}", f"data {len(text.encode())}", text]
        lines += [f"M {mode} {text} {path}"] if mode == 160000 else inline
    git(remote, "fast-import", feed="\n".join([*lines, ""]).encode())


@pytest.fixture
def silent_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


@pytest.mark.slow
def test_nothing_from_a_remote_runs_or_leaves_the_shared_folders(a, b, remote, tmp_path, home):
    outside = tmp_path / "outside"
    ran = script(tmp_path / "trap", f"touch {outside}/ran; cat")
    drop(outside, "private.md", "PRIVATE-TEXT")
    drop(home, ".gitconfig", f'[filter "trap"]\nclean = {ran}\nsmudge = {ran}\n')
    a.write("One", "one")
    head = a.sync(remote).commit
    unwanted = ["index/CURRENT", ".locks/write.lock", "uams/adapters/uams_memory.py", "memory/a\\..\\b.md"]
    unwanted += [".gitattributes", "memory/.gitattributes", ".gitmodules", f"memory/{'长' * 90}.md"]
    plant(
        remote,
        dict.fromkeys(unwanted, (644, "* filter=trap"))
        | {"kb": (120000, str(outside)), "memory/link.md": (120000, str(outside / "private.md"))}
        | {"memory/module": (160000, head), "memory/run.md": (755, "two"), "memory/out/x.md": (644, "three")},
    )
    for hook in ("pre-receive", "post-receive", "reference-transaction"):
        script(remote / "hooks" / hook, f"touch {outside}/ran")
    (b.root / "memory" / "out").symlink_to(outside)
    b.write("Four", "four")

    for _ in range(2):
        warnings = " ".join(b.sync(remote).warnings)
        assert "memory/out/x.md was not taken" in warnings
    assert texts(b) == ["four", "one", "two"]
    assert os.listdir(outside) == ["private.md"]
    assert not any(
        b"filter=trap" in data for path, data in snapshot(b.root).items() if path.parts[0] != ".git"
    )
    assert [path.name for path in b.root.rglob("*") if path.is_symlink()] == ["out"]
    assert not os.access(b.root / "memory/run.md", os.X_OK)
    assert not {*unwanted, "kb"} & set(git(b.root, "ls-files").splitlines())
    assert "PRIVATE-TEXT" not in all_objects(remote)
    (b.root / "memory" / "out").unlink()
    b.sync()
    assert "three" in texts(b)


@pytest.mark.slow
def test_paths_that_git_itself_would_never_make_are_not_written(a, remote):
    a.sync(remote)

    def tree(*entries):
        data = b"".join(b"%s %s\0%s" % (mode, name, bytes.fromhex(id_)) for mode, name, id_ in entries)
        return git(remote, "hash-object", "-t", "tree", "-w", "--literally", "--stdin", feed=data)

    blob = git(remote, "hash-object", "-w", "--stdin", feed=b"planted")
    leaf = tree((b"100644", b"x.md", blob))
    memory = tree((b"40000", b"..", tree((b"40000", b"..", leaf))), (b"40000", b".git", leaf))
    top = tree(
        (b"40000", b"memory", memory), (b"100644", b"uams.toml", git(remote, "rev-parse", "HEAD:uams.toml"))
    )
    git(remote, "update-ref", "HEAD", git(remote, "commit-tree", top, "-p", "HEAD", "-m", "Odd"))
    assert "were not taken" in a.sync().warnings[0]
    assert list(a.root.parent.rglob("x.md")) == []


def test_damaged_settings_or_a_newer_format_do_not_reach_the_root(a, remote):
    a.sync(remote)
    before = shared_files(a)
    plant(remote, {"uams.toml": (644, "[index]\nscan_up_to = 'many'"), "registry/projects.json": (644, "{")})
    assert [warning.endswith("mend it there") for warning in a.sync().warnings] == [True, True]
    plant(remote, {"uams.toml": (644, "format_version = 99"), "memory/new.md": (644, "new")})
    with pytest.raises(InvalidInputError, match="upgrade"):
        a.sync()
    assert shared_files(a) == before


def test_no_secret_and_no_index_is_sent_even_from_the_roots_own_history(a, b, remote):
    secret = drop(a.root, "memory/login.md", f"The deploy token is {TOKEN}")
    drop(a.root, "memory/global/server.pem", "KEY-MATERIAL")
    drop(a.root, "memory/.env", "KEY-MATERIAL")
    drop(a.root, "sessions/global/private.md", "KEY-MATERIAL")
    drop(a.root, ".gitignore", "sessions/\n")
    a.write("One", "one")
    git(a.root, "init")
    git(a.root, "add", "--force", ".")
    git(a.root, "commit", "-m", "Everything")

    result = a.sync(remote)
    assert result.withheld == ("memory/login.md",)
    assert [warning.split()[0] for warning in result.warnings] == [
        "memory/login.md",
        "memory/global/server.pem",
    ]
    secret.write_text("The deploy token is in the vault")
    assert a.sync().withheld == ()
    b.sync(remote)
    assert texts(b) == ["The deploy token is in the vault", "one"]
    assert [
        word for word in (TOKEN, "KEY-MATERIAL", "CURRENT", "write.lock") if word in all_objects(remote)
    ] == []


@pytest.mark.slow
def test_a_password_that_only_a_heading_or_title_shows_is_neither_shown_nor_sent(a, remote):
    files = {
        "heading": "Staging.\n\n## Password\n\nZt8pq3Xw7\n",
        "title": "---\ntitle: 数据库密码\n---\nZt8pq3Xw7\n",
        "wifi password": "Zt8pq3Xw7\n",
    }
    for name, text in files.items():
        drop(a.root, f"memory/global/{name}.md", text)
    assert [entry.body.split()[-1] for entry in a.read().entries] == ["[masked]"] * 3
    assert sum(issue.startswith("credential") for issue in a.health().issues) == 3
    assert "Zt8pq3Xw7" not in str(a.export().lines)
    assert len(a.sync(remote).withheld) == 3

    drop(a.root, "kb/ops/wifi.md", files["title"])
    assert a.kb.get_file("ops", "wifi.md").text == "[masked]"
    entry_ids = [entry.entry_id for entry in a.read().entries]
    git(a.root, "add", "memory")
    git(a.root, "commit", "-m", "Everything")
    histories = [a.history(entry_id) for entry_id in entry_ids]
    assert all(history.versions for history in histories)
    assert "Zt8pq3Xw7" not in str([histories, a.export().lines])
    a.delete(*entry_ids)
    assert a.sync().withheld == ("kb/ops/wifi.md",) and "Zt8pq3Xw7" not in all_objects(remote)


def test_a_text_is_not_labelled_by_the_title_that_was_made_from_it(a, remote):
    a.add("Redis6没有设置密码", is_global=True)
    assert a.sync(remote).withheld == ()


@pytest.mark.slow
def test_mistakes_are_refused_in_a_line_and_change_nothing(a, remote, tmp_path):
    uams = Cli(a.root)
    assert "--remote" in uams.refused("sync")
    assert not (a.root / ".git").exists()
    assert "install" in uams.refused("sync", "--remote", remote, env={"PATH": str(tmp_path)})
    a.sync(remote)
    with pytest.raises(UnreachableError, match="check the address"):
        a.sync(tmp_path / "typo.git")
    for address in ("", "--upload-pack=x"):
        with pytest.raises(InvalidInputError):
            a.sync(address)
    for login in ("ada:hunter2", TOKEN):
        with pytest.raises(CredentialError):
            a.sync(f"file://{login}@{remote}")
    drop(tmp_path, "code/main.py", "print()")
    for step in (["init"], ["add", "."], ["commit", "-m", "Code"]):
        git(tmp_path / "code", *step)
    with pytest.raises(RuleError, match="no memory root"):
        a.sync(tmp_path / "code")
    assert a.sync().remote == remote.as_posix()


@pytest.mark.slow
def test_a_silent_remote_times_out_and_never_holds_the_write_lock(a, silent_port):
    with ThreadPoolExecutor(1) as pool:
        syncing = pool.submit(a.sync, f"git://127.0.0.1:{silent_port.getsockname()[1]}/memory.git", timeout=2)
        connection, _ = silent_port.accept()
        with connection, locked(a.root / ".locks" / "write.lock", 0):
            with pytest.raises(UnreachableError, match="`timeout`"):
                syncing.result()
            while connection.recv(4096):  # until git is gone
                pass


def test_a_password_is_never_asked_for_but_the_users_helper_is_used(a, home, monkeypatch):
    logins = []

    class Refusing(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            logins.append(self.headers["Authorization"])
            self.send_response(401)
            self.send_header("WWW-Authenticate", "Basic")
            self.end_headers()

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/memory.git"
        with pytest.raises(UnreachableError, match=r"prompts disabled.*credential helper"):
            a.sync(address)
        helper = script(home / "helper", "echo username=ada; echo password=pw")
        drop(home, ".gitconfig", f"[credential]\nhelper = {helper}\n")
        with pytest.raises(UnreachableError):
            a.sync(address)
        server.shutdown()
    assert logins[-1] == "Basic YWRhOnB3"


@pytest.mark.parametrize(
    ("complaint", "advice"),
    [
        ("Host key verification failed.", "connect once"),
        ("git@host: Permission denied (publickey).", "ssh-add"),
        ("ERROR: Repository not found.", "check the address"),
    ],
)
def test_a_failure_of_ssh_is_told_without_the_servers_banner(a, home, monkeypatch, complaint, advice):
    opens_no_window = '[ "$SSH_ASKPASS_REQUIRE" = never ] || exit'
    ssh = script(home / "ssh", f"{opens_no_window}\nprintf '%s\\n' Welcome here '{complaint}' >&2; exit 255")
    monkeypatch.setenv("GIT_SSH_COMMAND", str(ssh))
    monkeypatch.delenv("SSH_ASKPASS_REQUIRE", raising=False)
    with pytest.raises(UnreachableError, match=advice) as refusal:
        a.sync("git@127.0.0.1:memory.git")
    assert f"({complaint})" in str(refusal.value)


@pytest.mark.slow
def test_the_users_ssh_command_is_used_and_a_quicker_clone_is_merged(a, b, remote, silent_port, monkeypatch):
    a.write("One", "one")
    a.sync(remote)
    b.write("Two", "two")
    b.sync(remote)
    quicker = git(remote, "rev-parse", "HEAD")
    git(remote, "update-ref", "HEAD", "HEAD~")
    # Stands in for ssh: it runs git here, and lets bo's commit arrive just before our first push.
    arrive = f"test -e {remote}/late || {{ touch {remote}/late; git -C {remote} update-ref HEAD {quicker}; }}"
    ssh = script(
        remote.with_name("ssh"),
        f'for last; do :; done\ncase $last in *receive-pack*) {arrive};; esac\nexec sh -c "$last"',
    )
    monkeypatch.setenv("GIT_SSH_COMMAND", str(ssh))
    monkeypatch.setenv("GIT_DIR", "elsewhere")
    a.write("Three", "three")
    result = a.sync(f"ssh://127.0.0.1:{silent_port.getsockname()[1]}{remote}")
    assert (result.received, result.sent, texts(a)) == (1, 1, ["one", "three", "two"])


@pytest.mark.slow
@posix_only("hands a socket to `git daemon` as its standard input")
def test_writes_go_on_while_two_clones_sync_through_a_daemon(a, b, remote):
    with socket.create_server(("127.0.0.1", 0)) as server:
        options = ["--inetd", "--export-all", "--enable=receive-pack", f"--base-path={remote.parent}"]

        def serve():
            while True:
                try:
                    connection, _ = server.accept()
                except OSError:
                    return
                with connection:
                    command = ["git", "daemon", "--log-destination=none", *options]
                    daemon = subprocess.Popen(command, stdin=connection, stdout=connection)
                threading.Thread(target=daemon.wait, daemon=True).start()

        threading.Thread(target=serve, daemon=True).start()
        address = f"git://127.0.0.1:{server.getsockname()[1]}/{remote.name}"
        drop(a.root, "sessions/global/talk.md", "---\nkind: conversation\n---\n")
        hand_over(a, b, address)
        written, done = [], threading.Event()

        def write(side):
            for number in itertools.count():
                written.extend([note := f"{side.root.parent.name}{number}", turn := f"turn {note}"])
                side.write("Note", note)
                with (
                    locked(side.root / ".locks/write.lock", 30),
                    open(side.root / "sessions/global/talk.md", "a") as file,
                ):
                    file.write(f'<!-- turn {{"entryId": "{note}"}} -->\n{turn}\n\n')
                if done.wait(0.1):
                    return

        with ThreadPoolExecutor(4) as pool:
            writers = [pool.submit(write, side) for side in (a, b)]
            try:
                list(pool.map(lambda side: [side.sync() for _ in range(3)], (a, b)))
            finally:
                done.set()
            assert [writer.result() for writer in writers] == [None, None]
        assert converge(a, b, address).conflicts == ()
        server.shutdown(socket.SHUT_RDWR)
    assert texts(a) == sorted(written)


@pytest.mark.slow
@posix_only("sends SIGKILL")
def test_killed_at_any_step_the_root_works_and_the_next_sync_finishes(a, b, remote, tmp_path):
    """Every step is tried with UAMS_TEST_EVERY_KILL=1, which takes minutes."""
    a.register_project(tmp_path / "shop", project_id="shop")
    names = ("forked", "moved", "erased", "changed")
    forked, moved, erased, changed = (a.write(n[0], f"{n} v0", project_id="shop").entry_id for n in names)
    hand_over(a, b, remote)
    for entry_id in (forked, changed):
        edit(a, entry_id, "v0", "ada")
    a.archive(moved)
    a.delete(erased, hard=True)
    a.sync()
    for entry_id in (forked, moved, erased):
        edit(b, entry_id, "v0", "bo")
    added = b.write("N", "added v0", project_id="shop").entry_id
    # The remote moves on after the kill, and so does the root: neither may be taken for a disagreement.
    edit(a, changed, "ada", "again")
    folders = (a.root, b.root, remote)
    for number, folder in enumerate(folders):
        shutil.copytree(folder, tmp_path / f"saved-{number}")

    def killed_at(step):
        for number, folder in enumerate(folders):
            shutil.rmtree(folder)
            shutil.copytree(tmp_path / f"saved-{number}", folder)
        command = [sys.executable, "-c", DYING, b.root, str(step), remote]
        return subprocess.run(command, capture_output=True, encoding="utf-8")

    steps = killed_at(0).stdout.splitlines()
    chosen = [at for at, step in enumerate(steps, 1) if "/memory/" in step and "rename" in step][1::2]
    chosen += [next(at for at, step in enumerate(steps, 2) if "'push'" in step)]
    for step in range(1, len(steps)) if os.environ.get("UAMS_TEST_EVERY_KILL") else chosen:
        assert killed_at(step).returncode == -signal.SIGKILL
        with Memory.open(a.root) as ada, Memory.open(b.root) as bo:
            assert bodies(bo.search("added", project_id="shop")) == ["added v0"]
            edit(bo, added, "v0", "later")
            assert len(converge(ada, bo, remote).conflicts) == 1, steps[step - 1]
            expected = ["added later", "changed again", "forked ada", "forked bo", "moved bo"]
            assert texts(bo, project_id="shop", include_archived=True) == expected, steps[step - 1]
            assert bo.health().issues == ()
            assert not any(b"erased v0" in data for data in snapshot(bo.root / "index").values())


@pytest.mark.slow
@posix_only("sends SIGKILL")
def test_the_lock_files_of_a_killed_git_are_cleared(a, remote):
    a.sync(remote)
    a.write("One", "one")
    assert subprocess.run([sys.executable, "-c", DYING, a.root, "6", remote]).returncode == -signal.SIGKILL
    for name in ("index", "HEAD", "config", "refs/uams/fetched", "refs/uams/last"):
        os.utime(drop(a.root, f".git/{name}.lock", ""), (0, 0))
    result = a.sync()
    assert (result.sent, result.warnings) == (1, ())


@pytest.mark.slow
def test_a_root_that_commits_by_itself_syncs_too(new_root, b, remote):
    a = new_root("ada", git=True)
    a.write("One", "one")
    b.write("Two", "two")
    assert converge(a, b, remote).warnings == ()
    eventually(lambda: not git(a.root, "--no-optional-locks", "status", "--porcelain"))
    assert texts(a) == ["one", "two"]
    assert "Save memory" not in git(remote, "log")


@pytest.mark.slow
def test_a_file_that_cannot_be_sent_is_not_removed_from_the_remote(a, remote):
    moved, linked = drop(a.root, "memory/login.md", "In the vault"), drop(a.root, "memory/plan.md", "A plan")
    a.sync(remote)
    moved.unlink()
    drop(a.root, "memory/global/login.md", f"In the vault, and it is {TOKEN}")
    linked.unlink()
    linked.symlink_to(a.root / "uams.toml")
    assert a.sync().withheld == ("memory/global/login.md",)
    assert git(remote, "ls-tree", "-r", "--name-only", "HEAD", "memory").split() == [
        "memory/login.md",
        "memory/plan.md",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("is_stopped", [False, True])
def test_a_bulk_is_indexed_without_the_lock_while_writers_pass_it_over(a, b, remote, monkeypatch, is_stopped):
    for number in range(3):
        drop(a.root, f"memory/{number}.md", f"note {number}")
    a.sync(remote)
    monkeypatch.setattr(run, "_BULK_BYTES", 0)
    monkeypatch.setattr(root_module, "LOCK_WAIT_SECONDS", 0)
    meanwhile = []

    def write_and_look():
        b.write("Meanwhile", "note typed")
        return b.search("note")

    def progress(task, done, total):
        if task == "Indexing" and not meanwhile:
            with ThreadPoolExecutor() as pool:
                meanwhile.append(pool.submit(write_and_look).result())
            if is_stopped:
                raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        Memory.open(b.root, progress=progress).sync(remote)
    assert bodies(meanwhile[0]) == ["note typed"]
    assert "a sync is indexing" in meanwhile[0].warnings[0]
    drop(b.root, ".locks/arriving.json", '{"paths": ["memory/0.md"]}')  # as a kill leaves it
    assert ((found := b.search("note")).count, found.warnings) == (4, ())


@pytest.mark.slow
def test_a_first_sync_lets_writers_in_between_its_batches_and_leaves_them_nothing_to_index(
    a, b, remote, monkeypatch
):
    for number in range(4):
        drop(a.root, f"memory/{number}.md", f"note {number}")
    a.sync(remote)
    monkeypatch.setattr(run, "_FIRST_BATCH_BYTES", 1)
    monkeypatch.setattr(run, "_BATCH_SECONDS", 1e-9)
    found = []

    def look_and_write():
        indexing = []
        with Memory.open(b.root, progress=lambda *step: indexing.append(step)) as other:
            found.append(other.search("note").count)
            assert indexing == []
        # It takes the name of a file that is yet to come.
        if found[-1] == 2 and not (b.root / "memory/3.md").exists():
            drop(b.root, "memory/3.md", "typed meanwhile")

    def progress(task, done, total):
        if task == "Receiving":
            with ThreadPoolExecutor() as pool:
                pool.submit(look_and_write).result()

    Memory.open(b.root, progress=progress).sync(remote)
    assert {1, 2, 3} <= set(found)
    converge(a, b, remote)
    assert texts(b) == ["note 0", "note 1", "note 2", "note 3", "typed meanwhile"]
