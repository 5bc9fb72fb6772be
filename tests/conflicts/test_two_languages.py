"""Conflicts between a Chinese memory and an English one."""

import pytest

from uams_hybrid import processes
from uams_hybrid.conflicts.judge import compare
from uams_hybrid.conflicts.updates import is_update
from uams_hybrid.index import dictionary

OTHERS = ["The kiln needs a day to cool.", "釉料放在阴凉的地方。"]
CLASHES = [
    ("Deploys go out on Fridays.", "周五禁止部署。"),
    ("心跳间隔是 30 秒。", "The heartbeat interval is 10 seconds."),
    ("The library opens at 8 am.", "圖書館早上十點開門。"),
]


def save(memory, *texts):
    return [memory.write(text, text) for text in texts]


@pytest.mark.parametrize(("old", "new"), CLASHES)
def test_a_conflict_is_found_by_a_write_a_scan_a_search_and_a_reminder(memory, old, new):
    *_, first, second = save(memory, *OTHERS, old, new)
    pair = tuple(sorted((first.entry_id, second.entry_id)))
    assert [conflict.entry_ids for conflict in second.conflicts] == [pair]
    assert [(one.kind, one.entry_ids) for one in memory.conflicts().conflicts] == [("contradiction", pair)]
    hits = memory.search(old)
    assert [(hit.entry_id, hit.replaced_by) for hit in hits][:2] == [
        (second.entry_id, None),
        (first.entry_id, second.entry_id),
    ]
    told = memory.remind(old).text
    assert new in told
    assert old not in told


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("Never deploy on Fridays.", "周五禁止部署。"),
        ("The heartbeat interval is 30 seconds.", "心跳间隔是半分钟。"),
        ("I prefer tea for breakfast.", "早餐我更喜欢茶。"),
        ("Don't use FTP. Upload with rsync.", "不能 FTP，要用 rsync 上传。"),
        ("Deploys go out on Fridays.", "周五禁止请假。"),
        ("The invitation code expires after 7 days.", "验证码五分钟后过期。"),
        ("Training uses a batch size of 64.", "培训预算是 8 万元。"),
    ],
)
def test_a_translation_or_another_thing_is_no_conflict(a, b):
    assert compare(a, b).kind in ("compatible", "unrelated")
    assert not is_update(a, b)
    assert not is_update(b, a)


def test_only_a_statement_has_the_last_word():
    old = "The heartbeat interval is 30 seconds."
    assert is_update("心跳间隔改成 10 秒了。", old)
    assert not is_update("心跳间隔要不要改成 10 秒？", old)
    assert not is_update("如果心跳间隔是 10 秒，就会更耗电。", old)


@pytest.mark.parametrize(
    "texts",
    [
        ("The kiln fires at 900 degrees.", "The kiln fires at 950 degrees."),
        ("窑温是九百度。", "窑温是八百度。"),
    ],
)
def test_a_store_of_one_language_needs_no_dictionary(memory, monkeypatch, texts):
    monkeypatch.setattr(dictionary, "_look_up", lambda *_: pytest.fail("a word was looked up"))
    assert save(memory, *texts)[1].conflicts
    assert memory.conflicts().count == 1
    assert memory.search(texts[0])[1].replaced_by


def test_hooks_do_not_wait_for_the_dictionary(memory, monkeypatch, tmp_path):
    save(memory, *CLASHES[1])
    started = []
    monkeypatch.setenv("UAMS_DICTIONARY", str(tmp_path / "new.sqlite"))
    monkeypatch.setattr(processes, "start_detached", lambda *arguments: started.append(arguments))
    assert CLASHES[1][0] in memory.remind(CLASHES[1][0]).text
    assert "contradiction" not in memory.brief().text
    assert len(started) == 1
    assert not (tmp_path / "new.sqlite").exists()
