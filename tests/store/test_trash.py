"""What a tombstone tells, and where it may lead."""

from dataclasses import replace

import pytest
from support import drop

from uams_hybrid.store import trash
from uams_hybrid.store.entries import UNDATED, entries_in

(NOTE,) = entries_in("memory/diary.md", b"---\nuserId: mei\n---\nMei swims on Sundays.")


@pytest.mark.parametrize("path", ["memory/../../x.md", "memory/.git/x.md", "registry/x.md", "memory"])
def test_a_restore_is_led_only_into_a_folder_of_memories(tmp_path, path):
    def former_path(stored):
        file = drop(tmp_path, "trash/global/t.md", trash.render_tombstone(NOTE, stored, UNDATED))
        return trash.former_path(tmp_path, replace(NOTE, status="deleted", path=str(file)))

    assert (former_path("memory/diary.md"), former_path(path)) == ("memory/diary.md", None)


def test_a_tombstone_without_its_origin_names_no_file_and_no_person_and_erases_nothing():
    whole = trash.render_tombstone(NOTE, "memory/diary.md", UNDATED).decode()
    sent = trash.without_origin(whole)
    assert [(word in whole, word in sent) for word in ("diary", "mei")] == [(True, False)] * 2
    assert not trash.is_erasure(sent)
