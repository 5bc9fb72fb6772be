"""Memory follows its repository, never passes to another, and two projects can become one."""

import json
import shutil
import time

import pytest
from support import bodies, drop
from support_hooks import Session, captured, repository
from support_inprocess import uams  # noqa: F401
from support_sync import a, b, converge, git, hand_over, new_root, remote  # noqa: F401

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.store.files import remove_folder

# ruff: noqa: F811

SHOP, BLOG = "git@example.com:acme/shop.git", "git@example.com:other/blog.git"


def made(folder, address=None):
    time.sleep(0.01)  # no person makes two repositories within one tick of the clock
    repository(folder)
    if address:
        git(folder, "remote", "add", "origin", address)
    return folder


def known(memory, folder):
    return sorted(bodies(memory.search("port", project_path=folder, allow_unregistered=True)))


def as_an_older_release_left_it(root):
    registry = json.loads((root / "registry/projects.json").read_text())
    for record in registry["projects"]:
        del record["repositorySightings"], record["registeredInPassing"]
    drop(root, "registry/projects.json", json.dumps(registry, indent=2))


@pytest.mark.slow
@pytest.mark.parametrize(("before", "after"), [(None, None), (None, SHOP), (SHOP, BLOG)])
@pytest.mark.parametrize("move", ["rename", "another disk", "stay"])
def test_memory_follows_a_new_path_and_a_new_address(root, memory, tmp_path, before, after, move):
    app = made(tmp_path / "app", before)
    Session(root, app).answer("port 8443")
    if after:
        git(app, "remote", "set-url" if before else "add", "origin", after)
    new = app if move == "stay" else tmp_path / "deep" / "renamed"
    if move != "stay":
        new.parent.mkdir()
        app.rename(new) if move == "rename" else (shutil.copytree(app, new), remove_folder(app))
    assert known(memory, new / "src") == ["assistant: port 8443"]
    Session(root, new, name="two").answer("port 9443")
    (project,) = memory.status().registered_projects
    assert project.paths == (new.as_posix(),)
    if after:
        assert len(known(memory, made(tmp_path / "clone", after))) == 2


@pytest.mark.parametrize("is_noticed", [True, False])
def test_two_repositories_from_one_template_are_apart(root, memory, tmp_path, is_noticed):
    earlier, first = made(tmp_path / "earlier", SHOP), made(tmp_path / "first", SHOP)
    (session := Session(root, first)).answer("port 8443")
    git(first, "remote", "set-url", "origin", BLOG)
    if is_noticed:
        session.answer("Moved.")
        memory.delete(memory.search("moved", project_path=first)[0].entry_id)
    second = made(tmp_path / "second", SHOP)
    assert (known(memory, second), known(memory, earlier)) == ([], ["assistant: port 8443"])
    (session := Session(root, second, name="two")).answer("port 80")
    git(second, "remote", "set-url", "origin", "git@example.com:third/app.git")
    session.answer("port 81")
    assert known(memory, first) == ["assistant: port 8443"]
    assert known(memory, second) == ["assistant: port 80", "assistant: port 81"]


@pytest.mark.parametrize("is_replaced", [True, False])
def test_a_plain_folder_may_become_a_repository_but_not_give_way_to_one(root, memory, tmp_path, is_replaced):
    (app := tmp_path / "app").mkdir()
    Session(root, app).answer("port 8443")
    if is_replaced:
        app.rename(tmp_path / "app-old")
    git(tmp_path, "init", app)
    assert known(memory, app) == ["assistant: port 8443"] * (not is_replaced)


def test_init_lets_the_projects_of_an_older_release_follow(root, memory, tmp_path):
    Session(root, app := made(tmp_path / "app")).answer("port 8443")
    as_an_older_release_left_it(root)
    memory.init(root)
    assert known(memory, app.rename(tmp_path / "new")) == ["assistant: port 8443"]


@pytest.mark.slow
@pytest.mark.parametrize("theirs", [("two", "one"), ("two", "three"), ("one", "three")])
def test_merges_that_cross_leave_one_project(a, b, remote, tmp_path, theirs):
    for name in sorted({"one", *theirs, "two"}):
        a.register_project(made(tmp_path / name), project_id=name)
        a.write("Port", f"port {name}", project_id=name)
    hand_over(a, b, remote)
    a.merge_projects("one", "two")
    b.merge_projects(*theirs)
    converge(a, b, remote)
    (project,) = b.status().registered_projects
    names = sorted([project.project_id, *project.former_ids])
    assert names == sorted({"one", *theirs, "two"})
    assert all(known(b, tmp_path / name) == [f"port {one}" for one in names] for name in names)


def test_a_project_does_not_follow_to_the_address_of_another(root, memory, tmp_path):
    shop, blog = made(tmp_path / "shop", SHOP), made(tmp_path / "blog", BLOG)
    for folder in (shop, blog):
        Session(root, folder, name=folder.name).answer("port 80")
    git(blog, "remote", "set-url", "origin", SHOP)
    Session(root, blog, name="later").answer("port 81")
    keys = [project.repository_keys for project in memory.status().registered_projects]
    assert keys == [("example.com/acme/shop",), ("example.com/other/blog",)]


def test_a_project_in_a_subfolder_follows_too(memory, tmp_path):
    app = made(tmp_path / "app")
    memory.register_project(app / "web", project_id="web")
    memory.write("Port", "port 80", project_id="web")
    new = app.rename(tmp_path / "new")
    assert (known(memory, new / "web"), known(memory, new)) == (["port 80"], [])


@pytest.mark.parametrize(("first", "second"), [(SHOP, BLOG), (None, BLOG), (SHOP, None), (None, None)])
@pytest.mark.parametrize("is_older", [False, True])
def test_another_repository_at_the_same_path_is_apart(root, memory, tmp_path, first, second, is_older):
    app = made(tmp_path / "app", first)
    Session(root, app).answer("port 8443")
    if is_older:
        as_an_older_release_left_it(root)
    old = app.rename(tmp_path / "app-old")
    made(app, second)
    assert known(memory, app) == []
    Session(root, app, name="two").answer("port 80")
    assert known(memory, app) == ["assistant: port 80"]
    assert known(memory, old) == (["assistant: port 8443"] if first or not is_older else [])


def test_a_fresh_clone_is_the_project_and_a_copy_that_points_elsewhere_is_not(root, memory, tmp_path):
    Session(root, app := made(tmp_path / "app", SHOP)).answer("port 8443")
    copy = shutil.copytree(app, tmp_path / "copy")
    git(copy, "remote", "set-url", "origin", BLOG)
    assert known(memory, copy) == []
    remove_folder(app)
    app.mkdir()
    assert known(memory, app) == []
    app.rmdir()
    assert known(memory, made(app, SHOP)) == ["assistant: port 8443"]


@pytest.mark.slow
def test_a_sync_keeps_two_repositories_of_one_path_apart(a, b, remote, tmp_path):
    a.add("port 8443", project_path=(app := made(tmp_path / "app")))
    hand_over(a, b, remote)
    old = app.rename(tmp_path / "old")
    a.add("port 80", project_path=made(app))
    converge(a, b, remote)
    assert (known(a, old), known(a, app)) == (["port 8443"], ["port 80"])


@pytest.mark.slow
@pytest.mark.parametrize("way", ["merge-projects", "alias"])
def test_two_projects_become_one_with_all_their_ids(root, memory, uams, tmp_path, way):
    first, second = made(tmp_path / "first"), made(tmp_path / "second", SHOP)
    session = Session(root, first)
    session.answer("port one")
    session.folder = second
    session.answer("port two")
    ids = [project.project_id for project in memory.status().registered_projects]
    for project_id in ids:
        drop(root, f"memory/projects/{project_id}/active/note.md", f"port of {project_id}")
    deleted = memory.write("Port", "port deleted", project_path=second).entry_id
    memory.delete(deleted)
    before = {e.entry_id: e.body for p in ids for e in memory.read(originals=True, project_id=p).entries}

    if way == "alias":
        uams("register-project", "--project-path", first, "--workspace-alias", second)
    else:
        assert uams("merge-projects", second, ids[0])["project"]["formerIds"] == [ids[1]]
    session.answer("port three")
    memory.restore(deleted)
    assert {entry_id: memory.get(entry_id).body for entry_id in before} == before
    assert known(memory, first) == known(memory, second) == known(memory, made(tmp_path / "clone", SHOP))
    assert (len(known(memory, first)), len(captured(memory, first))) == (6, 3)
    assert memory.read(project_id=ids[1]).count == 3
    assert memory.health().issues == ()
    with pytest.raises(InvalidInputError, match="both are"):
        memory.merge_projects(*ids)


@pytest.mark.slow
def test_a_merge_reaches_other_clones(a, b, remote, tmp_path):
    for name in ("first", "second"):
        a.register_project(tmp_path / name, project_id=name)
    hand_over(a, b, remote)
    a.merge_projects("second", "first")
    b.write("Port", "port 80", project_id="second")
    converge(a, b, remote)
    assert known(a, tmp_path / "first") == ["port 80"]


@pytest.mark.slow
def test_an_open_session_follows_its_project_through_a_sync(a, b, remote, tmp_path):
    a.add("port 80", project_path=made(tmp_path / "here", SHOP))
    session = Session(b.root, there := made(tmp_path / "there", SHOP))
    session.answer("port one")
    hand_over(a, b, remote)
    session.answer("port two")
    assert {"assistant: port one", "assistant: port two", "port 80"} <= set(known(b, there))
    assert b.health().issues == ()


def test_doctor_names_a_project_whose_folder_is_gone(memory, uams, tmp_path):
    memory.register_project(tmp_path / "gone", project_id="shop")
    (check,) = [check for check in uams("doctor")["checks"] if check["name"] == "projects"]
    assert "uams merge-projects shop" in check["remedy"]
