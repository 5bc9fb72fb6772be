"""With a server, joined projects go there and all other work stays on this machine."""

import json

import pytest
from support import COMMAND, Cli, bodies, drop, snapshot
from support_hooks import Session, captured, repository
from support_mcp import call, connected, refusal
from support_server import COMMON_GROUP, Teammate, common_server
from support_sync import git

from uams_hybrid import Memory, config
from uams_hybrid.hooks import Deadline, outbox
from uams_hybrid.hooks.handling import handle
from uams_hybrid.remote import client
from uams_hybrid.remote.memory import RemoteMemory
from uams_hybrid.server.tokens import project_id_of
from uams_hybrid.sessions.triggers import of_paths
from uams_hybrid.store.files import remove_folder
from uams_hybrid.store.root import Root

pytestmark = [pytest.mark.slow, COMMON_GROUP]


@pytest.fixture(scope="module")
def server(pytestconfig, tmp_path_factory):
    return common_server(pytestconfig, tmp_path_factory)


def clone(folder, address):
    git(repository(folder), "remote", "add", "origin", address)
    return folder


@pytest.fixture
def address(tmp_path):
    return f"git@example.com:acme/{tmp_path.name}.git"


@pytest.fixture
def shop(tmp_path, address):
    return clone(tmp_path / "shop", address)


@pytest.fixture
def diary(tmp_path):
    return clone(tmp_path / "diary", f"git@example.com:ann/diary-{tmp_path.name}.git")


@pytest.fixture
def sent(monkeypatch):
    """All that hooks in this process send."""
    requests, post = [], client.Client._post
    monkeypatch.setattr(
        client.Client, "_post", lambda *given: requests.append(str(given[1:])) or post(*given)
    )
    return requests


def use(server, token):
    path = config.user_config_path()
    drop(path.parent, path.name, f"[server]\nurl = {json.dumps(server.url)}\ntoken = {json.dumps(token)}\n")


def token_for(server, *names, user="ann", **terms):
    with Memory.open(server.root) as memory:
        return server.token(user, projects=[project_id_of(memory, str(name)) for name in names], **terms)


def join(server, folder):
    RemoteMemory(server.url, Root(), None).join(folder, None)


class Hooked(Session):
    def __init__(self, url, folder, name="one"):
        super().__init__(None, folder, name=name)
        self.url = url

    def printed(self, payload):
        return handle(payload, self.agent, {"--server": self.url}, Deadline(3600))


def on_server(server):
    return b"".join(data for path, data in snapshot(server.root).items() if path.parts[0] != "index").decode()


def here(folder):
    with Memory.open() as memory:
        return captured(memory, folder)


@pytest.mark.parametrize("kind", ["repository", "no remote", "plain folder", "home", "inside a joined one"])
def test_other_work_is_captured_here_and_the_server_hears_nothing_of_it(
    server, shop, diary, home, sent, kind
):
    use(server, server.token())
    join(server, shop)
    (plain := shop.with_name("diary-papers")).mkdir()
    folder = {
        "repository": diary,
        "no remote": repository(shop.with_name("diary-local")),
        "plain folder": plain,
        "home": home,
        "inside a joined one": repository(shop / "vendor" / "diary"),
    }[kind]
    session = Hooked(server.url, folder)
    session.start()
    session.prompt("Draft my letter of resignation for Monday")
    assert "resignation" in Hooked(server.url, folder, "two").start()
    assert [request for request in sent if "resignation" in request or "diary" in request] == []
    assert outbox.count() == 0


def test_what_one_users_agent_said_reaches_anothers(server, shop, address, tmp_path):
    use(server, server.token("ann"))
    assert Cli()("join", cwd=shop)["outcome"] == "joined"
    ann = Hooked(server.url, shop)
    ann.prompt("Make the checkout faster.")
    ann.answer("The checkout is slow because orders.user_id has no index.")
    assert here(shop) == []
    Teammate()("leave", cwd=shop)
    ann.answer("Said after leaving.")
    assert (here(shop), "after leaving" in on_server(server)) == (["assistant: Said after leaving."], False)

    # A token that is limited to a project joins it.
    use(server, token_for(server, address, user="bob"))
    (theirs := clone(tmp_path / "bob", address) / "web").mkdir()
    command = [*COMMAND, "hook", "--agent", "codex", "--server", server.url]
    told = Session(None, theirs, "codex", "two", command).prompt("Why is the checkout slow?")
    assert "orders.user_id has no index" in told
    assert "by claude@ann" in told


def test_a_rule_on_a_file_reaches_a_colleague_and_no_token_of_another_project(server, shop, address, sent):
    use(server, token_for(server, address))
    Hooked(server.url, shop).prompt("assets/bundle.js is generated, you changed it by hand")
    use(server, token_for(server, address, user="bob"))
    bob = Hooked(server.url, shop, "two")
    bob.start()
    sent.clear()
    assert bob.send("PreToolUse", tool_name="Edit", tool_input={"file_path": "app.js"}) == ""
    assert sent == []
    assert "by hand" in bob.send("PreToolUse", tool_name="Edit", tool_input={"file_path": "assets/bundle.js"})
    use(server, token_for(server, "git@example.com:eve/other.git", user="eve"))
    stranger = client.Client(server.url, Root().user_table("server"))
    assert stranger.call("advise", {"triggers": of_paths(["assets/bundle.js"])}, None, None)["text"] == ""


def test_a_token_for_a_repository_with_no_remote_joins_it(server, tmp_path, diary):
    use(server, token_for(server, local := repository(tmp_path / "local")))
    Hooked(server.url, local).answer("Said in the walrus project.")
    Hooked(server.url, diary, "two").answer("Said beside the walrus project.")
    assert ("in the walrus" in on_server(server), "beside the walrus" in on_server(server)) == (True, False)
    assert len(here(diary)) == 1


def test_a_joined_repository_is_followed_and_another_at_its_path_is_not(server, tmp_path):
    use(server, server.token())
    join(server, app := repository(tmp_path / "app"))
    Hooked(server.url, app).answer("The lemur build needs gcc.")
    moved = app.rename(tmp_path / "app-old")
    Hooked(server.url, repository(app), "two").answer("The ibex is mine.")
    assert "ibex" not in on_server(server)
    assert bodies(Teammate()("search", "lemur", cwd=moved)) == ["assistant: The lemur build needs gcc."]


@pytest.mark.anyio
async def test_an_agents_writes_go_where_its_turns_go(server, shop, diary, root, monkeypatch):
    use(server, server.token())
    join(server, shop)
    monkeypatch.chdir(diary)
    async with connected(root, "--server", server.url) as agent:
        own = await call(agent, "write", title="Heron", body="The heron is private.")
        await call(agent, "write", title="Heron", body="The heron is everywhere.", scope="global")
        await call(agent, "handoff", goal="Feed the heron")
        await call(agent, "task", action="add", title="Weigh the heron")
        assert len(bodies(await call(agent, "search", query="heron"))) == 4
        team = await call(
            agent, "write", title="Tapir", body="A <private>shy</private> tapir.", project_path=str(shop)
        )
        for entry in (own, team):
            assert (await call(agent, "get", id=entry["entryId"]))["body"] == entry["entry"]["body"]
        drop(shop, "hr/.no-uams", "")
        assert "excluded" in await refusal(agent, "write", title="T", body="B", project_path=str(shop / "hr"))
    assert ("heron" in on_server(server), "A [private] tapir." in on_server(server)) == (False, True)


def test_commands_stay_here_in_a_project_that_is_not_joined(server, diary):
    use(server, server.token())
    assert "uams join" in Teammate()("add", "The stoat is private.", cwd=diary)["warnings"][-1]
    Teammate()("add", "The stoat is shy.", "--server", server.url, "--ai-identity", "codex", cwd=diary)
    assert Teammate()("search", "stoat", cwd=diary)["count"] == 2
    assert "stoat" not in on_server(server)


def test_outside_any_project_only_what_is_called_global_goes_to_the_server(server, home, tmp_path):
    use(server, server.token())
    (taxes := tmp_path / "taxes").mkdir()
    for command in (
        ["add", "The marten earns more."],
        ["handoff", "--goal", "marten"],
        ["task", "add", "marten"],
    ):
        Teammate()(*command, cwd=taxes)
        assert "--global" in Teammate().refused(*command, cwd=home)
    assert (Teammate()("search", "marten", cwd=taxes)["count"], "marten" in on_server(server)) == (3, False)
    Teammate()("add", "The marten is everybody's.", "--global", cwd=home)
    assert "marten" in on_server(server)


def test_a_session_that_also_works_elsewhere_sends_nothing_of_that(server, shop, diary, monkeypatch):
    use(server, server.token())
    join(server, shop)
    Hooked(server.url, shop).tool("Edit", {"file_path": str(diary / "numbat.py")}, tool_response={})
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(diary))
    Hooked(server.url, shop, "two").prompt("Copy the numbat chapter of my diary here")
    assert ("numbat" in on_server(server), len(here(shop))) == (False, 1)


def test_turns_wait_while_the_server_is_down_or_the_token_is_bad(server, shop, diary, address):
    session = Hooked(server.url, shop)
    use(server, token_for(server, address, user="dora"))
    session.answer("Okapi while all was well.")
    server.kill()
    try:
        session.answer("Okapi while it was down.")
        Hooked(server.url, diary, "two").answer("Private, while it was down.")
        assert len(here(diary)) == 1
    finally:
        server.start()
    server.tokens.revoke(None, "dora")
    session.answer("Okapi with a revoked token.")
    use(server, "")
    session.answer("Okapi with no token.")
    Hooked(server.url, diary, "two").answer("Private, with no token.")
    assert len(here(diary)) == 2
    use(server, token_for(server, address, user="dora"))
    session.answer("Okapi with a new token.")
    Hooked(server.url, diary, "two").answer("Private, with a new token.")
    said = [line.split()[-2] for line in on_server(server).splitlines() if "Okapi" in line]
    assert said == ["was", "was", "revoked", "no", "new"]
    assert ("Private, w" in on_server(server), len(here(diary)), outbox.count()) == (False, 3, 0)


def test_waiting_turns_outlive_their_folder_and_another_projects_token(
    server, shop, diary, address, tmp_path
):
    Hooked(server.url, shop).answer("Dugong in a worktree.")
    remove_folder(shop)
    use(server, token_for(server, "git@example.com:acme/another.git"))
    Hooked(server.url, diary, "two").start()
    use(server, token_for(server, address))
    Hooked(server.url, clone(tmp_path / "again", address)).answer("Dugong in a clone.")
    assert on_server(server).count("Dugong") == 2


def test_what_the_server_refuses_is_kept_here(server, shop, address):
    use(server, token_for(server, address, role="read"))
    Hooked(server.url, shop).answer("Said by a reader.")
    assert (here(shop), outbox.count()) == (["assistant: Said by a reader."], 0)
