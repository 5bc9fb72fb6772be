"""The project registry, and the keys by which a repository is known in every clone."""

import shutil
import subprocess

import pytest
from support import bodies, drop, snapshot
from support_inprocess import uams  # noqa: F401

from uams_hybrid.errors import AmbiguousError, InvalidInputError, NotFoundError, RuleError, StorageError
from uams_hybrid.store.checkouts import folder_key, worktree_of
from uams_hybrid.store.projects import Registry, normalize_path

# ruff: noqa: F811


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True).stdout


def repository(folder):
    drop(folder, "src/deep/file.txt", "text")
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "first")
    return folder


@pytest.mark.slow
def test_a_repository_its_subfolders_and_worktrees_share_notes_and_a_namesake_does_not(
    uams, tmp_path, monkeypatch
):
    api, namesake = repository(tmp_path / "work" / "api"), repository(tmp_path / "play" / "api")
    git(api, "worktree", "add", tmp_path / "outside")
    git(api, "worktree", "add", namesake / "nested")
    for folder in (api, namesake):
        uams("register-project", "--project-path", folder)
    uams("write", "--title", "Port", "--body", "port 8080", "--project-path", tmp_path / "outside" / "src")
    monkeypatch.chdir(api)
    uams("write", "--title", "Reply", "--body", "port replies 用中文回复")

    for folder in (api, api / "src" / "deep", tmp_path / "outside" / "src", namesake / "nested"):
        monkeypatch.chdir(folder)
        assert sorted(bodies(uams("search", "port"))) == ["port 8080", "port replies 用中文回复"]
    for folder in (namesake, tmp_path):
        monkeypatch.chdir(folder)
        assert bodies(uams("search", "port")) == ["port replies 用中文回复"]
    assert git(api, "status", "--porcelain", "--ignored") == b""


def test_a_project_registered_from_a_worktree_is_found_from_the_main_one(memory, tmp_path):
    api = repository(tmp_path / "api")
    git(api, "worktree", "add", tmp_path / "feature")
    project = memory.register_project(tmp_path / "feature" / "src").project
    assert memory.write("T", "B", project_path=api / "src" / "deep").resolved_project_id == project.project_id
    assert memory.register_project(api / "src").outcome == "existing"
    with pytest.raises(NotFoundError):
        memory.read(project_path=api)


def test_the_innermost_project_wins_and_a_longer_name_is_another_folder(memory, tmp_path):
    memory.register_project(tmp_path / "mono", project_id="mono")
    memory.register_project(tmp_path / "mono" / "web", project_id="web")
    (tmp_path / "link").symlink_to(tmp_path / "mono" / "web")
    for folder, project_id in (("mono/web/src", "web"), ("mono/website", "mono"), ("link", "web")):
        assert memory.write("T", folder, project_path=tmp_path / folder).resolved_project_id == project_id


def test_a_write_may_register_the_repository_that_it_names(memory, tmp_path):
    api = repository(tmp_path / "api")
    git(api, "worktree", "add", tmp_path / "feature")
    with pytest.raises(RuleError):
        memory.write("T", "B", memory_type="bug", project_path=api, register_project=True)
    assert memory.status().registered_projects == ()
    memory.write("T", "B", project_path=tmp_path / "feature" / "src", register_project=True)
    (project,) = memory.status().registered_projects
    assert project.normalized_project_path == api.resolve().as_posix()


def test_aliases_and_clashes(memory, tmp_path):
    shop, blog, alias = (tmp_path / name for name in ("shop", "blog", "shop-2"))
    assert memory.register_project(shop, project_id="shop").outcome == "registered"
    assert memory.register_project(shop, aliases=[alias]).outcome == "aliases-updated"
    assert memory.register_project(alias).outcome == "existing"
    for options in ({"project_id": "SHOP"}, {"aliases": [alias]}):
        with pytest.raises(RuleError):
            memory.register_project(blog, **options)
    memory.register_project(blog)
    with pytest.raises(AmbiguousError):
        memory.read(project_path=blog, workspace_path=alias)


@pytest.mark.parametrize("project_id", ["team/wiki", "..", "a\\b", ".hidden", "NUL", "x:y", "", "长" * 40])
def test_an_id_must_be_a_folder_name_everywhere(memory, project_id):
    with pytest.raises(InvalidInputError):
        memory.register_project("app", project_id=project_id)


def test_an_id_in_a_cloned_registry_cannot_lead_out_of_the_root(root, memory):
    drop(root, "registry/projects.json", '[{"projectId": "../../../out", "normalizedProjectPath": "/x"}]')
    with pytest.raises(RuleError):
        memory.write("T", "B", project_id="../../../out")
    assert not (root.parent / "out").exists()


def test_a_damaged_registry_is_reported_and_never_overwritten(root, memory):
    drop(root, "registry/projects.json", '{"projects": [{"projectId": "a"')
    before = snapshot(root / "registry")
    with pytest.raises(StorageError, match=r"projects\.json"):
        memory.register_project("app")
    assert snapshot(root / "registry") == before


def test_a_write_never_registers_the_home_folder_or_what_holds_it(memory, home):
    for folder in (home, "/"):
        written = memory.write("T", f"From {folder}", project_path=folder, register_project=True)
        assert (written.target_layer, len(written.warnings)) == ("global", 1)
    with pytest.raises(NotFoundError):
        memory.write("T", "B", supersedes=["nope"], project_path=home / "app", register_project=True)
    assert memory.status().registered_projects == ()


def clone_of(url, folder):
    folder.mkdir(parents=True)
    git(folder, "init")
    git(folder, "remote", "add", "origin", url)
    return folder


@pytest.mark.parametrize(
    ("key", "urls"),
    [
        (
            "example.com/acme/shop",
            [
                "git@example.com:acme/shop.git",
                "example.com:/acme/shop",
                "ssh://git@ssh.example.com:443/acme/shop.git/",
                "https://Example.com/Acme/Shop",
                "https://ada:pa/ss@word@example.com:8443/acme/shop.git?token=abc",
                "https://example.com/scm/acme/shop.git",
            ],
        ),
        (
            "dev.example.com/o/p/r",
            ["git@ssh.dev.example.com:v3/o/p/r", "https://o@dev.example.com/o/p/_git/r"],
        ),
        ("example.com/2024/shop", ["git@example.com:2024/shop.git", "https://example.com/2024/shop"]),
    ],
)
def test_every_spelling_of_an_address_gives_one_key_without_the_login(tmp_path, key, urls):
    for number, url in enumerate(urls):
        assert folder_key(clone_of(url, tmp_path / str(number)) / "src") == f"{key}//src"
    assert folder_key(tmp_path) is None


def test_clones_of_a_folder_have_its_key(tmp_path):
    first = repository(tmp_path / "first")
    git(tmp_path, "clone", first, "second")
    git(tmp_path, "clone", (tmp_path / "second").as_uri(), "third")
    assert folder_key(first) == folder_key(tmp_path / "second") == folder_key(tmp_path / "third")
    assert folder_key(first) != folder_key(repository(tmp_path / "namesake" / "first"))


def test_another_clone_is_the_same_project_and_so_is_its_subfolder(root, memory, tmp_path):
    here = clone_of("git@example.com:acme/mono.git", tmp_path / "here")
    there = clone_of("https://example.com/acme/mono", tmp_path / "there")
    memory.register_project(here, project_id="mono")
    memory.register_project(here / "web", project_id="web")
    clone_of("https://example.com/other/lib", there / "vendor" / "lib")
    assert memory.register_project(there).outcome == "existing"
    for folder, project_id in (("web/src", "web"), ("website", "mono"), ("vendor/lib", "mono")):
        assert memory.write("T", folder, project_path=there / folder).resolved_project_id == project_id
        if "vendor" not in folder:
            assert Registry(root).with_key(folder_key(there / folder)).project_id == project_id


def test_a_path_counts_after_a_change_of_address_but_not_on_another_machine(root, memory, tmp_path):
    folder = clone_of("https://example.com/acme/shop", tmp_path / "workspace")
    memory.register_project(folder, project_id="shop")
    git(folder, "remote", "set-url", "origin", "https://example.com/acme/blog")
    assert Registry(root).containing(normalize_path(folder)).project_id == "shop"
    shutil.copytree(root / "registry", tmp_path / "copy" / "registry")
    folder.rename(tmp_path / "first machine")
    clone_of("https://example.com/acme/blog", folder)
    assert Registry(tmp_path / "copy").containing(normalize_path(folder)) is None


@pytest.mark.parametrize(
    ("heads", "branch"),
    [
        ({"HEAD": "ref: refs/heads/fix/登录\n"}, "fix/登录"),
        ({"HEAD": "0123abcd\n", "rebase-merge/head-name": "refs/heads/rebased\n"}, "rebased"),
        ({"HEAD": "0123abcd\n"}, None),
        ({"HEAD": "ref: refs/heads/.invalid\n"}, None),
    ],
)
def test_the_branch_of_a_linked_worktree_and_of_a_submodule(tmp_path, heads, branch):
    for kind, name in (("worktrees", "side"), ("modules", None)):
        drop(tmp_path, f"{kind}/.git", f"gitdir: ../main/.git/{kind}/side\n")
        for file, content in heads.items():
            drop(tmp_path, f"main/.git/{kind}/side/{file}", content)
        assert worktree_of(str(tmp_path / kind / "src")) == (name, branch)
