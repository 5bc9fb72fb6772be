"""The person that a memory is about."""

import pytest
from support import bodies, drop

from uams_hybrid import Memory
from uams_hybrid.config import user_config_path
from uams_hybrid.errors import InvalidInputError, NotFoundError

MEI, TOM, NOBODY = "Mei drinks green tea.", "Tom drinks black tea.", "The office tea is in the left cupboard."


@pytest.fixture
def ids(memory):
    people = {MEI: "小梅", TOM: "tom", NOBODY: None}
    return {body: memory.write("Tea", body, user_id=user).entry_id for body, user in people.items()}


def with_default(root, user_id="小梅"):
    (root / "uams.toml").write_text(f'format_version = 1\n[people]\nuser_id = "{user_id}"\n', "utf-8")
    return Memory.open(root)


def test_a_search_for_a_person_finds_them_and_what_is_about_nobody(ids, memory, uams):
    assert set(bodies(uams("search", "tea", "--user-id", "小梅"))) == {MEI, NOBODY}
    assert bodies(memory.search("tea", user_id="a stranger")) == [NOBODY]
    assert set(bodies(memory.search("tea"))) == {MEI, TOM, NOBODY}


@pytest.mark.parametrize("others", [3, pytest.param(150, marks=pytest.mark.slow)])
def test_other_people_never_crowd_a_person_out(root, memory, others):
    for number in range(others):
        drop(root, f"memory/global/{number}.md", f"---\nuserId: u{number}\n---\ntea tea tea")
    for number in range(5):
        memory.write("Other", f"Unrelated note {number}.")
    memory.write("Habit", MEI, user_id="mei")
    assert bodies(memory.search("tea", user_id="mei", limit=1)) == [MEI]


def test_what_was_once_said_of_another_person_leads_nowhere(memory):
    old = memory.write("Desk", "Tom keeps a cactus.", user_id="tom").entry_id
    memory.write("Desk", "The desks are empty now.", supersedes=[old])
    for number in range(3):
        memory.write("Other", f"Unrelated note {number}.")
    assert memory.search("cactus", user_id="tom")[0].via == old
    assert bodies(memory.search("cactus", user_id="mei")) == []


def test_the_default_hides_only_other_people(ids, root, uams):
    with with_default(root) as memory:
        assert set(bodies(memory.search("tea"))) == set(bodies(memory.list())) == {MEI, NOBODY}
        assert set(bodies(memory.search("tea", user_id="tom"))) == {TOM, NOBODY}
        assert bodies(memory.list(user_id="tom")) == [TOM]
        assert memory.search("tea", all_users=True).count == 3
    assert uams("list", "--all-users")["total"] == 3


def test_the_default_may_stand_in_the_users_config(ids, root, home):
    drop(home, user_config_path(), '[people]\nuser_id = "tom"')
    with Memory.open(root) as memory:
        assert set(bodies(memory.list())) == {TOM, NOBODY}
    with with_default(root) as memory:
        assert set(bodies(memory.list())) == {MEI, NOBODY}


def test_a_blank_person_opens_nothing(ids, memory):
    for request in (lambda **who: memory.search("tea", **who), memory.list, memory.delete):
        with pytest.raises(InvalidInputError, match="blank"):
            request(user_id=" ")
        with pytest.raises(InvalidInputError, match="exclude each other"):
            request(user_id="tom", all_users=True)


@pytest.mark.slow
def test_the_default_never_starts_or_widens_a_delete(ids, root, uams):
    with with_default(root) as memory:
        for options in ({}, {"hard": True}, {"all_users": True}):
            with pytest.raises(InvalidInputError, match="say what to delete"):
                memory.delete(yes=True, **options)
        assert memory.delete(author="codex", yes=True).count == 0
        narrowed = memory.delete(author="claude")
        assert {doomed.entry_id for doomed in narrowed.deleted} == {ids[MEI], ids[NOBODY]}
        assert "--all-users" in " ".join(narrowed.warnings)
        assert uams("delete", "--author", "claude", "--all-users")["count"] == 3
        assert memory.delete(ids[TOM]).count == 1
        assert set(bodies(memory.list(all_users=True))) == {MEI, NOBODY}


def test_deleting_for_a_person_takes_only_what_their_list_shows(ids, memory):
    with pytest.raises(NotFoundError, match="not about"):
        memory.delete(ids[MEI], ids[TOM], user_id="tom")
    assert bodies(memory.list(user_id="tom")) == [TOM]
    memory.delete(user_id="tom", yes=True)
    assert set(bodies(memory.list())) == {MEI, NOBODY}
