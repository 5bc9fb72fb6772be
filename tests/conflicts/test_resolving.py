"""Conflicts as users meet them: in a write, in a search, in the list, and settled."""

import pytest
from support import bodies, drop
from support_windows import delete_index

from uams_hybrid.errors import InvalidInputError, RuleError, SubjectTakenError


@pytest.fixture
def pair(memory):
    return [memory.write("API port", f"The API listens on port {port}.") for port in (8080, 9090)]


def ids_of(pair):
    return [result.entry_id for result in pair]


def kinds(memory, **scope):
    return [conflict.kind for conflict in memory.conflicts(**scope).conflicts]


@pytest.mark.parametrize(
    "spelling", ["架構 / 數據庫", "架构／数据库", "架构-数据库", " 架构_数据库 ", "架构数据库"]
)
def test_subjects_collide_however_they_are_spelled(memory, spelling):
    memory.write("A", "One.", memory_type="decision", subject="架构/数据库")
    with pytest.raises(SubjectTakenError):
        memory.write("B", "Two.", memory_type="decision", subject=spelling)


def test_subjects_that_differ_in_meaning_stay_apart(memory):
    for subject in ("lang/C", "lang/C++", "lang/C#", "api v1.10", "api v11.0"):
        assert memory.write(subject, subject, memory_type="build", subject=subject).outcome == "accepted"


def test_a_conflict_is_reported_by_the_write_the_search_and_the_list(memory, uams, pair):
    first, second = ids_of(pair)
    (conflict,) = pair[1].conflicts
    assert (set(conflict.entry_ids), conflict.kind) == ({first, second}, "contradiction")
    assert "8080" in conflict.reason
    assert "9090" in conflict.reason
    assert {hit.entry_id: hit.disputed_by for hit in memory.search("api port")} == {
        first: (second,),
        second: (first,),
    }
    (newer,) = memory.search("port 8080", limit=1)
    assert (newer.entry_id, newer.via, newer.disputed_by) == (second, first, (first,))
    listed = uams("conflicts")
    assert (listed["count"], listed["conflicts"][0].keys()) == (1, {"entryIds", "kind", "reason"})
    assert memory.read().count == 2, "nothing is superseded automatically"


def test_two_spaces_and_four_spaces_are_no_duplicates_but_a_conflict(memory):
    memory.write("缩进", "缩进用两个空格")
    written = memory.write("缩进", "缩进用四个空格")
    assert (written.outcome, written.conflicts[0].kind) == ("accepted", "contradiction")


@pytest.mark.parametrize(
    ("answer", "left"),
    [
        (lambda ids: {"keep": ids[0][:8]}, ["The API listens on port 8080."]),
        (lambda ids: {"merge": "8080 inside, 9090 outside."}, ["8080 inside, 9090 outside."]),
        (lambda ids: {"both": True}, ["The API listens on port 8080.", "The API listens on port 9090."]),
    ],
    ids=["keep", "merge", "both"],
)
def test_an_answer_is_stored_in_the_files(root, memory, pair, answer, left):
    memory.resolve(*ids_of(pair), **answer(ids_of(pair)))
    memory.close()
    delete_index(root)
    assert (kinds(memory), sorted(bodies(memory.read()))) == ([], left)
    assert not any(hit.disputed_by for hit in memory.search("api port"))
    assert memory.health().healthy


def test_a_fork_after_a_sync_is_listed_and_settled(root, memory):
    old = memory.write("Manager", "use npm").entry_id
    for tool in ("pnpm", "yarn"):
        drop(
            root,
            f"memory/global/{tool}.md",
            f"---\n# mine\nentryId: {tool}\nsupersedes: [{old}]\n---\n改用{tool}",
        )
    assert kinds(memory) == ["fork"]
    memory.resolve("yarn", keep="pnpm")
    assert (kinds(memory), bodies(memory.read())) == ([], ["改用pnpm"])
    assert "# mine" in (root / "memory/global/pnpm.md").read_text("utf-8")


@pytest.mark.parametrize(("winner", "left"), [(0, 1), (1, 2)])
def test_settling_an_override_never_takes_the_global_entry_from_other_projects(
    memory, tmp_path, winner, left
):
    memory.register_project(tmp_path, project_id="app")
    indent = {"title": "Indent", "memory_type": "preference", "subject": "style/indent"}
    written = [
        memory.write(body="Indent with 2 spaces.", **indent),
        memory.write(body="Indent with 4 spaces.", project_id="app", **indent),
    ]
    assert (kinds(memory), kinds(memory, project_id="app")) == ([], ["override"])
    memory.resolve(*ids_of(written), keep=written[winner].entry_id)
    assert (kinds(memory, project_id="app"), memory.read(project_id="app").count) == ([], left)
    assert bodies(memory.read()) == ["Indent with 2 spaces."]


def test_an_unclear_or_late_answer_is_refused(memory, pair):
    first, second = ids_of(pair)
    for ids, answer in (
        ([first, second], {}),
        ([first], {"both": True}),
        ([first], {"keep": second, "both": True}),
    ):
        with pytest.raises(InvalidInputError):
            memory.resolve(*ids, **answer)
    memory.resolve(first, keep=second)
    with pytest.raises(RuleError, match="no longer current"):
        memory.resolve(second, keep=first)


def test_a_merge_keeps_a_title_but_not_the_old_text_as_one(memory):
    added = [
        memory.add(f"订单数据库使用 {name}", is_global=True).entry_id for name in ("PostgreSQL", "MySQL")
    ]
    assert memory.get(memory.resolve(*added, merge="订单用 SQLite").entry_id).title == "订单用 SQLite"
    written = [memory.write("Port", f"Port {number}.").entry_id for number in (1, 2)]
    assert memory.get(memory.resolve(*written, merge="Port 3.").entry_id).title == "Port"


def test_a_merge_keeps_pins_and_expiry_and_never_joins_two_people(memory):
    ids = [memory.write("T", f"Port {n}.", valid_until=f"209{n}-01-01T00:00Z").entry_id for n in (1, 2)]
    memory.pin(ids[0])
    merged = memory.get(memory.resolve(*ids, merge="Ports 1 and 2.").entry_id)
    assert (merged.pinned, merged.valid_until.year) == (True, 2092)
    people = [memory.write("T", "Likes tea.", user_id=name).entry_id for name in ("ann", "bo")]
    with pytest.raises(RuleError, match="different people"):
        memory.resolve(*people, merge="Both like tea.")
