"""What Windows and macOS do otherwise, as far as it can be simulated here."""

import os
import shutil
import sys
import threading
import unicodedata
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest
from support import bodies, drop
from support_windows import posix_only

from uams_hybrid import Memory, times
from uams_hybrid.index.semantic import worker
from uams_hybrid.privacy.exclusions import Exclusions
from uams_hybrid.store import files, places, protocol
from uams_hybrid.store.lock import locked
from uams_hybrid.store.root import Root, root_key


def pretend(monkeypatch, platform, *modules):
    for module in modules:
        monkeypatch.setattr(module, "sys", SimpleNamespace(**vars(sys) | {"platform": platform}))


def refusing(function, times):
    """Return `function` as it is on Windows while another process has the file open."""
    left = iter(range(times))

    def call(*arguments, **options):
        if next(left, None) is not None:
            raise PermissionError(13, "The file is being used by another process")
        return function(*arguments, **options)

    return call


def test_a_file_that_a_reader_has_open_is_replaced_and_removed_once_it_is_free(tmp_path, monkeypatch):
    pretend(monkeypatch, "win32", files)
    for name in ("replace", "unlink"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name), 2))
    path = drop(tmp_path, "a.md", "old")
    files.write_file(path, b"new")
    assert path.read_bytes() == b"new"
    files.remove([path])
    assert list(tmp_path.iterdir()) == []


def test_an_erasure_tells_of_an_index_that_cannot_be_deleted(memory, monkeypatch):
    first, second = (memory.write("T", body).entry_id for body in ("one", "two"))
    assert memory.delete(first, hard=True).warnings == ()
    monkeypatch.setattr(shutil, "rmtree", lambda *_, **__: None)
    monkeypatch.setattr("uams_hybrid.index.builds._CLOSING_SECONDS", 0)
    assert "may still hold the text" in memory.delete(second, hard=True).warnings[0]


@pytest.mark.parametrize("platform", sorted({sys.platform, "win32"}))
def test_an_erasure_sends_away_a_worker_whose_folder_cannot_be_renamed(root, memory, monkeypatch, platform):
    pretend(monkeypatch, platform, protocol)
    entry_id = memory.write("T", "secret").entry_id
    vectors = drop(root, "index/vectors/chroma/data", "secret")
    monkeypatch.setattr(Path, "rename", refusing(Path.rename, 1))
    # The worker's own loop and socket, without the models.
    idle = worker.Worker.__new__(worker.Worker)
    vars(idle).update(_setup={}, _token="t", _settings=SimpleNamespace(idle_seconds=600))
    idle._engine = SimpleNamespace(is_intact=True, has_work=False)
    is_ready = threading.Event()

    def serve():
        address = protocol.Endpoint(root_key(root))
        with ExitStack() as stack:
            stack.enter_context(locked(root / ".locks/worker.lock", 0))
            listener = stack.enter_context(address.listen("t"))
            stack.callback(address.remove, "t")
            is_ready.set()
            idle.serve(listener)

    threading.Thread(target=serve, daemon=True).start()
    is_ready.wait()
    memory.delete(entry_id, hard=True)
    assert not vectors.exists()


@posix_only("simulates a share with a path of POSIX")
def test_a_root_on_a_network_share_opens(memory, monkeypatch):
    as_uri = Path.as_uri
    # As on Windows, where the first name of such a path is a host's.
    monkeypatch.setattr(Path, "as_uri", lambda path: as_uri(path).replace("///", "//"))
    memory.write("T", "A needle.")
    assert memory.search("needle").to_json()["warnings"] == []


def test_macos_is_asked_to_empty_the_drives_cache(tmp_path, monkeypatch):
    pretend(monkeypatch, "darwin", files)
    asked = []
    fcntl = pytest.importorskip("fcntl", reason="simulates macOS with a call of POSIX")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda _, command: asked.append(command))
    files.write_file(tmp_path / "a.md", b"text")
    assert asked == [51]


def test_on_macos_a_folder_is_the_same_in_any_case_and_composition(root, memory, home, monkeypatch):
    pretend(monkeypatch, "darwin", places)
    typed, listed = home / "Café", home / unicodedata.normalize("NFD", "café")
    project_id = memory.register_project(typed).project.project_id
    assert memory.register_project(listed).outcome == "existing"
    assert memory.write("T", "text", project_path=listed / "src").resolved_project_id == project_id
    drop(root, "uams.toml", '[capture]\nexclude = ["Café"]')
    assert Exclusions(Root(root)).cover(str(listed / "src"))


def test_a_disk_that_decomposes_names_keeps_ids_and_projects(root, memory, home):
    memory.register_project(home / "shop", project_id="café")
    drop(root, "memory/projects/café/active/résumé 한글.md", "A needle.")
    before = memory.search("needle", project_id="café").entries[0]
    for path in sorted((root / "memory").rglob("*"), reverse=True):
        path.rename(path.with_name(unicodedata.normalize("NFD", path.name)))
    (after,) = memory.search("needle", project_id="café").entries
    assert after.to_json()["entryId"] == before.to_json()["entryId"]


def test_times_before_1970_need_no_zone_rules(root, memory):
    class OnWindows(datetime):
        def astimezone(self, zone=None):
            raise OSError(22, "Invalid argument")

    assert times.local(OnWindows(1960, 5, 8, tzinfo=UTC)).year == 1960
    os.utime(drop(root, "memory/old.md", "A needle."), (-(10**9), -(10**9)))
    assert memory.search("needle").to_json()["entries"][0]["createdAt"].startswith("1970")


@pytest.mark.parametrize(
    "name", ["CON", "nul.txt", "Com1", "COM¹", "lpt9.a.b", "aux .md", "CONIN$", "a.", "a:b"]
)
def test_names_that_windows_reserves_are_refused(name):
    assert not places.is_safe_folder_name(name)


@pytest.mark.slow
def test_every_file_that_we_name_suits_windows(root, memory, home):
    project = {"project_id": memory.register_project(home / "shop").project.project_id}
    memory.kb.create("docs")
    for title in ("CON", "nul.txt", 'a:b*c?"d"<e>|f\\g. ', "long " * 100, "长" * 500):
        entry_id = memory.write(title, f"About {title}", **project).entry_id
        memory.archive(entry_id)
        memory.tasks.add(title, **project)
        memory.capture(title[:200], [{"role": "user", "text": title}], **project)
    memory.delete(entry_id)
    paths = [path.relative_to(root) for path in root.rglob("*")]
    assert len({str(path).casefold() for path in paths}) == len(paths)
    for path in paths:
        assert not (PureWindowsPath(path).is_reserved() or set(path.name) & set('\\:*?"<>|')), path
        assert path.name == path.name.rstrip(". ")
    assert max(len(str(path)) for path in paths) <= 186


def test_a_root_checked_out_with_crlf_reads_alike(root, memory):
    memory.write("T", "line one\nline two")
    memory.capture("s", [{"role": "user", "text": "line three\nline four"}])
    before = bodies(memory.search("line"))
    for path in (*root.rglob("*.md"), root / "uams.toml", root / "registry/projects.json"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    with Memory.open(root) as reopened:
        assert bodies(reopened.search("line")) == before


@pytest.mark.slow
def test_no_text_file_is_opened_in_the_systems_code_page(root, uams):
    strict = {"PYTHONWARNDEFAULTENCODING": "1", "PYTHONWARNINGS": "error::EncodingWarning"}
    uams("init", "--git", "--default", env=strict)
    uams("write", "--title", "标题", "--body", "正文", env=strict)
    assert bodies(uams("search", "正文", env=strict)) == ["正文"]
