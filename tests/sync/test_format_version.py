"""Raising the format keeps earlier releases out. scripts/check_upgrade.py runs a real one."""

import pytest
from support import drop, snapshot
from support_sync import a, b, git, new_root, remote  # noqa: F401

from uams_hybrid import Memory
from uams_hybrid.config import FORMAT_VERSION

CURRENT = f"format_version = {FORMAT_VERSION}"
REST = "# 设置\r\n[index]\r\nscan_up_to = 5\r\n"


@pytest.mark.parametrize(
    ("line", "encoding"),
    [("format_version = 1", "utf-8-sig"), ("Format-Version = “1”", "utf-16"), ("formatVersion=1", "gbk")],
)
def test_init_raises_it_and_keeps_all_else(root, line, encoding):
    settings = drop(root, "uams.toml", f"{line}\r\n{REST}".encode(encoding))
    before = snapshot(root)
    Memory.init(root)
    assert settings.read_bytes() == f"{CURRENT}\r\n{REST}".encode(encoding)
    assert [path.name for path, data in snapshot(root).items() if before.get(path) != data] == ["uams.toml"]


def test_settings_that_name_no_version_get_one(root):
    settings = drop(root, "uams.toml", REST)
    Memory.init(root)
    assert settings.read_bytes() == f"{CURRENT}\n{REST}".encode()


def test_a_sync_raises_it_on_the_remote_and_no_remote_takes_it_back(a, b, remote, tmp_path):  # noqa: F811
    a.sync(remote)
    git(tmp_path, "clone", remote, "old")
    for side in (a, b):  # one has synced before, and one joins
        git(tmp_path / "old", "pull")
        drop(
            tmp_path / "old",
            "uams.toml",
            "format_version = 1\nkit_compatible = false\n[index]\nscan_up_to = 5\n",
        )
        git(tmp_path / "old", "commit", "--all", "--message", "As an earlier release has it")
        git(tmp_path / "old", "push")
        (warning,) = side.sync(remote).warnings
        assert warning.endswith("uams.toml: index.scan_up_to")
        for text in ((side.root / "uams.toml").read_text("utf-8"), git(remote, "show", "HEAD:uams.toml")):
            assert CURRENT in text
            assert "scan_up_to = 5" in text
