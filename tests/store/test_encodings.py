"""Files that are not UTF-8 are read rightly, and no edit changes the bytes of their text."""

import codecs
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import drop

from uams_hybrid import Memory, config
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.store.entries import OpenFile, edit_file
from uams_hybrid.text.decoding import decode, encode_derived, encode_like

NOTES = {
    "cp1251": ("Сервер перезапускается в полдень.", "База данных", "Привет"),
    "koi8-r": ("Резервная копия делается каждый день.",),
    "euc-kr": ("서버는 정오에 재시작됩니다.", "금요일 배포 금지", "회의록"),
    "shift_jis": ("サーバーは正午に再起動します。", "こんにちは"),
    "gbk": ("周会改到周三下午。", "先跑 lint 再提交", "备份", "好"),
    "big5": ("資料庫每天凌晨備份", "密碼在保險櫃裡", "你好"),
    "cp1252": ("Don’t deploy on Friday", "Rendez-vous à midi", "È già così", "mañana", "Straße", "£5", "ÄÖÜ"),
    "cp1250": ("Serwer uruchamia się ponownie w południe.",),
    "cp1253": ("Ο διακομιστής επανεκκινεί το μεσημέρι.",),
}
HEAD = "---\ntitle: A note that has far more front matter than text\ntags: [one, two]\n---\n"
RUSSIAN = f"{HEAD}Сервер перезапускается в полдень.\n"
TALK = (
    "---\nkind: conversation\n---\n"
    '<!-- turn {"entryId": "turn-one"} -->\nСервер перезапускается в полдень. alpha\n\n'
    '<!-- turn {"entryId": "turn-two"} -->\nРезервная копия делается каждый день. bravo\n\n'
).encode("cp1251")


@pytest.mark.parametrize("encoding", NOTES)
def test_short_notes_are_read_rightly_with_and_without_front_matter(encoding):
    for text in (*NOTES[encoding], *(f"{HEAD}{note}\r\n" for note in NOTES[encoding])):
        read, remark = decode(text.encode(encoding))
        assert read == text
        assert "not UTF-8" in remark


def test_one_torn_character_does_not_spoil_utf8():
    data = "每天中午休息，".encode() + "好".encode()[:2]
    assert decode(data)[0] == "每天中午休息，\ufffd"
    assert edit_file(data, {"pinned": True}).endswith(data)


def test_utf8_is_read_without_loading_chardet():
    script = "import sys, uams_hybrid.text.decoding as d; d.decode(b'caf\\xc3\\xa9'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.split()
    assert b"uams_hybrid.text.decoding" in loaded
    assert b"chardet" not in loaded


@pytest.mark.slow
def test_pinning_archiving_and_superseding_keep_the_bytes_of_a_note(root, memory, tmp_path):
    memory.register_project(tmp_path, project_id="app")
    texts = {notes[0]: notes[0].encode(encoding) for encoding, notes in NOTES.items()}
    for number, data in enumerate(texts.values()):
        drop(root, f"memory/projects/app/active/笔记 {number}.md", data)
    notes = memory.read(project_id="app").entries
    assert {note.body for note in notes} == texts.keys()
    for note in notes:
        memory.pin(note.entry_id)
        memory.write("New", f"Replaces {note.entry_id}.", supersedes=[note.entry_id], project_id="app")
        memory.archive(note.entry_id)
        after = memory.get(note.entry_id)
        assert (after.body, after.pinned, after.status) == (note.body, True, "archived")
        head, _, body = Path(after.path).read_bytes().rpartition(b"---\n")
        assert (head.isascii(), body) == (True, texts[note.body])


@pytest.mark.parametrize(
    "body",
    [
        "測試".encode("big5"),  # too short to be guessed rightly
        "Сервер перезапускается".encode("cp866"),  # a code page that we never guess
        "サーバーは正午に再起動します。".encode("cp932") + b"\xfa\x4a\x87\x90",  # two spellings of one sign
        b"caf\xe9 \x81\x8d\r\n",  # bytes that cp1252 does not assign
    ],
)
def test_an_edit_keeps_the_bytes_even_where_the_guess_is_wrong(body):
    assert edit_file(HEAD.encode() + body, {"pinned": True}).endswith(b"pinned: true\n---\n" + body)


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (codecs.BOM_UTF32_BE, "utf-32-be"),
        (b"", "utf-16-le"),
        (b"", "utf-16-be"),
    ],
)
def test_an_edit_keeps_the_mark_and_the_byte_order(mark, encoding):
    edited = edit_file(mark + RUSSIAN.encode(encoding), {"tags": None})
    assert edited == mark + RUSSIAN.replace("tags: [one, two]\n", "").encode(encoding)


def test_new_text_is_saved_in_the_files_code_page_or_refused():
    data = RUSSIAN.encode("cp1251")
    assert edit_file(data, {"subject": "Щит"}) == RUSSIAN.replace("]\n", "]\nsubject: Щит\n").encode("cp1251")
    with pytest.raises(InvalidInputError, match=r"not UTF-8.*cp1251.*save the file as UTF-8"):
        edit_file(data, {"subject": "服务器"})


def test_new_text_that_would_not_read_back_is_refused():
    with pytest.raises(InvalidInputError, match="not UTF-8"):
        edit_file("你好".encode("gbk"), {}, "測試")


def test_changing_one_turn_keeps_the_bytes_of_the_others(root, memory):
    file = drop(root, "sessions/global/talk.md", TALK)
    memory.delete("turn-one")
    assert file.read_bytes().endswith(TALK[TALK.rindex(b"<!--") :])
    memory.restore("turn-one")
    assert file.read_bytes() == TALK
    memory.pin("turn-two")
    assert file.read_bytes() == TALK.replace(b'two"}', b'two", "pinned": true}')
    with pytest.raises(InvalidInputError, match="not UTF-8"):
        OpenFile("talk.md", TALK).with_turns({"new": "<!-- turn {} -->\n服务器\n"})


def test_a_merge_never_converts_guessed_text():
    legacy, line = RUSSIAN.encode("cp1251"), "Одна строка.\n"
    assert encode_like(RUSSIAN, HEAD.encode(), legacy) == legacy
    assert encode_like(RUSSIAN + line, legacy, (RUSSIAN + line).encode()) == (RUSSIAN + line).encode()
    with pytest.raises(InvalidInputError, match="not UTF-8"):
        encode_like(RUSSIAN + line, legacy, line.encode())


def test_text_taken_from_a_file_becomes_utf8_only_if_its_encoding_is_certain():
    line = RUSSIAN.splitlines()[-1]
    assert encode_derived(line, RUSSIAN.encode("utf-16")) == line.encode()
    assert encode_derived(line, RUSSIAN.encode("cp1251")) == line.encode("cp1251")


def test_choosing_a_default_root_keeps_the_bytes_of_the_users_config(tmp_path):
    comment = "# Мои настройки для памяти\n".encode("cp1251")
    file = drop(config.user_config_path().parent, "config.toml", comment)
    Memory.init(tmp_path / "root", default=True)
    assert file.read_bytes().startswith(b"root = ")
    assert file.read_bytes().endswith(comment)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    "text", ["Hi!\n", RUSSIAN, "База данных в полдень\n", "# 上线\n先跑 lint 再提交 😀\n" * 30]
)
def test_utf16_without_a_mark_is_recognised(text, encoding):
    assert decode(text.encode(encoding)) == (text, None)


@pytest.mark.parametrize(
    "text",
    [
        "Ship it a\0b\0c\0",
        "Do\0 \0i\0t now, OK",
        "部署\0 \0a\0 is done",
        "---\na\0b\0c\0d\0e\0f\0g\0",
        "\0\1" * 4,
    ],
)
def test_a_short_file_with_stray_zeros_is_not_taken_for_utf16(text):
    for padded in (text, f"{text} "):
        assert decode(padded.encode())[0] == padded


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only here does the locale decide how files are named")
def test_any_title_is_saved_in_an_ascii_locale(tmp_path):
    Memory.init(root := tmp_path / "plain")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = ["-m", "uams_hybrid", "--uams-root", str(root), "write", "--title", "Zoë", "--body", "喜欢茶"]
    program = f"import uams_hybrid; uams_hybrid.Memory.open({str(root)!a}).write({'茶 Zoë'!a}, 'Green')"
    for arguments in (command, ["-c", program]):
        subprocess.run([sys.executable, *arguments], env=ascii_only, check=True, capture_output=True)
    with Memory.open(root) as memory:
        saved = {entry.title: entry.body for entry in memory.read().entries}
    assert saved == {"Zoë": "喜欢茶", "茶 Zoë": "Green"}
