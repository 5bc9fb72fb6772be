"""Whether a folder lies on another machine, or behind a virtual machine's shared folder."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path

_MOUNT_TABLE = "/proc/self/mountinfo"
_REMOTE_TYPES = (
    *(b"nfs", b"cifs", b"smb", b"afs", b"ncpfs", b"coda", b"ceph", b"lustre", b"gpfs", b"beegfs"),
    *(b"gfs", b"ocfs", b"9p", b"drvfs", b"virtiofs", b"vboxsf", b"prl_fs", b"vmhgfs", b"fakeowner"),
    b"fuse.",  # sshfs, rclone, GlusterFS and whatever else; a local disk is "fuseblk"
)
_DRIVE_REMOTE = 4


def is_on_network(folder: Path) -> bool:
    with suppress(OSError):
        if sys.platform == "win32":
            return _is_remote_drive(folder.resolve().drive)
        if sys.platform == "linux":
            return _type_on_linux(os.stat(folder).st_dev).startswith(_REMOTE_TYPES)
        return not _is_listed_as_local(folder)
    return False


def _type_on_linux(device: int) -> bytes:
    wanted = b"%d:%d" % (os.major(device), os.minor(device))
    with open(_MOUNT_TABLE, "rb") as table:
        for line in table:
            mount, _, file_system = line.partition(b" - ")
            if mount.split()[2] == wanted:
                return file_system.split()[0]
    return b""


def _is_remote_drive(drive: str) -> bool:
    if sys.platform != "win32" or drive.upper() == os.environ.get("SYSTEMDRIVE"):
        return False
    import ctypes

    return drive.startswith("\\\\") or ctypes.windll.kernel32.GetDriveTypeW(f"{drive}\\") == _DRIVE_REMOTE


def _is_listed_as_local(folder: Path) -> bool:
    """Ask `df`, unless the folder is on the system's own disk, as it nearly always is."""
    if os.stat(folder).st_dev in (os.stat("/").st_dev, os.stat("/var/tmp").st_dev):
        return True
    import subprocess

    listed = subprocess.run(["/bin/df", "-l", "-P", os.path.abspath(folder)], capture_output=True)
    return len(listed.stdout.splitlines()) > 1
