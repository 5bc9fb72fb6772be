"""What a write accepts, refuses and records."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from support import bodies, drop, snapshot
from support_inprocess import uams  # noqa: F401

from uams_hybrid import Memory
from uams_hybrid.errors import (
    AmbiguousError,
    CredentialError,
    InvalidInputError,
    NotFoundError,
    ReadOnlyError,
    RuleError,
    SubjectTakenError,
)

# ruff: noqa: F811

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


@pytest.fixture
def decide(memory, tmp_path):
    memory.register_project(tmp_path / "shop", project_id="shop")

    def write(body, **options):
        options = {"memory_type": "decision", "subject": "storage/orders", "project_id": "shop"} | options
        return memory.write("Order database", body, **options)

    return write


def current(memory, **options):
    return bodies(memory.read(project_id="shop", **options))


def test_confidence_follows_the_source(memory):
    assert memory.write("A", "No source.").entry.confidence == "tentative"
    assert memory.write("B", "With one.", source="user-stated").entry.confidence == "confirmed"
    assert (
        memory.write("C", "Unsure.", source="a guess", confidence="tentative").entry.confidence == "tentative"
    )


@pytest.mark.parametrize(
    ("options", "error", "advice"),
    [
        ({"confidence": "confirmed"}, RuleError, "`source`"),
        ({"memory_type": "bug"}, RuleError, "`subject`"),
        ({"memory_type": "bug", "subject": "  "}, RuleError, "`subject`"),
        ({"memory_type": "rule", "subject": "s"}, InvalidInputError, "preference"),
        ({"confidence": "inferred"}, InvalidInputError, "tentative"),
        ({"valid_until": "soon"}, InvalidInputError, "ISO 8601"),
        ({"valid_until": "2026-02-30"}, InvalidInputError, "ISO 8601"),
        ({"title": " "}, InvalidInputError, "blank"),
        ({"body": "\n"}, InvalidInputError, "blank"),
        ({"body": "x" * 1_000_001}, InvalidInputError, "split"),
        ({"supersedes": ["nope"]}, NotFoundError, "nope"),
        ({"project_id": "nope"}, NotFoundError, "uams status"),
    ],
)
def test_a_refusal_says_what_to_do_saves_nothing_and_is_logged(memory, options, error, advice):
    with pytest.raises(error, match=advice):
        memory.write(**{"title": "T", "body": "Body."} | options)
    assert memory.health().entry_count == 0
    (event,) = memory.audit().events
    assert (event.operation, event.outcome, event.reason) == ("write", "refused", error.code)


def test_a_second_entry_on_a_subject_must_supersede_the_first(memory, decide):
    first = decide("SQLite.")
    with pytest.raises(SubjectTakenError, match=f"`supersedes` {first.entry_id}") as refusal:
        decide("MySQL.", subject=" Storage/ＯＲＤＥＲＳ")
    assert refusal.value.entry_ids == (first.entry_id,)
    assert decide("MySQL.", supersedes=[first.entry_id[:8]]).entry.supersedes == (first.entry_id,)
    assert current(memory) == ["MySQL."]


def test_a_subject_is_per_type_and_scope(decide):
    decide("SQLite.")
    assert decide("Slow.", memory_type="bug").outcome == "accepted"
    assert decide("Everywhere.", project_id=None).outcome == "accepted"


def test_an_expired_or_archived_entry_frees_its_subject(memory, decide):
    decide("Old.", valid_until="2020-01-01")
    memory.archive(decide("Newer.").entry_id)
    decide("Newest.")
    assert current(memory) == ["Newest."]


def test_a_subject_taken_by_a_file_made_by_hand_counts_at_once(root, memory, decide):
    decide("Unrelated.", subject="other")
    drop(root, "memory/projects/shop/db.md", "---\ntype: Decision\nsubject: storage/orders\n---\nRedis.")
    with pytest.raises(SubjectTakenError):
        decide("MySQL.")


def test_a_collision_is_checked_against_the_file_as_it_is_now(decide):
    file = Path(decide("SQLite.").entry.path)
    file.write_text(file.read_text().replace("storage/orders", "storage/carts"))
    assert decide("MySQL.").outcome == "accepted"


def test_duplicates_are_reported_and_not_stored(root, memory):
    outcomes = [
        memory.write("缩进", "缩进用两个空格" + "\n" * (n % 2), identity=("claude", "codex", "kiro")[n % 3])
        for n in range(12)
    ]
    assert [result.outcome for result in outcomes] == ["accepted"] + ["duplicate"] * 11
    assert {result.entry_id for result in outcomes} == {outcomes[0].entry_id}
    assert memory.write("缩进", "缩进用四个空格").outcome == "accepted"
    assert len(list(root.glob("memory/**/*.md"))) == 2


def test_going_back_to_an_earlier_body_is_a_new_entry(memory, decide):
    second = decide("MySQL.", supersedes=[decide("SQLite.").entry_id])
    back = decide("SQLite.", supersedes=[second.entry_id])
    assert back.outcome == "accepted"
    assert decide("SQLite.", supersedes=[second.entry_id]).entry_id == back.entry_id
    assert current(memory) == ["SQLite."]


def test_an_entry_can_be_confirmed_by_superseding_it_with_the_same_body(memory, decide):
    decide("SQLite.", supersedes=[decide("SQLite.").entry_id], source="adr-1")
    assert [entry.confidence for entry in memory.read(project_id="shop").entries] == ["confirmed"]


def test_a_duplicate_that_was_meant_to_supersede_says_that_it_did_not(memory):
    old, _ = memory.write("A", "Old."), memory.write("B", "New.")
    assert "nothing was superseded" in memory.write("B", "New.", supersedes=[old.entry_id]).warnings[0]


def test_superseded_stays_so_when_the_successor_is_archived_or_expires(memory, decide):
    middle = decide("MySQL.", supersedes=[decide("SQLite.").entry_id])
    head = decide("PostgreSQL.", supersedes=[middle.entry_id])
    memory.archive(middle.entry_id)
    assert current(memory) == ["PostgreSQL."]
    decide("For a day.", supersedes=[head.entry_id], valid_until="2020-01-01")
    assert current(memory) == []
    assert bodies(memory.search("SQLite MySQL PostgreSQL", project_id="shop")) == []


def test_an_entry_cannot_get_two_successors(memory):
    old = memory.write("Manager", "use npm")
    winner = memory.write("Manager", "use pnpm", supersedes=[old.entry_id])
    with pytest.raises(SubjectTakenError, match=winner.entry_id):
        memory.write("Manager", "use yarn", supersedes=[old.entry_id])


def test_supersession_stays_within_a_scope(memory, decide):
    with pytest.raises(RuleError, match="`project_id` shop"):
        memory.write("T", "Global.", supersedes=[decide("SQLite.").entry_id])


@pytest.mark.parametrize("field", ["title", "body", "subject", "source", "tags", "supersedes", "memory_type"])
def test_a_credential_is_refused_in_every_field_and_written_nowhere(root, memory, field):
    with pytest.raises(CredentialError) as refusal:
        memory.write(**{"title": "T", "body": "Body.", field: f"密码是{TOKEN}"})
    assert TOKEN not in str(refusal.value)
    assert memory.audit(outcome="refused").events[0].reason == "credential"
    assert not any(TOKEN.lower().encode() in content.lower() for content in snapshot(root).values())


def test_a_credential_as_identity_or_project_is_refused_and_not_logged(root, memory):
    with pytest.raises(CredentialError):
        memory.write("T", "Body.", identity=TOKEN)
    with pytest.raises(CredentialError):
        memory.register_project("app", project_id=TOKEN)
    assert not any(TOKEN.lower().encode() in content.lower() for content in snapshot(root).values())


@pytest.mark.parametrize(
    "body",
    [
        "Rotate the API key monthly.",
        "Set api_key=os.environ[NAME].",
        "数据库密码放在环境变量 DB_PASSWORD 里。",
    ],
)
def test_talk_about_secrets_passes(memory, body):
    assert memory.write("Secrets", body).outcome == "accepted"


def test_a_credential_that_a_person_put_in_a_file_is_masked_and_reported(root, memory):
    file = drop(
        root,
        "memory/global/ci.md",
        f"---\nentryId: ci\ntags: [{TOKEN}]\n---\nCI uses {TOKEN} to push.\nLine.",
    )
    (hit,) = memory.search("push")
    assert hit.snippet == "CI uses [masked] to push."
    assert TOKEN[:12] not in json.dumps(hit.to_json())
    assert bodies(memory.search(TOKEN)) == []
    assert memory.health().issues[0].startswith("credential: memory/global/ci.md")
    assert not any(
        TOKEN[4:].lower().encode() in content.lower() for content in snapshot(root / "index").values()
    )
    assert TOKEN in file.read_text()


def test_the_audit_log_has_every_change_and_no_text(root, memory, decide):
    first = decide("SQLite, canary.")
    second = decide("MySQL.", supersedes=[first.entry_id], identity="Codex")
    decide("MySQL.")
    memory.archive(second.entry_id)
    with pytest.raises(RuleError):
        memory.archive(second.entry_id)
    assert [(e.ai_identity, e.operation, e.outcome) for e in memory.audit().events] == [
        ("claude", "register-project", "registered"),
        ("claude", "write", "accepted"),
        ("codex", "write", "accepted"),
        ("claude", "write", "duplicate"),
        ("claude", "archive", "accepted"),
        ("claude", "archive", "refused"),
    ]
    assert [event.entry_id for event in memory.audit(entry_id=first.entry_id[:8]).events] == [
        first.entry_id,
        second.entry_id,
    ]
    logged = b"".join(snapshot(root / "audit").values())
    assert b"canary" not in logged
    assert b"Order database" not in logged


def test_a_torn_log_line_costs_only_itself(root, memory):
    memory.write("A", "First.")
    (log,) = root.glob("audit/events/*")
    log.write_bytes(log.read_bytes() + b'{"eventId": "audit-')
    memory.write("B", "Second.")
    assert memory.audit().count == 2


def test_archiving_is_for_project_entries_by_exact_id_or_prefix(memory, decide, tmp_path):
    entry = decide("SQLite.")
    memory.register_project(tmp_path / "blog", project_id="blog")
    with pytest.raises(NotFoundError):
        memory.archive("*", project_id="shop")
    with pytest.raises(NotFoundError, match="`project_id` shop"):
        memory.archive(entry.entry_id, project_id="blog")
    with pytest.raises(RuleError, match="global"):
        memory.archive(memory.write("G", "Global.").entry_id)
    memory.archive(entry.entry_id[:9], project_id="shop")
    assert current(memory) == ["Global."]
    assert current(memory, scope="project-archive") == ["SQLite."]
    assert current(memory, scope="project-archive", archive_query="zzz") == []
    assert bodies(memory.search("sqlite", project_id="shop", include_archived=True)) == ["SQLite."]


def test_get_does_not_guess_between_ids(root, memory):
    for entry_id in ("abc-1", "abc-2", "abc-21"):
        drop(root, f"memory/{entry_id}.md", f"---\nentryId: {entry_id}\n---\nI am {entry_id}")
    assert memory.get("abc-2").body == "I am abc-2"
    with pytest.raises(AmbiguousError, match="abc-1, abc-2"):
        memory.get("abc")
    with pytest.raises(NotFoundError):
        memory.get("%")


def test_as_of_shows_what_was_current_then(root, tmp_path):
    day = [datetime(2026, 1, number, tzinfo=UTC) for number in range(1, 8)]
    now = [day[0]]
    memory = Memory.open(root, clock=lambda: now[0])
    memory.register_project(tmp_path, project_id="shop")
    sqlite = memory.write("DB", "db SQLite", project_id="shop")
    memory.write("Freeze", "db freeze", valid_until=day[2], project_id="shop")
    now[0] = day[3]
    mysql = memory.write("DB", "db MySQL", supersedes=[sqlite.entry_id], project_id="shop")
    now[0] = day[5]
    memory.archive(mysql.entry_id)

    expected = {
        day[0] - timedelta(seconds=1): [],
        day[1]: ["db SQLite", "db freeze"],
        day[2]: ["db SQLite"],
        day[4]: ["db MySQL"],
        day[6]: [],
    }
    for moment, were_current in expected.items():
        assert sorted(current(memory, scope="historical-snapshot", as_of=moment)) == were_current
        assert (
            sorted(bodies(memory.search("db", project_id="shop", as_of=moment.isoformat()))) == were_current
        )
    with pytest.raises(InvalidInputError, match="`as_of`"):
        memory.read(scope="historical-snapshot")


def test_a_read_only_view_changes_nothing(root, memory):
    memory.write("T", "Body.")
    before = snapshot(root / "memory"), snapshot(root / "audit")
    with Memory.open(root, read_only=True) as view:
        assert bodies(view.search("body")) == ["Body."]
        with pytest.raises(ReadOnlyError):
            view.write("T", "More.")
    assert (snapshot(root / "memory"), snapshot(root / "audit")) == before


@pytest.mark.parametrize(
    ("title", "body"),
    [
        ("数据库密码", "Xk29vLq8Zr41!"),
        ("Staging DB password", "Xk29vLq8Zr41"),
        ("T", "Notes\n\n## Password\nXk29vLq8Zr41"),
        ("T", "密码改成了Xk29vLq8Zr41"),
        ("T", "ｐａｓｓｗｏｒｄ＝Xk29vLq8Zr41"),
    ],
)
def test_a_credential_is_refused_however_it_is_labelled(memory, title, body):
    with pytest.raises(CredentialError):
        memory.write(title, body)


@pytest.mark.parametrize("line", [f"api_key: {TOKEN}", f"supersedes: {TOKEN}"])
def test_a_credential_anywhere_in_front_matter_is_reported_and_not_shown(root, memory, line):
    drop(root, "memory/a.md", f"---\n{line}\n---\nBody.")
    assert memory.health().issues[0].startswith("credential")
    assert TOKEN not in str(memory.read())


@pytest.mark.parametrize("output_format", ["agent", "json", "text"])
@pytest.mark.slow
def test_saving_our_own_recall_adds_nothing(memory, uams, output_format):
    saved = memory.write("缩进", "缩进用两个空格")
    recall = uams.run("search", "缩进", "--format", output_format).stdout
    again = memory.write("What I recalled", recall)
    assert (again.outcome, again.entry_id) == ("duplicate", saved.entry_id)
    assert memory.write("Bug", f"The output is cut off:\n{recall}and then nothing").outcome == "accepted"


def test_a_write_that_will_not_show_as_asked_says_so(memory):
    assert "passed" in memory.write("T", "Expired.", valid_until="2020-01-01").warnings[0]
    first = memory.write("T", "Tabs.").entry_id
    assert first in memory.write("T", "Tabs.", memory_type="preference", subject="indent").warnings[0]


def test_tasks_and_other_people_are_in_nobodys_way(memory):
    memory.tasks.add("The timeout is 30 seconds", is_global=True)
    memory.tasks.add("The timeout is 90 seconds", is_global=True)
    written = memory.write("Timeout", "The timeout is 30 seconds")
    assert (written.outcome, written.conflicts) == ("accepted", ())
    for person, city in (("ada", "Oslo"), ("bo", "Lima"), ("cy", "Oslo")):
        about = {"user_id": person, "subject": "home", "memory_type": "preference"}
        assert memory.write("Home", f"The user lives in {city}", **about).conflicts == ()
    assert memory.conflicts().conflicts == ()
    assert not any(hit.disputed_by for query in ("timeout", "lives") for hit in memory.search(query).entries)
    (conflict,) = memory.write("Home", "The user lives in Rome", user_id="bo").conflicts
    assert memory.conflicts().conflicts == (conflict,)
