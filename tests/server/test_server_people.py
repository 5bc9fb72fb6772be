"""What is one user's stays theirs on a server, and what is the team's is shared."""

import json
from datetime import timedelta

import pytest
from support import bodies, drop, snapshot
from support_server import COMMON_GROUP, common_server, limited_to
from support_ump import partial, recalled

from uams_hybrid import Memory
from uams_hybrid.errors import ForbiddenError, NotFoundError, SubjectTakenError
from uams_hybrid.grants import Grant
from uams_hybrid.operations import OPERATIONS
from uams_hybrid.server.service import Caller, Service
from uams_hybrid.times import utc_now

SECRET = "I am interviewing at Zanzibar Shipping."
SHOP = {"project": "shop"}
SHARED = SHOP | {"visibility": "shared"}


def as_user(memory, user, role="write", **terms):
    return limited_to(memory, Grant(user, role, at_hand="shop", **terms), identity="claude")


@pytest.fixture
def ann(memory, tmp_path):
    memory.register_project(tmp_path / "shop", project_id="shop")
    return as_user(memory, "ann@example.com")


@pytest.fixture
def bob(memory, ann):
    return as_user(memory, "bob")


def labelled(text, scope=SHOP, **labels):
    return {"kind": "semantic", "body": {"text": text, "structured": {"uams": labels}}, "scope": scope}


def only_id(memory):
    (entry,) = memory.list().entries
    return entry.entry_id


@pytest.mark.parametrize("terms", [{}, {"projects": frozenset(["shop"])}, {"role": "admin"}])
def test_a_private_record_does_not_exist_for_another_user(memory, ann, terms):
    ump_id = ann.ump.remember(labelled(SECRET, memoryType="decision", subject="job", pinned=True))["id"]
    entry_id, other = only_id(ann), as_user(memory, "bob", **terms)
    news = other.ump.subscribe()
    for by_id in (
        other.get,
        other.origin,
        other.history,
        other.pin,
        other.delete,
        other.archive,
        other.feedback,
    ):
        with pytest.raises(NotFoundError):
            by_id(entry_id)
    ump = other.ump
    for operation in (ump.get, ump.forget, ump.revise):
        with pytest.raises(NotFoundError):
            operation({"id": ump_id, "patch": {"lifecycle": {}}})
    with pytest.raises(NotFoundError):
        other.write("Job", "No.", supersedes=[entry_id], project_id="shop")
    assert recalled(other, "zanzibar", scope={"owner": memory.ump.owner}) == []
    assert (recalled(ann, "zanzibar"), SECRET in ann.brief().text) == ([SECRET], True)

    ann.ump.forget({"id": ump_id})
    with pytest.raises(NotFoundError):
        other.restore(entry_id)
    assert (news(), other.stats().deleted, entry_id in str(other.audit())) == ([], 0, False)
    ann.restore(entry_id)
    same = other.write("Job", SECRET, memory_type="decision", subject="job", project_id="shop")
    assert (same.outcome, same.conflicts) == ("accepted", ())


def test_only_an_admin_reads_what_the_roots_own_user_keeps_private(memory, bob):
    memory.ump.remember(partial(SECRET))
    memory.ump.remember(partial("Zanzibar is a customer.", scope={"visibility": "shared"}))
    assert bodies(bob.search("zanzibar")) == ["Zanzibar is a customer."]
    assert as_user(memory, "cy", "admin").search("zanzibar").count == 2


def test_the_page_of_uams_ui_shows_the_whole_root(memory, ann):
    ann.ump.remember(partial(SECRET))
    service = Service(memory)
    tokens = (service.tokens.lend("cy", "admin", 1), service.tokens.create("cy", "admin", None, 1).token)
    callers = [Caller(service, {"Authorization": f"Bearer {token}"}, "") for token in tokens]
    asked = OPERATIONS["search"], {"query": "zanzibar", "project_id": "shop"}
    assert [caller.submit(*asked).result(30)["count"] for caller in callers] == [1, 0]


def test_an_admin_erases_a_private_record_and_learns_no_name_of_its_file(memory, root, ann):
    ump_id = ann.ump.remember(partial(SECRET, scope=SHOP))["id"]
    (file,) = root.glob("memory/**/*interviewing*")
    file.write_text(file.read_text("utf-8") + "\npassword: not-a-real-one\n", "utf-8")
    admin = as_user(memory, "cy", "admin")
    (issue,) = admin.health().issues
    assert ("a private record" in issue, "interviewing" in issue) == (True, False)
    assert admin.ump.forget({"id": ump_id, "hard": True}) == {"result": "erased"}
    assert not any(b"Zanzibar" in data for data in snapshot(root).values())


def test_a_record_whose_terms_cannot_be_read_is_private(root, ann, bob):
    head = "aiIdentity: codex@ann@example.com\nump: '{broken'"
    drop(root, "memory/projects/shop/active/job.md", f"---\n{head}\n---\n{SECRET}")
    assert [side.search("zanzibar").count for side in (ann, bob)] == [1, 0]


def test_private_records_share_no_digest_with_other_memories(root, memory, ann):
    ann.ump.remember(labelled(SECRET, tags=["shipping"]))
    ann.write("Carrier", "Parcels go by the night ferry.", tags=["shipping"], project_id="shop")
    with Memory.open(root, clock=lambda: utc_now() + timedelta(days=900)) as later:
        assert [digest.added for digest in later.decay(apply=True).digests] == [1, 1]
        assert later.decay().digests == ()
        (digest,) = as_user(later, "bob").read().entries
    assert ("ferry" in digest.body, len(digest.covers)) == (True, 1)


@pytest.mark.parametrize("through_server", [True, False])
def test_a_revision_of_a_shared_memory_stays_shared(memory, ann, bob, through_server):
    latest = bob.write("Port", "Staging is on 8443.", project_id="shop").entry_id
    for port in (9443, 9444):
        patch = {"body": {"text": f"Staging is on {port}."}}
        latest = (ann if through_server else memory).ump.revise({"id": latest, "patch": patch})["id"]
    assert bodies(bob.search("staging")) == recalled(bob, "staging") == ["Staging is on 9444."]


def test_a_private_record_replaces_a_shared_memory_only_for_its_owner(ann, bob):
    bob.write("Port", "Staging is on 8443.", project_id="shop")
    old = bob.ump.recall({"query": "staging"})["results"][0]["record"]["id"]
    own = ann.ump.remember(partial("Staging is on 1.", scope=SHOP, supersedes=[old]))["id"]
    ann.ump.revise({"id": own, "patch": {"body": {"text": "Staging is on 2."}}})
    ann.ump.forget({"id": own})
    assert [bodies(side.search("staging")) for side in (ann, bob)] == [
        ["Staging is on 2."],
        ["Staging is on 8443."],
    ]


def test_keeping_a_private_revision_over_a_shared_memory_shows_it_to_nobody(ann, bob):
    shared = bob.write("Port", "Staging is on 8443.", project_id="shop").entry_id
    first = ann.ump.remember(partial("Staging is on 1."))["id"]
    ann.ump.revise({"id": first, "patch": {"body": {"text": "Staging is on 2."}}})
    (own,) = (entry.entry_id for entry in ann.list() if entry.ump)
    ann.resolve(shared, keep=own)
    assert bodies(bob.search("staging")) == ["Staging is on 8443."]


@pytest.mark.parametrize(
    ("fields", "project_id"),
    [
        ({}, "shop"),
        ({"kind": "procedural", "scope": {"visibility": "shared"}}, "shop"),
        ({"kind": "identity"}, None),
        ({"scope": {"visibility": "public"}}, None),
    ],
)
def test_a_record_that_names_no_project_stays_in_the_callers(ann, fields, project_id):
    ann.ump.remember(partial("The invoices go out monthly.") | fields)
    assert [entry.project_id for entry in ann.list()] == [project_id]


def test_naming_the_owner_lifts_no_redaction_for_another_user(memory, ann, bob):
    body = {"text": "The door has a code.", "structured": {"door": "4711"}}
    record = {
        "kind": "semantic",
        "body": body,
        "scope": SHARED,
        "consent": {"redact": ["body.structured.door"]},
    }
    ump_id = ann.ump.remember(record)["id"]
    request = {"query": "door", "scope": {"owner": memory.ump.owner}}
    sides = (ann, bob, as_user(memory, "cy", "admin"))
    found = [side.ump.recall(request)["results"][0]["record"]["body"]["structured"] for side in sides]
    assert found == [{"door": "4711"}, {}, {}]
    with pytest.raises(ForbiddenError, match="redacted"):
        bob.ump.revise({"id": ump_id, "patch": {"lifecycle": {"salience": 1}}})
    assert [side.ump.remember(record)["result"] for side in (ann, bob)] == ["merged", "created"]


@pytest.mark.parametrize("path", ["body.text", "$.body", "body.structured.uams.title"])
def test_a_search_shows_nothing_that_is_redacted(ann, bob, path):
    ann.ump.remember(labelled(SECRET, SHARED, title="Zanzibar") | {"consent": {"redact": [path]}})
    assert [side.search("zanzibar").count for side in (ann, bob)] == [1, 0]


def by_write(person, text):
    return person.write(
        "Replies", text, memory_type="preference", subject="replies", project_id="shop"
    ).outcome


def by_add(person, text):
    return person.add(text).outcome


def as_a_pinned_note(person, text):
    written = person.write("Replies", text, project_id="shop")
    person.pin(written.entry_id)
    return written.outcome


def by_ump(person, text):
    answer = person.ump.remember(labelled(text, SHARED, memoryType="preference", subject="replies"))
    return answer["result"].replace("created", "accepted")


def unasked(person, prompt):
    return person.brief().text + json.dumps(person.remind(prompt).to_json(), ensure_ascii=False)


@pytest.mark.parametrize("save", [by_write, by_add, as_a_pinned_note, by_ump])
@pytest.mark.parametrize(
    ("hers", "his"),
    [("Answer me in Chinese.", "Answer me in English."), ("以后都用中文回答我。", "以后都用英文回答我。")],
)
def test_a_personal_preference_reaches_only_its_authors_agents(memory, ann, bob, save, hers, his):
    assert save(ann, hers) == "accepted"
    assert (hers in unasked(ann, hers), hers in unasked(bob, hers)) == (True, False)
    assert (bodies(bob.search(hers)), bodies(bob.read())) == ([hers], [])
    assert (save(bob, his), save(as_user(memory, "cy"), hers)) == ("accepted", "accepted")
    assert (his in unasked(bob, his), his in unasked(ann, his)) == (True, False)
    assert [found.conflicts for found in (bob.conflicts(), memory.conflicts(project_id="shop"))] == [(), ()]


def test_a_preference_replaces_anothers_only_for_its_author(ann, bob):
    by_write(ann, "Answer me in Chinese.")
    with pytest.raises(SubjectTakenError):
        by_write(ann, "Answer me in French.")
    labels = {"memory_type": "preference", "subject": "replies", "project_id": "shop"}
    his = bob.write("Replies", "Answer me in English.", supersedes=[only_id(bob)], **labels)
    assert [("Chinese" in text, "English" in text) for text in (ann.brief().text, bob.brief().text)] == [
        (True, False),
        (False, True),
    ]
    bob.delete(his.entry_id)
    assert "Chinese" in ann.brief().text


@pytest.mark.parametrize(
    ("said", "is_shared"),
    [
        ("From now on, answer me in Chinese.", False),
        ("I prefer short commit messages.", False),
        ("以后都用中文回答我。", False),
        ("We decided to keep the orders in PostgreSQL.", True),
        ("We always use pnpm in this repo.", True),
        ("我们决定用 Redis 做队列。", True),
    ],
)
def test_what_was_only_said_in_a_prompt_is_handed_to_others_if_it_is_the_teams(ann, bob, said, is_shared):
    ann.capture("one", [{"role": "user", "text": said}])
    assert said[-12:-1] in ann.brief().text
    assert (said[-12:-1] in bob.brief().text) == is_shared


def test_a_rule_saved_as_a_note_or_on_the_servers_machine_is_the_teams(memory, ann, bob):
    as_a_pinned_note(ann, "Never deploy on Fridays.")
    memory.write("Indent", "Always use tabs.", memory_type="preference", subject="indent")
    assert all(text in bob.brief().text for text in ("Never deploy on Fridays.", "Always use tabs."))


@COMMON_GROUP
def test_the_running_server_keeps_users_apart_on_its_api_and_over_mcp(pytestconfig, tmp_path_factory):
    served = common_server(pytestconfig, tmp_path_factory)
    ines, omar = (served.token(user) for user in ("ines", "omar"))
    project = "example.com/acme/ferries"

    def tool(token, name, **arguments):
        call = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": name, "arguments": arguments},
        }
        accepted = {"Accept": "application/json, text/event-stream"}
        result = served.request("POST", "/mcp?tools=all", token, call, accepted).json["result"]
        assert not result["isError"], result
        return result["content"][0]["text"]

    tool(ines, "ump_remember", record=partial(SECRET, scope={"project": project, "visibility": "private"}))
    preference = {"type": "preference", "subject": "replies", "project_path": project}
    tool(ines, "uams_write", title="Replies", body="Answer me in Basque.", **preference)
    for token, is_hers in ((ines, True), (omar, False)):
        answers = [
            tool(token, "uams_search", query="interviewing", project_path=project),
            tool(token, "ump_recall", query="interviewing"),
            served.call("chat", token, question="Where am I interviewing?", repository=project),
            *(served.call(method, token, repository=project) for method in ("read", "list", "export")),
        ]
        assert ["Zanzibar" in str(answer) for answer in answers] == [is_hers] * len(answers)
        assert ("Basque" in tool(token, "uams_brief", project_path=project)) == is_hers


def test_an_admin_erases_all_of_an_author_and_sees_no_private_title(memory, root, ann):
    ann.ump.remember(partial(SECRET))
    admin = as_user(memory, "cy", "admin")
    (doomed,) = admin.delete(author="claude@ann@example.com", hard=True).deleted
    assert doomed.title is None
    admin.delete(author="claude@ann@example.com", hard=True, yes=True)
    assert not any(b"Zanzibar" in data for data in snapshot(root).values())


def test_nobody_else_restores_a_private_record_from_git(root, ann, bob):
    ann.ump.remember(partial(SECRET))
    entry_id = only_id(ann)
    Memory.init(root, git=True)
    next(root.glob("memory/**/*interviewing*")).unlink()
    with pytest.raises(NotFoundError):
        bob.restore(entry_id)
    assert ann.restore(entry_id).outcome == "reverted"


def test_a_user_can_tell_the_team_what_they_kept_private(ann, bob):
    ann.ump.remember(partial(SECRET))
    assert ann.add(SECRET).outcome == "accepted"
    assert bodies(bob.search("zanzibar")) == [SECRET]
