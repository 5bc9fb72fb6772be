"""Replacing and appending to files that a crash has torn or that somebody else has just changed."""

import stat

from support import drop
from support_windows import posix_only

from uams_hybrid.store import files


def test_a_torn_line_costs_a_log_only_that_line(tmp_path):
    log = drop(tmp_path, "log.jsonl", '{"n": 1}\n[2]\n{"n": ')
    files.append_line(log, '{"n": 3}')
    assert files.read_json_lines(log) == [{"n": 1}, {"n": 3}]


def test_nothing_is_appended_to_a_file_that_has_changed_since_it_was_read(tmp_path):
    file = drop(tmp_path, "talk.md", "one, edited\n")
    assert not files.append(file, b"one\n", b"two\n")
    assert files.append(file, b"one, edited\n", b"three\n")
    assert file.read_bytes() == b"one, edited\nthree\n"


@posix_only("Windows has no such modes")
def test_a_replaced_file_keeps_its_permissions(tmp_path):
    file = drop(tmp_path, "shared.md", "old")
    file.chmod(0o664)
    files.write_file(file, b"new")
    assert (file.read_bytes(), stat.S_IMODE(file.stat().st_mode)) == (b"new", 0o664)
