"""Logs are appended to without the write lock."""

from concurrent.futures import ThreadPoolExecutor

from uams_hybrid.store import files


def test_lines_that_are_appended_at_once_are_all_kept(tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    lines = [f"line {number}" for number in range(400)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(files.append_line, [tmp_path / "log"] * len(lines), lines))
    assert sorted(filter(None, (tmp_path / "log").read_text().splitlines())) == sorted(lines)
