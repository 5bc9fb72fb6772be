"""What a grant allows, tried on the library itself, where it is enforced."""

import re
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest
from support import bodies, drop
from support_server import limited_to

import uams_hybrid
from uams_hybrid import Memory
from uams_hybrid.errors import ForbiddenError, NotFoundError, TaskClaimedError, UamsError
from uams_hybrid.grants import Grant
from uams_hybrid.index.access import SHADOWS
from uams_hybrid.times import utc_now


def as_user(memory, user="ann", role="write", projects=("shop",), identity="claude", **rest):
    return limited_to(memory, Grant(user, role, projects and frozenset(projects), **rest), identity=identity)


@pytest.fixture
def shop(memory, tmp_path):
    memory.register_project(tmp_path / "shop", project_id="shop")
    return as_user(memory)


def note(root, project, entry_id, body, **fields):
    lines = "".join(f"{key}: {value}\n" for key, value in {"entryId": entry_id, **fields}.items())
    place = f"projects/{project}/active" if project else "global"
    return drop(root, f"memory/{place}/{entry_id}.md", f"---\n{lines}title: Note\n---\n{body}\n")


def test_another_project_cannot_be_told_from_none(memory, root, shop, tmp_path):
    note(root, None, "abc1", "Staging listens on port 8443.", createdAt="2020-01-01")
    note(root, "shop", "def1", "Staging listens on port 9000.")
    shop.tasks.add("Move staging")
    memory.decay(apply=True)

    def everything():
        calls = [shop.read, shop.list, shop.stats, shop.conflicts, shop.audit, shop.status, shop.brief]
        calls += [shop.tasks.list, shop.export, shop.handoff]
        for name in ("abc", "abc1", "abc2", "gone", "d"):
            calls += [lambda f=f, name=name: f(name) for f in (shop.get, shop.origin, shop.history)]
        for name in ({"project_id": "vault"}, {"project_path": "example.com/acme/vault"}):
            calls += [lambda f=f, name=name: f(**name) for f in (shop.read, shop.list, shop.export)]
        answers = [[hit.entry_id for hit in shop.search("staging port", limit=2)]]
        for call in calls:
            try:
                answers.append(call().to_json())
            except UamsError as error:
                answers.append((error.code, str(error)))
        return re.sub(r"'(updatedAt|compatibleWith)': ('[^']*'|\[\])", "", str(answers))

    shop = limited_to(shop, shop.context.grant, logs_usage=False)
    before = everything()
    assert "9000" in before
    vault = tmp_path / "vault"
    subprocess.run(["git", "init", "-q", vault], check=True)
    subprocess.run(["git", "remote", "add", "origin", "git@example.com:acme/vault"], cwd=vault, check=True)
    memory.register_project(vault, project_id="vault")
    for number in range(2, 9):
        note(root, "vault", f"abc{number}", f"Staging port, staging port {number}.", createdAt="2019-01-01")
    note(root, "vault", "gone", "To be deleted.")
    drop(root, "memory/projects/vault/active/broken.md", "---\n: [\n---\nStaging port.")
    memory.delete("gone")
    memory.resolve("abc1", "abc2", both=True)  # which the global entry's file records
    memory.tasks.add("Rob the bank", project_id="vault")
    memory.handoff(goal="Get away", project_id="vault")
    memory.decay(apply=True)
    with pytest.raises(NotFoundError):
        as_user(memory, "vera", projects=["vault"]).pin("nothing")
    assert memory.get("abc1").compatible_with == ("abc2",)

    # That a global entry was changed shows, as its text would; by whom it was tied to what does not.
    events = [event for event in shop.audit().events if event.operation == "resolve"]
    assert [event.related_ids for event in events] == [()]
    for log in (root / "audit" / "events").iterdir():
        log.write_text("".join(line for line in log.read_text().splitlines(True) if "resolve" not in line))
    assert everything() == before


def test_every_table_of_the_catalog_is_limited_or_global(memory):
    query = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite%'"
    tables = memory.context.index.read(lambda view: view.catalog.column(query))
    assert set(tables) - set(SHADOWS) == {"state", "documents", "sections"}


def test_a_limit_ends_with_its_request(memory, root, shop):
    note(root, "vault", "abc2", "Hidden.")
    with pytest.raises(NotFoundError):
        shop.get("abc2")
    assert memory.get("abc2").body == "Hidden."


def test_a_token_for_some_projects_reads_global_memories_and_changes_none(memory, root, shop):
    kept, deleted = (memory.write("Indent", f"Indent with {what}.").entry_id for what in ("tabs", "care"))
    memory.delete(deleted)
    task = memory.tasks.add("Tidy up", is_global=True).task.entry_id
    own = shop.write("Indent", "Indent with spaces.", project_id="shop").entry_id
    for change in (
        lambda: shop.write("Rule", "For all."),
        lambda: shop.add("For all.", is_global=True),
        lambda: shop.pin(kept),
        lambda: shop.delete(own, kept),
        lambda: shop.restore(deleted),
        lambda: shop.tasks.claim(task),
        lambda: shop.capture("one", [], project_path="example.com/acme/new"),
    ):
        with pytest.raises(ForbiddenError, match="only the memories of shop"):
            change()
    assert {"Indent with tabs.", "Indent with spaces."} <= set(bodies(shop.read()))
    assert shop.resolve(kept, own, keep=own).outcome == "kept"
    assert {(e.user, e.reason) for e in memory.audit(outcome="refused").events} == {("ann", "forbidden")}


def test_only_an_admin_erases_or_deletes_in_bulk(memory, shop):
    writer, admin = as_user(memory, projects=None), as_user(memory, role="admin", projects=None)
    entry_id = shop.add("Orders live in PostgreSQL.").entries[0].entry_id
    memory.write("Global", "By the same author.", identity="claude@ann")
    for refused in (
        lambda: writer.delete(entry_id, hard=True),
        lambda: writer.delete(author="x"),
        writer.health,
    ):
        with pytest.raises(ForbiddenError, match="role admin"):
            refused()
    with pytest.raises(ForbiddenError, match="all projects"):
        as_user(memory, role="admin").delete(entry_id, hard=True)
    with pytest.raises(ForbiddenError, match="only the memories of shop"):
        as_user(memory, role="admin").delete(author="claude@ann", yes=True)
    assert admin.delete(entry_id, hard=True).outcome == "erased"


def test_nobody_acts_under_another_users_name(memory, shop):
    task = shop.tasks.add("Move staging").task.entry_id
    assert shop.tasks.claim(task).task.owner == "claude@ann"
    for identity in ("claude", "claude@ann", "CLAUDE@ANN"):
        bob = as_user(memory, "bob", identity=identity)
        for act in (bob.tasks.done, lambda task, bob=bob: bob.tasks.claim(task, renew=True)):
            with pytest.raises(TaskClaimedError):
                act(task)
        assert bob.add(f"Written as {identity}.").entries[0].ai_identity.endswith("@bob")
    # Neither by splitting a name at another @.
    assert Grant("ann@example.com", "write").signed("a") != Grant("example.com", "write").signed("a@ann")
    assert shop.tasks.done(task, identity="claude@ann").task.status == "done"
    event = memory.audit(entry_id=task).events[1]
    assert (event.operation, event.ai_identity, event.user) == ("task-claim", "claude", "ann")


def test_the_servers_folders_mean_nothing_to_a_caller(memory, shop, tmp_path, monkeypatch):
    (tmp_path / "shop" / ".git").mkdir(parents=True)
    shop.add("Orders live in PostgreSQL.")
    monkeypatch.chdir(tmp_path / "shop")
    assert memory.search("orders").count == 1
    caller = as_user(memory, projects=None)
    assert caller.search("orders").count == 0
    assert caller.status().current_project_id is None
    assert caller.add("No project was named.").entries[0].project_id is None
    for path in (tmp_path / "shop", ".", "../shop", "~"):
        with pytest.raises(NotFoundError, match="git remote"):
            caller.search("orders", project_path=path)
        with pytest.raises(NotFoundError, match="git remote"):
            caller.write("Title", "Body.", project_path=path, register_project=True)
    assert str(tmp_path) not in str((caller.status(), caller.discover()))
    assert len(memory.status().registered_projects) == 1
    caller.ump.remember(
        {"kind": "semantic", "body": {"text": "Astray."}, "scope": {"project": str(Path.cwd())}}
    )
    assert memory.search("astray").count == 0
    caller.capture("one", [{"role": "user", "text": "Make the checkout faster."}])
    assert caller.brief(project_path=Path.home()) == caller.brief(project_path="/no/such/folder")


def test_the_registry_is_opened_only_where_grants_are_minded():
    package = Path(uams_hybrid.__file__).parent
    served = ("sessions", "chat", "changes", "index", "documents", "mcp", "search", "ump")
    opening = {
        file.relative_to(package).as_posix()
        for top in ("*.py", *(f"{name}/**/*.py" for name in served))
        for file in package.glob(top)
        if re.search(r"\bRegistry\(|cwd\(\)", file.read_text("utf-8"))
    }
    assert opening == {"context.py", "changes/projects.py", "upkeep.py"}


def test_each_spelling_of_a_repository_is_one_project(memory):
    caller = as_user(memory, projects=None)
    names = (
        "git@example.com:Acme/shop.git",
        "https://ann:pw@example.com/acme/shop",
        "example.com/acme/shop//web",
    )
    ids = {caller.tasks.add("One", project_path=name).task.project_id for name in names}
    ids.add(as_user(memory, projects=None, at_hand=names[2]).tasks.add("Two").task.project_id)
    (project,) = memory.status().registered_projects
    assert ids == {project.project_id}
    assert project.repository_keys == ("example.com/acme/shop",)


def test_a_lease_ends_by_the_servers_clock(root, memory, shop):
    task = shop.tasks.add("Move staging").task.entry_id
    shop.tasks.claim(task, lease=1)
    with Memory.open(root, clock=lambda: utc_now() + timedelta(minutes=2)) as later:
        assert as_user(later, "bob").tasks.claim(task).task.owner == "claude@bob"


def test_gits_history_of_another_project_stays_hidden(memory, root, shop):
    def commit():
        git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
        for words in (["init", "-q"], ["add", "memory"], ["commit", "-qm", "Change"]):
            subprocess.run([*git, *words], cwd=root, check=True)

    file = note(root, "vault", "abc123", "The whole secret plan.")
    commit()
    file.unlink()
    note(root, "shop", "abc123", "What the shop may know.")
    commit()
    old = memory.history("abc123").versions[-1]
    assert old.body == "The whole secret plan."
    assert [version.body for version in shop.history("abc123").versions] == ["What the shop may know."]
    with pytest.raises(NotFoundError):
        shop.restore("abc123", version=old.version)


def test_knowledge_bases_are_read_by_every_token(memory, shop, tmp_path):
    memory.kb.create("handbook")
    memory.kb.add_file("handbook", drop(tmp_path, "rules.md", "Roll back with the blue button."))
    assert bodies(shop.search("roll back", kb="handbook")) == ["Roll back with the blue button."]
    assert shop.kb.list_files("handbook").to_json() == memory.kb.list_files("handbook").to_json()
